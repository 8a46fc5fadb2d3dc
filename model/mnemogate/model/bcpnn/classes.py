"""A classifier's inputs and labels, from whatever holds them, and the choice of its bins."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.multiclass import type_of_target

from ..errors import InputError
from ..machine import Array
from .checks import UNKNOWN
from .columns import Cells, Column, encode, fit_columns, is_blank, is_oversized, read_cells
from .config import MAX_UNITS

Label = bool | int | float | str

_BINS = (2, 3, 4, 6, 8, 12, 16, 24, 32, 64)
_MOST_ROWS, _MOST_CELLS = 20_000, 2e7
_SMOOTHING = 0.2  # about what the weight floor does for a pair never seen
_NEGLIGIBLE = 0.003  # accuracy that is not worth more units


def as_cells(
    X: Any, columns: Sequence[Column] | None = None, by_name: bool = False
) -> tuple[list[str], Cells, bool]:
    """The columns' names, their cells, and whether the names are the user's. `columns` are those expected."""
    if not hasattr(X, "columns") and not _holds_text(X):
        numbers = _checked(check_array, X, dtype=np.float64, ensure_all_finite="allow-nan")
        _check_width(numbers.shape[1], columns)
        if not any(column.labels for column in columns or ()):
            return [f"x{position}" for position in range(numbers.shape[1])], list(numbers.T.copy()), False
    from pandas import DataFrame

    from .. import tables

    table = tables.read_table(X if hasattr(X, "columns") else DataFrame(np.asarray(X, object)))
    is_named = hasattr(X, "columns") and table.attrs.get("named", True)
    if columns is not None and by_name and hasattr(X, "columns"):
        table = tables.find_columns(table, [column.name for column in columns])
    _check_width(table.shape[1], columns)
    return list(map(str, table.columns)), read_cells(table, columns), is_named


def as_classes(y: Any, rows: int) -> Array:
    if y is None:
        raise InputError("a classifier requires y to be passed, but the target y is None")
    labels = _checked(column_or_1d, y, warn=True)
    if len(labels) != rows:
        raise InputError(f"there are {rows} rows, but {len(labels)} labels")
    with warnings.catch_warnings(action="ignore"):  # it warns of few rows a class, and of casting NaN
        kind = _checked(type_of_target, labels, input_name="y")
    if kind not in ("binary", "multiclass"):
        raise InputError(f"Unknown label type: {kind}. A BCPNN predicts classes; for a number, use a CMAC")
    return labels


def class_names(target: str, classes: Array) -> tuple[str, ...]:
    """As a table spells them."""
    from ..tables.cells import spell

    names = tuple(map(spell, classes.tolist()))
    if len(names) > MAX_UNITS:
        raise InputError(f"{target!r} has {len(names):,} classes, over the limit of {MAX_UNITS:,}")
    return names


def choose_bins(names: Sequence[str], cells: Cells, classes: Array) -> int:
    """The fewest bins that classify about as well as any number does."""
    most = int(np.clip(_MOST_CELLS / len(cells) / (classes.max() + 1), 500, _MOST_ROWS))
    rows = np.random.default_rng(0).permutation(len(classes))[:most]
    sample = [column[rows] for column in cells]
    usable = [position for position, column in enumerate(sample) if not is_blank(column).all()]
    names, sample = [names[position] for position in usable], [sample[position] for position in usable]
    accuracies: dict[int, float] = {}
    before: tuple[Column, ...] = ()
    for bins in _BINS if usable else ():
        if (columns := fit_columns(names, sample, bins)) != before and not is_oversized(columns):
            accuracies[bins], before = naive_accuracy(encode(columns, sample), classes[rows]), columns
    best = max(accuracies.values(), default=0)
    return next((bins for bins, accuracy in accuracies.items() if accuracy >= best - _NEGLIGIBLE), _BINS[0])


def naive_accuracy(cues: Array, classes: Array) -> float:
    """Of dense naive Bayes, each row classified from all the others."""
    is_own = classes[:, None] == np.arange(classes.max() + 1)
    support = np.log(is_own.sum(axis=0) - is_own + _SMOOTHING)
    for units in cues.T:
        known = np.flatnonzero(units != UNKNOWN)
        counts = np.zeros((units.max() + 1, is_own.shape[1]))
        np.add.at(counts, (units[known], classes[known]), 1)
        pairs, totals = counts[units[known]] - is_own[known], counts.sum(axis=0) - is_own[known]
        support[known] += np.log((pairs + _SMOOTHING) / (totals + _SMOOTHING * len(counts)))
    return float(np.mean(support.argmax(axis=1) == classes))


def _holds_text(X: Any) -> bool:
    cells = np.asarray(X, object) if isinstance(X, list | tuple) else X
    kind = cells.dtype.kind if isinstance(cells, np.ndarray) and cells.ndim == 2 else "f"
    return kind in "UT" or (kind == "O" and any(isinstance(cell, str) for cell in cells.flat))


def _check_width(width: int, columns: Sequence[Column] | None) -> None:
    if columns is not None and width != len(columns):
        raise InputError(
            f"X has {width} features, but BcpnnClassifier is expecting {len(columns)} features as input"
        )


def _checked(check: Any, *arguments: Any, **options: Any) -> Any:
    try:
        return check(*arguments, **options)
    except ValueError as error:
        raise InputError(str(error)) from error
