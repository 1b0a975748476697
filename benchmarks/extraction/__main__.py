"""`python -m benchmarks.extraction` scores the configured back end, or saved replies."""

import json
from pathlib import Path

import click

from benchmarks.extraction import running, scoring
from mc_hooks.base.errors import Problem
from mc_hooks.base.settings import Settings
from mc_hooks.learn import backends

FOLDER = click.Path(file_okay=False, path_type=Path)


@click.command()
@click.option("--half", type=click.Choice(["tune", "heldout"]), default="heldout")
@click.option("--replies", type=FOLDER, help="Take each reply from NAME.txt here: call no model.")
@click.option("--prompts", type=FOLDER, help="Write each prompt to NAME.txt here, and stop.")
@click.option("--verbose", "-v", is_flag=True, help="Show each memory with its verdict.")
def main(half: str, replies: Path | None, prompts: Path | None, verbose: bool) -> None:
    """Run the conversations through the pipeline, and score what it stores."""
    score = scoring.Score()
    for path in sorted(Path(__file__).with_name(half).glob("*.jsonl")):
        labels = json.loads(path.with_suffix(".labels.json").read_text("utf-8"))
        saved = prompts or replies
        try:
            backend = (
                running.Saved(saved / f"{path.stem}.txt", write_prompt=bool(prompts))
                if saved
                else backends.configured(Settings())
            )
            outcome = running.extract(path, labels["known"], backend)
        except Problem as problem:
            raise click.ClickException(f"{path.name}: {problem}") from None
        for verdict in score.add(outcome, labels) if not prompts else ():
            if verbose:
                click.echo(f"{path.stem:<30} {verdict}")
    click.echo(f"Wrote {prompts}" if prompts else f"{backend.name} on {half}\n{score.report()}")


main()
