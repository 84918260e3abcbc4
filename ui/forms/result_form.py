"""Inputs for one reported result, in whichever form the paper gives it."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial
from itertools import batched

import streamlit as st

from ppcore.distributions.scales import IDENTITY
from ppcore.errors import InputError
from ppcore.measures import MEASURES, Measure
from ppcore.reported.between_measures import CONVERTIBLE, convertible
from ppcore.reported.entries import typed_result
from ppcore.reported.estimates import COEFFICIENTS, ESTIMATES
from ppcore.reported.fields import FIELDS, of_group
from ppcore.reported.means import STATISTICS
from ppcore.reported.questions import prompts
from ppcore.reported.text import parse_result
from ui.forms.result_questions import answers_for, ask
from ui.widgets.kept import kept

_DESIGNS = {
    "Two separate groups": "independent",
    "Same people twice": "paired",
    "One group": "one-sample",
}
_DIRECTIONS = {"Treatment higher": "+", "Treatment lower": "-"}
_SPREADS = {"SD": "sd", "SE": "se", "Variance": "var"}
_QUANTILES = {
    "Quartiles": ("q1", "q3"),
    "Range": ("min", "max"),
    "Both": ("q1", "q3", "min", "max"),
    "The IQR's width": ("iqr",),
}
_PAIR = "Correlation between the two measurements"


class ResultForm:
    """Draws the inputs. `typed` holds the text of each field; `blank` lists those still empty.

    What few studies need goes in `fold`, if there is one.
    """

    def __init__(
        self,
        measure: Measure,
        key: str,
        asking: str = "What does the paper report?",
        fold: AbstractContextManager[object] | None = None,
    ) -> None:
        self.measure, self._key, self._fold = measure, key, fold or nullcontext()
        self.typed: dict[str, str] = {}
        self.blank: list[str] = []
        others = {MEASURES[name].label: name for name in CONVERTIBLE if convertible(name, measure)}
        layouts = self._layouts() | (
            {"Another measure, to be converted": self._other} if others else {}
        )
        self._others = others
        self._ask(asking, layouts)
        if measure.compares and kept(st.checkbox)(
            "Flip it: this study is scored the other way round",
            key=f"{key}:flip",
            help="For a scale on which lower is better, say. Type the numbers as printed.",
        ):
            self.typed["flip"] = "yes"
        if not self.blank:
            with suppress(InputError):  # the preview explains what is wrong with it
                answers, waiting = answers_for(typed_result(self.typed), measure, key)
                self.typed |= answers
                self.blank += [f"an answer to “{waiting}”"] if waiting else []

    def _ask(self, question: str, layouts: dict[str, Callable[[], None]]) -> None:
        chosen = kept(st.selectbox)(question, list(layouts), key=f"{self._key}:form")
        layouts[chosen]()

    def _layouts(self) -> dict[str, Callable[[], None]]:
        counts = {"Events in two groups": partial(self._two_groups, "events", "n")}
        logrank = {"O−E and its variance V": partial(self._row, o_minus_e=None, oe_variance=None)}
        means = {
            "Medians, with quartiles or a range": self._medians,
            "Means before and after, in two groups": self._gains,
        }
        rarer: dict[str, Mapping[str, Callable[[], None]]] = {
            **dict.fromkeys(("smd", "mean-difference"), means),
            **dict.fromkeys(("odds-ratio", "hazard-ratio", "rate-ratio"), logrank),
        }
        tested = {"An estimate with an exact p": self._p_value}
        own: dict[str, Mapping[str, Callable[[], None]]] = {
            "smd": {"Means and SDs (or SEs)": self._means, "A t, F, p, d or g": self._statistic},
            "mean-difference": {"Means and SDs (or SEs)": self._means},
            **dict.fromkeys(("odds-ratio", "risk-ratio", "risk-difference"), counts),
            "rate-ratio": {
                "Events and exposure in two groups": partial(self._two_groups, "events", "exposure")
            },
            "correlation": {"r and the sample size": lambda: self._row(r=None, n=None)},
            "proportion": {"Events out of a total": lambda: self._row(events=None, n="Out of")},
            "rate": {"Events over an exposure": lambda: self._row(events=None, exposure=None)},
        }
        return {
            **own.get(self.measure.name, {}),
            "An estimate with an interval": self._interval,
            "An estimate with an SE or variance": self._standard_error,
            "Text to paste, such as t(38) = 2.50": self._pasted,
            **(tested if self.measure.name in COEFFICIENTS else {}),
            **rarer.get(self.measure.name, {}),
            "An estimate alone, with no uncertainty": self._judged,
        }

    def _row(self, **labels: str | None) -> None:
        for (name, label), column in zip(labels.items(), st.columns(len(labels)), strict=True):
            default = "95" if name == "level" else ""
            self.typed[name] = kept(column.text_input)(
                label or FIELDS[name].label,
                default,
                key=f"{self._key}:{name}:{label if name == 'estimate' else ''}",
            )
            if not self.typed[name].strip():
                self.blank.append(label or FIELDS[name].label)

    def _pick(self, label: str, options: list[str], index: int | None = 0) -> str:
        picked = kept(st.radio)(
            label,
            options,
            index,
            key=f"{self._key}:{label}:{len(options)}",
            horizontal=True,
        )
        if picked is None:
            self.blank.append(label)
        return picked or ""

    def _design(self) -> str:
        design = _DESIGNS[self._pick("Design", list(_DESIGNS))]
        if design != "independent":
            self.typed["design"] = design
        return design

    def _two_groups(self, *statistics: str) -> None:
        for side in "12":
            names = [of_group(name, side) for name in statistics]
            for some in batched(names, 2 if len(names) == 4 else 3):
                self._row(**dict.fromkeys(some))
        self._clusters()

    def _clusters(self) -> None:
        with self._fold:
            is_clustered = kept(st.checkbox)(
                "Whole clusters were assigned, such as schools or clinics",
                key=f"{self._key}:clustered",
            )
        if is_clustered:
            self._row(icc="Intraclass correlation (ICC)", cluster_size=None)

    def _medians(self) -> None:
        spread = _QUANTILES[self._pick("The spread is given as", list(_QUANTILES))]
        self._two_groups("median", *spread, "n")

    def _gains(self) -> None:
        for side, whose in (("1", "Treatment"), ("2", "Control")):
            self._row(**dict.fromkeys((f"pre_mean{side}", f"pre_sd{side}", f"n{side}")))
            self._row(**{f"mean{side}": f"{whose} mean after", f"sd{side}": f"{whose} SD after"})
        self._row(r=_PAIR)
        self._clusters()

    def _p_value(self) -> None:
        self._row(estimate=self.measure.noun.capitalize(), p=None)
        if self.measure.name == "mean-difference":
            self._row(df="Degrees of freedom of the test")

    def _interval(self) -> None:
        self._row(
            estimate=self.measure.noun.capitalize(), lower=None, upper=None, level="Level (%)"
        )

    def _standard_error(self) -> None:
        spread = {"SE": "se", "Variance": "variance"}[
            self._pick("Its uncertainty is given as", ["SE", "Variance"])
        ]
        noun, scale = self.measure.analysis_noun, None
        if self.measure.scale is not IDENTITY:
            prompt = prompts(self.measure)["estimate_scale"]
            if (scale := ask(prompt, f"{self._key}:scale")) is None:
                self.blank.append(f"an answer to “{prompt.text}”")
                return
            self.typed["estimate_scale"] = scale
            noun = noun if scale == "analysis" else self.measure.noun
        self._row(estimate=noun[0].upper() + noun[1:], **{spread: None})

    def _judged(self) -> None:
        self._row(estimate=self.measure.noun.capitalize(), plausible_upper=None)
        st.caption(
            "You choose the uncertainty: the highest true value that this study leaves plausible. "
            "The study is marked as judged."
        )

    def _means(self) -> None:
        design = self._design()
        spreads = list(_SPREADS)[: 2 if design == "one-sample" else None]
        spread = _SPREADS[self._pick("The spread is given as", spreads)]
        if design == "one-sample":
            self._row(mean=None, **{spread: None}, n=None, reference="Compared with")
            return
        for group in "12":
            sizes = {f"n{group}": None} if design == "independent" else {}
            self._row(**{f"mean{group}": None, f"{spread}{group}": None}, **sizes)
        if design == "paired":
            self._row(n="Number of people", r=_PAIR)
        else:
            self._clusters()

    def _statistic(self) -> None:
        design = self._design()
        names = {"t": "t", "F(1, df)": "f", "Exact p": "p"}
        names |= {"dz": "dz"} if design == "paired" else {"Cohen's d": "d", "Hedges' g": "g"}
        name = names[self._pick("Statistic", list(names))]
        self._row(**{name: None}, **({"df1": None} if name == "f" else {}))
        self._context({name: self.typed[name]}, design)

    def _context(self, stated: dict[str, str], design: str) -> None:
        """Ask for what a statistic does not say: the sample sizes, and which way it points."""
        sizes: dict[str, dict[str, str | None]] = {
            "independent": {"n1": None, "n2": None},
            "paired": {"n": "Number of people", "r": _PAIR},
        }
        if lacking := {
            n: label for n, label in sizes.get(design, {"n": None}).items() if n not in stated
        }:
            self._row(**lacking)
        if not stated.keys() & {"t", "d", "g", "dz", "mean1", "mean"}:
            self.typed["direction"] = _DIRECTIONS.get(
                self._pick("Direction", list(_DIRECTIONS), None), ""
            )
        else:
            st.caption("A positive value is read as the treatment scoring higher than the control.")

    def _pasted(self) -> None:
        self._row(result="Paste the result")
        stated: dict[str, str] = {}
        with suppress(InputError):  # the preview explains what is wrong with it
            stated = parse_result(self.typed["result"])
        estimates = stated.keys() & (
            {*ESTIMATES} - ({"coefficient"} if self.measure.name == "smd" else set())
        )
        if (estimates and stated.keys() & {"lower", "se"}) or stated.keys() & {"events", "events1"}:
            return
        if estimates and self.measure.name in COEFFICIENTS and stated.keys() & {"p", "t"}:
            return
        if self.measure.name == "correlation":
            if "r" in stated and not stated.keys() & {"n", "df"}:
                self._row(n=None)
        elif stated.keys() & {*STATISTICS, "mean1"}:
            self._context(stated, self._design())

    def _other(self) -> None:
        label = kept(st.selectbox)("Which measure?", list(self._others), key=f"{self._key}:measure")
        self.measure = MEASURES[self._others[label]]
        self.typed["convert_from"] = self.measure.name
        self._key += label
        self._ask("In which form?", self._layouts())
