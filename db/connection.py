"""Open the database, bring it up to date, and run transactions on it."""

import os
import re
import sqlite3
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from platformdirs import user_data_path

from db import sqlite_files
from db.errors import StorageError
from db.whole_files import written_whole

REVISION = "0003"  # the last in `migrations/versions`
URL_VARIABLE = "PPASS_DATABASE"
MIGRATIONS = Path(__file__).parent / "migrations"
_WRITE_LOCK = 0x70617373


def data_folder() -> Path:
    folder = user_data_path("posterior-passing", appauthor=False)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def sqlite_url(path: Path) -> str:
    return sa.URL.create("sqlite", database=str(path)).render_as_string()


def database_url(given: str | None = None) -> str:
    """Return the URL given, else the environment's, else that of a file in the data folder."""
    return given or os.environ.get(URL_VARIABLE) or sqlite_url(data_folder() / "record.db")


class Database:
    """An SQLite file or a PostgreSQL database, brought up to `revision`: by default, the latest.

    A read-only file is read through a private copy, since an older one cannot be migrated in place.
    """

    def __init__(self, url: str, revision: str | None = None) -> None:
        try:
            parsed = sa.make_url(url)
        except (sa.exc.ArgumentError, ValueError):
            parsed = sa.URL.create("unknown")
        self.file: Path | None = None
        self._copy: tempfile.TemporaryDirectory[str] | None = None
        if parsed.drivername in ("postgresql", "postgresql+psycopg"):
            self.engine = sa.create_engine(
                parsed, pool_pre_ping=True, connect_args={"connect_timeout": 10}
            )
            sa.event.listen(self.engine, "begin", _begin_postgresql)
        elif parsed.drivername == "sqlite" and parsed.database not in (None, "", ":memory:"):
            file = Path(parsed.database or "").absolute()
            if sqlite_files.is_read_only(file):
                self._copy = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
                sqlite_files.snapshot(file, file := Path(self._copy.name) / "record.db")
            parsed = parsed.set(database=str(file))
            self.engine = sa.create_engine(parsed, connect_args={"timeout": 30}, max_overflow=50)
            sa.event.listen(self.engine, "connect", _configure)
            sa.event.listen(self.engine, "begin", _begin)
        else:
            raise StorageError(
                "Write the database as sqlite:///path/to/file.db or postgresql://user@host/name."
            )
        with self.reading() as connection:
            current = _revision(connection) == (revision or REVISION)
            if isinstance(driver := connection.connection.driver_connection, sqlite3.Connection):
                self.file = file
                sqlite_files.check_whole(file, driver)
        if not current:
            self._migrate(revision or REVISION)

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        with self._transaction(writes=False) as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        """Hold the write lock from the first read, so that what is read cannot go stale."""
        if self._copy:
            raise StorageError(
                "The database is read-only, so nothing was saved. Make the file and its folder "
                "writable, or work on a backup of it."
            )
        with self._transaction(writes=True) as connection:
            yield connection

    @contextmanager
    def _transaction(self, writes: bool) -> Iterator[sa.Connection]:
        # An open connection would go on writing to a deleted file, and all of it would be lost.
        if self.file and not self.file.exists():
            raise StorageError("The database file has gone. Nothing was saved. Put it back.")
        try:
            with (
                self.engine.connect().execution_options(writes=writes) as connection,
                connection.begin(),
            ):
                yield connection
        except sa.exc.DBAPIError as error:
            cause = str(error.orig).partition("\n")[0]
            raise StorageError(
                f"The database cannot be used: {cause}. Nothing was saved."
            ) from error
        except sa.exc.TimeoutError as error:
            raise StorageError("The database is too busy. Nothing was saved; try again.") from error

    def back_up(self, path: Path) -> None:
        """Write one moment of the database to a new SQLite file, while others go on using it."""
        try:
            with written_whole(path, mode=0o600) as draft, self.reading() as source:
                if not self.file:
                    source.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
                copy = Database(sqlite_url(draft), _revision(source))
                try:
                    copy._fill_from(source)
                finally:
                    copy.engine.dispose()
        except sqlite3.Error as error:
            raise StorageError(f"Cannot write {path}: {error}.") from None

    def _fill_from(self, source: sa.Connection) -> None:
        (tables := sa.MetaData()).reflect(source)
        with self.writing() as target:
            for table in (each for each in tables.sorted_tables if each.name != "alembic_version"):
                rows = source.execute(table.select().execution_options(yield_per=500))
                for part in rows.mappings().partitions():
                    target.execute(table.insert(), [dict(row) for row in part])
        self.empty_log()

    def empty_log(self) -> bool:
        """Move SQLite's log into the file itself. Say whether no reader was in the way."""
        with self.engine.connect() as connection:
            cursor = connection.connection.cursor()
            cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            return cursor.fetchall()[0][0] == 0

    def own_backups(self) -> list[Path]:
        """Return the backups that were made before migrations."""
        stem = self._backup_stem
        named = re.compile(rf"{re.escape(stem.name)}\.[\dT]+\.before-[^.-]+")
        return [file for file in stem.parent.iterdir() if named.fullmatch(file.name)]

    @property
    def _backup_stem(self) -> Path:
        return self.file or data_folder() / "postgresql"

    def _migrate(self, target: str) -> None:
        from alembic import command
        from alembic.config import Config
        from alembic.script import ScriptDirectory

        config = Config()
        config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
        with self._transaction(writes=True) as connection:
            revision = _revision(connection)
            if revision is None and sa.inspect(connection).get_table_names():
                raise StorageError("This database belongs to another program, and was left alone.")
            if revision is not None and revision not in known:
                raise StorageError(
                    "This database was written by a newer version of Posterior Passing, and was "
                    "left alone. Upgrade to open it."
                )
            if revision not in (None, target) and not self._copy:
                now = f"{datetime.now(UTC):%Y%m%dT%H%M%S%f}"
                self.back_up(Path(f"{self._backup_stem}.{now}.before-{target}"))
            config.attributes["connection"] = connection
            command.upgrade(config, target)
        if self.file:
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


def _begin_postgresql(connection: sa.Connection) -> None:
    """Writers take turns, as they do in SQLite, across every process that uses the database."""
    if connection.get_execution_options().get("writes"):
        connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_WRITE_LOCK})")


def _revision(connection: sa.Connection) -> str | None:
    if not sa.inspect(connection).has_table("alembic_version"):
        return None
    return connection.scalar(sa.text("SELECT version_num FROM alembic_version"))
