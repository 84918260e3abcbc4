"""Read SPSS and Stata files, whose values and columns have labels."""

import io
import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from ppcore.errors import InputError
from ppcore.participants.dataset import Column, Dataset
from ppcore.reported.numbers import unambiguous

_STATA = re.compile(rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01")
_SPSS = b"$FL"


def is_labelled(data: bytes) -> bool:
    return data.startswith(_SPSS) or bool(_STATA.match(data))


def read_labelled(data: bytes, most_rows: Callable[[int, int], int]) -> Dataset:
    """Declared missing codes arrive as missing. `most_rows` checks a number of rows and columns."""
    import pyreadstat

    spss = data.startswith(_SPSS)
    read = pyreadstat.read_sav if spss else pyreadstat.read_dta
    try:
        _, about = read(io.BytesIO(data), metadataonly=True)
        width = about.number_columns or 1
        most = most_rows(about.number_rows or 0, width)
        table, about = read(io.BytesIO(data), row_limit=most + 1, disable_datetime_conversion=True)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeDecodeError) as error:
        raise InputError(f"The SPSS or Stata file cannot be read: {error}.") from None
    most_rows(len(table), width)
    if not len(table):
        raise InputError("The file has no rows.")
    return Dataset(
        {n: _column(table[n], about.variable_value_labels.get(n, {})) for n in table.columns},
        np.arange(1, len(table) + 1),
        wordings={name: text for name, text in about.column_names_to_labels.items() if text},
        weight=_weight_by(data, about.original_variable_types) if spss else "",
    )


def _column(cells: "pd.Series[Any]", labels: dict[Any, str]) -> Column:
    codes, values = pd.factorize(cells)
    if not pd.api.types.is_numeric_dtype(values.infer_objects()):
        return Column.of([labels.get(value, value).strip() for value in cells.fillna("")])
    levels = [labels.get(value) or unambiguous(value) for value in values.tolist()]
    if labels and len(levels) < 1000:
        levels = [
            f"{text} ({unambiguous(value)})" if levels.count(text) > 1 else text
            for text, value in zip(levels, values, strict=True)
        ]
    return Column(codes, levels, values.to_numpy(float) if labels else None)


def _weight_by(data: bytes, formats: dict[str, str | None]) -> str:
    """Return the WEIGHT BY variable, which pyreadstat does not pass on.

    The file's header gives its place among the 8-byte slots of a case, counting from 1. A string
    takes as many as it needs, and one of over 255 bytes is cut into pieces of 252 that take 32.
    """
    wanted = int.from_bytes(data[76:80], "little" if data[64] else "big")
    slot = 1
    for name, spec in formats.items():
        if slot == wanted:
            return name
        width = int(text[1]) if (text := re.fullmatch(r"A(\d+)", spec or "")) else 8
        pieces = (width - 1) // 252 if width > 255 else 0
        slot += 32 * pieces + (width - 252 * pieces + 7) // 8
    if wanted:
        raise InputError(
            "The SPSS file weights its cases by a variable that cannot be found. Turn Weight Cases "
            "off, save it again, and name the weights as its frequency column."
        )
    return ""
