"""Hopfield's network of binary neurons."""

import dataclasses
import math
import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ..arguments import FormatSpecs
from ..errors import InputError, SaturationWarning, check_choice, check_integer
from ..machine import Array, Machine
from ..numbers import Format, resolve_formats
from ..parameters import selects_float
from ..ranges import best_full_scale
from . import rules
from .attractor import Attractor
from .config import DEFAULT_SWEEPS, MAX_BITS, TERNARY, UPDATES, MatrixConfig
from .machine import MatrixMachine, machine_for
from .patterns import check_ternary

RULES = ("auto", "hebb", "clipped", "pseudoinverse")

#: The clipped rule remembers most at about this limit per root of the neuron count.
_LIMIT_PER_ROOT = 0.35


class Hopfield(Attractor):
    """Stores patterns of -1 and +1, or of 0 and 1, and restores them from damaged cues.

    Each neuron in turn takes the sign of its potential, and keeps its state at zero.

    Parameters
    ----------
    neurons : int, optional
        The length of a pattern. Taken from the first patterns if left out.
    rule : {"auto", "hebb", "clipped", "pseudoinverse"}
        Hebb's rule holds about 0.137 random patterns a neuron, then collapses. The clipped rule forgets old
        patterns instead. The pseudoinverse holds more, correlated ones too, but learns only on the host.
        "auto" is Hebb's rule while every stored pattern comes back, and from then on the pseudoinverse.
    update : {"asynchronous", "synchronous"}
        One neuron at a time in rising order, which always settles, or all at once, which may oscillate.
    limit : int or "auto"
        The largest weight of the clipped rule.
    max_sweeps : int
        The most passes over the neurons in one recall.
    bits : int or None
        The width of a weight; None for float arithmetic.
    formats : dict, optional
        The format of `weight`.
    random_state : int, optional
        Unused: nothing here is random.
    """

    default_bits = 8

    def __init__(
        self,
        neurons: int | None = None,
        *,
        rule: str = "auto",
        update: str = "asynchronous",
        limit: int | str = "auto",
        max_sweeps: int = DEFAULT_SWEEPS,
        bits: int | None = default_bits,
        formats: FormatSpecs = None,
        random_state: int | None = 0,
    ) -> None:
        self.neurons = neurons
        self.rule = rule
        self.update = update
        self.limit = limit
        self.max_sweeps = max_sweeps
        self.bits = bits
        self.formats = formats
        self.random_state = random_state

    def energy(self, states: ArrayLike) -> Any:
        """`-y W y / 2` for each state. No asynchronous update raises it."""
        rows = self._codes(states)
        energies = -np.sum(rows @ self.current().weights_.T * rows, axis=1) / 2
        return energies[0] if np.ndim(states) == 1 else energies

    def quantize(self, bits: int | None = None, formats: FormatSpecs = None) -> Self:
        """Hebbian weights that fit as they are can go on learning. Others are scaled, and only recall."""
        twin = self._untrained_twin(bits=self.default_bits if bits is None else bits, formats=formats)
        config, weights, weight = self.config_, self.current().weights_, twin._weight_format()
        assert weight is not None
        largest = max(np.abs(weights).max(), config.limit or 0)
        if config.learns and weight.fraction >= 0 and largest <= weight.high * weight.step:
            scale, machine = 1.0, machine_for(_with_weight(config, weight), weights)
        else:
            scale, machine = _scaled(dataclasses.replace(config, learns=False, limit=None), weight, weights)
        machine.configure(**self.current().machine_.settings)
        return twin._adopt(dataclasses.replace(self.current().encoding_, scale=scale), machine)

    def float_parameters(self) -> dict[str, object]:
        """Parameters that train the same rule in float."""
        return super().float_parameters() | {"limit": self.config_.limit or "auto"}

    def describe(self) -> dict[str, str]:
        """The size, the rule and the scale of the weights."""
        config = self.config_
        rule = ("hebb" if config.learns else "pseudoinverse") if self.rule == "auto" else self.rule
        return super().describe() | {
            "rule": rule + (f" at {config.limit}" if config.limit else ""),
            "states": "-1, +1, or 0 for unknown, in two bits each",
            "weights": f"stored values times {self.current().encoding_.scale:.6g}",
        }

    def _storing(self, neurons: int, patterns: Array) -> tuple[float, MatrixMachine]:
        rule, weight = check_choice("rule", self.rule, RULES), self._weight_format()
        config = MatrixConfig(neurons, neurons, "sign", check_choice("update", self.update, UPDATES[1:]))
        limit = self._limit(neurons, weight)
        if rule != "pseudoinverse":
            if weight and weight.fraction < 0:
                raise InputError(f"Hebb's rule adds 1 to a weight, which is less than the step of {weight}")
            machine = machine_for(_with_weight(dataclasses.replace(config, learns=True, limit=limit), weight))
            self._learn(machine, patterns)
            if rule != "auto" or _holds(machine, patterns):
                return 1.0, machine
        distinct = np.unique(patterns, axis=0) if rule == "auto" else patterns
        if len(distinct) >= neurons:
            raise InputError(f"{neurons} neurons hold fewer than {neurons} patterns, not {len(distinct):,}")
        scale, machine = _scaled(config, weight, rules.hopfield_projection(distinct))
        if rule == "auto" and not _holds(machine, distinct):
            raise InputError(f"weights of {weight} cannot hold these {len(distinct)} patterns; use more bits")
        return scale, machine

    def _add(self, machine: Machine[MatrixConfig], patterns: Array, every: Array) -> bool:
        if not machine.config.learns:
            if self.rule in ("hebb", "clipped"):
                raise InputError("quantize scaled these weights to fit, so Hebb's rule cannot add to them")
            return False
        if self.rule == "auto":
            trial = machine.copy()
            trial.learn(patterns)
            if not _holds(trial, every):
                return False
        self._learn(machine, patterns)
        return True

    def _kept(self, patterns: Array) -> bytes:
        return b"" if self.rule in ("hebb", "clipped") else super()._kept(patterns)

    def _weight_format(self) -> Format | None:
        if selects_float(self.bits, self.formats):
            return None
        bits = check_integer("bits", self.bits, 2, MAX_BITS)
        return resolve_formats(self.formats, {"weight": lambda width: Format(width or bits)})["weight"]

    def _limit(self, neurons: int, weight: Format | None) -> int | None:
        if self.limit != "auto":
            if self.rule != "clipped":
                raise InputError('limit belongs to rule="clipped"')
            return check_integer("limit", self.limit, 1, 1 << 30)
        if self.rule != "clipped":
            return None
        best = round(_LIMIT_PER_ROOT * math.sqrt(neurons))
        return max(1, min(best, int(weight.high * weight.step)) if weight else best)

    def _learn(self, machine: Machine[MatrixConfig], patterns: Array) -> None:
        (saturated,) = machine.learn(patterns)
        if self.rule == "hebb" and saturated.any():
            warnings.warn(
                f"{np.count_nonzero(saturated)} patterns overflowed weights of {machine.config.weight}; "
                'use more bits, or rule="clipped"',
                SaturationWarning,
                stacklevel=3,
            )

    def _encode(self, cues: Array) -> Array:
        check_ternary(cues, "cues", allow_zero=True)
        return cues.astype(np.int64, copy=False)

    def _decode(self, states: Array) -> Array:
        return states.astype(np.int64, copy=False)

    def _table_cues(self, states: Array) -> Array:
        return np.sign(states)


def _holds(machine: Machine[MatrixConfig], patterns: Array) -> bool:
    """Whether every pattern is a resting point."""
    return bool((machine.recall(patterns)[0] == patterns).all())


def _with_weight(config: MatrixConfig, weight: Format | None) -> MatrixConfig:
    state = TERNARY if weight else None
    return dataclasses.replace(config, weight=weight, input=state, output=state, target=state)


def _scaled(config: MatrixConfig, weight: Format | None, weights: Array) -> tuple[float, MatrixMachine]:
    config = _with_weight(config, weight)
    if weight is None:
        return 1.0, machine_for(config, weights)
    full_scale = best_full_scale(weights, weight.high)
    scale = full_scale / (weight.high * weight.step)
    return scale, machine_for(config, np.clip(weights, -full_scale, full_scale) / scale)
