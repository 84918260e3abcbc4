"""Options that several commands share. Each function adds one group to a command."""

from argparse import SUPPRESS, ArgumentParser
from pathlib import Path

from ppcore.measures import MEASURES
from ppcore.models.rules import RULES
from ppcore.models.study import PUBLICATIONS
from ui.command import participant_files, publishing, structure, study_tables


def database(command: ArgumentParser) -> None:
    command.add_argument(
        "--database", metavar="URL", default=SUPPRESS, help="default: a file in your data folder"
    )


def author(command: ArgumentParser) -> None:
    command.add_argument("--author", help="name for the record; default: your login")


def question(command: ArgumentParser) -> None:
    command.add_argument(
        "id", metavar="ID", help="of the question, from `ppass new` or `ppass list`"
    )


def blind(command: ArgumentParser) -> None:
    command.add_argument("--blind", action="store_true", help="leave out authors and notes")


def as_json(command: ArgumentParser) -> None:
    command.add_argument("--json", action="store_true", help="print one JSON object")


def output(command: ArgumentParser) -> None:
    structure.next_study(command)
    as_json(command)
    add = command.add_argument
    add("--level", type=float, default=0.95, help="of the intervals; default: 0.95")
    add("--table", type=Path, metavar="FILE", help="also write the chain as .csv or .xlsx")
    publishing.options_for(command)


def model(command: ArgumentParser) -> None:
    add = command.add_argument_group("the model").add_argument
    measures, rules = (
        f"one of {', '.join(MEASURES)} (default)",
        f"one of {', '.join(RULES)}; default: the first that suits",
    )
    add("--measure", choices=MEASURES, default="generic", metavar="M", help=measures)
    add("--rule", choices=RULES, metavar="R", help=rules)
    add("--prior", help="starting prior, such as 'normal(0,4)' or flat")
    add("--tau-prior", help="prior for the between-study SD, such as 'half-normal(0.5)'")
    add("--inflation", type=float, default=1.0, metavar="F", help="of each passed prior's SD")
    add(
        "--surprising", type=float, metavar="SIZE", help="scales the priors of a measure with units"
    )
    structure.moderators(command)


def publication(command: ArgumentParser) -> None:
    purpose = f"of studies that do not state it: one of {', '.join(PUBLICATIONS)}"
    command.add_argument("--publication", choices=PUBLICATIONS, metavar="P", help=purpose)


def files(command: ArgumentParser) -> None:
    command.add_argument("files", type=Path, nargs="+", metavar="FILE")
    publication(command)
    structure.clusters(command)
    add = command.add_argument_group("reading the file").add_argument
    add("--likelihood", choices=("exact", "normal"), default="exact", help="for counts")
    add("--treatment", metavar="NAME", help="a group named in the columns, or a level")
    add("--decimal", choices=("point", "comma"), help="the decimal mark, where it is ambiguous")
    add("--sheet", metavar="NAME", help="which sheet of a workbook")
    about = "a characteristic of the studies that lack it"
    add("--describe", action="append", default=[], metavar="COL=VALUE", help=about)
    add("--convert", action="store_true", help="convert results in other measures")
    add("--allow-duplicates", action="store_true", help="accept studies that look like repeats")
    study_tables.options_for(command)
    participant_files.options_for(command)
