"""The app in real Chromium, on a real server."""

from db.changes import Settings
from ppcore import Model
from ppcore.examples import TRANSPLANT
from ppcore.jobs import jobs_folder
from ppcore.reported.entries import Entry
from ppcore.tables.studies import read_studies
from tests import live
from tests.crossed import both_within
from tests.data import csv_of
from tests.live import choose, click, fill, serving, settle


def answer(page):
    return page.locator(".st-key-answer").inner_text()


def test_register_enter_slide_and_restart(page, database_url, store):
    port = live.free_port()
    with serving(database_url, port=port) as url:
        page.goto(url)
        click(page, "Register a question")
        fill(page, {"Title": "Does it prevent rejection?"})
        choose(page, "How is the effect measured?", "Odds ratio")
        click(page, "Register, then add a study")
        for entry in TRANSPLANT.entries:
            labels = (
                "Treatment events",
                "Treatment group size",
                "Control events",
                "Control group size",
            )
            counts = dict(zip(labels, entry.results[0].values(), strict=True))
            fill(page, {"Label": entry.label, **counts})
            last = entry is TRANSPLANT.entries[-1]
            page.get_by_role("button", name="Add to the chain" if last else "Add, then").dblclick()
            settle(page)
        saved = answer(page)
        assert "After 6 studies, the average odds ratio is about 0.28" in saved
        drawn = page.locator("[data-testid=stVegaLiteChart]").first.screenshot()
        page.get_by_role("slider", name="Scale of the τ prior").press("End")
        page.wait_for_url("**tau=10*")
        settle(page)
        what_if, address = answer(page), page.url
        assert what_if != saved
        assert page.locator("[data-testid=stVegaLiteChart]").first.screenshot() != drawn
        page.goto("about:blank")
    with serving(database_url, port=port):
        page.goto(address)
        settle(page)
        assert answer(page) == what_if
        click(page, "Back to the saved chain")
        assert answer(page) == saved
        with page.expect_download() as download:
            click(page, "Table (Excel)")
    question = store.question(next(iter(store.titles())))
    assert question.version == 7
    exported = read_studies(download.value.path().read_bytes(), question.model.measure)
    assert exported == question.entries


def test_a_what_if_redraws_the_chart_in_place(page, database_url, store):
    question = store.register(Settings("T", Model.of("odds-ratio")), TRANSPLANT.entries)
    with serving(database_url) as url:
        page.goto(f"{url}/chain?q={question.id}")
        settle(page)
        chart = page.get_by_test_id("stVegaLiteChart").first
        chart.locator("svg").evaluate("drawing => drawing.id = 'first'")

        def ticks():
            return set(chart.locator(".role-axis-label").first.locator("text").all_text_contents())

        def table():
            with page.expect_download() as download:
                click(page, "Table (CSV)")
            return download.value.suggested_filename, download.value.path().read_bytes()

        narrow, saved = ticks(), table()
        assert "1" in narrow
        assert "Saved chain" not in chart.text_content()
        page.get_by_role("slider", name="Inflation, at every link").press("End")
        page.wait_for_url("**inflation=20*")
        settle(page)
        assert "Saved chain" in chart.text_content()
        assert ticks() != narrow
        assert all(now != before for now, before in zip(table(), saved, strict=True))
        click(page, "Back to the saved chain")
        assert (ticks(), "Saved chain" in chart.text_content()) == (narrow, False)
        assert chart.locator("svg").get_attribute("id") == "first"


def test_users_text_stays_text(page, database_url, store):
    text = "![x](/x.png) <b>b</b> **b** $x$ :red[r] :smile: www.example.org a@example.org -> `c`"
    entry = Entry(text, ({"estimate": "1", "se": "1"},), source=text, notes=text)
    question = store.register(Settings(text, Model.of("smd"), text, text), [entry])
    with serving(database_url) as url:
        for address in ("", "chain?weight.2=0.5&", "add_study?", "record?"):
            page.goto(f"{url}/{address}q={question.id}" if address else url)
            settle(page)
            main = page.get_by_test_id("stMain")
            assert text in main.inner_text().replace("\u2060", "")
            assert main.locator("img, b, code, .katex, a[href*=example]").count() == 0


def test_an_mcmc_fit_can_be_cancelled_and_survives_a_reload(page, database_url, store):
    question = store.register(Settings("Words", Model.of("odds-ratio")))
    file = {
        "name": "a.csv",
        "mimeType": "text/csv",
        "buffer": csv_of(both_within()),
    }
    with serving(database_url) as url:
        page.goto(f"{url}/add_study?q={question.id}")
        page.get_by_text("Participant data").click()
        settle(page)
        page.locator("input[type=file]").set_input_files(file)
        choose(page, "Outcome", "y")
        page.keyboard.press("Escape")
        page.get_by_text("Yes or no, or hits out of trials").click()
        choose(page, "Number of trials", "n")
        choose(page, "What is compared?", "a")
        choose(page, "Control level of “a”", "0")
        choose(page, "In interaction with", "b")
        choose(page, "Control level of “b”", "0")
        click(page, "Fit by MCMC")
        page.wait_for_url("**job=*")
        page.reload()
        page.get_by_text("You can leave or reload this page").wait_for()
        page.get_by_text("Divergences").wait_for(timeout=300_000)
        fill(page, {"Label": "Sampled"})
        click(page, "Add 1 study to the chain")
        assert "After 1 study" in answer(page)
        click(page, "See its data")
        click(page, "Check with MCMC")
        click(page, "Cancel")
        page.get_by_role("button", name="Check with MCMC").wait_for()
    assert not list(jobs_folder().glob("*/*.rows"))


def test_lock_add_amend_and_review(page, database_url, store, tmp_path):
    question = store.register(Settings("Rejection", Model.of("odds-ratio")), TRANSPLANT.entries[:5])

    def go(name):
        page.get_by_role("link", name=name).click()
        settle(page)

    def locked_prior():
        return page.get_by_text("The prior:").locator("..").inner_text()

    with serving(database_url) as url:
        page.goto(f"{url}/next_study?q={question.id}&section=Lock it")
        click(page, "Lock this prior")
        go("Add a study")
        fill(page, {"Label": "Gras 2008", "Treatment events": 0, "Treatment group size": 50})
        fill(page, {"Control events": 3, "Control group size": 34})
        choose(page, "Was it planned", "Yes. Locked")
        click(page, "Add to the chain")
        go("Review")
        before = locked_prior()
        assert page.get_by_text("nothing that it rests on").is_visible()
        go("Record")
        page.get_by_text("Correct it").click()
        fill(page, {"Treatment events": 40, "Reason": "misread"})
        click(page, "Save the correction")
        page.get_by_text("The chain is recomputed").wait_for()
        go("Review")
        assert (
            "Treatment events from 14 to 40"
            in page.get_by_text("Changed afterwards").locator("..").inner_text()
        )
        assert locked_prior() == before
        page.get_by_role("tab", name="Report and bundle").click()
        with page.expect_download() as download:
            click(page, "Report (HTML)")
    page.goto("about:blank")
    page.set_content(download.value.path().read_text(encoding="utf-8"))  # the server has stopped
    assert page.get_by_text("Treatment events from 14 to 40").count() == 3  # lock, flags, history
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 7


def test_figure_one_redraws_while_its_slider_is_held(page, database_url):
    with serving(database_url) as url:
        page.goto(f"{url}/learn?section=3. Draws into a prior")
        box = page.locator(".vega-bind input").bounding_box()
        page.mouse.move(box["x"] + 5, box["y"] + box["height"] / 2)
        page.mouse.down()
        page.mouse.move(box["x"] + box["width"], box["y"] + box["height"] / 2, steps=4)
        page.get_by_text("SD × 4, variance × 16").wait_for()
        assert page.get_by_text("27% below 0").is_visible()
