"""Predictive p-values, the classical bridge, bias and sensitivity."""

import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit

from ppcore import InputError, Model, replay
from ppcore.checks import calibration, sensitivity
from ppcore.checks.bias import Funnel
from ppcore.checks.bridge import bridge
from ppcore.checks.findings import Severity, findings
from ppcore.checks.p_values import STATISTICS, parse_null, predictive_p_value, why_not
from ppcore.models import linear_normal
from ppcore.tables.studies import Options, read_studies
from tests.data import csv_of
from tests.support import assert_within, reference, shared_data, studies_of

ODDS = Model.of("odds-ratio", rule="random-effects")


def published(name, model=ODDS):
    case = next(each for each in reference("bayesmeta.json") if each["name"] == name)
    return replay(
        model, studies_of(*zip(*[(s["estimate"], s["se"]) for s in case["studies"]], strict=True))
    )


def run_test(chain, null, statistic, replicates=200_000, prior=False):
    rng = np.random.default_rng(1)
    return predictive_p_value(chain, parse_null(null, chain), statistic, replicates, rng, prior)


@pytest.mark.parametrize(
    ("null", "statistic", "observed", "p_value", "digits"),
    [
        ("effect>=0", "cdf", 0.99753, 0.0078, 4),
        ("tau=0", "q", 1.43236, 0.2314, 4),
        ("tau=0", "bayes-factor", 0.99990, 0.230, 3),
        ("Study 2>=0", "cdf", 0.99834, 0.0039, 4),
    ],
)
def test_the_transplant_p_values(null, statistic, observed, p_value, digits):
    """Röver (2020)'s examples, against 200,000 independent replicates of his method."""
    test = run_test(published("transplant-randomised"), null, statistic)
    assert test.observed == pytest.approx(observed, abs=2e-5)
    error = np.sqrt(2 * p_value * (1 - p_value) / 200_000)
    assert test.p_value == pytest.approx(p_value, abs=3 * error + 0.5 * 10**-digits)


def test_the_q_test_is_the_chi_squared_test():
    test = run_test(chain := published("transplant"), "tau=0", "q")
    assert test.lower < stats.chi2.sf(chain.reml.q, 5) < test.upper


@pytest.mark.parametrize("statistic", ["cdf", "t", "mean", "median"])
def test_a_point_null_under_a_common_effect_is_the_z_test(statistic):
    chain = replay(Model.of(rule="normal", prior="flat"), studies_of([0.3, 0.1], [0.1, 0.2]))
    test = run_test(chain, "effect=0.1", statistic, 50_000)
    assert test.lower < 2 * stats.norm.sf((0.26 - 0.1) / 0.008**0.5) < test.upper


def on_a_plain_grid(chain, null):
    """The statistics that a chain does not report, by sums over (μ, τ) under the default priors."""
    y, v = np.array([(s.likelihood.estimate, s.likelihood.se**2) for s in chain.studies]).T
    mu, tau = np.arange(-20, 20, 0.01)[:, None] + 0.005, np.arange(0, 3, 0.005) + 0.0025

    def chance_below(value, with_data):
        masses, mean, variance = stats.norm.pdf(mu, 0, 4) * stats.norm.pdf(tau, 0, 0.5), mu, tau**2
        if with_data:
            masses = masses * np.prod(
                [stats.norm.pdf(a, mu, np.sqrt(b + tau**2)) for a, b in zip(y, v, strict=True)], 0
            )
            variance = 1 / (1 / v[0] + 1 / tau**2)
            mean = variance * (y[0] / v[0] + mu / tau**2)
        below = {"effect": mu < value, "tau": tau < value}.get(null.parameter)
        below = stats.norm.cdf(value, mean, np.sqrt(variance)) if below is None else below
        return (masses * below).sum() / masses.sum()

    def support(with_data):
        if null.relation == "=":
            return np.ptp([chance_below(null.value + step, with_data) for step in (-0.01, 0.01)])
        odds = 1 / (1 / chance_below(null.value, with_data) - 1)
        return odds if null.relation == "<=" else 1 / odds

    return {
        "cdf": chance_below(null.value, True),
        "bayes-factor": support(True) / support(False),
        "q": (y - np.average(y, weights=1 / v)) ** 2 @ (1 / v),
    }


@pytest.mark.parametrize("prior", [False, True])
@pytest.mark.parametrize(
    "null", ["effect=0", "effect<=-1", "tau=0.3", "tau<=0.2", "tau>=1", "Study 1=0"]
)
def test_every_test_on_offer_runs_within_its_null_and_matches_the_chain(null, prior):
    chain = published("transplant")
    parsed = parse_null(null, chain)
    target = {"effect": chain.effect, "tau": chain.tau, 0: chain.shrinkage[0]}[parsed.parameter]
    expected = on_a_plain_grid(chain, parsed) | {
        "mean": target.mean,
        "median": target.median,
        "t": (target.mean - parsed.value) / target.sd,
    }
    for statistic in (name for name in STATISTICS if not why_not(chain, parsed, name)):
        test = run_test(chain, null, statistic, 300, prior)
        assert 0 < test.p_value <= 1
        assert test.observed == pytest.approx(expected[statistic], abs=2e-3, rel=2e-3)
        drawn = {"effect": test.draws.effect, "tau": test.draws.tau, 0: test.draws.own}[
            parsed.parameter
        ]
        gaps = (drawn - parsed.value) * {"=": 1j, ">=": 1, "<=": -1}[parsed.relation]
        assert (np.real(gaps) >= -1e-12).all()
        assert not np.imag(gaps).any()


def test_a_p_value_is_never_zero_and_a_hopeless_test_is_refused():
    chain = published("bcg")
    assert run_test(chain, "tau=0", "q", 1000)[1:3] == (1 / 1001, 0)
    for null, statistic, message in (
        ("tau=0", "cdf", "0 for any data"),
        ("effect=0", "q", "blind"),
        ("tau>=0", "mean", "excludes nothing"),
        ("Nobody=0", "cdf", "labelled 'Nobody'"),
    ):
        with pytest.raises(InputError, match=message):
            run_test(chain, null, statistic)


def test_reml_is_the_posterior_given_its_tau():
    linked = bridge(published("transplant"))
    assert linked.reml[:3] == pytest.approx((-1.591513, 0.3340882, 0.4670268), abs=5e-7)
    estimates, variances = published("transplant").normal_terms
    weights = 1 / (variances[:, None] + linked.reml.tau**2)
    mean, variance = linear_normal.in_sequence(
        np.ones((len(estimates), 1)), estimates, weights, linear_normal.Prior(*np.c_[[0, 1e-60]])
    ).intercept
    assert (mean[-1, 0], variance[-1, 0] ** 0.5) == pytest.approx(linked.reml[:2])


@pytest.mark.parametrize(("name", "expected"), reference("bias.json").items())
def test_real_literatures_match_metafor(name, expected):
    """See reference/bias.R. A null there is a fit that metafor could not make."""
    table = pd.read_csv(io.BytesIO(shared_data("literatures.csv").read_bytes())).query(
        "literature == @name"
    )
    chain = replay(Model.of("smd"), studies_of(table.estimate, table.se))
    linked, funnel = bridge(chain), Funnel(chain, classical=True)
    assert np.isfinite(linked.reml).all()
    if expected["reml"]:
        assert [*linked.reml[:4], linked.i_squared] == pytest.approx(
            expected["reml"], abs=1e-5, rel=1e-5
        )
    if len(chain) < 10:
        with pytest.raises(InputError, match="no verdict"):
            funnel.egger()
        return
    if expected["egger"]:
        assert funnel.egger().z == pytest.approx(expected["egger"], abs=1e-3)
    for fit, wanted in zip(
        funnel.pet_peese()[:2], (expected["pet"], expected["peese"]), strict=True
    ):
        assert [fit.estimate, fit.se] == pytest.approx(wanted, abs=1e-6)
    if expected["selection"]:
        effect, *rest = funnel.selection()
        assert [effect.estimate, effect.se, *rest] == pytest.approx(
            expected["selection"], rel=0.01, abs=1e-3
        )


def alarms(name, **model):
    model = Model.of("smd", **model)
    entries = read_studies(shared_data(name).read_bytes(), model.measure)
    chain = replay(model, [entry.study(model.measure) for entry in entries])
    return chain, {each.kind for each in findings(chain) if each.severity < Severity.FINE} - {
        "tau-prior"
    }


def test_real_trouble_is_flagged():
    chain, found = alarms("luck.csv", rule="common-effect")
    assert ("conflict" in found, calibration.conflicts(chain)[0]) == (True, 6)
    chain, found = alarms("ego-depletion.csv", rule="random-effects")
    assert {"heterogeneity", "bias"} <= found
    unsized = replay(chain.model, [replace(study, size=None) for study in chain.studies])
    severities = [{f.kind: f.severity for f in findings(each)}["bias"] for each in (chain, unsized)]
    assert severities == [Severity.SERIOUS, Severity.NOTE]
    assert (
        chain.reml.tau,
        Funnel(chain, classical=True).pet_peese().pet.estimate,
    ) == pytest.approx((0.40, -0.19), abs=0.005)


@pytest.mark.parametrize(
    ("rule", "tau"), [("common-effect", 0), ("random-effects", 0), ("random-effects", 0.2)]
)
def test_sound_literatures_raise_alarms_at_no_more_than_their_rate(rule, tau):
    rng, model, raised = np.random.default_rng(1), Model.of("smd", rule=rule), []
    for _ in range(500):
        ses = rng.uniform(0.08, 0.4, 25)
        found = findings(replay(model, studies_of(rng.normal(0.3, np.hypot(ses, tau)), ses)))
        raised += [each.kind for each in found if each.severity < Severity.FINE]
    for kind in ("conflict", "coverage", "bias", *["heterogeneity"] * (tau == 0)):
        assert raised.count(kind) <= stats.binom.ppf(0.99, 500, 0.05), kind


MODELS = [ODDS, replace(ODDS, inflation=2), Model.of("odds-ratio", rule="normal", inflation=1.5)]


@pytest.mark.parametrize("model", MODELS, ids=["random", "inflated", "compounding"])
def test_shortcuts_equal_replaying(model):
    chain = published("magnesium", model)
    left_out, path = sensitivity.left_out(chain).results, sensitivity.bayes_factor_paths(chain)[1]
    predictions = chain.predictions(chain.counted)
    for place, link in enumerate(chain.links):
        assert_within(left_out[place], sensitivity.without(chain, place), 0.001)
        so_far = replay(model, chain.studies[: place + 1]).bayes_factors.log_no_effect
        assert -path[place] * np.log(10) == pytest.approx(so_far, abs=0.002)
        assert predictions.position[place] == pytest.approx(link.predictive_cdf)
    if model.inflation == 1 or chain.order_matters:
        assert predictions.log_score.sum() == pytest.approx(
            chain.fit.log_evidence().model, abs=1e-3
        )


def test_tipping_points_have_closed_forms():
    chain = replay(Model.of(rule="normal", prior="flat"), studies_of([3, 0], [1, 1]))
    by_weight = sensitivity.weight_sweep(chain, 0).tipping_point
    assert 3 * by_weight / np.sqrt(by_weight + 1) == pytest.approx(1.96, abs=0.005)
    assert sensitivity.inflation_sweep(chain).tipping_point == pytest.approx(
        by_weight**-0.5, abs=0.003
    )
    assert sensitivity.weight_sweep(chain, 1).tipping_point is None


def t_tests(rng, sizes, effects):
    t = rng.normal(effects * np.sqrt(sizes / 2)) / np.sqrt(
        rng.chisquare(2 * sizes - 2) / (2 * sizes - 2)
    )
    return {"t": t.round(5), "n1": sizes, "n2": sizes}


def trials(rng, sizes, effects):
    events = rng.binomial(sizes, expit(effects - 1.4)), rng.binomial(sizes, expit(-1.4))
    return {"events1": events[0], "n1": sizes, "events2": events[1], "n2": sizes}


@pytest.mark.parametrize(
    ("measure", "results", "effect", "sizes"),
    [("smd", t_tests, 0.8, (15, 40)), ("odds-ratio", trials, -1, (30, 150))],
)
def test_an_se_that_depends_on_the_result_is_not_taken_for_bias(measure, results, effect, sizes):
    rng, model, alarms = np.random.default_rng(1), Model.of(measure), []
    for _ in range(200):
        table = csv_of(results(rng, rng.integers(*sizes, 30), rng.normal(effect, 0.4, 30)))
        entries = read_studies(table, model.measure, Options(exact=False))
        chain = replay(model, [entry.study(model.measure) for entry in entries])
        eggers = (Funnel(chain, classical).egger() for classical in (False, True))
        alarms.append([egger.p_value < 0.05 and egger.z * effect > 0 for egger in eggers])
    by_size, classical = np.mean(alarms, axis=0)
    assert by_size <= 0.05
    assert classical > 0.25
