"""The classifier's machines: one that counts, and its frozen form, which holds only weights.

Each is float or bit-accurate, as its configuration says.
"""

import math
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Self

import numpy as np

from ...jit import in_parallel, packed
from ...machine import Array, Arrays, Machine
from ...numbers import Format
from ...state import Stored
from . import rule
from .config import ClassifierConfig

_CELLS_A_BATCH = 1 << 15  # so that a batch stays in the cache


class ClassifierMachine(Machine[ClassifierConfig]):
    """`recall` takes rows of levels, and answers each one's class and margin."""

    config_type = ClassifierConfig

    @abstractmethod
    def weights(self) -> Array:
        """A row for each cell and a column for each class. The last row holds the biases."""

    def recall(self, *fields: Array) -> Arrays:
        supports = self.supports(fields[0])
        winners, margins = np.empty(len(supports), np.int64), np.empty(len(supports), supports.dtype)
        rule.argmax(supports, winners, margins)
        return winners, margins

    def supports(self, levels: Array) -> Array:
        """A column for each class. Only differences within a row mean anything."""
        config, levels, weights = self.config, packed(levels, np.int64), self.weights()
        supports = np.empty((len(levels), config.classes), float if config.weight is None else np.int64)

        def add_up(rows: slice) -> None:
            for batch in self._batches(rows):
                supports[batch] = rule.add_up(config, weights, rule.active_cells(config, levels[batch]))

        in_parallel(add_up, len(levels), config.hypercolumns * config.classes)
        return supports

    def frozen(self) -> FrozenClassifierMachine:
        return FrozenClassifierMachine.of(self.config, self.weights())

    def _batches(self, rows: slice) -> Iterator[slice]:
        size = _CELLS_A_BATCH // self.config.hypercolumns
        return (slice(start, min(start + size, rows.stop)) for start in range(rows.start, rows.stop, size))


class FrozenClassifierMachine(ClassifierMachine):
    """Its state words are the weights, a cell after another."""

    words: Array

    @classmethod
    def of(cls, config: ClassifierConfig, weights: Array) -> Self:
        return cls.holding(config, {"words": weights.ravel()}, {})

    @property
    def formats(self) -> Mapping[str, Format]:
        return {} if self.config.weight is None else {"weight": self.config.weight}

    def declare_state(self) -> Sequence[Stored]:
        config = self.config
        shape, kind = (config.cells * config.classes,), np.float64 if config.weight is None else np.int32
        return [
            Stored.codes(
                "words", shape, config.weight, low=0, high=config.highest, dtype=kind, field="weight"
            )
        ]

    def weights(self) -> Array:
        return self.words.reshape(-1, self.config.classes)


class CountingMachine(ClassifierMachine):
    """`learn` takes rows of levels and their classes.

    Its state words are the counts, then the totals, a row after another. With forgetting the clock follows.
    """

    count_words: Array
    total_words: Array
    clock: Array

    def __init__(self, config: ClassifierConfig) -> None:
        super().__init__(config)
        self.changed()

    @property
    def formats(self) -> Mapping[str, Format]:
        names = ("count", "trace", "weight") if self.config.count else ()
        return {name: getattr(self.config, name) for name in names}

    def declare_state(self) -> Sequence[Stored]:
        config, columns = self.config, self.config.classes + 1
        counts, totals, clocks = config.cells * columns, config.hypercolumns * columns, config.forgetting > 0
        field, last_tick = "count" if clocks else None, (1 << config.clock_bits) - 1
        return [
            Stored.codes("count_words", (counts,), config.count, low=0, field="count"),
            Stored.codes("total_words", (totals,), config.count, low=0, field="count", first=counts),
            Stored("clock", (1,), 0, last_tick * clocks, np.int64, field, first=counts + totals),
        ]

    @property
    def counts(self) -> Array:
        return self.count_words.reshape(self.config.cells, -1)

    @property
    def totals(self) -> Array:
        return self.total_words.reshape(self.config.hypercolumns, -1)

    def changed(self) -> None:
        self._weights: Array | None = None
        self._rows_weighed = 0

    def learn(self, *fields: Array) -> Arrays:
        levels, labels = (packed(field, np.int64) for field in fields)
        self.changed()
        for batch in self._batches(slice(0, len(levels))):
            cells, done = rule.active_cells(self.config, levels[batch]), 0
            while done < len(cells):
                done += self._count_until_halved(cells[done:], labels[batch][done:])
        return ()

    def _count_until_halved(self, cells: Array, labels: Array) -> int:
        config, clock, step = self.config, int(self.clock[0]), self.config.clock_step
        octave, counts, totals = 1 << config.clock_bits, self.counts, self.totals
        rows = min(len(cells), -((clock - octave) // step)) if step else len(cells)
        increments = rule.increments(config, clock + step * np.arange(rows))
        largest = math.inf if config.count is None else float(config.count.high)
        rows, is_full = rule.count(counts, totals, cells, labels, increments, largest, float(config.full))
        has_doubled, self.clock[0] = divmod(clock + step * rows, octave)
        if is_full or has_doubled:
            rule.halve(config, counts, totals)
        return rows

    def weights(self) -> Array:
        if self._weights is None:
            self._weights = self._weigh(np.arange(self.config.cells))
        return self._weights

    def supports(self, levels: Array) -> Array:
        """Every learn changes the weights, so a few recalls between learns weigh only what they read."""
        config = self.config
        self._rows_weighed += len(levels) * config.hypercolumns
        if self._weights is not None or len(levels) != 1 or self._rows_weighed > config.cells:
            return super().supports(levels)
        cells = rule.active_cells(config, packed(levels, np.int64))
        weights = self._weigh(cells[cells != rule.BLANK])
        return rule.add_up(config, weights, np.arange(len(weights), dtype=np.int32)[None])

    def _weigh(self, cells: Array) -> Array:
        """The weights of these cells, which end with the biases' own."""
        config = self.config
        weights = rule.weigh(config, self.counts[cells], self.totals[config.owners[cells]])
        weights[-1] = rule.biases(config, self.counts[-1])
        return packed(weights, np.float64 if config.weight is None else np.int32)
