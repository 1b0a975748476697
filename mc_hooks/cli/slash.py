"""`/mc`, typed in the agent. It turns plain words into the command line's own arguments."""

import re
import shlex
import sys

import click

from mc_hooks.app import App
from mc_hooks.base import errorlog
from mc_hooks.base.errors import Problem
from mc_hooks.base.phrases import count, one_line
from mc_hooks.base.records import Memory
from mc_hooks.cli import cli
from mc_hooks.cli.output import say

USAGE = {
    "search": "/mc search WORDS",
    "show": "/mc show MEMORY",
    "remember": "/mc remember TEXT [--type preference]",
    "edit": "/mc edit MEMORY: NEW TEXT",
    "retire": "/mc retire MEMORY",
    "reopen": "/mc reopen MEMORY",
    "forget": "/mc forget MEMORY",
    "guard": "/mc guard [MEMORY[: COMMAND [--unless WORD | --after COMMAND]]]",
    "off": "/mc off [project]",
}
_VALUE_OF = {"edit": "--content", "guard": "--guard"}
_NAMING = "MEMORY is an id, the start of one, or a few of its words."
_ID = r"\[?m[0-9a-f]{4,12}\b\]?"
_NAME_AND_VALUE = re.compile(rf'(?is)({_ID}|"[^"]+"|.*?(?=:\s|:?$)):?\s*(.*)')
_QUOTED = re.compile(r"""(?s)"([^"]*)"|'([^']*)'|`([^`]*)`""")
_LISTED = 30


class Typed(App):
    """Only the user can type a prompt, so this acts as them although an agent started it."""

    def __init__(self, session: str) -> None:
        super().__init__()
        self.session = session

    def agent_session(self) -> str | None:
        return self.session or None

    def is_run_by_user(self) -> bool:
        return True


def answer(app: Typed, typed: str) -> None:
    """`typed` is the whole prompt, which starts with `/mc`."""
    _, verb, rest = (*typed.split(maxsplit=2), "", "")[:3]
    verb, rest = verb.lower(), rest.strip()
    try:
        match verb, rest.lower():
            case "" | "list", _:
                _overview(app)
            case "guard", "":
                _run(app, "guards")
            case "off", "":
                app.switch_session_off(app.session)
                say("Nothing more is captured or recalled in this session.")
                say(f"To erase what it has taught: mc-hooks forget --session {app.session}")
            case "off", "project":
                _run(app, "config", "disable")
            case _ if verb in USAGE and verb != "off" and rest not in ("", "-h", "--help"):
                _run(app, *_arguments(app, verb, rest))
            case _:
                _usage(verb)
    except click.UsageError as slip:
        say(slip.format_message())
        _usage(verb)


def _arguments(app: App, verb: str, rest: str) -> list[str]:
    """Text is taken as it stands, up to the first of the command's own options."""
    name = "edit" if verb == "guard" else verb
    options = "|".join(o for p in _command(name).params for o in p.opts if o.startswith("--"))
    text, tail = (*re.split(rf"(?:^|\s+)(?=(?:{options})(?:[\s=]|$))", rest, maxsplit=1), "")[:2]
    try:
        given = shlex.split(tail)
    except ValueError as error:
        raise click.UsageError(f"{error}.") from None
    if verb in ("search", "remember"):
        return [name, *given, *(["--", _unquoted(text)] if text else [])]
    if verb in _VALUE_OF and (parts := _NAME_AND_VALUE.fullmatch(text)):
        text, value = parts.groups()
        if verb == "guard" and not (value or given):
            return ["guards", "--accept", _id_of(app, verb, _unquoted(text))]
        if not (value or given):
            raise click.UsageError("Nothing was changed.")
        given += [f"{_VALUE_OF[verb]}={_unquoted(value)}"] if value else []
    return [name, _id_of(app, verb, _unquoted(text)), *given]


def _id_of(app: App, verb: str, name: str) -> str:
    found = app.named(name, history=verb == "reopen")
    if not found and verb in ("show", "forget"):
        found = app.named(name, history=True)
    if not found:
        raise click.UsageError(f"No memory here fits {one_line(name, 60)!r}.")
    # One word may fit by chance, and forgetting cannot be undone.
    is_doubtful = verb == "forget" and " " not in name and not re.match(_ID, name.lower())
    if len(found) > 1 or is_doubtful:
        _list(f"That fits {count(len(found), 'memory')}", found)
        how = "One word is too little to erase by. " if is_doubtful else ""
        raise click.UsageError(f"Nothing was changed. {how}Name it by its id.")
    return found[0].id


def _unquoted(text: str) -> str:
    return text[1:-1] if _QUOTED.fullmatch(text) else text


def _overview(app: Typed) -> None:
    given, taught = app.given_to(app.session), app.taught_in(app.session)
    _list("This session was given", given)
    _list("It taught", taught)
    if not (given or taught):
        say("This session was given nothing, and has taught nothing yet.")
    say(f"/mc {' | '.join(USAGE)} | help")


def _list(title: str, memories: list[Memory]) -> None:
    if memories:
        say(f"{title}:")
    for memory in memories[:_LISTED]:
        state = "" if memory.status == "current" else f" ({memory.status})"
        say(f"  {memory.id}  {one_line(memory.content, 120)}{state}")
    if len(memories) > _LISTED:
        say(f"  … and {len(memories) - _LISTED:,} more")


def _usage(verb: str) -> None:
    usage = USAGE.get(verb) or "\n       ".join(["/mc", *USAGE.values()])
    say(f"Usage: {usage}")
    if "MEMORY" in usage:
        say(_NAMING)


def _command(name: str) -> click.Command:
    command = cli.get_command(click.Context(cli), name)
    assert command
    return command


def _run(app: App, name: str, *arguments: str) -> None:
    _command(name).main(arguments, f"/mc {name}", standalone_mode=False, obj=app)


def main() -> None:
    try:
        with Typed(sys.argv[1]) as app:
            answer(app, sys.stdin.read())
    except Exception as error:
        say(f"{'' if isinstance(error, Problem) else 'mc-hooks: '}{errorlog.report(error)}")


if __name__ == "__main__":
    main()
