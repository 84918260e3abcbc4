"""Read a dataset's columns as a recipe says, keeping track of the rows that are dropped."""

import operator
from dataclasses import replace

import numpy as np
import pandas as pd

from ppcore.errors import Fault, InputError, TableError
from ppcore.numerics import Array, Flags, Indices
from ppcore.participants.dataset import FILE, Column, Dataset
from ppcore.participants.names import has_word, names_people
from ppcore.participants.recipe import Factor, Filter, Recipe
from ppcore.participants.rows import Predictor
from ppcore.reported.numbers import AmbiguousNumberError, convention_of, plain_number
from ppcore.tables.workbooks import failure_in

MAX_LEVELS = 60  # of a covariate
MAX_CASES = 1_000_000
_MOST_FAULTS = 50
_ORDER = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}


class RowReader:
    def __init__(self, dataset: Dataset, recipe: Recipe) -> None:
        self.dataset, self.recipe = dataset, recipe
        self.kept = np.ones(len(dataset.lines), dtype=bool)
        self.dropped: dict[str, Indices] = {}
        self.doubts = list(dataset.notes)
        self.scores: dict[str, Array] = {}  # each column that was read as numbers
        self.matched: set[str] = set()  # the missing codes and real values that some row holds
        self._columns: dict[str, Column] = {}
        cells = (
            text
            for each in dataset.columns.values()
            if each.is_numeric
            for text in each.levels[:300]
        )
        self.convention = convention_of(cells, recipe.decimal)

    def drop(self, rows: Flags, reason: str) -> None:
        if len(places := np.flatnonzero(rows & self.kept)):
            self.dropped[reason] = np.append(self.dropped.get(reason, places[:0]), places)
            self.kept &= ~rows

    def refuse(self, rows: Flags, name: str, cause: str, option: str | None = None) -> None:
        places = np.flatnonzero(rows & self.kept)[:_MOST_FAULTS]
        if faults := [self.fault(row, name, cause) for row in places]:
            raise TableError(faults, option)

    def fault(self, row: int, name: str, cause: str) -> Fault:
        column = self.dataset.column(name)
        text, file = column.levels[column.codes[row]], self.dataset.file_of(row)
        cause = failure_in(text) or f"'{text[:40]}' {cause}"
        return Fault(int(self.dataset.lines[row]), name, cause + (f" (In {file}.)" if file else ""))

    def holding(self, name: str, listed: tuple[str, ...]) -> Flags:
        """Say which rows of a column hold a listed value: VALUE, or COLUMN=VALUE for one column."""
        column, rows = self.dataset.column(name), np.zeros(len(self.kept), dtype=bool)
        identifies = name in (self.recipe.participant, self.recipe.item, self.recipe.by)
        for text in listed:
            splits = [(text[:at], text[at + 1 :]) for at, sign in enumerate(text) if sign == "="]
            only, value = next(((c, v) for c, v in splits if self.dataset.name_of(c)), ("", text))
            applies = self.dataset.column(only) is column if only else not identifies
            if applies and (hits := column.matching(value)).any():
                self.matched.add(text)
                rows |= hits
        return rows

    def column(self, name: str) -> Column:
        """Return a column with the recipe's missing codes as missing."""
        if name not in self._columns:
            column = self.dataset.column(name)
            codes = np.where(self.holding(name, self.recipe.missing), -1, column.codes)
            self._columns[name] = column = replace(column, codes=codes)
            failed = [level[:1] == "#" and bool(failure_in(level)) for level in column.levels]
            self.refuse(column.holding(failed), name, "has no value.")
        return self._columns[name]

    def codes(self, name: str) -> Indices:
        codes = self.column(name).codes
        self.drop(codes < 0, f"'{name}' is missing")
        return codes

    def numbers(self, name: str, whole: bool = False) -> Array:
        """Return a column as numbers, with NaN where it is missing."""
        self.scores[name] = self._numbers(name, whole)
        return self.scores[name]

    def _numbers(self, name: str, whole: bool) -> Array:
        column = self.column(name)
        if column.coded is not None:
            return np.append(column.coded, np.nan)[column.codes]
        values = np.full(len(column.levels) + 1, np.nan)
        if self.convention.decimal != ",":
            values[:-1] = pd.to_numeric(pd.Series(column.levels, dtype=object), errors="coerce")
        ambiguous = np.zeros(len(values), dtype=bool)
        for place in np.flatnonzero(np.isnan(values[:-1])):
            text = column.levels[place]
            try:
                number = {"true": "1", "false": "0"}.get(text.lower())
                values[place] = float(number or plain_number(text, self.convention, whole))
            except InputError as error:
                ambiguous[place] = isinstance(error, AmbiguousNumberError)
        self.refuse(
            ambiguous[column.codes],
            name,
            "could hold a decimal mark or a thousands separator.",
            "decimal",
        )
        self.refuse(
            ~(np.abs(values[column.codes]) < 1e30) & (column.codes >= 0),
            name,
            "is not a number. If it stands for no answer, list it as a missing code.",
        )
        return values[column.codes]

    def required(self, name: str, whole: bool = False) -> Array:
        self.codes(name)
        return self.numbers(name, whole)

    def picks_people(self, wanted: Filter) -> bool:
        """Say whether a filter is on a column that identifies someone."""
        name, column = wanted.column, self.dataset.column(wanted.column)
        person = self.recipe.participant and self.dataset.column(self.recipe.participant)
        if names_people(name) or name == FILE or column is person:
            return True
        if wanted.comparison in _ORDER or (column.is_numeric and not column.is_whole):
            return False
        people = len(person.levels) if person else len(column.codes)
        one_each = len(column.levels) > 20 and 0.9 * people <= len(column.levels) <= people
        return one_each or has_word(name, "email mail ip ipaddress phone surname")

    def passes(self, wanted: Filter) -> Flags:
        if wanted.comparison in _ORDER:
            limit = float(plain_number(wanted.values[0], self.convention))
            return _ORDER[wanted.comparison](self.numbers(wanted.column), limit)
        for value in wanted.values:
            if not self.column(wanted.column).matching(value).any():
                absent = f"The filter names '{value}', which is not in '{wanted.column}'."
                if self.picks_people(wanted):
                    raise InputError(absent, "filter")
                self.doubts.append(absent)
        return self.column(wanted.column).matching(*wanted.values) == (wanted.comparison == "=")

    def factor(self, factor: Factor) -> Predictor:
        name, column = factor.column, self.column(factor.column)
        codes = self.codes(name)
        present = [column.levels[code] for code in np.unique(codes[self.kept])[:200]]
        listed = ", ".join(present[:12]) or "none"
        if factor.treatment and not factor.control:
            others = np.unique(codes[self.kept & ~column.matching(factor.treatment)])
            if len(others) == 1:
                factor = factor._replace(control=column.levels[others[0]])
        if not (factor.control or factor.treatment):
            if sorted(present) == ["0", "1"]:
                return Predictor(name, self.numbers(name), ("0", "1"))
            if len(present) > 2 and (column.is_numeric or column.coded is not None):
                return Predictor(name, self.numbers(name))
        if not factor.control:
            raise InputError(f"Say which level of '{name}' is the control: {listed}.", "control")
        control = column.matching(factor.control)
        treated = column.matching(factor.treatment) if factor.treatment else ~control
        for level, rows in (
            (factor.control, control),
            (factor.treatment or "besides the control", treated),
        ):
            if not (rows & self.kept).any():
                raise InputError(
                    f"'{name}' has no level {level}. Its levels are: {listed}.", "control"
                )
        if len(np.unique(codes[treated & self.kept])) > 1 or (control & treated).any():
            raise InputError(
                f"Say which one level of '{name}' is the treatment: {listed}.", "treatment"
            )
        self.drop(~(control | treated), f"'{name}' is neither the control nor the treatment")
        first, second = (column.levels[codes[rows & self.kept][0]] for rows in (control, treated))
        return Predictor(name, treated.astype(float), (first, second))

    def covariate(self, name: str) -> Predictor:
        column = self.column(name)
        if column.is_numeric or (column.coded is not None and len(column.levels) > 12):
            return Predictor(name, self.required(name))
        codes = self.codes(name)
        used = np.unique(codes[self.kept])
        if len(used) > MAX_LEVELS:
            raise InputError(
                f"The covariate '{name}' has {len(used):,} levels; the limit is {MAX_LEVELS}."
            )
        levels = tuple(column.levels[code] for code in used)
        return Predictor(name, np.searchsorted(used, codes).astype(float), levels)

    def size(self) -> Array:
        if not (name := self.recipe.size):
            return np.ones(len(self.kept))
        binomial = self.recipe.family == "binomial"
        size = self.required(name, binomial)
        self.refuse(
            (size < 0) | (binomial & (size % 1 > 0)),
            name,
            "is not a possible number of trials." if binomial else "is negative.",
        )
        self.drop(size == 0, f"'{name}' is 0")
        return size

    def frequencies(self) -> Indices:
        """Return how many cases each row stands for."""
        if not (name := self.recipe.frequency):
            return np.ones(len(self.kept), dtype=np.intp)
        self.codes(name)
        whole = self.column(name).is_whole
        counts = self._numbers(name, whole)
        self.refuse(counts < 0, name, "is not a possible number of cases.")
        self.refuse(
            counts % 1 > 0,
            name,
            "is not a whole number of cases. These models cannot use sampling weights.",
            "unweighted",
        )
        self.drop(counts == 0, f"'{name}' is 0")
        if (total := counts[self.kept].sum()) > MAX_CASES:
            raise InputError(
                f"'{name}' adds up to {total:,.0f} cases; the limit is {MAX_CASES:,}.", "unweighted"
            )
        return np.where(self.kept, counts, 0).astype(np.intp)

    def outcome(self, names: tuple[str, ...], size: Array) -> Array:
        recipe, name = self.recipe, names[0]
        if recipe.family == "normal":
            return self._score(names)
        if recipe.success:
            self.codes(name)
            hits = self.column(name).matching(recipe.success)
            if not hits.any() or len(np.unique(self.column(name).codes[self.kept & ~hits])) > 1:
                levels = ", ".join(self.column(name).levels[:12])
                raise InputError(
                    f"'{name}' must hold '{recipe.success}' and one other value; it has: {levels}.",
                    "success",
                )
            return hits.astype(float)
        column = self.column(name)
        if (
            recipe.family == "binomial"
            and not column.is_numeric
            and not recipe.size
            and (column.codes >= 0).any()
            and not column.matching("true", "false").any()
        ):
            raise InputError(
                f"Say which value of '{name}' counts as a success: "
                f"{', '.join(column.levels[:12])}.",
                "success",
            )
        counts = self.required(name, whole=True)
        self.refuse((counts < 0) | (counts % 1 > 0), name, "is not a count.")
        if recipe.family == "binomial":
            self.refuse(
                counts > size,
                name,
                "is more than the trials."
                if recipe.size
                else "is not 0 or 1. For counts of successes, name the column of trials.",
            )
        return counts

    def _score(self, names: tuple[str, ...]) -> Array:
        items = np.array([self.numbers(name) for name in names])
        if self.recipe.scale:
            low, high = self.recipe.scale
            for name, item in zip(names, items, strict=True):
                self.refuse(
                    (item < low) | (item > high),
                    name,
                    f"is outside the scale, {low:g} to {high:g}. If it stands for no answer, "
                    "list it as a missing code.",
                )
                item[:] = low + high - item if name in self.recipe.reverse else item
        answered = (~np.isnan(items)).sum(axis=0)
        self.drop(
            2 * answered < len(names),
            "most items are missing" if names[1:] else f"'{names[0]}' is missing",
        )
        self._doubt_contrary_items(names, items[:, self.kept & (answered == len(names))])
        score = np.nansum(items, axis=0) / np.maximum(answered, 1)
        if not self.recipe.log:
            return score
        self.refuse(
            score <= 0,
            names[0],
            "has no logarithm. List it as a missing code, filter it out, or do not take logs.",
        )
        return np.log(np.where(score > 0, score, 1))

    def _doubt_contrary_items(self, names: tuple[str, ...], items: Array) -> None:
        """Find items that correlate negatively with the sum of the others, beyond chance."""
        count = items.shape[1]
        if len(names) < 2 or count < 10:
            return
        own = items - items.mean(axis=1, keepdims=True)
        rest = own.sum(axis=0) - own
        spread = np.sqrt((own**2).sum(axis=1) * (rest**2).sum(axis=1)) + 1e-300
        agreement = (own * rest).sum(axis=1) / spread
        if agreement[worst := agreement.argmin()] < -2 / count**0.5:
            self.doubts.append(
                f"'{names[worst]}' runs against the other items (r = {agreement[worst]:.2f}). If "
                "it is worded the other way round, mark it as reverse-coded."
            )

    def doubt_the_unfinished(self) -> None:
        if {"ResponseId", "Finished"} <= self.dataset.columns.keys():
            unfinished = self.dataset.columns["Finished"].matching("False", "0") & self.kept
            if unfinished.any():
                self.doubts.append(
                    f"{unfinished.sum():,} of the responses used were never finished. To leave "
                    "them out, filter on 'Finished'."
                )
