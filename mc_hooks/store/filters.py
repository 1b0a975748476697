"""What a reader asked to narrow a list or a search to."""

from dataclasses import dataclass
from typing import Any

from mc_hooks.store.rows import values_of


@dataclass(slots=True, frozen=True)
class Narrowing:
    session: str | None = None
    agent: str | None = None
    user: str | None = None
    task: str | None = None
    kind: str | None = None
    source: str | None = None
    since: int | None = None
    until: int | None = None
    include_redacted: bool = False
    history: bool = False
    """Also memories that are superseded, done, or hidden here by a narrower one."""

    def parameters(self) -> dict[str, Any]:
        return values_of(self)

    def observations(self) -> str:
        """SQL that an observation `o` must meet."""
        tests = self._equal("o", "session", "agent", "user", "task", "kind", "source")
        tests += self._in_time("o")
        return " AND ".join([*tests, "1" if self.include_redacted else "NOT o.redacted"])

    def memories(self) -> str:
        """SQL that a memory `m` must meet. It has the session, agent and user of its evidence."""
        tests = self._in_time("m")
        origin = self._equal("e", "session") + self._equal("o", "agent", "user", "task", "source")
        if origin:
            tests.append(
                f"""EXISTS (SELECT 1 FROM evidence e
                LEFT JOIN observations o ON o.id = e.observation
                WHERE e.memory = m.id AND {" AND ".join(origin)})"""
            )
        if self.kind:
            tests.append("0")
        if not self.history:
            tests.append("m.status = 'current'")
        return " AND ".join([*tests, "1" if self.include_redacted else "m.status != 'forgotten'"])

    def _equal(self, table: str, *names: str) -> list[str]:
        return [f"{table}.{name} = :{name}" for name in names if getattr(self, name)]

    def _in_time(self, table: str) -> list[str]:
        bounds = {f"{table}.ts >= :since": self.since, f"{table}.ts <= :until": self.until}
        return [test for test, bound in bounds.items() if bound is not None]
