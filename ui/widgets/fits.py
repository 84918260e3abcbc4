"""What is shown about a study's own data: its groups and its predictive checks."""

from collections.abc import Mapping

import numpy as np
import streamlit as st

from db.question import Question
from ppcore.measures import MEASURES
from ppcore.participants.analysis import Analysis, dispersion
from ppcore.participants.entries import analyse_all
from ppcore.participants.outcome import Outcome
from ppcore.participants.replication import STATISTICS, Replication, replicate
from ppcore.participants.rows import Rows
from ui.charts.replicates import replicates_plot
from ui.widgets.messages import md
from ui.widgets.pictures import draw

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
                draw(replicates_plot(check.replicated, check.observed, statistic), check.cell)


@st.cache_resource(max_entries=3, ttl=1800, show_spinner="Fitting…")
def _analyses(
    digests: tuple[tuple[str, str], ...], measure: str, _studies: Mapping[str, Rows]
) -> dict[str, Analysis]:
    return analyse_all(_studies, MEASURES[measure])


def analysed(studies: Mapping[str, Rows], question: Question) -> dict[str, Analysis]:
    digests = tuple((label, rows.digest) for label, rows in studies.items())
    return _analyses(digests, question.model.measure.name, studies)
