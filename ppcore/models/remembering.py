"""Recent fits are remembered, so that a slider recomputes only what it changes."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

from ppcore.models.specification import Specification
from ppcore.models.study import Study

_MOST = 8
_memories: list[Any] = []


def remembered[T](fit: Callable[..., T]) -> Callable[..., T]:
    """Wrap a function of a model, its studies and more, in which inflation and locks have no part.

    It is given them with neither, so a change to those finds its result ready.
    """
    _memories.append(memory := lru_cache(maxsize=_MOST)(fit))

    def recalled(model: Specification, studies: Sequence[Study], *more: object) -> T:
        bare = (
            replace(s, inflation=None, locked=None) if s.inflation or s.locked else s
            for s in studies
        )
        return memory(replace(model, inflation=1.0), tuple(bare), *more)

    return recalled


def forget() -> None:
    for memory in _memories:
        memory.cache_clear()
