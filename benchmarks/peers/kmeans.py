"""A Lloyd step, in the parts that every array library shares."""

from typing import Any

from workloads import CENTRES, Array, Function

GPU_CHUNK_ROWS = (1 << 30) // CENTRES  # The distances of narrow points can outgrow a GPU.
CPU_CHUNK_ROWS = (1 << 20) // CENTRES  # These stay in the cache.
WIDEST_BROADCAST = 7


def nearest_compiled(X: Array, C: Array) -> Array:
    """For a compiler, which needs no matrix of distances if the points are narrow."""
    if X.shape[1] <= WIDEST_BROADCAST:
        return ((X[:, None, :] - C) ** 2).sum(2).argmin(1)
    return ((C * C).sum(1) - 2 * (X @ C.T)).argmin(1)


def in_chunks(totals: Function, chunk_rows: int) -> Function:
    """`totals` takes points and centres, and gives each cluster's sum and count."""

    def run(X: Array, C: Array) -> tuple[Array, Array]:
        sums, counts = totals(X[:chunk_rows], C)
        for first in range(chunk_rows, len(X), chunk_rows):
            more_sums, more_counts = totals(X[first:first + chunk_rows], C)
            sums, counts = sums + more_sums, counts + more_counts
        return sums, counts

    return run


def new_centres(xp: Any, sums: Array, counts: Array, C: Array) -> Array:
    return xp.where(counts[:, None] > 0, sums / counts[:, None], C)


def lloyd_step(xp: Any, totals: Function) -> Function:
    """A function of the points and the centres that gives the new centres."""

    def run(X: Array, C: Array) -> Array:
        sums, counts = totals(X, C)
        return new_centres(xp, sums, counts, C)

    return run
