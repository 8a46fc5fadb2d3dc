"""Bipolar patterns: checking arrays of them, and reading them from tables."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import InputError
from ..inputs import UNKNOWN, Binned, Bipolar, Categories, Cells, Columns, LevelColumn, Stage
from ..inputs.cells import UNSEEN
from ..machine import Array
from ..memory import Score
from .kernels import first_not_ternary

if TYPE_CHECKING:
    from pandas import DataFrame


def as_patterns(values: object, neurons: int | None, off: int | None) -> tuple[Array, int | None]:
    """Rows of -1 and +1, and whether the user writes "off" as -1 or 0. `off` is what earlier rows showed."""
    rows = _as_rows(values, neurons, "patterns")
    if rows.dtype == bool:
        return np.where(rows, 1, -1), off
    if off is None and (rows != 1).any():
        off = -1 if (rows == -1).any() else 0
    if off == -1 and first_not_ternary(rows.ravel(), False) < 0:
        return rows.astype(np.int64, copy=False), off
    _refuse((rows != 1) & (rows != off), rows, f"patterns must be {0 if off == 0 else -1} or 1")
    return np.where(rows == 1, 1, -1), off


def as_cues(values: object, neurons: int, off: int | None) -> Array:
    """Rows of states from -1 to +1, in which 0 is unknown. So is NaN, however the patterns are written."""
    rows = _as_rows(values, neurons, "cues")
    if rows.dtype == bool:
        return np.where(rows, 1, -1)
    if off == 0:
        _refuse((rows < 0) | (rows > 1), rows, "cues must be 0 or 1 as the patterns were, or NaN for unknown")
        rows = 2 * rows - 1
    return np.where(np.isnan(rows), 0, rows) if rows.dtype.kind == "f" else rows


def check_ternary(rows: Array, what: str, *, allow_zero: bool) -> None:
    if (position := first_not_ternary(rows.ravel(), allow_zero)) >= 0:
        allowed = "-1, +1 or 0 for unknown" if allow_zero else "-1 or +1"
        _refuse(np.arange(rows.size).reshape(rows.shape) == position, rows, f"{what} must be {allowed}")


def _as_rows(values: object, neurons: int | None, what: str) -> Array:
    """One vector or many, as a matrix of booleans, int64 or float64."""
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise InputError(f"{what} must all have the same length") from error
    kind = array.dtype.kind
    if kind not in "biuf" or not 1 <= array.ndim <= 2:
        raise InputError(f"{what} must be a vector or a matrix of numbers, not {array.dtype} {array.shape}")
    if neurons is not None and array.shape[-1] != neurons:
        raise InputError(f"{what} must have {neurons} values each, one a neuron, not {array.shape[-1]}")
    array = np.ascontiguousarray(array, bool if kind == "b" else np.float64 if kind == "f" else np.int64)
    return array[None] if array.ndim == 1 else array


def _refuse(is_bad: Array, rows: Array, rule: str) -> None:
    for row, column in np.argwhere(is_bad)[:1]:
        raise InputError(f"{rule}, but row {row}, column {column} is {rows[row, column]}")


def neuron(name: str, low: Any, high: Any) -> LevelColumn:
    """A table's column as a neuron: `low` is -1 and `high` is +1. They are two numbers or two words."""
    if isinstance(low, str):
        return Categories(name=name, labels=tuple(dict.fromkeys([low, high])), blank=UNKNOWN)
    return Binned.around(name, np.array([low, high], np.float64), blank=UNKNOWN)


def neurons_for(rows: Cells) -> Stage:
    """Numbers span their range. A constant column takes the whole table's, so that a few patterns suffice."""
    rows.check_finite()
    numbers, columns = rows.values[:, [not labels for labels in rows.labels]], []
    for position, (values, labels) in enumerate(zip(rows.values.T, rows.labels, strict=True)):
        if len(labels) > 2:
            name = rows.name(position)
            raise InputError(
                f"column {name!r} has {len(labels)} categories, and a neuron only two; try bcpnn"
            )
        spanned = values if np.ptp(values) else numbers
        ends = (labels[0], labels[-1]) if labels else (spanned.min(), spanned.max())
        columns.append(neuron(rows.name(position), *ends))
    return Stage(tuple(columns), True)


def states_of(stage: Stage, rows: Cells) -> Array:
    """Values from -1 to +1, with 0 for blanks."""
    has_words = np.array([bool(words) for words in stage.words])
    rows.refuse((rows.values == UNSEEN) & has_words, "this word was not in the stored patterns")
    lows, highs = _ends(stage)
    return np.nan_to_num(
        np.clip(2 * (rows.values - lows) / np.where(lows < highs, highs - lows, 1) - 1, -1, 1)
    )


def rows_of(stage: Stage, states: Array) -> DataFrame:
    """The inverse of `states_of`. A neuron at 0 is blank."""
    lows, highs = _ends(stage)
    shares = np.where([bool(words) for words in stage.words], states > 0, (1 + states) / 2)
    return stage.frame(np.where(states == 0, np.nan, (1 - shares) * lows + shares * highs))


def signals_of(stage: Stage, is_sign: bool) -> Columns:
    """What `states_of` and `rows_of` do, for a driver to do the same."""
    columns = (
        Bipolar(name=column.name, low=low, high=high, labels=column.words, is_sign=is_sign)
        for column, low, high in zip(stage.columns, *_ends(stage).tolist(), strict=True)
    )
    return Columns(tuple(columns), stage.named)


def _ends(stage: Stage) -> Array:
    return stage.decode(np.array([[0] * len(stage), np.array(stage.levels) - 1]))


def flip(patterns: Array, flips: int, rng: np.random.Generator) -> Array:
    """Cues with exactly this many neurons of each pattern inverted."""
    signs = np.where(np.arange(patterns.shape[1]) < flips, -1, 1)
    return patterns * rng.permuted(np.broadcast_to(signs, patterns.shape), axis=1)


def recall_scores(is_right: Array) -> list[Score]:
    """From whether each bit of each row came out right."""
    shares = is_right.mean(axis=1)
    return [Score("bits recalled", shares, True), Score("exact recall", shares == 1, True)]
