"""How one column's values become levels, or scaled numbers. The C driver and the cores do the same."""

import math
import sys
from fractions import Fraction
from typing import Any, Self

import msgspec
import numpy as np

from ..errors import InputError
from ..jit import inline
from ..machine import Array
from .cells import Names

#: The level of a value that a memory is to do without.
UNKNOWN = -1

_LARGEST = sys.float_info.max
_REFINEMENTS = 4


@inline
def nearest_step(value: Any, low: float, scale: float, last: float) -> Any:
    """level = round((value - low) * scale), held within 0 to `last`"""
    scaled = (value - low) * scale
    return np.floor((min(scaled, last) if scaled > 0 else 0.0) + 0.5)


@inline
def periodic_step(value: Any, low: float, scale: float, count: float) -> Any:
    """level = round((value - low) * scale) modulo `count`"""
    return np.floor(min(max((value - low) * scale, -(2.0**52)), 2.0**52) + 0.5) % count


def whole_range(values: Array) -> tuple[int, int] | None:
    """The range of these values, if all but the blanks are integers that a core could take as they are."""
    known = values[~np.isnan(values)]
    if len(known) and (known == np.rint(known)).all() and np.abs(known).max() < 2**31:
        return int(known.min()), int(known.max())
    return None


class Column(msgspec.Struct, frozen=True, kw_only=True, tag=True):
    name: str
    #: The range seen, if the column held only integers such as ADC codes. A core then takes those too.
    whole: tuple[int, int] | None = None

    @property
    def words(self) -> Names:
        """The labels of a column of text."""
        return ()

    @property
    def takes_blanks(self) -> bool:
        return False


class Scaled(Column, frozen=True, kw_only=True):
    """The machine sees `(value - offset) / scale`."""

    offset: float = 0.0
    scale: float = 1.0

    def __post_init__(self) -> None:
        if not (math.isfinite(self.offset) and 0 < self.scale < math.inf):
            raise InputError(f"column {self.name!r} needs a finite offset and a positive scale")


class Bipolar(Column, frozen=True, kw_only=True):
    """A neuron's state: -1 at `low`, +1 at `high`, and 0 for a blank. A label counts as its position.

    With `is_sign`, a value between them takes the nearer end.
    """

    low: float
    high: float
    labels: Names = ()
    is_sign: bool = False

    @property
    def words(self) -> Names:
        return self.labels

    def __str__(self) -> str:
        low, high = (self.labels[0], self.labels[-1]) if self.labels else (self.low, self.high)
        return f"{low} is -1, {high} is +1, and a blank is 0"


class Levelled(Column, frozen=True, kw_only=True):
    """Gives each value a level from 0 to `levels - 1`.

    `blank` is the level of a blank cell and of an unseen word: an ordinary level, one of its own after
    them, or `UNKNOWN`. With None, such cells are refused.
    """

    blank: int | None = None

    def __post_init__(self) -> None:
        if self.value_levels < 1 or not UNKNOWN <= (self.blank or 0) <= self.value_levels:
            raise InputError(f"column {self.name!r} has no such levels")

    @property
    def value_levels(self) -> int:
        """The levels that values take, without one that only blanks have."""
        return len(self.words)

    @property
    def levels(self) -> int:
        return max(self.value_levels, (self.blank or 0) + 1)

    @property
    def takes_blanks(self) -> bool:
        return self.blank is not None

    def decode(self, levels: Array) -> Array:
        """The cell that stands for each level, as `Cells` holds it. A level that no value takes is blank."""
        is_value = (levels >= 0) & (levels < self.value_levels)
        return np.where(is_value, self._value_of(levels * is_value), np.nan)

    def _value_of(self, levels: Array) -> Array:
        return levels


class Categories(Levelled, frozen=True, kw_only=True):
    """A level for each label, in their order."""

    labels: Names

    @property
    def words(self) -> Names:
        return self.labels

    def __str__(self) -> str:
        return "levels 0 up: " + ", ".join(self.labels)


class Numbers(Levelled, frozen=True, kw_only=True):
    """Values outside `low` to `high` take the nearest level, or with `far_is_blank` count as blanks."""

    low: float = -_LARGEST
    high: float = _LARGEST
    far_is_blank: bool = False
    missing: float | None = None  #: a value that stands for a blank


class Uniform(Numbers, frozen=True, kw_only=True):
    """`count` evenly spaced levels: the first at `low`, the last at `high`.

    A `periodic` column wraps instead, so that `high` is `low` again and the last level is a step short of it.
    """

    count: int
    periodic: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (1e-290 < self.high - self.low < 1e290 or (self.low == self.high and not self.periodic)):
            raise InputError(f"bounds must be finite (low, high) pairs, rising, not {(self.low, self.high)}")

    @property
    def value_levels(self) -> int:
        return self.count

    @property
    def scale(self) -> float:
        """Levels for each unit of the value."""
        steps, span = self.count - (not self.periodic), self.high - self.low
        scale = steps / span if span else 0.0
        # Rounded up, it takes every integer that lies exactly on an edge upwards, as a core does.
        is_short = self.whole and span and Fraction(scale) * Fraction(span) < steps
        return math.nextafter(scale, math.inf) if is_short else scale

    def _value_of(self, levels: Array) -> Array:
        return self.low + levels / (self.scale or 1)

    def __str__(self) -> str:
        wraps = ", wrapping round" * self.periodic
        return f"{float(self.low)!r} to {float(self.high)!r} in {self.count:,} even levels{wraps}"


class Binned(Numbers, frozen=True, kw_only=True):
    """level = the number of `edges` below the value. `values` may give a typical one for each level."""

    edges: tuple[float, ...]
    values: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (np.diff(self.edges) >= 0).all() or len(self.values) not in (0, self.value_levels):
            raise InputError(f"column {self.name!r} needs rising edges, with a value between each two")

    @classmethod
    def around(cls, name: str, values: Array, **rest: Any) -> Self:
        """A level for each of these rising values."""
        edges = values[:-1] / 2 + values[1:] / 2
        return cls(name=name, edges=tuple(edges.tolist()), values=tuple(values.tolist()), **rest)

    @classmethod
    def fitted(cls, name: str, cells: Array, bins: int, **rest: object) -> Self:
        """At most `bins` of equal population, refined by k-medians. Outliers then cost no resolution."""
        values, counts = np.unique(cells[~np.isnan(cells)], return_counts=True)
        if len(values) <= bins:
            return cls.around(name, values, **rest)
        shares = np.minimum(counts, counts.sum() / bins)  # a very common value fills one bin, not several
        middles = (np.cumsum(shares) - shares / 2) / shares.sum()
        starts = np.flatnonzero(np.diff(np.floor(middles * bins), prepend=-1))
        below = np.concatenate([[0], np.cumsum(counts)])
        for _ in range(_REFINEMENTS):
            halfway = (below[starts] + below[[*starts[1:], len(values)]]) / 2
            medians = values[np.searchsorted(below, halfway) - 1]
            starts = np.searchsorted(values, [-np.inf, *(medians[:-1] / 2 + medians[1:] / 2)], side="right")
        return cls.around(name, medians, **rest)

    @property
    def value_levels(self) -> int:
        return len(self.edges) + 1

    def _value_of(self, levels: Array) -> Array:
        if self.values:
            return np.array(self.values)[levels]
        ends = np.array([self.low, *self.edges, self.high])
        return ends[levels] / 2 + ends[levels + 1] / 2

    def __str__(self) -> str:
        edges = ", ".join(f"{edge:.12g}" for edge in self.edges)
        return f"the next level starts above {edges}" if edges else "one level"


LevelColumn = Uniform | Binned | Categories
