"""Clear the copies of erased participant rows that a database would otherwise keep."""

import sqlite3
import time
from collections.abc import Sequence
from contextlib import closing

import sqlalchemy as sa

from db.connection import Database
from ppcore.errors import InputError

_PATIENCE = 30.0  # seconds
_OLDER_TRANSACTIONS = sa.text(
    "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() "
    "AND pid <> pg_backend_pid() AND backend_type = 'client backend' "
    "AND greatest(age(backend_xmin), age(backend_xid)) > age(CAST(:now AS xid))"
)


def scrub(database: Database, question_id: str, studies: Sequence[int]) -> None:
    """Call this once the rows' deletion is committed."""
    try:
        for backup in database.own_backups():
            with closing(sqlite3.connect(backup)) as connection, connection:
                connection.execute("PRAGMA secure_delete=ON")
                connection.executemany(
                    "DELETE FROM participant_rows WHERE question_id = ? AND study = ?",
                    [(question_id, study) for study in studies],
                )
        cleared = database.empty_log() if database.file else _rewrite_table(database)
        cause = "" if cleared else "another program is still reading it"
    except (OSError, sqlite3.Error, sa.exc.DBAPIError) as error:
        cause = str(error).partition("\n")[0]
    if cause:
        raise InputError(
            f"The rows are erased, but the database's files may still hold a copy: {cause}. "
            + (
                "Closing every program that uses the database clears it."
                if database.file
                else "Have its administrator run VACUUM FULL participant_rows."
            )
        )


def _rewrite_table(database: Database) -> bool:
    """Plain VACUUM only marks the space as free. Even FULL keeps what an open transaction sees."""
    with database.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        now = connection.scalar(sa.text("SELECT CAST(CAST(pg_current_xact_id() AS xid) AS text)"))
        deadline = time.monotonic() + _PATIENCE
        while connection.scalar(_OLDER_TRANSACTIONS, {"now": now}):
            if time.monotonic() > deadline:
                return False
            time.sleep(0.05)
        connection.exec_driver_sql("VACUUM FULL participant_rows")
    return True
