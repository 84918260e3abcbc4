"""A made-up study for a student to add in class."""

import numpy as np

from ppcore.distributions.scales import IDENTITY
from ppcore.likelihoods import Estimate
from ppcore.models.model import Model
from ppcore.planning.sample_size import Plan
from ppcore.reported.estimates import curve_cells


def simulated_result(
    model: Model, truth: float, people: int, rng: np.random.Generator
) -> dict[str, str]:
    """Draw the estimate and SE of a study of `people` in total, with a typical design."""
    measure = model.measure
    given = 0.5 if measure.name.endswith("ratio") or measure.name == "risk-difference" else 1.0
    if measure.scale is IDENTITY and not measure.defaults:  # units: take the scale from the priors
        given = 2 * (model.tau_prior.size or abs(truth) or 0.5)
    plan = Plan(measure, given)
    se = float(plan.se(people / plan.groups, np.array([truth]))[0])
    return curve_cells(Estimate(rng.normal(truth, se), se)) | {
        "typed": f"Simulated, with {people} people"
    }
