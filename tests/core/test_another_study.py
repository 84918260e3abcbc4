"""The chance that one more study changes a chain's conclusion."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from ppcore import InputError, Model, replay
from ppcore.distributions.tabulated import Tabulated
from ppcore.examples import TRANSPLANT
from ppcore.models.interface import Fit, Rule
from ppcore.models.rules import RULES
from ppcore.models.study import normal_terms
from ppcore.planning import conclusion
from ppcore.planning.conclusion import Conclusion, planned_study, prospect
from ppcore.planning.sample_size import Plan, Planner
from tests.support import studies_of

STUDIES = studies_of([0.45, 0.2, 0.38, 0.3], [0.15, 0.12, 0.2, 0.14])


def planner_of(chain, inflation=1, vague_share=0.0, given=1.0, smallest=None):
    prior = chain.passed_on(inflation, vague_share).prior
    return Planner(prior, Plan(chain.model.measure, given), smallest=smallest)


@pytest.mark.parametrize("inflation", [1, 3])
def test_one_shared_effect_has_a_closed_form(inflation):
    chain = replay(Model.of("smd", rule="common-effect", prior="flat"), studies_of([0.1], [0.12]))
    found, se = prospect(chain, planner_of(chain, inflation), 200), 0.1
    precision = 0.12**-2 + se**-2
    estimate = stats.norm(0.1, np.hypot(0.12 * inflation, se))

    def below(mean):
        """The chance that the new posterior mean is below this."""
        return estimate.cdf((mean * precision - 0.1 / 0.12**2) * se**2)

    reach = 1.959964 / precision**0.5
    assert found.now is Conclusion.UNCLEAR
    assert found.chances[Conclusion.ABOVE] == pytest.approx(1 - below(reach), abs=1e-3)
    assert found.change == pytest.approx(1 - below(reach) + below(-reach), abs=1e-3)
    assert found.width_after == pytest.approx(2 * reach)
    small = prospect(chain, planner_of(chain, inflation, smallest=0.25), 200).chances
    assert small[Conclusion.TOO_SMALL] == pytest.approx(
        below(0.25 - reach) - below(reach - 0.25), abs=1e-3
    )
    assert sum(small.values()) == pytest.approx(1)


class Outliers(Fit):
    """Studies scatter by a Student-t, so a far result is discounted and the posterior is skewed."""

    def effect(self, state):
        estimates, variances = normal_terms(self.studies[:state])
        nodes = np.sinh(np.linspace(-5, 5, 301)) / 8
        squares = (nodes[:, None] - estimates) ** 2 / (variances + 0.04)
        peaked = np.logaddexp(-2 * np.log1p((nodes / 0.05) ** 2), -2 * np.log1p(nodes**2) - 5)
        return Tabulated(nodes, peaked - 2 * np.log1p(squares / 3).sum(axis=1))

    def passed(self, state, inflation):
        return self.effect(state).inflated(2 * inflation)


OUTLIERS = Rule(name="outliers", label="Outliers", meaning="", effects_differ=True, fit=Outliers)


@pytest.mark.parametrize(
    ("rule", "studies"),
    [(RULES["random-effects"], STUDIES), (OUTLIERS, [*STUDIES, *studies_of([0.6] * 2, [0.1] * 2)])],
)
def test_any_rule_agrees_with_replaying_every_result(rule, studies, monkeypatch):
    chain, replays = replay(replace(Model.of("smd"), rule=rule), studies), []
    monkeypatch.setattr(conclusion, "replay", lambda *given: replays.append(1) or replay(*given))
    prospect(chain, planner_of(chain), 100)
    assert (first := len(replays)) <= 23
    planner, se = planner_of(chain, 1.5, 0.2), (2 / 100) ** 0.5
    found = prospect(chain, planner, 100)
    assert len(replays) == first  # another prior for the study needs none

    rng = np.random.default_rng(1)
    draws = rng.normal(planner.prior.quantile(rng.uniform(size=200_000)), se)
    estimates = np.quantile(draws, (np.arange(400) + 0.5) / 400)
    after = [replay(chain.model, [*studies, planned_study(y, se)]).effect for y in estimates]
    sides = np.array([(each.lower > 0) - (each.upper < 0) for each in after])
    changed = (sides != (chain.effect.lower > 0) - (chain.effect.upper < 0)).mean()
    assert 0.05 < changed < 0.95
    assert found.change == pytest.approx(changed, abs=0.006)  # 400 results, and 200,000 draws


@pytest.mark.parametrize("rule", RULES.values(), ids=RULES)
def test_every_rule_gives_an_answer(rule):
    measure = "odds-ratio" if rule.suits(Model.of("odds-ratio").measure) else "proportion"
    model = Model.of(measure, rule=rule.name, prior="normal(0, 1)")
    odds = Model.of("odds-ratio").measure
    chain = replay(model, [entry.study(odds) for entry in TRANSPLANT.entries[1:3]])
    found = prospect(chain, planner_of(chain, given=0.4), 150)
    assert found.width_after > 0
    assert sum(found.chances.values()) == pytest.approx(int(model.measure.compares))


def test_a_very_long_chain_is_refused():
    chain = replay(Model.of("smd", rule="common-effect"), studies_of([0.1] * 1001, [0.2] * 1001))
    with pytest.raises(InputError, match="up to 1,000 studies"):
        prospect(chain, planner_of(chain), 100)
