"""Sizes, rule and formats of a BCPNN classifier, and everything derived from them.

Logarithms are to base 2, so weights are in octaves. Parameters are in nats.
"""

import dataclasses
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ...arguments import FormatSpecs
from ...errors import InputError, check_integer, check_number
from ...machine import Array
from ...numbers import Format, resolve_formats
from ...parameters import selects_float
from ...tilings import Cuts
from ..config import MAX_BITS, MAX_UNITS, OCTAVE

MAX_INPUTS = 1024
MAX_COUNTS = 1 << 26
MAX_COUNT_BITS = 52  # a float holds these exactly
MAX_LOG_FRACTION = 16
DEFAULT_BITS = 10

#: The top bits of the clock, which choose the increment.
INCREMENT_INDEX_BITS = 4
_FLOAT_WEIGHT = Format(11, signed=False)  # only its range is used, which holds any ratio of floats
_FORGETTING_FRACTION = 6


@dataclass(frozen=True, kw_only=True)
class ClassifierConfig:
    """Input d has the levels 0 to `levels[d] - 1`, and the last of them means blank.

    The hypercolumns are the inputs or, with a `tiling`, its tilings. One more hypercolumn, of a single unit
    that is always active, follows them: its weights are the biases. The formats are None in float.

    Tilings overlap, so they count each piece of evidence about 2**`overlap_bits` times. A bias is counted as
    often, and supports have that many more fraction bits than weights.
    """

    levels: tuple[int, ...]
    classes: int
    tiling: Cuts | None = None
    overlap_bits: int = 0
    forgetting: float = 0.0
    weight_floor: float = -4.0
    count: Format | None = None
    trace: Format | None = None
    weight: Format | None = None

    def __post_init__(self) -> None:
        check_integer("the number of inputs", len(self.levels), 1, MAX_INPUTS)
        for levels in self.levels:
            check_integer("an input's units", levels - 1, 1, MAX_UNITS)
        check_integer("the number of classes", self.classes, 2, MAX_UNITS)
        check_integer("overlap_bits", self.overlap_bits, 0, 10)
        check_forgetting(self.forgetting)
        check_number("weight_floor", self.weight_floor, -700, 0)
        if self.tiling is not None and self.tiling.levels != self.levels:
            raise InputError("the tilings must cut the classifier's own inputs")
        if (counts := self.cells * (self.classes + 1)) > MAX_COUNTS:
            raise InputError(
                f"{counts:,} counts are over the limit of {MAX_COUNTS:,}; use fewer bins, tilings or cuts"
            )
        if (self.count, self.trace, self.weight) != (None, None, None):
            self._check_formats()

    def _check_formats(self) -> None:
        count, trace, weight = self.count, self.trace, self.weight
        if count is None or trace is None or weight is None:
            raise InputError("fixed point needs formats for all of count, trace and weight")
        for name, format in ("count", count), ("trace", trace), ("weight", weight):
            if format.signed or format.overflow != "saturate" or format.rounding == "stochastic":
                raise InputError(f"{name} must be unsigned, saturate and not round by chance: {format.spec}")
        check_integer("the width of count", count.width, 1, MAX_COUNT_BITS)
        check_integer(
            "the fraction bits of count", count.fraction, 3 if self.forgetting else 0, MAX_COUNT_BITS
        )
        check_integer(
            "the whole bits of count",
            count.width - count.fraction,
            _whole_bits(self.forgetting),
            MAX_COUNT_BITS,
        )
        check_integer("the fraction bits of trace", trace.fraction, 1, MAX_LOG_FRACTION)
        if trace.width - trace.fraction < _octave_bits(count):
            raise InputError(f"trace {trace.notation} cannot hold the logarithm of a {count.width}-bit count")
        check_integer("the width of weight", weight.width, 1, MAX_BITS + 8)
        check_integer("the fraction bits of weight", weight.fraction, -3, MAX_LOG_FRACTION)

    @cached_property
    def units(self) -> tuple[int, ...]:
        """Of each hypercolumn, the biases' last."""
        if self.tiling is None:
            return (*(levels - 1 for levels in self.levels), 1)
        return (*[self.tiling.rows] * self.tiling.tilings, 1)

    @property
    def hypercolumns(self) -> int:
        return len(self.units)

    @cached_property
    def starts(self) -> Array:
        """Hypercolumn h has the cells from `starts[h]` up to `starts[h + 1]`."""
        return np.cumsum([0, *self.units])

    @cached_property
    def owners(self) -> Array:
        """Each cell's hypercolumn."""
        return np.repeat(np.arange(self.hypercolumns), self.units)

    @cached_property
    def cells(self) -> int:
        """The units of all hypercolumns."""
        return sum(self.units)

    @cached_property
    def blank_tiling(self) -> Cuts:
        """Tilings whose row is 0 unless an input that `tiling` tests there is blank."""
        assert self.tiling is not None
        blanks = np.take(self.levels, self.tiling.tested) - 1
        return Cuts(self.levels, self.tiling.tested, blanks, tuple(range(len(self.levels))))

    @property
    def nats_per_code(self) -> float:
        """The scale of weights."""
        return OCTAVE * (self.weight or _FLOAT_WEIGHT).step

    @property
    def nats_per_support(self) -> float:
        """The scale of supports and margins."""
        return self.nats_per_code / 2**self.overlap_bits

    @property
    def highest(self) -> int:
        """The largest weight."""
        return (self.weight or _FLOAT_WEIGHT).high

    @property
    def neutral(self) -> float:
        """Weights are stored as heights above the floor, so this one stands for a ratio of 1."""
        height = -self.weight_floor / self.nats_per_code
        return height if self.weight is None else min(round(height), self.highest)

    @property
    def sum_bits(self) -> int:
        """A class that was never learned loses 2 to this power, which no sum of weights reaches."""
        return ((self.hypercolumns - 1 + (1 << self.overlap_bits)) * self.highest).bit_length()

    @property
    def clock_bits(self) -> int:
        """The clock is the logarithm of the increment, a fraction of an octave."""
        return MAX_COUNT_BITS if self.count is None else self.count.width

    @cached_property
    def clock_step(self) -> int:
        return round(-math.log2(1 - self.forgetting) * 2**self.clock_bits)

    @cached_property
    def increments(self) -> Array:
        """What a row adds to a fixed-point count, for each value of the clock's top bits."""
        assert self.count is not None
        return self.count.encode(np.exp2(np.arange(1 << INCREMENT_INDEX_BITS) / 2**INCREMENT_INDEX_BITS))

    @property
    def full(self) -> float:
        """Counts are halved when one reaches this. With forgetting, the clock halves them first."""
        if self.count is None or self.forgetting:
            return math.inf
        return self.count.high >> self.count.fraction << self.count.fraction


def check_forgetting(forgetting: Any) -> float:
    if check_number("forgetting", forgetting, 0, 0.5):
        check_number("forgetting, unless it is 0,", forgetting, 1e-6, 0.5)
    return float(forgetting)


def with_formats(
    config: ClassifierConfig, bits: object, formats: FormatSpecs, rows: float = 0
) -> ClassifierConfig:
    """In the arithmetic that an estimator's `bits` and `formats` ask for, with room to count `rows`."""
    if selects_float(bits, formats):
        return dataclasses.replace(config, count=None, trace=None, weight=None)
    bits, forgetting = check_integer("bits", bits, 1, MAX_BITS), config.forgetting

    def weight(width: int | None) -> Format:
        width = width or bits
        return Format(width, width - (5 if width >= 7 else 4), signed=False)

    def count(width: int | None, most: int = MAX_COUNT_BITS) -> Format:
        if forgetting:
            width = width or min(_whole_bits(forgetting) + _FORGETTING_FRACTION, most)
            return Format(width, width - _whole_bits(forgetting), signed=False)
        usual = max(16 if config.tiling else 20, int(4 * rows).bit_length())
        return Format(width or min(usual, most), signed=False)

    def trace(width: int | None) -> Format:
        # The error in the logarithm of a class's total counts once for each input. Tilings overlap so much
        # that their evidence dwarfs it.
        fraction = 6 if config.tiling else min(max(len(config.levels).bit_length() + 3, 6), 10)
        fraction = max(fraction, weight(None).fraction)
        return Format(width or 5 + fraction, width - 5 if width else fraction, signed=False)

    defaults: dict[str, Any] = {"count": count, "trace": trace, "weight": weight}
    log = resolve_formats(formats, defaults)["trace"]
    defaults["count"] = lambda width: count(width, 1 << min(max(log.width - log.fraction, 0), 6))
    chosen = resolve_formats(formats, defaults)
    # A weight is a height above the floor, so a sign would only waste half of its range.
    chosen["weight"] = dataclasses.replace(chosen["weight"], signed=False)
    return dataclasses.replace(config, count=chosen["count"], trace=chosen["trace"], weight=chosen["weight"])


def _whole_bits(forgetting: float) -> int:
    """The fewest that a count needs. With forgetting, increments of under 2 sum to under 2 / forgetting."""
    return math.ceil(math.log2(2.2 / forgetting)) if forgetting else 4


def _octave_bits(count: Format) -> int:
    return (count.width - 1).bit_length()
