"""`mc-hooks COMMAND`: thin entry points that parse input, call one use case, and print."""

import atexit
import gc
import io
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import click

from mc_hooks.base.errors import Reindexed

# A module is imported only when one of its commands is called, so --help has its own words.
_COMMANDS = {
    "setup": "install uninstall doctor status statusline config serve",
    "learning": "backfill observe extract drain",
    "writing": "remember log capsule mcp",
    "reading": "list search show recall entities",
    "history": "sessions timeline sources stats",
    "correcting": "edit retire done reopen pin unpin forget review guards promote mask projects",
    "sharing": "export import sync team share unshare",
    "vault": "vault route reflect",
}
_MODULES = {name: module for module, names in _COMMANDS.items() for name in names.split()}
_EVERYDAY = {
    "install": "Set up a coding agent, and take in your past sessions.",
    "doctor": "Check the set-up, and say how to fix each fault.",
    "backfill": "Learn from your past sessions, after showing the cost.",
    "list": "List the memories that apply here.",
    "search": "Find memories and past work with a plain question.",
    "show": "Show a memory, and where it came from.",
    "remember": "Save a memory yourself.",
    "edit": "Correct a memory, or give it a guard.",
    "retire": "Stop recalling a memory that is wrong or useless.",
    "forget": "Erase something private, everywhere.",
    "review": "Decide on doubtful memories, and on proposed guards.",
    "serve": "Do all of this in a browser.",
}
_OTHERS = {
    "Set up": "status config statusline mcp uninstall",
    "Learn": "extract observe drain log capsule",
    "Look up": "recall sessions stats timeline entities sources",
    "Correct": "guards reopen done pin unpin promote mask projects",
    "Move and share": "sync team share unshare export import",
    "Markdown notes": "vault route reflect",
}
_SETTINGS = {"help_option_names": ["-h", "--help"], "max_content_width": 100, "show_default": True}

# The masker judges whether a value looks secret. Here its place in a URL is enough.
_PASSWORD = re.compile(r"(://[^\s:/]*:).*(?=@)|(\w:)(?!//)\S*(?=@)|(password\s*=).*", re.I)


@contextmanager
def _hiding_passwords() -> Iterator[None]:
    """A usage error repeats what was typed, which may be a hub's URL."""
    try:
        yield
    except click.exceptions.NoArgsIsHelpError:
        raise
    except click.UsageError as error:
        message = _PASSWORD.sub(r"\1\2\3***", error.format_message())
        raise click.UsageError(message, error.ctx) from None


class _TryAgain(Exception):
    """An index was rebuilt, and the command read nothing from standard input."""


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        module = _MODULES.get(cmd_name)
        members = vars(import_module(f"{__name__}.{module}")).values() if module else ()
        return next(
            (m for m in members if isinstance(m, click.Command) and m.name == cmd_name), None
        )

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, rows in (("Everyday commands", _EVERYDAY), ("Other commands", _OTHERS)):
            with formatter.section(title):
                formatter.write_dl(list(rows.items()))

    @_hiding_passwords()
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        return super().parse_args(ctx, args)

    @_hiding_passwords()
    def invoke(self, ctx: click.Context) -> Any:
        """The one error boundary: a message for the user, and details for the log."""
        from mc_hooks.cli.output import complain

        try:
            return super().invoke(ctx)
        except click.exceptions.NoSuchCommand as unknown:
            if unknown.ctx is not ctx:
                raise
            names = self.list_commands(ctx)  # Click looks only among those that are imported.
            raise type(unknown)(unknown.command_name, possibilities=names, ctx=ctx) from None
        except (click.ClickException, click.exceptions.Exit, click.Abort, BrokenPipeError):
            raise
        except KeyboardInterrupt:
            complain("Interrupted. Nothing is lost: run it again to go on.")
        except Exception as error:
            from mc_hooks.base import errorlog

            complain(f"mc-hooks: {errorlog.report(error, typed=sys.argv[1:])}")
            if isinstance(error, Reindexed) and not ctx.obj and "-" not in sys.argv:
                raise _TryAgain from None
        raise SystemExit(1)


@click.group(
    cls=Commands,
    context_settings=_SETTINGS,
    epilog="Start with `mc-hooks install`. `mc-hooks COMMAND --help` has an example.",
)
@click.version_option(package_name="mc-hooks", prog_name="mc-hooks")
def cli() -> None:
    """Long-term memory for Claude Code."""


def main() -> None:
    gc.set_threshold(50_000)  # Imports make many objects, and hardly any garbage.
    atexit.register(gc.freeze)  # Collecting garbage on the way out would take a fifth of the time.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # Windows would write a pipe in its old code page, which most text does not fit.
            stream.reconfigure(
                encoding=None if stream.isatty() else "utf-8", errors="backslashreplace"
            )
    arguments = [
        word.encode("utf-8", "surrogateescape").decode("utf-8", "replace") for word in sys.argv[1:]
    ]
    try:
        cli(arguments, prog_name="mc-hooks")
    except _TryAgain:
        cli(arguments, prog_name="mc-hooks", obj="second try")
