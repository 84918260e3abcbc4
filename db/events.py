"""Events, and the hashes that link them. docs/record.md gives the format."""

import hashlib
import json
import secrets
from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any, NamedTuple

from db.errors import BrokenRecordError, NewerReleaseError
from ppcore import __version__

FIRST_RELEASE = "0.1.0"


class Kind(StrEnum):
    REGISTERED = "registered"
    SETTINGS_CHANGED = "settings-changed"
    STUDY_ADDED = "study-added"
    STUDY_AMENDED = "study-amended"
    STUDY_EXCLUDED = "study-excluded"
    STUDY_RESTORED = "study-restored"
    STUDIES_REORDERED = "studies-reordered"
    RECIPE_SAVED = "recipe-saved"
    ROWS_ERASED = "rows-erased"
    PRIOR_LOCKED = "prior-locked"
    IMPORTED = "imported"


class Change(NamedTuple):
    """An event before it has a place in a record. `notes` are for the lab's eyes."""

    kind: Kind
    body: dict[str, Any]
    notes: str = ""


@dataclass(frozen=True)
class Event:
    """`body` and `private` are canonical JSON.

    The hash covers only a salted digest of `private`, which holds the author and the notes, so a
    copy that withholds them can still be verified.
    """

    sequence: int
    kind: Kind
    at: str
    reason: str
    body: str
    private: str
    hash: str = ""

    @property
    def author(self) -> str:
        return self._private().get("author", "(withheld)")

    @property
    def release(self) -> str:
        """The release that wrote the event. Only the first did not name itself."""
        return str(json.loads(self.body).get("release", FIRST_RELEASE))

    @property
    def notes(self) -> str:
        return self._private().get("notes", "")

    def _private(self) -> dict[str, str]:
        return dict(json.loads(self.private))

    @property
    def is_blinded(self) -> bool:
        return self.private.startswith('{"withheld":') and len(self._private()) == 1

    @property
    def sealed(self) -> str:
        """The digest of the private part, which is all that a blinded event keeps of it."""
        return self._private()["withheld"] if self.is_blinded else sha256(self.private)

    def blinded(self) -> "Event":
        return replace(self, private=canonical({"withheld": self.sealed}))

    def digest(self, previous: str) -> str:
        return sha256(
            canonical(
                [previous, self.sequence, self.kind, self.at, self.reason, self.body, self.sealed]
            )
        )


def canonical(content: Any) -> str:
    return json.dumps(content, sort_keys=True, separators=(",", ":"), allow_nan=False)


def sha256(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def chained(
    changes: Iterable[Change], last: Event | None, author: str, at: str, reason: str
) -> list[Event]:
    """Return the events that follow `last`."""
    events = []
    for change in changes:
        private = canonical(
            {"author": author, "notes": change.notes, "salt": secrets.token_hex(16)}
        )
        sequence = last.sequence + 1 if last else 1
        body = canonical(change.body | {"release": __version__})
        event = Event(sequence, change.kind, at, reason, body, private)
        events.append(last := replace(event, hash=event.digest(last.hash if last else "")))
    return events


def verified(events: Iterable[Event], last: Event | None = None) -> list[Event]:
    """Check that each stored event follows from the one before, starting after `last`.

    A kind is looked up only once its hash holds, so damage is never taken for a newer release.
    """
    checked = []
    for event in events:
        expected = last.sequence + 1 if last else 1
        try:
            holds = event.hash == event.digest(last.hash if last else "")
        except (TypeError, ValueError, AttributeError):
            holds = False
        if event.sequence != expected or not holds:
            raise BrokenRecordError(
                f"Event {expected} of this record is missing or does not match its fingerprint, so "
                "the record was damaged or altered outside the app."
            )
        if event.kind not in Kind:
            raise NewerReleaseError(f"an event of the kind '{event.kind!s:.40}'")
        checked.append(last := replace(event, kind=Kind(event.kind)))
    return checked
