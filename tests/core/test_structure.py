"""Moderators and clusters: four analyses by dense quadrature, brute force, and properties."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from ppcore import Estimate, InputError, Model, Study, replay
from ppcore.checks import calibration, sensitivity, structure
from ppcore.checks.findings import findings
from ppcore.checks.literatures import replicated_literatures
from ppcore.checks.p_values import parse_null, predictive_p_value
from tests.support import assert_within, reference

RULES = ["random-effects", "robust"]
CASES = reference("structured.json")


def studies_in(case):
    return [
        Study(
            row["study"],
            Estimate(float(row["estimate"]), float(row.get("se") or float(row["variance"]) ** 0.5)),
            characteristics=row,
        )
        for row in case["studies"]
    ]


def literature(seed, count=24):
    rng = np.random.default_rng(seed)
    doses, labs, ses = (
        rng.uniform(0, 10, count),
        rng.integers(0, 7, count),
        rng.uniform(0.1, 0.3, count),
    )
    kinds = rng.choice(["a", "b", "c"], count)
    truths = 0.05 * doses + 0.2 * (kinds == "b") + rng.normal(0, 0.15, 7)[labs]
    return [
        Study(
            f"S{k}",
            Estimate(rng.normal(truths[k], np.hypot(ses[k], 0.1)), ses[k]),
            characteristics={
                "dose": f"{doses[k]:.3f}",
                "kind": str(kinds[k]),
                "cluster": f"lab {labs[k]}",
            },
        )
        for k in range(count)
    ]


def changed(studies, **changes):
    return [
        replace(s, characteristics=s.characteristics | {n: f(s) for n, f in changes.items()})
        for s in studies
    ]


def fitted(rule, studies, moderators=("dose", "kind"), **at):
    return replay(
        Model.of("smd", rule=rule).with_moderators(moderators, studies).describing(at), studies
    )


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
@pytest.mark.parametrize(("prior", "sds"), [("flat", 0.005), ("student-t(1000, 0, 100)", 0.05)])
def test_four_analyses_by_dense_quadrature(case, prior, sds):
    """The wide Student-t is as good as flat, and has no closed form."""
    model = Model.of(case["measure"], rule=RULES[0], prior=prior, tau_prior="half-normal(0.5)")
    model = model.with_moderators(case["moderators"], studies := studies_in(case), "flat")
    chain = replay(model.describing(case["at"]), studies)
    assert_within(chain.effect, case["effect"], sds)
    assert_within(chain.next_prior, case["next_prior"], sds)


def test_the_classical_view_has_metafors_figures():
    """Colditz et al. (1994) and Konstantopoulos (2011), as in metafor's documentation."""
    model, bcg = Model.of("risk-ratio", rule=RULES[0]), studies_in(CASES[0])
    chain = replay(model.with_moderators(["latitude"], bcg), bcg)
    assert chain.classical.slopes["latitude"] == pytest.approx((-0.0291, 0.0072), abs=5e-5)
    assert structure.explained(chain, chain.model.moderators[0]) == pytest.approx(0.7562, abs=2e-4)
    reml, _, between, _ = replay(Model.of("smd", rule=RULES[0]), studies_in(CASES[2])).classical
    assert (reml.estimate, between, reml.tau**2 - between) == pytest.approx(
        (0.1847, 0.0651, 0.0327), abs=5e-5
    )


def test_every_link_against_conditioning_the_joint_normal():
    """Each level has its own effect here, where the product has contrasts."""
    studies = literature(1, 9)
    chain = fitted(RULES[0], studies)
    y, v = chain.normal_terms
    dose, kind, lab = (
        np.array([s.characteristics[n] for s in studies]) for n in studies[0].characteristics
    )
    x = (dose.astype(float) - np.mean(chain.model.moderators[0].ends)) / np.ptp(dose.astype(float))
    fixed = 4 + 0.25 * np.outer(x, x) + 0.125 * ((kind == kind[:, None]) - 1 / 3)
    tau, share = (
        e.reshape(-1, 1, 1)
        for e in np.meshgrid(np.arange(0.005, 2.5, 0.01), np.arange(0.01, 1, 0.02))
    )
    effects = fixed + tau**2 * (share * (lab == lab[:, None]) + (1 - share) * np.eye(9))
    weights = stats.norm.pdf(tau.ravel(), 0, 0.5)
    for k, link in enumerate(chain.links):
        gain = np.linalg.solve(effects[:, :k, :k] + np.diag(v[:k]), effects[:, :k, k, None])[..., 0]
        mean, variance = gain @ y[:k], effects[:, k, k] - (gain * effects[:, :k, k]).sum(axis=1)
        centre = np.average(mean, weights=weights)
        sd = np.average(variance + (mean - centre) ** 2, weights=weights) ** 0.5
        assert_within(link.prior, {"mean": centre, "sd": sd}, 0.002)
        density = stats.norm.pdf(y[k], mean, np.sqrt(variance + v[k]))
        assert link.log_score == pytest.approx(
            np.log(np.average(density, weights=weights)), abs=0.002
        )
        weights = weights * density
    assert chain.cluster_share.mean == pytest.approx(
        np.average(share.ravel(), weights=weights), abs=0.002
    )
    assert_within(chain.shrinkage[8], chain.links[8].posterior, 0.001)


@pytest.mark.parametrize("rule", RULES)
def test_order_and_units_change_nothing(rule):
    studies = literature(2)
    chain = fitted(rule, studies, dose=3, cluster="lab 2")
    in_grams = changed(studies, dose=lambda s: repr(32 - 1000 * float(s.characteristics["dose"])))
    rescaled = changed(studies, dose=lambda s: repr(32 + 1000 * float(s.characteristics["dose"])))
    # The nodes of the closed form follow every link, and so move a little with the order.
    others = (
        (fitted(rule, studies[::-1], ("kind", "dose"), dose=3, cluster="LAB 2"), 1e-4),
        (fitted(rule, rescaled, dose=3032, cluster="lab 2"), 1e-6),
        (fitted(rule, in_grams, dose=-2968, cluster="lab 2"), 0.05 if rule == "robust" else 1e-6),
    )
    for other, sds in others:
        assert_within(other.effect, chain.effect, sds)
        assert_within(other.next_prior, chain.next_prior, sds)
    assert others[1][0].slopes["dose"].mean == pytest.approx(chain.slopes["dose"].mean / 1000)


@pytest.mark.parametrize("rule", RULES)
def test_clusters_of_one_equal_no_clusters(rule):
    studies = literature(3, 12)
    none = fitted(rule, changed(studies, cluster=lambda s: ""), ())
    own = changed(studies, cluster=lambda s: s.label)
    assert fitted(rule, own, ()).links == tuple(
        link._replace(study=study) for link, study in zip(none.links, own, strict=True)
    )
    # Describing the next study by a cluster brings in the model with clusters, which must agree.
    named = fitted(rule, own, (), cluster="S0")
    assert named.cluster_share.mean == pytest.approx(0.5, abs=0.02)
    assert_within(named.effect, none.effect, 0.05)
    assert named.next_prior.sd < none.next_prior.sd


@pytest.mark.parametrize("rule", RULES)
def test_levels_that_are_open_or_new(rule):
    studies = literature(4)
    each = [fitted(rule, studies, kind=level) for level in "abc"]
    open_, new = fitted(rule, studies), fitted(rule, studies, kind="never seen")
    assert open_.effect.mean == pytest.approx(np.mean([c.effect.mean for c in each]), abs=1e-3)
    below = np.mean([c.next_distribution.cdf(np.array([0.1])) for c in each])
    assert open_.next_distribution.cdf(np.array([0.1])) == pytest.approx(below, abs=0.005)
    assert new.effect.sd**2 == pytest.approx(open_.effect.sd**2 + 0.125 * 4 / 3, rel=0.01)
    later = changed(studies[:1], kind=lambda s: "d")
    grown = replay(open_.model, [*studies, *later])
    assert grown.model.moderators == open_.model.moderators
    assert list(grown.slopes) == ["dose", "kind=b", "kind=c", "kind=d"]


def test_a_study_is_surprising_only_given_its_description():
    doses = [*np.tile([0, 1], 8), 10]
    studies = [
        Study(f"S{k}", Estimate(0.15 * d, 0.03), characteristics={"dose": str(d)})
        for k, d in enumerate(doses)
    ]
    assert list(calibration.conflicts(fitted(RULES[0], studies, ()))) == [16]
    assert not len(calibration.conflicts(fitted(RULES[0], studies, ["dose"])))


@pytest.mark.parametrize("rule", RULES)
def test_the_checks_know_the_structure(rule):
    chain = fitted(rule, studies := literature(5))
    assert "too-few" in {each.kind for each in findings(chain)}
    rest = replay(chain.model, [s for s in studies if s.characteristics["cluster"] != "lab 2"])
    assert sensitivity.without_clusters(chain)["lab 2"] == rest.effect
    places, results = sensitivity.left_out(chain)
    assert_within(results[0], sensitivity.without(chain, places[0]), 0.06)
    observed, replicated = replicated_literatures(chain, np.random.default_rng(1)).statistic(
        "SD of the estimates"
    )
    assert np.quantile(replicated, 0.02) < observed < np.quantile(replicated, 0.98)
    with pytest.raises(InputError, match="not given for a chain with moderators or clusters"):
        predictive_p_value(
            chain, parse_null("effect=0", chain), "cdf", 100, np.random.default_rng(1)
        )


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["1", "", "3", "NA"], "missing for S1; S3"),
        (["1", "2", "3", "about 4"], "plain number.*S3 has 'about 4'"),
        (["1,5", "2,5", "3,5", "4,5"], "plain number, with a point"),
        (["a", "A", "a ", "a"], "two different values"),
        (list("abcdefghij"), "can have 8 slopes.*need 9"),
    ],
)
def test_a_moderator_that_cannot_be_used_is_refused(values, message):
    studies = [
        Study(f"S{k}", Estimate(0.1, 0.1), characteristics={"x": v}) for k, v in enumerate(values)
    ]
    with pytest.raises(InputError, match=message):
        fitted(RULES[0], studies, ["x"])


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (Model.of("smd"), "normal(0, 0.5)"),
        (Model.of("correlation"), "normal(0, 0.25)"),
        (Model.of("odds-ratio", rule=RULES[0]), "normal(0, 0.6)"),
        (Model.of("mean-difference", surprising=20), "normal(0, 5)"),
        (Model.of(prior="flat"), "flat"),
    ],
)
def test_the_default_slope_prior_is_half_a_unit(model, expected):
    assert str(model.with_moderators(["dose=0|10"]).moderators[0].slope_prior) == expected
