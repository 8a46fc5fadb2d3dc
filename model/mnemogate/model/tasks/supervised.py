"""What regression and classification share: inputs by name or position, and tables with target columns."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol, Self

import numpy as np

from ..arguments import Rows
from ..errors import InputError
from ..inputs import Cells, Columns, read_cells
from ..inputs.cells import as_table, table_cells
from ..machine import Array, Machine
from ..memory import Memory

if TYPE_CHECKING:
    from pandas import DataFrame

    from ..tables import TableSource


class HasColumns(Protocol):
    @property
    def inputs(self) -> Columns: ...

    @property
    def targets(self) -> Columns: ...


class Supervised[EncodingT: HasColumns, ConfigT, MachineT: Machine[Any]](
    Memory[EncodingT, ConfigT, MachineT], ABC
):
    """A memory that learns targets from inputs."""

    @property
    def n_features_in_(self) -> int:
        return len(self.encoding_.inputs)

    @property
    def feature_names_in_(self) -> Array:
        if not self.encoding_.inputs.named:
            raise AttributeError(f"this {type(self).__name__}'s inputs have no names")
        return np.array(self.encoding_.inputs.names, dtype=object)

    def signals(self) -> tuple[Columns, Columns]:
        encoding = self.current().encoding_
        return encoding.inputs, encoding.targets

    def fit_table(self, table: TableSource, targets: Sequence[str] = ()) -> Self:
        """Start afresh and learn the target columns from all the others, remembering their names."""
        from ..tables import split_targets

        table = as_table(table)
        inputs, outputs = split_targets(table, targets) if targets else self._without_targets(table)
        return self._fit_columns(table_cells(inputs, "X"), outputs)

    def predict_table(self, table: TableSource) -> DataFrame:
        """One row of answers for each row. Columns are matched by name."""
        from pandas import DataFrame

        memory = self.current()
        cells = memory._inputs(as_table(table, memory.encoding_.inputs.types))
        assert cells.table is not None
        answers = memory._answers(cells).reshape(len(cells), -1)
        return DataFrame(answers, cells.table.index, list(memory.encoding_.targets.names))

    def examples(self, table: TableSource) -> tuple[Cells, Cells]:
        """A table's inputs and targets. Without names, its inputs come first and its targets last."""
        from ..tables import check_unnamed, find_examples

        inputs, targets = self.signals()
        table = as_table(table, inputs.types | targets.types)
        if inputs.named:
            X, y = find_examples(table, inputs.names, targets.names)
        else:
            check_unnamed(table, len(inputs) + len(targets))
            X, y = table.iloc[:, : len(inputs)], table.iloc[:, len(inputs) :]
        return table_cells(X, "X", inputs.words), table_cells(y, "y", targets.words)

    @abstractmethod
    def _fit_columns(self, inputs: Cells, targets: DataFrame) -> Self: ...

    @abstractmethod
    def _answers(self, inputs: Cells) -> Array:
        """What `predict` gives."""

    def _without_targets(self, table: DataFrame) -> tuple[DataFrame, DataFrame]:
        raise InputError(f"{type(self).__name__} needs a target column; name it with --target")

    def _inputs(self, X: Rows, *, empty: bool = False) -> Cells:
        return self.encoding_.inputs.read(X, "X", type(self).__name__, empty=empty)

    def _begin[Result](
        self, state: tuple[EncodingT, Machine[ConfigT]], step: Callable[[Self], Result]
    ) -> Result:
        """Take a first step from this empty state. If the step fails, the memory stays without a state."""
        twin = self._untrained_twin()._adopt(*state)
        result = step(twin)
        vars(self).update(vars(twin))
        return result


def first_row(row: object, what: str) -> Cells:
    """The example that a memory starts from, when nothing has told it its columns yet."""
    return read_cells([row] if isinstance(row, Mapping) else [np.asarray(row, object).ravel().tolist()], what)


def require_targets(owner: object, y: Rows) -> None:
    if y is None:
        raise InputError(f"{type(owner).__name__} requires y to be passed, but the target y is None")


def check_rows(inputs: Cells, targets: Any) -> None:
    if len(inputs) != len(targets):
        raise InputError(f"X has {len(inputs):,} rows, but y has {len(targets):,}")
