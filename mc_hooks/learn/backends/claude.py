"""The `claude` program, on the user's own login."""

import contextlib
import json
import os
from collections.abc import Iterator
from functools import cached_property

from mc_hooks.base import paths
from mc_hooks.base.records import Json
from mc_hooks.base.settings import boolean
from mc_hooks.learn.backends import protocol
from mc_hooks.learn.backends.anthropic import KEYS
from mc_hooks.learn.backends.protocol import CallFailed, Cause, Reply, Request, cause_of
from mc_hooks.learn.endpoints import variable, variables_in

WITHHELD = "CLAUDE_CODE_OAUTH_TOKEN"
"""Claude Code takes this variable out of a hook's environment."""

# These leave the model no tools and little prompt.
_LEAN = (
    "--safe-mode",
    "--tools",
    "",
    "--system-prompt",
    "Follow the instructions exactly.",
    "--strict-mcp-config",
    "--disable-slash-commands",
    "--no-session-persistence",
)
_VARIABLES = {
    "MC_HOOKS_EXTRACTING": "1",  # Our hooks do nothing under it.
    "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",  # Else an @path is read and sent.
    "CLAUDE_CODE_MAX_RETRIES": "1",
    "CLAUDE_CODE_MAX_OUTPUT_TOKENS": str(protocol.MAX_REPLY_TOKENS),
    "DISABLE_PROMPT_CACHING": "1",  # Writing to the cache costs extra, and no prompt comes twice.
    "CLAUDE_CODE_EFFORT_LEVEL": "medium",  # Haiku's default. The user's is meant for coding.
}
_CLOUDS = {
    "bedrock": "Amazon Bedrock",
    "vertex": "Google Vertex AI",
    "foundry": "Microsoft Foundry",
}
LOG_IN = (
    "run `claude /login`, or put the token from `claude setup-token` under `env` in "
    f"Claude Code's settings.json as {WITHHELD}"
)


@contextlib.contextmanager
def hook_environment() -> Iterator[None]:
    """Give this whole process a hook's variables for a while.

    A project's own settings are left out: they could send the user's key to any server.
    """
    before, given = dict(os.environ), variables_in(paths.claude("settings.json"))
    try:
        os.environ.update({k: v for k, v in given.items() if k and k != "MC_HOOKS_HOME"})
        os.environ.pop(WITHHELD, None)
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)


class Claude(protocol.Program):
    title = "Claude Code"

    @cached_property
    def _login(self) -> Json:
        """Return how `claude` signs in without an API key."""
        try:
            return _last_object(self._run(["auth", "status"], "", with_key=False)[0])
        except CallFailed:
            return {} if protocol.find_program("claude", self.settings) else {"loggedIn": False}

    @property
    def has_login(self) -> bool:
        return self._login.get("loggedIn") is not False

    @property
    def payer(self) -> str:
        provider = self._login.get("apiProvider", "firstParty")
        if not self.has_login:
            if variable(KEYS[0]):
                return "your Anthropic API key (claude has no login)"
            return "nobody yet: run `claude /login`"
        if provider != "firstParty":
            return f"your {_CLOUDS.get(provider, provider)} account"
        if variable(KEYS[1]):
            return f"the account behind {KEYS[1]}"
        if self._login.get("authMethod") == "api_key_helper":
            return "the API key from your apiKeyHelper"
        if self._login.get("apiKeySource"):
            return "the API key of your Anthropic Console login"
        return "your Claude Code login"

    def price(self, tokens: tuple[int, int]) -> float:
        return protocol.cost(self.settings, self._priced_as, tokens)

    @cached_property
    def _priced_as(self) -> str:
        """An alias can be pinned to a model, and at a cloud provider it means an older one."""
        alias = self.model.lower()
        if alias not in protocol.ALIASES:
            return self.model
        pinned = variable(f"ANTHROPIC_DEFAULT_{alias.upper()}_MODEL")
        return pinned or (f"claude-{alias}-4-5" if _cloud() else alias)

    def complete(self, request: Request) -> Reply:
        options = ["--model", self.model, "--output-format", "json", *_LEAN, "-p"]
        # A prompt that starts with a slash would be run as a command.
        lead = "Task:\n" if request.prompt.lstrip().startswith("/") else ""
        output, complaint = self._run(options, lead + request.prompt, with_key=self._uses_key())
        result = _last_object(output)
        text = str(result.get("result") or "")
        usage = result.get("usage") or {}
        read = sum(count for name, count in usage.items() if name.endswith("input_tokens"))
        tokens = read, usage.get("output_tokens", 0)
        cost = result.get("total_cost_usd") or self.price(tokens)
        if result.get("stop_reason") == "refusal":
            return Reply(text, tokens=tokens, cost=cost, unusable="a refusal")
        if result.get("num_turns", 1) - result.get("safety_stops", 0) > 1 and any(tokens):
            # The reply was cut off, and `claude` continued it but kept only the end.
            return Reply("", cut_off=True, tokens=tokens, cost=cost)
        if "result" not in result or result.get("is_error"):
            said = text or complaint or output or "no output"
            raise CallFailed(
                cause_of(said, result.get("api_error_status")),
                f"claude: {said}",
                paid=Reply("", tokens=tokens, cost=cost) if cost or any(tokens) else None,
                maybe_paid=not (result or complaint),  # It was killed.
            )
        cut_off = result.get("stop_reason") == "max_tokens"
        return Reply(text, cut_off=cut_off, tokens=tokens, cost=cost)

    def fixes(self) -> dict[Cause, str]:
        if cloud := _cloud():
            renew = f"renew your credentials for {cloud}"
        elif variable(KEYS[1]):
            renew = f"set a valid {KEYS[1]} where Claude Code starts, and restart Claude Code"
        elif self._uses_key():
            renew = f"set a valid {KEYS[0]} where Claude Code starts, or run `claude /login`"
        else:
            renew = "run `claude /login`, or renew the token or apiKeyHelper that stands in for it"
        return {Cause.LOGIN: LOG_IN, Cause.KEY: renew}

    def _uses_key(self) -> bool:
        """Left alone, `claude` would prefer a key to the login, and the key would be billed."""
        return bool(variable(KEYS[0])) and not self.has_login

    def _run(self, arguments: list[str], prompt: str, *, with_key: bool) -> tuple[str, str]:
        variables = _VARIABLES | ({} if with_key else {KEYS[0]: ""})
        # The user's settings outrank the environment, and this option outranks both.
        arguments = ["--settings", json.dumps({"language": "", "env": variables}), *arguments]
        timeout = self.settings.number("llm-timeout")
        environment = os.environ | variables
        environment["API_TIMEOUT_MS"] = str(int(timeout * 1000) + 5000)  # In case we are killed.
        for name in ("CLAUDECODE", "CLAUDE_PROJECT_DIR", *variables.keys() & KEYS):
            environment.pop(name, None)
        return self.run(arguments, prompt, environment)


def _cloud() -> str | None:
    for provider, name in _CLOUDS.items():
        if boolean(variable(f"CLAUDE_CODE_USE_{provider.upper()}")):
            return name
    return None


def _last_object(output: str) -> Json:
    """With `verbose` set, it prints a list of events, of which the result is the last."""
    for candidate in (output, *output.strip().rsplit("\n", 1)[-1:]):
        with contextlib.suppress(ValueError, RecursionError):
            value = json.loads(candidate)
            value = value[-1] if isinstance(value, list) and value else value
            if isinstance(value, dict):
                return value
    return {}
