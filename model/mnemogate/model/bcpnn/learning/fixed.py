"""The bit-accurate machines: one that learns, and its frozen form, which holds only weights."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from ...errors import InputError
from ...machine import Array, Arrays
from ...memory import Usage
from ...numbers import Format
from ...state import Stored
from ..config import CLOCK_FRACTION, OCTAVE, BcpnnConfig
from ..recall.machine import ALL, TraceMachine
from ..recall.weights import Weights
from . import reference
from .groups import GroupMachine, as_weights
from .ratios import to_fine, weigh, weighing_rule
from .traces import (
    CLOCK,
    CLOCK_START,
    EVENTS,
    NOISE,
    PATTERNS,
    REGISTER_BITS,
    RESCALES,
    TOTAL,
    learn_patterns,
    learning_rule,
    rescaled,
)

_REGISTER_HIGH = (1 << REGISTER_BITS) - 1


class FrozenBcpnnMachine(GroupMachine):
    """Recalls only. Its values are weights, its spares the groups' defaults, and its units' words biases."""

    def __init__(self, config: BcpnnConfig) -> None:
        super().__init__(config, config.weight, config.weight and config.bias, [])

    def clear(self) -> None:
        raise InputError("this memory only recalls; call fit to start afresh")

    def _derive_weights(self) -> Weights:
        groups = self.values.copy(), self.targets, self.spares.copy()
        return as_weights(self.config, self.config.owners, self.units, groups)


class BcpnnMachine(GroupMachine, TraceMachine):
    """Learns and recalls. Its values are pair traces, and its spares the traces that groups have lost."""

    events: Array

    def __init__(self, config: BcpnnConfig) -> None:
        register_bits = (
            [config.unit.width, config.clock_bits, REGISTER_BITS, REGISTER_BITS] if config.unit else []
        )
        super().__init__(config, config.trace, config.unit, register_bits)
        self._arrays = self.values, self.targets, self.spares, self.units, self.registers, self.events
        self._learning_rule, self._weighing_rule = learning_rule(config), weighing_rule(config)
        self.registers[[CLOCK, NOISE]] = CLOCK_START, config.seed

    def declare_state(self) -> Sequence[Stored]:
        return *super().declare_state(), Stored("events", (len(EVENTS),), low=0, dtype=np.int64)

    @property
    def formats(self) -> Mapping[str, Format]:
        return {name: getattr(self.config, name) for name in ("trace", "unit", "weight")}

    def clear(self) -> None:
        super().clear()
        self.registers[[CLOCK, NOISE]] = CLOCK_START, self.config.seed

    def changed(self) -> None:
        """Without forgetting the clock stands still, whatever is written, so a core need not hold it."""
        super().changed()
        if not self.config.forgetting:
            self.registers[CLOCK] = CLOCK_START

    def learn(self, *fields: Array) -> Arrays:
        patterns = np.ascontiguousarray(fields[0], np.int64)
        self.changed()
        while True:
            learned, is_full = learn_patterns(*self._arrays, self._learning_rule, patterns)
            if is_full and learned:
                self._rescale()
            if learned == len(patterns):
                return ()
            patterns = patterns[learned:]

    def _rescale(self) -> None:
        """Divide every count by the same power of two."""
        config, registers, trace, unit = self.config, self.registers, self.value_format, self.unit_format
        for traces, format in (self.values, trace), (self.spares, trace), (self.units, unit):
            traces[:] = rescaled(traces, format, config)
        registers[TOTAL] -= config.drop << unit.fraction
        clock = registers[CLOCK] - (config.drop << CLOCK_FRACTION)
        registers[CLOCK] = max(clock, CLOCK_START)
        self.events[RESCALES] += 1

    def _weigh(self, sources: Array | slice = ALL) -> tuple[Array, tuple[Array, Array, Array], int]:
        """All biases; these rows' weights, targets and defaults; and how many of the weights overflowed."""
        config, slotted = self.config, sources if self.config.sparse else ALL
        store = traces, targets, lost = self.values[sources], self.targets[slotted], self.spares[slotted]
        weights, defaults = np.empty(traces.shape, np.int16), np.empty(lost.shape, np.int16)
        units = to_fine(self.units, self.unit_format, config)
        total = to_fine(int(self.registers[TOTAL]), self.unit_format, config)
        increment = int(self.registers[CLOCK]) >> (CLOCK_FRACTION - config.fine)
        fine_traces = units[sources], units, total, increment
        overflows = weigh(store, fine_traces, self._weighing_rule, weights, defaults)
        return units >> (config.fine - config.bias.fraction), (weights, targets, defaults), overflows

    def _weights_from(self, sources: Array | slice) -> Weights:
        biases, groups, _ = self._weigh(sources)
        return as_weights(self.config, self.config.owners[sources], biases, groups)

    def log_priors(self) -> Array:
        return self.unit_format.decode(self.units - self.registers[TOTAL]) * OCTAVE

    def frozen(self) -> FrozenBcpnnMachine:
        """A recall-only machine that gives the same answers."""
        frozen = FrozenBcpnnMachine(self.config)
        units, (values, targets, spares), _ = self._weigh()
        changes = {"values": values, "targets": targets, "spares": spares, "units": units}
        frozen.restore(frozen.state() | changes)
        frozen.configure(**self.settings)
        return frozen

    def status(self) -> dict[str, float]:
        events = dict(zip(EVENTS, self.events.tolist(), strict=True))
        return self.settings | {"patterns": int(self.registers[PATTERNS])} | events

    def profile(self) -> dict[str, Usage]:
        formats, events = self.formats, self.events.tolist()
        _, (weights, _, _), overflows = self._weigh()
        return {
            "trace": Usage(*_span(self.values, formats["trace"]), *events[0:2]),
            "unit": Usage(
                *_span(np.append(self.units, self.registers[TOTAL]), formats["unit"]), *events[2:4]
            ),
            "weight": Usage(*_span(weights, formats["weight"]), overflows),
        }

    def as_float(self, config: BcpnnConfig) -> reference.FloatBcpnnMachine:
        """The same counts in a float machine with this configuration, which has the same sizes."""

        def counts(codes: Array, format: Format) -> Array:
            return np.where(codes > 0, np.exp2(format.decode(codes) - 1), 0)

        trace, unit, machine = self.value_format, self.unit_format, reference.FloatBcpnnMachine(config)
        increment = 2.0 ** (self.registers[CLOCK] / 2**CLOCK_FRACTION - 1)
        scalars = [counts(self.registers[TOTAL], unit), increment, self.registers[PATTERNS], self.events[-1]]
        machine.restore(
            {
                "pairs": counts(self.values, trace),
                "targets": self.targets,
                "lost": counts(self.spares, trace),
                "units": counts(self.units, unit),
                "scalars": np.array(scalars, np.float64),
            }
        )
        return machine

    @classmethod
    def from_float(cls, source: reference.FloatBcpnnMachine, config: BcpnnConfig) -> Self:
        """The nearest traces to a float machine's counts, scaled down if their total is over the ceiling."""
        machine = cls(config)
        total, increment, patterns, evictions = source.scalars
        excess = max(np.floor(np.log2(max(total, 1))) + 2 - config.ceiling, 0)

        def codes(counts: Any, format: Format) -> Array:
            """As in a rescale, only forgetting lets a count fall below 1."""
            with np.errstate(divide="ignore"):
                traces = np.log2(counts) + 1 - excess
            return format.encode(traces if config.forgetting else np.maximum(traces, np.greater(counts, 0)))

        trace, unit = machine.value_format, machine.unit_format
        machine.values[:], machine.spares[:] = codes(source.pairs, trace), codes(source.lost, trace)
        machine.targets[:], machine.units[:] = source.targets, codes(source.units, unit)
        clock = codes(increment, Format(config.clock_bits, CLOCK_FRACTION, signed=False))
        machine.registers[[TOTAL, CLOCK]] = codes(total, unit), max(int(clock), CLOCK_START)
        machine.registers[PATTERNS], machine.events[-1] = min(patterns, _REGISTER_HIGH), evictions
        return machine


def _span(codes: Array, format: Format) -> tuple[float, float]:
    return float(codes.min()) * format.step, float(codes.max()) * format.step
