"""Write a file whole or not at all."""

import errno
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ppcore.errors import InputError


@contextmanager
def written_whole(path: Path, overwrite: bool = False, mode: int = 0o666) -> Iterator[Path]:
    """Yield a draft to fill in. It takes the name `path` only once all of it is on the disk."""
    try:
        if os.path.lexists(path) and not overwrite:
            raise FileExistsError(errno.EEXIST, "File exists")
        with tempfile.TemporaryDirectory(".part", ".", path.parent) as folder:
            (draft := Path(folder) / "draft").touch(mode)
            yield draft
            with draft.open("r+b") as file:
                os.fsync(file.fileno())
            path.touch(exist_ok=overwrite)
            draft.replace(path)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
