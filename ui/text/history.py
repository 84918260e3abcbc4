"""A question's events in words."""

import itertools
import json
from collections.abc import Iterable, Mapping
from typing import Any

from db.changes import Settings
from db.events import Change, Event, Kind
from db.question import Question, StoredStudy, stored_conversion
from ppcore.measures import Measure
from ppcore.reported.conversion import Conversion
from ppcore.reported.entries import Entry
from ppcore.reported.fields import FIELDS
from ui.text.numbers import first_few, inflation_text, shown_alone
from ui.text.structure import coding

_MOST_NAMED = 30
_PROSE = ("title", "positive", "inclusion", "prior_source", "source")
_UNQUOTED = ("notes", "curve")  # notes are for the lab alone, and a curve is hundreds of numbers
_NAMES = {
    "positive": "meaning of a positive effect",
    "inclusion": "inclusion rule",
    "prior": "starting prior",
    "tau_prior": "τ prior",
    "prior_source": "source of the prior",
    "exact": "exact likelihood",
    "lock": "locked prior",
}


def described(question: Question, pending: Iterable[Change] = ()) -> list[str]:
    """Describe each event of a question, followed by changes that are not yet saved."""
    recorded = (
        Change(event.kind, json.loads(event.body), event.notes) for event in question.events
    )
    last: dict[int | None, dict[str, Any]] = {}
    bodies: dict[int, dict[str, Any]] = {}
    order: list[int] = []
    measure = question.model.measure
    lines = []
    for sequence, (kind, body, notes) in enumerate([*recorded, *pending], 1):
        study = body.get("study", sequence)
        match kind:
            case Kind.REGISTERED | Kind.SETTINGS_CHANGED:
                settings = _flat_settings(body)
                lines.append(
                    f"Changed {_differences(last[None], settings)}"
                    if last
                    else "Registered the question"
                )
                last[None] = settings
            case Kind.STUDY_ADDED:
                last[study], bodies[study] = _flat(body["entry"], notes), body
                order.append(study)
                lines.append(f"Added {last[study]['label']}")
            case Kind.STUDY_AMENDED:
                before, last[study] = last[study], _flat(body["entry"], notes)
                now = body if sequence <= question.version else bodies[study]
                found = (stored_conversion(each, measure) for each in (bodies[study], now))
                lines.append(_amendment(before, last[study], measure, *found))
                bodies[study] = now
            case Kind.STUDIES_REORDERED:
                moved = sum(old != new for old, new in zip(order, body["order"], strict=True))
                order = list(body["order"])
                lines.append(f"Reordered the studies, so that {moved} changed place")
            case Kind.PRIOR_LOCKED:
                lines.append("Locked the prior for the next study")
            case Kind.IMPORTED:
                lines.append(f"Imported the record with fingerprint {body['fingerprint']!s:.12}")
            case Kind.RECIPE_SAVED:
                lines.append("Saved a recipe for reading participant data")
            case Kind.ROWS_ERASED:
                lines.append(f"Erased the participant rows of {last[study]['label']}")
            case _:
                verb = "Excluded" if kind is Kind.STUDY_EXCLUDED else "Restored"
                lines.append(f"{verb} {last[study]['label']}")
    return lines


def history_rows(question: Question, blind: bool = False) -> list[dict[str, str]]:
    return [
        {
            "Version": str(event.sequence),
            "When (UTC)": when(event),
            **({} if blind else {"Who": event.author}),
            "What": what,
            "Why": event.reason,
            "Fingerprint": event.hash[:12],
        }
        for event, what in zip(question.events, described(question), strict=True)
    ]


def when(event: Event) -> str:
    return event.at[:16].replace("T", " ")


def between(before: Question, after: Question) -> list[str]:
    """Say how two versions differ, leaving out whatever was changed and changed back."""
    settings = [_flat_settings(each.settings.as_json()) for each in (before, after)]
    lines = [f"Changed {_differences(*settings)}"] if settings[0] != settings[1] else []
    for study in after.studies.values():
        label, old = study.entry.label, before.studies.get(study.id)
        if old is None:
            lines.append(f"Added {label}, and excluded it" if study.excluded else f"Added {label}")
            continue
        if (old.entry, old.stored) != (study.entry, study.stored):
            then, now = (_flat(each.entry.as_json(), each.entry.notes) for each in (old, study))
            lines.append(_amendment(then, now, study.measure, old.stored, study.stored))
        if old.excluded != study.excluded:
            lines.append(f"{'Excluded' if study.excluded else 'Restored'} {label}")
    if [study for study in after.studies if study in before.studies] != list(before.studies):
        lines.append("Reordered the studies")
    return lines + [
        f"Locked a prior at version {lock}" for lock in after.locks if lock not in before.locks
    ]


def _flat_settings(body: Mapping[str, Any]) -> dict[str, Any]:
    saved = Settings.from_json(dict(body))
    settings, moderators = saved.as_json(), "; ".join(map(coding, saved.model.moderators))
    clusters = (
        "none, as the studies are independent"
        if saved.model.clusters == ""
        else saved.model.clusters
    )
    usual = {"publication of new studies": settings.pop("publication")}
    return (
        {name: settings[name] for name in settings if name != "model"}
        | usual
        | settings["model"]
        | {"moderators": moderators, "clusters": clusters}
    )


def _flat(entry: Mapping[str, Any], notes: str) -> dict[str, Any]:
    flat = {name: entry[name] for name in entry if name not in ("results", "characteristics")}
    flat |= {f"“{name}”": text for name, text in entry.get("characteristics", {}).items()}
    for number, cells in enumerate(entry["results"]):
        suffix = f" of result {number + 1}" if number else ""
        flat |= {
            (name if name == "curve" else FIELDS[name].label) + suffix: text
            for name, text in cells.items()
        }
    flat["publication"] = Entry.from_json(entry).with_publication().publication
    return flat | {"tags": ", ".join(entry["tags"]), "notes": notes}


def _amendment(
    before: Mapping[str, Any],
    after: Mapping[str, Any],
    measure: Measure,
    then: Conversion,
    now: Conversion,
) -> str:
    changed = {name for name in {**before, **after} if before.get(name) != after.get(name)}
    verb = "Discounted" if after["weight"] < before["weight"] else "Adjusted"
    verb = verb if changed and changed <= {"weight", "inflation"} else "Corrected"
    said = [_differences(before, after)] if changed else []
    if not then.agrees_with(now):
        old, new = (shown_alone(each.likelihood, measure) for each in (then, now))
        said.append(f"its {measure.noun} from {old} to {new}")
    return f"{verb} {before['label']}: {'; '.join(said) or 'nothing'}"


def _differences(before: Mapping[str, Any], after: Mapping[str, Any]) -> str:
    def text(name: str, value: Any) -> str:
        if value is None or value == "":
            return "none"
        if name == "inflation":
            return f"({inflation_text(value)})"
        written = f"{value:.12g}" if isinstance(value, float) else str(value)
        return f"“{written}”" if name in _PROSE else written

    said = [
        f"the {name}"
        if name.startswith(_UNQUOTED)
        else f"{_NAMES.get(name, name)} from {text(name, old)} to {text(name, new)}"
        for name in {**before, **after}
        if (old := before.get(name)) != (new := after.get(name))
    ]
    return "; ".join(said) or "nothing"


def cited(entry: Entry) -> str:
    year = str(entry.year or "")
    return entry.label if year in entry.label else f"{entry.label} {year}"


def names(studies: Iterable[StoredStudy], most: int = _MOST_NAMED) -> str:
    return "; ".join(first_few([cited(study.entry) for study in studies], most))


def exclusions(question: Question) -> str:
    """Name each excluded study, with what it found and why it was excluded."""
    reasons = {
        json.loads(event.body)["study"]: event.reason
        for event in question.events
        if event.kind is Kind.STUDY_EXCLUDED
    }
    measure = question.model.measure
    said = [
        f"{cited(study.entry)}, which found "
        f"{shown_alone(study.study.likelihood, measure)} "
        f"(reason: {reasons[study.id]})"
        for study in question.studies.values()
        if study.excluded
    ]
    return "; ".join(first_few(said, _MOST_NAMED))


def study_names(studies: Iterable[StoredStudy]) -> dict[int, str]:
    """Return by id each study's label, with its place in the chain."""
    places = itertools.count(1)
    return {
        s.id: f"{s.entry.label} (excluded)" if s.excluded else f"{next(places)}. {s.entry.label}"
        for s in studies
    }


def lock_names(question: Question) -> dict[int, str]:
    return {
        lock: f"Locked {when(question.events[lock - 1])} (version {lock})"
        for lock in reversed(list(question.locks))
    }
