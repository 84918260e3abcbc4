"""Differences between means: from the means, or from t, F, p, d or g.

Variances are the usual large-sample ones, as in metafor's `escalc` (MD, SMD, SMCR and SMCC).
"""

import math
from collections.abc import Sequence
from dataclasses import replace

from scipy.special import stdtrit

from ppcore.errors import InputError
from ppcore.likelihoods import Estimate
from ppcore.measures import Measure
from ppcore.reported.conversion import Conversion
from ppcore.reported.estimates import estimate_field, signed, tail_area
from ppcore.reported.fields import FIELDS, Values
from ppcore.reported.groups import ESTIMATED, group, is_estimated, spread_steps
from ppcore.reported.groups import Group as Group

STATISTICS = ("g", "d", "dz", "t", "f", "p", "p_one_sided")


def small_sample_correction(df: float) -> float:
    """Hedges' J, which removes the upward bias of d."""
    return math.exp(math.lgamma(df / 2) - math.lgamma((df - 1) / 2)) / math.sqrt(df / 2)


def from_means(values: Values, measure: Measure) -> Conversion:
    return from_arms([values], measure)


def from_arms(arms: Sequence[Values], measure: Measure) -> Conversion:
    """Compare one or more treatment arms, averaged by size, with the control they share."""
    treated = [group(arm, "1", arm.count("n1", 2)) for arm in arms]
    control = group(arms[0], "2", arms[0].count("n2", 2))
    difference = compare_groups(treated, control, measure)
    difference = replace(difference, steps=(*spread_steps(arms), *difference.steps))
    return difference.remarking(ESTIMATED) if any(map(is_estimated, arms)) else difference


def from_gains(values: Values, measure: Measure) -> Conversion:
    return from_gains_of_arms([values], measure)


def from_gains_of_arms(arms: Sequence[Values], measure: Measure) -> Conversion:
    """Compare the groups' mean gains from before to after.

    A standardised difference uses the pooled SD before, as d_ppc2 of Morris (2008) does, and has
    the large-sample variance 2(1 − r)(1/n₁ + 1/n₂) + g²/2N.
    """
    if any("r" not in arm for arm in arms):
        raise InputError(
            "Means before and after need r, the correlation between the two measurements. Take it "
            "from the paper or a similar study, or leave the earlier ones out.",
            "r",
        )
    standardised = measure.name == "smd"
    treated = [_gain(arm, "1", standardised) for arm in arms]
    control = _gain(arms[0], "2", standardised)
    result = compare_groups(treated, control, measure)
    steps = ["Each group's gain is its mean after minus its mean before.", *spread_steps(arms)]
    if not standardised:
        return replace(result, steps=(*steps, *result.steps))
    spread = 2 * (1 - sum(arm.number("r") for arm in arms) / len(arms))
    g, n1 = result.normal.estimate, sum(each.n for each in treated)
    size = 1 / (spread * (1 / n1 + 1 / control.n))
    normal = Estimate(g, math.sqrt(1 / size + g**2 / (2 * (n1 + control.n))))
    steps.append("The SD is that of the scores before.")
    return Conversion(normal, (*steps, *result.steps), size=size)


def _gain(values: Values, side: str, standardised: bool) -> Group:
    """Return a group's mean gain, with the SD that the measure is built on."""
    n, r = values.count(f"n{side}", 2), values.number("r", -1, 1)
    before = Group(values.number(f"pre_mean{side}"), values.number(f"pre_sd{side}", above=0), n)
    if standardised:
        return Group(values.number(f"mean{side}") - before.mean, before.sd, n)
    return _change(group(values, side, n), before, r)


def _change(first: Group, second: Group, r: float) -> Group:
    sd = math.sqrt(first.sd**2 + second.sd**2 - 2 * r * first.sd * second.sd)
    return Group(first.mean - second.mean, sd, first.n)


def corrected_estimate(result: Conversion, values: Values, measure: Measure) -> Conversion:
    """Turn a reported d and its SE into g, if the groups' sizes are there to do it with."""
    if estimate_field(values) != "d":
        return result
    independent = values.get("design", "independent") == "independent"
    if not (measure.name == "smd" and independent and "n1" in values and "n2" in values):
        return replace(result, steps=(*result.steps, "d gets no small-sample correction."))
    df = values.count("n1", 2) + values.count("n2", 2) - 2
    factor = small_sample_correction(df)
    normal = Estimate(factor * result.normal.estimate, factor * result.normal.se)
    return replace(result, normal=normal, steps=(*result.steps, _corrected(df)))


def compare_groups(treated: Sequence[Group], control: Group, measure: Measure) -> Conversion:
    n1 = sum(each.n for each in treated)
    difference = sum(each.mean * each.n for each in treated) / n1 - control.mean
    step = f"Treatment minus control = {difference:.4g}."
    if measure.name != "smd":
        variance = sum(each.n * each.sd**2 for each in treated) / n1**2
        se = math.sqrt(variance + control.sd**2 / control.n)
        return Conversion(Estimate(difference, se), (step, "The groups may have different SDs."))
    groups = [*treated, control]
    df = sum(each.n - 1 for each in groups)
    pooled = math.sqrt(sum((each.n - 1) * each.sd**2 for each in groups) / df)
    d = difference / pooled
    steps = (step, f"Over the pooled SD, {pooled:.4g}, that is d = {d:.3f}.")
    return _between(d * small_sample_correction(df), n1, control.n, (*steps, _corrected(df)))


def from_statistic(values: Values, measure: Measure) -> Conversion:
    """Two independent groups, known by a test statistic or a standardised difference."""
    n1, n2 = values.count("n1", 2), values.count("n2", 2)
    df = n1 + n2 - 2
    name = values.first(*(each for each in STATISTICS if each != "dz")) or "t"
    welch = _check_df(values, df, f"groups of {n1:g} and {n2:g}", least=min(n1, n2) - 1)
    if name == "g":
        return _between(signed(values, "g"), n1, n2, ("The SE follows from the group sizes.",))
    if name == "d":
        d, steps = signed(values, "d"), list[str]()
    else:
        if welch and not 0.8 <= n1 / n2 <= 1.25:
            raise InputError(
                "These degrees of freedom come from Welch's test, which with unequal groups does "
                "not give d. Enter the means and SDs.",
                "df",
            )
        t, steps = _t_value(values, name, values.number("df") if welch else df)
        d = t * math.sqrt(1 / n1 + 1 / n2)
        steps.append(f"For two independent groups with one SD, d = t √(1/n₁ + 1/n₂) = {d:.3f}.")
    return _between(d * small_sample_correction(df), n1, n2, (*steps, _corrected(df)))


def from_one_group(values: Values, measure: Measure) -> Conversion:
    """The same people measured twice, or one group compared with a fixed value."""
    design = values.get("design")
    if design not in ("paired", "one-sample"):
        raise InputError(
            "With a single sample size, say whether the design is 'paired' or 'one-sample'. "
            "For two independent groups, give both group sizes.",
            "design",
        )
    paired = design == "paired"
    if "n" not in values and values.get("n1") != values.get("n2"):
        raise InputError(f"A {design} design has one sample size, not two different ones.", "n2")
    n = values.count(values.first("n", "n1") or "n", 3)
    values.read |= {name for name in ("n1", "n2") if float(values.get(name, 0)) == n}
    name = values.first("mean1", "mean", *STATISTICS)
    if name in ("mean1", "mean"):
        difference, sd, steps = _mean_change(values, n, paired)
        if measure.name != "smd":
            return Conversion(Estimate(difference, sd / math.sqrt(n)), tuple(steps))
        dz = difference / sd
    elif name in ("d", "g") and paired:
        raise InputError(
            f"A paired {name} could be standardised by the SD of the scores or of the changes. "
            "Enter it as dz if it is the latter; otherwise give the t or the means.",
            name,
        )
    elif name in ("d", "dz", "g"):
        dz = signed(values, name) / (small_sample_correction(n - 1) if name == "g" else 1)
        steps = []
    else:
        _check_df(values, n - 1, f"a {design} design with n = {n:g}", least=math.inf)
        t, steps = _t_value(values, name or "t", n - 1)
        dz = t / math.sqrt(n)
    standardised = standardise_change(dz, n, _pair_correlation(values) if paired else None)
    return replace(standardised, steps=(*steps, *standardised.steps))


def standardise_change(dz: float, n: float, pair_correlation: float | None) -> Conversion:
    """Put a mean over its own SD on the between-person scale; one sample has no correlation."""
    spread = 1.0 if pair_correlation is None else 2 * (1 - pair_correlation)
    d = dz * math.sqrt(spread)
    step = f"In SDs of the sample, d = {d:.3f}."
    if pair_correlation is not None:
        step = f"dz = {dz:.3f}; on the between-person scale, d = dz √(2(1 − r)) = {d:.3f}."
    g = d * small_sample_correction(n - 1)
    normal = Estimate(g, math.sqrt((spread + g**2 / 2) / n))
    return Conversion(normal, (step, _corrected(n - 1)), size=n / spread)


def from_correlation(values: Values, measure: Measure) -> Conversion:
    r, n = signed(values, "r"), values.count("n", 4)
    values.number("r", -1, 1)
    _check_df(values, n - 2, f"a correlation with n = {n:g}", least=math.inf)
    normal = Estimate(math.atanh(r), (n - 3) ** -0.5)
    step = f"Fisher's z = atanh(r) = {normal.estimate:.3f}, with SE = 1/√(n − 3) = {normal.se:.3f}."
    return Conversion(normal, (step,))


def _mean_change(values: Values, n: float, paired: bool) -> tuple[float, float, list[str]]:
    if "mean1" in values and paired:
        first, second = group(values, "1", n), group(values, "2", n)
        difference, sd, _ = _change(first, second, _pair_correlation(values))
    else:
        mean, sd, _ = group(values, "", n)
        difference = mean - (0 if paired else values.number("reference"))
    step = f"The mean difference is {difference:.4g}, and the differences have SD {sd:.4g}."
    return difference, sd, [*spread_steps([values]), step]


def _pair_correlation(values: Values) -> float:
    if "r" not in values:
        raise InputError(
            "A paired result needs r, the correlation between the two measurements, to compare "
            "it with other designs. Take it from the paper or a similar study.",
            "r",
        )
    return values.number("r", -1, 1)


def _t_value(values: Values, name: str, df: float) -> tuple[float, list[str]]:
    if name == "t":
        return signed(values, "t"), []
    if name == "f":
        if (f := values.number("f")) < 0:
            raise values.refuse("f", "0 or more")
        size, step = math.sqrt(f), "With one numerator degree of freedom, |t| = √F"
    else:
        tail = tail_area(values, name)
        size, step = -float(stdtrit(df, tail)), f"From the p-value on {df:g} df, |t|"
    if values.get("direction") not in ("+", "-"):
        raise InputError(
            f"{FIELDS[name].label.split(',')[0]} has no sign. Give the direction: + if the "
            "treatment scored higher, - if lower.",
            "direction",
        )
    return size if values["direction"] == "+" else -size, [f"{step} = {size:.3f}."]


def _check_df(values: Values, expected: float, design: str, least: float) -> bool:
    """Refuse degrees of freedom that contradict the sample size. Say whether they are Welch's."""
    if "df1" in values and values.number("df1") != 1:
        raise InputError(
            f"An F with {values['df1']} degrees of freedom in the numerator is not one contrast. "
            "Enter the comparison of two groups.",
            "df1",
        )
    if "df" not in values or (df := values.number("df")) == expected:
        return False
    if least <= df < expected and not df.is_integer():
        return True
    raise InputError(
        f"{df:g} degrees of freedom do not fit {design}, which would have {expected:g}. Check the "
        "design and use the numbers analysed, after exclusions.",
        "df",
    )


def _corrected(df: float) -> str:
    return f"Hedges' g = d × {small_sample_correction(df):.4f}, which corrects for sample size."


def _between(g: float, n1: float, n2: float, steps: Sequence[str]) -> Conversion:
    se = math.sqrt(1 / n1 + 1 / n2 + g**2 / (2 * (n1 + n2)))
    size = n1 * n2 / (n1 + n2)
    return Conversion(Estimate(g, se), tuple(steps), size=size, implied_se=size**-0.5)
