"""What a machine keeps, declared once. Saving, checking, clearing and the host's access follow from it."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .errors import InputError, check_integer
from .numbers import Format

_LARGEST = float(np.finfo(np.float64).max)

Array = NDArray[Any]
type Index = tuple[Array | slice | int, ...]
#: Some values of an array: as an index of a field's (word, element) matrix, and as an index of the array.
type Located = tuple[Index, Index]


@dataclass(frozen=True)
class Stored:
    """One array of a machine's state, with the range of its values.

    With a `field`, the host can read and write it: its `axis` runs over the addresses from `first` on,
    and what lies at one address is that field of the state word. Arrays at different addresses may share a
    field. Where a field has no array, it reads as zero and ignores writes.
    """

    name: str
    shape: tuple[int, ...]
    low: float = -_LARGEST
    high: float = _LARGEST
    dtype: type = np.float64
    field: str | None = None
    axis: int = 0
    first: int = 0
    empty: float = 0  #: what a clear leaves
    meaning: str = ""
    limits: Array | None = None  #: each place's own highest value
    saturates: bool = False  #: a write stops at those limits, and does not keep its low bits
    shift: int | None = None  #: where its bits begin, if it shares a word with another array

    @classmethod
    def codes(cls, name: str, shape: tuple[int, ...], format: Format | None, **rest: Any) -> Self:
        """Codes of this format, or floats for None."""
        if format is None:
            return cls(name, shape, **rest)
        defaults: dict[str, Any] = {
            "low": format.low,
            "high": format.high,
            "dtype": np.int64,
            "meaning": format.notation,
        }
        return cls(name, shape, **defaults | rest)

    @property
    def addresses(self) -> range:
        return range(self.first, self.first + self.shape[self.axis])

    @property
    def elements(self) -> int | None:
        """How many values lie at one address; None for a single one."""
        return prod(np.delete(self.shape, self.axis).tolist()) if len(self.shape) > 1 else None

    def check(self, values: Array) -> None:
        """Refuse values out of range, which a damaged file may hold and the kernels would trust."""
        is_within = not values.size or self.low <= values.min() <= values.max() <= self.high
        if not is_within or (self.limits is not None and (values > self.limits).any()):
            raise InputError(f"damaged: its {self.name} are out of range")

    def locate(self, addresses: Array) -> Located:
        words = np.flatnonzero((addresses >= self.first) & (addresses < self.addresses.stop))
        others = np.delete(self.shape, self.axis).tolist()
        index = list(np.indices(others).reshape(len(others), prod(others)))
        index.insert(self.axis, addresses[words, None] - self.first)
        return (words, slice(prod(others))), tuple(index)

    def to_words(self, values: Array) -> Array:
        if self.shift is None:
            return values
        return (values.astype(np.int64) & int(self.high - self.low)) << self.shift

    def from_words(self, words: Array, index: Index) -> Array:
        """What an array keeps of a field that it shares with others."""
        if self.limits is not None:
            limits = np.broadcast_to(self.limits, self.shape)[index]
            return np.minimum(words, limits) if self.saturates else words & limits
        low = int(self.low)
        return ((words >> (self.shift or 0)) - low & int(self.high) - low) + low


@dataclass(frozen=True)
class Scattered(Stored):
    """An array whose addresses follow no axis. Its machine locates them, and counts the state words."""

    count: int | None = None

    @property
    def elements(self) -> int | None:
        return self.count


@dataclass(frozen=True)
class WordField:
    """One field of the state word, wide enough for all the arrays that share it."""

    name: str
    arrays: tuple[Stored, ...]

    @property
    def low(self) -> int:
        return int(min(stored.low for stored in self.arrays))

    @property
    def high(self) -> int:
        return int(max(stored.high for stored in self.arrays))

    @property
    def elements(self) -> int | None:
        return max(stored.elements or 0 for stored in self.arrays) or None

    def is_wider_than(self, stored: Stored) -> bool:
        """Whether a word may hold more than this array can."""
        is_plain = stored.limits is None and stored.shift is None
        return len(self.arrays) > 1 and not (is_plain and (stored.low, stored.high) == (self.low, self.high))


def word_fields(declared: Sequence[Stored]) -> list[WordField]:
    names = dict.fromkeys(stored.field for stored in declared if stored.field)
    return [WordField(name, tuple(each for each in declared if each.field == name)) for name in names]


def last_writes(addresses: Array) -> NDArray[np.intp]:
    """The positions of the last write to each address. NumPy does not say which of several would win."""
    return len(addresses) - 1 - np.unique(np.asarray(addresses)[::-1], return_index=True)[1]


@dataclass(frozen=True)
class Setting:
    """A whole number that can be changed at run time, on a core too."""

    name: str
    low: int
    high: int
    default: int
    meaning: str = ""

    def checked(self, value: object) -> int:
        number = int(value) if isinstance(value, bool | np.bool_) else value
        return check_integer(self.name, number, self.low, self.high)
