"""Slips that show only in a table as a whole."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ppcore.distributions.scales import IDENTITY, LOG, LOGIT
from ppcore.measures import Measure
from ppcore.reported import forms
from ppcore.reported.clusters import CLUSTER_FIELDS
from ppcore.reported.conversion import Conversion
from ppcore.reported.slips import is_computed, scale_doubt
from ppcore.tables.options import BY_ROW
from ppcore.tables.rows import Row


class Doubt(NamedTuple):
    """`asks` names the answers that settle it. Unless it is `grave`, the table is still read."""

    row: Row
    field: str
    cause: str
    asks: tuple[str, ...]
    grave: bool = True


def about_the_scale(read: Sequence[tuple[Row, Conversion]], measure: Measure) -> Doubt | None:
    """An `estimate` is read as analysed beside an SE, but as printed beside an interval."""
    if measure.scale is IDENTITY:
        return None
    unstated = [
        (row, result)
        for row, result in read
        if "estimate" in row.values
        and result.form.startswith(("estimate with", "judged"))
        and not row.values.keys() & {"estimate_scale", "convert_from", "result"}
        and not is_computed(row.values)
    ]
    analysed = [pair for pair in unstated if pair[1].form == forms.STANDARD_ERROR.label]
    printed = [row for row, result in unstated if result.form != forms.STANDARD_ERROR.label]
    if analysed and printed:
        cause = (
            f"This column would be read on two scales: as the {measure.analysis_noun} beside an SE "
            f"(row {analysed[0][0].number}), and as the {measure.noun} itself without one (row "
            f"{printed[0].number}). Say which it holds."
        )
        return Doubt(analysed[0][0], "estimate", cause, ("estimate_scale", BY_ROW))
    analysed = [
        (row, result)
        for row, result in analysed
        if "lower" not in row.values and "estimate_scale" not in row.implied
    ]
    rows = [row for row, _ in analysed]
    estimates = [float(row.values["estimate"]) for row in rows]
    if not rows or not all(map(measure.scale.holds, estimates)):
        return None
    grave = False
    if measure.scale is LOGIT:  # as proportions, they would be of ten people or more
        pairs = zip(estimates, (result.normal.se for _, result in analysed), strict=True)
        grave = all(10 * se**2 <= p * (1 - p) for p, se in pairs)
    elif measure.scale is LOG and measure.compares:  # as logarithms, all would be large effects
        grave = len(rows) >= 3 and min(estimates) >= 0.4 and max(estimates) >= 0.8
    cause = scale_doubt(rows[0].values["estimate"], measure)
    return Doubt(rows[0], "estimate", cause, ("estimate_scale",), grave)


def ignores_clusters(row: Row, result: Conversion) -> bool:
    """Say whether a trial that is described as clustered is rebuilt as if it were not."""
    described = any(
        "design" in name.casefold() and re.search(r"(?i)(?<!non.)cluster", text)
        for name, text in row.characteristics.items()
    )
    allowed_for = result.form.startswith("estimate") or row.values.keys() & {*CLUSTER_FIELDS}
    return described and not allowed_for


def about_the_weights(rows: Sequence[Row]) -> Doubt | None:
    """A forest plot's shares, or inverse variances, must not discount the studies unasked."""
    weighted = [row for row in rows if "weight" in row.values]
    weights = [float(row.values["weight"]) for row in weighted]
    if len(weights) < 2:
        return None
    if max(weights) < 1 and abs(sum(weights) - 1) < 0.015:
        cause = "The weights sum to 1. Say whether they are a forest plot's shares or discounts."
    elif sum(weight > 1 for weight in weights) > 1 or abs(sum(weights) - 100) < 1.5 < max(weights):
        cause = (
            "These weights are above 1, so they are no discounts. If they are a forest plot's "
            "shares, set them aside: each study is weighted by its SE."
        )
    else:
        return None
    return Doubt(weighted[0], "weight", cause, ("weights",))
