"""The ways a value narrows.

`round_shift` and `wrap` use only operators that integers, NumPy arrays and Amaranth values share, so
the kernels and the cores run these very functions.
"""

from typing import Any

from .jit import inline

ROUNDINGS = ("truncate", "half_up", "half_even", "stochastic")
TRUNCATE, HALF_UP, HALF_EVEN, STOCHASTIC = range(len(ROUNDINGS))
OVERFLOWS = ("saturate", "wrap")
SATURATE, WRAP = range(len(OVERFLOWS))


@inline
def round_shift(value: Any, shift: int, rounding: int, draw: Any) -> Any:
    """`value / 2**shift` as an integer. Stochastic rounding reads the low `shift` bits of `draw`."""
    if shift <= 0:
        return value << -shift
    half = 1 << (shift - 1)
    if rounding == HALF_UP:
        return (value + half) >> shift
    if rounding == HALF_EVEN:
        return (value + (half - 1) + ((value >> shift) & 1)) >> shift
    if rounding == STOCHASTIC:
        return (value + (draw & (2 * half - 1))) >> shift
    return value >> shift


@inline
def wrap(value: Any, low: int, high: int) -> Any:
    """`value` modulo the range `low..high`, whose size is a power of two."""
    return ((value - low) & (high - low)) + low


@inline
def limit(value: int, low: int, high: int, overflow: int) -> int:
    """Bring one integer into `low..high`."""
    if overflow == WRAP:
        return wrap(value, low, high)
    return min(max(value, low), high)
