"""Several treatment arms that share a control, as one result."""

from collections.abc import Sequence
from dataclasses import replace

from ppcore.errors import InputError
from ppcore.measures import Measure
from ppcore.reported import events, forms, means
from ppcore.reported.clusters import CLUSTER_FIELDS, is_clustered, widened
from ppcore.reported.conversion import Conversion
from ppcore.reported.converting import finished, flipped, is_flipped, with_the_rest_set_aside
from ppcore.reported.fields import FIELDS, Cells, Values

_COMBINE = {
    forms.MEANS.label: means.from_arms,
    forms.MEDIANS.label: means.from_arms,
    forms.PRE_AND_POST.label: means.from_gains_of_arms,
    forms.TWO_BY_TWO.label: events.from_arms,
    forms.RATES.label: events.from_rates_of_arms,
}
_CONTROL = [name for name, field in FIELDS.items() if field.label.startswith("Control ")]


def sharing_a_control(
    results: Sequence[Cells], alone: Sequence[Conversion], measure: Measure, exact: bool
) -> Conversion:
    """Combine the arms and count the control once. `alone` has each arm's own conversion."""
    arms = [Values(cells) for cells in results]
    if len(set(map(is_flipped, arms))) > 1:
        raise InputError("Arms that share a control must all be flipped, or none.", "flip")
    controls = {tuple(float(arm.get(name, "inf")) for name in _CONTROL) for arm in arms}
    ways = {_COMBINE.get(each.form) for each in alone}
    if len(controls) > 1 or len(ways) > 1 or (combine := ways.pop()) is None:
        reported = any(each.alternative and each.form not in _COMBINE for each in alone)
        raise InputError(
            "These results come from one sample, so say how strongly they correlate (0 to 1). "
            "Arms that share a control need none, if each repeats the control's numbers"
            + (" and prefers the rebuilt result." if reported else "."),
            "sample_correlation",
        )
    estimated = ", estimated" * any(each.form == forms.MEDIANS.label for each in alone)
    label = f"{len(arms)} arms sharing a control{estimated}"
    result = finished(combine(arms, measure), label, exact)
    if any(map(is_clustered, arms)) and arms[0].get("cluster_adjusted") != "yes":
        if len({tuple(map(arm.get, CLUSTER_FIELDS[:3])) for arm in arms}) > 1:
            raise InputError("Arms that share a control need one ICC and cluster size.", "icc")
        result = widened(result, arms[0])
    for arm in arms[1:]:
        arm.read |= arms[0].read & {*_CONTROL, *CLUSTER_FIELDS}
    step = f"{len(arms)} arms of different people are combined, and the control counts once."
    result = replace(result, steps=(step, *result.steps), remarks=(step, *result.remarks))
    result = with_the_rest_set_aside(result, arms)
    return flipped(result, measure) if is_flipped(arms[0]) else result
