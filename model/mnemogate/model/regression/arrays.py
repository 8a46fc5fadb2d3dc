"""Users' arrays, lists and data frames as packed float matrices of the expected shape.

`owner` is the estimator, which errors name in the words that scikit-learn expects.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.utils import check_array

from ..errors import InputError
from ..jit import packed
from ..machine import Array

Names = tuple[str, ...]


def names_of(table: Any) -> Names:
    columns = getattr(table, "columns", None)
    return tuple(columns) if columns is not None and all(isinstance(name, str) for name in columns) else ()


def as_inputs(
    owner: object, X: Any, names: Names = (), columns: int | None = None, *, empty: bool = False
) -> Array:
    """A frame's columns are found by `names`, in any order. NaN and infinities pass."""
    matrix = _as_numbers("X", X, names, ensure_2d=True, ensure_min_samples=0 if empty else 1)
    if columns is not None and matrix.shape[1] != columns:
        raise InputError(
            f"X has {matrix.shape[1]} features, but {type(owner).__name__} is expecting "
            f"{columns} features as input"
        )
    return matrix


def as_targets(
    owner: object, y: Any, rows: int, names: Names = (), columns: int | None = None
) -> tuple[Array, bool]:
    """The matrix, and whether `y` was one number a row."""
    if y is None:
        raise InputError(f"{type(owner).__name__} requires y to be passed, but the target y is None")
    values = _as_numbers("y", y, names, ensure_2d=False, ensure_min_samples=0)
    if (given := len(values) if values.ndim else 0) != rows or not values.ndim:
        raise InputError(f"X has {rows:,} rows, but y has {given:,}")
    matrix = values[:, None] if values.ndim == 1 else values
    if columns is not None and matrix.shape[1] != columns:
        raise InputError(f"y has {matrix.shape[1]} columns, but this memory has {columns} outputs")
    return matrix, values.ndim == 1


def as_row(name: str, values: Any, names: Names = (), columns: int | None = None) -> list[float]:
    """One sample, from a number, a sequence, or a mapping or series that holds `names`."""
    if names and hasattr(values, "keys") and all(isinstance(key, str) for key in values.keys()):  # noqa: SIM118
        if missing := [key for key in names if key not in values]:
            raise InputError(f"{name} has no value for {missing[0]!r}")
        values = [values[key] for key in names]
    row = None if isinstance(values, Mapping) else np.asarray(values, dtype=object).ravel()
    if row is None or not all(
        isinstance(value, int | float | np.integer | np.floating | np.bool_) for value in row
    ):
        raise InputError(f"{name} must be a number or a sequence of numbers, not {values!r}")
    if columns is not None and len(row) != columns:
        raise InputError(f"{name} has {len(row)} values, but this memory is expecting {columns}")
    return [float(value) for value in row]


def _as_numbers(name: str, values: Any, names: Names, **checks: Any) -> Array:
    # scikit-learn's checks cost more than a whole prediction, so plain matrices go round them.
    is_plain = type(values) is np.ndarray and values.dtype.kind in "biuf" and values.size
    if is_plain and (values.ndim == 2 or (values.ndim == 1 and not checks["ensure_2d"])):
        return packed(values, np.float64)
    if np.ma.is_masked(values):
        raise InputError(f"{name} has masked values")
    if names_of(values):
        from .. import tables  # pandas is slow to import, and whoever has a frame has paid for it

        return packed(tables.to_numbers(tables.find_columns(values, names) if names else values), np.float64)
    try:
        return packed(check_array(values, dtype=np.float64, ensure_all_finite=False, **checks), np.float64)
    except ValueError as error:
        raise InputError(f"{name}: {error}") from error
