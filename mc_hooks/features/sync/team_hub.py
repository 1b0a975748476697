"""The SQL of a team's hub. `team_schema.sql` has its tables and policies."""

import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, urlencode

from mc_hooks.base.errors import Problem, ShutOut
from mc_hooks.features.sync import postgres
from mc_hooks.features.sync.postgres import (
    SQL,
    Connection,
    DatabaseError,
    Identifier,
    Literal,
    errors,
    parts_of,
)

VERSION = 1
NAME = re.compile(r"[a-z0-9][a-z0-9._-]{0,39}")
_MAX_BODY = 32768
_PAGE = 1000
_TLS = {"sslmode", "sslrootcert", "channel_binding"}
"""What a member's URL takes over from the administrator's."""
_REFUSED = re.compile(
    "authentication failed|no such user|not permitted to log in|role .* does not exist"
    "|permission denied for database"
)
"""How servers and poolers refuse a login for good. libpq gives no error code for it."""
_FORMER = "FROM mc_hooks.members WHERE name = %s || ' ' || role"
"""A member's former roles. Each stays listed, with no projects, for as long as it can log in."""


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
    try:
        with postgres.connect(url) as hub:
            yield hub
    except Problem as problem:
        if _REFUSED.search(str(problem)):
            raise ShutOut(str(problem)) from None
        raise


def initialise(admin: str) -> str:
    with postgres.connect(admin) as hub, hub.transaction():
        hub.execute("SELECT pg_advisory_xact_lock(hashtext('mc_hooks'))")
        _check_format(hub, may_be_new=True)
        hub.execute(Path(__file__).with_name("team_schema.sql").read_bytes())
    return postgres.describe(admin)


def add_member(admin: str, name: str, projects: list[str]) -> tuple[str, str | None]:
    """Return the member's URL, and any warning. One who is there already gets a new password."""
    if not NAME.fullmatch(name):
        raise Problem("a name has up to 40 letters, digits, dots, dashes and underscores")
    password = secrets.token_urlsafe(24)
    with postgres.connect(admin) as hub:
        _check_format(hub)
        try:  # A server that is sent only the hash cannot have the password in its log.
            hashed = hub.pgconn.encrypt_password(password.encode(), b"", b"scram-sha-256")
            role = _admit(hub, name, projects, hashed.decode())
        except DatabaseError as error:
            if "password" not in (error.diag.message_primary or "").lower():
                raise
            role = _admit(hub, name, projects, password)
        _disconnect(hub, role)
        return _url_of(hub, admin, role, password), _end_former_logins(hub, name)


def _url_of(hub: Connection, admin: str, role: str, password: str) -> str:
    """A pooler that serves many customers finds the server by what follows the role in a login."""
    [(own,)] = hub.execute("SELECT session_user")
    suffix = hub.info.user.removeprefix(own) if hub.info.user.startswith(own) else ""
    login, database = (quote(part, safe="") for part in (role + suffix, hub.info.dbname))
    host = f"[{hub.info.host}]" if ":" in hub.info.host else quote(hub.info.host, safe="")
    tls = urlencode({k: v for k, v in parts_of(admin).items() if k in _TLS}, quote_via=quote)
    return f"postgresql://{login}:{password}@{host}:{hub.info.port}/{database}?{tls}".rstrip("?")


def _admit(hub: Connection, name: str, projects: list[str], password: str) -> str:
    """Return the role. It is new if theirs was lost in a move, or is not this administrator's."""
    # Roles belong to the whole server, where another team may have a member of this name.
    new = f"{name}_{secrets.token_hex(3)}"
    sql = """INSERT INTO mc_hooks.members AS m VALUES (%s, %s, %s) ON CONFLICT (name)
        DO UPDATE SET projects = coalesce(excluded.projects, m.projects) RETURNING role"""
    with hub.transaction():
        [(role,)] = hub.execute(sql, (name, new, projects or None))
        try:
            with hub.transaction():
                _on_role(hub, "ALTER ROLE {role} LOGIN", role)
        except (errors.UndefinedObject, errors.InsufficientPrivilege):
            _on_role(hub, "CREATE ROLE {role} LOGIN", new)
            if role != new:
                hub.execute("UPDATE mc_hooks.members SET role = %s WHERE name = %s", (new, name))
                _list_as_former(hub, name, role)
            role = new
        _on_role(hub, "ALTER ROLE {role} PASSWORD {password}", role, password)
        _on_role(hub, "GRANT CONNECT ON DATABASE {database} TO {role}", role)
    return str(role)


def remove_member(admin: str, name: str) -> str:
    """Return the statement that would take what they shared off the hub."""
    with postgres.connect(admin) as hub:
        _check_format(hub)
        with hub.transaction():  # This shuts them out, whether or not their login can be ended.
            sql = "DELETE FROM mc_hooks.members WHERE name = %s RETURNING role"
            for (role,) in hub.execute(sql, (name,)):
                _list_as_former(hub, name, role)
        if not hub.execute(f"SELECT {_FORMER}", (name,)).rowcount:
            raise Problem(f"there is no member {name!r}")
        if rest := _end_former_logins(hub, name):
            raise Problem(f"{name} is out of the team, but not yet removed. {rest}")
    return f"UPDATE mc_hooks.memories SET body = NULL WHERE author = {Literal(name).as_string()};"


def _end_former_logins(hub: Connection, name: str) -> str | None:
    """Return what is left to do, if this administrator may not end them all."""
    sql = f"SELECT role {_FORMER} AND role IN (SELECT rolname FROM pg_roles)"
    for (role,) in hub.execute(sql, (name,)):
        with suppress(errors.InsufficientPrivilege, errors.DependentObjectsStillExist):
            _on_role(hub, "REVOKE ALL ON DATABASE {database} FROM {role}", role)
            _on_role(hub, "ALTER ROLE {role} NOLOGIN", role)
            _disconnect(hub, role)
            _on_role(hub, "DROP ROLE {role}", role)
    sql = f"DELETE {_FORMER} AND role NOT IN (SELECT rolname FROM pg_roles WHERE rolcanlogin)"
    hub.execute(sql, (name,))
    sql = f"SELECT string_agg(quote_ident(role), ', ') {_FORMER}"
    if not (roles := hub.execute(sql, (name,)).fetchall()[0][0]):
        return None
    return (
        f"{roles} gets nothing from the team, but can still log in to the server, and you lack the "
        f"right to change that role. Have its maker or a superuser run: DROP ROLE {roles};"
    )


def _list_as_former(hub: Connection, name: str, role: str) -> None:
    hub.execute("INSERT INTO mc_hooks.members VALUES (%s, %s, '{}')", (f"{name} {role}", role))


def _disconnect(hub: Connection, role: str) -> None:
    """A pooler would go on lending its open connections. Ending them takes the role's rights."""
    with suppress(DatabaseError), hub.transaction(force_rollback=True):
        _on_role(hub, "GRANT {role} TO {admin}", role)  # Supabase crashes on CURRENT_USER here.
        sql = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = %s"
        hub.execute(sql, (role,))


def _on_role(hub: Connection, sql: str, role: str, password: str = "") -> None:
    """The server is asked for the names, because a pooler may have other ones."""
    [(admin, database)] = hub.execute("SELECT current_user, current_database()")
    names = {"role": Identifier(role), "admin": Identifier(admin), "database": Identifier(database)}
    hub.execute(SQL(sql).format(password=Literal(password), **names))


def member(hub: Connection) -> str:
    """Return the name under which this connection writes."""
    _check_format(hub)
    row = hub.execute("SELECT name FROM mc_hooks.members WHERE role = current_user").fetchone()
    if row and NAME.fullmatch(row[0]):
        return str(row[0])
    raise ShutOut(f"{hub.info.user} is not a member of this team. `mc-hooks team add` makes one.")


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


def _check_format(hub: Connection, *, may_be_new: bool = False) -> None:
    [(exists,)] = hub.execute("SELECT to_regclass('mc_hooks.format')")
    [(found,)] = hub.execute("SELECT max(version) FROM mc_hooks.format") if exists else [(0,)]
    if not (found or may_be_new):
        raise Problem("this database is not a team's hub yet. `mc-hooks team init` makes it one.")
    if found and found > VERSION:
        raise Problem(f"the hub is in the newer format {found}. Upgrade mc-hooks here.")
