"""Bring a backup's questions and people into a database, which may be in use."""

import tempfile
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from db import record, sqlite_files
from db.connection import Database, sqlite_url
from db.errors import StorageError
from db.tables import (
    ArchivedRow,
    DeletedRow,
    EventRow,
    LinkRow,
    MemberRow,
    ParticipantRows,
    QuestionRow,
    UserRow,
)


def restore(backup: Path, database: Database) -> tuple[int, int]:
    """Add what the database lacks, all or nothing. Return the questions added and those skipped.

    Nothing that it already has is changed, so no later work, erasure or deletion is undone.
    """
    with tempfile.TemporaryDirectory() as folder:
        # A copy, since opening an older backup upgrades it.
        sqlite_files.snapshot(backup, copy := Path(folder) / "backup.db")
        opened = Database(sqlite_url(copy))
        try:
            with opened.reading() as source:
                ids = list(source.scalars(sa.select(QuestionRow.id)))
                for question_id in ids:
                    record.load(source, question_id)  # verifies its hashes
                with database.writing() as target:
                    _add_people(source, target)
                    known = {
                        *target.scalars(sa.select(QuestionRow.id)),
                        *target.scalars(sa.select(DeletedRow.id)),
                    }
                    for gone in set(source.scalars(sa.select(DeletedRow.id))) - known:
                        _copy(source, target, DeletedRow, DeletedRow.id == gone)
                    missing = set(ids) - known
                    for question_id in missing:
                        _copy(source, target, QuestionRow, QuestionRow.id == question_id)
                        for table in (EventRow, ParticipantRows, MemberRow, LinkRow, ArchivedRow):
                            _copy(source, target, table, table.question_id == question_id)
        finally:
            opened.engine.dispose()
    return len(missing), len(ids) - len(missing)


def _add_people(source: sa.Connection, target: sa.Connection) -> None:
    here = {row.login: row.id for row in target.execute(sa.select(UserRow.login, UserRow.id))}
    for login, user_id, name in source.execute(
        sa.select(UserRow.login, UserRow.id, UserRow.name)
    ).all():
        if login not in here:
            _copy(source, target, UserRow, UserRow.id == user_id)
        elif here[login] != user_id:
            raise StorageError(
                f"The backup and the database each have a different '{name}', so nothing was "
                "restored. Restore into an empty database."
            )


def _copy(
    source: sa.Connection, target: sa.Connection, table: Any, where: sa.ColumnElement[bool]
) -> None:
    rows = [dict(row) for row in source.execute(table.__table__.select().where(where)).mappings()]
    if table is EventRow:  # tokens only guard against a double click, and may be in use here
        rows = [row | {"token": None} for row in rows]
    if rows:
        target.execute(table.__table__.insert(), rows)
