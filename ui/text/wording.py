"""A chain's results in plain sentences, for pages and the command alike. The text is not markup."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from db.changes import Settings
from ppcore.chain import Chain
from ppcore.checks.p_values import PValue
from ppcore.distributions.families import Flat
from ppcore.distributions.summaries import Summary
from ppcore.models.model import Model
from ppcore.models.study import Study
from ui.text import structure, terms
from ui.text.numbers import counted, first_few, inflation_text, level_text, percent, shown

if TYPE_CHECKING:
    from db.question import Question


def in_words(summary: Summary, model: Model, level: float) -> str:
    value, lower, upper = shown(summary, model).parts()
    return f"{value} ({level_text(level)} credible interval {lower} to {upper})"


def answer(chain: Chain, settings: Settings | None = None) -> str:
    """Return the chain's answer in one sentence."""
    measure, count = chain.model.measure, sum(study.counts for study in chain.studies)
    if not count:
        return "No evidence yet: the chain holds only its starting prior."
    if chain.effect is None or chain.prob_below_zero is None:
        return (
            f"After {counted(count)} there is no answer yet: these vague priors need more evidence."
        )
    size = in_words(chain.effect, chain.model, chain.level)
    at = f" at {structure.moderators_at(chain.model)}" if chain.model.moderators else ""
    sentence = f"After {counted(count)}, the average {measure.noun}{at} is about {size}"
    if not measure.compares:
        return f"{sentence}."
    below = chain.prob_below_zero > 0.5
    chance = percent(max(chain.prob_below_zero, 1 - chain.prob_below_zero))
    positive = settings.positive.strip().rstrip(".") if settings else ""
    sense = f" Above {measure.null:g} would mean “{positive}”." if positive else ""
    side = f"{'below' if below else 'above'} {measure.null:g}"
    return f"{sentence}, and the chance that it is {side} is {chance}.{sense}"


def meaning(term: str, chain: Chain) -> str:
    """Explain a term, with whatever depends on this chain."""
    details = {
        terms.TAU: f" It is in units of the {chain.model.measure.analysis_noun}.",
        terms.NEXT_PRIOR: f" Its inflation is {inflation_text(chain.next_inflation)}. "
        + (structure.for_whom(chain) or ""),
    }
    return (terms.MEANINGS[term] + details.get(term, "")).rstrip()


def surprise(study: Study, position: float | None) -> str:
    """Say how well the studies before this one predicted it."""
    if not any(study.likelihood.closed):
        return "This study says nothing about the effect, so there was nothing to predict."
    if position is None:
        return "The prior was too vague to predict this study."
    side, tail = ("low", position) if position < 0.5 else ("high", 1 - position)
    verdict = "This result is within what was predicted"
    if tail < 0.025:
        verdict = f"This result is surprisingly {side}"
    return f"{verdict}: beforehand, the chance of one at least this {side} was {percent(tail)}."


def bayes_factor(log_for_null: float, null: str, alternative: str) -> str:
    size = abs(log_for_null)
    times = (
        f"{math.exp(size):,.{1 if size < math.log(10) else 0}f}"
        if size < 13.8
        else "over a million"
    )
    better, worse = (null, alternative) if log_for_null > 0 else (alternative, null)
    caveat = ", which is too little to tell them apart" if size < math.log(3) else ""
    return f"The results are {times} times as likely with {better} as with {worse}{caveat}."


def bayes_factors(chain: Chain) -> list[str]:
    no_effect, no_heterogeneity = chain.bayes_factors
    if not chain.model.is_proper:
        return ["Bayes factors need proper priors, and this chain has an improper one."]
    if no_effect is None or not len(chain.counted):
        return ["There is no Bayes factor for these results."]
    said = []
    if chain.model.measure.compares:
        said.append(bayes_factor(no_effect, "no average effect", "an effect"))
    if no_heterogeneity is not None and len(chain.counted) > 1:
        said.append(bayes_factor(no_heterogeneity, "one shared effect", "effects that differ"))
    return said


def p_value(test: PValue) -> str:
    sides = "two-sided" if test.tail == "both" else "one-sided"
    return (
        f"The {sides} p-value is {test.p_value:.3g} "
        f"(Monte Carlo interval {test.lower:.2g} to {test.upper:.2g}, from "
        f"{len(test.replicated):,} replicates), for a statistic of {test.observed:.5g}."
    )


def tested_model(chain: Chain) -> str | None:
    """Name the model that literatures are simulated from and refitted by, if it is another."""
    if chain.design:
        return None
    if chain.model.rule.adjusts:
        return (
            "This tests the random-effects model, which takes every study at face value. It does "
            "not allow for outliers or publication bias, as the chain's own rule does."
        )
    if not (len(chain.counted) and chain.effect and chain.replicator.as_common_effect):
        return None
    return (
        "This tests the model behind the rule: one shared effect, passed on exactly, with no "
        "refitting or inflation. Its figures are those of the common-effect rule."
    )


def starting_point(chain: Chain) -> str:
    """Describe the priors of a chain that has no studies."""
    if isinstance(chain.model.prior, Flat) or chain.effect is None:
        return "This prior is improper: it rules nothing out, and gives no Bayes factors."
    _, lower, upper = shown(chain.effect, chain.model).parts()
    return (
        f"Before any study, the average {chain.model.measure.noun} is taken to lie between "
        f"{lower} and {upper} with {level_text(chain.level)} probability."
    )


def what_inflation_does(model: Model) -> str:
    if model.rule.effects_differ:
        return (
            "Widens the prior that earlier studies pass on, to the next one too. The average "
            "effect stays as it is."
        )
    return (
        "Widens each posterior before it is passed on. Above 1 that compounds, so early studies "
        "fade and the order matters."
    )


def what_weight_does(model: Model) -> str:
    if model.rule.effects_differ:
        return "Treats the study as less precise, in any order. At 0 it drops out."
    return "Counts the study as that fraction of itself, in any order. At 0 it drops out."


def read_differently(question: "Question") -> str | None:
    """Name the stored studies whose entries this release would read otherwise, or refuse."""
    if not (studies := question.read_differently):
        return None
    named = "; ".join(first_few([study.entry.label for study in studies], 5))
    return (
        f"This release would read {counted(len(studies))} differently: {named}. The stored numbers "
        "stand until they are corrected on the record."
    )


def bundle_gaps(gaps: Sequence[str]) -> str:
    return (
        "This bundle's hashes hold, but it is from another release, and this one does not compute "
        f"all of its numbers alike. {' '.join(gaps)}"
    )


WHAT_A_RECORD_CANNOT_PROVE = (
    "A fingerprint dates a prior only once it is lodged elsewhere, such as in a preregistration: "
    "the times here come from the lab's own machine. No record can show a study that nobody "
    "entered, or when its data were first seen."
)
WHAT_TAU_SCALE_DOES = (
    "How much true effects are expected to differ between studies. A larger scale evens out the "
    "studies' shares and widens the prior for the next study, most of all while studies are few."
)
