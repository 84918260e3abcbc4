"""What every request passes through."""

from urllib.parse import urlsplit

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from db.access import SignedIn
from db.accounts import Accounts
from ppcore.errors import InputError
from ui.serving import COOKIE, LOOPBACK, database, needs_sign_in

_HEADERS = {
    "Content-Security-Policy": "img-src 'self' data: blob:; connect-src 'self' data: blob:; "
    "frame-ancestors 'self'; form-action 'self'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_FROM_A_PROXY = ("forwarded", "via", "x-forwarded-for", "x-forwarded-host", "x-real-ip")


class Guard:
    """Refuse requests from other sites, strangers' uploads, and all but local ones without sign-in.

    That stops forged forms and DNS rebinding, and answers before Streamlit would look up this
    machine's outside address to judge a foreign origin.
    """

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        if scope["type"] == "lifespan" or await _is_allowed(HTTPConnection(scope)):
            await self.app(scope, receive, send_with_headers)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close", "code": 1008})
        else:
            advice = "" if needs_sign_in() else " To serve other machines, start with --sign-in."
            refusal = PlainTextResponse(f"This request is not allowed.{advice}", 403)
            await refusal(scope, receive, send)


async def _is_allowed(request: HTTPConnection) -> bool:
    host, origin = request.headers.get("host", ""), request.headers.get("origin")
    try:
        if origin is not None and urlsplit(origin).netloc != host:
            return False
        if not needs_sign_in():
            is_proxied = any(name in request.headers for name in _FROM_A_PROXY)
            return urlsplit(f"//{host}").hostname in LOOPBACK and not is_proxied
        if "/_stcore/upload_file" in request.scope["path"]:
            visitor = SignedIn(request.cookies.get(COOKIE, ""))
            await run_in_threadpool(Accounts(database()).user, visitor)
    except (ValueError, InputError):
        return False
    return True
