"""A hub on another machine needs verified TLS. The server is real, and asks for passwords."""

import shutil
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from tests.kit import git
from tests.postgres import needs_postgres, running

pytestmark = needs_postgres

FAR = "127.1"
"""It reaches loopback, but is not a name by which mc-hooks knows this machine."""


def certify(folder, host):
    """Write a server's key and its certificate, which is its own authority."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, host)])
    valid = now - timedelta(days=1), now + timedelta(days=1)
    made = x509.CertificateBuilder(name, name, key.public_key(), 1, *valid)
    private = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    public = made.sign(key, hashes.SHA256()).public_bytes(Encoding.PEM)
    for file, body in (("server.key", private), ("server.crt", public)):
        (folder / file).write_bytes(body)
        (folder / file).chmod(0o600)
        shutil.chown(folder / file, folder.stat().st_uid)
    return folder / "server.crt"


@pytest.fixture(scope="module")
def secured():
    with running() as server:
        server.stop()
        server.certificate = certify(server.folder / "data", FAR)
        (server.folder / "data" / "postgresql.auto.conf").write_text("ssl = on\n")
        server.start()
        yield server


def test_a_server_without_tls_is_refused_unless_the_url_says_otherwise(mc, server):
    url = server.database().replace("127.0.0.1", FAR)
    for command in (("team", "init"), ("sync", "setup", "--yes")):
        assert "needs verified TLS" in mc(*command, url, env={"PGSSLMODE": "allow"}, code=1).stderr
    mc("team", "init", f"{url}?sslmode=disable")


def test_the_certificate_is_checked_against_the_systems(mc, secured):
    url = secured.database().replace("127.0.0.1", FAR)
    git(mc.folder, "remote", "add", "origin", "https://example.com/team/shop.git")
    system = {"SSL_CERT_FILE": str(secured.certificate)}
    assert "certificate verify failed" in mc("team", "init", url, code=1).stderr
    other_name = url.replace(FAR, "127.0.1")
    assert "does not match" in mc("team", "init", other_name, env=system, code=1).stderr
    mc("team", "init", url, env=system)
    member = mc.json("team", "add", "ana", "--admin", f"{url}?sslrootcert=system", env=system)
    assert "verify failed" in mc("team", "join", member["url"], "--yes", code=1).stderr
    mc("team", "join", member["url"], "--yes", env=system)
    own_authority = f"{url}?sslrootcert={secured.certificate}"
    mc("team", "join", mc.json("team", "add", "ana", "--admin", own_authority)["url"], "--yes")
