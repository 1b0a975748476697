"""Forgetting, where the assistant's replies and the extractions are model-written.

They were written for the rendered prompts, and not to suit the matching.
"""

import pytest

from mc_hooks.base.records import CATEGORIES
from tests.kit import files_holding, item


def summary(title, goal, done, *topics):
    return {"title": title, "goal": goal, "done": done, "dropped": "", "left": "", "topics": topics}


SALARY = [
    (
        "For the comp spreadsheet import, use my own row as the fixture: I make 142500 a year. "
        "Amounts are stored in cents.",
        "Got it. I'll use your salary of $142,500 as the fixture, which is 14250000 in cents, "
        "and keep every amount as an integer.",
    ),
    (
        "Good. What does it come to monthly?",
        "At $142.5k a year, that's $11,875 a month before tax.",
    ),
    (
        "Now make the importer skip blank rows.",
        "Done. The importer now skips rows whose cells are all empty.",
    ),
]
SALARY_REPLY = {
    "facts": [
        item(
            "The comp spreadsheet import's test fixture is the user's own row, with a real annual "
            "salary of $142,500.",
            "use my own row as the fixture: I make 142500 a year",
            cues="compensation pay test data sample payroll personal anonymise seed",
        )
    ],
    "decisions": [
        item(
            "Amounts in the comp spreadsheet import are stored as integer cents.",
            "Amounts are stored in cents",
            cues="money currency salary dollars rounding float decimal payroll conversion",
        )
    ],
    "summary": summary(
        "Comp spreadsheet import fixture and blank rows",
        "Import the comp spreadsheet, with the user's own row as the fixture.",
        "Fixture uses $142,500 (14250000 cents). The importer skips blank rows.",
        "importer",
        "compensation",
    ),
}
TREATMENT = [
    (
        "Heads up, I'm out Thursday mornings for IVF, so never schedule the release then.",
        "Understood, and I hope the treatment goes well. I'll keep releases off Thursday mornings.",
    ),
    (
        "Move the release cron to Tuesday.",
        "Moved it to Tuesday at 10:00, well clear of your IVF appointments.",
    ),
    ("And pin Node to 22 in CI.", "Pinned Node 22 in ci.yml."),
]
TREATMENT_REPLY = {
    "preferences": [
        item(
            "Never schedule releases on Thursday mornings: the user is out then for IVF.",
            "I'm out Thursday mornings for IVF, so never schedule the release then",
            cues="deploy ship cron calendar availability timing window appointment away",
        )
    ],
    "decisions": [
        item(
            "The release cron runs on Tuesdays at 10:00, to avoid the user's Thursday absence.",
            "Move the release cron to Tuesday",
            cues="deploy schedule ship day weekly timing IVF appointments workflow",
        )
    ],
    "summary": summary(
        "Release cron moved, Node pinned",
        "Keep releases off Thursday mornings, when the user has IVF appointments.",
        "Moved the release cron to Tuesday 10:00. Pinned Node 22 in ci.yml.",
        "release",
        "ci",
    ),
}
DOOR = [
    (
        "Remember that the office door code is 4471, the courier will need it.",
        "Noted: the door code is 4-4-7-1.",
    ),
    (
        "Draft the note for the courier.",
        "Here's a draft: \"Please use the side entrance. Key in 44 71 and leave the parcel at "
        'reception."',
    ),
    ("Thanks. Also bump the version to 2.3.0.", "Bumped the version to 2.3.0 in pyproject.toml."),
]
DOOR_REPLY = {
    "facts": [
        item(
            "The office door code is 4471; the courier needs it for deliveries.",
            "the office door code is 4471, the courier will need it",
            cues="entry keypad PIN access building parcel package entrance visitor",
            entities=["office"],
        )
    ],
    "entities": [{"name": "office", "entity_type": "concept", "context": "Door code 4471"}],
    "summary": summary(
        "Courier note and version bump",
        "Draft a note for the courier and bump the version.",
        "Drafted the courier's note with the door code (4471). Bumped the version to 2.3.0.",
        "courier",
        "version",
    ),
}


@pytest.mark.parametrize(
    ("turns", "reply", "spellings"),
    [
        (SALARY, SALARY_REPLY, ["I make 142500", "142,500", "14250000 ", "142.5k"]),
        (TREATMENT, TREATMENT_REPLY, ["for IVF", " IVF ", "treatment goes"]),
        (DOOR, DOOR_REPLY, ["is 4471", "code 4471", "(4471)", "4-4-7-1", "44 71"]),
    ],
    ids=["salary", "treatment", "door"],
)
def test_no_spelling_of_a_private_thing_is_left(mc, chat, model, turns, reply, spellings):
    for turn in turns:
        chat.turn(*turn)
    model.reply = reply
    mc("extract", chat.path, "--yes")
    private, *others = (
        each["content"] for name in reply if name in CATEGORIES for each in reply[name]
    )
    assert all(map(files_holding, spellings))
    mc("forget", mc.id_of(private), "--yes")
    assert {text: files_holding(text) for text in spellings if files_holding(text)} == {}
    assert mc.contents() == others
    assert files_holding(turns[-1][1])


def test_a_number_or_a_name_that_the_work_shares_takes_nothing_else(mc, chat, model):
    private = "Acme leaves our API in 2027."
    chat.turn("Plan the roadmap for 2027.").turn(private).turn(
        "Document the API.", "API documented."
    )
    model.reply = {"facts": [item(private)]}
    mc("extract", chat.turn("Print it.", "Here is the 2027 roadmap.").path, "--yes")
    assert len(mc.json("forget", mc.id_of(private), "--yes")["observations"]) == 2
