"""The noise register behind stochastic rounding."""

from typing import Any

from .jit import inline

NOISE_BITS = 32
_MASK = (1 << NOISE_BITS) - 1


@inline
def next_noise(noise: Any) -> Any:
    """Marsaglia's xorshift32, on integers and on Amaranth values. It never leaves zero, or reaches it."""
    noise = noise ^ ((noise << 13) & _MASK)
    noise = noise ^ (noise >> 17)
    return noise ^ ((noise << 5) & _MASK)
