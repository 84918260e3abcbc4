"""Chains with clusters and three slopes."""

import statistics
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks.bench import ODDS, RANDOM_SMD, SMD, Bench
from benchmarks.inputs import RNG, in_r, sparse_counts, vector
from benchmarks.timing import Feature, Times, seconds, seconds_in_r
from ppcore import Model, Study, replay
from ppcore.reported.entries import Entry
from tests import live

_MODERATORS = ("dose", "age", "year")
_SLOPES = (0.3, -0.2, 0.0)
_CLUSTER_SIZE = 5
_PREFIXES = 6


def _characteristics(count: int) -> list[dict[str, str]]:
    return [
        {name: f"{RNG.uniform(-0.5, 0.5):.3f}" for name in _MODERATORS} | {"cluster": str(cluster)}
        for cluster in RNG.integers(count // _CLUSTER_SIZE, size=count)
    ]


def _estimates(count: int) -> list[Entry]:
    shared, entries = RNG.normal(0.3, 0.15, count), []
    for number, known in enumerate(_characteristics(count), 1):
        moved = np.dot(_SLOPES, [float(known[name]) for name in _MODERATORS])
        se = RNG.uniform(0.08, 0.5)
        value = RNG.normal(shared[int(known["cluster"])] + moved, np.hypot(se, 0.15))
        result = {"estimate": f"{value:.4f}", "se": f"{se:.4f}"}
        entries.append(Entry(f"Study {number}", (result,), characteristics=known))
    return entries


def _counts(count: int) -> list[Entry]:
    pairs = zip(sparse_counts(count), _characteristics(count), strict=True)
    return [replace(entry, characteristics=known) for entry, known in pairs]


def _moderated(model: Model, entries: list[Entry]) -> tuple[Model, list[Study]]:
    studies = [entry.study(model.measure) for entry in entries]
    return model.with_moderators(_MODERATORS, studies), studies


def _links(model: Model, studies: list[Study]) -> object:
    return replay(model, studies).links


def _with_every_link(model: Model, made: Callable[[int], list[Entry]], size: int) -> float:
    return seconds(partial(_links, *_moderated(model, made(size))), 3 if size < 500 else 1)


def _metafor_after_each(entries: list[Entry]) -> float:
    """Estimate the time to fit the first `k` studies for every k, from evenly spaced ones."""
    columns = (
        f"{name} <- {vector([entry.characteristics[name] for entry in entries])}"
        for name in (*_MODERATORS, "cluster")
    )
    fit = (
        f"rma.mv(estimate, se^2, mods = ~ {' + '.join(_MODERATORS)}, random = ~ 1 | cluster/study, "
        f"subset = 1:k, sparse = k > 200)"
    )
    setup = "\n".join([in_r(entries), *columns, "study <- seq_along(se)", f"k <- 20; try({fit})"])
    middles = np.round((np.arange(_PREFIXES) + 0.5) / _PREFIXES * len(entries))
    job = f"for (k in {vector(middles)}) try({fit}, TRUE)"
    return seconds_in_r(setup, job, 1) * len(entries) / _PREFIXES


def structured_estimates(_: object, size: int) -> Times:
    peers = {"`rma.mv` after each study": _metafor_after_each(_estimates(size))}
    return Times(_with_every_link(RANDOM_SMD, _estimates, size), peers=peers)


def structured_robust(_: object, size: int) -> Times:
    return Times(_with_every_link(SMD, _estimates, size))


def structured_robust_counts(_: object, size: int) -> Times:
    return Times(_with_every_link(ODDS, _counts, size))


def _described_anew(bench: Bench, model: Model, size: int) -> Times:
    """Time what depends on the next study, once the chain has been shown."""
    model, studies = _moderated(model, entries := _estimates(size))
    _links(model, studies)

    def what_if() -> object:
        chain = replay(model.describing(_characteristics(size)[0]), studies)
        return chain.effect, chain.next_prior

    library = seconds(what_if, 5, warm=True)
    bench.load("next_study?", bench.question(entries, model))
    typed = (partial(live.fill, bench.page, {"dose": dose}) for dose in (0.1, 0.2, 0.3))
    return Times(library, page=statistics.median(map(bench.after, typed)))


def description(bench: Bench, size: int) -> Times:
    return _described_anew(bench, RANDOM_SMD, size)


def robust_description(bench: Bench, size: int) -> Times:
    return _described_anew(bench, SMD, size)


FEATURES = (
    Feature(
        "Random effects, clusters and three slopes, every link",
        100,
        "studies",
        structured_estimates,
    ),
    Feature("The same, robust", 100, "studies", structured_robust),
    Feature("The same, robust on exact counts", 100, "studies", structured_robust_counts),
    Feature("Describing the next study, random effects", 100, "studies", description),
    Feature("The same, robust", 100, "studies", robust_description),
)
