"""Pipelined delays, sums and products. A function gives each one's latency without building it."""

import math
from collections.abc import Sequence

from amaranth import Const, Module, Mux, Signal, Value
from amaranth.hdl import ShapeLike, ValueLike
from amaranth.utils import ceil_log2

LOCAL = "local_register"  #: an attribute
_DSP_BITS = 18  # signed
_LOGIC_BITS = 2  # a factor this narrow needs one subtraction and no DSP block


def index_bits(size: int) -> int:
    """At least one, since Quartus rejects signals of zero width."""
    return max(ceil_log2(size), 1)


def register(
    m: Module, value: ValueLike, name: str, shape: ShapeLike = None, *, reset: bool = False
) -> Value:
    """`value`, a clock later. Only what says that a request is in flight needs a reset."""
    held = Signal(value.shape() if shape is None else shape, name=name, reset_less=not reset)
    m.d.sync += held.eq(value)
    return held


def local_register(m: Module, value: ValueLike, name: str) -> Value:
    """A register that our synthesis keeps apart from its equals, so that it can sit beside its readers.

    Crossing a large core takes most of a clock, and leaves no time for logic.
    """
    held = Signal(value.shape(), name=name, reset_less=True, attrs={LOCAL: 1})
    m.d.sync += held.eq(value)
    return held


def delayed(m: Module, value: ValueLike, clocks: int = 1, *, reset: bool = False) -> Value:
    for _ in range(clocks):
        value = register(m, value, "stage", reset=reset)
    return value


def exceeds_constant(bits: Value, bound: int) -> Value:
    """`bits > bound`, unsigned, as plain logic: that is smaller and faster than a carry chain."""
    result: Value = Const(0)
    for position, bit in enumerate(bits):
        result = bit & result if bound >> position & 1 else bit | result
    return result


def chosen(condition: Value, if_set: ValueLike, if_clear: ValueLike, width: int) -> Value:
    """A multiplexer of plain gates, for a register of few bits among many like it.

    From a `Mux`, synthesis would give each its own enable or reset. Neighbouring flip-flops must share those,
    so hundreds of them make placement slow and poor.
    """
    mask = condition.replicate(width)
    return ((if_set & mask) | (if_clear & ~mask))[:width]


def added(values: Sequence[ValueLike]) -> Value:
    """A balanced sum, in the same clock."""
    half = len(values) // 2
    return added(values[:half]) + added(values[half:]) if half else values[0]


def total(m: Module, values: Sequence[Value], latency: int | None = None) -> Value:
    """The exact sum, `latency` clocks later. By default there is one adder between registers."""
    for remaining in range(total_latency(len(values)) if latency is None else latency, 0, -1):
        group = math.ceil(len(values) ** (1 / remaining) - 1e-9)
        values = [delayed(m, added(values[i : i + group])) for i in range(0, len(values), group)]
    return added(values)


def total_latency(count: int, adders_per_clock: int = 1) -> int:
    return -(-ceil_log2(count) // adders_per_clock)


def product(m: Module, a: Value, b: Value) -> Value:
    """The exact product of signed values, with one DSP block or one adder between registers."""
    a, b = sorted((a, b), key=len, reverse=True)
    width = len(a) + len(b)
    if len(b) <= _LOGIC_BITS:
        return delayed(m, (Mux(b[0], a, 0) - Mux(b[-1], a, 0).shift_left(1))[:width].as_signed())
    # The reset keeps Yosys from packing these registers into an iCE40 DSP block, which it can miscompile.
    parts = [delayed(m, x * y, reset=True).shift_left(i + j) for i, x in _limbs(a) for j, y in _limbs(b)]
    return total(m, parts)[:width].as_signed()


def dsp_blocks(a_bits: int, b_bits: int) -> int:
    return 0 if min(a_bits, b_bits) <= _LOGIC_BITS else _limb_count(a_bits) * _limb_count(b_bits)


def product_latency(a_bits: int, b_bits: int) -> int:
    return 1 + total_latency(max(dsp_blocks(a_bits, b_bits), 1))


def times_constant(value: Value, constant: int) -> Value:
    """By shifts and adds, so that synthesis spends no DSP block on it."""
    return sum(value.shift_left(bit) for bit in range(constant.bit_length()) if constant >> bit & 1)


def _limb_count(bits: int) -> int:
    return -(-(bits - 1) // (_DSP_BITS - 1))


def _limbs(value: Value) -> list[tuple[int, Value]]:
    """Pieces that fit a DSP block, each with its position. Only the top one has a sign."""
    step = _DSP_BITS - 1
    top = step * (_limb_count(len(value)) - 1)
    return [(low, value[low : low + step]) for low in range(0, top, step)] + [(top, value[top:].as_signed())]
