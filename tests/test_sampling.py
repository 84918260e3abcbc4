"""The MCMC worker: real PyMC runs, in their own processes."""

import time
from dataclasses import replace

import arviz
import numpy as np
import pytest

from ppcore import InputError, Model, replay
from ppcore.distributions.families import Normal
from ppcore.draws.diagnostics import Diagnostics
from ppcore.draws.study import study_from_draws
from ppcore.jobs import Job, jobs_folder
from ppcore.measures import MEASURES
from ppcore.participants.design import COEFFICIENT_SD
from ppcore.participants.entries import analyse_all, entries_of
from ppcore.participants.outcome import Outcome
from ppcore.participants.refit import Refit
from ppcore.participants.replication import replicate
from tests.crossed import both_within
from tests.data import reference_recipe, rows_of
from tests.support import ROOT, assert_within, reference

CROSSED = reference("participants.json")[-1]
CHECK = {"measure": "generic", "prior": []}


def wait_for(job, *states):
    deadline = time.monotonic() + 400
    while job.status().state not in (*states, "failed") and time.monotonic() < deadline:
        time.sleep(0.1)
    assert job.status().state in states, (job.folder / "log.txt").read_text()


def test_crossed_items_are_sampled_and_agree_with_jags():
    studies, measure = (
        {"A": rows_of(CROSSED["data"], **reference_recipe(CROSSED))},
        MEASURES["generic"],
    )
    wait_for(Job.start(studies, CHECK), "done")
    job = Job.named_for(studies, CHECK)  # as a reloaded page would find it
    outcome = job.outcomes()["A"]
    diagnostics = Diagnostics(outcome.r_hat, outcome.effective_draws)
    draws, wide = np.reshape(outcome.effects, (4, -1)), Normal(0, COEFFICIENT_SD)
    outcomes = {
        "A": outcome._replace(cells=study_from_draws(draws, diagnostics, wide, measure, False))
    }
    analysis = analyse_all(job.studies(), measure)["A"]
    analyses = {"A": replace(analysis, slow="it is the check", numbers=None, reduction=None)}
    (entry,) = entries_of(job.studies(), analyses, measure, outcomes)
    assert entry.rows_digest == studies["A"].digest
    for fit in CROSSED["fits"]:
        model = Model.of(rule="common-effect", prior=f"normal(0, {fit['prior_sd']})")
        assert_within(replay(model, [entry.study(measure)]).effect, fit["effect"], 0.05)
    assert arviz.from_netcdf(job.netcdf("A")).posterior["effect"].shape[0] == 4
    replication = replicate(analyses["A"], np.random.default_rng(1), outcomes["A"].drawn)
    assert replication.checks("Mean")[0].p_value > 0.2


def small_study(kind):
    rng = np.random.default_rng(1)
    a = np.arange(300) % 2
    x = rng.normal(size=300)
    if kind == "paper":
        data = (ROOT / "tests" / "reference" / "three-studies.csv").read_bytes().splitlines()
        data = b"\n".join(line for line in data if line.startswith((b'"', b"2,")))
        return "generic", rows_of(data, "correct", "binomial", ("sex", "condition"), size="trials")
    if kind == "correlation":
        return kind, rows_of({"x": x, "y": 0.6 * x + rng.normal(size=300)}, effect="x", flip=True)
    if kind == "risk-ratio":
        return kind, rows_of({"a": a, "y": (x < a - 0.5) * 1}, family="binomial", effect="a")
    if kind == "converted":
        return "correlation", rows_of({"a": a, "y": 50 + 9 * x + 4 * a}, effect="a", convert=True)
    return kind, rows_of({"a": a, "y": 50 + x * (3 + 6 * a)}, effect="a")


@pytest.mark.parametrize(
    "kind", ["paper", "correlation", "risk-ratio", "converted", "mean-difference"]
)
def test_a_refit_under_the_passed_prior_agrees_with_the_link(kind):
    measure, rows = small_study(kind)
    model = Model.of(measure, rule="common-effect", prior="normal(0, 0.15)")
    analyses = analyse_all({"A": rows}, model.measure)
    (entry,) = entries_of({"A": rows}, analyses, model.measure, {})
    refit = Refit.of(replay(model, [entry.study(model.measure)]), 0, analyses["A"])
    wait_for(job := Job.start({"A": rows}, refit.request()), "done")
    outcome = job.outcomes()["A"]
    assert not outcome.problem
    assert refit.gap(outcome) < 0.2


def test_a_fit_that_fails_its_diagnostics_cannot_enter():
    studies = {"A": rows_of(both_within(), "y", "binomial", "ab", size="n")}
    measure = MEASURES["generic"]
    failed = Outcome(1.2, 30, 80, "The sampler did not settle.", None, [], [])
    with pytest.raises(InputError, match="did not settle"):
        entries_of(studies, analyse_all(studies, measure), measure, {"A": failed})


def test_fits_take_turns_and_cancelling_one_frees_the_next():
    rows = rows_of(CROSSED["data"], **reference_recipe(CROSSED))
    wait_for(first := Job.start({"A": rows}, CHECK), "running")
    second = Job.start({"B": rows}, CHECK)
    assert second.status().state == "waiting"
    first.delete()
    wait_for(second, "running")
    second.delete()
    assert (first.status().state, list(jobs_folder().glob("*/*.rows"))) == ("gone", [])


def test_a_worker_that_dies_is_reported():
    job = Job.start({"A": rows_of({"y": [1, 2, 4]})}, {"measure": "no such measure"})
    wait_for(job, "failed")
    with pytest.raises(InputError, match="no such fit"):
        Job("../elsewhere")


def test_one_person_cannot_fill_the_queue():
    rows, request = rows_of(CROSSED["data"], **reference_recipe(CROSSED)), CHECK
    jobs = [Job.start({label: rows}, request, "busy") for label in "AB"]
    try:
        with pytest.raises(InputError, match="You have 2 jobs"):
            Job.start({"C": rows}, request, "busy")
        jobs.append(Job.start({"C": rows}, request, "someone else"))
    finally:
        for job in jobs:
            job.delete()
