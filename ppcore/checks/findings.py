"""The few things that a reader should know about a chain, worst first."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from ppcore.chain import Chain
from ppcore.checks import ALARM_RATE, calibration, sensitivity
from ppcore.checks.bias import Funnel
from ppcore.model import Study
from ppcore.reml import i_squared
from ppcore.rules import COMMON_EFFECT, RANDOM_EFFECTS


class Severity(IntEnum):
    SERIOUS = 0
    NOTE = 1
    FINE = 2


class Finding(NamedTuple):
    """`kind` names the check behind it. The text is plain, and can hold users' labels."""

    severity: Severity
    kind: str
    text: str


def findings(chain: Chain, with_excluded: Sequence[Study] | None = None) -> list[Finding]:
    """`with_excluded` is every study on the record, if some are left out of the chain."""
    normal = chain.as_normal
    if not len(normal) or normal.effect is None or chain.effect is None:
        return []
    found = [
        _conflicts(normal),
        _heterogeneity(normal),
        _coverage(normal),
        _bias(normal),
        _one_study(chain),
        _scepticism(chain),
        _exclusions(chain, with_excluded) if with_excluded else None,
    ]
    if chain.order_matters:
        text = "Inflation compounds under this rule, so the answer depends on the studies' order."
        found.append(Finding(Severity.NOTE, "order", text))
    return sorted(filter(None, found), key=lambda finding: finding.severity)


def _conflicts(chain: Chain) -> Finding:
    places = calibration.conflicts(chain)
    if not len(places) and len(chain) == 1:
        return Finding(Severity.NOTE, "conflict", "With one study, there is little to check yet.")
    if not len(places):
        return Finding(Severity.FINE, "conflict", "No study conflicts with those before it.")
    names = ", ".join(chain.studies[place].label for place in places[:3])
    more = f" and {len(places) - 3:,} more" if len(places) > 3 else ""
    verb = (
        "conflicts with the prior passed to it"
        if len(places) == 1
        else "conflict with the priors passed to them"
    )
    return Finding(Severity.SERIOUS, "conflict", f"{names}{more} {verb}.")


def _heterogeneity(chain: Chain) -> Finding | None:
    if (fit := chain.reml) is None or fit.q_p >= ALARM_RATE:
        return None
    share = i_squared(fit.tau, chain.closed_form.noise)
    text = f"The studies differ by more than chance (I² = {share:.0%})"
    if chain.model.rule is RANDOM_EFFECTS:
        text += ". The chain allows for that, but a new study may land far from the average."
        return Finding(Severity.NOTE, "heterogeneity", text)
    return Finding(
        Severity.SERIOUS, "heterogeneity", f"{text}, but this rule assumes one shared effect."
    )


def _coverage(chain: Chain) -> Finding | None:
    rule = RANDOM_EFFECTS if chain.model.rule is RANDOM_EFFECTS else COMMON_EFFECT
    record = calibration.track_records(chain)[rule]
    if not record.undercovers(chain.level):
        return None
    text = (
        f"Only {record.coverage[-1]:.0%} of studies fell inside their "
        f"{chain.level:.0%} predictions, so the chain is too sure."
    )
    return Finding(Severity.SERIOUS, "coverage", text)


def _bias(chain: Chain) -> Finding | None:
    funnel = Funnel(chain)
    if funnel.why_not() or not chain.model.measure.compares:
        return None
    egger = funnel.egger()
    if egger.p_value >= ALARM_RATE:
        return Finding(
            Severity.FINE,
            "bias",
            "Small studies find about what large ones do, though this test often misses bias.",
        )
    if egger.z * funnel.side > 0:
        text = "Small studies find larger effects than large ones, as under publication bias."
        if funnel.lacks_sizes:
            text += " Without their sample sizes, though, this is often a false alarm."
        return Finding(Severity.NOTE if funnel.lacks_sizes else Severity.SERIOUS, "bias", text)
    return Finding(Severity.NOTE, "bias", "Small studies find weaker effects than large ones.")


def _one_study(chain: Chain) -> Finding | None:
    """The normal approximation picks the likeliest study, and an exact replay confirms it."""
    side = sensitivity.conclusion(chain.effect, chain.model)
    if not side or len(chain.as_normal) < 2:
        return None
    ends = sensitivity.left_out(chain.as_normal).column("lower" if side > 0 else "upper")
    weakest = int(np.nan_to_num(side * ends, nan=-np.inf).argmin())
    place = [i for i, study in enumerate(chain.studies) if study.counts][weakest]
    if sensitivity.conclusion(sensitivity.without(chain, place), chain.model) == side:
        return Finding(Severity.FINE, "one-study", "The conclusion holds without any one study.")
    text = f"Without {chain.studies[place].label}, the interval would include no effect."
    return Finding(Severity.NOTE, "one-study", text)


def _scepticism(chain: Chain) -> Finding | None:
    if not (side := sensitivity.conclusion(chain.effect, chain.model)):
        return None
    sceptic = sensitivity.sceptical(chain, sensitivity.notable_effect(chain))
    if sensitivity.conclusion(sceptic, chain.model) == side:
        return Finding(Severity.FINE, "priors", "The conclusion holds under a sceptical prior.")
    return Finding(Severity.NOTE, "priors", "A sceptical starting prior would not be convinced.")


def _exclusions(chain: Chain, everything: Sequence[Study]) -> Finding:
    (restored,) = sensitivity.with_studies(chain, {"": everything}).values()
    if sensitivity.conclusion(restored, chain.model) == sensitivity.conclusion(
        chain.effect, chain.model
    ):
        return Finding(
            Severity.FINE, "subsets", "Restoring the excluded studies keeps the conclusion."
        )
    return Finding(
        Severity.SERIOUS, "subsets", "Restoring the excluded studies changes the conclusion."
    )
