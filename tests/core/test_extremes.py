"""Whatever can be added can be shown, and extreme evidence still gives the right numbers."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit, logsumexp

from db.bundle import read_bundle, write_bundle
from db.changes import Settings
from ppcore import Curve, Estimate, InputError, Model, Study, replay
from ppcore.checks.findings import findings
from ppcore.likelihoods import counts
from ppcore.reported.entries import Entry
from ppcore.tables import export
from tests import extremes
from tests.support import assert_within, studies_of
from ui.report.content import report
from ui.text.chain_text import printed
from ui.what_if import chain_of


def gives_everything(question):
    chain = chain_of(question)
    assert printed(chain, findings(chain))
    assert export.as_csv(export.chain_rows(question.as_converted, chain))
    assert report(question)
    assert read_bundle(write_bundle(question)).question.fingerprint == question.fingerprint
    for summary in filter(None, (each for link in chain.links for each in link[2:7])):
        assert summary.lower <= summary.median <= summary.upper


@pytest.mark.parametrize("first", range(0, 120, 20))
def test_whatever_is_accepted_can_be_shown_reported_and_exported(store, first):
    accepted = 0
    for seed in range(first, first + 20):
        model, entries = extremes.question(seed)
        try:
            question = store.register(Settings(f"Seed {seed}", model()), entries)
        except InputError:
            continue
        gives_everything(question)
        accepted += 1
    assert accepted >= 8


@pytest.mark.parametrize(
    ("model", "results"),
    [
        (Model.of("risk-ratio"), [{"events1": "2", "n1": "2", "events2": "1000", "n2": "1000"}]),
        (
            Model.of(prior="student-t(3,0,1)"),
            [
                {"estimate": y, "se": s}
                for y, s in (("-50", ".001"), ("1.14", ".1"), ("1e6", ".01"))
            ],
        ),
    ],
)
def test_a_cliff_and_an_absurd_conflict(store, model, results):
    entries = [Entry(f"Study {k}", (cells,)) for k, cells in enumerate(results)]
    gives_everything(store.register(Settings("Extreme", model), entries))


def test_a_risk_ratio_with_only_events_ends_at_one():
    _, lower, upper = counts.exact_risk_ratio(counts.TwoByTwo(2, 0, 1000, 0)).interval(0.95)
    # Below 1 the likelihood is the ratio squared, and above 1 it falls as its 1000th power.
    assert (lower, upper) == pytest.approx((-1.92 / 2, 1.92 / 1000), abs=0.01)


@pytest.mark.parametrize("scale", [0.1, 0.01, 0.001])
@pytest.mark.parametrize(
    "curve", [counts.exact_rate(0, 10_000), counts.exact_rate(5, 1000)], ids=["none", "five"]
)
def test_tau_when_tight_priors_are_far_from_the_counts(curve, scale):
    """Against a plain grid. At 0.01 and no events, it gives 0.2145."""
    model = Model.of("rate", prior=f"normal(0, {scale})", tau_prior=f"half-normal({scale})")
    theta = np.sinh(np.linspace(-10, 2, 4000)) / 1000
    tau = (np.arange(1500)[:, None] + 0.5) * scale**0.5 / 400
    variance = tau**2 + scale**2
    terms = curve.log(theta) - theta**2 / (2 * variance) + np.log(np.gradient(theta))
    log_density = logsumexp(terms, axis=1, keepdims=True) - np.log(variance) / 2
    log_density = (log_density - tau**2 / (2 * scale**2))[:, 0]
    masses = np.exp(log_density - logsumexp(log_density))
    mean = masses @ tau[:, 0]
    sd = np.sqrt(masses @ (tau[:, 0] - mean) ** 2)
    found = replay(model, [Study("A", curve)]).tau
    assert (found.mean, found.sd) == pytest.approx((mean, sd), abs=0.02 * sd)
    assert found.lower < found.median < found.upper


@pytest.mark.parametrize(("events", "n"), [(48, 210_000), (209_952, 210_000), (12, 10**7), (9, 30)])
def test_the_default_prior_follows_a_rare_proportion(events, n):
    chain = replay(Model.of("proportion"), [Study("A", counts.exact_proportion(events, n))])
    average, observed = expit(chain.effect.median), events / n
    assert 0.5 < min(average, 1 - average) / min(observed, 1 - observed) < 2


def test_a_heavy_tailed_prior_cut_to_positive_values_keeps_its_quantiles():
    model = Model.of(rule="gamma", prior="student-t(1, 0, 0.1)")
    prior = replay(model, [Study("A", Estimate(0.4, 0.1))]).links[0].prior
    assert prior[2:] == pytest.approx(0.1 * np.tan(np.pi / 2 * np.array([0.5, 0.025, 0.975])), 0.01)


def test_a_far_study_in_the_middle_of_a_chain_is_on_the_grid():
    studies = studies_of([0, 90, 0.001], [0.001, 0.001, 0.001])
    curves = [replace(s, likelihood=Curve.of(s.likelihood.log, s.likelihood)) for s in studies]
    model = Model.of(prior="flat", tau_prior="half-normal(1)")
    assert_within(replay(model, curves).effect, replay(model, studies).effect, 0.02)
