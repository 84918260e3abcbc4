"""A background job, while it waits and runs."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from ppcore.errors import InputError
from ppcore.jobs import Job, asked_with
from ui.widgets.session import visitor_id


@st.fragment(run_every=1)
def _progress(job: Job) -> None:
    state, fraction = status = job.status()
    if not status.is_busy:
        st.rerun()
    doing = "Waiting for its turn" if state == "waiting" else "Working" if fraction else "Preparing"
    st.progress(min(fraction, 1.0), f"{doing}. You can leave or reload this page.")
    if st.button("Cancel"):
        job.delete()
        st.query_params.pop("job", None)
        st.rerun()


def current_job(belongs: Callable[[dict[str, Any]], bool]) -> Job | None:
    """Return the job that the address names, or else the visitor's latest, if it `belongs` here."""

    def is_here(job: Job) -> bool:
        return job.status().state != "gone" and belongs(job.request())

    if "job" in st.query_params:
        if is_here(named := Job(st.query_params["job"])):
            return named
        del st.query_params["job"]
    return next(filter(is_here, asked_with(owner=visitor_id())), None)


def is_done(job: Job) -> bool:
    """Show a job's progress until it is done."""
    state = job.status().state
    if state == "failed":
        job.delete()
        raise InputError("The worker stopped before it finished. Start it again.")
    if state != "done":
        _progress(job)
    return state == "done"
