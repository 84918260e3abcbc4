"""The robust rule's speed, beside the same model in JAGS and metafor's `cumul`."""

import subprocess
import sys
import tempfile
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.bench import ODDS, SMD, Bench
from benchmarks.chains import replayed, slid, studies_of
from benchmarks.inputs import as_table, estimates, in_r, sparse_counts
from benchmarks.timing import Feature, Times, report, seconds
from ppcore import Model, Study, replay
from ppcore.models.limits import MAX_STUDIES_ON_GRID
from ppcore.reported.entries import Entry

EFFECTIVE_DRAWS = 1000

_TIMED_LINKS, _DRAWS = 3, 1000

# Study effects are integrated out, which mixes better. Each `zero` adds a study's log density.
JAGS_MODEL = """model {
  typical ~ dbern(0.75); bias ~ dcat(shares); positive ~ dbern(phi(mu / 0.05))
  mu ~ dunif(-10, 10); log_tau ~ dunif(-12, 4); tau <- exp(log_tau)
  beta ~ dnorm(0, 1 / 1.44) T(0, )
  prior <- ifelse(typical,
    dt(mu, 0, 16, 3) * dnorm(log_tau, log(0.55 * sqrt(mu^2 + 0.15^2)), 1 / 0.65^2),
    dnorm(mu, 0, 1 / 1.5^2) * 2 * dnorm(tau, 0, 16) * tau)
  zero_prior ~ dpois(10 - log(prior + 1e-300))
  d <- 2 * positive - 1; wide <- 0.15 * typical; slope <- equals(bias, 2) * d * beta
  w1 <- weak[bias]; w2 <- contrary[bias]
  for (i in 1:length(y)) {
    usual[i] <- sqrt(se[i]^2 + tau^2); outlying[i] <- sqrt(se[i]^2 + (3.5 * tau)^2)
    gap[i] <- y[i] - mu - slope * se[i]; margin[i] <- d * mu - 1.96 * se[i]
    density[i] <- (1 - wide) * dnorm(gap[i], 0, usual[i]^-2)
      + wide * dnorm(gap[i], 0, outlying[i]^-2)
    significant[i] <- (1 - wide) * phi(margin[i] / usual[i]) + wide * phi(margin[i] / outlying[i])
    favoured[i] <- (1 - wide) * phi(d * mu / usual[i]) + wide * phi(d * mu / outlying[i])
    appearing[i] <- w2 + (w1 - w2) * favoured[i] + (1 - w1) * significant[i]
    chance[i] <- ifelse(d * y[i] > 1.96 * se[i], 1, ifelse(d * y[i] > 0, w1, w2))
    zero[i] ~ dpois(20 - log(density[i] * chance[i] / appearing[i] + 1e-300))
  } }"""
JAGS_START = """library(rjags); started <- function(k) {
  data <- list(y = estimate[1:k], se = se[1:k], zero = rep(0, k), zero_prior = 0,
    shares = c(0.75, 0.15, rep(0.025, 4)), weak = c(1, 1, 0.7, 0.4, 0.15, 0.04),
    contrary = c(1, 1, 0.4, 0.15, 0.04, 0.01))
  start <- list(mu = mean(data$y), log_tau = -1.5, positive = +(mean(data$y) > 0))
  jags.model(textConnection(code), data, start, n.adapt = 200, quiet = TRUE) }"""


def _run_r(script: str) -> str:
    quiet = f"suppressMessages(suppressWarnings({{{script}}}))"
    done = subprocess.run(["Rscript", "-"], input=quiet, text=True, capture_output=True, check=True)
    return done.stdout


def _jags_seconds(entries: list[Entry]) -> float:
    """Estimate the time to fit every link to `EFFECTIVE_DRAWS` of μ, from evenly spaced links."""
    lengths = np.ceil((np.arange(_TIMED_LINKS) + 0.5) * len(entries) / _TIMED_LINKS)
    timed = f"""for (k in c({", ".join(map(str, lengths))})) {{
      start <- system.time(model <- started(k))[['elapsed']]
      run <- system.time(draws <- coda.samples(model, 'mu', {_DRAWS}, progress.bar = 'none'))
      cat(start + run[['elapsed']] * {EFFECTIVE_DRAWS} / effectiveSize(draws), '') }}"""
    times = _run_r(f"{in_r(entries)}\ncode <- '{JAGS_MODEL}'\n{JAGS_START}\n{timed}").split()
    return float(np.mean([float(each) for each in times])) * len(entries)


def _links(model: Model, studies: list[Study]) -> object:
    return replay(model, studies).links


def robust_estimates(bench: Bench, size: int) -> Times:
    entries = estimates(size)
    peer = f"JAGS, to {EFFECTIVE_DRAWS:,} effective draws a link (scaled from {_TIMED_LINKS} links)"
    return replayed(bench, entries, SMD, 5, _links)._replace(peers={peer: _jags_seconds(entries)})


def robust_counts(bench: Bench, size: int) -> Times:
    return replayed(bench, sparse_counts(size), ODDS, 3 if size < 100 else 1, _links)


def robust_sliders(bench: Bench, size: int) -> Times:
    return slid(bench, estimates(size), SMD)


def robust_count_sliders(bench: Bench, size: int) -> Times:
    return slid(bench, sparse_counts(size), ODDS)


FEATURES = (
    Feature("A robust chain of estimates, with every link", 60, "studies", robust_estimates),
    Feature("A robust chain of exact counts, with every link", 60, "studies", robust_counts),
    Feature("Its slowest slider, on estimates", 60, "studies", robust_sliders),
    Feature("Its slowest slider, on exact counts", 60, "studies", robust_count_sliders),
)


def _growth() -> None:
    for count, target in ((60, "150 ms"), (600, "1.5 s"), (MAX_STUDIES_ON_GRID, "linear, 1 GB")):
        job = partial(_links, SMD, studies_of(estimates(count)))
        tracemalloc.start()
        job()
        peak = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        taken = seconds(job, 5 if count < 1000 else 1)
        report(f"Library: a robust chain of {count:,} estimates ({peak:.0f} MB)", taken, target)


def _beside_cumul(count: int = 300) -> None:
    entries = estimates(count)
    with tempfile.TemporaryDirectory() as folder:
        (table := Path(folder) / "studies.csv").write_bytes(as_table(entries))
        line = [sys.executable, "cli.py", "chain", str(table), "--measure", "smd"]
        ours = seconds(partial(subprocess.run, line, check=True, capture_output=True))
    theirs = seconds(partial(_run_r, f"{in_r(entries)}\ncumul(rma(estimate, sei = se))"), 1)
    job = f"`ppass chain`, robust, {count} studies ({theirs / ours:.2g}× metafor's `cumul`)"
    report(f"Command: {job}", ours, "5×, both with start-up")


def targets() -> None:
    _growth()
    _beside_cumul()
