"""A question's whole record as one JSON file. docs/record.md gives the format."""

import base64
import hashlib
import json
import math
from collections.abc import Iterator, Mapping, Sequence, Set
from datetime import datetime
from typing import Any, NamedTuple

from db.audit import TOLERANCE, lock_gap
from db.errors import BrokenRecordError, NewerReleaseError
from db.events import FIRST_RELEASE, Event, canonical, sha256, verified
from db.question import Question, advanced, stored_study
from ppcore import __version__
from ppcore.chain import replay
from ppcore.errors import InputError
from ppcore.participants.rows import Rows
from ppcore.reported.fields import FIELDS
from ppcore.results import results

FORMAT, VERSION = "posterior-passing-bundle", 2
UNSTORED = "bundle"  # the id of a question that is in no database
MAX_MEGABYTES = 100
MAX_EVENTS = 200_000
_ADDED_AFTER: dict[int, set[str]] = {
    1: {"worth", "log_score", "slopes"},
    2: set(),
}  # what a format lacks
_TEXTS = ("title", "positive", "inclusion", "prior_source", "paragraph", "release", "publication")


class Bundle(NamedTuple):
    """A verified record, and the packed participant rows of the studies that came with them.

    `gaps` says where this release does not compute what another release stated.
    """

    question: Question
    rows: dict[int, bytes]
    gaps: Sequence[str] = ()


def write_bundle(
    question: Question, rows: Mapping[int, bytes] | None = None, blind: bool = False
) -> bytes:
    stated = results(replay(question.model, question.evidence)) | {"release": __version__}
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
        events: list[Event] = []
        for number, stored in enumerate(content["events"], 1):
            place = f"Event {number}"
            texts = {name: canonical(stored[name]) for name in ("body", "private")}
            events += verified([Event(**stored | texts)], events[-1] if events else None)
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
        stated, version = {**content["results"]}, content["format_version"]
        release = stated.pop("release", FIRST_RELEASE)
        computed = results(replay(question.model, question.evidence))
        gaps = list(_gaps(stated, computed, "results", _ADDED_AFTER[version]))[:1]
        gaps += [gap for lock in question.locks if (gap := lock_gap(question, lock))]
        sealed = content["seal"] == _seal(question.fingerprint, content["results"])
        if gaps and (not sealed or release == __version__):
            raise BrokenRecordError(gaps[0])
        if not sealed:
            raise BrokenRecordError("The stated results do not match their seal.")
        place = "The participant rows"
        rows = {int(k): _checked_rows(question, int(k), v) for k, v in content["rows"].items()}
        return Bundle(question, rows, gaps)
    except (BrokenRecordError, NewerReleaseError):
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
    if content.get("format_version") not in range(1, VERSION + 1):
        raise InputError("This bundle is in a newer format. Upgrade Posterior Passing to open it.")
    if isinstance(content.get("events"), list) and len(content["events"]) > MAX_EVENTS:
        raise InputError(f"A bundle can have {MAX_EVENTS:,} events.")
    return content


def _seal(fingerprint: str, stated: object) -> str:
    return sha256(canonical([fingerprint, stated]))


def _check_content(event: Event, question: Question) -> None:
    """Hashes show that nothing changed, not that another program wrote the right kinds of value."""
    datetime.fromisoformat(event.at)
    body, texts = json.loads(event.body), [event.reason, event.author, event.notes]
    texts += [body[name] for name in _TEXTS if name in body]
    if "entry" in body:
        stored = stored_study(event, body, question.model.measure)
        entry = stored.entry
        texts += [stored.study.label, entry.source, entry.rows_digest, *entry.tags]
        texts += entry.characteristics.values()
        for name, text in (cell for cells in entry.results for cell in cells.items()):
            texts.append(text)
            if FIELDS[name].kind in ("number", "count"):
                float(text)
        if not (entry.results and isinstance(entry.year, int | None)):
            raise TypeError
    "".join(texts).encode()


def _gaps(
    stated: Any, computed: Any, place: str, optional: Set[str], sd: float | None = None
) -> Iterator[str]:
    """Yield each difference. Whatever is computed must be stated, unless it is `optional`."""
    if isinstance(computed, dict) and stated is not None:
        if lacking := sorted(computed.keys() - stated.keys() - optional):
            raise BrokenRecordError(f"{place} does not state '{lacking[0]}'.")
        if "median" in computed:
            sd = ((computed["upper"] or 0) - (computed["lower"] or 0)) / 4
        for name, value in stated.items():
            yield from _gaps(value, computed[name], f"{place}.{name}", optional, sd)
    elif isinstance(computed, list):
        for index, pair in enumerate(zip(stated, computed, strict=True)):
            yield from _gaps(*pair, f"{place}[{index}]", optional)
    elif stated != computed and not (
        isinstance(stated, int | float)
        and isinstance(computed, int | float)
        and math.isclose(
            stated, computed, rel_tol=1e-9 if sd else TOLERANCE, abs_tol=TOLERANCE * (sd or 0.1)
        )
    ):
        yield f"{place} is stated as {stated!s:.40}, but the record gives {computed!s:.40}."


def _checked_rows(question: Question, study: int, text: str) -> bytes:
    packed = base64.b64decode(text, validate=True)
    if not question.studies[study].has_rows or hashlib.sha256(
        packed
    ).hexdigest() != question.rows_digest(study):
        raise BrokenRecordError(f"The participant rows of study {study} do not match their digest.")
    Rows.unpacked(packed).check()
    return packed
