"""Match a table's column names to fields. Which group is the control is never guessed."""

import re
from typing import NamedTuple

from ppcore.errors import InputError
from ppcore.reported.fields import FIELDS

EXPORT_MARK = "entered_as"

_STATISTICS = {
    "n": "n size total",
    "mean": "mean m average",
    "sd": "sd stdev std",
    "se": "se sem",
    "events": "events event cases",
}
_STATISTIC = {word: name for name, words in _STATISTICS.items() for word in words.split()}
_FILLER = {"stat", "group", "grp", "cond", "condition", "arm", "of", "in", "sample"}
_GROUPS = dict.fromkeys(
    ("1", "treatment", "treated", "treat", "trt", "experimental", "exp", "intervention", "e"), "1"
) | dict.fromkeys(("2", "control", "controls", "ctrl", "placebo", "comparison", "c"), "2")
_TIME = re.compile(r"(pre|post)( ?test)?|before|after|baseline|follow ?up|(t|time) \d")
_LEVEL = re.compile(r"(?<!\d)(50|68|80|85|89|90|95|99)(?![\d.])")


class Columns(NamedTuple):
    """The field of each recognised column.

    `groups` names two groups whose columns wait for the user to say which is the treatment.
    `level` is an interval level that the column names state, and `paired` says that the two
    groups are named as times, so they are the same people.
    """

    fields: dict[str, str]
    groups: tuple[str, ...] = ()
    level: str | None = None
    paired: bool = False


def _key(name: str) -> str:
    return re.sub(r"[\W_]", "", re.sub(r"\(column \d+\)$", "", name).casefold())


_ALIASES = {
    alias: field.name
    for field in FIELDS.values()
    for alias in (_key(field.name), *field.aliases.split())
}


def is_known(name: str) -> bool:
    return len(name) < 80 and bool(_named(name) or _group_column(name))


def match_columns(header: list[str], treatment: str | None = None) -> Columns:
    """Recognise usual names, metafor's included. `treatment` settles the `groups`."""
    keys = {_key(name) for name in header}
    header = [name for name in header if not _holds_percentages(name)]
    special = _read_together(keys)
    fields = {name: special.get(_key(name), _named(name)) for name in header}
    known = {name: field for name, field in fields.items() if field}
    limits = [name for name, field in known.items() if field in ("lower", "upper", "interval")]
    level = next((match[1] for name in limits if (match := _LEVEL.search(name))), None)
    if _key(EXPORT_MARK) in keys:
        return Columns(known)
    grouped = {n: found for n in header if n not in known and (found := _group_column(n))}
    statistics: dict[str, set[str]] = {}
    for statistic, group in grouped.values():
        statistics.setdefault(group, set()).add(statistic)
    # Groups come in pairs with the same statistics; a lone `mean_age` describes no group.
    paired = {
        g for g, own in statistics.items() if g in _GROUPS or [*statistics.values()].count(own) > 1
    }
    sides, open_groups = _sides(paired, treatment)
    known |= {
        name: stat + sides[group] for name, (stat, group) in grouped.items() if group in sides
    }
    return Columns(known, open_groups, level, bool(paired) and all(map(_TIME.fullmatch, paired)))


def _holds_percentages(name: str) -> bool:
    """A column of percentages is neither a count nor an estimate."""
    return "%" in name and not _LEVEL.search(name) and _named(name) != "level"


def _named(name: str) -> str | None:
    if found := _ALIASES.get(_key(name)):
        return found
    key = _key(_LEVEL.sub("", name))
    if limit := re.fullmatch(
        r"(?:ci)?(?:(lower|low|lb|ll)|upper|high|ub|ul)(?:ci|limit|bound)*", key
    ):
        return "lower" if limit[1] else "upper"
    return "interval" if _ALIASES.get(key) == "interval" else None


def _read_together(keys: set[str]) -> dict[str, str | None]:
    """Return the names whose meaning depends on the columns beside them."""
    special: dict[str, str | None] = {"di": "d", "ti": "t", "mi": "mean"}
    if "ai" in keys:
        special |= {"ci": "events2", "di": "nonevents2"}
    if "xi" in keys:
        special |= {"ti": "exposure", "mi": "nonevents"}
    if "yi" in keys and keys & {"vi", "sei"}:
        special |= dict.fromkeys(("cilb", "ciub"))  # metafor derived them from those
    if keys >= set("abcd"):
        special |= dict.fromkeys("abcd")  # a 2×2 table in an order that only its author knows
    if _key(EXPORT_MARK) in keys:
        special |= {"yi": "exported_estimate", "vi": None, "sei": None}
    if "study" not in keys and not any(_ALIASES.get(key) in ("study", "author") for key in keys):
        special |= dict.fromkeys(("trial", "id", "studyid", "site", "experiment"), "study")
    return special


def _group_column(name: str) -> tuple[str, str] | None:
    """Split a name such as `mean_high_power` into its statistic and its group."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()
    words = [word for word in re.findall(r"[^\W\d_]+|\d+", spaced) if word not in _FILLER]
    statistics = {_STATISTIC[word] for word in words if word in _STATISTIC}
    group = " ".join(word for word in words if word not in _STATISTIC)
    return (statistics.pop(), group) if len(statistics) == 1 and group else None


def _sides(groups: set[str], treatment: str | None) -> tuple[dict[str, str], tuple[str, ...]]:
    """Return the suffix, 1 or 2, of each group that has one, and two groups still to be told."""
    sides = {group: _GROUPS[group] for group in groups if group in _GROUPS}
    others = sorted(groups - set(sides))
    if "0" in groups:  # beside a group 0, the name "1" says nothing
        sides, others = {}, sorted(groups)
    if treatment is not None:
        chosen = " ".join(re.findall(r"[^\W\d_]+|\d+", treatment.casefold()))
        if len(groups) != 2 or chosen not in groups:
            names = ", ".join(sorted(groups)) or "none"
            raise InputError(f"The treatment must be one of two groups in the columns: {names}.")
        return {group: "1" if group == chosen else "2" for group in groups}, ()
    if len(sides) == 1 and len(others) == 1 and not next(iter(sides)).isdigit():
        return sides | {others[0]: "2" if "1" in sides.values() else "1"}, ()
    return sides, tuple(others) if len(others) == 2 and not sides else ()
