"""The `codex` program, on the user's own login.

Codex has no switch that takes all tools away, and a new release may add one. So they are taken away
one kind at a time, and no conversation is sent until a trial request has shown that none is left.
"""

import json
import os
import re
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from mc_hooks.base import files
from mc_hooks.base.records import Json
from mc_hooks.base.settings import Settings
from mc_hooks.learn.backends import protocol
from mc_hooks.learn.backends.protocol import CallFailed, Cause, Reply, Request, cause_of
from mc_hooks.learn.formats.objects import object_in

_EXEC = ["exec", "--ephemeral", "--skip-git-repo-check", "--sandbox=read-only", "--json"]
_SETTINGS = (
    'web_search="disabled"',
    "tools.experimental_request_user_input.enabled=false",
    "skills.include_instructions=false",
    "include_permissions_instructions=false",
    "notify=[]",
)
# Most tools come from the model's entry in Codex's catalogue, and not from a setting.
_WITHOUT_TOOLS: Json = {
    "tool_mode": None,
    "shell_type": "disabled",
    "apply_patch_tool_type": None,
    "multi_agent_version": None,
    "experimental_supported_tools": [],
    "supports_search_tool": False,
    "model_messages": None,
    "base_instructions": "Follow the instructions exactly.",
}
_NEEDED_FEATURE = re.compile(r"auth_storage|proxy")
_SMALL_MODEL = re.compile(r"luna|mini")
_WIDE_DOLLAR = "＄"
"""It stands in for `$` in a prompt, where `$name` would make Codex read and send that skill."""
_ANOTHER_BACKEND = (
    "upgrade mc-hooks, or choose another back end with `mc-hooks config set llm-backend`"
)


class Codex(protocol.Program):
    title = "Codex"
    payer = "the login or key that Codex uses"

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        if self.model.lower() in protocol.ALIASES:
            self.model = ""

    def complete(self, request: Request) -> Reply:
        options, model = self._once(self._without_tools)
        output, complaint = self._exec(options, model, request.prompt.replace("$", _WIDE_DOLLAR))
        events = [object_in(line) for line in output.split("\n") if line.startswith("{")]
        last = events[-1] if events else {}
        if last.get("type") != "turn.completed":
            said = last.get("error", last).get("message") or complaint or "no output"
            status = re.search(r"status:? ([45]\d\d)\b", said)
            cause = cause_of(said, int(status[1]) if status else None)
            raise CallFailed(cause, f"codex: {said}", maybe_paid=last.get("type") == "turn.started")
        items = (event.get("item", {}) for event in reversed(events))
        text = next((item["text"] for item in items if item.get("type") == "agent_message"), "")
        usage = last.get("usage", {})
        tokens = usage.get("input_tokens", 0), usage.get("output_tokens", 0)
        text = re.sub(rf"(?i){_WIDE_DOLLAR}|\\u{ord(_WIDE_DOLLAR):x}", "$", text)
        return Reply(text, tokens=tokens, cost=self.price(tokens))

    def fixes(self) -> dict[Cause, str]:
        log_in = "run `codex login`"
        return {Cause.LOGIN: log_in, Cause.KEY: log_in, Cause.SERVER: "check that `codex` works"}

    def _without_tools(self) -> tuple[list[str], Json]:
        """The options and the model's entry with which this Codex offers the model no tool."""
        rows = [row.split() for row in self._run(["features", "list"])[0].splitlines()]
        features = [row[0] for row in rows if row[-1:] == ["true"] and "removed" not in row]
        options = [f"--disable={name}" for name in features if not _NEEDED_FEATURE.search(name)]
        servers = self._listed([*options, "mcp", "list", "--json"])
        off = ",".join(f"{json.dumps(server['name'])}={{enabled=false}}" for server in servers)
        options += [f"--config={each}" for each in (*_SETTINGS, f"mcp_servers={{{off}}}")]
        model = self._entry() | _WITHOUT_TOOLS
        with _recording() as (to_loopback, requests):
            _, complaint = self._exec([*options, *to_loopback], model, "Hello.")
        if not requests:
            raise CallFailed(Cause.SETUP, f"codex: {complaint}", fix=_ANOTHER_BACKEND)
        if any(map(_offers_tools, requests)):
            detail = "this release of codex offers the model a tool that cannot be switched off"
            raise CallFailed(Cause.SETUP, detail, fix=_ANOTHER_BACKEND)
        return options, model

    def _entry(self) -> Json:
        """The chosen model's entry. Without a choice, that of the first small model."""
        models = self._listed(["debug", "models"])["models"]
        named = [model for model in models if model["slug"] == self.model]
        small = [model for model in models if _SMALL_MODEL.search(model["slug"])]
        entry: Json = (named or small or models)[0]
        return entry | {"slug": self.model or entry["slug"]}

    def _exec(self, options: list[str], model: Json, prompt: str) -> tuple[str, str]:
        with tempfile.TemporaryDirectory() as folder:
            catalogue = os.path.join(folder, "models.json")
            files.write_text(catalogue, json.dumps({"models": [model]}))
            own = f"--model={model['slug']}", f"--config=model_catalog_json={json.dumps(catalogue)}"
            return self._run([*_EXEC, *options, *own, "-"], prompt)

    def _listed(self, arguments: list[str]) -> Any:
        output, complaint = self._run(arguments)
        try:
            return json.loads(output)
        except ValueError:
            detail = f"codex: {complaint or output}"
            raise CallFailed(Cause.SETUP, detail, fix=_ANOTHER_BACKEND) from None

    def _run(self, arguments: list[str], prompt: str = "") -> tuple[str, str]:
        direct = f"{os.environ.get('NO_PROXY') or os.environ.get('no_proxy', '')},127.0.0.1"
        variables = {"MC_HOOKS_EXTRACTING": "1", "NO_PROXY": direct, "no_proxy": direct}
        return self.run(arguments, prompt, os.environ | variables)


@contextmanager
def _recording() -> Iterator[tuple[list[str], list[Json]]]:
    """The options for a model provider on loopback, and the requests that it has refused."""
    from http.server import BaseHTTPRequestHandler, HTTPServer

    requests: list[Json] = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            requests.append(object_in(self.rfile.read(int(self.headers["content-length"]))))
            self.send_error(400)

        def log_message(self, *_: object) -> None:
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        provider = f'{{name="trial",base_url="http://127.0.0.1:{server.server_port}"}}'
        chosen = ("model_provider=mc-hooks", f"model_providers.mc-hooks={provider}")
        try:
            yield [f"--config={each}" for each in chosen], requests
        finally:
            server.shutdown()


def _offers_tools(request: Json) -> bool:
    """Tools are listed in the request or in one of its inputs. A form that is new counts too."""
    inputs = request.get("input")
    if not isinstance(inputs, list):
        return True
    return any(part.get("tools") for part in (request, *inputs)) or any(
        part.get("type") not in ("message", "additional_tools") for part in inputs
    )
