"""Posterior draws, checked against posteriors with closed forms."""

import io

import h5py
import numpy as np
import pytest
from scipy import special, stats

from ppcore import Curve, InputError, Model, replay
from ppcore.checks.comparison import drift
from ppcore.distributions.families import PRIORS
from ppcore.distributions.notation import parse
from ppcore.distributions.scales import LOG
from ppcore.draws import fitting
from ppcore.draws.diagnostics import diagnose
from ppcore.draws.files import DrawFiles
from ppcore.draws.study import study_from_draws
from ppcore.measures import MEASURES
from ppcore.reported.entries import Entry
from tests.support import assert_within, studies_of

GENERIC = MEASURES["generic"]


def sample(frozen, draws=10_000):
    return frozen.rvs((4, draws), random_state=np.random.default_rng(1))


def as_study(draws, prior, measure=GENERIC, displayed=False):
    effects = fitting.on_analysis_scale(draws, measure, displayed)
    cells = study_from_draws(effects, diagnose(draws), parse(prior, PRIORS, ""), measure, displayed)
    return Entry("A", (cells,)).study(measure)


def test_a_normal_prior_is_divided_out():
    """Prior normal(0, 0.5) and a likelihood of 0.5 ± 0.25 give posterior normal(0.4, √0.05)."""
    likelihood = as_study(sample(stats.norm(0.4, 0.05**0.5)), "normal(0, 0.5)").likelihood
    assert not isinstance(likelihood, Curve)
    assert (likelihood.estimate, likelihood.se) == pytest.approx((0.5, 0.25), abs=0.005)


@pytest.mark.parametrize(
    ("measure", "posterior", "prior", "counts"),
    [
        ("proportion", stats.beta(5, 20), "beta(2, 3)", {"events": "3", "n": "20"}),
        ("rate", stats.gamma(5, scale=1 / 12), "gamma(1, 2)", {"events": "4", "exposure": "10"}),
    ],
)
def test_skewed_draws_give_the_link_that_their_data_would(measure, posterior, prior, counts):
    model = Model.of(measure, prior="normal(-1, 1)")
    study = as_study(sample(posterior), prior, model.measure, displayed=True)
    assert isinstance(study.likelihood, Curve)
    direct = replay(model, [Entry("A", (counts,)).study(model.measure)])
    assert_within(replay(model, [study]).link(0).posterior, direct.link(0).posterior, 0.05)


@pytest.mark.parametrize("seed", range(15))
def test_acceptance_does_not_hang_on_the_seed(seed):
    rng, proportion = np.random.default_rng(seed), MEASURES["proportion"]
    assert all(
        as_study(rng.beta(2, 20, (4, 1000)), "beta(1, 1)", proportion, True).likelihood.closed
    )
    assert all(as_study(rng.standard_t(3, (4, 1000)), "flat").likelihood.closed)
    logits = rng.normal(0, 2, 200_000)  # no events in 20: the likelihood is flat on the left
    one_sided = logits[rng.random(len(logits)) < special.expit(-logits) ** 20][:4000]
    with pytest.raises(InputError, match="prior"):
        as_study(one_sided.reshape(4, -1), "normal(0, 2)", proportion)


def test_two_peaks_survive():
    rng = np.random.default_rng(2)
    draws = rng.normal(rng.choice([-1, 1.2], (4, 10_000), p=[0.4, 0.6]), 0.5)
    chain = replay(Model.of(rule="common-effect", prior="flat"), [as_study(draws, "flat")])
    points = np.linspace(-2, 2, 9)
    expected = 0.4 * special.ndtr((points + 1) / 0.5) + 0.6 * special.ndtr((points - 1.2) / 0.5)
    assert chain.effect_distribution.cdf(points) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(
    ("draws", "prior", "message"),
    [
        (sample(stats.norm(0, 0.98), 1000), "normal(0, 1)", "hardly narrower"),
        (sample(stats.norm(0, 2), 1000), "normal(0, 1)", "hardly narrower"),
        (sample(stats.norm(5, 0.7), 1000), "normal(0, 1)", "pulled the draws"),
        (sample(stats.norm(), 1000), "gamma(2, 1)", "rules out"),
        (sample(stats.norm(), 50), "flat", "Sample for longer"),
        (sample(stats.norm(), 1000) + np.c_[[0, 0, 0, 1]], "flat", "chains disagree"),
        (np.ones((1, 1000)), "flat", "too few"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_draws_that_cannot_support_a_study_are_refused(draws, prior, message):
    with pytest.raises(InputError, match=message):
        as_study(draws, prior)


@pytest.mark.parametrize(
    ("frozen", "name"),
    [
        (stats.norm(5.3, 0.8), "normal"),
        (stats.t(7), "student-t"),
        (stats.gamma(6, scale=1 / 6), "gamma"),
        (stats.expon(), "exponential"),
        (stats.lognorm(0.5), "lognormal"),
        (stats.beta(2, 3), "beta"),
        (stats.dweibull(3), "normal-mixture"),
    ],
)
def test_the_family_that_made_the_draws_fits_best(frozen, name):
    draws = sample(frozen, 2000)
    fits = fitting.fit_families(draws, GENERIC, draws.size)
    assert fits[0].family.name == name
    for fit in fits:
        assert fit.family.moments()[0] == pytest.approx(draws.mean(), abs=1e-3)


def test_figure_one():
    """Brand et al. (2019): an inflated normal spills below 0; a gamma keeps mean and support."""
    draws = sample(stats.gamma(6, scale=1 / 6))
    fits = {fit.family.name: fit.family for fit in fitting.fit_families(draws, GENERIC, 4000)}
    normal, gamma = fits["normal"].inflated(2), fits["gamma"].inflated(2)
    assert fitting.impossible_mass(normal, LOG) == pytest.approx(
        stats.norm.cdf(-(6**0.5) / 2), abs=0.002
    )
    assert fitting.impossible_mass(gamma, LOG) == 0
    assert gamma.moments() == pytest.approx((draws.mean(), 2 * draws.std()))


def test_a_plausible_range_is_the_priors_95_percent_interval():
    prior = fitting.from_range(0.5, 8, MEASURES["odds-ratio"])
    assert np.exp(prior.quantile(np.array([0.025, 0.975]))) == pytest.approx([0.5, 8], rel=1e-3)


def test_drift_is_nil_for_a_conjugate_family_and_shows_for_another():
    rows = [{"events": "1", "n": "12"}, {"events": "9", "n": "10"}]
    studies = [Entry("A", (row,)).study(MEASURES["proportion"]) for row in rows]
    drifts = {
        rule: drift(
            replay(Model.of("proportion", rule=rule, prior="beta(1, 1)", inflation=1.2), studies)
        )
        for rule in ("beta", "normal")
    }
    assert drifts["beta"] == pytest.approx((0, 1, 0), abs=1e-3)
    assert drifts["normal"].gap > 0.05
    assert drift(replay(Model.of(rule="normal", prior="flat"), studies_of([], []))) is None


@pytest.mark.parametrize(
    ("files", "name", "expected"),
    [
        (["0.5\n1.5\n2.5\n"], "column 1", [[0.5, 1.5, 2.5]]),
        (["effect\n0,5\n1,25\n-2\n3,5\n"], "effect", [[0.5, 1.25, -2, 3.5]]),
        (
            ['"","b_x",".chain"\n"1",0.1,1\n"2",0.2,1\n"3",0.3,2\n"4",0.4,2\n'],
            "b_x",
            [[0.1, 0.2], [0.3, 0.4]],
        ),
        (
            [
                "# save_warmup = 1\nlp__,mu\n-9,99\n# Adaptation terminated\n# 1, 2\n-1,1\n-2,2\n# "
                "Time\n",
                "# save_warmup = 0\nlp__,mu\n# Adaptation terminated\n-1,3\n-2,4\n",
            ],
            "mu",
            [[1, 2], [3, 4]],
        ),
    ],
)
def test_csv_draws(files, name, expected):
    opened = DrawFiles([text.encode() for text in files])
    assert opened.parameters == [name]
    assert opened.draws(name).tolist() == expected


def test_arviz_netcdf_and_its_diagnostics(tmp_path):
    import arviz

    draws = np.random.default_rng(3).normal(size=(4, 500, 2))
    fit = arviz.from_dict({"posterior": {"mu": draws[..., 0], "b": draws}})
    fit.to_netcdf(tmp_path / "fit.nc", engine="h5netcdf")
    opened = DrawFiles([(tmp_path / "fit.nc").read_bytes()])
    assert sorted(opened.parameters) == ["b[0]", "b[1]", "mu"]
    assert (opened.draws("b[1]") == draws[..., 1]).all()
    assert diagnose(opened.draws("mu")).r_hat == pytest.approx(float(arviz.rhat(fit)["mu"]))


def test_netcdf_never_reads_another_file(tmp_path):
    (tmp_path / "private").write_bytes(bytes(800))
    file = io.BytesIO()
    with h5py.File(file, "w") as netcdf:
        netcdf.create_dataset("posterior/mu", (2, 50), float, external=str(tmp_path / "private"))
    with pytest.raises(InputError, match="No column of draws"):
        DrawFiles([file.getvalue()])


def test_a_cauchy_prior_is_divided_out_and_can_start_a_chain():
    """Draws from cauchy(0, 0.707) times a likelihood of 0.5 ± 0.25, by rejection."""
    rng = np.random.default_rng(1)
    proposed = rng.normal(0.5, 0.25, 80_000)
    draws = proposed[rng.random(len(proposed)) < 1 / (1 + (proposed / 0.707) ** 2)][:40_000]
    study = as_study(draws.reshape(4, -1), "Cauchy(0, .707)")
    assert (study.likelihood.estimate, study.likelihood.se) == pytest.approx((0.5, 0.25), abs=0.006)
    chain = replay(Model.of(rule="common-effect", prior="cauchy(0, 0.707)"), [study])
    assert chain.effect[:2] == pytest.approx((draws.mean(), draws.std()), abs=0.004)
