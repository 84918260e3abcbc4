"""One study's rows, ready to model. This is all that is stored of a participant file."""

import hashlib
import json
import zlib
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from ppcore.numerics import Array, Flags, Indices

_MOST_UNPACKED = 10**9


class Predictor(NamedTuple):
    """Numbers, or the place of each row's level. In a factor of the effect, 0 is the control."""

    name: str
    values: Array
    levels: tuple[str, ...] = ()


class Cell(NamedTuple):
    """What to check against other software. For counts, `mean` is per trial or unit of exposure."""

    name: str
    people: int
    rows: int
    mean: float
    sd: float
    lowest: float
    highest: float


def recoded(codes: Indices) -> Indices:
    """Number the distinct codes from 0, in order of first appearance."""
    _, first, places = np.unique(codes, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[places]


@dataclass(frozen=True, eq=False)
class Rows:
    """`participant` and `item` are numbered from 0. `size` is trials or exposure, else 1."""

    family: str
    outcome_name: str
    outcome: Array
    size: Array
    effect: tuple[Predictor, ...]
    covariates: tuple[Predictor, ...]
    participant: Indices
    item: Indices | None = None
    reference: float | None = None
    convert: bool = False
    flip: bool = False

    @cached_property
    def people(self) -> int:
        return int(self.participant.max()) + 1

    @property
    def repeated(self) -> bool:
        return self.people < len(self.outcome)

    def varies_within(self, values: Array, units: Indices | None = None) -> Flags:
        """Say for each participant, or each of `units`, whether `values` differs among its rows."""
        units = self.participant if units is None else units
        one = np.empty(units.max() + 1)
        one[units] = values
        return np.bincount(units, values != one[units]) > 0

    @cached_property
    def within(self) -> tuple[Predictor, ...]:
        """The factors of the effect that vary within participants."""
        return tuple(each for each in self.effect if self.varies_within(each.values).any())

    @cached_property
    def cell_codes(self) -> tuple[Indices, list[str]]:
        """Each row's cell of the design, and the cells' names."""
        codes, names = np.zeros(len(self.outcome), dtype=np.intp), [""]
        for factor in (each for each in self.effect if each.levels):
            codes = 2 * codes + factor.values.astype(np.intp)
            names = [f"{name}, {factor.name} {level}" for name in names for level in factor.levels]
        return codes, [name.removeprefix(", ") or "everyone" for name in names]

    def cells(self) -> list[Cell]:
        codes, names = self.cell_codes
        cells = []
        for place, name in enumerate(names):
            here = codes == place
            values = (self.outcome / self.size)[here]
            mean = float(self.outcome[here].sum() / self.size[here].sum())
            sd = float(values.std(ddof=1)) if len(values) > 1 else np.nan
            people = len(np.unique(self.participant[here]))
            cells.append(Cell(name, people, len(values), mean, sd, values.min(), values.max()))
        return cells

    def only(self, keep: Flags | Indices) -> Self:
        def kept(predictors: tuple[Predictor, ...]) -> tuple[Predictor, ...]:
            return tuple(each._replace(values=each.values[keep]) for each in predictors)

        return replace(
            self,
            outcome=self.outcome[keep],
            size=self.size[keep],
            effect=kept(self.effect),
            covariates=kept(self.covariates),
            participant=recoded(self.participant[keep]),
            item=None if self.item is None else recoded(self.item[keep]),
        )

    def check(self) -> None:
        """Raise `ValueError` unless rows from another program have the shape that ours do."""
        codes = [self.participant, *([] if self.item is None else [self.item])]
        columns = [self.outcome, self.size, *(p.values for p in (*self.effect, *self.covariates))]
        count = len(self.outcome)
        if (
            any(
                each.shape != (count,) or not np.isfinite(each).all() for each in (*codes, *columns)
            )
            or any(each.dtype.kind != "i" or (each != recoded(each)).any() for each in codes)
            or any(each.levels and not np.isin(each.values, (0, 1)).all() for each in self.effect)
            or len(self.effect) > 2
            or self.size.min() <= 0
        ):
            raise ValueError("The rows are malformed.")

    @cached_property
    def packed(self) -> bytes:
        """Compressed JSON of the fields above."""
        fields = {name: getattr(self, name) for name in self.__dataclass_fields__}
        return zlib.compress(json.dumps(fields, default=np.ndarray.tolist).encode(), 1)

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.packed).hexdigest()

    @classmethod
    def unpacked(cls, packed: bytes) -> Self:
        fields = json.loads(zlib.decompressobj().decompress(packed, _MOST_UNPACKED))
        for name in ("outcome", "size", "participant", "item"):
            fields[name] = fields[name] and np.array(fields[name])
        for name in ("effect", "covariates"):
            fields[name] = tuple(
                Predictor(n, np.array(v), tuple(levels)) for n, v, levels in fields[name]
            )
        rows = cls(**fields)
        vars(rows)["packed"] = packed  # another zlib could compress the same rows differently
        return rows
