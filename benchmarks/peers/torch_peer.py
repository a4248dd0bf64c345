"""The workloads in PyTorch, eager or compiled."""

import os
import sys

import torch

import graphs
import harness
from workloads import Array, Case, Form, Forms, Function
from workloads import batched_fits, common_forms, each_slice, repeat


def fit(X: Array, y: Array, penalty: Array) -> Array:
    return torch.linalg.solve(torch.addmm(penalty, X.T, X), X.T @ y)


def fit_unchecked(X: Array, y: Array, penalty: Array) -> Array:
    """Unlike `solve`, `solve_ex` does not wait for the device to report a singular system."""
    return torch.linalg.solve_ex(torch.addmm(penalty, X.T, X), X.T @ y)[0]


def var_mean(X: Array) -> tuple[Array, Array]:
    variance, mean = torch.var_mean(X, dim=0, correction=0)
    return mean, variance


def make_forms(case: Case, compiled: bool) -> Forms:
    def prepare(function: Function) -> Function:
        result: Function = torch.compile(function, dynamic=False) if compiled else function
        return result

    forms = common_forms(torch, torch.sigmoid, prepare)
    forms["moments"] = [
        Form("mean, var", prepare(lambda X: (X.mean(dim=0), X.var(dim=0, correction=0)))),
        Form("var_mean", prepare(var_mean)),
    ]
    forms["parfor"] = [
        Form("loop of solve", each_slice(prepare(fit))),
        Form("loop of solve_ex", each_slice(prepare(fit_unchecked))),
    ]
    forms["tiny"] = [Form("loop", repeat(prepare(lambda x: x + 1), case.count, torch.Tensor.cpu))]
    jump = (1 - graphs.DAMPING) / case.rows
    addmv = Form("addmv", lambda G, r: torch.addmv(torch.full_like(r, jump), G, r,
                                                   alpha=graphs.DAMPING))
    # torch.compile takes no sparse tensors, so it gets only what follows the product.
    forms |= graphs.make_forms(case, prepare, *([] if compiled else [addmv]))
    if not compiled:
        forms["parfor"].append(Form("batched by hand", batched_fits(torch), ranked=False))
    return forms


def make_graph(case: Case, device: str) -> tuple[Array, Array]:
    return graphs.make_inputs(
        case, torch,
        uniform=lambda count: torch.rand(count, dtype=torch.float64, device=device),
        cast=lambda array, dtype: array.to(getattr(torch, dtype)),
        csr=lambda values, columns, offsets, n: torch.sparse_csr_tensor(
            offsets, columns, values, (n, n)),
    )


def main() -> int:
    parser = harness.make_parser(__doc__)
    parser.add_argument("--compile", action="store_true", help="use torch.compile")
    arguments = parser.parse_args()
    device = arguments.device
    on_gpu = device == "cuda"

    # A pool of compiler processes would take longer to start than these few kernels to compile.
    os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")
    torch.set_float32_matmul_precision("highest")  # No TF32.
    torch.set_grad_enabled(False)
    torch.manual_seed(1)

    peer = harness.Peer(
        library=f"PyTorch {torch.__version__}" + (" compiled" if arguments.compile else ""),
        device=torch.cuda.get_device_name() if on_gpu else "cpu",
        xp=torch,
        normal=lambda shape, dtype: torch.randn(shape, dtype=getattr(torch, dtype), device=device),
        wait=lambda _: torch.cuda.synchronize() if on_gpu else None,
        release=torch.cuda.empty_cache,
        forms=lambda case: make_forms(case, arguments.compile),
        graph=lambda case: make_graph(case, device),
    )
    return harness.run(peer, arguments)


if __name__ == "__main__":
    sys.exit(main())
