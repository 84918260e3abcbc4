"""Find the rows that pool other rows, by their labels and by their numbers."""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import accumulate

from ppcore.errors import InputError
from ppcore.likelihoods import Estimate
from ppcore.reported.conversion import Conversion
from ppcore.reported.entries import Entry
from ppcore.tables.rows import Row

type Read = tuple[Row, Entry, Conversion]

_POOLING = (
    r"(sub ?|grand )?totals?|overall|pooled|[rfec]e model|(random|fixed|common|equal) effects?"
)
# Labels are compared as their words, without numbers and without what is in brackets.
_AT_EITHER_END = re.compile(rf"({_POOLING})\b.*|.*\b({_POOLING})")
_SUMMARY_WORD = re.compile(
    rf"\b({_POOLING}|summary|combined|sum|mean|average|fixed|random|all|meta ?analy\w+|gesamt"
    r"|d l|m h|i v|mantel haenszel|dersimonian( and)? laird|inverse variance|prediction)\b"
)
_OTHER_WORD = re.compile(
    r"\b(stud(y|ies)|trials?|rcts?|cohorts?|sites?|samples?|participants|patients|data|included"
    r"|effects?|size|estimates?|results?|model|analysis|weighted|interval|ci|of|the|across|for"
    r"|or|rr|hr|rd|s?md|wmd|es|odds|risk|hazard|ratio|difference|peto|iv|mh|dl|reml|n|k)\b"
)
_SURNAME_OR_TRIAL = re.compile(r"(overall|total)( (?!effect|estimate|pooled)\w+)*")
_YEAR = re.compile(r"(?<![\d=])(?<!= )(19|20)\d\d(?!\d)")
_COUNTS = ("events", "n", "nonevents", "exposure")
_ADVICE = (
    "and would count them twice. Remove the row or, if it is a study, rename it by its author and "
    "year."
)


def refuse_by_name(row: Row, entry: Entry) -> None:
    """Overall is also a surname, and TOTAL a trial, so a year makes either a study."""
    name = entry.label if row.values.keys() & {"study", "author"} else ""
    name = name or row.characteristics.get("Model", "")
    plain = " ".join(re.findall(r"[^\W\d_]+", re.sub(r"\(.*\)|\[.*\]", " ", name).casefold()))
    rest, pooling = _SUMMARY_WORD.subn(" ", plain)
    summary = pooling and not _OTHER_WORD.sub("", rest).strip()
    if _is_dated(entry):
        summary = summary and not _SURNAME_OR_TRIAL.fullmatch(plain) and plain != "all"
    else:
        summary = summary or bool(_AT_EITHER_END.fullmatch(plain))
    if summary:
        raise InputError(f"'{name}' looks like a summary of the other rows, {_ADVICE}", "study")


def among(read: Sequence[Read]) -> dict[int, str]:
    """Return the place of each row whose numbers pool those of others, with the cause."""
    possible = {place for place, (_, entry, _) in enumerate(read) if _could_pool(entry)}
    if len(read) < 3 or not possible:
        return {}
    found = {
        place: f"Its counts are the sums of rows {read[a][0].number} to {read[b][0].number}"
        for place, a, b in _subtotals(read)
        if place in possible
    }
    rest = {place: each for place, each in enumerate(read) if place not in found}
    if len(rest) > 2:
        found |= {place: cause for place, cause in _totals(rest) if place in possible}
    return {
        place: f"{cause}, so it looks like their summary, {_ADVICE}"
        for place, cause in found.items()
    }


def _is_dated(entry: Entry) -> bool:
    return bool(entry.year or _YEAR.search(entry.label))


def _could_pool(entry: Entry) -> bool:
    return not _is_dated(entry) or bool(_SUMMARY_WORD.search(entry.label.casefold()))


def _counts(row: Row, sides: Sequence[str] = ("", "1", "2")) -> tuple[float, ...]:
    return tuple(float(row.values.get(name + side, 0)) for name in _COUNTS for side in sides)


def _plus(first: Sequence[float], second: Sequence[float], sign: int = 1) -> tuple[float, ...]:
    return tuple(round(a + sign * b, 6) for a, b in zip(first, second, strict=True))


def _subtotals(read: Sequence[Read]) -> Iterator[tuple[int, int, int]]:
    """Find two groups' counts that sum the rows just above or below, with the ends of those."""
    counts = [_counts(row, "12") for row, _, _ in read]
    running = list(accumulate(counts, _plus, initial=(0.0,) * len(counts[0])))
    reached = {total: place for place, total in enumerate(running)}
    for place, ((row, _, _), own) in enumerate(zip(read, counts, strict=True)):
        # Among many numbered studies, or with few events, a sum can come about by chance.
        if sum(own[:2]) < 10 or re.search(r"\d", row.values.get("study", "")):
            continue
        if (start := reached.get(_plus(running[place], own, -1), place)) < place - 1:
            yield place, start, place - 1
        elif (end := reached.get(_plus(running[place + 1], own), place)) > place + 2:
            yield place, place + 1, end - 1


def _totals(read: dict[int, Read]) -> Iterator[tuple[int, str]]:
    """Find a first or last row that sums all the others, or is their pooled estimate."""
    for place in (max(read), min(read)):
        row, _, result = read[place]
        others = [each for other, each in read.items() if other != place]
        sums = [sum(each) for each in zip(*(_counts(other) for other, _, _ in others), strict=True)]
        summed = any(sums) and not any(_plus(_counts(row), sums, -1))
        normals = [each.normal for _, _, each in others]
        if summed and sum(sums[:3]) >= 5:
            yield place, "Its counts are the sums of the other rows"
        elif (summed or not any(_counts(row))) and any(
            _agree(result.normal, pooled, 0.2 if summed else 0.03) for pooled in _pooled(normals)
        ):
            yield place, "Its result is what the other rows give when they are pooled"


def _pooled(normals: Sequence[Estimate]) -> Iterator[Estimate]:
    """Give the common effect, then that of DerSimonian and Laird, as forest plots print them."""
    tau2 = 0.0
    for _ in range(2):
        weights = [1 / (each.se**2 + tau2) for each in normals]
        if not (total := sum(weights)):
            return
        pairs = list(zip(weights, normals, strict=True))
        mean = sum(weight * each.estimate for weight, each in pairs) / total
        yield Estimate(mean, 1 / math.sqrt(total))
        excess = (
            sum(weight * (each.estimate - mean) ** 2 for weight, each in pairs) - len(pairs) + 1
        )
        if excess <= 0 or (spread := total - sum(weight**2 for weight in weights) / total) <= 0:
            return
        tau2 = excess / spread


def _agree(own: Estimate, pooled: Estimate, slack: float) -> bool:
    gaps = abs(own.estimate - pooled.estimate) / 2, abs(own.se - pooled.se)
    return max(gaps) < slack * pooled.se
