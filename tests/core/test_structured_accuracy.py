"""Clustered literatures that strain the fits: closed form against sampling, and selection."""

import numpy as np
import pytest
from scipy.stats import qmc

from ppcore import Estimate, Model, Study, replay
from ppcore.checks.sensitivity import left_out
from ppcore.models.fits.structured.sobol import sobol
from tests.support import assert_within


def literature(count, clusters, between, within, ses, seed=0):
    rng = np.random.default_rng(seed)
    labs, ses = np.arange(count) % clusters, rng.uniform(*ses, count)
    estimates = rng.normal(0.3, between, clusters)[labs] + rng.normal(0, np.hypot(ses, within))
    return [
        Study(f"Study {i}", Estimate(estimates[i], ses[i]), characteristics={"cluster": f"{lab}"})
        for i, lab in enumerate(labs)
    ]


def sampled_and_closed(studies):
    priors = "student-t(1000, 0, 2)", "normal(0, 2)"
    return (replay(Model.of("smd", rule="random-effects", prior=p), studies) for p in priors)


def test_clusters_do_not_pass_for_selection():
    chain = replay(Model.of("smd"), literature(102, 17, 0.2, 0.12, (0.08, 0.3)))
    assert chain.prob_biased < 0.5
    assert chain.effect.mean == pytest.approx(chain.classical.reml.estimate, abs=0.08)


@pytest.mark.parametrize(
    "design",
    [(60, 8, 0.3, 0, (0.01, 0.03)), (80, 5, 0, 0.3, (0.02, 0.05)), (100, 1, 0.1, 0.15, (0.1, 0.3))],
    ids=["all between", "all within", "one cluster"],
)
def test_the_closed_form_and_sampling_agree(design):
    sampled, closed = sampled_and_closed(literature(*design))
    for name in ("effect", "tau", "cluster_share", "next_prior"):
        assert_within(getattr(sampled, name), getattr(closed, name), 0.05)


def test_a_later_outlier_does_not_disturb_its_clusters_earlier_links():
    studies = literature(15, 3, 0.15, 0.15, (0.08, 0.3))
    outlier = Study("Outlier", Estimate(50, 0.1), characteristics={"cluster": "0"})
    sampled, closed = sampled_and_closed([*studies, outlier])
    for place in range(3, 15):
        assert_within(sampled.link(place).prior, closed.link(place).prior, 0.3)
    assert_within(sampled.link(15).posterior, closed.link(15).posterior, 0.1)


def test_leaving_out_a_precise_outlier_is_a_replay_without_it():
    studies = literature(30, 12, 0.2, 0.03, (0.01, 0.03))
    outlier = Study("Outlier", Estimate(1.8, 0.02), characteristics={"cluster": "0"})
    found = left_out(replay(Model.of("smd"), [outlier, *studies])).results[0]
    assert_within(found, replay(Model.of("smd"), studies).effect, 0.05)


def test_sobol_points_are_scipys_but_for_their_shift():
    digits, places = (sobol(13, 1024) * 2**30).astype(int), np.arange(1024)
    unshifted = (digits ^ digits[:, :1])[:, places ^ places >> 1]
    assert (qmc.Sobol(13, scramble=False).random(1024) * 2**30 == unshifted.T).all()
