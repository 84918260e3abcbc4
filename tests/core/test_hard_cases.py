"""The random-effects chain against brute force, where a fixed quadrature would fail.

The oracle shares no code with the engine: SciPy's densities, all studies at once, on 6,000 even
steps of log τ across whatever range a scan finds mass in.
"""

import numpy as np
import pytest
from scipy import optimize, special, stats

from ppcore import Curve, Model, Study, replay
from tests.support import assert_within, studies_of

TAU_PRIORS = {
    "half-normal(0.5)": stats.halfnorm(scale=0.5),
    "half-normal(0.01)": stats.halfnorm(scale=0.01),
    "half-cauchy(0.5)": stats.halfcauchy(scale=0.5),
    "exponential(0.1)": stats.expon(scale=0.1),
    "lognormal(-2, 1.5)": stats.lognorm(1.5, scale=np.exp(-2)),
    "lognormal(-1, 0.02)": stats.lognorm(0.02, scale=np.exp(-1)),
}


def given_tau(log_tau, y, se, mean, sd, tau_prior):
    rows = []
    for tau in np.exp(log_tau):
        weights = 1 / (se**2 + tau**2)
        variance = 1 / (weights.sum() + sd**-2)
        centre = variance * (weights @ y + mean / sd**2)
        misfit = weights @ (y - centre) ** 2 + ((centre - mean) / sd) ** 2
        base = np.log(weights).sum() / 2
        rows.append((base + np.log(variance / sd**2) / 2 - misfit / 2, base - weights @ y**2 / 2))
        rows[-1] += (centre, variance)
    table = np.array(rows).T
    table[:2] += tau_prior.logpdf(np.exp(log_tau)) + log_tau
    return table


def zoomed(row, *problem):
    log_tau = np.linspace(-25, 12, 1500)
    density = given_tau(log_tau, *problem)[row]
    keep = np.flatnonzero(density > density.max() - 30)
    log_tau = np.linspace(log_tau[max(keep[0] - 1, 0)], log_tau[min(keep[-1] + 1, 1499)], 6000)
    table = given_tau(log_tau, *problem)
    return log_tau, table, special.logsumexp(table[row]) + np.log(log_tau[1] - log_tau[0])


def mixture_summary(weights, means, variances):
    mean = weights @ means
    sd = np.sqrt(weights @ (variances + (means - mean) ** 2))

    def quantile(p):
        def miss(x):
            return weights @ stats.norm.cdf(x, means, np.sqrt(variances)) - p

        return optimize.brentq(miss, mean - 20 * sd, mean + 20 * sd, xtol=1e-7 * sd)

    ends = {"median": quantile(0.5), "lower": quantile(0.025), "upper": quantile(0.975)}
    return {"mean": mean, "sd": sd, **ends}


def check(y, se, mean=0.0, sd=4.0, tau_prior="half-normal(0.5)", links=()):
    y, se = np.array(y, dtype=float), np.array(se, dtype=float)
    chain = replay(Model.of(prior=f"normal({mean}, {sd})", tau_prior=tau_prior), studies_of(y, se))
    for k in (*links, len(y)):
        problem = y[:k], se[:k], mean, sd, TAU_PRIORS[tau_prior]
        log_tau, (density, _, centre, variance), evidence = zoomed(0, *problem)
        weights, tau = special.softmax(density), np.exp(log_tau)
        assert_within(chain.effects[k - 1], mixture_summary(weights, centre, variance), 0.002)
        quantiles = np.interp([0.5, 0.025, 0.975], np.cumsum(weights) - weights / 2, tau)
        expected = dict(zip(("median", "lower", "upper"), quantiles, strict=True))
        expected |= {"mean": weights @ tau, "sd": np.sqrt(weights @ (tau - weights @ tau) ** 2)}
        assert_within(chain.taus[k - 1], expected, 0.002)
        passed = chain.next_prior if k == len(y) else chain.link(k).prior
        assert_within(passed, mixture_summary(weights, centre, variance + tau**2), 0.002)
    shared = given_tau(np.array([-60.0]), y, se, mean, sd, stats.uniform())[0, 0] + 60
    expected = [zoomed(1, *problem)[2] - evidence, shared - evidence]
    assert list(chain.bayes_factors) == pytest.approx(expected, abs=0.005, rel=0)


@pytest.mark.parametrize("tau_prior", TAU_PRIORS)
def test_tau_far_out_in_its_priors_tail(tau_prior):
    check([-30, 25, 4, 60, -12], [0.1, 0.2, 0.1, 0.3, 0.1], tau_prior=tau_prior, links=(3,))


@pytest.mark.parametrize("tau_prior", TAU_PRIORS)
def test_effect_far_from_its_prior(tau_prior):
    check([5.1, 4.9, 5.2, 5.0], [0.1] * 4, sd=0.1, tau_prior=tau_prior, links=(2,))


@pytest.mark.parametrize("tau_prior", TAU_PRIORS)
@pytest.mark.parametrize("true_tau", [0, 0.02, 1])
def test_standard_errors_that_differ_a_thousandfold(tau_prior, true_tau):
    rng = np.random.default_rng(3)
    se = rng.permutation(np.geomspace(0.001, 1, 14))
    check(rng.normal(0.3, np.hypot(se, true_tau)), se, tau_prior=tau_prior, links=(2, 5))


def test_two_peaks_for_tau():
    check([0, 0.001, -0.001, 3, -3], [0.002, 0.002, 0.002, 0.9, 0.9], tau_prior="half-cauchy(0.5)")


@pytest.mark.parametrize(
    "true_tau", [0.0, 0.3, np.linspace(0, 3, 10_000)], ids=["0", "0.3", "drift"]
)
def test_ten_thousand_studies(true_tau):
    rng = np.random.default_rng(4)
    se = 10 ** rng.uniform(-2, 1, 10_000)
    check(rng.normal(0.3, np.hypot(se, true_tau)), se, links=(3, 700))


@pytest.mark.parametrize("tau_prior", ["half-normal(0.01)", "lognormal(-6, 0.3)"])
@pytest.mark.parametrize("inflation", [1, 2])
def test_a_curve_far_outside_a_tight_prior_is_read_as_the_closed_form_reads_it(
    tau_prior, inflation
):
    model = Model.of("odds-ratio", prior="normal(3, 0.3)", tau_prior=tau_prior, inflation=inflation)
    normals = studies_of([-0.5, -0.4, 4], [0.06, 0.3, 0.1])
    curves = [Study("", Curve.of(each.likelihood.log, each.likelihood)) for each in normals]
    exact, on_grid = replay(model, normals), replay(model, curves)
    for place in range(3):
        assert_within(on_grid.links[place].posterior, exact.links[place].posterior, 0.02)
        assert_within(on_grid.links[place].alone, exact.links[place].alone, 0.02)
        assert_within(on_grid.shrinkage[place], exact.shrinkage[place], 0.02)
