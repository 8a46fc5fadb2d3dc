"""Classification: a label from inputs."""

from __future__ import annotations

import warnings
from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags, column_or_1d
from sklearn.utils.multiclass import type_of_target

from ..arguments import Row, Rows
from ..errors import InputError
from ..inputs import UNKNOWN, Categories, Cells, Stage, read_cells
from ..machine import Array, Machine
from ..memory import Score
from . import scores
from .supervised import Supervised, check_rows, first_row, require_targets

if TYPE_CHECKING:
    from pandas import DataFrame

    from ..tables import TableSource

Label = bool | int | float | str


@dataclass(frozen=True, kw_only=True)
class ClassEncoding:
    """`classes` are the labels as they were given, in the order of their units."""

    inputs: Stage
    target: str
    classes: tuple[Label, ...]

    @cached_property
    def units(self) -> dict[str, int]:
        """Each class's unit, by its spelling."""
        return {name: unit for unit, name in enumerate(_spelled(self.classes))}

    @property
    def targets(self) -> Stage:
        """The classes as a table spells them. One that was never learned matches no answer."""
        return Stage((Categories(name=self.target, labels=_spelled(self.classes), blank=UNKNOWN),), True)


@dataclass(frozen=True)
class Labelled:
    """Training data. `units` has each row's position in `classes`."""

    inputs: Cells
    units: Array
    classes: tuple[Label, ...]
    target: str = "class"

    @classmethod
    def of(cls, inputs: Cells, labels: Array, more: ArrayLike | None = None, target: str = "class") -> Self:
        check_rows(inputs, labels)
        classes = np.unique(labels if more is None else np.concatenate([labels, as_labels(more)]))
        return cls(inputs, np.searchsorted(classes, labels), tuple(classes.tolist()), target)


class Classifier[EncodingT: ClassEncoding, ConfigT, MachineT: Machine[Any]](
    ClassifierMixin, Supervised[EncodingT, ConfigT, MachineT]
):
    """A subclass writes `_fit`, `_start` and `_supports`.

    Its machine takes `recall(levels)` and `learn(levels, units)`. A recall answers a class and its
    margin. So does a learn, unless the subclass overrides `_answer_and_learn`.
    """

    task = "classify"

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    @property
    def classes_(self) -> Array:
        """The labels, sorted. `encoding_.classes` has them in the order of their units."""
        return np.sort(np.array(self.encoding_.classes))

    def fit(self, X: Rows, y: Rows) -> Self:
        """Start afresh and learn these rows. A DataFrame may hold words and blanks, and goes by name."""
        require_targets(self, y)
        return self._adopt(*self._fit(Labelled.of(read_cells(X), as_labels(y))))

    def partial_fit(self, X: Rows, y: Rows, classes: ArrayLike | None = None) -> Self:
        """Learn more rows, in order. `classes` names those that are still to come, so that they get units."""
        require_targets(self, y)
        labels = as_labels(y)
        if hasattr(self, "machine_"):
            self._learn(self._inputs(X), labels, classes)
        else:
            first = Labelled.of(read_cells(X), labels, classes)
            self._begin(self._start(first), lambda twin: twin.partial_fit(X, labels))
        return self

    def predict(self, X: Rows) -> Array:
        """Each row's class."""
        memory = self.current()
        return memory._answers(memory._inputs(X))

    def decision_function(self, X: Rows) -> Array:
        """Each class's support; for two classes, the second's lead over the first."""
        memory = self.current()
        supports = memory._sorted_supports(X)
        return supports[:, 1] - supports[:, 0] if supports.shape[1] == 2 else supports

    def margin(self, X: Rows) -> Array:
        """How sure each answer is: the best class's support less the next best's, as the core reports it."""
        memory = self.current()
        return memory.machine_.recall(memory.encode(X))[1] * memory._margin_step

    def learn_one(self, x: Row, y: Label) -> Any:
        """Learn one row, given as a sequence or a dict. Returns the class that it predicted before."""
        # scikit-learn's checks cost more than the step itself, and these types need none.
        labels = np.array([y]) if isinstance(y, int | str | np.integer) else as_labels([y])
        if not hasattr(self, "machine_"):
            first = Labelled.of(first_row(x, "x"), labels)
            return self._begin(self._start(first), lambda twin: twin.learn_one(x, y))
        [unit] = self._answer_and_learn(*self._lesson(self.encoding_.inputs.read_one(x), labels))
        return self._label(unit)

    def predict_one(self, x: Row) -> Any:
        """One row's class."""
        memory = self.current()
        return memory._label(memory._classify(memory.encoding_.inputs.read_one(x))[0])

    def encode(self, X: Rows) -> Array:
        """The levels that the core takes for these rows."""
        memory = self.current()
        return memory.encoding_.inputs.encode(memory._inputs(X))

    def learn_table(self, table: TableSource) -> Self:
        """`partial_fit` on a table that has the inputs and the target."""
        from ..tables import to_labels, to_numbers

        inputs, targets = self.examples(table)
        assert targets.table is not None
        kind = self.current().classes_.dtype.kind
        labels = (to_numbers if kind in "iuf" else to_labels)(targets.table)[:, 0]
        self.started()._learn(inputs, as_labels(labels))
        return self

    def assess(self, table: TableSource, seed: int = 0) -> list[Score]:
        """The accuracy on these rows."""
        inputs, units = self.examples(table)
        return self.scores(self.current()._classify(inputs), units.values)

    def baseline(self, training: TableSource, table: TableSource, seed: int = 0) -> tuple[str, Score]:
        """The accuracy on `table` of always answering the commonest class of `training`."""
        known, units = (self.examples(each)[1].values for each in (training, table))
        commonest = np.bincount(known[known >= 0].astype(np.int64), minlength=1).argmax()
        return "the commonest class", self.scores(np.full(len(units), commonest), units)[0]

    def scores(self, answers: Array, targets: Array) -> list[Score]:
        """This task's figures for any method's answers, which are the classes' units."""
        return scores.classification(answers.ravel(), targets.ravel())

    @abstractmethod
    def _fit(self, examples: Labelled) -> tuple[EncodingT, Machine[ConfigT]]:
        """A new state that has learned these rows."""

    @abstractmethod
    def _start(self, first: Labelled) -> tuple[EncodingT, Machine[ConfigT]]:
        """An empty state for rows like these, which it has not learned."""

    @abstractmethod
    def _supports(self, levels: Array) -> Array:
        """A column for each class."""

    @property
    def _margin_step(self) -> float:
        """The value of a margin of 1 in the machine."""
        return 1.0

    @property
    def _class_units(self) -> int:
        """How many classes the machine has room for. New ones take the spare units as they arrive."""
        return len(self.encoding_.classes)

    def _answer_and_learn(self, levels: Array, units: Array) -> Array:
        """The unit that the row was given before it was learned."""
        return self.machine_.learn(levels, units)[0]

    def _classify(self, inputs: Cells) -> Array:
        return self.machine_.recall(self.encoding_.inputs.encode(inputs))[0]

    def _sorted_supports(self, X: Rows) -> Array:
        """A column for each of `classes_`."""
        return self._supports(self.encode(X))[:, np.argsort(self.encoding_.classes)]

    def _learn(self, inputs: Cells, labels: Array, coming: ArrayLike | None = None) -> None:
        lesson = self._lesson(inputs, labels, coming)
        self.machine_.learn(*lesson)

    def _lesson(self, inputs: Cells, labels: Array, coming: ArrayLike | None = None) -> tuple[Array, Array]:
        """The rows' levels and units. Once all is checked, new classes take spare units."""
        check_rows(inputs, labels)
        self._learner()
        levels, (distinct, which) = (
            self.encoding_.inputs.encode(inputs),
            np.unique(labels, return_inverse=True),
        )
        seen = distinct.tolist()
        self._admit(seen if coming is None else seen + np.unique(as_labels(coming)).tolist())
        units = self.encoding_.units
        return levels, np.array([units[name] for name in _spelled(seen)], np.int64)[which]

    def _admit(self, labels: list[Label]) -> None:
        known = self.encoding_.classes
        named = dict(zip(_spelled(labels), labels, strict=True))
        if not (new := [label for name, label in named.items() if name not in self.encoding_.units]):
            return
        if len(new) > (spare := self._class_units - len(known)):
            raise InputError(
                f"class {new[spare]} was not among the classes at the first fit, and no unit is spare for it"
            )
        if any(isinstance(label, str) != isinstance(known[0], str) for label in new):
            raise InputError(
                f"classes must be all words or all numbers, not both {known[0]!r} and {new[0]!r}"
            )
        if isinstance(known[0], int):  # a table's whole numbers arrive as floats
            new = [int(label) for label in new]
        self.encoding_ = replace(self.encoding_, classes=(*known, *new))

    def _label(self, unit: int) -> Label:
        if unit >= len(self.encoding_.classes):
            raise InputError(
                f"the answer is the spare unit {unit}; name its class with partial_fit's classes"
            )
        return self.encoding_.classes[unit]

    def _answers(self, inputs: Cells) -> Array:
        units = self._classify(inputs)
        self._label(units.max(initial=0))
        return np.array(self.encoding_.classes)[units]

    def _fit_columns(self, inputs: Cells, targets: DataFrame) -> Self:
        from ..tables import to_labels

        if targets.shape[1] != 1:
            raise InputError(f"a classifier learns one target column, not {targets.shape[1]}")
        words = to_labels(targets)[:, 0]  # this refuses blanks
        labels = as_labels(targets.to_numpy()[:, 0] if targets.dtypes.iloc[0].kind in "iuf" else words)
        return self._adopt(*self._fit(Labelled.of(inputs, labels, target=str(targets.columns[0]))))


def as_labels(y: Rows) -> Array:
    try:
        labels = column_or_1d(y, warn=True)
        if labels.dtype.kind in "biuU":
            return labels
        with warnings.catch_warnings(action="ignore"):  # it warns of few rows a class, and of casting NaN
            kind = type_of_target(labels, input_name="y")
    except ValueError as error:
        raise InputError(str(error)) from error
    if kind not in ("binary", "multiclass"):
        raise InputError(f"Unknown label type: {kind}. A classifier predicts classes; for a number, use Cmac")
    return labels


def _spelled(classes: Any) -> tuple[str, ...]:
    """As a table spells them: 3 and 3.0 are the same class."""
    return tuple(
        str(int(each)) if isinstance(each, float) and each.is_integer() else str(each).strip()
        for each in classes
    )
