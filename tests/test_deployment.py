"""A server as a lab would run it, in Chromium: HTTPS, and two app processes on one PostgreSQL."""

import sys
import time
from contextlib import ExitStack
from types import SimpleNamespace
from urllib.parse import parse_qs, quote, urlsplit

import pytest
from playwright.sync_api import expect
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg

from db.access import Role
from db.changes import Settings
from ppcore import Model
from tests import proxy
from tests.lab import PASSWORD, SETTINGS, Lab, entry
from tests.live import SIGN_IN, click, fill, serving, settle
from tests.support import need
from ui.serving import COOKIE, SIGN_IN_VARIABLE

SESSION_SECONDS = 1
FORGETFUL = [sys.executable, "-m", "streamlit", "run", "app.py", "--server.port", "{port}"]
FORGETFUL += ["--server.disconnectedSessionTTL", SESSION_SECONDS]
PATIENCE = 30_000


@pytest.fixture(scope="module")
def site(postgresql, tmp_path_factory):
    """`url` reaches one process through the proxy, and `second` is the other."""
    need(proxy.CADDY, "Caddy")
    lab, folder = Lab(database := postgresql.new_database()), tmp_path_factory.mktemp("site")
    with pytest.MonkeyPatch.context() as patch, ExitStack() as running:
        patch.setenv(SIGN_IN_VARIABLE, "1")
        patch.setenv("PPASS_JOBS", str(folder / "jobs"))
        first, second = (running.enter_context(serving(database, c)) for c in (FORGETFUL, SIGN_IN))
        patch.undo()
        (front := proxy.Proxy(first, folder)).start()
        running.callback(front.stop)
        yield SimpleNamespace(lab=lab, proxy=front, url=front.url, second=second)


@pytest.fixture
def visit(site, browser):
    """Open an address in a browser of its own, signed in as somebody or not at all."""
    pages = []

    def open_as(name, address, width=1300, height=1000):
        page = browser.new_page(
            viewport={"width": width, "height": height}, ignore_https_errors=True
        )
        pages.append(page)
        if name:
            token = site.lab.visitors[name].token
            page.context.add_cookies([{"name": COOKIE, "value": token, "url": site.second}])
        page.goto(address if "://" in address else site.url + address)
        return page

    yield open_as
    for page in pages:
        page.close()


def sees(page, text):
    expect(page.get_by_text(text).first).to_be_visible(timeout=PATIENCE)


def submit(page, button, values):
    for name, value in values.items():
        page.locator(f"input[name={name}]").fill(value)
    page.get_by_role("button", name=button).click()


def test_signing_in_over_https_keeps_the_address_and_changes_a_password(site, visit):
    asked = f"/record?q={site.lab.question.id}&section=History"
    page = visit(None, asked)
    page.get_by_role("link", name="Sign in").click()
    submit(page, "Sign in", {"name": "viewer", "password": "a slip"})
    sees(page, "do not match")
    submit(page, "Sign in", {"password": PASSWORD})
    sees(page, "Shared question")
    assert page.url == site.url + asked
    cookie = next(each for each in page.context.cookies() if each["name"] == COOKIE)
    assert (cookie["secure"], cookie["httpOnly"]) == (True, True)
    page.get_by_role("link", name="Account").click()
    click(page, "Sign out, or change your password")
    page.get_by_role("link", name="Change your password").click()
    submit(page, "Change your password", {"current": "a slip", "password": PASSWORD * 2})
    sees(page, "not your current password")
    submit(page, "Change your password", {"current": PASSWORD, "password": PASSWORD * 2})
    sees(page, "Your password is changed")
    for elsewhere in ("//elsewhere.invalid", "/\\elsewhere.invalid", "https://elsewhere.invalid"):
        answer = page.request.post(
            f"{site.url}/account/sign-in?next={quote(elsewhere)}",
            form={"name": "viewer", "password": PASSWORD * 2},
            max_redirects=0,
        )
        assert answer.headers["location"] == "/"


def test_an_open_page_downloads_nothing_once_its_link_is_revoked(site, visit):
    lab = site.lab
    link = lab.sharing("owner").review_link(lab.question.id, lab.question.version, False)
    page = visit(None, f"/review?key={link.key}&section=Report and bundle")
    with page.expect_download():
        click(page, "Bundle (JSON)")
    page.get_by_text("The report's charts").click()
    lab.sharing("owner").close(link)
    files = []
    page.on("download", lambda file: files.append(file))
    for failures, name in enumerate(("Bundle (JSON)", "Report (HTML)", "SVG"), 1):
        page.get_by_role("button", name=name).click()
        expect(page.get_by_text("Failed to generate")).to_have_count(failures, timeout=PATIENCE)
    assert not files
    message = page.get_by_text("Failed to generate").last
    assert "Reload the page" in message.evaluate("at => getComputedStyle(at, '::after').content")
    page.reload()
    sees(page, "has been closed")


def test_two_processes_edit_one_study_and_neither_edit_is_lost_unseen(site, visit):
    lab = site.lab
    question = lab.store("owner").register(SETTINGS, [entry("Disputed")])
    lab.sharing("owner").set_role(question.id, lab.ids["editor"], Role.EDITOR)
    owner, editor = pages = [
        visit(name, f"{url}/record?q={question.id}")
        for name, url in (("owner", site.url), ("editor", site.second))
    ]
    for page, se in zip(pages, ("0.2", "0.4"), strict=True):
        page.get_by_text("Correct it").click()
        fill(page, {"Standard error": se, "Reason": "Misread"})
    click(owner, "Save the correction")
    click(editor, "Save the correction")
    sees(editor, "owner changed the same thing")
    assert lab.store("owner").question(question.id).entries[0].results[0]["se"] == "0.2"
    click(editor, "Save the correction")
    after = lab.store("owner").question(question.id)
    assert [event.author for event in after.events[2:]] == ["owner", "editor"]
    assert after.entries[0].results[0]["se"] == "0.4"


def test_a_page_carries_on_after_its_session_has_expired(site, visit):
    question, sessions = site.lab.store("owner").register(SETTINGS, [entry("Before")]), set()

    def note(frame):
        sessions.add(ForwardMsg.FromString(frame).new_session.initialize.session_id)

    page = visit("owner", "/_stcore/health")
    page.on("websocket", lambda socket: socket.on("framereceived", note))
    page.goto(f"{site.url}/next_study?q={question.id}&section=Lock it")
    settle(page)
    site.proxy.stop()
    site.lab.store("owner").add_studies(question.id, [entry("Meanwhile", "0.5")])
    time.sleep(SESSION_SECONDS + 0.5)
    site.proxy.start()
    sees(page, "through 2 studies")
    click(page, "Lock this prior")
    assert len(sessions - {""}) == 2
    after = site.lab.store("owner").question(question.id)
    assert (list(after.locks), after.events[-1].author) == ([4], "owner")


def test_the_projector_holds_a_full_room(site, visit):
    lab = site.lab
    question = lab.store("owner").register(Settings("A full room", Model.of("smd")))
    lab.sharing("owner").class_link(question.id, 0.3)
    page = visit("owner", f"/classroom?q={question.id}", 1280, 720)
    page.get_by_text("Reveal the true effect").click()
    for count in (8, 24, 200):
        have = len(lab.store("owner").question(question.id).studies)
        teams = [entry(f"Team {n}", f"{n % 7 / 10}") for n in range(have, count)]
        lab.store("owner").add_studies(question.id, teams, True)
        sees(page, f"After {count} studies")
        page.get_by_test_id("stMain").evaluate("main => main.scrollTo(0, 0)")
        expect(page.get_by_test_id("stVegaLiteChart")).to_be_in_viewport(ratio=1, timeout=PATIENCE)
    expect(page.get_by_text("The true standardised difference")).to_be_in_viewport(ratio=1)


def test_figure_ones_slider_is_in_the_address(visit):
    page = visit(None, "/learn?section=3. Draws into a prior&widen=2")
    sees(page, "SD × 2, variance × 4")
    box = page.locator(".vega-bind input").bounding_box()
    middle = box["y"] + box["height"] / 2
    page.mouse.move(box["x"] + 5, middle)
    page.mouse.down()
    page.wait_for_url(lambda url: parse_qs(urlsplit(url).query)["widen"] == ["1"])
    settle(page)  # the page has run again, and the slider is still held
    page.mouse.move(box["x"] + box["width"], middle, steps=4)
    page.mouse.up()
    page.wait_for_url("**widen=4*")
    page.locator(".stVegaLiteChart svg.marks").click()
    settle(page)
    sees(page, "SD × 4, variance × 16")
    page.reload()
    sees(page, "SD × 4, variance × 16")
