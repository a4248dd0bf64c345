"""examples/classify in PyTorch, for a folder of idx files, with the same folds and penalties."""

import gzip
import struct
from pathlib import Path

import torch

from workloads import Array

FOLDS = 5
PENALTIES = (0.1, 1, 10, 100, 1000, 10000)


def read_idx(path: Path, device: str) -> Array:
    packed = path.with_name(path.name + ".gz")
    content = gzip.decompress(packed.read_bytes()) if packed.exists() else path.read_bytes()
    (rows,) = struct.unpack_from(">I", content, 4)
    cells = torch.frombuffer(bytearray(content), dtype=torch.uint8, offset=4 + 4 * content[3])
    return cells.view(rows, -1).to(device)


def load(folder: Path, device: str) -> list[tuple[Array, Array]]:
    """The features and the labels of each fold, and then of the test."""
    images, labels, test_images, test_labels = (
        read_idx(folder / f"{part}-{kind}-ubyte", device)
        for part in ("train", "t10k") for kind in ("images-idx3", "labels-idx1"))
    centre = images.mean(0, dtype=torch.float64)
    order = labels[:, 0].argsort(stable=True)
    parts = [(images[order[fold::FOLDS]], labels[order[fold::FOLDS]]) for fold in range(FOLDS)]
    return [(torch.nn.functional.pad((pixels - centre) / 255, (0, 1), value=1), names[:, 0].long())
            for pixels, names in [*parts, (test_images, test_labels)]]


def accuracy(X: Array, labels: Array, weights: Array) -> Array:
    return ((X @ weights).argmax(1) == labels).double().mean()


def train_and_test(parts: list[tuple[Array, Array]]) -> float:
    """The test's accuracy, with the penalty that cross-validation chooses."""
    *folds, test = parts
    classes = int(folds[0][1].max()) + 1
    grams = [X.T @ X for X, _ in folds]
    rights = [X.T @ torch.nn.functional.one_hot(labels, classes).double() for X, labels in folds]
    gram, right = torch.stack(grams).sum(0), torch.stack(rights).sum(0)
    penalised = torch.eye(len(gram), dtype=gram.dtype, device=gram.device)
    penalised[-1, -1] = 0

    def fit(A: Array, B: Array, penalty: float) -> Array:
        return torch.linalg.solve_ex(A + penalty * penalised, B)[0]

    scores = torch.stack([accuracy(*fold, fit(gram - grams[i], right - rights[i], penalty))
                          for penalty in PENALTIES for i, fold in enumerate(folds)])
    best = int(scores.view(len(PENALTIES), FOLDS).mean(1).argmax())
    return float(accuracy(*test, fit(gram, right, PENALTIES[best])))
