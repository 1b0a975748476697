"""An agent that talks to `mc-hooks mcp` through the SDK's client."""

import json
import os
from contextlib import contextmanager
from functools import partial

from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters
from mcp.types import Implementation


class Agent:
    def __init__(self, portal, client):
        self._portal, self._client = portal, client

    def tools(self):
        return {tool.name: tool for tool in self._portal.call(self._client.list_tools).tools}

    def __call__(self, tool, **arguments):
        """The result, which the client has checked against the tool's output schema."""
        result = self._portal.call(partial(self._client.call_tool, tool, arguments))
        assert not result.is_error, result.content
        assert json.loads(result.content[0].text).keys() == result.structured_content.keys()
        return result.structured_content

    def refusal(self, tool, **arguments):
        result = self._portal.call(partial(self._client.call_tool, tool, arguments))
        assert result.is_error
        return result.content[0].text

    def search(self, query="", **arguments):
        return self("search", query=query, **arguments)["results"]


@contextmanager
def connected(folder, mode="auto", **env):
    server = StdioServerParameters(
        command="mc-hooks", args=["mcp"], cwd=folder, env=os.environ | env
    )
    client = Client(server, client_info=Implementation(name="editor", version="1"), mode=mode)
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(client):
        yield Agent(portal, client)
