"""Planning with a prior, and taking it to other programs."""

import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from ppcore import InputError, Model, replay
from ppcore.distributions.families import Normal, NormalMixture, StudentT
from ppcore.examples import TRANSPLANT
from ppcore.likelihoods import counts
from ppcore.measures import MEASURES
from ppcore.planning import jasp
from ppcore.planning.criterion import Criterion
from ppcore.planning.sample_size import Plan, Planner, worth
from ppcore.planning.snippets import snippets
from ppcore.planning.stand_ins import stand_ins
from ppcore.results import results
from tests.priors import tabulated
from tests.support import assert_within, need, studies_of

ODDS = Model.of("odds-ratio")


def planner_for(prior, measure="smd", given=1.0):
    grid = replay(Model.of(measure, rule="normal", prior=prior), []).passed_on(1).prior
    return Planner(grid, Plan(MEASURES[measure], given))


def transplant():
    return replay(ODDS, [entry.study(ODDS.measure) for entry in TRANSPLANT.entries])


def test_assurance_and_its_closed_forms():
    planner, se = planner_for("normal(0.3, 0.2)"), (2 / 176) ** 0.5
    outlook = planner.outlook(176)
    assert [round(100 * each) for each in (*outlook[:2], planner.ceiling)] == [80, 66, 93]
    assert outlook.assurance == pytest.approx(
        stats.norm.cdf((0.3 - 1.96 * se) / np.hypot(0.2, se)), abs=1e-3
    )
    precision = 25 + se**-2
    assert outlook.width_with_prior == pytest.approx(3.92 / precision**0.5, rel=0.01)
    cuts = (np.array([-1.96, 1.96]) * precision**0.5 - 0.3 * 25) * se
    assert outlook.false_positives == pytest.approx(
        stats.norm.cdf(cuts[0]) + stats.norm.sf(cuts[1]), abs=0.002
    )
    assert planner.worth == pytest.approx(4 / 0.2**2, rel=1e-3)
    needed = planner.size_for(0.8)
    assert planner.outlook(needed - 1).assurance < 0.8 <= planner.outlook(needed).assurance
    assert planner.size_for(0.95) is None


def test_power_for_an_odds_ratio_matches_simulated_trials():
    rng = np.random.default_rng(1)
    a, c = rng.binomial(300, [[0.3 * 1.6 / (0.7 + 0.3 * 1.6)], [0.3]], (2, 20_000))
    z = np.log(a * (300 - c) / (c * (300 - a))) / np.sqrt(
        1 / a + 1 / c + 1 / (300 - a) + 1 / (300 - c)
    )
    planned = planner_for(f"normal({np.log(1.6)}, 0.1)", "odds-ratio", 0.3).outlook(300)
    assert planned.power == pytest.approx((z > 1.96).mean(), abs=0.015)


@pytest.mark.parametrize("rule", ["random-effects", "normal", "gamma"])
def test_a_study_read_against_its_own_prior_locked_is_read_as_usual(rule):
    model = replace(Model.of("odds-ratio", rule=rule, prior="normal(0, 1)"), inflation=1.5)
    studies = list(transplant().studies)
    locked = replace(studies[-1], locked=replay(model, studies[:-1]).passed_on(1.5))
    usual, link = replay(model, studies).link(-1), replay(model, [*studies[:-1], locked]).link(-1)
    for name in ("prior", "posterior", "effect"):
        assert_within(getattr(link, name), getattr(usual, name), 0.005)
    assert link.predictive_cdf == pytest.approx(usual.predictive_cdf, abs=1e-3)


def test_a_vague_share_lets_conflicting_data_win():
    chain = replay(Model.of("smd", rule="normal"), studies_of([0.5], [0.05]))
    surprise = studies_of([-0.5], [0.15])[0].likelihood
    medians = [
        chain.passed_on(1, share).read(surprise, 1, chain.model.reporting)[1].summaries(0.95)[0, 2]
        for share in (0, 0.2)
    ]
    assert medians == pytest.approx([0.4, -0.5], abs=0.01)


DRAW = {
    "PyMC": (
        [sys.executable, "-"],
        "import pymc as pm\n{code}\nprint(*pm.draw(effect, 4000, random_seed=1))",
    ),
    "JAGS": (
        ["jags"],
        'model in "m.bug"\ncompile\ninitialize\nmonitor effect\nupdate 4000\ncoda *\nexit',
    ),
}


@pytest.mark.parametrize("program", DRAW)
@pytest.mark.parametrize("form", ["normal", "mixture"])
def test_snippets_draw_from_the_stated_prior(program, form, tmp_path):
    command, script = DRAW[program]
    need(shutil.which(command[0]), program)
    prior = transplant().passed_on(1.5, 0.2).prior
    fits = stand_ins(prior)
    assert fits.mixture.gap < 0.01 < fits.normal.gap
    family = getattr(fits, form).family
    code = snippets(family, "test")[program]
    (tmp_path / "m.bug").write_text(f"model {{\n{code}\n}}")
    done = subprocess.run(
        command,
        input=script.replace(
            "{code}", f"with pm.Model():\n    {code.replace(chr(10), chr(10) + '    ')}"
        ),
        cwd=tmp_path,
        text=True,
        capture_output=True,
        check=True,
    )
    draws = (
        np.loadtxt(tmp_path / "CODAchain1.txt")[:, 1]
        if program == "JAGS"
        else np.array(done.stdout.split(), float)
    )
    assert (
        stats.kstest(draws, family.cdf).statistic < 0.04
    )  # 4,000 true draws pass this all but surely


@pytest.mark.parametrize(
    ("measure", "rule", "prior", "expected"),
    [
        ("smd", "normal", "normal(0.3, 0.2)", 100),
        ("correlation", "normal", "normal(0.3, 0.1)", 100),
        ("proportion", "beta", "beta(2, 8)", 10),
        ("proportion", "common-effect", "beta(1, 19)", 20),
        ("proportion", "beta", "beta(0.5, 0.5)", 1),
        ("rate", "gamma", "gamma(3, 40)", 40),
        ("odds-ratio", "normal", "normal(0, 1)", None),
        ("mean-difference", "normal", "normal(0, 1)", None),
    ],
)
def test_worth_has_its_closed_forms(measure, rule, prior, expected):
    stated = results(replay(Model.of(measure, rule=rule, prior=prior), []))["worth"]
    assert stated == (expected and pytest.approx(expected, rel=0.001))


@pytest.mark.parametrize("measure", ["odds-ratio", "risk-ratio", "proportion", "rate"])
def test_worth_falls_as_the_prior_widens(measure):
    chains = [
        replay(Model.of(measure, rule="normal", prior=f"normal(-1, {sd})"), [])
        for sd in (0.2, 0.5, 1, 2, 4)
    ]
    worths = [worth(c.passed_on(1).prior, Plan(c.model.measure, 0.2)) for c in chains]
    assert worths == sorted(worths, reverse=True)


def test_jasp_gets_its_own_sign_and_scale_or_nothing():
    prior = StudentT(4, 0.3, 0.2)
    assert jasp.settings(prior, True).endswith("location: 0.300\nscale: 0.200\ndf: 4")
    assert "location: -0.300" in jasp.settings(prior, False)
    assert jasp.settings(Normal(0.3, 0.2), True, 0.875).endswith("mean: 0.600\nstd: 0.400")
    for beyond in (Normal(3.1, 1), Normal(0, 2.1), Normal(0, 0.001)):
        with pytest.raises(InputError, match="JASP cannot take"):
            jasp.settings(beyond, True)
    assert [name for name, measure in MEASURES.items() if jasp.suits(measure)] == ["smd"]


@pytest.mark.parametrize(
    ("measure", "effect", "classical"),
    [
        ("risk-difference", 0.1, counts.classical_risk_difference(counts.TwoByTwo(30, 70, 20, 80))),
        ("rate-ratio", np.log(1.5), counts.classical_rate_ratio(30, 100, 20, 100)),
    ],
)
def test_a_planned_se_is_that_of_the_expected_counts(measure, effect, classical):
    assert Plan(MEASURES[measure], 0.2).se(100, np.array([effect])) == pytest.approx(classical.se)


@pytest.mark.parametrize(("alpha", "sides", "ratio"), [(0.01, 2, 1), (0.05, 1, 2), (0.2, 1, 0.5)])
def test_another_test_and_allocation_have_their_closed_forms(alpha, sides, ratio):
    plan = Plan(MEASURES["smd"], ratio=ratio)
    planner = Planner(tabulated(Normal(-0.3, 0.2)), plan, Criterion(alpha, sides))
    se, z = (1 / 80 + 1 / (80 * ratio)) ** 0.5, stats.norm.isf(alpha / sides)
    outlook, precision = planner.outlook(80), 25 + se**-2
    assert outlook.power == pytest.approx(stats.norm.cdf(0.3 / se - z), abs=1e-6)
    assurance = stats.norm.cdf((0.3 - z * se) / np.hypot(0.2, se))
    assert outlook.assurance == pytest.approx(assurance, abs=1e-3)
    low, high = (np.array([-z, z]) * precision**0.5 + 0.3 * 25) * se
    expected = stats.norm.cdf(low) + (sides == 2) * stats.norm.sf(high)
    assert outlook.false_positives == pytest.approx(expected, abs=5e-4)
    assert planner.worth == pytest.approx(100, rel=1e-3)


def test_unequal_groups_match_simulated_trials():
    rng, treated_risk = np.random.default_rng(1), 0.3 * 1.6 / (0.7 + 0.3 * 1.6)
    a, c = rng.binomial(600, treated_risk, 20_000), rng.binomial(200, 0.3, 20_000)
    se = np.sqrt(1 / a + 1 / c + 1 / (600 - a) + 1 / (200 - c))
    z = np.log(a * (200 - c) / (c * (600 - a))) / se
    plan = Plan(ODDS.measure, 0.3, ratio=3)
    planner = Planner(tabulated(Normal(0, 1)), plan, Criterion(0.05, 1), smallest=1.6)
    assert planner.mattering(200).power == pytest.approx((z > 1.645).mean(), abs=0.015)


def test_the_smallest_effect_that_matters_sets_the_side_and_the_size():
    prior, plan = tabulated(Normal(0.3, 0.2)), Plan(MEASURES["smd"])
    found, se = Planner(prior, plan, smallest=0.2).mattering(100), (2 / 100) ** 0.5
    assert found.size == np.ceil(2 * ((1.959964 + 0.841621) / 0.2) ** 2)
    assert found.chance == pytest.approx(stats.norm.cdf(0.5), abs=1e-5)
    effect_and_estimate = stats.multivariate_normal(
        [-0.3, -0.3], [[0.04] * 2, [0.04, 0.04 + se**2]]
    )
    assert found.assurance == pytest.approx(effect_and_estimate.cdf([-0.2, -1.96 * se]), abs=1e-3)
    against = Planner(prior, plan, smallest=-0.2)
    assert (against.side, against.ceiling) == (-1, pytest.approx(stats.norm.sf(1.5), abs=1e-5))
    assert against.mattering(100).power == pytest.approx(found.power)


def test_false_positives_and_width_under_a_spiked_prior_match_its_exact_posteriors():
    family, se = NormalMixture((0.5, 0.5), (0.02, 0.5), (0.01, 0.3)), (2 / 50) ** 0.5
    outlook = Planner(tabulated(family), Plan(MEASURES["smd"])).outlook(50)
    chances = (np.arange(20_000) + 0.5) / 20_000
    precisions = np.full(len(chances), se**-2)
    below = family.mixtures.updated(se * stats.norm.ppf(chances), precisions).chances_below(0)
    assert outlook.false_positives == pytest.approx((abs(below - 0.5) > 0.475).mean(), abs=0.002)
    estimates = replace(family, sds=tuple(np.hypot(family.sds, se))).quantile(chances)
    lower, upper = family.mixtures.updated(estimates, precisions).summaries(0.95)[:, 3:].T
    assert outlook.width_with_prior == pytest.approx((upper - lower).mean(), rel=0.01)
