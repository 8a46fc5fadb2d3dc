"""Restoration: a whole pattern from a damaged or partial one."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from ..arguments import Row
from ..errors import InputError
from ..inputs import Cells, Columns, Stage
from ..inputs.cells import as_table, table_cells
from ..machine import Array, Machine
from ..memory import Memory, Score
from . import scores

if TYPE_CHECKING:
    from pandas import DataFrame

    from ..tables import TableSource


class Restorer[EncodingT, ConfigT, MachineT: Machine[Any]](Memory[EncodingT, ConfigT, MachineT], ABC):
    """A subclass writes `store` and `recall` on its own patterns, and says how levels map to those."""

    task = "restore"
    #: The share of a row's cells that `assess` changes to other levels.
    damage: ClassVar[float] = 0.2

    @abstractmethod
    def store(self, patterns: ArrayLike) -> Self: ...

    @abstractmethod
    def recall(self, cues: ArrayLike) -> Array: ...

    @property
    def n_features_in_(self) -> int:
        return len(self._stage())

    @property
    def feature_names_in_(self) -> Array:
        if not self._stage().named:
            raise AttributeError(f"this {type(self).__name__}'s columns have no names")
        return np.array(self._stage().names, dtype=object)

    def signals(self) -> tuple[Columns, Columns] | None:
        stage = self.current()._stage()
        return stage, stage

    def partial_fit(self, X: ArrayLike, y: None = None) -> Self:
        """`store`, by scikit-learn's name."""
        return self.store(X)

    def predict(self, X: ArrayLike) -> Array:
        """`recall`, by scikit-learn's name."""
        return self.recall(X)

    def learn_one(self, x: Row, y: None = None) -> Any:
        """Store one pattern, or one row as a dict. Returns what `predict_one` gave for it before."""
        before, memory = self.predict_one(x), self.current()
        if isinstance(x, Mapping):
            x = memory._storable(memory._stage().read_one(x))
        self.store(x)
        return before

    def predict_one(self, x: Row) -> Any:
        """Recall one cue. A row given as a dict may leave columns out, and comes back as a dict."""
        if not isinstance(x, Mapping):
            return self.recall(x)
        memory = self.current()
        return memory._restored(memory._stage().read_one(x)).to_dict("records")[0]

    def fit_table(self, table: TableSource, targets: Sequence[str] = ()) -> Self:
        """Start afresh and store every row, remembering the columns."""
        if targets:
            raise InputError(f"{type(self).__name__} restores whole rows, so it takes no target")
        return self._adopt(*self._fit_rows(table_cells(as_table(table), "X")))

    def learn_table(self, table: TableSource) -> Self:
        """Store more rows."""
        memory = self.current()
        return self.store(memory._storable(memory._rows(table)))

    def predict_table(self, table: TableSource) -> DataFrame:
        """The rows restored, with blanks filled. Columns are matched by name."""
        memory = self.current()
        cells = memory._rows(table)
        assert cells.table is not None
        return memory._restored(cells).set_axis(cells.table.index).set_axis(list(cells.names), axis=1)

    def assess(self, table: TableSource, seed: int = 0) -> list[Score]:
        """How well damaged copies of these rows come back. `seed` decides the damage."""
        memory = self.current()
        cells = memory._rows(table)
        return memory.scores(memory._recall_levels(memory._damaged(cells, seed)), cells)

    def baseline(self, training: TableSource, table: TableSource, seed: int = 0) -> tuple[str, Score]:
        """The main figure of the damaged cues themselves."""
        memory = self.current()
        cells = memory._rows(table)
        return "the damaged cues", memory.scores(memory._damaged(cells, seed), cells)[0]

    def scores(self, answers: Array, rows: Cells) -> list[Score]:
        """This task's figures for any method's answers, which are levels."""
        return scores.restoration(self._stage(), rows, answers)

    @abstractmethod
    def _stage(self) -> Stage:
        """The columns. A memory that was not trained from a table has unnamed ones, for its own values."""

    @abstractmethod
    def _fit_rows(self, rows: Cells) -> tuple[EncodingT, Machine[ConfigT]]: ...

    @abstractmethod
    def _restored(self, rows: Cells) -> DataFrame: ...

    def _patterns(self, levels: Array) -> Array:
        """Levels as `store` and `recall` take them."""
        return levels

    def _storable(self, rows: Cells) -> Array:
        """Rows as `store` takes them."""
        return self._patterns(self._stage().encode(rows))

    def _recall_levels(self, cues: Array) -> Array:
        return self.recall(cues)

    def _rows(self, table: TableSource) -> Cells:
        stage = self._stage()
        return stage.read(as_table(table, stage.types), "X", type(self).__name__)

    def _damaged(self, rows: Cells, seed: int) -> Array:
        stage = self._stage()
        return scores.damaged(stage.encode(rows), stage.levels, self.damage, np.random.default_rng(seed))
