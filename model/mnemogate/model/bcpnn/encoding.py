"""What a `Bcpnn` keeps on the host, and how a table's columns become its hypercolumns."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import InputError
from ..inputs import UNKNOWN, Binned, Categories, Cells, LevelColumn, Stage, Uniform, whole_range
from ..machine import Array
from .config import EVIDENCE, MAX_UNITS
from .parameters import Bins

_ALWAYS_UNIT_NUMBERS = 16  # whole numbers below this are unit numbers, however few of them occur
_FAR = 0.5  # a value this share of a column's range beyond that range is unknown
_FAR_IS_UNKNOWN: dict[str, Any] = {"blank": UNKNOWN, "far_is_blank": True}


@dataclass(frozen=True, kw_only=True)
class Encoding:
    """`stage` has a column for each hypercolumn, and `bins` and `evidence` are what "auto" came to."""

    stage: Stage
    spans: tuple[float, ...] = ()  #: the range of each column's learned values, if they came from a table
    bins: Bins = None
    evidence: float = EVIDENCE
    generalises: bool = False  #: it restores rows that it never learned, and so is no store of single rows
    is_scored_exactly: bool = True
    sample: bytes = b""  #: see `Sample`

    @property
    def has_fitted_columns(self) -> bool:
        """Whether a table's cells decided the columns. Otherwise every cell must be a unit's number."""
        return bool(self.spans)

    @property
    def has_unit_numbers(self) -> bool:
        return all(map(holds_unit_numbers, self.stage.columns))


def holds_unit_numbers(column: LevelColumn) -> bool:
    return isinstance(column, Uniform) or (isinstance(column, Binned) and column.missing == UNKNOWN)


def unit_stage(units: Sequence[int], names: Sequence[str] = ()) -> Stage:
    """Columns of unit numbers. A number that is none of them is unknown."""
    columns = (
        Uniform(
            name=name, count=count, low=0.0, high=count - 1.0, whole=(UNKNOWN, count - 1), **_FAR_IS_UNKNOWN
        )
        for name, count in zip(names or [f"x{h}" for h in range(len(units))], units, strict=True)
    )
    return Stage(tuple(columns), bool(names))


def fit_stage(rows: Cells, bins: Bins) -> Stage:
    """`bins` is the most units for a column of numbers: one count or one a column. None does not bin."""
    each = bins if isinstance(bins, tuple) else (bins,) * rows.width
    if len(each) != rows.width:
        raise InputError(f"bins has {len(each)} counts, for {rows.width} columns")
    return Stage(
        tuple(map(_fit_column, rows.names, rows.values.T, rows.labels, each, strict=True)), named=True
    )


def spans_of(rows: Cells) -> tuple[float, ...]:
    lows, highs = np.nanmin(rows.values, 0).tolist(), np.nanmax(rows.values, 0).tolist()
    return tuple(high - low or 1.0 for low, high in zip(lows, highs, strict=True))


def with_blanks_drawn(patterns: Array, rng: np.random.Generator) -> Array:
    """A hypercolumn cannot learn silence, so a blank becomes a draw from its column."""
    patterns = patterns.copy()
    for column in patterns.T:
        is_unknown = column == UNKNOWN
        if is_unknown.any():
            column[is_unknown] = 0 if is_unknown.all() else rng.choice(column[~is_unknown], is_unknown.sum())
    return patterns


def _fit_column(name: str, cells: Array, labels: tuple[str, ...], bins: int | None) -> LevelColumn:
    values = np.unique(cells[~np.isnan(cells)])
    if not len(values):
        raise InputError(f"column {name!r} is blank in every row")
    if len(values) > MAX_UNITS and (labels or bins is None):
        advice = "categories; leave it out" if labels else "values; give bins"
        raise InputError(
            f"a hypercolumn has at most {MAX_UNITS:,} units, and {name!r} has {len(values):,} {advice}"
        )
    if labels:
        return Categories(name=name, labels=labels, blank=UNKNOWN)
    low, high = float(values[0]), float(values[-1])
    margin = _FAR * high - _FAR * low or abs(low) * 1e-6
    bounds = {"low": max(low - margin, -sys.float_info.max), "high": min(high + margin, sys.float_info.max)}
    rest = _FAR_IS_UNKNOWN | bounds | {"whole": whole_range(values)}
    room = min(max(_ALWAYS_UNIT_NUMBERS, 4 * len(values)), bins or MAX_UNITS)
    if rest["whole"] and values[0] >= 0 and values[-1] < room:
        return Binned.around(name, np.arange(values[-1] + 1), missing=float(UNKNOWN), **rest)
    return Binned.fitted(name, cells, bins or MAX_UNITS, **rest)
