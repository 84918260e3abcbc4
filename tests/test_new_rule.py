"""A rule of a few lines gets the chain, checks, planning, review, report and pages for nothing."""

import json

import numpy as np
import pytest
from scipy import stats

from cli import main
from db.bundle import read_bundle, write_bundle
from db.changes import Settings
from ppcore import Model, replay
from ppcore.checks import sensitivity
from ppcore.checks.findings import findings
from ppcore.checks.literatures import replicated_literatures
from ppcore.checks.p_values import parse_null, predictive_p_value
from ppcore.distributions.families import Normal
from ppcore.examples import TEACHERS
from ppcore.models.interface import Fit, Rule
from ppcore.models.rules import RULES
from ppcore.models.study import normal_terms
from ppcore.planning.sample_size import Plan, worth
from ppcore.simulation.literature import Literature
from ppcore.simulation.setup import Setup
from tests.driver import App
from tests.support import studies_of

TAU = 0.2
ESTIMATES, SES = np.array([0.5, 0.1, 0.35, 0.9]), np.array([0.2, 0.1, 0.3, 0.25])


class KnownTau(Fit):
    def effect(self, state):
        estimates, variances = normal_terms(self.studies[:state])
        start = self.model.prior if isinstance(self.model.prior, Normal) else Normal(0, 1e6)
        weights = np.append(start.sd**-2, 1 / (variances + TAU**2))
        mean = np.average(np.append(start.mean, estimates), weights=weights)
        return Normal(float(mean), float(weights.sum() ** -0.5))

    def passed(self, state, inflation):
        effect = self.effect(state)
        return Normal(effect.mean, inflation * float(np.hypot(effect.sd, TAU)))


@pytest.fixture
def model(monkeypatch):
    meaning = "Studies differ by an SD of 0.2."
    rule = Rule(name="toy", label="Known τ", meaning=meaning, effects_differ=True, fit=KnownTau)
    monkeypatch.setitem(RULES, rule.name, rule)
    return Model.of("smd", rule="toy", prior="normal(0, 2)")


def test_every_link_follows_from_the_two_methods(model):
    chain = replay(model, studies_of(ESTIMATES, SES))
    weights = 1 / (SES**2 + TAU**2)
    for k, link in enumerate(chain.links):
        precision = 1 / 4 + weights[:k].sum()
        mean, variance = weights[:k] @ ESTIMATES[:k] / precision, 1 / precision + TAU**2
        predictive = stats.norm(mean, np.sqrt(variance + SES[k] ** 2))
        own = mean + variance / predictive.var() * (ESTIMATES[k] - mean)
        assert link.prior[:2] == pytest.approx((mean, variance**0.5))
        assert link.posterior.mean == pytest.approx(own, abs=1e-6)
        assert link.predictive_cdf == pytest.approx(predictive.cdf(ESTIMATES[k]), abs=1e-5)
    assert chain.shares == pytest.approx(weights / (1 / 4 + weights.sum()))
    assert chain.tau is None


def test_it_is_checked_and_planned_with(model):
    chain, rng = replay(model, studies_of(ESTIMATES, SES)), np.random.default_rng(1)
    assert {"conflict", "one-study", "priors"} <= {each.kind for each in findings(chain)}
    rest = replay(model, chain.studies[1:]).effect
    assert sensitivity.left_out(chain).results[0] == pytest.approx(rest)
    assert replicated_literatures(chain, rng)
    # With τ known, the test of a point null is the z test of the weighted mean.
    test = predictive_p_value(chain, parse_null("effect=0", chain), "mean", 1000, rng)
    weights = 1 / (SES**2 + TAU**2)
    assert test.lower < 2 * stats.norm.sf(weights @ ESTIMATES / weights.sum() ** 0.5) < test.upper
    participants = worth(chain.passed_on(1).prior, Plan(model.measure))
    assert participants == pytest.approx(4 / chain.next_prior.sd**2, rel=0.03)


def test_it_is_simulated(model):
    literature = Literature(Setup(studies=6), effect=1, participant_sd=0.5)
    effect = literature.chain("toy").effect
    assert effect.lower < 1 < effect.upper
    assert effect.sd > literature.chain("common-effect").effect.sd


def test_it_is_stored_locked_reported_and_shown_on_every_page(model, store, tmp_path, capsys):
    question = store.register(Settings("Toy", model), TEACHERS.entries[:5])
    question = store.lock_prior(question, 1.5, 0.1, "Our paragraph.")
    expected = replay(model, question.evidence).effect
    assert read_bundle(write_bundle(question)).question.fingerprint == question.fingerprint

    assert main(["show", question.id, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["effect"]["mean"] == pytest.approx(expected.mean)
    assert main(["report", question.id, "--out", str(report := tmp_path / "report.html")]) == 0
    assert model.rule.meaning in report.read_text(encoding="utf-8")

    for page in ("chain", "checks", "next_study", "review", "record"):
        app = App(page, q=question.id)
        assert not app.test.error
        assert "Toy" in app.text
        assert " nan" not in app.text
    assert f"{expected.median:.2f}" in App("chain", q=question.id).text
