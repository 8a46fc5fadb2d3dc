"""Choosing cuts: how many tests a tiling makes, how many tilings there are, and how gently they learn."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from msgspec import structs

from ...inputs import Binned, Categories, LevelColumn
from ...machine import Array
from ...progress import track
from ...tilings import Cuts
from ..config import CmacConfig
from .boosting import Booster
from .columns import inputs_of, levels_of, stage_of
from .problem import Problem
from .search import FEWEST_ROWS, RATE_AFTER_FIT, Move, Search, Trained, stepped
from .training import holding, relearned

# Most share evenly among 16 lanes, which then answer within 24 clocks. For more, a tiling makes more tests.
_TILINGS = (1, 2, 4, 8, 16, 32, 48, 64, 96, 128, 192, 256, 384)
_TESTS = (1, 2, 3, 4, 5, 6, 7, 8)
_SMOOTHINGS = (1.0, 3.0, 9.0, 27.0)
_PASSES = (0, 16)
_RELEARNING_RATE = 1 / 4
_MANY_ROWS = 1_000
_PATIENCE = 2  # sizes in a row that do not pay
# The levels of all the inputs share these, so that a request for an image stays short.
_BINS_IN_ALL, _MOST_BINS = 4096, 255
_FEWEST_BINS_FOR_NUMBERS = 32


@dataclass(frozen=True)
class CutChoice:
    """Each new tiling removes `1 / (1 + smoothing)` of its cells' errors. Then all learn for `passes`."""

    tilings: int
    tests: int
    smoothing: float
    passes: int


class CutSearch(Search[CutChoice]):
    kind = "cuts"

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        inputs = inputs_of(problem)
        usual = min(_BINS_IN_ALL // len(inputs), _MOST_BINS)
        usual = usual if self.parameters.classes else max(usual, _FEWEST_BINS_FOR_NUMBERS)
        counts = self.given.get("levels", (usual,) * len(inputs))
        self._stage = stage_of([each.bins(n) for each, n in zip(inputs, counts, strict=True)], problem.inputs)
        self._levels = levels_of(self._stage, self.problem.inputs)
        self._boosters: dict[tuple[int, float], list[Booster]] = {}

    def first_guess(self) -> CutChoice:
        given, rows = self.given, len(self.problem)
        is_tiny = rows < FEWEST_ROWS
        # Many classes need more cells in a tiling, if there are rows to fill them.
        wanted, affordable = (self.parameters.classes - 1).bit_length() + 2, rows.bit_length() - 5
        choice = CutChoice(
            given.get("tilings", 32),
            given.get("cuts") or min(max(min(wanted, affordable), 4), 6),
            given.get("smoothing", 3.0 if is_tiny or rows >= _MANY_ROWS else 9.0),
            given.get("passes", _PASSES[is_tiny]),
        )
        return choice if is_tiny else self._best_size(choice)

    def the_mean(self) -> CutChoice:
        """A few tilings that learn nothing from the table. They can still learn from later samples."""
        return CutChoice(self.given.get("tilings", 8), self.given.get("cuts") or 2, 1e9, 0)

    def moves(self) -> Iterator[Move[CutChoice]]:
        given, sized = self.given, self._best_size
        if "cuts" not in given:
            yield lambda choice, way: sized(replace(choice, tests=stepped(choice.tests, way, _TESTS)))
        if "smoothing" not in given:
            yield lambda choice, way: sized(
                replace(choice, smoothing=stepped(choice.smoothing, way, _SMOOTHINGS))
            )

    def best(self) -> CutChoice:
        """Passes are tried last, because they are slow. They let fewer tilings do the same work."""
        choice = super().best()
        if "passes" in self.given or len(self.problem) < FEWEST_ROWS:
            return choice
        trial = replace(choice, passes=_PASSES[-1])
        while "tilings" not in self.given and self.cost(smaller := _resized(trial, -1)) < self.cost(trial):
            trial = smaller
        return min(choice, trial, key=self.cost)

    def config(self, choice: CutChoice) -> CmacConfig:
        zeros = ((0,) * choice.tests,) * choice.tilings
        return self.parameters.config(Cuts((1,), zeros, zeros), RATE_AFTER_FIT)

    def held_out_error(self, choice: CutChoice) -> float:
        problem, key, answers = self.problem, (choice.tests, choice.smoothing), []
        if key not in self._boosters:
            self._boosters[key] = [
                self._booster(problem, self._levels, *rows, choice) for rows in problem.splits
            ]
        for booster, (learned, held_out) in zip(self._boosters[key], problem.splits, strict=True):
            booster.grow_to(choice.tilings)
            if not choice.passes:
                answers.append(booster.held_out_answers(choice.tilings))
                continue
            cuts = booster.cuts(self._stage.levels, choice.tilings)
            weights = self._weights(booster, cuts, self._levels[learned], problem.targets[learned], choice)
            answers.append(
                np.column_stack([each[cuts.locate(self._levels[held_out])].sum(axis=1) for each in weights])
            )
        return problem.held_out_error(answers)

    def trained(self, choice: CutChoice) -> Trained:
        self._boosters.clear()
        choice = replace(choice, passes=self.final_passes(choice.passes))
        whole, rows = self.whole, np.arange(len(self.whole))
        levels = levels_of(self._stage, whole.inputs)
        booster = self._booster(whole, levels, rows, rows[:0], choice)
        for tilings in track(range(1, choice.tilings + 1), "Growing cuts"):
            booster.grow_to(tilings)
        cuts = booster.cuts(self._stage.levels, choice.tilings)
        weights = self._weights(booster, cuts, levels, whole.targets, choice)
        columns, cuts = _pruned(self._stage.columns, cuts)
        machine = holding(self.parameters, self.parameters.config(cuts, RATE_AFTER_FIT), weights)
        return Trained(stage_of(columns, whole.inputs), machine, choice.passes, choice.smoothing)

    def _best_size(self, choice: CutChoice) -> CutChoice:
        if "tilings" in self.given:
            return choice
        costs: list[float] = []
        for tilings in _TILINGS:
            costs.append(self.cost(replace(choice, tilings=tilings)))
            if len(costs) - np.argmin(costs) > _PATIENCE and tilings >= 8 * (1 + choice.smoothing):
                break
        return replace(choice, tilings=_TILINGS[np.argmin(costs)])

    def _weights(
        self, booster: Booster, cuts: Cuts, levels: Array, targets: Array, choice: CutChoice
    ) -> Array:
        weights, parameters = booster.weights(choice.tilings), self.parameters
        if not choice.passes:
            return weights
        if parameters.classes:  # from zero, the weights share the work evenly, which generalises better
            weights = np.zeros_like(weights)
        config = CmacConfig(cuts, parameters.outputs, parameters.classes, rate=_RELEARNING_RATE)
        return relearned(config, weights, levels, targets, choice.passes, parameters.seed)

    @staticmethod
    def _booster(
        problem: Problem, levels: Array, learned: Array, held_out: Array, choice: CutChoice
    ) -> Booster:
        return Booster(problem, levels, learned, held_out, choice.tests, 1 / (1 + choice.smoothing))


def _resized(choice: CutChoice, way: int) -> CutChoice:
    return replace(choice, tilings=stepped(choice.tilings, way, _TILINGS))


def _pruned(columns: tuple[LevelColumn, ...], cuts: Cuts) -> tuple[list[LevelColumn], Cuts]:
    """The same cuts, on columns that keep only the edges that some test uses."""
    tested, thresholds, kept = np.array(cuts.tested), np.array(cuts.thresholds), list(columns)
    for d, column in enumerate(columns):
        used = np.unique(thresholds[tested == d])
        if isinstance(column, Binned):
            edges = tuple(column.edges[level] for level in used if level < len(column.edges))
            kept[d] = structs.replace(
                column, edges=edges, blank=int(np.searchsorted(used, column.blank or 0))
            )
            thresholds[tested == d] = np.searchsorted(used, thresholds[tested == d])
        elif not len(used):
            kept[d] = Categories(name=column.name, labels=column.words[:1], blank=0)
    return kept, Cuts(tuple(column.levels for column in kept), cuts.tested, thresholds.tolist())
