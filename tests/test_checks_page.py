"""The checks page, section by section."""

from dataclasses import replace

import pytest

from db import changes
from db.changes import Settings
from ppcore import Model
from ppcore.examples import BCG, TEACHERS, TRANSPLANT
from ppcore.reported.entries import Entry
from tests.driver import App

SECTIONS = ["Predictions", "P-values", "Classical view", "Publication bias"]
CHOICES = ["Passing", "Inflation", "Weight", "Priors", "Leave one out", "Subsets", "Bayes factors"]
ONE = [Entry("A", ({"estimate": "1", "se": "1"},))]
RATES = [Entry(f"R{k}", ({"events": str(k), "exposure": "9"},)) for k in range(4)]


@pytest.mark.parametrize(
    ("model", "entries"),
    [
        (Model.of("odds-ratio"), TRANSPLANT.entries),
        (Model.of("smd", rule="normal", inflation=1.5), TEACHERS.entries),
        (Model.of("smd", prior="flat"), ONE),
        (Model.of("rate", rule="gamma", prior="gamma(1, 1)"), RATES),
    ],
    ids=["curves", "compounding", "one", "rates"],
)
def test_every_section_shows_a_picture_or_says_why_not(store, model, entries):
    question = store.register(Settings("T", model), entries)
    views = [{"section": s} for s in SECTIONS] + [
        {"section": "Other choices", "choice": c} for c in CHOICES
    ]
    for address in views:
        app = App("checks", q=question.id, **address)
        assert app.test.get("vega_lite_chart") or app.test.info or app.test.error, address
        assert not app.test.error or len(entries) < 6, app.text


def test_an_empty_chain_has_nothing_to_check(store):
    assert (
        "nothing to check"
        in App("checks", q=store.register(Settings("T", Model.of("smd"))).id).text
    )


def test_a_serious_finding_is_beside_the_headline_and_leads_to_its_picture(store):
    question = store.register(
        Settings("T", Model.of("risk-ratio", rule="common-effect")), BCG.entries
    )
    app = App("chain", q=question.id)
    assert "assumes one shared effect" in app.text
    app.widget("See why", 1).click()
    assert "Q = 152.2" in app.run().text
    assert "The chain itself does not" in app.text


def test_the_p_value_widgets(store):
    entries = [replace(entry, exact=False) for entry in TRANSPLANT.entries]
    app = App(
        "checks",
        q=store.register(Settings("T", Model.of("odds-ratio")), entries).id,
        section="P-values",
    )
    app.set({"The null says that": "tau"})
    assert "cannot test τ = 0" in app.text
    assert "The one-sided p-value is 0.2" in app.text
    assert "for a statistic of 6.9109" in app.text


def test_subsets_and_exclusions(store):
    entries = [
        replace(e, tags=("randomised",) * (i in (0, 4))) for i, e in enumerate(TRANSPLANT.entries)
    ]
    question = store.register(Settings("T", Model.of("odds-ratio")), entries)
    store.change(question, [changes.exclude(3)], "why")
    text = App("checks", q=question.id, section="Other choices", choice="Subsets").text
    assert "Restoring the excluded studies moves the average" in text
    assert "The conclusion does not change" in text
    assert "no verdict" in App("checks", q=question.id, section="Publication bias").text
