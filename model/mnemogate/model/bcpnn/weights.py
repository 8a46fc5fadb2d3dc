"""Log weights in the form that recall reads, whichever store they came from."""

from typing import Any, NamedTuple, Self

import numpy as np

from ..jit import inline
from ..machine import Array
from .config import SweepConfig


class Weights(NamedTuple):
    """A full `matrix`, or compressed rows over a default for each (source unit, hypercolumn).

    Values are nats as floats, or codes as integers. Those inside a hypercolumn must be zero. The sweep
    kernels trust every index.
    """

    biases: Array
    matrix: Array
    defaults: Array
    starts: Array
    targets: Array
    excess: Array

    @classmethod
    def dense(cls, biases: Array, matrix: Array) -> Self:
        """`matrix[i, j]` is the weight from unit i to unit j."""
        nothing = np.empty(0, matrix.dtype)
        return cls._typed(biases, matrix, nothing.reshape(0, 0), nothing, nothing, nothing)

    @classmethod
    def sparse(cls, biases: Array, defaults: Array, starts: Array, targets: Array, excess: Array) -> Self:
        """Entries `starts[i]` up to `starts[i + 1]` add `excess` to the default from unit i to `targets`."""
        return cls._typed(biases, np.empty((0, 0), excess.dtype), defaults, starts, targets, excess)

    @classmethod
    def _typed(cls, *arrays: Array) -> Self:
        """Two sets of types in all, so that each kernel compiles at most twice."""
        narrow, wide = (np.float64, np.float64) if arrays[1].dtype.kind == "f" else (np.int16, np.int32)
        types = (wide, narrow, narrow, np.int64, np.int32, wide)
        return cls(*map(np.ascontiguousarray, arrays, types))

    def placed(self, sources: Array) -> Self:
        """These rows as those of the rising `sources`, and the others empty. For winner-take-all only."""
        size, lengths = len(self.biases), np.zeros(len(self.biases) + 1, np.int64)
        lengths[sources + 1] = size if self.matrix.size else np.diff(self.starts)
        entries = self.targets, self.excess
        if self.matrix.size:
            entries = np.tile(np.arange(size, dtype=np.int32), len(sources)), self.matrix.ravel()
        return self.sparse(self.biases, self.defaults, np.cumsum(lengths), *entries)

    def rows(self, config: SweepConfig, sources: Array) -> Array:
        """The weights from these units to all."""
        if self.matrix.size:
            return self.matrix[sources]
        rows = self.defaults[sources][:, config.owners].astype(self.excess.dtype)
        for row, source in zip(rows, sources, strict=True):
            entries = slice(self.starts[source], self.starts[source + 1])
            np.add.at(row, self.targets[entries], self.excess[entries])
        return rows


def without_own(rows: Array, owners: Array, starts: Array) -> Array:
    """Zero, in place, each row's columns toward its own hypercolumn. `owners` rise."""
    bounds, starts = np.searchsorted(owners, np.arange(len(starts))).tolist(), starts.tolist()
    for h in range(len(starts) - 1):
        rows[bounds[h] : bounds[h + 1], starts[h] : starts[h + 1]] = 0
    return rows


@inline
def add_row(support: Array, weights: Any, source: int, sign: int) -> None:
    """Add or subtract one unit's weights. Defaults are left out: they favour no unit of a hypercolumn."""
    if weights.matrix.size == 0:
        for entry in range(np.uint64(weights.starts[source]), np.uint64(weights.starts[source + 1])):
            support[np.uint32(weights.targets[entry])] += sign * weights.excess[entry]
    elif sign > 0:
        for unit in range(len(support)):
            support[unit] += weights.matrix[source, unit]
    else:
        for unit in range(len(support)):
            support[unit] -= weights.matrix[source, unit]


@inline
def expand_row(row: Array, weights: Any, source: int, offsets: Array) -> None:
    """One unit's weights toward all units."""
    if weights.matrix.size:
        for unit in range(len(row)):
            row[unit] = weights.matrix[source, unit]
        return
    for column in range(len(offsets) - 1):
        for unit in range(offsets[column], offsets[column + 1]):
            row[unit] = weights.defaults[source, column]
    add_row(row, weights, source, 1)
