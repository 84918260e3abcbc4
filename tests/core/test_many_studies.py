"""Studies fitted side by side, against the same studies one at a time and against brute force."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import optimize, special, stats

from ppcore import Model, Study, replay
from ppcore.likelihoods import Curve, Estimate
from ppcore.models.fits import link_by_link
from ppcore.models.interface import Fit
from ppcore.participants import mixed
from ppcore.participants.curves import likelihoods
from ppcore.participants.design import trial_design
from ppcore.participants.laplace import each_participant
from ppcore.participants.reduction import maximum_likelihoods
from ppcore.participants.small_systems import solved
from ppcore.simulation.literature import Literature
from ppcore.simulation.setup import Setup
from tests.data import rows_of
from tests.support import assert_within

INTERCEPTS = np.linspace(-14, 14, 561)


def studies_of(people, trials, effect, sd, count):
    rng, cell = np.random.default_rng(people), np.arange(people) * 4 // people
    chances = special.expit(effect * (cell == 3) + rng.normal(0, sd, (count, people)))
    hits = rng.binomial(trials, chances).astype(float)
    data = {"a": cell // 2, "b": cell % 2, "y": hits[0], "n": np.full(people, trials)}
    return trial_design(rows_of(data, "y", "binomial", "ab", size="n")), hits


def posterior(likelihood):
    model = Model.of(rule="common-effect", prior="normal(0, 10)")
    return replay(model, [Study("", likelihood)]).effect


def log_likelihoods(hits, trials, predictors, sd):
    logits = predictors[..., None] + sd * INTERCEPTS
    terms = hits[..., None] * logits + trials * special.log_expit(-logits)
    return special.logsumexp(terms + stats.norm.logpdf(INTERCEPTS), axis=-1, b=0.05)


@pytest.mark.parametrize(
    ("sizes", "tolerance"),
    [
        ((80, 25, 0.5, 0.5), 0.005),
        ((80, 25, 2, 1), 0.005),
        ((80, 25, 0, 0), 0.005),
        ((600, 4, -1, 2), 0.005),
        ((40, 200, 1, 0.3), 0.005),
        ((8, 2, 1, 1), 0.025),
    ],
    ids=str,
)
def test_a_batch_is_its_members_one_at_a_time(sizes, tolerance, monkeypatch):
    design, hits = studies_of(*sizes, 16)
    singles = [mixed.reduce_each(design, row[None])[0] for row in hits]
    monkeypatch.delattr(mixed, "reduce_design")
    batch = mixed.reduce_each(design, hits)
    assert [each is None for each in batch] == [each is None for each in singles]
    curves = likelihoods([each.table for each in batch if each])
    for curve, single in zip(curves, filter(None, singles), strict=True):
        assert_within(posterior(curve), posterior(single.likelihood), tolerance)


def test_a_study_that_cannot_be_fitted_spoils_no_other():
    design, hits = studies_of(400, 25, 0.5, 0.5, 12)
    before = mixed.reduce_each(design, hits)
    hits[5] = 25 * (np.arange(400) % 2)  # the SD is beyond any lattice
    after = mixed.reduce_each(design, hits)
    assert after.pop(5) is None
    for one, other in zip(before[:5] + before[6:], after, strict=True):
        assert_within(posterior(one.likelihood), posterior(other.likelihood), 0.005)


def test_a_participants_table_is_the_integral():
    hits, rng = np.arange(11.0), np.random.default_rng(1)
    sds, predictors = rng.uniform(0, 1.5, 20), rng.uniform(-6, 6, 20)
    below, table, above = (
        each_participant(hits, 10, sds, predictors + step, 15) for step in (-0.01, 0, 0.01)
    )
    exact = log_likelihoods(hits, 10, predictors[:, None], sds[:, None, None])
    assert table[0] == pytest.approx(exact, abs=1e-4)
    assert table[2:] == pytest.approx((above - below)[:2] / 0.02, abs=5e-3)


def test_the_glmms_of_a_batch_maximise_their_likelihoods():
    design, hits = studies_of(80, 25, 1, 0.7, 10)
    for row, fit in zip(hits, maximum_likelihoods(mixed.reduce_each(design, hits)), strict=True):
        best = optimize.minimize(
            lambda p, row=row: -log_likelihoods(row, 25, design.columns @ p[:4], p[4]).sum(),
            [0, 0, 0, 0, 0.5],
        )
        assert fit.estimate == pytest.approx(best.x[0], abs=0.01 * fit.se)


def test_a_cell_of_all_hits_or_none_has_no_glmm():
    """Its maximum likelihood estimate is infinite. The Bayesian analyses still use the study."""
    literature = Literature(Setup(participants=8, trials=2), 1, 1)
    cells = literature._published.reshape(60, 4, 2).sum(axis=2)
    assert literature.left_out("glmm") == np.isin(cells, (0, 4)).any(axis=1).sum()
    assert literature.left_out("glmm") > literature.left_out("bglmm")
    assert np.abs(literature.results("glmm")[:, 0]).max() < 10


def test_each_anova_is_the_t_interval_of_the_interaction():
    literature = Literature(Setup(studies=5, bias=0.5), 0.5, 0.5)
    cells = literature._published.reshape(5, 4, 20) / 25
    estimates = cells.mean(axis=2) @ [1, -1, -1, 1]
    ends = stats.t.interval(
        0.95, 76, estimates, np.sqrt(cells.var(axis=2, ddof=1).sum(axis=1) / 20)
    )
    assert literature.results("anova") == pytest.approx(np.column_stack([estimates, *ends]))


@pytest.mark.parametrize("width", [0, 1, 3, 4])
def test_small_systems_side_by_side_are_lapacks(width):
    rng = np.random.default_rng(width)
    roots, right = rng.normal(size=(300, width, 9)), rng.normal(size=(300, width, 2))
    solutions, log_determinants = solved(roots @ roots.mT, right)
    assert solutions == pytest.approx(np.linalg.solve(roots @ roots.mT, right))
    assert log_determinants == pytest.approx(np.linalg.slogdet(roots @ roots.mT)[1])


def count_studies(trials):
    """Binomial curves of log odds, with weights. With few trials, some are flat on one side."""
    rng = np.random.default_rng(trials)

    def curve(hits):
        near = Estimate(np.log((hits + 0.5) / (trials - hits + 0.5)), 2.5 / trials**0.5)
        return Curve.of(lambda x: hits * x + trials * special.log_expit(-x), near)

    return [Study("", curve(hits), rng.uniform(0.5, 1)) for hits in rng.binomial(trials, 0.3, 70)]


@pytest.mark.parametrize("inflation", [1, 1.1, 3])
@pytest.mark.parametrize("trials", [4, 200])
def test_passing_at_once_is_passing_link_by_link(trials, inflation, monkeypatch):
    model = Model.of(rule="normal", prior="normal(0, 2)", inflation=inflation)
    studies = count_studies(trials)
    studies[40] = replace(studies[40], inflation=2)
    at_once = replay(model, studies)
    monkeypatch.setattr(link_by_link, "passed_at_once", lambda *_: None)
    in_turn = replay(model, studies)
    gaps = (at_once.effects.table - in_turn.effects.table) / in_turn.effects.table[:, 1:2]
    assert np.abs(gaps).max() < 1e-4
    assert at_once.log_bayes_factors == pytest.approx(in_turn.log_bayes_factors, abs=1e-3)


@pytest.mark.parametrize("trials", [4, 200])
def test_studies_alone_side_by_side_are_each_alone(trials):
    studies = count_studies(trials)
    fit = replay(Model.of(rule="common-effect", prior="normal(1, 10)"), studies).fit
    each = Fit.alone(fit, studies, 0.9)
    assert np.abs((fit.alone(studies, 0.9) - each) / each[:, 1:2]).max() < 1e-3
