"""Read a result pasted from a paper, such as `t(38) = −2.50` or `OR = 2, 95% CI [1, 4]`."""

import re

from ppcore.errors import InputError
from ppcore.reported.estimates import ANALYSED, PRINTED
from ppcore.reported.fields import Cells, cleaned
from ppcore.reported.numbers import Convention, convention_of, tidy

MAX_LENGTH = 2000

_NUMBER = r"[+-]? ?(?:\d+(?:[.,]\d+)*|[.,]\d+)(?:e[+-]?\d+)?"
_LIMITS = rf"[\[(]? *({_NUMBER}) *(?:, |;|to|,|-) *({_NUMBER}) *[\])]?"
_KIND = (
    r"(?:\b(?:c\.?r?i|hdi)(?![a-z])\.?"
    r"|(?:confidence|credible) (?:intervals?|limits)(?: [(\[]cr?i[)\]])?)"
)
_LEVEL = re.compile(rf"(\d\d(?:\.\d+)?) ?%[ -]?(?={_KIND})|(?<=\bci) ?(\d\d)(?: ?%|(?= ?[=:\[(]))")
_INTERVAL = re.compile(rf"{_KIND}[ :=,]*{_LIMITS}|(?=[\[(]){_LIMITS}(?<=[\])])")
_LONE_KIND = re.compile(rf" ?[(\[] *{_KIND}[)\]]")
_TEST = re.compile(
    r"\b([tfr]) ?[(\[]? ?(\d+(?:\.\d+)?)(?: ?[,;] ?(\d+(?:\.\d+)?))? ?[)\]]?(?= ?[=<>])"
)
_COUNTS = re.compile(
    r"(?<![\d.])(\d[\d,]*\d|\d) ?(?:/|out of|of) ?(\d[\d,]*\d|\d)(?: \([\d.]+ ?%\))?"
)
_ONE_SIDED = re.compile(r"(one|1)[ -](sided|tailed)")
_ASIDE = re.compile(rf"[^\W\d][\w²]* ?(\([\d, ]+\))? ?[=<>] ?{_NUMBER}|2[ -](sided|tailed)")
_CONTROL = re.compile(r"control|placebo|wait[ -]?list|sham|usual care|comparison")
_VERSUS = re.compile(r"\b(vs|versus|than|compared|against|and)\b|;")
_NAMES = {
    "t": "t",
    "f": "f",
    "df": "df",
    "p": "p",
    "d": "d",
    "dz": "dz",
    "g": "g",
    "r": "r",
    "n": "n",
    "n1": "n1",
    "n2": "n2",
    "m": "mean",
    "mean": "mean",
    "sd": "sd",
    "se": "se",
    "sem": "se",
    "variance": "variance",
    "b": "coefficient",
    "β": "coefficient",
    "beta": "coefficient",
    "estimate": "estimate",
    "md": "mean_difference",
    "mean difference": "mean_difference",
    "smd": "g",
    "or": "odds_ratio",
    "odds ratio": "odds_ratio",
    "rr": "risk_ratio",
    "risk ratio": "risk_ratio",
    "relative risk": "risk_ratio",
    "hr": "hazard_ratio",
    "hazard ratio": "hazard_ratio",
    "irr": "rate_ratio",
    "rate ratio": "rate_ratio",
    "rd": "risk_difference",
    "risk difference": "risk_difference",
    "prevalence": "proportion",
    "proportion": "proportion",
    "o-e": "o_minus_e",
    "v": "variance",
    "icc": "icc",
    "log irr": "log_rate_ratio",
    "log rate ratio": "log_rate_ratio",
    "log risk ratio": "log_risk_ratio",
    "log hazard ratio": "log_hazard_ratio",
    "log or": "log_odds_ratio",
    "log odds ratio": "log_odds_ratio",
    "log rr": "log_risk_ratio",
    "log hr": "log_hazard_ratio",
}
_OF_A_MEASURE = {*ANALYSED, *PRINTED}
_STATEMENT = re.compile(
    rf"(?<!\w)({'|'.join(sorted(_NAMES, key=len, reverse=True))})(?!\w)"
    rf" ?([=:<>≤≥,]?) ?({_NUMBER})( ?%)?"
)
_MEASURE = re.compile(
    rf"\b({'|'.join(sorted((n for n in _NAMES if _NAMES[n] in _OF_A_MEASURE), key=len)[::-1])})\b"
)
_SHORT = r"(?:or|rr|hr|irr|rd|s?md)"
_PER_GROUP = ("mean", "sd", "se", "n", "events")


def parse_result(text: str) -> dict[str, str]:
    """Return the cleaned cells that a text states. Of two groups, the treatment comes first."""
    if len(text) > MAX_LENGTH:
        raise InputError(f"Paste one result, of up to {MAX_LENGTH:,} characters.", "result")
    rest = _respelled(text)
    _check_group_order(rest)
    if "percentage point" in rest and re.search(r"\b(rd|risk difference)\b", rest):
        raise InputError("Give the difference as a proportion: 5 points are 0.05.", "result")
    found: list[tuple[str, str]] = []

    def take_test(match: re.Match[str]) -> str:
        found.extend([("df1", match[2]), ("df", match[3])] if match[3] else [("df", match[2])])
        return match[1]

    def take_level(match: re.Match[str]) -> str:
        found.append(("level", match[1] or match[2]))
        return " "

    def take_interval(match: re.Match[str]) -> str:
        found.extend([("lower", match[1] or match[3]), ("upper", match[2] or match[4])])
        return " ; "

    def take_counts(match: re.Match[str]) -> str:
        found.extend([("events", match[1]), ("n", match[2])])
        return " ; "

    def take_statement(match: re.Match[str]) -> str:
        name, relation, number, percent = match.groups()
        if percent:
            raise InputError(f"Give {name} as a plain number, not a percentage.", "result")
        if relation and relation in "<>≤≥":
            bounds.append(f"{name} {relation} {number}")
        else:
            found.append(("p_one_sided" if name == "p" and one_sided else _NAMES[name], number))
        return " ; "

    bounds = re.findall(r"\bn\.?s\b|\b(?:not |non-?)significant", rest)
    rest, one_sided = _ONE_SIDED.subn(" ", rest)
    for pattern, take in (
        (_TEST, take_test),
        (_LEVEL, take_level),
        (_INTERVAL, take_interval),
        (_COUNTS, take_counts),
        (_LONE_KIND, lambda _: ""),
        (_STATEMENT, take_statement),
    ):
        rest = pattern.sub(take, rest)
    if bare := re.match(_NUMBER + r"(?=[a-z ]*([;(\[,]|$))", rest):
        rest = rest[bare.end() :]
        found.append((_named_after(rest), bare[0]))
    if found and (stray := re.search(r"\S*\d\S*", _ASIDE.sub("", rest))):
        raise InputError(f"It is not clear what '{stray[0]}' is. Paste the result alone.", "result")
    if all(name in ("n", "n1", "n2", "df", "df1") for name, _ in found):
        if bounds:
            raise InputError(
                f"'{bounds[0]}' is a bound, not an estimate. Enter the exact value or the test "
                "statistic.",
                "result",
            )
        raise InputError(
            f"No result was recognised in '{text.strip()[:60]}'. Try a form such as "
            "t(38) = 2.50, or OR = 2.0, 95% CI [1.0, 4.0].",
            "result",
        )
    return _cells(found)


def _respelled(text: str) -> str:
    """Undo typesetting: raised decimal points, spaced thousands and powers of ten."""
    plain = " ".join(
        tidy(text).lower().translate(str.maketrans("·⁻⁰¹³⁴⁵⁶⁷⁸⁹", ".-013456789")).split()
    )
    plain = re.sub(
        r"(?<![\d.,])[1-9]\d{0,2}( \d{3})+(?!\d)", lambda m: m[0].replace(" ", ""), plain
    )
    plain = re.sub(r" ?[×x*] ?10\^?(-[\d²]+)", lambda m: "e" + m[1].replace("²", "2"), plain)
    plain = re.sub(rf"\b(?:a|adj\.?)[ _-]?({_SHORT})\b|\b({_SHORT})[ _]?adj\b", r"\1\2", plain)
    plain = re.sub(rf"(ratio|risk|difference) [(\[]{_SHORT}[)\]]", r"\1", plain)
    plain = re.sub(r"standardi[sz]ed mean difference|std\.? mean difference", "smd", plain)
    plain = re.sub(  # "hazard ratio for death, 0.74" and "the odds ratio was 2"
        rf"\b(ratio|relative risk|difference|{_SHORT}) (?:for|of|was|is|with|in)\b[^\d;=<>]*?"
        r"(?=[+-]?\.?\d)",
        r"\1 ",
        plain,
    )
    return re.sub(r"\b(?:ln|log)[ _-]?\(?(or|rr|hr|irr|[a-z]+ ratio)\b\)?", r"log \1", plain)


def _named_after(rest: str) -> str:
    """Return the field of a number that is followed by its measure, as in `2.0 HR`."""
    named = {_NAMES[name] for name in _MEASURE.findall(rest)}
    if len(named) > 1 or (not named and re.search(r"\b(ratio|sir|smr|pr|rom)\b", rest)):
        raise InputError("It is not clear which measure this is. Name it first.", "result")
    return named.pop() if named else "estimate"


def _check_group_order(text: str) -> None:
    groups = list(_COUNTS.finditer(text)) or [
        m for m in _STATEMENT.finditer(text) if _NAMES[m[1]] == "mean"
    ]
    if len(groups) == 2 and (control := _CONTROL.search(text)):
        versus = _VERSUS.search(text, groups[0].end(), groups[1].start())
        if control.start() < (versus or groups[0]).start():
            raise InputError(
                "The control group comes first here. Put the treatment first.", "result"
            )


def parse_interval(text: str) -> dict[str, str]:
    """Read two limits from one cell, such as `[1, 4]` or `0.2 to 0.6`."""
    match = re.fullmatch(_LIMITS, _respelled(text[:MAX_LENGTH]))
    if match is None:
        raise InputError(f"'{text[:40]}' is not an interval such as [1.0, 4.0].", "interval")
    return _cells([("lower", match[1]), ("upper", match[2])])


def parse_numbers(text: str) -> list[str] | None:
    """Split a cell such as `12.4 ± 4.1`, `30/50` or `12 (9–16)` into its numbers, as typed."""
    plain = _respelled(text[:MAX_LENGTH]).replace("+/-", "±")
    for pattern in (
        rf"({_NUMBER}) *(?=[\[(]){_LIMITS}",
        rf"({_NUMBER}) *(?:[±/] *|[(\[] *±? *)({_NUMBER}) *[)\]]?(?: *\([\d.,]+ ?%?\))?",
        _LIMITS,
    ):
        if match := re.fullmatch(pattern, plain):
            return list(match.groups())
    return None


def expanded(cells: Cells) -> dict[str, str]:
    """Replace a result's pasted text by the cells that it states, and keep the text."""
    merged = {name: value for name, value in cells.items() if name not in ("result", "interval")}
    for column, parse in (("result", parse_result), ("interval", parse_interval)):
        for name, value in parse(cells[column]).items() if column in cells else ():
            if float(merged.setdefault(name, value)) != float(value):
                raise InputError(f"The text gives {name} as {value}, not {merged[name]}.", name)
    if "o_minus_e" in merged and "variance" in merged and "oe_variance" not in merged:
        merged["oe_variance"] = merged.pop("variance")
    if "result" in cells:
        merged["typed"] = cells["result"]
        if "r" in merged and "df" in merged and not merged.keys() & {"n", "t", "f", "n1"}:
            merged["n"] = f"{float(merged['df']) + 2:.0f}"
    return merged


def _cells(found: list[tuple[str, str]]) -> dict[str, str]:
    convention: Convention = convention_of(number for _, number in found)
    names = [name for name, _ in found]
    cells: dict[str, str] = {}
    for name, number in found:
        if name in _PER_GROUP and names.count(name) == 2:
            name += "2" if f"{name}1" in cells else "1"
        if name in cells:
            raise InputError(f"The text gives {name} more than once. Paste one result.", "result")
        cells[name] = cleaned(name, number, convention)
    return cells
