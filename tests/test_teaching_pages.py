"""The lessons and the simulation lab."""

import re
import time

from ppcore.jobs import Job
from tests.driver import App


def test_the_urn_fills_in_table_one_and_hands_it_on():
    app = App("learn")
    for _ in range(3):
        app.click("It was blue")
    assert list(app.test.table[0].value.loc["Posterior"]) == ["0.947", "0.053"]
    shared = App("learn", **app.click("Pass the posterior on").test.query_params)
    assert list(shared.test.table[0].value.loc["Prior"]) == ["0.947", "0.053"]
    assert "Person 2" in shared.text


def test_passing_is_pooling():
    said = App("learn", section="2. Passing is pooling", people="9").text
    passed, pooled = said.split("Passed along: ")[1].splitlines()[0].split(" All at once: ")
    assert passed == pooled


def test_the_truth_is_hidden_until_it_is_revealed():
    app = App("learn", section="4. A literature unfolds", step="30")
    assert ("After 30:" in app.text, "The truth is" in app.text) == (True, False)
    assert "The truth is" in app.set({"Reveal the truth": True}).text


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
    app.set({"True effects": "0, 1", "Participants' SDs": "0,5", "Repeats": 2}).click(
        "Simulate 12 data sets"
    )
    job, deadline = Job(dict(app.test.query_params)["job"]), time.monotonic() + 120
    while job.status().state in ("waiting", "running") and time.monotonic() < deadline:
        time.sleep(0.1)
    assert "Results for τ = 0" in app.run().text
    assert len(app.test.get("vega_lite_chart")) == 2
