"""Reported results: metafor's conversions, and the entries that people get wrong."""

import math

import pytest

from ppcore import Curve, InputError, Model, replay
from ppcore.measures import MEASURES
from ppcore.reported.duplicates import find_duplicates
from ppcore.reported.entries import Entry, typed_result
from ppcore.reported.numbers import Convention, plain_number
from ppcore.reported.text import parse_result
from tests.support import reference
from ui.text.numbers import shown_alone

ESCALC = reference("escalc.json")


def entry(*results, label="A", **options):
    typed = [typed_result({name: str(value) for name, value in each.items()}) for each in results]
    return Entry(label, tuple(typed), **options)


def converted(measure, **typed):
    return entry(typed).convert(MEASURES[measure])


def pair(conversion):
    return conversion.normal.estimate, conversion.normal.se


@pytest.mark.parametrize("case", ESCALC["cases"], ids=lambda case: case["name"])
def test_conversions_match_escalc(case):
    """See reference/escalc.R."""
    for typed, yi, vi in zip(case["typed"], case["yi"], case["vi"], strict=True):
        estimate, se = pair(converted(case["measure"], **typed))
        assert (estimate, se**2) == pytest.approx((yi, vi), abs=1e-6, rel=0)


def test_results_from_one_sample_match_metafors_aggregate():
    case = ESCALC["one_sample"]
    parts = [{"estimate": y, "variance": v} for y, v in zip(case["yi"], case["vi"], strict=True)]
    estimate, se = pair(entry(*parts, sample_correlation=case["rho"]).convert(MEASURES["smd"]))
    assert [estimate, se**2] == pytest.approx(case["combined"], abs=1e-9)
    with pytest.raises(InputError, match="how strongly they correlate"):
        entry(*parts).convert(MEASURES["smd"])


def test_a_variance_is_not_an_se():
    model = Model.of(rule="common-effect", prior="flat")
    entries = entry({"estimate": 0.2, "variance": 0.01}), entry({"estimate": 0.4, "se": 0.2})
    effect = replay(model, [each.study(model.measure) for each in entries]).effect
    assert effect[:2] == pytest.approx((0.240, 0.0894), abs=5e-5)


TWO_BY_TWO = {"events1": 30, "n1": 50, "events2": 20, "n2": 50}
ZERO = {"events1": 0, "n1": 20, "events2": 4, "n2": 20}
TWENTIES = {"n1": 20, "n2": 20}


@pytest.mark.parametrize(
    ("measure", "typed", "expected"),
    [
        (
            "smd",
            {"mean1": 12, "se1": 0.8, "n1": 25, "mean2": 10, "se2": 0.8, "n2": 25},
            (0.492, 0.287),
        ),
        (
            "smd",
            {"result": "F(1, 58) = 4", "n1": 30, "n2": 30, "direction": "lower"},
            (-0.510, 0.262),
        ),
        ("smd", {"result": "t(38) = − 2.50", **TWENTIES}, (-0.775, 0.328)),
        ("smd", {"t": 2.5, "direction": "−", **TWENTIES}, (-0.775, 0.328)),
        ("odds-ratio", {"estimate": 2, "lower": 1, "upper": 4}, (0.693, 0.354)),
        ("odds-ratio", {"result": "OR 2.0 (90% CI 1.0–4.0)"}, (0.693, 0.421)),
        ("hazard-ratio", {"hazard_ratio": "0,5", "interval": "0,25 to 1"}, (-0.693, 0.354)),
        ("correlation", {"r": 0.5, "n": 28}, (0.549, 0.2)),
        ("correlation", {"result": "r(26) = .50, p = .007"}, (0.549, 0.2)),
        ("odds-ratio", TWO_BY_TWO, (0.811, 0.408)),
        ("odds-ratio", {"result": "30/50 vs. 20/50"}, (0.811, 0.408)),
        ("odds-ratio", {"result": "30/50 vs 20/50 controls", "flip": "Y"}, (-0.811, 0.408)),
        ("odds-ratio", {"result": "b = 0.693, 95% CI [0, 1.386]"}, (0.693, 0.354)),
        ("odds-ratio", {"result": "B = 0.74, SE = 0.33, p = .025, OR = 2.1"}, (0.74, 0.33)),
        ("odds-ratio", ZERO, (-2.414, 1.527)),
        ("risk-ratio", {"estimate": 2, "plausible_upper": 4}, (0.693, 0.354)),
        ("smd", {"r": 0.5, "n": 28, "convert_from": "correlation"}, (1.155, 0.462)),
        ("correlation", {"g": 1.1547, "se": 0.4619, "convert_from": "smd"}, (0.549, 0.2)),
    ],
)
def test_right_results(measure, typed, expected):
    assert pair(converted(measure, **typed)) == pytest.approx(expected, abs=5e-4)


@pytest.mark.parametrize(
    ("measure", "typed", "message"),
    [
        ("smd", {"result": "F(1, 58) = 4", "n1": 30, "n2": 30}, "Give the direction"),
        (
            "smd",
            {"result": "F(2, 57) = 4", "n1": 30, "n2": 30, "direction": "+"},
            "not one contrast",
        ),
        ("smd", {"result": "p < .001", **TWENTIES}, "a bound, not an estimate"),
        ("smd", {"result": "p = .000", "direction": "+", **TWENTIES}, "a bound, not an estimate"),
        ("smd", {"result": "ns", **TWENTIES}, "a bound, not an estimate"),
        ("smd", {"p": "<.001", **TWENTIES}, "a bound, not an estimate"),
        ("smd", {"p": "n.s.", **TWENTIES}, "a bound, not an estimate"),
        ("smd", {"estimate": 0.15, "lower": "0.30", "upper": "0.60"}, "outside its interval"),
        ("smd", {"estimate": "2.0", "lower": "0.5", "upper": "8.0"}, "far from the middle"),
        ("smd", {"estimate": 1, "lower": 0, "upper": 2, "level": 0.05}, "not a significance"),
        ("smd", {"design": "paired", "t": 3, "n": 25}, "needs r"),
        ("smd", {"t": 3, "n": 25, "r": 0.8}, "'paired' or 'one-sample'"),
        ("smd", {"result": "t(19) = 2.5", **TWENTIES}, "do not fit groups of 20 and 20"),
        ("smd", {"t": -2, "direction": "+", **TWENTIES}, "direction is"),
        ("smd", {"d": 0.4, "n": 40}, "give both group sizes"),
        ("smd", {"estimate": 0.4, "sd": 1}, "not the SE"),
        ("smd", {"estimate": 0.4, "se": 0.2, "variance": "0.200"}, "square of the SE"),
        ("smd", TWO_BY_TWO, "set convert_from to 'odds-ratio'"),
        ("smd", {"log_odds_ratio": 0.4, "se": 0.2}, "set convert_from"),
        ("smd", {"mean1": 9, "sd1": 1, "mean2": 10, "sd2": 1, "g": 1, **TWENTIES}, "disagree"),
        ("generic", {"mean1": 9, "sd1": 1, "mean2": 10, "sd2": 1, **TWENTIES}, "smd or mean-diff"),
        ("risk-ratio", {"odds_ratio": 2, "lower": 1, "upper": 4}, "needs the measure odds-ratio"),
        ("odds-ratio", {"odds_ratio": 2, "se": 0.3}, "either scale"),
        ("odds-ratio", {"estimate": 2, "se": 0.35, "lower": 1, "upper": 4}, "either the SE or"),
        ("odds-ratio", {"estimate": 0.1, "lower": -0.2, "upper": 0.4}, "itself, not its log"),
        ("odds-ratio", TWO_BY_TWO | {"events1": 51}, "at most the group's size"),
        ("proportion", {"events": 0.4, "n": 50}, "whole number"),
        (
            "hazard-ratio",
            {"estimate": 0.8, "se": 0.1, "lower": 0.66, "upper": 0.97},
            "either the SE",
        ),
        ("smd", {"estimate": 0.5, "se": "2.00", "lower": 0.3, "upper": 0.7}, "either the SE"),
        ("smd", {"result": "b = 3.2, SE = 1.1"}, "regression coefficient is not"),
        (
            "smd",
            {"result": "r(38) = -.31, p = .05", "direction": "+", **TWENTIES},
            "test of the corr",
        ),
        ("smd", {"result": "t(19) = 2.5, d = 0.56", **TWENTIES}, "do not fit"),
        ("smd", {"result": "F 2,37 = 9.0", "direction": "+", **TWENTIES}, "not one contrast"),
        ("smd", {"result": "r(.)=.3"}, "not clear|No result"),
        (
            "smd",
            {"mean1": 9, "sd1": 1, "mean2": 10, "sd2": 1, "direction": "+", **TWENTIES},
            "opposite",
        ),
        (
            "smd",
            {"mean1": 9, "sd1": 1e-200, "mean2": 10, "sd2": 1e-200, **TWENTIES},
            "further from 0",
        ),
        ("odds-ratio", {"result": "12.5/100 vs 20.5/100"}, "not clear|No result"),
        ("odds-ratio", {"result": "Placebo 20/50 vs drug 10/50"}, "treatment first"),
        ("odds-ratio", {"result": "20/50 controls vs 10/50 treated"}, "treatment first"),
        ("correlation", {"r": 1.2, "n": 30}, "between -1 and 1"),
    ],
)
def test_mistakes_are_stopped(measure, typed, message):
    with pytest.raises(InputError, match=message):
        converted(measure, **typed)


def test_ratios_and_correlations_are_shown_on_their_own_scale():
    ratio = converted("odds-ratio", estimate=2, lower=1, upper=4).likelihood
    assert str(shown_alone(ratio, MEASURES["odds-ratio"])) == "2.0 [1.0, 4.0]"
    correlation = converted("correlation", r=0.5, n=28).likelihood
    assert str(shown_alone(correlation, MEASURES["correlation"])) == "0.500 [0.156, 0.736]"


def test_a_zero_cell_is_exact_unless_the_approximation_is_chosen_and_disclosed():
    exact, classical = (entry(ZERO, exact=e).convert(MEASURES["odds-ratio"]) for e in (True, False))
    assert isinstance(exact.likelihood, Curve)
    assert exact.likelihood.peak == -math.inf
    assert not isinstance(classical.likelihood, Curve)
    assert "adding 0.5" in classical.steps[0]


@pytest.mark.parametrize("exact", [True, False])
def test_no_events_at_all_is_listed_and_changes_nothing(exact):
    model = Model.of("odds-ratio")
    studies = [entry(t, exact=exact).study(model.measure) for t in (ZERO, ZERO | {"events2": 0})]
    chain = replay(model, studies)
    assert len(chain.links) == 2
    assert chain.effect == pytest.approx(replay(model, studies[:1]).effect, abs=0.002)


def test_no_events_stay_no_evidence_when_converted_or_averaged():
    nothing = ZERO | {"events2": 0, "n2": 200}
    assert not entry(nothing | {"convert_from": "odds-ratio"}).study(MEASURES["smd"]).counts
    assert not entry(nothing, nothing, sample_correlation=0.5).study(MEASURES["odds-ratio"]).counts


def test_flipping_counts_equals_swapping_the_groups():
    flipped = converted("odds-ratio", **ZERO, flip="yes").likelihood
    swapped = converted("odds-ratio", **ZERO | {"events1": 4, "events2": 0}).likelihood
    assert flipped.interval(0.95) == pytest.approx(swapped.interval(0.95))


def test_a_paired_t_lands_on_the_between_person_scale():
    conversion = converted("smd", design="paired", t=3, n=25, r=0.8)
    assert "dz = 0.600" in conversion.steps[0]
    assert conversion.steps[0].endswith("= 0.379.")
    assert conversion.normal.estimate == pytest.approx(0.3795 * (1 - 3 / 95), abs=1e-4)  # as g


def test_arms_count_their_shared_control_once():
    arms = [{"mean1": m, "sd1": 2, "mean2": 10, "sd2": 2, **TWENTIES} for m in (11, 13)]
    combined = entry(*arms).convert(MEASURES["mean-difference"])
    assert pair(combined) == pytest.approx((2, 0.548), abs=5e-4)
    counted = entry(ZERO, ZERO | {"events1": 3}).convert(MEASURES["odds-ratio"])
    assert (
        counted.likelihood == converted("odds-ratio", **ZERO | {"events1": 3, "n1": 40}).likelihood
    )


def test_a_judged_uncertainty_is_marked():
    assert converted("smd", estimate=0.3, plausible_upper=1).judged
    assert not converted("smd", estimate=0.3, se=1).judged


def test_the_same_study_twice_is_noticed_and_two_experiments_are_not():
    result = {"estimate": 0.3, "se": 0.1}
    first = entry(result, label="Smith 2020, Exp. 1")
    again = entry({"estimate": ".30", "se": 0.1}, label="smith et al. (2020) exp 1")
    assert [found.likely for found in find_duplicates([again], [first])] == [True]
    assert not find_duplicates([entry(result, label="Smith 2020, Exp. 2")], [first])
    rounded = entry({"estimate": 0.31, "se": 0.1}, label=first.label)
    assert [found.why for found in find_duplicates([first, rounded])] == ["the same label"]


@pytest.mark.parametrize(
    ("text", "cells"),
    [
        ("t(38) = −2.50, p < .05", {"t": "-2.50", "df": "38"}),
        ("F(1,58)=4,25", {"f": "4.25", "df1": "1", "df": "58"}),
        (
            "Cohen’s d = 0.41, 95% CI [-0.10, 0.92]",
            {"d": "0.41", "level": "95", "lower": "-0.10", "upper": "0.92"},
        ),
        ("b = -0.3 (-0.5--0.1)", {"coefficient": "-0.3", "lower": "-0.5", "upper": "-0.1"}),
        ("0.3 [0.1,0.5]", {"estimate": "0.3", "lower": "0.1", "upper": "0.5"}),
        ("β = .21, SE = .08", {"coefficient": ".21", "se": ".08"}),
        (
            "(M = 12, SD = 4) vs (M = 10, SD = 3)",
            {"mean1": "12", "sd1": "4", "mean2": "10", "sd2": "3"},
        ),
        ("p = .03, one-tailed", {"p_one_sided": ".03"}),
        ("t38 = 2·50, η2p = .12, two-tailed", {"t": "2.50", "df": "38"}),
        ("b = 2.5 × 10⁻³, SE = 1.1 × 10-3", {"coefficient": "2.5e-3", "se": "1.1e-3"}),
        (
            "ln(OR) = .7, 90%-CI .3 to 1",
            {"log_odds_ratio": ".7", "level": "90", "lower": ".3", "upper": "1"},
        ),
        ("3.2 points (CI90: 1, 5)", {"estimate": "3.2", "level": "90", "lower": "1", "upper": "5"}),
        ("p = .04 (1-tailed)", {"p_one_sided": ".04"}),
        ("12/120 000 (0.01%)", {"events": "12", "n": "120000"}),
        ("62 of 13,598", {"events": "62", "n": "13598"}),
    ],
)
def test_pasted_text(text, cells):
    assert parse_result(text) == cells


@pytest.mark.parametrize(
    ("text", "convention", "whole", "plain"),
    [
        ("0,375", Convention(), False, "0.375"),
        ("1,250", Convention(","), False, "1.250"),
        ("1,250", Convention(), True, "1250"),
        ("1.250", Convention(","), True, "1250"),
        ("1.234,5", Convention(), False, "1234.5"),
        ("1\u202f234,5", Convention(), False, "1234.5"),
        ("1'234.5", Convention(), False, "1234.5"),
        ("–1,5E-03", Convention(), False, "-1.5E-03"),
    ],
)
def test_numbers(text, convention, whole, plain):
    assert plain_number(text, convention, whole) == plain


@pytest.mark.parametrize("text", ["1,250", "nan", "inf", "1_000", "(0.3)", "0.3*", "12%", "1,2,3"])
def test_what_is_not_plainly_a_number_is_refused(text):
    with pytest.raises(InputError):
        plain_number(text, Convention())
