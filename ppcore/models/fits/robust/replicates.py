"""Literatures simulated from the robust posterior, with its outliers and its bias."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ppcore.models.fits.robust.assumptions import OUTLIER_WIDTH, relative_chances
from ppcore.models.fits.robust.grid import Grid
from ppcore.models.fits.robust.joint import shift_of
from ppcore.models.replication import Literatures
from ppcore.models.sampling_models import SamplingModel
from ppcore.models.study import Study
from ppcore.numerics import Array, Indices


class Worlds(NamedTuple):
    """Draws from a posterior. `centres` has a row for each study, and the rest one value a draw.

    A study's own part has one of two SDs. `selections` indexes `relative_chances`, or is negative.
    """

    centres: Array
    usual_sd: Array
    outlying_sd: Array
    outlier_share: Array
    slopes: Array
    selections: Indices
    directions: Array


def drawn_from(
    grid: Grid, masses: Array, studies: int, count: int, rng: np.random.Generator
) -> Worlds:
    nodes = rng.choice(masses.size, count, p=masses.ravel() / masses.sum())
    column, shape, row, place = np.unravel_index(nodes, masses.shape)
    selections = column - grid.selection.start
    return Worlds(
        np.broadcast_to(grid.mu[place], (studies, count)),
        grid.tau[row],
        OUTLIER_WIDTH * grid.tau[row],
        (shape == 0) * grid.assumed.outlier_share,
        grid.slopes[np.where(selections < 0, column, 0), place],
        selections,
        grid.directions,
    )


def literatures(worlds: Worlds, studies: Sequence[Study], rng: np.random.Generator) -> Literatures:
    """The first row is the observed literature."""
    found = [_results(worlds, *each, rng) for each in zip(studies, worlds.centres, strict=True)]
    estimates, ses = np.transpose(found, (1, 2, 0))
    return Literatures(estimates, ses**2 / [study.weight for study in studies])


def _results(worlds: Worlds, study: Study, centres: Array, rng: np.random.Generator) -> Array:
    """Run a study by its own design in each world, and under selection again until it appears."""
    design, todo = SamplingModel(study), np.arange(len(centres))
    results = np.array([[study.likelihood.estimate], [study.likelihood.se]], float).repeat(
        len(centres) + 1, 1
    )
    while len(todo):
        outlying = rng.random(len(todo)) < worlds.outlier_share[todo]
        sds = np.where(outlying, worlds.outlying_sd[todo], worlds.usual_sd[todo])
        effects = rng.normal(centres[todo] + worlds.slopes[todo] * shift_of(study), sds)
        results[:, 1 + todo] = design.estimates(design.draw(np.clip(effects, -1e9, 1e9), rng))
        todo = todo[(worlds.selections[todo] >= 0) & study.is_published]
        chances = relative_chances(np.divide(*results[:, 1 + todo]), worlds.directions)
        appears = chances[np.arange(len(todo)), worlds.selections[todo]] ** study.weight
        todo = todo[rng.random(len(todo)) > appears]
    return results
