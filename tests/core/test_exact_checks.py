"""Checks of chains with counts use the chain's own numbers and each study's own sampling model."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

from ppcore import Estimate, Model, Study, replay
from ppcore.checks import calibration, sensitivity
from ppcore.checks.findings import Severity, findings
from ppcore.checks.literatures import replicated_literatures
from ppcore.checks.p_values import parse_null, predictive_p_value
from ppcore.examples import BCG, TRANSPLANT
from ppcore.models.remembering import forget
from ppcore.models.sampling_models import SamplingModel
from ppcore.reported.entries import Entry
from tests.support import assert_within, studies_of


def study(measure, label="A", **cells):
    result = {name: str(value) for name, value in cells.items()}
    return Entry(label, (result,)).study(Model.of(measure, prior="flat").measure)


def sparse(count, seed=1, measure="odds-ratio", tau=0.5):
    rng = np.random.default_rng(seed)
    treated = rng.binomial(40, expit(rng.normal(-3.6, tau, count)))
    pairs = enumerate(zip(treated, rng.binomial(45, 0.07, count), strict=True))
    return [study(measure, f"S{k}", events1=a, n1=40, events2=c, n2=45) for k, (a, c) in pairs]


def run(chain, null, statistic, replicates, prior=False):
    rng = np.random.default_rng(1)
    return predictive_p_value(chain, parse_null(null, chain), statistic, replicates, rng, prior)


@pytest.mark.parametrize(
    ("measure", "cells", "reference"),
    [
        ("proportion", {"events": 2, "n": 30}, stats.binom(30, expit(-1))),
        ("rate", {"events": 2, "exposure": 9}, stats.poisson(9 * np.exp(-1))),
        (
            "odds-ratio",
            {"events1": 2, "n1": 30, "events2": 7, "n2": 25},
            stats.nchypergeom_fisher(55, 30, 9, np.exp(-1)),
        ),
        (
            "odds-ratio",
            {"events1": 900, "n1": 3000, "events2": 700, "n2": 2500, "flip": "yes"},
            stats.nchypergeom_fisher(5500, 3000, 1600, np.exp(1)),
        ),
        (
            "rate-ratio",
            {"events1": 2, "exposure1": 20, "events2": 7, "exposure2": 10},
            stats.binom(9, expit(np.log(2) - 1)),
        ),
        (  # with rare events, the treated share of them is binomial
            "risk-ratio",
            {"events1": 2, "n1": 30_000, "events2": 7, "n2": 30_000},
            stats.binom(9, expit(-1)),
        ),
    ],
)
def test_a_study_is_simulated_as_its_own_counts(measure, cells, reference):
    design = SamplingModel(study(measure, **cells))
    drawn = design.draw(np.full(40_000, -1.0), np.random.default_rng(1))
    assert drawn.mean() == pytest.approx(reference.mean(), abs=4 * reference.std() / 200)
    assert drawn.std() == pytest.approx(reference.std(), rel=0.02)
    assert (drawn == drawn.round()).all()
    assert design.study(design.observed) == study(measure, **cells)


def test_a_p_value_on_sparse_counts_is_the_one_that_enumeration_gives():
    """Every table with the same margins, replayed and weighted by its chance under no effect."""
    model, totals = Model.of("odds-ratio", rule="random-effects"), (3, 4, 5)

    def chain_of(treated):
        pairs = zip(treated, totals, strict=True)
        tables = [study("odds-ratio", events1=a, n1=20, events2=t - a, n2=25) for a, t in pairs]
        return replay(model, tables)

    tau, z = np.arange(0.01, 2.5, 0.02)[:, None], stats.norm.ppf(np.arange(0.5, 200) / 200)

    def chances(total):  # of each count, given each τ
        a = np.arange(total + 1)[:, None, None]
        weights = stats.hypergeom.pmf(a, 45, 20, total) * np.exp(a * tau * z)
        return (weights / weights.sum(axis=0)).mean(axis=2)

    given, observed = [chances(total) for total in totals], (0, 1, 0)

    def chance(treated):
        return np.prod([each[a] for each, a in zip(given, treated, strict=True)], axis=0)

    posterior = chance(observed) * stats.norm.pdf(tau[:, 0], 0, 0.5)
    chain = chain_of(observed)
    upper = sum(
        chance(treated) @ posterior / posterior.sum()
        for treated in itertools.product(*(range(total + 1) for total in totals))
        if chain_of(treated).prob_below_zero >= chain.prob_below_zero - 1e-9
    )
    test = run(chain, "effect=0", "cdf", 100_000)
    assert test.observed == pytest.approx(chain.prob_below_zero, abs=1e-5)
    assert test.lower - 0.001 < 2 * upper < test.upper + 0.001


@pytest.mark.parametrize(
    ("null", "statistic", "prior"),
    [
        ("effect>=0", "cdf", False),
        ("effect=-1", "t", False),
        ("effect<=-2.2", "bayes-factor", True),
        ("tau=0", "q", False),
        ("tau=0", "bayes-factor", False),
        ("tau>=0.6", "median", False),
        ("tau=0.3", "bayes-factor", False),
        ("Study 2>=-0.5", "cdf", False),
        ("Study 2=-0.5", "bayes-factor", False),
        ("Study 1=-2", "mean", True),
    ],
)
def test_the_grid_agrees_with_the_closed_form(null, statistic, prior):
    studies = studies_of([-2.31, -1.26, -0.46], [0.6, 0.64, 0.56])
    closed, grid = (
        run(
            replay(Model.of("odds-ratio", prior=text, rule="random-effects"), studies),
            null,
            statistic,
            40_000,
            prior,
        )
        for text in ("normal(0, 2)", "normal-mixture(1, 0, 2)")
    )
    assert grid.observed == pytest.approx(closed.observed, rel=0.01, abs=0.002)
    assert grid.p_value == pytest.approx(closed.p_value, abs=1.5 * (closed.upper - closed.lower))


MODELS = [
    Model.of("odds-ratio", rule="random-effects"),
    Model.of("odds-ratio", tau_prior="jeffreys", inflation=1.5, rule="random-effects"),
    Model.of("odds-ratio", rule="common-effect"),
    Model.of("odds-ratio", rule="normal", inflation=1.2),
    Model.of("risk-ratio", prior="student-t(3, 0, 1)", rule="random-effects"),
]


@pytest.mark.parametrize("model", MODELS, ids=lambda m: " ".join(map(str, m.as_text().values())))
def test_the_checks_figures_are_the_chains_own(model):
    studies = sparse(24, measure=model.measure.name)
    studies[20] = replace(studies[20], locked=replay(model, studies[:3]).passed_on(2, 0.1))
    chain = replay(model, studies)
    made = chain.predictions(chain.counted)
    positions = np.array([chain.links[place].predictive_cdf for place in chain.counted], float)
    assert made.position == pytest.approx(positions, abs=1e-12, nan_ok=True)
    estimates = np.array([studies[place].likelihood.estimate for place in chain.counted])
    inside = (made.lower <= estimates) & (estimates <= made.upper)
    assert list(inside) == list(np.abs(positions - 0.5) <= 0.475)
    assert sensitivity.other_priors(chain, 0.5)["As saved"] == chain.effect
    assert sensitivity.weight_sweep(chain, 1).results[0] == chain.effect
    assert chain.posterior_at(20, 1) == chain.links[20].posterior
    assert chain.posterior_at(20, 3).sd > chain.links[20].posterior.sd
    places, results = sensitivity.left_out(chain)
    for row in range(0, len(places), 5):
        assert_within(results[row], sensitivity.without(chain, places[row]), 0.002)
    if model.is_proper:
        path = -np.log(10) * sensitivity.bayes_factor_paths(chain)[1]
        early = replay(model, studies[: chain.counted[4] + 1])
        expected = [each.bayes_factors.log_no_effect for each in (early, chain)]
        assert path[[4, -1]] == pytest.approx(expected, abs=0.002)
    if not model.rule.refits:
        assert run(chain, "effect=0", "cdf", 100).observed == pytest.approx(
            chain.prob_below_zero, abs=1e-4
        )
        assert run(chain, "effect=0", "mean", 100).observed == pytest.approx(
            chain.effect.mean, abs=0.002 * chain.effect.sd
        )


@pytest.mark.parametrize("seed", range(9))
def test_screening_passes_over_no_miss(seed):
    rule = ("random-effects", "common-effect", "robust")[seed % 3]
    chain = replay(Model.of("odds-ratio", rule=rule), sparse(80, seed, tau=1.3))
    positions = chain.predictions(chain.counted).position
    assert set(calibration.misses(chain).places) == set(
        chain.counted[np.abs(positions - 0.5) > 0.475]
    )


def test_a_study_is_judged_by_the_lock_that_it_names():
    model, earlier = Model.of("smd", rule="common-effect"), studies_of([0.1, 0.12], [0.05, 0.05])
    far, wide = Study("Ours", Estimate(0.6, 0.1)), replay(model, earlier).passed_on(20)
    assert list(calibration.conflicts(replay(model, [*earlier, far]))) == [2]
    assert not len(calibration.conflicts(replay(model, [*earlier, replace(far, locked=wide)])))


def test_replicated_literatures_are_counts_with_their_own_errors():
    chain = replay(Model.of("odds-ratio"), sparse(12))
    estimates, ses = replicated_literatures(chain, np.random.default_rng(1))
    assert len(np.unique(estimates[:, 0])) < 10
    assert np.ptp(ses, axis=0).max() > 0.3


def found_in(example):
    model = Model.of(example.measure)
    chain = replay(model, [entry.study(model.measure) for entry in example.entries])
    return {each.kind: each for each in findings(chain)}


def test_a_test_that_finds_nothing_gives_no_reassurance():
    assert "could be chance (p = 0.053)" in found_in(BCG)["bias"].text
    for example, kind in itertools.product((BCG, TRANSPLANT), ("bias", "conflict")):
        assert found_in(example)[kind].severity is not Severity.FINE


def test_an_interval_that_the_tau_prior_sets_is_named():
    agreeing = replay(Model.of("risk-ratio"), studies_of([-0.2, -0.21], [0.03, 0.03]))
    assert "tau-prior" in {each.kind for each in findings(agreeing)}
    assert "tau-prior" not in found_in(BCG)


def test_restoring_studies_that_move_a_proportion_is_noted():
    model, kept = Model.of("proportion"), studies_of([-2, -2.1, -1.9], [0.1] * 3)
    found = findings(replay(model, kept), [*kept, *studies_of([1, 1.2], [0.1] * 2)])
    assert {each.kind: each.severity for each in found}["subsets"] is Severity.NOTE


@pytest.mark.parametrize("order", ["as run", "sorted", "a far last study"])
def test_windows_change_no_result(order, monkeypatch):
    studies = sparse(90, 3, tau=0.2)
    if order == "sorted":
        studies.sort(key=lambda study: study.likelihood.estimate)
    elif order != "as run":
        studies.append(Study("Far", Estimate(6, 0.05)))

    def numbers(depth):
        monkeypatch.setattr("ppcore.models.fits.random_grid._FIRST_DEPTH", depth)
        forget()
        chain = replay(Model.of("odds-ratio", rule="random-effects"), studies)
        links = [link.posterior for link in (chain.link(50), chain.link(-1))]
        parts = chain.effects, chain.taus, chain.shrinkage, sensitivity.left_out(chain)[1]
        return np.vstack([*(each.table for each in parts), links])

    whole = numbers(1e9)
    for depth in (45, 3):  # at 3 they are too small, and have to grow
        assert (np.abs(numbers(depth) - whole) < 1e-3 * whole[:, 1:2]).all()
