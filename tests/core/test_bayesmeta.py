"""Ten analyses by bayesmeta 3.4 (central intervals, delta = 0.0002); REML by metafor 3.8.1."""

import math

import pytest

from ppcore import Curve, Estimate, Model, Study, replay
from tests.support import assert_within, reference

CASES = reference("bayesmeta.json")


def chain_of(case, as_curves=False):
    prior, tau = case["effect_prior"], case["tau_prior"]
    model = Model.of(
        prior=prior if prior == "flat" else "normal({mean}, {sd})".format(**prior),
        tau_prior="{family}({scale})".format(**tau) if tau["scale"] else tau["family"],
    )
    likelihoods = [Estimate(study["estimate"], study["se"]) for study in case["studies"]]
    if as_curves:
        likelihoods = [Curve.of(normal.log, normal) for normal in likelihoods]
    return replay(model, [Study("", likelihood) for likelihood in likelihoods])


@pytest.mark.parametrize("as_curves", [False, True], ids=["closed-form", "grid"])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_posteriors_and_bayes_factors(case, as_curves):
    chain = chain_of(case, as_curves)
    for name in ("effect", "tau", "next_prior"):
        assert_within(getattr(chain, name), case[name], 0.002)
    for index, expected in enumerate(case["shrinkage"]):
        assert_within(chain.shrinkage[index], expected, 0.002)
    assert_within(chain.link(-1).posterior, case["shrinkage"][-1], 0.002)
    assert chain.prob_below_zero == pytest.approx(case["prob_below_zero"], abs=2e-4)
    assert list(chain.shares) == pytest.approx(case["weights"][: len(chain)], abs=1e-4)
    factors = [None if log is None else math.exp(log) for log in chain.bayes_factors]
    expected = [case["bf01_effect_zero"], case["bf01_tau_zero"]]
    assert factors == [bf and pytest.approx(bf, rel=0.005, abs=0) for bf in expected]


@pytest.mark.parametrize("case", [c for c in CASES if c.get("reml")], ids=lambda case: case["name"])
def test_reml(case):
    assert chain_of(case).reml._asdict() == pytest.approx(case["reml"], rel=1e-5, abs=1e-6)
