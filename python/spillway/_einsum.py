"""Einstein's notation, as products of two operands at a time."""

from __future__ import annotations

import collections
import math
import re
from typing import TYPE_CHECKING, Any, NamedTuple

from . import _core
from ._arguments import ArrayLike
from ._conversion import arrays_of, asarray, stored
from ._dtypes import as_dtype, result_type
from ._errors import ShapeError
from ._indexing import diagonal
from ._shaping import squeeze

if TYPE_CHECKING:
    from ._array import ndarray

_TERM = r"[A-Za-z]*(?:\.\.\.)?[A-Za-z]*"


class _Term(NamedTuple):
    """An array with a label for each axis. Digits stand for the axes of an ellipsis."""

    cells: ndarray
    labels: str

    def keeping(self, wanted: str) -> _Term:
        """Summed over its other labels."""
        summed = [axis for axis, label in enumerate(self.labels) if label not in wanted]
        if not summed:
            return self
        return _Term(self.cells.sum(summed, self.cells.dtype),
                     "".join(label for label in self.labels if label in wanted))

    def arranged(self, *groups: str) -> ndarray:
        """With one axis for each group of labels."""
        order = [self.labels.index(label) for label in "".join(groups)]
        return _core.reshape(_core.permuted(self.cells, order),
                             [math.prod(self.extents(group)) for group in groups])

    def extents(self, labels: str) -> list[int]:
        return [self.cells.shape[self.labels.index(label)] for label in labels]


def _labelled(cells: ndarray, text: str) -> _Term:
    spare = cells.ndim - len(text.replace("...", ""))
    if spare < 0 or (spare > 0 and "..." not in text):
        raise ShapeError(f"einsum: the subscripts {text!r} do not fit the shape {cells.shape}")
    labels = text.replace("...", "76543210"[8 - spare:])
    for label in dict.fromkeys(labels):
        while labels.count(label) > 1:
            first, last = labels.index(label), labels.rindex(label)
            if cells.shape[first] != cells.shape[last]:
                raise ShapeError(f"einsum: {label!r} has two extents in the shape {cells.shape}")
            cells = diagonal(cells, 0, first, last)
            labels = labels[:first] + labels[first + 1:last] + labels[last + 1:] + label
    return _Term(cells, labels)


def _unbroadcast(terms: list[_Term]) -> list[_Term]:
    """Without the axes of one cell that another term has longer."""
    extents: dict[str, int] = {}
    for term in terms:
        for label, extent in zip(term.labels, term.cells.shape):
            if extent != 1 and extents.setdefault(label, extent) != extent:
                raise ShapeError(f"einsum: {label!r} has the extents {extents[label]} and {extent}")
    shorn = []
    for cells, labels in terms:
        dropped = [axis for axis, label in enumerate(labels)
                   if cells.shape[axis] != extents.get(label, 1)]
        shorn.append(_Term(squeeze(cells, dropped),
                           "".join(label for axis, label in enumerate(labels)
                                   if axis not in dropped)))
    return shorn


def _multiplied(left: _Term, right: _Term, wanted: str) -> _Term:
    left, right = left.keeping(wanted + right.labels), right.keeping(wanted + left.labels)
    batch = "".join(label for label in left.labels if label in right.labels and label in wanted)
    summed = "".join(label for label in left.labels if label not in wanted)
    down = "".join(label for label in left.labels if label not in right.labels)
    across = "".join(label for label in right.labels if label not in left.labels)
    if down or across:
        cells = _core.matmul(left.arranged(batch, down, summed),
                             right.arranged(batch, summed, across))
    else:
        cells = _core.vecdot(left.arranged(batch, summed), right.arranged(batch, summed), -1)
    return _Term(_core.reshape(cells, left.extents(batch + down) + right.extents(across)),
                 batch + down + across)


def einsum(subscripts: str, /, *operands: ArrayLike, out: Any = None, dtype: Any = None,
           optimize: Any = False) -> ndarray:
    """Sums of products, as NumPy spells them: "ij,jk->ik". Operands are taken from the left."""
    text = subscripts.replace(" ", "")
    inputs, arrow, output = text.partition("->")
    if not re.fullmatch(f"{_TERM}(?:,{_TERM})*(?:->{_TERM})?", text) or (
            inputs.count(",") + 1 != len(operands)):
        raise ValueError(f"einsum: {subscripts!r} are no subscripts for {len(operands)} operands")
    arrays = arrays_of(operands)
    own = result_type(*arrays) if dtype is None else as_dtype(dtype)
    terms = _unbroadcast([_labelled(asarray(cells, own), labels)
                          for cells, labels in zip(arrays, inputs.split(","))])
    known = {label for term in terms for label in term.labels}
    spare = "".join(sorted(filter(str.isdigit, known), reverse=True))
    if not arrow:
        counts = collections.Counter(filter(str.isalpha, inputs))
        output = "..." + "".join(sorted(label for label in counts if counts[label] == 1))
    output = output.replace("...", spare)
    if len(set(output)) < len(output) or not set(spare) <= set(output) <= known:
        raise ValueError(f"einsum: the result of {subscripts!r} does not follow from its operands")
    result = terms.pop(0)
    if len(arrays) == 1 and output and set(output) == set(result.labels):
        # NumPy gives a view. A diagonal is a copy here, so assigning to it must not pass for that.
        view = _core.permuted(result.cells, [result.labels.index(label) for label in output])
        return stored(view if view.ndim == arrays[0].ndim else _core.broadcast(view, view.shape),
                      out)
    while terms:
        result = _multiplied(result, terms.pop(0), output + "".join(term.labels for term in terms))
    return stored(result.keeping(output).arranged(*output)[()], out)
