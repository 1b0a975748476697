"""The part of `import` that takes another tool's store."""

from dataclasses import asdict

from mc_hooks.app.opening import open_store, scratch_store
from mc_hooks.base.phrases import count
from mc_hooks.cli import output
from mc_hooks.cli.output import complain, emit, say
from mc_hooks.features.sync import importers
from mc_hooks.features.sync.importers.moving import Moved, move_in


def import_from(tool: str, given: str | None, *, dry_run: bool, yes: bool, as_json: bool) -> None:
    """Show what is new in the store, ask, and import it."""
    path, contents = importers.read(tool, given)
    agreed = yes and not dry_run
    if not agreed:
        with scratch_store() as db:
            moved = move_in(db, tool, contents, preview=True)
        if not as_json:
            _report(moved, f"From {path}, this would import")
        question = f"Import {count(moved.memories, 'memory')} from {tool}?"
        agreed = not (dry_run or moved.is_empty) and output.confirm(question)
    if agreed:
        with open_store() as db, output.progress("Importing", len(contents.notes)) as advance:
            moved = move_in(db, tool, contents, on_note=advance)
    failed = bool(contents.problems) or not (agreed or dry_run or moved.is_empty)
    if as_json:
        about = {"ok": not failed, "source": tool, "path": str(path), "dry_run": not agreed}
        emit(about | asdict(moved) | {"problems": contents.problems})
    elif agreed and yes:
        _report(moved, f"From {path}, imported")
    else:
        say(f"Imported {count(moved.memories, 'memory')}." if agreed else "Nothing was written.")
    for problem in contents.problems:
        complain(problem)
    raise SystemExit(failed)


def _report(moved: Moved, opening: str) -> None:
    if moved.projects:
        rows = [[name, f"{number:,}"] for name, number in sorted(moved.projects.items())]
        output.table(["Project", "Memories"], rows)
    others = {
        "session summary": moved.sessions,
        "entity": moved.entities,
        "relationship": moved.relationships,
    }
    amounts = [count(moved.memories, "new memory")]
    amounts += [count(number, noun) for noun, number in others.items() if number]
    say(f"{opening} {', '.join(amounts)}.")
    if moved.unverified:
        say(
            f"Unverified: {moved.unverified:,}. A preference or a global note is recalled only "
            "after you confirm it: `mc-hooks review`."
        )
    if moved.left_out:
        say(f"Left out: {', '.join(f'{n:,} {why}' for why, n in moved.left_out.items())}.")
