"""What the address generators of all kinds of tilings share."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

from amaranth import Cat, Const, Module, Value
from amaranth.lib.data import View

from mnemogate.model.tilings import Tiling

from ..datapath import index_bits
from ..pipeline import Pipeline, Stages


class Located(NamedTuple):
    """Each lane's row, and its share if the tilings interpolate."""

    rows: list[Value]
    shares: list[Value]


class AddressGenerator(ABC):
    """Takes levels and a turn on every clock, and finds a row for each lane `latency` clocks later.

    In turn t, lane l serves tiling `t * lanes + l`. A lane past the last tiling gets some row that exists.
    Making a generator builds nothing, so its latency can go into a schedule.
    """

    def __init__(self, tiling: Tiling, lanes: int) -> None:
        self.lanes, self.turns = lanes, -(-tiling.tilings // lanes)
        self.row_bits = index_bits(tiling.rows)
        self._tilings, self._levels = tiling.tilings, tiling.levels

    @property
    @abstractmethod
    def stages(self) -> Stages: ...

    @property
    def latency(self) -> int:
        return self.stages.latency

    @property
    def multipliers(self) -> int:
        """The DSP blocks that it takes."""
        return 0

    def build(self, m: Module, levels: View, turn: Value) -> Located:
        """Add the generator to `m`. The rows may come from an adder, so register them before more logic."""
        pipeline = Pipeline(m, self.stages)
        next(iter(pipeline)).put(turn=turn)
        used = [Value.cast(levels[d])[: index_bits(count)] for d, count in enumerate(self._levels)]
        rows, shares = self._locate(m, pipeline, used)
        return Located([(row | Const(0, self.row_bits))[: self.row_bits] for row in rows], shares)

    def tilings_of(self, lane: int) -> list[int]:
        """The tiling that a lane serves in each turn. If the last turn has none for it, it repeats one."""
        own = [*range(lane, self._tilings, self.lanes)]
        return own + own[-1:] * (self.turns - len(own))

    @abstractmethod
    def _locate(self, m: Module, pipeline: Pipeline, levels: list[Value]) -> Located:
        """The pipeline carries `turn`."""


def by_turn(turn: Value, choices: Sequence[Value]) -> Value:
    """`choices[turn]`, for unsigned values."""
    if all(choice is choices[0] for choice in choices):
        return choices[0]
    width, index = max(map(len, choices)), turn[: index_bits(len(choices))]
    padded = [choice if len(choice) == width else choice | Const(0, width) for choice in choices]
    return Cat(Cat(choice[bit] for choice in padded).bit_select(index, 1) for bit in range(width))


def constant_by_turn(turn: Value, constants: Sequence[int]) -> Value:
    """`constants[turn]`, for unsigned numbers. A bit that is the same in all turns costs nothing."""
    count, bits = len(constants), []
    for bit in range(max(int(max(constants)).bit_length(), 1)):
        column = sum((int(constant) >> bit & 1) << t for t, constant in enumerate(constants))
        is_fixed = column in (0, (1 << count) - 1)
        bits.append(
            Const(column & 1) if is_fixed else Const(column, count).bit_select(turn[: index_bits(count)], 1)
        )
    return Cat(bits)
