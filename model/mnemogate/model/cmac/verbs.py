"""What the float and fixed-point machines share: their state, and the kernel calls behind each verb."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from types import ModuleType
from typing import Any, ClassVar

import numpy as np

from ..errors import InputError
from ..jit import bound, packed
from ..machine import Array, Arrays, Machine
from ..numbers import Format
from ..state import Setting, Stored
from . import reference
from .config import CANNOT_ADJUST, CmacConfig
from .plan import COUNTERS, STEP_BITS, Layer, Plan, new_plan, remember

# So many cells stay in cache from being found to being used.
_CELLS_PER_CHUNK = 1 << 16

#: The kernel calls, in order, that serve one verb on the arrays given.
Calls = list[partial[None]]
#: Two calls to make in turn: the first finds the cells. Joining them would cost a tenth of a step.
Bound = tuple[Callable[[], None], Callable[[], None]]


class BaseCmacMachine(Machine[CmacConfig]):
    """`weights` and `means` are shaped (outputs, cells). Without a second layer, `means` has no cells.

    `learn` and `recall` answer with predictions or, for a classifier, with classes and margins.
    """

    config_type = CmacConfig
    number: ClassVar[type]
    rules: ModuleType
    weights: Array

    def __init__(self, config: CmacConfig) -> None:
        self.means: Array = np.zeros((config.outputs, 0), self.number)
        self.counts = np.zeros(0, np.int64)
        super().__init__(config)
        defaults, self.setting_values = self.setting_values, new_plan(config)
        for name, value in defaults.items():
            self.plan[name] = value
        #: The latest inputs, oldest first. The last `remembered` of them count.
        self.previous = np.zeros((config.memory, config.inputs), np.int64)

    @property
    def plan(self) -> Plan:
        return self.setting_values[()]

    def declare_state(self) -> Sequence[Stored]:
        config, formats = self.config, self.formats
        shape = config.outputs, config.tiling.cells
        weights = Stored.codes("weights", shape, formats.get("weight"), field="weight", axis=1)
        if not config.averages:
            return [weights]
        means = Stored.codes("means", shape, formats.get("mean"), field="mean", axis=1)
        counts = Stored.codes(
            "counts", shape[1:], formats.get("count", Format(62, signed=False)), field="count"
        )
        return [weights, means, counts]

    def declare_settings(self) -> Sequence[Setting]:
        config = self.config
        settings = [Setting("learning", 0, 1, 1, "0 makes learn answer without updating")]
        if config.averages:
            settings.append(Setting("layer", 1, 2, 2, "the layer that answers, 1 or 2"))
            settings.append(Setting("restart", 0, 1, 0, "1 empties the second layer"))
        if config.depth > 1:
            settings.append(Setting("depth", 1, config.depth, config.depth, "the samples that a step fits"))
        if config.counts_steps:
            meaning = "learning steps so far; the top bit sticks"
            settings.append(Setting("steps", 0, (1 << STEP_BITS) - 1, 0, meaning))
        if config.memory:
            settings.append(Setting("remembered", 0, config.memory, 0, "the samples that `previous` holds"))
        return settings

    def recall(self, inputs: Array) -> Arrays:  # type: ignore[override]
        return self._serve(self._recalling, inputs)

    def learn(self, inputs: Array, targets: Array) -> Arrays:  # type: ignore[override]
        if not self.plan["learning"]:
            return self.recall(inputs)
        targets = packed(targets, self.number)
        return self._serve(self._learning, inputs, targets.reshape(-1, 1) if self.config.classes else targets)

    def adjust(self, inputs: Array, errors: Array, mask: Array) -> Arrays:  # type: ignore[override]
        """Answer, and move the outputs in `mask` by their errors, at the input of `delay` requests ago."""
        if not self.config.can_adjust:
            raise InputError(CANNOT_ADJUST)
        if not self.plan["learning"]:
            return self.recall(inputs)
        return self._serve(self._adjusting, inputs, packed(errors, self.number), packed(mask, np.int64))

    def scores(self, inputs: Array) -> Array:
        """The first layer's sums as floats, shaped (samples, outputs). A classifier's aim at -1 and 1."""
        weights = self.values("weight")

        def summing(levels: Array, scores: Array) -> Calls:
            calls, cells, shares = self._locating(levels)
            arguments = self.setting_values, weights, None, cells, shares, scores
            return [*calls, partial(reference.recall, *arguments)]

        return self._in_chunks(summing, inputs, answers=np.empty((len(inputs), len(weights))))

    def bind_recall(self, inputs: Array, answers: Array) -> Bound:
        """`recall` on packed arrays that the caller refills, at a fraction of the cost of a fresh call."""
        return _first_and_rest(self._recalling(inputs, answers))

    def bind_learn(self, inputs: Array, targets: Array, answers: Array) -> Bound:
        """As `bind_recall`."""
        return self._while_learning(self._learning(inputs, targets, answers), inputs, answers)

    def bind_adjust(self, inputs: Array, errors: Array, mask: Array, answers: Array) -> Bound:
        """As `bind_recall`."""
        if not self.config.can_adjust:
            raise InputError(CANNOT_ADJUST)
        return self._while_learning(self._adjusting(inputs, errors, mask, answers), inputs, answers)

    def clear(self) -> None:
        super().clear()
        for name in ("steps", "remembered", *COUNTERS):
            self.plan[name] = 0

    @property
    def settings(self) -> dict[str, Any]:
        return super().settings | ({"previous": self.previous.ravel().tolist()} if self.config.memory else {})

    def configure(self, **settings: Any) -> None:
        previous = np.asarray(
            settings.pop("previous", self.previous) if self.config.memory else self.previous
        )
        if previous.size != self.previous.size:
            raise InputError(f"previous must hold the levels of {self.config.memory} samples")
        self.config.tiling.check_levels("previous", previous := previous.reshape(self.previous.shape))
        super().configure(**settings)
        self.previous[:] = previous
        if self.plan["restart"]:
            self.plan["restart"], self.means[:], self.counts[:] = 0, 0, 0

    def values(self, quantity: str) -> Array:
        """The "weight" or "mean" of every cell as a float, for targets scaled to -1..1."""
        stored = self.weights if quantity == "weight" else self.means
        return stored * (self.formats[quantity].step if quantity in self.formats else 1.0)

    def answering_values(self) -> Array:
        """Those that predictions sum."""
        weights = self.values("weight")
        return weights if self.plan["layer"] == 1 else np.where(self.counts, self.values("mean"), weights)

    @abstractmethod
    def _rule(self, kept: Array) -> Callable[..., None]:
        """The kernel that learns. It may mark samples as not `kept`, and then they are not remembered."""

    @property
    def _second(self) -> Layer:
        return (self.means, self.counts) if self.config.averages else None

    def _serve(self, calls: Callable[..., Calls], inputs: Array, *fields: Array) -> Arrays:
        classes = self.config.classes
        answers: Array = np.empty((len(inputs), 2 if classes else self.config.outputs), self.number)
        self._in_chunks(calls, inputs, *fields, answers=answers)
        return (answers[:, 0].astype(np.int64), answers[:, 1]) if classes else (answers,)

    def _in_chunks(self, calls: Callable[..., Calls], inputs: Array, *fields: Array, answers: Array) -> Array:
        arrays, rows = (packed(inputs, np.int64), *fields, answers), _CELLS_PER_CHUNK // self.config.tilings
        for start in range(0, len(answers), rows):
            for call in calls(*(array[start : start + rows] for array in arrays)):
                call()
        return answers

    def _locating(self, inputs: Array, memory: int = 0) -> tuple[Calls, Array, Array | None]:
        """Calls that find the cells and shares of `memory` remembered samples, and then of `inputs`."""
        tiling = self.config.tiling
        cells, shares = tiling.buffers(memory + len(inputs))
        parts = (inputs, slice(memory, None)), (self.previous, slice(memory))
        calls = [
            tiling.locator(levels, cells[rows], None if shares is None else shares[rows])
            for levels, rows in parts[: 1 + bool(memory)]
        ]
        return calls, cells, shares

    def _recalling(self, inputs: Array, answers: Array) -> Calls:
        calls, cells, shares = self._locating(inputs)
        return calls + self._answering(self.rules.recall, answers, self._second, cells, shares)

    def _learning(self, inputs: Array, targets: Array, answers: Array) -> Calls:
        calls, cells, shares = self._locating(inputs, self.config.depth - 1)
        kept = np.ones(len(inputs) * (self.config.depth > 1), bool)
        calls += self._answering(self._rule(kept), answers, self._second, cells, shares, targets)
        return calls + self._remembering(inputs, kept)

    def _adjusting(self, inputs: Array, errors: Array, mask: Array, answers: Array) -> Calls:
        calls, cells, shares = self._locating(inputs, self.config.delay)
        calls += self._answering(self.rules.adjust, answers, cells, shares, errors, mask)
        return calls + self._remembering(inputs, np.ones(len(inputs) * (self.config.delay > 0), bool))

    def _answering(self, rule: Callable[..., None], answers: Array, *arguments: object) -> Calls:
        call = partial(rule, self.setting_values, self.weights, *arguments)
        if not self.config.classes:
            return [partial(call, answers)]
        scores: Array = np.empty((len(answers), self.config.outputs), self.number)
        return [partial(call, scores), partial(self.rules.decide, self.setting_values, scores, answers)]

    def _remembering(self, inputs: Array, kept: Array) -> Calls:
        return [partial(remember, self.setting_values, self.previous, inputs, kept)] if len(kept) else []

    def _while_learning(self, calls: Calls, inputs: Array, answers: Array) -> Bound:
        (first, rest), recall = _first_and_rest(calls), _in_turn(self._recalling(inputs, answers))
        is_learning = self.setting_values["learning"].item
        return first, lambda: rest() if is_learning() else recall()


def _in_turn(calls: Calls) -> Callable[[], None]:
    """One function that makes the calls. They return None, and `or` costs less than a loop does."""
    first, rest = _first_and_rest(calls)
    return lambda: first() or rest()


def _first_and_rest(calls: Calls) -> Bound:
    return bound(calls[0]), bound(calls[1]) if len(calls) == 2 else _in_turn(calls[1:])
