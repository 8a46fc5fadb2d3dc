"""Arithmetic on traces, which are logarithms of counts."""

from amaranth import Cat, Const, Module, Mux, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from mnemogate.model.bcpnn.config import BcpnnConfig
from mnemogate.model.bcpnn.learning.ratios import to_fine
from mnemogate.model.bcpnn.learning.traces import (
    BUMP_FRACTION,
    MANTISSA_FRACTION,
    MANTISSA_OCTAVE_BITS,
    bump_index_shift,
    bump_mantissas,
    gains_from_one,
)
from mnemogate.model.numbers import Format

from ...casts import limited
from ...design import RamUse
from ...pipeline import Pipeline, Stages
from ...ram import Ram
from ..logic import table

ADDER_STAGES = Stages(operands=0, distance=1, mantissa=1, bump=1, sum=1)


def fine(trace: Value, format: Format, config: BcpnnConfig) -> Value:
    """A trace with `config.fine` fraction bits."""
    return to_fine(trace, format, config)[: fine_bits(config)]


def fine_bits(config: BcpnnConfig) -> int:
    return config.octave_bits + config.fine


def rescaled(trace: Value, format: Format, config: BcpnnConfig) -> Value:
    """The model's `rescaled`. Only a trace's octaves change, unless it reaches the lowest allowed."""
    octaves, least = range(1 << format.width - format.fraction), 0 if config.forgetting else 1
    whole = trace[format.fraction :]
    lower = table((max(octave - config.drop, min(octave, least)) for octave in octaves), whole)
    keeps_fraction = table((not least <= octave < least + config.drop for octave in octaves), whole)
    return Cat(Mux(keeps_fraction, trace, 0)[: format.fraction], lower, Const(0, len(whole)))[: len(trace)]


def gain_table(format: Format, copies: int = 1) -> RamUse:
    """The ROM of an adder that `looks_up`."""
    width = int(gains_from_one(format).max()).bit_length()
    return RamUse("gains", 1 << format.width, width, copies, weights=False, writable=False, is_logic=True)


class TraceAdder(wiring.Component):
    """The trace of two counts' `sum`, in `ADDER_STAGES`. `draw` is read at the `bump` stage.

    Adding an empty trace changes nothing, so other values can pass through it too. With `adds_one`, `b`
    is empty or the trace of 1, which spares the comparison. The gain then depends on `a` alone, and
    an adder that `looks_up` reads it from a ROM.
    """

    def __init__(self, format: Format, *, adds_one: bool, looks_up: bool = False) -> None:
        self._format, self._adds_one, self._looks_up = format, adds_one, looks_up
        width, draw = format.width, BUMP_FRACTION - format.fraction
        super().__init__({"a": In(width), "b": In(width), "draw": In(draw), "sum": Out(width)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        format, a, b, shift = self._format, self.a, self.b, len(self.draw)
        operands, distance, mantissa, bump, end = Pipeline(m, ADDER_STAGES)
        larger, apart = self._ordered()
        operands.put(larger=larger, apart=apart[: format.width], both_count=a.any() & b.any())
        if self._looks_up:
            shape = gain_table(format)
            m.submodules.gains = rom = Ram(shape.width, shape.depth, gains_from_one(format), writable=False)
            # An empty trace gains nothing, so its address also serves when there is nothing to add.
            m.d.comb += rom.read_address.eq(operands.carry(Mux(b[format.fraction], a, 0), distance, "trace"))
            mantissa.put(gain=Cat(rom.read_data, Const(0, BUMP_FRACTION + 1 - shape.width)))
        else:
            distance.put(
                mantissa=Mux(distance["both_count"], self._mantissa(distance["apart"]), 0),
                octaves=distance["apart"][format.fraction :],
            )
            mantissa.put(
                gain=mantissa["mantissa"].shift_left(BUMP_FRACTION - MANTISSA_FRACTION) >> mantissa["octaves"]
            )

        # What rounding adds has no bits above the point, so one carry chain adds it and the gain.
        larger, gain, half = bump["larger"], bump["gain"], 1 << (shift - 1)
        offset = {
            "truncate": Const(0, shift),
            "half_up": Const(half, shift),
            "half_even": Mux(larger[0] ^ gain[shift], Const(half, shift), Const(half - 1, shift)),
            "stochastic": self.draw,
        }[format.rounding]
        total = (Cat(gain[:shift], larger) + Cat(offset, gain[shift:]))[shift:]
        m.d.comb += self.sum.eq(limited(bump.carry(total, end, "total"), format))
        return m

    def _ordered(self) -> tuple[Value, Value]:
        """The larger operand, and its distance from the other."""
        a, b, point = self.a, self.b, self._format.fraction
        if not self._adds_one:
            lead = a - b
            return Mux(lead[-1], b, a), Mux(lead[-1], b - a, lead)
        fraction, octaves = a[:point], a[point:]
        lower = table((max(octave - 1, 0) for octave in range(1 << len(octaves))), octaves)
        negated = Cat(bit ^ fraction[:place].any() for place, bit in enumerate(fraction))
        apart = Cat(Mux(octaves.any(), fraction, negated), lower, Const(0, len(octaves)))
        return Mux(b[point] & ~octaves.any(), 1 << point, a)[: len(a)], apart

    def _mantissa(self, distance: Value) -> Value:
        """The model's `bump_mantissas`, whose last octave repeats."""
        format = self._format
        fraction, octaves = distance[bump_index_shift(format) : format.fraction], distance[format.fraction :]
        is_far = octaves[MANTISSA_OCTAVE_BITS:].any()
        row = octaves[:MANTISSA_OCTAVE_BITS] | is_far.replicate(MANTISSA_OCTAVE_BITS)
        return table(bump_mantissas(format), Cat(fraction, row))
