"""Distributions as text, such as `normal(0, 4)`. The text is parsed, never evaluated."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from typing import ClassVar, Self

from ppcore.errors import InputError

LARGEST = 1e30  # keeps squares and precisions well inside a float's range

_CALL = re.compile(r"([a-z][a-z_ -]*)(?:\(([^()]*)\))?")


@dataclass(frozen=True)
class Named:
    """A distribution whose fields are its parameters. All but the `signed` must be positive."""

    name: ClassVar[str]
    signed: ClassVar[tuple[str, ...]] = ()

    def __post_init__(self) -> None:
        for parameter in fields(self):
            given = getattr(self, parameter.name)
            if not isinstance(given, tuple):
                object.__setattr__(self, parameter.name, float(given))
            least = -LARGEST if parameter.name in self.signed else 1 / LARGEST
            for value in given if isinstance(given, tuple) else (given,):
                if not least <= value <= LARGEST:
                    rule = "finite" if least < 0 else "finite and above 0"
                    raise InputError(
                        f"In {self.signature()}, '{parameter.name}' must be {rule}; got {value:g}."
                    )

    @classmethod
    def signature(cls) -> str:
        names = ", ".join(parameter.name for parameter in fields(cls))
        return f"{cls.name}({names})" if names else cls.name

    @classmethod
    def from_numbers(cls, numbers: list[float]) -> Self:
        if len(numbers) != len(fields(cls)):
            raise InputError(
                f"Write it as {cls.signature()}, with a point for decimals; "
                f"got {len(numbers)} numbers."
            )
        return cls(*numbers)

    def __format__(self, digits: str) -> str:
        """Write every digit, so that the text parses back unchanged, or those of `digits`."""
        return written(self.name, [getattr(self, each.name) for each in fields(self)], digits)

    def __str__(self) -> str:
        return format(self)


def written(name: str, numbers: Sequence[float], digits: str) -> str:
    shown = [format(float(number), digits).removesuffix(".0") for number in numbers]
    return f"{name}({', '.join(shown)})" if shown else name


def parse[T: Named](text: str, choices: Iterable[type[T]], what: str) -> T:
    """Read `text` as one of `choices`. `what` names it in messages."""
    known = {choice.name.replace("-", ""): choice for choice in choices}
    call = _CALL.fullmatch(text.strip().lower().replace("−", "-"))
    choice = known.get(re.sub(r"[ _-]", "", call[1])) if call else None
    if call is None or choice is None:
        options = ", ".join(each.signature() for each in known.values())
        raise InputError(f"The {what} '{text[:60]}' is not one of: {options}.")
    try:
        numbers = [float(part) for part in call[2].split(",")] if call[2] else []
    except ValueError:
        raise InputError(f"The {what} '{text[:60]}' must hold only numbers and commas.") from None
    return choice.from_numbers(numbers)
