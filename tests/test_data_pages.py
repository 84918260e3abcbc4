"""Adding participant data through the page, and the page of a study's data."""

import re

import numpy as np
import pytest

from cli import main
from db.changes import Settings, save_recipe
from ppcore import Model, replay
from ppcore.participants.recipe import Filter
from tests.crossed import both_within
from tests.data import csv_of, prepared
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


def groups_file(arms=("drug", "sham"), **more):
    y = [5, 3, 6, 2, 4, 4, 7, 3, 5, 1, 6, 2]
    return csv_of({"id": range(12), "arm": list(arms) * 6, "y": y} | more)


def estimates(store, question):
    return [study.likelihood.estimate for study in store.question(question.id).evidence]


def choose_arms(app, control="sham"):
    return app.set(
        {"Outcome": ["y"], "What is compared?": "arm", "Control level of “arm”": control}
    )


@pytest.fixture
def flipped(store):
    """A question whose saved recipe flips the effect."""
    question = store.register(Settings("T", Model.of("mean-difference", surprising=9)))
    app = choose_arms(opened(question).upload("a.csv", groups_file()))
    app.set({"Flip the direction of the effect": True, "Label": "A"})
    app.click("Add 1 study to the chain")
    return question


def test_a_saved_recipe_that_fits_is_shown_whole(flipped):
    app = opened(flipped).upload("b.csv", groups_file(y=range(12)))
    assert "- The direction of the effect is flipped." in app.text
    assert (
        app.set({"The saved recipe": "Change it"}).widget("Flip the direction of the effect").value
    )
    assert (
        not app.set({"The saved recipe": "Start afresh"})
        .widget("Flip the direction of the effect")
        .value
    )


def test_nothing_is_used_of_a_saved_recipe_that_does_not_fit(store, flipped):
    app = opened(flipped).upload("b.csv", groups_file(("pill", "placebo"), y=[3, 1, 6, 2] * 3))
    assert "does not fit this file, so none of it is used" in app.text
    choose_arms(app, "placebo").set({"Label": "B"}).click("Add 1 study to the chain")
    assert estimates(store, flipped) == pytest.approx([-3, 3])


def test_restarting_ids_are_asked_about_under_a_saved_recipe(flipped):
    app = opened(flipped).upload("b.csv", groups_file(id=np.arange(12) // 2))
    assert "whether the ids restart" in app.text
    app.set({"Which is right?": "Each value of 'arm' has its own people"})
    assert "12 rows from 12 people" in app.text


def test_one_question_after_another_until_the_file_is_understood(store):
    question = store.register(Settings("T", Model.of("mean-difference", surprising=9)))
    text = b"drug,1,5\ndrug,2,7\ndrug,4,8\ndrug,-99,2\nsham,1,9\nsham,2,8\nsham,4,3\n"
    app = opened(question).upload("a.csv", text)
    app.set({"Which is right?": "The first row is data too", "Outcome": ["column 2"]})
    app.set({"What is compared?": "column 1", "Control level of “column 1”": "sham"})
    app.set({"Participant": "(every row is a different person)"})
    assert "Row 4, column 'column 2': '-99' looks like a code" in app.text
    app.set({"Which is right?": "No answer: treat as missing"}, 1)
    app.set({"Which is right?": "'column 3' says how many cases"}, 2)
    app.set({"Label": "A"}).click("Add 1 study to the chain")
    assert estimates(store, question) == pytest.approx([51 / 20 - 37 / 20])


def with_draws(question, draws, name="effect"):
    app = App("add_study", q=question.id).set({"What do you have?": "Posterior draws"})
    return app.set({"Label": "A"}).upload("draws.csv", csv_of({name: draws}))


def test_the_draws_that_made_the_starting_prior_are_not_a_study_too(store):
    rng = np.random.default_rng(1)
    draws = rng.normal(0.4, 0.2, 4000)
    app = App("new_question").set({"Title": "T", "How is the effect measured?": "smd"})
    app.set({"Starting prior": "Use draws from an earlier analysis"})
    app.upload("draws.csv", csv_of({"effect": draws})).set({"Inflation of the draws": 2})
    app.click("Register, then add a study")
    question = store.question(next(iter(store.titles())))
    assert "These draws made this question's starting prior" in with_draws(question, draws).text
    assert "it would count twice" in with_draws(question, draws[::2].round(3)).text
    app = with_draws(question, other := rng.normal(0.2, 0.2, 4000))
    app.set(
        {"Which prior on the standardised difference produced these draws?": "cauchy(0, 0.707)"}
    )
    app.click("Add to the chain")
    assert "already in the chain, as A" in with_draws(question, other).text
    app = App("record", q=question.id, section="Settings")
    app.set({"Starting prior": "Use draws from an earlier analysis"})
    assert "already in the chain, as A" in app.upload("d.csv", csv_of({"effect": other})).text


def test_the_scales_of_draws_and_of_their_prior_are_both_settled(store):
    question = store.register(Settings("T", Model.of("odds-ratio")))
    ratios = np.exp(np.random.default_rng(1).normal(0.4, 0.05**0.5, 20_000))
    app = with_draws(question, ratios).set({"What are the draws of?": "The log odds ratio"})
    assert "Every draw is above 0" in app.text
    assert "Add to the chain" not in [button.label for button in app.test.button]
    app.set({"What are the draws of?": "The odds ratio itself"})
    app.set({"Which prior produced these draws?": "normal(0, 0.5)"})
    app.set({"What was that prior on?": "The log odds ratio"}).click("Add to the chain")
    assert estimates(store, question) == pytest.approx([0.5], abs=0.01)
    in_sds = store.register(Settings("T", Model.of("smd")))
    assert "divided by its SD" in with_draws(in_sds, 10 * ratios).text


def test_a_sampled_studys_diagnostics_are_printed_and_kept(store, tmp_path, capsys):
    question = store.register(Settings("T", Model.of(prior="flat")))
    (file := tmp_path / "a.csv").write_bytes(csv_of(both_within()))
    options = "--outcome y --family binomial --trials n --effect a:b"
    assert main(["add", question.id, str(file), *options.split()]) == 0
    (stated,) = re.findall(
        r"R-hat 1\.0\d+, effective sample size .* divergences \d+", capsys.readouterr().err
    )
    study = store.question(question.id).included[0]
    assert stated in App("study_data", q=question.id, study=str(study.id)).text


def test_opening_a_saved_recipe_to_change_it_changes_nothing(store):
    rng = np.random.default_rng(1)
    data = {"id": np.arange(120) % 60, "site": np.arange(120) // 4, "a": np.arange(120) // 60}
    data |= {name: rng.integers(1, 6, 120) for name in ("q1", "q2", "age")}
    filters = [("site", "!=", "3"), ("site", "!=", "4"), ("age", ">", "1")]
    recipe = prepared(
        data,
        ("Q1", "q2"),
        effect=["a"],
        scale=(1, 5),
        ids_restart_in="a",
        filters=tuple(Filter(column, how, (value,)) for column, how, value in filters),
        flip=True,
    ).recipe
    question = store.register(Settings("T", Model.of("smd")))
    app = opened(store.change(question, [save_recipe(recipe)], "Ours")).upload(
        "a.csv", csv_of(data)
    )
    before = app.text.partition("Check what was read")[2]
    assert "site != 4 (4)" in before
    assert app.set({"The saved recipe": "Change it"}).text.endswith(before)
