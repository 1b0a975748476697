"""Who said each message. It is decided once, as the message is stored."""

import re

from mc_hooks.base.project import Place
from mc_hooks.base.records import OUTSIDE, UNATTENDED, USER, Observation
from mc_hooks.store.sessions import Capsule

_REACHES_OUT = re.compile(r"web|fetch|brows|^mcp_(?!.{0,40}mc[-_]hooks)", re.IGNORECASE)
_DOWNLOADS = re.compile(r"https?://(?!localhost\b|127\.)|\bgh (?:api|\w+ view)\b")


def decide(capsule: Capsule, observation: Observation) -> None:
    """Note the origin of a session's next observation, and what it means for those that follow.

    Nobody can tell a page's claim, put in other words, from the assistant's own. So once a session
    has read from elsewhere, all that its assistant says is outside text.
    """
    about = observation.provenance
    if observation.origin == UNATTENDED and not capsule.turns:
        capsule.origin = UNATTENDED
    elif observation.origin == USER and capsule.origin:
        capsule.origin = OUTSIDE  # A person has taken over a script's session.
    elif observation.role == "assistant" and capsule.origin:
        about["origin"] = capsule.origin
    elif not observation.role and not capsule.origin:
        command = str(about.get("arguments", {}).get("command", ""))
        if _REACHES_OUT.search(about["tool"]) or _DOWNLOADS.search(command):
            capsule.origin = OUTSIDE


def is_a_tools_own(place: Place) -> bool:
    """Return whether it is a hidden folder in no repository, where tools run their own models."""
    return "/." in place.folder and not (place.git or place.remote)
