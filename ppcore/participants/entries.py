"""From analysed rows to entries."""

import re
from collections.abc import Mapping

from ppcore.errors import InputError
from ppcore.measures import Measure
from ppcore.participants.analysis import Analysis, analyse
from ppcore.participants.outcome import Outcome
from ppcore.participants.rows import Rows
from ppcore.reported.entries import Entry


def analyse_all(studies: Mapping[str, Rows], measure: Measure) -> dict[str, Analysis]:
    analyses = {}
    for label, rows in studies.items():
        try:
            analyses[label] = analyse(rows, measure)
        except InputError as error:
            named = f"{label}: {error}" if len(studies) > 1 else str(error)
            raise InputError(named, error.field) from None
    return analyses


def entries_of(
    studies: Mapping[str, Rows],
    analyses: Mapping[str, Analysis],
    measure: Measure,
    outcomes: Mapping[str, Outcome] | None = None,
) -> list[Entry]:
    """Return an entry for each study. A slow one needs an outcome that passed its diagnostics."""
    entries = []
    for label, analysis in analyses.items():
        outcome = (outcomes or {}).get(label) if analysis.slow else None
        if analysis.slow and outcome is None:
            raise InputError(f"{label}: this needs MCMC, because {analysis.slow}.")
        if outcome and outcome.cells is None:
            raise InputError(f"{label}: {outcome.problem}")
        result = analysis.result(measure, outcome.cells if outcome else None)
        if outcome:
            result["typed"] = f"{result['typed'].removesuffix('.')}. {outcome.diagnostics}"
        entries.append(Entry(label, (result,), rows_digest=studies[label].digest))
        try:
            entries[-1].convert(measure)
        except InputError as error:
            raise InputError(f"{label}: {error}") from None
    return entries


def diagnostics_of(entry: Entry) -> str:
    """Return what an entry says of the MCMC fit that it came from, or "" if it came from none."""
    typed = entry.results[0].get("typed", "")
    if stated := re.search(r"MCMC diagnostics: .*", typed):
        return stated[0]
    stated = re.search(r"posterior draws \((R-hat [\d.]+), worth ([\d,]+) independent", typed)
    return f"MCMC diagnostics: {stated[1]}, effective sample size {stated[2]}." if stated else ""
