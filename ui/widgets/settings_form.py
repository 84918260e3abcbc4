"""The form that registers a question, and later changes its settings."""

from dataclasses import replace

import streamlit as st

from db.changes import Settings
from ppcore.chain import replay
from ppcore.draws.fitting import from_range
from ppcore.families import PRIORS
from ppcore.measures import MEASURES, Measure
from ppcore.model import MAX_INFLATION, Model
from ppcore.notation import parse
from ppcore.reported.entries import MAX_LABEL
from ppcore.rules import RANDOM_EFFECTS, RULES
from ppcore.scales import IDENTITY
from ppcore.tau_priors import TAU_PRIORS
from ui import terms, wording
from ui.charts.densities import prior_plot
from ui.numbers import inflation_text
from ui.widgets.draft import Draft
from ui.widgets.draws_input import prior_from_draws
from ui.widgets.inputs import IncompleteError, hinting, number_input
from ui.widgets.messages import md
from ui.widgets.pictures import draw

_SAVED, _DEFAULT, _RANGE, _DRAWS, _TYPED = (
    "Keep the saved prior",
    "Know little (recommended)",
    "Give a plausible range",
    "Use draws from an earlier analysis",
    "Type a distribution",
)


class SettingsForm:
    """Draws the form. `model` is None until the prior is complete."""

    def __init__(self, draft: Draft, saved: Settings | None = None) -> None:
        self._key, self._saved = draft.key, saved
        self.model: Model | None = None
        self._prior_source = ""
        about, prior = st.columns(2, gap="large")
        with about:
            measure = self._about()
        with prior, hinting():
            st.subheader("What is known before the first study", anchor=False)
            if measure is None:
                raise IncompleteError(
                    "Choose how the effect is measured to see its starting prior."
                )
            model = self._model(measure)
            chain = replay(model, [])
            st.markdown(md(wording.starting_point(chain)))
            if chain.effect:
                draw(prior_plot(chain))
            self.model = model

    def settings(self) -> Settings:
        if self.model is None:
            raise IncompleteError("Choose the measure and complete the starting prior first.")
        title, positive, inclusion = (text.strip() for text in self._texts)
        return Settings(title, self.model, positive, inclusion, self._prior_source)

    def _about(self) -> Measure | None:
        key, saved = self._key, self._saved
        st.subheader("The question", anchor=False)
        title = st.text_input(
            "Title",
            saved.title if saved else "",
            MAX_LABEL,
            key("title"),
            placeholder="Does a night's sleep improve recall?",
        )
        measure = saved.model.measure if saved else None
        if measure is None:
            name = st.selectbox(
                "How is the effect measured?",
                list(MEASURES),
                None,
                lambda name: MEASURES[name].label,
                key("measure"),
            )
            measure = MEASURES.get(name or "")
        if measure:
            st.caption(measure.meaning)
        compares = measure is None or measure.compares
        positive = st.text_input(
            "What does a positive effect mean?" if compares else "What is counted?",
            saved.positive if saved else "",
            MAX_LABEL,
            key("positive"),
            placeholder="better recall after sleep" if compares else "patients who relapse",
            help="Every study must be entered this way round. For a ratio, positive means above 1.",
        )
        inclusion = st.text_area(
            "Which studies belong here?",
            saved.inclusion if saved else "",
            key=key("inclusion"),
            placeholder="Every randomised experiment in adults, whatever its result.",
            help="A rule written now shows later that studies were not picked by their results.",
        )
        self._texts = title, positive, inclusion
        return measure

    def _model(self, measure: Measure) -> Model:
        model = self._starting_prior(measure)
        saved = self._saved.model if self._saved else model
        with st.expander("Expert options: passing rule, τ prior, inflation"):
            rules = [name for name, rule in RULES.items() if rule.suits(measure)]
            rule = RULES[
                st.selectbox(
                    terms.RULE,
                    rules,
                    rules.index(saved.rule.name),
                    lambda name: RULES[name].label,
                    self._key("rule"),
                )
            ]
            st.caption(rule.meaning)
            tau_prior = saved.tau_prior
            if rule is RANDOM_EFFECTS:
                text = st.text_input(
                    "Prior for the between-study SD (τ)",
                    str(tau_prior),
                    key=self._key(f"tau:{tau_prior}"),
                    help=md(
                        f"On the scale of the {measure.analysis_noun}. One of: "
                        f"{', '.join(each.signature() for each in TAU_PRIORS)}."
                    ),
                )
                tau_prior = parse(text, TAU_PRIORS, "τ prior")
            inflation = st.number_input(
                terms.INFLATION,
                1.0,
                MAX_INFLATION,
                float(saved.inflation),
                0.5,
                key=self._key("inflation"),
            )
            model = replace(model, rule=rule, tau_prior=tau_prior, inflation=inflation)
            st.caption(f"{inflation_text(inflation)}. {wording.what_inflation_does(model)}")
            st.caption(md(f"{terms.STARTING_PRIOR}: {model.prior:.4g}"))
        return model

    def _starting_prior(self, measure: Measure) -> Model:
        key = self._key
        ways = [*([_SAVED] if self._saved else []), _DEFAULT, _RANGE, _DRAWS, _TYPED]
        way = st.selectbox(
            terms.STARTING_PRIOR,
            ways,
            key=key("way"),
            help="What the first study builds on. It must not come from any study that you will "
            "add.",
        )
        if self._saved and way == _SAVED:
            self._prior_source = self._saved.prior_source
            return self._saved.model
        if way == _DEFAULT:
            if measure.defaults:
                return Model.of(measure.name)
            extreme = "large" if measure.scale is IDENTITY else "high"
            question = f"How {extreme} a {measure.noun} would surprise you?"
            size = number_input(
                question,
                key("surprising"),
                help="In the units of your studies. The priors are scaled from this, so the choice "
                "of units changes no conclusion.",
            )
            if size is None:
                raise IncompleteError(
                    f"A {measure.noun} has units, so say what size would be surprising."
                )
            self._prior_source = f"A {measure.noun} beyond {size:g} would be surprising."
            return Model.of(measure.name, surprising=size)
        if way == _RANGE:
            with st.container(horizontal=True):
                low = number_input(f"Lowest plausible {measure.noun}", key("low"))
                high = number_input(f"Highest plausible {measure.noun}", key("high"))
            if low is None or high is None:
                raise IncompleteError(
                    "Give the range that you are 95% sure holds the average effect."
                )
            text, self._prior_source = (
                str(from_range(low, high, measure)),
                f"Plausible range {low:g} to {high:g}.",
            )
        elif way == _DRAWS:
            family, self._prior_source = prior_from_draws(measure, key("draws"))
            text = str(family)
        else:
            names = ", ".join(prior.signature() for prior in PRIORS)
            text = st.text_input(
                f"Prior for the {measure.analysis_noun}",
                key=key("prior"),
                placeholder="normal(0, 1)",
                help=md(
                    f"One of: {names}. Beta, gamma, exponential and lognormal describe the "
                    f"{measure.noun} itself."
                ),
            )
            if not text.strip():
                raise IncompleteError("Type a distribution, with its SD rather than its variance.")
        return Model.of(measure.name, prior=text)
