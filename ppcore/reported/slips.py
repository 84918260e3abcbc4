"""Numbers that can be read, but are more likely a slip than a result."""

from ppcore.distributions.scales import IDENTITY, LOG, LOGIT
from ppcore.errors import InputError
from ppcore.measures import Measure
from ppcore.reported.estimates import ANALYSED, ESTIMATES, estimate_field
from ppcore.reported.fields import FIELDS, Cells, Values
from ppcore.reported.questions import OpenQuestionError
from ppcore.reported.text import parse_result

MISSING_CODES = {-77, -88, -98, -99, -99.9, -99.99, -777, -888, -998, -999, -9999, -99999}
MISSING_CODES |= {999, 999.9, 9999, 99999}
_SHORT_CODES = {-9, 99}  # these are ordinary values of anything that has units
_STANDARDISED = ("d", "g", "dz", "t", "f")
_LARGEST = 10  # in SDs, or as a logarithm: a ratio of 22,000


def is_computed(cells: Cells) -> bool:
    """Say whether the numbers came from a fit. Its `typed` describes them, and is no result."""
    if "typed" not in cells or "curve" in cells:
        return "curve" in cells
    try:
        stated = parse_result(cells["typed"])
    except InputError:
        return True
    return not stated.items() & cells.items()


def question_odd_values(values: Values, measure: Measure) -> None:
    """Ask about codes for a missing value, and effects beyond any that a study finds."""
    if "odd_but_true" in values:
        return
    unitless = (*_STANDARDISED, *(("estimate", "se", "variance") if measure.defaults else ()))
    numbers = {name: float(values[name]) for name in values if FIELDS[name].is_number}
    repeated = [*numbers.values()].count(99) > 2
    for name, value in numbers.items():
        short = name in unitless or (repeated and FIELDS[name].kind != "count")
        if value in MISSING_CODES or (short and value in _SHORT_CODES):
            raise OpenQuestionError(
                f"{values[name]} looks like a code for a missing value. Clear it, or confirm that "
                "it is true.",
                name,
                "odd_but_true",
            )
    name = estimate_field(values)
    analysed = ANALYSED.get(name, "") not in ("", "mean-difference") or (
        name == "estimate" and measure.name == "smd"
    )
    if analysed and abs(numbers.get(name, 0)) > _LARGEST:
        raise OpenQuestionError(
            f"{values[name]} is far beyond any usual effect on this scale. Check for a slipped "
            "decimal point or another measure, or confirm that it is true.",
            name,
            "odd_but_true",
        )


def question_the_scale(values: Values, measure: Measure) -> None:
    """Ask about an `estimate` with an SE that makes little sense on the analysis scale."""
    if measure.scale is IDENTITY or values.first(*ESTIMATES) != "estimate":
        return
    if "estimate_scale" in values or not (spread := values.first("se", "variance")):
        return
    estimate, se = float(values["estimate"]), abs(float(values[spread]))
    se **= 1 if spread == "se" else 0.5
    # A logit's SE is under 0.1 only with over 400 people; a proportion's nearly always is.
    proportion = measure.scale is LOGIT and ((0 < estimate < 1 and se < 0.1) or estimate > 5)
    if proportion or (measure.scale is LOG and measure.compares and estimate > 5):
        raise OpenQuestionError(
            scale_doubt(values["estimate"], measure), "estimate", "estimate_scale"
        )


def scale_doubt(estimate: str, measure: Measure) -> str:
    meant = float(measure.scale.to_display(float(estimate)))
    return (
        f"With an SE, {estimate} would be read as the {measure.analysis_noun}, which makes the "
        f"{measure.noun} {meant:.3g}. Say whether it is that, or the {measure.noun} itself."
    )
