"""The table-level hooks of a regressor, behind the commands and studies."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import RegressorMixin

from ..errors import InputError
from ..machine import Array
from ..memory import Memory, Score
from .arrays import Names

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass(frozen=True)
class Examples:
    """Training data, as two matrices with a row for each example."""

    inputs: Array
    targets: Array
    input_names: Names = ()
    target_names: Names = ()
    single_output: bool = False
    from_table: bool = False

    def check_sizes(self, inputs: int | None, outputs: int | None) -> None:
        """Refuse sizes that the parameters give and the data contradicts."""
        for name, wanted, data in ("inputs", inputs, self.inputs), ("outputs", outputs, self.targets):
            if wanted not in (None, data.shape[1]):
                raise InputError(f"{name} is {wanted}, but the data has {data.shape[1]}")


class Regressor(RegressorMixin, Memory, ABC):
    """Named columns in and out. A memory that has no names takes its inputs, then its targets, by position.

    The methods import `tables` themselves, so that users of arrays do not wait for pandas.
    """

    @property
    @abstractmethod
    def n_features_in_(self) -> int: ...

    @abstractmethod
    def predict(self, X: Any) -> Array: ...

    @abstractmethod
    def _fit(self, examples: Examples) -> Self: ...

    @abstractmethod
    def _column_names(self) -> tuple[Names, Names]:
        """The inputs' names, if they came with any, and a name for every output."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def fit_table(self, table: DataFrame, targets: Sequence[str] = ()) -> Self:
        from .. import tables

        table = tables.read_table(table)
        inputs, outputs = tables.split_targets(table, targets) if targets else self._without_targets(table)
        X, y = tables.to_numbers(inputs), tables.to_numbers(outputs)
        return self._fit(Examples(X, y, tuple(inputs), tuple(outputs), y.shape[1] == 1, from_table=True))

    def predict_table(self, table: DataFrame) -> DataFrame:
        from pandas import DataFrame

        from .. import tables

        table, (inputs, outputs) = tables.read_table(table), self.started()._column_names()
        if not inputs:
            tables.check_unnamed(table, self.n_features_in_)
        X = tables.to_numbers(tables.find_columns(table, inputs) if inputs else table)
        return DataFrame(self.predict(X).reshape(len(X), -1), table.index, list(outputs))

    def assess(self, table: DataFrame, seed: int = 0) -> list[Score]:
        X, y = self._table_examples(table)
        return self._scores(self.predict(X).reshape(y.shape) - y)

    def baseline(self, training: DataFrame, table: DataFrame, seed: int = 0) -> tuple[str, Score]:
        (known_X, known_y), (X, y) = self._table_examples(training), self._table_examples(table)
        # Standardised, so that a column of tiny numbers is not taken for a dependent one.
        centre, spread, level = known_X.mean(axis=0), np.ptp(known_X, axis=0), known_y.mean(axis=0)
        spread[spread == 0] = 1
        slopes = np.linalg.lstsq((known_X - centre) / spread, known_y - level)[0]
        return "linear regression", self._scores((X - centre) / spread @ slopes - (y - level))[0]

    def _without_targets(self, table: DataFrame) -> tuple[DataFrame, DataFrame]:
        raise InputError(f"{type(self).__name__} needs a target column; name it with --target")

    def _scores(self, errors: Array) -> list[Score]:
        return [rms_score("RMS error", errors)]

    def _table_examples(self, table: DataFrame) -> tuple[Array, Array]:
        from .. import tables

        table, (inputs, outputs) = tables.read_table(table), self.started()._column_names()
        if inputs:
            X, y = tables.find_examples(table, inputs, outputs)
        else:
            count = self.n_features_in_
            tables.check_unnamed(table, count + len(outputs))
            X, y = table.iloc[:, :count], table.iloc[:, count:]
        return tables.to_numbers(X), tables.to_numbers(y)


def rms_score(name: str, errors: Array) -> Score:
    """Over all the columns of `errors`."""
    return Score(name, np.mean(errors**2, axis=1), higher_is_better=False, root=True)
