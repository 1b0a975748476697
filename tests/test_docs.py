"""The manual keeps up with the product, and its examples work."""

import asyncio
import dataclasses
import inspect
import json
import re
import shlex
import subprocess
import tomllib
from pathlib import Path

import click
import pytest

from mc_hooks import observe
from mc_hooks.base import settings
from mc_hooks.cli import cli
from mc_hooks.client import Client, Searching
from mc_hooks.features.sync.export import _TABLES
from mc_hooks.store.transfer import COLUMNS
from tests.kit import ROOT, User, make_repo
from tests.postgres import needs_postgres


def page(name):
    return (ROOT / "docs" / f"{name}.md").read_text("utf-8")


def blocks(name, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page(name), re.DOTALL | re.MULTILINE)


def row(name, subject, under=""):
    """The first table row under that heading whose first cell is this name, with any arguments."""
    text = page(name)[page(name).index(f"# {under}") :]
    found = re.search(rf"^\| `{re.escape(subject)}[` (].*", text, re.MULTILINE)
    assert found, f"docs/{name}.md has no row for {subject}"
    return found[0]


def anchors(path):
    prose = re.sub(r"(?ms)^```.*?^```", "", path.read_text("utf-8"))
    headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def words(text):
    return set(re.findall(r"[\w-]+", text))


def all_commands(group=cli, prefix=""):
    """Every command and sub-command, by what is typed for it."""
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        yield prefix + name, command
        if isinstance(command, click.Group):
            yield from all_commands(command, f"{prefix}{name} ")


def leaves():
    return [
        (name, command)
        for name, command in all_commands()
        if getattr(command, "invoke_without_command", True)
    ]


def long_options(command):
    return {option for each in command.params for option in each.opts if option.startswith("--")}


def test_each_command_has_a_row_with_exactly_its_options():
    for name, command in leaves():
        listed = {word for word in words(row("commands", name)) if re.match(r"--\w", word)}
        assert listed == long_options(command) - {"--json"}, name


def test_the_commands_without_json_are_named():
    named = re.search(r"Every command but (.*) takes `--json`", page("commands"))[1]
    without = {name for name, command in leaves() if "--json" not in long_options(command)}
    assert set(re.findall(r"`(.+?)`", named)) == without


def test_each_command_has_an_example_in_its_help():
    for name, command in all_commands():
        help_ = command.get_help(click.Context(command, info_name=name))
        assert re.search(rf"Example:\n +mc-hooks {name}\b", help_), name


def test_help_leads_with_a_dozen_commands_and_names_each_of_the_others_once(mc):
    first, _, rest = mc("--help").stdout.partition("Other commands:")
    everyday = re.findall(r"^  ([a-z]+)  +[A-Z].*\w\.$", first, re.MULTILINE)
    others = " ".join(re.findall(r"^  [A-Z][a-z ]+?  +([a-z ]+)$", rest, re.MULTILINE)).split()
    assert len(everyday) == 12
    assert sorted(everyday + others) == sorted(cli.list_commands(click.Context(cli)))


def test_no_summary_of_a_sub_command_is_cut_short():
    for name, command in all_commands():
        help_ = command.get_help(click.Context(command, info_name=name, terminal_width=78))
        assert "..." not in help_.partition("Commands:")[2].partition("Example:")[0], name


def test_the_readme_lists_every_page():
    table = (ROOT / "README.md").read_text("utf-8").partition("## Manual")[2]
    pages = {path.name for path in (ROOT / "docs").glob("*.md")}
    assert set(re.findall(r"\(docs/(.+?)\)", table)) == pages


def test_each_link_leads_to_a_file_and_a_heading():
    for path in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("benchmarks/*.md")]:
        for link in re.findall(r"\]\((?!https?:)(\S+?)\)", path.read_text("utf-8")):
            file, _, anchor = link.partition("#")
            target = path.parent / (file or path.name)
            assert target.exists(), f"{path.name}: {link}"
            assert not anchor or anchor in anchors(target), f"{path.name}: {link}"


def test_the_table_of_folders_has_the_layers_that_are_enforced():
    linter = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["importlinter"]
    layers = [
        re.split(" [|:] ", layer.removeprefix("__main__ : "))
        for layer in linter["contracts"][0]["layers"]
    ]
    cells = re.findall(r"^\| (`.+?) \|", page("architecture").partition("## The layers")[2], re.M)
    assert [re.findall(r"`(\w+)", cell) for cell in cells] == layers


def test_shell_examples_use_real_commands_and_options():
    names = [path.stem for path in (ROOT / "docs").glob("*.md")]
    script = "".join(block for name in names for block in blocks(name, "sh"))
    examples = re.findall(r"^mc-hooks (\w.*?)(?: [|&\\#].*)?$", script, re.MULTILINE)
    commands = dict(leaves())
    assert examples
    for example in examples:
        typed = shlex.split(example)
        command = commands.get(" ".join(typed[:2])) or commands.get(typed[0])
        assert command, example
        options = {word.partition("=")[0] for word in typed if word.startswith("--")}
        assert options <= long_options(command) | {"--help"}, example


def test_each_setting_has_a_row_with_its_default():
    for name, (default, _) in settings.DEFAULTS.items():
        shown = row("settings", name).split(" | ")[1]
        if default != "":
            assert settings.convert(name, shown.strip("`"), "the manual") == default, name


def test_each_public_function_has_a_row_with_its_parameters():
    methods = [(name, each) for name, each in vars(Client).items() if inspect.isfunction(each)]
    public = [(name, getattr(observe, name)) for name in observe.__all__]
    public += [(name, each) for name, each in methods if not name.startswith("_")]
    for name, function in public:
        shown = re.search(r"\((.*?)\)", row("api", name, under="Python"))[1]
        taken = set(inspect.signature(function).parameters) - {"self"}
        if "options" in taken:
            taken ^= {"options", *Searching.__annotations__}
        assert set(re.findall(r"[a-z_]+", shown)) == taken, name
    fields = ", ".join(f"{each.name}=None" for each in dataclasses.fields(Client))
    assert f"`Client({fields})`" in page("api")


def test_each_mcp_tool_has_a_row_with_its_arguments():
    from mc_hooks.mcp import server

    tools = asyncio.run(server.list_tools())
    assert tools
    for tool in tools:
        takes = row("api", tool.name).split(" | ")[1]
        assert set(re.findall(r"`(\w+)`", takes)) == set(tool.input_schema["properties"]), tool.name


def test_each_api_route_has_a_row():
    from mc_hooks.web import api, routes

    ours = {route for route, handler in routes.ROUTES.items() if handler.__module__ == api.__name__}
    assert set(re.findall(r"^\| `((?:GET|POST) .+?)`", page("api"), re.MULTILINE)) == ours


def test_each_exported_record_has_a_row_with_its_fields():
    for record, table in _TABLES.items():
        fields = row("formats", record).split(" | ")[1]
        assert words(fields) == set(COLUMNS[table].split()), record


class Reader:
    """Types a page's `console` blocks, and expects what they show, with `…` for any text.

    `$` is the shell, and `ana$` that of another machine. The other prompt is the agent's.
    """

    CHOSEN = r"\b[mt][0-9a-f]{12,14}\b|\b[0-9a-f]{64}\b|postgresql://\S+"
    TIME = r"2026-12-31(?: \d\d:\d\d)?"
    """The day on which the examples were run."""

    def __init__(self):
        self.shop = make_repo(Path.home() / "shop", "https://example.com/team/shop.git")
        self.real = {"/home/dev": str(Path.home()), "~": str(Path.home())}
        self.past = Path.home() / ".claude/projects/-shop/past.jsonl"
        self.past.parent.mkdir(parents=True)
        self.past.write_text(self._as_here((ROOT / "examples/session.jsonl").read_text()))
        (Path.home() / "Dropbox").mkdir()

    def has_learned(self):
        """Give the first machine the memories of the past session, under the manual's ids."""
        User(self.shop)("extract", self.past)
        self.real["m75987cabf07d"] = User(self.shop).json("search", "PostgreSQL")[0]["id"]

    def follows(self, name):
        script = "".join(blocks(name, "console"))
        steps = re.split(r"(?m)^(\w*\$|❯) (.*)\n", script)[1:]
        assert steps
        for prompt, typed, shown in zip(steps[::3], steps[1::3], steps[2::3], strict=True):
            self._expect(self._as_here(shown).strip(), self._type(prompt, self._as_here(typed)))

    def _as_here(self, text):
        for shown, real in self.real.items():
            text = text.replace(shown, real)
        return text

    def _type(self, prompt, typed):
        user = User(self.shop)
        if prompt == "❯":
            event = {"hook_event_name": "UserPromptSubmit", "session_id": "s", "prompt": typed}
            answer = user.hook(event | {"cwd": str(self.shop)}, name="mc-hook-recall")
            return json.loads(answer)["reason"]
        first = prompt in ("$", "laptop$")
        env = {} if first else {"MC_HOOKS_HOME": str(Path.home() / prompt.removesuffix("$"))}
        result = user(*shlex.split(typed)[1:], env=env, code=None)
        assert result.returncode == 0 or "FAULT" in result.stdout, result.stderr
        return (result.stderr + result.stdout).strip()

    def _expect(self, shown, printed):
        """Ids, keys and passwords are new each time, so later commands get the printed ones."""
        pattern, chosen = "", []
        for part in re.split(f"(\n?…\n?|{self.TIME}|{self.CHOSEN})", shown):
            if "…" in part:
                pattern += ".*"
            elif re.fullmatch(self.TIME, part):
                pattern += r"[-\d]{10}(?: [:\d]{5})?"
            elif re.fullmatch(self.CHOSEN, part) and part not in self.real.values():
                pattern += f"'?({self.CHOSEN})(?<!')'?"
                chosen.append(part)
            else:
                pattern += re.escape(part)
        found = re.fullmatch(pattern, printed, re.DOTALL)
        assert found, f"The manual shows:\n{shown}\n\nIt printed:\n{printed}"
        self.real |= dict(zip(chosen, found.groups(), strict=True))


SET_UP_BY_THE_PAGE = ("start", "team")
WITH_EXAMPLES = [
    path.stem for path in sorted(ROOT.glob("docs/*.md")) if blocks(path.stem, "console")
]


def test_the_first_page_takes_a_reader_from_installing_to_a_rule():
    Reader().follows("start")


@pytest.mark.parametrize("name", [name for name in WITH_EXAMPLES if name not in SET_UP_BY_THE_PAGE])
def test_commands_print_what_the_page_shows(name):
    reader = Reader()
    reader.has_learned()
    reader.follows(name)


@needs_postgres
def test_a_team_is_set_up_as_its_page_shows(server):
    reader = Reader()
    reader.real["postgresql://admin@db.example.com/memory"] = server.database()
    reader.follows("team")


@pytest.mark.parametrize("code", blocks("api", "python"), ids=lambda code: code.split()[1])
def test_python_examples_run(code, tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    assert "\nassert " in code, "an example shows its result"
    exec(code, {"__name__": "example"})


@pytest.mark.parametrize(
    ("typed", "completed"),
    [("backf", "backfill"), ("capsule cl", "close"), ("search --si", "--since")],
)
def test_the_line_for_bash_completes(typed, completed):
    set_up = re.search(r"`(eval .*bash_source.*?)`", page("commands"))[1]
    script = f"""{set_up}
        COMP_WORDS=(mc-hooks {typed}) COMP_CWORD={len(typed.split())}
        read -r -a spec <<< "$(complete -p mc-hooks)"
        "${{spec[-2]}}" mc-hooks
        echo "${{COMPREPLY[@]}}"
    """
    result = subprocess.run(["bash", "-c", script], capture_output=True, text=True)
    assert (result.stdout.strip(), result.stderr) == (completed, "")
