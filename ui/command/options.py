"""The command's options. `run` names the function in `ui.command.run` to call."""

import argparse
from pathlib import Path

from ppcore.checks.p_values import STATISTICS
from ppcore.measures import MEASURES
from ppcore.participants.recipe import FAMILIES
from ppcore.rules import RULES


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
        help="the treatment: a group named in the columns, or a level",
    )
    table.add_argument(
        "--decimal", choices=("point", "comma"), help="the decimal mark, where it is ambiguous"
    )
    table.add_argument("--sheet", metavar="NAME", help="which sheet of a workbook")
    table.add_argument("--convert", action="store_true", help="convert results in other measures")
    table.add_argument(
        "--allow-duplicates", action="store_true", help="accept studies that look like repeats"
    )

    people = table.add_argument_group("participant data, with --outcome")
    people.add_argument(
        "--outcome", action="append", metavar="COL", help="repeat it to average items"
    )
    people.add_argument("--label", default="Participant data", help="of the study")
    people.add_argument("--family", choices=FAMILIES, default="normal")
    people.add_argument("--trials", "--exposure", dest="size", default="", metavar="COL")
    people.add_argument("--effect", default="", metavar="COL|A:B", help="none means one sample")
    people.add_argument(
        "--control",
        action="append",
        default=[],
        metavar="LEVEL",
        help="once for each factor that needs it",
    )
    people.add_argument("--covariate", action="extend", nargs="+", default=[], metavar="COL")
    people.add_argument(
        "--group",
        action="extend",
        nargs="+",
        default=[],
        metavar="COL",
        help="the participant, then the item",
    )
    people.add_argument(
        "--independent", action="store_true", help="every row is a different person"
    )
    people.add_argument(
        "--ids-restart-in", default="", metavar="COL", help="such as a group, site or file"
    )
    people.add_argument(
        "--same-ids", action="store_true", help="one id in several files is one person"
    )
    people.add_argument("--by", default="", metavar="COL", help="each of its values is one study")
    people.add_argument(
        "--where",
        action="append",
        default=[],
        metavar="COL=VALUE",
        help="keep these rows; also != < <= > >=",
    )
    people.add_argument("--missing", action="append", default=[], metavar="CODE")
    people.add_argument("--success", default="", metavar="VALUE", help="of a yes-or-no outcome")
    people.add_argument(
        "--baseline", default="", metavar="COL", help="the control measurement, in the same row"
    )
    people.add_argument(
        "--reference", type=float, metavar="VALUE", help="what one sample is compared with"
    )
    people.add_argument(
        "--reverse", action="append", default=[], metavar="COL", help="a reverse-coded item"
    )
    people.add_argument(
        "--scale", type=float, nargs=2, metavar=("LOW", "HIGH"), help="of the items"
    )
    people.add_argument("--log", action="store_true", help="analyse the outcome's logarithm")
    people.add_argument(
        "--flip", action="store_true", help="the outcome is scored the other way round"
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
    top.add_argument(
        "--host", default="127.0.0.1", help="any but a loopback address turns sign-in on"
    )
    top.add_argument("--port", type=int, help="default: the first free one from 8501")
    top.add_argument("--no-browser", action="store_true", help="do not open a browser")
    top.add_argument("--sign-in", action="store_true", help="require sign-in, as behind a proxy")
    top.set_defaults(run="serve")
    commands = top.add_subparsers(title="commands", metavar="COMMAND")

    chain = commands.add_parser(
        "chain",
        parents=[model, table, output],
        help="replay a chain from a table, with no database",
    )
    chain.add_argument("files", type=Path, nargs="+", metavar="FILE")
    chain.set_defaults(run="chain")

    check = commands.add_parser(
        "check", parents=[model, table], help="a predictive p-value for a table's chain"
    )
    check.add_argument("files", type=Path, nargs="+", metavar="FILE")
    check.add_argument(
        "--null", default="effect=0", help="such as 'effect>=0', 'tau=0' or 'LABEL<=0'"
    )
    check.add_argument("--statistic", choices=STATISTICS, default="cdf")
    check.add_argument("--replicates", type=int, default=10_000, metavar="N")
    check.add_argument("--seed", type=int, default=1, metavar="S")
    check.add_argument(
        "--prior-predictive", action="store_true", help="draw from the prior, not the posterior"
    )
    check.add_argument("--json", action="store_true", help="print one JSON object")
    check.set_defaults(run="check", level=0.95)

    new = commands.add_parser(
        "new", parents=[model, stored, writing], help="register a question and print its id"
    )
    new.add_argument("--title", required=True)
    new.add_argument("--positive", default="", help="what a positive effect means")
    new.add_argument("--inclusion", default="", help="which studies belong")
    new.set_defaults(run="new")

    add = commands.add_parser(
        "add", parents=[table, stored, writing], help="append a table's studies, all or none"
    )
    add.add_argument("id", metavar="ID")
    add.add_argument("files", type=Path, nargs="+", metavar="FILE")
    add.add_argument(
        "--lock",
        type=int,
        metavar="VERSION",
        help="the locked prior that the studies were planned with",
    )
    add.set_defaults(run="add")

    simulate = commands.add_parser(
        "simulate", help="simulate literatures; sizes default to the paper's"
    )
    simulate.add_argument(
        "--paper", action="store_true", help="print the published values beside the results"
    )
    for name in ("effects", "participant-sds"):
        simulate.add_argument(
            f"--{name}", type=float, nargs="+", default=argparse.SUPPRESS, metavar="X"
        )
    for name in ("repeats", "experiments", "participants", "trials", "population", "seed"):
        simulate.add_argument(f"--{name}", type=int, default=argparse.SUPPRESS, metavar="N")
    for name, purpose in (
        ("heterogeneity", "SD of the effect between experiments"),
        ("bias", "share of null results unpublished"),
        ("inflation", "of each passed prior's SD"),
    ):
        simulate.add_argument(
            f"--{name}", type=float, default=argparse.SUPPRESS, metavar="X", help=purpose
        )
    simulate.add_argument(
        "--extras", action="store_true", help="add random-effects and joint passing"
    )
    simulate.add_argument(
        "--cores", type=int, choices=range(1, 33), metavar="N", help="default: all"
    )
    simulate.add_argument("--json", action="store_true", help="print one JSON object")
    simulate.set_defaults(run="simulate")

    export = commands.add_parser(
        "export", parents=[stored], help="write a question's whole record as one JSON file"
    )
    export.add_argument("id", metavar="ID")
    export.add_argument("--out", type=Path, required=True, metavar="BUNDLE")
    export.add_argument("--rows", action="store_true", help="include participant rows")
    report = commands.add_parser(
        "report", parents=[stored], help="write a report, as .html or .pdf"
    )
    report.add_argument("id", metavar="ID")
    report.add_argument("--out", type=Path, required=True, metavar="FILE")
    for command, name in ((export, "export_bundle"), (report, "report")):
        command.add_argument("--blind", action="store_true", help="leave out authors and notes")
        command.set_defaults(run=name)
    for name, parents, purpose in (
        ("verify", [], "check a bundle's hashes and results"),
        ("import", [stored, writing], "continue a bundle's chain; prints the new id"),
    ):
        command = commands.add_parser(name, parents=parents, help=purpose)
        command.add_argument("bundle", type=Path, metavar="BUNDLE")
        command.set_defaults(run=f"{name}_bundle")

    for name, purpose in (
        ("backup", "copy the database to a new file"),
        ("restore", "add a backup's questions and people"),
    ):
        command = commands.add_parser(name, parents=[stored], help=purpose)
        command.add_argument("file", type=Path, metavar="FILE")
        command.set_defaults(run=name)
    reset = commands.add_parser(
        "reset-password", parents=[stored], help="print a link that sets a new password"
    )
    reset.add_argument("name", metavar="NAME")
    reset.set_defaults(run="reset_password")

    show = commands.add_parser("show", parents=[output, stored], help="print a stored chain")
    show.add_argument("id", metavar="ID")
    show.add_argument("--version", type=int, metavar="N", help="as it was after N events")
    show.set_defaults(run="show")

    commands.add_parser(
        "list", parents=[stored], help="print each question's id and title"
    ).set_defaults(run="list_questions")
    return top
