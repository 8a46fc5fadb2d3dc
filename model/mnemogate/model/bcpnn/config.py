"""Sizes, rules and formats of a BCPNN, and everything derived from them.

Fixed-point logarithms are to base 2, so their values are in octaves. Parameters are in nats.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..arguments import FormatSpecs
from ..errors import InputError, check_choice, check_integer, check_number
from ..machine import Array
from ..numbers import Format, resolve_formats
from ..parameters import selects_float

MAX_HYPERCOLUMNS = 1024
MAX_UNITS = 4096
MAX_SYNAPSES = 1 << 27
MAX_BITS = 16
DEFAULT_WEIGHTS = ("lost", "floor", "zero")

OCTAVE = math.log(2)  #: in nats
EVIDENCE = 4.0  #: in nats; the best for random patterns
DAMAGE = 0.2  #: the share of a cue's hypercolumns that the thesis changes
SOFT_WEIGHT = Format(9, 4)  #: what soft recall makes of any weight format
CLOCK_FRACTION = 26
#: A group is no evidence against its absent units once it has lost this many counts for each of them.
CHURN = 8
_MIN_TRACE_BITS = 4
_COUNT_OCTAVES = 25  # beyond this, an increment is too small for the random draws to resolve


@dataclass(frozen=True, kw_only=True)
class SweepConfig:
    """What recall needs to know, whatever holds the weights.

    `step` is soft recall's Euler step, or None for winner-take-all. `weight` is None in float arithmetic.
    """

    units: tuple[int, ...]
    step: float | None = None
    weight: Format | None = None

    def __post_init__(self) -> None:
        check_integer("hypercolumns", len(self.units), 2, MAX_HYPERCOLUMNS)
        for count in self.units:
            check_integer("units", count, 1, MAX_UNITS)
        if self.step is not None:
            check_number("step", self.step, 1 / 64, 1)
        if self.weight is None:
            return
        if self.step is not None and self.step != 2.0**-self.step_shift:
            raise InputError(f"in fixed point, step must be a power of two, not {self.step}")
        weight = self.weight
        if not weight.signed or weight.width > MAX_BITS or not -2 <= weight.fraction <= 14:
            raise InputError(
                f"weight must be signed, of at most {MAX_BITS} bits, with -2 to 14 fraction bits, "
                f"not {weight.notation}"
            )
        if weight.rounding == "stochastic":
            raise InputError("weight cannot round stochastically: a recall must not depend on chance")

    @property
    def hypercolumns(self) -> int:
        return len(self.units)

    @cached_property
    def size(self) -> int:
        """N, the number of units in all."""
        return sum(self.units)

    @cached_property
    def widest(self) -> int:
        return max(self.units)

    @cached_property
    def offsets(self) -> Array:
        """Hypercolumn h has the units from `offsets[h]` up to `offsets[h + 1]`."""
        return np.cumsum([0, *self.units])

    @cached_property
    def owners(self) -> Array:
        """Each unit's hypercolumn."""
        return np.repeat(np.arange(self.hypercolumns), self.units)

    @property
    def target_bits(self) -> int:
        """The width of an index into a hypercolumn."""
        return max(1, (self.widest - 1).bit_length())

    @property
    def step_shift(self) -> int:
        return round(-math.log2(self.step or 1))

    @property
    def nats_per_code(self) -> float:
        """The scale of weights, biases, evidence and inertia inside a machine."""
        return 1.0 if self.weight is None else OCTAVE * self.weight.step

    @cached_property
    def bonus(self) -> Format:
        """The format of evidence and inertia."""
        assert self.weight is not None
        return Format(6 + self.weight.fraction, self.weight.fraction, signed=False)

    @cached_property
    def familiarity(self) -> Format:
        """The format of a sum of one weight for each ordered pair of hypercolumns."""
        assert self.weight is not None
        weight = self.weight if self.step is None else SOFT_WEIGHT
        pairs = self.hypercolumns * (self.hypercolumns - 1)
        return Format(weight.width + (pairs - 1).bit_length(), weight.fraction)


@dataclass(frozen=True, kw_only=True)
class BcpnnConfig(SweepConfig):
    """A learning network. `slots` is None for dense storage; the formats are None in float arithmetic."""

    slots: int | None = None
    forgetting: float = 0.0
    weight_floor: float | None = None
    default_weight: str = "lost"
    eviction: bool = True
    trace: Format | None = None
    unit: Format | None = None
    seed: int = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.slots is not None:
            check_integer("slots", self.slots, 1, self.widest)
        if check_number("forgetting", self.forgetting, 0, 0.5):
            check_number("forgetting, unless it is 0,", self.forgetting, 1e-6, 0.5)
        if self.weight_floor is not None:
            check_number("weight_floor", self.weight_floor, -40, 0)
        check_choice("default_weight", self.default_weight, DEFAULT_WEIGHTS)
        check_choice("eviction", self.eviction, (True, False))
        check_integer("seed", self.seed, 1, (1 << 32) - 1)
        if self.synapses > MAX_SYNAPSES:
            raise InputError(
                f"{self.synapses:,} synapses are over the limit of {MAX_SYNAPSES:,}; "
                "use fewer slots, units or hypercolumns"
            )
        if (self.trace, self.unit, self.weight) != (None, None, None):
            self._check_traces()

    def _check_traces(self) -> None:
        trace, unit = self.trace, self.unit
        if trace is None or unit is None or self.weight is None:
            raise InputError("fixed point needs formats for all of trace, unit and weight")
        if trace.signed or trace.width > MAX_BITS or trace.fraction < 0 or not 3 <= self.octave_bits <= 5:
            raise InputError(
                f"trace must be unsigned, of at most {MAX_BITS} bits, 3 to 5 of them before the point, "
                f"not {trace.notation}"
            )
        if unit.signed or unit.width - unit.fraction != self.octave_bits:
            raise InputError(f"unit must be UQ{self.octave_bits}.n, as trace is, not {unit.notation}")
        check_integer("the fraction bits of unit", unit.fraction, trace.fraction, 22)

    @property
    def sparse(self) -> bool:
        return self.slots is not None

    @property
    def group_size(self) -> int:
        """The most synapses from one unit toward one hypercolumn."""
        return self.slots or self.widest

    @property
    def columns(self) -> int:
        """Synapses in one unit's row."""
        return self.hypercolumns * self.slots if self.slots else self.size

    @property
    def synapses(self) -> int:
        return self.size * self.columns

    @cached_property
    def group_starts(self) -> Array:
        """Where each hypercolumn's group begins in a row."""
        return np.arange(self.hypercolumns + 1) * self.slots if self.slots else self.offsets

    @cached_property
    def absent_units(self) -> Array:
        """For each hypercolumn, how many units a full group has no slot for; at least 1."""
        return np.maximum(np.array(self.units) - self.group_size, 1)

    @cached_property
    def estimated_capacity(self) -> float:
        """Roughly how many random patterns it recalls, from the chance that a wrong unit fits a cue."""
        units, others = max(self.size / self.hypercolumns, 2), self.hypercolumns - 1
        rivals = max(self.hypercolumns / 5, 1) * (units - 1)
        fill = (0.1 / rivals) ** (1 / others)
        dense = -(units**2) * math.log1p(-fill)
        # Fitted to measured capacities: a group can take a little more than one pattern for each slot.
        return max(min(dense, 0.55 * math.log(others + 1) * units * (self.slots or math.inf)), 1)

    # The rest is for fixed point.

    @property
    def octave_bits(self) -> int:
        assert self.trace is not None
        return self.trace.width - self.trace.fraction

    @property
    def clock_bits(self) -> int:
        return self.octave_bits + CLOCK_FRACTION

    @property
    def clock_step(self) -> int:
        """How much the logarithm of the increment grows with each pattern."""
        return round(-math.log2(1 - self.forgetting) * 2**CLOCK_FRACTION)

    @property
    def ceiling(self) -> int:
        """When the total reaches this many octaves, every trace drops by `drop` octaves."""
        return min((1 << self.octave_bits) - 1, _COUNT_OCTAVES)

    @property
    def drop(self) -> int:
        return 1 << (self.octave_bits - 3) if self.forgetting else 1

    @cached_property
    def fine(self) -> int:
        """Fraction bits while a weight is formed. A unit trace's error counts once for each hypercolumn."""
        assert self.trace is not None and self.weight is not None
        return max(6, self.trace.fraction, self.weight.fraction)

    @property
    def floor_code(self) -> int:
        """The lowest weight, with `fine` fraction bits."""
        assert self.weight is not None
        lowest = self.weight.low << (self.fine - self.weight.fraction)
        if self.weight_floor is None:
            return lowest
        return max(round(self.weight_floor / OCTAVE * 2**self.fine), lowest)

    @cached_property
    def spread_codes(self) -> Array:
        """log(units / absent units) for each hypercolumn, with `fine` fraction bits."""
        return np.rint(np.log2(self.units / self.absent_units) * 2**self.fine).astype(np.int64)

    @cached_property
    def churn_codes(self) -> Array:
        """log(CHURN * absent units) for each hypercolumn, with `fine` fraction bits."""
        return np.rint(np.log2(CHURN * self.absent_units) * 2**self.fine).astype(np.int64)

    @cached_property
    def bias(self) -> Format:
        """A bias is a unit trace at the weights' scale: log P plus a constant that recall cancels."""
        assert self.weight is not None
        return Format(self.octave_bits + self.weight.fraction, self.weight.fraction, signed=False)


def weight_format(width: int) -> Format:
    """The default format of a weight: it gives up range only as resolution runs out."""
    return Format(width, width - (5 if width >= 8 else 4 if width >= 5 else 3))


def choose_formats(bits: object, formats: FormatSpecs) -> dict[str, Any]:
    """The formats of `BcpnnConfig`, from an estimator's `bits` and `formats`. Empty for float."""
    if selects_float(bits, formats):
        return {}
    bits = check_integer("bits", bits, 1, MAX_BITS)

    def trace(width: int | None) -> Format:
        width = width or max(bits, _MIN_TRACE_BITS)
        return Format(width, width - min(width, 5 if width >= 8 else 4), signed=False, rounding="stochastic")

    def resolve(like: Format) -> dict[str, Format]:
        def unit(width: int | None) -> Format:
            whole = like.width - like.fraction
            width = width or max(like.width + 8, 16)
            return Format(width, width - whole, signed=False, rounding="stochastic")

        defaults = {"trace": trace, "unit": unit, "weight": lambda width: weight_format(width or bits)}
        return resolve_formats(formats, defaults)

    return resolve(resolve(trace(None))["trace"])  # a unit trace's point follows the pair traces'
