"""The workloads in JAX, compiled with jit."""

import itertools
import os
import sys
from collections.abc import Iterator

import jax
import jax.numpy as jnp
from jax.experimental import sparse

import graphs
import harness
from workloads import Array, Case, Form, Forms
from workloads import batched_fits, common_forms, repeat


def fit(X: Array, y: Array, penalty: Array) -> Array:
    return jnp.linalg.solve(X.T @ X + penalty, y @ X)


def make_forms(case: Case) -> Forms:
    # JAX has no views, so slicing inside the compiled function saves two launches a fit.
    fit_slice = jax.jit(lambda X, y, penalty, i: fit(X[i], y[i], penalty))

    def loop_of_fits(X: Array, y: Array, penalty: Array) -> list[Array]:
        return [fit_slice(X, y, penalty, i) for i in range(case.count)]

    def mapped_fits(X: Array, y: Array, penalty: Array) -> Array:
        return jax.lax.map(lambda part: fit(part[0], part[1], penalty), (X, y))

    all_steps = jax.jit(lambda x: jax.lax.fori_loop(0, case.count, lambda _, z: z + 1, x))

    forms = common_forms(jnp, jax.nn.sigmoid, jax.jit)
    forms["moments"] = [Form("mean, var", jax.jit(lambda X: (X.mean(axis=0), X.var(axis=0))))]
    forms["parfor"] = [
        Form("loop", loop_of_fits),
        Form("lax.map", jax.jit(mapped_fits), ranked=False),
        Form("batched by hand", jax.jit(batched_fits(jnp)), ranked=False),
    ]
    forms["tiny"] = [
        Form("loop", repeat(jax.jit(lambda x: x + 1), case.count, jax.device_get)),
        Form("lax.fori_loop", lambda x: jax.device_get(all_steps(x)), ranked=False),
    ]
    jump = (1 - graphs.DAMPING) / case.rows
    step = Form("jit", jax.jit(lambda G, r: graphs.DAMPING * sparse.csr_matvec(G, r) + jump))
    return forms | {name: [step] for name in graphs.NAMES}


def make_graph(case: Case, seeds: Iterator[int]) -> tuple[Array, Array]:
    return graphs.make_inputs(
        case, jnp,
        uniform=lambda count: jax.random.uniform(jax.random.key(next(seeds)), (count,), "float64"),
        cast=lambda array, dtype: array.astype(dtype),
        csr=lambda values, columns, offsets, n: sparse.CSR(
            (values, columns, offsets), shape=(n, n)),
    )


def main() -> int:
    arguments = harness.make_parser(__doc__).parse_args()

    # JAX reads these when it first touches a device. Naming the platform forbids a fallback.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    settings = {
        "jax_platforms": "cuda,cpu" if arguments.device == "cuda" else "cpu",
        "jax_enable_x64": True,
        "jax_default_matmul_precision": "highest",  # No TF32.
    }
    for name, value in settings.items():
        jax.config.update(name, value)
    device = jax.devices()[0]
    if (device.platform == "cpu") != (arguments.device == "cpu"):
        sys.exit(f"JAX chose {device}, not {arguments.device}")

    seeds = itertools.count(1)
    peer = harness.Peer(
        library=f"JAX {jax.__version__}",
        device=device.device_kind,
        xp=jnp,
        normal=lambda shape, dtype: jax.random.normal(
            jax.random.key(next(seeds)), shape, getattr(jnp, dtype)
        ),
        wait=jax.block_until_ready,
        release=lambda: None,  # JAX reuses what is freed, and has no call to give it back.
        forms=make_forms,
        graph=lambda case: make_graph(case, seeds),
    )
    return harness.run(peer, arguments)


if __name__ == "__main__":
    sys.exit(main())
