"""Network errors of the back ends that speak HTTP, as failures that name their cause."""

from collections.abc import Iterator
from contextlib import contextmanager

from mc_hooks.llm.protocol import CallFailed, Cause


@contextmanager
def starting_client() -> Iterator[None]:
    """An HTTP client reads the proxy and certificate variables when it is made."""
    import httpx2

    try:
        yield
    except (ValueError, OSError, ImportError, httpx2.InvalidURL) as error:
        fix = (
            "correct ALL_PROXY, HTTPS_PROXY, NO_PROXY or SSL_CERT_FILE. "
            "A proxy's address starts with http://, https:// or socks5://"
        )
        raise CallFailed(Cause.SETUP, str(error), fix=fix) from None


def failure(server: str, error: BaseException, timeout: float) -> CallFailed:
    import httpx2

    if isinstance(error, httpx2.ReadTimeout):
        return CallFailed(Cause.TIMEOUT, f"{server}: no reply within {timeout:g} s")
    was_sent = isinstance(error, httpx2.ReadError | httpx2.RemoteProtocolError)
    detail = f"{server}: {str(error) or type(error).__name__}"
    return CallFailed(Cause.SERVER, detail, maybe_paid=was_sent)
