"""A chain split by a characteristic of its studies, with each part analysed by itself."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from ppcore.chain import Chain, replay
from ppcore.checks.structure import LABELS
from ppcore.errors import InputError
from ppcore.models.classical import cochran_q
from ppcore.models.study import Study

MOST_SUBGROUPS = 20
_PUBLICATION = "publication"


class Subgroup(NamedTuple):
    """`places` are its studies' in the whole chain. `value` is "" for those that have none."""

    value: str
    places: list[int]
    chain: Chain


class Difference(NamedTuple):
    q: float
    df: int
    p_value: float


def _described(study: Study) -> dict[str, str]:
    return {_PUBLICATION: study.publication, **study.characteristics}


def _places_by_value(chain: Chain, name: str) -> dict[str, list[int]]:
    places: dict[str, list[int]] = {}
    for place, study in enumerate(chain.studies):
        places.setdefault(_described(study).get(name, "").strip(), []).append(place)
    return places


def _characteristics(chain: Chain) -> list[str]:
    names = [
        name for study in chain.studies for name in study.characteristics if name not in LABELS
    ]
    origins_differ = len({study.publication for study in chain.studies}) > 1
    return list(dict.fromkeys(names + [_PUBLICATION] * origins_differ))


def groupings(chain: Chain) -> list[str]:
    """Return the characteristics that `split` accepts."""
    names = _characteristics(chain)
    return [name for name in names if 2 <= len(_places_by_value(chain, name)) <= MOST_SUBGROUPS]


def split(chain: Chain, name: str) -> list[Subgroup]:
    """Replay each subgroup under the chain's model, in order of first appearance."""
    if name not in (known := _characteristics(chain)):
        others = f"There are: {', '.join(known[:20])}." if known else "These studies have none."
        raise InputError(f"No study has a characteristic called '{name[:40]}'. {others}")
    if not 2 <= len(groups := _places_by_value(chain, name)) <= MOST_SUBGROUPS:
        raise InputError(
            f"There can be from 2 to {MOST_SUBGROUPS} subgroups; '{name[:40]}' gives {len(groups)}."
        )
    kept = tuple(each for each in chain.model.moderators if each.name != name)
    model = replace(
        chain.model, moderators=kept, at=tuple(p for p in chain.model.at if p[0] != name)
    )
    return [
        Subgroup(value, places, replay(model, [chain.studies[i] for i in places], chain.level))
        for value, places in sorted(groups.items(), key=lambda group: not group[0])
    ]


def difference(groups: Sequence[Subgroup]) -> Difference | None:
    """Test whether the averages differ: Cochran's Q among the subgroups' classical estimates.

    If effects differ under the chain's rule, each subgroup has its own τ, by REML. Studies with
    no value are not a subgroup, and have no part in it.
    """
    fits = []
    for chain in (group.chain for group in groups if group.value and len(group.chain.counted)):
        if chain.design:
            if not chain.reml:
                return None
            fits.append((chain.reml.estimate, chain.reml.se**2))
            continue
        estimates, variances = chain.normal_terms
        tau = chain.reml.tau if chain.reml and chain.model.rule.effects_differ else 0
        weights = 1 / (variances + tau**2)
        fits.append((np.average(estimates, weights=weights), 1 / weights.sum()))
    if len(fits) < 2:
        return None
    q = float(cochran_q(*np.transpose(fits)))
    return Difference(q, len(fits) - 1, float(chdtrc(len(fits) - 1, q)))
