"""One name for a remote, however its URL is spelt. Hooks import this, so it runs no program.

A short name from the user's git or SSH settings is expanded. A server's real name stays, even if
those settings lead it through a proxy, because teammates know the repository by that name.
"""

import os

from mc_hooks.base import paths
from mc_hooks.base.paths import is_like

_SSH_HOSTS = {
    "ssh.github.com": "github.com",
    "altssh.gitlab.com": "gitlab.com",
    "altssh.bitbucket.org": "bitbucket.org",
    "ssh.dev.azure.com": "dev.azure.com",
    "vs-ssh.visualstudio.com": "dev.azure.com",
}
_INCLUDE_DEPTH = 3


def urls_of(git: str) -> list[str]:
    """The URLs of `origin`, or else of the first remote. Git fetches from the first of them."""
    urls: dict[str, list[str]] = {}
    for section, remote, name, value in _git_settings(os.path.join(git, "config")) if git else ():
        if (section, name) == ("remote", "url"):
            urls.setdefault(remote, []).append(value)
    return urls.get("origin") or next(iter(urls.values()), [])


def name_of(url: str, git: str = "") -> str:
    """`host/owner/name`, or nothing for a folder. `git` is the git folder that has the URL."""
    if url and "." not in as_spelt(url).partition("/")[0]:
        url = _with_prefix_expanded(url, git)
    return respelt(as_spelt(url))


def as_spelt(url: str) -> str:
    """The URL's own host and path, without credentials or port."""
    scheme, _, rest = url.strip().rpartition("://")
    if scheme == "file" or (not scheme and ":" not in rest[2:].partition("/")[0]):
        return ""
    host, _, path = rest.rpartition("@")[2].partition("/" if scheme else ":")
    path = path.partition("?")[0].strip("/").removesuffix(".git")
    return f"{host.partition(':')[0]}/{path}".lower()


def respelt(name: str) -> str:
    """The usual form of a host and a path."""
    host, *path = name.replace(" ", "%20").split("/")
    if not host or ":" in host or not path:  # It is a folder.
        return name
    host = _real_host(host).removeprefix("www.")
    if host.endswith(".visualstudio.com"):
        host, path = "dev.azure.com", [host.partition(".")[0], *path]
    path = ["_git" if part == "_ssh" else part for part in path]
    if host == "dev.azure.com":
        parts = [p for p in path if p not in ("v3", "defaultcollection", "_git", "_optimized")]
        # A repository that is named after its project may leave the project out.
        path = [*parts[:2], "_git", *parts[-1:]]
    elif path[-3:-2] == ["scm"] and path[:-3] in ([], ["bitbucket"]) and "gitlab" not in host:
        path = path[-2:]  # Bitbucket Server has this prefix only over HTTPS.
    return "/".join([host, *path])


def _real_host(host: str) -> str:
    if host in _SSH_HOSTS:
        return _SSH_HOSTS[host]
    target = _ssh_host_name(host, os.path.expanduser("~/.ssh/config")).replace("%h", host)
    target = _SSH_HOSTS.get(target, target)
    is_alias = "." not in host or target in _SSH_HOSTS.values() or host.startswith(f"{target}-")
    return target if is_alias and target not in ("", "localhost", "127.0.0.1", "::1") else host


def _ssh_host_name(host: str, file: str, depth: int = _INCLUDE_DEPTH) -> str:
    """The first `HostName` that applies to a host. A `Match` may run a program, so none applies."""
    patterns = ["*"]
    for line in paths.text_of(file).split("\n"):
        keyword, *values = line.replace("=", " ", 1).replace('"', "").split() or [""]
        keyword = keyword.lower()
        if keyword in ("host", "match"):
            patterns = [value.lower() for value in values if keyword == "host"]
        elif keyword == "hostname" and values and _applies(patterns, host):
            return values[0].lower()
        elif keyword == "include" and depth and _applies(patterns, host):
            for included in (path for value in values for path in _ssh_files(value)):
                if found := _ssh_host_name(host, included, depth - 1):
                    return found
    return ""


def _applies(patterns: list[str], host: str) -> bool:
    matching = [each for each in patterns if is_like(each.removeprefix("!"), host)]
    return bool(matching) and not any(each.startswith("!") for each in matching)


def _ssh_files(pattern: str) -> list[str]:
    path = os.path.join(os.path.expanduser("~/.ssh"), os.path.expanduser(pattern))
    folder, name = os.path.split(path)
    return [each for each in paths.entries_of(folder) if is_like(name, os.path.basename(each))]


def _with_prefix_expanded(url: str, git: str) -> str:
    """Apply the longest `url.BASE.insteadOf` that fits."""
    files = (
        os.environ.get("GIT_CONFIG_SYSTEM", "/etc/gitconfig"),
        paths.under("XDG_CONFIG_HOME", "~/.config", "git", "config"),
        paths.under("GIT_CONFIG_GLOBAL", "~/.gitconfig"),
        git and os.path.join(git, "config"),
    )
    bases = {
        prefix: base
        for file in files
        for section, base, name, prefix in _git_settings(file)
        if (section, name) == ("url", "insteadof") and url.startswith(prefix)
    }
    longest = max(bases, key=len, default="")
    return bases.get(longest, "") + url.removeprefix(longest)


def _git_settings(file: str, depth: int = _INCLUDE_DEPTH) -> list[tuple[str, str, str, str]]:
    """Each setting's section, subsection, name and value."""
    found, section, subsection = [], "", ""
    for line in paths.text_of(file).split("\n"):
        if (line := line.strip()).startswith("["):
            header, _, line = line[1:].partition("]")
            section, _, subsection = header.partition(" ")
            section, subsection = section.lower(), subsection.strip(' "')
        name, _, value = (part.strip() for part in line.partition("="))
        is_quoted = value.startswith('"')
        value = value.split('"')[1] if is_quoted else value.replace(";", "#").split("#")[0].strip()
        found.append((section, subsection, name.lower(), value))
        if section in ("include", "includeif") and name.lower() == "path" and depth:
            included = os.path.join(os.path.dirname(file), os.path.expanduser(value))
            # A condition is not judged, so such a file may add short names, but never a remote.
            settings = _git_settings(included, depth - 1)
            found += [each for each in settings if section == "include" or each[0] == "url"]
    return found
