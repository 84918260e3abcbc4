"""Word what was done with a table's rows, once for all the rows it was done to."""

from collections.abc import Sequence

_MOST_NAMED = 8


class Notes:
    def __init__(self, general: Sequence[str] = ()) -> None:
        self._rows: dict[str, list[int]] = {text: [] for text in general}

    def add(self, text: str, *rows: int) -> None:
        self._rows.setdefault(text, []).extend(rows)

    def as_text(self) -> list[str]:
        return [f"{_named(rows)}: {text}" if rows else text for text, rows in self._rows.items()]


def _named(rows: Sequence[int]) -> str:
    rows = sorted(set(rows))
    more = f" and {len(rows) - _MOST_NAMED:,} more" if len(rows) > _MOST_NAMED else ""
    return f"Row{'s' * (len(rows) > 1)} {', '.join(map(str, rows[:_MOST_NAMED]))}{more}"
