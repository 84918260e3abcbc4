"""How wide a table's columns are on paper."""

from collections.abc import Mapping, Sequence

# In letters.
_PAGE, _PADDING = 120, 4
_SHORT, _LONG, _LONGEST = 16, 24, 72


def column_shares(rows: Sequence[Mapping[str, str]]) -> list[float]:
    """Share out the page's width. Short columns come first, so no long cell can squeeze them."""
    needs = []
    for name in rows[0]:
        lengths = [len(row[name]) for row in rows]
        usual = min(sum(lengths) / len(lengths), _LONGEST)
        needs.append(_PADDING + max(min(max(lengths), _LONG), usual, *map(len, name.split())))
    long = sum(need for need in needs if need > _SHORT)
    left = max(_PAGE - (sum(needs) - long), _SHORT)
    widths = [need * left / long if need > _SHORT else need for need in needs]
    return [width / sum(widths) for width in widths]
