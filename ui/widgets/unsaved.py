"""What people have put into forms and not saved. It is held in memory alone, and not for long."""

import secrets
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from cachetools import TTLCache

KEPT_HOURS = 8
MOST_BYTES = 400 * 2**20
MOST_BYTES_EACH = MOST_BYTES // 2
_OVERHEAD = 20_000  # charged to every filling, which bounds their number


def _random() -> str:
    return secrets.token_hex(16)


class File(NamedTuple):
    id: str
    name: str
    data: bytes


@dataclass
class Filling:
    """One filling-in of the form `name`. Its inputs' keys hold its `id`, and its save its `token`.

    `version` is that of the question that it began on. `edited` turns true at the first change.
    """

    owner: str
    name: str
    id: str = field(default_factory=_random)
    token: str = field(default_factory=_random)
    version: int | None = None
    edited: bool = False
    values: dict[str, Any] = field(default_factory=dict)
    files: dict[str, list[File]] = field(default_factory=dict)

    def continued(self) -> "Filling":
        """Return a copy for another tab, which must be able to save something else."""
        return replace(self, token=_random(), values=dict(self.values), files=dict(self.files))

    def emptied(self) -> "Filling":
        return replace(self, values={}, files={})

    @property
    def size(self) -> int:
        uploaded = sum(len(file.data) for files in self.files.values() for file in files)
        return _OVERHEAD + uploaded + sys.getsizeof(repr(self.values))


class Shelf:
    """Fillings by their owner. When it is full, those left alone the longest go first."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        seconds = KEPT_HOURS * 3600
        self._fillings: TTLCache[tuple[str, str], Filling] = TTLCache(
            MOST_BYTES, seconds, clock, lambda filling: filling.size
        )
        self._latest: TTLCache[tuple[str, str], str] = TTLCache(
            MOST_BYTES // _OVERHEAD, seconds, clock
        )
        self._lock = threading.RLock()

    def get(self, owner: str, token: str) -> Filling | None:
        with self._lock:
            self._fillings.expire()
            return self._fillings.get((owner, token))

    def latest(self, owner: str, name: str) -> Filling | None:
        with self._lock:
            return self.get(owner, self._latest.get((owner, name), ""))

    def put(self, filling: Filling) -> None:
        """Files that are too large to keep are let go; what was typed stays."""
        if filling.size > MOST_BYTES_EACH:
            filling.files.clear()
        with self._lock:
            if filling.size <= MOST_BYTES_EACH:
                self._fillings[filling.owner, filling.token] = filling
                latest = self.latest(filling.owner, filling.name)
                if filling.edited or not (latest and latest.edited):
                    self._latest[filling.owner, filling.name] = filling.token

    def drop(self, filling: Filling) -> None:
        """The copies that hold the same files go too, as those that a reload left behind do."""
        with self._lock:
            self._fillings.pop((filling.owner, filling.token), None)
            for key, other in list(self._fillings.items()) if filling.files else ():
                if other.id == filling.id and other.files == filling.files:
                    self._fillings.pop(key, None)


SHELF = Shelf()
