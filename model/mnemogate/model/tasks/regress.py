"""Regression: numbers from inputs."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils import Tags

from ..arguments import Row, Rows
from ..errors import InputError
from ..inputs import Cells, Columns, Scaling, read_cells
from ..inputs.cells import table_cells
from ..machine import Array, Machine
from ..memory import Score
from . import scores
from .supervised import Supervised, check_rows, first_row, require_targets

if TYPE_CHECKING:
    from pandas import DataFrame

    from ..tables import TableSource


@dataclass(frozen=True, kw_only=True)
class RegressionEncoding:
    """A subclass narrows `inputs` to a `Stage` or a `Scaling`."""

    inputs: Columns
    targets: Scaling
    flat: bool  #: `y` came as a vector, so predictions are one too

    def __post_init__(self) -> None:
        if self.flat and len(self.targets) != 1:
            raise InputError("damaged: several outputs cannot be one vector")


@dataclass(frozen=True)
class Examples:
    """Training data. The targets are all finite numbers."""

    inputs: Cells
    targets: Cells
    flat: bool
    from_table: bool = False

    def __post_init__(self) -> None:
        check_rows(self.inputs, self.targets)
        self.targets.numbers()


class Regressor[EncodingT: RegressionEncoding, ConfigT, MachineT: Machine[Any]](
    RegressorMixin, Supervised[EncodingT, ConfigT, MachineT]
):
    """A subclass writes `_fit` and `_predict` and, if it learns step by step, `_learn`."""

    task = "regress"

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def fit(self, X: Rows, y: Rows | None = None) -> Self:
        """Start afresh and learn these examples. A DataFrame's columns go by name from then on."""
        return self._adopt(*self._fit(self._examples(X, y)))

    def partial_fit(self, X: Rows, y: Rows | None = None) -> Self:
        """Learn more examples, in order."""
        if not hasattr(self, "machine_"):
            self._begin(self._start(self._examples(X, y)), lambda twin: twin.partial_fit(X, y))
            return self
        self._learner()
        inputs = self._inputs(X, empty=True)
        targets = self.encoding_.targets.read(self._as_columns(y)[0], "y", empty=True)
        check_rows(inputs, targets)
        if len(inputs):
            self._learn(inputs, targets.numbers())
        return self

    def predict(self, X: Rows) -> Array:
        """An answer for each row."""
        memory = self.current()
        return memory._answers(memory._inputs(X, empty=True))

    def learn_one(self, x: Row, y: Row) -> Any:
        """Learn one example, given as sequences or dicts. Returns the prediction made before it."""
        if not hasattr(self, "machine_"):
            targets = first_row(y, "y")
            first = Examples(first_row(x, "x"), targets, targets.width == 1)
            return self._begin(self._start(first), lambda twin: twin.learn_one(x, y))
        self._learner()
        inputs, targets = self.encoding_.inputs.read_one(x), self.encoding_.targets.read_one(y, "y")
        before = self._one(self._answers(inputs))
        self._learn(inputs, targets.numbers())
        return before

    def predict_one(self, x: Row) -> Any:
        """The answer for one example: a float, or an array if there are several outputs."""
        memory = self.current()
        return self._one(memory._answers(memory.encoding_.inputs.read_one(x)))

    def learn_table(self, table: TableSource) -> Self:
        """`partial_fit` on a table that has the inputs and the targets."""
        inputs, targets = self.examples(table)
        self._learner()
        self._learn(inputs, targets.numbers())
        return self

    def assess(self, table: TableSource, seed: int = 0) -> list[Score]:
        """The errors on these rows, the main figure first."""
        inputs, targets = self.examples(table)
        return self.scores(self.current()._predict(inputs), targets.numbers())

    def baseline(self, training: TableSource, table: TableSource, seed: int = 0) -> tuple[str, Score]:
        """The main figure on `table` of always answering the mean of `training`."""
        known, targets = (self.examples(each)[1].numbers() for each in (training, table))
        return "the mean", self.scores(known.mean(axis=0), targets)[0]

    def scores(self, answers: Array, targets: Array) -> list[Score]:
        """This task's figures for any method's answers, which have a column for each output."""
        return scores.regression(answers - targets, self.current().encoding_.targets)

    @abstractmethod
    def _fit(self, examples: Examples) -> tuple[EncodingT, Machine[ConfigT]]:
        """A new state that has learned these examples."""

    @abstractmethod
    def _predict(self, inputs: Cells) -> Array:
        """A column for each output, in the targets' units."""

    def _start(self, first: Examples) -> tuple[EncodingT, Machine[ConfigT]]:
        """An empty state for examples like these, which it has not learned."""
        return self._empty()

    def _learn(self, inputs: Cells, targets: Array) -> None:
        """Take a step for each row, or refuse them all."""
        raise InputError(f"{type(self).__name__} learns all its examples at once: call fit")

    def _answers(self, inputs: Cells) -> Array:
        answers = self._predict(inputs) if len(inputs) else np.empty((0, len(self.encoding_.targets)))
        return answers[:, 0] if self.encoding_.flat else answers

    def _fit_columns(self, inputs: Cells, targets: DataFrame) -> Self:
        numbers = table_cells(targets, "y", [()] * targets.shape[1])
        return self._adopt(*self._fit(Examples(inputs, numbers, numbers.width == 1, from_table=True)))

    def _examples(self, X: Rows, y: object) -> Examples:
        inputs, (columns, flat) = read_cells(X), self._as_columns(y)
        return Examples(inputs, read_cells(columns, "y", empty=True), flat)

    def _as_columns(self, y: Any) -> tuple[Any, bool]:
        """`y` with two dimensions, and whether it had only one."""
        require_targets(self, y)
        if hasattr(y, "columns"):
            return y, False
        if isinstance(getattr(y, "name", None), str) and not hasattr(self, "machine_"):
            return y.to_frame(), True
        try:
            array = np.asanyarray(y)
        except ValueError as error:
            raise InputError(f"y: {error}") from error
        return (array.reshape(-1, 1), True) if array.ndim < 2 else (array, False)

    @staticmethod
    def _one(answers: Array) -> Any:
        return answers[0] if answers.ndim > 1 else float(answers[0])
