"""The commands and their options. `run` names the function in `ui.command.run` to call."""

from argparse import SUPPRESS, ArgumentParser
from collections.abc import Callable
from functools import partial
from pathlib import Path

from ppcore.checks.p_values import STATISTICS
from ui.command import plan_options
from ui.command.option_groups import (
    as_json,
    author,
    blind,
    database,
    files,
    model,
    output,
    publication,
    question,
)
from ui.command.structure import clusters, next_study

type Group = Callable[[ArgumentParser], None]


def parser() -> ArgumentParser:
    about = "Cumulative evidence by posterior passing. With no command, serve the app."
    top = ArgumentParser("ppass", description=about)
    _serve(top)
    commands = top.add_subparsers(title="commands", metavar="COMMAND")

    def add(name: str, purpose: str, *groups: Group, run: str = "") -> None:
        command = commands.add_parser(name, help=purpose, description=purpose)
        command.set_defaults(run=run or name.replace("-", "_"))
        for group in groups:
            group(command)

    add("chain", "replay a chain from a table, with no database", model, files, output)
    add("check", "a predictive p-value for a table's chain", model, files, _test, as_json)
    add(
        "plan",
        "plan the next study of a table's chain",
        model,
        files,
        next_study,
        plan_options.add,
        as_json,
    )
    add(
        "new",
        "register a question and print its id",
        _settings,
        model,
        clusters,
        publication,
        database,
        author,
    )
    add("add", "append a table's studies, all or none", question, files, _lock, database, author)
    add("show", "print a stored chain", question, _version, output, database)
    add("list", "print each question's id and title", database, run="list_questions")
    add("report", "write a report, as .html, .pdf or .docx", question, _out, blind, database)
    add("export", "write a bundle", question, _out, _rows, blind, database, run="export_bundle")
    add("verify", "check a bundle's hashes and results", _file, run="verify_bundle")
    add("import", "continue a bundle's chain", _file, database, author, run="import_bundle")
    add("simulate", "simulate literatures; sizes default to the paper's", _simulation, as_json)
    add("backup", "copy the database to a new file", _file, database)
    add("restore", "add a backup's questions and people", _file, database)
    add("reset-password", "print a link that sets a new password", _name, database)
    return top


def _serve(top: ArgumentParser) -> None:
    database(top)
    add = top.add_argument
    add("--host", default="127.0.0.1", help="any but a loopback address turns sign-in on")
    add("--port", type=int, help="default: the first free one from 8501")
    add("--no-browser", action="store_true", help="do not open a browser")
    add("--sign-in", action="store_true", help="require sign-in, as behind a proxy")
    top.set_defaults(run="serve")


def _test(command: ArgumentParser) -> None:
    add = command.add_argument_group("the test").add_argument
    add("--null", default="effect=0", help="such as 'effect>=0', 'tau=0' or 'LABEL<=0'")
    add("--statistic", choices=STATISTICS, default="cdf")
    add("--replicates", type=int, default=10_000, metavar="N")
    add("--seed", type=int, default=1, metavar="S")
    add("--prior-predictive", action="store_true", help="draw from the prior, not the posterior")
    command.set_defaults(level=0.95)


def _settings(command: ArgumentParser) -> None:
    add = command.add_argument
    add("--title", required=True)
    add("--positive", default="", help="what a positive effect means")
    add("--inclusion", default="", help="which studies belong")


def _simulation(command: ArgumentParser) -> None:
    add = command.add_argument
    design = partial(add, default=SUPPRESS, type=float, metavar="X")  # `Setup` has the defaults
    add("--paper", action="store_true", help="print the published values beside the results")
    for name in ("effects", "participant-sds"):
        design(f"--{name}", nargs="+")
    for name in ("repeats", "studies", "participants", "trials", "population", "seed"):
        design(f"--{name}", type=int, metavar="N")
    design("--tau", help="the between-study SD of true effects")
    design("--bias", help="share of null results unpublished")
    design("--inflation", help="of each passed prior's SD")
    add("--extras", action="store_true", help="add random-effects, robust and joint passing")
    add("--cores", type=int, choices=range(1, 33), metavar="N", help="default: all")


def _lock(command: ArgumentParser) -> None:
    purpose = "the locked prior that the studies were planned with"
    command.add_argument("--lock", type=int, metavar="VERSION", help=purpose)


def _version(command: ArgumentParser) -> None:
    command.add_argument("--version", type=int, metavar="N", help="as it was after N events")


def _rows(command: ArgumentParser) -> None:
    command.add_argument("--rows", action="store_true", help="include participant rows")


def _out(command: ArgumentParser) -> None:
    command.add_argument("--out", type=Path, required=True, metavar="FILE")


def _file(command: ArgumentParser) -> None:
    command.add_argument("file", type=Path, metavar="FILE")


def _name(command: ArgumentParser) -> None:
    command.add_argument("name", metavar="NAME")
