"""A row of columns: finding them in users' data, and converting all their cells at once."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError
from ..jit import bound
from ..machine import Array
from . import kernels
from .cells import UNSEEN, Cells, Names, as_matrix, as_table, is_table, table_cells
from .columns import Column, LevelColumn, Scaled, whole_range

if TYPE_CHECKING:
    from pandas import DataFrame

_NUMBERS = int | float | np.integer | np.floating | np.bool_


class Columns(msgspec.Struct, frozen=True, dict=True):
    """`named` says that the names are the user's own. Without such names, columns go by position."""

    columns: tuple[Column, ...]
    named: bool = False

    def __len__(self) -> int:
        return len(self.columns)

    @cached_property
    def names(self) -> Names:
        return tuple(column.name for column in self.columns)

    @cached_property
    def words(self) -> tuple[Names, ...]:
        return tuple(column.words for column in self.columns)

    @cached_property
    def has_words(self) -> bool:
        return any(self.words)

    @property
    def types(self) -> dict[str, type]:
        """How a file's columns are to be read: a model decides that, never the file's other rows."""
        return {column.name: str if column.words else float for column in self.columns}

    def read(
        self, source: object, what: str = "X", owner: str = "this memory", *, empty: bool = False
    ) -> Cells:
        """These columns of an array, a table or dicts. `owner` is for an error in scikit-learn's words."""
        if not self.has_words and not is_table(source):
            values = as_matrix(source, what, empty=empty)
            self._check_width(values.shape[1], what, owner)
            return self._cells(values, what)
        from ..tables import find_columns

        table = as_table(source if is_table(source) else np.asarray(source, object), self.types)
        if self.named and table.attrs.get("named", True):
            table = find_columns(table, self.names)
        self._check_width(table.shape[1], what, owner)
        cells = table_cells(table, what, self.words)
        for position, column in enumerate(self.columns):
            if column.words and not column.takes_blanks and UNSEEN in cells.values[:, position]:
                row = int(np.argmax(cells.values[:, position] == UNSEEN))
                word = table.iloc[row, position]
                raise InputError(f"{cells.locate(row, position)}: {word!r} was not among those learned")
        return cells

    def read_one(self, row: object, what: str = "x") -> Cells:
        """One example: a number, a sequence, or a dict by name. A name that a dict lacks is a blank."""
        if (
            type(row) is np.ndarray
            and row.dtype.kind in "biuf"
            and row.size == len(self)
            and not self.has_words
        ):
            return self._cells(row.astype(np.float64).reshape(1, -1), what)
        if isinstance(row, Mapping) or (self.named and hasattr(row, "keys")):
            cells = self._by_name(row, what)
        else:
            cells = np.asarray(row, object).ravel().tolist()
        if len(cells) != len(self):
            raise InputError(f"{what} has {len(cells)} values, but this memory is expecting {len(self)}")
        values = [_cell(column, cell, what) for column, cell in zip(self.columns, cells, strict=True)]
        return self._cells(np.array([values]), what)

    def frame(self, values: Array, index: object = None) -> DataFrame:
        """Cells' values as a table, with words spelled out and whole numbers as integers."""
        from pandas import DataFrame

        return DataFrame(
            dict(zip(self.names, map(_spelled, self.columns, values.T, strict=True), strict=True)), index
        )

    def _cells(self, values: Array, what: str) -> Cells:
        return Cells(values, self.words, self.names if self.named else (), what)

    def _check_width(self, width: int, what: str, owner: str) -> None:
        if width != len(self):
            unit = "features" if what == "X" else "columns"
            raise InputError(
                f"{what} has {width} {unit}, but {owner} is expecting {len(self)} {unit} as input"
            )

    def _by_name(self, row: Any, what: str) -> list[Any]:
        if not any(name in row for name in self.names):
            if not self.named and set(row) == set(range(len(self))):
                return [row[position] for position in range(len(self))]
            raise InputError(f"{what} has none of this memory's columns: {', '.join(self.names[:8])}")
        for column in self.columns:
            if column.name not in row and not column.takes_blanks:
                raise InputError(f"{what} has no value for {column.name!r}")
        return [row.get(name) for name in self.names]


class Stage(Columns, frozen=True, dict=True):
    """Columns that give levels."""

    columns: tuple[LevelColumn, ...]

    @cached_property
    def levels(self) -> tuple[int, ...]:
        return tuple(column.levels for column in self.columns)

    @cached_property
    def _rules(self) -> tuple[Array, Array]:
        return kernels.rules_of(self.columns)

    @cached_property
    def _encode_plain(self) -> Callable[[Array, Array], bool] | None:
        """The faster kernel that suits all the columns, if one does."""
        if (steps := kernels.steps_of(self.columns)) is not None:
            return partial(kernels.encode_steps, steps)
        edges = kernels.edges_of(self.columns)
        return None if edges is None else partial(kernels.encode_edges, edges)

    def encode(self, cells: Cells) -> Array:
        """Each cell's level."""
        return self.encode_counting(cells)[0]

    def encode_counting(self, cells: Cells, rows: slice = slice(None)) -> tuple[Array, int]:
        """The levels of some rows, and how many values were outside their column's range."""
        assert cells.width == len(self)
        values, plain = cells.values[rows], self._encode_plain
        levels = np.empty(values.shape, np.int64)
        if plain and len(values) > 1 and plain(values.ravel(), levels.ravel()):
            return levels, 0
        clamped = kernels.encode(*self._rules, values, levels)
        if clamped == kernels.REFUSED:
            cells.check_finite(np.array([column.takes_blanks for column in self.columns]))
            raise InputError(f"{cells.what} has a value that counts as a blank, where none is allowed")
        return levels, clamped

    def bind(self, values: Array, levels: Array) -> Callable[[], int]:
        """`kernels.encode` on matrices that the caller refills, at a fraction of the cost of a fresh call."""
        return bound(partial(kernels.encode, *self._rules, values, levels))

    def decode(self, levels: Array) -> Array:
        """The value that stands for each level."""
        return np.column_stack(
            [each.decode(column) for each, column in zip(self.columns, levels.T, strict=True)]
        )


class Scaling(Columns, frozen=True, dict=True):
    """Columns that give numbers."""

    columns: tuple[Scaled, ...]

    @classmethod
    def of(cls, like: Cells | Sequence[str], offsets: ArrayLike = 0.0, scales: ArrayLike = 1.0) -> Self:
        """For some cells' columns, or for stand-in names. A constant column's scale of 0 becomes 1."""
        names = [like.name(column) for column in range(like.width)] if isinstance(like, Cells) else like
        pairs = np.broadcast_to(np.column_stack(np.broadcast_arrays(offsets, scales)), (len(names), 2))
        ranges = map(whole_range, like.values.T) if isinstance(like, Cells) else [None] * len(names)
        columns = (
            Scaled(name=name, offset=float(offset), scale=float(scale) or 1.0, whole=whole)
            for name, (offset, scale), whole in zip(names, pairs, ranges, strict=True)
        )
        return cls(tuple(columns), isinstance(like, Cells) and bool(like.names))

    @classmethod
    def centred(cls, cells: Cells) -> Self:
        """Each column gets mean 0 and a largest magnitude of 1."""
        values = cells.values
        means = values[0] + (values - values[0]).mean(axis=0)  # exact for a constant column
        return cls.of(cells, means, np.abs(values - means).max(axis=0))

    @cached_property
    def offsets(self) -> Array:
        return np.array([column.offset for column in self.columns], np.float64)

    @cached_property
    def scales(self) -> Array:
        return np.array([column.scale for column in self.columns], np.float64)

    @cached_property
    def is_identity(self) -> bool:
        return not self.offsets.any() and bool((self.scales == 1).all())

    def apply(self, values: Array) -> Array:
        return values if self.is_identity else (values - self.offsets) / self.scales

    def undo(self, values: Array) -> Array:
        return values if self.is_identity else values * self.scales + self.offsets

    def __str__(self) -> str:
        scaled = (f"({each.name} - {each.offset!r}) / {each.scale!r}" for each in self.columns)
        return "as they are" if self.is_identity else "; ".join(scaled)


def _cell(column: Column, cell: object, what: str) -> float:
    if cell is None or (isinstance(cell, float) and np.isnan(cell)):
        return np.nan
    if column.words:
        from ..tables.cells import spell

        if (word := spell(cell)) in column.words:
            return float(column.words.index(word))
        if column.takes_blanks:
            return float(UNSEEN)
        raise InputError(f"{what}, column {column.name!r}: {cell!r} was not among those learned")
    if not isinstance(cell, _NUMBERS):
        raise InputError(f"{what}, column {column.name!r}: {cell!r} is not a number")
    return float(cell)


def _spelled(column: Column, values: Array) -> Array:
    if column.words:
        return np.array([*column.words, None], object)[np.nan_to_num(values, nan=-1).astype(np.int64)]
    are_integers = np.all((values == np.rint(values)) & (np.abs(values) < 2**53))
    return values.astype(np.int64) if are_integers else values
