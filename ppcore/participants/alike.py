"""Units whose rows are all the same have the same posterior, so one can stand for the others."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ppcore.numerics import Array, Indices
from ppcore.participants.design import Design


class Merged(NamedTuple):
    """`copies` counts each unit of the smaller `design`. `rows` maps the whole design's to its."""

    design: Design
    copies: Array
    rows: Indices


def merged(design: Design, group: int) -> Merged:
    """Keep one of each kind of unit in `design.varying[group]`."""
    units = design.varying[group].units
    others = [each.units for place, each in enumerate(design.varying) if place != group]
    slopes = [each.columns for each in design.varying]
    table = np.column_stack([*others, *slopes, design.columns, design.outcome, design.size])
    order, lengths = np.lexsort([*table.T, units]), np.bincount(units)
    starts, firsts = np.cumsum(lengths) - lengths, dict[bytes, int]()
    own_rows = np.split(table[order], starts[1:])
    stand_in = np.array([firsts.setdefault(own.tobytes(), k) for k, own in enumerate(own_rows)])
    _, kinds, copies = np.unique(stand_in, return_inverse=True, return_counts=True)

    kept, twins = stand_in[units] == units, np.empty(len(units), dtype=np.intp)
    twins[order] = order[np.arange(len(units)) + (starts[stand_in] - starts)[units[order]]]
    varying = [
        each._replace(
            units=(kinds[units] if k == group else each.units)[kept], columns=each.columns[kept]
        )
        for k, each in enumerate(design.varying)
    ]
    smaller = replace(
        design,
        outcome=design.outcome[kept],
        size=design.size[kept],
        columns=design.columns[kept],
        cells=design.cells[kept],
        varying=tuple(varying),
    )
    return Merged(smaller, copies.astype(float), (np.cumsum(kept) - 1)[twins])
