"""The process that posts one firing to its trigger's URL, and exits."""

import asyncio
import sys
import time

import httpx2

from mc_hooks.base import detach, errorlog
from mc_hooks.base.errors import Problem
from mc_hooks.base.records import Json, Observation
from mc_hooks.features.sources import declared, timelines
from mc_hooks.store import observations, projects
from mc_hooks.store.recall import View
from mc_hooks.store.schema import open_database

PAUSES = (0, 1, 4)
"""Seconds before each attempt."""
SECONDS = 10
"""For one attempt, from start to end."""


def main(firing_id: str) -> None:
    try:
        detach.leave_project()
        _deliver(firing_id)
    except Exception as error:
        errorlog.record(error)


def _deliver(firing_id: str) -> None:
    for attempt, pause in enumerate(PAUSES, 1):
        time.sleep(pause)
        with open_database() as db:  # Read anew each time: what is forgotten meanwhile is not sent.
            firing = observations.get(db, firing_id)
            if not firing or firing.redacted or not (url := _url_of(firing)):
                return
            view = View(projects.canonical(db, firing.repo))
            if projects.is_off(db, view.project):
                return
            body = {"firing": firing.to_json(), "timeline": timelines.read(db, firing.labels, view)}
        try:
            status = asyncio.run(_post(url, body, firing.id))
            fault, passing = f"HTTP {status}", status >= 500 or status in (408, 429)
        except (httpx2.HTTPError, httpx2.InvalidURL, TimeoutError) as error:
            status, fault, passing = 0, type(error).__name__, True  # Its text may hold the URL.
        if 200 <= status < 300:
            return
        if not passing or attempt == len(PAUSES):
            name = firing.provenance["trigger"]
            raise Problem(f"trigger {name} was not delivered: {fault} on attempt {attempt}")


def _url_of(firing: Observation) -> str | None:
    triggers = declared.named(firing.provenance["source"]).triggers
    return next(
        (str(t.url) for t in triggers if t.url and t.name == firing.provenance["trigger"]), None
    )


async def _post(url: str, body: Json, id_: str) -> int:
    async with (
        asyncio.timeout(SECONDS),
        httpx2.AsyncClient(timeout=None) as client,
        client.stream("POST", url, json=body, headers={"Idempotency-Key": id_}) as response,
    ):
        return response.status_code


if __name__ == "__main__":
    main(sys.argv[1])
