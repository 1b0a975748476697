"""Any server with OpenAI's chat completions: llama.cpp, Ollama, a gateway."""

import json
import os
import re
import time
from typing import Any
from urllib.parse import urlsplit

from mc_hooks.base.errors import Problem
from mc_hooks.base.records import CATEGORIES, Json
from mc_hooks.base.settings import Settings
from mc_hooks.learn.backends import protocol
from mc_hooks.learn.backends.protocol import Backend, CallFailed, Cause, Reply, Request, cause_of

_TOO_LONG = re.compile(r"context.(?:size|length|window)", re.IGNORECASE)
_NO_SCHEMA = re.compile(r"response.format|schema|grammar|structured", re.IGNORECASE)
_HOSTED = re.compile(r"[:-]cloud$|(?:^|/)(?:claude-|gemini-|gpt-\d|o\d\b)", re.IGNORECASE)
"""Models that a server on this machine can only forward to, as Ollama and gateways do."""
_CONTEXT_PER_ITEM = 800
_SMALLEST_CONTEXT = 2048
_MOST_CHARS_PER_TOKEN = 6


class OpenAI(Backend):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        url = urlsplit(settings.text("llm-base-url"))
        if url.scheme not in ("http", "https") or not url.hostname:
            raise Problem(
                "the openai back end needs a server: "
                "mc-hooks config set llm-base-url http://localhost:11434/v1"
            )
        path = url.path.rstrip("/").removesuffix("/chat/completions") or "/v1"
        self._url = url._replace(path=f"{path}/chat/completions").geturl()
        self._host = url.netloc.rpartition("@")[2]
        self._is_server_here = url.hostname in ("localhost", "127.0.0.1", "::1")
        self._is_model_here = self._is_server_here and not _HOSTED.search(self.model)
        self._takes_schema = True

    @property
    def payer(self) -> str:
        if self._is_model_here:
            return "nobody: the server is on this machine"
        if self._is_server_here:
            return f"your account in the cloud, to which {self._host} sends your conversations"
        return f"your account at {urlsplit(self._url).hostname}"

    def price(self, tokens: tuple[int, int]) -> float:
        if self._is_model_here:
            return protocol.cost(self.settings, "", tokens, (0, 0))
        return super().price(tokens)

    def complete(self, request: Request) -> Reply:
        context = int(self.settings.number("llm-context-tokens"))
        body: Json = {
            "model": self.model,
            "messages": [{"role": "user", "content": request.prompt}],
            "max_tokens": min(protocol.MAX_REPLY_TOKENS, context // 4 or protocol.MAX_REPLY_TOKENS),
        }
        if self._host == "api.openai.com":  # Its newer models refuse the older name.
            body["max_completion_tokens"] = body.pop("max_tokens")
        if self._is_model_here:  # Such servers sample for chat, and quotes must be exact.
            body["temperature"] = 0.2
        # A small model repeats itself until its tokens run out, unless the grammar ends its lists.
        most = context and max(3, context // _CONTEXT_PER_ITEM)
        if request.schema and self._takes_schema:
            schema = _bounded(request.schema, most) if most else request.schema
            shape = {"name": "extraction", "strict": True, "schema": schema}
            body["response_format"] = {"type": "json_schema", "json_schema": shape}
        status, data, retry_after = self._post(body)
        if 200 <= status < 300:
            return self._read(data, request, most)
        said = data[:2000].decode(errors="replace")
        cause, detail = cause_of(said, status), f"{self._host}: HTTP {status} {said}"
        if cause in (Cause.REQUEST, Cause.SERVER) and _TOO_LONG.search(said):
            fix = "give the model's context size with `mc-hooks config set llm-context-tokens N`"
            refusal = CallFailed(Cause.REQUEST, detail, fix=fix)
            if not request.schema:
                raise refusal
            return Reply(str(refusal), cut_off=True)  # The window is then tried in halves.
        if status in (400, 422, 500, 501) and "response_format" in body and _NO_SCHEMA.search(said):
            self._takes_schema = False  # The prompt describes the shape too.
            return self.complete(request)
        raise CallFailed(cause, detail, retry_after=retry_after)

    def fixes(self) -> dict[Cause, str]:
        set_key = "set a valid OPENAI_API_KEY where Claude Code starts, and restart Claude Code"
        return {
            Cause.LOGIN: set_key,
            Cause.KEY: set_key,
            Cause.MODEL: "give the server's name for the model with "
            "`mc-hooks config set extraction-model NAME`, and check llm-base-url",
            Cause.ADDRESS: f"check that {self._host} is the model's server, and give its API's "
            "address, which usually ends in /v1, with `mc-hooks config set llm-base-url URL`",
            Cause.SERVER: f"start the server on {self._host}, "
            "or correct its address with `mc-hooks config set llm-base-url URL`",
        }

    def _read(self, data: bytes, request: Request, most: int) -> Reply:
        try:
            answer = json.loads(data)
            choice, usage = answer["choices"][0], answer.get("usage") or {}
            message, ending = choice["message"], choice.get("finish_reason")
            text = _text_of(message.get("content"))
            if not text.strip() and request.schema and ending != "length":
                # A server may take all of a reasoning model's output for its thoughts.
                text = _text_of(message.get("reasoning_content") or message.get("reasoning"))
            read = int(usage.get("prompt_tokens") or 0)
            written = int(usage.get("completion_tokens") or len(text) // 4)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            said = data[:200].decode(errors="replace")
            detail = f"{self._host}: the answer is not a chat completion: {said}"
            raise CallFailed(cause_of(said, 200), detail, maybe_paid=True) from None
        tokens = read or len(request.prompt) // 4, written
        cost = self.price(tokens)
        if message.get("refusal") or ending == "content_filter":
            text = str(message.get("refusal") or text)
            return Reply(text, tokens=tokens, cost=cost, unusable="a refusal")
        if _was_shortened(request.prompt, read):
            note = f"[The server read only {read:,} tokens of the prompt. Set llm-context-tokens.]"
            return Reply(note, cut_off=True, tokens=tokens, cost=cost)
        cut_off = ending == "length" or _ran_out_of_items(text, most)
        return Reply(text, cut_off=cut_off, tokens=tokens, cost=cost)

    def _post(self, body: Json) -> tuple[int, bytes, str | None]:
        import httpx2

        key = os.environ.get("OPENAI_API_KEY")
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        timeout, data = self.settings.number("llm-timeout"), bytearray()
        deadline = time.monotonic() + timeout
        # No connection is kept: one that the server drops would look like a call that was paid.
        limits, direct = httpx2.Limits(max_keepalive_connections=0), self._is_server_here
        client = self._client(
            lambda: httpx2.Client(timeout=timeout, limits=limits, trust_env=not direct)
        )
        try:
            with client.stream("POST", self._url, json=body, headers=headers) as response:
                for chunk in response.iter_bytes():
                    data += chunk
                    if len(data) > 8 * protocol.MAX_REPLY_BYTES or time.monotonic() > deadline:
                        raise CallFailed(Cause.TIMEOUT, f"{self._host}: the answer does not end")
        except httpx2.HTTPError as error:
            raise protocol.failure(self._host, error, timeout) from None
        return response.status_code, bytes(data), response.headers.get("retry-after")


def _text_of(content: Any) -> str:
    if isinstance(content, list):
        return "".join(part["text"] for part in content if part["type"] == "text")
    return str(content or "")


def _was_shortened(prompt: str, read: int) -> bool:
    """Ollama cuts a prompt down to its context, and only its count of tokens shows that."""
    chars = len(re.sub(r"\W{3,}", "  ", prompt))  # A rule or an indent is one token.
    if not read or chars < 4 * _SMALLEST_CONTEXT:
        return False
    fills_a_context = read >= _SMALLEST_CONTEXT and read.bit_count() == 1
    return fills_a_context or chars > read * _MOST_CHARS_PER_TOKEN


def _bounded(node: Any, most: int) -> Any:
    if not isinstance(node, dict):
        return node
    limit = {"maxItems": most} if node.get("type") == "array" else {}
    return {key: _bounded(value, most) for key, value in node.items()} | limit


def _ran_out_of_items(text: str, most: int) -> bool:
    """Whether a list is full of different statements, so that the bound may have kept one out."""
    try:
        lists = json.loads(text)
        return any(len({i["content"] for i in lists.get(c, [])}) == most > 0 for c in CATEGORIES)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return False
