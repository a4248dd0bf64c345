"""The workloads in PyTorch, eager or compiled."""

import sys
import warnings
from functools import cache, partial

import torch

import graphs
import harness
import kmeans
import torch_kmeans
import torch_lenet
from torch_compiler import Compiler
from workloads import Array, Case, Form, Forms, Function
from workloads import batched_fits, common_forms, each_slice, first_forms, make_inputs, repeat


def fit(X: Array, y: Array, penalty: Array) -> Array:
    return torch.linalg.solve(torch.addmm(penalty, X.T, X), X.T @ y)


def fit_unchecked(X: Array, y: Array, penalty: Array) -> Array:
    """Unlike `solve`, `solve_ex` does not wait for the device to report a singular system."""
    return torch.linalg.solve_ex(torch.addmm(penalty, X.T, X), X.T @ y)[0]


def var_mean(X: Array) -> tuple[Array, Array]:
    variance, mean = torch.var_mean(X, dim=0, correction=0)
    return mean, variance


def make_forms(case: Case, compiler: Compiler | None, on_gpu: bool, brief: bool) -> Forms:
    compiled = compiler is not None

    def prepare(function: Function) -> Function:
        return compiler.compile(function) if compiler else function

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
    forms["kmeans"] = [Form(name, kmeans.lloyd_step(torch, totals))
                       for name, totals in torch_kmeans.totals(compiled, prepare, on_gpu).items()]
    if compiled:
        forms["lenet"] = [Form("one graph", prepare(torch_lenet.whole_step))]
        return first_forms(forms) if brief else forms
    forms["lenet"] = [
        Form("channels first", torch_lenet.eager_step),
        Form("channels last", partial(torch_lenet.eager_step, layout=torch.channels_last)),
    ]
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


def inputs_from(fill: Function, case: Case, device: str) -> tuple[Array, ...]:
    return make_inputs(case, torch,
                       lambda shape, dtype: fill(shape, dtype=getattr(torch, dtype), device=device))


class AbsentGraph:
    """Stands in for G while what follows the product is compiled."""

    def __matmul__(self, r: Array) -> Array:
        return torch.empty_like(r)


def compile_ahead(compiler: Compiler, device: str, peer: harness.Peer, cases: list[Case]) -> None:
    def compile_case(case: Case) -> None:
        if case.name in graphs.NAMES:
            dtype = torch.float32 if case.type == "float" else torch.float64
            inputs: tuple[Array, ...] = (AbsentGraph(),
                                         torch.empty(case.rows, dtype=dtype, device=device))
        else:
            inputs = inputs_from(torch.empty, case, device)
        for form in peer.forms(case)[case.name]:
            form.run(*inputs)

    with compiler.dry():
        for case in cases:
            try:
                compile_case(case)
            except Exception as error:
                print(f"{case} is not compiled ahead: {harness.describe(error)}", file=sys.stderr)
            peer.release()


def main() -> None:
    parser = harness.make_parser(__doc__)
    parser.add_argument("--compile", action="store_true", help="use torch.compile")
    arguments = parser.parse_args()
    device = arguments.device
    on_gpu = device == "cuda"

    torch.set_float32_matmul_precision("highest")  # No TF32.
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    torch.set_grad_enabled(False)
    torch.manual_seed(1)
    warnings.filterwarnings("ignore", "Sparse (CSR tensor support|invariant checks)")

    compiler = Compiler() if arguments.compile else None
    rehearse: Function = harness.rehearse_small
    if compiler:
        rehearse = partial(compile_ahead, compiler, device)
    peer = harness.Peer(
        library=f"PyTorch {torch.__version__}" + (" compiled" if compiler else ""),
        device=torch.cuda.get_device_name() if on_gpu else "cpu",
        inputs=lambda case: (make_graph(case, device) if case.name in graphs.NAMES
                             else inputs_from(torch.randn, case, device)),
        wait=lambda _: torch.cuda.synchronize() if on_gpu else None,
        release=torch.cuda.empty_cache,
        forms=cache(lambda case: make_forms(case, compiler, on_gpu, arguments.brief)),
        rehearse=rehearse,
    )
    harness.run(peer, arguments)


if __name__ == "__main__":
    main()
