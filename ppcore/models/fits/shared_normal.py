"""The closed form for one shared effect: a recursion on the mean and the precision."""

import math
from collections.abc import Sequence

import numpy as np

from ppcore.distributions.mixtures import Mixtures
from ppcore.models.fits.closed_form import ClosedForm
from ppcore.models.interface import Handover
from ppcore.models.model import Model
from ppcore.numerics import Array, log_normal, running_total


class CommonEffect(ClosedForm):
    """One shared effect. The inflated posterior is what travels on."""

    def __init__(self, model: Model, links: Sequence[Handover]) -> None:
        super().__init__(model, [link.study for link in links])
        self.dilution = np.array([link.inflation for link in links], dtype=float) ** -2
        means, precisions = [self.prior_mean], [self.prior_precision]
        for estimate, noise, dilution in np.c_[self.estimates, self.noise, self.dilution].tolist():
            kept = precisions[-1] * dilution
            precisions.append(kept + 1 / noise)
            means.append((means[-1] * kept + estimate / noise) / precisions[-1])
        self.tau = np.zeros(1)
        self.means, self.variances = np.c_[means], 1 / np.c_[precisions]
        self.log_weights = np.zeros_like(self.means)
        self.orders = np.full(len(means), math.inf)
        self.orders[0] = 0 if self.flat else math.inf

    @property
    def surviving(self) -> Array:
        """The fraction that inflation leaves of the prior's precision, then of each study's."""
        return np.append(np.cumprod(self.dilution[::-1])[::-1], 1)

    def shares(self) -> Array:
        precisions = np.append(self.prior_precision, 1 / self.noise) * self.surviving
        return np.roll(precisions / precisions.sum(), -1)

    def _log_predictions(self) -> tuple[Array, Array]:
        predicted = self.variances[:-1, 0] / self.dilution + self.noise
        return log_normal(self.estimates - self.means[:-1, 0], predicted), log_normal(
            self.estimates, self.noise
        )

    def log_evidence(self) -> tuple[float, float]:
        model, null = self._log_predictions()
        return float(model.sum()), float(null.sum())

    def log_bayes_factors(self) -> Array:
        model, null = self._log_predictions()
        return np.cumsum(null - model)

    def left_out(self, level: float) -> Array:
        """Without a study, what came before it skips one inflation."""
        surviving, count = self.surviving, len(self.noise)
        terms = np.array([np.ones(count), self.estimates]) / self.noise * surviving[1:]
        later = running_total(terms.T[::-1])[::-1][1:]
        kept = np.append(surviving[min(2, count)], surviving[2:])  # the start is never inflated
        earlier = kept / self.variances[:-1, 0]
        precision = earlier + later[:, 0]
        mean = (earlier * self.means[:-1, 0] + later[:, 1]) / precision
        table = Mixtures(np.zeros((count, 1)), mean[:, None], 1 / precision[:, None]).summaries(
            level
        )
        return table if self.orders[count - 1] > 0 else table * np.nan
