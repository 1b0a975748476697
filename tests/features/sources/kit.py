"""Declaring sources, posting events, and reading them back."""

import json

from mc_hooks.app.opening import open_store
from mc_hooks.features.sources import timelines, webhooks
from mc_hooks.store.recall import EVERYTHING
from tests.kit import home

LOGS = "- name: logs\n  connector: webhook\n"
SECRET = "ghp_" + "a1B2" * 9


def declare(text):
    home().mkdir(exist_ok=True)
    (home() / "sources.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())


def post(*events, source="logs"):
    with open_store() as db:
        return webhooks.ingest(db, source, webhooks.parse_body(json.dumps(events).encode()))


def timeline(selector, **options):
    with open_store() as db:
        return timelines.read(db, selector, EVERYTHING, **options)


def event(content="timeout", **fields):
    return {"content": content, "key": "service=checkout"} | fields
