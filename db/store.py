"""Every read and write of the record, on behalf of one visitor."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import sqlalchemy as sa

from db import changes, record, retiring
from db.access import (
    CLASS,
    AccessError,
    Guest,
    GuestLink,
    Local,
    Role,
    Visitor,
    link_of,
    no_such_question,
    own_token,
    require,
    role_of,
    user_of,
    visible_to,
)
from db.bundle import Bundle
from db.changes import Settings
from db.connection import Database
from db.errors import BrokenRecordError
from db.events import Change, Kind
from db.question import Question, advanced
from db.scrubbing import scrub, scrub_question
from db.tables import EventRow, MemberRow, ParticipantRows, QuestionRow
from ppcore import jobs
from ppcore.errors import InputError
from ppcore.models.moderators import Description
from ppcore.models.study import UNPUBLISHED
from ppcore.participants.recipe import Recipe
from ppcore.participants.rows import Rows
from ppcore.reported.duplicates import find_duplicates, refuse_likely
from ppcore.reported.entries import MAX_LABEL, Entry, check_text
from ppcore.reported.fields import Cells

MOST_CLASS_ENTRIES = 1000
LOCKED_STAYS = "This question cannot be deleted: it has a locked prior, which others may cite."
_MOST_WORDS = 50


class StaleEditError(InputError):
    """Somebody changed the same thing since the author last saw it."""


class Store:
    """A write is all or nothing. Repeating one with the same `token` does nothing more.

    A name stands for whoever holds the database, who may do everything.
    """

    def __init__(self, database: Database, visitor: Visitor | str) -> None:
        self._database = database
        self._visitor = Local(visitor) if isinstance(visitor, str) else visitor
        if isinstance(self._visitor, Local):
            check_text(self._visitor.name, "author", MAX_LABEL)

    def titles(self, matching: str = "", archived: bool | None = None) -> dict[str, str]:
        """Return by id the titles that hold every word of some text, the latest changed first."""
        title, words = sa.func.lower(QuestionRow.title), matching.lower().split()[:_MOST_WORDS]
        query = (
            sa.select(QuestionRow.id, QuestionRow.title)
            .where(*(title.contains(word, autoescape=True) for word in words))
            .order_by(QuestionRow.changed_at.desc())
        )
        if archived is not None:
            query = query.where(retiring.is_archived() if archived else ~retiring.is_archived())
        with self._database.reading() as connection:
            query = query.where(visible_to(user_of(connection, self._visitor)))
            return {row.id: row.title for row in connection.execute(query)}

    def role(self, question_id: str) -> Role:
        with self._database.reading() as connection:
            if isinstance(self._visitor, Guest):
                self._link(connection, question_id)
                return Role.VIEWER
            return role_of(connection, user_of(connection, self._visitor), question_id)

    def require(self, question_id: str, role: Role) -> None:
        """Refuse now what a later call would, so that nobody fills in a form in vain."""
        with self._database.reading() as connection:
            require(connection, self._visitor, question_id, role)

    def question(self, question_id: str, version: int | None = None) -> Question:
        """Return a question as it is now, or as it was after `version` events."""
        with self._database.reading() as connection:
            latest = self._visible(connection, question_id)
        return latest if version is None else _as_of(latest, version)

    def saved_with(self, token: str) -> Question | None:
        """Return the question that a write with this token went to, if one did."""
        with self._database.reading() as connection:
            return self._already_done(connection, token)

    def register(
        self, settings: Settings, entries: Sequence[Entry] = (), token: str | None = None
    ) -> Question:
        steps = [Change(Kind.REGISTERED, settings.as_json()), *map(changes.add, entries)]
        with self._database.writing() as connection:
            if done := self._already_done(connection, token):
                return done
            return self._append(connection, self._new_question(connection), None, steps, "", token)

    def add_studies(
        self,
        question_id: str,
        entries: Sequence[Entry],
        allow_duplicates: bool = False,
        token: str | None = None,
        rows: Sequence[Rows] = (),
        recipe: Recipe | None = None,
        clusters: str | None = None,
    ) -> Question:
        """Append studies to the end of the chain, wherever that now is.

        Studies from participant data bring their `rows`, and the `recipe` to keep for next time.
        `clusters` answers which of them are not independent, and becomes the question's setting.
        """
        if [entry.rows_digest for entry in entries if entry.rows_digest] != [
            each.digest for each in rows
        ]:
            raise InputError("These participant rows are not the ones that the studies came from.")
        with self._database.writing() as connection:
            question = self._allowed(connection, question_id, Role.EDITOR)
            if done := self._already_done(connection, token):
                return done
            if not allow_duplicates:
                stored = [study.entry for study in question.studies.values()]
                refuse_likely(find_duplicates(entries, stored))
            steps, reason = [changes.add(entry) for entry in entries], ""
            if clusters not in (None, question.model.clusters):
                model = replace(question.model, clusters=clusters)
                steps.insert(0, changes.change_settings(replace(question.settings, model=model)))
                reason = "Whether studies share a paper or lab was settled on entry"
            if recipe and recipe != question.recipe:
                steps.append(changes.save_recipe(recipe))
            after = self._append(connection, question_id, question, steps, reason, token)
            ids = [s.id for s in after.studies.values() if s.id > question.version and s.has_rows]
            packed = {study: each.packed for study, each in zip(ids, rows, strict=True)}
            record.insert_rows(connection, question_id, packed)
            return after

    def add_for_class(self, question_id: str, label: str, result: Cells, token: str) -> Question:
        """Add a student's one result, through an open class link."""
        check_text(label, "study", 60)
        check_text(" ".join(result.values()), "result", 500)
        with self._database.writing() as connection:
            link = self._link(connection, question_id)
            if link.kind != CLASS:
                raise AccessError("A link does not allow that.")
            if not self._already_done(connection, token):
                question = record.load(connection, question_id)
                if question.version >= link.version + MOST_CLASS_ENTRIES:
                    raise InputError(f"This class is full, at {MOST_CLASS_ENTRIES:,} entries.")
                self._append(
                    connection,
                    question_id,
                    question,
                    [changes.add(Entry(label, (result,), publication=UNPUBLISHED))],
                    "",
                    token,
                )
        return self.question(question_id)

    def import_bundle(self, bundle: Bundle, token: str | None = None) -> Question:
        """Copy a record under a new id, event for event, and note where it came from."""
        with self._database.writing() as connection:
            if done := self._already_done(connection, token):
                return done
            question_id, origin = self._new_question(connection), bundle.question
            record.insert_events(connection, question_id, origin.events, None)
            record.insert_rows(connection, question_id, bundle.rows)
            step = Change(Kind.IMPORTED, {"fingerprint": origin.fingerprint})
            return self._append(connection, question_id, origin, [step], "", token)

    def lock_prior(
        self,
        seen: Question,
        inflation: float,
        vague_share: float,
        paragraph: str,
        token: str | None = None,
        at: Description = (),
    ) -> Question:
        """Lock the next prior of exactly the version `seen`, for a study described by `at`."""
        prior = seen.chain_without_locks(at).passed_on(inflation, vague_share)
        with self._database.writing() as connection:
            question = self._allowed(connection, seen.id, Role.EDITOR)
            if done := self._already_done(connection, token):
                return done
            if question.version != seen.version:
                raise StaleEditError(
                    "The chain changed while you were writing, so nothing was locked. Check the "
                    "prior again."
                )
            steps = [changes.lock(prior, inflation, vague_share, paragraph, at)]
            return self._append(connection, seen.id, question, steps, "", token)

    def packed_rows(self, question: Question, study: int | None = None) -> dict[int, bytes]:
        """Return the stored rows of one study or of all, checked against their digests."""
        query = sa.select(ParticipantRows.study, ParticipantRows.packed).where(
            ParticipantRows.question_id == question.id
        )
        with self._database.reading() as connection:
            self._allowed(connection, question.id, Role.EDITOR)
            found = connection.execute(
                query.where(ParticipantRows.study == study) if study else query
            )
            rows = {row.study: row.packed for row in found if row.study in question.studies}
        if any(hashlib.sha256(v).hexdigest() != question.rows_digest(k) for k, v in rows.items()):
            raise BrokenRecordError("The stored rows do not match their digest on the record.")
        return rows

    def rows(self, question_id: str, study: int) -> Rows:
        if (packed := self.packed_rows(self.question(question_id), study).get(study)) is None:
            raise InputError("This study's participant rows are not stored, or were erased.")
        return Rows.unpacked(packed)

    def change(
        self, seen: Question, steps: Sequence[Change], reason: str, token: str | None = None
    ) -> Question:
        """Make changes that were decided while looking at the version `seen`."""
        erasing = [step.body["study"] for step in steps if step.kind is Kind.ROWS_ERASED]
        with self._database.writing() as connection:
            question = self._allowed(connection, seen.id, Role.OWNER if erasing else Role.EDITOR)
            if done := self._already_done(connection, token):
                return done
            if not reason.strip():
                raise InputError("Give a reason. It is kept in the question's history.", "reason")
            check_text(reason, "reason")
            touched = {_subject(step.kind, step.body) for step in steps}
            for event in question.events[seen.version :]:
                if _subject(event.kind, json.loads(event.body)) in touched:
                    raise StaleEditError(
                        f"While you were editing, {event.author} changed the same thing, so "
                        "nothing was saved. Look at the current version; saving again replaces it."
                    )
            after = self._append(connection, seen.id, question, steps, reason.strip(), token)
            erased = [record.delete_rows(connection, seen.id, study) for study in erasing]
        for packed in filter(None, erased):
            jobs.forget(packed)
        if erasing:
            scrub(self._database, seen.id, erasing)
        return after

    def archive(self, question_id: str, archived: bool = True) -> None:
        """Take a question off everybody's list, or put it back. Its record does not change."""
        with self._database.writing() as connection:
            self._allowed(connection, question_id, Role.OWNER)
            retiring.set_archived(connection, question_id, archived)

    def delete(self, seen: Question) -> None:
        """Delete exactly the version `seen` for good, with its rows, members, links and fits."""
        stored = sa.select(ParticipantRows.packed).where(ParticipantRows.question_id == seen.id)
        with self._database.writing() as connection:
            question = self._allowed(connection, seen.id, Role.OWNER)
            if question.locks:
                raise InputError(LOCKED_STAYS)
            if question.version != seen.version:
                raise StaleEditError(
                    "The question has just changed, so nothing was deleted. Look at it again."
                )
            erased = connection.scalars(stored).all()
            retiring.delete(connection, seen.id)
        for packed in erased:
            jobs.forget(packed)
        for job in jobs.asked_with(question=seen.id):
            job.delete()
        scrub_question(self._database, seen.id)

    def _link(self, connection: sa.Connection, question_id: str) -> GuestLink:
        link = link_of(connection, self._visitor)
        if link.question_id != question_id:
            raise no_such_question(question_id)
        return link

    def _allowed(self, connection: sa.Connection, question_id: str, role: Role) -> Question:
        require(connection, self._visitor, question_id, role)
        return record.load(connection, question_id)

    def _visible(self, connection: sa.Connection, question_id: str) -> Question:
        if not isinstance(self._visitor, Guest):
            return self._allowed(connection, question_id, Role.VIEWER)
        link, question = self._link(connection, question_id), record.load(connection, question_id)
        question = question if link.kind == CLASS else _as_of(question, link.version)
        return _blinded(question) if link.blind else question

    def _new_question(self, connection: sa.Connection) -> str:
        user, question_id = user_of(connection, self._visitor), record.new_question(connection)
        if user:
            connection.execute(
                sa.insert(MemberRow).values(
                    question_id=question_id, user_id=user.id, role=Role.OWNER
                )
            )
        return question_id

    def _signature(self, connection: sa.Connection, token: str | None) -> tuple[str, str | None]:
        """Return the author's name, and the token made their own."""
        if isinstance(self._visitor, Guest):
            name, scope = "a student", self._visitor.key
        elif user := user_of(connection, self._visitor):
            name, scope = user.name, user.id
        else:
            name, scope = self._visitor[0], ""
        return name, token and own_token(scope, token)

    def _already_done(self, connection: sa.Connection, token: str | None) -> Question | None:
        if (own := self._signature(connection, token)[1]) is None:
            return None
        found = connection.scalar(sa.select(EventRow.question_id).where(EventRow.token == own))
        return self._visible(connection, found) if found else None

    def _append(
        self,
        connection: sa.Connection,
        question_id: str,
        before: Question | None,
        steps: Sequence[Change],
        reason: str,
        token: str | None,
    ) -> Question:
        author, own = self._signature(connection, token)
        return record.append(connection, question_id, before, steps, author, reason, own)


_as_of = lru_cache(maxsize=32)(Question.as_of)


@lru_cache(maxsize=32)
def _blinded(question: Question) -> Question:
    return advanced(question.id, None, [event.blinded() for event in question.events])


def _subject(kind: Kind, body: dict[str, object]) -> object:
    """Return what a change acts on. Two changes clash if they act on the same thing."""
    if kind in (Kind.STUDY_ADDED, Kind.STUDIES_REORDERED):
        return "order"
    return "settings" if kind is Kind.SETTINGS_CHANGED else body.get("study", kind)
