"""The fast path for participant data, against long JAGS runs and by calibration."""

import numpy as np
import pytest
from scipy.special import expit

from ppcore import Model, Study, replay
from ppcore.measures import MEASURES
from ppcore.participants import mixed
from ppcore.participants.analysis import analyse, dispersion
from ppcore.participants.design import trial_design
from ppcore.participants.replication import replicate
from ppcore.participants.rows import Predictor, Rows
from ppcore.reported.entries import Entry
from tests.data import entries, likelihood, reference_recipe, rows_of
from tests.support import ROOT, assert_within, reference

GENERIC = MEASURES["generic"]


def posterior(likelihoods, sd):
    model = Model.of(rule="common-effect", prior=f"normal(0, {sd})")
    return replay(model, [Study("", each) for each in likelihoods]).effect


@pytest.mark.parametrize(
    "case", reference("three-studies.json"), ids=lambda c: f"{c['studies']}-{c['prior']['sd']}"
)
def test_the_papers_design(case):
    """Three simulated studies, with long JAGS runs of the `sex:condition` coefficient."""
    data = (ROOT / "tests" / "reference" / "three-studies.csv").read_bytes()
    found = entries(
        "generic", data, "correct", "binomial", ("sex", "condition"), size="trials", by="study"
    )
    chosen = [found[number - 1].convert(GENERIC).likelihood for number in case["studies"]]
    assert_within(posterior(chosen, case["prior"]["sd"]), case["effect"], 0.05)


@pytest.mark.parametrize("case", reference("participants.json"), ids=lambda c: c["name"])
def test_hard_designs_agree_with_jags(case):
    """See reference/participants.R."""
    curve = likelihood("generic", case["data"], **reference_recipe(case))
    for fit in case["fits"]:
        assert_within(posterior([curve], fit["prior_sd"]), fit["effect"], 0.05)


def simulated(rng, family, within, effect, people=40, trials=12, sds=(0.7, 0.5)):
    person = np.repeat(np.arange(people), 2 * trials if within else trials)
    treated = (np.arange(len(person)) if within else person) % 2.0
    own = rng.normal(0, sds, (people, 2))[person]
    predictor = 0.2 + effect * treated + own[:, 0] + within * own[:, 1] * (treated - 0.5)
    outcome = {
        "normal": lambda: rng.normal(predictor),
        "binomial": lambda: rng.random(len(person)) < expit(predictor),
        "poisson": lambda: rng.poisson(np.exp(predictor)),
    }[family]()
    factor = Predictor("condition", treated, ("control", "treated"))
    return Rows(family, "y", outcome.astype(float), np.ones(len(person)), (factor,), (), person)


@pytest.mark.parametrize("within", [False, True], ids=["between", "varying-slopes"])
@pytest.mark.parametrize("family", ["normal", "binomial", "poisson"])
def test_intervals_cover(family, within):
    """With 1,000 studies, a true 95% lands outside 93-97% less than once in 200 seeds."""
    rng, covered = np.random.default_rng(1), []
    for effect in rng.normal(0, 0.5, 1000):
        cells = analyse(simulated(rng, family, within, effect), GENERIC).result(GENERIC)
        found = posterior([Entry("A", (cells,)).convert(GENERIC).likelihood], 10)
        covered.append(found.lower < effect < found.upper)
    assert 0.93 <= np.mean(covered) <= 0.97


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_a_trial_by_trial_covariate_that_does_nothing_changes_nothing(family):
    """It keeps 30,000 rows distinct, which takes the route for large data."""
    rng = np.random.default_rng(2)
    rows = simulated(rng, family, True, 0.3, people=100, trials=150)
    noise = Predictor("noise", rng.normal(size=len(rows.outcome)))
    adjusted = Rows(family, "y", rows.outcome, rows.size, rows.effect, (noise,), rows.participant)
    curves = [
        Entry("A", (analyse(r, GENERIC).result(GENERIC),)).study(GENERIC).likelihood
        for r in (rows, adjusted)
    ]
    assert_within(posterior(curves[1:], 10), posterior(curves[:1], 10), 0.05)


def test_the_unit_of_exposure_changes_nothing():
    case = next(c for c in reference("participants.json") if c["name"] == "overdispersed counts")
    days = case["data"] | {"n": np.multiply(case["data"]["n"], 365_000)}
    curves = [
        likelihood("generic", data, **reference_recipe(case)) for data in (case["data"], days)
    ]
    assert_within(posterior(curves[1:], 3), posterior(curves[:1], 3), 0.005)
    assert dispersion(analyse(rows_of(days, **reference_recipe(case)), GENERIC).design) > 2


def test_what_the_fast_path_cannot_do_is_left_to_mcmc():
    data = {
        "id": np.repeat(range(6), 4),
        "a": [0, 1] * 12,
        "b": [0, 0, 1, 1] * 6,
        "y": [0, 1, 1] * 8,
    }
    assert "both factors" in analyse(rows_of(data, "y", "binomial", "ab"), GENERIC).slow
    separated = {"a": [0, 1] * 6, "y": [0, 5] * 6, "n": [5] * 12}
    assert "all hits" in analyse(rows_of(separated, "y", "binomial", "a", size="n"), GENERIC).slow


@pytest.mark.parametrize("family", ["normal", "binomial", "poisson"])
def test_predictive_checks_pass_a_true_model(family):
    rng = np.random.default_rng(3)
    replication = replicate(analyse(simulated(rng, family, True, 0.4), GENERIC), rng)
    for statistic in ("Mean", "SD", "Share of zeros", "Highest value"):
        assert min(check.p_value for check in replication.checks(statistic)) > 0.02


def test_predictive_checks_find_what_a_model_misses():
    rng = np.random.default_rng(4)
    treated = np.arange(400) % 2

    def checks(statistic, outcome, family):
        analysis = analyse(
            rows_of({"a": treated, "y": outcome}, "y", family, "a"),
            MEASURES["smd"] if family == "normal" else GENERIC,
        )
        return [check.p_value for check in replicate(analysis, rng).checks(statistic)]

    assert (
        0
        < checks("Share of zeros", rng.poisson(12, 400) * (rng.random(400) < 0.6), "poisson")[0]
        < 0.01
    )
    overall, control, treatment = checks("SD", rng.normal(0, 1 + 2 * treated), "normal")
    assert max(control, treatment) < 0.01 < overall


@pytest.mark.parametrize(("people", "trials"), [(60, 200), (150, 50), (400, 125)])
def test_the_short_cuts_for_plentiful_data_change_nothing(monkeypatch, people, trials):
    rng, person, a = np.random.default_rng(1), *np.divmod(np.arange(2 * people), 2)
    own = rng.normal(0, [0.8, 0.4], (people, 2))[person]
    hits = rng.binomial(trials, expit(0.5 * a + own[:, 0] + own[:, 1] * (a - 0.5)))
    data = {"id": person, "a": a, "y": hits, "n": np.full(len(a), trials)}
    design = trial_design(rows_of(data, "y", "binomial", "a", participant="id", size="n"))
    model = Model.of("odds-ratio", rule="common-effect")
    quick = replay(model, [Study("", mixed.reduce_design(design).likelihood)]).effect
    monkeypatch.setattr(mixed, "_quadrature_size", lambda *_: 7)
    monkeypatch.setattr(mixed, "_is_large", lambda _: False)
    assert_within(
        quick, replay(model, [Study("", mixed.reduce_design(design).likelihood)]).effect, 0.01
    )


@pytest.mark.parametrize(
    ("family", "people", "trials", "sds"),
    [
        ("binomial", 60, 20, (1.5, 0)),
        ("binomial", 100, 60, (0.5, 1)),
        ("poisson", 100, 3, (0, 0.8)),
    ],
)
def test_a_thinner_lattice_for_the_effects_shape_changes_nothing(
    monkeypatch, family, people, trials, sds
):
    design = trial_design(
        simulated(np.random.default_rng(5), family, True, 0.4, people, trials, sds)
    )
    quick = posterior([mixed.reduce_design(design).likelihood], 3)
    monkeypatch.setattr(mixed, "_THIN_STEP", 0)
    assert_within(quick, posterior([mixed.reduce_design(design).likelihood], 3), 0.005)
