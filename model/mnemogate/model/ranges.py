"""The range that values take, and the formats that hold it."""

import math
import warnings

import numpy as np

from .codes import nearest_codes
from .errors import SaturationWarning
from .machine import Array
from .memory import Usage
from .numbers import Format


def range_of(values: Array) -> Usage:
    return Usage(float(values.min()), float(values.max()))


def magnitude(usage: Usage) -> float:
    return max(-usage.low, usage.high)


def weight_usage(values: Array, format: Format | None) -> Usage:
    """Weights at either end of their format count as saturated."""
    ends = (format.low * format.step, format.high * format.step) if format else ()
    return Usage(float(values.min()), float(values.max()), int(np.isin(values, ends).sum()))


def covering(largest: float, width: int) -> Format:
    """The finest signed format of this width that holds `-largest` to `largest`."""
    highest_code = max((1 << (width - 1)) - 1, 1)
    return Format(width, math.floor(math.log2(highest_code / (largest or 1))))


def best_full_scale(values: Array, highest_code: int) -> float:
    """What the highest code should stand for. With few codes, clipping outliers beats a coarse step."""
    largest = float(np.abs(values).max()) or 1.0
    sample = values.ravel()[:: values.size // 100_000 | 1]
    candidates = largest * 2 ** -np.arange(0, 4, 0.125)

    def error(full_scale: float) -> float:
        step = full_scale / highest_code
        return float(np.sum((np.round(np.clip(sample, -full_scale, full_scale) / step) * step - sample) ** 2))

    return largest if highest_code > 31 else float(min(candidates, key=error))


def encode_checked(values: Array, format: Format | None, what: str) -> Array:
    """The nearest codes, with a warning for values beyond the format."""
    if format is None:
        return values
    codes, clamped = nearest_codes(values, format)
    if clamped:
        message = f"{clamped} {what} were far outside the training data, and clamped to {format.notation}"
        warnings.warn(message, SaturationWarning, stacklevel=4)
    return codes
