"""Which names say that their value is a secret, and how clearly."""

from enum import Enum, auto
from functools import lru_cache

from mc_hooks.base.secrets.values import Looks, looks, pattern, pieces


class Kind(Enum):
    PASSWORD = auto()
    """People choose it, so it can look like anything."""
    TOKEN = auto()
    """A machine usually makes it."""
    UNCLEAR = auto()
    """Such as `key`, which names many other things too."""


HINTS = {"pass", "pw", "secret", "token", "key", "auth", "cred", "_pat", "_salt", "sig", "psk"}
HINTS |= {"mnemonic", "recovery", "seed", "kennwort", "wachtwoord"}
FOREIGN_HINTS = ("パスワード", "密码", "비밀번호", "пароль", "Пароль", "ontraseña")
"""Every name of a secret has one of these in it."""

_PASSWORD = (
    r"\w*pass(?:words?|wort|wd|phrase|code)|(?!by|com|sur|tres|over|multi|sub)\w*pass|\w*pwd"
    r"|\w{0,5}pw|psk|mnemonic|creds|basicauth|masterauth|passe|\w*kennwort|wachtwoord"
)
_TOKEN = r"\w*(?:secret|token|credentials?)|\w+_(?:pat|auth|salt)"
_UNCLEAR = r"\w*(?:keys?|tokens|secrets)|auth|pat|salt|seed|sig|signature|recoverycodes?"
_SECRET_KEY = (
    r"\w*(?:api|access|private|secret|signing|encryption|auth|account|master|license|client|app"
    r"|consumer|subscription|shared|hmac)_?key"
)
_OTHER_KEY = (
    r"(?:public|pub|primary|foreign|cache|sort|partition|idempotency|object|row|host|storage|state"
    r"|context|meta|metadata|lookup|scope|header)_?keys?"
)
# A last word that leaves the meaning as it is, and one that makes it a fact about the secret.
_SAME = (
    r"(?:_(?:\d+|v|value|data|base|b|str|string|text|prod|production|staging|dev|test|old|new))+$"
)
_ABOUT = (
    r"_(?:file|path|dir|ur[il]|endpoint|name|id|uuid|count|limit|type|ttl|len|length|size|budget"
    r"|usage|env|ref|arn|sha|fingerprint|stdin)s?$"
)


@lru_cache(maxsize=4096)
def kind_of(name: str) -> Kind | None:
    if name.lower().endswith(FOREIGN_HINTS):
        return Kind.PASSWORD
    joined = pattern(_SAME).sub("", "_".join(pieces(name[-100:])).lower())
    words = joined.split("_")
    if pattern(f"{_ABOUT}|(?:^|_){_OTHER_KEY}$").search(joined):
        return None
    if pattern(_PASSWORD).fullmatch(words[-1]) or joined.endswith("basic_auth"):
        return Kind.PASSWORD
    if pattern(f"{_TOKEN}|{_SECRET_KEY}").fullmatch(joined) or name.endswith("_KEY"):
        return Kind.TOKEN
    secret_word = pattern(f"{_PASSWORD}|{_TOKEN}|{_UNCLEAR}")
    return Kind.UNCLEAR if any(map(secret_word.fullmatch, [*words, "".join(words)])) else None


def is_secret(kind: Kind, value: str, *, assigned: bool) -> bool:
    """Whether the value is a secret, given a name that it is assigned to or only stands near."""
    found = looks(value)
    if kind is Kind.UNCLEAR:
        return found is Looks.GENERATED and not pattern(_IDENTIFIER).fullmatch(value)
    if not assigned:
        return found >= (Looks.CHOSEN if kind is Kind.PASSWORD else Looks.GENERATED)
    if found is not Looks.PLAIN:
        return found is not Looks.STAND_IN
    if pattern(_MENTION).fullmatch(value):
        return False
    return len(value) >= 3 if kind is Kind.PASSWORD else len(value) >= 6 and " " not in value


_IDENTIFIER = r"[a-f0-9]{40}|[a-f0-9]{8}(?:-[a-f0-9]{4}){3}-[a-f0-9]{12}|.*\.[a-z]{2,5}"
"""A commit hash, a UUID or a file."""
_MENTION = (
    r"(?i:password|token|secret|(?=.* ).*\bpass(?:word|phrase)s?\b.*|option|flag|argument|instead"
    r"|and|for|the|with)|[A-Z]+_[A-Z_]*(?:KEY|TOKEN|PASSWORD)"
)
"""A label, a sentence about the secret, or the name of a variable."""
