"""Exact count likelihoods and the family rules, against closed forms, SciPy and long MCMC."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

from ppcore import Curve, Estimate, InputError, Model, Study, replay
from ppcore.distributions.families import PRIORS
from ppcore.distributions.notation import parse
from ppcore.likelihoods import counts
from tests.support import assert_within, reference, studies_of


def summary_of(frozen):
    ends = dict(zip(("median", "lower", "upper"), frozen.ppf([0.5, 0.025, 0.975]), strict=True))
    return {"mean": frozen.mean(), "sd": frozen.std(), **ends}


def count_study(measure, row):
    if measure == "proportion":
        return Study("", counts.exact_proportion(row["events"], row["n"]))
    if measure == "rate":
        return Study("", counts.exact_rate(row["events"], row["exposure"]))
    a, c = row["events1"], row["events2"]
    exact = counts.exact_odds_ratio if measure == "odds-ratio" else counts.exact_risk_ratio
    return Study("", exact(counts.TwoByTwo(a, row["n1"] - a, c, row["n2"] - c)))


@pytest.mark.parametrize("case", reference("sparse_counts.json"), ids=lambda case: case["measure"])
def test_sparse_counts_agree_with_jags(case):
    """See reference/sparse_counts.R."""
    model = Model.of(
        case["measure"],
        rule="random-effects",
        prior=f"normal(0, {case['sd']})",
        tau_prior=f"half-normal({case['scale']})",
    )
    chain = replay(model, [count_study(case["measure"], row) for row in case["studies"]])
    for name in ("effect", "tau", "next_prior"):
        assert_within(getattr(chain, name), case[name], 0.02)
    assert_within(chain.shrinkage[0], case["first_study"], 0.02)
    assert_within(chain.link(-1).posterior, case["last_study"], 0.02)


@given(st.integers(1, 3000), st.integers(1, 3000), st.floats(0, 1), st.floats(0, 1))
def test_conditional_likelihood_is_the_noncentral_hypergeometric(n1, n2, p1, p2):
    a, c = round(n1 * p1), round(n2 * p2)
    curve = counts.exact_odds_ratio(counts.TwoByTwo(a, n1 - a, c, n2 - c))
    effects = curve.estimate + curve.se * np.array([-3, -1.3, 0, 0.7, 3])
    u = np.arange(max(0, a + c - n2), min(n1, a + c) + 1)
    terms = stats.hypergeom.logpmf(u, n1 + n2, n1, a + c) + np.outer(effects, u - a)
    expected = -np.logaddexp.reduce(terms, axis=1)
    got = curve.log(effects)
    assert got - got[2] == pytest.approx(expected - expected[2], abs=2e-4, rel=1e-4)


@pytest.mark.parametrize(
    "table", [(0, 20, 4, 16), (30, 20, 20, 30), (1, 999, 0, 50), (9, 1, 10, 0)]
)
def test_risk_ratio_likelihood_integrates_the_baseline(table):
    a, b, c, d = table

    def integrated(effect):
        def density(risk):
            treated = stats.binom.pmf(a, a + b, min(risk * np.exp(effect), 1))
            return treated * stats.binom.pmf(c, c + d, risk) / risk

        top = min(1, np.exp(-effect))
        return np.log(integrate.quad(density, 0, top, points=[top / 100], epsabs=0)[0])

    curve = counts.exact_risk_ratio(counts.TwoByTwo(*table))
    effects = curve.estimate + curve.se * np.array([-2, 0, 2])
    expected = np.array([integrated(effect) for effect in effects])
    assert np.diff(curve.log(effects)) == pytest.approx(np.diff(expected), abs=1e-3)


@given(st.lists(st.tuples(st.integers(1, 5000), st.floats(0, 1)), min_size=1, max_size=6))
def test_a_beta_chain_is_conjugate(samples):
    rows = [{"events": round(n * p), "n": n} for n, p in samples]
    model = Model.of("proportion", rule="beta", prior="beta(1, 1)")
    chain = replay(model, [count_study("proportion", row) for row in rows])
    events, n = (sum(row[key] for row in rows) for key in ("events", "n"))
    assert_within(chain.effect, summary_of(stats.beta(1 + events, 1 + n - events)), 1e-4)


@given(st.lists(st.tuples(st.integers(0, 500), st.floats(1, 1000)), min_size=1, max_size=6))
def test_a_gamma_chain_is_conjugate(samples):
    rows = [{"events": events, "exposure": exposure} for events, exposure in samples]
    model = Model.of("rate", rule="gamma", prior="gamma(0.5, 2)")
    chain = replay(model, [count_study("rate", row) for row in rows])
    events, exposure = np.sum(samples, axis=0)
    assert_within(chain.effect, summary_of(stats.gamma(0.5 + events, 0, 1 / (2 + exposure))), 1e-4)


@pytest.mark.parametrize("rule", ["random-effects", "common-effect", "normal", "student-t"])
@pytest.mark.parametrize("inflation", [1, 3])
@pytest.mark.parametrize("prior", ["normal(0, 2)", "flat", "normal(-3, 0.1)"])
def test_normal_curves_give_the_closed_form(rule, inflation, prior):
    normal = studies_of([0.3, -0.4, 2.5, 0.1, 0.6], [0.2, 0.5, 0.01, 1.5, 0.3])
    normal[1] = replace(normal[1], weight=0.3)
    normal[3] = replace(normal[3], weight=0)
    curved = [replace(s, likelihood=Curve.of(s.likelihood.log, s.likelihood)) for s in normal]
    curved[2] = normal[2]
    model = Model.of("smd", rule=rule, prior=prior, inflation=inflation)
    exact, chain = replay(model, normal), replay(model, curved)
    for link, expected in zip(chain.links, exact.links, strict=True):
        for name in ("prior", "posterior", "alone", "effect", "tau"):
            if getattr(expected, name) is None:
                assert getattr(link, name) is None
            else:
                assert_within(getattr(link, name), getattr(expected, name), 0.005)
        assert link.predictive_cdf == pytest.approx(expected.predictive_cdf, abs=0.001)
    assert list(chain.bayes_factors) == [
        log and pytest.approx(log, rel=1e-3, abs=0.01) for log in exact.bayes_factors
    ]


@pytest.mark.parametrize("rule", ["random-effects", "common-effect", "normal", "lognormal"])
def test_no_events_in_either_group_changes_nothing(rule):
    tables = [(3, 17, 8, 12), (0, 20, 0, 20), (0, 20, 4, 16)]
    studies = [Study("", counts.exact_odds_ratio(counts.TwoByTwo(*table))) for table in tables]
    model = Model.of("odds-ratio", rule=rule, inflation=2)
    chain = replay(model, studies)
    assert chain.effect == replay(model, studies[::2]).effect
    assert chain.links[1].effect == chain.links[0].effect
    assert chain.links[1].predictive_cdf is None


@pytest.mark.parametrize("rule", ["random-effects", "common-effect", "normal"])
def test_a_flat_prior_waits_until_both_sides_are_bounded(rule):
    tables = [(0, 20, 4, 16), (0, 30, 1, 29), (2, 18, 0, 20)]
    studies = [Study("", counts.exact_odds_ratio(counts.TwoByTwo(*table))) for table in tables]
    model = Model.of("odds-ratio", rule=rule, prior="flat")
    chain = replay(model, studies)
    assert [link.effect is None for link in chain.links] == [True, True, False]
    exact = "random-effects" if rule == "random-effects" else "common-effect"
    vague = replay(Model.of("odds-ratio", rule=exact, prior="normal(0, 300)"), studies).effect
    assert_within(chain.effect, {"mean": vague.mean, "sd": vague.sd}, 0.005)


def test_a_fit_that_would_reverse_the_conclusion_is_refused():
    study = Study("", counts.exact_odds_ratio(counts.TwoByTwo(4, 16, 0, 20)))
    with pytest.raises(InputError, match="looks nothing like it"):
        replay(Model.of("odds-ratio", rule="gamma"), [study])


@pytest.mark.parametrize(
    ("rule", "measure", "size"), [("gamma", "rate", "exposure"), ("beta", "proportion", "n")]
)
def test_too_much_inflation_is_named_as_the_cause(rule, measure, size):
    studies = [count_study(measure, {"events": k, size: 1000}) for k in (30, *[0] * 7)]
    model = Model.of(measure, rule=rule, prior="normal(-3, 2)", inflation=4)
    with pytest.raises(InputError, match=f"inflation is too high for the {rule} rule"):
        replay(model, studies)


def test_a_prior_cut_to_a_rules_support_is_renormalised():
    chain = replay(Model.of(rule="gamma", prior="normal(0, 1)"), studies_of([0.3], [0.1]))
    evidence = integrate.quad(lambda x: stats.halfnorm.pdf(x) * stats.norm.pdf(0.3, x, 0.1), 0, 3)[
        0
    ]
    expected = stats.norm.logpdf(0.3, 0, 0.1) - np.log(evidence)
    assert chain.bayes_factors.log_no_effect == pytest.approx(expected, abs=1e-3)


def test_a_posterior_far_out_in_one_curve():
    """The small study's curve is read 17 of its SEs from its peak."""
    rows = [{"events": 300, "n": 600}, {"events": 500_000, "n": 600_000}]
    model = Model.of("proportion", rule="common-effect", prior="beta(1, 1)")
    effect = replay(model, [count_study("proportion", row) for row in rows]).effect
    quantiles = stats.logistic.ppf(stats.beta.ppf([0.5, 0.025, 0.975], 500_301, 100_301))
    assert effect[2:] == pytest.approx(quantiles, abs=0.001 * effect.sd)


def test_a_two_peaked_prior_and_likelihood_against_brute_force():
    model = Model.of(
        prior="normal-mixture(0.7, -1, 0.1, 0.3, 1, 0.4)", tau_prior="half-normal(0.3)"
    )
    peaks = stats.norm(-0.8, 0.15), stats.norm(0.7, 0.2)
    curve = Curve.of(lambda x: np.logaddexp(*(p.logpdf(x) for p in peaks)), Estimate(0, 0.8))
    chain = replay(model, [Study("", curve), Study("", Estimate(0, 0.6))])
    mu, tau = np.linspace(-4, 4, 4001), np.arange(0.001, 2, 0.002)[:, None]
    joint = (0.7 * stats.norm.pdf(mu, -1, 0.1) + 0.3 * stats.norm.pdf(mu, 1, 0.4)) * (
        stats.norm.pdf(tau, 0, 0.3)
        * sum(stats.norm.pdf(mu, p.mean(), np.hypot(p.std(), tau)) for p in peaks)
        * stats.norm.pdf(mu, 0, np.hypot(0.6, tau))
    )
    mass = joint.sum(axis=0) / joint.sum()
    lower, upper = np.interp([0.025, 0.975], np.cumsum(mass) - mass / 2, mu)
    sd = np.sqrt(mass @ (mu - mass @ mu) ** 2)
    assert_within(chain.effect, {"mean": mass @ mu, "sd": sd, "lower": lower, "upper": upper}, 0.02)


FAMILIES = {
    "normal(1, 2)": stats.norm(1, 2),
    "student-t(5, 1, 2)": stats.t(5, 1, 2),
    "gamma(3, 2)": stats.gamma(3, scale=0.5),
    "exponential(2)": stats.expon(scale=2),
    "lognormal(0.2, 0.5)": stats.lognorm(0.5, scale=np.exp(0.2)),
    "beta(20, 50)": stats.beta(20, 50),
}


@pytest.mark.parametrize(("text", "frozen"), FAMILIES.items())
def test_families_match_scipy_and_inflate_about_their_mean(text, frozen):
    family, points = parse(text, PRIORS, "prior"), np.array([-1, 0.3, 0.9, 4])
    assert str(family) == text
    assert family.pdf(points) == pytest.approx(frozen.pdf(points))
    assert family.cdf(points) == pytest.approx(frozen.cdf(points))
    assert family.summaries(0.95)[0] == pytest.approx(list(summary_of(frozen).values()))
    if family.name != "exponential":
        assert family.inflated(3).moments() == pytest.approx((frozen.mean(), 3 * frozen.std()))


@pytest.mark.parametrize("rule", ["student-t", "gamma", "exponential", "lognormal", "beta"])
def test_family_rules_refit_the_exact_posterior_by_its_moments(rule):
    chain = replay(Model.of(rule=rule, prior="beta(2, 3)"), studies_of([0.1], [0.2]))
    x = np.linspace(0, 1, 100_001)
    mass = stats.beta.pdf(x, 2, 3) * stats.norm.pdf(x, 0.1, 0.2)
    mean = np.average(x, weights=mass)
    sd = mean if rule == "exponential" else np.average((x - mean) ** 2, weights=mass) ** 0.5
    assert chain.effect[:2] == pytest.approx((mean, sd), rel=1e-4)
    assert chain.effect_distribution.name == rule


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("beta", "use the normal family"),
        ("exponential", "gamma family can"),
        ("common-effect", "beta"),
    ],
)
def test_an_inflation_that_a_family_cannot_take_names_one_that_can(rule, message):
    with pytest.raises(InputError, match=message):
        replay(Model.of(rule=rule, prior="beta(2, 3)", inflation=10), studies_of([0.3], [0.1]))


@pytest.mark.parametrize("rule", ["random-effects", "common-effect", "normal"])
def test_a_curve_that_does_not_count_is_still_read_as_a_curve(rule):
    curve = counts.exact_odds_ratio(counts.TwoByTwo(5, 7, 1, 11))
    model = Model.of("odds-ratio", rule=rule)
    silent, counted = (replay(model, [Study("", curve, weight=w)]).links[0] for w in (0, 1))
    # Two grids of (μ, τ) agree as well as each does with the closed form.
    accuracy = 0.005 if model.rule.effects_differ else 1e-4
    assert_within(silent.alone, counted.alone, accuracy)
    assert silent.predictive_cdf == pytest.approx(counted.predictive_cdf, abs=accuracy)
