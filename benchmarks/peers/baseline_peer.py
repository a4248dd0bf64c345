"""The baselines of the workloads that cross the link to the GPU. Each checks its own result."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import torch

import cublas_xt
import harness
from harness import Record
from pinned import pinned_normal, pinned_zeros, row_blocks
from workloads import Array, Case

XT_BLOCK_DIMENSION = 8192


def dtype_of(case: Case) -> Any:
    return torch.float32 if case.type == "float" else torch.float64


def check_close(got: Array, expected: Array, case: Case) -> None:
    error = float((got - expected).abs().max() / expected.abs().max())
    if not error <= harness.TOLERANCE[case.type]:
        raise ArithmeticError(f"wrong result: relative error {error:.3g}")


def median_seconds(form: str, work: Callable[[], Any], case: Case) -> float:
    torch.cuda.synchronize()
    seconds = harness.median_seconds(work, lambda _: torch.cuda.synchronize(), case)
    print(f"baselines, {case.name}, {form}: {1e3 * seconds:.3f} ms", file=sys.stderr, flush=True)
    return seconds


def spill_ridge(case: Case) -> Record:
    """All of X is streamed on every pass. One stream copies while the other computes."""
    dtype = dtype_of(case)
    with pinned_normal(case.rows, case.cols, dtype) as X:
        blocks = row_blocks(X)
        p = torch.randn(case.cols, dtype=dtype, device="cuda") / case.cols**0.5
        streams = [torch.cuda.Stream() for _ in range(2)]
        buffers = [torch.empty(blocks[0].shape, dtype=dtype, device="cuda") for _ in streams]

        def one_pass() -> Array:
            totals = [torch.zeros_like(p) for _ in streams]
            for stream in streams:
                stream.wait_stream(torch.cuda.current_stream())
            for i, block in enumerate(blocks):
                with torch.cuda.stream(streams[i % 2]):
                    part = buffers[i % 2][:len(block)]
                    part.copy_(block, non_blocking=True)
                    totals[i % 2].addmv_(part.T, part @ p)
            for stream in streams:
                torch.cuda.current_stream().wait_stream(stream)
            return totals[0] + totals[1]

        weights = p.cpu()
        expected = sum(block.T @ (block @ weights) for block in blocks)
        check_close(one_pass().cpu(), expected, case)
        form = "PyTorch, streamed from pinned memory"
        return {"seconds": median_seconds(form, one_pass, case), "form": form}


def spill_gemm(case: Case) -> Record:
    dtype = dtype_of(case)
    with (
        pinned_normal(case.rows, case.cols, dtype) as A,
        pinned_normal(case.cols, case.cols, dtype) as B,
        pinned_zeros(case.rows, case.cols, dtype) as C,
        cublas_xt.multiplier(XT_BLOCK_DIMENSION) as multiply,
    ):
        multiply(A, B, C)
        torch.cuda.synchronize()
        probe = torch.randn(case.cols, dtype=dtype)
        check_close(C @ probe, A @ (B @ probe), case)
        form = f"cuBLASXt, blocks of {XT_BLOCK_DIMENSION}"
        return {"seconds": median_seconds(form, partial(multiply, A, B, C), case), "form": form}


def transfer(case: Case) -> Record:
    """Pinned copies are the link's ceiling, and pageable ones are what a plain program gets."""
    dtype = dtype_of(case)
    source = torch.randn((case.rows, case.cols), dtype=dtype, device="cuda")
    size_bytes = source.numel() * source.element_size()
    stages: list[Record] = []

    def round_trip(kind: str, host: Array) -> None:
        back = torch.zeros_like(source)
        for name, to, origin in [("to the host", host, source), ("to the device", back, host)]:
            form = f"PyTorch, {kind}, {name}"
            seconds = median_seconds(form, partial(to.copy_, origin), case)
            stages.append({"name": form, "seconds": seconds,
                           "rate": size_bytes / seconds / 1e9, "unit": "GB/s"})
        if not torch.equal(back, source):
            raise ArithmeticError(f"the round trip through {kind} memory changed the matrix")

    with pinned_zeros(case.rows, case.cols, dtype) as pinned:
        round_trip("pinned", pinned)
    round_trip("pageable", torch.zeros((case.rows, case.cols), dtype=dtype))
    return {"stages": stages}


BASELINES = {"spill-ridge": spill_ridge, "spill-gemm": spill_gemm, "transfer": transfer}


def measure(case: Case, _rival_seconds: float | None) -> Record:
    if case.name not in BASELINES:
        raise ValueError(f"there is no baseline for {case.name}")
    return BASELINES[case.name](case)


def main() -> None:
    parser = harness.make_parser(__doc__)
    arguments = parser.parse_args()
    if arguments.device != "cuda":
        parser.error("the baselines need a GPU")
    torch.set_float32_matmul_precision("highest")  # No TF32.
    torch.set_grad_enabled(False)
    torch.manual_seed(1)
    harness.run_plan(f"Baselines (PyTorch {torch.__version__})", torch.cuda.get_device_name(),
                     measure, torch.cuda.empty_cache, torch.cuda.synchronize, arguments)


if __name__ == "__main__":
    main()
