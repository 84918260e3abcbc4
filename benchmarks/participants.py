"""Reducing participant data to a likelihood, beside JAGS, glmer and PyMC."""

import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.bench import ODDS, SMD, Bench
from benchmarks.inputs import RNG, vector
from benchmarks.timing import Feature, Times, seconds, seconds_in_r
from db import changes
from ppcore import Model
from ppcore.participants.entries import analyse_all
from ppcore.participants.files import read_dataset
from ppcore.participants.prepare import prepare
from ppcore.participants.recipe import Factor, Recipe

_JAGS = """library(rjags); code <- "model {
  for (j in 1:4) { beta[j] ~ dnorm(0, 0.01) }
  sd ~ dnorm(0, 0.25) T(0, )
  for (i in 1:length(y)) {
    u[i] ~ dnorm(0, 1 / sd^2)
    logit(p[i]) <- beta[1] + beta[2] * a[i] + beta[3] * b[i] + beta[4] * a[i] * b[i] + u[i]
    y[i] ~ dbin(p[i], 25)
  } }" """
_SAMPLE = """m <- jags.model(textConnection(code), list(a = a, b = b, y = y), n.chains = 3)
coda.samples(m, 'beta', 2000, progress.bar = 'none')"""


def _times(bench: Bench, table: pd.DataFrame, recipe: Recipe, options: str, model: Model) -> Times:
    """The library starts from rows in memory, as the peers do. The others start from the file."""
    data, saving = table.to_csv(index=False).encode(), [changes.save_recipe(recipe)]
    studies = prepare(read_dataset([("data", data)]), recipe).studies
    file, measure = bench.file(data), model.measure
    bench.load("add_study?", bench.store.change(bench.question(0, model), saving, "timed"))
    bench.click("Participant data")
    return Times(
        seconds(partial(analyse_all, studies, measure), 21 if len(table) < 1000 else 1),
        bench.command("chain", file, "--measure", measure.name, "--outcome", "y", *options.split()),
        bench.upload(file),
    )


def _in_r(table: pd.DataFrame) -> str:
    return "\n".join(f"{name} <- {vector(table[name])}" for name in table)


def papers_design(bench: Bench, size: int) -> Times:
    a, b = np.arange(size) % 2, 2 * np.arange(size) // size
    y = RNG.binomial(25, expit(a * b + RNG.normal(0, 0.5, size)))
    table = pd.DataFrame({"id": range(size), "a": a, "b": b, "y": y, "n": 25})
    recipe = Recipe(
        ("y",), "binomial", (Factor("a", "0"), Factor("b", "0")), participant="id", size="n"
    )
    glmer = "glmer(cbind(y, 25 - y) ~ a * b + (1 | id), family = binomial)"
    peers = {
        "`glmer`": seconds_in_r(f"{_in_r(table)}; library(lme4)", glmer, 5),
        "JAGS": seconds_in_r(f"{_in_r(table)}; {_JAGS}", _SAMPLE, 1),
        "PyMC": _pymc_seconds(a, b, y),
    }
    return _times(bench, table, recipe, "--family binomial --effect a:b --trials n", ODDS)._replace(
        peers=peers
    )


def trials(bench: Bench, size: int) -> Times:
    person, a = np.divmod(np.arange(size), 250)
    own, a = RNG.normal(0, [0.8, 0.4], (person.max() + 1, 2))[person], a % 2
    hits = RNG.random(size) < expit(0.3 * a + own[:, 0] + own[:, 1] * (a - 0.5))
    table = pd.DataFrame({"id": person, "a": a, "y": hits.astype(int)})
    recipe = Recipe(("y",), "binomial", (Factor("a", "0"),), participant="id")
    totals = table.groupby(["id", "a"], as_index=False).sum()
    glmer = "glmer(cbind(y, 125 - y) ~ a + (1 + I(a - 0.5) || id), family = binomial)"
    setup, profiled = f"{_in_r(totals)}; library(lme4)", f"confint({glmer}, 'a')"
    peers = {
        "`glmer` with its profile interval": seconds_in_r(setup, profiled, 1),
        "`glmer` alone": seconds_in_r(setup, glmer),
    }
    return _times(bench, table, recipe, "--family binomial --effect a", ODDS)._replace(peers=peers)


def sites(bench: Bench, size: int) -> Times:
    rows = np.arange(120 * size)
    table = pd.DataFrame(
        {"site": rows // 120, "a": rows % 2, "y": RNG.normal(5, 2, len(rows)).round(2)}
    )
    recipe = Recipe(("y",), effect=(Factor("a", "0"),), independent=True, by="site")
    return _times(bench, table, recipe, "--effect a --by site", SMD)


def crossed(bench: Bench, size: int) -> Times:
    person, item = np.divmod(np.arange(size), 20)
    log_odds = RNG.normal(0, 0.8, size // 20)[person] + RNG.normal(0, 0.8, 20)[item]
    table = pd.DataFrame(
        {"id": person, "item": item, "a": person % 2, "y": (RNG.logistic(log_odds) > 0).astype(int)}
    )
    recipe = Recipe(("y",), "binomial", (Factor("a", "0"),), participant="id", item="item")
    glmer = "glmer(y ~ a + (1 | id) + (1 + I(a - 0.5) || item), family = binomial)"
    peers = {"`glmer` alone": seconds_in_r(f"{_in_r(table)}; library(lme4)", glmer)}
    options = "--family binomial --effect a --group id item"
    return _times(bench, table, recipe, options, ODDS)._replace(peers=peers)


FEATURES = (
    Feature("One study of the paper's design", 80, "people", papers_design),
    Feature("Trials with varying slopes", 25_000, "rows", trials),
    Feature("Sites of 120 people", 38, "sites", sites),
    Feature("People crossed with items", 400, "rows", crossed),
)


def _pymc_seconds(a: object, b: object, y: object) -> float:
    """Run in a process of its own, and time the second fit, when the code is compiled."""
    script = f"""
import time, numpy as np, pymc as pm
a, b, y = (np.array(each) for each in {[np.asarray(each).tolist() for each in (a, b, y)]})
with pm.Model():
    beta = pm.Normal("beta", 0, 10, shape=4)
    u = pm.Normal("u", shape=len(y)) * pm.HalfNormal("sd", 2)
    pm.Binomial("y", 25, logit_p=np.c_[a * 0 + 1, a, b, a * b] @ beta + u, observed=y)
    for _ in range(2):
        start = time.perf_counter()
        pm.sample(2000, chains=3, cores=1, progressbar=False)
print(time.perf_counter() - start)"""
    done = subprocess.run(
        [sys.executable, "-c", script], check=True, capture_output=True, text=True
    )
    return float(done.stdout.split()[-1])
