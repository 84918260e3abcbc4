"""A study's MCMC fit: its diagnostics, and its agreement with the chain."""

import streamlit as st

from ppcore.jobs import Job, sampler_missing
from ppcore.participants.outcome import Outcome
from ppcore.participants.refit import Refit
from ppcore.participants.rows import Rows
from ui.charts.densities import draws_plot
from ui.widgets.inputs import download_button
from ui.widgets.job_progress import is_done
from ui.widgets.messages import md
from ui.widgets.pictures import draw
from ui.widgets.session import visitor_id


def diagnostics(job: Job, label: str, outcome: Outcome) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.metric("R-hat", f"{outcome.r_hat:.3f}", help="The chains agree if this is at most 1.01.")
        st.metric(
            "Effective sample size", f"{outcome.effective_draws:,.0f}", help="400 are needed."
        )
        st.metric("Divergences", outcome.divergences, help="At most 1 in 1,000 draws may diverge.")
        file = job.netcdf(label)
        download_button(
            "Download the fit (NetCDF)",
            file.read_bytes,
            f"fit-{job.id[:12]}-{file.name}",
        )
    if outcome.problem:
        st.error(md(outcome.problem), icon=":material/error:")


def stored_diagnostics(stated: str) -> None:
    st.markdown(md(f"This study was fitted by MCMC, and its chains settled. {stated}"))
    st.caption(
        "A fit enters the chain only with R-hat at most 1.01, an effective sample size of 400 and "
        "at most 1 divergence in 1,000 draws."
    )


def mcmc_check(label: str, rows: Rows, refit: Refit) -> Outcome | None:
    """Offer to refit a link under its passed prior, and overlay the two answers."""
    if refusal := sampler_missing():
        st.info(refusal)
        return None
    studies, request = {label: rows}, refit.request()
    job = Job.named_for(studies, request)
    if job.status().state == "gone":
        st.write(
            "Fit the same model again with PyMC, under the prior that was passed to this study."
        )
        if not st.button("Check with MCMC", type="primary"):
            return None
        Job.start(studies, request, visitor_id())
        st.rerun()
    if not is_done(job):
        return None
    outcome = job.outcomes()[label]
    diagnostics(job, label, outcome)
    if outcome.problem:
        return None
    draw(
        draws_plot(
            refit.effects(outcome), {"The chain's answer": refit.density}, refit.chain.model.measure
        )
    )
    if (gap := refit.gap(outcome)) is not None:
        verdict = "They agree" if gap < 0.2 else "They differ"
        st.markdown(
            f"The bars are the MCMC draws. {verdict}: the median and the interval's ends are "
            f"within {gap:.2f} SD of each other."
        )
    if rows.family == "normal" and rows.item is None:
        st.caption(
            "The link, like a published summary, takes the study's SD as known. MCMC does not, so "
            "it is a little wider for a small study."
        )
    return outcome
