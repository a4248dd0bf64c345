"""Parts of neural networks."""

import torch
import torch.nn.functional as nnf

from torch_families.inputs import Inputs, Run, f32
from workloads import Array


def softmax_1k(make: Inputs) -> Run:
    X = make.uniform(f32, make.tall(500_000), 1000, 1, -4, 4)
    return make.fused(lambda: nnf.softmax(X, dim=1))


def layer_norm(make: Inputs) -> Run:
    d = 768
    X = make.uniform(f32, make.tall(800_000), d, 1, -1, 3)
    gain, bias = make.uniform(f32, 1, d, 2, 0.5, 1.5)[0], make.uniform(f32, 1, d, 3)[0]
    return make.fused(lambda: nnf.layer_norm(X, (d,), gain, bias, 1e-5))


def attention(make: Inputs) -> Run:
    n = make.side(16384)
    Q, K, V = (make.uniform(f32, n, 128, seed, -most, most)[None, None]
               for seed, most in [(1, 2), (2, 2), (3, 1)])
    return lambda: nnf.scaled_dot_product_attention(Q, K, V)[0, 0]


def mlp(make: Inputs) -> Run:
    """Each run goes on from the last."""
    n, features, hidden, classes = make.tall(8192), 784, 2048, 10
    X, labels = make.uniform(f32, n, features, 1), make.integers(n, classes, 2)
    shapes = [(features, hidden), (hidden, hidden), (hidden, classes),
              (1, hidden), (1, hidden), (1, classes)]
    weights = [make.uniform(f32, rows, cols, 3 + i, -0.05, 0.05).requires_grad_()
               for i, (rows, cols) in enumerate(shapes)]
    W1, W2, W3, b1, b2, b3 = weights
    optimiser = torch.optim.SGD(weights, lr=0.1)

    @make.fused
    def forward() -> Array:
        H2 = torch.addmm(b2[0], torch.addmm(b1[0], X, W1).relu(), W2).relu()
        return nnf.cross_entropy(torch.addmm(b3[0], H2, W3), labels)

    def run() -> tuple[Array, ...]:
        optimiser.zero_grad()
        loss = forward()
        loss.backward()
        optimiser.step()
        return (loss, *weights)

    return run
