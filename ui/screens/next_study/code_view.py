"""The next-study page: the prior as code or settings for another program."""

import streamlit as st

from ppcore.distributions.families import Family
from ppcore.planning import exports, jasp
from ppcore.planning.exports import JASP, RBEST
from ui.screens.next_study.design_inputs import kept_number
from ui.screens.next_study.prior_view import Chosen
from ui.text import planning_text
from ui.widgets.address import addressed
from ui.widgets.inputs import IncompleteError

_T_TESTS = ("Independent samples", "Paired samples", "One sample")
_LANGUAGES = {"PyMC": "python", "Stan": "cpp"}


def code(chosen: Chosen) -> None:
    question, prior, measure = chosen.question, chosen.passed.prior, chosen.question.model.measure
    programs, named = exports.programs(prior, measure), st.query_params.get("program", "")
    with st.container(horizontal=True):
        current = named if named in programs else programs[0]
        program = st.segmented_control(
            "Program", programs, required=True, wrap=True, **addressed("program", current, "")
        )
        program = program or current
        simple = program != RBEST and _form() == "Simple"
    fingerprint = question.events[chosen.lock.id - 1].hash if chosen.lock else question.fingerprint
    export = exports.exported(prior, measure, program, simple, f"record {fingerprint[:12]}")
    if warning := planning_text.poor_stand_in(export, simple):
        st.warning(warning)
    if program == JASP:
        _jasp(exports.stand_in_for(prior, program, simple).family)
    else:
        st.code(export.code, _LANGUAGES.get(program, "r"), wrap_lines=True)
    elsewhere = (
        "" if JASP in programs else " JASP's informed priors are for standardised differences."
    )
    st.caption(planning_text.stand_in(export) + elsewhere)


def _form() -> str:
    return st.segmented_control(
        "Form",
        ["Closer", "Simple"],
        default="Closer",
        required=True,
        help="“Closer” follows the prior as well as the program allows. “Simple” is a normal curve "
        "with the prior's 95% interval.",
    )


def _jasp(prior: Family) -> None:
    design = st.radio("Your Bayesian t-test in JASP", _T_TESTS, horizontal=True)
    correlation = None
    if design == _T_TESTS[1]:
        correlation = kept_number("Correlation between the two measurements", "plan:pairs")
        if correlation is None:
            raise IncompleteError(
                "JASP's paired effect is in SDs of the change (dz), which depends on this."
            )
    if design == _T_TESTS[2]:
        st.code(jasp.settings(prior, True), language=None)
        return
    st.write("JASP subtracts the second from the first, so check which one its results list first.")
    for first, column in zip(("treatment", "control"), st.columns(2), strict=True):
        text = jasp.settings(prior, first == "treatment", correlation)
        column.markdown(f"If the **{first}** comes first:")
        column.code(text, language=None)
