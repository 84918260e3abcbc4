"""Nothing typed is lost, and nobody sees another's typing."""

from dataclasses import asdict

import pytest

from db import changes
from db.access import Local
from db.connection import Database
from db.sharing import Sharing
from db.store import Store
from ppcore.jobs import Job
from ppcore.participants.recipe import Factor, Recipe
from ppcore.simulation.setup import Setup
from tests.data import rows_of
from tests.driver import App
from tests.lab import DATA, SETTINGS, TYPED, Lab, entry
from tests.live import PPASS, choose, click, fill, serving, settle
from ui.serving import SIGN_IN_VARIABLE
from ui.widgets import session, unsaved
from ui.widgets.unsaved import File, Filling, Shelf


def in_browser(browser, page, **address):
    """Open a page in a new session, as a reload does."""
    app = App()
    app.test.session_state["browser"] = browser
    return app.go(page, **address)


def test_a_study_outlasts_its_page_and_its_session_and_is_saved_once(store):
    question = store.register(SETTINGS)
    first = in_browser("mine", "add_study", q=question.id).set(TYPED)
    assert first.go("questions").go("add_study", q=question.id).widget("Label").value == "Typed"
    assert in_browser("theirs", "add_study", q=question.id).widget("Label").value == ""
    in_browser("mine", "add_study", q=question.id).click("Add, then enter another")
    assert in_browser("mine", "add_study", q=question.id).widget("Label").value == ""
    first.set({"Label": "Second", "Standardised difference": "0.1"})  # another tab's save
    first.click("Add, then enter another")
    assert [each.label for each in store.question(question.id).entries] == ["Typed", "Second"]
    assert first.set({"Label": "Oops"}).click("Clear the form").widget("Label").value == ""


def test_people_who_share_a_browser_share_no_draft(database_url, monkeypatch, cheap_hashes):
    monkeypatch.setenv(SIGN_IN_VARIABLE, "1")
    lab = Lab(database_url)

    def form(name):
        monkeypatch.setattr(session, "_cookie", lambda: lab.visitors[name].token)
        return in_browser("shared", "new_question")

    form("owner").set({"Title": "Private"})
    assert [form(name).widget("Title").value for name in ("editor", "owner")] == ["", "Private"]


def test_unsaved_settings_are_kept_and_untouched_ones_follow_the_record(store):
    question = store.register(SETTINGS, [entry("A")])
    here = {"q": question.id, "section": "Settings"}

    def retitle_while_away(title):
        app.go("record", q=question.id)
        renamed = changes.change_settings(changes.Settings(title, SETTINGS.model))
        store.change(store.question(question.id), [renamed], "why")
        return app.go("record", **here).widget("Title").value

    app = App("record", **here)
    assert retitle_while_away("Theirs") == "Theirs"
    app.set({"Title": "Mine"})
    assert retitle_while_away("Theirs again") == "Mine"
    assert "changed the same thing" in app.set({"Reason": "r"}).click("Save the settings").text
    assert app.click("Discard these changes").widget("Title").value == "Theirs again"


def test_a_reason_outlasts_its_page_and_its_session(store):
    question = store.register(SETTINGS, [entry("A")])
    here = {"q": question.id, "section": "Settings"}
    app = in_browser("mine", "record", **here).set({"Reason": "A long story"})
    assert app.go("questions").go("record", **here).widget("Reason").value == "A long story"
    in_browser("mine", "record", **here).set({"Title": "New"}).click("Save the settings")
    assert store.question(question.id).events[-1].reason == "A long story"
    assert in_browser("mine", "record", **here).widget("Reason").value == ""


def test_the_grid_keeps_its_cells_through_a_new_column_and_a_reload(store):
    question = store.register(SETTINGS, [entry("A"), entry("B", "0.5", year=2000)])
    here = {"q": question.id, "section": "Characteristics"}
    app = in_browser("mine", "record", **here).set({"Columns to add": "lab"})
    app.edit(0, {0: {"about lab": "Oslo", "year": 1999}, 1: {"year": None}}).run()
    app.set({"Columns to add": "dose, lab"})
    in_browser("mine", "record", **here).set({"Reason": "r"}).click("Save the characteristics")
    saved = [(each.year, each.characteristics) for each in store.question(question.id).entries]
    assert saved == [(1999, {"lab": "Oslo"}), (None, {})]


def test_the_shelf_is_bounded_in_age_and_size(monkeypatch):
    monkeypatch.setattr(unsaved, "MOST_BYTES", 300_000)
    monkeypatch.setattr(unsaved, "MOST_BYTES_EACH", 150_000)
    now = [0.0]
    shelf = Shelf(lambda: now[0])
    for owner, size in (("a", 110_000), ("b", 110_000), ("c", 110_000), ("huge", 200_000)):
        shelf.put(Filling(owner, "form", files={"k": [File("id", "a.csv", bytes(size))]}))
    assert shelf.latest("a", "form") is None
    assert shelf.latest("c", "form").files
    assert not shelf.latest("huge", "form").files
    shelf.put(copy := (original := shelf.latest("c", "form")).continued())
    shelf.drop(copy)
    assert shelf.get("c", original.token) is None
    now[0] = unsaved.KEPT_HOURS * 3600 + 1
    assert shelf.latest("huge", "form") is None


def test_a_fit_is_found_again_by_its_owner_alone(store):
    question, other = store.register(SETTINGS), store.register(SETTINGS)
    recipe = Recipe(("y",), "normal", effect=(Factor("a"),)).as_json()
    for asked, owner in ((question, "local"), (other, "somebody else")):
        job = Job(asked.id[1:].ljust(32, "0"))  # queued, with no worker to start it
        job.folder.mkdir()
        (job.folder / "0.rows").write_bytes(rows_of(DATA, effect="a").packed)
        request = {"question": asked.id, "owner": owner, "labels": ["S"], "recipe": recipe}
        job.write("request.json", request)
    assert App("add_study", q=other.id).widget("What do you have?").value == "One result"
    app = App("add_study", q=question.id)
    assert "An MCMC fit that is not yet" in app.set({"What do you have?": "One result"}).text
    app.set({"What do you have?": "Participant data"}).click("Cancel")
    assert "Upload the study's data" in app.text


@pytest.mark.parametrize(("owner", "is_found"), [("local", True), ("somebody else", False)])
def test_a_simulation_is_found_again_by_its_owner_alone(owner, is_found):
    job = Job("0" * 32)  # queued, with no worker to start it
    job.folder.mkdir()
    job.write("request.json", {"simulation": asdict(Setup()), "owner": owner})
    app = App("simulation", section="The whole grid")
    assert ("Cancel" in [button.label for button in app.test.button]) is is_found


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("drafts")
    command = ["env", f"PPASS_JOBS={folder}", *PPASS]
    database = Database(url := f"sqlite:///{folder / 'record.db'}")
    with serving(url, command) as address:
        yield address, database, Store(database, "tester")
    database.engine.dispose()


def go(page, name):
    with page.expect_navigation():
        page.get_by_role("link", name=name).click()
    settle(page)


def test_an_upload_comes_back_and_back_and_see_why_land_well(page, served):
    url, _, store = served
    question = store.register(SETTINGS, [entry(f"S{k}", f"{k * k}") for k in range(3)])
    page.goto(f"{url}/add_study?q={question.id}")
    page.get_by_label("Label", exact=True).fill("Half done")
    go(page, "Record")  # straight from the box
    go(page, "Add a study")
    page.get_by_text("Participant data").click()
    settle(page)
    rows = "".join(f"{k},{'xz'[k % 2]},{k * 7 % 11}\n" for k in range(30))
    file = {"name": "a.csv", "mimeType": "text/csv", "buffer": f"id,arm,y\n{rows}".encode()}
    page.locator("input[type=file]").set_input_files(file)
    choose(page, "Outcome", "y")
    page.keyboard.press("Escape")
    choose(page, "What is compared?", "arm")
    choose(page, "Control level", "x")
    page.reload()
    page.get_by_text("Still reading a.csv").wait_for()
    click(page, "Add 1 study to the chain")
    assert store.question(question.id).entries[-1].label == "Half done"

    click(page, "See its data")
    data_page = page.url
    click(page, "Back to the chain")
    for address in (data_page, f"{url}/chain?q={question.id}"):
        page.go_back()
        settle(page)
        assert page.url == address
        assert "no such study" not in page.get_by_test_id("stMain").inner_text()

    go(page, "Checks")
    page.set_viewport_size({"width": 390, "height": 700})
    assert page.get_by_role("tablist").bounding_box()["y"] > 400
    click(page, "See why")
    page.wait_for_function("document.querySelector('.stTabs').getBoundingClientRect().y < 100")


def test_a_students_form_outlasts_its_session_and_is_theirs_alone(new_page, served):
    url, database, store = served
    question = store.register(SETTINGS)
    link = Sharing(database, Local("teacher")).class_link(question.id, 0.3)
    page, neighbour = new_page(390), new_page(390)
    # Reconnecting without naming the old session gets a new one, just as when it has expired.
    page.add_init_script(
        "window.sockets = []; window.WebSocket = class extends WebSocket {"
        "constructor(url, named) { super(url, named.slice(0, 2)); sockets.push(this); } }"
    )
    page.goto(f"{url}/classroom?key={link.key}")
    fill(page, {"Your name or team": "Blue"})
    page.get_by_text("I have a result of my own").click()
    choose(page, "What do you have?", "An estimate with an SE")
    fill(page, {"Standardised difference": "0.4", "Standard error": "0.2"})
    neighbour.goto(page.url)
    assert neighbour.get_by_label("Your name or team").input_value() == ""

    page.evaluate("sockets.at(-1).close()")
    page.wait_for_function("sockets.length > 1 && sockets.at(-1).readyState === 1")
    fill(page, {"Standard error": "0.25"})
    page.reload()
    click(page, "Add my study")
    (added,) = store.question(question.id).entries
    assert (added.label, added.results[0]["se"]) == ("Blue", "0.25")
