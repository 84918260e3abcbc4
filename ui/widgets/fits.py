"""What is shown about a study's own data: its groups, its predictive checks and its MCMC fits."""

import numpy as np
import streamlit as st

from ppcore.errors import InputError
from ppcore.jobs import Job, Outcome
from ppcore.participants.analysis import Analysis, dispersion
from ppcore.participants.entries import Refit
from ppcore.participants.replication import STATISTICS, Replication, replicate
from ppcore.participants.rows import Rows
from ui.charts.densities import draws_plot
from ui.charts.replicates import replicates_plot
from ui.widgets.messages import draw, md
from ui.widgets.session import visitor_id

_MEAN = {"normal": "Mean", "binomial": "Share of hits", "poisson": "Rate"}


def groups(rows: Rows, analysis: Analysis) -> None:
    st.dataframe(
        [
            {
                "Group": cell.name,
                "People": cell.people,
                "Rows": cell.rows,
                _MEAN[rows.family]: cell.mean,
                "SD": cell.sd,
                "Lowest": cell.lowest,
                "Highest": cell.highest,
            }
            for cell in rows.cells()
        ],
        hide_index=True,
    )
    notes = list(analysis.notes)
    if ratio := dispersion(analysis.design):
        verdict = "They are overdispersed, which" if ratio > 1.2 else "Any overdispersion"
        notes.append(
            f"The counts' variance is {ratio:.2g} times what chance alone would give. {verdict} "
            "the participants' own effects allow for."
        )
    st.caption(md(" ".join(notes)))


@st.cache_resource(max_entries=2, ttl=1800, show_spinner="Simulating…")
def _replication(
    digest: str, measure: str, _analysis: Analysis, _outcome: Outcome | None
) -> Replication:
    return replicate(
        _analysis, np.random.default_rng(1), _outcome.drawn if _outcome and _analysis.slow else None
    )


def predictive_checks(rows: Rows, analysis: Analysis, outcome: Outcome | None) -> None:
    replication = _replication(rows.digest, analysis.source.name, analysis, outcome)
    statistic = st.selectbox("Statistic to compare", list(STATISTICS), 1, width=240)
    st.caption(
        md(
            f"Bars show {len(replication.replicated)} studies simulated from the model, for "
            f"{replication.what}. A line far outside them, with a small p, marks something that "
            "the model misses."
        )
    )
    checks = replication.checks(statistic)
    for start in range(0, len(checks), 3):
        for check, column in zip(checks[start : start + 3], st.columns(3), strict=False):
            with column:
                flag = " :orange-badge[misfit]" if check.p_value < 0.05 / len(checks) + 1e-9 else ""
                st.markdown(f"**{md(check.cell)}**: p = {check.p_value:.2g}{flag}")
                draw(replicates_plot(check.replicated, check.observed, statistic))


@st.fragment(run_every=1)
def _progress(job: Job) -> None:
    state, fraction = job.status()
    if state not in ("waiting", "running"):
        st.rerun()
    doing = "Waiting for its turn" if state == "waiting" else "Working" if fraction else "Preparing"
    st.progress(min(fraction, 1.0), f"{doing}. You can leave or reload this page.")
    if st.button("Cancel"):
        job.delete()
        st.query_params.pop("job", None)
        st.rerun()


def is_done(job: Job) -> bool:
    """Show a job's progress until it is done."""
    state = job.status().state
    if state == "failed":
        job.delete()
        raise InputError("The worker stopped before it finished. Start it again.")
    if state != "done":
        _progress(job)
    return state == "done"


def diagnostics(job: Job, label: str, outcome: Outcome) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.metric("R-hat", f"{outcome.r_hat:.3f}", help="The chains agree if this is at most 1.01.")
        st.metric(
            "Effective sample size", f"{outcome.effective_draws:,.0f}", help="400 are needed."
        )
        st.metric("Divergences", outcome.divergences, help="At most 1 in 1,000 draws may diverge.")
        file = job.netcdf(label)
        st.download_button(
            "Download the fit (NetCDF)",
            file.read_bytes,
            f"fit-{job.id[:12]}-{file.name}",
            on_click="ignore",
            icon=":material/download:",
        )
    if outcome.problem:
        st.error(md(outcome.problem), icon=":material/error:")


def mcmc_check(label: str, rows: Rows, refit: Refit) -> Outcome | None:
    """Offer to refit a link under its passed prior, and overlay the two answers."""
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
    if rows.family == "normal":
        st.caption(
            "The link, like a published summary, takes the study's SD as known. MCMC does not, so "
            "it is a little wider for a small study."
        )
    return outcome
