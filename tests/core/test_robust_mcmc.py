"""The robust rule against long MCMC runs of its definition. See reference/robust_mcmc.py."""

import pytest

from ppcore import Estimate, Model, Study, replay
from ppcore.reported.entries import Entry
from tests.support import assert_within, reference

COUNTS = "events1", "n1", "events2", "n2"


def study_of(row, measure):
    features = {name: row[name] for name in ("weight", "publication") if name in row}
    if "estimate" in row:
        estimate = Estimate(row["estimate"], row["se"])
        return Study("Study", estimate, implied_se=row.get("implied_se"), **features)
    return Entry("Trial", ({name: str(row[name]) for name in COUNTS},), **features).study(measure)


def chain_of(case):
    prior, scale = case.get("normal_prior"), case.get("half_normal_tau")
    model = Model.of(
        case["measure"],
        rule="robust",
        prior=prior and "normal({}, {})".format(*prior),
        tau_prior=scale and f"half-normal({scale})",
    )
    return replay(model, [study_of(row, model.measure) for row in case["studies"]])


@pytest.mark.parametrize("case", reference("robust-mcmc.json"), ids=lambda case: case["name"])
def test_robust_rule_agrees_with_long_mcmc(case):
    chain = chain_of(case)
    for name, summary in {
        "effect": chain.effect,
        "tau": chain.tau,
        "next_prior": chain.next_prior,
        "shrinkage": chain.shrinkage[case["shrunk"]],
    }.items():
        assert_within(summary, {k: v for k, v in case[name].items() if k != "error"}, 0.05)
    assert chain.prob_biased == pytest.approx(case["prob_biased"]["mean"], abs=0.005)
