"""What moderators and clusters explain, which to offer, and where they call for care."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from ppcore.chain import Chain
from ppcore.models.design import Design, is_clustered
from ppcore.models.model import Model
from ppcore.models.moderators import CLUSTER, Moderator, number_in, plain, value_of
from ppcore.models.regression import regression
from ppcore.models.study import Study
from ppcore.reported.entries import PAPER

STUDIES_A_SLOPE = 10  # the Cochrane Handbook's rule of thumb (section 10.11.4)
FEWEST_CLUSTERS = 5
LABELS = ("study", "source", PAPER)  # these name a study more than they describe it
_ORIGIN = re.compile(
    r"(paper|article|manuscript|doi|pmid|pubmed|lab|laboratory|team|researchgroup)"
    r"(id|no|nr|number|name|code)?|(publication|report|ref|reference|study)(id|no|nr|number)"
)
_DOI = re.compile(r"10\.\d{4,}/")
_NEAR = 0.1  # of a moderator's range: a study this near a description fits it


class Shared(NamedTuple):
    """`studies` share a value of the characteristic `name`, such as `example`, in `groups` groups.

    It is `sure` if it plainly marks one paper or lab.
    """

    name: str
    studies: int
    groups: int
    example: str
    sure: bool


def characteristics(studies: Sequence[Study]) -> dict[str, Counter[str]]:
    """Return how often each value of each characteristic occurs."""
    found: dict[str, Counter[str]] = {}
    names: dict[str, str] = {}
    for study in studies:
        for name in study.characteristics:
            if value := plain(value_of(study.characteristics, name)):
                found.setdefault(names.setdefault(plain(name), name), Counter())[value] += 1
    return found


def possible_moderators(studies: Sequence[Study]) -> list[str]:
    varied = (name for name, values in characteristics(studies).items() if len(values) > 1)
    return [name for name in varied if name not in LABELS]


def possible_clusters(studies: Sequence[Study]) -> list[str]:
    found = characteristics(studies).items()
    return [name for name, values in found if 1 < max(values.values()) < len(studies)]


def unasked_dependence(model: Model, studies: Sequence[Study]) -> Shared | None:
    """Find studies that share a paper, DOI or lab, if nobody was asked about that."""
    if model.clusters is not None or not model.rule.effects_differ or is_clustered(model, studies):
        return None
    found = []
    for name, values in characteristics(studies).items():
        origin = _ORIGIN.fullmatch(re.sub(r"[\W_]", "", name.casefold()))
        if not (origin or name in LABELS) or max(values.values()) == len(studies):
            continue
        repeated = {
            value: count
            for value, count in values.most_common()
            if count > 1 and (name != "source" or _DOI.search(value))
        }
        if sharing := sum(repeated.values()):
            sure = (
                bool(origin) or name == "source" or (name == "study" and 4 * sharing > len(studies))
            )
            entered = (value_of(study.characteristics, name) for study in studies)
            example = next(text for text in entered if plain(text) == next(iter(repeated)))
            found.append(Shared(name, sharing, len(repeated), example, sure))
    return max(found, key=lambda each: (each.sure, each.studies), default=None)


def groups(chain: Chain, name: str) -> dict[str, list[int]]:
    """Return the places of the counted studies that have each value, the largest group first."""
    found: dict[str, list[int]] = {}
    spellings: dict[str, str] = {}
    for place in chain.counted.tolist():
        if text := value_of(chain.studies[place].characteristics, name):
            found.setdefault(spellings.setdefault(plain(text), text), []).append(place)
    return dict(sorted(found.items(), key=lambda group: -len(group[1])))


def explained(chain: Chain, moderator: Moderator) -> float | None:
    """Return the share of τ² that goes once it joins the other moderators: the R² of REML."""
    others = tuple(each for each in chain.model.moderators if each is not moderator)
    design = Design(replace(chain.model, moderators=others, at=()), chain.fit.studies)
    whole = Design(replace(chain.model, at=()), chain.fit.studies)
    before, after = (regression(d, *chain.normal_terms, d.rows[0]) for d in (design, whole))
    if not (before and after and before.reml.tau):
        return None
    return max(1 - (after.reml.tau / before.reml.tau) ** 2, 0)


def seen_range(chain: Chain, moderator: Moderator) -> tuple[float, float]:
    numbers = [number_in(text) or 0 for text in moderator.values(chain.fit.studies)]
    return min(numbers, default=moderator.middle), max(numbers, default=moderator.middle)


def beyond_the_studies(chain: Chain) -> list[tuple[str, str]]:
    """Return the parts of the next study's description that no counted study comes near."""
    model, found = chain.model, []
    for name, text in model.next_study.items():
        moderator = next((each for each in model.moderators if each.name == name), None)
        if moderator and moderator.ends:
            low, high = seen_range(chain, moderator)
            known = low <= (number_in(text) or 0) <= high
        else:
            known = plain(text) in map(plain, groups(chain, name))
        if not known:
            found.append((name, text))
    return found


def mismatches(model: Model, before: Sequence[Study], study: Study) -> list[tuple[str, str, str]]:
    """Return where a study differs from the next study of `model`, which followed those `before`.

    Each is a name, the value that was described and the study's own. A new cluster has no value.
    """
    described, found = model.next_study, []
    for moderator in model.moderators:
        wanted, own = (
            value_of(each, moderator.name) for each in (described, study.characteristics)
        )
        fits = not wanted or plain(wanted) == plain(own)
        if moderator.ends and (number := number_in(own)) is not None:
            reach = _NEAR * (moderator.ends[1] - moderator.ends[0])
            fits = abs(number - (number_in(wanted) or 0)) <= reach
        if not fits:
            found.append((moderator.name, wanted.removesuffix(".0"), own))
    wanted, cluster = value_of(dict(model.at), CLUSTER), model.cluster_of(study)
    known = {model.cluster_of(each) for each in before} - {""}
    if model.rule.effects_differ and plain(wanted) != cluster and known & {plain(wanted), cluster}:
        found.append((model.cluster_by, wanted, value_of(study.characteristics, model.cluster_by)))
    return found
