"""Log weights in the form that recall reads, whichever store they came from."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from ...jit import inline, kernel, packed
from ...machine import Array
from ..config import SweepConfig

_DENSE_IS_FASTER = 16  # vectorised rows beat lists of entries down to about one synapse in this many
_LARGEST_SPREAD_MATRIX = 1 << 24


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
        return cls(*map(np.ascontiguousarray, arrays, types, strict=True))

    def placed(self, sources: Array) -> Self:
        """These rows as those of the rising `sources`, and the others empty. For winner-take-all only."""
        size, lengths = len(self.biases), np.zeros(len(self.biases) + 1, np.int64)
        lengths[sources + 1] = size if self.matrix.size else np.diff(self.starts)
        entries = self.targets, self.excess
        if self.matrix.size:
            entries = np.tile(np.arange(size, dtype=np.int32), len(sources)), self.matrix.ravel()
        defaults = np.zeros((size, self.defaults.shape[1]), self.defaults.dtype)
        defaults[sources[: len(self.defaults)]] = self.defaults
        return self.sparse(self.biases, defaults, np.cumsum(lengths), *entries)

    def for_adding(self) -> Self:
        """For winner-take-all only: the excess over the defaults as a matrix, where that is faster."""
        if not self._is_faster_as_matrix() or np.abs(self.excess).max() > np.iinfo(np.int16).max:
            return self
        matrix = np.zeros((len(self.biases),) * 2, self.matrix.dtype)
        _add_rows(tuple(self), np.arange(len(matrix)), matrix)
        return self._replace(matrix=matrix)

    def for_expanding(self, config: SweepConfig) -> Self:
        """The same weights, as a matrix where that is faster."""
        if not self._is_faster_as_matrix():
            return self
        return self.dense(self.biases, self.rows(config, np.arange(config.size)))

    def _is_faster_as_matrix(self) -> bool:
        return len(self.biases) ** 2 <= min(_DENSE_IS_FASTER * len(self.excess), _LARGEST_SPREAD_MATRIX)

    def mapped(self, config: SweepConfig, biases: Array, convert: Callable[[Array], Array]) -> Self:
        """With `convert` applied to every weight."""
        if self.matrix.size:
            return self.dense(biases, convert(self.matrix))
        sources = np.repeat(np.arange(config.size, dtype=np.int32), np.diff(self.starts))
        bases = self.defaults[sources, config.owners[self.targets]]
        excess = convert(bases + self.excess) - convert(bases)
        return self.sparse(biases, convert(self.defaults), self.starts, self.targets, excess)

    def rows(self, config: SweepConfig, sources: Array) -> Array:
        """The weights from these units to all."""
        if self.matrix.size:
            return self.matrix[sources]
        rows = np.repeat(self.defaults[sources], config.units, axis=1)
        _add_rows(tuple(self), packed(sources, np.int64), rows)
        return rows


@kernel
def without_own(rows: Array, owners: Array, starts: Array) -> Array:
    """Zero, in place, each row's columns toward its own hypercolumn."""
    for row in range(len(rows)):
        for column in range(starts[owners[row]], starts[owners[row] + 1]):
            rows[row, column] = 0
    return rows


@inline
def add_row(support: Array, weights: Weights, source: int, sign: int) -> None:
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
def expand_row(row: Array, weights: Weights, source: int, offsets: Array) -> None:
    """One unit's weights toward all units, from compressed rows."""
    for column in range(len(offsets) - 1):
        for unit in range(offsets[column], offsets[column + 1]):
            row[unit] = weights.defaults[source, column]
    add_row(row, weights, source, 1)


@kernel
def _add_rows(arrays: tuple, sources: Array, rows: Array) -> None:
    for position, source in enumerate(sources):
        add_row(rows[position], Weights(*arrays), source, 1)
