"""Make the entry for a row, and join the entries of one sample."""

import json
import re
from dataclasses import replace
from typing import Any

from ppcore.errors import InputError
from ppcore.reported.entries import Entry, typed_result
from ppcore.reported.fields import Values
from ppcore.reported.numbers import is_blank
from ppcore.reported.text import expanded
from ppcore.tables.arm_rows import together
from ppcore.tables.columns import Columns
from ppcore.tables.rows import Row, result_cells


def entry_of(row: Row, columns: Columns, exact: bool) -> Entry:
    values = Values(row.values)
    year = re.sub(r"^([12])[,.'’\s](\d{3})$", r"\1\2", values.get("year", ""))  # formatted as 2,017
    if not is_blank(year) and not re.fullmatch(r"\d{4}([.,]\d+|[a-z])?", year):
        raise values.refuse("year", "four digits")
    label = values.get("study", "")
    if "author" in values:
        cited = f"{values['author']} {'' if is_blank(year) else year}".strip()
        label = f"{cited} ({label})" if label else cited
    if values.get("likelihood", "exact") not in ("exact", "normal"):
        raise values.refuse("likelihood", "exact or normal")
    optional: dict[str, Any] = {
        name: values.number(name)
        for name in ("weight", "inflation", "sample_correlation")
        if name in values
    }
    return Entry(
        label or f"Row {row.number}",
        _results(row, columns),
        year=None if is_blank(year) else int(year[:4]),
        source=values.get("source", ""),
        notes=values.get("notes", ""),
        tags=split_tags(values.get("tags", "")),
        exact=exact and values.get("likelihood") != "normal",
        characteristics=row.characteristics,
        publication=values.get("publication", ""),
        **optional,
    )


def _results(row: Row, columns: Columns) -> tuple[dict[str, str], ...]:
    if "parts" in row.values:
        try:
            return tuple(typed_result(part) for part in json.loads(row.values["parts"]))
        except (ValueError, TypeError, AttributeError, RecursionError):
            raise Values(row.values).refuse("parts", "left as it was exported") from None
    cells = expanded(result_cells(row))
    if cells.keys() & {"lower", "lower1"}:
        own = [row.places[name][1] for name in row.values if name in row.places]
        if level := columns.level_in(own):
            cells.setdefault("level", level)
    if columns.paired and "mean1" in cells:
        cells.setdefault("design", "paired")
    return (cells,)


def split_tags(text: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(tag.strip() for tag in re.split("[,;]", text) if tag.strip()))


def merged(parts: list[Entry]) -> Entry:
    """Join the rows of one sample. What is said of the study may be said on any of them."""
    entry = replace(parts[0], results=tuple(cells for part in parts for cells in part.results))
    unstated = {"sample_correlation": None, "inflation": None, "weight": 1.0, "publication": ""}
    for name, unset in unstated.items():
        stated = {getattr(part, name) for part in parts} - {unset}
        if len(stated) > 1:
            raise InputError("The rows of one sample must agree on this.", name)
        entry = replace(entry, **{name: stated.pop()}) if stated else entry
    return replace(
        entry,
        notes="\n".join(dict.fromkeys(part.notes for part in parts if part.notes)),
        source="; ".join(dict.fromkeys(part.source for part in parts if part.source)),
        tags=tuple(dict.fromkeys(tag for part in parts for tag in part.tags)),
        exact=all(part.exact for part in parts),
        characteristics=together(part.characteristics for part in parts),
    )
