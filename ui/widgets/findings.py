"""Findings, each with a way to its picture."""

from functools import lru_cache

import streamlit as st

from db.question import Question
from ppcore.chain import Chain
from ppcore.checks.findings import Finding, Severity, findings
from ui.widgets.messages import md
from ui.widgets.session import open_page

PREDICTIONS, P_VALUES, CLASSICAL, CHOICES, BIAS = (
    "Predictions",
    "P-values",
    "Classical view",
    "Other choices",
    "Publication bias",
)
_PLACES = {
    "conflict": {"section": PREDICTIONS},
    "coverage": {"section": PREDICTIONS},
    "heterogeneity": {"section": CLASSICAL},
    "bias": {"section": BIAS},
    "one-study": {"section": CHOICES, "choice": "Leave one out"},
    "priors": {"section": CHOICES, "choice": "Priors"},
    "subsets": {"section": CHOICES, "choice": "Subsets"},
    "order": {"section": CHOICES, "choice": "Inflation"},
}
_BADGES = {
    Severity.SERIOUS: ":red-badge[:material/warning: Serious]",
    Severity.NOTE: ":orange-badge[:material/info: Note]",
    Severity.FINE: ":green-badge[:material/check: Fine]",
}


@lru_cache(maxsize=32)
def findings_of(question: Question, chain: Chain) -> list[Finding]:
    return findings(chain, question.all_evidence)


def show_findings(
    question: Question, found: list[Finding], address: dict[str, str], links: bool = True
) -> None:
    for finding in found:
        with st.container(horizontal=True, wrap=False, vertical_alignment="center"):
            st.markdown(f"{_BADGES[finding.severity]} {md(finding.text)}")
            if links and st.button(
                "See why",
                key=f"finding:{finding.kind}",
                type="tertiary",
                icon=":material/arrow_forward:",
                icon_position="right",
            ):
                open_page("checks", question, **address | _PLACES[finding.kind])


def findings_beside_headline(question: Question, saved: Chain) -> None:
    serious = [each for each in findings_of(question, saved) if each.severity is Severity.SERIOUS]
    show_findings(question, serious[:3], {})
