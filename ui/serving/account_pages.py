"""Plain forms that set and clear the session cookie, which a Streamlit page cannot do."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

import jinja2
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Route

from db.access import SignedIn
from db.accounts import SESSION_DAYS, SHORTEST_PASSWORD, Accounts
from ppcore.errors import InputError
from ui.serving import COOKIE, database, needs_sign_in

_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True
)
_LONGEST_FORM = 10_000
_OWN_PAGE = re.compile(r"/[a-z_]*(\?[!-~]*)?")  # so that no link can send a visitor elsewhere


def _form(action: str, problem: str = "", **values: object) -> Response:
    page = _TEMPLATES.get_template("account.html").render(
        action=action, problem=problem, shortest=SHORTEST_PASSWORD, **values
    )
    return HTMLResponse(page, 400 if problem else 200, {"Cache-Control": "no-store"})


def _enter(request: Request, token: str, page: str = "/") -> Response:
    """Go to a page of the app with a session, or with none if `token` is empty."""
    response = RedirectResponse(page if _OWN_PAGE.fullmatch(page) else "/", 303)
    secure = request.headers.get("origin", "").startswith("https:") or request.url.scheme == "https"
    response.set_cookie(
        COOKIE,
        token,
        SESSION_DAYS * 86_400 * bool(token),
        secure=secure,
        httponly=True,
        samesite="lax",
    )
    return response


def _sign_in(request: Request, form: dict[str, str] | None) -> Response:
    if form is None:
        return _form("Sign in")
    name = form.get("name", "")
    try:
        token = Accounts(database()).sign_in(name, form.get("password", ""), _address(request))
    except InputError as error:
        return _form("Sign in", str(error), name=name)
    return _enter(request, token, request.query_params.get("next", "/"))


def _change_password(request: Request, form: dict[str, str] | None) -> Response:
    accounts, visitor = Accounts(database()), SignedIn(request.cookies.get(COOKIE, ""))
    try:
        user = accounts.user(visitor)
    except InputError:
        return RedirectResponse("/account", 303)
    shown = partial(
        _form, "Change your password", name=user and user.name, new=True, fixed=True, current=True
    )
    if form is None:
        return shown()
    try:
        token = accounts.change_password(
            visitor, form.get("current", ""), form.get("password", ""), _address(request)
        )
    except InputError as error:
        return shown(str(error))
    return _enter(request, token, "/account?password=changed")


def _address(request: Request) -> str:
    return request.client.host if request.client else ""


def _join(request: Request, form: dict[str, str] | None) -> Response:
    accounts, token = Accounts(database()), request.query_params.get("token", "")
    try:
        known = accounts.invited_name(token)
    except InputError as error:
        return _form("", str(error))
    action, name = (
        "Set a new password" if known else "Create your account",
        known or (form or {}).get("name", ""),
    )
    try:
        if form is not None:
            return _enter(request, accounts.accept(token, name, form.get("password", "")))
        return _form(action, name=name, new=True, fixed=known)
    except InputError as error:
        return _form(action, str(error), name=name, new=True, fixed=known)


def _sign_out(request: Request, form: dict[str, str] | None) -> Response:
    if form is None:
        return _form("Sign out", bare=True)
    try:
        Accounts(database()).sign_out(request.cookies.get(COOKIE, ""))
    except InputError as error:
        return _form("Sign out", str(error), bare=True)
    return _enter(request, "")


def _route(name: str, page: Callable[[Request, dict[str, str] | None], Response]) -> Route:
    async def respond(request: Request) -> Response:
        if not needs_sign_in():
            return RedirectResponse("/", 303)
        form = None
        if request.method == "POST":
            async with request.form(max_files=0) as sent:
                form = {name: str(value) for name, value in sent.items()}
        return await run_in_threadpool(page, request, form)

    return Route(f"/account/{name}", respond, methods=["GET", "POST"], max_body_size=_LONGEST_FORM)


ROUTES = [
    _route("sign-in", _sign_in),
    _route("join", _join),
    _route("password", _change_password),
    _route("sign-out", _sign_out),
]
