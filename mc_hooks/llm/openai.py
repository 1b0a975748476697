"""Any server with OpenAI's chat completions: llama.cpp, Ollama, a gateway."""

import json
import os
import re
import time
from typing import Any
from urllib.parse import urlsplit

from mc_hooks.base import settings
from mc_hooks.base.errors import Problem
from mc_hooks.base.records import CATEGORIES, Json
from mc_hooks.llm import prices
from mc_hooks.llm.protocol import MAX_REPLY_BYTES, MAX_REPLY_TOKENS, CallFailed, Reply, Request

_TOO_LONG = re.compile(r"exceed_context_size|context_length_exceeded")
_CONTEXT_PER_ITEM = 800


class _TooLong(CallFailed):
    """The prompt does not fit the model's context."""


class OpenAI:
    def __init__(self) -> None:
        url = urlsplit(settings.text("llm-base-url"))
        if url.scheme not in ("http", "https") or not url.hostname:
            raise Problem(
                "the openai back end needs a server: "
                "mc-hooks config set llm-base-url http://localhost:11434/v1"
            )
        path = url.path.rstrip("/").removesuffix("/chat/completions") or "/v1"
        self._url = url._replace(path=f"{path}/chat/completions").geturl()
        self._host = url.hostname
        self._local = url.hostname in ("localhost", "127.0.0.1", "::1")
        self._model = settings.text("extraction-model")
        self.name = f"openai:{self._model}"
        self.payer = (
            "nobody: the server is on this machine"
            if self._local
            else f"your account at {url.hostname}"
        )

    def price(self, tokens: tuple[int, int]) -> float:
        return prices.cost("", tokens, (0, 0)) if self._local else prices.cost(self._model, tokens)

    def complete(self, request: Request) -> Reply:
        context = int(settings.number("llm-context-tokens"))
        body: Json = {
            "model": self._model,
            "messages": [{"role": "user", "content": request.prompt}],
            "max_tokens": min(MAX_REPLY_TOKENS, context // 4 or MAX_REPLY_TOKENS),
        }
        if self._host == "api.openai.com":  # Its newer models refuse the older name.
            body["max_completion_tokens"] = body.pop("max_tokens")
        if self._local:  # Such servers sample for chat by default, and quotes must be exact.
            body["temperature"] = 0.2
        # A small model repeats itself until its tokens run out, unless the grammar ends its lists.
        most = context and max(3, context // _CONTEXT_PER_ITEM)
        if request.schema:
            schema = _bounded(request.schema, most) if most else request.schema
            shape = {"name": "extraction", "strict": True, "schema": schema}
            body["response_format"] = {"type": "json_schema", "json_schema": shape}
        try:
            answer = json.loads(self._post(body))
            choice, usage = answer["choices"][0], answer.get("usage") or {}
            text = str(choice["message"].get("content") or "")
            tokens = (
                int(usage.get("prompt_tokens") or len(request.prompt) // 4),
                int(usage.get("completion_tokens") or len(text) // 4),
            )
        except _TooLong as refusal:
            if not request.schema:
                raise
            return Reply(str(refusal), cut_off=True)  # The window is then tried in halves.
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise CallFailed(f"{self._host}: the answer is not a chat completion") from None
        cut_off = choice.get("finish_reason") == "length" or _ran_out_of_items(text, most)
        return Reply(text, cut_off, tokens, self.price(tokens))

    def close(self) -> None:
        """Its calls end with the process."""

    def _post(self, body: Json) -> bytes:
        import httpx2

        key = os.environ.get("OPENAI_API_KEY")
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        timeout, data = settings.number("llm-timeout"), bytearray()
        deadline = time.monotonic() + timeout
        try:
            with httpx2.stream(
                "POST",
                self._url,
                json=body,
                headers=headers,
                timeout=timeout,
                trust_env=not self._local,
            ) as response:
                for chunk in response.iter_bytes():
                    data += chunk
                    if len(data) > 8 * MAX_REPLY_BYTES or time.monotonic() > deadline:
                        raise CallFailed(f"{self._host}: the answer does not end")
        except httpx2.ReadTimeout:
            raise CallFailed(
                f"{self._host}: timed out after {timeout:g} s. A slow model needs more llm-timeout"
            ) from None
        except httpx2.HTTPError as error:
            raise CallFailed(f"{self._host}: {error or type(error).__name__}") from None
        if response.status_code == 400 and _TOO_LONG.search(data.decode(errors="replace")):
            raise _TooLong(f"{self._host}: the prompt is too long. Set llm-context-tokens")
        if not response.is_success:
            raise CallFailed(
                f"{self._host}: HTTP {response.status_code} {data[:200].decode(errors='replace')}",
                status=response.status_code,
                retry_after=response.headers.get("retry-after"),
            )
        return bytes(data)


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
