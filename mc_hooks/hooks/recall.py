"""`mc-hook-recall`: put the right memories into the agent's context, or nothing."""

import gc
import os
import sys

from mc_hooks.agents import Answer, Event, Output
from mc_hooks.base import slash
from mc_hooks.hooks import event
from mc_hooks.recall import toolindex


def main() -> None:
    """Serve one event from stdin."""
    gc.disable()  # The process ends before it has made garbage that is worth the search.
    try:
        if (fields := event.read()) and (output := answer(fields)):
            os.write(sys.stdout.fileno(), event.as_json(output).encode() + b"\n")
    except BaseException:  # Exit code 2 would erase the user's prompt.
        pass
    os._exit(0)  # Nothing is left to flush, and an orderly exit takes a tenth of the time.


def answer(fields: dict[str, str]) -> Output:
    """The hook's output for an event. A failure is logged, and never raised."""
    agent = event.agent()
    if not (happened := agent.read(fields)):
        return {}
    if "prompt" in happened.moments and not happened.subagent and slash.is_ours(happened.prompt):
        from mc_hooks.hooks import typed

        return agent.write(happened, Answer(typed.run(happened), holds=True))
    try:
        if not _may_need_memory(happened):
            return {}
        from mc_hooks.hooks import answers

        said = answers.to(agent, happened)
    except Exception as error:
        warning = _log(error)
        said = Answer(warning=warning if warning and _is_time_to_warn(happened) else "")
    said.warning = said.warning and "mc-hooks: " + " ".join(said.warning.split())
    said.notice = said.notice and f"mc-hooks: {said.notice}"
    return agent.write(happened, said)


def _may_need_memory(happened: Event) -> bool:
    """Most tool calls end here, before the database or any heavy module is loaded."""
    if not {"guard", "tool", "end"}.issuperset(happened.moments):
        return True
    index = toolindex.Index()
    if index.guards:
        from mc_hooks.hooks import guarding

        if guarding.marks_of(happened, index):
            return True
    if "tool" not in happened.moments or not (hits := index.hits(happened.command, happened.file)):
        return False
    from mc_hooks.recall.injected import Context

    return not hits <= Context(happened.session, happened.subagent).holds()


def _is_time_to_warn(happened: Event) -> bool:
    """When a session opens, or else once at a prompt."""
    from mc_hooks.recall.injected import USER, Context

    if not {"opening", "prompt"}.intersection(happened.moments):
        return False
    is_news = Context(happened.session, USER).first_time(["fault:unavailable"])
    return bool(is_news) or "opening" in happened.moments


def _log(error: Exception) -> str | None:
    """Log a failure, and return the warning for it. A busy database is not a failure."""
    import sqlite3
    import traceback

    from mc_hooks.base import errorlog, warnings
    from mc_hooks.base.errors import Problem

    code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR) & 0xFF
    if code == sqlite3.SQLITE_BUSY:
        return None
    cause = str(error)
    # `doctor` finds a broken setting, file or database by itself, but it cannot repeat a crash.
    if code == sqlite3.SQLITE_ERROR and not isinstance(error, Problem):
        frame = traceback.extract_tb(error.__traceback__)[-1]
        cause = f"{type(error).__name__}: {error} ({frame.filename}:{frame.lineno})"
        warnings.put(warnings.RECALL, f"the recall hook crashed: {cause}", "report it as a bug")
    errorlog.record_once(f"the recall hook failed: {cause}")
    return f"memory is unavailable: {cause}. Run `mc-hooks doctor`."
