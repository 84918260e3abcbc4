"""How far the order of the studies can move a chain whose inflation compounds."""

import numpy as np

from ppcore.chain import Chain, replay
from ppcore.errors import InputError


def range_over_orders(chain: Chain) -> tuple[float, float] | None:
    """Return the lowest and highest final median found by reordering the studies.

    Later studies are discounted less, so the mean is highest when the studies with most influence
    above it come last. Re-sorting by that until nothing moves (Dinkelbach's method) is exact
    for normal likelihoods with one inflation. Otherwise the true range may be a little wider.
    """
    if chain.effect is None:
        return None
    studies = [study for study in chain.studies if study.counts]
    estimates, variances = chain.normal_terms
    model, medians = chain.model, [chain.effect.median]
    for sign in (-1, 1):
        mean, order = chain.effect.mean, None
        for _ in range(8):
            influence = sign * (estimates - model.reporting.from_display(mean)) / variances
            order, previous = np.argsort(influence).tolist(), order
            if order == previous:
                break
            try:
                effect = replay(model, [studies[index] for index in order]).effect
            except InputError:  # a family rule cannot take every order
                break
            assert effect is not None
            settled = abs(effect.mean - mean) < 1e-9 * effect.sd and previous is not None
            mean = effect.mean
            medians.append(effect.median)
            if settled:
                break
    return min(medians), max(medians)
