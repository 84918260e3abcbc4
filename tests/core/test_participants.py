"""Participant files and recipes, and the entries that people get wrong."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from scipy import stats

from ppcore import InputError, Model, replay
from ppcore.measures import MEASURES
from ppcore.participants.files import read_dataset
from ppcore.participants.prepare import prepare
from ppcore.participants.recipe import Factor, Filter, Recipe
from ppcore.participants.rows import Rows
from ppcore.reported.entries import Entry, typed_result
from tests.data import csv_of, entries, likelihood, prepared, rows_of
from tests.support import shared_data

ARMS = {"arm": ["active"] * 3 + ["placebo"] * 3, "y": [1, 2, 3, 4, 5, 6]}
PLACEBO = [("arm", "placebo")]


def pair(found):
    return found.estimate, found.se


def from_summary(measure, **typed):
    cells = typed_result({name: str(value) for name, value in typed.items()})
    return Entry("A", (cells,)).convert(MEASURES[measure]).likelihood


@pytest.mark.parametrize("seed", range(3))
def test_the_sign_follows_the_named_control_and_not_the_order(seed):
    shuffled = pd.DataFrame(ARMS).sample(frac=1, random_state=seed)
    assert likelihood("mean-difference", shuffled, effect=PLACEBO).estimate == -3
    assert likelihood("mean-difference", shuffled, effect=PLACEBO, flip=True).estimate == 3
    with pytest.raises(InputError, match="which level of 'arm' is the control"):
        prepared(shuffled, effect=["arm"])


def test_spss_missing_codes_and_value_labels(tmp_path):
    table = pd.DataFrame({"y": [3.0, 4, 5, 99], "arm": [1.0, 2, 1, 2]})
    labels = {"arm": {1: "Drug", 2: "Placebo"}, "y": {3: "Neutral", 99: "Refused"}}
    pyreadstat.write_sav(
        table, tmp_path / "a.sav", missing_ranges={"y": [99]}, variable_value_labels=labels
    )
    data = (tmp_path / "a.sav").read_bytes()
    (cell,) = rows_of(data).cells()
    assert (cell.rows, cell.mean) == (3, 4)
    assert rows_of(data, effect=[("arm", "placebo")]).effect[0].levels == ("Placebo", "Drug")


def test_stata_missing_codes_and_value_labels(tmp_path):
    table = pd.DataFrame({"y": [3.0, 4.0, 5.0, "a"], "arm": [1, 2, 1, 2]})
    pyreadstat.write_dta(
        table,
        tmp_path / "a.dta",
        missing_user_values={"y": ["a"]},
        variable_value_labels={"arm": {1: "Drug", 2: "Placebo"}},
    )
    cells = rows_of((tmp_path / "a.dta").read_bytes(), effect=[("arm", "Placebo")]).cells()
    assert [(cell.name, cell.rows, cell.mean) for cell in cells] == [
        ("arm Placebo", 1, 4),
        ("arm Drug", 2, 4),
    ]


@pytest.mark.parametrize("header_rows", [1, 2, 3])
def test_qualtrics_exports_give_the_same_respondents(header_rows):
    header = [
        "StartDate,Status,ResponseId,Q1",
        'Start Date,Response Type,Response ID,"How many,\nin all?"',
        '"{""ImportId"":""startDate""}",x,"{""ImportId"":""_recordId""}","{""ImportId"":""QID1""}"',
    ]
    rows = [
        "2020-01-01,Survey Preview,R_0,9",
        *(f"2020-01-01,IP Address,R_{i},{i}" for i in (1, 2, 3)),
    ]
    found = prepared("\n".join(header[:header_rows] + rows).encode(), "Q1")
    assert [each.outcome.tolist() for each in found.studies.values()] == [[1, 2, 3]]
    assert list(found.dropped) == ["a Qualtrics preview or test"]


@pytest.mark.parametrize(
    "write", [lambda trials: json.dumps(trials).encode(), csv_of], ids=["json", "csv"]
)
def test_jspsych_nulls_and_fixations_are_not_trials(write):
    def session(shift):
        trials = [{"trial_type": "html-keyboard-response", "stimulus": "<p>+</p>", "rt": 90}]
        times = (500 + shift, None, 700 + shift)
        return write(
            trials
            + [{"trial_type": "html-keyboard-response", "stimulus": "a", "rt": t} for t in times]
        )

    (cell,) = rows_of(session(0), "rt").cells()
    assert (cell.rows, cell.mean) == (2, 600)
    batch = prepared([(f"{shift}", session(shift)) for shift in (0, 30, 60)], "rt")
    assert batch.recipe.participant == "file"
    assert [rows.people for rows in batch.studies.values()] == [3]
    assert {reason: len(rows) for reason, rows in batch.dropped.items()} == {
        "a fixation screen": 3,
        "'rt' is missing": 3,
    }


def test_pairs_are_matched_by_person():
    long = {
        "person": list("ABCCAB"),
        "when": ["before"] * 3 + ["after"] * 3,
        "y": [1, 2, 4, 7, 2, 4],
    }
    wide = {"before": [1, 2, 4], "y": [2, 4, 7]}
    for found in (
        likelihood("mean-difference", long, effect=[("when", "before")]),
        likelihood("mean-difference", wide, baseline="before"),
    ):
        assert pair(found) == pytest.approx((2, 0.577), abs=5e-4)


def test_someone_who_lacks_a_condition_is_dropped_with_the_reason():
    data = {"id": list("AABBCCD"), "a": [0, 1, 0, 1, 0, 1, 0], "y": [1, 2, 2, 4, 4, 7, 90]}
    assert {k: v.tolist() for k, v in prepared(data, effect="a").dropped.items()} == {
        "this participant lacks one of the conditions": [6]
    }


def test_repeating_every_row_adds_nothing():
    data = pd.DataFrame(ARMS | {"Subject ID": range(6)})
    once, often = (likelihood("smd", pd.concat([data] * k), effect=PLACEBO) for k in (1, 50))
    assert pair(often) == pytest.approx(pair(once))


def test_raw_data_and_their_summary_give_the_same_link():
    rng = np.random.default_rng(1)
    x, y = rng.multivariate_normal([0, 0.5], [[1, 0.9], [0.9, 2]], 30).T
    groups, r = {"a": [0] * 30 + [1] * 30, "y": np.r_[x, y]}, np.corrcoef(x, y)[0, 1]
    means = {"mean1": y.mean(), "sd1": y.std(ddof=1), "mean2": x.mean(), "sd2": x.std(ddof=1)}
    hits = groups | {"y": (np.r_[x, y] > 0).astype(int)}
    table = {"events1": (y > 0).sum(), "n1": 30, "events2": (x > 0).sum(), "n2": 30}
    for measure, data, recipe, summary in (
        (
            "smd",
            groups,
            {"effect": "a"},
            {"t": stats.ttest_ind(y, x).statistic, "n1": 30, "n2": 30},
        ),
        ("mean-difference", groups, {"effect": "a"}, means | {"n1": 30, "n2": 30}),
        (
            "smd",
            {"x": x, "y": y},
            {"baseline": "x"},
            {"design": "paired", "t": stats.ttest_rel(y, x).statistic, "n": 30, "r": r},
        ),
        (
            "smd",
            {"y": y},
            {"reference": 1},
            {"design": "one-sample", "t": stats.ttest_1samp(y, 1).statistic, "n": 30},
        ),
        ("correlation", {"x": x, "y": y}, {"effect": "x"}, {"r": r, "n": 30}),
        (
            "generic",
            {"x": x, "y": y},
            {"effect": "x"},
            {"estimate": stats.linregress(x, y).slope, "se": stats.linregress(x, y).stderr},
        ),
        ("odds-ratio", hits, {"family": "binomial", "effect": "a"}, table),
        ("risk-ratio", hits, {"family": "binomial", "effect": "a"}, table),
    ):
        expected = from_summary(measure, **summary).interval(0.95)
        assert likelihood(measure, data, **recipe).interval(0.95) == pytest.approx(
            expected, abs=1e-8
        )


def test_interactions_and_covariates_match_least_squares():
    rng = np.random.default_rng(2)
    a, b, site = rng.integers(0, [[2], [2], [3]], (3, 60))
    age = rng.normal(40, 9, 60)
    y = a * b + 0.1 * age + site + rng.normal(size=60)
    columns = np.column_stack([a * b, a, b, np.ones(60), age, site == 1, site == 2])
    beta, (residual,) = np.linalg.lstsq(columns, y)[:2]
    se = np.sqrt(residual / 53 * np.linalg.inv(columns.T @ columns)[0, 0])
    data = {"a": a, "b": b, "age": age, "site": np.array(list("xyz"))[site], "y": y}
    found = likelihood("generic", data, effect="ab", covariates=("age", "site"))
    assert pair(found) == pytest.approx((beta[0], se))


def test_a_mixed_interaction_is_the_t_test_of_change_scores():
    y = np.random.default_rng(3).normal(size=(20, 2, 5))
    person, time, _ = np.indices(y.shape).reshape(3, -1)
    found = likelihood(
        "generic", {"id": person, "a": person % 2, "b": time, "y": y.ravel()}, effect="ab"
    )
    change = np.diff(y.mean(axis=2))[:, 0]
    assert found.estimate / found.se == pytest.approx(
        stats.ttest_ind(change[1::2], change[::2]).statistic
    )


def test_scores_filters_logs_and_missing_codes():
    text = b"q1;q2;age;ok\n1;5;20;yes\n2;-99;30,5;Yes\n4;1;17;yes\n;;40;yes\n5;5;50;no\n"
    filters = Filter("age", ">=", ("18",)), Filter("ok", "=", ("yes",))
    options = {"reverse": ("q2",), "scale": (1, 5), "filters": filters, "missing": ("-99",)}
    found = prepared(text, ("q1", "q2"), log=True, **options)
    assert np.exp(next(iter(found.studies.values())).outcome).tolist() == pytest.approx([1, 2])
    assert [rows.tolist() for rows in found.dropped.values()] == [[2], [4], [3]]
    assert Recipe.from_json(json.loads(json.dumps(found.recipe.as_json()))) == found.recipe


@pytest.mark.parametrize(
    ("measure", "data", "recipe", "message"),
    [
        (
            "smd",
            ARMS | {"y": [1, 2, "n.a.!", 4, 5, 6]},
            {"effect": PLACEBO},
            "Row 4, column 'y': 'n.a.!' is not a number",
        ),
        (
            "smd",
            ARMS | {"y": [1, 0, 3, 4, 5, 6]},
            {"effect": PLACEBO, "log": True},
            "Row 3, .* no logarithm",
        ),
        ("smd", ARMS | {"y": [2] * 6}, {"effect": PLACEBO}, "same value"),
        ("smd", ARMS | {"arm": list("aabbcc")}, {"effect": [("arm", "a")]}, "which one level"),
        ("smd", ARMS, {"effect": [("arm", "sham")]}, "no level sham"),
        (
            "smd",
            ARMS | {"z": [1, 1, 1, 0, 0, 0]},
            {"effect": PLACEBO, "covariates": ("z",)},
            "told apart",
        ),
        ("smd", ARMS, {}, "compared with"),
        ("smd", ARMS, {"effect": ["nope"]}, "no column 'nope'"),
        (
            "smd",
            ARMS | {"y": [0, 1, 0, 1, 1, 0]},
            {"effect": PLACEBO, "family": "binomial"},
            "gives a log odds ratio, but",
        ),
        ("odds-ratio", ARMS, {"effect": PLACEBO}, "gives a difference between means"),
        ("odds-ratio", ARMS, {"effect": PLACEBO, "family": "binomial"}, "Row 3, .* not 0 or 1"),
        (
            "odds-ratio",
            ARMS | {"y": list("ynynyy")},
            {"effect": PLACEBO, "family": "binomial"},
            "counts as a success",
        ),
        (
            "generic",
            ARMS | {"y": [1, 2.5, 3, 4, 5, 6]},
            {"effect": PLACEBO, "family": "poisson"},
            "not a count",
        ),
    ],
)
def test_mistakes_are_stopped(measure, data, recipe, message):
    with pytest.raises(InputError, match=message):
        likelihood(measure, data, **recipe)


def test_a_logit_coefficient_enters_a_chain_of_g_only_by_an_open_conversion():
    data = {"a": [0, 1] * 50, "y": ([0, 1] * 3 + [1, 0] * 2) * 10}
    (entry,) = entries("smd", data, family="binomial", effect="a", convert=True)
    conversion = entry.convert(MEASURES["smd"])
    assert "converted from odds ratio" in conversion.form
    assert conversion.normal.estimate == pytest.approx(0.811 * 3**0.5 / np.pi, abs=1e-3)


def test_only_the_columns_used_are_kept_and_identifiers_are_recoded():
    rows = rows_of(
        ARMS | {"participant": [f"name-{i}" for i in range(6)], "email": ["secret"] * 6},
        effect=PLACEBO,
    )
    again = Rows.unpacked(rows.packed)
    assert (again.participant.tolist(), again.cells()) == (list(range(6)), rows.cells())
    assert "name-" not in repr(again)
    assert "secret" not in repr(again)
    data = ARMS | {"ResponseId": range(6), "PROLIFIC_PID": list("abcdef")}
    assert prepared(data, filters=(Filter("PROLIFIC_PID", "!=", ("a",)),)).recipe.filters == ()


def test_ids_that_restart_are_not_merged():
    files = [
        (site, csv_of(ARMS | {"id": range(6), "response": list("fjfjfj"), "site": site}))
        for site in "AB"
    ]
    with pytest.raises(InputError, match="same 'id' appears in several files"):
        prepared(files)
    assert [rows_of(files, ids_restart_in="site").people, rows_of(files, same_ids=True).people] == [
        12,
        6,
    ]


def test_values_are_matched_as_they_are_written():
    data = {"id": ["1.1", "1.10", "2", "3"], "drug": ["None", "A", "None", "A"], "y": [1, 2, 4, 8]}
    assert rows_of(data, filters=(Filter("id", "!=", ("1.1",)),)).outcome.tolist() == [2, 4, 8]
    assert rows_of(data, effect=[("drug", "none")]).effect[0].levels == ("None", "A")
    assert likelihood("generic", data, log=True, reference=2).estimate == pytest.approx(
        np.log(2) / 2
    )
    with pytest.raises(InputError, match="not in 'id'"):
        prepared(data, filters=(Filter("id", "!=", ("2,3",)),))


def test_one_file_of_38_sites_gives_the_published_answer():
    """Many Labs 2 (Klein et al. 2018): tempting fate, Unprepared minus Prepared."""
    data = shared_data("tempting-fate-participants.csv").read_bytes()
    found = entries("smd", data, "likelihood", effect=[("condition", "Prepared")], by="site")
    model = Model.of("smd", rule="common-effect", prior="flat")
    chain = replay(model, [entry.study(model.measure) for entry in found])
    assert len(chain) == 38
    assert chain.effect[:2] == pytest.approx((0.2333, 0.0298), abs=5e-5)


def test_an_unreversed_item_and_unfinished_responses_are_doubted():
    rng = np.random.default_rng(1)
    mood = rng.normal(size=60)
    items = {
        f"Q{i}": (4 + s * mood + rng.normal(0, 0.5, 60)).clip(1, 7).round()
        for i, s in enumerate((1, 1, 1, -1))
    }
    table = {
        "ResponseId": range(60),
        "Finished": ["False"] + ["True"] * 59,
        "a": [0, 1] * 30,
        **items,
    }
    names, rows = csv_of(table).split(b"\n", 1)
    questions = b"Response ID,Finished,Arm,Happy?,Calm?,Glad?,Sad?"
    dataset = read_dataset([("survey.csv", b"\n".join([names, questions, rows]))])
    recipe = Recipe(tuple(items), effect=(Factor("a"),))
    contrary, unfinished = prepare(dataset, recipe).doubts
    assert (contrary[:17], unfinished[:18]) == ("'Q3' runs against", "1 of the responses")
    assert prepare(dataset, replace(recipe, reverse=("Q3",), scale=(1, 7))).doubts == [unfinished]
    assert dataset.wordings["Q3"] == "Sad?"


def test_participant_data_give_a_risk_difference_and_a_rate_ratio():
    hits = {"a": [1] * 50 + [0] * 50, "y": [1] * 30 + [0] * 20 + [1] * 20 + [0] * 30}
    found = likelihood("risk-difference", hits, "y", "binomial", "a")
    assert (found.estimate, found.se) == pytest.approx((0.2, (2 * 0.24 / 50) ** 0.5))
    rates = {"a": [1, 0] * 150, "y": np.random.default_rng(1).poisson([6, 3] * 150)}
    found = likelihood("rate-ratio", rates, "y", "poisson", "a")
    observed = np.log(rates["y"][::2].sum() / rates["y"][1::2].sum())
    assert found.estimate == pytest.approx(observed, abs=0.01)
