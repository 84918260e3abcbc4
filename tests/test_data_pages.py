"""Adding participant data through the page, and the page of a study's data."""

import numpy as np
import pytest

from db.changes import Settings
from ppcore import Model, replay
from tests.data import csv_of
from tests.driver import App
from tests.support import shared_data


def opened(question):
    return App("add_study", q=question.id).set({"What do you have?": "Participant data"})


def trial_file(seed):
    rng = np.random.default_rng(seed)
    data = {
        "Subject": np.repeat(range(20), 4),
        "arm": ["drug", "sham"] * 40,
        "rt": rng.normal(500, 50, 80).round(),
        "extra": "x",
    }
    return csv_of(data).replace(b",x\n", b",x\n21,drug,,x\n", 1)


def test_a_recipe_is_chosen_once_and_the_next_file_is_upload_and_confirm(store):
    question = store.register(Settings("T", Model.of("smd")))
    app = opened(question).upload("one.csv", trial_file(1))
    assert "Still to choose: Outcome; What is compared?" in app.text
    assert app.widget("Participant").value == "Subject"
    app.set({"Outcome": ["rt"], "What is compared?": "arm"})
    assert "Control level" in app.text
    app.set({"Control level of “arm”": "sham", "Label": "First"})
    assert "1 of 81 rows are dropped: 'rt' is missing (1)" in app.text
    assert app.test.dataframe[0].value[["People", "Rows"]].to_numpy().tolist() == [[20, 40]] * 2
    app.click("Add 1 study to the chain")
    opened(question).upload("two.csv", trial_file(2)).set({"Label": "Second"}).click(
        "Add 1 study to the chain"
    )
    after = store.question(question.id)
    assert [entry.results[0]["design"] for entry in after.entries] == ["paired"] * 2
    assert [event.kind for event in after.events].count("recipe-saved") == 1

    app = App("chain", q=question.id).click("See its data, and check its model")
    assert "Overall**: p =" in app.set({"Statistic to compare": "Highest value"}).text
    assert app.widget("Check with MCMC")
    assert "After 2 studies" in app.set({"Reason": "asked to"}).click("Erase the rows").text
    assert "were erased" in App("study_data", q=question.id, study=str(after.included[-1].id)).text


def test_a_mismatch_of_scales_is_refused_until_it_is_converted(store):
    question = store.register(Settings("T", Model.of("smd")))
    app = opened(question).upload(
        "a.csv", csv_of({"a": ["x", "z"] * 30, "y": ["hit", "miss", "hit"] * 20})
    )
    app.set({"Outcome": ["y"], "The outcome is": "binomial", "Which value counts as a hit?": "hit"})
    app.set({"What is compared?": "a", "Control level of “a”": "x"})
    assert "Still to choose: Participant" in app.text
    assert (
        "gives a log odds ratio"
        in app.set({"Participant": "(every row is a different person)"}).text
    )
    assert (
        "Converted from the odds ratio" in app.set({"Convert to the question's measure": True}).text
    )


def test_filters_from_the_menus(store):
    app = opened(store.register(Settings("T", Model.of("smd")))).upload("one.csv", trial_file(1))
    app.set({"Outcome": ["rt"], "What is compared?": "arm", "Control level of “arm”": "sham"})
    app.set({"Keep only some rows, by": ["rt", "Subject"], "At least": "420"})
    app.set({"Subject": "!=", "Values of “Subject”": ["3"]})
    assert "left out by the filter rt >= 420 (5)" in app.text
    assert "left out by the filter Subject != 3 (4)" in app.text


def test_38_sites_in_one_upload(store):
    question = store.register(Settings("T", Model.of("smd", rule="common-effect", prior="flat")))
    app = opened(question).upload(
        "a.csv", shared_data("tempting-fate-participants.csv").read_bytes()
    )
    app.set({"Outcome": ["likelihood"], "What is compared?": "condition"})
    app.set({"Control level of “condition”": "Prepared", "One study for each value of": "site"})
    app.click("Add 38 studies to the chain")
    effect = replay(question.model, store.question(question.id).evidence).effect
    assert effect[:2] == pytest.approx((0.2333, 0.0298), abs=5e-5)
