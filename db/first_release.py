"""What release 0.1.0 made of an entry and of a lock, since its events do not say.

This defines the meaning of those events, so it never changes, and shares nothing with today's
conversions. It checks nothing, because that release checked what it stored.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import logit, ndtri, stdtrit

from ppcore.chain import Chain
from ppcore.distributions.families import Normal
from ppcore.distributions.scales import Scale
from ppcore.distributions.tabulated import Tabulated
from ppcore.likelihoods import Estimate
from ppcore.likelihoods.formulas import FLAT, Formula
from ppcore.models.passed import PassedPrior, core_of, fan, mixed_density, usable
from ppcore.numerics import Array
from ppcore.reported.conversion import Conversion

type Cells = Mapping[str, str]

_RATIOS = ("odds-ratio", "risk-ratio", "hazard-ratio")
_LEAST_VAGUE_SD = {"odds-ratio": 4, "correlation": 1} | dict.fromkeys(
    ("smd", "risk-ratio", "hazard-ratio", "proportion"), 2
)
_ANALYSED = {
    **{f"log_{name.replace('-', '_')}": name for name in _RATIOS},
    **{"fisher_z": "correlation", "mean_difference": "mean-difference", "g": "smd", "d": "smd"},
}
_PRINTED = {name.replace("-", "_"): name for name in _RATIOS} | {"r": "correlation"}
_ESTIMATES = ("estimate", *_ANALYSED, *_PRINTED, "coefficient")
_STATISTICS = ("g", "d", "dz", "t", "f", "p", "p_one_sided")
_TO_ANALYSIS = dict.fromkeys((*_RATIOS, "rate"), math.log) | {
    "correlation": math.atanh,
    "proportion": logit,
}
_ANY, _DIFFERENCES = "|".join(_ESTIMATES), "smd mean-difference"

# The first that a result completes was used: its label, design, measures, and the fields it needs.
_FORMS = (
    ("likelihood curve", "", "", "curve estimate se"),
    (
        "events in two groups",
        "two",
        "odds-ratio risk-ratio",
        "events1 n1|nonevents1 events2 n2|nonevents2",
    ),
    ("events out of n", "", "proportion", "events n|nonevents"),
    ("events over exposure", "", "rate", "events exposure"),
    ("means", "two", _DIFFERENCES, "mean1 sd1|se1 n1 mean2 sd2|se2 n2"),
    ("paired means", "one", _DIFFERENCES, "mean1 sd1|se1 mean2 sd2|se2 n|n1"),
    ("one mean", "one", _DIFFERENCES, "mean sd|se n"),
    ("correlation", "two", "correlation", "r n"),
    ("estimate with SE", "", "", f"{_ANY} se|variance"),
    ("d or g", "two", "smd", "d|g n1 n2"),
    ("test statistic", "two", "smd", "t|f|p|p_one_sided n1 n2"),
    ("estimate with interval", "", "", f"{_ANY} lower upper"),
    ("paired or one-sample statistic", "one", "smd", "t|f|p|p_one_sided|dz|d|g n|n1"),
    ("judged estimate", "", "", f"{_ANY} plausible_upper"),
)


@dataclass(frozen=True, eq=False)
class _Computed(PassedPrior):
    """A prior that is evaluated from its chain wherever it is needed, never interpolated."""

    function: Callable[[Array], Array]

    @cached_property
    def log_density_at(self) -> Callable[[Array], Array]:
        return self.function

    def _tabulated(self, nodes: Array, log_density: Array, scale: Scale) -> Tabulated:
        return _Trapezoid(nodes, log_density, scale)


class _Trapezoid(Tabulated):
    """Moments by that release's rule. Under a heavy tail they depend on where the nodes end."""

    def __init__(self, nodes: Array, log_density: Array, scale: Scale) -> None:
        super().__init__(*usable(nodes, log_density), scale)
        weights = np.exp(log_density - log_density.max()) * np.gradient(nodes)
        self._weights, self._values = weights[None] / weights.sum(), scale.to_display(nodes)

    @cached_property
    def mean(self) -> Array:
        return self._weights @ self._values

    def central_moment(self, order: int) -> Array:
        return self._weights @ (self._values - self.mean) ** order


def locked_prior(chain: Chain, inflation: float, vague_share: float) -> PassedPrior:
    """Return the prior that was locked at the end of `chain`."""
    passed, model = chain.passed_distribution(inflation), chain.model
    core = core_of(passed, model.reporting)
    vague = Normal(core.mean, max(_LEAST_VAGUE_SD.get(model.measure.name, 0), 5 * core.sd))

    def log_density(effects: Array) -> Array:
        with np.errstate(divide="ignore"):
            return np.log(mixed_density(passed, model.reporting, vague_share, vague, effects))

    effects = core.mean + core.sd * fan()
    return _Computed(effects, log_density(effects), vague, log_density)


def reduced(entry: Mapping[str, Any], measure: str) -> Conversion:
    """Return the likelihood of an entry, as an event holds it."""
    results, correlation = entry["results"], entry["sample_correlation"]
    if len(results) == 1:
        return _result(results[0], measure, entry["exact"])
    if correlation is None:
        arms = _counts if measure in _RATIOS else _means
        result = replace(arms(results, measure), form=f"{len(results)} arms sharing a control")
        return _finished(result, results[0], entry["exact"])
    given = [_result(cells, measure, exact=False) for cells in results]
    if not (parts := [part for part in given if part.informative]):
        return given[0]
    ses, count = [part.normal.se for part in parts], len(parts)
    variance = correlation * sum(ses) ** 2 + (1 - correlation) * sum(se**2 for se in ses)
    mean = sum(part.normal.estimate for part in parts) / count
    judged = ", judged" if any(part.judged for part in parts) else ""
    form = f"{count} results from one sample{judged}"
    return Conversion(Estimate(mean, math.sqrt(variance) / count), form=form)


def _result(cells: Cells, measure: str, exact: bool) -> Conversion:
    source = cells.get("convert_from", measure)
    form = _form(cells, source)
    result = replace(_converted(form, cells, source), form=form)
    if source != measure:
        return _finished(_between_measures(result, source, measure), cells, exact=False)
    n1, n2 = (float(cells.get(name, 0)) for name in ("n1", "n2"))
    if (
        measure in ("smd", "odds-ratio", "risk-ratio")
        and not result.size
        and cells.get("design", "independent") == "independent"
        and 1 <= min(n1, n2) <= max(n1, n2) <= 1e10
    ):
        size = 1 / (1 / n1 + 1 / n2)
        result = replace(result, size=size, implied_se=size**-0.5 if measure == "smd" else None)
    return _finished(result, cells, exact)


def _finished(result: Conversion, cells: Cells, exact: bool) -> Conversion:
    curve = result.curve if exact or not result.informative else None
    if "flip" not in cells:
        return replace(result, curve=curve)
    mirrored = curve and curve._replace(mirrored=True)
    return replace(result, normal=result.normal.mirrored(), curve=mirrored)


def _first(cells: Cells, *names: str) -> str:
    return next((name for name in names if name in cells), "")


def _estimate_field(cells: Cells) -> str:
    if "coefficient" in cells and _first(cells, "se", "variance") and _first(cells, *_PRINTED):
        return "coefficient"
    return _first(cells, *_ESTIMATES)


def _form(cells: Cells, measure: str) -> str:
    unfit = "one" if _first(cells, "n1", "n2") else None
    unfit = "two" if cells.get("design") in ("paired", "one-sample") else unfit
    name = _estimate_field(cells)
    named = (_ANALYSED | _PRINTED).get(name, measure)
    suits = named == measure or (measure == "generic" and name in _ANALYSED)
    if name == "coefficient":
        suits = measure in ("generic", "mean-difference", *_RATIOS)
    fitting = [
        label
        for label, design, measures, needs in _FORMS
        if design != unfit
        and (measure in measures.split() if measures else suits)
        and all(_first(cells, *slot.split("|")) for slot in needs.split())
    ]
    return fitting[0]


def _converted(form: str, cells: Cells, measure: str) -> Conversion:
    match form:
        case "events in two groups":
            return _counts([cells], measure)
        case "means":
            return _means([cells], measure)
        case "d or g" | "test statistic":
            return _statistic(cells)
        case "paired means" | "one mean" | "paired or one-sample statistic":
            return _one_group(cells, measure)
        case "events out of n":
            hits, misses = _split(cells, "")
            a, b = (count + 0.5 * (not hits * misses) for count in (hits, misses))
            normal = Estimate(math.log(a / b), math.sqrt(1 / a + 1 / b))
            return Conversion(normal, curve=Formula("binomial", (hits, hits + misses)))
        case "events over exposure":
            events, exposure = float(cells["events"]), float(cells["exposure"])
            normal = Estimate(math.log((events or 0.5) / exposure), (events or 0.5) ** -0.5)
            return Conversion(normal, curve=Formula("poisson", (events, exposure)))
        case "correlation":
            z = math.atanh(_signed(cells, "r"))
            return Conversion(Estimate(z, (float(cells["n"]) - 3) ** -0.5))
        case "likelihood curve":
            pairs = tuple(map(float, cells["curve"].replace(":", " ").split()))
            normal = Estimate(float(cells["estimate"]), float(cells["se"]))
            return Conversion(normal, curve=Formula("spline", pairs))
    return Conversion(_estimate(form, cells, measure))


def _estimate(form: str, cells: Cells, measure: str) -> Estimate:
    name = _estimate_field(cells)
    if form == "estimate with SE":
        se = float(cells["se"]) if "se" in cells else math.sqrt(float(cells["variance"]))
        return Estimate(_signed(cells, name), se)

    def analysed(field: str) -> float:
        printed = name not in (*_ANALYSED, "coefficient") and measure in _TO_ANALYSIS
        return float(_TO_ANALYSIS[measure](float(cells[field])) if printed else cells[field])

    estimate = analysed(name)
    if form == "judged estimate":
        return Estimate(estimate, (analysed("plausible_upper") - estimate) / 1.959963984540054)
    level = float(cells.get("level", 95))
    z = float(ndtri(0.5 + level * (100 if level < 1 else 1) / 200))
    return Estimate(estimate, (analysed("upper") - analysed("lower")) / (2 * z))


def _signed(cells: Cells, name: str) -> float:
    return -abs(float(cells[name])) if cells.get("direction") == "-" else float(cells[name])


def _split(cells: Cells, group: str) -> tuple[float, float]:
    events, others = float(cells[f"events{group}"]), cells.get(f"nonevents{group}")
    return events, float(others) if others else float(cells[f"n{group}"]) - events


def _counts(arms: Sequence[Cells], measure: str) -> Conversion:
    treated = [_split(arm, "1") for arm in arms]
    table = (*map(sum, zip(*treated, strict=True)), *_split(arms[0], "2"))
    a, b, c, d = (count + 0.5 * (min(table) == 0) for count in table)
    if odds := measure == "odds-ratio":
        normal = Estimate(math.log(a * d / (b * c)), math.sqrt(1 / a + 1 / b + 1 / c + 1 / d))
    else:
        variance = b / (a * (a + b)) + d / (c * (c + d))
        normal = Estimate(math.log(a * (c + d) / (c * (a + b))), math.sqrt(variance))
    risk = (a + c) / (a + b + c + d)
    pooled = (1 / (risk * (1 - risk)) if odds else (1 - risk) / risk) * (1 / (a + b) + 1 / (c + d))
    a, b, c, d = table
    if a + c == 0 or (odds and b + d == 0):
        return Conversion(normal, curve=FLAT)
    curve = Formula("hypergeometric" if odds else "two-binomials", table)
    return Conversion(
        normal, curve=curve, size=(a + b) * (c + d) / sum(table), implied_se=math.sqrt(pooled)
    )


def _hedges(df: float) -> float:
    return math.exp(math.lgamma(df / 2) - math.lgamma((df - 1) / 2)) / math.sqrt(df / 2)


def _sd(cells: Cells, group: str, n: float) -> float:
    sd = cells.get(f"sd{group}")
    return float(sd) if sd else float(cells[f"se{group}"]) * math.sqrt(n)


def _two_groups(g: float, n1: float, n2: float) -> Conversion:
    se = math.sqrt(1 / n1 + 1 / n2 + g**2 / (2 * (n1 + n2)))
    size = n1 * n2 / (n1 + n2)
    return Conversion(Estimate(g, se), size=size, implied_se=size**-0.5)


def _means(arms: Sequence[Cells], measure: str) -> Conversion:
    treated = [(float(arm["mean1"]), _sd(arm, "1", n := float(arm["n1"])), n) for arm in arms]
    n1, n2 = sum(n for *_, n in treated), float(arms[0]["n2"])
    sd2 = _sd(arms[0], "2", n2)
    difference = sum(mean * n for mean, _, n in treated) / n1 - float(arms[0]["mean2"])
    if measure != "smd":
        variance = sum(n * sd**2 for _, sd, n in treated) / n1**2 + sd2**2 / n2
        return Conversion(Estimate(difference, math.sqrt(variance)))
    df = n1 - len(treated) + n2 - 1
    squares = sum((n - 1) * sd**2 for _, sd, n in treated) + (n2 - 1) * sd2**2
    return _two_groups(difference / math.sqrt(squares / df) * _hedges(df), n1, n2)


def _t(cells: Cells, name: str, df: float) -> float:
    if name == "t":
        return _signed(cells, "t")
    value = float(cells[name])
    size = math.sqrt(value) if name == "f" else -float(stdtrit(df, value / (1 + (name == "p"))))
    return size if cells["direction"] == "+" else -size


def _statistic(cells: Cells) -> Conversion:
    n1, n2 = float(cells["n1"]), float(cells["n2"])
    name, df = _first(cells, *(each for each in _STATISTICS if each != "dz")), n1 + n2 - 2
    if name in ("g", "d"):
        d = _signed(cells, name)
    else:
        d = _t(cells, name, float(cells.get("df", df))) * math.sqrt(1 / n1 + 1 / n2)
    return _two_groups(d if name == "g" else d * _hedges(df), n1, n2)


def _one_group(cells: Cells, measure: str) -> Conversion:
    n, paired = float(cells[_first(cells, "n", "n1")]), cells["design"] == "paired"
    name = _first(cells, "mean1", "mean", *_STATISTICS)
    if name in ("mean1", "mean"):
        if name == "mean1" and paired:
            difference = float(cells["mean1"]) - float(cells["mean2"])
            sd1, sd2 = _sd(cells, "1", n), _sd(cells, "2", n)
            sd = math.sqrt(sd1**2 + sd2**2 - 2 * float(cells["r"]) * sd1 * sd2)
        else:
            difference = float(cells["mean"]) - (0 if paired else float(cells["reference"]))
            sd = _sd(cells, "", n)
        if measure != "smd":
            return Conversion(Estimate(difference, sd / math.sqrt(n)))
        dz = difference / sd
    elif name in ("d", "dz", "g"):
        dz = _signed(cells, name) / (_hedges(n - 1) if name == "g" else 1)
    else:
        dz = _t(cells, name, n - 1) / math.sqrt(n)
    spread = 2 * (1 - float(cells["r"])) if paired else 1.0
    g = dz * math.sqrt(spread) * _hedges(n - 1)
    return Conversion(Estimate(g, math.sqrt((spread + g**2 / 2) / n)), size=n / spread)


def _between_measures(result: Conversion, source: str, target: str) -> Conversion:
    noun = {"smd": "standardised difference"}.get(source, source.replace("-", " "))
    result = replace(
        result, form=f"{result.form}, converted from {noun}", size=None, implied_se=None
    )
    if not result.informative:
        return result
    effect, se, logistic_sd = result.normal.estimate, result.normal.se, math.pi / math.sqrt(3)
    if source == "odds-ratio":
        effect, se = effect / logistic_sd, se / logistic_sd
    elif source == "correlation":
        z = min(max(effect, -50), 50)
        effect, se = 2 * math.sinh(z), 2 * math.cosh(z) * se
    if target == "odds-ratio":
        effect, se = effect * logistic_sd, se * logistic_sd
    elif target == "correlation":
        effect, se = math.asinh(effect / 2), se / math.hypot(effect, 2)
    return replace(result, normal=Estimate(effect, se))
