"""Findings, each with a way to its picture."""

from functools import lru_cache

import streamlit as st

from db.question import Question
from ppcore.chain import Chain
from ppcore.checks.findings import Finding, Severity, findings, headline_findings
from ui.what_if import is_what_if, with_excluded
from ui.widgets.address import scroll_to_next_section
from ui.widgets.messages import md
from ui.widgets.session import open_page
from ui.widgets.structure_choice import OPEN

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
    "tau-prior": {"section": CHOICES, "choice": "Priors"},
    "subsets": {"section": CHOICES, "choice": "Subsets"},
    "order": {"section": CHOICES, "choice": "Inflation"},
}
_BADGES = {
    Severity.SERIOUS: ":red-badge[:material/warning: Serious]",
    Severity.NOTE: ":orange-badge[:material/info: Note]",
    Severity.UNCLEAR: ":gray-badge[:material/help: Unclear]",
    Severity.FINE: ":green-badge[:material/check: Fine]",
}


@lru_cache(maxsize=32)
def findings_of(question: Question, chain: Chain) -> list[Finding]:
    return findings(chain, with_excluded(question, chain))


@lru_cache(maxsize=32)
def _for_headline(question: Question, chain: Chain) -> list[Finding]:
    return headline_findings(chain, with_excluded(question, chain))


def show_findings(question: Question, found: list[Finding], links: bool = True) -> None:
    """A link keeps the what-if that the findings are about."""
    address = {name: text for name, text in st.query_params.items() if is_what_if(name)}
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
                if finding.kind not in _PLACES:
                    open_page("chain", question, **address | {OPEN: "1"})
                scroll_to_next_section()
                open_page("checks", question, **address | _PLACES[finding.kind])


def findings_beside_headline(question: Question, chain: Chain, links: bool = True) -> None:
    show_findings(question, _for_headline(question, chain)[:3], links)
