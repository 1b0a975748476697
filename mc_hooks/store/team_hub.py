"""The SQL of a team's hub. `team_schema.sql` has its tables and policies."""

import re
import secrets
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, urlencode

from psycopg import errors
from psycopg.sql import SQL, Identifier, Literal

from mc_hooks.base.errors import Problem
from mc_hooks.store.postgres import Connection, parts_of

VERSION = 1
NAME = re.compile(r"[a-z0-9][a-z0-9._-]{0,39}")
_MAX_BODY = 32768
_PAGE = 1000
_TLS = {"sslmode", "channel_binding"}
"""What a member's URL takes over from the administrator's."""


class Row(NamedTuple):
    id: str
    clock: int
    body: str | None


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
    tls = urlencode({key: given[key] for key in given if key in _TLS})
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
        sql = "INSERT INTO mc_hooks.joined VALUES (%s, %s) ON CONFLICT DO NOTHING"
        try:
            hub.execute(sql, (self.member, remote))
        except errors.InsufficientPrivilege:
            raise Problem(f"{self.member} may not join {remote} on this hub") from None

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

    def write(self, rows: list[Row]) -> None:
        """A row that another of the member's devices has written later stays."""
        sql = """INSERT INTO mc_hooks.memories AS m (project, author, id, clock, body)
            SELECT %s, %s, * FROM unnest(%s::text[], %s::bigint[], %s::text[])
            ON CONFLICT (project, author, id) DO UPDATE
            SET clock = excluded.clock, body = excluded.body WHERE excluded.clock >= m.clock"""
        for start in range(0, len(rows), _PAGE):
            columns = map(list, zip(*rows[start : start + _PAGE], strict=True))
            self._hub.execute(sql, (self.remote, self.member, *columns))

    def leave(self) -> None:
        """Take back all that the member has shared."""
        given = (self.remote, self.member)
        with self._hub.transaction():
            sql = """UPDATE mc_hooks.memories SET body = NULL
                WHERE project = %s AND author = %s AND body IS NOT NULL"""
            self._hub.execute(sql, given)
            sql = "DELETE FROM mc_hooks.joined WHERE project = %s AND member = %s"
            self._hub.execute(sql, given)


def _version(hub: Connection) -> int:
    [(exists,)] = hub.execute("SELECT to_regclass('mc_hooks.format')")
    rows = hub.execute("SELECT max(version) FROM mc_hooks.format") if exists else ()
    return max((version or 0 for (version,) in rows), default=0)


def _check_format(hub: Connection) -> None:
    if not (found := _version(hub)):
        raise Problem("this database is not a team's hub yet. `mc-hooks team init` makes it one.")
    if found > VERSION:
        raise Problem(f"the hub is in the newer format {found}. Upgrade mc-hooks here.")
