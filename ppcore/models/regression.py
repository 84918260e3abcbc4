"""The classical meta-regression or three-level model, by REML, as metafor's `rma` and `rma.mv`."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from ppcore.models import multilevel
from ppcore.models.classical import Reml, i_squared, least_squares, reml, reml_tau
from ppcore.models.design import Design
from ppcore.models.linear_normal import Posterior
from ppcore.models.moderators import Description
from ppcore.numerics import Array

_STEPS = np.linspace(-1, 1, 7)


class Regression(NamedTuple):
    """`reml` has the average at one description, the total τ and the test of what is left (Q_E).

    `slopes` has each estimate with its SE. `between` is the part of τ² between clusters, if any.
    """

    reml: Reml
    slopes: dict[str, tuple[float, float]]
    between: float | None
    i_squared: float


def classical_fit(
    design: Design | None, estimates: Array, variances: Array, at: Description
) -> Regression | None:
    """Fit the model that matches a chain's moderators and clusters, if it has any."""
    if design is None:
        fit = reml(estimates, variances)
        return fit and Regression(fit, {}, None, i_squared(fit.tau, variances))
    if (described := design.of_description(at)).variance:
        return None
    return regression(design, estimates, variances, described.averaged().rows[0])


def regression(design: Design, estimates: Array, variances: Array, row: Array) -> Regression | None:
    """Return None if the studies are too few, or too alike, to estimate every part."""
    rows = design.rows
    if (df := len(rows) - rows.shape[1]) < 1 or np.linalg.matrix_rank(rows, 1e-6) < rows.shape[1]:
        return None
    tau, between = reml_tau(rows, estimates, variances), None
    fit = least_squares(rows, estimates, variances, np.array([tau]))
    if np.bincount(design.clusters + 1)[1:].max(initial=0) > 1:
        tau, between, fit = _three_levels(design, estimates, variances, tau)
    mean, covariance = fit.mean[0, 0], fit.covariance[0, 0]

    def estimated(contrast: Array) -> tuple[float, float]:
        return float(contrast @ mean), float(np.sqrt(contrast @ covariance @ contrast))

    fitted, spread = least_squares(rows, estimates, variances, np.zeros(1)).fitted(rows)
    q = float(((estimates - fitted[:, 0]) ** 2 / variances).sum())
    typical = df / ((1 - spread[:, 0] / variances) / variances).sum()
    return Regression(
        Reml(*estimated(row), tau, q, float(chdtrc(df, q))),
        {name: estimated(contrast) for name, contrast in design.contrasts.items()},
        between,
        float(tau**2 / (tau**2 + typical)),
    )


def _three_levels(
    design: Design, estimates: Array, variances: Array, tau: float
) -> tuple[float, float, Posterior]:
    """Scan the two SDs, then close in on the highest peak. Return the total τ and the variance
    between clusters with the fit.
    """

    def best(outer: Array, inner: Array) -> tuple[Array, Posterior]:
        sds = np.reshape(np.meshgrid(outer, inner), (2, -1))
        fit = multilevel.all_at_once(design.rows, estimates, variances, design.clusters, *sds**2)
        return sds[:, fit.log_marginal.argmax()], fit

    scale = max(tau, float(np.sqrt(variances.min())))
    scan = scale * np.append(0, np.geomspace(0.02, 8, 13))
    sds = best(scan, scan)[0]
    reach = np.maximum(0.7 * sds, 0.02 * scale)
    for _ in range(60):
        moved = np.abs((found := best(*(sds[:, None] + reach[:, None] * _STEPS))[0]) - sds)
        sds, reach = np.abs(found), reach * np.where(moved > 0.9 * reach, 1.5, 0.5)
        if reach.max() < 1e-7 * scale:
            break
    sds = np.where(sds < 1e-4 * scale, 0, sds)
    return float(np.hypot(*sds)), float(sds[0] ** 2), best(*sds[:, None])[1]
