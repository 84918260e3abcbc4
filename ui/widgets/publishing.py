"""Figures, paragraphs and an R script to take to a journal.

What draws them is imported only once it is asked for, which keeps the first page quick.
"""

from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING

import streamlit as st

from db.events import sha256
from ppcore.checks.subgroups import groupings
from ppcore.errors import InputError
from ppcore.tables import export
from ui.charts import Figure
from ui.publishing import Analysis
from ui.widgets.inputs import IncompleteError, download_button, hinting, number_input
from ui.widgets.messages import md

if TYPE_CHECKING:
    from ui.publishing.files import Drawing
    from ui.publishing.forest import Options

_WIDTHS = {2: "Two columns", 1: "One column"}
_PIXELS_PER_POINT = 1.8  # of the preview


def chart_fold(figure: Figure, name: str) -> None:
    """Offer a chart for print, folded away. `name` begins its files' names."""
    key = f"download:{figure.description}"
    fold = st.expander("Download for a paper", key=key, type="compact", on_change="rerun")
    if fold.open:
        with fold:
            chart_downloads(figure, name)


def chart_downloads(figure: Figure, name: str) -> None:
    from ui.charts.images import for_print

    drawn = sha256("".join(table.to_csv() for table in figure.tables.values()))[:8]
    _downloads(partial(for_print, figure), f"{name}-{drawn}", figure.description)


def _downloads(draw: "Drawing", name: str, key: str) -> int:
    """Offer a figure in each format, and return the number of columns that was chosen."""
    from ui.publishing.files import DPI, ENDINGS, MILLIMETRES, figure_file

    columns = st.radio(
        "Width",
        _WIDTHS,
        format_func=lambda each: f"{_WIDTHS[each]} ({MILLIMETRES[each]} mm)",
        key=f"width:{key}",
        horizontal=True,
    )
    with st.container(horizontal=True):
        for ending in ENDINGS:
            download_button(
                ending.upper() + f" ({DPI} dpi)" * (ending == "png"),
                partial(figure_file, draw, ending, columns),
                f"{name}-{MILLIMETRES[columns]}mm.{ending}",
                key=f"{ending}:{key}",
            )
    return columns


def warn_of_fonts(texts: Iterable[str]) -> None:
    from ui.publishing.typesetting import lacking_fonts

    if warning := lacking_fonts(texts):
        st.warning(md(warning), icon=":material/font_download_off:")


def for_a_paper(analysis: Analysis, name: str) -> None:
    """`name` tells this analysis's files apart from any other's."""
    fold = st.expander(
        "For a paper: forest plot, text and R script", key="paper", on_change="rerun"
    )
    if not fold.open:
        return
    parts = {"Forest plot": _forest_plot, "Paragraphs": _paragraphs, "R script": _r_script}
    for tab, part in zip(fold.tabs(list(parts)), parts.values(), strict=True):
        with tab, hinting():
            part(analysis, name)


def _forest_plot(analysis: Analysis, name: str) -> None:
    from ui.publishing.files import MILLIMETRES, points
    from ui.publishing.forest import forest, why_no_forest
    from ui.publishing.forest_layout import forest_svg

    if reason := why_no_forest(analysis.chain):
        raise IncompleteError(reason)
    plot = forest(analysis, options := _forest_options(analysis))
    warn_of_fonts(plot.texts)
    stem = f"forest-{name}-{sha256(repr(options))[:6]}"
    width = points(MILLIMETRES[_downloads(partial(forest_svg, plot), stem, "forest")])
    preview = forest_svg(plot, width).decode()
    with st.container(height=700 if len(plot.rows) > 40 else "content", border=False):
        st.image(preview, width=round(width * _PIXELS_PER_POINT), alt="The forest plot.")


def _forest_options(analysis: Analysis) -> "Options":
    from ui.publishing.forest import Options, neutral_sides

    chain, measure = analysis.chain, analysis.chain.model.measure
    subgroups = favours = None
    with st.container(horizontal=True, vertical_alignment="bottom"):
        if names := groupings(chain):
            subgroups = st.selectbox("Subgroups", names, None, placeholder="None", width=220)
        cumulative = st.toggle("Cumulative", help="Each row is the average of the studies so far.")
    with st.expander("Wording and axis", type="compact"):
        if measure.compares:
            with st.container(horizontal=True):
                left, right = (
                    st.text_input(label, side, help="Such as “Favours treatment”, if that is so.")
                    for label, side in zip(
                        ("Left side", "Right side"), neutral_sides(analysis), strict=True
                    )
                )
            favours = left, right
        with st.container(horizontal=True):
            low, high = (
                number_input(label, f"{label}:{measure.name}", help="Empty fits it to the studies.")
                for label in ("Axis from", "Axis to")
            )
    if (low is None) != (high is None):
        raise IncompleteError("Give both ends of the axis, or neither.")
    return Options(
        cumulative, subgroups, favours, None if low is None or high is None else (low, high)
    )


def _paragraphs(analysis: Analysis, name: str) -> None:
    from ui.publishing.paragraphs import paragraphs

    written = paragraphs(analysis)
    for heading, text in (
        ("Methods", written.methods),
        ("Results", written.results),
        ("References", "\n".join(written.references)),
    ):
        st.markdown(f"**{heading}**")
        st.code(text, None, wrap_lines=True)
    download_button("Paragraphs (text)", str(written).encode(), f"paragraphs-{name}.txt")


def _r_script(analysis: Analysis, name: str) -> None:
    from ui.publishing.r_script import caveat, r_script

    table = f"chain-{name}.csv"
    try:
        script = r_script(analysis, table)
    except InputError as error:
        raise IncompleteError(str(error)) from None
    st.markdown(
        md(
            "The script computes the average again in R, from the table. "
            f"{caveat(analysis.chain) or ''} Put both files in one folder, and run it there."
        )
    )
    with st.container(horizontal=True):
        download_button("Script (R)", script, f"analysis-{name}.R")
        download_button(
            "Its table (CSV)",
            lambda: export.as_csv(export.chain_rows(analysis.converted, analysis.chain)),
            table,
        )
