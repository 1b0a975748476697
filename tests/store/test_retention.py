"""`keep-activity-days` removes old tool activity, and nothing that is needed."""

import sqlite3

import pytest

from tests.kit import Chat, home, item, sql

LONG_AGO = "2020-03-02T10:00:00Z"


def activity():
    rows = sql("SELECT content FROM observations WHERE kind != 'message' ORDER BY seq")
    return [content.splitlines()[0] for (content,) in rows]


def keep_for(mc, days):
    assert mc("config", "set", "keep-activity-days", days).stdout.endswith(f" = {days}\n")
    return mc("drain").stdout


def test_old_activity_goes_for_good_and_its_space_is_freed(mc, shop):
    chat = Chat(shop, at=LONG_AGO).user("Build the walrus.")
    for number in range(600):
        chat.tool("Bash", {"command": f"make walrus{number}"}, "compiling " * 25)
    chat.assistant("Built.").at = None
    mc("extract", chat.user("Again.").tool("Bash", {"command": "make today"}).path)
    mc("drain")
    assert len(activity()) == 601
    (backup := shop / "backup.jsonl").write_text(mc("export").stdout)
    size = (home() / "memory.db").stat().st_size

    assert "Removed 600 observations" in keep_for(mc, 30)
    assert mc.json("drain")["removed_activity"] == 0
    assert activity() == ["$ make today"]
    assert mc.json("status")["observations"] == 4
    assert mc.json("search", "compiling") == []
    assert [hit["content"] for hit in mc.json("search", "walrus")] == ["Build the walrus."]
    assert (home() / "memory.db").stat().st_size < size - 600 * 400
    assert b"compil" not in (home() / "memory.db").read_bytes()

    mc("config", "unset", "keep-activity-days")
    sql("UPDATE transcripts SET size = 0, digest = ''")  # The file is read again.
    mc("extract", chat.tool("Bash", {"command": "make more"}).path)
    mc("import", backup)
    (fork := shop / "fork.jsonl").write_text(chat.path.read_text().replace(chat.session, "fork"))
    assert mc.json("extract", fork)["observations"] == 0
    assert activity() == ["$ make today", "$ make more"]
    for refused in ("kind = 'message'", "kind = 'command'"):
        with pytest.raises(sqlite3.IntegrityError):
            sql(f"DELETE FROM observations WHERE {refused}")


def test_what_is_needed_stays(mc, shop, model):
    chat = Chat(shop, at=LONG_AGO).user("Look around.")
    for name in ("pinned", "forgotten", "unneeded"):  # Forgetting takes a whole exchange.
        chat.tool("Read", {"file_path": f"{name}.py"}).assistant("Read.").user("Go on.")
    chat.tool("Write", {"file_path": "unrelated.py", "content": "x"}).assistant("I see.")
    chat.user("Fix the cart.")
    chat.tool("Bash", {"command": "pytest"}, "Exit code 1\nKeyError: 'cart_total'", failed=True)
    chat.tool("Edit", {"file_path": "cart.py", "old_string": "/", "new_string": "//"})
    chat.tool("Bash", {"command": "pytest"}, "1 passed").assistant("The total needs whole cents.")
    model.reply = lambda _: {"bugs_fixed": [item("The total needs whole cents.")]}
    mc("extract", chat.path)
    mc("pin", mc.json("search", "pinned")[0]["id"])
    mc("forget", mc.json("search", "forgotten")[0]["id"], "--yes")
    mc("log", "Deployed.", "--kind", "command")
    waiting = Chat(shop, at=LONG_AGO).user("Later.").tool("Read", {"file_path": "waiting.py"})
    mc("extract", "--capture-only", waiting.assistant("Read.").path)
    assert sql("SELECT count(*) FROM fixes") != [(0,)]

    keep_for(mc, 30)
    needed = ["Read pinned.py", "[redacted]", "pytest", "Edit cart.py", "Deployed."]
    assert activity() == [*needed, "Read waiting.py"]
    keep_for(mc, 29)  # The first drain has extracted the window since.
    assert activity() == needed
