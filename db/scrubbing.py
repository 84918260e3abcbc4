"""Clear the copies of erased rows and deleted questions that a database would otherwise keep."""

import sqlite3
import time
from collections.abc import Callable, Sequence

import sqlalchemy as sa

from db import record, retiring
from db.connection import Database, sqlite_url
from ppcore.errors import InputError

_PATIENCE = 30.0  # seconds
_OLDER_TRANSACTIONS = sa.text(
    "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() "
    "AND pid <> pg_backend_pid() AND backend_type = 'client backend' "
    "AND greatest(age(backend_xmin), age(backend_xid)) > age(CAST(:now AS xid))"
)


def scrub(database: Database, question_id: str, studies: Sequence[int]) -> None:
    """Call this once the rows' deletion is committed."""

    def erase(backup: sa.Connection) -> None:
        for study in studies:
            record.delete_rows(backup, question_id, study)

    _scrub(database, erase, "participant_rows", "The rows are erased")


def scrub_question(database: Database, question_id: str) -> None:
    """Call this once the question's deletion is committed."""

    def erase(backup: sa.Connection) -> None:
        guard = backup.scalar(
            sa.text("SELECT sql FROM sqlite_master WHERE name='events_no_delete'")
        )
        backup.exec_driver_sql("DROP TRIGGER IF EXISTS events_no_delete")
        retiring.delete(backup, question_id)
        if guard:
            backup.exec_driver_sql(guard)

    _scrub(database, erase, "participant_rows, events, questions", "The question is deleted")


def _scrub(
    database: Database, erase: Callable[[sa.Connection], None], tables: str, done: str
) -> None:
    try:
        for file in database.own_backups():
            with sa.create_engine(sqlite_url(file), poolclass=sa.NullPool).begin() as backup:
                backup.exec_driver_sql("PRAGMA secure_delete=ON")
                backup.exec_driver_sql("BEGIN IMMEDIATE")
                erase(backup)
        cleared = database.empty_log() if database.file else _rewrite(database, tables)
        cause = "" if cleared else "another program is still reading it"
    except (OSError, sqlite3.Error, sa.exc.DBAPIError) as error:
        cause = str(getattr(error, "orig", error)).partition("\n")[0]
    if cause:
        raise InputError(
            f"{done}, but the database's files may still hold a copy: {cause}. "
            + (
                "Closing every program that uses the database clears it."
                if database.file
                else f"Have its administrator run VACUUM FULL {tables}."
            )
        )


def _rewrite(database: Database, tables: str) -> bool:
    """Plain VACUUM only marks the space as free. Even FULL keeps what an open transaction sees."""
    with database.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        now = connection.scalar(sa.text("SELECT CAST(CAST(pg_current_xact_id() AS xid) AS text)"))
        deadline = time.monotonic() + _PATIENCE
        while connection.scalar(_OLDER_TRANSACTIONS, {"now": now}):
            if time.monotonic() > deadline:
                return False
            time.sleep(0.05)
        connection.exec_driver_sql(f"VACUUM FULL {tables}")
    return True
