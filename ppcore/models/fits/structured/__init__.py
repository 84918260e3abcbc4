"""Fits with moderators or clusters: in closed form, or by importance sampling at fixed points."""

from collections.abc import Sequence

from ppcore.errors import InputError
from ppcore.models.design import Design
from ppcore.models.specification import Specification
from ppcore.models.study import Step

MOST_STUDIES = 2000
NO_P_VALUES = (
    "Predictive p-values treat the studies as alike and independent, so they are not given for a "
    "chain with moderators or clusters."
)


def design_of(model: Specification, steps: Sequence[Step]) -> Design:
    if len(steps) > MOST_STUDIES:
        raise InputError(
            f"A chain with moderators or clusters holds up to {MOST_STUDIES:,} studies; this one "
            f"has {len(steps):,}."
        )
    counted, others = ([s.study for s in steps if s.study.counts == c] for c in (True, False))
    return Design(model, counted, others)
