"""An SQLite database as files: whether it is whole, and a copy that has its latest changes."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

from db.errors import StorageError


def is_read_only(file: Path) -> bool:
    """Writing needs the folder too, where the write-ahead log goes."""
    return os.path.exists(file) and not all(os.access(p, os.W_OK) for p in (file, file.parent))


def check_whole(file: Path, connection: sqlite3.Connection) -> None:
    """SQLite reads the missing end of a page as zeros, which would pass for data."""
    (page,) = connection.execute("PRAGMA page_size").fetchone()
    if file.stat().st_size % page:
        raise StorageError(
            f"The database {file} is cut short, as by a copy that did not finish, and was left "
            "alone. Copy it again, or restore a backup into a new database."
        )


def snapshot(file: Path, copy: Path) -> None:
    """Copy one moment of a database, with the changes that are still in its `-wal` file.

    The original is left as it is, whether it is in use, was left open, or is read-only.
    """
    file = file.resolve()
    # With no log nobody has it open, and `immutable` keeps SQLite from making one beside it.
    address = f"{file.as_uri()}?mode=ro{'' if _has_log(file) else '&immutable=1'}"
    try:
        if not file.stat().st_size:
            raise StorageError(f"{file} is empty.")
        with (
            closing(sqlite3.connect(address, uri=True, timeout=30)) as source,
            closing(sqlite3.connect(copy)) as target,
        ):
            check_whole(file, source)
            source.backup(target)
    except OSError as error:
        raise StorageError(f"Cannot read {file}: {error.strerror}.") from None
    except sqlite3.Error as error:
        raise StorageError(f"Cannot read {file}: {error}.") from None


def _has_log(file: Path) -> bool:
    return any(Path(f"{file}-{ending}").exists() for ending in ("wal", "journal"))
