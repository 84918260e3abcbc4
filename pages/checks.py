"""Can this chain be trusted? Findings first, then the picture behind each."""

from functools import partial

import streamlit as st

from ppcore.checks.findings import Severity
from ui.screens.checks import (
    bias_view,
    choices_view,
    classical_view,
    p_value_view,
    predictions_view,
)
from ui.what_if import WhatIf, chain_of
from ui.widgets import findings
from ui.widgets.address import sections
from ui.widgets.session import add_study_button, current_question, page_heading
from ui.widgets.sliders import rule_picker, save_or_reset

WORRYING = (Severity.SERIOUS, Severity.NOTE)
SECTIONS = {
    findings.PREDICTIONS: predictions_view.predictions,
    findings.P_VALUES: p_value_view.p_value_test,
    findings.CLASSICAL: classical_view.classical,
    findings.CHOICES: choices_view.other_choices,
    findings.BIAS: bias_view.publication_bias,
}

question = current_question()
page_heading("Checks: can this chain be trusted?", question)
what_if = WhatIf.from_address(question, st.query_params.to_dict())
saved = chain_of(question)
if saved.effect is None or not any(study.counts for study in saved.studies):
    st.info("There is nothing to check until the chain has an answer.")
    add_study_button(question)
    st.stop()
listing, options = st.columns([7, 3], gap="large")
with options:
    rule_picker(question, what_if)
chain = chain_of(question, what_if)
if not (found := findings.findings_of(question, chain)):
    listing.info("Under this rule, the chain has no answer to check.")
    st.stop()
with listing.container(gap="xsmall"):
    for finding in found:  # one that found nothing has no "why" to see
        findings.show_findings(question, [finding], links=finding.severity in WORRYING)
if what_if.differs_from(question):
    with options:
        save_or_reset(question, what_if, can_save=False)

sections({name: partial(view, question) for name, view in SECTIONS.items()}, chain)
