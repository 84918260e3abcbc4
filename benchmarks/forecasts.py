"""Score the rules as forecasts: `uv run python -m benchmarks.forecasts [NAME ...]`.

A name is one of `TESTS`. The corpora belong to their authors, and are read from ../shared/data.
Counts have the classical normal likelihood, so that every score is the density of one estimate.
The figures in brackets are from the trial computation behind the rule's design. Its simulation's
SEs and τ are not recorded, so those three rows agree only in kind.
The exit status is 1 if the robust rule misses a target.
"""

import csv
import math
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ppcore import Estimate, Model, Study, replay
from ppcore.distributions.summaries import Summary
from ppcore.examples import BCG, MAGNESIUM
from ppcore.measures import measure_named
from ppcore.models.rules import RULES
from ppcore.reported.entries import Entry

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
LEAST_LOG_SCORE, MOST_RMS_ERROR = -0.80, 0.185
SIMULATED = 1000

_COUNTS = ("events1", "n1", "events2", "n2")


class Row(NamedTuple):
    """One test. `designed` is the trial computation's figure for robust, then random effects."""

    test: str
    figures: dict[str, str]
    designed: tuple[str, str] = ("", "")
    met: bool = True


def _models(measure: str) -> dict[str, Model]:
    suited = (name for name, rule in RULES.items() if rule.suits(measure_named(measure)))
    return {name: Model.of(measure, rule=name) for name in suited}


def _corpus(name: str, study: Callable[[dict[str, str]], Study]) -> list[list[Study]]:
    with (DATA / name).open(encoding="utf-8", newline="") as file:
        groups = groupby(csv.DictReader(file), lambda row: row["literature"])
        return [list(map(study, rows)) for _, rows in groups]


def _estimate(row: dict[str, str]) -> Study:
    """Only the total size is given, so the groups are taken as equal."""
    size = row.get("participants")
    return Study(
        row["literature"],
        Estimate(float(row["estimate"]), float(row["se"])),
        publication=row.get("publication", "published"),
        implied_se=2 / math.sqrt(float(size)) if size else None,
    )


def _table(row: dict[str, str]) -> Study:
    entry = Entry(row["literature"], ({name: row[name] for name in _COUNTS},), exact=False)
    return entry.study(measure_named("odds-ratio"))


def _effect(model: Model, studies: Iterable[Study]) -> Summary:
    effect = replay(model, studies).effect
    assert effect is not None
    return effect


def _log_scores(model: Model, studies: list[Study]) -> list[float]:
    chain = replay(model, studies)
    return list(chain.predictions(chain.counted).log_score)


def _scored(
    test: str, measure: str, corpus: list[list[Study]], designed: tuple[str, str], least: float
) -> Iterator[Row]:
    scores = {
        name: [_log_scores(model, studies) for studies in corpus]
        for name, model in _models(measure).items()
    }
    every = {name: np.concatenate(each).mean() for name, each in scores.items()}
    later = {name: np.concatenate([s[1:] for s in each]).mean() for name, each in scores.items()}
    yield Row(
        f"{len(corpus)} {test}: mean log score",
        {name: f"{score:.3f}" for name, score in every.items()},
        designed,
        bool(every["robust"] >= least),
    )
    yield Row("The same, without first links", {n: f"{score:.3f}" for n, score in later.items()})


def cochrane_g() -> Iterator[Row]:
    corpus = _corpus("cochrane-smd.csv", _estimate)
    return _scored("Cochrane reviews in g", "smd", corpus, ("-0.79", "-0.99"), LEAST_LOG_SCORE)


def cochrane_odds() -> Iterator[Row]:
    corpus, test = _corpus("cochrane-counts.csv", _table), "Cochrane reviews in log odds"
    return _scored(test, "odds-ratio", corpus, ("-1.32", "-1.46"), -math.inf)


def _rms(errors: Sequence[float]) -> float:
    return math.sqrt(np.mean(np.square(errors)))


def replications() -> Iterator[Row]:
    corpus = _corpus("replications.csv", _estimate)
    errors = {
        name: _rms([_effect(model, s[:-1]).mean - s[-1].likelihood.estimate for s in corpus])
        for name, model in _models("smd").items()
    }
    yield Row(
        f"{len(corpus)} literatures against their replication: RMS error in g",
        {name: f"{error:.3f}" for name, error in errors.items()},
        ("0.18", "0.34"),
        errors["robust"] <= MOST_RMS_ERROR,
    )


def _ratios(
    test: str, measure: str, entries: Sequence[Entry], designed: tuple[str, str]
) -> Iterator[Row]:
    for exact in (False, True):
        studies = [replace(e, exact=exact).study(measure_named(measure)) for e in entries]
        figures = {
            name: "{:.2f} [{:.2f}, {:.2f}]".format(
                *model.display.to_display(np.array(_effect(model, studies)[2:]))
            )
            for name, model in _models(measure).items()
        }
        yield Row("The same, exact likelihoods", figures) if exact else Row(test, figures, designed)


def magnesium() -> Iterator[Row]:
    designed = "0.77 [0.40, 0.99]", "0.44 [0.26, 0.65]"
    test = "Magnesium before ISIS-4: odds ratio"
    return _ratios(test, MAGNESIUM.measure, MAGNESIUM.entries[:-1], designed)


def bcg() -> Iterator[Row]:
    designed = "0.56 [0.38, 0.85]", "0.49 [0.33, 0.71]"
    return _ratios("BCG: risk ratio", BCG.measure, BCG.entries, designed)


def _literature(mu: float, hidden: float, rng: np.random.Generator) -> list[Study]:
    """Simulate ten studies with τ = 0.1. A share of those not significantly positive is hidden."""
    studies: list[Study] = []
    while len(studies) < 10:
        se = rng.uniform(0.1, 0.4)
        estimate = rng.normal(mu, math.hypot(0.1, se))
        if estimate > 1.96 * se or rng.random() >= hidden:
            studies.append(Study("", Estimate(estimate, se)))
    return studies


def _simulated(mu: float, hidden: float, figure: Callable[[list[Summary]], str]) -> dict[str, str]:
    rng = np.random.default_rng(1)
    corpus = [_literature(mu, hidden, rng) for _ in range(SIMULATED)]
    return {
        name: figure([_effect(model, studies) for studies in corpus])
        for name, model in _models("smd").items()
    }


def _coverage(mu: float, effects: list[Summary]) -> str:
    return f"{np.mean([each.lower <= mu <= each.upper for each in effects]):.0%}"


def _price(mu: float, effects: list[Summary]) -> str:
    width = np.mean([each.upper - each.lower for each in effects])
    return f"{_rms([each.mean - mu for each in effects]):.3f}; {width:.2f}"


def simulated() -> Iterator[Row]:
    for mu, designed in ((0.3, ("98%", "78%")), (0, ("82%", "68%"))):
        test = f"10 studies, μ = {mu}, nine in ten null results hidden: intervals that hold μ"
        yield Row(test, _simulated(mu, 0.9, partial(_coverage, mu)), designed)
    test = "10 studies, μ = 0.5, nothing hidden: RMS error; interval width"
    yield Row(test, _simulated(0.5, 0, partial(_price, 0.5)), ("0.095; 0.43", "0.058; 0.30"))


TESTS = (cochrane_g, cochrane_odds, replications, magnesium, bcg, simulated)


def main(names: list[str]) -> bool:
    """Print each rule's figures, with the design's in brackets. Say if every target is met."""
    if unknown := set(names) - {test.__name__ for test in TESTS}:
        sys.exit(f"'{unknown.pop()}' is not one of: {', '.join(t.__name__ for t in TESTS)}.")
    rules, met = list(_models("smd")), True
    print(f"| Test | {' | '.join(rules)} |\n|---|{'--:|' * len(rules)}")
    for test in TESTS:
        if names and test.__name__ not in names:
            continue
        try:
            for row in test():
                designed = dict(zip(("robust", "random-effects"), row.designed, strict=True))
                cells = [
                    row.figures.get(rule, "–")
                    + (f" ({designed[rule]})" if designed.get(rule) else "")
                    for rule in rules
                ]
                label = row.test if row.met else f"{row.test}, **target missed**"
                print(f"| {label} | {' | '.join(cells)} |".replace(" -", " −").replace("(-", "(−"))
                met &= row.met
        except FileNotFoundError as error:
            print(f"Skipped {test.__name__}: {error.filename} is missing.", file=sys.stderr)
    return met


if __name__ == "__main__":
    sys.exit(0 if main(sys.argv[1:]) else 1)
