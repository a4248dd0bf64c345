"""The clusters' sums and counts in PyTorch, in two ways, eager and compiled."""

import torch

import kmeans
from workloads import Array, Function


def nearest(X: Array, C: Array) -> Array:
    return torch.addmm((C * C).sum(1), X, C.T, alpha=-2).argmin(1)


def members(labels: Array, C: Array) -> Array:
    return (labels[:, None] == torch.arange(len(C), device=C.device)).to(C.dtype)


def eager_index_add(X: Array, C: Array) -> tuple[Array, Array]:
    labels = nearest(X, C)
    return torch.zeros_like(C).index_add_(0, labels, X), torch.bincount(labels, minlength=len(C))


def eager_one_hot(X: Array, C: Array) -> tuple[Array, Array]:
    labels = nearest(X, C)
    return members(labels, C).T @ X, torch.bincount(labels, minlength=len(C))


# `bincount` would break the graph, since its result's size depends on the data.
def compiled_index_add(X: Array, C: Array) -> tuple[Array, Array]:
    labels = kmeans.nearest_compiled(X, C)
    return torch.zeros_like(C).index_add_(0, labels, X), members(labels, C).sum(0)


def compiled_one_hot(X: Array, C: Array) -> tuple[Array, Array]:
    one_hot = members(kmeans.nearest_compiled(X, C), C)
    return one_hot.T @ X, one_hot.sum(0)


def totals(compiled: bool, prepare: Function, on_gpu: bool) -> dict[str, Function]:
    """`prepare` compiles a function, or returns it as it is."""
    ways = {"one-hot product": compiled_one_hot if compiled else eager_one_hot,
            "index_add": compiled_index_add if compiled else eager_index_add}
    chunk_rows = kmeans.GPU_CHUNK_ROWS if on_gpu else kmeans.CPU_CHUNK_ROWS
    return {name: kmeans.in_chunks(prepare(way), chunk_rows) for name, way in ways.items()}
