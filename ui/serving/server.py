"""Start the server."""

import sys
import threading
import tomllib
import webbrowser
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from typing import Any

import streamlit as st
from threadpoolctl import threadpool_limits

from db.accounts import Accounts
from ui.serving import ROOT, database, needs_sign_in


def serve(app: st.App, host: str, port: int | None, open_browser: bool) -> None:
    """Run the app until it is stopped. With no `port`, take the first free one from 8501."""
    options = dict(_flattened(tomllib.loads((ROOT / ".streamlit" / "config.toml").read_text())))
    options |= {"server.address": host, "server.headless": not open_browser}
    sys.argv = [str(ROOT / "app.py")]
    app.run(config=options | ({"server.port": port} if port else {}))


def _flattened(table: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in table.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


@asynccontextmanager
async def lifespan(_: object) -> AsyncIterator[None]:
    """Runs before the first request, however the app was started."""
    # Our matrices are small. More threads would only spin, on the core that draws or serves.
    threadpool_limits(1)
    address = st.get_option("server.address") or "0.0.0.0"
    host = {"0.0.0.0": "localhost", "::": "localhost"}.get(address, address)
    url = f"http://{f'[{host}]' if ':' in host else host}:{st.get_option('server.port')}"
    print(f"Posterior Passing is at {url} (Ctrl+C stops it).", flush=True)
    if needs_sign_in() and (token := Accounts(database()).first_invitation()):
        print(f"Create the administrator at {url}/account/join?token={token}", flush=True)
    if not st.get_option("server.headless"):
        threading.Timer(0.3, webbrowser.open, [url]).start()
    yield
