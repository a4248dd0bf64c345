"""The graphs of the PageRank workloads, distributed as those of workloads/graphs.cpp are."""

from collections.abc import Callable
from typing import Any

from workloads import Array, Case, Form, Forms, Function

NAMES = ("pagerank", "pagerank-skewed")
DAMPING = 0.85
SCATTER = 2_654_435_761


def make_inputs(
    case: Case, xp: Any, uniform: Callable[[int], Array], cast: Callable[[Array, str], Array],
    csr: Function,
) -> tuple[Array, Array]:
    """G and r. `csr` takes values, sorted int32 columns, int32 offsets and the number of nodes."""
    nodes, links = case.rows, case.rows * case.cols
    dtype = "float32" if case.type == "float" else "float64"

    def below(fractions: Array) -> Array:
        return cast(fractions * nodes, "int64")

    col = below(uniform(links))
    link = xp.cumsum(xp.ones_like(col), 0) - 1  # Unlike `arange`, this is on the device of `col`.
    if case.name == "pagerank":
        row = link // case.cols
    else:
        row = xp.where(link < nodes, 0, below(uniform(links) ** 3) * SCATTER % nodes)
        col = xp.where(link < nodes, link, col)
    # Repeated links become one. Spillway adds them up, which stores the same number of cells.
    cells = xp.unique(row * nodes + col)
    offsets = xp.searchsorted(cells, xp.concatenate([link[:nodes], link[:1] + nodes]) * nodes)
    values = cast(xp.ones_like(cells), dtype) / case.cols
    G = csr(values, cast(cells % nodes, "int32"), cast(offsets, "int32"), nodes)
    return G, cast(uniform(nodes) * 2 / nodes, dtype)


def make_forms(case: Case, prepare: Function, *others: Form) -> Forms:
    """`prepare` compiles the work that follows the product, or returns it as it is."""
    jump = (1 - DAMPING) / case.rows

    def damp(product: Array) -> Array:  # CuPy cannot fuse a lambda.
        return DAMPING * product + jump

    finish = prepare(damp)
    forms = [Form("G @ r", lambda G, r: finish(G @ r)), *others]
    return {name: forms for name in NAMES}
