"""Ask what a table leaves open. A question appears only when the table raises it."""

from collections.abc import Callable
from dataclasses import replace

import streamlit as st

from ppcore.measures import Measure
from ppcore.reported.fields import FIELDS
from ppcore.reported.questions import Prompt, prompts
from ppcore.tables.layouts import arranged
from ppcore.tables.options import (
    BY_ROW,
    CHARACTERISTIC,
    Options,
    SeveralAnalysesError,
    columns_of,
)
from ppcore.tables.revman import Arranged
from ppcore.tables.sheets import Sheet
from ppcore.tables.studies import ASSUMABLE, Reading, read_rows
from ui.forms.result_questions import ask
from ui.widgets.inputs import DECIMAL_MARKS, IncompleteError
from ui.widgets.kept import kept
from ui.widgets.messages import md

_WEIGHTS = Prompt(
    "What are the weights?",
    {
        "A forest plot's shares: ignore them": CHARACTERISTIC,
        "Discounts for doubtful studies": "weight",
    },
)


def one_analysis(sheet: Sheet, measure: Measure, key: str) -> tuple[Arranged, Options]:
    """Return the rows to read, after asking which outcome if the table has several."""
    options = Options()
    try:
        table = arranged(sheet, measure, options)
        columns_of(table.sheet, options, measure)
    except SeveralAnalysesError as several:
        name = kept(st.selectbox)(
            "Which outcome does this question ask about?",
            several.names,
            None,
            key=f"{key}:analysis",
        )
        if name is None:
            raise IncompleteError(f"{several.why} Choose the one to read.") from None
        options = Options(analysis=name)
        table = arranged(sheet, measure, options)
    return table, options


class TableQuestions:
    """Reads the table again after each answer, since one answer can raise the next question.

    `waiting` lists the questions that have no answer yet.
    """

    def __init__(self, sheet: Sheet, measure: Measure, options: Options, key: str) -> None:
        self._sheet, self._measure, self._options, self._key = sheet, measure, options, key
        self._prompts = prompts(measure)
        self.waiting: list[str] = []
        self.reading = read_rows(sheet, measure, options)
        asked: set[str] = set()
        own: dict[str, Callable[[], Options]] = {
            "decimal": self._decimal,
            "columns": self._columns,
            "weights": self._weights,
            "control": self._controls,
            "convert": self._convert,
        }
        order = (*own, *self._prompts, *ASSUMABLE)
        while name := next((n for n in order if n in self.reading.asks - asked), None):
            asked.add(name)
            self._read_with(own[name]() if name in own else self._filled(name))
        self._read_with(self._preferred(self.reading, "prefer" in asked))
        if any(conversion.curve for conversion in self.reading.conversions):
            classical = self._tick("Use the classical normal approximation for counts", "classical")
            self._read_with(replace(self._options, exact=not classical))

    def _read_with(self, options: Options) -> None:
        if options != self._options:
            self._options, self.reading = options, read_rows(self._sheet, self._measure, options)

    def _ask(self, prompt: Prompt, name: str, quotes_file: bool = False) -> str | None:
        shown = prompt._replace(text=md(prompt.text)) if quotes_file else prompt
        if (answer := ask(shown, f"{self._key}:{name}")) is None:
            self.waiting.append(prompt.text)
        return answer

    def _tick(self, label: str, name: str, help: str | None = None) -> bool:
        return kept(st.checkbox)(label, key=f"{self._key}:{name}", help=help)

    def _decimal(self) -> Options:
        labels = {label: label for label in DECIMAL_MARKS}
        mark = self._ask(Prompt("Which decimal mark does this table use?", labels), "decimal")
        return replace(self._options, decimal=DECIMAL_MARKS.get(mark or ""))

    def _columns(self) -> Options:
        asked: set[str] = set()
        while name := next((n for n in self.reading.columns if n not in asked), None):
            asked.add(name)
            prompt = self.reading.columns[name]
            if meaning := self._ask(prompt, f"column:{name}", quotes_file=True):
                mapping = {**self._options.mapping, name: meaning}
                self._read_with(replace(self._options, mapping=mapping))
        return self._options

    def _weights(self) -> Options:
        options = self._options
        if (meaning := self._ask(_WEIGHTS, "weights")) is None:
            return options
        fields = columns_of(self._sheet, options, self._measure).fields
        told = {name: meaning for name, field in fields.items() if field == "weight"}
        return replace(options, mapping={**options.mapping, **told})

    def _controls(self) -> Options:
        controls = kept(st.multiselect)(
            "Each row is one arm. Which arms are controls?",
            self.reading.arms,
            key=f"{self._key}:controls",
        )
        return replace(self._options, controls=controls)

    def _convert(self) -> Options:
        help = (
            "Conversions are approximate. Each converted study is labelled, with its assumptions."
        )
        allowed = self._tick("Convert results that are in another measure", "convert", help)
        return replace(self._options, convert=allowed)

    def _filled(self, name: str) -> Options:
        answer: str | None
        if name in ASSUMABLE:
            answer = kept(st.text_input)(
                f"{FIELDS[name].short_label}, to assume in the rows that lack it",
                key=f"{self._key}:{name}",
                width=420,
            )
        elif name == "odd_but_true":  # a confirmation covers only the values that were shown
            odd = tuple(self.reading.faults)
            label = "The odd values are true: I have checked them against the papers"
            answer = "yes" * self._tick(label, f"odd:{hash(odd)}")
        else:
            prompt = self._prompts[name]
            if name == "estimate_scale" and BY_ROW in self.reading.asks:
                noun = self._measure.analysis_noun
                either = {f"The {noun} in rows with an SE, and otherwise as printed": BY_ROW}
                prompt = prompt._replace(answers=prompt.answers | either)
            answer = self._ask(prompt, name)
        fill = {**self._options.fill, name: answer or ""}
        return replace(self._options, fill=fill) if answer else self._options

    def _preferred(self, reading: Reading, answered: bool) -> Options:
        """Let the user choose between a row's two results, for the table and row by row."""
        both = {
            row: (entry.label, result.form.startswith("estimate"))
            for row, entry, result in zip(
                reading.rows, reading.entries, reading.conversions, strict=True
            )
            if result.alternative and (answered or "prefer" not in entry.results[0])
        }
        if not both:
            return self._options
        options, prompt = self._options, self._prompts["prefer"]
        with st.expander("Some rows give their result twice: choose which is used"):
            chosen = options.fill.get("prefer")
            if not answered:
                usual = {"The reported estimate, if it has its own SE or interval": ""}
                labels = usual | {list(prompt.answers)[1]: "rebuilt"}
                picked = kept(st.radio)(prompt.text, list(labels), key=f"{self._key}:either")
                if chosen := labels[picked]:
                    options = replace(options, fill={**options.fill, "prefer": chosen})
            exceptions = kept(st.multiselect)(
                "Use the other one for these studies",
                list(both),
                format_func=lambda row: f"{both[row][0]} (row {row})",
                key=f"{self._key}:exceptions",
            )
        reported = {row: chosen == "reported" if chosen else both[row][1] for row in exceptions}
        other = {row: "rebuilt" if is_own else "reported" for row, is_own in reported.items()}
        return replace(options, prefer_in=other)
