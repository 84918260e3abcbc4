"""Every read and write of the record, on behalf of one author."""

import getpass
import hashlib
import json
import secrets
import threading
from collections.abc import Mapping, Sequence
from dataclasses import fields
from datetime import UTC, datetime

import sqlalchemy as sa
from cachetools import LRUCache

from db import changes
from db.bundle import Bundle
from db.changes import Settings
from db.connection import Database
from db.events import BrokenRecordError, Change, Event, Kind, chained, verify
from db.question import Question, advanced
from db.tables import EventRow, ParticipantRows, QuestionRow
from ppcore.chain import check_replayable
from ppcore.errors import InputError
from ppcore.participants import jobs
from ppcore.participants.recipe import Recipe
from ppcore.participants.rows import Rows
from ppcore.reported.duplicates import Duplicate, find_duplicates
from ppcore.reported.entries import MAX_LABEL, Entry, check_text

_EVENT_COLUMNS = [getattr(EventRow, field.name) for field in fields(Event)]


class StaleEditError(InputError):
    """Somebody changed the same thing since the author last saw it."""


class DuplicateError(InputError):
    def __init__(self, duplicates: Sequence[Duplicate]) -> None:
        super().__init__("\n".join(map(str, duplicates)), "duplicates")
        self.duplicates = tuple(duplicates)


def local_author() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return "unknown"


class Store:
    """A write is all or nothing. Repeating one with the same `token` does nothing more."""

    # The last version seen of each question, so that only newer events are read and verified.
    _seen: LRUCache[tuple[Database, str], Question] = LRUCache(200_000, lambda q: q.version)
    _seen_lock = threading.Lock()

    def __init__(self, database: Database, author: str) -> None:
        check_text(author, "author", MAX_LABEL)
        self._database, self._author = database, author

    def titles(self, matching: str = "") -> dict[str, str]:
        """Return by id the titles that hold some text, the latest changed first."""
        query = (
            sa.select(QuestionRow.id, QuestionRow.title)
            .where(sa.func.lower(QuestionRow.title).contains(matching.lower(), autoescape=True))
            .order_by(QuestionRow.changed_at.desc())
        )
        with self._database.reading() as connection:
            return {row.id: row.title for row in connection.execute(query)}

    def question(self, question_id: str, version: int | None = None) -> Question:
        """Return a question as it is now, or as it was after `version` events."""
        with self._database.reading() as connection:
            latest = self._load(connection, question_id)
        return latest if version is None else latest.as_of(version)

    def saved_with(self, token: str) -> Question | None:
        """Return the question that a write with this token went to, if one did."""
        with self._database.reading() as connection:
            return self._already_done(connection, token)

    def register(
        self, settings: Settings, entries: Sequence[Entry] = (), token: str | None = None
    ) -> Question:
        first = Change(Kind.REGISTERED, settings.as_json())
        with self._database.writing() as connection:
            if done := self._already_done(connection, token):
                return done
            question_id = _new_question(connection)
            steps = [first, *map(changes.add, entries)]
            return self._append(connection, question_id, None, steps, "", token)

    def add_studies(
        self,
        question_id: str,
        entries: Sequence[Entry],
        allow_duplicates: bool = False,
        token: str | None = None,
        rows: Sequence[Rows] = (),
        recipe: Recipe | None = None,
    ) -> Question:
        """Append studies to the end of the chain, wherever that now is.

        Studies from participant data bring their `rows`, and the `recipe` to keep for next time.
        """
        if [entry.rows_digest for entry in entries if entry.rows_digest] != [
            each.digest for each in rows
        ]:
            raise InputError("These participant rows are not the ones that the studies came from.")
        with self._database.writing() as connection:
            if done := self._already_done(connection, token):
                return done
            question = self._load(connection, question_id)
            if not allow_duplicates:
                stored = [study.entry for study in question.studies.values()]
                if likely := [each for each in find_duplicates(entries, stored) if each.likely]:
                    raise DuplicateError(likely)
            steps = [changes.add(entry) for entry in entries]
            if recipe and recipe != question.recipe:
                steps.append(changes.save_recipe(recipe))
            after = self._append(connection, question_id, question, steps, "", token)
            ids = [s.id for s in after.studies.values() if s.id > question.version and s.has_rows]
            _insert_rows(
                connection, question_id, {k: each.packed for k, each in zip(ids, rows, strict=True)}
            )
            return after

    def import_bundle(self, bundle: Bundle, token: str | None = None) -> Question:
        """Copy a record under a new id, event for event, and note where it came from."""
        with self._database.writing() as connection:
            if done := self._already_done(connection, token):
                return done
            question_id, origin = _new_question(connection), bundle.question
            _insert_events(connection, question_id, origin.events, None)
            _insert_rows(connection, question_id, bundle.rows)
            step = Change(Kind.IMPORTED, {"fingerprint": origin.fingerprint})
            return self._append(connection, question_id, origin, [step], "", token)

    def packed_rows(self, question: Question) -> dict[int, bytes]:
        """Return the stored rows of every study that still has them, for a bundle."""
        query = sa.select(ParticipantRows.study, ParticipantRows.packed).where(
            ParticipantRows.question_id == question.id
        )
        with self._database.reading() as connection:
            return {
                row.study: row.packed
                for row in connection.execute(query)
                if row.study in question.studies
            }

    def lock_prior(
        self,
        seen: Question,
        inflation: float,
        robust: float,
        paragraph: str,
        token: str | None = None,
    ) -> Question:
        """Lock the next prior of exactly the version `seen`."""
        with self._database.writing() as connection:
            if done := self._already_done(connection, token):
                return done
            question = self._load(connection, seen.id)
            if question.version != seen.version:
                raise StaleEditError(
                    "The chain changed while you were writing, so nothing was locked. Check the "
                    "prior again."
                )
            after = self._append(
                connection,
                seen.id,
                question,
                [changes.lock(inflation, robust, paragraph)],
                "",
                token,
            )
            after.locked_prior(after.version)  # refuses one that cannot be computed
            return after

    def rows(self, question_id: str, study: int) -> Rows:
        """Return a study's participant rows, checked against the digest on the record."""
        with self._database.reading() as connection:
            question = self._load(connection, question_id)
            packed = connection.scalar(
                sa.select(ParticipantRows.packed).where(_rows_of(question_id, study))
            )
        if packed is None:
            raise InputError("This study's participant rows are not stored, or were erased.")
        if hashlib.sha256(packed).hexdigest() != question.rows_digest(study):
            raise BrokenRecordError("The stored rows do not match their digest on the record.")
        return Rows.unpacked(packed)

    def change(
        self, seen: Question, steps: Sequence[Change], reason: str, token: str | None = None
    ) -> Question:
        """Make changes that were decided while looking at the version `seen`."""
        if not reason.strip():
            raise InputError("Give a reason. It is kept in the question's history.", "reason")
        check_text(reason, "reason")
        with self._database.writing() as connection:
            if done := self._already_done(connection, token):
                return done
            question = self._load(connection, seen.id)
            touched = {_subject(step.kind, step.body) for step in steps}
            for event in question.events[seen.version :]:
                if _subject(event.kind, json.loads(event.body)) in touched:
                    raise StaleEditError(
                        f"While you were editing, {event.author} changed the same thing, so "
                        "nothing was saved. Look at the current version; saving again replaces it."
                    )
            after = self._append(connection, seen.id, question, steps, reason.strip(), token)
            erased = [
                connection.scalar(
                    sa.delete(ParticipantRows)
                    .where(_rows_of(seen.id, step.body["study"]))
                    .returning(ParticipantRows.packed)
                )
                for step in steps
                if step.kind is Kind.ROWS_ERASED
            ]
        for packed in filter(None, erased):
            jobs.forget(packed)
            self._database.scrub()
        return after

    def _already_done(self, connection: sa.Connection, token: str | None) -> Question | None:
        if token is None:
            return None
        found = connection.scalar(sa.select(EventRow.question_id).where(EventRow.token == token))
        return self._load(connection, found) if found else None

    def _load(self, connection: sa.Connection, question_id: str) -> Question:
        key = self._database, question_id
        with self._seen_lock:
            known = self._seen.get(key)
        query = sa.select(*_EVENT_COLUMNS).where(EventRow.question_id == question_id)
        since = query.where(EventRow.sequence >= (known.version if known else 0))
        rows = connection.execute(since.order_by(EventRow.sequence)).all()
        if known and (not rows or rows[0].hash != known.fingerprint):
            known, rows = None, connection.execute(query.order_by(EventRow.sequence)).all()
        if not rows:
            raise InputError(f"There is no question with the id '{question_id[:40]}'.")
        events = [Event(row[0], Kind(row[1]), *row[2:]) for row in rows[bool(known) :]]
        if known and not events:
            return known
        verify(events, known.events[-1] if known else None)
        question = advanced(question_id, known, events)
        with self._seen_lock:
            if question.version <= self._seen.maxsize:
                self._seen[key] = question
        return question

    def _append(
        self,
        connection: sa.Connection,
        question_id: str,
        before: Question | None,
        steps: Sequence[Change],
        reason: str,
        token: str | None,
    ) -> Question:
        if not steps:
            raise InputError("There is nothing to save.")
        now = datetime.now(UTC).isoformat(timespec="microseconds")
        events = chained(steps, before.events[-1] if before else None, self._author, now, reason)
        after = advanced(question_id, before, events)
        for event, step in zip(events, steps, strict=True):
            if "entry" in step.body:
                study = after.studies[step.body.get("study", event.sequence)]
                study.entry.convert(after.model.measure)
        check_replayable(after.model, len(after.included), lambda: after.evidence)
        _insert_events(connection, question_id, events, token)
        listed = sa.update(QuestionRow).where(QuestionRow.id == question_id)
        connection.execute(listed.values(changed_at=now, title=after.settings.title))
        return after


def _new_question(connection: sa.Connection) -> str:
    question_id = f"q{secrets.token_hex(5)}"
    connection.execute(sa.insert(QuestionRow).values(id=question_id, changed_at="", title=""))
    return question_id


def _insert_events(
    connection: sa.Connection, question_id: str, events: Sequence[Event], token: str | None
) -> None:
    rows = [vars(event) | {"question_id": question_id, "token": None} for event in events]
    rows[0]["token"] = token
    connection.execute(sa.insert(EventRow), rows)


def _insert_rows(connection: sa.Connection, question_id: str, packed: Mapping[int, bytes]) -> None:
    if values := [{"question_id": question_id, "study": k, "packed": v} for k, v in packed.items()]:
        connection.execute(sa.insert(ParticipantRows), values)


def _rows_of(question_id: str, study: int) -> sa.ColumnElement[bool]:
    return (ParticipantRows.question_id == question_id) & (ParticipantRows.study == study)


def _subject(kind: Kind, body: dict[str, object]) -> object:
    """Return what a change acts on. Two changes clash if they act on the same thing."""
    if kind in (Kind.STUDY_ADDED, Kind.STUDIES_REORDERED):
        return "order"
    return "settings" if kind is Kind.SETTINGS_CHANGED else body.get("study", kind)
