"""Bipolar patterns: checking arrays of them, and reading them from tables."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import InputError
from ..machine import Array
from ..memory import Score
from .kernels import first_not_ternary

if TYPE_CHECKING:
    from pandas import DataFrame


def as_rows(values: Any, neurons: int | None, what: str) -> Array:
    """One vector or many, as a matrix of int64 or float64. False and True are -1 and +1."""
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise InputError(f"{what} must all have the same length") from error
    kind = array.dtype.kind
    if kind not in "biuf" or not 1 <= array.ndim <= 2:
        raise InputError(f"{what} must be a vector or a matrix of numbers, not {array.dtype} {array.shape}")
    if neurons is not None and array.shape[-1] != neurons:
        raise InputError(f"{what} must have {neurons} values each, one a neuron, not {array.shape[-1]}")
    if kind == "b":
        array = np.where(array, 1, -1)
    array = np.ascontiguousarray(array, np.int64 if kind in "bi" else np.float64)
    return array[None] if array.ndim == 1 else array


def check_ternary(rows: Array, what: str, *, allow_zero: bool) -> None:
    position = first_not_ternary(rows.ravel(), allow_zero)
    if position >= 0:
        row, column = divmod(position, rows.shape[1])
        allowed = "-1, +1 or 0 for unknown" if allow_zero else "-1 or +1 (pass zeros and ones as booleans)"
        raise InputError(f"{what} must be {allowed}, but row {row}, column {column} is {rows[row, column]}")


@dataclass(frozen=True)
class Column:
    """A table's column as a neuron: `low` is -1 and `high` is +1. Numbers between them are scaled."""

    name: str
    low: float | str
    high: float | str

    def __post_init__(self) -> None:
        if isinstance(self.low, str) != isinstance(self.high, str):
            raise InputError(f"damaged: column {self.name!r} is half text and half number")


def columns_of(table: DataFrame) -> tuple[Column, ...]:
    """Numbers span their range. A constant column takes the whole table's, so that a few patterns suffice."""
    from ..tables import is_numeric, to_labels, to_numbers

    numeric = [name for name in table.columns if is_numeric(table[name])]
    numbers = to_numbers(table[numeric])
    columns = {}
    for name, low, high in zip(numeric, numbers.min(axis=0), numbers.max(axis=0), strict=True):
        ends = (low, high) if low < high else (numbers.min(), numbers.max())
        columns[name] = Column(name, *map(float, ends))
    for name in table.columns.difference(numeric):
        labels = sorted(set(to_labels(table[[name]])[:, 0]))
        if len(labels) > 2:
            raise InputError(
                f"column {name!r} has {len(labels)} categories, and a neuron only two; try bcpnn"
            )
        columns[name] = Column(name, labels[0], labels[-1])
    return tuple(columns[name] for name in table.columns)


def encode_table(table: DataFrame, columns: tuple[Column, ...]) -> Array:
    """Values from -1 to +1, with 0 for blanks."""
    from ..tables import find_columns, read_table, to_numbers

    table = find_columns(read_table(table), [column.name for column in columns])
    values = np.empty(table.shape)
    numeric = [index for index, column in enumerate(columns) if not isinstance(column.low, str)]
    lows, highs = np.array([(columns[index].low, columns[index].high) for index in numeric]).reshape(-1, 2).T
    numbers = to_numbers(table.iloc[:, numeric], blanks=True)
    scaled = 2 * (numbers - lows) / np.where(lows < highs, highs - lows, 1) - 1
    values[:, numeric] = np.nan_to_num(np.clip(scaled, -1, 1))
    for index in set(range(len(columns))) - set(numeric):
        values[:, index] = _encode_labels(table, index, columns[index])
    return values


def _encode_labels(table: DataFrame, index: int, column: Column) -> Array:
    from ..tables import locate, to_labels

    labels = to_labels(table.iloc[:, [index]], blanks=True)[:, 0]
    meanings = {None: 0, column.high: 1, column.low: -1}
    for row, label in enumerate(labels):
        if label not in meanings:
            raise InputError(f"{locate(table, row, index)}: {label!r} was not in the stored patterns")
    return np.array([meanings[label] for label in labels])


def decode_table(states: Array, columns: tuple[Column, ...], index: Any) -> DataFrame:
    """The inverse of `encode_table`. A neuron at 0 is blank."""
    import pandas as pd

    cells = {}
    for state, column in zip(states.T, columns, strict=True):
        if isinstance(column.low, str) or isinstance(column.high, str):
            values = pd.Series(np.where(state > 0, column.high, column.low), index)
        else:
            values = pd.Series((1 - state) / 2 * column.low + (1 + state) / 2 * column.high, index)
            values = values.convert_dtypes()  # whole numbers print without a point
        cells[column.name] = values.where(state != 0)
    return pd.DataFrame(cells)


def flip(patterns: Array, flips: int, rng: np.random.Generator) -> Array:
    """Cues with exactly this many neurons of each pattern inverted."""
    signs = np.where(np.arange(patterns.shape[1]) < flips, -1, 1)
    return patterns * rng.permuted(np.broadcast_to(signs, patterns.shape), axis=1)


def recall_scores(is_right: Array) -> list[Score]:
    """From whether each bit of each row came out right."""
    shares = is_right.mean(axis=1)
    return [Score("bits recalled", shares, True), Score("exact recall", shares == 1, True)]
