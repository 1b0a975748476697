"""Fill stores with a real release: `python -m tests.released.make COMMIT`. Run it by hand."""

import json
import os
import re
import shutil
import sys
import tarfile
import time
from pathlib import Path

import pytest
from click.testing import CliRunner

from tests import postgres, released
from tests.kit import Chat, Model, git, home, item, known_id, make_repo, section, wait_until
from tests.kit import processes as running
from tests.released import MADE_IN, REMOTE, SAID, SECRET, WORD

OUT = MADE_IN / "out"
SHOP = MADE_IN / "shop"
FIRST = [
    "Use pg for the queue.",
    "Use postgres for reports.",
    "Releases are cut on Mondays.",
    "Ship the audit.",
    "The zanzibar deal ends in May.",
]
SOURCES = """\
- name: agent_memory
  connector: memory
  triggers:
    - {name: leaks, selector: service=checkout, when: content contains leak, cooldown: 1s}
"""


def mc(*arguments):
    from mc_hooks.cli import cli

    result = CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def id_of(text):
    listed = json.loads(mc("list", "--all", "--history", "--json"))
    return next(memory["id"] for memory in listed if memory["content"] == text)


def reply(prompt):
    talk = section(prompt)
    if SAID in talk:
        entity = {"name": SECRET, "entity_type": "concept", "context": SAID}
        return {"facts": [item(SAID, entities=[SECRET])], "entities": [entity]}
    said = [text for text in (*FIRST, "Releases are cut on Fridays.") if text in talk]
    names = [name for name in ("pg", "postgres") if f"Use {name} " in talk]
    return {
        "decisions": [
            item(text, cues="words", replaces=known_id(prompt, "Mondays") if "Fri" in text else [])
            for text in said
            if "audit" not in text
        ],
        "commitments": [item(text) for text in said if "audit" in text],
        "entities": [{"name": name, "entity_type": "tool", "context": "a store"} for name in names],
        "relationships": [{"source": "shop", "target": name} for name in names],
        "summary": {"title": "Plan the queue" if names else "Move the release", "goal": "Agree."},
    }


def fill():
    """What both releases can do."""
    first = Chat(SHOP, at="2026-01-05T10:00:00Z")
    for text in FIRST:
        first.turn(text)
    second = Chat(SHOP, at="2026-02-05T10:00:00Z").turn("Releases are cut on Fridays.")
    second.tool("Edit", {"file_path": f"{SHOP}/release.py", "old_string": "0", "new_string": "4"})
    second.tool("Bash", {"command": "make release"}, "KeyError: 'weekday'", failed=True)
    second.tool("Bash", {"command": "make release"}, "Built.").assistant("It builds again.")
    mc("extract", first.path, "--yes")
    mc("extract", second.path, "--yes")
    shutil.copy(first.path, OUT / "first.jsonl")
    mc("remember", "Staging runs on port 8080.", "--key", "service=staging")
    mc("remember", "Indent with tabs.", "--type", "preference")
    mc("edit", id_of("Staging runs on port 8080."), "--content", "Staging runs on port 8081.")
    mc("edit", id_of("Staging runs on port 8081."), "--content", "Staging runs on port 8082.")
    mc("edit", id_of("Use pg for the queue."), "--importance", "9", "--scope", "global")
    mc("edit", id_of(FIRST[-1]), "--content", "The zanzibar deal ends in June.")
    mc("forget", id_of("The zanzibar deal ends in June."))
    mc("done", id_of("Ship the audit."))
    mc("pin", id_of("Indent with tabs."))
    mc("pin", mc("log", "deploy 41 failed").strip(), "--ttl", "36500d")
    capsule = mc("capsule", "open", "--intent", "Move the queue").strip()
    mc("log", "The queue is drained.", "--capsule", capsule)
    mc("capsule", "close", capsule, "--summary", "It moved")


def keep(name, *commands):
    """Keep the home folder, its export, and what these commands print."""
    printed = {command: json.loads(mc(*command.split(), "--json")) for command in commands}
    (OUT / f"{name}.json").write_text(json.dumps(printed, indent=1))
    (OUT / f"{name}.jsonl").write_text(mc("export"))
    wait_until(lambda: not running())
    shutil.move(home(), OUT / name)


def make_24872eb():
    from mc_hooks.correct import merging
    from mc_hooks.store.database import open_store

    fill()
    with open_store() as db:  # Only the console merges entities.
        merging.merge(db, "pg", "postgres")
    keep("store", "list --all --history", "entities --all", "capsule list --all")

    chat = Chat(SHOP).turn(SAID, f"I will use {SECRET.lower()} then.")
    chat.tool("Connect", {"host": "staging", "db_pw": WORD})
    waiting = Chat(SHOP).turn(f"{SAID} " + " ".join(f"word{n}" for n in range(6000)))
    mc("extract", chat.path)
    mc("extract", waiting.path, "--capture-only")
    (OUT / "waiting-session").write_text(waiting.session)
    mc("remember", f"Staging opens with {SECRET} only.")
    mc(
        "edit",
        id_of(f"Staging opens with {SECRET} only."),
        "--content",
        "Staging opens with a key.",
    )
    mc("pin", id_of(SAID))
    mc("log", SAID, "--capsule", mc("capsule", "open", "--intent", SAID).strip())
    shutil.move(home(), OUT / "unmasked")


def make_ea6e4f1():
    from mc_hooks.memory.entities import merge
    from mc_hooks.memory.opening import open_store

    shown = "list --all --history", "entities --all", "sessions --all", "capsule list --all"
    home().mkdir()
    (home() / "sources.yaml").write_text(SOURCES)
    fill()
    with open_store() as db:  # Only the console merges entities.
        merge(db, "pg", "postgres")
    mc("remember", "The pool has a leak.", "--key", "service=checkout")
    mc("remember", "Never force a push.", "--type", "lesson")
    mc("edit", id_of("Never force a push."), "--guard", "git push --force")
    git(SHOP, "switch", "-c", "idea")
    mc("remember", "The cart is being rewritten.", "--scope", "branch")
    git(SHOP, "switch", "main")
    mc("route", "add", "/pg|postgres/", "infra/data")
    os.chdir(make_repo(MADE_IN / "client", released.CLIENT_REMOTE))
    mc("remember", "The kiln opens at six.")
    mc("config", "disable", Path.cwd())
    os.chdir(SHOP)
    mc("drain")
    keep("store", *shown, "route list", "projects", "timeline service=checkout --all")

    def on(machine, *arguments):
        os.environ["MC_HOOKS_HOME"] = str(MADE_IN / machine)
        return mc(*arguments)

    for machine in ("laptop", "desktop"):
        on(machine, "sync", "setup", MADE_IN / "folder", "--yes")
        mc("config", "set", "sync-conversations", "true")
    first = Chat(SHOP, at="2026-01-05T10:00:00Z").turn("My cat is called Marzipan.")
    for text in FIRST:
        first.turn(text)
    on("laptop", "extract", first.path, "--yes")
    mc("sync")
    on("desktop", "sync")
    second = Chat(SHOP, at="2026-02-05T10:00:00Z").turn("Releases are cut on Fridays.")
    mc("extract", second.turn("My dog is called Biscuit.").path, "--yes")
    mc("edit", id_of("Use pg for the queue."), "--content", "Use pg for every queue.")
    mc("pin", id_of("Use postgres for reports."))
    mc("forget", id_of(FIRST[-1]))
    for machine in ("desktop", "laptop", "desktop", "laptop"):
        on(machine, "sync")
    del os.environ["MC_HOOKS_HOME"]
    shutil.move(MADE_IN / "laptop", home())
    keep("laptop", *shown)
    shutil.move(MADE_IN / "folder", OUT)

    with postgres.running() as server:
        mc("team", "init", admin := server.database())
        url = json.loads(mc("team", "add", "veteran", "--admin", admin, "--json"))["url"]
        mc("team", "join", url, "--yes")
        mc("remember", "Deploys need two approvals.")
        mc("remember", "The zanzibar deal ends in May.")
        mc("sync")
        mc("forget", id_of(FIRST[-1]))
        mc("sync")
        dump = server.tool("pg_dump", admin)  # Older versions of psql do not know `\restrict`.
        (OUT / "team.sql").write_text(re.sub(r"(?m)^\\(un)?restrict .*\n", "", dump))


def anonymous(entry):
    entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "", ""
    return entry


def main(commit):
    shutil.rmtree(MADE_IN, ignore_errors=True)
    for folder in (OUT, MADE_IN / "bin", MADE_IN / "home"):
        folder.mkdir(parents=True)
    sys.path.insert(0, code := str(released.unpack(MADE_IN / "code", commit)))
    (MADE_IN / "bin" / "git").symlink_to(shutil.which("git"))
    os.environ.clear()
    os.environ.update(HOME=f"{MADE_IN}/home", PATH=f"{MADE_IN}/bin", PYTHONPATH=code)
    os.environ.update(LANG="C.UTF-8", TZ="UTC", ANTHROPIC_API_KEY="dummy")
    time.tzset()
    os.chdir(make_repo(SHOP, REMOTE))
    import mc_hooks

    assert mc_hooks.__file__.startswith(code)
    with Model(pytest.MonkeyPatch()) as model:
        model.use("openai")
        model.reply = reply
        {"24872eb": make_24872eb, "ea6e4f1": make_ea6e4f1}[commit]()
    with tarfile.open(released.archive(commit), "w:xz") as archive:
        for path in sorted(OUT.iterdir()):
            archive.add(path, path.name, filter=anonymous)
    shutil.rmtree(MADE_IN)


if __name__ == "__main__":
    main(sys.argv[1])
