"""The paragraph that goes with a locked prior. The text is plain, and can hold users' text."""

from db import audit
from db.question import Question
from ppcore.checks import sensitivity
from ppcore.planning.stand_ins import stand_ins
from ppcore.rules import RANDOM_EFFECTS
from ui.chain_text import model_line
from ui.history import MOST_NAMED, described, names, when
from ui.numbers import counted, inflation_text, prior_shown, shown
from ui.what_if import chain_of


def paragraph(question: Question, inflation: float, vague_share: float) -> str:
    """Draft the preregistration's account of a prior."""
    chain, model = chain_of(question), question.model
    prior = chain.handed_on(inflation, vague_share)
    value, lower, upper = prior_shown(prior, model).parts()
    reasons = {
        line: event.reason for line, event in zip(described(question), question.events, strict=True)
    }
    said = [
        f"Our prior for the {model.measure.noun} has median {value} and a 95% interval from "
        f"{lower} to {upper}; "
        f"on the scale of the {model.measure.analysis_noun} it is close to "
        f"{stand_ins(prior.prior).student_t.family:.3g}.",
        f"It was obtained by posterior passing (Brand et al. 2019) through {counted(len(chain))}"
        + (f": {names(question.included)}." if len(chain) else "."),
    ]
    if question.settings.inclusion:
        said.append(f"The inclusion rule was: {question.settings.inclusion.rstrip('.')}.")
    excluded = [study.entry.label for study in question.studies.values() if study.excluded]
    why = "; ".join(
        f"{label} ({reasons.get(f'Excluded {label}', 'see the record')})"
        for label in excluded[:MOST_NAMED]
    )
    said.append(f"We excluded {why}." if excluded else "No study was excluded.")
    said.append(f"The model was: {model_line(chain).replace(' · ', ', ')}.")
    lines = described(question)
    said += [
        f"{lines[e.sequence - 1]}, because: {e.reason.rstrip('.')}."
        for e in audit.tuned_after_data(question)[-10:]
    ]
    if len(chain):
        said.append(
            f"The prior was inflated ({inflation_text(inflation)})."
            if inflation > 1
            else "The prior was not inflated."
        )
    if vague_share:
        said.append(
            f"For robustness, {vague_share:.0%} of its weight went to the vague {prior.vague:.3g}."
        )
    if len(chain) and chain.effect:
        working = sensitivity.workable(chain)
        others = [
            s
            for s in sensitivity.other_priors(working, sensitivity.notable_effect(working)).values()
            if s
        ]
        low, high = (pick(others, key=lambda each: each.median) for pick in (min, max))
        varied = (
            "starting priors and τ priors" if model.rule is RANDOM_EFFECTS else "starting priors"
        )
        said.append(
            f"Under other {varied}, the average effect ranged from {shown(low, working.model)} to "
            f"{shown(high, working.model)}."
        )
    said.append("We will report the result both with and without this prior.")
    said.append(
        f"The record it comes from is version {question.version}, with fingerprint "
        f"{question.fingerprint}."
    )
    return " ".join(said)


def lodged_text(question: Question, lock_id: int) -> str:
    event = question.events[lock_id - 1]
    return (
        f"{question.locks[lock_id].paragraph}\n\nLocked on {when(event)} UTC. Fingerprint of "
        f"the lock: {event.hash}"
    )
