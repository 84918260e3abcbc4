"""Results that come as an estimate: with an SE, a variance, an interval or a judged range."""

import math

import numpy as np
from scipy.special import ndtri

from ppcore.errors import InputError
from ppcore.likelihoods import Estimate
from ppcore.measures import Measure
from ppcore.numerics import Z_95, Array
from ppcore.reported.conversion import Conversion
from ppcore.reported.fields import FIELDS, Values
from ppcore.reported.formulas import Formula
from ppcore.reported.numbers import rounding, unambiguous
from ppcore.scales import IDENTITY, Scale

# Fields whose name says which measure they hold, on the analysis scale or as papers print it.
ANALYSED = {
    "log_odds_ratio": "odds-ratio",
    "log_risk_ratio": "risk-ratio",
    "log_hazard_ratio": "hazard-ratio",
    "fisher_z": "correlation",
    "mean_difference": "mean-difference",
    "g": "smd",
    "d": "smd",
}
PRINTED = {
    "odds_ratio": "odds-ratio",
    "risk_ratio": "risk-ratio",
    "hazard_ratio": "hazard-ratio",
    "r": "correlation",
}
# A regression coefficient is on the analysis scale of these measures, and of no other.
COEFFICIENTS = ("generic", "mean-difference", "odds-ratio", "risk-ratio", "hazard-ratio")
ESTIMATES = ("estimate", *ANALYSED, *PRINTED, "coefficient")


def estimate_field(values: Values) -> str:
    if "coefficient" in values and values.first("se", "variance") and values.first(*PRINTED):
        return "coefficient"  # the SE beside both is the coefficient's
    return values.first(*ESTIMATES) or "estimate"


def signed(values: Values, name: str) -> float:
    """Return a value with its stated direction applied, since papers often print only its size."""
    value, direction = values.number(name), values.get("direction")
    if direction not in (None, "+", "-"):
        raise values.refuse("direction", "+ (treatment higher) or - (treatment lower)")
    if direction == "+" and value < 0:
        raise InputError(
            f"The direction is + but {FIELDS[name].label} is negative. If the paper subtracted "
            "the other way round, enter the value without its minus sign.",
            "direction",
        )
    return -abs(value) if direction == "-" else value


def from_standard_error(values: Values, measure: Measure) -> Conversion:
    name = estimate_field(values)
    if name in PRINTED:
        raise InputError(
            f"An SE beside the {measure.noun} itself could be on either scale. Give its interval, "
            f"or the {measure.analysis_noun} with its SE.",
            name,
        )
    estimate, steps = signed(values, name), []
    if "se" in values:
        se = values.number("se", above=0)
        if "variance" in values:
            slack = rounding(values["variance"]) + 2 * se * rounding(values["se"]) + 0.01 * se**2
            if abs(values.number("variance") - se**2) > slack:
                raise values.refuse("variance", f"the square of the SE, {se**2:.4g}")
    else:
        se = math.sqrt(values.number("variance", above=0))
        steps.append(f"SE = √variance = {se:.4g}.")
    if measure.scale is not IDENTITY:
        steps.append(f"The estimate and its SE are read as the {measure.analysis_noun}.")
    if "lower" in values and "upper" in values:
        _check_interval_beside(values, name, Estimate(estimate, se), measure)
    return Conversion(Estimate(estimate, se), (*steps, *_uncorrected(name)))


def _check_interval_beside(values: Values, name: str, normal: Estimate, measure: Measure) -> None:
    """An interval beside an SE must fit it on just one scale, or the scale is in doubt."""
    scale, ends = measure.scale, [values.number("lower"), values.number("upper")]
    slack = sum(rounding(values[each]) for each in ("lower", "upper")) + 4 * rounding(
        values.get("se", "0.000")
    )

    def fits(lower: float, upper: float) -> bool:
        width = 2 * Z_95 * normal.se
        return (
            lower <= normal.estimate <= upper
            and 0.6 * width - slack < upper - lower < 1.7 * width + slack
        )

    printed = scale is not IDENTITY and all(map(scale.holds, ends))
    in_doubt = printed and name == "estimate" and ends[0] <= normal.estimate <= ends[1]
    if in_doubt or not (fits(*ends) or (printed and fits(*scale.from_display(ends)))):
        raise InputError(
            f"With an SE, {values[name]} is read as the {measure.analysis_noun}, and the interval "
            "beside it does not confirm that. Keep either the SE or the interval.",
            name,
        )


def from_interval(values: Values, measure: Measure) -> Conversion:
    name = estimate_field(values)
    scale = IDENTITY if name in (*ANALYSED, "coefficient") else measure.scale
    names = name, "lower", "upper"
    printed = [_on_scale(values, each, scale, measure) for each in names]
    estimate, lower, upper = scale.from_display(printed).tolist()
    if lower >= upper:
        raise values.refuse("lower", f"below the upper limit, {values['upper']}")
    if not lower <= estimate <= upper:
        interval = f"[{values['lower']}, {values['upper']}]"
        raise InputError(f"The estimate {values[name]} lies outside its interval {interval}.", name)
    if signed(values, name) != printed[0]:
        raise InputError("With an interval, give the signs in the numbers themselves.", "direction")
    level = values.number("level", 0, 100) if "level" in values else 95.0
    level *= 100 if level < 1 else 1
    if level < 50:
        raise values.refuse("level", "a confidence level such as 95, not a significance level")
    z = float(ndtri(0.5 + level / 200))
    slopes = np.exp(scale.log_slope(np.array([estimate, lower, upper])))
    slack = float(np.array([rounding(values[each]) for each in names]) / slopes @ [1, 0.5, 0.5])
    lopsided = (abs(estimate - (lower + upper) / 2) - slack) / (upper - lower)
    where = "" if scale is IDENTITY else f" on the {scale.name} scale"
    if lopsided > 0.15:
        raise InputError(
            f"The estimate is far from the middle of its interval{where}. Check for a typing "
            f"error, and that this is the {measure.noun}.",
            name,
        )
    se = (upper - lower) / (2 * z)
    steps = [f"SE = the {level:g}% interval's width{where} / (2 × {z:.3f}) = {se:.4g}."]
    if lopsided > 0.03:
        steps.append(f"The interval is a little lopsided{where}, and is taken as symmetric.")
    return Conversion(Estimate(estimate, se), (*steps, *_uncorrected(name)))


def from_judgement(values: Values, measure: Measure) -> Conversion:
    name = estimate_field(values)
    scale = IDENTITY if name in (*ANALYSED, "coefficient") else measure.scale
    printed = [_on_scale(values, each, scale, measure) for each in (name, "plausible_upper")]
    estimate, upper = scale.from_display(printed).tolist()
    if upper <= estimate:
        raise values.refuse("plausible_upper", f"above the estimate, {values[name]}")
    se = (upper - estimate) / Z_95
    step = (
        f"The uncertainty is judged, not reported: {values['plausible_upper']} is taken as the "
        f"top of a 95% interval, which gives SE = {se:.4g}."
    )
    return Conversion(Estimate(estimate, se), (step,))


def curve_cells(
    normal: Estimate, effects: Array | None = None, heights: Array | None = None
) -> dict[str, str]:
    """Write a likelihood as cells, to a millionth of its SE. With no `effects` it is normal."""
    digits = 7 + max(0, math.ceil(math.log10(abs(normal.estimate) / normal.se + 1e-9)))
    cells = {
        name: unambiguous(float(f"{getattr(normal, name):.{digits}g}"))
        for name in ("estimate", "se")
    }
    if effects is not None and heights is not None:
        pairs = zip(effects.tolist(), (heights - heights.max()).tolist(), strict=True)
        cells["curve"] = " ".join(f"{x:.{digits + 2}g}:{y:z.7f}" for x, y in pairs)
    return cells


def from_curve(values: Values, measure: Measure) -> Conversion:
    """A log likelihood at increasing effects, with its normal approximation."""
    try:
        pairs = np.array([pair.split(":") for pair in values["curve"].split()], dtype=float)
        effects, _ = pairs.T
    except ValueError:
        raise values.refuse("curve", "pairs of numbers such as 0.1:-2.5") from None
    if not 5 <= len(effects) <= 400 or not np.isfinite(pairs).all() or min(np.diff(effects)) <= 0:
        raise values.refuse("curve", "5 to 400 finite pairs, in increasing order of effect")
    normal = Estimate(values.number("estimate"), values.number("se", above=0))
    if not effects[0] < normal.estimate < effects[-1]:
        raise values.refuse("estimate", "within the range of its curve")
    step = (
        f"The likelihood is a curve through {len(effects)} values of the {measure.analysis_noun}."
    )
    return Conversion(normal, (step,), Formula("spline", tuple(pairs.ravel().tolist())))


def _on_scale(values: Values, name: str, scale: Scale, measure: Measure) -> float:
    if not scale.holds(value := values.number(name)):
        rule = f"{scale.range_in_words}: give the {measure.noun} itself, not its {scale.name}"
        raise values.refuse(name, rule)
    return value


def _uncorrected(name: str) -> tuple[str, ...]:
    step = "With no group sizes, d is used as g, without the small-sample correction."
    return (step,) if name == "d" else ()
