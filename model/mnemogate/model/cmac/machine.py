"""A CMAC's machines, in fixed point and in float."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from ..errors import InputError, check_number
from ..machine import Array
from ..noise import NOISE_BITS
from ..numbers import Format
from ..state import Setting, Stored
from . import kernels, reference
from .config import CmacConfig
from .plan import COUNTERS
from .verbs import BaseCmacMachine as BaseCmacMachine

# The variance that least squares starts from: far above that of any weight for targets in -1..1.
_PRIOR_VARIANCE = 1e4


class CmacMachine(BaseCmacMachine):
    """The bit-accurate model."""

    number = np.int64
    rules = kernels

    def __init__(self, config: CmacConfig) -> None:
        if config.formats is None:
            raise InputError("a fixed-point CMAC needs formats")
        super().__init__(config)
        plan, arithmetic = self.plan, config.arithmetic
        for name in ("target_align", "weight_align", "mean_align", "leak_align", "shift", "fine_bits"):
            plan[name] = getattr(arithmetic, name)
        for name, format in (("weight", arithmetic.weight), ("target", arithmetic.target)):
            plan[f"{name}_low"], plan[f"{name}_high"] = format.low, format.high
            plan[f"{name}_rounding"], plan[f"{name}_overflow"] = format.rounding_mode, format.overflow_mode
        plan["gains"][: len(arithmetic.gains)] = arithmetic.gains
        plan["back_gain"], plan["back_shift"] = arithmetic.back_gain, arithmetic.back_shift
        plan["is_uniform"], plan["goal"] = arithmetic.is_uniform, arithmetic.goal
        has_more_settings = len(self.declare_settings()) > 1
        plan["has_options"] = (
            has_more_settings or not config.is_plain or arithmetic.weight.rounding != "half_up"
        )
        plan["mean_rounding"] = arithmetic.mean.rounding_mode
        plan["count_high"] = config.formats["count"].high if config.averages else 0

    @property
    def formats(self) -> Mapping[str, Format]:
        return self.config.arithmetic.formats

    def declare_settings(self) -> Sequence[Setting]:
        settings = [*super().declare_settings()]
        if rate := self.formats.get("rate"):
            code = int(rate.encode(self.config.rate))
            settings.append(Setting("rate_code", 0, rate.high, code, f"the rate, {rate.notation}"))
        if self.config.needs_noise:
            meaning = "the state of the random source for rounding"
            settings.append(Setting("noise", 1, (1 << NOISE_BITS) - 1, 1, meaning))
        return settings

    def status(self) -> dict[str, Any]:
        counters = {name: int(self.plan[name]) for name in COUNTERS}
        return self.settings | counters | {"overflowed": int(counters["saturations"] > 0)}

    def state(self) -> dict[str, Array]:
        return super().state() | {"counters": np.array([self.plan[name] for name in COUNTERS])}

    def restore(self, state: Mapping[str, Array]) -> None:
        super().restore(state)
        for name, value in zip(COUNTERS, state["counters"], strict=True):
            self.plan[name] = value

    def frozen(self) -> CmacMachine:
        """One table, in one format: the layer that answers."""
        config, weights, format = self.config, self.weights, self.formats["weight"]
        if self.plan["layer"] == 2:
            weights = np.where(self.counts, self.means, weights << config.arithmetic.mean_align)
            format = self.formats["mean"]
        stored = dataclasses.replace(format, rounding="half_up", overflow="saturate")
        formats = {"weight": stored, "target": self.formats["target"]}
        frozen = CmacMachine(CmacConfig(config.tiling, config.outputs, config.classes, formats=formats))
        frozen.weights[:] = weights
        return frozen

    def _rule(self, kept: Array) -> Callable[..., None]:
        return kernels.learn


class FloatCmacMachine(BaseCmacMachine):
    """The float reference. Its inputs are the same levels; its targets are floats."""

    number = np.float64
    rules = reference
    covariance: Array

    def __init__(self, config: CmacConfig) -> None:
        if config.formats is not None:
            raise InputError("a float CMAC takes no formats")
        super().__init__(config)
        plan = self.plan
        plan["rate"], plan["per_energy"] = config.rate, 1 / config.tiling.energy
        plan["decay_steps"] = config.decay_steps or 0
        plan["discard"], plan["exact"] = config.dependent == "discard", config.division == "exact"
        np.fill_diagonal(self.covariance, _PRIOR_VARIANCE)

    @property
    def formats(self) -> Mapping[str, Format]:
        return {}

    def declare_state(self) -> Sequence[Stored]:
        size = self.config.tiling.cells if self.config.rule == "rls" else 0
        return [*super().declare_state(), Stored("covariance", (size, size))]

    def clear(self) -> None:
        super().clear()
        np.fill_diagonal(self.covariance, _PRIOR_VARIANCE)

    @property
    def settings(self) -> dict[str, Any]:
        return super().settings | ({"rate": float(self.plan["rate"])} if self.config.tunable_rate else {})

    def configure(self, **settings: Any) -> None:
        rate = settings.pop("rate", self.plan["rate"]) if self.config.tunable_rate else self.plan["rate"]
        rate = check_number("rate", rate, 0, self.config.highest_rate)
        super().configure(**settings)
        self.plan["rate"] = rate

    def _rule(self, kept: Array) -> Callable[..., None]:
        if self.config.rule == "rls":
            return partial(reference.least_squares, self.covariance)
        return partial(reference.project, kept) if self.config.depth > 1 else reference.albus


def machine_for(config: CmacConfig) -> BaseCmacMachine:
    return FloatCmacMachine(config) if config.formats is None else CmacMachine(config)
