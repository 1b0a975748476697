"""Results that are short for a model and whole for a program.

A model pays for every character, so a result's text has only each item's id, origin and content.
Its structured content has all the fields.
"""

import json
from collections.abc import Iterable

from mcp.types import CallToolResult, TextContent

from mc_hooks.base.records import TRANSCRIPT, Json, caveats
from mc_hooks.recall.questions import passage

HIT_CHARS = 400
_HIT_FIELDS = (
    "id", "type", "score", "date", "project", "scope", "source", "pinned",
    "category", "status", "memory", "kind", "ts", "scopeIds", "key", "corrected_by",
    "stale", "renamed",
)  # fmt: skip
_SHOW_STRUCTURED_CONTENT = ("claude-code", "codex-mcp-client")
"""These clients give their model the structured content in place of the text."""


def result(client: str | None, whole: Json, brief: Json) -> CallToolResult:
    text = json.dumps(brief, ensure_ascii=False, separators=(",", ":"))
    return CallToolResult(
        content=[TextContent(type="text", text=text)],
        structured_content=brief if client in _SHOW_STRUCTURED_CONTENT else whole,
    )


def compact(hit: Json, terms: list[str]) -> Json:
    """A hit without its provenance, and with the passage of a long text that has the terms."""
    kept = {name: hit[name] for name in _HIT_FIELDS if hit.get(name) not in (None, {})}
    if hit["source"] == TRANSCRIPT and "role" in hit["provenance"]:
        kept["speaker"] = hit["provenance"]["role"]
    if hit.get("authors"):
        kept["authors"] = hit["authors"]
    if hit.get("verified") is False:
        kept["verified"] = False
    return kept | {"content": passage(hit["content"], terms, HIT_CHARS)}


def brief(hit: Json, *, with_project: bool) -> Json:
    source = hit.get("kind") if hit.get("source") == TRANSCRIPT else hit.get("source")
    origin = [
        hit["date"],
        hit.get("category") or hit.get("speaker") or source,
        with_project and hit.get("project"),
        *caveats(hit),
        "corrected_by" in hit and f"corrected by {hit['corrected_by']}",
    ]
    return {"id": hit["id"], "from": _joined(" ", origin), "content": hit["content"]}


def brief_session(session: Json, *, with_project: bool) -> Json:
    origin = [session["date"], with_project and session["project"], session["branch"]]
    match = "match" in session and f"Match: {session['match']}"
    return {
        "id": session["id"],
        "from": _joined(" ", origin),
        "content": _joined("\n", [session["title"], session["summary"], match]),
    }


def _joined(separator: str, parts: Iterable[object]) -> str:
    return separator.join(str(part) for part in parts if part)
