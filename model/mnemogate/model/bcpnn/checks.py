"""Checks on the patterns and cues that users pass in."""

import numpy as np

from ..errors import InputError
from ..inputs import UNKNOWN as UNKNOWN
from ..jit import kernel, packed
from ..machine import Array


def as_integers(name: str, rows: object) -> Array:
    """One row or several, as a contiguous integer array with the same shape."""
    if type(rows) is np.ndarray and rows.dtype == np.int64 and 0 < rows.ndim < 3 and rows.flags.carray:
        return rows
    try:
        array = np.asarray(rows)
    except ValueError as error:
        raise InputError(f"{name} must be rows of equal length") from error
    if array.ndim not in (1, 2):
        raise InputError(f"{name} must have the shape (n, hypercolumns), not {array.shape}")
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name} must be whole numbers, not {array.dtype}; fit_table takes categories")
    if array.dtype.kind == "f" or array.dtype == np.uint64:
        is_whole = (array == np.rint(array)) & (np.abs(array, dtype=np.float64) < 2**53)
        if not is_whole.all():
            row, column = np.argwhere(~np.atleast_2d(is_whole))[0]
            value = np.atleast_2d(array)[row, column]
            raise InputError(f"{name}, row {row}, hypercolumn {column}: {value} is not a unit's number")
    return packed(array, np.int64)


def check_units(name: str, rows: Array, offsets: Array, lowest: int) -> Array:
    """The result of `as_integers` as a batch, if every element is `lowest` or one of its column's units."""
    batch = rows[None] if rows.ndim == 1 else rows
    if batch.shape[1] != len(offsets) - 1:
        raise InputError(
            f"{name} have {batch.shape[1]} columns; the memory has {len(offsets) - 1} hypercolumns"
        )
    if (position := _first_outside(batch, offsets, lowest)) >= 0:
        row, column = divmod(position, batch.shape[1])
        allowed = f"0 to {offsets[column + 1] - offsets[column] - 1}" + (
            ", or -1 for unknown" if lowest else ""
        )
        raise InputError(f"{name}, row {row}, hypercolumn {column}: {batch[row, column]} is not {allowed}")
    return batch


@kernel
def _first_outside(rows: Array, offsets: Array, lowest: int) -> int:
    for row in range(rows.shape[0]):
        for column in range(rows.shape[1]):
            if not lowest <= rows[row, column] < offsets[column + 1] - offsets[column]:
                return row * rows.shape[1] + column
    return -1
