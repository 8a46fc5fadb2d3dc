"""How hypercolumns are dealt to lanes, and the ports between the sweep logic and a synapse store."""

from dataclasses import dataclass
from typing import Any

from amaranth import Shape, Value, signed
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from mnemogate.model.numbers import Format

from ..casts import shape_of
from ..datapath import index_bits
from ..protocol import Protocol
from ..streams import message_layout
from .logic import table


@dataclass(frozen=True)
class Lanes:
    """In round r, lane l serves the target hypercolumn `r * count + l`, with all its units in parallel.

    `config` is a fixed-point `SweepConfig`, and `bias` the format of the store's biases.
    """

    config: Any
    count: int
    bias: Format

    @property
    def rounds(self) -> int:
        return -(-self.config.hypercolumns // self.count)

    def hypercolumns(self, lane: int) -> range:
        return range(lane, self.config.hypercolumns, self.count)

    def width(self, lane: int) -> int:
        """The most units that the lane meets."""
        return max(self.config.units[lane :: self.count])

    def has_unit(self, lane: int, unit: int, round: Value) -> Value:
        """Whether the lane's hypercolumn in this round exists, and has this unit."""
        sizes = self.config.units[lane :: self.count]
        return table([*(unit < size for size in sizes), *[False] * (self.rounds - len(sizes))], round)

    @property
    def cue_shape(self) -> Shape:
        """A unit's number, or -1."""
        return signed(index_bits(self.config.widest) + 1)

    @property
    def token(self) -> data.StructLayout:
        """One step of a walk. A round is a `head`, then rows of source units, hypercolumn by hypercolumn.

        A store needs only `head`, `round` and `row`; the head's `row` is that of some unit.
        """
        return data.StructLayout(
            {
                "head": 1,
                "round": index_bits(self.rounds),
                "row": index_bits(self.config.size),
                "source_lane": index_bits(self.count),
                "source_round": index_bits(self.rounds),
                "unit": index_bits(self.config.widest),
                "known": 1,
                "cue": self.cue_shape,
                "ends_source": 1,
                "ends_round": 1,
            }
        )

    def rows(self, weight: Shape | None = None, bias: Shape | None = None) -> wiring.Signature:
        """A token with its answer: `biases[lane][unit]` for a head, or else `weights[lane][unit]`.

        Units that a lane's hypercolumn lacks, and weights inside a hypercolumn, may be anything.
        `coming` is the next clock's token, which gives it time to reach the lanes.
        """
        size = self.count, self.config.widest
        return wiring.Signature(
            {
                "valid": Out(1),
                "token": Out(self.token),
                "coming": Out(self.token),
                "weights": Out(weight or shape_of(self.config.weight)).array(*size),
                "biases": Out(bias or shape_of(self.bias)).array(*size),
            }
        )


def store_signature(protocol: Protocol, lanes: Lanes) -> wiring.Signature:
    """What holds the synapses.

    Each token from `fetch` comes out of `rows` once, in order, after any delay; reset drops them. `command`
    gets every request but recall and configure, never during a recall. The store raises `ready` when the
    request may be answered, and from the next clock holds the response's fields in `answer`.
    """
    return wiring.Signature(
        {
            "fetch": In(stream.Signature(lanes.token)),
            "rows": Out(lanes.rows()),
            "command": In(stream.Signature(message_layout(protocol.requests))),
            "answer": Out(message_layout(protocol.responses)["body"].shape),
        }
    )
