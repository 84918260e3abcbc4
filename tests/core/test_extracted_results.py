"""Results as extraction sheets give them: every number is used, checked or named as set aside."""

import numpy as np
import pytest

from ppcore import Curve, InputError, Model, replay
from ppcore.checks.findings import findings
from ppcore.measures import MEASURES
from ppcore.reported.conversion import Conversion
from ppcore.reported.duplicates import find_duplicates
from ppcore.reported.entries import Entry
from ppcore.reported.questions import OpenQuestionError
from ppcore.simulation.class_study import simulated_result
from tests.core.test_reported import converted, entry, pair
from tests.support import reference

REFERENCE = reference("extraction.json")
COUNTS = {"events1": 30, "n1": 50, "events2": 20, "n2": 50}
MEANS = {"mean1": 12, "sd1": 4, "n1": 25, "mean2": 10, "sd2": 4, "n2": 25}
ADJUSTED = {"odds_ratio": 2, "lower": 1, "upper": 4}


@pytest.mark.parametrize("case", REFERENCE["cases"], ids=lambda case: case["name"])
def test_conversions_match_escalc(case):
    """See reference/extraction.R."""
    for typed, yi, vi in zip(case["typed"], case["yi"], case["vi"], strict=True):
        result = converted(case["measure"], **typed)
        assert (result.normal.estimate, result.normal.se**2) == pytest.approx((yi, vi), abs=1e-6)
        assert ("estimated" in result.form) == ("median1" in typed)


def test_a_rate_ratio_has_the_conditional_likelihood_and_stores_it():
    rates = {"events1": 7, "exposure1": 310, "events2": 19, "exposure2": 255}
    result, stated = converted("rate-ratio", **rates), REFERENCE["rate_ratio"]
    curve = Conversion.from_json(result.as_json()).likelihood
    assert curve.log(np.array(stated["effects"])) == pytest.approx(
        stated["log_likelihood"], abs=1e-4
    )
    assert not converted("rate-ratio", **rates | {"events1": 0, "events2": 0}).informative


@pytest.mark.parametrize(("name", "truth"), [("risk-difference", -0.1), ("rate-ratio", -0.4)])
def test_the_measure_goes_through_a_chain_its_checks_and_a_class(name, truth):
    model, rng = Model.of(name), np.random.default_rng(1)
    results = [simulated_result(model, truth, 200, rng) for _ in range(30)]
    chain = replay(model, [Entry(str(i), (r,)).study(model.measure) for i, r in enumerate(results)])
    assert chain.effect.lower < truth < chain.effect.upper < 0
    assert all(finding.text for finding in findings(chain))


def test_the_reported_estimate_wins_and_the_other_can_be_chosen():
    own = converted("odds-ratio", **ADJUSTED, **COUNTS)
    assert (*pair(own), own.size) == pytest.approx((0.693, 0.354, 25), abs=5e-4)
    assert own.remarks == (
        "The reported estimate with interval is used, not the result rebuilt from the events in "
        "two groups.",
        "Set aside: Treatment events, Control events.",
    )
    rebuilt = converted("odds-ratio", **ADJUSTED, **COUNTS, prefer="rebuilt")
    assert rebuilt.likelihood == converted("odds-ratio", **COUNTS).likelihood
    assert "Set aside: Odds ratio, Lower limit, Upper limit." in rebuilt.remarks


def test_a_reported_d_keeps_its_own_se_and_gets_hedges_correction():
    result = converted("smd", d=0.5, se=0.4, n1=10, n2=10)
    assert pair(result) == pytest.approx((0.5 * 0.9577, 0.4 * 0.9577), abs=5e-5)


@pytest.mark.parametrize(
    "own", [{"estimate": 0.81093, "variance": 0.166667}, {"odds_ratio": 2.25, "se": 0.41}]
)
def test_an_estimate_computed_from_the_counts_leaves_them_their_exact_likelihood(own):
    result = converted("odds-ratio", **own, **COUNTS)
    assert isinstance(result.likelihood, Curve)
    assert "only repeats it" in result.remarks[0]


@pytest.mark.parametrize(
    ("measure", "typed"),
    [
        ("smd", {"d": 0.45, "lower": -0.8, "upper": -0.1, "n1": 50, "n2": 50}),
        ("smd", {"g": 0.5, "lower": 0.6, "upper": 1.2, "prefer": "rebuilt", **MEANS}),
        ("smd", {"g": 0.5, "se": 0.1, "lower": 0.6}),
        ("odds-ratio", {"risk_ratio": 1.5, "lower": 2, "upper": 3, **COUNTS}),
        ("correlation", {"r": 0.5, "n": 28, "lower": 0.1, "upper": 0.4}),
    ],
)
def test_an_estimate_outside_its_interval_is_refused_in_every_row(measure, typed):
    with pytest.raises(InputError, match="outside its interval"):
        converted(measure, **typed)


@pytest.mark.parametrize(
    ("measure", "typed", "asks", "answer", "expected"),
    [
        ("mean-difference", MEANS | {"r": 0.5}, "design", "paired", (2, 0.8)),
        ("mean-difference", MEANS | {"r": 0.5}, "design", "independent", (2, 1.131)),
        ("smd", {"t": 3, "r": 0.8, "n1": 25, "n2": 25}, "design", "paired", (0.367, 0.137)),
        ("generic", {"estimate": -99, "se": 20}, "odd_but_true", "yes", (-99, 20)),
        ("mean-difference", MEANS | {"mean1": 999}, "odd_but_true", "yes", (989, 1.131)),
        ("smd", {"g": 42, "se": 1}, "odd_but_true", "yes", (42, 1)),
        ("proportion", {"estimate": 0.2, "se": 0.04}, "estimate_scale", "natural", (-1.386, 0.25)),
        ("proportion", {"estimate": 0.2, "se": 0.04}, "estimate_scale", "analysis", (0.2, 0.04)),
        ("odds-ratio", {"odds_ratio": 2, "se": 0.6}, "estimate_scale", "natural", (0.693, 0.3)),
        ("odds-ratio", {"estimate": 6, "se": 0.3}, "estimate_scale", "mixed", (1.792, 0.3)),
        (
            "odds-ratio",
            {"odds_ratio": 0.5, "lower": 0.25, "upper": 1, **COUNTS},
            "prefer",
            "reported",
            (-0.693, 0.354),
        ),
        (
            "mean-difference",
            MEANS | {"estimate": 0.49, "se": 0.29},
            "prefer",
            "rebuilt",
            (2, 1.131),
        ),
        ("odds-ratio", ADJUSTED | COUNTS | {"upper": 40}, "prefer", "rebuilt", (0.811, 0.408)),
        ("smd", {"g": 0.3, "se": 0.1, "design_effect": 4}, "cluster_adjusted", "no", (0.3, 0.2)),
        ("smd", {"g": 0.3, "se": 0.1, "icc": 0.1}, "cluster_adjusted", "yes", (0.3, 0.1)),
    ],
)
def test_what_could_be_read_two_ways_is_asked(measure, typed, asks, answer, expected):
    with pytest.raises(OpenQuestionError) as doubt:
        converted(measure, **typed)
    assert doubt.value.asks == asks
    assert pair(converted(measure, **typed, **{asks: answer})) == pytest.approx(expected, abs=5e-4)


def test_an_interval_wider_than_the_sizes_give_already_allows_for_clusters():
    clustered = MEANS | {"mean_difference": 2, "se": 2, "icc": 0.1, "clusters": 2}
    assert pair(converted("mean-difference", **clustered)) == (2, 2)
    rebuilt = converted("mean-difference", **clustered, prefer="rebuilt")
    assert rebuilt.normal.se == pytest.approx(1.1314 * 3.4**0.5, abs=5e-4)


def test_computed_results_are_not_searched_for_slips():
    cells, proportion = {"estimate": "0.12", "se": "0.016"}, MEASURES["proportion"]
    for computed in (
        Entry("From rows", (cells,), rows_digest="abc"),
        Entry("From draws", (cells | {"typed": "4,000 posterior draws (R-hat 1.001)"},)),
    ):
        assert pair(computed.convert(proportion)) == (0.12, 0.016)
    with pytest.raises(OpenQuestionError):
        converted("proportion", result="0.12, SE = 0.016")


@pytest.mark.parametrize(
    ("measure", "typed", "message"),
    [
        (
            "smd",
            {"median1": 5, "n1": 9, "median2": 4, "n2": 9},
            "Treatment lower quartile and Control",
        ),
        ("smd", {"mean1": 5, "sd1": 1, "n1": 9, "mean2": 4, "n2": 9}, "Control SD is missing"),
        ("hazard-ratio", {"o_minus_e": -3}, "Variance V of O−E is missing"),
        ("hazard-ratio", {"hazard_ratio": 0.7, "lower": 0.5}, "Upper limit is missing"),
        ("rate-ratio", {"events1": 3, "exposure1": 9, "events2": 4}, "Control exposure is missing"),
        ("smd", MEANS | {"icc": 0.1}, "needs the mean cluster size"),
        ("smd", MEANS | {"cluster_size": 5}, "needs its intraclass correlation"),
        ("smd", MEANS | {"pre_mean1": 9, "pre_sd1": 4, "pre_mean2": 9, "pre_sd2": 4}, "need r"),
        (
            "smd",
            {"median1": 5, "q1_1": 6, "q3_1": 8, "n1": 9, "median2": 4, "iqr2": 2, "n2": 9},
            "at most the treatment median",
        ),
        ("odds-ratio", MEANS | {"events1": 0, "events2": 0}, "continuous outcome"),
        ("odds-ratio", ADJUSTED | COUNTS | {"events1": 51}, "at most the group's size"),
        ("hazard-ratio", {"hazard_ratio": 1, "p": 0.9}, "says nothing of the SE"),
        ("risk-difference", {"estimate": -3.2, "lower": -6, "upper": -0.4}, "from -1 to 1"),
        ("risk-difference", {"result": "RD 0.5 percentage points (0.1 to 0.9)"}, "as a proportion"),
        ("odds-ratio", {"result": "2.0 HR (1.0-4.0)"}, "gives the hazard ratio"),
        (
            "odds-ratio",
            {"result": "2.0 (1.0-4.0), a prevalence ratio"},
            "gives the proportion|not clear",
        ),
        ("odds-ratio", {"result": "2.0 SIR, 95% CI 1.0-4.0"}, "not clear which measure"),
    ],
)
def test_a_refusal_names_what_is_wrong(measure, typed, message):
    with pytest.raises(InputError, match=message):
        converted(measure, **typed)


@pytest.mark.parametrize(
    "text",
    [
        "hazard ratio, 0.50; 95% confidence interval [CI], 0.25 to 1.00; P<0.001",
        "adjusted hazard ratio [aHR] for death from any cause, 0.50; 95% CI, 0.25-1.00",
        "The hazard ratio was 0.50 (95% CI 0.25 to 1.00)",
        "HR (95% CI): 0.50 (0.25, 1.00)",
        "0.50 HR (0.25–1.00)",
        "HR = 0.50, p = 0.05",
    ],
)
def test_wordings_of_a_hazard_ratio(text):
    assert pair(converted("hazard-ratio", result=text)) == pytest.approx((-0.693, 0.354), abs=5e-4)


def test_identical_counts_under_two_labels_are_asked_about():
    other = {"events1": 30, "nonevents1": 20, "events2": 20, "nonevents2": 30}
    (found,) = find_duplicates([entry(other, label="B")], [entry(COUNTS)])
    assert (found.why, found.likely) == ("the same counts", False)
    rare = {"events1": 0, "n1": 20, "events2": 1, "n2": 20}
    assert not find_duplicates([entry(rare, label="B")], [entry(rare)])
