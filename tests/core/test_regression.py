"""The classical meta-regression and three-level model, to the digits that metafor prints."""

import pytest

from ppcore import Estimate, Model, Study, replay
from tests.support import reference

CASES = reference("regression.json")


def regression_of(case):
    columns = case["studies"]
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    studies = [
        Study(
            f"Study {number}",
            Estimate(row.pop("estimate"), row.pop("se")),
            characteristics={name: str(value) for name, value in row.items()},
        )
        for number, row in enumerate(rows, 1)
    ]
    model = Model.of("smd", rule="random-effects").with_moderators(case["at"], studies)
    return replay(model.describing(case["at"]), studies).classical


def printed(value, decimals=4):
    return pytest.approx(value, abs=0.5 * 10**-decimals, rel=0)


@pytest.mark.parametrize("name", CASES)
def test_against_metafor(name):
    found = regression_of(case := CASES[name])
    assert (found.reml.estimate, found.reml.se) == printed((case["estimate"], case["se"]))
    assert found.slopes == {slope: printed(tuple(pair)) for slope, pair in case["slopes"].items()}
    assert found.reml.tau**2 == printed(case["total"])
    if case["between"] is None:
        assert found.between is None
    else:
        assert found.between == printed(case["between"])
        assert found.reml.tau**2 - found.between == printed(case["total"] - case["between"])
    assert (found.reml.q, found.reml.q_p) == printed((case["q"], case["q_p"]))
    assert 100 * found.i_squared == printed(case["i_squared"], 2)


def test_a_variance_at_its_boundary_is_exactly_zero():
    assert regression_of(CASES["nothing left to explain"]).reml.tau == 0
    assert regression_of(CASES["none at either level"]).reml.tau == 0
    assert regression_of(CASES["none between"]).between == 0
    found = regression_of(CASES["none within"])
    assert found.between == pytest.approx(found.reml.tau**2, rel=1e-12)
    assert found.between > 0
