"""The SQL of a team's hub. `team_schema.sql` has its tables and policies."""

import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, urlencode

from psycopg import errors
from psycopg.sql import SQL, Identifier, Literal

from mc_hooks.base.errors import Problem, ShutOut
from mc_hooks.features.sync import postgres
from mc_hooks.features.sync.postgres import Connection, parts_of

VERSION = 1
NAME = re.compile(r"[a-z0-9][a-z0-9._-]{0,39}")
_MAX_BODY = 32768
_PAGE = 1000
_TLS = {"sslmode", "sslrootcert", "channel_binding"}
"""What a member's URL takes over from the administrator's."""


class Row(NamedTuple):
    id: str
    clock: int
    body: str | None


class Agreement(NamedTuple):
    mode: str
    """It is `automatic`, `manual` or `left`."""
    agreed: int
    """When the member chose it, by the hub's clock."""


@contextmanager
def as_member(url: str) -> Iterator[Connection]:
    """A refused login has no error code, but in every language its message names the role."""
    role = parts_of(url).get("user")
    try:
        with postgres.connect(url) as hub:
            yield hub
    except Problem as problem:
        if role and role in str(problem).removeprefix(postgres.describe(url)):
            raise ShutOut(str(problem)) from None
        raise


def initialise(hub: Connection) -> None:
    with hub.transaction():
        hub.execute("SELECT pg_advisory_xact_lock(hashtext('mc_hooks'))")
        if _version(hub):
            _check_format(hub)
        hub.execute(Path(__file__).with_name("team_schema.sql").read_bytes())


def add_member(hub: Connection, admin_url: str, name: str, projects: list[str]) -> str:
    """Return the member's URL. A member who is there already gets a new password."""
    _check_format(hub)
    if not NAME.fullmatch(name):
        raise Problem("a name has up to 40 letters, digits, dots, dashes and underscores")
    password = secrets.token_urlsafe(24)
    with hub.transaction():
        # Roles belong to the whole server, where another team may have a member of this name.
        new = f"{name}_{secrets.token_hex(3)}"
        sql = """INSERT INTO mc_hooks.members AS m VALUES (%s, %s, %s) ON CONFLICT (name)
            DO UPDATE SET projects = coalesce(excluded.projects, m.projects) RETURNING role"""
        [(role,)] = hub.execute(sql, (name, new, projects or None))
        # The server is sent only the hash, so its log cannot have the password.
        hashed = hub.pgconn.encrypt_password(password.encode(), role.encode(), b"scram-sha-256")
        sql = "CREATE ROLE {0} LOGIN PASSWORD {1}" if role == new else "ALTER ROLE {0} PASSWORD {1}"
        sql += "; GRANT CONNECT ON DATABASE {2} TO {0}"
        names = (Identifier(role), Literal(hashed.decode()), Identifier(hub.info.dbname))
        hub.execute(SQL(sql).format(*names))
    given = parts_of(admin_url)
    host = f"[{hub.info.host}]" if ":" in hub.info.host else quote(hub.info.host, safe="")
    tls = urlencode({key: given[key] for key in given if key in _TLS}, quote_via=quote)
    url = f"postgresql://{role}:{password}@{host}:{hub.info.port}/{quote(hub.info.dbname, safe='')}"
    return f"{url}?{tls}" if tls else url


def remove_member(hub: Connection, name: str) -> None:
    """The policies shut out even a connection that is open."""
    _check_format(hub)
    sql = "DELETE FROM mc_hooks.members WHERE name = %s RETURNING role"
    if not (row := hub.execute(sql, (name,)).fetchone()):
        raise Problem(f"there is no member {name!r}")
    names = (Identifier(row[0]), Identifier(hub.info.dbname))
    with suppress(errors.UndefinedObject, errors.DependentObjectsStillExist):
        sql = "ALTER ROLE {0} NOLOGIN; REVOKE ALL ON DATABASE {1} FROM {0}"
        hub.execute(SQL(sql).format(*names))
        hub.execute(SQL("DROP ROLE {}").format(names[0]))


def withdrawal(name: str) -> str:
    """Return the statement with which an administrator takes back all that a member shared."""
    sql = SQL("UPDATE mc_hooks.memories SET body = NULL WHERE author = {};")
    return sql.format(Literal(name)).as_string(None)


def member(hub: Connection) -> str:
    """Return the name under which this connection writes."""
    _check_format(hub)
    if row := hub.execute("SELECT name FROM mc_hooks.members WHERE role = current_user").fetchone():
        return str(row[0])
    raise Problem(f"{hub.info.user} is not a member of this team. `mc-hooks team add` makes one.")


class Project:
    """One project on the hub, as a member sees it."""

    def __init__(self, hub: Connection, remote: str) -> None:
        self._hub, self.remote, self.member = hub, remote, member(hub)

    def agree(self, mode: str) -> Agreement:
        """Record the member's choice, in place of any earlier one."""
        sql = """INSERT INTO mc_hooks.agreements AS a
            VALUES (%s, %s, %s, extract(epoch FROM clock_timestamp()) * 1000000)
            ON CONFLICT (member, project) DO UPDATE
            SET mode = excluded.mode, agreed = greatest(a.agreed + 1, excluded.agreed)
            RETURNING mode, agreed"""
        return self._agreements(sql, mode)[0]

    def agreement(self, known: Agreement) -> Agreement:
        """Return the latest choice. A hub that was restored from a backup gets `known` again."""
        read = "SELECT mode, agreed FROM mc_hooks.agreements WHERE member = %s AND project = %s"
        if (found := self._agreements(read)) and found[0].agreed >= known.agreed:
            return found[0]
        sql = """INSERT INTO mc_hooks.agreements AS a VALUES (%s, %s, %s, %s)
            ON CONFLICT (member, project) DO UPDATE
            SET mode = excluded.mode, agreed = excluded.agreed WHERE excluded.agreed > a.agreed
            RETURNING mode, agreed"""
        return (self._agreements(sql, *known) or self._agreements(read))[0]

    def _agreements(self, sql: str, *more: object) -> list[Agreement]:
        try:
            rows = self._hub.execute(sql, (self.member, self.remote, *more))
        except errors.InsufficientPrivilege:
            raise ShutOut(f"{self.member} may not join {self.remote} on this hub") from None
        return [Agreement(*row) for row in rows]

    def heads(self) -> dict[str, int]:
        sql = "SELECT author, version FROM mc_hooks.heads WHERE project = %s"
        return dict(self._hub.execute(sql, (self.remote,)).fetchall())

    def pages(self, author: str, after: int) -> Iterator[tuple[list[Row], int]]:
        """Yield an author's rows since a version, with the version that each page ends at."""
        sql = f"""SELECT left(id, 100), clock, left(body, {_MAX_BODY}), version
            FROM mc_hooks.memories WHERE project = %s AND author = %s AND version > %s
            ORDER BY version LIMIT {_PAGE}"""
        while rows := self._hub.execute(sql, (self.remote, author, after)).fetchall():
            after = rows[-1][3]
            yield [Row(*row[:3]) for row in rows], after
            if len(rows) < _PAGE:
                return

    def own(self, ids: list[str] | None) -> dict[str, tuple[int, str | None]]:
        """Return the clock and the MD5 of the body of these rows of the member's, or of all."""
        sql = """SELECT id, clock, md5(convert_to(body, 'UTF8')) FROM mc_hooks.memories
            WHERE project = %s AND author = %s AND (%s::text[] IS NULL OR id = ANY (%s))"""
        rows = self._hub.execute(sql, (self.remote, self.member, ids, ids))
        return {id_: (clock, digest) for id_, clock, digest in rows}

    def write(self, rows: list[Row], agreed: int) -> None:
        """Nothing is written if the member has chosen anew since `agreed`.

        A row that another of the member's devices has written later stays.
        """
        sql = """WITH allowed AS (SELECT project, member FROM mc_hooks.agreements
                WHERE project = %s AND member = %s AND agreed = %s FOR SHARE)
            INSERT INTO mc_hooks.memories AS m (project, author, id, clock, body)
            SELECT * FROM allowed, unnest(%s::text[], %s::bigint[], %s::text[])
            ON CONFLICT (project, author, id) DO UPDATE
            SET clock = excluded.clock, body = excluded.body WHERE excluded.clock >= m.clock"""
        for start in range(0, len(rows), _PAGE):
            columns = map(list, zip(*rows[start : start + _PAGE], strict=True))
            self._hub.execute(sql, (self.remote, self.member, agreed, *columns))

    def leave(self) -> None:
        """Take back all that the member has shared, from any of their machines."""
        with self._hub.transaction():
            self.agree("manual")  # This waits for a write that is under way, and stops later ones.
            sql = """UPDATE mc_hooks.memories SET body = NULL
                WHERE project = %s AND author = %s AND body IS NOT NULL"""
            self._hub.execute(sql, (self.remote, self.member))
            self.agree("left")


def _version(hub: Connection) -> int:
    [(exists,)] = hub.execute("SELECT to_regclass('mc_hooks.format')")
    rows = hub.execute("SELECT max(version) FROM mc_hooks.format") if exists else ()
    return max((version or 0 for (version,) in rows), default=0)


def _check_format(hub: Connection) -> None:
    if not (found := _version(hub)):
        raise Problem("this database is not a team's hub yet. `mc-hooks team init` makes it one.")
    if found > VERSION:
        raise Problem(f"the hub is in the newer format {found}. Upgrade mc-hooks here.")
