"""How wide a table's columns are on paper."""

from collections.abc import Mapping, Sequence

import numpy as np

_LONGEST_WHOLE = 24  # letters. A longer cell is expected to wrap


def column_shares(rows: Sequence[Mapping[str, str]]) -> list[float]:
    """Share out the page's width, so that no long cell can squeeze the other columns."""
    needs = []
    for name in rows[0]:
        lengths = [len(row[name]) for row in rows]
        whole = max(min(max(lengths), _LONGEST_WHOLE), *map(len, name.split()))
        needs.append(3 + max(whole, min(float(np.mean(lengths)), 3 * _LONGEST_WHOLE)))
    return [need / sum(needs) for need in needs]
