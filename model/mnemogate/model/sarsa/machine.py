"""An agent's state and verbs, in fixed point and in float."""

import dataclasses
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from ..errors import InputError
from ..jit import bound, packed
from ..machine import Array, Arrays, Machine
from ..noise import NOISE_BITS
from ..numbers import Format
from ..state import Setting, Stored
from . import kernels
from .config import EPSILON_BITS, SarsaConfig


class SarsaMachine(Machine[SarsaConfig]):
    """`learn(levels, reward, event)` and `recall(levels)` both answer an action and its value.

    The trace is a ring of the latest steps. `newest` is the slot of the latest, and `remembered` says how
    many count.
    """

    config_type = SarsaConfig
    number: ClassVar[type] = np.int64
    weights: Array
    visited: Array
    taken: Array

    def __init__(self, config: SarsaConfig) -> None:
        if (config.weight is None) != (self.number is np.float64):
            raise InputError("this machine's arithmetic does not match its formats")
        super().__init__(config)
        self._plans, inputs = np.zeros(1, kernels.PLAN), config.tiling.inputs
        for name, value in (self.setting_values | self._constants()).items():
            self._plans[name] = value
        self.setting_values = self._plans[0]
        self._gains: Array = np.array(config.gains[0] if config.weight else config.real_gains, self.number)
        # The kernel keeps each step's addresses beside it, so that it finds them only once.
        self._trace = np.zeros((config.trace, inputs + 1 + config.tiling.tilings), np.int64)
        self.visited, self.taken = self._trace[:, :inputs], self._trace[:, inputs]
        self.changed()

    def __reduce__(self) -> tuple[object, ...]:
        """A plain copy would part the views from the arrays that the kernels read."""
        return type(self).holding, (self.config, self.state(), self.settings)

    def declare_state(self) -> list[Stored]:
        config, tiling = self.config, self.config.tiling
        share = config.initial_value / tiling.tilings
        empty = int(config.weight.encode(share)) if config.weight else share
        weights = Stored.codes("weights", (config.weights,), config.weight, field="weight", empty=empty)
        slots: Any = {"low": 0, "dtype": np.int64, "first": config.weights}
        trace = [
            Stored(
                "visited", (config.trace, tiling.inputs), high=max(tiling.levels) - 1, field="input", **slots
            ),
            Stored("taken", (config.trace,), high=config.actions - 1, field="action", **slots),
        ]
        return [weights, *trace] if config.trace else [weights]

    def declare_settings(self) -> list[Setting]:
        length = self.config.trace
        return [
            Setting("learning", 0, 1, 1, "0 makes learn act without updating"),
            Setting("epsilon", 0, 1 << EPSILON_BITS, 0, f"the chance of a random action, UQ1.{EPSILON_BITS}"),
            Setting("noise", 1, (1 << NOISE_BITS) - 1, 1, "the state of the random source"),
            Setting("newest", 0, length - 1, 0, "the trace's slot for the latest step"),
            Setting("remembered", 0, length, 0, "the steps in the trace"),
        ] * bool(length)

    @property
    def formats(self) -> Mapping[str, Format]:
        return {"weight": self.config.weight} if self.config.weight else {}

    def recall(self, levels: Array) -> Arrays:  # type: ignore[override]
        answers: Arrays = np.empty(len(levels), np.int64), np.empty(len(levels), self.number)
        kernels.recall(self._plans, self.weights, self.config.tiling.locate(levels), *answers)
        return answers

    def learn(self, levels: Array, rewards: Array, events: Array) -> Arrays:  # type: ignore[override]
        if not self.config.trace:
            return super().learn()
        requests: Array = packed(np.column_stack([levels, events, events]), np.int64)
        values: Array = np.empty(len(levels), self.number)
        self._learning(requests, self.config.tiling.locate(levels), packed(rewards, self.number), values)()
        return requests[:, -1], values

    def bind_learn(self, request: Array, reward: Array) -> tuple[Callable[[], None], ...]:
        """Two calls that make one `learn`, on a row that the caller refills: levels, event and action."""
        cells, _ = self.config.tiling.buffers(1)
        locate = self.config.tiling.locator(request[0, :-2][None], cells, None)
        return bound(locate), bound(self._learning(request, cells, reward, np.empty(1, self.number)))

    def action_values(self, levels: Array) -> Array:
        """Q as numbers, with a column for each action."""
        weights, format = self.weights.reshape(self.config.actions, -1), self.config.weight
        return weights[:, self.config.tiling.locate(levels)].sum(axis=2).T * (format.step if format else 1.0)

    def status(self) -> dict[str, float]:
        return self.settings | {"saturations": int(self.setting_values["saturations"])}

    def clear(self) -> None:
        super().clear()
        for name in "newest", "remembered", "saturations":
            self.setting_values[name] = 0

    def changed(self) -> None:
        if self.config.trace:
            tiling = self.config.tiling
            addresses = tiling.locate(self.visited) + self.taken[:, None] * tiling.cells
            self._trace[:, tiling.inputs + 1 :] = addresses

    def frozen(self) -> Self:
        return self.holding(dataclasses.replace(self.config, trace=0), {"weights": self.weights}, {})

    def _learning(self, *batch: Array) -> partial[None]:
        return partial(kernels.learn, self._plans, self.weights, self._gains, self._trace, *batch)

    def _constants(self) -> dict[str, Any]:
        config, weight = self.config, self.config.weight
        constants = {"actions": config.actions, "cells": config.tiling.cells, "discount": config.discount}
        constants["is_q_learning"] = config.rule == "q-learning"
        if weight is None:
            return constants
        constants |= {"loss": config.loss[0], "loss_shift": config.loss[1], "shift": config.gains[1]}
        constants |= {"low": weight.low, "high": weight.high, "error_high": config.error.high}
        return constants | {"rounding": weight.rounding_mode, "overflow": weight.overflow_mode}


class FloatSarsaMachine(SarsaMachine):
    """The float reference. It takes the same levels, and draws the same random actions."""

    number = np.float64
