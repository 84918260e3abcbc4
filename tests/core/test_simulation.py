"""The simulation of Brand et al. (2019): a reduced, seeded run, and its parts."""

import json
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from cli import main
from ppcore import InputError
from ppcore.measures import MEASURES
from ppcore.participants.analysis import analyse
from ppcore.simulation import urn
from ppcore.simulation.grid import published, simulate
from ppcore.simulation.literature import Literature
from ppcore.simulation.setup import Setup
from tests.data import rows_of
from tests.support import reference


def by_place(cells):
    return {(c["method"], c["true_effect"], c["participant_sd"]): c for c in cells}


def test_the_corners_of_the_grid_agree_with_the_paper():
    ours, theirs = by_place(simulate(Setup((0, 2), (0, 1), repeats=8))), by_place(published())
    assert len(ours) == 20
    # Here the published width comes from glmer's collapsed SEs: see reference/glmer.R.
    glmer = reference("glmer_widths.json")
    assert theirs["glmm", 2, 1]["interval_width"] == pytest.approx(glmer["default"], rel=0.06)
    theirs["glmm", 2, 1] = theirs["glmm", 2, 1] | {"interval_width": glmer["without_hessian"]}
    for place, cell in ours.items():
        expected = theirs[place]
        error = expected["estimate_sd"] * (1 / 8 + 1 / 20) ** 0.5
        assert cell["estimate"] == pytest.approx(expected["estimate"], abs=3.5 * error), place
        assert cell["interval_width"] == pytest.approx(expected["interval_width"], rel=0.06), place
    for method in ("anova", "glmm", "bglmm"):
        false = sum(ours[method, 0, sd]["positive_rate"] * 480 for sd in (0, 1))
        assert stats.binomtest(round(false), 960, 0.053).pvalue > 0.001
    assert ours["anova", 2, 1]["error"] < -0.025 < ours["anova", 2, 0]["error"]
    for effect, sd in ((0, 0), (0, 1), (2, 0), (2, 1)):
        pooled = ours["meta_bglmm", effect, sd]
        assert ours["pp", effect, sd]["estimate"] == pytest.approx(
            pooled["estimate"], abs=pooled["interval_width"] / 3
        )


@pytest.mark.parametrize("case", reference("glmer.json"), ids=range(9))
def test_the_glmm_is_glmer(case):
    """See reference/glmer.R. Its default, Laplace's approximation, is allowed its own error."""
    data = {name: case[name] for name in ("sex", "condition", "y")} | {"n": 25}
    rows = rows_of(data, "y", "binomial", ("sex", "condition"), size="n")
    fit = analyse(rows, MEASURES["generic"]).reduction.maximum_likelihood()
    for name, tolerance in (("quadrature", 0.02), ("laplace", 0.03)):
        assert [fit.estimate, fit.se] == pytest.approx(case[name], abs=tolerance * fit.se)


def test_the_command_gives_the_same_cells_on_any_number_of_cores(capsys):
    printed = []
    for cores in "12":
        small = "--effects 0 1 --participant-sds 0.5 --repeats 2 --studies 5 --extras --json"
        assert main(["simulate", *small.split(), "--cores", cores]) == 0
        printed.append(json.loads(capsys.readouterr().out)["cells"])
    assert printed[0] == printed[1]
    assert {
        "method",
        "true_effect",
        "participant_sd",
        "estimate",
        "positive_rate",
        "interval_width",
        "error",
    } <= set(printed[0][0])


def test_what_the_paper_left_open():
    def result(method, **changes):
        return Literature(replace(Setup(), **changes), 0, 0.5).results(method)[0]

    def width(method, **changes):
        return np.ptp(result(method, **changes))

    assert result("pp", bias=0.95)[1] > 0  # a null effect looks real
    assert width("pp_random", tau=0.6) > 1.5 * width("pp", tau=0.6)
    assert width("pp", inflation=1.5) > 4 * width("pp")
    assert result("pp_joint") == pytest.approx(result("meta_bglmm"), abs=0.1 * width("meta_bglmm"))


@pytest.mark.parametrize(
    "changes", [{"participants": 82}, {"repeats": 500}, {"bias": 1}, {"effects": ()}]
)
def test_impossible_or_oversized_runs_are_refused(changes):
    with pytest.raises(InputError):
        Setup(**changes)


def test_the_urn_gives_table_one_however_the_pebbles_are_shared():
    for draws in ([[True] * 3], [[True], [], [True, True]]):
        assert urn.turns(draws)[-1].posterior == pytest.approx([0.947, 0.053], abs=5e-4)
