"""Match a table's column names to fields. Which group is the control is never guessed."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from ppcore.errors import InputError
from ppcore.reported.estimates import ESTIMATES
from ppcore.reported.fields import ARM_FIELDS, FIELDS, of_group
from ppcore.tables.headings import (
    AFTER,
    ALIASES,
    BEFORE,
    CONTROLS,
    LEVEL,
    TREATED,
    UNCERTAINTY,
    GroupHeading,
    estimate_heading,
    field_named,
    group_heading,
    key,
    level_named,
    words_of,
)
from ppcore.tables.units import places_of, without_unit

EXPORT_MARK = "entered_as"
KEPT_PREFIX = "about: "  # marks a characteristic whose own name would be read as something else

_GROUPS = dict.fromkeys(TREATED, "1") | dict.fromkeys(CONTROLS, "2")
_TIME = re.compile(rf"{'|'.join((*BEFORE, *AFTER))}|(t|time) \d")
_NUMBERED_TIME = re.compile(r"\b(?:t|time) (\d)\b")
CENTRES = {"mean", "median", "events"}
_RESULTS = {*ESTIMATES, "result", "t", "f", "dz", "o_minus_e"} - {"r"}
_IN_PERCENT = {"estimate", "proportion", "risk_difference", "mean_difference", *UNCERTAINTY} - {"p"}
_WITH_A_LEVEL = {"lower", "upper", "interval", "lower1", "upper1", "mean1", *ESTIMATES}
_FIRST_OF = {"range": "min", "ci": "lower"}


class Columns(NamedTuple):
    """The field of each recognised column.

    `groups` names two groups whose columns wait for the user to say which is the treatment.
    `paired` says that the two groups are named as times, so they are the same people. `packed` has
    the statistics and the group of each column whose cells hold several numbers. `outcomes` are
    the words that tell several sets of columns apart, and `outcome` is the set that is read.
    """

    fields: dict[str, str]
    groups: tuple[str, ...] = ()
    paired: bool = False
    packed: Mapping[str, tuple[tuple[str, ...], str]] = {}
    outcomes: tuple[str, ...] = ()
    outcome: str | None = None

    def level_in(self, names: Iterable[str]) -> str | None:
        """Return the level of an interval that one of these headings states."""
        limits = [name for name in names if self.fields.get(name) in _WITH_A_LEVEL]
        limits.sort(key=lambda name: self.fields[name] != "lower")
        return next(filter(None, map(level_named, limits)), None)


def is_known(name: str) -> bool:
    if len(name) >= 80 or name.startswith(KEPT_PREFIX):
        return False
    return bool(field_named(name) or estimate_heading(name) or group_heading(name))


def match_columns(
    header: list[str], treatment: str | None = None, outcome: str | None = None, arms: bool = False
) -> Columns:
    """Recognise usual names, metafor's included.

    `treatment` settles the `groups`, and `outcome` the `outcomes`. With `arms`, a row is one arm.
    """
    header = [name for name in header if not name.startswith(KEPT_PREFIX)]
    keys = {key(name) for name in header}
    header = [name for name in header if not _holds_percentages(name)]
    special = _read_together(keys)
    fields = {name: special.get(key(name), field_named(name)) for name in header}
    known = {n: field for n, field in fields.items() if field and (arms or field not in ARM_FIELDS)}
    if key(EXPORT_MARK) in keys:
        return Columns(known)
    header = [name for name in header if key(name) not in special]
    estimates, packed = _estimates([name for name in header if name not in known], known)
    known |= estimates
    headings = _timed({name: heading for name in header if (heading := group_heading(name))}, arms)
    if any(heading.words == ("0",) for heading in headings.values()):
        known = {n: f for n, f in known.items() if n not in headings or headings[n].words != ("1",)}
    headings = {name: heading for name, heading in headings.items() if name not in known}
    outcomes = _outcomes(headings, arms)
    chosen = next((each for each in outcomes if key(each) == key(outcome or "")), None)
    found = _with_groups(Columns(known, packed=packed), headings, treatment, arms, chosen)
    if chosen is None and _has_result(found, arms):
        return found
    if chosen is None and len(outcomes) == 1:
        return match_columns([*fields], treatment, outcomes[0], arms)
    return found._replace(outcomes=outcomes, outcome=chosen)


def _timed(headings: dict[str, GroupHeading], arms: bool) -> dict[str, GroupHeading]:
    """Read T0 or a baseline, beside one later time such as T1, as before and after."""
    texts = {name: " ".join(heading.words) for name, heading in headings.items()}
    times = {name: found for name, text in texts.items() if (found := _NUMBERED_TIME.search(text))}
    numbers = {found[1] for found in times.values()}
    words = {word for heading in headings.values() for word in heading.words}
    begun = "0" in numbers or (arms and words & {*BEFORE})
    if not begun or len(numbers - {"0"}) != 1 or words & {*AFTER}:
        return headings
    renamed = {
        name: texts[name].replace(found[0], "pre" if found[1] == "0" else "post").split()
        for name, found in times.items()
    }
    if not arms and all(len(each) == 1 for each in renamed.values()):
        return headings  # the two times are all that is compared
    return headings | {n: headings[n]._replace(words=tuple(each)) for n, each in renamed.items()}


def _has_result(columns: Columns, arms: bool) -> bool:
    centres = {name + ("" if arms else "1") for name in CENTRES}
    return bool((centres if arms else centres | _RESULTS) & {*columns.fields.values()})


def _holds_percentages(name: str) -> bool:
    """A column of percentages is no count, mean or ratio."""
    heading, field = estimate_heading(name), field_named(name)
    if field == "level" or re.search(r"\bn/N\b|events/total", name):
        return False
    if places_of(name) and (heading or "%" in name):
        return (field or (heading and heading.estimate)) not in _IN_PERCENT
    return "%" in name and not (LEVEL.search(name) or field in ("lower", "upper"))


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
    if "icc" in keys and "sd" not in keys:
        special |= {"m": "cluster_size"}
    if "icc" not in keys and any("cluster" in each and each != "cluster" for each in keys):
        special |= {"rho": "icc"}
    if "aor" in keys:
        special |= {"cor": "odds_ratio"}  # the crude odds ratio, not a correlation
    if any(ALIASES.get(each) == "o_minus_e" for each in keys):
        special |= {"v": "oe_variance"}
    if key(EXPORT_MARK) in keys:
        special |= {"yi": "exported_estimate", "vi": None, "sei": None}
    if "study" not in keys and not any(ALIASES.get(each) in ("study", "author") for each in keys):
        special |= dict.fromkeys(("trial", "id", "studyid", "site", "experiment"), "study")
    return special


def _estimates(
    names: list[str], known: Mapping[str, str]
) -> tuple[dict[str, str], dict[str, tuple[tuple[str, ...], str]]]:
    """Read names such as `aOR` and `g_se`. `OR (95% CI)` holds the estimate, if no other does."""
    headings = {name: found for name in names if (found := estimate_heading(name))}
    whole = {(field, None) for field in known.values() if field in (*ESTIMATES, "dz")}
    stated = whole | {(h.estimate, h.adjusted) for h in headings.values() if not h.part}
    fields: dict[str, str] = {}
    packed: dict[str, tuple[tuple[str, ...], str]] = {}
    for name, (estimate, part, adjusted) in headings.items():
        alone = not any(
            estimate in (field, "estimate") and adjusted in (kind, None) for field, kind in stated
        )
        opened = re.search(r"(?i)\w *[(\[±].*\b(s\.?e|sem|err)", without_unit(name))
        bracketed = opened and field_named(words_of(name)[0]) != part
        if part is None or (alone and (part == "interval" or (part == "se" and bracketed))):
            fields[name] = estimate
            packed |= {name: ((estimate, "se"), "")} if part == "se" else {}
        elif stated:
            fields[name] = part
    return fields, packed


def _outcomes(headings: Mapping[str, GroupHeading], arms: bool) -> tuple[str, ...]:
    """Find the words that name an outcome, as in `Pain mean control`."""
    sides: dict[str, set[str]] = {}
    for statistics, words in headings.values():
        if statistics[0] in CENTRES and (rest := _outcome_in(words, arms)):
            sides.setdefault(rest, set()).update(map(_side_word, words))
    return tuple(name for name, found in sides.items() if arms or found >= {"1", "2"})


def _side_word(word: str) -> str:
    return "" if word.isdigit() else (_GROUPS | {"t": "1"}).get(word, "")


def _outcome_in(words: tuple[str, ...], arms: bool) -> str:
    if arms:
        return "" if _TIME.fullmatch(" ".join(words)) else " ".join(words)
    return " ".join(w for w in words if not _side_word(w) and w not in (*BEFORE, *AFTER))


def _with_groups(
    columns: Columns,
    headings: Mapping[str, GroupHeading],
    treatment: str | None,
    arms: bool,
    outcome: str | None,
) -> Columns:
    """Add the columns that describe a group: `mean_control`, `Drug SD`, `pre1mean`."""
    known, packed = dict(columns.fields), dict(columns.packed)
    if outcome:
        headings, known = _of_outcome(headings, known, outcome, arms)
    after = next((w for w in AFTER if any(w in each.words for each in headings.values())), None)
    grouped = {}
    for name, (statistics, words) in headings.items():
        timeless = [word for word in words if word not in BEFORE and word != after]
        timed = bool(timeless) or arms
        before = timed and any(word in BEFORE for word in words)
        grouped[name] = statistics, " ".join(timeless if timed else words), before
    held: dict[str, set[str]] = {}
    for statistics, group, _ in grouped.values():
        if group and not arms:
            held.setdefault(group, set()).add(statistics[0])
    pairs = _compared(held)
    sides, open_groups = ({}, ()) if arms else _sides(pairs, treatment)
    one_group_of_events = "events" in known.values() or (("events",), "", False) in grouped.values()
    for name, (statistics, group, before) in sorted(grouped.items(), key=lambda item: item[1][2]):
        side = (sides | {"": ""}).get(group)
        if before and statistics[0] != "n":
            statistics = tuple(f"pre_{each}" for each in statistics)
        field = of_group(_FIRST_OF.get(statistics[0], statistics[0]), side or "")
        field = "variance" if field == "var" else field
        taken = field in known.values() and (before or not (side or outcome))
        if side is None or taken or field not in FIELDS or (field in ARM_FIELDS and not arms):
            continue
        counted = field in ("events", "n", "exposure")
        if not (side or arms or len(statistics) > 1 or (counted and one_group_of_events)):
            continue
        known[name] = field
        if len(statistics) > 1 or statistics[0] in _FIRST_OF:
            packed[name] = statistics, side
    paired = bool(pairs) and all(map(_TIME.fullmatch, pairs))
    return columns._replace(fields=known, groups=open_groups, paired=paired, packed=packed)


def _compared(held: Mapping[str, set[str]]) -> set[str]:
    """Groups come in pairs with the same statistics; a lone `mean_age` describes no group."""
    usual = held.keys() & ({*_GROUPS, "t", "i"} if "c" in held else _GROUPS)
    alike = {group for group, own in held.items() if [*held.values()].count(own) > 1}
    if len(usual) == 1:
        return usual | {group for group in alike if held[group] == held[min(usual)]}
    sized = {group for group in alike if "n" in held[group]}
    return usual if len(usual) == 2 else usual | (sized if len(sized) == 2 else alike)


def _of_outcome(
    headings: Mapping[str, GroupHeading], known: dict[str, str], outcome: str, arms: bool
) -> tuple[dict[str, GroupHeading], dict[str, str]]:
    """Keep one outcome's columns, without its name, and the sizes that serve every outcome."""
    own = {
        name: heading._replace(words=tuple(w for w in heading.words if w not in outcome.split()))
        for name, heading in headings.items()
        if _outcome_in(heading.words, arms) == outcome
    }
    sized = any("n" in heading.statistics for heading in own.values())
    shared = () if sized else (("n",),)
    own |= {
        name: heading
        for name, heading in headings.items()
        if heading.statistics in shared and not _outcome_in(heading.words, arms)
    }
    replaced = re.compile(rf"(pre_)?(mean|sd|median|events{'|n' * sized})[12]?")
    return own, {name: field for name, field in known.items() if not replaced.fullmatch(field)}


def _sides(groups: set[str], treatment: str | None) -> tuple[dict[str, str], tuple[str, ...]]:
    """Return the suffix, 1 or 2, of each group that has one, and two groups still to be told."""
    sides = {group: _GROUPS[group] for group in groups if group in _GROUPS}
    others = sorted(groups - set(sides))
    if "0" in groups or (len(groups) == 2 and len(set(sides.values())) < len(sides)):
        sides, others = {}, sorted(groups)  # beside a group 0, the name "1" says nothing
    if treatment is not None:
        heading = group_heading(f"n {treatment}")
        chosen = " ".join(heading.words if heading else words_of(treatment))
        if len(groups) != 2 or chosen not in groups:
            names = ", ".join(sorted(groups)) or "none"
            raise InputError(f"The treatment must be one of two groups in the columns: {names}.")
        return {group: "1" if group == chosen else "2" for group in groups}, ()
    if len(sides) == 1 and len(others) == 1 and not next(iter(sides)).isdigit():
        return sides | {others[0]: "2" if "1" in sides.values() else "1"}, ()
    return sides, tuple(others) if len(others) == 2 and not sides else ()
