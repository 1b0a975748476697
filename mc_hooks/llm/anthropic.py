"""The Anthropic API, through its SDK, with structured output."""

import os
from threading import Lock
from typing import Any

from mc_hooks.base import settings
from mc_hooks.llm import prices
from mc_hooks.llm.protocol import MAX_REPLY_TOKENS, CallFailed, Reply, Request

KEYS = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")


def has_key() -> bool:
    return any(os.environ.get(name) for name in KEYS)


class Anthropic:
    payer = "your Anthropic API key"

    def __init__(self) -> None:
        self._model = prices.model_id(settings.text("extraction-model"))
        self._client: Any = None
        self._starting = Lock()
        self.name = f"anthropic:{self._model}"

    def price(self, tokens: tuple[int, int]) -> float:
        return prices.cost(self._model, tokens)

    def complete(self, request: Request) -> Reply:
        if not has_key():
            raise CallFailed("ANTHROPIC_API_KEY is not set", status=401)
        import anthropic  # It takes a second, so only a run that makes a call pays for it.

        with self._starting:
            if self._client is None:
                timeout = settings.number("llm-timeout")
                self._client = anthropic.Anthropic(timeout=timeout, max_retries=1)
        options = {}
        if request.schema:
            schema = anthropic.transform_schema(request.schema)
            options["output_config"] = {"format": {"type": "json_schema", "schema": schema}}
        try:
            message = self._client.messages.create(
                model=self._model,
                max_tokens=MAX_REPLY_TOKENS,
                messages=[{"role": "user", "content": request.prompt}],
                **options,
            )
            text = "".join(block.text for block in message.content if block.type == "text")
            tokens = message.usage.input_tokens, message.usage.output_tokens
        except anthropic.APIStatusError as error:
            status = 402 if "credit balance" in error.message else error.status_code
            wait = error.response.headers.get("retry-after")
            raise CallFailed(
                f"Anthropic API: {error.message}", status=status, retry_after=wait
            ) from None
        except anthropic.AnthropicError as error:
            raise CallFailed(f"Anthropic API: {error}") from None
        except (AttributeError, TypeError, ValueError):
            raise CallFailed("Anthropic API: the answer is not a message") from None
        return Reply(text, message.stop_reason == "max_tokens", tokens, self.price(tokens))

    def close(self) -> None:
        """Its calls end with the process."""
