"""Connecting to PostgreSQL, and one person's hub there. No message shows a password."""

import os
import re
import ssl
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from mc_hooks.base.errors import Problem

try:
    import psycopg
    from psycopg import DatabaseError as DatabaseError
    from psycopg import errors as errors
    from psycopg.conninfo import conninfo_to_dict
    from psycopg.sql import SQL as SQL
    from psycopg.sql import Identifier as Identifier
    from psycopg.sql import Literal as Literal
except ImportError:
    raise Problem(
        "PostgreSQL needs the extra `team`: install `mc-hooks[team]` in place of `mc-hooks`"
    ) from None

_OLDEST = 140000
_OWN_ROOTS = "~/.postgresql/root.crt"
_CONNECT_SECONDS = 5
_STATEMENT_SECONDS = 60
_THIS_MACHINE = re.compile(r"(?:[/@].*|localhost|127(?:\.\d+){3}|::1)?", re.IGNORECASE)


class Connection(psycopg.Connection[tuple[Any, ...]]):
    """It times its own statements. Behind a pooler, a setting would pass to other clients."""

    def execute(self, *statement: Any, **options: Any) -> psycopg.Cursor[tuple[Any, ...]]:
        timer = threading.Timer(_STATEMENT_SECONDS, self._give_up)
        timer.start()
        try:
            return super().execute(*statement, **options)
        finally:
            timer.cancel()

    def _give_up(self) -> None:
        with suppress(psycopg.Error):
            self.cancel_safe()


def parts_of(url: str) -> dict[str, Any]:
    """Parse a URL. libpq would quote a bad one, and take part of a password for the host."""
    user, _, rest = url.partition("://")[2].partition("@")
    is_unescaped = "@" in rest.partition("?")[0] or (rest and ":" in user and "/" in user)
    try:
        if url.startswith(("postgresql://", "postgres://")) and not is_unescaped:
            return conninfo_to_dict(url)
    except (psycopg.Error, UnicodeError):
        pass
    raise Problem(
        "that is not a URL like postgresql://USER:PASSWORD@HOST/DATABASE. "
        "In a password, write @ as %40, / as %2F and % as %25."
    )


def describe(url: str) -> str:
    parts = parts_of(url)
    host = ":".join(str(parts[name]) for name in ("host", "port") if name in parts)
    return f"postgresql://{host}/{parts.get('dbname', '')}"


def _tls(parts: dict[str, Any]) -> dict[str, str]:
    """Another machine needs verified TLS, unless the URL says otherwise."""

    def given(name: str) -> str:
        return str(parts.get(name) or os.environ.get(f"PG{name.upper()}", ""))

    hosts = (given("hostaddr") or given("host")).split(",")
    is_near = all(map(_THIS_MACHINE.fullmatch, hosts)) and not given("service")
    roots = given("sslrootcert")
    mode = parts.get("sslmode") or (None if is_near and roots != "system" else "verify-full")
    if mode != "verify-full":
        return {}
    if roots == "system" or not (roots or os.path.exists(os.path.expanduser(_OWN_ROOTS))):
        # The OpenSSL in psycopg's wheel does not know where this system keeps them.
        return {"sslmode": mode, "sslrootcert": ssl.get_default_verify_paths().cafile or "system"}
    return {"sslmode": mode}


@contextmanager
def connect(url: str) -> Iterator[Connection]:
    """libpq does the rest, so `~/.pgpass` and the `PG*` variables apply."""
    parts = parts_of(url)
    patience = os.environ.get("PGCONNECT_TIMEOUT", _CONNECT_SECONDS)
    given: dict[str, Any] = {"connect_timeout": patience, "client_encoding": "UTF8", **parts}
    given |= _tls(parts)
    try:
        with Connection.connect(autocommit=True, prepare_threshold=None, **given) as hub:
            if hub.info.server_version < _OLDEST:
                raise Problem(f"{describe(url)} is older than PostgreSQL 14")
            yield hub
    except errors.QueryCanceled:
        raise Problem(f"{describe(url)}: the server took too long over a statement") from None
    except psycopg.Error as error:
        cause = error.diag.message_primary or str(error).strip().partition("\n")[0]
        if given.get("sslmode") == "verify-full" and re.search("SSL|certificate", cause):
            cause += (
                ". The hub needs verified TLS. In its URL, `sslrootcert=FILE` names your own "
                "certificate authority, and `sslmode=disable` does without encryption"
            )
        raise Problem(f"{describe(url)}: {cause}") from None


class ParcelTable:
    """A table in a schema of the role's own, which no other role may read."""

    def __init__(self, hub: Connection) -> None:
        self._hub = hub
        self._schema = Identifier(f"mc_hooks_of_{hub.info.user}")

    def listing(self) -> dict[str, int]:
        try:
            return dict(self._run("SELECT name, octet_length(body) FROM {}.parcels").fetchall())
        except errors.UndefinedTable:
            self._run("CREATE SCHEMA IF NOT EXISTS {}")
            self._run("CREATE TABLE IF NOT EXISTS {}.parcels (name text PRIMARY KEY, body text)")
            return {}

    def read(self, name: str, limit: int) -> bytes:
        sql = "SELECT left(body, %s) FROM {}.parcels WHERE name = %s AND body IS NOT NULL"
        return b"".join(body.encode() for (body,) in self._run(sql, limit, name))

    def write(self, name: str, body: bytes) -> None:
        self._run(
            "INSERT INTO {}.parcels VALUES (%s, %s) ON CONFLICT DO NOTHING", name, body.decode()
        )

    def delete(self, name: str) -> None:
        self._run("DELETE FROM {}.parcels WHERE name = %s", name)

    def _run(self, sql: str, *parameters: object) -> psycopg.Cursor[tuple[Any, ...]]:
        return self._hub.execute(SQL(sql).format(self._schema), parameters or None)
