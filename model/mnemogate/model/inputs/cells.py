"""Users' arrays, lists, dicts and tables as one matrix of floats."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.utils import check_array

from ..errors import InputError
from ..jit import packed
from ..machine import Array

if TYPE_CHECKING:
    from pandas import DataFrame

Names = tuple[str, ...]

#: Stands for a word that is not among its column's labels.
UNSEEN = -1


@dataclass(frozen=True)
class Cells:
    """A row for each example. A blank is NaN, and a word is its position in its column's `labels`."""

    values: Array
    labels: tuple[Names, ...]  #: empty for a column of numbers
    names: Names = ()  #: empty if the columns came without any
    what: str = "X"
    table: DataFrame | None = None  #: where they came from, so that errors can name the file's own rows

    def __len__(self) -> int:
        return len(self.values)

    @property
    def width(self) -> int:
        return self.values.shape[1]

    def name(self, column: int) -> str:
        """The column's name, or a stand-in such as x0."""
        return self.names[column] if self.names else f"{self.what.lower()}{column}"

    def take(self, rows: Array | slice) -> Cells:
        table = None if self.table is None else self.table.iloc[rows]
        return dataclasses.replace(self, values=packed(self.values[rows], np.float64), table=table)

    def locate(self, row: int, column: int) -> str:
        """The words that lead an error about one cell."""
        if self.table is None:
            return f"{self.what}, row {row}, column {repr(self.names[column]) if self.names else column}"
        from ..tables import locate

        return locate(self.table, row, column)

    def refuse(self, is_bad: Array, fault: str) -> None:
        """Name the first cell that is bad."""
        if is_bad.any():
            row, column = map(int, np.unravel_index(is_bad.argmax(), is_bad.shape))
            raise InputError(f"{self.locate(row, column)}: {fault.format(self.values[row, column])}")

    def check_finite(self, may_be_blank: Array | bool = False) -> None:
        if not np.isfinite(self.values).all():
            self.refuse(np.isinf(self.values), "the cell is infinite, but needs a finite number")
            is_bad = np.isnan(self.values) & np.logical_not(may_be_blank)
            self.refuse(is_bad, "the cell is blank or NaN, but needs a value")

    def numbers(self) -> Array:
        """The values, for a memory that takes neither words nor blanks."""
        for column, labels in enumerate(self.labels):
            if labels:
                row = int(np.nanargmin(self.values[:, column]))
                raise InputError(f"{self.locate(row, column)}: {labels[0]!r} is not a number")
        self.check_finite()
        return self.values


def read_cells(source: object, what: str = "X", *, empty: bool = False) -> Cells:
    """Each column as what it mostly holds: numbers or words. NaN and infinities pass."""
    if not is_table(source):
        values = as_matrix(source, what, empty=empty)
        return Cells(values, ((),) * values.shape[1], what=what)
    table = as_table(source)
    is_named = isinstance(source, str | PathLike) or table.attrs.get("named", True)
    return table_cells(table, what, is_named=is_named)


def is_table(source: object) -> bool:
    """Whether this needs pandas: a path, a frame, dicts, or an array that holds words."""
    if isinstance(source, np.ndarray):
        kind = source.dtype.kind if source.ndim == 2 else "f"
        return kind in "UT" or (kind == "O" and any(isinstance(cell, str | None) for cell in source.flat))
    if isinstance(source, list | tuple) and source:
        return isinstance(source[0], Mapping) or is_table(np.array(source, object))
    return isinstance(source, str | PathLike) or hasattr(source, "columns")


def as_table(source: object, types: Mapping[str, type] | None = None) -> DataFrame:
    # Imported here, so that users of arrays do not wait for pandas.
    from pandas import DataFrame

    from ..tables import read_table

    if isinstance(source, np.ndarray | list | tuple):
        source = DataFrame(source if isinstance(source[0], Mapping) else np.asarray(source, object))
    return read_table(source, types=types)


def as_matrix(source: Any, what: str, *, empty: bool = False) -> Array:
    # scikit-learn's checks cost more than a whole prediction, so plain matrices go round them.
    if type(source) is np.ndarray and source.dtype.kind in "biuf" and source.ndim == 2 and source.size:
        return packed(source, np.float64)
    if np.ma.is_masked(source):
        source = source.astype(np.float64).filled(np.nan)
    try:
        checked = check_array(source, dtype=np.float64, ensure_all_finite=False, ensure_min_samples=1 - empty)
    except ValueError as error:
        raise InputError(f"{what}: {error}") from error
    return packed(checked, np.float64)


def table_cells(
    table: DataFrame, what: str, labels: Sequence[Names] | None = None, *, is_named: bool = True
) -> Cells:
    """`labels` says which columns hold words, and which words are known. Without it, the table says."""
    from ..tables import is_numeric, to_labels, to_numbers

    if labels is None:
        has_words = np.array([not is_numeric(column) for _, column in table.items()])
    else:
        has_words = np.array([bool(each) for each in labels])
    values, found = np.empty(table.shape), list(labels or [()] * table.shape[1])
    # Two selections in all, because each one costs pandas more than reading a small column does.
    values[:, ~has_words] = to_numbers(table.iloc[:, ~has_words], blanks=True)
    columns = to_labels(table.iloc[:, has_words], blanks=True).T
    for column, words in zip(np.flatnonzero(has_words), columns, strict=True):
        if labels is None:
            found[column] = tuple(sorted(set(words) - {None}))
        positions = {word: position for position, word in enumerate(found[column])} | {None: np.nan}
        values[:, column] = [positions.get(word, UNSEEN) for word in words]
    return Cells(values, tuple(found), tuple(map(str, table.columns)) if is_named else (), what, table)
