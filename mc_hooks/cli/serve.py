"""serve."""

import os
import signal
import socket
from urllib.parse import urlencode

import click

from mc_hooks.app.opening import open_store
from mc_hooks.base.errors import Problem
from mc_hooks.cli.options import example
from mc_hooks.cli.output import say

HOST = "127.0.0.1"


@click.command(epilog=example("serve", "serve --port 0"))
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=7411,
    show_default=True,
    help="0 takes any free port.",
)
def serve(port: int) -> None:
    """Start the web console and the HTTP API on this machine."""
    import uvicorn  # Here, so that `mc-hooks --help` does not wait for it.

    from mc_hooks.web import app, guard

    with open_store():  # A store that cannot be used is reported now, not on every page.
        token = guard.token()
    config = uvicorn.Config(
        app.create(token),
        log_level="error",  # An access log would hold the token and what was searched for.
        lifespan="off",
        ws="none",
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=5,
    )
    server = uvicorn.Server(config)
    for ending in (signal.SIGINT, signal.SIGTERM):  # Else uvicorn ends by dying of the signal.
        signal.signal(ending, server.handle_exit)
    with _listen(port) as listener:
        say(f"http://{HOST}:{listener.getsockname()[1]}/?{urlencode({'token': token})}")
        say("Open this link for the console. Ctrl-C stops it.", dim=True)
        server.run([listener])


def _listen(port: int) -> socket.socket:
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        cause = os.strerror(error.errno or 0).lower()
        raise Problem(
            f"cannot listen on port {port}: {cause}. `--port 0` takes a free one."
        ) from None
    # Connections inherit this. Without it, each reply on a kept connection waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
