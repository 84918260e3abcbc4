"""The files that `chain` and `show` write: the table, a forest plot, paragraphs and an R script."""

import os
from argparse import ArgumentParser, Namespace
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from db.whole_files import written_whole
from ppcore.errors import InputError
from ppcore.tables import export
from ui.command import note
from ui.publishing import Analysis

_OF_THE_FIGURE = ("figure_columns", "cumulative", "subgroups", "favours", "axis")
_FILES = ("table", "figure", "paragraphs", "r_script")


def options_for(command: ArgumentParser) -> None:
    add = command.add_argument_group("for a paper").add_argument
    add("--figure", type=Path, metavar="FILE", help="write a forest plot as .svg, .pdf or .png")
    add("--figure-columns", type=int, choices=(1, 2), help="its width; default: 2")
    add("--cumulative", action="store_true", help="draw the average after each study")
    add("--subgroups", metavar="COL", help="split the plot by a characteristic")
    add("--favours", nargs=2, metavar=("LEFT", "RIGHT"), help="words for the sides of the null")
    add("--axis", nargs=2, type=float, metavar=("LOW", "HIGH"), help="the ends of its axis")
    add("--paragraphs", type=Path, metavar="FILE", help="write methods and results as plain text")
    add("--r-script", type=Path, metavar="FILE", help="write R code that reanalyses the --table")


def check(options: Namespace) -> None:
    """Refuse what can be refused before any work is done, or any file written."""
    for name in _OF_THE_FIGURE:
        if options.figure is None and getattr(options, name) not in (None, False):
            raise InputError(f"--{name.replace('_', '-')} needs --figure FILE.")
    if options.figure:
        from ui.publishing.files import check_ending

        check_ending(_ending(options.figure))
    if options.paragraphs and _ending(options.paragraphs) not in ("", "txt", "md"):
        raise InputError("--paragraphs writes plain text, so name a .txt file.")
    if options.r_script and not (options.table and _ending(options.table) == "csv"):
        raise InputError("The R script reads the exported table, so give --table FILE.csv too.")
    paths = [path for name in _FILES if (path := getattr(options, name))]
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError("Each file to write needs a name of its own.")
    for path in paths:
        if os.path.lexists(path):
            raise InputError(f"Cannot write {path}: File exists.")


def write_files(options: Namespace, analysis: Analysis) -> None:
    """Write every file that was asked for. If one cannot be made, none is written."""
    with ExitStack() as drafts:
        for path, contents in _files(options, analysis).items():
            drafts.enter_context(written_whole(path)).write_bytes(contents)


def _files(options: Namespace, analysis: Analysis) -> dict[Path, bytes]:
    files = {}
    if options.figure:
        files[options.figure] = _figure(options, analysis)
    if options.table:
        write = export.as_excel if _ending(options.table) == "xlsx" else export.as_csv
        files[options.table] = write(export.chain_rows(analysis.converted, analysis.chain))
    if options.paragraphs:
        from ui.publishing.paragraphs import paragraphs

        files[options.paragraphs] = str(paragraphs(analysis)).encode()
    if options.r_script:
        from ui.publishing.r_script import caveat, r_script

        files[options.r_script] = r_script(analysis, options.table.name)
        if differs := caveat(analysis.chain):
            note(f"About the R script: {differs}")
    return files


def _figure(options: Namespace, analysis: Analysis) -> bytes:
    from ui.publishing.files import figure_file
    from ui.publishing.forest import Options, forest
    from ui.publishing.forest_layout import forest_svg
    from ui.publishing.typesetting import lacking_fonts

    favours, limits = (each and tuple(each) for each in (options.favours, options.axis))
    plot = forest(analysis, Options(options.cumulative, options.subgroups, favours, limits))
    if (ending := _ending(options.figure)) != "svg" and (warning := lacking_fonts(plot.texts)):
        note(warning)
    return figure_file(partial(forest_svg, plot), ending, options.figure_columns or 2)


def _ending(path: Path) -> str:
    return path.suffix.lower().removeprefix(".")
