"""Every screen fits a phone, works from the keyboard, and has its charts' numbers within reach."""

import pytest
from playwright.sync_api import expect

from tests import layout
from tests.live import choose, click, fill, serving, settle

PRINTED_BESIDE = {"?": 1, "learn?section=1. The urn&pebbles=bby-yb": 1}  # a thumbnail; a table
FOCUSED = """() => {
    const at = document.activeElement;
    const own = at.matches('a, button, summary, [role=tab]') ? at.innerText : '';
    return [at.ariaLabel, at.labels?.[0]?.innerText, own].join(' ');
}"""


def tab_to(page, name):
    for _ in range(120):
        page.keyboard.press("Tab")
        if name in (focused := page.evaluate(FOCUSED)) and "Help for" not in focused:
            return
    pytest.fail(f"Tab never reaches '{name}'")


def press(page, name, *keys):
    tab_to(page, name)
    for key in keys:
        page.keyboard.press(key)
    settle(page)


def type_in(page, values):
    for name, text in values.items():
        tab_to(page, name)
        page.keyboard.type(text)
        page.keyboard.press("Enter")
        settle(page)


def test_a_newcomer_needs_only_the_keyboard(page, database_url):
    answer = page.locator(".st-key-answer")
    with serving(database_url) as url:
        page.goto(url)
        settle(page)
        press(page, "Open this example", "Enter")
        assert "After 6 studies" in (saved := answer.inner_text())
        press(page, "Show the numbers", "Enter")
        assert "at most 0.59" in page.locator("[role=grid]").text_content()
        press(page, "Scale of the τ prior", "End")
        assert answer.inner_text() != saved
        press(page, "Questions", "Enter")
        press(page, "Register a question", "Enter")
        type_in(page, {"Title": "Mine", "How is the effect measured?": "Correlation"})
        press(page, "Register, then add a study", "Enter")
        type_in(page, {"Label": "Ours", "Correlation r": "0.3", "Sample size": "80"})
        press(page, "Add to the chain", "Enter")
        assert "After 1 study" in answer.inner_text()
        press(page, "Record", "Enter")
        press(page, "Correct it", "Enter")
        type_in(page, {"Sample size": "90", "Reason": "miscounted"})
        press(page, "Save the correction", "Enter")
        press(page, "Next study", "Enter")
        press(page, "Plan the sample", "ArrowRight", "ArrowRight", "Enter")
        press(page, "Lock this prior", "Enter")
        assert "as version 4 of the record" in page.get_by_test_id("stCode").inner_text()


def test_a_newcomer_on_a_phone_is_never_left_looking_at_the_wrong_place(new_page, database_url):
    page = new_page(390)
    with serving(database_url) as url:
        page.goto(url)
        click(page, "Register a question")
        fill(page, {"Title": "Mine"})
        choose(page, "How is the effect measured?", "Correlation")
        click(page, "Register, then add a study")
        page.set_viewport_size({"width": 390, "height": 600})
        for label, r in (("First", 0.5), ("Second", 0.3)):
            fill(page, {"Label": label, "Correlation r": r, "Sample size": 40})
            explained = page.get_by_text("doubting large effects").count()
            assert explained == (label == "First")  # why the average is not the study's own result
            click(page, "Add, then enter another")
            expect(page.get_by_role("heading", name="Add a study")).to_be_in_viewport()
        page.get_by_test_id("stExpandSidebarButton").click()
        page.get_by_role("link", name="Chain").click()
        expect(page.get_by_test_id("stSidebar")).to_have_attribute("data-collapsed", "true")
        page.get_by_text("After 2 studies").wait_for()
        page.goto(f"{url}/next_study?section=Lock it")
        click(page, "Lock this prior")
        expect(page.get_by_text("Paste this into your preregistration")).to_be_in_viewport()


def test_charts_follow_a_window_that_is_narrowed(page, database_url, store):
    question = layout.awkward_question(store, 6)
    with serving(database_url) as url:
        for screen in ("chain?", "checks?section=Other choices&choice=Priors&"):
            page.goto(f"{url}/{screen}q={question.id}")
            assert (layout.faults_at(page, 1300), layout.faults_at(page, 390)) == ([], [])


@pytest.mark.parametrize("part", ["question", "app"])
def test_nothing_is_clipped_and_every_chart_has_its_numbers(page, database_url, store, part):
    screens = layout.screens(layout.awkward_question(store, 12))
    faults = {}
    with serving(database_url) as url:
        for screen in screens if part == "question" else layout.OF_THE_APP:
            page.goto(f"{url}/{screen}")
            faults[screen] = layout.faults_at(page, 390)
            folds = page.get_by_text("Show the numbers").all()
            for fold in folds:
                fold.click()
                settle(page)
            assert page.get_by_test_id("stDataFrame").count() >= len(folds), screen
            assert "Something went wrong" not in page.inner_text("body"), screen
            charts = page.get_by_test_id("stVegaLiteChart").count()
            labelled = page.locator("svg.marks", has_text="[").count()
            assert charts == len(folds) + labelled + PRINTED_BESIDE.get(screen, 0), screen
    assert {screen: found for screen, found in faults.items() if found} == {}
