"""The kernel against the multivariate normal that it is a shortcut for."""

import numpy as np
import pytest
from scipy import stats

from ppcore.models import linear_normal


def conditioned(design, estimates, variances, prior):
    """Condition the joint normal of coefficients and estimates, with no use of precisions."""
    start = np.diag(1 / prior.precision)
    marginal = design @ start @ design.T + np.diag(variances)
    gain = start @ design.T @ np.linalg.inv(marginal)
    log_marginal = stats.multivariate_normal(design @ prior.mean, marginal).logpdf(estimates)
    mean = prior.mean + gain @ (estimates - design @ prior.mean)
    return log_marginal, mean, start - gain @ design @ start


@pytest.mark.parametrize("coefficients", [1, 2, 3])
@pytest.mark.parametrize("seed", range(3))
def test_every_way_of_fitting_conditions_the_joint_normal(coefficients, seed):
    rng = np.random.default_rng(seed)
    design = np.c_[np.ones(7), rng.normal(size=(7, coefficients - 1))]
    estimates, variances = rng.normal(1, 1, 7), rng.uniform(0.05, 1, (7, 1)) + np.array([0, 0.3])
    prior = linear_normal.Prior(rng.normal(size=coefficients), rng.uniform(0.2, 2, coefficients))
    fits = (
        (linear_normal.in_sequence(design, estimates, 1 / variances, prior), 4, np.arange(4)),
        (linear_normal.all_at_once(design, estimates[None], 1 / variances, prior), 0, np.arange(7)),
        (linear_normal.without_each(design, estimates, 1 / variances, prior), 0, np.arange(1, 7)),
    )
    for fit, row, used in fits:
        log_marginals, means, covariances = zip(
            *(
                conditioned(design[used], estimates[used], each[used], prior)
                for each in variances.T
            ),
            strict=True,
        )
        assert np.diff(fit.log_marginal[row]) == pytest.approx(np.diff(log_marginals))
        assert fit.mean[row] == pytest.approx(np.array(means))
        assert fit.covariance[row] == pytest.approx(np.array(covariances))
