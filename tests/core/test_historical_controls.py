"""A trial whose control arm borrows the prior."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import special, stats

from ppcore import InputError, Model, replay
from ppcore.distributions.families import Beta, Gamma, Normal, NormalMixture
from ppcore.measures import MEASURES
from ppcore.planning.criterion import Criterion
from ppcore.planning.historical_controls import Borrowing, Trial
from ppcore.planning.sample_size import Plan, worth
from tests.priors import PLACEBO_ENTRIES, PLACEBO_PRIORS, tabulated

PROPORTION = Plan(MEASURES["proportion"])


@pytest.fixture(scope="module")
def placebo():
    model = Model.of("proportion", **PLACEBO_PRIORS)
    return replay(model, [entry.study(model.measure) for entry in PLACEBO_ENTRIES])


def test_the_prior_from_the_placebo_arms_of_baeten_2013(placebo):
    prior = placebo.passed_on(1).prior
    ends = special.expit(prior.quantile(np.array([0.025, 0.975])))
    assert [prior.expectation(special.expit), *ends] == pytest.approx(
        [0.258, 0.111, 0.471], abs=5e-4
    )
    assert round(worth(prior, PROPORTION), -1) == 40


@pytest.mark.parametrize(
    ("truth", "printed"),
    [
        ((0.25, 0.25), "0.0070"),
        ((0.25, 0.5), "0.482"),
        ((0.25, 0.6), "0.788"),
        ((0.4, 0.4), "0.098"),
    ],
)
def test_the_trial_of_baeten_2013(placebo, truth, printed):
    found = Borrowing(placebo.passed_on(1).prior, Trial(PROPORTION, 24, 6, truth))
    assert f"{found.success:.{len(printed) - 2}f}" == printed


def test_a_vague_share_limits_false_positives_under_drift(placebo):
    trial = Trial(PROPORTION, 60, 30, (0.55, 0.55))
    plain, robust = (Borrowing(placebo.passed_on(1, w).prior, trial) for w in (0, 0.5))
    assert plain.success > robust.success > robust.success_alone


def enumerated(a, b, treated, controls, truth, side, tail):
    """With a beta prior, the chance of a higher treated proportion is a beta-binomial CDF."""
    t, c = np.arange(treated + 1)[:, None], np.arange(controls + 1)
    chances = stats.betabinom.pmf(
        np.arange(treated + 2)[:, None], treated + 1, a + c, b + controls - c
    )
    higher = chances.cumsum(axis=0)[:-1]
    passes = (higher if side > 0 else 1 - higher) > 1 - tail + 1e-9
    return (
        stats.binom.pmf(t, treated, truth[1]) * stats.binom.pmf(c, controls, truth[0]) * passes
    ).sum()


@pytest.mark.parametrize(
    ("prior", "sizes", "truth", "side", "criterion"),
    [
        ((8, 24), (40, 15), (0.3, 0.55), 1, Criterion()),
        ((300, 700), (500, 250), (0.33, 0.26), -1, Criterion(0.01, 1)),
        ((0.6, 40), (900, 300), (0.01, 0.03), 1, Criterion(0.1)),
        ((50, 2), (30, 10), (0.6, 0.5), -1, Criterion()),  # far from the prior
        ((1, 1), (2, 2), (0.1, 0.9), 1, Criterion(0.05, 1)),  # the best result gives just 95%
    ],
)
def test_proportions_match_conjugate_enumeration(prior, sizes, truth, side, criterion):
    found = Borrowing(tabulated(Beta(*prior)), Trial(PROPORTION, *sizes, truth, criterion, side))
    rest = side, criterion.tail
    assert found.success == pytest.approx(enumerated(*prior, *sizes, truth, *rest), abs=1e-5)
    assert found.success_alone == pytest.approx(enumerated(1, 1, *sizes, truth, *rest), abs=1e-5)
    for place in (0, -1):
        drifted = [found.control_values[place]] * 2
        expected = enumerated(*prior, *sizes, drifted, *rest)
        assert found.borrowed.false_positives[place] == pytest.approx(expected, abs=1e-5)


def test_the_controls_saved_give_the_same_power_without_borrowing(placebo):
    found = Borrowing(placebo.passed_on(1).prior, Trial(PROPORTION, 24, 6, (0.25, 0.6)))
    fewer, enough = (
        enumerated(1, 1, 24, 6 + found.controls_saved + more, (0.25, 0.6), 1, 0.025)
        for more in (-1, 0)
    )
    assert fewer < found.success <= enough


@pytest.mark.parametrize(("truth", "side"), [((0.5, 0.3), -1), ((0.9, 1.2), 1), ((0.01, 0.1), 1)])
def test_rates_match_conjugate_enumeration(truth, side):
    trial = Trial(Plan(MEASURES["rate"], 2.5), 60, 20, truth, side=side)
    found = Borrowing(tabulated(Gamma(20, 40)), trial)
    t, c = np.arange(400)[:, None], np.arange(200)
    chances = stats.poisson.pmf(t, 150 * truth[1]) * stats.poisson.pmf(c, 50 * truth[0])
    for (shape, rate), success in (((20, 40), found.success), ((1, 0), found.success_alone)):
        higher = special.betainc(shape + c, t + 1, (rate + 50) / (rate + 200))
        passes = (higher if side > 0 else 1 - higher) > 0.975
        assert success == pytest.approx((chances * passes).sum(), abs=1e-5)


MEANS = Trial(Plan(MEASURES["generic"], 8), 50, 20, (101, 105))


@pytest.mark.parametrize("truth", [(101, 105), (104, 104), (70, 88)])
def test_means_have_a_closed_form(truth):
    found = Borrowing(tabulated(Normal(100, 2)), replace(MEANS, truth=truth))
    control, treated = 64 / 20, 64 / 50
    pull = control / (control + 4)
    gap = truth[1] - (pull * 100 + (1 - pull) * truth[0])
    needed, spread = (treated + 4 * pull) ** 0.5, (treated + (1 - pull) ** 2 * control) ** 0.5
    assert found.success == pytest.approx(
        stats.norm.cdf((gap - 1.959964 * needed) / spread), abs=1e-3
    )
    if truth[1] > truth[0]:
        alone = (truth[1] - truth[0]) / (stats.norm.ppf(found.success) + 1.959964)
        assert found.controls_needed == np.ceil(64 / (alone**2 - treated))


def test_means_with_a_vague_share_match_simulated_trials():
    family, rng = NormalMixture((0.8, 0.2), (100, 100), (1, 20)), np.random.default_rng(1)
    found = Borrowing(tabulated(family), replace(MEANS, truth=(96, 93), side=-1))
    controls, treated = rng.normal([[96], [93]], [[8 / 20**0.5], [8 / 50**0.5]], (2, 200_000))
    posteriors = family.mixtures.updated(controls, np.full(len(controls), 20 / 64))
    higher = posteriors.position(treated, np.full(len(controls), 64 / 50))
    assert found.success == pytest.approx((higher < 0.025).mean(), abs=0.004)


@pytest.mark.parametrize(
    ("plan", "sizes", "truth", "message"),
    [
        (Plan(MEASURES["smd"]), (10, 10), (0, 1), "control-arm proportions"),
        (PROPORTION, (0, 10), (0.2, 0.3), "number treated"),
        (PROPORTION, (10, 10), (25, 0.3), "between 0 and 1"),
        (PROPORTION, (10, 10), (0.2, float("nan")), "between 0 and 1"),
        (PROPORTION, (10**6, 10), (0.2, 0.3), "up to 2,000 events"),
        (PROPORTION, (10**6, 10), (0.9, 0.001), "up to 2,000 events"),
    ],
)
def test_an_impossible_trial_is_refused(plan, sizes, truth, message):
    with pytest.raises(InputError, match=message):
        Trial(plan, *sizes, truth)
