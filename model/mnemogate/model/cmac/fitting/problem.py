"""The table that `fit` learns, and how its rows are held out and scored."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...inputs import Cells
from ...machine import Array
from ...tasks.splits import folds
from ..parameters import Parameters

_FOLDS = 5
_ENOUGH_HELD_OUT = 3_000
_NARROW_MARGIN = 0.25


@dataclass(frozen=True)
class Problem:
    """`targets` is what a float machine learns: a row of numbers scaled to -1..1, or a class."""

    parameters: Parameters
    inputs: Cells
    targets: Array

    def __len__(self) -> int:
        return len(self.targets)

    @property
    def seed(self) -> int:
        return self.parameters.seed

    def sample(self, rows: int) -> Problem:
        """At most so many of its rows."""
        if len(self) <= rows:
            return self
        chosen = np.random.default_rng(self.seed).permutation(len(self))[:rows]
        return Problem(self.parameters, self.inputs.take(chosen), self.targets[chosen])

    @cached_property
    def goals(self) -> Array:
        """What each output should answer. A class's output aims at 1 for its own rows, and -1 for others."""
        classes, outputs = self.parameters.classes, self.parameters.outputs
        if not classes:
            return self.targets
        return np.where(self.targets[:, None] == np.arange(classes - outputs, classes), 1.0, -1.0)

    @cached_property
    def spreads(self) -> Array:
        """Errors count as shares of these, so that every target matters alike."""
        return np.ones(1) if self.parameters.classes else np.maximum(self.goals.std(axis=0), 1e-6)

    @cached_property
    def splits(self) -> list[tuple[Array, Array]]:
        """Pairs of rows to learn and rows to hold out. For numbers, repeats of a point stay together."""
        pairs, held_out = [], 0
        fold = (
            self._even_folds()
            if self.parameters.classes
            else folds(self.inputs.values, _FOLDS, self.seed, self.goals)
        )
        for each in np.unique(fold[fold >= 0]):
            if held_out * self.parameters.outputs**0.5 < _ENOUGH_HELD_OUT:
                pairs.append((np.flatnonzero(fold != each), np.flatnonzero(fold == each)))
                held_out += len(pairs[-1][1])
        return pairs

    @property
    def held_out_rows(self) -> int:
        return sum(len(held_out) for _, held_out in self.splits)

    @cached_property
    def doubt(self) -> float:
        """The factor by which one held-out error must beat another, to be better and not just luckier."""
        return 1 + 0.7 / math.sqrt(max(self.held_out_rows, 1))

    def errors(self, answers: Array, goals: Array) -> Array:
        """How each output should change. A score that is past its goal is left alone, as on the core."""
        if self.parameters.classes > 2:
            return _confusions(answers, goals)
        errors = goals - answers
        return np.where(errors * goals > 0, errors, 0) if self.parameters.classes else errors

    def held_out_error(self, answers: list[Array]) -> float:
        """The mean squared error of answers to each split's held-out rows."""
        goals = np.concatenate([self.goals[held_out] for _, held_out in self.splits])
        scores = np.concatenate(answers)
        squared = float(np.mean((self.errors(scores, goals) / self.spreads) ** 2))
        # Wrong classes are what a user counts, but they are too few to steer by alone.
        return math.sqrt(squared * _share_wrong(scores, goals)) if self.parameters.classes else squared

    def mean(self, rows: Array | slice = slice(None)) -> Array:
        """The best answer that ignores the inputs."""
        return self.goals[rows].mean(axis=0)

    def _even_folds(self) -> Array:
        """Each has its share of every class."""
        order = np.lexsort([np.random.default_rng(self.seed).random(len(self)), self.targets])
        return order.argsort() % _FOLDS


def _confusions(scores: Array, goals: Array) -> Array:
    """Raise a row's class and lower its rivals, until it leads by the distance between their goals.

    Tests that are chosen by these errors go to the classes that are hardest to tell apart.
    """
    is_own = goals > 0
    threats = np.maximum(1 + (scores - scores[is_own][:, None]) / 2, 0) * ~is_own
    worst = threats.max(axis=1, keepdims=True)
    return np.where(is_own, worst, -threats * worst / np.maximum(threats.sum(axis=1, keepdims=True), 1e-9))


def _share_wrong(scores: Array, goals: Array) -> float:
    """An answer that wins or loses narrowly counts as partly wrong, and there is always one more."""
    margins = (scores * goals)[:, 0] * 2
    if scores.shape[1] > 1:
        margins = scores[goals > 0] - np.where(goals > 0, -np.inf, scores).max(axis=1)
    return float((np.clip(0.5 - margins / (2 * _NARROW_MARGIN), 0, 1).sum() + 1) / len(margins))
