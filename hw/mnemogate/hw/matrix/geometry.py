"""How the matrix is spread over lanes, and how long each part of the pipeline takes."""

from dataclasses import dataclass

import numpy as np
from amaranth.lib import data
from amaranth.utils import ceil_log2

from mnemogate.model.machine import Array
from mnemogate.model.matrix.config import MatrixConfig

from ..datapath import index_bits, product_latency, total_latency

#: Lanes that share control registers. Each group runs a clock behind the last, so no net crosses the chip.
GROUP_LANES = 16


@dataclass(frozen=True)
class Geometry:
    """Column j belongs to lane `j % lanes`, and a row takes `words` consecutive addresses of every lane."""

    config: MatrixConfig
    lanes: int
    learns: bool

    @property
    def lane_bits(self) -> int:
        return ceil_log2(self.lanes)

    @property
    def group_lanes(self) -> int:
        return min(self.lanes, GROUP_LANES)

    @property
    def groups(self) -> int:
        return self.lanes // self.group_lanes

    @property
    def words(self) -> int:
        return -(-self.config.columns // self.lanes)

    @property
    def depth(self) -> int:
        return self.config.outputs * self.words

    def width(self, quantity: str) -> int:
        return self.config.formats[quantity].width

    @property
    def travel(self) -> int:
        """A clock more for a weight to reach its lane, where the RAMs are spread over the chip."""
        return int(self.groups > 1)

    @property
    def sum_latency(self) -> int:
        """From a step entering the first group to its sum leaving the last."""
        multiplying = product_latency(self.width("weight"), self.width("input"))
        return 3 + self.travel + multiplying + total_latency(self.group_lanes) + self.groups

    @property
    def drain(self) -> int:
        """From the last step leaving the sequencer until all its effects are in place."""
        learning = self.learns * product_latency(self.width("target"), self.width("input"))
        return max(self.sum_latency, self.groups + self.travel + learning + 1) + 5

    @property
    def sweep_cycles(self) -> int:
        """One pass over the matrix."""
        return self.depth + self.drain + 5

    @property
    def change_cycles(self) -> int:
        """What each neuron that changes adds to an asynchronous sweep."""
        return self.sum_latency + 6

    @property
    def step_layout(self) -> data.StructLayout:
        """One clock's work for every lane. `select` names one lane, if `selected` is set."""
        return data.StructLayout(
            {
                "address": index_bits(self.depth),
                "word": index_bits(self.words),
                "select": max(self.lane_bits, 1),
                "selected": 1,
                "probe": 1,  # the input is 1 in the selected lane and 0 elsewhere, which reads one weight
                "learn": 1,  # add `operand` times the input, except in the selected lane
                "write": 1,  # store `operand` in the selected lane
                "clear": 1,  # store `operand` in every lane
                "operand": max(self.width("weight"), self.learns * self.width("target")),
            }
        )

    def lane_contents(self, weights: Array) -> Array:
        """Each lane's RAM, from a matrix with a row for each output."""
        padded = np.pad(weights, ((0, 0), (0, -self.config.columns % self.lanes)))
        return padded.reshape(self.depth, self.lanes).T
