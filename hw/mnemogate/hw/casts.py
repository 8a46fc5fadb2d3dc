"""The model's casts, on Amaranth values."""

from amaranth import Const, Module, Mux, Shape, Value
from amaranth.hdl import ValueLike
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from mnemogate.model.casts import round_shift
from mnemogate.model.numbers import Format


def shape_of(format: Format) -> Shape:
    return Shape(format.width, format.signed)


def rounded(value: ValueLike, shift: int, format: Format, draw: ValueLike = 0) -> Value:
    """`value / 2**shift`, rounded as `format` says, and wide enough never to overflow."""
    return round_shift(Value.cast(value), shift, format.rounding_mode, draw)


def overflows(value: ValueLike, format: Format) -> Value:
    """Whether a code lies outside the format. It tests the top bits, which is cheaper than comparing."""
    value = Value.cast(value)
    top = value[format.width - format.signed :]
    if not value.shape().signed:
        return top.any() if len(top) else Const(0)
    if format.signed:
        return top.any() & ~top.all() if len(top) > 1 else Const(0)
    return top.any() if len(top) else value[-1]


def wrapped(value: ValueLike, format: Format) -> Value:
    low_bits = (Value.cast(value) | Const(0, format.width))[: format.width]
    return low_bits.as_signed() if format.signed else low_bits


def limited(value: ValueLike, format: Format) -> Value:
    """A code brought into the format's range, by saturating or wrapping as the format says."""
    value = Value.cast(value)
    if format.overflow == "wrap":
        return wrapped(value, format)
    low, high = Const(format.low, shape_of(format)), Const(format.high, shape_of(format))
    rail = Mux(value[-1], low, high) if value.shape().signed else high
    return Mux(overflows(value, format), rail, wrapped(value, format))


class Cast(wiring.Component):
    """Combinational cast of `i` in one format to `o` in another. Only stochastic rounding reads `draw`."""

    def __init__(self, source: Format, target: Format) -> None:
        self._target = target
        self._shift = source.fraction - target.fraction
        super().__init__(
            {
                "i": In(shape_of(source)),
                "draw": In(max(self._shift, 1)),
                "o": Out(shape_of(target)),
                "overflow": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        value = rounded(self.i, self._shift, self._target, self.draw)
        m.d.comb += [
            self.o.eq(limited(value, self._target)),
            self.overflow.eq(overflows(value, self._target)),
        ]
        return m
