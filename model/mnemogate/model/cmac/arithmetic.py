"""The constants and widths of the fixed-point step, derived once for the model and the core."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from ..errors import InputError

if TYPE_CHECKING:
    from .config import CmacConfig

GAIN_BITS = 12
_USABLE_BITS = 62  # of int64, leaving room to round


class Arithmetic:
    """How an error becomes a step, on codes:

        error = (target << target_align) - (sum of weights << weight_align)
        step  = round(error * rate_code * gains[overlap] / 2**(shift + halvings))
        back  = round(-overlap * step * back_gain / 2**back_shift)

    `overlap` is the number of cells shared with the previous sample, whose cells gain `back`; at depth 1
    it is taken as 0. `rate_code` is 1 unless the rate is tunable, since `gains` holds a fixed rate.
    """

    def __init__(self, config: CmacConfig) -> None:
        assert config.formats is not None
        self._config = config
        self.formats = config.formats
        self.weight, self.target = config.formats["weight"], config.formats["target"]
        self.mean = config.formats.get("mean", self.weight)
        self.mean_align = self.mean.fraction - self.weight.fraction

        fraction = max(self.weight.fraction, self.target.fraction)
        self.weight_align = fraction - self.weight.fraction
        self.target_align = fraction - self.target.fraction

        self.gains, self.shift = _as_integers(_real_gains(config))
        self.shift += self.weight_align + (config.formats["rate"].fraction if config.tunable_rate else 0)
        (self.back_gain,), self.back_shift = _as_integers([1 / config.tilings])

    @property
    def largest_gain(self) -> int:
        return max(self.gains) * (self.formats["rate"].high if self._config.tunable_rate else 1)

    @property
    def largest_error(self) -> int:
        weights = self._config.tilings * -self.weight.low
        return (-self.target.low << self.target_align) + (weights << self.weight_align)

    @property
    def largest_step(self) -> int:
        return (self.largest_error * self.largest_gain << max(-self.shift, 0) >> max(self.shift, 0)) + 1

    @property
    def largest_back_error(self) -> int:
        """The bound on `overlap * step`."""
        return self._config.tilings * self.largest_step if self._config.depth > 1 else 0

    def check_fits_int64(self) -> None:
        means = self._config.tilings * -self.mean.low
        largest = max(
            self.largest_error * self.largest_gain,
            self.largest_step,
            self.largest_back_error * self.back_gain,
            means << max(self.target.fraction - self.mean.fraction, 0),
            1 << max(self.shift + len(self._config.halvings), self.mean.fraction - self.target.fraction, 0),
        )
        if largest.bit_length() > _USABLE_BITS:
            raise InputError(
                f"these formats need intermediates of {largest.bit_length()} bits, over the limit of "
                f"{_USABLE_BITS}; use fewer bits"
            )


def _real_gains(config: CmacConfig) -> list[float]:
    """`rate / (p (1 - b^2))` for each overlap `b p`. A full overlap has no such gain."""
    p = config.tilings
    plain = (1.0 if config.tunable_rate else config.rate) / p
    if config.depth == 1:
        return [plain]
    independent = [plain / (1 - (overlap / p) ** 2) for overlap in range(p)]
    return [*independent, plain if config.dependent == "drop" else 0.0]


def _as_integers(gains: Sequence[float]) -> tuple[tuple[int, ...], int]:
    """Integers and a shift that give the first gain `GAIN_BITS` significant bits, or fewer if it is exact."""
    shift = GAIN_BITS - math.frexp(gains[0])[1]
    codes = [round(math.ldexp(gain, shift)) for gain in gains]
    common = math.gcd(*codes)
    zeros = (common & -common).bit_length() - 1
    return tuple(code >> zeros for code in codes), shift - zeros
