"""Choosing offset grids: their number, each input's levels, the rate and the passes."""

import math
from collections.abc import Container, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ...inputs import Stage
from ...machine import Array
from ...tilings import MAX_LEVELS
from ..config import MAX_STREAMED_TILINGS, CmacConfig
from ..machine import BaseCmacMachine, FloatCmacMachine
from .columns import EVEN, Input, inputs_of, levels_of, spacings, stage_of
from .problem import Problem
from .search import Move, Search, Trained
from .training import holding, relearned, shuffled_passes, train

_OPERATIONS = 6e9  # a few seconds
_OPERATIONS_PER_ROW = 3e6
_OPERATIONS_PER_TRIAL = 1e6  # what setting up a machine is worth
_MOST_STEPS = 1 << 22
_MOST_PASSES = 256
_SLOWEST_RATE = 1 / 16

# The share by which each doubling must cut the squared error. A tiling has a RAM block and adders of its own.
_PRICE_OF_TILINGS = 0.04
_PRICE_OF_PASSES = 0.005


@dataclass(frozen=True)
class GridChoice:
    """`spans` gives the tile widths that fit in each input's range, from which its levels follow."""

    tilings: int
    spans: tuple[float, ...]
    rate: float
    passes: int
    spacing: int = EVEN


class GridSearch(Search[GridChoice]):
    kind = "grids"

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.budget = min(_OPERATIONS, _OPERATIONS_PER_ROW * len(problem))
        self._inputs = inputs_of(problem)
        self._data_steps = [_data_steps(each) for each in self._inputs]
        self._errors: dict[tuple[object, ...], float] = {}

    def first_guess(self) -> GridChoice:
        rows, inputs, given = len(self.problem), len(self._inputs), self.given
        tilings = min(8 if inputs <= 2 else 32, self._most_tilings)
        span = 2.0 ** round(math.log2(rows ** (1 / inputs) / (4 if inputs <= 4 else 3)))
        spans = tuple(span if each.varies else 0 for each in self._inputs)
        passes = given.get("passes", 16 if rows < 5_000 else 4)
        return GridChoice(given.get("tilings", tilings), spans, given.get("rate", 0.5), passes)

    def moves(self) -> Iterator[Move[GridChoice]]:
        inputs = range(len(self._inputs))
        for spacing in spacings(self._inputs):
            yield partial(lambda spacing, choice, _: replace(choice, spacing=spacing), spacing)
        if "levels" not in self.given:
            yield partial(_widened, inputs)
        if "rate" not in self.given:
            yield lambda choice, way: replace(choice, rate=_scaled(choice.rate, 2.0**way, _SLOWEST_RATE, 1.0))
        if "tilings" not in self.given:
            yield lambda choice, way: replace(
                choice, tilings=int(_scaled(choice.tilings, 2.0**way, 1, self._most_tilings))
            )
        if "levels" not in self.given and len(inputs) > 1:
            yield from (partial(_widened, (d,)) for d in inputs)
        if "passes" not in self.given:
            most = min(_MOST_PASSES, max(4, _MOST_STEPS // len(self.problem)))
            yield lambda choice, way: replace(choice, passes=int(_scaled(choice.passes, 4.0**way, 1, most)))

    def config(self, choice: GridChoice) -> CmacConfig:
        levels = self.given.get("levels") or [
            _levels(span * choice.tilings, steps * (each.spacing(choice.spacing) == EVEN))
            for span, steps, each in zip(choice.spans, self._data_steps, self._inputs, strict=True)
        ]
        levels = [
            each.categories.levels if each.labels else count
            for each, count in zip(self._inputs, levels, strict=True)
        ]
        return self.parameters.config(self.parameters.grids(choice.tilings, levels), choice.rate)

    def price(self, choice: GridChoice, config: CmacConfig) -> float:
        # Eight grids and 16 passes cost nothing extra, so that grids meet the other kinds on even terms.
        extra = (
            math.log2(config.tilings / 8) * _PRICE_OF_TILINGS
            + math.log2(choice.passes / 16) * _PRICE_OF_PASSES
        )
        return super().price(choice, config) * math.exp(extra)

    def held_out_error(self, choice: GridChoice) -> float:
        config, problem = self.config(choice), self.problem
        key = config.tiling, config.rate, choice.passes, choice.spacing
        if key not in self._errors:
            levels, answers = levels_of(self._stage(choice, config), problem.inputs), []
            for learned, held_out in problem.splits:
                machine = self._learn(config, levels[learned], problem.targets[learned], choice.passes)
                answers.append(
                    machine.scores(levels[held_out])
                    if config.classes
                    else machine.recall(levels[held_out])[0]
                )
                steps = choice.passes * len(learned)
                self.budget -= (
                    steps * _operations_per_step(config) + 10 * machine.weights.size + _OPERATIONS_PER_TRIAL
                )
            self._errors[key] = problem.held_out_error(answers)
        return self._errors[key]

    def trained(self, choice: GridChoice) -> Trained:
        choice = replace(choice, passes=self.final_passes(choice.passes))
        config, targets = self.config(choice), self.whole.targets
        stage = self._stage(choice, config)
        levels = levels_of(stage, self.whole.inputs)
        config = replace(config, tiling=self.parameters.grids(config.tilings, stage.levels))
        if config.classes:
            weights = self._learn(config, levels, targets, choice.passes).weights
            return Trained(stage, holding(self.parameters, config, weights), choice.passes)
        config = self.parameters.with_formats(config)
        codes = config.formats["target"].encode(targets) if config.formats else targets
        return Trained(stage, self._learn(config, levels, codes, choice.passes), choice.passes)

    @property
    def _most_tilings(self) -> int:
        """Every tiling has a RAM and an adder for each output."""
        return max(4, MAX_STREAMED_TILINGS >> (self.parameters.outputs - 1).bit_length())

    def _stage(self, choice: GridChoice, config: CmacConfig) -> Stage:
        pairs = zip(self._inputs, config.levels, strict=True)
        return stage_of([each.column(count, choice.spacing) for each, count in pairs], self.whole.inputs)

    def _learn(self, config: CmacConfig, levels: Array, targets: Array, passes: int) -> BaseCmacMachine:
        seed = self.parameters.seed
        if config.classes:
            machine = FloatCmacMachine(config)
            machine.weights[:] = relearned(config, machine.weights, levels, targets, passes, seed)
            return machine
        order = shuffled_passes(len(levels), passes, np.random.default_rng(seed))
        return train(config, levels, targets, order, passes * len(levels), seed)


def _widened(inputs: Container[int], choice: GridChoice, way: int) -> GridChoice:
    spans = (span * 2.0**way if d in inputs else span for d, span in enumerate(choice.spans))
    return replace(choice, spans=tuple(spans))


def _scaled(value: float, factor: float, low: float, high: float) -> float:
    return min(max(value * factor, low), high)


def _operations_per_step(config: CmacConfig) -> float:
    if config.rule == "rls":
        return config.tiling.cells**2 / 2
    return (config.tilings + 4) * (config.inputs / 4 + 4 * config.outputs * config.depth)


def _data_steps(column: Input) -> int:
    """The steps between its bounds if its values lie on an even grid, else 0."""
    low, high = column.bounds(EVEN)
    values = np.unique(np.concatenate([column.distinct.clip(low, high), [low, high]]))
    if len(values) < 2 or high - low > np.diff(values).min() * MAX_LEVELS:
        return 0
    steps = round((high - low) / np.diff(values).min())
    places = (values - low) / (high - low) * steps
    return steps if np.abs(places - np.rint(places)).max() < 0.01 else 0


def _levels(wanted_steps: float, data_steps: int) -> int:
    """Levels that fall on the data's own grid, where that is nearly as fine as wanted."""
    if data_steps and wanted_steps > 0.7 * data_steps:
        wanted_steps = data_steps * 2 ** round(math.log2(max(wanted_steps / data_steps, 1)))
    return min(int(wanted_steps) + 1, MAX_LEVELS)
