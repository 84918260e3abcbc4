"""Which chains can be computed."""

from collections.abc import Sequence

import numpy as np

from ppcore.errors import InputError
from ppcore.likelihoods import Curve
from ppcore.models.design import is_structured
from ppcore.models.model import Model
from ppcore.models.study import Study, normal_terms

MAX_STUDIES = 20_000
MAX_STUDIES_ON_GRID = 5_000
_FAR_APART = 7.0  # on a log or logit scale
_FAINT = 0.01  # a weight: below it, a steep tail is stretched beyond its table


def _too_many(model: Model, studies: Sequence[Study]) -> bool:
    closed_form = model.rule.has_closed_form and model.is_normal(studies)
    return len(studies) > (MAX_STUDIES if closed_form else MAX_STUDIES_ON_GRID)


def check_size(model: Model, studies: Sequence[Study]) -> None:
    if _too_many(model, studies):
        raise InputError(
            f"A chain holds up to {MAX_STUDIES:,} studies, or {MAX_STUDIES_ON_GRID:,} with the "
            "robust rule, exact likelihoods or a prior that is not normal; this one has "
            f"{len(studies):,}."
        )


def may_be_refused(model: Model, studies: Sequence[Study]) -> bool:
    """Say whether only fitting a chain can tell that it is computable."""
    usual = model.has_rules_own_priors if model.rule.priors else model.is_normal(())
    return (
        not usual
        or _too_many(model, studies)
        or is_structured(model, studies)
        or not _are_ordinary_counts([s for s in studies if isinstance(s.likelihood, Curve)])
        or not _could_be_one_literature(model, studies)
    )


def _are_ordinary_counts(curves: Sequence[Study]) -> bool:
    """Other curves can have any shape, and counts that lie far apart meet in their steep tails."""
    estimates = np.array([study.likelihood.estimate for study in curves if study.counts])
    near = not len(estimates) or np.ptp(estimates) < _FAR_APART
    return bool(near) and all(s.formula and not 0 < s.weight < _FAINT for s in curves)


def _could_be_one_literature(model: Model, studies: Sequence[Study]) -> bool:
    """Say whether the estimates and the prior lie within what a float resolves with ease."""
    centres, spreads = model.prior.landmarks()
    estimates, variances = normal_terms([study for study in studies if study.counts])
    values, widths = np.r_[0, centres, estimates], np.r_[spreads, np.sqrt(variances)]
    return bool(np.ptp(values) < 1e3 * widths.min(initial=np.inf))
