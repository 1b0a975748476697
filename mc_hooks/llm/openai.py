"""Any server with OpenAI's chat completions: llama.cpp, Ollama, a gateway."""

import json
import os
import time
from urllib.parse import urlsplit

from mc_hooks import settings
from mc_hooks.errors import Problem
from mc_hooks.llm import prices
from mc_hooks.llm.protocol import MAX_REPLY_BYTES, MAX_REPLY_TOKENS, CallFailed, Reply, Request
from mc_hooks.records import Json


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
        if request.schema:
            shape = {"name": "extraction", "strict": True, "schema": request.schema}
            body["response_format"] = {"type": "json_schema", "json_schema": shape}
        try:
            answer = json.loads(self._post(body))
            choice, usage = answer["choices"][0], answer.get("usage") or {}
            text = str(choice["message"].get("content") or "")
            tokens = (
                int(usage.get("prompt_tokens") or len(request.prompt) // 4),
                int(usage.get("completion_tokens") or len(text) // 4),
            )
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise CallFailed(f"{self._host}: the answer is not a chat completion") from None
        return Reply(text, choice.get("finish_reason") == "length", tokens, self.price(tokens))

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
        except httpx2.HTTPError as error:
            raise CallFailed(f"{self._host}: {error or type(error).__name__}") from None
        if not response.is_success:
            raise CallFailed(
                f"{self._host}: HTTP {response.status_code} {data[:200].decode(errors='replace')}",
                status=response.status_code,
                retry_after=response.headers.get("retry-after"),
            )
        return bytes(data)
