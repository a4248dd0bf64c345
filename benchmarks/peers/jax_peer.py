"""The workloads in JAX, compiled with jit."""

import itertools
import os
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import partial

import jax
import jax.numpy as jnp
from jax.experimental import sparse

import graphs
import harness
import jax_lenet
import kmeans
from workloads import Array, Case, Form, Forms, Function
from workloads import batched_fits, common_forms, first_forms, make_inputs, repeat

POOL_PERIOD = 4_194_301  # A prime, so that rows of any width repeat only after as many.
POOL_STRIDE = 10_007  # Between the starts of a case's draws.
MOST_DRAWS = 32
# Products go to cuBLAS as they are, which saves timing dozens of kernels for each shape.
BRIEF_OPTIONS = {"xla_gpu_autotune_level": 0, "xla_gpu_enable_triton_gemm": False}


def fit(X: Array, y: Array, penalty: Array) -> Array:
    return jnp.linalg.solve(X.T @ X + penalty, y @ X)


def by_one_hot(X: Array, C: Array) -> tuple[Array, Array]:
    members = jax.nn.one_hot(kmeans.nearest_compiled(X, C), len(C), dtype=X.dtype)
    return members.T @ X, members.sum(0)


def by_segment_sum(X: Array, C: Array) -> tuple[Array, Array]:
    labels = kmeans.nearest_compiled(X, C)
    counts = jax.nn.one_hot(labels, len(C), dtype=X.dtype).sum(0)
    return jax.ops.segment_sum(X, labels, len(C)), counts


def in_chunks(totals: Function, X: Array, C: Array) -> tuple[Array, Array]:
    """Like `kmeans.in_chunks`, with a loop that is compiled once."""
    size = kmeans.GPU_CHUNK_ROWS

    def add_chunk(i: Array, so_far: tuple[Array, Array]) -> tuple[Array, Array]:
        sums, counts = totals(jax.lax.dynamic_slice_in_dim(X, i * size, size), C)
        return so_far[0] + sums, so_far[1] + counts

    whole_chunks = (len(X) - 1) // size
    result: tuple[Array, Array] = totals(X[whole_chunks * size:], C)
    if whole_chunks > 0:
        result = jax.lax.fori_loop(0, whole_chunks, add_chunk, result)
    return result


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
    forms["kmeans"] = [
        Form(name, jax.jit(kmeans.lloyd_step(jnp, partial(in_chunks, totals))))
        for name, totals in [("one-hot product", by_one_hot), ("segment_sum", by_segment_sum)]
    ]
    forms["lenet"] = [
        Form("reduce_window", jax.jit(jax_lenet.make_step(jax_lenet.pool_by_window))),
        Form("reshape, max", jax.jit(jax_lenet.make_step(jax_lenet.pool_by_reshape))),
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


def inputs_from_pool(case: Case, pool: Array) -> tuple[Array, ...]:
    """Repeats a pool of normal numbers, since a generator takes a second to compile per shape."""
    starts = itertools.count(0, POOL_STRIDE)

    def normal(shape: tuple[int, ...], dtype: str) -> Array:
        return jnp.resize(pool[next(starts):][:POOL_PERIOD].astype(dtype), shape)

    return make_inputs(case, jnp, normal)


class Programs:
    """Each case's inputs and forms. They can be compiled from shapes alone, on many threads."""

    def __init__(self, brief: bool) -> None:
        self.brief = brief
        self.seeds = itertools.count(1)
        self.pool = jax.random.normal(jax.random.key(0), (POOL_PERIOD + MOST_DRAWS * POOL_STRIDE,))
        self.compiled: dict[Case, tuple[Function, list[Form]]] = {}

    def inputs(self, case: Case) -> tuple[Array, ...]:
        if case.name in graphs.NAMES:
            return make_graph(case, self.seeds)
        if case in self.compiled:
            return tuple(self.compiled[case][0](self.pool))
        return inputs_from_pool(case, self.pool)

    def forms(self, case: Case) -> Forms:
        if case in self.compiled:
            return {case.name: self.compiled[case][1]}
        return first_forms(make_forms(case)) if self.brief else make_forms(case)

    def compile_form(self, form: Form, shapes: tuple[Array, ...]) -> Form:
        lower = getattr(form.run, "lower", None)
        if lower is None:  # It is a loop on the host.
            return form
        lowered = lower(*shapes)
        if self.brief:
            with suppress(Exception):  # XLA's options come and go.
                return replace(form, run=lowered.compile(BRIEF_OPTIONS))
        return replace(form, run=lowered.compile())

    def compile_case(self, case: Case) -> None:
        try:
            draw = jax.jit(partial(inputs_from_pool, case))
            shapes = jax.eval_shape(draw, self.pool)
            forms = [self.compile_form(form, shapes) for form in self.forms(case)[case.name]]
            self.compiled[case] = draw.lower(self.pool).compile(), forms
        except Exception as error:
            print(f"{case} is not compiled ahead: {harness.describe(error)}", file=sys.stderr)

    def compile_ahead(self, _peer: harness.Peer, cases: list[Case]) -> None:
        # Tuning needs room for a case's operands, so few may do it at once.
        with ThreadPoolExecutor(8 if self.brief else 2) as threads:
            threads.map(self.compile_case, [c for c in cases if c.name not in graphs.NAMES])


def main() -> None:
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

    programs = Programs(arguments.brief)
    peer = harness.Peer(
        library=f"JAX {jax.__version__}",
        device=device.device_kind,
        inputs=programs.inputs,
        wait=jax.block_until_ready,
        release=lambda: None,  # JAX reuses what is freed, and has no call to give it back.
        forms=programs.forms,
        rehearse=programs.compile_ahead,
    )
    harness.run(peer, arguments)


if __name__ == "__main__":
    main()
