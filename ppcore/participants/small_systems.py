"""Linear algebra on many small matrices."""

import numpy as np

from ppcore.numerics import Array


def solved(matrices: Array, right: Array) -> tuple[Array, Array]:
    """Solve a stack of positive definite systems, and return their log determinants too.

    LAPACK takes one matrix at a time, so many small ones are eliminated side by side instead.
    """
    count, width, _ = matrices.shape
    if count < 4 * width**3:
        return np.linalg.solve(matrices, right), np.linalg.slogdet(matrices)[1]
    table = np.empty((width, width + right.shape[2], count))
    table[:, :width], table[:, width:] = matrices.transpose(1, 2, 0), right.transpose(1, 2, 0)
    for k in range(width):
        table[k, k + 1 :] /= table[k, k]
        for others in (table[:k], table[k + 1 :]):
            others[:, k + 1 :] -= others[:, k, None] * table[k, k + 1 :]
    log_determinant = np.log(np.abs(table.diagonal())).sum(axis=1)
    return table[:, width:].transpose(2, 0, 1), log_determinant
