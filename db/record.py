"""Read and append a question's events, within a transaction. `Store` decides who may."""

import secrets
import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields
from datetime import UTC, datetime

import sqlalchemy as sa
from cachetools import LRUCache

from db.access import no_such_question
from db.changes import Settings
from db.events import Change, Event, chained, verified
from db.question import Question, advanced
from db.tables import EventRow, ParticipantRows, QuestionRow
from ppcore.chain import check_replayable
from ppcore.errors import InputError
from ppcore.reported.entries import Entry

_EVENT_COLUMNS = [getattr(EventRow, field.name) for field in fields(Event)]
# The last version seen of each question, so that only newer events are read and verified.
_seen: LRUCache[tuple[sa.Engine, str], Question] = LRUCache(200_000, lambda q: q.version)
_seen_lock = threading.Lock()


def load(connection: sa.Connection, question_id: str) -> Question:
    key = connection.engine, question_id
    with _seen_lock:
        known = _seen.get(key)
    query = sa.select(*_EVENT_COLUMNS).where(EventRow.question_id == question_id)
    since = query.where(EventRow.sequence >= (known.version if known else 0))
    rows = connection.execute(since.order_by(EventRow.sequence)).all()
    if known and (not rows or rows[0].hash != known.fingerprint):
        known, rows = None, connection.execute(query.order_by(EventRow.sequence)).all()
    if not rows:
        raise no_such_question(question_id)
    events = verified(
        (Event(*row) for row in rows[bool(known) :]), known.events[-1] if known else None
    )
    if known and not events:
        return known
    question = advanced(question_id, known, events)
    with _seen_lock:
        if question.version <= _seen.maxsize:
            _seen[key] = question
    return question


def append(
    connection: sa.Connection,
    question_id: str,
    before: Question | None,
    steps: Sequence[Change],
    author: str,
    reason: str = "",
    token: str | None = None,
) -> Question:
    if not steps:
        raise InputError("There is nothing to save.")
    now = datetime.now(UTC).isoformat(timespec="microseconds")
    events = chained(
        _completed(steps, before), before.events[-1] if before else None, author, now, reason
    )
    after = advanced(question_id, before, events)
    check_replayable(after.model, tuple(each.study for each in after.included))
    insert_events(connection, question_id, events, token)
    listed = sa.update(QuestionRow).where(QuestionRow.id == question_id)
    connection.execute(listed.values(changed_at=now, title=after.settings.title))
    return after


def _completed(steps: Sequence[Change], before: Question | None) -> Iterator[Change]:
    """Check what is about to be written, and give each entry its likelihood."""
    settings, studies = (before.settings, before.studies) if before else (None, {})
    for step in steps:
        if "model" in step.body:
            (settings := Settings.from_json(step.body)).check()
        elif "entry" in step.body and "likelihood" not in step.body and settings:
            entry = Entry.from_json(step.body["entry"] | {"notes": step.notes})
            old = studies.get(step.body.get("study", 0))
            if old and entry.has_results_of(old.entry):
                entry.check()
                result = old.stored
            else:
                result = entry.convert(settings.model.measure)
            origin = entry.with_publication(settings.publication).publication
            stated = step.body["entry"] | {"publication": origin}
            step = step._replace(body=step.body | {"entry": stated, "likelihood": result.as_json()})
        yield step


def new_question(connection: sa.Connection) -> str:
    question_id = f"q{secrets.token_hex(5)}"
    connection.execute(sa.insert(QuestionRow).values(id=question_id, changed_at="", title=""))
    return question_id


def insert_events(
    connection: sa.Connection, question_id: str, events: Sequence[Event], token: str | None
) -> None:
    rows = [vars(event) | {"question_id": question_id, "token": None} for event in events]
    rows[0]["token"] = token
    connection.execute(sa.insert(EventRow), rows)


def insert_rows(connection: sa.Connection, question_id: str, packed: Mapping[int, bytes]) -> None:
    if values := [{"question_id": question_id, "study": k, "packed": v} for k, v in packed.items()]:
        connection.execute(sa.insert(ParticipantRows), values)


def delete_rows(connection: sa.Connection, question_id: str, study: int) -> bytes | None:
    own = (ParticipantRows.question_id == question_id) & (ParticipantRows.study == study)
    return connection.scalar(
        sa.delete(ParticipantRows).where(own).returning(ParticipantRows.packed)
    )
