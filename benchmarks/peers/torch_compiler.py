"""torch.compile, with a way to compile a function without running it.

Many processes can then compile at once. A kernel's first run chooses its launch configuration by
timing several, so it must wait until its process has the GPU to itself.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from workloads import Function

# A pool of compiler processes would take longer to start than these few kernels to compile.
os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")


class Compiler:
    def __init__(self) -> None:
        self.is_dry = False
        # Past these, PyTorch would quietly run a function's further shapes eagerly.
        torch._dynamo.config.recompile_limit = 1000
        torch._dynamo.config.accumulated_recompile_limit = 1000

    def __call__(self, graph: Any, inputs: list[Any]) -> Function:
        """The default back end, behind a switch."""
        values = [node.meta["example_value"] for node in graph.graph.output_node().args[0]]
        outputs = [(tuple(value.shape), value.dtype, value.device) for value in values]
        compiled = torch._dynamo.lookup_backend("inductor")(graph, inputs)

        def run(*arguments: Any) -> Any:
            if self.is_dry:
                return [torch.empty(shape, dtype=dtype, device=device)
                        for shape, dtype, device in outputs]
            return compiled(*arguments)

        return run

    def compile(self, function: Function) -> Function:
        result: Function = torch.compile(function, dynamic=False, backend=self)
        return result

    @contextmanager
    def dry(self) -> Iterator[None]:
        """Compiled functions do nothing meanwhile, and return tensors that hold anything."""
        self.is_dry = True
        try:
            yield
        finally:
            self.is_dry = False
