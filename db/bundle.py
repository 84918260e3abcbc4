"""A question's whole record as one JSON file. docs/record.md gives the format."""

import base64
import hashlib
import json
import math
from collections.abc import Mapping
from datetime import datetime
from typing import Any, NamedTuple

from db.events import BrokenRecordError, Event, Kind, canonical, sha256, verify
from db.question import Question, advanced
from ppcore.chain import replay
from ppcore.errors import InputError
from ppcore.participants.rows import Rows
from ppcore.reported.entries import Entry, typed_result
from ppcore.results import results

FORMAT, VERSION = "posterior-passing-bundle", 1
UNSTORED = "bundle"  # the id of a question that is in no database
MAX_MEGABYTES = 100
MAX_EVENTS = 200_000
_TOLERANCE = 0.005  # of an SD, or of the value: room for another machine's or release's quadrature


class Bundle(NamedTuple):
    """A verified record, and the packed participant rows of the studies that came with them."""

    question: Question
    rows: dict[int, bytes]


def write_bundle(
    question: Question, rows: Mapping[int, bytes] | None = None, blind: bool = False
) -> bytes:
    stated = results(replay(question.model, question.evidence))
    events = []
    for event in (each.blinded() if blind else each for each in question.events):
        texts = {name: json.loads(getattr(event, name)) for name in ("body", "private")}
        events.append(vars(event) | texts)
    content = {
        "format": FORMAT,
        "format_version": VERSION,
        "fingerprint": question.fingerprint,
        "events": events,
        "results": stated,
        "seal": _seal(question.fingerprint, stated),
        "rows": {
            str(study): base64.b64encode(packed).decode() for study, packed in (rows or {}).items()
        },
    }
    data = json.dumps(content, indent=1 if len(events) < 2000 else None, allow_nan=False).encode()
    if len(data) > MAX_MEGABYTES * 1e6:
        raise InputError(
            f"The bundle would be over {MAX_MEGABYTES} MB. Leave out the participant rows."
        )
    return data


def read_bundle(data: bytes) -> Bundle:
    """Verify every hash and recompute every result. `BrokenRecordError` names the first fault."""
    content = _parsed(data)
    place = "The bundle"
    try:
        events = []
        for number, stored in enumerate(content["events"], 1):
            place = f"Event {number}"
            texts = {name: canonical(stored[name]) for name in ("body", "private")}
            events.append(Event(**stored | texts | {"kind": Kind(stored["kind"])}))
            verify(events[-1:], events[-2] if number > 1 else None)
        if not events or events[-1].hash != content["fingerprint"]:
            raise BrokenRecordError(
                f"The record ends at event {len(events)}, which is not its stated fingerprint."
            )
        place = "The record"
        question = advanced(UNSTORED, None, events)
        for event in events:
            place = f"Event {event.sequence}"
            _check_content(event, question)
        place = "The results"
        _compare(content["results"], results(replay(question.model, question.evidence)), "results")
        if content["seal"] != _seal(question.fingerprint, content["results"]):
            raise BrokenRecordError("The stated results do not match their seal.")
        place = "The participant rows"
        return Bundle(
            question,
            {int(k): _checked_rows(question, int(k), v) for k, v in content["rows"].items()},
        )
    except BrokenRecordError:
        raise
    except InputError as error:
        raise BrokenRecordError(f"{place} cannot be used. {error}") from None
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError):
        raise BrokenRecordError(f"{place}: a part is missing or of the wrong kind.") from None


def _parsed(data: bytes) -> dict[str, Any]:
    if len(data) > MAX_MEGABYTES * 1e6:
        raise InputError(f"A bundle can have {MAX_MEGABYTES} MB.")
    try:
        content = json.loads(data)
    except (ValueError, RecursionError):
        content = None
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise InputError("This is not a Posterior Passing bundle, or it was cut short.")
    if content.get("format_version") != VERSION:
        raise InputError("This bundle is in a newer format. Upgrade Posterior Passing to open it.")
    if isinstance(content.get("events"), list) and len(content["events"]) > MAX_EVENTS:
        raise InputError(f"A bundle can have {MAX_EVENTS:,} events.")
    return content


def _seal(fingerprint: str, stated: object) -> str:
    return sha256(canonical([fingerprint, stated]))


def _check_content(event: Event, question: Question) -> None:
    """Hashes show that nothing changed, not that another program wrote sense."""
    datetime.fromisoformat(event.at)
    if not all(isinstance(text, str) for text in (event.reason, event.author, event.notes)):
        raise TypeError
    if "entry" in (body := json.loads(event.body)):
        entry = Entry.from_json(body["entry"])
        if any(typed_result(cells).keys() != cells.keys() for cells in entry.results):
            raise TypeError
        entry.convert(question.model.measure)


def _compare(stated: Any, computed: Any, place: str, sd: float | None = None) -> None:
    if isinstance(stated, dict) and isinstance(computed, dict):
        if "median" in computed:
            sd = (computed["upper"] - computed["lower"]) / 4
        for name, value in stated.items():
            _compare(value, computed[name], f"{place}.{name}", sd)
    elif isinstance(stated, list) and isinstance(computed, list) and len(stated) == len(computed):
        for index, pair in enumerate(zip(stated, computed, strict=True)):
            _compare(*pair, f"{place}[{index}]")
    elif stated != computed and not (
        isinstance(stated, int | float)
        and isinstance(computed, int | float)
        and math.isclose(
            stated, computed, rel_tol=0 if sd else _TOLERANCE, abs_tol=_TOLERANCE * (sd or 0.1)
        )
    ):
        raise BrokenRecordError(
            f"{place} is stated as {stated!s:.40}, but the record gives {computed!s:.40}."
        )


def _checked_rows(question: Question, study: int, text: str) -> bytes:
    packed = base64.b64decode(text, validate=True)
    if not question.studies[study].has_rows or hashlib.sha256(
        packed
    ).hexdigest() != question.rows_digest(study):
        raise BrokenRecordError(f"The participant rows of study {study} do not match their digest.")
    Rows.unpacked(packed).check()
    return packed
