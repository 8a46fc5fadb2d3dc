"""How hypercolumns are dealt to lanes, and what passes between the parts of the engine."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from amaranth import Cat, Const, Shape, Signal, Value, signed
from amaranth.lib import data

from mnemogate.model.bcpnn.config import SweepConfig
from mnemogate.model.machine import Array
from mnemogate.model.numbers import Format

from ..datapath import index_bits
from .logic import table

#: Clocks by which a token comes before its weights, so that its controls can reach the lanes.
LEAD = 2
#: The walks that change the traces. At most one is set; with none, a walk is a sweep of a recall.
CHANGE = data.StructLayout({"learn": 1, "rescale": 1, "clear": 1})

_NEARBY_UNITS = 128
_USUAL_PIPELINE = 16  # clocks, from the end of a sweep's last round to the start of its argmax and back
_SHORTEST_SHARED_SWEEP = 8  # clocks; shorter sweeps would need many more contexts to stay busy


@dataclass(frozen=True)
class Lanes:
    """In round r, lane l serves the target hypercolumn `r * count + l`, with all its units in parallel.

    `weight` and `bias` are the formats of what the store gives. With `slots`, the accumulators take a
    sparse group as it is, and otherwise a weight for each unit.
    """

    config: SweepConfig
    count: int
    weight: Format
    bias: Format
    slots: int = 0

    def __iter__(self) -> Iterator[int]:
        return iter(range(self.count))

    @property
    def is_soft(self) -> bool:
        return self.config.step is not None

    @property
    def is_large(self) -> bool:
        """Whether the lanes lie so far apart that a signal needs a clock of its own to reach them all."""
        return sum(map(self.width, self)) > _NEARBY_UNITS

    @property
    def rounds(self) -> int:
        return -(-self.config.hypercolumns // self.count)

    def hypercolumns(self, lane: int) -> range:
        return range(lane, self.config.hypercolumns, self.count)

    def width(self, lane: int) -> int:
        """The most units that the lane meets."""
        return max(self.config.units[lane :: self.count])

    def has_unit(self, lane: int, unit: int | Value, round: Value) -> Value:
        """Whether the lane's hypercolumn in this round exists, and has this unit."""
        sizes = self.config.units[lane :: self.count]
        sizes += (0,) * (self.rounds - len(sizes))
        if isinstance(unit, int):
            return table((unit < size for size in sizes), round)
        return Const(1) if min(sizes) == self.config.widest else unit < table(sizes, round)

    def is_own(self, lane: int, token: data.View) -> Value:
        """Whether the token's source is the hypercolumn that the lane now serves."""
        return (token.source_lane == lane) & (token.source_round == token.round)

    @property
    def round_tokens(self) -> int:
        """The rows that one round of a recall reads."""
        return self.config.size if self.is_soft else self.config.hypercolumns

    @property
    def round_clocks(self) -> int:
        """A round also lasts until the argmax has seen the round before, a unit a clock, or twice if soft."""
        if self.is_soft:
            return max(self.round_tokens, 2 * self.config.widest)
        shortest = -(-_SHORTEST_SHARED_SWEEP // self.rounds) if self.count > 1 else 0
        return max(self.round_tokens, self.config.widest, shortest)

    @property
    def contexts(self) -> int:
        """How many requests the engine holds. While one recall's sweep drains, another's reads its rows.

        The spare half lets later recalls go on while a slow one holds up the responses.
        """
        if self.is_soft or self.count == 1:
            return 1
        draining = (self.config.widest + _USUAL_PIPELINE) / (self.rounds * self.round_clocks)
        return 8 if draining > 1 else 4 if draining > 0.1 else 1

    @property
    def unit_bits(self) -> int:
        return index_bits(self.config.widest)

    @property
    def cue_shape(self) -> Shape:
        """A unit's number, or -1."""
        return signed(self.unit_bits + 1)

    @property
    def unit_depth(self) -> int:
        """Of a lane's RAM that has a word for each of its units, at `unit_address`."""
        return self.rounds << self.unit_bits

    def unit_address(self, round: Value, unit: Value) -> Value:
        return Cat(unit[: self.unit_bits], round)

    def unit_image(self, lane: int, codes: Array) -> list[int]:
        """The contents of such a RAM, from a code for each unit of the network."""
        image, offsets = [0] * self.unit_depth, self.config.offsets
        for round, h in enumerate(self.hypercolumns(lane)):
            first = round << self.unit_bits
            image[first : first + self.config.units[h]] = map(int, codes[offsets[h] : offsets[h + 1]])
        return image

    @property
    def source(self) -> data.StructLayout:
        """A unit of the network: its `row`, and its place among the lanes."""
        return data.StructLayout(
            {
                "row": index_bits(self.config.size + 1),
                "source_lane": index_bits(self.count),
                "source_round": index_bits(self.rounds),
                "unit": self.unit_bits,
                "round": index_bits(self.rounds),
            }
        )

    @property
    def token(self) -> data.StructLayout:
        """One step of a walk: a source unit's row, in one round.

        | Field | |
        |---|---|
        | `change`, `head` | what a learner does here. Its walks begin with a head, which is for the total |
        | `address` | of the row's group in each lane's RAM |
        | `cue`, `known` | the source's cue, and whether the source has an active unit yet |
        | `cues`, `states` | the cue and the active unit of each lane's own hypercolumn |
        | `context`, `clamp` | of the recall |
        | `first`, `final`, `odd` | of its sweep. `final` says that no more are allowed |
        """
        own = data.ArrayLayout(self.cue_shape, self.count)
        flags = "head known clamp first final odd is_first_source ends_source ends_round"
        return data.StructLayout(
            {
                **self.source.members,
                "change": CHANGE,
                "address": index_bits(self.rounds * self.config.size),
                "cue": self.cue_shape,
                "cues": own,
                "states": own,
                "context": index_bits(self.contexts),
                **dict.fromkeys(flags.split(), 1),
            }
        )


@dataclass(frozen=True)
class SlotWeights:
    """A sparse group's weights. Of the slots that have the same target, one is `counted`."""

    values: Sequence[Value]
    targets: Sequence[Value]
    counted: Value
    default: Value


@dataclass(frozen=True)
class Rows:
    """A recall's tokens. `weights[lane][unit]`, or else `slots[lane]`, belong to that of `LEAD` clocks ago.

    Units that a lane's hypercolumn lacks, and weights inside a hypercolumn, may be anything.
    """

    valid: Value
    token: data.View
    weights: Sequence[Sequence[Value]] = ()
    slots: Sequence[SlotWeights] = ()


class BiasPort:
    """A store's way to the biases, which lie beside the argmax. `found` is valid while no recall runs."""

    def __init__(self, lanes: Lanes) -> None:
        self.write = Signal(name="bias_write")
        self.unit = Signal(lanes.source, name="bias_unit")
        self.value, self.found = (
            Signal(lanes.bias.width, name=f"bias_{name}") for name in ("value", "found")
        )
