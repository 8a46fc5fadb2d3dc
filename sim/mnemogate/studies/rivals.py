"""What an engineer would use in a memory's place: a tree, boosting, a straight line or a look-up table.

Their sizes count 16 bits for each stored number, and the bits that an index needs.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.linalg import spsolve
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from mnemogate.model.machine import Array
from mnemogate.model.memory import Score
from mnemogate.model.tasks import Classifier, Regressor
from mnemogate.model.tasks.scores import linear_regression
from mnemogate.model.tasks.splits import folds

WORD_BITS = 16
_LEAVES = (4, 16, 64, 256, 1024, 4096)
_GRID_SIDES = (2, 3, 5, 9, 17, 33, 65, 129)
_MOST_GRID_INPUTS, _MOST_GRID_POINTS = 3, 17_000
_NEARLY = 1.02
_MOST_CATEGORIES = 255  # scikit-learn's limit
_SMOOTHING = 1e-3  # enough to fill the grid points that no row touches


class Rival(NamedTuple):
    answers: Array
    bits: int


@dataclass(frozen=True)
class Examples:
    """Inputs as numbers, with categories numbered. `y` is a matrix of numbers or a vector of classes."""

    X: Array
    y: Array
    is_category: Array

    @property
    def classifies(self) -> bool:
        return self.y.ndim == 1

    def __getitem__(self, rows: Array) -> Examples:
        return Examples(self.X[rows], self.y[rows], self.is_category)


def rivals(
    memory: Regressor[Any, Any, Any] | Classifier[Any, Any, Any], training: pd.DataFrame, rows: pd.DataFrame
) -> dict[str, tuple[list[Score], int]]:
    """Each rival's scores on `rows` and its size in bits, after learning the same columns."""
    (inputs, targets), (asked, truth) = memory.examples(training), memory.examples(rows)
    words = np.array(list(map(len, inputs.labels)))
    X = np.where((words > 0) & (asked.values < 0), np.nan, asked.values)  # an unseen word is a blank
    y = targets.values[:, 0] if isinstance(memory, Classifier) else targets.values
    known = Examples(inputs.values, y, (words > 0) & (words <= _MOST_CATEGORIES))
    tuned = partial(_tuned, known, X, folds(known.X, 4, 1, None if known.classifies else y) == 0)
    with ThreadPoolExecutor(1) as beside:  # the tree takes as long as all the others
        tree, found = beside.submit(tuned, _trees, _LEAVES), {"gradient boosting": _boosting(known, X)}
        if not known.classifies:
            weights = (np.maximum(words, 1).sum() + 1) * y.shape[1]
            found["linear regression"] = Rival(linear_regression(inputs, y, asked), int(weights) * WORD_BITS)
            is_numbers = not (words.any() or np.isnan(known.X).any() or np.isnan(X).any())
            if is_numbers and inputs.width <= _MOST_GRID_INPUTS:
                most = min(_MOST_GRID_POINTS, 2 * len(y))
                sides = [side for side in _GRID_SIDES if side**inputs.width <= most]
                found["look-up table"] = tuned(_look_up_tables, sides or [2])
    found = {"decision tree": tree.result(), **found}
    return {name: (memory.scores(answers, truth.values), bits) for name, (answers, bits) in found.items()}


def _tuned(
    known: Examples,
    X: Array,
    is_check: Array,
    train: Callable[[Examples, Array, Sequence[int]], Iterator[Rival]],
    sizes: Sequence[int],
) -> Rival:
    """The rival at the smallest size that does nearly best on a quarter of the training rows."""
    check = known[is_check]
    errors = [
        np.mean(answers != check.y if known.classifies else (answers - check.y) ** 2)
        for answers, _ in train(known[~is_check], check.X, sizes)
    ]
    size = next(size for size, each in zip(sizes, errors, strict=True) if each <= _NEARLY * min(errors))
    return next(train(known, X, [size]))


def _trees(known: Examples, X: Array, sizes: Sequence[int]) -> Iterator[Rival]:
    """A tree grows by its best split and numbers its nodes in turn, so its first nodes are a smaller tree."""
    kind = DecisionTreeClassifier if known.classifies else DecisionTreeRegressor
    model = kind(max_leaf_nodes=max(sizes), random_state=0).fit(known.X, known.y)
    leaf_bits = _index_bits(len(model.classes_)) if known.classifies else WORD_BITS * known.y.shape[1]
    values, paths = model.tree_.value, model.decision_path(X)
    answers = model.classes_[values[:, 0].argmax(axis=1)] if known.classifies else values[:, :, 0]
    for leaves in np.minimum(sizes, model.get_n_leaves()).tolist():
        reached = np.maximum.reduceat(paths.indices * (paths.indices < 2 * leaves - 1), paths.indptr[:-1])
        yield Rival(answers[reached], _tree_bits(leaves, X.shape[1], leaf_bits))


def _boosting(known: Examples, X: Array) -> Rival:
    """scikit-learn's defaults, with a model for each output."""
    is_used = ~np.isnan(known.X).all(axis=0)
    options: dict[str, Any] = {"categorical_features": known.is_category[is_used], "random_state": 0}
    if known.classifies:
        # Stopping early needs a validation set with every class in it.
        stops = "auto" if np.unique(known.y, return_counts=True)[1].min() > 1 else False
        models = [
            HistGradientBoostingClassifier(early_stopping=stops, **options).fit(known.X[:, is_used], known.y)
        ]
    else:
        models = [HistGradientBoostingRegressor(**options).fit(known.X[:, is_used], y) for y in known.y.T]
    answers = np.column_stack([model.predict(X[:, is_used]) for model in models])
    trees = [tree for model in models for trees in model._predictors for tree in trees]
    bits = sum(_tree_bits(tree.get_n_leaf_nodes(), X.shape[1], WORD_BITS) for tree in trees)
    return Rival(answers.reshape(len(X), *known.y.shape[1:]), bits)


def _tree_bits(leaves: int, inputs: int, leaf_bits: int) -> int:
    """A branch holds an input's index, a threshold and the place of its two children."""
    return (leaves - 1) * (_index_bits(inputs) + WORD_BITS + _index_bits(2 * leaves)) + leaves * leaf_bits


def _index_bits(count: int) -> int:
    return math.ceil(math.log2(count))


def _look_up_tables(known: Examples, X: Array, sides: Sequence[int]) -> Iterator[Rival]:
    """Even grids with linear interpolation, fitted by least squares."""
    low, span, inputs = known.X.min(axis=0), np.ptp(known.X, axis=0), X.shape[1]
    positions = [((each - low) / np.where(span, span, 1)).clip(0, 1) for each in (known.X, X)]
    for side in sides:
        learned, asked = (_corner_weights(each, side) for each in positions)
        # Penalise bending, and slope very slightly, so that the system always has one solution.
        slope, bend = (sparse.csr_array(np.diff(np.eye(side), order, axis=0)) for order in (1, 2))
        along_one = _SMOOTHING * (bend.T @ bend + _SMOOTHING * slope.T @ slope)
        normal = learned.T @ learned + reduce(sparse.kronsum, [along_one] * inputs)
        points = spsolve(sparse.csc_array(normal), learned.T @ known.y).reshape(side**inputs, -1)
        yield Rival(asked @ points, points.size * WORD_BITS)


def _corner_weights(positions: Array, side: int) -> sparse.csr_array:
    """A row for each position from 0 to 1, with the shares of the grid points around it."""
    shares, points = [np.ones(len(positions))], [np.zeros(len(positions), np.int32)]
    for scaled in positions.T * (side - 1):
        cells = np.minimum(scaled.astype(np.int32), side - 2)
        shares = [each * part for each in shares for part in (1 - scaled + cells, scaled - cells)]
        points = [each * side + cells + step for each in points for step in (0, 1)]
    parts = np.column_stack(shares).ravel(), np.column_stack(points).ravel()
    starts = np.arange(len(positions) + 1) * len(points)
    return sparse.csr_array((*parts, starts), shape=(len(positions), side ** positions.shape[1]))
