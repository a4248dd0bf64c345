"""The training step of workloads/lenet.cpp in PyTorch. It gives velocities, then parameters."""

from typing import Any

import torch
import torch.nn.functional as F

from workloads import LEARNING_RATE, MOMENTUM, Array


def loss(parameters: list[Array], x: Array, labels: Array, layout: Any = None) -> Array:
    for filters, bias in (parameters[0:2], parameters[2:4]):
        if layout is not None:
            filters = filters.to(memory_format=layout)
        # As in Spillway's, bias and ReLU follow the maximum, where they have fewer cells.
        x = F.relu(F.max_pool2d(F.conv2d(x, filters, padding=2), 2) + bias[:, None, None])
    x = F.relu(F.linear(x.flatten(1), parameters[4], parameters[5]))
    return F.cross_entropy(F.linear(x, parameters[6], parameters[7]), labels)


def eager_step(
    x: Array, labels: Array, parameters: list[Array], velocities: list[Array], layout: Any = None
) -> list[Array]:
    """The update is `torch.optim.SGD`'s, but out of place, so that every run does the same."""
    with torch.enable_grad():
        leaves = [parameter.detach().requires_grad_() for parameter in parameters]
        gradients = torch.autograd.grad(loss(leaves, x, labels, layout), leaves)
    new_velocities = torch._foreach_add(gradients, velocities, alpha=MOMENTUM)
    torch._foreach_add_(gradients, new_velocities, alpha=MOMENTUM)
    return [*new_velocities, *torch._foreach_add(parameters, gradients, alpha=-LEARNING_RATE)]


def whole_step(
    x: Array, labels: Array, parameters: list[Array], velocities: list[Array]
) -> list[Array]:
    """For torch.compile, which makes one graph of both passes and the update."""
    gradients = torch.func.grad(loss)(parameters, x, labels)
    new_velocities = [MOMENTUM * v + g for v, g in zip(velocities, gradients)]
    return new_velocities + [p - LEARNING_RATE * (g + MOMENTUM * v)
                             for p, g, v in zip(parameters, gradients, new_velocities)]
