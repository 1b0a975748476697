"""Making any text safe as a line, a link, a file name or front matter."""

import io
import re
import unicodedata
from functools import lru_cache

from mc_hooks.base.records import Json, fold

_NAME_BYTES = 64
_INVISIBLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufeff]")
# Escapes and code spans stay. Outside them: HTML, wikilinks, images, comments and strike-through.
_MARKUP = re.compile(
    r"\\.|(?<!`)(`+)(?!`).+?(?<!`)\1(?!`)"
    r"|(?P<opens><(?=[A-Za-z/!?])|(?<=[\[!])\[|(?<=%)%|~(?=~)|(?<=~)~)"
)
_DEVICE = re.compile(r"(?:con|prn|aux|nul|(?:com|lpt)\d)(?= *\.|$)", re.IGNORECASE)


def flat(text: str) -> str:
    return " ".join(_INVISIBLE.sub(" ", text).split())


@lru_cache(1024)  # A note that gains a line repeats all its others.
def inline(text: str) -> str:
    """One line that shows as it was written, and loads nothing."""
    return _MARKUP.sub(lambda found: "\\" + found[0] if found["opens"] else found[0], flat(text))


def shortened(text: str, limit: int) -> str:
    text = flat(text).rstrip(".。")
    if len(text) <= limit:
        return text
    whole_words = text[:limit].rpartition(" ")[0].rstrip(",;:")
    return (whole_words if len(whole_words) > limit // 2 else text[:limit]) + "…"


def file_name(text: str) -> str:
    """A name that every file system and Obsidian accept. It is empty if nothing is left."""
    kept = (
        c if unicodedata.category(c)[0] in "LMN" or c in ".+_-&" else " "
        for c in unicodedata.normalize("NFKC", text[:200])
    )
    name = re.sub(r"\.\.+", ".", flat("".join(kept))).strip(". -")
    if len(name.encode()) > _NAME_BYTES:
        cut = name.encode()[:_NAME_BYTES].decode(errors="ignore")
        name = (cut.rpartition(" ")[0] or cut).rstrip(". ")
    return _DEVICE.sub(r"\g<0>_", name, count=1) if _DEVICE.match(name) else name


def slug(text: str) -> str:
    return file_name(re.sub(r"[._&-]", " ", re.sub("['’]", "", fold(text)))).replace(" ", "-")


@lru_cache(1024)
def link(name: str, label: str = "") -> str:
    label = flat(re.sub(r"[\[\]|<>\\`%]", " ", label))
    return f"[[{name}]]" if label in ("", name) else f"[[{name}|{label}]]"


def document(properties: Json, blocks: list[str]) -> str:
    """Front matter with one line for each property that has a value, then the blocks."""
    given = tuple((name, _one_line(value)) for name, value in properties.items() if value)
    return f"{_front_matter(given)}---\n\n" + "\n\n".join(filter(None, blocks)) + "\n"


@lru_cache(64)  # A note that gains a line mostly keeps its properties.
def _front_matter(properties: tuple[tuple[str, object], ...]) -> str:
    from ruamel.yaml import YAML  # Most writes change no note, and should start fast.

    yaml = YAML(typ="safe", pure=True)
    yaml.width, yaml.sort_base_mapping_type_on_output = 1 << 20, False  # type: ignore[assignment]
    yaml.version = 1, 1  # It quotes words such as "no", which some readers take as false.
    yaml.dump(dict(properties), front := io.StringIO())
    return front.getvalue().removeprefix("%YAML 1.1\n")


def _one_line(value: object) -> object:
    if isinstance(value, list):
        return tuple(map(_one_line, value))
    # Some readers end front matter at the first three hyphens, wherever they are.
    return re.sub("---+", "—", flat(value)) if isinstance(value, str) else value
