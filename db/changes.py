"""What can be done to a question, and the settings that it is registered with."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

from db.events import Change, Kind
from ppcore.errors import InputError
from ppcore.measures import Measure
from ppcore.models.model import Model
from ppcore.models.moderators import Description
from ppcore.models.passed import PassedPrior
from ppcore.models.study import PUBLISHED, check_inflation, check_publication
from ppcore.participants.recipe import Recipe
from ppcore.reported.entries import MAX_LABEL, Entry, check_text


@dataclass(frozen=True)
class Settings:
    """`positive` says what an effect above the null means; `prior_source` justifies the prior.

    `publication` is that of a new study that does not state its own.
    """

    title: str
    model: Model
    positive: str = ""
    inclusion: str = ""
    prior_source: str = ""
    publication: str = PUBLISHED

    def check(self) -> None:
        """Refuse what may not be written to a record."""
        if not self.title.strip():
            raise InputError("Give the question a title.", "title")
        check_text(self.title, "title", MAX_LABEL)
        check_text(self.positive, "meaning of a positive effect", MAX_LABEL)
        check_text(self.inclusion, "inclusion rule")
        check_text(self.prior_source, "source of the prior")
        check_inflation(self.model.inflation)
        check_publication(self.publication)
        names = [self.model.cluster_by, *(each.name for each in self.model.moderators)]
        check_text(" ".join(names), "characteristics")

    def as_json(self) -> dict[str, Any]:
        stored = {field.name: getattr(self, field.name) for field in fields(self)}
        return stored | {"model": self.model.as_text()}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        stored = {"publication": PUBLISHED} | stored  # the first release did not ask
        texts = {each.name: stored[each.name] for each in fields(cls) if each.name != "model"}
        return cls(model=Model.from_text(stored["model"]), **texts)


def change_settings(settings: Settings) -> Change:
    return Change(Kind.SETTINGS_CHANGED, settings.as_json())


def add(entry: Entry) -> Change:
    return Change(Kind.STUDY_ADDED, {"entry": _without_notes(entry)}, entry.notes)


def amend(study: int, entry: Entry) -> Change:
    """The study keeps its likelihood, unless its results change."""
    return Change(Kind.STUDY_AMENDED, {"study": study, "entry": _without_notes(entry)}, entry.notes)


def read_again(study: int, entry: Entry, measure: Measure) -> Change:
    """Correct a study's likelihood to what this release makes of its entry."""
    step = amend(study, entry)
    return step._replace(body=step.body | {"likelihood": entry.convert(measure).as_json()})


def exclude(study: int) -> Change:
    return Change(Kind.STUDY_EXCLUDED, {"study": study})


def restore(study: int) -> Change:
    return Change(Kind.STUDY_RESTORED, {"study": study})


def reorder(studies: Sequence[int]) -> Change:
    return Change(Kind.STUDIES_REORDERED, {"order": list(studies)})


def save_recipe(recipe: Recipe) -> Change:
    return Change(Kind.RECIPE_SAVED, recipe.as_json())


def lock(
    prior: PassedPrior, inflation: float, vague_share: float, paragraph: str, at: Description = ()
) -> Change:
    check_text(paragraph, "paragraph")
    dials = {"inflation": inflation, "robust": vague_share, "at": dict(at)}
    return Change(Kind.PRIOR_LOCKED, dials | {"paragraph": paragraph, "prior": prior.as_json()})


def erase_rows(study: int) -> Change:
    return Change(Kind.ROWS_ERASED, {"study": study})


def _without_notes(entry: Entry) -> dict[str, Any]:
    return {name: value for name, value in entry.as_json().items() if name != "notes"}
