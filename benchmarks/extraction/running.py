"""One conversation through the real pipeline, in a store of its own."""

import json
import os
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

from mc_hooks.app.opening import open_store
from mc_hooks.base import clock, paths
from mc_hooks.base.errors import Problem
from mc_hooks.base.project import Place
from mc_hooks.base.records import Evidence, Memory
from mc_hooks.base.settings import Settings
from mc_hooks.learn.backends.protocol import Backend, CallFailed, Cause, Reply, Request
from mc_hooks.learn.capture import Capture
from mc_hooks.learn.run import Run
from mc_hooks.memory import statements
from mc_hooks.store import ledger, memories, projects, windows


@dataclass
class Outcome:
    learned: list[Memory]
    replaced: dict[str, set[str]]
    """The ids that each learned memory claims to replace."""
    tokens: tuple[int, int]


class Saved(Backend):
    """A back end that is a file. Tokens are estimated, at four characters each."""

    name = "saved replies"
    payer = "nobody"

    def __init__(self, path: Path, *, write_prompt: bool) -> None:
        super().__init__(Settings())
        self._path, self._write_prompt = path, write_prompt

    def complete(self, request: Request) -> Reply:
        if self._write_prompt:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._path.write_text(request.prompt, "utf-8")
            return Reply('{"facts": []}')
        if not self._path.is_file():
            raise CallFailed(Cause.SETUP, f"there is no reply in {self._path}")
        text = self._path.read_text("utf-8-sig")
        return Reply(text, tokens=(len(request.prompt) // 4, len(text) // 4))

    def price(self, tokens: tuple[int, int]) -> float:
        return 0.0


def extract(transcript: Path, known: list[dict], backend: Backend) -> Outcome:
    first = json.loads(transcript.read_bytes().partition(b"\n")[0])
    with tempfile.TemporaryDirectory() as home:
        for setting in ("config.toml", os.path.join("prompts", "extract.md")):
            if os.path.exists(paths.home(setting)):
                Path(home, setting).parent.mkdir(exist_ok=True)
                shutil.copy(paths.home(setting), Path(home, setting))
        with mock.patch.dict(os.environ, MC_HOOKS_HOME=home), open_store() as db:
            with db.transaction():
                project = projects.register(db, Place(first["cwd"]))
                earlier = Evidence(clock.moment(first["timestamp"]) - 30 * clock.DAY, "known")
                for each in known:
                    with mock.patch.object(statements, "short_id", return_value=each["id"]):
                        statements.keep(db, each["category"], each, earlier, project, None)
            Capture(db, held=True).read(str(transcript))
            run = Run(db, backend, by_hand=True, confirmed=True)
            run.extract(windows.pending(db))
            if run.error:
                raise Problem(run.error)
            old = {each["id"] for each in known}
            learned = [memory for memory in run.learned.values() if memory.id not in old]
            spend = ledger.spend(db, 0)
            return Outcome(
                learned,
                {memory.id: old & set(memories.rival_ids(db, memory.id)) for memory in learned},
                (spend["input_tokens"], spend["output_tokens"]),
            )
