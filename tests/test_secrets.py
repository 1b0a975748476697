"""Secrets, private text and switched-off work reach neither the disk nor a model."""

import hashlib
import json
import uuid

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mc_hooks.base.secrets import MASK, TOKENS, Masker
from tests.kit import Chat, files_holding, git, home, make_repo


def fake(length, seed="x"):
    """Made at run time, so that no scanner takes this file for a leak."""
    return ("Q7" + hashlib.sha512(seed.encode()).hexdigest())[:length]


BODY = fake(48)
TOKEN_BODIES = {
    "gh": "p_" + BODY, "xox": "b-" + BODY, "pypi-": "Ag" + BODY, "dop_v1_": BODY[2:],
    "AKIA": BODY[:16].upper(), "ASIA": BODY[:16].upper(), "SG.": f"{BODY[:22]}.{BODY}",
    "eyJ": f"{BODY}.{BODY}.{BODY}",
}  # fmt: skip
IN_CONTEXT = [
    "postgres://app:%s@db.example.com/shop",
    "redis://:%s@cache:6379",
    "Authorization: Bearer %s",
    "curl -H 'authorization: Basic %s' x",
    '{"Authorization": "token %s"}',
    "DB_PASSWORD=%s",
    "export AWS_SECRET_ACCESS_KEY='%s'",
    'STRIPE_KEY = "%s"',
    "api_key: %s",
    '{"clientSecret": "%s"}',
    "https://example.com/hook?token=%s",
    "mysql --password %s",
    "curl -u admin:%s example.com",
    "-----BEGIN RSA " + "PRIVATE KEY-----\n%s\n-----END RSA " + "PRIVATE KEY-----",
    "-----BEGIN OPENSSH " + "PRIVATE KEY-----\n%s",
    "<private>%s</private>",
    "<PRIVATE>one <private>two</private> %s</PRIVATE>",
    "<private>never closed %s",
]


@pytest.mark.parametrize("prefix", TOKENS)
def test_each_kind_of_token_is_masked(prefix):
    token = prefix + TOKEN_BODIES.get(prefix, BODY)
    assert Masker().text(f"use {token} here") == f"use {MASK} here"


@pytest.mark.parametrize("template", IN_CONTEXT)
def test_a_secret_is_known_by_its_context(template):
    masked = Masker().text("before " + template % fake(14))
    assert masked.startswith("before ")
    assert fake(14) not in masked


@pytest.mark.parametrize(
    "text",
    [
        hashlib.sha1(b"commit").hexdigest(),
        str(uuid.UUID(int=1 << 100)),
        "/home/dev/secrets/token_store.py:12",
        "https://example.com:8080/a@b",
        "max_tokens=4096 and token_count = 3",
        "password = os.environ['DB_PASSWORD']",
        "the token: it expires hourly",
        "the task-scheduler-configuration-module",
        "PWD=/work/shop",
        "primary key = id",
    ],
)
def test_what_is_no_secret_stays(text):
    assert Masker().text(text) == text


@given(st.integers(0, 700), st.sampled_from([" ", "\n"]), st.sampled_from(IN_CONTEXT))
def test_cutting_to_size_never_exposes_part_of_a_secret(position, gap, template):
    text = (
        ("word" + gap) * (position // 5) + template % BODY + (gap + "word") * (140 - position // 5)
    )
    cut = Masker().text(text, 300)
    assert len(cut) <= 300
    assert not any(BODY[at : at + 8] in cut for at in range(40))


def test_no_way_through_a_transcript_leaks(mc, chat, model):
    token = "sk-" + "ant-" + BODY
    model.reply = {"facts": [{"content": f"The key is {token}.", "quote": "my key"}]}
    chat.user(f"my key is {token} <private>codename heron</private> ACME-4471")
    chat.tool("Bash", {"command": f"API_TOKEN={BODY} make"}, f"Exit code 1\n{token}", failed=True)
    chat.tool("Write", {"file_path": "/x/.env", "content": f"PASSWORD={BODY}"})
    chat.tool("mcp__db__query", {"auth": {"password": BODY}})
    chat.assistant(f"I used {token}")
    mc("config", "set", "secret-patterns", r"ACME-\d+")
    mc.hook(chat.event())
    assert mc.contents() == [f"The key is {MASK}."]
    for secret in (BODY, "heron", "ACME-4471"):
        assert files_holding(secret) == []
        assert secret not in json.dumps(model.requests)


def test_the_spool_holds_no_message_text(mc, chat):
    (home() / "memory.db").mkdir(parents=True)  # So the worker cannot take the entry.
    mc.hook(chat.turn("hello", "the heron reply").event("Stop"))
    assert len(list((home() / "spool").glob("*.json"))) == 1
    assert files_holding("heron") == []


@pytest.mark.parametrize("how", ["config", "marker", "session"])
def test_what_is_switched_off_is_never_read(mc, shop, tmp_path, model, how):
    mc("remember", "Deploys need a ticket.")
    env = {"MC_HOOKS_DISABLE": "1"} if how == "session" else {}
    if how == "config":
        mc("config", "disable")
    if how == "marker":
        (shop / ".mc-hooks-off").touch()
    (shop / "src").mkdir()
    chat = Chat(shop / "src").turn("KEEP The heron plan.")
    assert mc.recall("SessionStart", session=chat.session, env=env) == ""
    mc.hook(chat.event(), env=env)
    mc.hook(Chat(make_repo(tmp_path / "blog")).turn("KEEP Posts are Markdown.").event())
    mc("backfill", "--yes")
    mc("extract", chat.path, "--yes")
    if how == "config":
        mc("config", "enable")
        mc("backfill", "--yes")
    assert "Posts are Markdown." in mc.contents("--all")
    assert files_holding("heron") == []
    assert "heron" not in json.dumps(model.requests)


def test_switching_a_project_off_covers_its_worktrees_and_what_is_pending(mc, shop, chat, model):
    mc.hook(chat.turn("KEEP Use tabs.").event("Stop"))
    git(shop, "worktree", "add", "../tree")
    mc("config", "disable", shop)
    mc.hook(Chat(shop.parent / "tree").turn("KEEP The heron plan.").event())
    assert "switched off" in mc("drain", code=1).stderr
    assert (model.requests, files_holding("heron")) == ([], [])
