"""Errors that the user can fix."""

from collections.abc import Sequence
from typing import NamedTuple


class InputError(ValueError):
    """Something the user entered cannot be used. The message says what, and how to mend it.

    `field` names the value or option at fault.
    """

    def __init__(self, message: str, field: str | None = None) -> None:
        super().__init__(message)
        self.field = field


class Fault(NamedTuple):
    """One problem in a table. Rows are counted as a spreadsheet counts them."""

    row: int
    column: str | None
    cause: str

    def __str__(self) -> str:
        column = f", column '{self.column}'" if self.column else ""
        return f"Row {self.row}{column}: {self.cause}"


class TableError(InputError):
    """Every fault in a table, at once. `option` names a choice that would settle some."""

    def __init__(self, faults: Sequence[Fault], option: str | None = None) -> None:
        super().__init__("\n".join(map(str, faults)), option)
        self.faults = tuple(faults)


class TooExtremeError(InputError):
    """A float has too few digits for this calculation."""

    def __init__(self) -> None:
        super().__init__(
            "These results lie so far from each other, or from what the priors allow, that this "
            "model cannot be computed. Check their scale and look for a typing error."
        )
