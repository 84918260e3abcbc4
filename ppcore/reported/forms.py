"""The forms that a result can take, and which of them a row has."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

from ppcore.errors import InputError
from ppcore.measures import MEASURES, Measure
from ppcore.reported import estimates, events, means
from ppcore.reported.between_measures import convertible
from ppcore.reported.conversion import Conversion
from ppcore.reported.estimates import (
    ANALYSED,
    COEFFICIENTS,
    ESTIMATES,
    PRINTED,
    RATIOS,
    estimate_field,
    is_printed,
    measures_named,
)
from ppcore.reported.fields import FIELDS, Values, of_group
from ppcore.reported.groups import QUANTILE_SPREADS, SPREADS
from ppcore.reported.questions import OpenQuestionError


class OtherMeasureError(InputError):
    """The result is in another measure. `source` names it, if a conversion exists."""

    def __init__(self, message: str, field: str, source: str | None) -> None:
        super().__init__(message, field)
        self.source = source


class LackingError(InputError):
    """The result has no complete form."""


@dataclass(frozen=True, eq=False)
class Form:
    """`needs` lists slots, each filled by any one of its fields.

    A form with `measures` rebuilds the result from raw numbers. One without takes the paper's own
    estimate, in any measure. If there are `signs`, the form is meant only where one is filled.
    """

    label: str
    needs: tuple[tuple[str, ...], ...]
    convert: Callable[[Values, Measure], Conversion]
    measures: tuple[str, ...] = ()
    signs: tuple[str, ...] = ()

    @property
    def rebuilt(self) -> bool:
        return bool(self.measures)

    @property
    def source(self) -> str:
        """What a rebuilt result comes from, to follow "from the"."""
        return "group sizes" if self.label == "d or g" else self.label.split(",")[0]

    def missing(self, values: Values) -> list[tuple[str, ...]]:
        return [slot for slot in self.needs if not values.first(*slot)]

    def gives(self, values: Values) -> tuple[str, ...]:
        """Return the measures that these values can be read as; none if they do not say."""
        return self.measures or measures_named(estimate_field(values))


def _slots(text: str) -> tuple[tuple[str, ...], ...]:
    return tuple(ESTIMATES if slot == "*" else tuple(slot.split("|")) for slot in text.split())


def _in_both_groups(text: str) -> tuple[tuple[str, ...], ...]:
    return tuple(
        tuple(of_group(name, side) for name in slot) for side in "12" for slot in _slots(text)
    )


TESTS = ("t", "f", "p", "p_one_sided")
_DIFFERENCES = ("smd", "mean-difference")
_TEST, _SPREAD = "|".join(TESTS), "|".join(SPREADS)
_SIZES = {"n", "n1", "n2"}
_ENTER = "Enter an estimate with its SE or interval, or another form."

CURVE = Form("likelihood curve", _slots("curve estimate se"), estimates.from_curve)
STANDARD_ERROR = Form("estimate with SE", _slots("* se|variance"), estimates.from_standard_error)
_INTERVAL = Form("estimate with interval", _slots("* lower upper"), estimates.from_interval)
_P_VALUE = Form("estimate with test", _slots("* p|p_one_sided|t"), estimates.from_p_value)
WITH_UNCERTAINTY = (STANDARD_ERROR, _INTERVAL)
TWO_BY_TWO = Form(
    "events in two groups",
    _in_both_groups("events n|nonevents"),
    events.from_two_groups,
    ("odds-ratio", "risk-ratio", "risk-difference"),
)
RATES = Form(
    "rates in two groups", _in_both_groups("events exposure"), events.from_rates, ("rate-ratio",)
)
PRE_AND_POST = Form(
    "means before and after",
    _in_both_groups(f"pre_mean pre_sd mean {_SPREAD} n"),
    means.from_gains,
    _DIFFERENCES,
    ("pre_mean1", "pre_mean2"),
)
MEANS = Form("means", _in_both_groups(f"mean {_SPREAD} n"), means.from_means, _DIFFERENCES)
MEDIANS = Form(
    "medians or ranges, estimated",
    _in_both_groups(f"median|mean {'|'.join(QUANTILE_SPREADS)}|{_SPREAD} n"),
    means.from_means,
    _DIFFERENCES,
    tuple(of_group(name, side) for name in ("median", *QUANTILE_SPREADS) for side in "12"),
)
_ONE_GROUP = (
    Form(
        "paired means",
        (*_in_both_groups(f"mean {_SPREAD}"), ("n", "n1")),
        means.from_one_group,
        _DIFFERENCES,
    ),
    Form("one mean", _slots("mean sd|se n"), means.from_one_group, _DIFFERENCES),
    Form(
        "paired or one-sample statistic",
        _slots(f"{_TEST}|dz|d|g n|n1"),
        means.from_one_group,
        ("smd",),
    ),
)
_TWO_SAMPLES = (
    PRE_AND_POST,
    MEANS,
    Form("d or g", _slots("d|g n1 n2"), means.from_statistic, ("smd",)),
    Form("test statistic", _slots(f"{_TEST} n1 n2"), means.from_statistic, ("smd",)),
    MEDIANS,
)
_CORRELATION = Form("correlation", _slots("r n"), means.from_correlation, ("correlation",))
# Of the reported forms, and of the rebuilt ones, the fullest comes first.
FORMS = (
    CURVE,
    *WITH_UNCERTAINTY,
    TWO_BY_TWO,
    RATES,
    Form("events out of n", _slots("events n|nonevents"), events.from_proportion, ("proportion",)),
    Form("events over exposure", _slots("events exposure"), events.from_rate, ("rate",)),
    Form(
        "O−E and V",
        _slots("o_minus_e oe_variance"),
        events.from_observed_minus_expected,
        ("hazard-ratio", "odds-ratio", "rate-ratio"),
    ),
    *_TWO_SAMPLES[:2],
    *_ONE_GROUP[:2],
    _CORRELATION,
    *_TWO_SAMPLES[2:],
    _ONE_GROUP[2],
    _P_VALUE,
    Form("judged estimate", _slots("* plausible_upper"), estimates.from_judgement),
)


def forms_for(values: Values, measure: Measure) -> tuple[Form, ...]:
    """Return the complete forms that give this measure, best first, or say what is lacking."""
    shaping = ("design", "estimate_scale")  # of the rest, only which cells are filled matters
    pattern = tuple((name, values[name] if name in shaping else "") for name in values)
    return _forms_for(pattern, measure.name)


@lru_cache(maxsize=256)
def _forms_for(pattern: tuple[tuple[str, str], ...], measure_name: str) -> tuple[Form, ...]:
    values, measure = Values(dict(pattern)), MEASURES[measure_name]
    forms = _possible(values, measure)
    complete = [form for form in forms if not form.missing(values)]
    if usable := tuple(form for form in complete if _suits(form, values, measure)):
        _check_meaning(usable[0], values)
        return usable
    begun = [
        form
        for form in forms
        if _suits(form, values, measure)
        and any(values.first(*slot) for slot in form.needs if not _SIZES & {*slot})
    ]
    if complete and not ("estimate" in values and begun):
        raise _other_measure(complete[0], values, measure)
    raise _lacking(begun, forms, values, measure)


def _possible(values: Values, measure: Measure) -> list[Form]:
    unfit: list[Form]
    if values.get("design") in ("paired", "one-sample"):
        unfit = [TWO_BY_TWO, RATES, *_TWO_SAMPLES, _CORRELATION]
    else:
        unfit = [*_ONE_GROUP] if values.first("n1", "n2") else []
    lacking = len(PRE_AND_POST.missing(values))
    if values.first(*PRE_AND_POST.signs) and lacking and (lacking == 1 or "r" in values):
        unfit += [MEANS, MEDIANS]  # gains were meant, and must not become a comparison after only
    if is_printed(values) and not _INTERVAL.missing(values):
        unfit.append(STANDARD_ERROR)  # the interval leaves no doubt about its scale
    if measure.name not in COEFFICIENTS or estimate_field(values) == "r":
        unfit.append(_P_VALUE)
    return [f for f in FORMS if f not in unfit and (not f.signs or values.first(*f.signs))]


def _suits(form: Form, values: Values, measure: Measure) -> bool:
    gives = form.gives(values)
    any_scale = measure.name == "generic" and not form.rebuilt
    return not gives or measure.name in gives or (any_scale and estimate_field(values) in ANALYSED)


def _check_meaning(form: Form, values: Values) -> None:
    known = (None, "independent", "paired", "one-sample")
    if values.get("design") not in known and form in _TWO_SAMPLES:
        raise values.refuse("design", "independent, paired or one-sample")
    named = values.first(*(n for n in (*PRINTED, *ANALYSED) if n not in ("d", "g")))
    if (
        named not in (None, "mean_difference")
        and form.label.endswith("statistic")
        and (named != "r" or (form in _TWO_SAMPLES and "design" not in values))
    ):
        noun = MEASURES[measures_named(named or "")[0]].noun
        message = (
            f"This is a test of the {noun}, not of a difference between means. Enter the "
            f"{noun} with its interval or sample size, and convert it."
        )
        if named == "r":
            message += " If it does compare means, say whether the design is paired or independent."
            raise OpenQuestionError(message, named, "design")
        raise InputError(message, named)


def _lacking(begun: list[Form], forms: list[Form], values: Values, measure: Measure) -> InputError:
    """Name what a row lacks for the form that it most nearly has."""
    if values.get("design") in ("paired", "one-sample") and values.first("events1", "pre_mean1"):
        return InputError(
            f"These numbers are of two separate groups, but the design is {values['design']}. For "
            "paired counts, give the paper's estimate with its interval.",
            "design",
        )
    if not begun:
        others = [form for form in forms if form.rebuilt and values.first(*form.needs[0])]
        if name := values.first(*(form.needs[0][0] for form in others), *ESTIMATES):
            label = FIELDS[name].short_label
            return LackingError(f"{label} does not lead to the {measure.noun}. {_ENTER}", name)
        return LackingError(f"No result is given. {_ENTER}", "estimate")

    def nearness(form: Form) -> tuple[float, bool]:
        return len(form.needs) - 1.5 * len(form.missing(values)), bool(form.signs)

    nearest = max(begun, key=nearness)
    slots = nearest.missing(values)
    *first, last = (FIELDS[slot[0]].short_label for slot in slots)
    names = f"{', '.join(first)} and {last} are" if first else f"{last} is"
    advice = f" The rest fits the form “{nearest.label.partition(',')[0]}”."
    if slots[0][0] == "se" and nearest is STANDARD_ERROR:
        advice = f" An interval{' or an exact p' * (measure.name in RATIOS)} would also do."
        advice += " An SD of the data is not the SE of the estimate." * ("sd" in values)
    return LackingError(f"{names} missing.{advice}", slots[0][0])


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
