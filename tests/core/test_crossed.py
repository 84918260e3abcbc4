"""People crossed with items, against long runs of PyMC and against dense algebra."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.interpolate import RBFInterpolator

from ppcore import InputError, Model, replay
from ppcore.measures import MEASURES
from ppcore.participants import crossed, scattered
from ppcore.participants.analysis import analyse
from ppcore.participants.design import COEFFICIENT_SD, trial_design
from ppcore.participants.expectation_propagation import CrossedModel
from ppcore.participants.replication import replicate
from ppcore.reported.entries import Entry
from tests.crossed import crossed_layout, crossed_rows
from tests.data import rows_of
from tests.support import assert_within, reference

GENERIC = MEASURES["generic"]
CASES = {case["name"]: case for case in reference("crossed.json")}


def posterior(rows):
    """Under the wide prior that the sampler uses."""
    analysis = analyse(rows, GENERIC)
    assert not analysis.slow
    prior = f"normal({analysis.design.shift}, {COEFFICIENT_SD * analysis.design.unit})"
    study = Entry("A", (analysis.result(GENERIC),)).study(GENERIC)
    return replay(Model.of(rule="common-effect", prior=prior), [study]).effect


@pytest.mark.parametrize("name", CASES)
def test_the_reduction_agrees_with_pymc(name):
    """See reference/crossed_mcmc.py."""
    assert_within(posterior(crossed_rows(CASES[name])), CASES[name]["effect"], 0.05)


@pytest.mark.parametrize(("people", "items"), [(7, 5), (4, 9)])
def test_the_elimination_is_the_multivariate_normal(people, items):
    """Unbalanced, with a covariate, and with either group as the one eliminated."""
    rng = np.random.default_rng(1)
    kept = rng.random(people * items) < 0.85
    data = {name: each[kept] for name, each in crossed_layout(people, items, ["both"]).items()}
    data |= {"y": rng.normal(size=kept.sum()), "x": rng.normal(size=kept.sum())}
    design = trial_design(
        rows_of(data, effect="a", participant="id", item="item", covariates=("x",))
    )
    model, x, gaps = CrossedModel(design), design.columns, []
    nodes = rng.uniform(0.1, 2, (2, 5))
    fits = model.fit(nodes, model.first_sites())
    for node, sds in enumerate(nodes):
        terms = [(each.units, column) for each in design.varying for column in each.columns.T]
        covariance = sds[-1] ** 2 * np.eye(len(x)) + sum(
            sd**2 * np.outer(column, column) * (units == units[:, None])
            for sd, (units, column) in zip(sds[:-1], terms, strict=True)
        )
        weighted = np.linalg.solve(covariance, x).T
        spread = np.linalg.inv(weighted @ x + np.eye(3) / COEFFICIENT_SD**2)
        assert fits.covariance[node] == pytest.approx(spread)
        assert fits.mean[node] == pytest.approx(spread @ weighted @ design.outcome)
        marginal = stats.multivariate_normal(cov=covariance + COEFFICIENT_SD**2 * x @ x.T)
        gaps.append(fits.log_mass[node] - marginal.logpdf(design.outcome))
    assert gaps[0] == pytest.approx(gaps[1])


@pytest.mark.parametrize("name", ["counterbalanced", "four items", "near ceiling", "rare counts"])
def test_interpolating_is_as_good_as_fitting_every_node_in_full(name, monkeypatch):
    quick = posterior(crossed_rows(CASES[name]))
    monkeypatch.setattr(crossed, "_FEWEST_IN_FULL", 256)
    assert_within(quick, posterior(crossed_rows(CASES[name])), 0.01)


def test_nodes_side_by_side_are_each_alone():
    model = CrossedModel(trial_design(crossed_rows(CASES["four items"])))
    nodes = np.random.default_rng(1).uniform(0.2, 1.5, (6, 3))
    together = model.fit(nodes, model.first_sites(), corrected=True)
    for place, node in enumerate(nodes):
        alone = model.fit(node[None], model.first_sites(), corrected=True)
        for all_nodes, one in zip(together, alone, strict=True):
            assert all_nodes[place] == pytest.approx(one[0], abs=2e-3)


@pytest.mark.parametrize("family", ["binomial", "normal"])
def test_people_who_answer_alike_count_as_often_as_they_occur(family):
    """A covariate too small to matter keeps them apart."""
    rng = np.random.default_rng(1)
    kept = rng.permutation(600)[:560]
    data = {name: each[kept] for name, each in crossed_layout(150, 4, ["both"]).items()}
    data["y"] = (rng.logistic(rng.normal(size=150)[data["id"]]) > 0) * 1
    design = trial_design(rows_of(data, "y", family, "a", participant="id", item="item"))
    apart = replace(design, columns=design.columns + 1e-10 * rng.random((560, 1)))
    models, nodes = list(map(CrossedModel, (design, apart))), rng.uniform(0.3, 1.5, (3, 5))
    assert models[0].eliminated < models[1].eliminated / 2
    fits = [model.fit(nodes, model.first_sites(), corrected=True) for model in models]
    for alike, each in zip(*fits, strict=True):
        assert alike == pytest.approx(each, abs=1e-6)


def test_scattered_points_are_interpolated_as_scipy_does():
    points = np.random.default_rng(1).normal(size=(80, 3))
    known = scattered.farthest(points, np.empty(0, np.intp), 30)
    values = np.sin(points[known])
    found, errors = scattered.interpolated(points, known, values)
    assert found == pytest.approx(RBFInterpolator(points[known], values, kernel="quintic")(points))
    without_first = RBFInterpolator(points[known[1:]], values[1:], kernel="quintic")
    assert errors[0] == pytest.approx(values[0] - without_first(points[known[:1]])[0])


def test_swapping_people_and_items_changes_nothing():
    rows = crossed_rows(CASES["measured interaction"])
    swapped = replace(rows, participant=rows.item, item=rows.participant)
    assert_within(posterior(swapped), posterior(rows), 0.05)


@pytest.mark.parametrize("name", ["rare counts", "measured interaction"])
def test_predictive_checks_need_no_sampler(name):
    analysis = analyse(crossed_rows(CASES[name]), GENERIC)
    replication = replicate(analysis, np.random.default_rng(1))
    for statistic in ("Mean", "SD"):
        assert min(check.p_value for check in replication.checks(statistic)) > 0.02


def test_a_cell_of_all_hits_is_left_to_mcmc():
    rows = crossed_rows(CASES["counterbalanced"])
    analysis = analyse(
        replace(rows, outcome=np.maximum(rows.outcome, rows.effect[0].values)), GENERIC
    )
    assert "all hits" in analysis.slow
    with pytest.raises(InputError, match="needs MCMC"):
        replicate(analysis, np.random.default_rng(1))


def test_items_that_are_nearly_all_hits_or_all_misses_are_left_to_mcmc():
    data = crossed_layout(30, 8, ["items"])
    data["y"] = (data["item"] < 4) * 1
    data["y"][0] = 0
    assert analyse(rows_of(data, "y", "binomial", "a", participant="id", item="item"), GENERIC).slow
