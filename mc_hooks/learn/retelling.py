"""Having a model write a session's summary again, after forgetting has erased what it wrote."""

from mc_hooks.base.secrets import shorten
from mc_hooks.learn import cutting, prompt, reply
from mc_hooks.learn.run import Run
from mc_hooks.memory import summaries
from mc_hooks.store import erase, observations, sessions, windows

_LEAST_CHARS = 200


def retell(run: Run) -> None:
    for session in erase.to_retell(run.db):
        if run.may_send(sessions.project_of(run.db, session)) and not _retell(run, session):
            return


def _retell(run: Run, session: str) -> bool:
    """Only what a model has read before is sent. Returns False if the call must wait."""
    db, shown = run.db, sessions.read(run.db, session)
    done = windows.matching(db, sessions=[session], state="done", since=shown.forgotten_until + 1)
    read = [window for window in done if window.extractor not in (None, "rules")]
    said = [o for w in read for o in observations.of_turns(db, session, w.first_turn, w.last_turn)]
    told = None
    if messages := list({o.id: o for o in said if o.role and not o.redacted}.values()):
        room = cutting.window_chars(db.settings)
        share = max(_LEAST_CHARS, room // len(messages))
        text = prompt.dialogue((o.role or "", shorten(o.content, share)) for o in messages)
        request = f"{prompt.bundled('retell.md')}\n\n{prompt.sections(remains=shorten(text, room))}"
        if (told := run.ask_aside(request, reply.schema()["properties"]["summary"])) is None:
            return False
    with db.transaction():
        if told and summaries.was_forgotten(db, read[-1], shown):  # Again, during the call.
            return True
        if told:
            ending = {"through": max(o.ts for o in said), "branch": messages[-1].branch}
            summaries.keep_written(db, read[-1], shown, told, ending)
        erase.set_to_retell(db, session, owed=False)
    return True
