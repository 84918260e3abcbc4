"""What a plan says, on the page and from the command. `**` marks the figure to stress.

None of it holds users' text.
"""

import math

from ppcore.measures import Measure
from ppcore.models.model import Model
from ppcore.models.passed import PassedPrior
from ppcore.planning.conclusion import Conclusion, Prospect
from ppcore.planning.criterion import Criterion
from ppcore.planning.exports import Export
from ppcore.planning.historical_controls import Borrowing, Trial
from ppcore.planning.sample_size import TARGET, Outlook, Plan, Planner
from ppcore.planning.stand_ins import FAIR
from ui.text.numbers import counted, level_text, percent, prior_shown


def the_prior(prior: PassedPrior, model: Model, described: str = "") -> str:
    value, lower, upper = prior_shown(prior, model).parts()
    opening = f"For a study {described}, expect" if described else "Expect"
    return (
        f"{opening} a true {model.measure.noun} of about {value}. There is a 95% chance that "
        f"it lies between {lower} and {upper}."
    )


def worth(planner: Planner) -> str:
    if planner.worth < 1:
        return "The prior is worth **less than one participant**."
    people = counted(round(planner.worth), "participant", "participants")
    split = "" if planner.plan.ratio == 1 else ", in equal groups"
    return f"The prior is worth about **{people}** in total{split}."


def _value(value: float) -> str:
    return f"{value:z,.6g}".replace("-", "−")


def _rate(chance: float) -> str:
    """An error rate is read against 2.5% or 5%, so a small one keeps a decimal."""
    return f"{chance:.1%}" if 0.001 <= chance < 0.0995 else percent(chance)


def _size(plan: Plan, n: int) -> str:
    if plan.ratio == 1:
        return f"{n:,} {plan.unit}"
    return f"{n:,} controls and {int(plan.treated(n)):,} treated"


def _test(criterion: Criterion) -> str:
    sides = "one" if criterion.sides == 1 else "two"
    return f"a {sides}-sided p < {f'{criterion.alpha:g}'.removeprefix('0')}"


def _takes(plan: Plan, needed: int | None, what: str) -> str:
    if needed is None:
        return f"No practical sample size gives {TARGET:.0%} {what}."
    return f"{TARGET:.0%} {what} takes {_size(plan, needed)}."


def sample(planner: Planner, n: int, outlook: Outlook) -> list[str]:
    """Return the paragraphs on a study of `n`."""
    measure = planner.plan.measure
    width = (
        f"Expect a 95% interval {outlook.width_with_prior:.3g} wide with the prior and "
        f"{outlook.width_alone:.3g} without, in units of the {measure.analysis_noun}."
    )
    if not measure.compares:
        return [width]
    way = f"{'above' if planner.side > 0 else 'below'} {measure.null:g}"
    assurance = (
        f"With {_size(planner.plan, n)}, **assurance is {percent(outlook.assurance)}**: the chance "
        f"of {_test(planner.criterion)} with the {measure.noun} {way}, averaged over the prior. "
        f"Power at the prior's mean is {percent(outlook.power)}. The ceiling is "
        f"{percent(planner.ceiling)}, the chance that the effect goes that way at all. "
        f"{_takes(planner.plan, planner.size_for(TARGET), 'assurance')}"
    )
    false_positives = (
        "If there is truly no effect, an analysis with this prior will find one "
        f"**{_rate(outlook.false_positives)}** of the time, against "
        f"{level_text(planner.criterion.alpha)} without it."
    )
    return [assurance, *_mattering(planner, n), false_positives, width]


def _mattering(planner: Planner, n: int) -> list[str]:
    if planner.smallest is None or (found := planner.mattering(n)) is None:
        return []
    return [
        f"At the smallest effect that matters, {_value(planner.smallest)}, **power is "
        f"{percent(found.power)}**. {_takes(planner.plan, found.size, 'power')} The chance of a "
        f"true effect at least that strong is {percent(found.chance)}, and of having one and "
        f"detecting it, {percent(found.assurance)}."
    ]


def _interval(conclusion: Conclusion, measure: Measure) -> str:
    return {
        Conclusion.BELOW: f"lies wholly below {measure.null:g}",
        Conclusion.UNCLEAR: f"includes {measure.null:g}",
        Conclusion.ABOVE: f"lies wholly above {measure.null:g}",
        Conclusion.TOO_SMALL: "holds only effects too small to matter",
    }[conclusion]


def another_study(prospect: Prospect, plan: Plan, n: int, level: float) -> list[str]:
    measure, interval = plan.measure, f"the average effect's {level_text(level)} interval"
    width = (
        f"is {prospect.width_now:.3g} wide today, and would typically be {prospect.width_after:.3g}"
        f" after a study of {_size(plan, n)}, in units of the {measure.analysis_noun}."
    )
    if prospect.now is None or prospect.change is None:
        return [
            f"A {measure.noun} has no “no effect”, so there is no conclusion to overturn, only "
            f"precision to gain. {interval.capitalize()} {width}"
        ]
    outcomes = "; ".join(
        f"{percent(chance)} that it {_interval(each, measure)}"
        for each, chance in sorted(prospect.chances.items(), key=lambda item: -item[1])
    )
    return [
        f"Today {interval} {_interval(prospect.now, measure)}. With {_size(plan, n)}, **the chance "
        f"that one more study changes this is {percent(prospect.change)}**.",
        f"Afterwards, the chance is {outcomes}. The interval {width}",
    ]


def borrowing(found: Borrowing) -> list[str]:
    trial = found.trial
    control, treated = map(_value, trial.truth)
    design = (
        f"With {trial.treated:,} treated and {counted(trial.controls, 'control', 'controls')}, and "
        f"a true {trial.noun} of {treated} with the treatment and {control} without,"
    )
    if trial.has_benefit:
        first = (
            f"{design} **power is {_rate(found.success)} with borrowing** and "
            f"{_rate(found.success_alone)} without. {_saving(found)}"
        )
    else:
        first = (
            f"{design} any success would be a false one. **Its chance is {_rate(found.success)} "
            f"with borrowing** and {_rate(found.success_alone)} without."
        )
    return [first, _false_positives(found)]


def _saving(found: Borrowing) -> str:
    needed, saved = found.controls_needed, found.controls_saved
    if not found.is_informative:
        end = "succeed" if found.success > 0.5 else "fail"
        return f"Either way it is all but sure to {end}, so power cannot show what borrowing saves."
    if needed is None or saved is None:
        return f"Without borrowing, even {found.most_controls:,} controls would give less."
    if saved == 0:
        return "Borrowing saves no controls here."
    instead = f"Without borrowing, that power takes about {counted(needed, 'control', 'controls')}"
    change = counted(abs(saved), "control", "controls")
    return f"{instead}, so **borrowing {'saves' if saved > 0 else 'costs'} {change}**."


def _false_positives(found: Borrowing) -> str:
    values, noun = found.control_values, found.trial.noun
    worst, worst_alone = found.borrowed.false_positives, found.alone.false_positives
    digits = max(2 - math.floor(math.log10(values[-1] - values[0] or 1)), 0)
    low, high, at = (
        _value(round(float(each), digits) or float(f"{each:.2g}"))
        for each in (values[0], values[-1], values[worst.argmax()])
    )
    return (
        f"If the treatment does nothing, the trial succeeds **{_rate(found.false_positives)}** of "
        f"the time with borrowing and {_rate(found.false_positives_alone)} without. Your controls "
        f"may differ from the earlier ones: for a true control {noun} from {low} to {high}, false "
        f"positives reach **{_rate(worst.max())}** with borrowing, at {at}, and "
        f"{_rate(worst_alone.max())} without."
    )


def trial_rule(trial: Trial, vague_share: float) -> str:
    vague = f"a vague share of {level_text(vague_share)}" if vague_share else "no vague share"
    return (
        f"Success is a posterior probability above {level_text(1 - trial.criterion.tail)} that the "
        f"treated {trial.noun} is {'higher' if trial.side > 0 else 'lower'}. The controls' prior "
        f"has {vague}. An arm that does not borrow has a flat prior."
    )


def stand_in(export: Export) -> str:
    shape = (
        f"a mixture of {export.parts} {export.family} distributions"
        if export.parts > 1
        else f"a {export.family} distribution"
    )
    gap = max(math.ceil(1000 * export.gap), 1) / 1000
    return (
        f"This is {shape} for the {export.quantity}. It is within {gap:.1%} of the prior in every "
        "cumulative probability."
    )


def poor_stand_in(export: Export, simple: bool) -> str | None:
    if export.gap <= FAIR:
        return None
    if export.parts > 1:
        return "Even this mixture does not follow the prior well."
    advice = (
        "The closer form can follow more shapes." if simple else "Other programs take mixtures."
    )
    return f"One {export.family} distribution does not follow this prior's shape. {advice}"
