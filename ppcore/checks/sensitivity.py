"""Would another choice change the conclusion?

The *conclusion* is which side of the null a credible interval lies on: -1, 1, or 0 if it spans it.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ppcore.chain import Chain, replay
from ppcore.checks import structure
from ppcore.distributions.families import Flat, Normal
from ppcore.distributions.summaries import Summaries, Summary
from ppcore.distributions.tau_priors import HalfCauchy, HalfNormal, Jeffreys
from ppcore.distributions.usual import UsualTau
from ppcore.errors import InputError
from ppcore.models.model import Model
from ppcore.models.study import Study
from ppcore.numerics import Array, Indices

MOST_REPLAYED = 12  # studies left out one by one, where each needs its own replay
INFLATIONS = (1, 1.1, 1.25, 1.5, 2, 3, 5, 10, 30, 100)
WEIGHTS = (1, 0.8, 0.6, 0.4, 0.25, 0.1, 0.03, 0)
WIDTHS = (0.25, 0.5, 2)
_FIVE_PERCENT = 1.645

type Results = dict[str, Summary | None]


class Sweep(NamedTuple):
    """Results as a dial moves from its mildest setting, and where the conclusion first changes."""

    settings: list[float]
    results: list[Summary]
    tipping_point: float | None


def conclusion(summary: Summary | None, model: Model) -> int:
    null = float(model.reporting.to_display(0.0))
    if summary is None or not model.measure.compares:
        return 0
    return (summary.lower > null) - (summary.upper < null)


def _effect(
    chain: Chain, studies: Sequence[Study] | None = None, **settings: object
) -> Summary | None:
    try:
        model = replace(chain.model, **settings)  # type: ignore[arg-type]
        return replay(model, chain.studies if studies is None else studies, chain.level).effect
    except InputError:
        return None


def _swept(
    result: Callable[[float], Summary | None], settings: Sequence[float], model: Model
) -> Sweep:
    found = {setting: summary for setting in settings if (summary := result(setting))}
    steps, sides = list(found), [conclusion(summary, model) for summary in found.values()]
    changed = next((i for i, side in enumerate(sides) if side != sides[0]), None)
    if changed is None:
        return Sweep(steps, list(found.values()), None)
    same, other = steps[changed - 1], steps[changed]
    for _ in range(7):
        middle = (same + other) / 2
        same, other = (
            (middle, other) if conclusion(result(middle), model) == sides[0] else (same, middle)
        )
    return Sweep(steps, list(found.values()), (same + other) / 2)


def inflation_sweep(chain: Chain) -> Sweep:
    """Follow the average; where effects differ and that stays put, the last study's effect."""

    def result(factor: float) -> Summary | None:
        if not chain.model.rule.effects_differ:
            return _effect(chain, inflation=factor)
        return chain.posterior_at(chain.counted[-1], factor)

    return _swept(result, INFLATIONS, chain.model)


def weight_sweep(chain: Chain, place: int) -> Sweep:
    def result(weight: float) -> Summary | None:
        studies = list(chain.studies)
        studies[place] = replace(studies[place], weight=weight)
        return _effect(chain, studies)

    return _swept(result, WEIGHTS, chain.model)


def notable_effect(chain: Chain) -> float:
    """Return a size of effect that would matter, on the analysis scale."""
    defaults = chain.model.measure.defaults
    size = defaults[1] if defaults else chain.model.tau_prior.size
    return size or float(f"{2 * np.median(np.sqrt(chain.normal_terms[1])):.2g}")


def sceptical(chain: Chain, notable: float) -> Summary | None:
    return _effect(chain, prior=Normal(0, notable / _FIVE_PERCENT))


def other_priors(chain: Chain, notable: float, name: str = "As saved") -> Results:
    """A sceptic gives 5% to an effect beyond `notable`. An optimist gives 5% to none."""
    results: Results = {name: chain.effect}
    if chain.model.measure.compares:
        toward, sd = -1 if (chain.prob_below_zero or 0) > 0.5 else 1, notable / _FIVE_PERCENT
        results["Sceptical"] = sceptical(chain, notable)
        results["Optimistic"] = _effect(chain, prior=Normal(toward * notable, sd))
    results["Vague (flat)"] = _effect(chain, prior=Flat())
    if chain.model.rule.uses_tau_prior:
        size = (not isinstance(own := chain.model.tau_prior, UsualTau) and own.size) or notable
        for prior in (HalfNormal(size / 2), HalfNormal(size * 2), HalfCauchy(size), Jeffreys()):
            results[f"τ prior {prior:.2g}"] = _effect(chain, tau_prior=prior)
    return results


class LeftOut(NamedTuple):
    """The average effect without the study at each of `places`. NaN means no answer is left."""

    places: Indices
    results: Summaries


def left_out(chain: Chain) -> LeftOut:
    """Leave out each study that counts or, if each needs a replay, the most influential ones."""
    counted, quick = chain.counted, chain.left_out
    table = quick.table.copy() if quick else np.full((len(counted), 5), np.nan)
    lacking = np.flatnonzero(np.isnan(table[:, 2]))
    estimates, variances = chain.normal_terms
    gaps = np.abs(estimates - np.average(estimates, weights=1 / variances)) + np.sqrt(variances)
    lacking = lacking[np.argsort(-(gaps * chain.shares[counted])[lacking])]
    for row in lacking[:MOST_REPLAYED].tolist():
        table[row] = without(chain, counted[row]) or np.nan
    kept = np.setdiff1d(np.arange(len(counted)), lacking[MOST_REPLAYED:])
    return LeftOut(counted[kept], Summaries(table[kept]))


def without(chain: Chain, place: int) -> Summary | None:
    return _effect(chain, chain.studies[:place] + chain.studies[place + 1 :])


def without_clusters(chain: Chain) -> Results:
    """Leave out each cluster of several studies, or the weightiest if there are many."""
    found = structure.groups(chain, chain.model.cluster_by).items()
    weightiest = sorted(
        (g for g in found if len(g[1]) > 1), key=lambda g: -chain.shares[g[1]].sum()
    )
    return {
        name: _effect(
            chain, [study for place, study in enumerate(chain.studies) if place not in places]
        )
        for name, places in weightiest[:MOST_REPLAYED]
    }


def with_studies(chain: Chain, selections: Mapping[str, Sequence[Study]]) -> Results:
    """Return the average effect for other sets of studies, under the chain's model."""
    return {
        name: _effect(chain, studies) if studies else None for name, studies in selections.items()
    }


def bayes_factor_paths(chain: Chain) -> dict[float, Array]:
    """Return log₁₀ of the evidence for an effect after each study, for several prior widths."""
    if not chain.model.is_proper or isinstance(prior := chain.model.prior, Flat):
        raise InputError("Bayes factors need proper priors, and this chain has an improper one.")
    if chain.log_bayes_factors is None:
        raise InputError("This rule gives no Bayes factors.")
    chains = {1.0: chain}
    for width in WIDTHS:
        with suppress(InputError):  # a bounded prior cannot take every width
            chains[width] = replay(replace(chain.model, prior=prior.inflated(width)), chain.studies)
    paths = {width: each.log_bayes_factors for width, each in chains.items()}
    return {width: -path / math.log(10) for width, path in paths.items() if path is not None}
