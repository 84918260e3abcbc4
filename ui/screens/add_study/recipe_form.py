"""Menus that say which column of a participant file plays which part."""

from collections.abc import Sequence

import streamlit as st

from ppcore.measures import Measure
from ppcore.participants.dataset import Dataset, folded
from ppcore.participants.people import likely_participant
from ppcore.participants.recipe import Factor, Filter, Recipe
from ui.widgets.inputs import DECIMAL_MARKS, IncompleteError, number_input
from ui.widgets.kept import kept
from ui.widgets.messages import md

_FAMILIES = {
    "normal": "A measurement",
    "binomial": "Yes or no, or hits out of trials",
    "poisson": "A count",
}
_USUAL_FAMILY = {
    **dict.fromkeys(("odds-ratio", "risk-ratio", "risk-difference", "proportion"), "binomial"),
    **dict.fromkeys(("rate", "rate-ratio"), "poisson"),
}
_NOBODY, _ONE_SAMPLE, _SLOPE = (
    "(every row is a different person)",
    "(nothing: one sample)",
    "(it is a number: use its slope)",
)
_KEEPING = {"=": "is one of", "!=": "is not one of", "between": "lies between"}
_STRICTLY = {">": "Above", "<": "Below"}
_HITS = {"0", "1", "true", "false"}
_MOST_LISTED = 200


class RecipeForm:
    """Draws the menus, filled in from the `saved` recipe, which must fit the file."""

    def __init__(self, dataset: Dataset, measure: Measure, saved: Recipe | None, key: str) -> None:
        self._dataset, self._measure, self._key = dataset, measure, key
        self._names = list(dataset.columns)
        self._saved = saved or Recipe(("",), _USUAL_FAMILY.get(measure.name, "normal"))
        self._known = saved is not None
        self._lacking: list[str] = []

    def recipe(self) -> Recipe:
        left, right = st.columns(2, gap="large")
        with left:
            outcome = self._outcome()
        with right:
            design = self._design(measured=outcome["family"] == "normal")
        with st.expander("Filters, covariates, items and more", expanded=self._known):
            left, right = st.columns(2, gap="large")
            with left:
                rows = self._rows()
            with right:
                extras = self._extras(single=len(outcome["outcome"]) == 1)  # type: ignore[arg-type]
        if self._lacking:
            raise IncompleteError(f"Still to choose: {'; '.join(self._lacking)}")
        return Recipe(**outcome, **design, **rows, **extras)  # type: ignore[arg-type]

    def _pick(
        self,
        label: str,
        options: Sequence[str],
        saved: str,
        needed: bool = False,
        help: str | None = None,
    ) -> str:
        saved = self._spelt(saved, options)
        index = options.index(saved) if saved in options else None
        picked = kept(st.selectbox)(
            label, options, index, self._named, f"{self._key}:{label}", help
        )
        if needed and picked is None:
            self._lacking.append(label)
        return picked or ""

    def _several(
        self,
        label: str,
        options: Sequence[str],
        saved: Sequence[str],
        help: str | None = None,
        new: bool = False,
    ) -> tuple[str, ...]:
        known = [self._spelt(each, options) for each in saved]
        known = [each for each in known if new or each in options]
        options = list(dict.fromkeys([*options, *known]))
        return tuple(
            kept(st.multiselect)(
                label,
                options,
                known,
                self._named,
                f"{self._key}:{label}",
                help,
                accept_new_options=new,
            )
        )

    @staticmethod
    def _spelt(saved: str, options: Sequence[str]) -> str:
        """Return a saved name or level as this file spells it."""
        alike = (each for each in options if folded(each) == folded(saved))
        return saved if saved in options else next(alike, saved)

    def _level(self, name: str, saved: str) -> str:
        """A saved level may also be the number behind a label."""
        if not saved:
            return ""
        column = self._dataset.columns[name]
        codes = column.codes[column.matching(saved)]
        return column.levels[codes[0]] if len(codes) else saved

    def _named(self, option: str) -> str:
        wording = self._dataset.wordings.get(option, option)
        return option if wording.casefold() == option.casefold() else f"{option}: {wording[:80]}"

    def _levels(self, name: str) -> list[str]:
        return self._dataset.columns[name].levels[:_MOST_LISTED]

    def _outcome(self) -> dict[str, object]:
        saved = self._saved
        names = self._several(
            "Outcome",
            self._names,
            saved.outcome,
            "Pick several items to average them into a score.",
        )
        if not names:
            self._lacking.append("Outcome")
        family = kept(st.radio)(
            "The outcome is",
            list(_FAMILIES),
            list(_FAMILIES).index(saved.family),
            _FAMILIES.__getitem__,
            f"{self._key}:family",
        )
        parts: dict[str, object] = {"outcome": names, "family": family}
        if family == "normal":
            parts["log"] = kept(st.checkbox)("Take its logarithm", saved.log, f"{self._key}:log")
            parts["reverse"] = (
                self._several("Reverse-coded items", names, saved.reverse)
                if names[1:] or saved.reverse
                else ()
            )
            if parts["reverse"] or saved.scale:
                ends = [f"{end:g}" for end in saved.scale] if saved.scale else ["", ""]
                with st.container(horizontal=True):
                    scale = tuple(
                        number_input(f"{end} value of the scale", f"{self._key}:{end}", text)
                        for end, text in zip(("Lowest", "Highest"), ends, strict=True)
                    )
                if None in scale:
                    self._lacking.append("the ends of the scale")
                parts["scale"] = scale
            return parts
        label = (
            "Number of trials (if a row holds several)"
            if family == "binomial"
            else "Exposure (if it differs between rows)"
        )
        parts["size"] = self._pick(label, self._names, saved.size)
        if (
            family == "binomial"
            and names
            and not parts["size"]
            and (saved.success or {each.lower() for each in self._levels(names[0])} - _HITS)
        ):
            parts["success"] = self._pick(
                "Which value counts as a hit?",
                self._levels(names[0]),
                self._level(names[0], saved.success),
                True,
            )
        return parts

    def _design(self, measured: bool) -> dict[str, object]:
        saved = self._saved
        old = [*saved.effect, Factor(_ONE_SAMPLE if self._known else ""), Factor("")]
        first = self._pick(
            "What is compared?",
            [*self._names, _ONE_SAMPLE],
            old[0].column,
            True,
            "The column that holds the treatment, condition or predictor.",
        )
        effect, reference = [], None
        if first == _ONE_SAMPLE and measured:
            typed = "" if saved.reference is None else f"{saved.reference:g}"
            reference = number_input(
                "Value that a mean is compared with", f"{self._key}:reference", typed
            )
        elif first not in ("", _ONE_SAMPLE):
            effect.append(self._factor(first, old[0]))
            others = [name for name in self._names if name != first]
            if second := self._pick(
                "In interaction with (optional)",
                others,
                old[1].column,
                help="The effect is then how much the comparison differs between this column's "
                "levels.",
            ):
                effect.append(self._factor(second, old[1]))
        usual = _NOBODY if saved.independent else saved.participant
        person = self._pick(
            "Participant",
            [*self._names, _NOBODY],
            usual or likely_participant(self._dataset),
            True,
            "Rows from one person are not independent, so the model needs to know whose they are.",
        )
        alone = person == _NOBODY
        restart = (
            ""
            if alone
            else self._pick(
                "Ids restart in each (optional)",
                self._names,
                saved.ids_restart_in,
                help="If every group, site or file has its own participant 1.",
            )
        )
        same = (
            self._dataset.several_files
            and not (alone or restart)
            and kept(st.checkbox)(
                "One id in several files is one person", saved.same_ids, f"{self._key}:same"
            )
        )
        return {
            "effect": tuple(effect),
            "reference": reference,
            "participant": "" if alone else person,
            "independent": alone,
            "ids_restart_in": restart,
            "same_ids": same,
        }

    def _factor(self, name: str, saved: Factor) -> Factor:
        column, levels = self._dataset.columns[name], self._levels(name)
        numbers = (column.is_numeric or column.coded is not None) and len(levels) > 2
        usual = _SLOPE if len(levels) > 12 else ""
        if self._dataset.name_of(saved.column) == name:
            coded = "0" if sorted(levels) == ["0", "1"] and not saved.treatment else _SLOPE
            usual = self._level(name, saved.control) or coded
        control = self._pick(
            f"Control level of “{md(name)}”", [_SLOPE, *levels] if numbers else levels, usual, True
        )
        if control == _SLOPE:
            return Factor(name)
        others = [level for level in levels if level != control]
        treatment = (
            self._pick(
                f"Treatment level of “{md(name)}”", others, self._level(name, saved.treatment), True
            )
            if control and others[1:]
            else ""
        )
        return Factor(name, control, treatment)

    def _filters(self, name: str) -> list[Filter]:
        """Return one column's list of values, or its limits."""
        saved = [f for f in self._saved.filters if self._dataset.name_of(f.column) == name]
        if saved[1:] and sorted(each.comparison[0] for each in saved) != ["<", ">"]:
            texts = {str(each): each for each in saved}  # more than the menus below can hold
            kept_texts = self._several(f"Filters on “{md(name)}”", list(texts), list(texts))
            return [texts[text] for text in kept_texts]
        hows = ["=", "!="]
        column = self._dataset.columns[name]
        if column.is_numeric or column.coded is not None:
            hows.insert(0 if column.is_numeric and len(column.levels) > 12 else 2, "between")
        listed = next((each for each in saved if each.comparison in ("=", "!=")), None)
        usual = (
            listed.comparison if listed else "between" if saved and "between" in hows else hows[0]
        )
        how = kept(st.selectbox)(
            md(name), hows, hows.index(usual), _KEEPING.__getitem__, f"{self._key}:how:{name}"
        )
        if how != "between":
            known = listed.values if listed else ()
            values = self._several(f"Values of “{md(name)}”", self._levels(name), known, new=True)
            return [Filter(name, how, values)] if values else []
        limits, filters = {each.comparison[0]: each for each in saved}, []
        with st.container(horizontal=True):
            for sign, word in ((">", "At least"), ("<", "At most")):
                limit = limits.get(sign, Filter(name, f"{sign}=", ("",)))
                word = _STRICTLY.get(limit.comparison, word)
                if text := kept(st.text_input)(
                    word, limit.values[0], key=f"{self._key}:{sign}:{name}"
                ).strip():
                    filters.append(limit._replace(values=(text,)))
        return filters

    def _rows(self) -> dict[str, object]:
        saved = list(dict.fromkeys(each.column for each in self._saved.filters))
        filtered = self._several("Keep only some rows, by", self._names, saved)
        filters = [each for name in filtered for each in self._filters(name)]
        missing = self._several(
            "Codes that mean no answer",
            ["-99", "-9", "99", "999"],
            self._saved.missing,
            "For one column only, write its name, = and the code.",
            new=True,
        )
        marks = {mark: label for label, mark in DECIMAL_MARKS.items()}
        decimal = self._pick(
            "Decimal mark (if the file leaves it in doubt)",
            list(DECIMAL_MARKS),
            marks.get(self._saved.decimal or ".", "") if self._saved.decimal else "",
        )
        by = self._pick(
            "One study for each value of",
            self._names,
            self._saved.by,
            help="For a file that holds several sites or experiments.",
        )
        frequency = self._pick(
            "Number of cases in each row",
            self._names,
            self._saved.frequency or ("" if self._saved.unweighted else self._dataset.weight),
            help="For a table of frequencies, or SPSS's case weights.",
        )
        return {
            "frequency": frequency,
            "unweighted": not frequency and (self._saved.unweighted or bool(self._dataset.weight)),
            "real": self._saved.real,
            "filters": tuple(filters),
            "missing": missing,
            "decimal": DECIMAL_MARKS.get(decimal),
            "by": by,
        }

    def _extras(self, single: bool) -> dict[str, object]:
        saved, key = self._saved, self._key
        return {
            "covariates": self._several("Covariates", self._names, saved.covariates),
            "item": self._pick(
                "Item or stimulus",
                self._names,
                saved.item,
                help="If many people respond to the same sample of items.",
            ),
            "baseline": (
                single
                and self._pick(
                    "Control measurement in the same row",
                    self._names,
                    saved.baseline,
                    help="For paired data with one row a person, such as before and after.",
                )
            )
            or "",
            "flip": self._measure.compares
            and kept(st.checkbox)("Flip the direction of the effect", saved.flip, f"{key}:flip"),
            "convert": kept(st.checkbox)(
                "Convert to the question's measure",
                saved.convert,
                f"{key}:convert",
            ),
        }
