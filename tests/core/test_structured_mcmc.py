"""Moderators and clusters under the robust rule and with exact counts, against long MCMC."""

import pytest

from ppcore import Estimate, Model, Study, replay
from ppcore.reported.entries import Entry
from tests.support import assert_within, reference

CASES = reference("structured-mcmc.json")


def study_of(label, row, case, measure):
    features = {
        "publication": row["publication"],
        "characteristics": {name: str(row[name]) for name in ("cluster", *case["moderators"])},
    }
    if "se" in row:
        return Study(label, Estimate(row["estimate"], row["se"]), **features)
    counts = {name: str(row[name]) for name in ("events1", "n1", "events2", "n2")}
    return Entry(label, (counts,), **features).study(measure)


def model_and_studies(case):
    priors = {"prior": "normal(0, 4)", "tau_prior": "half-normal(0.5)"}
    model = Model.of(
        case["measure"], rule=case["rule"], **priors if case["rule"] != "robust" else {}
    )
    rows = enumerate(case["studies"], 1)
    studies = [study_of(f"Study {number}", row, case, model.measure) for number, row in rows]
    return model.with_moderators(case["moderators"], studies), studies


def summaries(chain, at):
    return {f"slope {name}": slope for name, slope in chain.slopes.items()} | {
        "effect": chain.effect,
        "tau": chain.tau,
        "cluster_share": chain.cluster_share,
        "next_prior": chain.next_prior,
        "described": replay(chain.model.describing(at), chain.studies).next_prior,
    }


@pytest.mark.parametrize("name", CASES)
def test_the_last_state_against_long_mcmc(name):
    case = CASES[name]
    chain, expected = replay(*model_and_studies(case)), case["results"]
    found = summaries(chain, case["at"])
    assert found.keys() == expected.keys() - {"first_study", "prob_biased", "prob_typical"}
    for quantity, summary in found.items():
        assert_within(summary, expected[quantity], 0.05)
    if case["rule"] == "robust":
        assert chain.prob_biased == pytest.approx(expected["prob_biased"], abs=0.01)
