"""The lessons and the simulation lab."""

import re
import time

import pytest

from ppcore import InputError
from ppcore.jobs import Job
from ppcore.simulation import grid
from ppcore.simulation.lists import numbers_from
from ppcore.simulation.literature import Literature
from ppcore.simulation.setup import Setup
from tests.driver import App
from ui.screens.learn import morals
from ui.text.numbers import Shown


def test_the_urn_fills_in_table_one_and_hands_it_on():
    app = App("learn")
    for _ in range(3):
        app.click("It was blue")
    assert list(app.test.table[0].value.loc["Posterior"]) == ["0.947", "0.053"]
    shared = App("learn", **app.click("Pass the posterior on").test.query_params)
    assert list(shared.test.table[0].value.loc["Prior"]) == ["0.947", "0.053"]
    assert "Person 2" in shared.text


def test_the_urn_never_prints_certainty():
    table = App("learn", pebbles="b" * 12).test.table[0].value
    assert list(table.loc["Likelihood"]) == ["0.032", "6.0×10⁻⁸"]
    assert list(table.loc["Posterior"]) == ["over 0.999", "2.8×10⁻⁶"]


def test_passing_is_pooling():
    said = App("learn", section="2. Passing is pooling", people="9").text
    passed, pooled = said.split("Passed along: ")[1].splitlines()[0].split(" All at once: ")
    assert passed == pooled


def test_the_truth_is_hidden_until_it_is_revealed():
    app = App("learn", section="4. A literature unfolds", step="30")
    assert ("After 30:" in app.text, "The truth is" in app.text) == (True, False)
    assert "The truth is" in app.set({"Reveal the truth": True}).text
    app.click("Another literature")
    assert ("After 1:" in app.text, "The truth is" in app.text) == (True, False)
    assert "reveal" not in app.test.query_params


HOLDS, WIDE, HIGH, LOW = (
    Shown(value, value - reach, value + reach)
    for value, reach in ((0.05, 0.1), (0.4, 0.5), (0.3, 0.1), (-0.2, 0.1))
)


@pytest.mark.parametrize(
    ("broken", "plain", "robust", "said", "unsaid"),
    [
        ("varies", HIGH, WIDE, "have made plain passing too sure. The other two", "lucky"),
        ("varies", HOLDS, WIDE, "it was lucky", "have made"),
        ("varies inflated", WIDE, HOLDS, "inflation has widened", "wider intervals"),
        ("biased", HIGH, HOLDS, "comes closer, and holds", "lucky"),
        ("biased", HIGH, LOW, "overshoots", "closer"),
        ("biased", HOLDS, LOW, "no closer", "face value"),
        ("flawed", HIGH, HIGH, "Every rule misses", "lucky"),
        ("flawed", HIGH, WIDE, "wide or lucky", "Every rule misses"),
        ("", HIGH, HOLDS, "one time in 20", "**"),
    ],
)
def test_a_moral_follows_the_run_on_screen(broken, plain, robust, said, unsaid):
    answers = {morals.PLAIN: plain, morals.RANDOM: robust, morals.ROBUST: robust}
    switches = (name in broken for name in ("varies", "biased", "flawed", "inflated"))
    (moral,) = morals.morals(answers, *switches)
    assert (said in moral, unsaid in moral) == (True, False)


def test_the_robust_rule_repairs_selection_and_not_a_shared_flaw():
    def answers(**address):
        text = App("learn", section="5. When passing misleads", **address).text.replace("−", "-")
        return [abs(float(each)) for each in re.findall(r": (\S+) \[.*?\], which", text)]

    plain, random, robust = answers(biased="true")
    assert robust < min(plain, random) / 3
    assert min(answers(flawed="true")) > 0.3


def test_a_simulated_literature_becomes_a_question(store):
    app = App("simulation", studies="8")
    assert len(app.test.table[0].value) == 5
    assert "After 8 studies" in app.click("Save this literature as a question").text
    assert "divide evenly" in App("simulation", participants="10").text


def test_the_grid_runs_in_a_worker():
    app = App("simulation", section="The whole grid", studies="3")
    app.set({"True effects": "0, 1", "Participants' SDs": "0,5;", "Repeats": 2}).click(
        "Simulate 12 data sets"
    )
    job, deadline = Job(dict(app.test.query_params)["job"]), time.monotonic() + 120
    while job.status().state in ("waiting", "running") and time.monotonic() < deadline:
        time.sleep(0.1)
    title = "**This simulation:** 3 studies of 80 people and 25 trials, τ = 0, publication bias 0%"
    assert title in app.run().text
    assert len(app.test.get("vega_lite_chart")) == 2
    address = app.test.query_params | {"effects": "0 1", "sds": "0.5", "repeats": "2"}
    assert "earlier settings" not in App("simulation", **address).text
    app.set({"Studies": 5, "Analysis": "anova", "Metric": "coverage"})
    assert all(part in app.text for part in (title, "earlier settings", "ANOVA: intervals that"))


@pytest.mark.parametrize(
    ("text", "numbers"),
    [
        ("0 0.5  1 1", (0, 0.5, 1)),
        ("0, 1,", (0, 1)),
        ("0,0.5,1", (0, 0.5, 1)),
        ("0 0,5 1", (0, 0.5, 1)),
        ("−0,5;1,250", (-0.5, 1.25)),
    ],
)
def test_a_list_is_read_however_it_is_punctuated(text, numbers):
    assert numbers_from(text) == numbers


@pytest.mark.parametrize("text", ["0,1", "0,1,2", "0,1, 2"])
def test_a_comma_that_could_mean_two_things_is_refused(text):
    with pytest.raises(InputError, match=r"Write 0\.1, or 0 1"):
        numbers_from(text)


def test_studies_that_are_left_out_are_counted(store):
    sizes = {"studies": 8, "participants": 8, "trials": 2}
    setup = Setup((2,), (1,), 1, **sizes)
    lost = Literature(setup, 2, 1).reductions.count(None)
    assert 0 < lost < 8
    app = App("simulation", effect="2.0", sd="1.0", **{k: str(v) for k, v in sizes.items()})
    assert f"too extreme to fit quickly: {lost} of 8 studies" in app.text
    assert app.test.table[0].value["From"].iloc[3] == f"{8 - lost} of the 8 studies"
    separated = Literature(setup, 2, 1).left_out("glmm")
    assert lost < separated < 8
    assert f"from {8 - separated} of the 8" in app.test.table[0].value["From"].iloc[1]
    assert {cell["method"]: cell["left_out"] for cell in grid.simulate(setup, 1)}["pp"] == lost
    app.click("Save this literature as a question")
    assert f"{lost} of 8 studies" in repr(store.question(next(iter(store.titles()))).settings)
