"""Results that come as an estimate: with an SE, a variance, an interval, a p or a judged range."""

import math

import numpy as np
from scipy.special import ndtri, stdtrit

from ppcore.distributions.scales import IDENTITY, Scale
from ppcore.errors import InputError
from ppcore.likelihoods import Estimate
from ppcore.likelihoods.formulas import Formula
from ppcore.measures import Measure
from ppcore.numerics import Z_95, Array
from ppcore.reported.conversion import Conversion
from ppcore.reported.fields import FIELDS, Values
from ppcore.reported.numbers import rounding, unambiguous
from ppcore.reported.questions import OpenQuestionError

# Fields whose name says which measure they hold, on the analysis scale or as papers print it.
ANALYSED = {
    "log_odds_ratio": "odds-ratio",
    "log_risk_ratio": "risk-ratio",
    "log_hazard_ratio": "hazard-ratio",
    "log_rate_ratio": "rate-ratio",
    "fisher_z": "correlation",
    "logit_proportion": "proportion",
    "risk_difference": "risk-difference",
    "mean_difference": "mean-difference",
    "g": "smd",
    "d": "smd",
}
PRINTED = {
    "odds_ratio": "odds-ratio",
    "risk_ratio": "risk-ratio",
    "hazard_ratio": "hazard-ratio",
    "rate_ratio": "rate-ratio",
    "proportion": "proportion",
    "r": "correlation",
}
# A regression coefficient is on the analysis scale of these measures, and of no other.
RATIOS = ("odds-ratio", "risk-ratio", "hazard-ratio", "rate-ratio")
COEFFICIENTS = ("generic", "mean-difference", "risk-difference", *RATIOS)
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


def measures_named(name: str) -> tuple[str, ...]:
    """Return the measures that a field's estimate can be; none if its name does not say."""
    named = ANALYSED.get(name) or PRINTED.get(name)
    return COEFFICIENTS if name == "coefficient" else (named,) if named else ()


def is_printed(values: Values) -> bool:
    """Say whether the estimate is known to be the ratio or proportion itself."""
    name, stated = estimate_field(values), values.get("estimate_scale", "analysis")
    return name in PRINTED or (name == "estimate" and stated != "analysis")


def stated_alone(values: Values, measure: Measure) -> float | None:
    """Return an estimate that names this measure, on the analysis scale."""
    name = estimate_field(values)
    if name in values.read or name in ("d", "g", "r", "coefficient"):
        return None
    if measure.name not in measures_named(name):
        return None
    scale, value = _written_on(values, measure), signed(Values(values), name)
    return float(scale.from_display(value)) if scale.holds(value) else None


def check_within_interval(values: Values, measure: Measure) -> None:
    """Refuse an estimate outside its own interval, whether or not either is to be used."""
    name = estimate_field(values)
    if name not in values or not values.first("lower", "upper"):
        return
    if name == "r" and measure.name != "correlation":
        return  # it pairs two measurements, and the interval is not its own
    value, direction = float(values[name]), values.get("direction")
    lower, upper = float(values.get("lower", "-inf")), float(values.get("upper", "inf"))
    if lower > upper:
        raise values.refuse("lower", f"below the upper limit, {values['upper']}")
    readings = [value, -value] if direction == "-" else [value]
    if name not in PRINTED and values.first("se", "variance", *PRINTED):
        readings.append(float(measure.scale.to_display(value)))  # a log beside a printed interval
    if not any(lower <= each <= upper for each in readings):
        raise _outside(values, name)


def _outside(values: Values, name: str) -> InputError:
    interval = f"[{values.get('lower', '…')}, {values.get('upper', '…')}]"
    return InputError(f"The estimate {values[name]} lies outside its interval {interval}.", name)


def interval_level(values: Values) -> float:
    """Return the level of a row's intervals, in percent."""
    level = values.number("level", 0, 100) if "level" in values else 95.0
    level *= 100 if level < 1 else 1
    if level < 50:
        raise values.refuse("level", "a confidence level such as 95, not a significance level")
    return level


def from_standard_error(values: Values, measure: Measure) -> Conversion:
    name, stated = estimate_field(values), values.get("estimate_scale")
    if name in PRINTED and stated in (None, "analysis"):
        raise OpenQuestionError(
            f"An SE beside the {measure.noun} itself could be on either scale. Say which, or give "
            "its interval.",
            name,
            "estimate_scale",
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
    scale = measure.scale
    _on_scale(values, name, scale if is_printed(values) else IDENTITY, measure)
    if scale is not IDENTITY and is_printed(values):
        estimate, how = float(scale.from_display(estimate)), "as given"
        if stated == "natural":
            se, how = se / math.exp(scale.log_slope(np.array(estimate))), "by the delta method"
        steps.append(f"The {measure.analysis_noun} is {estimate:.3f}, with SE {se:.3g} {how}.")
    elif scale is not IDENTITY:
        steps.append(f"The estimate and its SE are read as the {measure.analysis_noun}.")
    result = Conversion(Estimate(estimate, se), tuple(steps))
    if "lower" in values and "upper" in values and not _fits_interval(values, result, measure):
        return result.remarking("The SE is used, though the interval implies a different one.")
    return result


def _fits_interval(values: Values, result: Conversion, measure: Measure) -> bool:
    """An interval beside an SE must roughly fit it on just one scale. Say if it fits closely."""
    name, normal = estimate_field(values), result.normal
    scale, ends = measure.scale, [values.number("lower"), values.number("upper")]
    slack = sum(rounding(values[each]) for each in ("lower", "upper")) + 4 * rounding(
        values.get("se", "0.000")
    )
    width = 2 * float(ndtri(0.5 + interval_level(values) / 200)) * normal.se
    printed = scale is not IDENTITY and all(map(scale.holds, ends))
    readings = [ends, scale.from_display(ends).tolist()] if printed else [ends]

    def fits(least: float, most: float) -> bool:
        return any(
            lower <= normal.estimate <= upper
            and least * width - slack < upper - lower < most * width + slack
            for lower, upper in readings
        )

    message = (
        f"With an SE, {values[name]} is read as the {measure.analysis_noun}, and the interval "
        "beside it does not confirm that. Keep either the SE or the interval."
    )
    unsettled = printed and name == "estimate" and "estimate_scale" not in values
    if unsettled and ends[0] <= normal.estimate <= ends[1]:
        raise OpenQuestionError(message, name, "estimate_scale")
    if not fits(0.6, 1.7):
        raise InputError(message, name)
    return fits(0.9, 1.1)


def from_p_value(values: Values, measure: Measure) -> Conversion:
    """SE = |estimate| / z, with z from an exact p (Altman and Bland 2011), or t if it has df."""
    name, scale = estimate_field(values), _written_on(values, measure)
    value = _on_scale(values, name, scale, measure)
    estimate = signed(values, name) if scale is IDENTITY else float(scale.from_display(value))
    test = values.first("t", "p", "p_one_sided") or "p"
    if test == "t":
        statistic, symbol = abs(values.number("t")), "t"
    elif (df := _degrees_of_freedom(values, measure)) is None:
        statistic, symbol = -float(ndtri(tail_area(values, test))), "z"
    else:
        statistic, symbol = -float(stdtrit(df, tail_area(values, test))), "t"
    if not estimate or not statistic:
        raise InputError("At no effect, a test says nothing of the SE. Give an interval.", test)
    se = abs(estimate) / statistic
    step = (
        f"|{symbol}| = {statistic:.3f}, so SE = |{measure.analysis_noun}| / |{symbol}| = {se:.4g}."
    )
    result = Conversion(Estimate(estimate, se), (step,))
    if rounding(values[name]) > 0.2 * abs(float(values[name]) - float(scale.to_display(0.0))):
        return result.remarking("So near to no effect, rounding makes an SE from a test rough.")
    return result


def _degrees_of_freedom(values: Values, measure: Measure) -> float | None:
    if "df" in values:
        return values.number("df", above=0)
    if measure.name != "mean-difference":
        return None
    if values.get("design") in ("paired", "one-sample"):
        return values.count(size, 2) - 1 if (size := values.first("n", "n1")) else None
    if "n1" in values and "n2" in values:
        return values.count("n1", 2) + values.count("n2", 2) - 2
    return None


def tail_area(values: Values, name: str) -> float:
    """Return the area of one tail that an exact p stands for."""
    if (p := values.number(name)) == 0:
        raise InputError(
            f"p = {values[name]} is a bound, not an estimate. Enter the test statistic.", name
        )
    tail = p / 2 if name == "p" else p
    if not 0 < tail <= 0.5:
        raise values.refuse(name, f"above 0 and at most {1 if name == 'p' else 0.5}")
    return tail


def from_interval(values: Values, measure: Measure) -> Conversion:
    name, scale = estimate_field(values), _written_on(values, measure)
    names = name, "lower", "upper"
    printed = [_on_scale(values, each, scale, measure) for each in names]
    estimate, lower, upper = scale.from_display(printed).tolist()
    if lower >= upper:
        raise values.refuse("lower", f"below the upper limit, {values['upper']}")
    if not lower <= estimate <= upper:
        raise _outside(values, name)
    if signed(values, name) != printed[0]:
        raise InputError("With an interval, give the signs in the numbers themselves.", "direction")
    level = interval_level(values)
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
    return Conversion(Estimate(estimate, se), tuple(steps))


def from_judgement(values: Values, measure: Measure) -> Conversion:
    name = estimate_field(values)
    scale = _written_on(values, measure)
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
    normal: Estimate, effects: Array | None = None, log_likelihood: Array | None = None
) -> dict[str, str]:
    """Write a likelihood as cells, to a millionth of its SE. With no `effects` it is normal."""
    digits = 7 + max(0, math.ceil(math.log10(abs(normal.estimate) / normal.se + 1e-9)))
    cells = {
        name: unambiguous(float(f"{getattr(normal, name):.{digits}g}"))
        for name in ("estimate", "se")
    }
    if effects is not None and log_likelihood is not None:
        pairs = zip(effects.tolist(), (log_likelihood - log_likelihood.max()).tolist(), strict=True)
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


def _written_on(values: Values, measure: Measure) -> Scale:
    """Return the scale of an estimate that has no SE. Unless stated, it is as papers print it."""
    name = estimate_field(values)
    stated = name == "estimate" and values.get("estimate_scale") == "analysis"
    return IDENTITY if stated or name in (*ANALYSED, "coefficient") else measure.scale


def _on_scale(values: Values, name: str, scale: Scale, measure: Measure) -> float:
    value = values.number(name)
    if measure.name == "risk-difference" and abs(value) > 1 and name not in ("lower", "upper"):
        raise values.refuse(name, "from -1 to 1, so 5 percentage points are 0.05")
    if scale.holds(value):
        return value
    if value > 1:
        raise values.refuse(name, f"{scale.range_in_words}, not a percentage")
    rule = f"{scale.range_in_words}: give the {measure.noun} itself, not its {scale.name}"
    if estimate_field(values) == "estimate" and "estimate_scale" not in values and value < 0:
        raise OpenQuestionError(str(values.refuse(name, rule)), name, "estimate_scale")
    raise values.refuse(name, rule)
