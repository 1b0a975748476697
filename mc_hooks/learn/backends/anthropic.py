"""The Anthropic API, through its SDK, with structured output."""

import os
import time
from functools import partial
from typing import Any

from mc_hooks.base.settings import Settings
from mc_hooks.learn.backends import protocol
from mc_hooks.learn.backends.protocol import Backend, CallFailed, Cause, Reply, Request, cause_of

KEYS = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")
SET_KEY = "set a valid ANTHROPIC_API_KEY where Claude Code starts, and restart Claude Code"
_CUT_OFF = ("max_tokens", "model_context_window_exceeded")
_UNUSABLE = {"refusal": "a refusal", "schema_enforcement_failed": "not in the requested shape"}
_RETRY_SECONDS = 0.5


def has_key() -> bool:
    return any(os.environ.get(name) for name in KEYS)


class Anthropic(Backend):
    payer = "your Anthropic API key"

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.model = protocol.model_id(self.model)

    def complete(self, request: Request) -> Reply:
        if not has_key():
            raise CallFailed(Cause.LOGIN, "ANTHROPIC_API_KEY is not set")
        try:
            return self._send(request)
        except CallFailed as failure:
            passing = failure.cause in (Cause.SERVER, Cause.LIMIT) and failure.retry_after <= 2
            if not passing or failure.maybe_paid:
                raise
            time.sleep(failure.retry_after or _RETRY_SECONDS)
        return self._send(request)

    def fixes(self) -> dict[Cause, str]:
        return {Cause.LOGIN: SET_KEY, Cause.KEY: SET_KEY}

    def _send(self, request: Request) -> Reply:
        import anthropic  # It takes a second, so only a run that makes a call pays for it.

        timeout = self.settings.number("llm-timeout")
        # The SDK's own retries would repeat a call that timed out, and so pay for it unseen.
        make = partial(anthropic.Anthropic, timeout=timeout, max_retries=0)
        client = self._client(lambda: make(http_client=anthropic.DefaultHttpxClient()))
        message: Any = None
        options = {}
        if request.schema:
            schema = anthropic.transform_schema(request.schema)
            options["output_config"] = {"format": {"type": "json_schema", "schema": schema}}
        try:
            message = client.messages.create(
                model=self.model,
                max_tokens=protocol.MAX_REPLY_TOKENS,
                messages=[{"role": "user", "content": request.prompt}],
                **options,
            )
            text = "".join(block.text for block in message.content if block.type == "text")
            tokens = message.usage.input_tokens, message.usage.output_tokens
        except anthropic.APIStatusError as error:
            raise CallFailed(
                cause_of(error.message, error.status_code),
                f"Anthropic API: {error.message}",
                retry_after=error.response.headers.get("retry-after"),
            ) from None
        except anthropic.AnthropicError as error:
            raise protocol.failure("Anthropic API", error.__cause__ or error, timeout) from None
        except (AttributeError, TypeError, ValueError):
            # The SDK hands over an answer that is not JSON as text.
            cause = cause_of(message, 200) if isinstance(message, str) else Cause.SERVER
            detail = "Anthropic API: the answer is not a message"
            raise CallFailed(cause, detail, maybe_paid=True) from None
        stop = message.stop_reason
        return Reply(text, stop in _CUT_OFF, tokens, self.price(tokens), _UNUSABLE.get(stop))
