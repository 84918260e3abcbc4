"""`ppass plan`: what the Next study page shows, for a table's chain."""

import json
from argparse import Namespace
from collections.abc import Iterable
from typing import Any, NamedTuple

from ppcore.chain import Chain
from ppcore.checks.findings import findings
from ppcore.distributions.tabulated import Tabulated
from ppcore.errors import InputError
from ppcore.measures import Measure
from ppcore.planning import exports, historical_controls, jasp
from ppcore.planning.conclusion import prospect
from ppcore.planning.criterion import USUAL, Criterion
from ppcore.planning.historical_controls import Borrowing, Trial
from ppcore.planning.sample_size import TARGET, USUAL_PEOPLE, Plan, Planner
from ui.command import note
from ui.command.plan_options import GIVEN
from ui.text import planning_text, structure
from ui.text.chain_text import finding_lines, model_line, printable

_TRIAL = ("--treated", "--controls", "--truth")
_TEST = ("--alpha", "--sides")
_STUDY = ("--n", "--ratio", "--smallest")
_ALWAYS = ("worth", "sample", "another_study", "success", "trial", "code")  # null if not planned


class Part(NamedTuple):
    """One part of the plan, for `--json` and for reading."""

    numbers: dict[str, Any]
    paragraphs: list[str]


def print_plan(options: Namespace, chain: Chain) -> None:
    measure, inflation = chain.model.measure, options.next_inflation
    _check_options(options, measure)
    if not len(chain.counted):
        _refuse(options, ["--next-inflation"], "while no study counts")
    inflation = chain.next_inflation if inflation is None else inflation
    passed = chain.passed_on(inflation, options.vague_share)
    median, lower, upper = passed.prior.summaries(0.95)[0, 2:].tolist()
    prior = {"median": median, "lower": lower, "upper": upper}
    prior |= {"inflation": inflation, "vague_share": options.vague_share}
    described = structure.next_study(chain.model, chain.cluster_share is not None)
    said = f"{planning_text.the_prior(passed, chain.model, described)}\n{model_line(chain.model)}"
    parts = [Part({"prior": prior}, [said])]
    if planner := _planner(options, passed.prior, measure):
        parts.append(Part({"worth": planner.worth}, [planning_text.worth(planner)]))
        if options.truth:
            parts.append(_trial(options, planner))
        else:
            n = USUAL_PEOPLE if options.n is None else options.n
            parts += [_sample(planner, n), _another_study(chain, planner, n)]
    if options.code:
        parts.append(_code(options, passed.prior, measure))
    found = findings(chain)
    if options.json:
        numbers: dict[str, Any] = {"model": chain.model.as_text(), "scale": measure.scale.name}
        numbers |= dict.fromkeys(_ALWAYS)
        numbers |= {name: value for part in parts for name, value in part.numbers.items()}
        listed = [each._asdict() | {"severity": each.severity.name.lower()} for each in found]
        print(json.dumps(numbers | {"findings": listed}, allow_nan=False))
    else:
        paragraphs = [each.replace("**", "") for part in parts for each in part.paragraphs]
        paragraphs += [" ".join(line.split()) for line in finding_lines(found)]
        print(printable("\n\n".join(paragraphs)))


def _value(options: Namespace, name: str) -> Any:
    return getattr(options, name.removeprefix("--").replace("-", "_"))


def _given(options: Namespace, names: Iterable[str]) -> list[str]:
    return [name for name in names if _value(options, name) is not None]


def _refuse(options: Namespace, names: Iterable[str], when: str) -> None:
    if given := _given(options, names):
        raise InputError(f"{', '.join(given)} cannot be used {when}.")


def _check_options(options: Namespace, measure: Measure) -> None:
    others = [name for name, (_, measures) in GIVEN.items() if measure.name not in measures]
    _refuse(options, others, f"with the measure {measure.name}")
    if not historical_controls.suits(measure):
        _refuse(
            options,
            [*_TRIAL, "--better"],
            f"with the measure {measure.name}. Borrowing controls needs a chain of control arms, "
            "with --measure proportion, rate or, for means, generic",
        )
    if _given(options, [*_TRIAL, "--better"]):
        if len(_given(options, _TRIAL)) < len(_TRIAL):
            raise InputError("A trial needs --treated N, --controls N and --truth CONTROL TREATED.")
        _refuse(options, _STUDY, "for a trial, which has --treated, --controls and --truth instead")
    elif not measure.compares:
        _refuse(options, _TEST, f"for a {measure.noun} without a trial, since nothing is tested")
    if options.code is None:
        _refuse(options, ["--simple"], "without --code")
    if options.code != exports.JASP:
        _refuse(options, ["--pair-correlation"], "without --code JASP")


def _planner(options: Namespace, prior: Tabulated, measure: Measure) -> Planner | None:
    """Return None if the design lacks what its SE depends on, and none of it was asked for."""
    name = next((name for name, (_, needing) in GIVEN.items() if measure.name in needing), None)
    given = _value(options, name) if name else 1.0
    if given is None and measure.name == "rate":
        given = 1.0
        note(f"Each person is taken to have one unit of exposure. {name} changes that.")
    if given is None:
        _refuse(options, [*_TRIAL, *_STUDY, *_TEST], f"without {name}")
        note(f"Give {name} to plan the sample too.")
        return None
    criterion = Criterion(
        USUAL.alpha if options.alpha is None else options.alpha, options.sides or USUAL.sides
    )
    plan = Plan(measure, given, 1.0 if options.ratio is None else options.ratio)
    return Planner(prior, plan, criterion, options.smallest)


def _sample(planner: Planner, n: int) -> Part:
    outlook, plan = planner.outlook(n), planner.plan
    numbers: dict[str, Any] = {"n": n, "treated": int(plan.treated(n)) if plan.groups > 1 else None}
    numbers |= {"width_alone": outlook.width_alone, "width_with_prior": outlook.width_with_prior}
    if plan.measure.compares:
        mattering = planner.mattering(n)
        numbers |= outlook._asdict() | {
            "alpha": planner.criterion.alpha,
            "sides": planner.criterion.sides,
            "side": planner.side,
            "ceiling": planner.ceiling,
            "size": planner.size_for(TARGET),
            "smallest": mattering and mattering._asdict(),
        }
    return Part({"sample": numbers}, planning_text.sample(planner, n, outlook))


def _another_study(chain: Chain, planner: Planner, n: int) -> Part:
    try:
        found = prospect(chain, planner, n)
    except InputError as error:
        note(str(error))
        return Part({}, [])
    numbers = {
        "change": found.change,
        "now": None if found.now is None else found.now.name.lower(),
        "chances": {each.name.lower(): chance for each, chance in found.chances.items()},
        "width_now": found.width_now,
        "width_after": found.width_after,
    }
    said = planning_text.another_study(found, planner.plan, n, chain.level)
    return Part({"another_study": numbers}, said)


def _trial(options: Namespace, planner: Planner) -> Part:
    sizes, side = (options.treated, options.controls), -1 if options.better == "lower" else 1
    trial = Trial(planner.plan, *sizes, tuple(options.truth), planner.criterion, side)
    found = Borrowing(planner.prior, trial)
    names = ("success_alone", "false_positives", "false_positives_alone", "controls_saved")
    numbers = {name: getattr(found, name) for name in names}
    numbers["curves"] = {
        "control": found.control_values.tolist(),
        **{name: curve.tolist() for name, curve in found.borrowed._asdict().items()},
        **{f"{name}_alone": curve.tolist() for name, curve in found.alone._asdict().items()},
    }
    said = [*planning_text.borrowing(found), planning_text.trial_rule(trial, options.vague_share)]
    if not trial.has_benefit and trial.truth[1] < trial.truth[0] and options.better is None:
        note(f"If a lower {trial.noun} is the success, give --better lower.")
    return Part({"success": found.success, "trial": numbers}, said)


def _code(options: Namespace, prior: Tabulated, measure: Measure) -> Part:
    simple = bool(options.simple)
    export = exports.exported(prior, measure, options.code, simple, "ppass plan")
    if options.code == exports.JASP:
        family = exports.stand_in_for(prior, options.code, simple).family
        settings = (
            f"If the {first} comes first:\n"
            + jasp.settings(family, first == "treatment", options.pair_correlation)
            for first in ("treatment", "control")
        )
        export = export._replace(code="\n\n".join(settings))
    if warning := planning_text.poor_stand_in(export, simple):
        note(warning)
    return Part({"code": export._asdict()}, [export.code, planning_text.stand_in(export)])
