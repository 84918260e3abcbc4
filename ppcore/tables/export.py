"""Write a chain as a table that metafor and JASP can read, and that reads back unchanged."""

import csv
import io
import json
import math
import re
from collections.abc import Mapping, Sequence

from ppcore.chain import Chain
from ppcore.distributions.scales import IDENTITY
from ppcore.likelihoods.formulas import Formula
from ppcore.measures import MEASURES, Measure
from ppcore.reported.conversion import Conversion
from ppcore.reported.entries import Entry
from ppcore.reported.estimates import ANALYSED, PRINTED
from ppcore.reported.fields import FIELDS, RESULT_FIELDS, Cells
from ppcore.reported.numbers import is_number, unambiguous
from ppcore.tables.columns import EXPORT_MARK, KEPT_PREFIX, match_columns
from ppcore.tables.sheets import guarded

type Cell = str | float | None
type Rows = Sequence[Mapping[str, Cell]]

EXAMPLE_LABEL = re.compile(r"example \d+ \(replace me\)", re.IGNORECASE)
_DERIVED = re.compile(
    rf"sei|vi|{EXPORT_MARK}|predictive_cdf|share|likelihood_formula|"
    r"(prior|posterior|average|tau)_(mean|sd|median|lower|upper)"
)
_EXAMPLES: dict[str, list[dict[str, Cell]]] = {
    "smd": [
        {"mean1": 12, "sd1": 4, "n1": 25, "mean2": 10, "sd2": 4, "n2": 25},
        {"result": "t(38) = 2.50", "n1": 20, "n2": 20},
        {"f": 4, "direction": "lower", "n1": 30, "n2": 30},
        {"d": 0.4, "n1": 50, "n2": 48},
        {"design": "paired", "t": 3, "n": 25, "r": 0.8},
    ],
    "mean-difference": [{"mean1": 12, "sd1": 4, "n1": 25, "mean2": 10, "sd2": 4, "n2": 25}],
    "odds-ratio": [{"events1": 30, "n1": 50, "events2": 20, "n2": 50}],
    "risk-ratio": [{"events1": 30, "n1": 50, "events2": 20, "n2": 50}],
    "risk-difference": [{"events1": 30, "n1": 50, "events2": 20, "n2": 50}],
    "rate-ratio": [{"events1": 30, "exposure1": 120, "events2": 20, "exposure2": 115}],
    "hazard-ratio": [{"o_minus_e": -9.4, "oe_variance": 31.2}],
    "correlation": [{"r": 0.5, "n": 28}],
    "proportion": [{"events": 12, "n": 40}],
    "rate": [{"events": 12, "exposure": 40}],
}


def template(measure: Measure) -> Rows:
    """Return made-up rows that show the forms a measure takes."""
    limits = [round(float(measure.scale.to_display(x)), 2) for x in (0.4, 0.1, 0.7)]
    printed = analysed = "estimate"
    if measure.scale is not IDENTITY:  # a column for each scale
        printed, analysed = (
            next((name for name, gives in named.items() if gives == measure.name), "estimate")
            for named in (PRINTED, ANALYSED)
        )
    interval = dict(zip((printed, "lower", "upper"), limits, strict=True))
    with_se: dict[str, Cell] = {analysed: 0.3, "se": 0.2}
    if measure.scale is not IDENTITY and printed == analysed:
        with_se["estimate_scale"] = "analysis"
    examples: Rows = [*_EXAMPLES.get(measure.name, []), interval, with_se]
    return [
        {"study": f"Example {number} (replace me)", "year": None, "source": None, **example}
        for number, example in enumerate(examples, 1)
    ]


def is_example(cells: Cells) -> bool:
    """Say whether a row's numbers are still those of one of the templates' examples."""

    def numbers(row: Mapping[str, Cell]) -> list[float]:
        return sorted(float(str(cell)) for cell in row.values() if is_number(str(cell)))

    return any(numbers(cells) == numbers(row) for m in MEASURES.values() for row in template(m))


def is_derived(name: str) -> bool:
    """Say whether an export's column holds the chain's results, and nothing that was entered."""
    return bool(_DERIVED.fullmatch(name))


def chain_rows(converted: Sequence[tuple[Entry, Conversion]], chain: Chain) -> Rows:
    """Return one row a study: metafor's columns, what was entered, then the link's results.

    `yi`, `sei` and `vi` are unweighted, and empty for a study that says nothing about the effect.
    """
    used = {name for entry, _ in converted if len(entry.results) == 1 for name in entry.results[0]}
    names = dict.fromkeys(name for entry, _ in converted for name in entry.characteristics)
    headings = characteristic_headings([*names])
    rows = []
    for (entry, result), link, share in zip(
        converted, chain.links, chain.shares.tolist(), strict=True
    ):
        normal, informative = link.study.likelihood, any(link.study.likelihood.closed)
        single = entry.results[0] if len(entry.results) == 1 else {}
        row: dict[str, Cell] = {
            "study": entry.label,
            "year": entry.year,
            "yi": normal.estimate if informative else None,
            "sei": normal.se if informative else None,
            "vi": normal.se**2 if informative else None,
            EXPORT_MARK: result.form,
            **{name: _typed(name, single.get(name)) for name in RESULT_FIELDS if name in used},
            "parts": None if single else json.dumps(entry.results, ensure_ascii=False),
            "sample_correlation": entry.sample_correlation,
            "likelihood": None if entry.exact else "normal",
            "likelihood_formula": _written(result.curve) if informative else None,
            "weight": link.study.weight,
            "inflation": link.study.inflation,
            "publication": link.study.publication,
            "source": entry.source,
            "notes": entry.notes,
            "tags": ", ".join(entry.tags),
            **{heading: entry.characteristics.get(name) for name, heading in headings.items()},
        }
        summaries = {"prior": link.prior, "posterior": link.posterior, "average": link.effect}
        for name, summary in (summaries | {"tau": link.tau}).items():
            for part in ("mean", "sd", "median", "lower", "upper"):
                row[f"{name}_{part}"] = getattr(summary, part, None)
        rows.append(row | {"predictive_cdf": link.predictive_cdf, "share": share})
    filled = {name for row in rows for name, cell in row.items() if not _empty(cell)}
    return [{name: cell for name, cell in row.items() if name in filled} for row in rows]


def _written(curve: Formula | None) -> str | None:
    """Write a likelihood that is not normal as words, such as "mirrored binomial 3 20"."""
    if curve is None:
        return None
    numbers = (str(number).removesuffix(".0") for number in curve.numbers)
    return " ".join([*["mirrored"] * curve.mirrored, curve.family, *numbers])


def characteristic_headings(names: list[str]) -> dict[str, str]:
    """Keep each name, unless it would be read back as something else."""
    fields = match_columns([EXPORT_MARK, "study", *names]).fields
    return {
        name: KEPT_PREFIX + name
        if name in fields or is_derived(name) or name.startswith(KEPT_PREFIX) or name in FIELDS
        else name
        for name in names
    }


def as_csv(rows: Rows) -> bytes:
    """Write UTF-8 with the mark that makes Excel read it so. Text never runs as a formula."""
    file = io.StringIO()
    csv.writer(file).writerows(
        [guarded(cell) if isinstance(cell, str) else unambiguous(cell) for cell in row]
        for row in _grid(rows)
    )
    return file.getvalue().encode("utf-8-sig")


def as_excel(rows: Rows) -> bytes:
    import xlsxwriter

    file = io.BytesIO()
    plain = {"strings_to_formulas": False, "strings_to_urls": False, "in_memory": True}
    with xlsxwriter.Workbook(file, plain) as book:
        sheet = book.add_worksheet("Studies")
        for number, row in enumerate(_grid(rows)):
            for column, cell in enumerate(row):
                write = sheet.write_string if isinstance(cell, str) else sheet.write_number
                if cell != "":
                    write(number, column, cell)
        sheet.freeze_panes(1, 1)
        sheet.set_column(0, 0, 32)
    return file.getvalue()


def _typed(name: str, text: str | None) -> Cell:
    return float(text) if text and FIELDS[name].is_number else text


def _empty(cell: Cell) -> bool:
    return not cell if isinstance(cell, str) else cell is None or not math.isfinite(cell)


def _grid(rows: Rows) -> list[list[str | float]]:
    names = list(dict.fromkeys(name for row in rows for name in row))
    body = [
        ["" if (c := row.get(name)) is None or _empty(c) else c for name in names] for row in rows
    ]
    return [list(names), *body]
