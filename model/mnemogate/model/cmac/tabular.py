"""The table-level hooks of a CMAC, behind the commands and studies."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ..errors import InputError
from ..machine import Array
from ..memory import Memory, Score
from .arrays import Names

if TYPE_CHECKING:
    from pandas import DataFrame


class TableRegressor(Memory, ABC):
    """Named columns in and out. A memory that has no names takes its inputs, then its targets, by position.

    The methods import `tables` themselves, so that users of arrays do not wait for pandas.
    """

    @abstractmethod
    def _fit(self, X: Array, y: Array, flat: bool, input_names: Names, target_names: Names) -> Self: ...

    @abstractmethod
    def predict(self, X: Any) -> Array: ...

    def fit_table(self, table: DataFrame, targets: Sequence[str] = ()) -> Self:
        from .. import tables

        if not targets:
            raise InputError("a CMAC learns a target: name its column with --target")
        inputs, outputs = tables.split_targets(tables.read_table(table), targets)
        X, y = tables.to_numbers(inputs), tables.to_numbers(outputs)
        return self._fit(X, y, y.shape[1] == 1, tuple(inputs.columns), tuple(outputs.columns))

    def predict_table(self, table: DataFrame) -> DataFrame:
        from pandas import DataFrame

        from .. import tables

        table = tables.read_table(table)
        predictions = self.predict(self._columns(table, targets=False)[0]).reshape(len(table), -1)
        return DataFrame(predictions, index=table.index, columns=self._target_names())

    def assess(self, table: DataFrame, seed: int = 0) -> list[Score]:
        X, y = self._columns(table, targets=True)
        return self._scores(self.predict(X).reshape(y.shape) - y)

    def baseline(self, training: DataFrame, table: DataFrame, seed: int = 0) -> tuple[str, Score]:
        (known_X, known_y), (X, y) = self._columns(training, targets=True), self._columns(table, targets=True)
        # Standardised, so that a column of tiny numbers is not taken for a dependent one.
        centre, spread, level = known_X.mean(axis=0), np.ptp(known_X, axis=0), known_y.mean(axis=0)
        spread[spread == 0] = 1
        slopes = np.linalg.lstsq((known_X - centre) / spread, known_y - level)[0]
        return "linear regression", self._scores((X - centre) / spread @ slopes - (y - level))[0]

    def _scores(self, errors: Array) -> list[Score]:
        if errors.shape[1] == 1:
            return [
                Score("RMS error", errors[:, 0] ** 2, higher_is_better=False, root=True),
                Score("mean absolute error", np.abs(errors[:, 0]), higher_is_better=False),
            ]
        shares = errors / np.ptp(self.encoding_.target_bounds, axis=1)
        squares = {"RMS error as a share of each target's range": np.mean(shares**2, axis=1)}
        for name, column in zip(self._target_names(), errors.T, strict=True):
            squares[f"RMS error of {name}"] = column**2
        return [Score(name, rows, higher_is_better=False, root=True) for name, rows in squares.items()]

    def _target_names(self) -> list[str]:
        encoding = self.encoding_
        numbered = [f"y{output}" for output in range(len(encoding.target_bounds))]
        return list(encoding.target_names or (["y"] if len(numbered) == 1 else numbered))

    def _columns(self, table: DataFrame, *, targets: bool) -> list[Array]:
        """The inputs, and the targets if they are wanted."""
        from .. import tables

        table, encoding = tables.read_table(table), self.started().encoding_
        inputs, outputs = len(encoding.bounds), len(encoding.target_bounds) * targets
        if encoding.input_names:
            if not targets:
                return [tables.to_numbers(tables.find_columns(table, encoding.input_names))]
            return list(
                map(
                    tables.to_numbers, tables.find_examples(table, encoding.input_names, self._target_names())
                )
            )
        tables.check_unnamed(table, inputs + outputs)
        return np.hsplit(tables.to_numbers(table), [inputs])
