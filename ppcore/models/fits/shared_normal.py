"""The closed form for one shared effect: precisions add, after inflation has divided them."""

import math
from collections.abc import Sequence

import numpy as np

from ppcore.distributions.mixtures import Mixtures
from ppcore.models import linear_normal
from ppcore.models.fits.closed_form import ClosedForm
from ppcore.models.fits.normal_replicates import NormalReplicator
from ppcore.models.interface import Evidence
from ppcore.models.replication import Replicator
from ppcore.models.specification import Specification
from ppcore.models.study import Step
from ppcore.numerics import Array, log_normal, running_total


class SharedNormal(ClosedForm):
    """The inflated posterior is what travels on (Brand et al. 2019)."""

    def __init__(self, model: Specification, steps: Sequence[Step]) -> None:
        super().__init__(model, steps)
        self.dilution = np.array([step.inflation for step in self.steps], dtype=float) ** -2
        self._terms = (
            np.c_[np.ones(len(self.steps)), self.estimates] / self.sampling_variances[:, None]
        )
        totals = [(self.prior.precision[0], self.prior.precision[0] * self.prior.mean[0])]
        for precision, score, dilution in np.c_[self._terms, self.dilution].tolist():
            totals.append((totals[-1][0] * dilution + precision, totals[-1][1] * dilution + score))
        self._totals, self.log_tau, self.tau = np.array(totals), np.array([-np.inf]), np.zeros(1)
        self.means, self.variances = _posteriors(self._totals)
        self.log_weights = np.zeros_like(self.means)
        self.finite_moments = np.append(
            0 if self.flat else math.inf, np.full(len(self.steps), math.inf)
        )

    @property
    def surviving(self) -> Array:
        return np.append(np.cumprod(self.dilution[::-1])[::-1], 1)

    def shares(self) -> Array:
        return self._terms[:, 0] * self.surviving[1:] / self._totals[-1, 0]

    def replicator(self) -> Replicator:
        return NormalReplicator(self)

    def _log_predictions(self) -> tuple[Array, Array]:
        predicted = self.variances[:-1, 0] / self.dilution + self.sampling_variances
        model = log_normal(self.estimates - self.means[:-1, 0], predicted)
        return model, log_normal(self.estimates, self.sampling_variances)

    def log_evidence(self) -> Evidence:
        model, null = self._log_predictions()
        return Evidence(float(model.sum()), float(null.sum()))

    def log_bayes_factors(self) -> Array:
        model, null = self._log_predictions()
        return np.cumsum(null - model)

    def left_out(self, level: float) -> Array:
        """Without a study, what came before it skips one inflation."""
        surviving, count = self.surviving[:, None], len(self.steps)
        later = running_total((self._terms * surviving[1:])[::-1])[::-1][1:]
        kept = np.vstack([surviving[min(2, count)], surviving[2:]])  # the start is never inflated
        posteriors = _posteriors(kept * self._totals[:-1] + later)
        table = Mixtures(np.zeros((count, 1)), *posteriors).summaries(level)
        return table if self.finite_moments[count - 1] > 0 else table * np.nan


def _posteriors(totals: Array) -> tuple[Array, Array]:
    """From rows of a precision and a score, return columns of means and variances."""
    flat = linear_normal.Prior.flat()
    mean, covariance, _ = linear_normal.solved(totals[:, :1, None], totals[:, 1:], flat)
    return mean, covariance[..., 0]
