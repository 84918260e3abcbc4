"""What a journal's forest plot says: its rows, headings and notes. `forest_layout` draws it."""

import math
from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from ppcore.chain import Chain
from ppcore.checks import subgroups
from ppcore.distributions.scales import LOG, LOGIT
from ppcore.distributions.summaries import Summary
from ppcore.errors import InputError
from ppcore.likelihoods import Curve
from ppcore.measures import Measure
from ppcore.reported.clusters import is_clustered
from ppcore.reported.converting import is_flipped
from ppcore.reported.fields import Values
from ui.publishing import WHAT_IF, Analysis, study_columns
from ui.publishing.model_text import classical_heterogeneity
from ui.publishing.study_columns import Column, Line
from ui.publishing.typesetting import one_line
from ui.text import structure
from ui.text.numbers import (
    Shown,
    counted,
    inflation_text,
    level_text,
    number,
    p_text,
    percent,
    shown,
    shown_alone,
)

MOST_STUDIES = 500
MOST_LETTERS = 300
NOT_RECORDED = "Not recorded"
_MARKS = {
    "*": "Scored the other way round, so its estimate is reversed.",
    "†": "Its uncertainty is a judgement, and not the study's own.",
    "‡": "Assigned in clusters, which its interval allows for.",
    "§": "Converted from another measure.",
}


class Options(NamedTuple):
    """`favours` words the two sides of the null, and `limits` are the ends of the axis."""

    cumulative: bool = False
    subgroups: str | None = None
    favours: tuple[str, str] | None = None
    limits: tuple[float, float] | None = None


class Kind(Enum):
    STUDY = auto()
    SO_FAR = auto()
    AVERAGE = auto()
    AS_REPORTED = auto()
    PREDICTION = auto()
    HEADING = auto()
    NOTE = auto()


class Row(NamedTuple):
    """`last` is the cell after the estimate: a weight, or τ. `share` sizes a study's square."""

    kind: Kind
    label: str
    shown: Shown | None = None
    last: str = ""
    data: Sequence[Line] = ()
    share: float = math.nan


class Forest(NamedTuple):
    """`blocks` are set apart from each other. `results` and `notes` go under the axis."""

    measure: Measure
    blocks: list[list[Row]]
    columns: list[Column]
    estimate_heading: str
    last_heading: str
    favours: tuple[str, str]
    limits: tuple[float, float] | None
    results: list[str]
    notes: str
    decimals: int

    @property
    def rows(self) -> list[Row]:
        return [row for block in self.blocks for row in block]

    @property
    def texts(self) -> list[str]:
        return [*(row.label for row in self.rows), *self.favours, *self.results, self.notes]

    def estimate(self, row: Row) -> str:
        if row.shown is None or math.isnan(row.shown.value):
            return "" if row.kind in (Kind.HEADING, Kind.NOTE) else "Not estimable"
        value, lower, upper = (self._printed(each) for each in row.shown[:3])
        if row.kind is Kind.PREDICTION:
            return f"[{lower}, {upper}]"
        if is_one_sided(row.shown):
            return f"at most {upper}" if row.shown.value == row.shown.lower else f"at least {lower}"
        return f"{value} [{lower}, {upper}]"

    def _printed(self, value: float) -> str:
        """Give a ratio or a proportion more decimals where it would print as its own limit."""
        room = {LOG: value, LOGIT: min(value, 1 - value)}.get(self.measure.scale, 0)
        needed = -math.floor(math.log10(room)) if 0 < room < 0.5 * 10**-self.decimals else 0
        return number(value, max(self.decimals, needed))


def is_one_sided(interval: Shown) -> bool:
    return interval.value in (interval.lower, interval.upper)


def why_no_forest(chain: Chain) -> str | None:
    if not len(chain):
        return "A forest plot needs at least one study."
    if len(chain) > MOST_STUDIES:
        return f"A forest plot holds up to {MOST_STUDIES} studies; this chain has {len(chain):,}."
    return None


def neutral_sides(analysis: Analysis) -> tuple[str, str]:
    """Word the sides of the null without saying which is good."""
    measure = analysis.chain.model.measure
    if not measure.compares:
        return "", ""
    positive = analysis.positive
    return f"Below {measure.null:g}", positive[:1].upper() + positive[
        1:
    ] or f"Above {measure.null:g}"


def forest(analysis: Analysis, options: Options | None = None) -> Forest:
    chain, options = analysis.chain, options or Options()
    _check(chain, options)
    measure, entries = chain.model.measure, [entry for entry, _ in analysis.converted]
    columns = [] if options.cumulative else study_columns.columns_for(entries, measure)
    rows, everyone = _Rows(analysis, columns, options.cumulative), range(len(chain))
    results = _heterogeneity(chain)
    if chain.prob_biased is not None and chain.effect:
        results.append(
            f"Chance of publication bias: {percent(chain.prob_biased)}, from the "
            f"{chain.model.rule.assumed_bias:.0%} assumed at the start."
        )
    if options.subgroups is None:
        blocks = [rows.studies(chain, everyone)]
    else:
        groups = subgroups.split(chain, options.subgroups)
        blocks = [rows.subgroup(options.subgroups, group) for group in groups]
        if test := subgroups.difference(groups):
            results.append(
                f"Classical test of subgroup differences: Q = {test.q:.2f}, df = {test.df}, "
                f"{p_text(test.p_value)}."
            )
    blocks.append(rows.pooled(chain, everyone, "Average") + rows.prediction())
    left, right = options.favours or neutral_sides(analysis)
    level = level_text(chain.level)
    return Forest(
        measure,
        blocks,
        columns,
        f"{'Average' if options.cumulative else 'Estimate'} [{level} "
        f"{'CrI' if options.cumulative else 'CI'}]",
        ("τ" if chain.tau else "") if options.cumulative else "Weight",
        (one_line(left), one_line(right)),
        options.limits,
        results,
        " ".join(_notes(analysis, options, rows.marks_used)),
        _decimals([row for block in blocks for row in block]),
    )


def _check(chain: Chain, options: Options) -> None:
    measure = chain.model.measure
    if reason := why_no_forest(chain):
        raise InputError(reason)
    if options.cumulative and not len(chain.counted):
        raise InputError("No study carries evidence yet, so nothing has accumulated.")
    if options.favours and not measure.compares:
        raise InputError(f"A {measure.noun} has no value of no effect, so no sides to name.")
    if any(len(side) > MOST_LETTERS for side in options.favours or ()):
        raise InputError(f"The wording of a side can have {MOST_LETTERS} characters.")
    if options.limits:
        (low, high), scale = options.limits, measure.scale
        least = 1e-30 if scale is LOG else max(scale.low, -1e30)
        if not least <= low < high - 1e-9 * abs(high) - 1e-30 or not high <= min(scale.high, 1e30):
            raise InputError(
                f"The axis must run from a lower to a higher {measure.noun}, each "
                f"{scale.range_in_words}; got {low:g} to {high:g}."
            )


class _Rows:
    """Makes the rows of a chain or a subgroup. `places` are its studies' in the whole chain."""

    def __init__(self, analysis: Analysis, columns: list[Column], cumulative: bool) -> None:
        self._whole, self._converted = analysis.chain, analysis.converted
        self._columns, self._cumulative = columns, cumulative
        self.marks_used: set[str] = set()

    def studies(self, chain: Chain, places: Sequence[int]) -> list[Row]:
        if not self._cumulative:
            return [self._study(place) for place in places]
        return [
            Row(
                Kind.SO_FAR,
                "+ " * (count > 0) + self._label(places[index]),
                self._shown(chain.effects[index]),
                _tau(chain.taus[index]),
            )
            for count, index in enumerate(chain.counted)
        ]

    def _study(self, place: int) -> Row:
        chain, share = self._whole, float(self._whole.shares[place])
        alone = shown_alone(chain.studies[place].likelihood, chain.model.measure, chain.level)
        data = study_columns.lines_of(self._converted[place][0], self._columns)
        return Row(Kind.STUDY, self._label(place), alone, _weight(share), data, share)

    def _label(self, place: int) -> str:
        """What qualifies a study comes first, where a long label cannot cut it off."""
        (entry, conversion), study = self._converted[place], self._whole.studies[place]
        results = [Values(cells) for cells in entry.results]
        applies = (
            any(map(is_flipped, results)),
            conversion.judged,
            any(map(is_clustered, results)),
            "converted from" in conversion.form,
        )
        marks = "".join(m for m, does in zip(_MARKS, applies, strict=True) if does)
        marks *= not self._cumulative
        self.marks_used |= set(marks)
        return one_line(f"{marks} {f'(× {study.weight:g})' * (study.weight < 1)} {study.label}")

    def pooled(self, chain: Chain, places: Sequence[int], name: str) -> list[Row]:
        if not len(chain.counted):
            return [Row(Kind.AVERAGE, name)]
        entries = [
            self._converted[place][0] for place in places if self._whole.studies[place].weight
        ]
        data = [study_columns.totals(entries, self._columns)]
        share = float(self._whole.shares[list(places)].sum())
        last = _tau(chain.tau) if self._cumulative else _weight(share)
        label = f"{name}, {chain.model.rule.label.lower()}" if chain.as_reported else name
        rows = [Row(Kind.AVERAGE, label, self._shown(chain.effect), last, data)]
        if reported := chain.as_reported:
            last = _tau(reported.tau) if self._cumulative else ""
            rows.append(
                Row(Kind.AS_REPORTED, f"{name}, as reported", self._shown(reported.effect), last)
            )
        return rows

    def prediction(self) -> list[Row]:
        chain = self._whole
        if not (chain.model.rule.effects_differ and len(chain.counted) and chain.next_prior):
            return []
        return [Row(Kind.PREDICTION, "Prediction interval", self._shown(chain.next_prior))]

    def subgroup(self, name: str, group: subgroups.Subgroup) -> list[Row]:
        return [
            Row(Kind.HEADING, one_line(f"{name}: {group.value or NOT_RECORDED}")),
            *self.studies(group.chain, group.places),
            *self.pooled(group.chain, group.places, "Subgroup"),
            *(Row(Kind.NOTE, text) for text in _heterogeneity(group.chain)),
        ]

    def _shown(self, summary: Summary | None) -> Shown | None:
        return shown(summary, self._whole.model) if summary else None


def _heterogeneity(chain: Chain) -> list[str]:
    """Give the chain's τ and the classical statistics. One study says nothing of either."""
    if not (classical := classical_heterogeneity(chain)):
        return []
    tau = f"τ = {Shown(*chain.tau[2:])}; " if chain.tau else ""
    return [f"Heterogeneity: {tau}{classical}."]


def _weight(share: float) -> str:
    return "–" if math.isnan(share) else f"{share:.1%}"


def _tau(tau: Summary | None) -> str:
    return Shown(*tau[2:]).parts()[0] if tau else ""


def _decimals(rows: Sequence[Row]) -> int:
    """Two, unless the units are so small that two would hide the intervals."""

    def typical_width(*kinds: Kind) -> float:
        widths = [
            row.shown.upper - row.shown.lower for row in rows if row.kind in kinds and row.shown
        ]
        return float(np.median([each for each in widths if 0 < each < 1e60] or [1]))

    finest = min(typical_width(Kind.STUDY, Kind.SO_FAR) / 5, typical_width(Kind.AVERAGE) / 2)
    return max(2, math.ceil(-math.log10(finest)))


def _notes(analysis: Analysis, options: Options, marks: set[str]) -> list[str]:
    chain = analysis.chain
    level, has_average = level_text(chain.level), bool(len(chain.counted) and chain.effect)
    notes = [WHAT_IF] * analysis.is_what_if
    notes.append(f"{chain.model.rule.label} rule.")
    if chain.model.moderators:
        notes.append(f"Averages are at {structure.moderators_at(chain.model)}.")
    if chain.cluster_share:
        notes.append(f"Studies are clustered by {chain.model.cluster_by}.")
    if options.cumulative:
        notes.append(
            f"Each row is the average after adding that study: its posterior median and {level} "
            "credible interval (CrI)."
        )
        if passed_over := len(chain) - len(chain.counted):
            notes.append(f"Left out for carrying no evidence: {counted(passed_over)}.")
    else:
        exact = any(isinstance(s.likelihood, Curve) and s.counts for s in chain.studies)
        how = ", from its exact likelihood where one was used" * exact
        notes.append(f"CI: each study's confidence interval{how}.")
        if has_average:
            notes.append(
                f"Diamonds: posterior median and {level} credible interval. Weight: share of the "
                "average" + " (black diamond)" * bool(chain.as_reported) + "."
            )
            if (rest := 1 - chain.shares.sum()) >= 0.0005:
                notes.append(f"The starting prior has the other {rest:.1%}.")
    if len(chain.counted) and chain.as_reported:
        notes.append("As reported (white): random effects, taking every study at face value.")
    if has_average and chain.model.rule.effects_differ and chain.next_prior:
        inflated = f", inflated ({inflation_text(chain.next_inflation)})"
        notes.append(
            f"Prediction interval: {level}, for the true effect in a new study"
            f"{inflated * (chain.next_inflation > 1)}."
        )
    if chain.order_matters:
        notes.append("Inflation makes earlier studies count for less.")
    if options.subgroups is not None:
        notes.append("Each subgroup is analysed by itself.")
    if any(study.weight < 1 for study in chain.studies if study.counts or not options.cumulative):
        notes.append("(× w): discounted, with its likelihood raised to the power w.")
    return notes + [f"{mark}\u00a0{meaning}" for mark, meaning in _MARKS.items() if mark in marks]
