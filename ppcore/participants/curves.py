"""From a coefficient's log likelihood to the curve that a study stores. A row is one study."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ppcore.likelihoods import CURVE_NODES, Curve, Estimate
from ppcore.numerics import Array, Indices, blocks
from ppcore.numerics.splines import Spline
from ppcore.participants.design import Design


class Tabulation(NamedTuple):
    """The effect's log likelihood at `effects`, on the question's scale."""

    normal: Estimate
    effects: Array
    log_values: Array


def tabulated(design: Design, coefficients: Array, curves: Array) -> list[Tabulation]:
    """Carry the first coefficient's log likelihoods to the effect's scale."""
    effects, top = design.shift + design.unit * coefficients, curves.argmax(axis=1)
    curves = _single_peaked(curves - curves.max(axis=1, keepdims=True), top)
    estimates, ses = _normal_approximations(effects, curves, top).tolist()
    useful = curves > -300
    starts = np.maximum(useful.argmax(axis=1) - 1, 0)
    parts = map(slice, starts.tolist(), (useful.argmax(axis=1) + useful.sum(axis=1) + 1).tolist())
    return [
        Tabulation(Estimate(estimate, se), row[part], curve[part])
        for estimate, se, row, curve, part in zip(
            estimates, ses, effects, curves, parts, strict=True
        )
    ]


def _single_peaked(curves: Array, top: Indices) -> Array:
    """Make each side fall steadily, and level off a side that hardly falls."""
    left = np.arange(curves.shape[1]) < top[:, None]
    before = np.minimum.accumulate(np.where(left, curves, 0)[:, ::-1], axis=1)[:, ::-1]
    after = np.minimum.accumulate(np.where(left, 0, curves), axis=1)
    return np.where(before[:, :1] > -0.05, 0, before) + np.where(after[:, -1:] > -0.05, 0, after)


def _normal_approximations(effects: Array, curves: Array, top: Indices) -> Array:
    """Match the central interval; for a lopsided curve, the steeper side."""
    rows, count = np.arange(len(top)), curves.shape[1]
    signed_root = np.sqrt(-2 * curves) * np.sign(np.arange(count) - top[:, None])
    falls = np.abs(signed_root[:, [0, -1]].T) > 2
    if not falls.any(axis=0).all():
        raise ArithmeticError("The likelihood is flat.")
    roots = np.array([[[-1], [1]], [[-2], [2]]])
    above = np.clip((signed_root <= roots[..., None]).sum(axis=-1), 1, count - 1)
    low, high = signed_root[rows, above - 1], signed_root[rows, above]
    share = (roots - low) / np.where(falls, high - low, 1)
    near, far = (1 - share) * effects[rows, above - 1] + share * effects[rows, above]
    widths = np.where(falls, np.abs(far - near), np.inf)
    steeper = widths.argmin(axis=0), rows
    return np.where(
        widths.max(axis=0) < 2 * widths.min(axis=0),
        [near.mean(axis=0), (far[1] - far[0]) / 4],
        [(2 * near - far)[steeper], widths[steeper]],
    )


def likelihoods(tables: Sequence[Tabulation]) -> list[Curve]:
    """Interpolate each table. Those whose effects are spaced alike share a spline."""
    alike, curves = defaultdict(list), {}
    for place, table in enumerate(tables):
        alike[(_from_0_to_1(table.effects, table.effects) * 1e9).round().tobytes()].append(place)
    for places in (each[block] for each in alike.values() for block in blocks(len(each), 64)):
        normals, effects, log_values = zip(*(tables[place] for place in places), strict=True)
        estimates, ses = np.array([[[each.estimate], [each.se]] for each in normals]).swapaxes(0, 1)
        spline = Spline(_from_0_to_1(effects[0], effects[0]), np.array(log_values))
        rows = spline(_from_0_to_1(estimates + ses * CURVE_NODES, np.array(effects)))
        for place, normal, row in zip(places, normals, rows, strict=True):
            curves[place] = Curve.of(lambda _, row=row: row, normal)  # type: ignore[misc]
    return [curves[place] for place in range(len(tables))]


def _from_0_to_1(x: Array, effects: Array) -> Array:
    return (x - effects[..., :1]) / (effects[..., -1:] - effects[..., :1])
