"""The paragraph that goes with a locked prior. The text is plain, and can hold users' text."""

import math
from dataclasses import replace

from db.alterations import alterations
from db.question import Question
from ppcore.chain import Chain
from ppcore.checks import sensitivity
from ppcore.checks.findings import Severity, findings
from ppcore.models.design import is_clustered
from ppcore.models.moderators import Description
from ppcore.models.passed import PassedPrior
from ppcore.planning.stand_ins import stand_ins
from ui.text import structure
from ui.text.adjustment import chance_of_bias
from ui.text.chain_text import priors_in_words
from ui.text.history import cited, described, exclusions, names, when
from ui.text.numbers import counted, first_few, inflation_text, prior_shown, shown
from ui.what_if import described_chain

_CLOSE = 0.05  # a stand-in that is off by more, in some probability, is not named


def paragraph(
    question: Question, inflation: float, vague_share: float, at: Description = ()
) -> str:
    """Draft the preregistration's account of a prior."""
    chain = described_chain(question, at)
    prior = chain.passed_on(inflation, vague_share)
    said = [_the_prior(prior, chain), *_its_sources(question), *_its_model(question, inflation)]
    said += [
        *structure.methods(chain),
        *filter(None, [structure.for_whom(chain)]),
        *structure.extrapolations(chain),
    ]
    if vague_share:
        said.append(
            f"For robustness, {vague_share:.0%} of its weight went to the vague {prior.vague:.3g}."
        )
    if question.counted and chain.effect:
        said += [*_allowance(chain), _sensitivity(chain)]
    serious = [
        f.text for f in findings(chain, question.all_evidence) if f.severity is Severity.SERIOUS
    ]
    if serious:
        said += ["The checks of this evidence found the following.", *serious]
    return " ".join([*said, "We will report the result both with and without this prior."])


def _the_prior(prior: PassedPrior, chain: Chain) -> str:
    measure = chain.model.measure
    value, lower, upper = prior_shown(prior, chain.model).parts()
    said = (
        f"Our prior for the {measure.noun} has median {value} and a 95% interval from {lower} to "
        f"{upper}."
    )
    if (stand_in := stand_ins(prior.prior).student_t).gap > _CLOSE:
        return said
    return (
        f"{said} On the scale of the {measure.analysis_noun}, {stand_in.family} has that interval, "
        f"and is within {math.ceil(100 * stand_in.gap)}% of it in every cumulative probability."
    )


def _its_sources(question: Question) -> list[str]:
    studies = f": {names(question.counted)}" if question.counted else ""
    count = counted(len(question.counted))
    said = [f"It was obtained by posterior passing (Brand et al. 2019) through {count}{studies}."]
    if inclusion := question.settings.inclusion:
        said.append(f"The inclusion rule was: {inclusion.rstrip('.')}.")
    if discounted := [f"{cited(e)} ({e.weight:g})" for e in question.entries if e.weight < 1]:
        said.append(f"We gave less than full weight to {'; '.join(first_few(discounted, 30))}.")
    excluded = exclusions(question)
    return [*said, f"We excluded {excluded}." if excluded else "No study was excluded."]


def _its_model(question: Question, inflation: float) -> list[str]:
    model, lines = question.model, described(question)
    said = [f"The model was: {', '.join(priors_in_words(model))}."]
    weighty, others = alterations(question)
    for event in sorted((each.event for each in weighty), key=lambda event: event.sequence):
        said.append(f"{lines[event.sequence - 1]}, because: {event.reason.rstrip('.')}.")
    if others:
        said.append(f"The record has {counted(others, 'further change', 'further changes')}.")
    if not question.counted:
        return said
    if model.inflation > 1:
        said.append(f"Each link was inflated ({inflation_text(model.inflation)}).")
    ours = f"inflated ({inflation_text(inflation)})" if inflation > 1 else "not inflated"
    return [*said, f"Our prior was {ours}."]


def _allowance(chain: Chain) -> list[str]:
    if not (chain.effect and chain.as_reported and (reported := chain.as_reported.effect)):
        return []
    figures = (
        f"The average effect was {shown(chain.effect, chain.model)}, against "
        f"{shown(reported, chain.model)} with the studies taken at face value."
    )
    return [figures, chance_of_bias(chain) or ""]


def _sensitivity(chain: Chain) -> str:
    others = sensitivity.other_priors(chain, sensitivity.notable_effect(chain)).values()
    ranked = sorted(filter(None, others), key=lambda each: each.median)
    low, high = ranked[0], ranked[-1]
    varied = (
        "starting priors and τ priors" if chain.model.rule.uses_tau_prior else "starting priors"
    )
    return (
        f"Under other {varied}, the average effect ranged from {shown(low, chain.model)} to "
        f"{shown(high, chain.model)}."
    )


def locked_for(question: Question, lock_id: int) -> str:
    """Describe the study that a lock is for. It is empty if any study would have got it."""
    then = question.as_of(lock_id)
    model = replace(then.model, at=question.locks[lock_id].at)
    return structure.next_study(model, is_clustered(model, [each.study for each in then.included]))


def lodged_text(question: Question, lock_id: int) -> str:
    """The last line cannot be edited, so it states the prior whatever the paragraph says."""
    event, model = question.events[lock_id - 1], question.model
    prior = prior_shown(question.locked_prior(lock_id), model)
    described = locked_for(question, lock_id)
    prior_for = f"{prior}, for a study {described}," if described else prior
    return (
        f"{question.locks[lock_id].paragraph}\n\nThe prior {prior_for} was locked on {when(event)} "
        f"UTC, as version {lock_id} "
        f"of the record, with fingerprint {event.hash}"
    )
