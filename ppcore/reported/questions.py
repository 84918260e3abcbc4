"""What only the user can say about a result. Each answer is stored as one of its cells."""

from typing import NamedTuple

from ppcore.distributions.scales import LOGIT
from ppcore.errors import InputError
from ppcore.measures import Measure

ANSWERS = {
    "prefer": ("reported", "rebuilt"),
    "estimate_scale": ("analysis", "natural", "mixed"),
    "cluster_adjusted": ("yes", "no"),
    "odd_but_true": ("yes",),
}


class OpenQuestionError(InputError):
    """The value in `field` could be read in several ways. An answer in `asks` settles it."""

    def __init__(self, message: str, field: str | None, asks: str) -> None:
        super().__init__(message, field)
        self.asks = asks


class Prompt(NamedTuple):
    """A question in plain words, and the cell that each answer stands for."""

    text: str
    answers: dict[str, str]


def prompts(measure: Measure) -> dict[str, Prompt]:
    """Return the question that each field answers."""
    noun, analysed = measure.noun, measure.analysis_noun
    scales = {
        f"The {analysed}, and its uncertainty is on that scale": "analysis",
        f"The {noun} itself, and its uncertainty is on that scale": "natural",
    }
    if measure.scale is not LOGIT:
        scales[f"The {noun} itself, but the SE is that of the {analysed}"] = "mixed"
    return {
        "odd_but_true": Prompt(
            "Are the odd values right?", {"Yes, I have checked them against the paper": "yes"}
        ),
        "estimate_scale": Prompt("What is the estimate?", scales),
        "design": Prompt(
            "Are the two groups the same people?",
            {"Yes, and r is their correlation": "paired", "No, so set r aside": "independent"},
        ),
        "cluster_adjusted": Prompt(
            "Does the result already allow for clustering?",
            {"Yes, use it as it is": "yes", "No, widen it by the design effect": "no"},
        ),
        "prefer": Prompt(
            "Which result should be used?",
            {
                "The reported estimate": "reported",
                "The one rebuilt from counts, means or sizes": "rebuilt",
            },
        ),
    }
