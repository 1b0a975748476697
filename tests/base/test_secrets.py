"""Secrets, private text and switched-off work reach neither the disk nor a model."""

import hashlib
import json
import uuid
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.masking import corpus, hostile, replay
from mc_hooks.base.secrets import MASK, Masker
from tests.kit import Chat, files_holding, git, home, make_repo, needs


def fake(length, seed="x"):
    """Made at run time, so that no scanner takes this file for a leak."""
    return ("Q7" + hashlib.sha512(seed.encode()).hexdigest())[:length]


BODY = fake(48)
SHAPES = [shape for half in corpus.halves() for shape in half]
BEGIN, END = (f"-----{edge} " + "PRIVATE KEY-----" for edge in ("BEGIN", "END"))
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


def test_every_shape_of_the_corpus_is_masked():
    mask, samples = Masker(), map(corpus.fill, SHAPES)
    assert len(SHAPES) >= 150
    assert [one.shape for one in samples if one.leaks_into(mask.text(one.text))] == []


@pytest.mark.parametrize(
    "template",
    [
        "use %s here",
        "https://example.com/?a=1&api_key=%s&b=2",
        'client(token="%s", retries=3)',
        "Server=db;Password=%s;Database=shop",
        "<password>%s</password>",
        "password: |\n  %s\nhost: db",
        "password: %s # production",
        r'"first line\n%s\nlast line"',
    ],
)
def test_only_the_secret_goes(template):
    assert Masker().text(template % ("gh" + "p_" + BODY)) == template % MASK


@pytest.mark.parametrize(
    "secret",
    ["123456", "hunter.two", "mySecretPassword", "$up3r!", "(abc123)x", "a&b3", "x7" * 3000],
)
def test_a_password_can_look_like_anything(secret):
    assert Masker().text(f"DB_PASSWORD={secret} make") == f"DB_PASSWORD={MASK} make"


LETTERS, SHORT = "QwZxKvbTNpRfgh", "7KqZx2WvPB"
WORDS = "abandon ability able about above absent absorb abstract absurd abuse access accident"
BY_SURROUNDINGS = {
    "POSTGRES_PASSWORD: ${PGPASS:-%s}": [LETTERS, "walrus"],
    'password: "${DB:%s}"': [LETTERS],
    "API_TOKEN=${1:-%s} make": [LETTERS],
    "postgres://app:%s@db/shop": ["p@ss/w0rd#Qx7z", "a/b@c@d?e"],
    "https://me:%s@example.com/acme/shop.git@v1": [SHORT],
    "sqlplus scott/%s@orcl": [SHORT, "tiger"],
    "sqlplus -s sys/%s as sysdba": [SHORT],
    "expdp userid=scott/%s@orcl": [SHORT],
    "user,password,role\nann,%s,admin\nbob,%s,guest\n\nThanks, all, bye": [SHORT, "walrus"],
    '"Name";"Password"\r\n"Lee; Ann";"%s"\r\n': [SHORT, "a;b"],
    "name\tapi_key\nci\t%s": [BODY],
    " id | password\n----+-----\n  1 | %s\n(1 row)": [SHORT, LETTERS],
    "+--+--+\n| user | password |\n+--+--+\n| ann  | %s |\n+--+--+": [SHORT],
    "│ user │ password │\n├──┼──┤\n│ ann │ %s │": [SHORT],
    "USER   PASSWORD   ROLE\nann    %s  admin": [SHORT],
    "my 2fa seed is %s": ["KRSXG5CTMVRXEZLUQZ7A"],
    "here's the key, use it for the weather api:\n\n%s": [hashlib.md5(b"x").hexdigest()],
    "Das Passwort für den Server ist %s": [SHORT, LETTERS],
    "Le mot de passe du serveur est %s": [SHORT],
    "La contraseña del servidor es %s": [SHORT],
    "use %s as the token": [SHORT, LETTERS, BODY],
    "`%s` is my staging password": [SHORT],
    "wallet recovery phrase: %s": [WORDS, f"{WORDS} {WORDS}"],
    'MNEMONIC="%s"': [WORDS],
    "seed words:\n%s": ["\n".join(f"{n}. {word}" for n, word in enumerate(WORDS.split(), 1))],
}


@pytest.mark.parametrize("template", BY_SURROUNDINGS)
def test_a_secret_is_known_by_its_surroundings_and_they_stay(template):
    for secret in BY_SURROUNDINGS[template]:
        assert Masker().text(template.replace("%s", secret)) == template.replace("%s", MASK)


def test_the_same_surroundings_without_a_secret_stay():
    texts = [
        "PASSWORD: ${PGPASS:-} and TOKEN=${A:-$B}",
        "use base64 as the key, and getUserByToken as the token source",
        "connect(\n  user, password,\n  host, port,\n)",
        "the key fix is in this commit:\n\n" + hashlib.sha1(b"commit").hexdigest(),
        "the random seed is 42",
        "model,tokens\nsmall,4096",
    ]
    assert list(map(Masker().text, texts)) == texts


@pytest.mark.parametrize("template", IN_CONTEXT)
def test_a_secret_is_known_by_its_context(template):
    masked = Masker().text("before " + template % fake(14))
    assert masked.startswith("before ")
    assert fake(14) not in masked


def test_what_is_no_secret_stays():
    lines = Path(corpus.__file__).with_name("harmless.txt").read_text(encoding="utf-8").splitlines()
    texts = [corpus.fill(line).text for line in lines]
    texts += [hashlib.sha1(b"commit").hexdigest(), str(uuid.UUID(int=1 << 100))]
    mask = Masker()
    assert [mask.text(text) for text in texts] == texts


@needs(replay.SESSIONS.exists(), "../shared/replay")
def test_real_messages_almost_never_change():
    mask, messages = Masker(), replay.messages()
    assert len(messages) > 10_000
    assert sum(mask.text(message) != message for message in messages) < len(messages) / 1000


def test_json_is_masked_by_its_names():
    given = {
        "db": {"password": "tiny", "port": 5432},
        "apiKeys": [BODY],
        "env": [{"name": "API_TOKEN", "value": "abc"}, {"name": "MODE", "value": "fast"}],
        "args": ["--password", "tiny", "--user", "app"],
        "key": "deploy",
        "max_tokens": 4096,
    }
    assert Masker().json(given) == given | {
        "db": {"password": MASK, "port": 5432},
        "apiKeys": [MASK],
        "env": [{"name": "API_TOKEN", "value": MASK}, {"name": "MODE", "value": "fast"}],
        "args": ["--password", MASK, "--user", "app"],
    }


FRAGMENTS = st.one_of(
    st.sampled_from(SHAPES).map(lambda shape: corpus.fill(shape).text),
    st.sampled_from([text.replace("¦", "") for text in hostile.TEXTS]),
    st.sampled_from([MASK, BODY, "vate>", " ", "\n", "\0", "\ud83d", "\ude00", "İ"]),
    st.text(max_size=3),
)


@settings(max_examples=300)
@given(st.lists(FRAGMENTS, max_size=8).map("".join))
def test_masking_masked_text_changes_nothing(text):
    mask = Masker()
    once = mask.text(text)
    assert mask.text(once) == once


def test_a_pattern_of_ones_own_leaves_masks_whole(mc):
    mc("config", "set", "secret-patterns", r"ask\w*")
    assert Masker().text(f"password={BODY} asking") == f"password={MASK} {MASK}"


def test_windows_line_ends_hide_no_secret():
    mask, samples = Masker(), map(corpus.fill, SHAPES)
    leaks = [
        one.shape for one in samples if one.leaks_into(mask.text(one.text.replace("\n", "\r\n")))
    ]
    assert leaks == []


LONG_SHAPES = [
    "password: |" + "⏎  «a40»" * 40,
    "api_keys:" + "⏎  - «a40»" * 40,
    '"apiKeys": [' + '⏎  "«a40»",' * 40,
    "kind: Secret⏎data:" + "⏎  entry: «a40»" * 40,
    "| user | password |⏎|--|--|" + "⏎| admin | «a40» |" * 40,
    "user,password" + "⏎admin,«a40»" * 40,
    BEGIN + "⏎«b64»" * 40,
    "«b64»⏎" * 40 + END,
    "curl example.com \\" + "⏎  --silent \\" * 10 + "⏎  -u admin:«pw»",
]


def test_a_secret_is_masked_when_its_name_is_cut_away():
    mask, filler = Masker(), "word\n" * 200
    for shape in LONG_SHAPES + [shape for shape in SHAPES if "⏎" in shape]:
        sample = corpus.fill(shape)
        for lines in range(0, 32, 2):
            at_end = filler + sample.text + "\nword" * lines
            at_start = "word\n" * lines + sample.text + "\n" + filler
            assert not sample.leaks_into(mask.text(at_end, 300)), shape
            assert not sample.leaks_into(mask.text(at_start, 300)), shape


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
