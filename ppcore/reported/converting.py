"""Convert one result. Each of its numbers is used, checked against what was used, or set aside."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from ppcore.distributions.scales import IDENTITY
from ppcore.errors import InputError
from ppcore.likelihoods import Estimate
from ppcore.measures import MEASURES, SE_DEPENDS_ON_RESULT, Measure, measure_named
from ppcore.reported import estimates, forms, slips
from ppcore.reported.between_measures import between_measures
from ppcore.reported.clusters import CLUSTER_FIELDS, is_clustered, widened
from ppcore.reported.conversion import Conversion
from ppcore.reported.fields import FIELDS, Cells, Values
from ppcore.reported.forms import Form, forms_for
from ppcore.reported.means import corrected_estimate
from ppcore.reported.questions import ANSWERS, OpenQuestionError

type Reading = tuple[Form, Conversion]

_SAME_ARITHMETIC = 0.002  # in SEs: closer than this, one result was computed from the other


def convert_result(
    cells: Cells, measure: Measure, exact: bool = True, computed: bool = False
) -> Conversion:
    """Convert one cleaned result. With `exact` false, counts use their normal approximation.

    A `computed` result was not typed, so it is not searched for slips.
    """
    values = Values(cells)
    source = _source(values, measure)
    for name, answers in ANSWERS.items():
        if values.get(name, answers[0]) not in answers:
            raise values.refuse(name, " or ".join(answers))
    if typed := not (computed or slips.is_computed(cells)):
        slips.question_odd_values(values, source)
    estimates.check_within_interval(values, source)
    form, result = _chosen(forms_for(values, source), values, source, typed)
    result = finished(result, form.label, exact and source is measure)
    if source.name in SE_DEPENDS_ON_RESULT and not result.size:
        result = replace(result, size=(size := _size_beside(values)))
        if size and source.name == "smd":
            result = replace(result, implied_se=size**-0.5)
    if form.rebuilt:
        _question_a_correlation(values, result, source)
    if is_clustered(values) and _needs_widening(values, form, result):
        result = widened(result, values)
    _check_direction(values, form, result)
    if typed:
        result = with_the_rest_set_aside(result, [values])
    result = result if source is measure else between_measures(result, source, measure)
    return flipped(result, measure) if is_flipped(values) else result


def is_flipped(values: Values) -> bool:
    if values.get("flip", "yes") != "yes":
        raise values.refuse("flip", "yes or no")
    return "flip" in values


def flipped(result: Conversion, measure: Measure) -> Conversion:
    """Reverse a result about the null, for a study that is scored the other way round."""
    if not measure.compares:
        raise InputError(f"A {measure.noun} has no direction to flip.", "flip")
    curve = result.curve
    step = "The result is then flipped, as the study is scored the other way round."
    return replace(
        result,
        normal=result.normal.mirrored(),
        steps=(*result.steps, step),
        curve=curve and curve._replace(mirrored=not curve.mirrored),
    )


def finished(result: Conversion, label: str, exact: bool) -> Conversion:
    """Name a conversion's form, and drop its curve if the classical approximation is wanted."""
    return replace(result if exact else result.approximated(), form=label)


def with_the_rest_set_aside(result: Conversion, results: Sequence[Values]) -> Conversion:
    """Name the numbers that nothing has read. A total that its groups add up to is checked."""
    for values in results:
        if float(values.get("n", "nan")) == sum(float(values.get(n, 0)) for n in ("n1", "n2")):
            values.read.add("n")
    unread = dict.fromkeys(
        FIELDS[name].short_label
        for values in results
        for name in values
        if name not in values.read and FIELDS[name].is_number
    )
    return result.remarking(f"Set aside: {', '.join(unread)}.") if unread else result


def _source(values: Values, measure: Measure) -> Measure:
    try:
        return measure_named(values["convert_from"]) if "convert_from" in values else measure
    except InputError as error:
        raise InputError(str(error), "convert_from") from None


def _chosen(usable: Sequence[Form], values: Values, measure: Measure, typed: bool) -> Reading:
    """The paper's own estimate wins if it has its own SE or interval, as it may be adjusted."""
    own = next((form for form in usable if not form.rebuilt), None)
    raw = [form for form in usable if form.rebuilt]
    if not raw or own is forms.CURVE:
        if typed:
            slips.question_the_scale(values, measure)
        return usable[0], _own(usable[0], values, measure)
    prefer = values.get("prefer") or (None if own in forms.WITH_UNCERTAINTY else "rebuilt")
    if own is None or prefer == "rebuilt":
        form, result = _rebuilt(raw, values, measure)
        return form, _beside_an_estimate(form, result, own, values, measure)
    try:
        form, rebuilt = _rebuilt(raw, Values(values), measure)
    except InputError:
        if raw[0].needs[0][0] in ("events", "events1"):
            raw[0].convert(Values(values), measure)  # impossible counts are a fault in any row
        return _chosen([own], values, measure, typed)
    if prefer is None and (reason := _adds_nothing(own, rebuilt.normal, values, measure)):
        form, result = _rebuilt(raw, values, measure)
        return form, result.remarking(f"The result is rebuilt from the {form.source}, as {reason}")
    _, result = _chosen([own], values, measure, typed)
    if prefer is None and rebuilt.informative:
        _question_a_gap(result.normal, form, rebuilt.normal, values, measure)
    result = result.remarking(
        f"The reported {own.label} is used, not the result rebuilt from the {form.source}.",
        _would_give(rebuilt.normal, measure),
    )
    return own, replace(result, alternative=rebuilt.normal, implied_se=rebuilt.implied_se)


def _own(form: Form, values: Values, measure: Measure) -> Conversion:
    return corrected_estimate(form.convert(values, measure), values, measure)


def _rebuilt(raw: list[Form], values: Values, measure: Measure) -> Reading:
    """Use the fullest form, and refuse a row whose other statements contradict it."""
    form, *others = raw
    result = form.convert(values, measure)
    for other in others:
        if form is forms.PRE_AND_POST and other in (forms.MEANS, forms.MEDIANS):
            continue  # the same numbers, without their baseline
        with_other = Values(values)
        try:
            second = other.convert(with_other, measure).normal.estimate
        except InputError:
            continue  # it was not needed, and cannot be read in full
        first, name = result.normal.estimate, values.first(*other.needs[0])
        if name in forms.TESTS:
            first, second = abs(first), abs(second)  # papers often print only the size of a test
        if _differ(first, second, result.normal.se):
            raise InputError(
                f"The row gives the {measure.analysis_noun} twice and they disagree: "
                f"{result.normal.estimate:.3g} from the {form.label}, {second:.3g} from the "
                f"{other.label}. Check which group is which, or leave one out.",
                name,
            )
        values.read |= with_other.read
    return form, result


def _differ(first: float, second: float, se: float) -> bool:
    return abs(first - second) > 0.5 * se + 0.05 * abs(first)


def _would_give(normal: Estimate, measure: Measure) -> str:
    return f"That would be {measure.analysis_noun} {normal.estimate:.3g} with SE {normal.se:.3g}."


def _beside_an_estimate(
    form: Form, result: Conversion, own: Form | None, values: Values, measure: Measure
) -> Conversion:
    """Compare a rebuilt result with the reported estimate that it is used in place of."""
    if own is None:
        stated = estimates.stated_alone(values, measure)
        if stated is not None and result.informative and "prefer" not in values:
            _question_a_gap(
                Estimate(stated, result.normal.se), form, result.normal, values, measure
            )
        return result
    with suppress(InputError):
        reported = _own(own, Values(values), measure).normal
        result = replace(result, alternative=reported).remarking(
            f"The result rebuilt from the {form.source} is used, not the reported {own.label}.",
            _would_give(reported, measure),
        )
    if result.alternative and result.informative and "prefer" not in values:
        _question_a_gap(result.alternative, form, result.normal, values, measure)
    return result


def _adds_nothing(own: Form, rebuilt: Estimate, values: Values, measure: Measure) -> str | None:
    """Say why the raw numbers serve better than the reported estimate, if they do."""
    same = "the reported estimate only repeats it."
    problem = None
    try:
        reported = _own(own, checked := Values(values), measure).normal
        gap = math.hypot(reported.estimate - rebuilt.estimate, reported.se - rebuilt.se)
        if gap <= _SAME_ARITHMETIC * rebuilt.se:
            values.read |= checked.read
            return same
    except OpenQuestionError:
        pass
    except InputError as error:
        problem = error
    if own is forms.STANDARD_ERROR and measure.scale is not IDENTITY:
        for scale in () if "estimate_scale" in values else ("natural", "mixed"):
            with suppress(InputError):
                checked = Values({**values, "estimate_scale": scale})
                reported = _own(own, checked, measure).normal
                gap = math.hypot(reported.estimate - rebuilt.estimate, reported.se - rebuilt.se)
                if gap <= 0.1 * rebuilt.se:  # the raw numbers show which scale it is on
                    values.read |= checked.read
                    return same
    if problem and measure.compares:  # one group's exact interval is often lopsided, or ends at 0
        message = f"{problem} Mend it, or say that the rebuilt result is to be used."
        raise OpenQuestionError(message, problem.field, "prefer")
    return f"the reported estimate is unusable. {problem}" if problem else None


def _question_a_gap(
    own: Estimate, form: Form, rebuilt: Estimate, values: Values, measure: Measure
) -> None:
    """Adjustment moves an estimate, but seldom mirrors it or turns it into another measure."""
    name, gap = estimates.estimate_field(values), abs(own.estimate - rebuilt.estimate)
    apart = _differ(rebuilt.estimate, own.estimate, rebuilt.se)
    advice = None
    if apart and abs(own.estimate + rebuilt.estimate) < gap / 2:
        advice = "Check which group is which"
    elif name == "estimate" and (other := _measure_matching(own, form, rebuilt, values, measure)):
        advice = f"The estimate looks like the {other.noun}. Check that"
    elif name == "estimate" and gap > 3 * max(own.se, rebuilt.se) + 0.25 * abs(rebuilt.estimate):
        advice = "Check the estimate's scale"
    if advice:
        raise OpenQuestionError(
            f"The row gives the {measure.analysis_noun} twice and they disagree: "
            f"{own.estimate:.3g} as reported, {rebuilt.estimate:.3g} from the {form.label}. "
            f"{advice}, or say which to use.",
            name,
            "prefer",
        )


def _measure_matching(
    own: Estimate, form: Form, rebuilt: Estimate, values: Values, measure: Measure
) -> Measure | None:
    """Return another measure of the same raw numbers that an unnamed estimate plainly is."""

    def distance(normal: Estimate) -> float:
        return math.hypot(own.estimate - normal.estimate, own.se - normal.se) / own.se

    if distance(rebuilt) > 0.25:
        for other in (MEASURES[name] for name in form.measures if name != measure.name):
            with suppress(InputError):
                if distance(form.convert(Values(values), other).normal) < 0.05:
                    return other
    return None


def _size_beside(values: Values) -> float | None:
    """Return the size of two independent groups that a row gives beside its estimate."""
    n1, n2 = (float(values.get(name, 0)) for name in ("n1", "n2"))
    independent = values.get("design", "independent") == "independent"
    if not (independent and min(n1, n2) >= 1 and max(n1, n2) <= 1e10):
        return None
    values.read |= {"n1", "n2"}
    return 1 / (1 / n1 + 1 / n2)


def _question_a_correlation(values: Values, result: Conversion, measure: Measure) -> None:
    """Beside two groups, r either restates their difference or says that they are paired."""
    if "r" not in values or "r" in values.read or "design" in values or "n1" not in values:
        return
    r, g = float(values["r"]), result.normal.estimate
    if measure.name == "smd" and abs(r - g / math.hypot(g, 2)) < 0.015:
        return
    raise OpenQuestionError(
        f"r = {values['r']} stands beside two groups, and would change the SE if they are the same "
        "people. Say whether the design is paired or independent.",
        "r",
        "design",
    )


def _needs_widening(values: Values, form: Form, result: Conversion) -> bool:
    """Counts and means ignore clusters. An estimate or a test may already allow for them."""
    raw = form.rebuilt and not form.label.endswith("statistic")
    if raw and result.alternative:
        return True  # any answer is about the reported estimate
    if "cluster_adjusted" in values:
        return values["cluster_adjusted"] == "no"
    if raw or (result.alternative and result.normal.se > 1.1 * result.alternative.se):
        return raw
    raise OpenQuestionError(
        f"This is a cluster trial. Say whether its {form.label} already allows for clustering.",
        values.first(*CLUSTER_FIELDS),
        "cluster_adjusted",
    )


def _check_direction(values: Values, form: Form, result: Conversion) -> None:
    estimate = result.normal.estimate
    if estimate and values.get("direction") == ("+" if estimate < 0 else "-"):
        raise InputError(
            f"The direction is {values['direction']}, but the {form.label} show the opposite. If "
            "this study is scored the other way round, flip it instead.",
            "direction",
        )
