"""The few things that a reader should know about a chain, worst first."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from ppcore.chain import Chain, replay
from ppcore.checks import ALARM_RATE, calibration, sensitivity, structure
from ppcore.checks.bias import Funnel
from ppcore.checks.sensitivity import conclusion
from ppcore.models.study import Study

_WIDER = 1.6  # how much a fourfold τ scale must widen the interval for that prior to be named
_TELLING = ("tau-prior", "too-few", "dependence")  # notes that belong beside the answer
_SHIFT = 0.25  # of the interval's width: a move of the average that is worth a note


class Severity(IntEnum):
    """`FINE` is for what was shown. A test that finds nothing shows nothing, and is `UNCLEAR`."""

    SERIOUS = 0
    NOTE = 1
    FINE = 2
    UNCLEAR = 3


class Finding(NamedTuple):
    """`kind` names the check behind it. The text is plain, and can hold users' labels."""

    severity: Severity
    kind: str
    text: str


def findings(chain: Chain, with_excluded: Sequence[Study] | None = None) -> list[Finding]:
    """`with_excluded` is every study on the record, if some are left out of the chain."""
    if not _has_answer(chain):
        return []
    return _ranked([_one_study(chain), _scepticism(chain), *_of_the_evidence(chain, with_excluded)])


def headline_findings(chain: Chain, with_excluded: Sequence[Study] | None = None) -> list[Finding]:
    """Return those of the findings without which the answer would mislead."""
    found = _ranked(_of_the_evidence(chain, with_excluded)) if _has_answer(chain) else []
    return [each for each in found if each.severity is Severity.SERIOUS or each.kind in _TELLING]


def _has_answer(chain: Chain) -> bool:
    return bool(len(chain.counted) and chain.effect)


def _ranked(found: Iterable[Finding | None]) -> list[Finding]:
    order = Severity.SERIOUS, Severity.NOTE, Severity.UNCLEAR, Severity.FINE
    return sorted(filter(None, found), key=lambda finding: order.index(finding.severity))


def _of_the_evidence(chain: Chain, with_excluded: Sequence[Study] | None) -> list[Finding | None]:
    order = "Inflation compounds under this rule, so the answer depends on the studies' order."
    return [
        _conflicts(chain),
        _heterogeneity(chain),
        _coverage(chain),
        _dependence(chain),
        _too_few(chain),
        _bias(chain),
        _tau_prior(chain),
        _exclusions(chain, with_excluded) if with_excluded else None,
        Finding(Severity.NOTE, "order", order) if chain.order_matters else None,
    ]


def _conflicts(chain: Chain) -> Finding:
    if len(places := calibration.conflicts(chain)):
        verb = "conflict with the priors passed to them"
        verb = verb if len(places) > 1 else "conflicts with the prior passed to it"
        return Finding(Severity.SERIOUS, "conflict", f"{_named(chain, places)} {verb}.")
    if len(chain.counted) == 1:
        return Finding(
            Severity.UNCLEAR, "conflict", "With one study, there is little to check yet."
        )
    missed, _, made = calibration.misses(chain)
    if not made:
        text = "The priors were too vague to predict any study, so no conflict could show."
    elif len(missed):
        text = (
            f"Of {made:,} predictions, {len(missed):,} missed ({_named(chain, missed)}), though "
            "none by enough to count as a conflict."
        )
    else:
        text = "No study fell outside its prediction, though a wide prediction is easily met."
    return Finding(Severity.UNCLEAR, "conflict", text)


def _named(chain: Chain, places: Iterable[int]) -> str:
    labels = [chain.studies[place].label for place in places]
    return ", ".join(labels[:3]) + (f" and {len(labels) - 3:,} more" if labels[3:] else "")


def _heterogeneity(chain: Chain) -> Finding | None:
    if (fit := chain.classical) is None or fit.reml.q_p >= ALARM_RATE:
        return None
    beyond = "chance and their moderators explain" if chain.model.moderators else "chance"
    text = f"The studies differ by more than {beyond} (I² = {fit.i_squared:.0%})"
    if chain.model.rule.effects_differ:
        text += ". The chain allows for that, but a new study may land far from the average."
        return Finding(Severity.NOTE, "heterogeneity", text)
    return Finding(
        Severity.SERIOUS, "heterogeneity", f"{text}, but this rule assumes one shared effect."
    )


def _dependence(chain: Chain) -> Finding | None:
    if not (shared := structure.unasked_dependence(chain.model, chain.fit.studies)):
        return None
    text = (
        f"{shared.studies:,} studies share their “{shared.name}” with another, such as "
        f"{shared.example}, yet count as independent. Clusters would allow for that."
    )
    return Finding(Severity.SERIOUS if shared.sure else Severity.NOTE, "dependence", text)


def _too_few(chain: Chain) -> Finding | None:
    count, slopes = len(chain.counted), len(chain.slopes)
    if count < (wanted := structure.STUDIES_A_SLOPE * slopes):
        text = (
            f"There are too few studies for {'a slope' if slopes == 1 else f'{slopes} slopes'}: "
            f"{count:,}, where about {wanted} are advised. A pattern can be chance."
        )
        return Finding(Severity.NOTE, "too-few", text)
    names = [chain.model.cluster_of(study) for study in chain.fit.studies]
    clusters = len(set(names) - {""}) + names.count("")
    if chain.cluster_share and clusters < structure.FEWEST_CLUSTERS:
        text = "With so few clusters, how much they differ rests largely on the priors."
        return Finding(Severity.NOTE, "too-few", text)
    return None


def _coverage(chain: Chain) -> Finding | None:
    if (share := calibration.too_low_coverage(chain)) is None:
        return None
    text = (
        f"Of the studies after the first, {share:.0%} fell inside their 95% predictions, so the "
        "chain is too sure."
    )
    return Finding(Severity.SERIOUS, "coverage", text)


def _bias(chain: Chain) -> Finding | None:
    if not chain.model.measure.compares:
        return None
    if reason := (funnel := Funnel(chain)).why_not():
        return Finding(Severity.UNCLEAR, "bias", reason)
    egger = funnel.egger()
    larger = egger.z * funnel.side > 0
    if egger.p_value >= ALARM_RATE:
        text = (
            f"Small studies lean to {'larger' if larger else 'weaker'} effects than large ones, "
            f"which could be chance (p = {egger.p_value:.2g}). This test often misses publication "
            "bias, and cannot rule it out."
        )
        return Finding(Severity.UNCLEAR, "bias", text)
    if larger:
        text = "Small studies find larger effects than large ones, as under publication bias."
        if funnel.lacks_sizes:
            text += " Without their sample sizes, though, this is often a false alarm."
        if allowed := (chain.prob_biased or 0) > 0.5:
            text += " The answer allows for bias, but cannot be sure of its size."
        if chain.design:
            text += (
                " This test knows nothing of the moderators or clusters, which may be the cause."
            )
        mild = funnel.lacks_sizes or allowed or chain.design
        return Finding(Severity.NOTE if mild else Severity.SERIOUS, "bias", text)
    return Finding(Severity.NOTE, "bias", "Small studies find weaker effects than large ones.")


def _tau_prior(chain: Chain) -> Finding | None:
    """Judged from normal approximations, since only the verdict is shown."""
    count, most = len(chain.counted), 15 if chain.design or chain.model.rule.adjusts else 100
    if not chain.model.rule.uses_tau_prior or count > most:
        return None
    if chain.model.tau_prior.size is None:  # it has no scale to vary, and its tail sets the width
        matters = count <= 3
    else:
        normal, widths = chain if chain.is_normal else chain.as_normal, []
        for factor in (0.5, 2):
            model = replace(normal.model, tau_prior=chain.model.tau_prior.scaled(factor))
            effect = replay(model, normal.studies).effect
            widths.append(effect.upper - effect.lower if effect else np.nan)
        matters = widths[1] > _WIDER * widths[0]
    text = (
        "The width of the interval is set largely by the prior on how much studies differ (τ), "
        f"since {'one study says' if count == 1 else 'these studies say'} little about that."
    )
    return Finding(Severity.NOTE, "tau-prior", text) if matters else None


def _one_study(chain: Chain) -> Finding | None:
    side = conclusion(chain.effect, chain.model)
    if len(chain.counted) < 2 or not chain.model.measure.compares:
        return None
    places, results = sensitivity.left_out(chain)
    if not side:
        sides = np.abs([conclusion(results[row], chain.model) for row in range(len(places))])
        which = f"{'any one of ' if sides.sum() > 1 else ''}{_named(chain, places[sides > 0])}"
        text = f"Without {which}, the whole interval would lie on one side of no effect."
        return Finding(Severity.NOTE, "one-study", text) if sides.any() else None
    ends = side * results.column("lower" if side > 0 else "upper")
    weakest = int(np.nan_to_num(ends, nan=-np.inf).argmin())
    if (rest := conclusion(results[weakest], chain.model)) == side:
        which = (
            "study"
            if len(places) == len(chain.counted)
            else f"of the {len(places)} weightiest studies"
        )
        return Finding(Severity.FINE, "one-study", f"The conclusion holds without any one {which}.")
    outcome = f"the interval would {'lie on the other side of' if rest else 'include'} no effect"
    outcome = outcome if results[weakest] else "there would be no answer"
    text = f"Without {chain.studies[places[weakest]].label}, {outcome}."
    return Finding(Severity.NOTE, "one-study", text)


def _scepticism(chain: Chain) -> Finding | None:
    if not (side := conclusion(chain.effect, chain.model)):
        return None
    if (sceptic := sensitivity.sceptical(chain, sensitivity.notable_effect(chain))) is None:
        return None
    if conclusion(sceptic, chain.model) == side:
        return Finding(Severity.FINE, "priors", "The conclusion holds under a sceptical prior.")
    return Finding(Severity.NOTE, "priors", "A sceptical starting prior would not be convinced.")


def _exclusions(chain: Chain, everything: Sequence[Study]) -> Finding | None:
    (restored,), now = sensitivity.with_studies(chain, {"": everything}).values(), chain.effect
    if restored is None or now is None:
        return None
    severity, outcome = Severity.FINE, "moves the average little"
    if conclusion(restored, chain.model) != conclusion(now, chain.model):
        severity, outcome = Severity.SERIOUS, "changes the conclusion"
    elif np.abs(np.subtract(restored[2:], now[2:])).max() > _SHIFT * (now.upper - now.lower):
        severity, outcome = Severity.NOTE, "moves the average or its interval a good deal"
    return Finding(severity, "subsets", f"Restoring the excluded studies {outcome}.")
