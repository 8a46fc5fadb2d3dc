"""Whole arrays to and from codes in one pass, where `Format`'s own methods would be most of a call's time."""

import numpy as np

from .casts import limit, round_shift
from .jit import kernel
from .machine import Array
from .numbers import Format


def nearest_codes(values: Array, format: Format) -> tuple[Array, int]:
    """`format.encode` for finite values and up to 53 bits, and how many of them it clamped."""
    codes = np.empty(values.shape, np.int64)
    flat = np.ascontiguousarray(values, np.float64).ravel()
    return codes, _encode(flat, 2.0**format.fraction, format.low, format.high, codes.ravel())


def narrowed(codes: Array, shift: int, format: Format) -> Array:
    """`format.cast` for codes with `shift` more fraction bits. It may overwrite them."""
    codes = np.ascontiguousarray(codes, np.int64)
    _narrow(codes.ravel(), shift, format.rounding_mode, format.low, format.high, format.overflow_mode)
    return codes


@kernel
def _encode(values: Array, scale: float, low: int, high: int, codes: Array) -> int:
    clamped = 0
    for i in range(len(values)):
        nearest = np.floor(values[i] * scale + 0.5)
        inside = min(max(nearest, low), high)
        codes[i] = inside
        clamped += inside != nearest
    return clamped


@kernel
def _narrow(codes: Array, shift: int, rounding: int, low: int, high: int, overflow: int) -> None:
    for i in range(len(codes)):
        codes[i] = limit(round_shift(codes[i], shift, rounding, 0), low, high, overflow)
