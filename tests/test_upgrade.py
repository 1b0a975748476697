"""What the last release stored opens whole, and what it exported imports."""

import json
import shutil

import pytest

from tests import released
from tests.kit import Chat, files_holding, home, item, known_id, section, sql

pytestmark = released.needs_release

POPULATE = """
mc("extract", {first!r}, "--yes")
mc("extract", {second!r}, "--yes")
mc("remember", "Staging runs on port 8080.", "--key", "service=staging")
mc("remember", "Indent with tabs.", "--type", "preference")
mc("edit", id_of("Staging runs on port 8080."), "--content", "Staging runs on port 8081.")
mc("edit", id_of("Staging runs on port 8081."), "--content", "Staging runs on port 8082.")
mc("edit", id_of("Use pg for the queue."), "--importance", "9", "--scope", "global")
mc("edit", id_of("The zanzibar deal ends in May."), "--content", "The zanzibar deal ends in June.")
mc("forget", id_of("The zanzibar deal ends in June."))
mc("done", id_of("Ship the audit."))
mc("pin", id_of("Indent with tabs."))
mc("pin", mc("log", "deploy 41 failed").strip(), "--ttl", "7d")
capsule = mc("capsule", "open", "--intent", "Move the queue").strip()
mc("capsule", "close", capsule, "--summary", "It moved")
from mc_hooks.correct import merging
from mc_hooks.store.database import open_store
with open_store() as db:
    merging.merge(db, "pg", "postgres")
print(mc("export"), end="")
"""
SAID = [
    "Use pg for the queue.",
    "Use postgres for reports.",
    "Releases are cut on Mondays.",
    "Ship the audit.",
    "The zanzibar deal ends in May.",
]


def reply(prompt):
    said = [text for text in (*SAID, "Releases are cut on Fridays.") if text in section(prompt)]
    names = [name for name in ("pg", "postgres") if f"Use {name} " in section(prompt)]
    return {
        "decisions": [
            item(text, cues="words", replaces=known_id(prompt, "Mondays") if "Fri" in text else [])
            for text in said
            if "audit" not in text
        ],
        "commitments": [item(text) for text in said if "audit" in text],
        "entities": [{"name": name, "entity_type": "tool", "context": "a store"} for name in names],
        "relationships": [{"source": "shop", "target": name} for name in names],
    }


def rows(export):
    """An export's records, without the log and the fields that the release lacks."""
    records = [json.loads(line) for line in export.splitlines()[1:-1]]
    # The release gave the second of three wordings a copy of the first one's evidence.
    second = next(r["id"] for r in records if "8081" in r.get("content", "") and "scope" in r)
    for record in (record for record in records if record["record"] == "memory"):
        record["edited"] = "edited" in record  # It can be a millisecond off the edit's evidence.
        if record["status"] == "forgotten":  # The release read the clock anew for each wording.
            record["closed"] = "closed" in record
        for name in ("commands", "paths", "guard", "wording_of"):
            record.pop(name, None)
        record.pop("confirmations") if record["id"] == second else None
        if record["status"] == "forgotten":  # Its wordings now share one time and confidence.
            record |= {"closed": bool(record["closed"]), "confidence": None}
    copied = {"memory": second, "extractor": "remember"}.items()
    kept = (r for r in records if r["record"] != "change" and not copied <= r.items())
    return {json.dumps(record, sort_keys=True) for record in kept}


@pytest.fixture
def old(shop, model, tmp_path):
    """The export of a store that the release has filled, and the first of its transcripts."""
    model.reply = reply
    first = Chat(shop, at="2026-01-05T10:00:00Z")
    for text in SAID:
        first.turn(text)
    second = Chat(shop, at="2026-02-05T10:00:00Z").turn("Releases are cut on Fridays.")
    script = POPULATE.format(first=str(first.path), second=str(second.path))
    return released.run(released.unpack(tmp_path / "release"), script, shop), first


def test_a_populated_store_migrates_whole_and_its_export_imports(mc, old):
    export, chat = old
    assert sql("PRAGMA user_version") == [(2,)]
    notes = {path: path.read_text() for path in (home() / "vault").rglob("*.md")}
    assert rows(mc("export").stdout) == rows(export)
    assert {path: path.read_text() for path in (home() / "vault").rglob("*.md")} == notes
    assert list((home() / "backups").glob("*.db"))

    assert mc.json("import", "-", stdin=export)["memories"] == 0
    assert rows(mc("export").stdout) == rows(export)
    mc("extract", chat.path, "--again", "--yes")
    assert files_holding("zanzib") == []
    mc("unpin", mc.id_of("Indent with tabs."))
    mc("reopen", mc.id_of("Ship the audit."))
    mc("forget", mc.id_of("Staging runs on port 8082."))
    mc("import", "-", stdin=export)
    assert files_holding("port 808") == []
    assert not mc.json("show", mc.id_of("Indent with tabs."))["pinned"]
    assert "Ship the audit." in mc.contents()

    shutil.rmtree(home())
    mc("import", "-", stdin=export)
    assert rows(mc("export").stdout) == rows(export)
