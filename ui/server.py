"""Start the server, and keep it to this machine."""

import sys
import threading
import tomllib
import webbrowser
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from importlib import import_module
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import streamlit as st
from starlette.datastructures import Headers, MutableHeaders
from starlette.middleware import Middleware
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ppcore.errors import InputError

ROOT = Path(__file__).parent.parent
LOOPBACK = ("127.0.0.1", "localhost", "::1")

_HEADERS = {
    "Content-Security-Policy": "img-src 'self' data: blob:; connect-src 'self' data: blob:; "
    "frame-ancestors 'self'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def check_address(address: str | None) -> None:
    if address not in LOOPBACK:
        raise InputError(
            "The app has no sign-in, so it listens only on this machine "
            f"({', '.join(LOOPBACK)}), not on {address or 'every address'}."
        )


def serve(host: str, port: int | None, open_browser: bool) -> None:
    """Run the app until it is stopped. With no `port`, take the first free one from 8501."""
    check_address(host)
    options = dict(_flattened(tomllib.loads((ROOT / ".streamlit" / "config.toml").read_text())))
    options |= {"server.address": host, "server.headless": not open_browser}
    sys.argv = [str(ROOT / "app.py")]
    import_module("app").app.run(config=options | ({"server.port": port} if port else {}))


def _flattened(table: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in table.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


@asynccontextmanager
async def lifespan(_: object) -> AsyncIterator[None]:
    """Runs before the first request, however the app was started."""
    address = st.get_option("server.address")
    try:
        check_address(address)
    except InputError as error:
        sys.exit(str(error))
    url = f"http://{f'[{address}]' if ':' in address else address}:{st.get_option('server.port')}"
    print(f"Posterior Passing is at {url} (Ctrl+C stops it).", flush=True)
    if not st.get_option("server.headless"):
        threading.Timer(0.3, webbrowser.open, [url]).start()
    yield


class LocalOnly:
    """Refuse requests that name another host or come from another site.

    That stops DNS rebinding, and answers before Streamlit would look up this machine's outside
    address to judge a foreign origin.
    """

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        if scope["type"] == "lifespan" or _is_local(Headers(scope=scope)):
            await self.app(scope, receive, send_with_headers)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close", "code": 1008})
        else:
            await PlainTextResponse("This app serves only its own machine.", 403)(
                scope, receive, send
            )


def _is_local(headers: Headers) -> bool:
    host, origin = headers.get("host", ""), headers.get("origin")
    try:
        same_site = origin is None or urlsplit(origin).netloc == host
        return same_site and urlsplit(f"//{host}").hostname in LOOPBACK
    except ValueError:
        return False


MIDDLEWARE = [Middleware(LocalOnly)]
