"""Recognise which form a result takes, and convert it to the question's measure."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from ppcore.errors import InputError
from ppcore.measures import MEASURES, SE_DEPENDS_ON_RESULT, Measure, measure_named
from ppcore.reported import estimates, events, means
from ppcore.reported.between_measures import between_measures, convertible
from ppcore.reported.conversion import Conversion
from ppcore.reported.estimates import ANALYSED, COEFFICIENTS, ESTIMATES, PRINTED, estimate_field
from ppcore.reported.fields import FIELDS, Cells, Values


class OtherMeasureError(InputError):
    """The result is in another measure. `source` names it, if a conversion exists."""

    def __init__(self, message: str, field: str, source: str | None) -> None:
        super().__init__(message, field)
        self.source = source


@dataclass(frozen=True)
class Form:
    """`needs` lists slots, each filled by any one of its fields. No `measures` means any."""

    label: str
    needs: tuple[tuple[str, ...], ...]
    convert: Callable[[Values, Measure], Conversion]
    measures: tuple[str, ...] = ()

    def missing(self, values: Values) -> list[tuple[str, ...]]:
        return [slot for slot in self.needs if not values.first(*slot)]

    def gives(self, values: Values) -> tuple[str, ...]:
        """Return the measures that these values can be read as; none if they do not say."""
        if not self.measures and estimate_field(values) == "coefficient":
            return COEFFICIENTS
        named = (ANALYSED | PRINTED).get(estimate_field(values))
        return self.measures or ((named,) if named else ())


def _slots(text: str) -> tuple[tuple[str, ...], ...]:
    return tuple(ESTIMATES if slot == "*" else tuple(slot.split("|")) for slot in text.split())


_DIFFERENCES = ("smd", "mean-difference")
_TESTS = "t|f|p|p_one_sided"
TWO_BY_TWO = Form(
    "events in two groups",
    _slots("events1 n1|nonevents1 events2 n2|nonevents2"),
    events.from_two_groups,
    ("odds-ratio", "risk-ratio"),
)
MEANS = Form("means", _slots("mean1 sd1|se1 n1 mean2 sd2|se2 n2"), means.from_means, _DIFFERENCES)
_ONE_GROUP = (
    Form(
        "paired means",
        _slots("mean1 sd1|se1 mean2 sd2|se2 n|n1"),
        means.from_one_group,
        _DIFFERENCES,
    ),
    Form("one mean", _slots("mean sd|se n"), means.from_one_group, _DIFFERENCES),
    Form(
        "paired or one-sample statistic",
        _slots(f"{_TESTS}|dz|d|g n|n1"),
        means.from_one_group,
        ("smd",),
    ),
)
_TWO_GROUPS = (
    TWO_BY_TWO,
    MEANS,
    Form("d or g", _slots("d|g n1 n2"), means.from_statistic, ("smd",)),
    Form("test statistic", _slots(f"{_TESTS} n1 n2"), means.from_statistic, ("smd",)),
)
_CORRELATION = Form("correlation", _slots("r n"), means.from_correlation, ("correlation",))
# The fullest report comes first. A reported SE beats one rebuilt from a statistic and sizes.
FORMS = (
    Form("likelihood curve", _slots("curve estimate se"), estimates.from_curve),
    TWO_BY_TWO,
    Form("events out of n", _slots("events n|nonevents"), events.from_proportion, ("proportion",)),
    Form("events over exposure", _slots("events exposure"), events.from_rate, ("rate",)),
    MEANS,
    *_ONE_GROUP[:2],
    _CORRELATION,
    Form("estimate with SE", _slots("* se|variance"), estimates.from_standard_error),
    *_TWO_GROUPS[2:],
    Form("estimate with interval", _slots("* lower upper"), estimates.from_interval),
    _ONE_GROUP[2],
    Form("judged estimate", _slots("* plausible_upper"), estimates.from_judgement),
)


def convert_result(cells: Cells, measure: Measure, exact: bool = True) -> Conversion:
    """Convert one cleaned result. With `exact` false, counts use their normal approximation."""
    values = Values(cells)
    source = measure
    if "convert_from" in values:
        try:
            source = measure_named(values["convert_from"])
        except InputError as error:
            raise InputError(str(error), "convert_from") from None
    form, *others = forms_for(values, source)
    result = finished(form.convert(values, source), form.label, exact and source is measure)
    if source.name in SE_DEPENDS_ON_RESULT and not result.size:
        result = replace(result, size=_size_beside(values))
    for other in others:
        _cross_check(result, other, values, source)
    if (
        values.get("direction") == ("+" if result.normal.estimate < 0 else "-")
        and result.normal.estimate
    ):
        raise InputError(
            f"The direction is {values['direction']}, but the {form.label} show the opposite. If "
            "this study is scored the other way round, flip it instead.",
            "direction",
        )
    result = result if source is measure else between_measures(result, source, measure)
    return flipped(result, measure) if is_flipped(values) else result


def _size_beside(values: Values) -> float | None:
    """Return the size of two independent groups that a row gives beside its estimate."""
    n1, n2 = (float(values.get(name, 0)) for name in ("n1", "n2"))
    independent = values.get("design", "independent") == "independent"
    return (
        1 / (1 / n1 + 1 / n2) if independent and min(n1, n2) >= 1 and max(n1, n2) <= 1e10 else None
    )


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
    if result.curve and not exact and result.informative:
        return replace(result, steps=result.steps[1:], curve=None, form=label)
    return replace(result, form=label)


def forms_for(values: Values, measure: Measure) -> list[Form]:
    """Return the complete forms that give this measure, best first, or say what is lacking."""
    design = values.get("design")
    unfit: tuple[Form, ...]
    if design in ("paired", "one-sample"):
        unfit = (*_TWO_GROUPS, _CORRELATION)
    else:
        unfit = _ONE_GROUP if values.first("n1", "n2") else ()
    forms = [form for form in FORMS if form not in unfit]

    def suits(form: Form) -> bool:
        gives = form.gives(values)
        return (
            not gives
            or measure.name in gives
            or (
                measure.name == "generic"
                and not form.measures
                and estimate_field(values) in ANALYSED
            )
        )

    complete = [form for form in forms if not form.missing(values)]
    if usable := [form for form in complete if suits(form)]:
        if (
            design not in (None, "independent", "paired", "one-sample")
            and usable[0] in _TWO_GROUPS[1:]
        ):
            raise values.refuse("design", "independent, paired or one-sample")
        named = next(
            (n for n in (*PRINTED, *ANALYSED) if n in values and n not in ("d", "g")), None
        )
        if (
            named
            and usable[0].label.endswith("statistic")
            and (named != "r" or usable[0] in _TWO_GROUPS)
            and named != "mean_difference"
        ):
            noun = MEASURES[(ANALYSED | PRINTED)[named]].noun
            raise InputError(
                f"This is a test of the {noun}, not of a difference between means. Enter the "
                f"{noun} with its interval or sample size, and convert it.",
                named,
            )
        return usable
    begun = [form for form in forms if suits(form) and values.first(*form.needs[0])]
    if complete and not ("estimate" in values and begun):
        raise _other_measure(complete[0], values, measure)
    begun = begun or [form for form in forms if len(form.missing(values)) < len(form.needs)]
    if not begun:
        raise InputError(
            "No result is given: enter an estimate with its SE, or another form.", "estimate"
        )
    nearest = max(begun, key=lambda f: (len(f.needs) - 1.5 * len(f.missing(values)), suits(f)))
    slot = nearest.missing(values)[0]
    mistaken = slot[0] == "se" and "sd" in values
    advice = " An SD of the data is not the SE of the estimate." if mistaken else ""
    raise InputError(f"{FIELDS[slot[0]].label} is missing.{advice}", slot[0])


def _other_measure(form: Form, values: Values, measure: Measure) -> OtherMeasureError:
    gives = form.gives(values)
    if gives == COEFFICIENTS:
        return OtherMeasureError(
            f"A regression coefficient is not the {measure.noun}. Enter its t with the group "
            "sizes, or say what it is (a log odds ratio, say) and convert it.",
            "coefficient",
            None,
        )
    source = next((name for name in gives if convertible(name, measure)), None)
    names = " or ".join(MEASURES[name].noun for name in gives)
    remedy = (
        f"To convert it, choose “Another measure” in the form, or set convert_from to '{source}' "
        "in a table."
        if source
        else (f"It needs the measure {' or '.join(gives)}.")
    )
    message = f"This result gives the {names}, but the question measures the {measure.noun}."
    return OtherMeasureError(f"{message} {remedy}", values.first(*form.needs[0]) or "", source)


def _cross_check(result: Conversion, other: Form, values: Values, measure: Measure) -> None:
    """Refuse a row whose second statement of the result contradicts the first."""
    try:
        second = other.convert(values, measure).normal.estimate
    except InputError:
        return  # it was not needed, and cannot be read in full
    first, name = result.normal.estimate, values.first(*other.needs[0])
    if (
        other.convert is estimates.from_interval
        and name in ("estimate", "coefficient")
        and values.first("se", "variance")
    ):
        return  # the SE has settled the scale, and the interval was checked against it
    if name in _TESTS.split("|"):
        first, second = abs(first), abs(second)  # papers often print only the size of a test
    if abs(first - second) > 0.5 * result.normal.se + 0.05 * abs(first):
        raise InputError(
            f"The row gives the {measure.analysis_noun} twice and they disagree: "
            f"{result.normal.estimate:.3g} from the {result.form}, {second:.3g} from the "
            f"{other.label}. Check which group is which, or leave one out.",
            name,
        )
