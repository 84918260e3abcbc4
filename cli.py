"""The `ppass` command. Each subcommand imports only what it needs, so that it starts quickly."""

import argparse
import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ppcore.chain import Chain, replay
from ppcore.errors import InputError
from ppcore.measures import MEASURES, Measure
from ppcore.model import Model
from ppcore.reported.duplicates import find_duplicates
from ppcore.reported.entries import Entry
from ppcore.reported.numbers import DecimalMark
from ppcore.results import results
from ppcore.rules import RULES
from ppcore.tables import export
from ppcore.tables.studies import LIMITS, Options, columns_of, open_table, read_rows
from ui.chain_text import printable, printed

if TYPE_CHECKING:
    from db.changes import Settings
    from db.store import Store

_DECIMAL_MARKS: dict[str, DecimalMark] = {"point": ".", "comma": ","}
_HINTS = {
    "surprising": "Give --surprising SIZE, or a --prior.",
    "map": "Give --map COLUMN=FIELD for each column to be told, or COLUMN= to ignore one.",
    "sheet": "Give --sheet NAME.",
    "decimal": "Give --decimal point or --decimal comma.",
    "convert": "Give --convert to allow conversions between measures.",
    "treatment": "Give --treatment NAME.",
    "duplicates": "If these are different studies, give --allow-duplicates.",
}


def main(arguments: Sequence[str] | None = None) -> int:
    options = parser().parse_args(arguments)
    try:
        options.run(options)
    except InputError as error:
        _note(str(error))
        if hint := _HINTS.get(error.field or ""):
            _note(hint)
        return 2
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except KeyboardInterrupt:
        return 130
    return 0


def parser() -> argparse.ArgumentParser:
    def shared() -> argparse.ArgumentParser:
        return argparse.ArgumentParser(add_help=False)

    stored = shared()
    stored.add_argument(
        "--database",
        metavar="URL",
        default=argparse.SUPPRESS,
        help="default: a file in your data folder",
    )
    writing = shared()
    writing.add_argument("--author", help="name for the record; default: your login")

    model = shared()
    model.add_argument(
        "--measure",
        choices=MEASURES,
        default="generic",
        metavar="M",
        help=f"one of {', '.join(MEASURES)} (default)",
    )
    model.add_argument(
        "--rule",
        choices=RULES,
        default="random-effects",
        metavar="R",
        help=f"one of {', '.join(RULES)}; default: the first",
    )
    model.add_argument("--prior", help="starting prior, such as 'normal(0,4)' or flat")
    model.add_argument("--tau-prior", help="prior for τ, such as 'half-normal(0.5)'")
    model.add_argument(
        "--inflation",
        type=float,
        default=1.0,
        metavar="F",
        help="multiplies the SD of each passed prior",
    )
    model.add_argument(
        "--surprising", type=float, metavar="SIZE", help="scales the priors of a measure with units"
    )

    table = shared()
    table.add_argument(
        "--likelihood", choices=("exact", "normal"), default="exact", help="for counts"
    )
    table.add_argument(
        "--map",
        action="append",
        default=[],
        metavar="COLUMN=FIELD",
        help="say what a column holds; no FIELD ignores it",
    )
    table.add_argument(
        "--treatment",
        metavar="NAME",
        help="which of two groups named in the columns is the treatment",
    )
    table.add_argument(
        "--decimal", choices=("point", "comma"), help="the decimal mark, where it is ambiguous"
    )
    table.add_argument("--sheet", metavar="NAME", help="which sheet of a workbook")
    table.add_argument("--convert", action="store_true", help="convert results in other measures")
    table.add_argument(
        "--allow-duplicates", action="store_true", help="accept studies that look like repeats"
    )

    output = shared()
    output.add_argument("--json", action="store_true", help="print one JSON object")
    output.add_argument("--level", type=float, default=0.95, help="of the intervals; default: 0.95")
    output.add_argument(
        "--table", type=Path, metavar="FILE", help="also write the chain as .csv or .xlsx"
    )

    top = argparse.ArgumentParser(
        "ppass",
        description="Cumulative evidence by posterior passing. With no command, serve the app.",
        parents=[stored],
    )
    top.add_argument("--host", default="127.0.0.1", help="a loopback address")
    top.add_argument("--port", type=int, help="default: the first free one from 8501")
    top.add_argument("--no-browser", action="store_true", help="do not open a browser")
    top.set_defaults(run=_serve)
    commands = top.add_subparsers(title="commands", metavar="COMMAND")

    chain = commands.add_parser(
        "chain",
        parents=[model, table, output],
        help="replay a chain from a table, with no database",
    )
    chain.add_argument("file", type=Path, metavar="FILE")
    chain.set_defaults(run=_chain)

    new = commands.add_parser(
        "new", parents=[model, stored, writing], help="register a question and print its id"
    )
    new.add_argument("--title", required=True)
    new.add_argument("--positive", default="", help="what a positive effect means")
    new.add_argument("--inclusion", default="", help="which studies belong")
    new.set_defaults(run=_new)

    add = commands.add_parser(
        "add", parents=[table, stored, writing], help="append a table's studies, all or none"
    )
    add.add_argument("id", metavar="ID")
    add.add_argument("file", type=Path, metavar="FILE")
    add.set_defaults(run=_add)

    show = commands.add_parser("show", parents=[output, stored], help="print a stored chain")
    show.add_argument("id", metavar="ID")
    show.add_argument("--version", type=int, metavar="N", help="as it was after N events")
    show.set_defaults(run=_show)

    commands.add_parser(
        "list", parents=[stored], help="print each question's id and title"
    ).set_defaults(run=_list)
    return top


def _serve(options: argparse.Namespace) -> None:
    from db.connection import URL_VARIABLE, Database, database_url
    from ui import server

    server.check_address(options.host)
    os.environ[URL_VARIABLE] = database_url(getattr(options, "database", None))
    Database(os.environ[URL_VARIABLE]).engine.dispose()  # a bad one is refused before serving
    server.serve(options.host, options.port, not options.no_browser)


def _chain(options: argparse.Namespace) -> None:
    if (
        not MEASURES[options.measure].defaults
        and options.prior is None
        and options.surprising is None
    ):
        options.prior = "flat"
        _note(
            "This measure has units and no prior was given, so the prior is flat. "
            + _HINTS["surprising"]
        )
    model = _model(options)
    entries = _entries(options, model.measure)
    _check_duplicates(options, entries, [])
    _print(
        options,
        replay(model, [entry.study(model.measure) for entry in entries], options.level),
        entries,
    )


def _new(options: argparse.Namespace) -> None:
    from db.changes import Settings

    settings = Settings(options.title, _model(options), options.positive, options.inclusion)
    print(_store(options).register(settings).id)


def _add(options: argparse.Namespace) -> None:
    store = _store(options)
    question = store.question(options.id)
    entries = _entries(options, question.model.measure)
    _check_duplicates(options, entries, [study.entry for study in question.studies.values()])
    question = store.add_studies(question.id, entries, options.allow_duplicates)
    print(f"Added {len(entries)}. Version {question.version}, fingerprint {question.fingerprint}")


def _show(options: argparse.Namespace) -> None:
    question = _store(options).question(options.id, options.version)
    chain = replay(question.model, question.evidence, options.level)
    _print(
        options,
        chain,
        question.entries,
        question.settings,
        version=question.version,
        fingerprint=question.fingerprint,
    )


def _list(options: argparse.Namespace) -> None:
    for question_id, title in _store(options).titles().items():
        print(question_id, printable(" ".join(title.split())))


def _model(options: argparse.Namespace) -> Model:
    names = ("rule", "prior", "tau_prior", "inflation", "surprising")
    return Model.of(options.measure, **{name: getattr(options, name) for name in names})


def _store(options: argparse.Namespace) -> "Store":
    from db.connection import Database, database_url
    from db.store import Store, local_author

    database = Database(database_url(getattr(options, "database", None)))
    return Store(database, getattr(options, "author", None) or local_author())


def _contents(path: Path, megabytes: int) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(megabytes * 10**6 + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def _entries(options: argparse.Namespace, measure: Measure) -> list[Entry]:
    sheet = open_table(_contents(options.file, LIMITS.megabytes), options.sheet)
    mapping = {pair.rpartition("=")[0]: pair.rpartition("=")[2] or None for pair in options.map}
    decimal = _DECIMAL_MARKS.get(options.decimal)
    chosen = Options(
        mapping, options.treatment, decimal, options.convert, options.likelihood == "exact"
    )
    reading = read_rows(sheet, measure, chosen)
    used = columns_of(sheet, chosen).fields
    if unused := [name for name in sheet.header if name not in used]:
        _note(f"Columns not used: {', '.join(unused)}.")
    return reading.checked()


def _check_duplicates(options: argparse.Namespace, new: list[Entry], stored: list[Entry]) -> None:
    found = [] if options.allow_duplicates else find_duplicates(new, stored)
    if likely := [str(each) for each in found if each.likely]:
        raise InputError("\n".join(likely), "duplicates")
    for possible in found[:20]:
        _note(f"Possible duplicate: {possible}")


def _print(
    options: argparse.Namespace,
    chain: Chain,
    entries: list[Entry],
    settings: "Settings | None" = None,
    **record: object,
) -> None:
    if options.table:
        write = export.as_excel if options.table.suffix.lower() == ".xlsx" else export.as_csv
        try:
            with options.table.open("xb") as file:
                file.write(write(export.chain_rows(entries, chain)))
        except OSError as error:
            raise InputError(f"Cannot write {options.table}: {error.strerror}.") from None
    if options.json:
        print(json.dumps(results(chain) | record, allow_nan=False))
    else:
        sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
        print(printed(chain, settings))


def _note(text: str) -> None:
    print(printable(text), file=sys.stderr)


if __name__ == "__main__":
    sys.exit(main())
