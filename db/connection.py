"""Open the database, bring it up to date, and run transactions on it."""

import errno
import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from platformdirs import user_data_path

from db.tables import REVISION
from ppcore.errors import InputError

URL_VARIABLE = "PPASS_DATABASE"
MIGRATIONS = Path(__file__).parent / "migrations"
_WRITE_LOCK = 0x70617373


class StorageError(InputError):
    """The database cannot be used as it is. Nothing was saved."""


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
    """An SQLite file or a PostgreSQL database, brought up to `revision`: by default, the latest."""

    def __init__(self, url: str, revision: str | None = None) -> None:
        try:
            parsed = sa.make_url(url)
        except (sa.exc.ArgumentError, ValueError):
            parsed = sa.URL.create("unknown")
        self.file: Path | None = None
        if parsed.drivername in ("postgresql", "postgresql+psycopg"):
            self.engine = sa.create_engine(
                parsed, pool_pre_ping=True, connect_args={"connect_timeout": 10}
            )
            sa.event.listen(self.engine, "begin", _begin_postgresql)
        elif parsed.drivername == "sqlite" and parsed.database not in (None, "", ":memory:"):
            self.engine = sa.create_engine(parsed, connect_args={"timeout": 30}, max_overflow=50)
            sa.event.listen(self.engine, "connect", _configure)
            sa.event.listen(self.engine, "begin", _begin)
        else:
            raise StorageError(
                "Write the database as sqlite:///path/to/file.db or postgresql://user@host/name."
            )
        with self.reading() as connection:
            current = _revision(connection) == (revision or REVISION)
        if self.engine.name == "sqlite":
            self.file = Path(parsed.database or "").absolute()
        if not current:
            self._migrate(revision or REVISION)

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
        draft = path.with_name(f"{path.name}.part")
        try:
            if path.exists():
                raise FileExistsError(errno.EEXIST, "File exists")
            draft.unlink(missing_ok=True)
            draft.touch(mode=0o600)
        except OSError as error:
            raise StorageError(f"Cannot write {path}: {error.strerror}.") from None
        try:
            with self.reading() as source:
                if not self.file:
                    source.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
                copy, tables = Database(sqlite_url(draft), _revision(source)), sa.MetaData()
                tables.reflect(source)
                with copy.writing() as target:
                    for table in (
                        each for each in tables.sorted_tables if each.name != "alembic_version"
                    ):
                        rows = source.execute(table.select().execution_options(yield_per=500))
                        for part in rows.mappings().partitions():
                            target.execute(table.insert(), [dict(row) for row in part])
            copy.engine.dispose()
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)

    def scrub(self) -> None:
        """Clear the copies of deleted rows that the database would otherwise keep for a while."""
        with self.engine.connect() as connection:
            if not self.file:
                connection.execution_options(isolation_level="AUTOCOMMIT")
            connection.connection.cursor().execute(
                "PRAGMA wal_checkpoint(TRUNCATE)" if self.file else "VACUUM participant_rows"
            )

    def _migrate(self, target: str) -> None:
        from alembic import command
        from alembic.config import Config
        from alembic.script import ScriptDirectory

        config = Config()
        config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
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
            if revision not in (None, target):
                stem = self.file or data_folder() / "postgresql"
                self.back_up(Path(f"{stem}.{datetime.now(UTC):%Y%m%dT%H%M%S%f}.before-{target}"))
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
