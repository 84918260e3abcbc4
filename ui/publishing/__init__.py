"""What goes into a paper: figures, paragraphs and an R script. Free of Streamlit."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from db.changes import Settings
from ppcore.chain import Chain
from ppcore.reported.conversion import Conversion
from ppcore.reported.entries import Entry

if TYPE_CHECKING:
    from db.question import Question

WHAT_IF = "A what-if, not saved."


class Analysis(NamedTuple):
    """A chain, what was entered for each of its studies, and the record that it is from, if any."""

    chain: Chain
    converted: Sequence[tuple[Entry, Conversion]]
    settings: Settings | None = None
    version: int | None = None
    fingerprint: str = ""
    excluded: int = 0
    is_what_if: bool = False

    @classmethod
    def of(cls, question: "Question", chain: Chain, is_what_if: bool = False) -> "Analysis":
        record = question.settings, question.version, question.fingerprint
        excluded = len(question.studies) - len(question.included)
        return cls(chain, question.as_converted, *record, excluded, is_what_if)

    @property
    def positive(self) -> str:
        """What an effect above the null means, in the user's words."""
        return self.settings.positive.strip().rstrip(".") if self.settings else ""
