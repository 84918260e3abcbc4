"""The robust rule: a dense quadrature's six chains, a simulation from its prior, and properties."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from ppcore import Curve, Estimate, InputError, Model, Study, replay
from ppcore.checks import sensitivity
from ppcore.checks.literatures import replicated_literatures
from ppcore.checks.p_values import parse_null, predictive_p_value
from ppcore.examples import MAGNESIUM
from ppcore.measures import MEASURES
from ppcore.models.rules import RULES
from ppcore.reported.entries import Entry
from tests import robust_oracle
from tests.support import assert_within, reference, studies_of

SMD = Model.of("smd")


def literature(seed, count=None):
    rng = np.random.default_rng(seed)
    count = count or rng.integers(2, 25)
    ses = np.exp(rng.uniform(-3, -0.5, count))
    estimates = rng.normal(rng.choice([0, 0.3, 1]) + ses * rng.choice([0, 1]), np.hypot(ses, 0.15))
    return [
        replace(study, weight=rng.choice([1, 1, 0.4]), publication=str(origin))
        for study, origin in zip(
            studies_of(estimates, ses),
            rng.choice(["published", "published", "preregistered"], count),
            strict=True,
        )
    ]


@pytest.mark.parametrize("case", reference("robust.json"), ids=lambda case: case["name"])
def test_six_chains_by_dense_quadrature(case):
    """The reference is good to about 0.005 SD."""
    model, studies = Model.of(case["measure"]), []
    for row in case["studies"]:
        cells = {k: str(v) for k, v in row.items() if k not in ("study", "publication")}
        cells |= {"estimate_scale": "analysis"} if "se" in cells else {}
        entry = Entry(row["study"], (cells,), exact=False, publication=row.get("publication", ""))
        studies.append(entry.study(model.measure))
    chain = replay(model, studies)
    assert_within(chain.effect, case["effect"], 0.02)
    assert_within(chain.next_prior, case["next_prior"] | {"sd": chain.next_prior.sd}, 0.02)
    assert [link.log_score for link in chain.links] == pytest.approx(case["log_scores"], abs=0.01)
    published = any(study.is_published for study in studies)
    assert chain.prob_biased == (
        pytest.approx(case["prob_biased"], abs=0.002) if published else None
    )


@pytest.mark.parametrize("inflation", [1, 3])
def test_every_figure_of_a_link_against_simulation_from_the_prior(inflation):
    rng = np.random.default_rng(1)
    worlds, results = robust_oracle.worlds(600_000, rng), [(0.5, 0.3), (0.3, 0.5), (0.7, 0.25)]
    chain = replay(replace(SMD, inflation=inflation), studies_of(*np.transpose(results)))
    made, weights = chain.predictions(np.arange(3)), np.ones(len(worlds.mu))

    def close(summary, values, weights):
        expected = robust_oracle.summary(values, weights)
        assert np.take(summary, [0, 2, 3, 4]) == pytest.approx(
            expected[[0, 2, 3, 4]], abs=0.05 * summary.sd
        )

    for place, (link, (estimate, se)) in enumerate(zip(chain.links, results, strict=True)):
        mean, factor = np.average(worlds.mu, weights=weights), link.inflation
        wide = worlds._replace(mu=mean + factor * (worlds.mu - mean), tau=factor * worlds.tau)
        effects, estimates = wide.effects(rng), wide.estimates(se, rng)
        own = stats.norm.pdf(estimate, effects + wide.direction * wide.slope * se, se)
        close(link.prior, effects, weights)
        close(
            link.posterior, effects, weights * own * wide.chance(estimate, se) / wide.appearing(se)
        )
        density = np.average(wide.density(estimate, se), weights=weights)
        assert link.log_score == pytest.approx(np.log(density), abs=0.01)
        below = np.average(estimates < estimate, weights=weights)
        assert link.predictive_cdf == pytest.approx(below, abs=0.005)
        _, sd, _, lower, upper = robust_oracle.summary(estimates, weights)
        assert (made.lower[place], made.upper[place]) == pytest.approx(
            (lower, upper), abs=0.05 * sd
        )
        weights = weights * worlds.density(estimate, se)
        close(link.effect, worlds.mu, weights)
        close(link.tau, worlds.tau, weights)


def test_the_bayes_factor_against_simulation():
    rng, results = np.random.default_rng(2), [(0.5, 0.2), (0.1, 0.3), (0.45, 0.2)]
    worlds = robust_oracle.worlds(400_000, rng)
    null = worlds._replace(
        mu=0 * worlds.mu,
        tau=np.where(worlds.typical, worlds.tau * 0.15 / np.hypot(worlds.mu, 0.15), worlds.tau),
        direction=rng.choice([-1, 1], len(worlds.mu)),
    )
    fits = [np.prod([w.density(*each) for each in results], axis=0).mean() for w in (null, worlds)]
    chain = replay(SMD, studies_of(*np.transpose(results)))
    assert chain.bayes_factors.log_no_effect == pytest.approx(np.log(fits[0] / fits[1]), abs=0.05)
    shorter = replay(SMD, chain.studies[:2]).bayes_factors.log_no_effect
    assert chain.log_bayes_factors[1:] == pytest.approx([shorter, chain.bayes_factors[0]], abs=0.01)


@pytest.mark.parametrize("seed", range(6))
def test_order_sign_and_weight_zero(seed):
    studies = literature(seed)
    chain = replay(SMD, studies)
    shuffled = replay(SMD, np.random.default_rng(seed).permutation(np.array(studies)))
    flipped = replay(SMD, [replace(s, likelihood=s.likelihood.mirrored()) for s in studies])
    padded = replay(SMD, [Study("Dropped", Estimate(9, 0.01), weight=0), *studies])
    for name in ("effect", "next_prior"):
        mean, sd, median, lower, upper = own = getattr(chain, name)
        assert getattr(shuffled, name) == pytest.approx(own, abs=1e-9)
        assert getattr(flipped, name) == pytest.approx(
            (-mean, sd, -median, -upper, -lower), abs=1e-6
        )
        assert getattr(padded, name) == own
    assert flipped.prob_biased == pytest.approx(chain.prob_biased)


@pytest.mark.parametrize("seed", range(3))
def test_each_link_is_the_chain_so_far_and_leaving_out_is_replaying(seed):
    chain = replay(SMD, studies := literature(seed, 40))
    for count in (1, 3, 9, 17, 39):
        shorter = replay(SMD, studies[:count])
        assert_within(chain.links[count - 1].effect, shorter.effect, 0.02)
        assert_within(chain.links[count].prior, shorter.next_prior, 0.02)
    assert chain.links[-1].effect == pytest.approx(chain.effect)
    assert chain.link(20).posterior == pytest.approx(chain.links[20].posterior)
    assert_within(chain.shrinkage[39], chain.links[39].posterior, 0.02)
    assert_within(sensitivity.left_out(chain).results[7], sensitivity.without(chain, 7), 0.02)
    assert chain.shares.sum() == pytest.approx(1, abs=0.02)


def test_a_slight_weight_is_nearly_exclusion():
    studies = literature(1, 5)
    slight = Study("Slight", Estimate(0.45, 0.2), weight=1e-4)
    assert_within(replay(SMD, [*studies, slight]).effect, replay(SMD, studies).effect, 0.01)


def test_with_no_published_study_bias_changes_nothing():
    studies = [replace(study, publication="unpublished") for study in literature(3, 12)]
    chain = replay(SMD, studies)
    assert chain.prob_biased is None
    assert chain.doubts.outliers == chain.effect
    assert replay(SMD, [replace(s, implied_se=1.0) for s in studies]).effect == chain.effect
    # A published study that does not count puts the hypotheses on the grid, where they cancel.
    carried = replay(SMD, [*studies, Study("Dropped", Estimate(0, 1), weight=0)])
    assert_within(carried.links[-1].prior, chain.next_prior, 0.01)


@pytest.mark.parametrize("truth", [-3, 0.05, 0.8, 12])
def test_many_precise_studies_overrule_the_priors(truth):
    rng = np.random.default_rng(4)
    ses = rng.uniform(0.005, 0.03, 200)
    effect = replay(SMD, studies_of(rng.normal(truth, np.hypot(ses, 0.02)), ses)).effect
    assert effect.lower < truth < effect.upper
    assert effect.sd < 0.01


def test_a_vaccine_that_works_is_not_explained_away():
    """Polack et al. (2020) and Baden et al. (2021): cases of Covid-19 among those vaccinated."""
    model, names = Model.of("risk-ratio"), ("events1", "n1", "events2", "n2")
    trials = [("8", "18198", "162", "18325"), ("11", "14134", "185", "14073")]
    entries = [Entry("Trial", (dict(zip(names, each, strict=True)),)) for each in trials]
    effect = replay(model, [entry.study(model.measure) for entry in entries]).effect
    assert np.exp(effect.median) < 0.08
    assert np.exp(effect.upper) < 0.25


def test_3000_precise_studies_are_as_accurate_as_six():
    """Against a plain grid. The studies are preregistered, which leaves it two dimensions."""
    rng = np.random.default_rng(5)
    estimates = rng.normal(0.4, 0.1 * rng.choice([1, 3.5], 3000, p=[0.85, 0.15]))
    studies = studies_of(estimates, np.full(3000, 0.01))
    mu, tau = np.linspace(0.385, 0.415, 61), np.linspace(0.09, 0.11, 31)[:, None]
    log_joint = stats.t.logpdf(mu, 3, 0, 0.25)
    log_joint = log_joint + stats.lognorm.logpdf(tau, 0.65, scale=0.55 * np.hypot(mu, 0.15))
    usual, wide = (
        stats.norm.pdf(estimates[:, None, None], mu, np.hypot(0.01, k * tau)) for k in (1, 3.5)
    )
    log_joint += np.log(0.85 * usual + 0.15 * wide).sum(axis=0)
    masses = np.exp(log_joint - log_joint.max()).sum(axis=0)
    mean = np.average(mu, weights=masses)
    expected = {"mean": mean, "sd": np.average((mu - mean) ** 2, weights=masses) ** 0.5}
    chain = replay(SMD, [replace(study, publication="preregistered") for study in studies])
    assert_within(chain.effect, expected, 0.01)


def test_a_curve_that_is_normal_gives_the_same_chain():
    studies = literature(2, 8)
    curves = [replace(s, likelihood=Curve.of(s.likelihood.log, s.likelihood)) for s in studies]
    for ours, theirs in zip(replay(SMD, curves).links, replay(SMD, studies).links, strict=True):
        assert_within(ours.effect, theirs.effect, 0.005)
        assert_within(ours.posterior, theirs.posterior, 0.005)
        assert ours[-2:] == pytest.approx(theirs[-2:], abs=0.002)


def test_given_priors_replace_both_shapes():
    """With a τ prior of nearly 0 and nothing published, that leaves the common effect."""
    studies = [replace(study, publication="unpublished") for study in literature(0, 6)]
    for prior in ("normal(0.2, 0.3)", "flat", "gamma(2, 4)"):
        robust = replay(Model.of("smd", prior=prior, tau_prior="half-normal(0.0001)"), studies)
        shared = replay(Model.of("smd", prior=prior, rule="common-effect"), studies)
        assert_within(robust.effect, shared.effect, 0.01)
        assert_within(robust.next_prior, shared.next_prior, 0.02)


def test_a_flat_prior_needs_two_studies_since_tau_follows_the_average():
    links = replay(Model.of("smd", prior="flat"), literature(0, 5)).links
    assert [link.effect is None for link in links] == [True, False, False, False, False]
    assert [np.isinf(link.effect.sd) for link in links[1:]] == [True, True, False, False]


def test_it_is_the_default_where_a_measure_has_a_unit():
    robust = {name for name in MEASURES if Model.of(name, surprising=1).rule.name == "robust"}
    assert robust == {"smd", "correlation", *(name for name in MEASURES if name.endswith("ratio"))}
    with pytest.raises(InputError, match="not for a proportion"):
        Model.of("proportion", rule="robust")
    with pytest.raises(InputError, match="only for the rule of that name"):
        Model.of("smd", rule="random-effects", tau_prior="robust(1)")


def test_only_a_chosen_prior_goes_along_to_another_rule():
    plain = Model.of("smd", rule="random-effects")
    assert (plain.under(RULES["robust"]), SMD.under(plain.rule)) == (SMD, plain)
    chosen = Model.of("smd", rule="random-effects", prior="normal(0.2, 1)")
    assert chosen.under(RULES["robust"]) == Model.of("smd", prior="normal(0.2, 1)")
    assert Model.of(**SMD.as_text()) == Model.from_text(SMD.as_text()) == SMD


@pytest.mark.parametrize(
    ("measure", "cells", "expected"),
    [
        ("smd", "g 0.9 n1 10 n2 40", 0.125**0.5),
        ("smd", "g 0.9 se 0.4 n1 10 n2 40", 0.125**0.5),
        ("smd", "g 0.9 se 0.4", None),
        ("smd", "design paired t 3 n 25 r 0.8", None),
        ("smd", "g 0.9 n1 10 n2 40 design_effect 4 cluster_adjusted no", 0.5**0.5),
        ("odds-ratio", "events1 5 n1 50 events2 15 n2 50", (0.04 / 0.16) ** 0.5),
        ("risk-ratio", "events1 5 n1 50 events2 15 n2 50", (0.04 * 4) ** 0.5),
        ("odds-ratio", "events1 0 n1 9 events2 3 n2 9", (0.2 / 0.16) ** 0.5),
        ("rate-ratio", "events1 5 exposure1 10 events2 20 exposure2 10", 0.4),
    ],
)
def test_the_se_that_a_studys_size_implies(measure, cells, expected):
    entry = Entry("A", (dict(zip(*[iter(cells.split())] * 2, strict=True)),))
    assert entry.study(MEASURES[measure]).implied_se == (expected and pytest.approx(expected))


def test_magnesium_is_doubted_before_isis_4_and_forecasts_it_better():
    model = Model.of(MAGNESIUM.measure)
    chain = replay(model, [entry.study(model.measure) for entry in MAGNESIUM.entries])
    ours, theirs = (each.links[-1] for each in (chain, chain.as_reported))
    assert ours.log_score > theirs.log_score + 0.5
    assert np.exp(theirs.prior.median) < 0.5 < 0.7 < np.exp(ours.prior.median)


def test_p_values_test_the_random_effects_model_and_literatures_have_the_bias():
    rng, ses = np.random.default_rng(6), np.linspace(0.1, 0.4, 30)
    chain = replay(SMD, studies_of(ses * rng.uniform(2, 2.6, 30), ses))
    tests = [
        predictive_p_value(c, parse_null("tau=0", c), "q", 1000, np.random.default_rng(1)).p_value
        for c in (chain, chain.as_reported)
    ]
    assert tests[0] == tests[1]
    assert chain.prob_biased > 0.99
    observed, replicated = replicated_literatures(chain, rng).statistic(
        "Share that are significant"
    )
    assert observed == 1
    assert np.median(replicated) > 0.55


@pytest.mark.parametrize("seed", range(12))
def test_rough_positions_keep_close_to_the_exact_ones(seed):
    studies = literature(seed, 60)
    if seed % 2:  # most nulls are hidden
        studies = [
            s for k, s in enumerate(studies) if not k % 6 or s.likelihood.chance_below(0) > 0.97
        ]
    model = replace(SMD, inflation=1 + seed % 3 / 2, tau_prior=SMD.tau_prior.scaled(1 + seed % 4))
    chain = replay(model, studies)
    exact = chain.predictions(chain.counted).position
    rough, tails = (np.minimum(each, 1 - each) for each in (chain.rough_positions, exact))
    assert (rough < 1.5 * np.maximum(tails, 0.005)).all()
    assert chain.rough_positions == pytest.approx(exact, abs=0.05)


@pytest.mark.parametrize("seed", range(6))
def test_the_step_without_bias_is_the_answer_for_preregistered_studies(seed):
    """Whether its grid is borrowed or, under strong bias, searched for."""
    studies = literature(seed, 12 + 30 * seed)
    unbiased = replay(SMD, [replace(study, publication="preregistered") for study in studies])
    doubts = replay(SMD, studies).doubts
    assert_within(doubts.outliers, unbiased.effect, 0.01)
    assert_within(doubts.large_effects, unbiased.doubts.large_effects, 0.01)


def test_no_events_beside_thousands_is_not_taken_for_a_likely_null():
    """Its likelihood falls so steeply that a cubic through it rises far above the peak."""
    row = {"events1": "25933", "n1": "345933", "events2": "0", "n2": "391"}
    model = Model.of("risk-ratio")
    chain = replay(model, [Entry("Registry", (row,)).study(model.measure)])
    assert chain.link(0).posterior.lower > np.log(2)
    assert chain.effect.lower < chain.effect.median < chain.link(0).posterior.median
