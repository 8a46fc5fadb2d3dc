"""A CMAC's state and verbs, in float and in fixed point."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, ClassVar

import numpy as np

from ..errors import InputError, check_integer, check_number
from ..jit import packed
from ..machine import Array, Arrays, Machine
from ..noise import NOISE_BITS
from ..numbers import Format
from . import kernels, reference
from .config import CmacConfig
from .lowlevel import bound
from .plan import COUNTERS, STEP_BITS, new_plan

# The variance that least squares starts from: far above that of any weight for targets in -1..1.
_PRIOR_VARIANCE = 1e4


def setting_ranges(config: CmacConfig) -> dict[str, tuple[int, int]]:
    """The whole-number settings that this configuration has, with their limits."""
    ranges = {"learning": (0, 1)}
    if config.averages:
        ranges |= {"layer": (1, 2), "restart": (0, 1)}
    if config.depth > 1:
        ranges["depth"] = (1, config.depth)
    if config.counts_steps:
        ranges["steps"] = (0, (1 << STEP_BITS) - 1)
    if config.formats is not None:
        if config.tunable_rate:
            ranges["rate_code"] = (0, config.formats["rate"].high)
        if config.needs_noise:
            ranges["noise"] = (1, (1 << NOISE_BITS) - 1)
        if config.depth > 1:
            ranges["remembered"] = (0, 1)
    return ranges


class BaseCmacMachine(Machine):
    """`weights` and `means` are shaped (outputs, cells). Without a second layer, `means` has no cells."""

    config_type = CmacConfig
    number: ClassVar[type]
    config: CmacConfig

    def __init__(self, config: CmacConfig) -> None:
        super().__init__(config)
        cells = config.tiling.cells
        self.weights: Array = np.zeros((config.outputs, cells), self.number)
        self.means: Array = np.zeros((config.outputs, cells * config.averages), self.number)
        self.counts = np.zeros(cells * config.averages, np.int64)
        self._plans = new_plan(config)

    @property
    def plan(self) -> Any:
        return self._plans[0]

    @property
    def state_words(self) -> int:
        return self.config.tiling.cells

    @abstractmethod
    def _kernels(self) -> tuple[Callable[..., None], Callable[..., None]]:
        """Those that learn and recall."""

    def bind_learn(self, inputs: Array, targets: Array, answers: Array) -> Callable[[], None]:
        """`learn` on packed arrays that the caller refills, at a fraction of the cost of a fresh call."""
        learn = bound(self._learning(inputs, targets, answers))
        recall, is_learning = self.bind_recall(inputs, answers), self._plans["learning"].item
        return lambda: learn() if is_learning() else recall()

    def bind_recall(self, inputs: Array, answers: Array) -> Callable[[], None]:
        return bound(self._recalling(inputs, answers))

    def learn(self, inputs: Any, targets: Any) -> Arrays:  # type: ignore[override]
        if not self.plan["learning"]:
            return self.recall(inputs)
        answers: Array = np.empty((len(inputs), self.config.outputs), self.number)
        self._learning(packed(inputs, np.int64), packed(targets, self.number), answers)()
        return (answers,)

    def recall(self, inputs: Any) -> Arrays:  # type: ignore[override]
        answers: Array = np.empty((len(inputs), self.config.outputs), self.number)
        self._recalling(packed(inputs, np.int64), answers)()
        return (answers,)

    def read(self, addresses: Array) -> Arrays:
        return tuple(layer[..., addresses].T for layer in self._layers().values())

    def write(self, addresses: Array, *words: Any) -> Arrays:
        for layer, values in zip(self._layers().values(), words, strict=True):
            layer.T[addresses] = values
        return ()

    def clear(self) -> None:
        for layer in self._layers().values():
            layer.fill(0)
        for name in ("steps", "remembered", *COUNTERS):
            self.plan[name] = 0

    @property
    def settings(self) -> dict[str, Any]:
        return {
            name: 0 if name == "restart" else int(self.plan[name]) for name in setting_ranges(self.config)
        }

    def configure(self, **settings: Any) -> None:
        ranges = setting_ranges(self.config)
        if unknown := settings.keys() - ranges.keys():
            raise InputError(f"this CMAC has no run-time setting {min(unknown)!r}")
        values = {
            name: check_integer(
                name, int(value) if isinstance(value, bool | np.bool_) else value, *ranges[name]
            )
            for name, value in settings.items()
        }
        if values.pop("restart", 0):
            self.means.fill(0)
            self.counts.fill(0)
        for name, value in values.items():
            self.plan[name] = value

    def state(self) -> dict[str, Array]:
        return self._layers()

    def restore(self, state: Mapping[str, Array]) -> None:
        for name, layer in self._layers().items():
            layer[...] = state[name]

    def values(self, quantity: str) -> Array:
        """The "weight" or "mean" of every cell as a float, for targets scaled to -1..1."""
        stored = self.weights if quantity == "weight" else self.means
        return stored * (self.formats[quantity].step if quantity in self.formats else 1.0)

    def answering_values(self) -> Array:
        """Those that predictions sum."""
        weights = self.values("weight")
        return weights if self.plan["layer"] == 1 else np.where(self.counts, self.values("mean"), weights)

    def _learning(self, *batch: Array) -> partial[None]:
        return partial(self._kernels()[0], *self._arguments(), *batch)

    def _recalling(self, *batch: Array) -> partial[None]:
        return partial(self._kernels()[1], *self._arguments(), *batch)

    def _arguments(self) -> Arrays:
        return self._plans, self.config.tiling.shares, self.weights, self.means, self.counts

    def _layers(self) -> dict[str, Array]:
        second = {"means": self.means, "counts": self.counts} if self.config.averages else {}
        return {"weights": self.weights, **second}


class CmacMachine(BaseCmacMachine):
    """The bit-accurate model."""

    number = np.int64

    def __init__(self, config: CmacConfig) -> None:
        if config.formats is None:
            raise InputError("a fixed-point CMAC needs formats")
        super().__init__(config)
        plan, arithmetic = self.plan, config.arithmetic
        for name in ("target_align", "weight_align", "mean_align", "shift", "back_shift"):
            plan[name] = getattr(arithmetic, name)
        for name, format in (("weight", arithmetic.weight), ("target", arithmetic.target)):
            plan[f"{name}_low"], plan[f"{name}_high"] = format.low, format.high
            plan[f"{name}_rounding"], plan[f"{name}_overflow"] = format.rounding_mode, format.overflow_mode
        plan["gains"][: len(arithmetic.gains)] = arithmetic.gains
        plan["back_gain"] = arithmetic.back_gain if config.depth > 1 else 0
        plan["mean_rounding"] = arithmetic.mean.rounding_mode
        plan["count_high"] = config.formats["count"].high if config.averages else 0
        plan["rate_code"] = config.formats["rate"].encode(config.rate) if config.tunable_rate else 1
        plan["noise"] = config.needs_noise

    @property
    def formats(self) -> Mapping[str, Format]:
        return self.config.arithmetic.formats

    def _kernels(self) -> tuple[Callable[..., None], Callable[..., None]]:
        config = self.config
        is_plain = config.depth == 1 and not config.counts_steps and not config.needs_noise
        return kernels.learn_plain if is_plain else kernels.learn, kernels.recall

    @property
    def settings(self) -> dict[str, Any]:
        previous = self.plan["history"][0, : self.config.inputs].tolist()
        return super().settings | ({"previous": previous} if self.config.depth > 1 else {})

    def configure(self, **settings: Any) -> None:
        previous = self.plan["history"][0, : self.config.inputs]
        codes = np.asarray(settings.pop("previous", previous) if self.config.depth > 1 else previous)
        _check_inputs("previous", codes[None], self.config)
        super().configure(**settings)
        previous[:] = codes

    def status(self) -> dict[str, Any]:
        counters = {name: int(self.plan[name]) for name in COUNTERS}
        return self.settings | counters | {"overflowed": int(counters["saturations"] > 0)}

    def state(self) -> dict[str, Array]:
        return super().state() | {"counters": np.array([self.plan[name] for name in COUNTERS])}

    def restore(self, state: Mapping[str, Array]) -> None:
        for name in self._layers():
            format = self.formats[name.removesuffix("s")]
            if state[name].min() < format.low or state[name].max() > format.high:
                raise InputError(f"damaged: {name} outside {format.notation}")
        super().restore(state)
        for name, value in zip(COUNTERS, state["counters"], strict=True):
            self.plan[name] = value


class FloatCmacMachine(BaseCmacMachine):
    """The float reference. Its inputs are the same codes; its targets are floats."""

    number = np.float64

    def __init__(self, config: CmacConfig) -> None:
        if config.formats is not None:
            raise InputError("a float CMAC takes no formats")
        super().__init__(config)
        self.covariance = _PRIOR_VARIANCE * np.eye(config.tiling.cells if config.rule == "rls" else 0)
        self.plan["rate"], self.plan["decay_steps"] = config.rate, config.decay_steps or 0
        self.plan["discard"], self.plan["exact"] = config.dependent == "discard", config.division == "exact"

    @property
    def formats(self) -> Mapping[str, Format]:
        return {}

    def _kernels(self) -> tuple[Callable[..., None], Callable[..., None]]:
        if self.config.rule == "rls":
            return partial(reference.least_squares, self.covariance), reference.recall
        if self.config.depth > 1:
            return partial(reference.project, self.config.depth), reference.recall
        return reference.albus, reference.recall

    def clear(self) -> None:
        super().clear()
        self.covariance[...] = _PRIOR_VARIANCE * np.eye(len(self.covariance))

    @property
    def settings(self) -> dict[str, Any]:
        return super().settings | ({"rate": float(self.plan["rate"])} if self.config.tunable_rate else {})

    def configure(self, **settings: Any) -> None:
        rate = settings.pop("rate", self.plan["rate"]) if self.config.tunable_rate else self.plan["rate"]
        rate = check_number("rate", rate, 0, self.config.highest_rate)
        super().configure(**settings)
        self.plan["rate"] = rate

    def state(self) -> dict[str, Array]:
        return super().state() | {
            "covariance": self.covariance,
            "history": self.plan["history"][: self.config.depth - 1, : self.config.inputs].copy(),
            "remembered": np.array([self.plan["remembered"]]),
        }

    def restore(self, state: Mapping[str, Array]) -> None:
        if not all(np.isfinite(array).all() for array in state.values()):
            raise InputError("damaged: the weights are not all finite")
        if self.config.averages and state["counts"].min() < 0:
            raise InputError("damaged: negative counts")
        _check_inputs("history", state["history"], self.config)
        self.plan["remembered"] = check_integer(
            "remembered", state["remembered"][0], 0, self.config.depth - 1
        )
        self.plan["history"][: self.config.depth - 1, : self.config.inputs] = state["history"]
        self.covariance[...] = state["covariance"]
        super().restore(state)


def machine_for(config: CmacConfig) -> BaseCmacMachine:
    return FloatCmacMachine(config) if config.formats is None else CmacMachine(config)


def _check_inputs(name: str, codes: Array, config: CmacConfig) -> None:
    well_formed = codes.dtype.kind in "iu" and codes.shape[1:] == (config.inputs,)
    if not well_formed or (codes < 0).any() or (codes >= config.levels).any():
        raise InputError(f"{name} must hold one code for each input, below its levels {config.levels}")
