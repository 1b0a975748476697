"""Large JSON documents, streamed in bounded memory."""

import re
from collections.abc import Iterator
from decimal import Decimal
from itertools import chain
from typing import Any

from mc_hooks.base.errors import Problem
from mc_hooks.base.records import Json
from mc_hooks.learn.formats import streams
from mc_hooks.learn.formats.events import Transcript
from mc_hooks.learn.formats.lines import MAX_DEPTH

MAX_OBJECT_BYTES = 128 * 1024 * 1024

_STEPS = {"start_map": 1, "start_array": 1, "end_map": -1, "end_array": -1}
_HIGH, _LOW = rb"\\u[dD][89abAB][0-9a-fA-F]{2}", rb"\\u[dD][c-fC-F][0-9a-fA-F]{2}"
_ESCAPE = re.compile(rb"(\\\\|%b%b)|%b|%b" % (_HIGH, _LOW, _HIGH, _LOW))
_ESCAPE_BYTES = b"\\u0123456789abcdefABCDEF"


def objects(source: Transcript, *, split: str | None = None) -> Iterator[Json]:
    """The document if it is an object, else each object in its array, one at a time.

    An object whose array under `split` follows its other fields comes once for each item.
    """
    from ijson import ObjectBuilder

    builder, too_deep, size = ObjectBuilder(), 0, 0
    stack = builder.containers
    for length, tokens in _parsed(source):
        size += length
        if size > MAX_OBJECT_BYTES:
            raise Problem(f"one conversation in the export is over {MAX_OBJECT_BYTES >> 20} MB")
        for kind, value in tokens:
            step = _STEPS.get(kind, 0)
            if too_deep or len(stack) + step > MAX_DEPTH:
                source.skipped += not too_deep
                too_deep += step
            elif stack or kind == "start_map":
                # The parser can give floats itself, but then fails on integers past 64 bits.
                builder.event(kind, float(value) if isinstance(value, Decimal) else value)
                top = builder.value
                if not stack or (step < 0 and stack[-1] is top.get(split) and len(top) > 1):
                    size = 0
                    yield top
                    if stack:
                        stack[-1].clear()


def _parsed(source: Transcript) -> Iterator[tuple[int, list[tuple[str, Any]]]]:
    """Each chunk's size and tokens. The tokens before a fault come out before it is raised."""
    import ijson

    tokens = ijson.sendable_list()
    parser = ijson.basic_parse_coro(tokens, multiple_values=True)
    for chunk in chain(_without_lone_surrogates(streams.recoded(source.file)), [None]):
        fault = None
        try:
            parser.close() if chunk is None else parser.send(chunk)
        except (ijson.JSONError, ValueError, ArithmeticError) as error:
            # Only the first line: the rest quotes the export, which is not masked yet.
            reason = re.split(r"\n|\\n", str(error))[0]
            fault = "is cut short" if chunk is None else f"is corrupt ({reason})"
        yield len(chunk or b""), tokens
        tokens.clear()
        if fault:
            raise Problem(f"the export {fault}. What came before was read. Export it again.")


def _without_lone_surrogates(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Replace escaped lone surrogates, which make the parser fail or drop what follows."""
    held = b""
    for chunk in chunks:
        text = held + chunk
        whole = text.rstrip(_ESCAPE_BYTES)  # No escape may be cut in two.
        if len(text) - len(whole) > 8 * streams.CHUNK:
            whole = text
        held = text[len(whole) :]
        if whole:
            yield _ESCAPE.sub(lambda escape: escape[1] or rb"\ufffd", whole)
    if held:
        yield held
