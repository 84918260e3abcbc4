"""The simulation lab: its settings, one literature, and the whole grid."""

from dataclasses import asdict, replace
from functools import lru_cache, partial
from itertools import starmap

import streamlit as st

from db.changes import Settings
from ppcore.errors import InputError
from ppcore.jobs import Job
from ppcore.reported.entries import Entry
from ppcore.reported.estimates import curve_cells
from ppcore.simulation import grid
from ppcore.simulation.lists import numbers_from
from ppcore.simulation.literature import Literature, model_of
from ppcore.simulation.setup import (
    EACH_STUDY,
    EXTRA_METHODS,
    MAX_DATASETS,
    METHODS,
    PASSING_RULES,
    Setup,
)
from ppcore.tables.export import as_csv
from ui.charts.heat_map import cells_plot
from ui.charts.lessons import literature_plot
from ui.text import simulation_text, terms
from ui.text.numbers import Shown, counted
from ui.widgets import job_progress
from ui.widgets.draft import Draft
from ui.widgets.inputs import IncompleteError, download_button
from ui.widgets.pictures import draw
from ui.widgets.session import store, visitor_id
from ui.widgets.sliders import passing_inflation
from ui.widgets.tables import text_table

_NAMES = METHODS | EXTRA_METHODS
_EXTRAS = "With random effects, with the robust rule, and with all four coefficients passed."
_MOST_AT_ONCE = 100_000  # participants in a literature that the page fits while you wait


def chosen_setup() -> Setup:
    """The settings are kept in the address. The grid's own are chosen on its tab."""
    paper = Setup()
    first, second, third = st.columns(3)
    tau = first.slider(
        terms.TAU,
        0.0,
        1.0,
        0.0,
        0.05,
        key="tau",
        help=terms.MEANINGS[terms.TAU],
        bind="query-params",
    )
    bias = (
        second.slider(
            "Publication bias (% of null results unpublished)",
            0,
            99,
            0,
            key="bias",
            bind="query-params",
        )
        / 100
    )
    with third:
        inflation = passing_inflation()
    with st.expander("Sizes and seed"), st.container(horizontal=True):
        sizes = {
            name: st.number_input(
                name.capitalize(),
                value=getattr(paper, name),
                step=step,
                key=name,
                bind="query-params",
            )
            for name, step in (
                ("studies", 10),
                ("participants", 4),
                ("trials", 5),
                ("population", 100_000),
                ("seed", 1),
            )
        }
    return Setup((0,), (0,), 1, tau=tau, bias=bias, inflation=inflation, **sizes)


_literature = lru_cache(maxsize=8)(Literature)


def _extras() -> bool:
    return st.toggle("Add other ways of passing", help=_EXTRAS, key="extras", bind="query-params")


def one_literature(setup: Setup) -> None:
    first, second, third = st.columns(3, vertical_alignment="bottom")
    effect = first.slider("True effect", 0.0, 2.0, 0.5, 0.25, key="effect", bind="query-params")
    sd = second.slider(
        "Participants' SD",
        0.0,
        1.0,
        0.5,
        0.25,
        help="How much people differ, in log odds.",
        key="sd",
        bind="query-params",
    )
    with third:
        extras = _extras()
    if setup.studies * setup.participants > _MOST_AT_ONCE:
        raise IncompleteError(
            f"Over {_MOST_AT_ONCE:,} participants in all is a job for the whole grid."
        )
    literature = _literature(setup, effect, sd)
    if not literature.studies:
        raise IncompleteError(
            "These data are too extreme to fit quickly. Use more trials or people."
        )
    chains = {_NAMES["pp"]: literature.chain()} | (
        {
            _NAMES[m]: literature.chain(PASSING_RULES[m])
            for m in ("pp_random", "pp_robust")
            if extras
        }
    )
    if lost := literature.left_out("pp"):
        st.warning(f"{simulation_text.left_out(lost, setup.studies)} That can bias the rest.")
    st.markdown(f"**True effect {effect:g}:** {simulation_text.design(setup)}")
    draw(literature_plot(literature, chains, effect))
    rows = [_row(literature, method) for method in grid.methods_of(replace(setup, extras=extras))]
    text_table(rows, "The result of each analysis.")
    st.caption("A GLMM is a logistic mixed model, which gives each participant their own baseline.")
    draft = Draft("simulated")
    if st.button("Save this literature as a question", key=draft.key("save")):
        draft.finish(store().register(*_as_question(literature), draft.token), "Saved.")


def _row(literature: Literature, method: str) -> dict[str, str]:
    results, total = literature.results(method), literature.setup.studies
    used = total - literature.left_out(method)
    source = "all the studies" if used == total else f"{used:,} of the {counted(total)}"
    if method in EACH_STUDY and used:
        source = "a typical study" + ("" if used == total else f", from {source}")
    if method == "anova":
        source += ". It is a difference in probability, not in log odds"
    result = str(Shown(*results.mean(axis=0).tolist())) if len(results) else "–"
    return {"Analysis": _NAMES[method], "Result": result, "From": source}


def _as_question(literature: Literature) -> tuple[Settings, list[Entry]]:
    setup = literature.setup
    how = (
        f"Simulated with true effect {literature.effect:g}, participants' SD "
        f"{literature.participant_sd:g}, τ = {setup.tau:g}, publication bias "
        f"{setup.bias:g} and seed {setup.seed}."
    )
    if lost := literature.left_out("pp"):
        how += f" {simulation_text.left_out(lost, setup.studies)}"
    entries = [
        Entry(
            f"Study {number}",
            (curve_cells(*fit.table),),
            source="Simulated",
        )
        for number, fit in enumerate(literature.reductions, 1)
        if fit
    ]
    model = model_of("normal", setup.inflation)
    return Settings(
        f"A simulated literature (seed {setup.seed})", model, "a positive interaction", how
    ), entries


def _listed(label: str, text: str) -> tuple[float, ...]:
    try:
        return numbers_from(text)
    except InputError as error:
        raise InputError(f"{label}: {error}") from None


def whole_grid(setup: Setup) -> None:
    job = job_progress.current_job(lambda request: "simulation" in request)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        typed = {
            label: st.text_input(label, usual, key=key, bind="query-params")
            for label, usual, key in (
                ("True effects", "0 0.5 1 1.5 2", "effects"),
                ("Participants' SDs", "0 0.25 0.5 0.75 1", "sds"),
            )
        }
        repeats = st.number_input("Repeats", value=20, key="repeats", bind="query-params")
        extras = _extras()
    effects, sds = starmap(_listed, typed.items())
    setup = replace(setup, effects=effects, participant_sds=sds, repeats=repeats, extras=extras)
    running = job is not None and job.status().is_busy
    if st.button(f"Simulate {setup.datasets:,} data sets", type="primary", disabled=running):
        st.query_params["job"] = Job.start({}, {"simulation": asdict(setup)}, visitor_id()).id
        st.rerun()
    st.caption(
        f"The paper's 30,000 take a few minutes on two cores. The limit is {MAX_DATASETS:,}."
    )
    cells = job.cells() if job and job_progress.is_done(job) else []
    if job and cells:
        ran = Setup.from_json(job.request()["simulation"])
        if ran != setup:
            st.info("These results are for earlier settings. Simulate again to use those above.")
        download_button("Download as CSV", partial(as_csv, cells), f"simulation-{job.id[:12]}.csv")
        setup = ran
    _heat_maps(cells, setup)


def _heat_maps(cells: list[grid.Cell], setup: Setup) -> None:
    """`setup` is the one that gave the cells, or that would."""
    with st.container(horizontal=True):
        metric = st.selectbox("Metric", list(grid.METRICS), format_func=grid.METRICS.__getitem__)
        methods = list(dict.fromkeys(cell["method"] for cell in cells)) or list(METHODS)
        method = st.selectbox("Analysis", methods, methods.index("pp"), _NAMES.__getitem__)
    what = f"{_NAMES[method]}: {grid.METRICS[metric][0].lower()}{grid.METRICS[metric][1:]}"
    st.subheader(what, anchor=False)
    if lost := sum(cell.get("left_out", 0) for cell in cells if cell["method"] == method):
        st.warning(f"{simulation_text.left_out(lost, setup.datasets)} That can bias the rest.")
    no_results = "This analysis gave no result." if cells else "Run the simulation to fill this in."
    sources = [
        ("This simulation", setup, cells, no_results),
        ("Brand et al. (2019)", Setup(), grid.published(), "The paper did not report this."),
    ]
    chosen = [
        [cell for cell in each if cell["method"] == method and cell.get(metric) is not None]
        for _, _, each, _ in sources
    ]
    values = [cell[metric] for each in chosen for cell in each] or [0]
    columns = st.columns(2, gap="large")
    for (name, ran, _, empty), each, column in zip(sources, chosen, columns, strict=True):
        with column:
            repeats = counted(ran.repeats, "repeat", "repeats")
            st.markdown(f"**{name}:** {simulation_text.design(ran)}, {repeats}")
            if each:
                draw(cells_plot(each, metric, (min(values), max(values)), f"{what}. {name}."))
            else:
                st.caption(empty)
    st.caption(
        "ANOVA is on the probability scale, and the others in log odds. Passing and pooling are "
        "scored after the last study."
    )
