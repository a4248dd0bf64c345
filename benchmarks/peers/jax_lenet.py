"""The training step of workloads/lenet.cpp in JAX. It gives velocities, then parameters."""

import jax
import jax.numpy as jnp

from workloads import LEARNING_RATE, MOMENTUM, Array, Function


def pool_by_window(x: Array) -> Array:
    return jax.lax.reduce_window(x, -jnp.inf, jax.lax.max, (1, 1, 2, 2), (1, 1, 2, 2), "VALID")


def pool_by_reshape(x: Array) -> Array:
    """Its gradient fuses, unlike a window's."""
    batch, channels, side, _ = x.shape
    half = side // 2
    return x[:, :, :2 * half, :2 * half].reshape(batch, channels, half, 2, half, 2).max((3, 5))


def make_step(pool: Function) -> Function:
    def loss(parameters: list[Array], x: Array, labels: Array) -> Array:
        for filters, bias in (parameters[0:2], parameters[2:4]):
            x = jax.nn.relu(pool(jax.lax.conv(x, filters, (1, 1), "SAME")) + bias[:, None, None])
        x = jax.nn.relu(x.reshape(len(x), -1) @ parameters[4].T + parameters[5])
        scores = jax.nn.log_softmax(x @ parameters[6].T + parameters[7])
        return -jnp.take_along_axis(scores, labels[:, None], axis=1).mean()

    def step(
        x: Array, labels: Array, parameters: list[Array], velocities: list[Array]
    ) -> list[Array]:
        gradients = jax.grad(loss)(parameters, x, labels)
        new_velocities = [MOMENTUM * v + g for v, g in zip(velocities, gradients)]
        return new_velocities + [p - LEARNING_RATE * (g + MOMENTUM * v)
                                 for p, g, v in zip(parameters, gradients, new_velocities)]

    return step
