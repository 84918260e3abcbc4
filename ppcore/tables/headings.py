"""What one column's heading says by itself. `columns` reads the headings together."""

import re
from functools import lru_cache
from typing import NamedTuple

from ppcore.reported.estimates import ESTIMATES
from ppcore.reported.fields import FIELDS
from ppcore.tables.units import without_unit

LEVEL = re.compile(r"(?i)(?<!\d)([89]\d(?:\.\d+)?(?= ?% ?c)|(?:50|68|80|85|89|90|95|99)(?![\d.]))")
UNCERTAINTY = ("se", "variance", "lower", "upper", "interval", "p")

TREATED = {"1", "treatment", "treated", "treat", "trt", "tx", "experimental", "exp", "e"}
TREATED |= {"intervention", "int", "ig", "eg", "tg", "exposed"}
CONTROLS = {"2", "control", "controls", "ctrl", "ctl", "cont", "con", "cg", "c", "placebo", "sham"}
CONTROLS |= {"comparison", "comparator", "unexposed"}
BEFORE = ("pre", "pretest", "before", "baseline")
AFTER = ("post", "posttest", "after", "final", "endpoint", "followup")

_STATISTICS = {
    "n": "n size total participants patients",
    "mean": "mean m average avg",
    "sd": "sd stdev std stddev",
    "se": "se sem",
    "var": "var variance v",
    "events": "events event cases deaths responders",
    "nonevents": "nonevents",
    "exposure": "persontime",
    "clusters": "clusters",
    "median": "median med mdn",
    "q1": "lowerquartile lq",
    "q3": "upperquartile uq",
    "iqr": "iqr",
    "min": "min minimum",
    "max": "max maximum",
    "range": "range",
    "lower": "lower lcl ll lci",
    "upper": "upper ucl ul uci",
    "ci": "ci",
}
_STATISTIC = {word: name for name, words in _STATISTICS.items() for word in words.split()}
_FILLER = {"stat", "group", "grp", "cond", "condition", "arm", "of", "in", "sample", "limit"}
_PHRASES = {
    r"(standard|std|st) dev(iation)?": "sd",
    r"(standard|std) err(or)?": "se",
    r"(number|no|num) of|^number|^num": "n",
    r"(first|lower|1 st) quartile|q 1|p 25|q 25|25 th( percentile)?": "lowerquartile",
    r"(third|upper|3 rd) quartile|q 3|p 75|q 75|75 th( percentile)?": "upperquartile",
    r"second quartile|p 50|q 50|50 th( percentile)?": "median",
    r"inter ?quartile range": "iqr",
    r"(person|patient) ?(years?|time|days|months)|pyrs?|py|time at risk": "persontime",
    r"ci start": "lower",
    r"ci end": "upper",
    r"non events?": "nonevents",
    r"follow up": "followup",
    r"pre (test|treatment|intervention)": "pre",
    r"post (test|treatment|intervention)": "post",
}
_PIECE = "|".join(sorted({*_STATISTIC, *TREATED, *CONTROLS, "t", "pre", "post"}, key=len)[::-1])
_GLUED = re.compile(f"({_PIECE})({_PIECE})({_PIECE})?")
_RATIO = r"(?:or|rr|hr|irr)"
_PAIRING = {"pre", "post", "prepost", "within", "paired", "rm", "assumed", "imputed", "coefficient"}

_LINKING = ("of", "for", "the", "reported", "and", "with")
_OF_A_TEST = {"value", "val", "log", "rank", "logrank", "wald", "cox", "exact", "test", "mantel"}
_QUANTILE = re.compile(
    r"(?i)(?:(?:cr?i|cl|hdi|q|p|x|pct|perc|quantile|percentile)[\W_]*)?"
    r"(?:(2[._,]5|0?\.025)|97[._,]5|0?\.975)(?:th)?[\W_]*(?:cr?i|cl|quantile|percentile)?"
)
_ADJUSTED = re.compile(r"\b(adj|adjusted|multivaria\w+)\b")
_ROBUST = re.compile(r"\b(robust|sandwich|bootstrap(ped)?|hc \d|(for )?cluster(ed|ing)?)\b")
_OF_UNCERTAINTY = re.compile(r"\b(se|err|error|var|variance|ci|lower|upper)\b")
_DIFFERENCE = re.compile(
    r"(estimated |absolute )?(between (groups?|arms?) |group |treatment )?"
    r"(ls |lsm |least squares? )?(mean )?diff(erence)?( between (groups|arms))?"
    r"( in (ls )?(means?|(mean )?change))?|(estimated )?(treatment|intervention) effect|etd|lsmd"
)


def key(name: str) -> str:
    """Drop case, punctuation, and the mark that tells a repeated heading apart."""
    return re.sub(r"[\W_]", "", _as_written(name).casefold())


def _as_written(name: str) -> str:
    return re.sub(r"\(column \d+\)$", "", name)


ALIASES = {
    alias: field.name
    for field in FIELDS.values()
    for alias in (key(field.name), *field.aliases.split())
}


def words_of(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", _as_written(name)).casefold()
    return re.findall(r"[^\W\d_]+|\d+", spaced)


@lru_cache(maxsize=4096)
def field_named(name: str) -> str | None:
    """Return the field that a heading names outright."""
    if quantile := _QUANTILE.fullmatch(_as_written(name).strip()):
        return "lower" if quantile[1] else "upper"
    if found := ALIASES.get(key(name)):
        return found
    if (bare := without_unit(name)) != name:
        return found if (found := field_named(bare)) in (*ESTIMATES, *UNCERTAINTY) else None
    plain, words = key(LEVEL.sub("", name)), set(words_of(name))
    interval = "(?:cr?i|cl|hdi|hpd|conf(?:idence)?(?:interval|int|limit)?|credibleinterval)"
    if limit := re.fullmatch(
        rf"{interval}?(?:(lower|low|lo|lb|ll|lci|lcl)|upper|high|hi|ub|ul|uci|ucl)"
        rf"(?:{interval}|limit|bound|of)*",
        plain,
    ):
        return "lower" if limit[1] else "upper"
    if re.fullmatch("(ci)?[lu](ci)?", plain) and plain != key(name):  # l95 and u95
        return "lower" if "l" in plain else "upper"
    if ALIASES.get(plain) in ("interval", "lower", "upper"):
        return ALIASES[plain]
    if words & {"r", "corr", "cor", "correlation"} and len(words - _PAIRING) == 1:
        return "r"
    if words - _OF_A_TEST in ({"p"}, {"pvalue"}, {"pval"}):
        return "p"
    if "icc" in words or re.match("intra(class|cluster)corr", plain):
        return "icc"
    if re.fullmatch(r"(mean|average|avg|m)?(clustersize|\w+percluster)(mean|m)?", plain):
        return "cluster_size"
    return None


def level_named(name: str) -> str | None:
    """Return the level that a heading gives an interval. The 5% quantile begins a 90% one."""
    if re.fullmatch(r"(?i)(ci|q|p)?[\W_]*0?5(\.0)? ?%?", _as_written(name).strip()):
        return "90"
    found = None if _QUANTILE.fullmatch(_as_written(name).strip()) else LEVEL.search(name)
    return found[1] if found else None


class EstimateHeading(NamedTuple):
    """An estimate's column, or that of a `part` of it, as in `g_se` and `aOR lower`."""

    estimate: str
    part: str | None = None
    adjusted: bool | None = None


@lru_cache(maxsize=4096)
def estimate_heading(name: str) -> EstimateHeading | None:
    text = " ".join(words_of(LEVEL.sub(" ", without_unit(name))))
    text = re.sub(rf"\b(?:a|adj) ?({_RATIO}|s?md|rd)\b|\b({_RATIO})adj\b", r"adjusted \1\2", text)
    text = re.sub(rf"\bc ({_RATIO})\b", r"crude \1", text)
    text = re.sub(rf"\b(se|var|v)((?:log|ln) ?{_RATIO}|d|g|md|smd|es)\b", r"\1 \2", text)
    text = re.sub(rf"\b((?:log|ln) ?{_RATIO})(se|var)\b", r"\1 \2", text)
    text = re.sub(rf"(?<=ratio) a?{_RATIO}\b|(?<=difference) (s?md|rd)\b", "", text)
    text = re.sub(r"^(effect ?size|es) (?=(cohen s |hedges )?[dgr]\b)", "", text)
    text = _ROBUST.sub("adjusted", text) if _OF_UNCERTAINTY.search(text) else text
    text, adjusted = _ADJUSTED.subn("", text)
    text, crude = re.subn(r"\b(crude|unadj|unadjusted|univaria\w+)\b", "", text)
    words = [word for word in text.split() if word not in _LINKING]
    kind = True if adjusted else False if crude else None

    def estimate(some: list[str]) -> str | None:
        if _DIFFERENCE.fullmatch(" ".join(some)):
            return "mean_difference"
        found = ALIASES.get("".join(some))
        return found if found in (*ESTIMATES, "dz") else None

    if found := estimate(words):
        return EstimateHeading(found, None, kind)
    for cut in range(1, len(words)):
        for own, rest in ((words[:cut], words[cut:]), (words[cut:], words[:cut])):
            if (found := estimate(own)) and (part := field_named(" ".join(rest))) in UNCERTAINTY:
                return EstimateHeading(found, part, kind)
    if kind is not None and (part := field_named(" ".join(words))) in UNCERTAINTY:
        return EstimateHeading("estimate", part, kind)
    return None


class GroupHeading(NamedTuple):
    """The statistics in a column's cells, and the other words, which say whose they are."""

    statistics: tuple[str, ...]
    words: tuple[str, ...]


@lru_cache(maxsize=4096)
def group_heading(name: str) -> GroupHeading | None:
    """Split a name such as `mean_high_power` or `Control mean (SD)`."""
    text = " ".join(words_of(re.sub(r"(?i)\bno\.|\d\d ?%", " ", name)))
    for phrase, word in _PHRASES.items():
        text = re.sub(rf"\b(?:{phrase})\b", word, text)
    words = [piece for word in text.split() if word not in _FILLER for piece in _unglued(word)]
    found = [_STATISTIC[word] for word in words if word in _STATISTIC]
    statistics = _meant(found, name)
    rest = tuple(word for word in words if word not in _STATISTIC)
    return GroupHeading(statistics, rest) if statistics else None


def _unglued(word: str) -> list[str]:
    """Split `meanc` or `sdpret`, but leave words of the language alone."""
    known = word in _STATISTIC or word in TREATED or word in CONTROLS
    if known or word in ("set", "sec", "see", "mint", "ten") or not (m := _GLUED.fullmatch(word)):
        return [word]
    pieces = [piece for piece in m.groups() if piece]
    statistics = sum(piece in _STATISTIC for piece in pieces)
    times = sum(piece in ("pre", "post") for piece in pieces)
    return pieces if statistics == 1 and len(pieces) - times <= 2 else [word]


def _meant(found: list[str], name: str) -> tuple[str, ...]:
    """Reduce the statistics that a heading mentions to those that its cells hold."""
    kinds = set(found)
    if "/" in name and found in (["n", "n"], ["events", "n"]):
        return "events", "n"
    if limit := kinds & {"lower", "upper"}:
        return (limit.pop(),) if len(limit) == 1 and kinds <= {*limit, "ci"} else ()
    for pair, whole in (({"q1", "q3"}, "iqr"), ({"min", "max"}, "range")):
        if pair <= kinds:
            found = [*(each for each in found if each not in pair), whole]
    spreads = ("sd", "se", "iqr", "range", "ci")
    if len(found) == 2 and found[0] in ("mean", "median") and found[1] in spreads:
        return tuple(found)
    strong = set(found) - {"n", "min"} or set(found)  # as in "n events" and "mean time (min)"
    return tuple(strong) if len(strong) == 1 else ()
