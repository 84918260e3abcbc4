"""Each page through its empty, usual and bad-input states."""

from dataclasses import replace

import numpy as np
import pytest

from db import changes
from db.changes import Settings
from ppcore import Model, replay
from ppcore.examples import BCG, EXAMPLES, TRANSPLANT
from ppcore.measures import MEASURES
from ppcore.reported.entries import Entry
from tests.driver import App
from tests.support import shared_data

REPORT = "What does the paper report?"


@pytest.fixture
def transplant(store):
    return store.register(
        Settings("Rejection", Model.of("odds-ratio", rule="random-effects")), TRANSPLANT.entries
    )


def empty(store, measure="smd", **model):
    return store.register(Settings("Empty", Model.of(measure, **model), "more"))


def draws_file(draws):
    return ("effect\n" + "\n".join(map(str, draws))).encode()


@pytest.mark.parametrize("page", ["chain", "add_study", "record"])
def test_pages_explain_that_there_is_no_question(page):
    assert "There is no question yet" in App(page).text
    assert "no question with the id 'nope'" in App(page, q="nope").text


@pytest.mark.parametrize("index", range(len(EXAMPLES)))
def test_one_click_opens_an_example_and_a_second_the_same_one(store, index):
    for _ in range(2):
        app = App()
        app.test.button(f"example:{EXAMPLES[index].name}").click()
        assert f"After {len(EXAMPLES[index].entries)} studies" in app.run().text
    assert len(store.titles()) == 1
    assert "credible interval" in App().text


def test_the_bcg_example_gives_the_published_answer():
    """metafor's REML analysis of the same trials: log risk ratio -0.7145, SE 0.1798."""
    model = Model.of(BCG.measure)
    fit = replay(model, [entry.study(model.measure) for entry in BCG.entries]).reml
    assert fit[:2] == pytest.approx((-0.7145, 0.1798), abs=5e-5)


def test_many_questions_can_be_searched(store):
    for number in range(11):
        store.register(Settings(f"Question {number}", Model.of("smd")))
    app = App().set({"Find a question": "question 10"})
    assert [each.value for each in app.test.subheader][:2] == ["Question 10", "Transplant trials"]


def test_registering(store):
    app = App("new_question").click("Register, then add a study")
    assert "Nothing is saved until the measure" in app.text
    app.set({"How is the effect measured?": "mean-difference"})
    assert "has units" in app.text
    app.set({"How large a mean difference would surprise you?": "200"})
    assert "between −196 and 196" in app.text
    assert "Give the question a title" in app.click("Register, then add a study").text
    app.set({"Title": "Faster?", "What does a positive effect mean?": "slower"})
    assert "Add a study" in app.click("Register, then add a study").text
    (question,) = map(store.question, store.titles())
    assert (str(question.model.prior), question.settings.positive) == ("normal(0, 100)", "slower")


def test_a_prior_from_a_range_or_from_draws(store):
    app = App("new_question").set({"Title": "T", "How is the effect measured?": "generic"})
    app.set({"Starting prior": "Give a plausible range"})
    app.set({"Lowest plausible coefficient": "1", "Highest plausible coefficient": "0,5"})
    assert "must be below the highest" in app.text
    app.set({"Starting prior": "Use draws from an earlier analysis"})
    draws = np.random.default_rng(1).gamma(6, 1 / 6, 8000)
    app.upload("draws.csv", draws_file(draws))
    assert "The **gamma** curve fits best" in app.text
    app.set({"Which values are possible?": "Only positive values", "Inflation of the draws": 2})
    app.click("Register, then add a study")
    prior = store.question(next(iter(store.titles()))).model.prior
    assert prior.name == "gamma"
    assert prior.moments() == pytest.approx((draws.mean(), 2 * draws.std()), rel=1e-3)


@pytest.mark.parametrize("measure", MEASURES)
def test_every_form_of_every_measure_opens(store, measure):
    app = App("add_study", q=empty(store, measure, surprising=1).id)
    for form in app.widget(REPORT).options:
        assert "To see a preview, fill in" in app.set({REPORT: form}).text


def test_a_study_is_previewed_then_saved_as_typed(store):
    question = empty(store)
    app = App("add_study", q=question.id).set({REPORT: "Text to paste, such as t(38) = 2.50"})
    assert "a bound, not an estimate" in app.set({"Paste the result": "p < .001"}).text
    app.set(
        {
            "Paste the result": "F(1, 58) = 4",
            "Treatment group size": "30",
            "Control group size": "30",
        }
    )
    assert "fill in: Direction" in app.text
    assert "−0.51 [−1.02, 0.00]" in app.set({"Direction": "Treatment lower"}).text
    assert "One study cannot show how much studies differ" in app.text
    assert "Give the study a label" in app.click("Add to the chain").text
    assert store.question(question.id).version == 1
    assert "After 1 study" in app.set({"Label": "A", "Year": 2020}).click("Add to the chain").text
    (entry,) = store.question(question.id).entries
    assert (entry.year, entry.results[0]["typed"]) == (2020, "F(1, 58) = 4")


def test_switching_forms_keeps_what_was_typed(store):
    app = App("add_study", q=empty(store).id).set({"Label": "A", "Treatment SD": "4"})
    app.set({"The spread is given as": "SE"}).set({"The spread is given as": "SD"})
    app.set({"What do you have?": "A table of studies"}).set({"What do you have?": "One result"})
    assert (app.widget("Label").value, app.widget("Treatment SD").value) == ("A", "4")


def test_a_forest_plots_weights_are_asked_about(store):
    question = empty(store)
    app = App("add_study", q=question.id).set({"What do you have?": "A table of studies"})
    app.upload("t.csv", b"study,estimate,se,Weight\nA,0.1,0.2,0.35\nB,0.3,0.1,0.65\n")
    app.set({"What are the weights?": "A forest plot's shares: ignore them"})
    app.click("Add 2 studies to the chain")
    assert [entry.weight for entry in store.question(question.id).entries] == [1, 1]


def test_a_repeat_asks_first(store, transplant):
    app = App("add_study", q=transplant.id)
    app.set({"Label": "Spada et al. (2006)", "Treatment events": "4", "Treatment group size": "36"})
    app.set({"Control events": "11", "Control group size": "36"})
    assert "may count a study twice" in app.text
    assert "Add to the chain" not in [button.label for button in app.test.button]
    app.set({"These are different studies, with different participants": True}).click(
        "Add to the chain"
    )
    assert len(store.question(transplant.id).included) == 7


def test_two_results_from_one_sample_are_one_link(store):
    question = empty(store)
    app = App("add_study", q=question.id).set({"Label": "A", "Results in this study": 2})
    for index, estimate in enumerate(("0.2", "0.6")):
        app.set({REPORT: "An estimate with an SE or variance"}, index)
        app.set({"Standardised difference": estimate, "Standard error": "0.1"}, index)
    app.set({"Where do the results come from?": "The same people"})
    app.set({"How strongly do they correlate? (0 to 1)": "1"}).click("Add to the chain")
    (study,) = store.question(question.id).evidence
    assert (study.likelihood.estimate, study.likelihood.se) == pytest.approx((0.4, 0.1))


def test_draws_become_a_study(store):
    question = empty(store, "odds-ratio")
    app = App("add_study", q=question.id).set(
        {"What do you have?": "Posterior draws", "Label": "A"}
    )
    app.upload("draws.csv", draws_file(np.random.default_rng(1).normal(0.4, 0.05**0.5, 20_000)))
    assert "What are the draws of?" in app.text
    assert [metric.label for metric in app.test.metric] == [
        "Draws",
        "R-hat",
        "Effective sample size",
    ]
    app.set({"What are the draws of?": "The log odds ratio"})
    app.set({"Which prior on the log odds ratio produced these draws?": "normal(0, 0.5)"})
    app.click("Add to the chain")
    (study,) = store.question(question.id).evidence
    assert (study.likelihood.estimate, study.likelihood.se) == pytest.approx((0.5, 0.25), abs=0.01)


def test_a_table_is_mended_in_its_preview(store):
    question = empty(store)
    app = App("add_study", q=question.id).set({"What do you have?": "A table of studies"})
    app.upload("t.csv", b"study,estimate,wobble\nA,0.1,0\nB,x,0.2\nC,0.3,\n")
    mapped = {2: {"Read as": "Standard error [se]"}}
    assert "3 faults need mending" in app.edit(0, mapped).run().text
    assert "Row 2, column 'wobble'" in app.text
    cells = {0: {"c2": "0,1"}, 1: {"c1": "0.2"}, 2: {"Add?": False}}
    app.edit(0, mapped).edit(1, cells).run()
    app.edit(0, mapped).edit(1, cells).click("Add 2 studies to the chain")
    assert [study.likelihood.se for study in store.question(question.id).evidence] == [0.1, 0.2]


@pytest.mark.parametrize(
    ("name", "measure", "count", "after", "expected"),
    [
        ("luck.csv", "smd", 8, 6, (0.837, 0.152)),
        ("towels.csv", "odds-ratio", 7, 7, (0.2263, 0.0789)),
        ("ego-depletion.csv", "smd", 150, 150, (0.354, 0.021)),
        ("power-pose.csv", "smd", 6, 6, (0.222, 0.061)),
    ],
)
def test_real_tables_load_unedited(store, name, measure, count, after, expected):
    question = empty(store, measure, rule="common-effect", prior="flat")
    app = App("add_study", q=question.id).set({"What do you have?": "A table of studies"})
    app.upload(name, shared_data(name).read_bytes())
    if name == "ego-depletion.csv":  # four pairs of rows have one author, year and study number
        app.set({"These are different studies, with different participants": True})
    app.click(f"Add {count} studies to the chain")
    effect = replay(question.model, store.question(question.id).evidence).effects[after - 1]
    assert effect[:2] == pytest.approx(expected, abs=5e-4)


def test_an_empty_chain_shows_its_prior_and_the_next_step(store):
    app = App("chain", q=empty(store).id)
    assert "between −2.0 and 2.0" in app.text
    assert "Before you save" in app.click("Add the first study").test.subheader[0].value


def test_a_what_if_lives_in_the_address_until_it_is_saved(store, transplant):
    app = App("chain", q=transplant.id)
    saved = [metric.value for metric in app.test.metric]
    app.set({"Inflation, at every link": 2.0, "Scale of the τ prior": 1.0, "Its weight": 0.5})
    address = dict(app.test.query_params)
    assert {"inflation", "tau", "weight.7"} <= set(address)
    assert store.question(transplant.id).version == 7
    shared = App("chain", **address)
    assert [m.value for m in shared.test.metric] == [m.value for m in app.test.metric] != saved
    assert [m.value for m in shared.click("Back to the saved chain").test.metric] == saved
    assert "Give a reason" in app.click("Save").text
    assert "What-if" not in app.set({"Reason for the change": "doubts"}).click("Save").text
    after = store.question(transplant.id)
    assert (after.model.inflation, str(after.model.tau_prior)) == (2, "half-normal(1)")
    assert (after.entries[-1].weight, after.events[-1].reason) == (0.5, "doubts")


def test_compounding_inflation_shows_shares_and_the_range_over_orders(transplant):
    app = App("chain", q=transplant.id, rule="normal", inflation="2")
    assert "The order matters" in app.text
    assert app.test.dataframe[0].value["Share"].sum() == pytest.approx(100, abs=0.1)
    app.test.session_state["rules"] = True
    app.run().set({"Show every rule": True})
    assert "**Gamma** has drifted" in app.text
    assert "Exponential: An exponential's SD" in app.text


def test_nonsense_in_the_address_is_ignored_or_explained(transplant):
    junk = {"inflation": "0", "weight.99": "1", "weight.2": "nan", "tau": "-1", "study": "x"}
    assert "What-if" not in App("chain", q=transplant.id, level="7", rule="beta", **junk).text
    assert (
        "cannot be drawn" in App("chain", q=transplant.id, rule="exponential", inflation="2").text
    )
    assert "versions 1 to 7" in App("chain", q=transplant.id, version="99").text


def test_all_the_numbers(transplant):
    app = App("chain", q=transplant.id)
    app.test.session_state["numbers:chain"] = True
    assert "times as likely with an effect" in app.run().text
    assert list(app.test.dataframe[0].value["Study alone"])[-1] == "at most 0.59"


def test_correcting_excluding_and_moving(store, transplant):
    app = App("record", q=transplant.id).set({"Change this study": "Correct it"})
    app.set({"Treatment events": "15", "Reason": "typo"}).click("Save the correction")
    app.set({"Change this study": "Move it", "New place": 3, "Reason": "later"}).click(
        "Save the order"
    )
    app.set({"Study": 3, "Change this study": "Exclude it", "Reason": "flawed"}).click(
        "Exclude the study"
    )
    after = store.question(transplant.id)
    assert [entry.label[:3] for entry in after.entries] == ["Sch", "Hef", "Gan", "Spa", "Gra"]
    assert after.entries[1].results[0]["events1"] == "15"
    past = App("chain", q=transplant.id, version="7").text
    assert "This is version 7" in past
    assert "After 6 studies" in past


def test_an_edit_that_went_stale_on_screen_is_refused(store, transplant):
    app = App("record", q=transplant.id).set({"Change this study": "Correct it"})
    app.set({"Treatment events": "15"})
    theirs = replace(transplant.entries[0], year=2002)
    store.change(transplant, [changes.amend(2, theirs)], "meanwhile")
    app.set({"Reason": "typo"}).click("Save the correction")
    assert "changed the same thing" in app.text
    assert store.question(transplant.id).entries[0] == theirs


def test_settings_and_history(store, transplant):
    app = App("record", q=transplant.id, section="Settings")
    app.set({"Passing rule": "normal", "Reason": "one effect"}).click("Save the settings")
    history = App("record", q=transplant.id, section="History").test.table[0].value
    what, _, why = history["Change"][0].replace("\\", "").split("  \n")
    assert (what, why) == ("Changed rule from random-effects to normal", "Reason: one effect")


@pytest.mark.parametrize(
    ("model", "results"),
    [
        ({"prior": "flat", "tau_prior": "uniform"}, [{"estimate": "1", "se": "1"}]),
        ({"measure": "odds-ratio"}, [{"events1": "0", "n1": "9", "events2": "0", "n2": "9"}]),
        ({"measure": "rate", "prior": "flat"}, [{"events": "0", "exposure": "9"}]),
        (
            {"measure": "rate", "rule": "gamma", "prior": "gamma(0.01, 0.01)"},
            [{"events": "0", "exposure": "9"}] * 2,
        ),
        (
            {"measure": "proportion", "rule": "beta", "prior": "beta(1, 1)"},
            [{"events": "9", "n": "9"}] * 2,
        ),
        (
            {"measure": "correlation", "tau_prior": "half-cauchy(1)"},
            [{"r": "0.999", "n": "9"}] * 30,
        ),
        ({"surprising": 1e-9}, [{"estimate": "1e-10", "se": "1e-11"}] * 2),
    ],
)
def test_awkward_chains_are_drawn(store, model, results):
    entries = [Entry(f"研究 {i} " + "long " * 40, (cells,)) for i, cells in enumerate(results)]
    question = store.register(Settings("T", Model.of(**model)), entries)
    app = App("chain", q=question.id)
    app.test.session_state["numbers:chain"] = True
    assert "Bayes factors" in app.run().text
    assert not app.test.error


def test_a_wild_row_is_pointed_out_before_a_table_is_saved(store):
    app = App("add_study", q=empty(store, "smd").id).set(
        {"What do you have?": "A table of studies"}
    )
    app.upload("a.csv", b"study,t,n1,n2\nA,1.5,40,40\nB,2,50,50\nC,1,45,45\nD,21.0,50,50\n")
    assert "These are far from what the chain predicted: D." in app.text
