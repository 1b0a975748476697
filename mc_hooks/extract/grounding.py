"""Checking an extracted item against its quote. Who said it decides what it may become."""

from mc_hooks.base.authorship import own_words
from mc_hooks.base.records import Evidence, Json, Observation, resolve_scope
from mc_hooks.extract.excerpt import Excerpt, is_quoted_from

_MAX_QUOTE_CHARS = 500


def grounded(
    excerpt: Excerpt, category: str, item: Json, extractor: str
) -> tuple[Json, Evidence, str | None]:
    """The item as far as its quote supports it, with its evidence and branch."""
    quote = item.get("quote") or item["content"]
    source = excerpt.source_of(quote)
    window = excerpt.window
    evidence = Evidence(
        excerpt.ts, extractor, verified=False, session=window.session, window=window.id
    )
    if not source:
        evidence.quote = item.get("quote", "")[:_MAX_QUOTE_CHARS] or None
        return dict(item), evidence, excerpt.branch
    evidence.observation, evidence.ts = source.id, source.ts
    evidence.quote = quote[:_MAX_QUOTE_CHARS]
    evidence.speaker, evidence.verified = _speaker(source, quote), True
    if evidence.speaker != "user":
        # Only the user's words make a preference or a global memory, and output only shows a fix.
        if resolve_scope(item, category, excerpt.project, source.branch) == "global":
            item = item | {"scope": "project"}
        admissible = category != "preferences" if source.role else category == "bugs_fixed"
        evidence.verified = admissible and excerpt.project is not None
    return dict(item), evidence, source.branch


def _speaker(source: Observation, quote: str) -> str:
    """A plan, a notice or a log in the user's message is `pasted`, and is trusted less."""
    if source.role == "user" and not is_quoted_from(own_words(source.content), quote):
        return "pasted"
    return source.role or "tool"
