"""The command's moderators and clusters: their options, and the model that follows."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence

from ppcore.checks.structure import unasked_dependence
from ppcore.errors import InputError
from ppcore.models.model import Model
from ppcore.models.study import Study
from ui.command import note
from ui.text.structure import dependence

HINTS = {
    "characteristics": "For rows that lack a value, --describe COLUMN=VALUE gives one.",
}


def moderators(command: ArgumentParser) -> None:
    add = command.add_argument_group("moderators").add_argument
    purpose = "a column that the effect may depend on; COL=LOW|HIGH or COL=A|B|C states its values"
    add("--moderator", action="append", default=[], metavar="COL", help=purpose)
    add("--slope-prior", metavar="P", help="of the change across a range, or between two levels")


def clusters(command: ArgumentParser) -> None:
    purpose = "the column whose values are clusters, or none; default: cluster, or a paper or lab"
    command.add_argument("--cluster", metavar="COL", help=purpose)


def next_study(command: ArgumentParser) -> None:
    purpose = "describes the next study, by a moderator or as cluster=NAME"
    command.add_argument("--at", action="append", default=[], metavar="COL=VALUE", help=purpose)


def pairs(texts: Sequence[str], option: str) -> dict[str, str]:
    if any(not text.partition("=")[2].strip() for text in texts):
        raise InputError(f"Write {option} as COLUMN=VALUE, such as latitude=15.")
    found = {name.strip(): value for name, _, value in (text.partition("=") for text in texts)}
    if len(found) < len(texts):
        raise InputError(f"{option} names one column twice.")
    return found


def with_moderators(options: Namespace, model: Model, studies: Sequence[Study] = ()) -> Model:
    if options.slope_prior and not options.moderator:
        raise InputError("--slope-prior needs a --moderator.")
    if not studies and (bare := [name for name in options.moderator if "=" not in name]):
        raise InputError(
            f"There are no studies yet, so state its values: --moderator '{bare[0]}=LOW|HIGH'."
        )
    return model.with_moderators(options.moderator, studies, options.slope_prior)


def with_clusters(
    options: Namespace, model: Model, studies: Sequence[Study] | None = None
) -> Model:
    """Studies that plainly share a paper or lab are clustered, unless the user says otherwise."""
    if options.cluster is not None:
        independent = options.cluster.casefold() == "none"
        if not (independent or model.rule.effects_differ):
            raise InputError(
                f"The {model.rule.name} rule has one shared effect, so it has no clusters."
            )
        return model.clustered_by("" if independent else options.cluster, studies)
    if not (shared := unasked_dependence(model, studies or ())):
        return model
    if not shared.sure:
        note(f"{dependence(shared)} To count them as clusters, give --cluster '{shared.name}'.")
        return model
    note(f"{dependence(shared)} They count as clusters. If that is wrong, give --cluster none.")
    return model.clustered_by(shared.name)
