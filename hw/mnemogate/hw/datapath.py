"""Pipelined products and sums. Each has a function that gives its latency without building it."""

from collections.abc import Sequence
from typing import Any

from amaranth import Module, Mux, Signal, Value
from amaranth.utils import ceil_log2

_DSP_BITS = 18  # signed
_LOGIC_BITS = 2  # a factor this narrow needs one subtraction and no DSP block


def delayed(m: Module, value: Any, clocks: int = 1, *, reset_less: bool = True) -> Any:
    for _ in range(clocks):
        register = Signal(value.shape(), reset_less=reset_less, name="stage")
        m.d.sync += register.eq(value)
        value = register
    return value


def chosen(condition: Value, if_set: Any, if_clear: Any, width: int) -> Value:
    """A multiplexer of plain gates, for a register of few bits among many like it.

    From a `Mux`, synthesis would give each its own enable or reset. Neighbouring flip-flops must share those,
    so hundreds of them make placement slow and poor.
    """
    mask = condition.replicate(width)
    return ((if_set & mask) | (if_clear & ~mask))[:width]


def total(m: Module, values: Sequence[Value]) -> Value:
    """The exact sum, with one adder between registers."""
    while len(values) > 1:
        values = [delayed(m, sum(values[i + 1 : i + 2], values[i])) for i in range(0, len(values), 2)]
    return values[0]


def total_latency(count: int) -> int:
    return ceil_log2(count)


def product(m: Module, a: Value, b: Value) -> Value:
    """The exact product of signed values, with one DSP block or one adder between registers."""
    a, b = sorted((a, b), key=len, reverse=True)
    width = len(a) + len(b)
    if len(b) <= _LOGIC_BITS:
        return delayed(m, (Mux(b[0], a, 0) - Mux(b[-1], a, 0).shift_left(1))[:width].as_signed())
    # The reset keeps Yosys from packing these registers into an iCE40 DSP block, which it can miscompile.
    parts = [
        delayed(m, x * y, reset_less=False).shift_left(i + j) for i, x in _limbs(a) for j, y in _limbs(b)
    ]
    return total(m, parts)[:width].as_signed()


def dsp_blocks(a_bits: int, b_bits: int) -> int:
    return 0 if min(a_bits, b_bits) <= _LOGIC_BITS else _limb_count(a_bits) * _limb_count(b_bits)


def product_latency(a_bits: int, b_bits: int) -> int:
    return 1 + total_latency(max(dsp_blocks(a_bits, b_bits), 1))


def times_constant(value: Value, constant: int) -> Any:
    """By shifts and adds, so that synthesis spends no DSP block on it."""
    return sum(value.shift_left(bit) for bit in range(constant.bit_length()) if constant >> bit & 1)


def _limb_count(bits: int) -> int:
    return -(-(bits - 1) // (_DSP_BITS - 1))


def _limbs(value: Value) -> list[tuple[int, Value]]:
    """Pieces that fit a DSP block, each with its position. Only the top one has a sign."""
    step = _DSP_BITS - 1
    top = step * (_limb_count(len(value)) - 1)
    return [(low, value[low : low + step]) for low in range(0, top, step)] + [(top, value[top:].as_signed())]
