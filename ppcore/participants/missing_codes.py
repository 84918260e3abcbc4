"""Tell codes for no answer, such as −99 or a labelled "Don't know", from scores."""

import re
from dataclasses import replace

import numpy as np

from ppcore.numerics import Array, Flags
from ppcore.participants.dataset import folded
from ppcore.participants.recipe import OpenQuestionError
from ppcore.participants.row_reader import RowReader

_NINES = [99, 999, 9999, 99999, 999999, 99.9, 99.99, 999.9, 999.99]
_OTHERS = [base - less for base in (99, 999, 9999) for less in (1, 2, 3)] + [
    digit * ones for digit in (5, 6, 7, 8) for ones in (11, 111, 1111)
]
_SHORT = [-9, -8, -7, -1]
_FEWEST = 10  # other values, before a gap beside a one-digit code means anything

_NO_ANSWER = re.compile(
    r"\b(do(es)?( no|n'?)t (know|apply|remember|recall)|can('?t|not) (say|choose|remember)|dk|n/?a"
    r"|refus(ed|al)|declined?|missing|skip(ped)?|unknown|inapplicable|iap|no (answer|response|data)"
    r"|not (applicable|asked|answered|stated|known|available|ascertained|recorded|reported)"
    r"|(prefer|rather) not|weiss (ich )?nicht|keine angabe|ne sai[st] pas|nsp|no sabe|no contesta"
    r"|weet (ik )?niet|não sabe|non so)\b"
)
_UNSURE = re.compile(r"\b(not sure|unsure|undecided|no opinion)\b")  # a score, in mid-scale


def question_the_codes(reader: RowReader) -> None:
    """Ask about values that are used as numbers and look like codes for no answer."""
    recipe, faults, codes = reader.recipe, [], []
    for name, values in reader.scores.items():
        column, is_outcome = reader.column(name), name in (*recipe.outcome, recipe.baseline)
        used = reader.kept & (column.codes >= 0)
        suspect = np.zeros(len(used), dtype=bool)
        if not used.any():
            continue
        if name != recipe.size and not (is_outcome and recipe.scale):
            suspect[used] = _stray_codes(values[used], recipe.family if is_outcome else "")
        if column.coded is not None:
            suspect |= used & column.holding(_labelled_no_answer(column.levels, column.coded))
        suspect &= ~reader.holding(name, recipe.real)
        for code in np.unique(column.codes[suspect]):
            rows = np.flatnonzero(suspect & (column.codes == code))
            number = f"is scored as {values[rows[0]]:g}, but " * (column.coded is not None)
            others = values[used & ~suspect]
            cause = f"{number}looks like a code for no answer."
            cause += f" It is in {len(rows):,} rows." if len(rows) > 1 else ""
            if len(others):
                cause += f" The other values run from {others.min():g} to {others.max():g}."
            faults.append(str(reader.fault(rows[0], name, cause)))
            codes.append(f"{name}={column.levels[code]}")
    if faults:
        raise OpenQuestionError(
            "\n".join(faults),
            "missing",
            {
                "No answer: treat as missing": replace(recipe, missing=(*recipe.missing, *codes)),
                "Real: use as typed": replace(recipe, real=(*recipe.real, *codes)),
            },
        )


def _labelled_no_answer(labels: list[str], values: Array) -> Flags:
    """Say which of a column's labelled values stand for no answer."""
    ends = (values == values.min()) | (values == values.max())
    return np.array(
        [
            bool(_NO_ANSWER.search(text) or (end and len(values) > 2 and _UNSURE.search(text)))
            for text, end in zip(map(folded, labels), ends, strict=True)
        ]
    )


def _stray_codes(values: Array, family: str) -> Flags:
    """Say which values are a customary code, and lie well apart from all that are not.

    `family` is the outcome's, or "" for a predictor. Counts have long tails, so only nines far
    beyond them are codes.
    """
    nines, others = np.isin(np.abs(values), _NINES), np.isin(np.abs(values), _OTHERS)
    short = np.isin(values, _SHORT)
    rest = values[~(nines | others | short)]
    if len(rest) < 3:
        return np.zeros(len(values), dtype=bool)
    low, high = rest.min(), rest.max()
    # A short code is often a real value, and then widens the range that the long ones must leave.
    span = high - min(low, values[short].min(initial=low))
    gap = np.maximum(low - values, values - high)
    stray = (nines | others) & (values < 0) & (low >= 0) & (gap > 20)
    if 2 * len(rest) >= len(values):
        counts = family == "poisson"
        stray |= nines & (gap > (span if counts else span / 2))
        stray |= others & (gap > 3 * span) & (not counts)
    if len(rest) < _FEWEST:
        return stray
    stray |= short & (low >= 0) & (gap >= 2)
    if family == "normal":
        stray |= _beyond_a_scale(values, ~(nines | others | stray))
    return stray


def _beyond_a_scale(values: Array, unexplained: Flags) -> Flags:
    """Find one-digit codes: ±8 or ±9 beside small values, or a negative among ratings from 1."""
    ends = np.isin(np.abs(values), (8, 9)) & unexplained
    rest, stray = values[unexplained & ~ends], np.zeros(len(values), dtype=bool)
    if len(rest) < max(_FEWEST, 2 * int(ends.sum())):
        return stray
    low, high, whole = rest.min(), rest.max(), not (rest % 1).any()
    stray |= (np.abs(values) == 9) & (np.maximum(low - values, values - high) >= high - low)
    if not whole or high > 7:
        return stray
    if low >= 0 and (high <= 5 or (len(rest) >= 30 and 8 not in values and ends.sum() > 1)):
        stray |= ends
    below = (values < 0) & unexplained
    if 0 not in rest and len(np.unique(values[below])) == 1 and 4 * int(below.sum()) < len(rest):
        stray |= below
    return stray
