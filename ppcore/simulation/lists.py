"""Several numbers typed into one box, where a comma could separate them or be a decimal mark."""

import re

from ppcore.errors import InputError
from ppcore.reported.numbers import number_from, tidy

_INNER_COMMA = re.compile(r"(?<=\d),(?=\d)")


def numbers_from(text: str) -> tuple[float, ...]:
    """Read a list of numbers, each once, and refuse one that could be read in two ways.

    A comma between digits separates where points are the decimal marks. It is a decimal mark where
    spaces or semicolons do all the separating.
    """
    text = tidy(text)
    parts = [part for part in re.split(r"[\s;]+", text) if part]
    is_decimal = (
        "." not in text
        and (len(parts) > 1 or ";" in text)
        and all(re.fullmatch(r"[^,]+(,\d+)?", part) for part in parts)
    )
    if is_decimal:
        parts = [part.replace(",", ".") for part in parts]
    elif "." not in text and _INNER_COMMA.search(text):
        example = re.findall(r"\d+,\d+", text)[0][:20]
        raise InputError(
            f"'{example}' could be one number or two. Write {example.replace(',', '.')}, or "
            f"{example.replace(',', ' ')} with a space."
        )
    numbers = (number_from(each) for part in parts for each in part.split(",") if each)
    return tuple(dict.fromkeys(numbers))
