"""Reducing participant data to a likelihood, beside JAGS, glmer and PyMC."""

import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.timing import RNG, report, seconds, seconds_in_r, vector
from ppcore.measures import MEASURES
from ppcore.participants.analysis import analyse
from ppcore.participants.files import read_dataset
from ppcore.participants.prepare import prepare
from ppcore.participants.recipe import Factor, Recipe

_JAGS = """library(rjags); code <- "model {
  for (j in 1:4) { beta[j] ~ dnorm(0, 0.01) }
  sd ~ dnorm(0, 0.25) T(0, )
  for (i in 1:80) {
    u[i] ~ dnorm(0, 1 / sd^2)
    logit(p[i]) <- beta[1] + beta[2] * a[i] + beta[3] * b[i] + beta[4] * a[i] * b[i] + u[i]
    y[i] ~ dbin(p[i], 25)
  } }" """
_PEAK = (
    "import resource, sys, cli; cli.main(sys.argv[1:]); "
    "print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1000)"
)


def run() -> None:
    a, b = np.arange(80) % 2, np.arange(80) // 40
    y = RNG.binomial(25, expit(a * b + RNG.normal(0, 0.5, 80)))
    file = pd.DataFrame({"a": a, "b": b, "y": y, "n": 25}).to_csv(index=False).encode()
    recipe = Recipe(("y",), "binomial", (Factor("a"), Factor("b")), size="n")
    (rows,) = prepare(read_dataset([("study", file)]), recipe).studies.values()
    ours = seconds(partial(analyse, rows, MEASURES["generic"]), 21)
    data = f"a <- {vector(a)}; b <- {vector(b)}; y <- {vector(y)}; id <- factor(1:80)"
    jags = (
        "m <- jags.model(textConnection(code), list(a = a, b = b, y = y), n.chains = 3, quiet = "
        "TRUE);"
        "coda.samples(m, 'beta', 2000, progress.bar = 'none')"
    )
    glmer = "glmer(cbind(y, 25 - y) ~ a * b + (1 | id), family = binomial)"
    job = "Library: reduce one study of the paper's design"
    report(job, ours, "100×", ("JAGS, 3 × 2,000 draws", seconds_in_r(f"{data}; {_JAGS}", jags)))
    report(job, ours, "10×", ("`glmer`", seconds_in_r(f"{data}; library(lme4)", glmer, 9)))
    report(job, ours, "100×", ("PyMC, 3 × 2,000 draws, warm", _pymc_seconds(a, b, y)))

    sites = pd.DataFrame(
        {
            "site": np.arange(4600) % 38,
            "a": RNG.integers(0, 2, 4600),
            "y": RNG.integers(1, 11, 4600),
        }
    )
    _command("38 sites of 120 people", sites, "--measure smd --effect a --by site", "3 s")
    person, a = np.repeat(np.arange(700), 358), np.arange(700 * 358) % 2
    own = RNG.normal(0, [0.8, 0.4], (700, 2))[person]
    hits = RNG.random(len(a)) < expit(0.3 * a + own[:, 0] + own[:, 1] * (a - 0.5))
    trials = pd.DataFrame(
        {"id": person, "a": a, "x": RNG.normal(size=len(a)).round(4), "y": hits * 1}
    )
    options = "--measure odds-ratio --family binomial --effect a"
    _command("250,000 trials, 700 people, varying slopes", trials, options, "10 s, 1 GB")
    _command(
        "the same with a trial-by-trial covariate", trials, f"{options} --covariate x", "10 s, 1 GB"
    )


def _command(name: str, table: pd.DataFrame, options: str, target: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(file := Path(folder) / "data.csv", index=False)
        command = [
            sys.executable,
            "-c",
            _PEAK,
            "chain",
            str(file),
            "--outcome",
            "y",
            *options.split(),
        ]
        start = time.perf_counter()
        peak = subprocess.run(command, check=True, capture_output=True, text=True).stdout.split()[
            -1
        ]
        report(f"Command: {name} ({peak} MB)", time.perf_counter() - start, target)


def _pymc_seconds(a: object, b: object, y: object) -> float:
    """Run in a process of its own, and time the second fit, when the code is compiled."""
    script = f"""
import time, numpy as np, pymc as pm
a, b, y = (np.array(each) for each in {[np.asarray(each).tolist() for each in (a, b, y)]})
with pm.Model():
    beta = pm.Normal("beta", 0, 10, shape=4)
    u = pm.Normal("u", shape=80) * pm.HalfNormal("sd", 2)
    pm.Binomial("y", 25, logit_p=np.c_[a * 0 + 1, a, b, a * b] @ beta + u, observed=y)
    for _ in range(2):
        start = time.perf_counter()
        pm.sample(2000, chains=3, cores=1, progressbar=False)
print(time.perf_counter() - start)"""
    done = subprocess.run(
        [sys.executable, "-c", script], check=True, capture_output=True, text=True
    )
    return float(done.stdout.split()[-1])
