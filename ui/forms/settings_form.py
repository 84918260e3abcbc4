"""The form that registers a question, and later changes its settings."""

from dataclasses import replace

import streamlit as st

from db.changes import Settings
from db.question import Question
from ppcore.chain import replay
from ppcore.distributions.families import PRIORS
from ppcore.distributions.notation import parse
from ppcore.distributions.scales import IDENTITY
from ppcore.distributions.tau_priors import TAU_PRIORS
from ppcore.draws.fitting import from_range
from ppcore.measures import MEASURES, Measure
from ppcore.models.interface import Rule
from ppcore.models.model import Model
from ppcore.models.rules import RULES, default_rule
from ppcore.models.study import PUBLISHED, check_inflation
from ppcore.reported.entries import MAX_LABEL
from ui.charts.densities import prior_plot
from ui.forms.draws_input import prior_from_draws
from ui.text import terms, wording
from ui.text.adjustment import ORIGINS
from ui.text.chain_text import model_line
from ui.text.numbers import inflation_text
from ui.widgets.draft import Draft
from ui.widgets.inputs import IncompleteError, hinting, number_input
from ui.widgets.kept import kept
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
    """Draws the form. `model` is None until the prior is complete.

    It changes the settings of the question `saved`, or registers one whose studies are `like`
    another's.
    """

    def __init__(
        self, draft: Draft, saved: Question | None = None, like: Settings | None = None
    ) -> None:
        self._entries = saved.entries if saved else []
        self._key, self._saved, self._like = draft.key, saved.settings if saved else None, like
        self._measure_is_fixed = bool(saved and (saved.studies or saved.locks))
        self.model: Model | None = None
        self._prior_source = ""
        about, prior = st.columns(2, gap="large")
        with about:
            measure = self._about()
        if self._saved and measure != self._saved.model.measure:
            self._saved = None  # its priors are on another scale
        with prior, hinting():
            st.subheader("What is known before the first study", anchor=False)
            if measure is None:
                raise IncompleteError(
                    "Choose how the effect is measured to see its starting prior."
                )
            model = self._model(measure)
            chain = replay(replace(model, moderators=()), [])
            st.markdown(md(wording.starting_point(chain)))
            if chain.effect:
                draw(prior_plot(chain))
            self.model = model

    def settings(self) -> Settings:
        if self.model is None:
            raise IncompleteError(
                "Nothing is saved until the measure and priors are complete and valid."
            )
        title, positive, inclusion = (text.strip() for text in self._texts)
        return Settings(
            title, self.model, positive, inclusion, self._prior_source, self._publication
        )

    def _about(self) -> Measure | None:
        key, saved, usual = self._key, self._saved, self._saved or self._like
        st.subheader("The question", anchor=False)
        title = kept(st.text_input)(
            "Title",
            saved.title if saved else "",
            MAX_LABEL,
            key("title"),
            placeholder="Does a night's sleep improve recall?",
        )
        measure = saved.model.measure if saved else None
        if not self._measure_is_fixed:
            name = kept(st.selectbox)(
                "How is the effect measured?",
                list(MEASURES),
                list(MEASURES).index(measure.name) if measure else None,
                lambda name: MEASURES[name].label,
                key("measure"),
            )
            measure = MEASURES.get(name or "")
        if measure:
            st.caption(measure.meaning)
        compares = measure is None or measure.compares
        positive = kept(st.text_input)(
            "What does a positive effect mean?" if compares else "What is counted?",
            saved.positive if saved else "",
            MAX_LABEL,
            key("positive"),
            placeholder="better recall after sleep" if compares else "patients who relapse",
            help="Every study must be entered this way round. For a ratio, positive means above 1.",
        )
        inclusion = kept(st.text_area)(
            "Which studies belong here?",
            usual.inclusion if usual else "",
            key=key("inclusion"),
            placeholder="Every randomised experiment in adults, whatever its result.",
            help="A rule written now shows later that studies were not picked by their results.",
        )
        self._publication = usual.publication if usual else PUBLISHED
        if measure and default_rule(measure).adjusts:
            self._publication = kept(st.selectbox)(
                "Where will the studies come from?",
                list(ORIGINS),
                list(ORIGINS).index(self._publication),
                ORIGINS.__getitem__,
                key("publication"),
                help="Journals favour striking results, so the robust rule doubts published "
                "studies more. This is where each new study starts, and any one can differ.",
            )
        self._texts = title, positive, inclusion
        return measure

    def _model(self, measure: Measure) -> Model:
        """The expert options are drawn first, so that they outlast an unfinished starting prior."""
        saved, starting = self._saved.model if self._saved else None, st.container()
        with (expert := st.expander("Expert options: passing rule, τ prior, inflation")):
            rule, tau_text, inflation = self._expert_options(measure, saved)
        with starting:
            model = self._starting_prior(measure).under(rule)
        saved = saved and saved.under(rule)
        # In units, the τ prior is scaled with the starting prior, and so follows a new one.
        tau_prior = saved.tau_prior if saved and measure.defaults else model.tau_prior
        if tau_text.strip():
            tau_prior = parse(tau_text, TAU_PRIORS, "τ prior")
        elif saved and rule.uses_tau_prior and tau_prior != saved.tau_prior:
            change = f"from {saved.tau_prior:.4g} to {tau_prior:.4g}"
            starting.caption(md(f"The prior on how much studies differ (τ) follows, {change}."))
        check_inflation(inflation)
        model = replace(model, tau_prior=tau_prior, inflation=inflation)
        if saved:
            model = replace(model, moderators=saved.moderators, clusters=saved.clusters)
        expert.caption(f"{inflation_text(inflation)}. {wording.what_inflation_does(model)}")
        expert.caption(md(f"In use: {model_line(model)}"))
        return model

    def _expert_options(self, measure: Measure, saved: Model | None) -> tuple[Rule, str, float]:
        rules = [name for name, rule in RULES.items() if rule.suits(measure)]
        usual = rules.index((saved.rule if saved else default_rule(measure)).name)
        name = kept(st.selectbox)(
            terms.RULE, rules, usual, lambda n: RULES[n].label, self._key(f"rule:{measure.name}")
        )
        st.caption((rule := RULES[name]).meaning)
        tau_text = kept(st.text_input)(
            "Prior for the between-study SD (τ)",
            key=self._key("tau"),
            disabled=not rule.uses_tau_prior,
            placeholder="Leave it empty for the one named below",
            help=md(
                f"On the scale of the {measure.analysis_noun}. One of: "
                f"{', '.join(each.signature() for each in TAU_PRIORS)}."
            ),
        )
        inflation = kept(st.number_input)(
            terms.INFLATION,
            value=float(saved.inflation if saved else 1),
            step=0.5,
            format="%g",
            key=self._key("inflation"),
        )
        return rule, tau_text if rule.uses_tau_prior else "", inflation

    def _starting_prior(self, measure: Measure) -> Model:
        key = self._key
        ways = [*([_SAVED] if self._saved else []), _DEFAULT, _RANGE, _DRAWS, _TYPED]
        way = kept(st.selectbox)(
            terms.STARTING_PRIOR,
            ways,
            key=key(f"way:{len(ways)}"),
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
            family, self._prior_source = prior_from_draws(measure, key("draws"), self._entries)
            text = str(family)
        else:
            names = ", ".join(prior.signature() for prior in PRIORS)
            text = kept(st.text_input)(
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
