"""How a table's columns become hypercolumns: categories as they are, numbers in bins.

*Cells* are a list with an array for each column: floats with NaN for blanks, or strings with None.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import InputError, check_integer
from ..jit import kernel, packed
from ..machine import Array
from .checks import UNKNOWN
from .config import MAX_SYNAPSES, MAX_UNITS

if TYPE_CHECKING:
    from pandas import DataFrame

Cells = list[Array]
_REFINEMENTS = 4
_FEW_EDGES = 32  # up to here, comparing with every edge beats a search
_ALWAYS_INDICES = 16  # whole numbers below this are unit numbers, however few of them occur


@dataclass(frozen=True)
class Column:
    """A unit for each of `labels`, or else for each of `values`, with `edges` between them."""

    name: str
    labels: tuple[str, ...] = ()
    values: tuple[float, ...] = ()
    edges: tuple[float, ...] = ()
    is_binned: bool = False  #: some unit stands for several of the values that were learned
    span: float = 1.0  #: the range of the values that were learned

    def __post_init__(self) -> None:
        if bool(self.labels) == bool(self.values) or len(self.edges) != max(len(self.values) - 1, 0):
            raise InputError(f"damaged: column {self.name!r} needs labels, or values with edges between them")

    @classmethod
    def of_indices(cls, name: str, units: int) -> Column:
        values = np.arange(float(units))
        return cls(
            name, (), tuple(values.tolist()), tuple((values[1:] - 0.5).tolist()), span=max(units - 1, 1)
        )

    @property
    def units(self) -> int:
        return len(self.labels or self.values)

    @cached_property
    def holds_indices(self) -> bool:
        return not self.is_binned and self.values == tuple(range(self.units))

    def encode(self, cells: Array) -> Array:
        """Each cell's unit. Blanks, unseen categories and -1 among unit numbers are unknown."""
        if self.labels:
            units = {label: unit for unit, label in enumerate(self.labels)}
            return np.array([units.get(cell, UNKNOWN) for cell in cells], np.int64)
        return _bins_of(packed(cells, np.float64), self._edges, self.holds_indices)

    @cached_property
    def _edges(self) -> Array:
        return np.array(self.edges, np.float64)

    def decode(self, units: Array) -> Array:
        return (np.array(self.labels, object) if self.labels else np.array(self.values))[units]

    def describe(self) -> str:
        if self.labels:
            return "units 0 up: " + ", ".join(self.labels)
        if self.holds_indices:
            return f"unit numbers 0 to {self.units - 1}"
        if self.is_binned:
            return "the next unit starts above " + ", ".join(f"{edge:.12g}" for edge in self.edges)
        return "units 0 up: " + ", ".join(f"{value:.12g}" for value in self.values)


@kernel
def _bins_of(cells: Array, edges: Array, holds_indices: bool) -> Array:
    units = np.zeros(len(cells), np.int64)
    if len(edges) > _FEW_EDGES:
        units[:] = np.searchsorted(edges, cells)
    else:
        for edge in edges:
            for row in range(len(cells)):
                units[row] += cells[row] > edge
    for row, cell in enumerate(cells):
        is_unknown = np.isnan(cell) | (holds_indices & (cell == UNKNOWN))
        units[row] = UNKNOWN if is_unknown else units[row]
    return units


def read_cells(table: DataFrame, columns: Sequence[Column] | None = None) -> Cells:
    """Each column read as its `Column` says, or else as what it mostly holds."""
    from .. import tables

    if columns is None:
        are_numeric = [tables.is_numeric(series) for _, series in table.items()]
    else:
        are_numeric = [not column.labels for column in columns]
    # Two selections in all, because each one costs pandas more than reading a small column does.
    numbers = iter(tables.to_numbers(table.iloc[:, are_numeric], blanks=True).T.copy())
    labels = iter(tables.to_labels(table.iloc[:, np.logical_not(are_numeric)], blanks=True).T)
    return [next(numbers if is_numeric else labels) for is_numeric in are_numeric]


def is_blank(cells: Array) -> Array:
    return np.equal(cells, None) if cells.dtype == object else np.isnan(cells)  # type: ignore[call-overload]


def fit_columns(names: Sequence[str], cells: Cells, bins: Any) -> tuple[Column, ...]:
    """`bins` is the most units for a column of numbers: one count or one a column. None does not bin."""
    each = list(bins) if np.ndim(np.asarray(bins, object)) else [bins] * len(cells)
    if len(each) != len(cells):
        raise InputError(f"bins has {len(each)} counts, for {len(cells)} columns")
    counts = [None if count is None else check_integer("bins", count, 2, MAX_UNITS) for count in each]
    return tuple(map(_fit_column, names, cells, counts))


def is_oversized(columns: Sequence[Column]) -> bool:
    """Whether a dense matrix for these would be near its limit, which no automatic choice should pass."""
    return sum(column.units for column in columns) ** 2 > 0.9 * MAX_SYNAPSES


def encode(columns: Sequence[Column], cells: Cells) -> Array:
    return np.array([column.encode(each) for column, each in zip(columns, cells, strict=True)]).T.copy()


def with_blanks_drawn(patterns: Array, rng: np.random.Generator) -> Array:
    """A hypercolumn cannot learn silence, so a blank becomes a draw from its column."""
    patterns = patterns.copy()
    for column in patterns.T:
        is_unknown = column == UNKNOWN
        if is_unknown.any() and not is_unknown.all():
            column[is_unknown] = rng.choice(column[~is_unknown], is_unknown.sum())
    return patterns


def _fit_column(name: str, cells: Array, bins: int | None) -> Column:
    known = cells[~is_blank(cells)]
    if not len(known):
        raise InputError(f"column {name!r} is blank in every row")
    if cells.dtype == object:
        labels = sorted(set(known))
        _check_count(name, len(labels), "categories; leave it out")
        return Column(name, tuple(labels))
    values, counts = np.unique(known, return_counts=True)
    span = float(np.ptp(values)) or 1.0
    if bins is not None and len(values) > bins:
        return _binned(name, values, counts, bins, span)
    _check_count(name, len(values), "values; give bins")
    room = min(max(_ALWAYS_INDICES, 4 * len(values)), bins or MAX_UNITS)
    if values[0] >= 0 and values[-1] < room and (values == np.rint(values)).all():
        return Column.of_indices(name, int(values[-1]) + 1)
    return Column(
        name, (), tuple(values.tolist()), tuple((values[:-1] / 2 + values[1:] / 2).tolist()), span=span
    )


def _check_count(name: str, count: int, advice: str) -> None:
    if count > MAX_UNITS:
        raise InputError(
            f"a hypercolumn has at most {MAX_UNITS:,} units, and {name!r} has {count:,} {advice}"
        )


def _binned(name: str, values: Array, counts: Array, bins: int, span: float) -> Column:
    """Bins of equal population, refined by k-medians. Outliers then cost no resolution."""
    shares = np.minimum(counts, counts.sum() / bins)  # a very common value fills one bin, not several
    middles = (np.cumsum(shares) - shares / 2) / shares.sum()
    starts = np.flatnonzero(np.diff(np.floor(middles * bins), prepend=-1))
    below = np.concatenate([[0], np.cumsum(counts)])
    for _ in range(_REFINEMENTS):
        halfway = (below[starts] + below[[*starts[1:], len(values)]]) / 2
        medians = values[np.searchsorted(below, halfway) - 1]
        edges = medians[:-1] / 2 + medians[1:] / 2
        starts = np.searchsorted(values, [-np.inf, *edges], side="right")
    return Column(name, (), tuple(medians.tolist()), tuple(edges.tolist()), is_binned=True, span=span)
