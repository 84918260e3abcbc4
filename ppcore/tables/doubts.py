"""Slips that show only in a table as a whole."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ppcore.distributions.scales import IDENTITY
from ppcore.measures import Measure
from ppcore.reported import forms
from ppcore.reported.clusters import CLUSTER_FIELDS
from ppcore.reported.conversion import Conversion
from ppcore.reported.slips import is_computed, scale_doubt
from ppcore.tables.options import BY_ROW
from ppcore.tables.rows import Row


class Doubt(NamedTuple):
    """`asks` names the answers that settle it."""

    row: Row
    field: str
    cause: str
    asks: tuple[str, ...]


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
    rows = [
        row
        for row, _ in analysed
        if "lower" not in row.values and "estimate_scale" not in row.implied
    ]
    if not rows or not all(measure.scale.holds(float(row.values["estimate"])) for row in rows):
        return None  # a negative value, say, can only be a logarithm
    cause = scale_doubt(rows[0].values["estimate"], measure)
    return Doubt(rows[0], "estimate", cause, ("estimate_scale",))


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
