"""The what-if sliders."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import streamlit as st

from db.question import Question
from ppcore.models.rules import RULES, main_rules
from ui.text import terms, wording
from ui.text.history import described
from ui.text.numbers import inflation_text
from ui.what_if import INFLATIONS, WhatIf, is_what_if
from ui.widgets.address import addressed
from ui.widgets.draft import Draft
from ui.widgets.messages import explaining, md

WEIGHTS = tuple(step / 20 for step in range(21))
_TAU_FACTORS = (0.1, 0.2, 0.3, 0.5, 0.7, 1, 1.5, 2, 3, 5, 10)
_AS_CHAIN = 0.0
_MORE = "more"
_LINK_INFLATION = "Inflation of the prior passed to it"


def _slider(
    label: str,
    name: str,
    steps: Sequence[float],
    current: float,
    saved: float,
    shown: Callable[[float], str],
) -> None:
    def text(value: float) -> str:
        return "chain" if (label, value) == (_LINK_INFLATION, _AS_CHAIN) else f"{value:.12g}"

    options = sorted({float(value) for value in (*steps, current, saved)})
    st.select_slider(
        label, options, format_func=shown, **addressed(name, float(current), saved, text)
    )


def passing_inflation() -> float:
    """The inflation of a simulated literature, in fine steps because it compounds."""
    steps = [step / 20 for step in range(20, 61)]
    current = next((each for each in steps if f"{each:g}" == st.query_params.get("inflation")), 1.0)
    _slider(terms.INFLATION, "inflation", steps, current, 1.0, inflation_text)
    return current


def rule_picker(question: Question, what_if: WhatIf) -> None:
    """The rarely used families are listed only once they are asked for."""
    model, saved = what_if.model, question.model
    suitable = [rule for rule in RULES.values() if rule.suits(model.measure)]
    suitable = [rule for rule in suitable if rule.effects_differ or not model.moderators]
    usual = [rule for rule in suitable if rule in (*main_rules(model.measure), saved.rule)]
    every = st.query_params.get("rule") == _MORE or model.rule not in usual or usual == suitable
    st.selectbox(
        terms.RULE,
        [rule.name for rule in suitable] if every else [*(rule.name for rule in usual), _MORE],
        format_func=lambda name: RULES[name].label if name in RULES else "More rules…",
        help=f"{terms.MEANINGS[terms.RULE]} {model.rule.label}: {model.rule.meaning}",
        **addressed("rule", model.rule.name, saved.rule.name, clears="tau"),
    )


def chain_sliders(question: Question, what_if: WhatIf) -> None:
    model, saved = what_if.model, replace(question.model, moderators=()).under(what_if.model.rule)
    rule_picker(question, what_if)
    _slider(
        "Inflation, at every link",
        "inflation",
        INFLATIONS,
        model.inflation,
        saved.inflation,
        inflation_text,
    )
    st.caption(wording.what_inflation_does(model))
    if model.rule.uses_tau_prior and (size := saved.tau_prior.size):
        steps = [size if factor == 1 else float(f"{size * factor:.2g}") for factor in _TAU_FACTORS]
        current = (
            float(f"{model.tau_prior.size:.9g}") if model.tau_prior != saved.tau_prior else size
        )
        _slider("Scale of the τ prior", "tau", steps, current, size, "{:.3g}".format)
        st.caption(wording.WHAT_TAU_SCALE_DOES)


def study_sliders(question: Question, what_if: WhatIf, index: int) -> None:
    stored, study = question.included[index], what_if.studies(question)[index]
    _slider(
        "Its weight",
        f"weight.{stored.id}",
        WEIGHTS,
        study.weight,
        stored.entry.weight,
        "{:g}".format,
    )
    st.caption(wording.what_weight_does(what_if.model))
    if not any(each.counts for each in what_if.studies(question)[:index]):
        st.caption("No evidence comes before it, and the starting prior is never inflated.")
        return
    if study.locked and what_if.model.rule.effects_differ:
        st.caption("It is read against the lock that it names, which no inflation changes.")
        return
    _slider(
        _LINK_INFLATION,
        f"inflation.{stored.id}",
        (_AS_CHAIN, *INFLATIONS),
        study.inflation or _AS_CHAIN,
        stored.entry.inflation or _AS_CHAIN,
        lambda factor: inflation_text(factor) if factor else "As the chain",
    )
    st.caption("Replaces the chain's inflation at this link, for a study unlike the earlier ones.")


def resets() -> int:
    """Inputs that make a what-if outside the address have this in their keys, to be reset too."""
    return int(st.session_state.get("resets", 0))


def _reset() -> None:
    st.session_state["resets"] = resets() + 1
    for name in [name for name in st.query_params if is_what_if(name)]:
        del st.query_params[name]


def save_or_reset(
    question: Question, what_if: WhatIf, can_save: bool, also: Sequence[str] = ()
) -> None:
    """Say what differs from the saved chain, and offer to keep it or drop it.

    `also` describes differences that are not part of `what_if`.
    """
    steps = what_if.as_changes(question)
    with st.container(border=True):
        differences = ". ".join([*described(question, steps)[question.version :], *also])
        st.markdown(f":orange-badge[What-if, not saved] {md(differences)}.")
        with st.container(horizontal=True):
            st.button("Back to the saved chain", on_click=_reset, icon=":material/undo:")
            if not can_save:
                return
            draft = Draft(f"what-if:{question.id}")
            draft.begun_on(question)
            with st.popover("Save this…"):
                reason = draft.reason_input("Reason for the change")
                if st.button("Save", draft.key("save"), type="primary"):
                    with explaining():
                        draft.save(question, steps, reason)
