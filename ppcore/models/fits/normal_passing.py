"""Pass a normal prior through a run of curves, all at once.

Refitting a posterior as a normal adds a precision and a score to its prior's: a *site*, which
depends only weakly on that prior. So every link's prior is summed from the sites before it, and the
sites are matched again until they settle, as in parallel expectation propagation (Minka 2001).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ppcore.distributions.families import Normal
from ppcore.models.fits.study_block import StudyBlock
from ppcore.models.study import Step, normal_terms
from ppcore.numerics import Array, log_normal

_STEP = 0.5
_NODES = _STEP * np.arange(-22, 23)  # in a posterior's SDs
_POWERS = _NODES[:, None] ** np.arange(3)
_MOST_SWEEPS = 12
_SETTLED = 1e-7  # in SDs
_ROUGHEST = 1e-4  # the error of a moment at twice the step, which is far more than at the step


class Passed(NamedTuple):
    """Each link's posterior, its log marginal likelihood, and its log likelihood of no effect."""

    means: Array
    sds: Array
    log_masses: Array
    at_null: Array


def passed_at_once(start: Normal, steps: Sequence[Step]) -> Passed | None:
    """Return None if a posterior is too far from normal for the trapezoid rule on `_NODES`."""
    studies = [step.study for step in steps]
    block, dilutions = StudyBlock(studies), np.array([step.inflation**-2 for step in steps])
    estimates, variances = normal_terms(studies)
    sites = np.array([np.ones(len(steps)), estimates - start.mean]) / variances
    for _ in range(_MOST_SWEEPS):
        totals = [(start.sd**-2, 0.0)]
        for precision, score, dilution in zip(*sites.tolist(), dilutions.tolist(), strict=True):
            totals.append((totals[-1][0] * dilution + precision, totals[-1][1] * dilution + score))
        before, after = np.array(totals).T[:, :-1] * dilutions, np.array(totals).T[:, 1:]
        if not (after[0] > 0).all():
            return None
        centres, spreads = after[1] / after[0], after[0] ** -0.5
        x = centres[:, None] + spreads[:, None] * _NODES
        terms = log_normal(x - (before[1] / before[0])[:, None], 1 / before[0, :, None])
        terms += block.at(start.mean + x)
        top = terms.max(axis=1)
        masses = np.exp(terms - top[:, None])
        total, first, second = moments = (masses @ _POWERS).T
        moved, widened = first / total, second / total - (first / total) ** 2
        if not (widened > 0.1).all():
            return None
        means, sds = centres + spreads * moved, spreads * np.sqrt(widened)
        sites = np.array([np.ones(len(steps)), means]) / sds**2 - before
        if max(np.abs(moved).max(), np.abs(widened - 1).max()) < _SETTLED:
            errors = np.abs(2 * (masses[:, ::2] @ _POWERS[::2]).T - moments) / total
            if errors.max() > _ROUGHEST or masses[:, [0, -1]].max() > 1e-10:
                return None
            log_masses = top + np.log(total * _STEP * spreads)
            return Passed(start.mean + means, sds, log_masses, block.at(np.zeros(1))[:, 0])
    return None
