"""What a rule that doubts the studies has done, in plain sentences. The text is not markup."""

from collections.abc import Mapping

import numpy as np

from ppcore.chain import Chain
from ppcore.checks.bias import FEWEST_STUDIES
from ppcore.checks.calibration import TrackRecord
from ppcore.distributions.summaries import Summary
from ppcore.models.interface import Rule
from ppcore.models.study import PREREGISTERED, PUBLISHED, UNPUBLISHED
from ui.text import terms
from ui.text.numbers import counted, number, percent, shown

ORIGINS = {
    PUBLISHED: "Published: found in the literature",
    PREREGISTERED: "Preregistered: reported whatever it found",
    UNPUBLISHED: "Unpublished: our own, or from a file drawer",
}
_TELLING = 3  # a Bayes factor below this says little
_SLIGHT = 0.1  # of the as-reported interval's half-width


def _reported(chain: Chain) -> Summary | None:
    reported = chain.as_reported if len(chain.counted) and chain.effect else None
    return reported.effect if reported else None


def steps(chain: Chain) -> dict[str, Summary]:
    """Return the average as each doubt is added. The last is the chain's own answer."""
    if not ((reported := _reported(chain)) and chain.effect and (doubts := chain.doubts)):
        return {}
    priors = "Doubting large effects" if chain.model.has_rules_own_priors else "With your priors"
    found = {terms.AS_REPORTED: reported, priors: doubts.large_effects}
    found["And allowing for outliers"] = doubts.outliers
    if chain.prob_biased is not None:
        found["And allowing for publication bias"] = chain.effect
    return {name: summary for name, summary in found.items() if summary}


def as_reported(chain: Chain) -> str | None:
    """Give the figure at face value, and the main reason why the answer differs from it."""
    if not (found := list(steps(chain).values())):
        return None
    first = found[0]
    said = f"As reported, with every study taken at face value, it is {shown(first, chain.model)}."
    slight, moves = _SLIGHT * (first.upper - first.lower) / 2, np.diff([s.median for s in found])
    what = "The two differ"
    if abs(moves.sum()) < slight:
        moves, what = np.diff([s.upper - s.lower for s in found]), "The intervals differ"
        if abs(moves.sum()) < 2 * slight:
            return f"{said} Doubting the studies changes little here."
    reasons = (
        "the rule starts out doubting large effects"
        if chain.model.has_rules_own_priors
        else "of the priors that were chosen",
        "the rule lets a study be an outlier",
        "the rule allows for publication bias",
    )
    return f"{said} {what} chiefly because {reasons[(moves * np.sign(moves.sum())).argmax()]}."


def chance_of_bias(chain: Chain) -> str | None:
    """Give the chance, and say how much of it was assumed."""
    if not (chain.model.rule.adjusts and len(chain.counted) and chain.effect):
        return None
    if (chance := chain.prob_biased) is None:
        return "No study that counts is marked as published, so no publication bias is allowed for."
    assumed = chain.model.rule.assumed_bias
    published = sum(chain.studies[place].is_published for place in chain.counted)
    said = (
        f"The chance of publication bias is put at {percent(chance)}, from the {assumed:.0%} that "
        "was assumed at the start."
    )
    for_bias, against = chance * (1 - assumed), (1 - chance) * assumed
    if published < FEWEST_STUDIES:
        few = counted(published, "published study", "published studies")
        return f"{said} With only {few}, that rests mostly on assumptions, and is not a finding."
    if for_bias > _TELLING * against:
        return f"{said} The results point to bias, though such a pattern can have other causes."
    if against > _TELLING * for_bias:
        return f"{said} The results speak against the kinds of bias that the rule knows."
    return f"{said} These results say little either way, so that is mostly the assumption."


def sentences(chain: Chain) -> list[str]:
    return [each for each in (as_reported(chain), chance_of_bias(chain)) if each]


def forecasting_record(records: Mapping[Rule, TrackRecord]) -> str | None:
    """Say which rule forecast the studies best, if the difference tells."""
    if len(records) < 2 or (made := len(next(iter(records.values())).places)) < 2:
        return None
    best, second, *_ = sorted(records, key=lambda rule: -records[rule].log_score[-1])
    lead = made * (records[best].log_score[-1] - records[second].log_score[-1])
    verdict = (
        f"{best.label} has forecast these studies best."
        if lead > np.log(_TELLING)
        else f"These studies do not tell {best.label} and {second.label} apart as forecasts."
    )
    scores = "; ".join(
        f"{rule.label} {number(record.log_score[-1], 2)}, with {record.coverage[-1]:.0%} inside "
        "its 95% predictions"
        for rule, record in records.items()
    )
    return f"{verdict} Mean log scores over {made:,} forecasts, where higher is better: {scores}."
