"""Identities that hold for every chain."""

import csv
import itertools
import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ppcore import Curve, Estimate, InputError, Model, Study, replay
from ppcore.checks.reordering import range_over_orders
from ppcore.measures import MEASURES
from tests.support import assert_within, shared_data, studies_of

RULES = st.sampled_from(["random-effects", "common-effect", "normal"])
INFLATIONS = st.sampled_from([1, 1.5, 10])
STUDIES = st.lists(
    st.builds(Study, st.just(""), st.builds(Estimate, st.floats(-3, 3), st.floats(0.01, 2))),
    min_size=2,
    max_size=8,
)


def assert_same_answer(chain, other, sds=0.001):
    assert_within(chain.effect, other.effect, sds)
    assert_within(chain.next_prior, other.next_prior, sds)
    assert chain.prob_below_zero == pytest.approx(other.prob_below_zero, abs=sds)
    assert list(chain.bayes_factors) == pytest.approx(list(other.bayes_factors), abs=5 * sds)


@given(STUDIES, RULES, st.randoms())
def test_order_changes_nothing_without_inflation(studies, rule, random):
    model = Model.of("smd", rule=rule)
    assert_same_answer(replay(model, random.sample(studies, len(studies))), replay(model, studies))


@given(STUDIES, st.sampled_from(["common-effect", "normal"]))
def test_passing_equals_pooling(studies, rule):
    y, se = np.array([(s.likelihood.estimate, s.likelihood.se) for s in studies]).T
    precision = (se**-2).sum() + 1 / 4
    effect = replay(Model.of(rule=rule, prior="normal(1, 2)"), studies).effect
    assert effect[:2] == pytest.approx(((y @ se**-2 + 1 / 4) / precision, precision**-0.5))


@given(STUDIES, RULES)
def test_each_link_is_the_analysis_of_the_studies_so_far(studies, rule):
    model = Model.of("smd", rule=rule)
    for k, link in enumerate(replay(model, studies).links):
        so_far = replay(model, studies[: k + 1])
        assert_within(link.effect, so_far.effect, 0.001)
        assert_within(link.posterior, so_far.shrinkage[k], 0.001)
        assert_within(link.prior, replay(model, studies[:k]).next_prior, 0.001)
        assert_within(link.alone, replay(model, [link.study]).shrinkage[0], 0.001)


@given(STUDIES, RULES, INFLATIONS, st.sampled_from([1e-6, 1000, 1e9]))
def test_units_change_no_conclusion(studies, rule, inflation, unit):
    def chain(k):
        model = Model.of("mean-difference", rule=rule, inflation=inflation, surprising=2 * k)
        pairs = [(s.likelihood.estimate * k, s.likelihood.se * k) for s in studies]
        return replay(model, studies_of(*zip(*pairs, strict=True)))

    plain, scaled = chain(1), chain(unit)
    assert_within(scaled.effect, {k: v * unit for k, v in plain.effect._asdict().items()}, 0.001)
    assert scaled.prob_below_zero == pytest.approx(plain.prob_below_zero, abs=1e-4)
    assert list(scaled.bayes_factors) == pytest.approx(list(plain.bayes_factors), abs=0.002)
    positions = [[link.predictive_cdf for link in each.links] for each in (plain, scaled)]
    assert positions[0] == pytest.approx(positions[1], abs=1e-4)


@given(STUDIES, RULES, INFLATIONS, st.integers(0, 7))
def test_weight_zero_equals_exclusion(studies, rule, inflation, index):
    model, index = Model.of("smd", rule=rule, inflation=inflation), index % len(studies)
    before, after = studies[:index], studies[index + 1 :]
    silenced = replay(model, [*before, replace(studies[index], weight=0), *after])
    assert_same_answer(silenced, replay(model, before + after), 1e-9)
    assert silenced.shares[index] == 0
    assert_within(silenced.links[index].posterior, silenced.links[index].prior, 1e-6)


@given(STUDIES, RULES, st.floats(0.01, 1))
def test_a_weight_divides_the_variance(studies, rule, weight):
    model, first = Model.of("smd", rule=rule), studies[0].likelihood
    wider = Study("", Estimate(first.estimate, first.se / math.sqrt(weight)))
    weighted = replace(studies[0], weight=weight)
    assert_same_answer(
        replay(model, [weighted, *studies[1:]]), replay(model, [wider, *studies[1:]])
    )


@pytest.mark.parametrize("rule", ["common-effect", "normal"])
def test_the_papers_inflation_example(rule):
    """Brand et al. (2019): normal(5.3, 0.8) becomes normal(5.3, 8)."""
    chain = replay(Model.of(rule=rule, prior="flat", inflation=10), studies_of([5.3], [0.8]))
    assert chain.effect[:2] == pytest.approx((5.3, 0.8))
    assert chain.next_prior[:2] == pytest.approx((5.3, 8))


@given(STUDIES, st.floats(1, 20))
def test_random_effects_inflation_widens_priors_and_leaves_the_average(studies, factor):
    plain = replay(Model.of("smd"), studies)
    inflated = replay(Model.of("smd", inflation=factor), studies)
    assert (inflated.effect, inflated.tau) == (plain.effect, plain.tau)
    assert inflated.links[0].prior == plain.links[0].prior  # the starting prior is never inflated
    mean, sd, _, lower, _ = plain.next_prior
    expected = {"mean": mean, "sd": sd * factor, "lower": mean + factor * (lower - mean)}
    assert_within(inflated.next_prior, expected, 1e-6)


def test_a_link_can_override_the_inflation():
    first, second, third = studies_of([1, 2, 3], [1, 1, 1])
    model = Model.of(rule="normal", prior="flat", inflation=2)
    chain = replay(model, [first, replace(second, inflation=3), third])
    assert [link.inflation for link in chain.links] == [1, 3, 2]
    assert chain.links[1].prior.sd == pytest.approx(3)
    assert chain.shares @ [1, 2, 3] == pytest.approx(chain.effect.mean)


def test_predictive_position_has_a_closed_form():
    chain = replay(Model.of(rule="normal", prior="normal(0, 3)"), studies_of([5], [4]))
    assert chain.links[0].predictive_cdf == pytest.approx(0.841345, abs=1e-6)  # z = 5 / 5


@given(STUDIES, st.sampled_from([1.2, 2, 10]))
def test_range_over_orders_is_that_of_every_order(studies, inflation):
    model, studies = Model.of("smd", rule="normal", inflation=inflation), studies[:5]
    means = [replay(model, order).effect.mean for order in itertools.permutations(studies)]
    found = range_over_orders(replay(model, studies))
    assert found == pytest.approx((min(means), max(means)), abs=1e-9)


@pytest.mark.parametrize("as_curves", [False, True])
def test_improper_links_report_nothing_and_the_chain_carries_on(as_curves):
    studies = studies_of([0.1, 0.5, 0.2, 0.9, 0.4], [0.2] * 5)
    if as_curves:
        studies = [Study("", Curve.of(s.likelihood.log, s.likelihood)) for s in studies]
    links = replay(Model.of(prior="flat", tau_prior="uniform"), studies).links
    assert [link.effect is None for link in links] == [True, True, False, False, False]
    assert [link.posterior is None for link in links] == [True, True, False, False, False]
    assert [link.predictive_cdf is None for link in links] == [True, True, True, False, False]
    assert [math.isinf(link.effect.sd) for link in links[2:]] == [True, True, False]
    assert [math.isinf(link.tau.mean) for link in links[2:]] == [True, False, False]


@pytest.mark.parametrize("measure", MEASURES.values(), ids=MEASURES)
def test_only_measures_without_units_have_default_priors(measure):
    if measure.name in ("mean-difference", "rate", "generic"):
        with pytest.raises(InputError, match="has units"):
            Model.of(measure.name)
    else:
        assert replay(Model.of(measure.name), []).effect.mean == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prior": "normal(0, -1)"}, "'sd' must be finite and above 0"),
        ({"prior": "normal(0,0,5)"}, "point for decimals"),
        ({"prior": "normal(nan, 1)"}, "must be finite"),
        ({"prior": "__import__('os')"}, "is not one of"),
        ({"tau_prior": "half-t(3)"}, r"half-t\(df, scale\)"),
        ({"inflation": 0.5}, "from 1 to 1000"),
        ({"rule": "beta"}, "between 0 and 1"),
    ],
)
def test_bad_models_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        Model.of("odds-ratio", **options)


def test_the_default_rule_predicts_real_literatures():
    with shared_data("literatures.csv").open() as file:
        rows = list(csv.DictReader(file))
    model = Model.of(prior="normal(0, 4)", tau_prior="half-normal(0.5)")
    coverage = []
    for _, group in itertools.groupby(rows, key=lambda row: row["literature"]):
        studies = studies_of(*zip(*[(row["estimate"], row["se"]) for row in group], strict=True))
        links = replay(model, studies).links[1:]
        coverage.append(np.mean([0.025 < link.predictive_cdf < 0.975 for link in links]))
    assert len(coverage) == 16
    assert 0.93 <= np.mean(coverage) <= 0.98
