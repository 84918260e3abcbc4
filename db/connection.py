"""Open the database, bring it up to date, and run transactions on it."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from platformdirs import user_data_path

from db.tables import REVISION
from ppcore.errors import InputError

URL_VARIABLE = "PPASS_DATABASE"


class StorageError(InputError):
    """The database cannot be used as it is. Nothing was saved."""


def database_url(given: str | None = None) -> str:
    """Return the URL given, else the environment's, else that of a file in the data folder."""
    if url := given or os.environ.get(URL_VARIABLE):
        return url
    folder = user_data_path("posterior-passing", appauthor=False)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return sa.URL.create("sqlite", database=str(folder / "record.db")).render_as_string()


class Database:
    def __init__(self, url: str) -> None:
        try:
            parsed = sa.make_url(url)
        except sa.exc.ArgumentError:
            parsed = None
        if (
            parsed is None
            or parsed.drivername != "sqlite"
            or parsed.database in (None, "", ":memory:")
        ):
            raise StorageError(
                "The database must be an SQLite file, written sqlite:///path/to/file.db."
            )
        self.engine = sa.create_engine(parsed, connect_args={"timeout": 30})
        sa.event.listen(self.engine, "connect", _configure)
        sa.event.listen(self.engine, "begin", _begin)
        with self.reading() as connection:
            current = _revision(connection) == REVISION
        if not current:
            self._migrate()

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        with self._transaction(writes=False) as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        """Hold the write lock from the first read, so that what is read cannot go stale."""
        with self._transaction(writes=True) as connection:
            yield connection

    @contextmanager
    def _transaction(self, writes: bool) -> Iterator[sa.Connection]:
        try:
            with (
                self.engine.connect().execution_options(writes=writes) as connection,
                connection.begin(),
            ):
                yield connection
        except sa.exc.DatabaseError as error:
            raise StorageError(
                f"The database cannot be used: {error.orig}. Nothing was saved."
            ) from error

    def scrub(self) -> None:
        """Empty the write-ahead log, which would otherwise keep a copy of what was deleted."""
        with self.engine.connect() as connection:
            connection.connection.cursor().execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def _migrate(self) -> None:
        from alembic import command
        from alembic.config import Config
        from alembic.script import ScriptDirectory

        config = Config()
        folder = str(Path(__file__).parent / "migrations")
        config.set_main_option("script_location", folder.replace("%", "%%"))
        known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
        with self.writing() as connection:
            revision = _revision(connection)
            if revision is None and sa.inspect(connection).get_table_names():
                raise StorageError("This database belongs to another program, and was left alone.")
            if revision is not None and revision not in known:
                raise StorageError(
                    "This database was written by a newer version of Posterior Passing, and was "
                    "left alone. Upgrade to open it."
                )
            config.attributes["connection"] = connection
            command.upgrade(config, "head")
        self._use_write_ahead_log()

    def _use_write_ahead_log(self) -> None:
        """Let readers carry on during a write. The switch ignores the timeout, so it is retried."""
        for _ in range(100):
            with suppress(sqlite3.OperationalError), self.engine.connect() as connection:
                connection.connection.cursor().execute("PRAGMA journal_mode=WAL")
                return
            time.sleep(0.05)


def _configure(connection: sqlite3.Connection, _: Any) -> None:
    connection.isolation_level = None  # `_begin` opens transactions, not the driver
    connection.execute("PRAGMA foreign_keys=ON")
    connection.execute("PRAGMA synchronous=FULL")
    connection.execute("PRAGMA secure_delete=ON")
    connection.create_function("lower", 1, str.lower, deterministic=True)  # beyond ASCII


def _begin(connection: sa.Connection) -> None:
    writes = connection.get_execution_options().get("writes")
    connection.exec_driver_sql("BEGIN IMMEDIATE" if writes else "BEGIN")


def _revision(connection: sa.Connection) -> str | None:
    if not sa.inspect(connection).has_table("alembic_version"):
        return None
    return connection.scalar(sa.text("SELECT version_num FROM alembic_version"))
