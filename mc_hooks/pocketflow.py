"""Records what the nodes of a PocketFlow flow do: `record(flow).run(shared)`."""

import time
import uuid
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from pocketflow import AsyncNode, BaseNode, Flow

from mc_hooks.base import errorlog, project
from mc_hooks.base.errors import NotStored
from mc_hooks.base.plain import as_text, cut
from mc_hooks.base.secrets import Masker, shorten
from mc_hooks.client import Client

DETAIL_CHARS = 2000

Start = TypeVar("Start", bound="BaseNode[Any, Any, Any]")


def record(start: Start, client: Client | None = None) -> Start:
    """Make a flow or a node, and every node that it leads to, record its runs. Returns it."""
    client = client or Client(repo=project.here().folder, agent="pocketflow")
    waiting: list[Any] = [start]
    seen = set()
    while waiting:
        node = waiting.pop()
        if node is None or id(node) in seen:
            continue
        seen.add(id(node))
        waiting += node.successors.values()
        if isinstance(node, Flow):
            waiting.append(node.start_node)
            continue
        # A flow runs copies of its nodes, so wrappers set on an instance would call the original.
        if not hasattr(node, "_mc_client"):
            node.__class__ = _recording(type(node))
        node._mc_client = client
    return start


class _Run:
    """One run of one node, from `node_start` to `node_end`."""

    def __init__(self, node: Any) -> None:
        self._client: Client = node._mc_client
        self._name = type(node).__name__
        self._about = {"node": self._name, "run": str(uuid.uuid4())}
        self._params, self._began = node.params, time.monotonic()
        self._errors: list[BaseException] = []
        self.action: object = None

    def __enter__(self) -> "_Run":
        self.note("node_start", "started", *([self._params] if self._params else []))
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if error and not any(error is noted for noted in self._errors):
            self._note_error(error)
        took = round(1000 * (time.monotonic() - self._began))
        action = None if error else str(self.action or "default")
        ending = "ended in failure" if error else f"ended with the action {action}"
        self.note("node_end", ending, ok=not error, action=action, duration_ms=took)

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """Around `exec`, whose errors a retry or a fallback would hide."""
        try:
            yield
        except Exception as error:
            self._note_error(error)
            raise

    def note(self, kind: str, what: str, *details: object, **about: object) -> None:
        try:
            # Masked as data first: keys such as "password" mean less once it is text.
            shown = [shorten(as_text(Masker().json(cut(d)[0])), DETAIL_CHARS) for d in details]
            content = ": ".join([f"{self._name} {what}", *shown])
            self._client.log(content, kind=kind, provenance=self._about | about)
        except NotStored:
            pass
        except Exception as error:  # The flow matters more than the record of it.
            warnings.warn(f"mc-hooks recorded nothing: {errorlog.explain(error)}", stacklevel=1)

    def _note_error(self, error: BaseException) -> None:
        self._errors.append(error)
        name = type(error).__name__
        self.note("node_error", f"raised {name}", error, error=name)


def _recording(base: Any) -> type:
    class Sync(base):  # type: ignore[misc]
        def _run(self, shared: Any) -> Any:
            with _Run(self) as self._mc_run:
                self._mc_run.action = super()._run(shared)
                return self._mc_run.action

        def _exec(self, prepared: Any) -> Any:
            output = super()._exec(prepared)
            self._mc_run.note("node_output", "returned", output)
            return output

        def exec(self, prepared: Any) -> Any:
            with self._mc_run.attempt():
                return super().exec(prepared)

    class Async(base):  # type: ignore[misc]
        async def _run_async(self, shared: Any) -> Any:
            with _Run(self) as self._mc_run:
                self._mc_run.action = await super()._run_async(shared)
                return self._mc_run.action

        async def _exec(self, prepared: Any) -> Any:
            output = await super()._exec(prepared)
            self._mc_run.note("node_output", "returned", output)
            return output

        async def exec_async(self, prepared: Any) -> Any:
            with self._mc_run.attempt():
                return await super().exec_async(prepared)

    subclass = Async if issubclass(base, AsyncNode) else Sync
    subclass.__name__, subclass.__qualname__ = base.__name__, base.__qualname__
    return subclass
