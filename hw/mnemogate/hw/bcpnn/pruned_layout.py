"""Where a `PrunedMachine`'s state words lie in the lanes' RAMs.

A lane has the planes of its hypercolumns, one after another. Their biases and entries share one RAM. Their
ends are dealt to an even and an odd RAM, so that one clock reads both a row's end and its start.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from mnemogate.model.machine import Array

from ..datapath import index_bits
from .ports import Lanes


@dataclass(frozen=True)
class PrunedLayout:
    """The arrays here have an element for each plane."""

    machine: Any
    lanes: Lanes

    @cached_property
    def first_addresses(self) -> Array:
        return self.machine.config.sections[:-1:3]

    @cached_property
    def entry_words(self) -> Array:
        """Biases included."""
        return np.add(self.machine.config.units, self.machine.config.counts)

    @cached_property
    def end_words(self) -> Array:
        return np.diff(self.machine.config.sections)[2::3]

    @cached_property
    def entry_bases(self) -> Array:
        return self._bases(self.entry_words)

    @cached_property
    def end_bases(self) -> Array:
        return self._bases(self.end_words)

    @property
    def entry_bits(self) -> int:
        config = self.machine.config
        return max(config.weight.width + config.target_bits, config.bias.width)

    @property
    def word_bits(self) -> int:
        return max(self.entry_bits, self.machine.config.end_bits)

    @cached_property
    def index_bits(self) -> int:
        """Of a position in any lane's entries or ends."""
        return index_bits(
            max(max(self.entry_depth(lane), self.end_depth(lane)) for lane in range(self.lanes.count))
        )

    def by_round(self, values: Sequence[int] | Array, lane: int) -> list[int]:
        """Those of the lane's planes, and 0 in a round where it has none."""
        own = [int(value) for value in values[lane :: self.lanes.count]]
        return own + [0] * (self.lanes.rounds - len(own))

    def entry_depth(self, lane: int) -> int:
        return sum(self.by_round(self.entry_words, lane))

    def end_depth(self, lane: int) -> int:
        """Of the even and the odd RAM together."""
        return sum(self.by_round(self.end_words, lane))

    def entries(self, lane: int) -> Array:
        return self._contents(lane, self.first_addresses, self.entry_words)

    def ends(self, lane: int) -> Array:
        return self._contents(lane, self.first_addresses + self.entry_words, self.end_words)

    def _bases(self, words: Array) -> Array:
        bases, count = np.empty_like(words), self.lanes.count
        for lane in range(count):
            bases[lane::count] = np.cumsum(words[lane::count]) - words[lane::count]
        return bases

    def _contents(self, lane: int, firsts: Array, words: Array) -> Array:
        addresses = [firsts[plane] + np.arange(words[plane]) for plane in self.lanes.hypercolumns(lane)]
        return self.machine.read(np.concatenate(addresses))[0]
