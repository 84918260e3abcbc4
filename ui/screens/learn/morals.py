"""What a literature with a true effect of 0 shows. A claim is made only if the run bears it."""

from collections.abc import Mapping

from ui.text.numbers import Shown

PLAIN, RANDOM, ROBUST = "Posterior passing", "With random effects", "With the robust rule"
FLAW = 0.5  # in log odds

type Answers = Mapping[str, Shown]


def _holds(answer: Shown) -> bool:
    return answer.lower <= 0 <= answer.upper


def verdicts(answers: Answers) -> str:
    return " ".join(
        f"{name}: {answer}, which {'holds' if _holds(answer) else 'misses'} the truth."
        for name, answer in answers.items()
    )


def morals(answers: Answers, varies: bool, biased: bool, flawed: bool, inflated: bool) -> list[str]:
    """Return a paragraph of Markdown for each assumption that is broken."""
    said = [_varying(answers, inflated, alone=not (biased or flawed))] * varies
    said += [_missing(answers, inflated)] * biased + [_flawed(answers)] * flawed
    if not said and not all(map(_holds, answers.values())):
        return ["Nothing is broken here. A sound 95% interval still misses about one time in 20."]
    return said


def _plain_holds(inflated: bool) -> str:
    if inflated:
        return "Here inflation has widened its interval, which holds the truth."
    return "This time it was lucky, and holds the truth."


def _varying(answers: Answers, inflated: bool, alone: bool) -> str:
    plain, widths = answers[PLAIN], {name: a.upper - a.lower for name, a in answers.items()}
    if _holds(plain):
        said = f"**Effects that vary** often make plain passing too sure. {_plain_holds(inflated)}"
    elif alone:
        said = "**Effects that vary** have made plain passing too sure."
    else:
        said = "**Effects that vary** are one reason why plain passing is too sure."
    if min(widths[RANDOM], widths[ROBUST]) > widths[PLAIN]:
        said += " The other two rules see that the studies differ, and give wider intervals."
    return said


def _missing(answers: Answers, inflated: bool) -> str:
    plain, robust = answers[PLAIN], answers[ROBUST]
    if _holds(plain):
        said = f"**Missing studies** usually mislead plain passing. {_plain_holds(inflated)}"
    else:
        said = "**Missing studies** mislead plain passing, which takes the rest at face value."
    if abs(robust.value) >= abs(plain.value):
        outcome = "it comes no closer to the truth"
    elif _holds(robust):
        outcome = "it comes closer, and holds the truth"
    else:
        overshot = robust.value * plain.value < 0
        outcome = "it overshoots" if overshot else "it comes closer, but still misses"
    return (
        f"{said} The robust rule looks for results crowding just past significance, and has to "
        f"guess how the journals chose. Here {outcome}."
    )


def _flawed(answers: Answers) -> str:
    said = f"**A shared flaw**, here one that adds {FLAW} to every result, leaves no trace in them."
    if any(map(_holds, answers.values())):
        said += " An interval that holds the truth is wide or lucky, and has not found the flaw."
    else:
        said += " Every rule misses."
    return f"{said} Only a better study can find it."
