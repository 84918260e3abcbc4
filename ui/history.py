"""A question's events in words."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from db.events import Change, Kind
from db.question import Question
from ppcore.reported.fields import FIELDS
from ui.figures import inflation_text

_NAMES = {
    "positive": "meaning of a positive effect",
    "inclusion": "inclusion rule",
    "prior": "starting prior",
    "tau_prior": "τ prior",
    "prior_source": "source of the prior",
    "exact": "exact likelihood",
}


def described(question: Question, pending: Iterable[Change] = ()) -> list[str]:
    """Describe each event of a question, followed by changes that are not yet saved."""
    recorded = (
        Change(event.kind, json.loads(event.body), json.loads(event.private)["notes"])
        for event in question.events
    )
    last: dict[int | None, dict[str, Any]] = {}
    order: list[int] = []
    lines = []
    for sequence, (kind, body, notes) in enumerate([*recorded, *pending], 1):
        study = body.get("study", sequence)
        match kind:
            case Kind.REGISTERED | Kind.SETTINGS_CHANGED:
                settings = {name: body[name] for name in body if name != "model"} | body["model"]
                lines.append(
                    f"Changed {_differences(last[None], settings)}"
                    if last
                    else "Registered the question"
                )
                last[None] = settings
            case Kind.STUDY_ADDED:
                last[study] = _flat(body["entry"], notes)
                order.append(study)
                lines.append(f"Added {last[study]['label']}")
            case Kind.STUDY_AMENDED:
                before, last[study] = last[study], _flat(body["entry"], notes)
                lines.append(f"Amended {before['label']}: {_differences(before, last[study])}")
            case Kind.STUDIES_REORDERED:
                moved = sum(old != new for old, new in zip(order, body["order"], strict=True))
                order = list(body["order"])
                lines.append(f"Reordered the studies, so that {moved} changed place")
            case Kind.RECIPE_SAVED:
                lines.append("Saved a recipe for reading participant data")
            case Kind.ROWS_ERASED:
                lines.append(f"Erased the participant rows of {last[study]['label']}")
            case _:
                verb = "Excluded" if kind is Kind.STUDY_EXCLUDED else "Restored"
                lines.append(f"{verb} {last[study]['label']}")
    return lines


def _flat(entry: Mapping[str, Any], notes: str) -> dict[str, Any]:
    flat = {name: value for name, value in entry.items() if name != "results"}
    for number, cells in enumerate(entry["results"]):
        suffix = f" of result {number + 1}" if number else ""
        flat |= {FIELDS[name].label + suffix: text for name, text in cells.items()}
    return flat | {"tags": ", ".join(entry["tags"]), "notes": notes}


def _differences(before: Mapping[str, Any], after: Mapping[str, Any]) -> str:
    def text(name: str, value: Any) -> str:
        if value is None or value == "":
            return "none"
        if name == "inflation":
            return f"({inflation_text(value)})"
        written = f"{value:g}" if isinstance(value, float) else str(value)
        return written if len(written) <= 60 else written[:59] + "…"

    said = [
        "the notes"  # their text is for the lab alone
        if name == "notes"
        else f"{_NAMES.get(name, name)} from {text(name, old)} to {text(name, new)}"
        for name in {**before, **after}
        if (old := before.get(name)) != (new := after.get(name))
    ]
    return "; ".join(said) or "nothing"
