"""A cookie that tells one browser from another, so that each finds only its own drafts."""

import secrets

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

BROWSER_COOKIE = "ppass_browser"


class BrowserMark:
    """Give the cookie with the first page. It grants nothing, and ends with the browser."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_cookie(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                if headers.get("content-type", "").startswith("text/html"):
                    secure = "; Secure" if scope["scheme"] == "https" else ""
                    cookie = f"{BROWSER_COOKIE}={secrets.token_hex(16)}"
                    headers.append(
                        "set-cookie", f"{cookie}; Path=/; HttpOnly; SameSite=Lax{secure}"
                    )
            await send(message)

        is_new = scope["type"] == "http" and BROWSER_COOKIE not in HTTPConnection(scope).cookies
        await self.app(scope, receive, send_with_cookie if is_new else send)
