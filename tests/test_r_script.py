"""The exported R script, run in R, gives the app's numbers from the exported table."""

import json
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest

from ppcore import replay
from ppcore.distributions.families import PRIORS
from ppcore.distributions.tau_priors import TAU_PRIORS
from ppcore.errors import InputError
from ppcore.examples import BCG, TEACHERS
from ppcore.likelihoods.formulas import FAMILIES
from ppcore.measures import MEASURES
from ppcore.tables import export
from ppcore.tables.studies import read_studies
from tests.papers import AWKWARD, BCG_TRIALS, NASTY, SCRIPTS, analysis_of, entry
from tests.support import ROOT, need
from ui.publishing import Analysis
from ui.publishing.r_script import caveat, r_script, reproduced

EVENTS = [entry(f"S{x}", {"events": x, "n": n}) for x, n in ((0, 30), (4, 40), (9, 55), (3, 21))]
RATES = [entry(f"S{x}", {"events": x, "exposure": t}) for x, t in ((0, 9), (14, 40), (9, 55))]
RATIOS = [
    entry(f"S{a}", {"events1": a, "exposure1": 100, "events2": c, "exposure2": 130})
    for a, c in ((0, 6), (12, 20), (30, 31))
]
SKEWED = " ".join(f"{x:.2f}:{8 * (x - np.expm1(x)):.6f}" for x in np.linspace(-1.5, 1, 26))
CURVES = [entry("Curve", {"curve": SKEWED, "estimate": 0, "se": 0.35}), *TEACHERS.entries[:3]]
POSITIVE = [entry(f"S{y}", {"estimate": y, "se": 0.2}) for y in (0.1, 0.5, 0.7)]
NAMED = [replace(e, label=n) for e, n in zip(AWKWARD, (*SCRIPTS, NASTY, "a\nb", "é"), strict=True)]
CASES = {
    "risk ratios": (BCG_TRIALS[:3], "risk-ratio", {"rule": "robust"}),
    "awkward counts": (NAMED, "odds-ratio", {"level": 0.8, "tau_prior": "half-t(4, 0.5)"}),
    "improper": (TEACHERS.entries, "smd", {"prior": "flat", "tau_prior": "jeffreys"}),
    "long tails": (AWKWARD, "odds-ratio", {"prior": "flat", "tau_prior": "jeffreys"}),
    "one study": (TEACHERS.entries[:1], "smd", {"prior": "student-t(3, 0, 1)"}),
    "proportions": (EVENTS, "proportion", {"prior": "beta(1, 3)", "tau_prior": "exponential(1)"}),
    "rates": (RATES, "rate", {"rule": "gamma", "prior": "gamma(1, 2)"}),
    "rate ratios": (RATIOS, "rate-ratio", {"tau_prior": "lognormal(-1, 0.7)", "inflation": 2}),
    "a curve": (CURVES, "smd", {"prior": "normal-mixture(0.7, 0, 0.2, 0.3, 0.5, 1)"}),
    "bounded": (POSITIVE, "smd", {"prior": "exponential(1)", "tau_prior": "half-cauchy(0.3)"}),
    "compounding": (POSITIVE, "smd", {"rule": "normal", "inflation": 2}),
}


def in_r(analysis, folder, then="", classical=False):
    """Run the script as it was exported. Unless asked for, loading metafor is left out."""
    need(shutil.which("Rscript"), "R")
    table = "a 'table\" \\.csv"
    rows = export.chain_rows(analysis.converted, analysis.chain)
    (folder / table).write_bytes(export.as_csv(rows))
    (folder / "analysis.R").write_bytes(r_script(analysis, table))
    before = "" if classical else "requireNamespace <- function(...) FALSE;"
    after = f"cat('\\n[', paste(c(t(results) {then}), collapse = ','), ']')"
    (folder / "run.R").write_text(f"{before} source('analysis.R'); {after}")
    done = subprocess.run(["Rscript", "run.R"], cwd=folder, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return np.reshape(json.loads(done.stdout.splitlines()[-1]), (-1, 3))


def assert_agrees(found, summary, scale):
    """To 1% of the posterior SD, as judged by the interval."""
    width = summary.upper - summary.lower
    assert scale.from_display(found) == pytest.approx(summary[2:], abs=width / 400)


@pytest.mark.parametrize("case", CASES)
def test_r_gives_the_same_posterior(case, tmp_path):
    entries, measure, model = CASES[case]
    analysis = analysis_of(entries, measure, **model)
    chain, (average, quoted, *spread) = reproduced(analysis.chain), in_r(analysis, tmp_path)
    assert (chain is analysis.chain) == (caveat(analysis.chain) is None)
    assert_agrees(average, chain.effect, chain.model.display)
    assert quoted == pytest.approx(chain.model.display.to_display(chain.effect[2:]))
    if chain.tau:
        new_study = chain.passed_distribution(1).summaries(chain.level)[0]
        assert_agrees(spread[0], chain.effect._make(new_study), chain.model.display)
        assert_agrees(spread[1], chain.tau, MEASURES["smd"].scale)


@pytest.fixture(scope="module")
def metafor():
    need(shutil.which("Rscript"), "R")
    asked = ["Rscript", "-e", "stopifnot(nzchar(system.file(package = 'metafor')))"]
    need(not subprocess.run(asked, capture_output=True).returncode, "metafor")


def test_metafor_gives_the_same_classical_fit(tmp_path, metafor):
    analysis = analysis_of([replace(e, exact=False) for e in BCG_TRIALS], "risk-ratio")
    found = in_r(analysis, tmp_path, ", with(classical, c(b, se, sqrt(tau2)))", classical=True)
    assert found[-1] == pytest.approx(analysis.chain.reml[:3], abs=1e-4)  # rma's own threshold


@pytest.mark.parametrize("clusters", [None, "Allocation"])
def test_metafor_gives_the_same_regression(clusters, tmp_path, metafor):
    entries = [
        replace(trial, exact=False, characteristics=trial.characteristics | given.characteristics)
        for trial, given in zip(BCG.entries, BCG_TRIALS, strict=True)
    ]
    entries[2:4] = replace(entries[2], weight=0), replace(entries[3], weight=0.5)
    plain = analysis_of(entries, "risk-ratio")
    studies = plain.chain.studies
    model = plain.chain.model.with_moderators(["latitude"], studies)
    chain = replay(model.clustered_by(clusters) if clusters else model, studies)
    found = in_r(Analysis(chain, plain.converted), tmp_path, ", 0, 0", classical=True)
    expected = [*chain.reml[:2], *next(iter(chain.classical.slopes.values()))]
    assert found.ravel()[:4] == pytest.approx(expected, abs=1e-4)


def test_the_script_knows_every_prior_and_likelihood():
    script = (ROOT / "ui" / "publishing" / "analysis.R").read_text(encoding="utf-8")
    names = {each.name for each in (*PRIORS, *TAU_PRIORS)} - {"cauchy"} | set(FAMILIES)
    assert [name for name in names if f"  {name} = " not in script.replace('"', "")] == []


def test_the_table_with_its_formulas_reads_back():
    analysis = analysis_of([replace(e, publication="unpublished") for e in AWKWARD], "odds-ratio")
    table = export.as_csv(export.chain_rows(analysis.converted, analysis.chain))
    assert b"mirrored hypergeometric 45 165 30 170" in table
    read = read_studies(table, MEASURES["odds-ratio"])
    assert [(e.results, e.characteristics) for e in read] == [(e.results, {}) for e in AWKWARD]
    assert {e.publication for e in read} == {"unpublished"}


def test_there_is_no_script_without_a_result():
    for analysis in (
        analysis_of([], "smd"),
        analysis_of(POSITIVE[:1], "smd", prior="flat", tau_prior="uniform"),
    ):
        with pytest.raises(InputError, match="no result yet"):
            r_script(analysis, "table.csv")
