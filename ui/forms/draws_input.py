"""Upload posterior draws, and use them as a starting prior or as a study."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import streamlit as st

from db.events import sha256
from db.question import Question
from ppcore.distributions.families import PRIORS, Family
from ppcore.distributions.notation import parse
from ppcore.distributions.scales import IDENTITY, LOG, LOGIT
from ppcore.draws import fitting
from ppcore.draws.diagnostics import Diagnostics, diagnose
from ppcore.draws.files import LIMITS, DrawFiles
from ppcore.draws.slips import matches_prior, scale_doubt
from ppcore.draws.study import study_from_draws
from ppcore.errors import InputError
from ppcore.measures import Measure
from ppcore.numerics import Array
from ppcore.reported.entries import Entry
from ui.charts.densities import draws_plot
from ui.text.numbers import inflation_text, percent
from ui.what_if import INFLATIONS
from ui.widgets.inputs import IncompleteError, choice, with_sheet
from ui.widgets.kept import kept, kept_files
from ui.widgets.messages import md
from ui.widgets.pictures import draw

_POSSIBLE = {"Any value": IDENTITY, "Only positive values": LOG, "Only 0 to 1": LOGIT}


class Uploaded(NamedTuple):
    """Draws on the analysis scale. `origin`, which ends in `digest`, goes on the record."""

    effects: Array
    diagnostics: Diagnostics
    as_displayed: bool
    origin: str
    digest: str


_opened = st.cache_resource(max_entries=2, ttl=1800, show_spinner="Reading the draws…")
_remembered = st.cache_resource(max_entries=8, ttl=1800, show_spinner=False)


@_opened
def _files(ids: tuple[str, ...], _contents: list[bytes], sheet: str | None) -> DrawFiles:
    return DrawFiles(_contents, sheet)


@_remembered
def _parameter(source: str, name: str, _files: DrawFiles) -> tuple[Array, Diagnostics, str]:
    draws = _files.draws(name)
    return draws, diagnose(draws), sha256(repr(draws.tolist()))


@_remembered
def _fits(origin: str, measure: str, _draws: Uploaded, _measure: Measure) -> list[fitting.Fit]:
    return fitting.fit_families(_draws.effects, _measure, _draws.diagnostics.effective_draws)


def _scales(measure: Measure) -> dict[str, bool]:
    return {f"The {measure.analysis_noun}": False, f"The {measure.noun} itself": True}


def _upload(measure: Measure, key: str) -> Uploaded:
    uploads = kept_files(
        "Posterior draws",
        ["csv", "tsv", "txt", "nc", "xlsx", "xls", "ods"],
        f"{key}:files",
        accept_multiple_files=True,
        help="A column of draws, CSV files from Stan or brms (one for each chain, or all in one), "
        "or a NetCDF file from ArviZ.",
        max_upload_size=LIMITS.megabytes,
    )
    if not uploads:
        raise IncompleteError("Upload the draws from a Bayesian analysis.")
    ids = tuple(upload.id for upload in uploads)
    contents = [upload.data for upload in uploads]
    files = with_sheet(partial(_files, ids, contents), f"{key}:sheet")
    for note in files.notes:
        st.warning(md(note), icon=":material/priority_high:")
    only = 0 if len(files.parameters) == 1 else None
    name = kept(st.selectbox)(
        "Which parameter is the effect?", files.parameters, only, key=f"{key}:name"
    )
    if name is None:
        raise IncompleteError("Choose the parameter that holds the effect.")
    draws, diagnostics, digest = _parameter(f"{ids}{id(files)}", name, files)
    with st.container(horizontal=True):
        st.metric("Draws", f"{draws.size:,}")
        st.metric("R-hat", f"{diagnostics.r_hat:.3f}", help="Near 1 when the chains agree.")
        st.metric(
            "Effective sample size",
            f"{diagnostics.effective_draws:,.0f}",
            help="How many independent draws these are worth.",
        )
    diagnostics.check()
    displayed = measure.scale is not IDENTITY and choice(
        "What are the draws of?", _scales(measure), f"{key}:scale:{digest}"
    )
    effects = fitting.on_analysis_scale(draws, measure, displayed)
    noun = measure.noun if displayed else measure.analysis_noun
    low, middle, high = measure.scale.to_display(np.quantile(effects, [0.025, 0.5, 0.975]))
    st.markdown(
        f"Read so, the draws put the {measure.noun} at **{middle:.3g}**, with 95% of them "
        f"between {low:.3g} and {high:.3g}."
    )
    if doubt := scale_doubt(name, draws, measure, displayed):
        _confirm(doubt, f"They really are draws of the {noun}", f"{key}:sure:{digest}:{displayed}")
    mark = f"SHA-256 {digest[:16]}"
    return Uploaded(effects, diagnostics, displayed, f"'{name}', as the {noun}; {mark}", mark)


def _confirm(doubt: str, claim: str, key: str) -> None:
    st.warning(md(doubt), icon=":material/priority_high:")
    if not kept(st.checkbox)(claim, key=key):
        raise IncompleteError("Check the draws. If they are right, tick the box under the warning.")


def prior_from_draws(
    measure: Measure, key: str, entries: Sequence[Entry] = ()
) -> tuple[Family, str]:
    """Return the prior that the user fits to draws, and a line on where it came from."""
    uploaded = _upload(measure, key)
    _check_no_study(uploaded, entries)
    fits = {fit.family.name: fit for fit in _fits(uploaded.origin, measure.name, uploaded, measure)}

    def plot(families: dict[str, Family], wide: Family | None = None) -> None:
        curves = {
            name: partial(fitting.density_of, each, measure=measure)
            for name, each in families.items()
        }
        draw(draws_plot(uploaded.effects, curves, measure, wide), key="wide" if wide else "")

    possible = IDENTITY
    if measure.scale is IDENTITY:
        possible = _POSSIBLE[
            kept(st.radio)(
                "Which values are possible?",
                list(_POSSIBLE),
                horizontal=True,
                key=f"{key}:possible",
            )
        ]
    # A bounded curve would rule out values that the user has called possible.
    usable = [
        name
        for name, fit in fits.items()
        if measure.scale is not IDENTITY
        or (fit.family.scale.low <= possible.low and fit.family.scale.high >= possible.high)
    ]
    plot({name: fit.family for name, fit in fits.items()})
    best = next(iter(fits))
    st.markdown(f"The **{best}** curve fits best, allowing for how many numbers each curve takes.")
    if best not in usable:
        st.caption(f"It rules out values that are possible, so {usable[0]} is chosen below.")
    st.dataframe(
        [
            {
                "Curve": fit.family.name,
                "Largest miss in probability": f"{fit.gap:.1%}",
                "On impossible values": percent(mass)
                if (mass := fitting.impossible_mass(fit.family, possible)) > 1e-12
                else "none",
            }
            for fit in fits.values()
        ],
        hide_index=True,
    )
    name = kept(st.selectbox)(
        "Curve to use", list(fits), list(fits).index(usable[0]), key=f"{key}:family:{usable[0]}"
    )
    factor = kept(st.select_slider)(
        "Inflation of the draws",
        INFLATIONS,
        format_func=inflation_text,
        key=f"{key}:inflation",
        help="Widens the curve, keeping its mean and its possible values.",
    )
    prior = fitting.rounded(fits[name].family.inflated(factor))
    if factor > 1:
        plot({name: fits[name].family, "inflated": prior}, prior)
        st.caption(
            f"The inflated curve gives {percent(mass)} to impossible values."
            if (mass := fitting.impossible_mass(prior, possible)) > 1e-12
            else "The inflated curve gives nothing to impossible values."
        )
    return (
        prior,
        f"Fitted to {uploaded.effects.size:,} posterior draws of {uploaded.origin} "
        f"({inflation_text(factor)}).",
    )


def _check_no_study(uploaded: Uploaded, entries: Sequence[Entry]) -> None:
    for entry in entries:
        if any(uploaded.digest in cells.get("typed", "") for cells in entry.results):
            raise InputError(f"These draws are already in the chain, as {entry.label}.")


def _check_new(uploaded: Uploaded, question: Question, key: str) -> None:
    """Draws that are already in the chain, as its starting prior or a study, would count twice."""
    source = question.settings.prior_source
    if uploaded.digest in source:
        raise InputError(
            "These draws made this question's starting prior, so as a study they would count "
            "twice. To use them as a study, choose another starting prior first."
        )
    _check_no_study(uploaded, question.entries)
    inflation = next((f for f in INFLATIONS if source.endswith(f"({inflation_text(f)}).")), None)
    if inflation and matches_prior(uploaded.effects, question.model, inflation):
        _confirm(
            "These draws have the mean and SD of those that made this question's starting prior. "
            "If they are from the same analysis, it would count twice.",
            "They are from a different study",
            f"{key}:different:{uploaded.digest}",
        )


def result_from_draws(question: Question, key: str) -> dict[str, str]:
    """Return a study's result from its posterior draws."""
    uploaded = _upload(measure := question.model.measure, key)
    _check_new(uploaded, question, key)
    subject = "" if uploaded.as_displayed else f" on the {measure.analysis_noun}"
    text = kept(st.text_input)(
        f"Which prior{subject} produced these draws?",
        key=f"{key}:prior",
        placeholder="normal(0, 1), cauchy(0, 0.707) or flat",
        help="It is divided out, so that it does not count again here. Give SDs, not precisions. "
        + md(f"Write one of: {', '.join(prior.signature() for prior in PRIORS[:-1])}."),
    )
    if not text.strip():
        raise IncompleteError("Say which prior the analysis used. With none, write flat.")
    prior = parse(text, PRIORS, "prior")
    # Draws are often transformed after a fit, so their scale does not give their prior's.
    displayed = measure.scale is not IDENTITY and prior.scale is measure.scale
    if uploaded.as_displayed and not displayed:
        displayed = choice("What was that prior on?", _scales(measure), f"{key}:prior-scale")
    cells = study_from_draws(uploaded.effects, uploaded.diagnostics, prior, measure, displayed)
    noun = measure.noun if displayed else measure.analysis_noun
    return cells | {"typed": f"{cells['typed']}, on the {noun}; {uploaded.origin}"}
