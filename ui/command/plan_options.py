"""The options of `ppass plan`. One that is left out is None, so that none can be passed over."""

from argparse import ArgumentParser

from ppcore.planning.exports import PROGRAMS
from ppcore.planning.sample_size import USUAL_PEOPLE

# Each option that gives what else an SE depends on: what it is, and the measures that need it.
GIVEN = {
    "--control-risk": ("from 0 to 1", ("odds-ratio", "risk-ratio", "risk-difference")),
    "--control-events": ("expected for each control, for a rate ratio", ("rate-ratio",)),
    "--event-share": ("of people who will have the event, for a hazard ratio", ("hazard-ratio",)),
    "--exposure-each": ("for each person, for a rate; default: 1", ("rate",)),
    "--sd": ("of the outcome; for any other coefficient, SE × √n", ("mean-difference", "generic")),
}


def add(command: ArgumentParser) -> None:
    command.set_defaults(level=0.95)
    option = command.add_argument_group("the prior").add_argument
    option("--next-inflation", type=float, metavar="F", help="of this prior; default: the chain's")
    option("--vague-share", type=float, default=0.0, metavar="W", help="from 0 (default) to 0.9")

    option = command.add_argument_group("the study").add_argument
    option("--n", type=int, help=f"controls, or with one group everyone; default: {USUAL_PEOPLE}")
    option("--ratio", type=float, metavar="R", help="treated for each control; default: 1")
    option("--alpha", type=float, metavar="A", help="default: 0.05")
    option("--sides", type=int, choices=(1, 2), help="default: 2")
    option("--smallest", type=float, metavar="X", help="the smallest effect that matters")
    for name, (meaning, _) in GIVEN.items():
        option(name, type=float, metavar="X", help=meaning)

    option = command.add_argument_group("a trial whose control arm borrows the prior").add_argument
    option("--treated", type=int, metavar="N")
    option("--controls", type=int, metavar="N")
    option("--truth", type=float, nargs=2, metavar=("CONTROL", "TREATED"), help="the true values")
    option("--better", choices=("higher", "lower"), help="which is a success; default: higher")

    option = command.add_argument_group("the prior for another program").add_argument
    names = {program.lower(): program for program in PROGRAMS}
    option("--code", type=lambda name: names.get(name.lower(), name), choices=PROGRAMS)
    option("--simple", action="store_true", default=None, help="a normal, not the closer form")
    option("--pair-correlation", type=float, metavar="R", help="for JASP's paired t-test")
