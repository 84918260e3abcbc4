"""Replaying chains, their what-ifs, and adding studies."""

import tracemalloc
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from benchmarks.bench import ODDS, RANDOM_ODDS, RANDOM_SMD, SMD, Bench
from benchmarks.inputs import RNG, as_table, estimates, in_r, sparse_counts
from benchmarks.timing import Feature, Times, report, seconds, seconds_in_r
from ppcore import Model, Study, replay
from ppcore.distributions.families import Normal
from ppcore.draws.diagnostics import diagnose
from ppcore.draws.files import DrawFiles
from ppcore.draws.study import study_from_draws
from ppcore.reported.entries import Entry
from ppcore.tables.studies import read_studies
from tests import live

_SLIDERS = ("Inflation, at every link", "Scale of the τ prior", "Its weight")
_PREFIXES = 12


def studies_of(entries: list[Entry], model: Model = SMD) -> list[Study]:
    return [entry.study(model.measure) for entry in entries]


def in_full(model: Model, studies: list[Study]) -> object:
    chain = replay(model, studies)
    return chain.links, chain.next_prior, chain.bayes_factors, chain.shares, chain.shrinkage


def replayed(
    bench: Bench,
    entries: list[Entry],
    model: Model,
    repeats: int,
    job: Callable[[Model, list[Study]], object] = in_full,
) -> Times:
    table = bench.file(as_table(entries))
    options = ("--measure", model.measure.name, "--rule", model.rule.name, "--json")
    return Times(
        seconds(partial(job, model, studies_of(entries, model)), repeats),
        bench.command("chain", table, *options),
        bench.load("chain?", bench.question(entries, model)),
    )


def _after_each(entries: list[Entry], fit: str) -> float:
    """Estimate R's time to `fit` the first `k` studies for every k, from evenly spaced ones."""
    job = f"for (k in round(seq(3, {len(entries)}, length.out = {_PREFIXES}))) try({fit}, TRUE)"
    return seconds_in_r(f"{in_r(entries)}; library(lme4)", job, 1) * len(entries) / _PREFIXES


def of_estimates(bench: Bench, size: int) -> Times:
    entries = estimates(size)
    setup = f"{in_r(entries)}; fit <- rma(estimate, sei = se)"
    peer = seconds_in_r(setup, "cumul(fit)", 3 if size < 100 else 1)
    return replayed(bench, entries, RANDOM_SMD, 7)._replace(peers={"metafor's `cumul`": peer})


def of_counts(bench: Bench, size: int) -> Times:
    entries = sparse_counts(size)
    fit = (
        "rma.glmm(measure = 'OR', ai = events1, n1i = n1, ci = events2, n2i = n2, subset = 1:k, "
        "model = 'CM.AL')"
    )
    peer = _after_each(entries, fit)

    def averages() -> object:
        chain = replay(RANDOM_ODDS, studies_of(entries, ODDS))
        return chain.effects, chain.taus

    page = bench.load("chain?", bench.question(entries, RANDOM_ODDS))
    return Times(seconds(averages, 1), page=page, peers={"`rma.glmm` after each study": peer})


def of_counts_in_full(bench: Bench, size: int) -> Times:
    times = replayed(bench, sparse_counts(size), RANDOM_ODDS, 1)
    return times._replace(page=bench.click("Show the numbers"))


def slid(bench: Bench, entries: list[Entry], model: Model) -> Times:
    question, slowest = bench.question(entries, model), 0.0
    for label in _SLIDERS:
        bench.load("chain?", question)
        slowest = max(slowest, bench.slider(label))

    def what_if() -> object:
        chain = replay(
            replace(model, tau_prior=model.tau_prior.scaled(RNG.uniform(0.5, 2))), question.evidence
        )
        return chain.effects, chain.next_prior, chain.link(-1)

    return Times(seconds(what_if), page=slowest)


def sliders(bench: Bench, size: int) -> Times:
    return slid(bench, estimates(size), RANDOM_SMD)


def count_sliders(bench: Bench, size: int) -> Times:
    return slid(bench, sparse_counts(size), RANDOM_ODDS)


def add_table(bench: Bench, size: int) -> Times:
    table, ids = (
        bench.file(as_table(sparse_counts(size))),
        [bench.question(0, ODDS) for _ in range(3)],
    )
    library = seconds(
        lambda: bench.store.add_studies(ids[0].id, read_studies(table.read_bytes(), ODDS.measure)),
        1,
    )
    bench.load("add_study?", ids[2])
    bench.click("A table of studies")
    return Times(library, bench.command("add", ids[1].id, table, stored=True), bench.upload(table))


def add_draws(bench: Bench, size: int) -> Times:
    data = "\n".join(["effect", *map(str, RNG.normal(0.3, 0.1, size))]).encode()

    def reduce() -> object:
        draws = DrawFiles([data]).draws("effect")
        return study_from_draws(draws, diagnose(draws), Normal(0, 1), SMD.measure, False)

    bench.load("add_study?", bench.question(12))
    bench.click("Posterior draws")
    page = bench.upload(bench.file(data))
    prior = {"Which prior on the standardised difference produced these draws?": "normal(0, 1)"}
    return Times(seconds(reduce), page=page + bench.after(lambda: live.fill(bench.page, prior)))


FEATURES = (
    Feature("Random effects on estimates, with every link", 60, "studies", of_estimates),
    Feature("Random effects on exact counts", 60, "studies", of_counts),
    Feature("The same, with every link's own effect", 60, "studies", of_counts_in_full),
    Feature("Its slowest slider, on estimates", 60, "studies", sliders),
    Feature("Its slowest slider, on exact counts", 60, "studies", count_sliders),
    Feature("Adding a table of counts", 200, "rows", add_table),
    Feature("Adding posterior draws", 4000, "draws", add_draws),
)


def longest() -> None:
    for count in (1000, 10_000):
        job = partial(in_full, RANDOM_SMD, studies_of(estimates(count)))
        tracemalloc.start()
        job()
        peak = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        report(
            f"Library: random effects on {count:,} estimates ({peak:.0f} MB)",
            seconds(job),
            "linear, 500 MB",
        )
