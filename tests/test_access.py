"""Every operation and every page, tried by every kind of visitor."""

import inspect

import pytest

from db import changes
from db.access import REVIEW, AccessError, Guest, Role
from db.bundle import read_bundle
from db.sharing import Sharing
from db.store import Store
from tests.driver import App
from tests.lab import SETTINGS, TYPED, Lab, entry
from tests.support import ROOT
from ui.serving import SIGN_IN_VARIABLE
from ui.widgets import door, session

pytestmark = pytest.mark.usefixtures("cheap_hashes")

OWNER = {"owner"}
EDITORS = OWNER | {"editor"}
MEMBERS = EDITORS | {"viewer"}
ACCOUNTS = MEMBERS | {"admin", "outsider"}
GUESTS = {"reviewer", "student"}
EVERYONE = sorted(ACCOUNTS | GUESTS | {"stranger", "removed"})
RESULT = {"estimate": "0.7", "se": "0.2"}
BUNDLE = read_bundle((ROOT / "tests" / "stored" / "bundle-1.json").read_bytes())

# The method, who may call it, and its arguments for a lab and one of its questions.
OPERATIONS = [
    (Store.titles, ACCOUNTS, None),
    (Store.register, ACCOUNTS, lambda lab, q: [SETTINGS]),
    (Store.import_bundle, ACCOUNTS, lambda lab, q: [BUNDLE]),
    (Store.role, MEMBERS | GUESTS, lambda lab, q: [q.id]),
    (Store.question, MEMBERS | GUESTS, lambda lab, q: [q.id]),
    (Store.require, EDITORS, lambda lab, q: [q.id, Role.EDITOR]),
    (Store.add_studies, EDITORS, lambda lab, q: [q.id, [entry("New", "0.9")], True]),
    (Store.add_for_class, {"student"}, lambda lab, q: [q.id, "Team", RESULT, "token"]),
    (Store.packed_rows, EDITORS, lambda lab, q: [q]),
    (Store.rows, EDITORS, lambda lab, q: [q.id, 3]),
    (Store.lock_prior, EDITORS, lambda lab, q: [q, 1.0, 0.0, "Locked"]),
    (Store.change, EDITORS, lambda lab, q: [q, [changes.amend(2, entry(f"V{q.version}"))], "why"]),
    (Store.change, OWNER, lambda lab, q: [q, [changes.erase_rows(3)], "why"]),
    (Store.archive, OWNER, lambda lab, q: [q.id, False]),
    (Sharing.members, OWNER, lambda lab, q: [q.id]),
    (Sharing.links, OWNER, lambda lab, q: [q.id, REVIEW]),
    (Sharing.set_role, OWNER, lambda lab, q: [q.id, lab.ids["viewer"], Role.VIEWER]),
    (Sharing.review_link, OWNER, lambda lab, q: [q.id, 1, False]),
    (Sharing.class_link, OWNER, lambda lab, q: [q.id, 0.0]),
    (Sharing.own_link, GUESTS, None),
    (Sharing.own_study, GUESTS, lambda lab, q: ["token"]),
    (Sharing.close, OWNER, lambda lab, q: [lab.review._replace(question_id=q.id)]),
]  # fmt: skip


def allowed(lab, method, arguments, question_id, names):
    succeeded = set()
    for name in names:
        before = lab.store("owner").question(question_id)
        caller = lab.store(name) if method in vars(Store).values() else lab.sharing(name)
        try:
            method(caller, *(arguments(lab, before) if arguments else ()))
            succeeded.add(name)
        except AccessError:
            assert lab.store("owner").question(question_id).version == before.version
    return succeeded


def test_no_operation_is_left_out():
    public = {
        method
        for kind in (Store, Sharing)
        for name, method in inspect.getmembers(kind, inspect.isfunction)
        if not name.startswith("_")
    }
    assert public == {method for method, _, _ in OPERATIONS} | {Store.saved_with, Store.delete}


def test_each_operation_is_open_to_its_roles_alone(either_url):
    lab = Lab(either_url)
    others = [name for name in EVERYONE if name != "owner"]
    for method, expected, arguments in OPERATIONS:
        if arguments and expected not in (ACCOUNTS, GUESTS):
            assert not allowed(lab, method, arguments, lab.secret.id, others), method
        assert allowed(lab, method, arguments, lab.question.id, EVERYONE) == expected, method


def test_lists_and_tokens_reveal_no_other_question(either_url):
    lab = Lab(either_url)
    lab.store("owner").add_studies(lab.secret.id, [entry("More", "1")], token="same")
    assert lab.store("editor").saved_with("same") is None
    assert list(lab.store("viewer").titles().values()) == ["Shared question"]
    assert lab.store("admin").titles() == lab.store("outsider").titles() == {}


def test_a_review_link_is_pinned_blinded_and_revocable(either_url):
    lab = Lab(either_url)
    later = lab.store("editor").add_studies(lab.question.id, [entry("Later", "1")])
    assert [event.author for event in later.events] == ["owner"] * 3 + ["editor"]
    seen = lab.store("reviewer").question(later.id)
    assert seen.fingerprint == lab.question.fingerprint
    assert not any(word in repr(seen.events) for word in ("Private note", "owner"))
    lab.sharing("owner").close(lab.review)
    with pytest.raises(AccessError, match="closed"):
        lab.store("reviewer").question(later.id)


def test_a_question_from_a_laptop_falls_to_the_administrator(store, database_url):
    question = store.register(SETTINGS, [entry("From the laptop")])
    lab = Lab(database_url)
    lab.sharing("admin").set_role(question.id, lab.ids["viewer"], Role.OWNER)
    assert lab.store("viewer").question(question.id).events == question.events
    assert question.id not in lab.store("admin").titles()


@pytest.fixture
def lab(database_url, monkeypatch):
    monkeypatch.setenv(SIGN_IN_VARIABLE, "1")
    return Lab(database_url)


@pytest.fixture
def visit(lab, monkeypatch):
    def open_as(name, page, **address):
        visitor = lab.visitors[name]
        is_guest = isinstance(visitor, Guest)
        monkeypatch.setattr(session, "_cookie", lambda: "" if is_guest else visitor.token)
        return App(page, **address, **({"key": visitor.key} if is_guest else {}))

    return open_as


PAGES = {
    "questions": MEMBERS,
    "chain": MEMBERS,
    "checks": MEMBERS,
    "next_study": MEMBERS,
    "record": MEMBERS,
    "add_study": EDITORS,
    "study_data": EDITORS,
    "review": MEMBERS | {"reviewer"},
    "classroom": OWNER | {"student"},
    "new_question": ACCOUNTS,
    "simulation": ACCOUNTS,
    "account": ACCOUNTS,
    "learn": set(EVERYONE) - GUESTS,
}


def test_no_page_is_left_out():
    assert set(PAGES) == {file.stem for file in (ROOT / "pages").glob("*.py")}


@pytest.mark.parametrize("page", PAGES)
def test_each_page_is_open_to_its_roles_alone(lab, visit, page):
    opened = set()
    for name in EVERYONE:
        app = visit(name, page, q=lab.question.id, study="3")
        sees_it = "Shared question" in app.text
        assert not sees_it or name in MEMBERS | GUESTS
        refused = app.test.error or "Sign in to see" in app.text
        if not refused and (sees_it or page != "questions"):
            opened.add(name)
        if name != "owner":
            app.go(page, **app.test.query_params | {"q": lab.secret.id, "study": "2"})
            assert "Secret" not in app.text
            assert "Hush" not in app.text
    assert opened == PAGES[page]


@pytest.mark.parametrize("how", ["demoted", "removed", "signed out"])
def test_a_button_left_open_does_nothing_once_access_has_gone(lab, visit, how):
    app = visit("editor", "add_study", q=lab.question.id)
    app.set(TYPED)
    if how == "demoted":
        lab.sharing("owner").set_role(lab.question.id, lab.ids["editor"], Role.VIEWER)
    elif how == "removed":
        lab.accounts.remove(lab.visitors["admin"], lab.ids["editor"])
    else:
        lab.accounts.sign_out(lab.visitors["editor"].token)
    app.click("Add to the chain")
    assert lab.store("owner").question(lab.question.id).version == lab.question.version


def test_a_closed_class_takes_no_more(lab, visit):
    app = visit("student", "classroom").set({"Your name or team": "Blue"}).click("Add my study")
    app.click("Add another").set({"Your name or team": "Late"})
    visit("owner", "classroom", q=lab.question.id).click("Close the class")
    assert "closed" in app.click("Add my study").text
    question = lab.store("owner").question(lab.question.id)
    assert (question.entries[-1].label, question.events[-1].author) == ("Blue", "a student")


def test_a_fresh_copy_is_empty_and_hides_a_truth_of_its_own(lab, visit):
    app = visit("owner", "classroom", q=lab.question.id).set({"Reveal the true effect": True})
    app.click("Start a fresh copy").run().test.text_input[0].set_value("0.9")
    assert not app.click("Open the class").test.header
    (copy,) = lab.store("owner").titles("(again)")
    assert not lab.store("owner").question(copy).studies
    assert not lab.sharing("owner").links(lab.question.id, "class")
    assert [link.truth for link in lab.sharing("owner").links(copy, "class")] == [0.9]


def test_a_student_is_told_what_became_of_their_own_study(lab, visit):
    first, second = (
        visit("student", "classroom").set({"Your name or team": "Twins"}).click("Add my study")
        for _ in range(2)
    )
    assert "as number 4" in second.text
    question = lab.store("owner").question(lab.question.id)
    lab.store("owner").change(question, [changes.exclude(question.included[2].id)], "A slip")
    reloaded = App("classroom", **first.test.query_params)
    for app in (first.run(), reloaded):
        assert ("was excluded" in app.text, "in the chain" in app.text) == (True, False)
    assert "By itself" in reloaded.text
    assert "as number 3" in second.run().text


def test_an_administrator_resets_a_password_and_withdraws_a_link(lab, visit):
    app = visit("admin", "account").set({"Who is it for?": "*Dana*"}).click("Make the link")
    assert "Invitation for *Dana*, until" in app.text
    assert "Invitation for" not in app.click("Withdraw").text
    token = app.click("Make a reset link").test.code[0].value.split("token=")[1]
    assert lab.accounts.invited_name(token) == "editor"
    assert "Password reset for editor" in app.text


def test_a_heavy_user_waits_and_others_do_not(lab, visit):
    door._debt(lab.ids["editor"], door.BURST_SECONDS + 60)
    assert "large share" in visit("editor", "chain", q=lab.question.id).text
    assert not visit("viewer", "chain", q=lab.question.id).test.error
    door._debt(lab.review.key, door.BURST_SECONDS + 60)
    assert "large share" in visit("reviewer", "review").text


def test_a_viewer_is_offered_only_what_they_can_do(lab, visit):
    for page, tabs in (
        ("record", ["Studies", "History"]),
        ("next_study", ["Plan the sample", "Use it in your analysis"]),
    ):
        assert [tab.label for tab in visit("viewer", page, q=lab.question.id).test.tabs] == tabs
    erasing = [
        "Erase these rows"
        in [
            each.label
            for each in visit(name, "study_data", q=lab.question.id, study="3").test.expander
        ]
        for name in ("editor", "owner")
    ]
    assert erasing == [False, True]


def test_a_closed_class_stays_on_the_projector(lab, visit):
    app = visit("owner", "classroom", q=lab.question.id).click("Close the class")
    assert not app.test.text_input  # which would hold the truth
    assert not app.test.header
    assert "After 2 studies" in app.set({"Reveal the true effect": True}).text
    assert app.test.header[0].value == "The true standardised difference is 0.4"
    assert not app.click("Open it again").test.header
    assert lab.sharing("owner").links(lab.question.id, "class")[0].truth == 0.4


def test_a_students_slip_needs_a_second_look(lab, visit):
    app = visit("student", "classroom").set({"I have a result of my own to type": True})
    app.set({"What do you have?": "An estimate with an SE or variance"})
    app.set({"Standardised difference": "42", "Standard error": "0.3"})
    assert "far beyond any usual effect" in app.text
    assert "typing error" in app.set({"Standardised difference": "4.2"}).text
    app.set({"Standardised difference": "0.42", "Your name or team": "Red"}).click("Add my study")
    assert "0.42 [−0.17, 1.01]" in app.text
