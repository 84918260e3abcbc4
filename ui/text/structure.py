"""Moderators and clusters in plain sentences. The text is not markup, and can hold users' text."""

from collections.abc import Sequence

from ppcore.chain import Chain
from ppcore.checks import structure
from ppcore.checks.structure import Shared
from ppcore.models.model import Model
from ppcore.models.moderators import CLUSTER, Moderator, number_in
from ui.text.numbers import cell, counted, p_text


def _value(text: str) -> str:
    return text if (number := number_in(text)) is None else f"{number:.10g}".replace("-", "−")


def _range(*ends: float) -> str:
    return " to ".join(_value(str(end)) for end in ends)


def coding(moderator: Moderator) -> str:
    values = _range(*moderator.ends) or ", ".join(moderator.levels)
    return f"{moderator.name} ({values}; slope prior {moderator.slope_prior:.4g})"


def moderators_at(model: Model) -> str:
    """Say which values of the moderators an average is for. It is empty if there are none."""
    described = model.next_study
    return " and ".join(
        f"{each.name} {_value(described[each.name])}"
        if each.name in described
        else f"any {each.name}"
        for each in model.moderators
    )


def next_study(model: Model, clustered: bool) -> str:
    """Describe the next study, as in "with latitude 15, in a new cluster"."""
    parts = [f"with {moderators_at(model)}"] if model.moderators else []
    if name := dict(model.at).get(CLUSTER):
        parts.append(f"in the cluster {name}")
    elif clustered:
        parts.append("in a new cluster")
    return ", ".join(parts)


def for_whom(chain: Chain) -> str | None:
    """Say which study the next prior is for, unless every study gets the same."""
    described = next_study(chain.model, chain.cluster_share is not None)
    return f"The prior for the next study is for one {described}." if described else None


def of_moderator(chain: Chain, moderator: Moderator) -> str:
    name = moderator.name
    if moderator.ends:
        low, high = structure.seen_range(chain, moderator)
        first, last = (cell(chain.expected({name: end}), chain.model) for end in (low, high))
        said = f"From {name} {_range(low, high)}, the average goes from {first} to {last}."
    else:
        levels = structure.groups(chain, name)
        averages = (
            f"{level} {cell(chain.expected({name: level}), chain.model)}" for level in levels
        )
        said = f"By {name}, the average is: {'; '.join(averages)}."
    if (share := structure.explained(chain, moderator)) is None:
        return f"{said} These studies cannot show how much of their differences it explains."
    others = " that the other moderators leave" * (len(chain.model.moderators) > 1)
    explains = f"It explains about {share:.0%} of the variance between studies{others}"
    return f"{said} {explains} (the classical R²)."


def of_clusters(chain: Chain) -> str | None:
    if not (share := chain.cluster_share):
        return None
    left = " that the moderators leave" * bool(chain.model.moderators)
    return (
        f"About {share.median:.0%} of the variance between studies{left} lies between clusters, "
        f"by {chain.model.cluster_by} (from {share.lower:.0%} to {share.upper:.0%})."
    )


def sentences(chain: Chain) -> list[str]:
    if not (chain.design and len(chain.counted) and chain.effect):
        return []
    said = [*(of_moderator(chain, each) for each in chain.model.moderators), of_clusters(chain)]
    return [each for each in (*said, for_whom(chain)) if each]


def extrapolations(chain: Chain) -> list[str]:
    said = []
    for name, text in structure.beyond_the_studies(chain) if len(chain.counted) else ():
        moderator = next((each for each in chain.model.moderators if each.name == name), None)
        if moderator and moderator.ends:
            seen = _range(*structure.seen_range(chain, moderator))
            said.append(
                f"The studies have {name} from {seen}. At {_value(text)} this extrapolates "
                "a straight line, which may not hold there."
            )
        elif moderator:
            said.append(f"No study has {name} {text}, so how it differs rests on the slope prior.")
        else:
            said.append(f"No study is in the cluster {text}, so it counts as a new one.")
    return said


def mismatch(label: str, found: Sequence[tuple[str, str, str]]) -> str | None:
    parts = [
        f"{name} {own or 'none'}, where the lock has {wanted or 'a new one'}"
        for name, wanted, own in found
    ]
    return (
        f"{label} does not fit the lock that it names: it has {'; '.join(parts)}."
        if parts
        else None
    )


def dependence(shared: Shared) -> str:
    return (
        f"{counted(shared.studies)} share their “{shared.name}” with another, in "
        f"{counted(shared.groups, 'group', 'groups')}, such as {shared.example}."
    )


def classical(chain: Chain) -> list[str]:
    """Give the meta-regression or three-level fit, with metafor's digits."""
    if (fit := chain.classical) is None:
        return []
    reml, kind = fit.reml, "meta-regression" if fit.between is None else "three-level model"
    start = f"At {moderators_at(chain.model)}, the" if chain.model.moderators else "The"
    said = [
        f"{start} classical {kind}, by restricted maximum likelihood (REML), gives a "
        f"{chain.model.measure.analysis_noun} of {reml.estimate:.4g} with SE {reml.se:.4g}, "
        f"and τ² = {reml.tau**2:.4g}."
    ]
    if fit.between is not None:
        within = max(reml.tau**2 - fit.between, 0)
        said.append(
            f"Of that, {fit.between:.4g} lies between clusters and {within:.4g} within them."
        )
    if slopes := [f"{name} {b:.4g} (SE {se:.4g})" for name, (b, se) in fit.slopes.items()]:
        said.append(f"The slopes are: {'; '.join(slopes)}.")
    return [*said, f"The test of what is left gives Q = {reml.q:.4g} ({p_text(reml.q_p)})."]


def methods(chain: Chain) -> list[str]:
    model, said = chain.model, []
    if model.moderators:
        said.append(
            f"The moderators were {'; '.join(map(coding, model.moderators))}. A slope prior "
            "concerns the change across that range, or between two levels. The average is that at "
            f"{moderators_at(model)}."
        )
    if chain.cluster_share:
        said.append(
            f"Studies with the same “{model.cluster_by}” shared a cluster's effect, and the "
            "share of τ² between clusters had a uniform prior."
        )
    return said
