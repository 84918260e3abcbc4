"""Replaying and importing chains, through the library and the command."""

import subprocess
import sys
import tempfile
import tracemalloc
from functools import partial
from pathlib import Path

from benchmarks.timing import (
    as_table,
    estimates,
    report,
    seconds,
    seconds_in_r,
    sparse_counts,
    vector,
)
from db.changes import Settings
from db.connection import Database
from db.store import Store
from ppcore import Model, Study, replay
from ppcore.tables.studies import read_studies

SMD, ODDS = Model.of("smd"), Model.of("odds-ratio")


def in_full(model: Model, studies: list[Study]) -> object:
    chain = replay(model, studies)
    return chain.links, chain.next_prior, chain.bayes_factors, chain.shares, chain.shrinkage


def run() -> None:
    for count, target in ((60, "10×"), (300, "100×")):
        studies = [entry.study(SMD.measure) for entry in estimates(count)]
        values = [
            vector([getattr(s.likelihood, name) for s in studies]) for name in ("estimate", "se")
        ]
        setup = "library(metafor); fit <- rma({}, sei = {})".format(*values)
        peer = "metafor's `cumul`", seconds_in_r(setup, "cumul(fit)")
        report(
            f"Library: full replay, {count} studies",
            seconds(partial(in_full, SMD, studies)),
            target,
            peer,
        )
    for count in (1000, 10_000):
        job = partial(in_full, SMD, [entry.study(SMD.measure) for entry in estimates(count)])
        tracemalloc.start()
        job()
        peak = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        report(
            f"Library: full replay, {count:,} studies ({peak:.0f} MB)",
            seconds(job, 3),
            "linear, 500 MB",
        )
    for count in (60, 600):
        studies = [entry.study(ODDS.measure) for entry in sparse_counts(count)]
        report(
            f"Library: full replay, {count} exact count likelihoods",
            seconds(partial(in_full, ODDS, studies), 1),
        )
    with tempfile.TemporaryDirectory() as folder:
        store = Store(Database(f"sqlite:///{folder}/record.db"), "benchmark")
        for model, table in (
            (SMD, as_table(estimates(2000))),
            (ODDS, as_table(sparse_counts(2000))),
        ):
            job = partial(_import, store, model, table)
            report(
                f"Library: read and store 2,000 rows, {model.measure.name}", seconds(job, 1), "2 s"
            )
        for count in (60, 10_000):
            (file := Path(folder) / "studies.csv").write_bytes(as_table(estimates(count)))
            command = [sys.executable, "cli.py", "chain", str(file), "--measure", "smd", "--json"]
            job = partial(subprocess.run, command, check=True, capture_output=True)
            report(f"Command: `ppass chain --json`, {count:,} studies", seconds(job, 3))


def _import(store: Store, model: Model, table: bytes) -> object:
    question = store.register(Settings("Imported", model))
    return store.add_studies(question.id, read_studies(table, model.measure))
