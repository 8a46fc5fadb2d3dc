"""A BCPNN on tables: each column is a hypercolumn, so recall fills blanks and corrects cells."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ..arguments import Row
from ..errors import InputError, check_choice
from ..inputs import UNKNOWN, Cells, Stage
from ..machine import Array
from ..memory import NotTrainedError, Score
from ..parameters import is_auto
from ..tasks import scores
from .checks import as_integers, check_units
from .config import EVIDENCE
from .encoding import Encoding, holds_unit_numbers, spans_of, unit_stage, with_blanks_drawn
from .memory import PatternMemory
from .planning import choose_plan, may_recall_exactly
from .recall.machine import AnySweepMachine, checked_nats

if TYPE_CHECKING:
    from pandas import DataFrame

    from ..tables import TableSource


class Imputer(PatternMemory):
    """With `units` given, or after `fit`, a table's cells are unit numbers."""

    @property
    def generalises(self) -> bool:
        """Whether it restores rows that it never learned. If not, it is a store of single rows."""
        return self.current()._encoding.generalises

    def encode(self, table: TableSource) -> Array:
        """A table's rows as cues: each cell's unit, and -1 for a blank, an unseen word or a far value."""
        memory = self.current()
        return memory._cues(memory._rows(table))

    def decode(self, patterns: Array) -> DataFrame:
        """Patterns as rows: each unit's category, value, or the median of its bin."""
        stage = self.current()._stage()
        rows = check_units("patterns", as_integers("patterns", patterns), self.config_.offsets, 0)
        return stage.frame(stage.decode(rows))

    def partial_fit(self, X: ArrayLike, y: None = None) -> Self:
        """`store`; or `learn_table`, for a frame of the values that `fit_table` saw."""
        return self.learn_table(X) if self._holds_values(X) else self.store(X)

    def predict(self, X: ArrayLike) -> Array:
        """`recall`; or `predict_table`, for a frame of the values that `fit_table` saw."""
        return self.predict_table(X).to_numpy() if self._holds_values(X) else self.recall(X)

    def learn_one(self, x: Row, y: None = None) -> Any:
        """Store one pattern, or one row as a dict. Returns what `predict_one` gave for it before.

        A new memory takes its columns' names from its first dict.
        """
        if hasattr(self, "machine_"):
            return super().learn_one(x)
        before = (twin := self._empty_for(x)).learn_one(x)
        self._adopt(twin.encoding_, twin.machine_)
        return before

    def predict_one(self, x: Row) -> Any:
        """Recall one cue. A row given as a dict may leave columns out, and comes back as a dict."""
        if not hasattr(self, "machine_"):
            return self._empty_for(x).predict_one(x)
        if not isinstance(x, Mapping):
            return self.recall(x)
        stage = self._stage()
        [values], [is_unseen] = self._restored_cells(stage.read_one(x))
        return {
            column.name: x[column.name]
            if unseen
            else column.words[int(value)]
            if column.words
            else _plain(value)
            for column, value, unseen in zip(stage.columns, values.tolist(), is_unseen, strict=True)
        }

    def scores(self, answers: Array, rows: Cells) -> list[Score]:
        """Exact recall and restoration error. The error comes first where exact recall tells little."""
        figures = scores.restoration(self._stage(), rows, answers, self._encoding.spans)
        return figures if self._encoding.is_scored_exactly else figures[::-1]

    def float_parameters(self) -> dict[str, object]:
        """Parameters that train the same memory in float, with the bins and the evidence pinned."""
        encoding = self.current()._encoding
        pinned: dict[str, Any] = {"bins": encoding.bins} if encoding.has_fitted_columns else {}
        if is_auto(self.evidence):
            pinned["evidence"] = encoding.evidence
        return super().float_parameters() | pinned

    def _holds_values(self, X: object) -> bool:
        return hasattr(X, "columns") and hasattr(self, "machine_") and not self._encoding.has_unit_numbers

    def _empty_for(self, row: Any) -> Self:
        """An empty twin with this row's width and names."""
        names = [name for name in row if isinstance(name, str)] if isinstance(row, Mapping) else []
        twin = self._untrained_twin(units=list(self._unit_counts(len(row)))).started()
        if len(names) == twin.config_.hypercolumns:
            twin.encoding_ = Encoding(stage=unit_stage(twin.config_.units, names))
        return twin

    def _stage(self) -> Stage:
        if not hasattr(self, "machine_"):
            raise NotTrainedError(f"this {type(self).__name__} has learned nothing yet: call fit first")
        return self._encoding.stage

    def _fit_rows(self, rows: Cells) -> tuple[Encoding, AnySweepMachine]:
        rows.check_finite(may_be_blank=True)
        if self.units is not None:
            units = self._unit_counts(rows.width)
            _check_unit_numbers(rows, units)
            stage = unit_stage(units, rows.names)
            encoding = Encoding(stage=stage, is_scored_exactly=may_recall_exactly(stage, rows))
            return self._fitted(encoding, with_blanks_drawn(stage.encode(rows), self._generator()))
        self._check_choices()
        # Refinement is too slow for trials, and suits the same bins as counting does.
        counter = self._untrained_twin(refined=False, density=None) if self.refined else self
        plan = choose_plan(rows, self.bins, self.evidence, partial(counter._trained, evidence=EVIDENCE))
        self._unit_counts(rows.width, np.array(plan.stage.levels))
        patterns = with_blanks_drawn(plan.stage.encode(rows), self._generator())
        encoding = Encoding(
            stage=plan.stage,
            spans=spans_of(rows),
            bins=plan.bins,
            evidence=checked_nats("evidence", plan.evidence),
            generalises=plan.generalises,
            is_scored_exactly=may_recall_exactly(plan.stage, rows),
        )
        return self._fitted(encoding, patterns)

    def _cues(self, rows: Cells) -> Array:
        if not self._encoding.has_fitted_columns:
            _check_unit_numbers(rows, self.config_.units if self.units is not None else [np.inf] * rows.width)
        return self._stage().encode(rows)

    def _is_filled(self, rows: Cells) -> Array:
        has_unit_numbers = np.array([holds_unit_numbers(column) for column in self._stage().columns])
        return ~np.isnan(rows.values) & ~(has_unit_numbers & (rows.values == UNKNOWN))

    def _storable(self, rows: Cells) -> Array:
        """Blanks are filled by recall. A cell that has no unit is refused, since it would be lost."""
        cues = self._cues(rows)
        rows.refuse(
            (cues == UNKNOWN) & self._is_filled(rows), "no unit stands for this cell; fit again with it"
        )
        return self.recall(cues, clamp=True) if UNKNOWN in cues else cues

    def _recall_levels(self, cues: Array) -> Array:
        return self.recall(cues, clamp=False)

    def _restored(self, rows: Cells) -> DataFrame:
        assert rows.table is not None
        values, is_unseen = self._restored_cells(rows)
        restored = self._stage().frame(values)
        for row, column in np.argwhere(is_unseen):
            restored.iat[row, column] = rows.table.iat[row, column]
        return restored

    def _restored_cells(self, rows: Cells) -> tuple[Array, Array]:
        """The values, and which cells keep an unseen word in their place.

        A cell that recall agrees with stays as it was, so that numbers keep their precision.
        """
        stage = self._stage()
        cues, is_blank = self._cues(rows), np.isnan(rows.values)
        clamp = check_choice("clamp", self.clamp, ("auto", True, False))
        is_held = np.where(is_auto(clamp), is_blank.any(axis=1) & self.generalises, clamp is True)
        answers = self.machine_.recall(cues, is_held)[0]
        has_words = np.array([bool(words) for words in stage.words])
        # An unseen word may well be right, so a held row keeps it. A far number stays only on request.
        is_odd = (cues == UNKNOWN) & self._is_filled(rows) & is_held[:, None]
        stays = (answers == cues) | (is_odd & ~has_words & (clamp is True))
        return np.where(stays, rows.values, stage.decode(answers)), is_odd & has_words


def _plain(value: float) -> float:
    return int(value) if value.is_integer() and abs(value) < 2**53 else value


def _check_unit_numbers(rows: Cells, units: Any) -> None:
    if rows.width != len(units):
        raise InputError(f"the table has {rows.width} columns, for {len(units)} hypercolumns")
    values, has_words = rows.values, np.array([bool(labels) for labels in rows.labels])
    rows.refuse(has_words & ~np.isnan(values), "this word is not a unit's number")
    is_bad = (values != np.rint(values)) | (values < UNKNOWN) | (values >= units)
    rows.refuse(is_bad & ~np.isnan(values), "{:g} is not a unit's number")
