"""The Hopfield network of Li, Michel and Porod, whose neurons are linear between -1 and +1."""

import dataclasses
from typing import Self

import numpy as np

from ..arguments import FormatSpecs
from ..codes import nearest_codes
from ..errors import InputError, check_integer
from ..machine import Array
from ..numbers import Format, resolve_formats
from ..parameters import selects_float
from ..ranges import covering
from . import rules
from .attractor import Attractor
from .config import DEFAULT_SWEEPS, MAX_BITS, MatrixConfig
from .machine import MatrixMachine, machine_for


class SaturatedHopfield(Attractor):
    """Iterates `a = clip(W a + b, -1, 1)`, with the weights of MATLAB's `newhop`.

    Patterns are of -1 and +1, or of 0 and 1, and cues may be any values between.

    Parameters
    ----------
    neurons : int, optional
        The length of a pattern. Taken from the first patterns if left out.
    max_sweeps : int
        The most iterations in one recall.
    bits : int or None
        The width of weights and states; None for float arithmetic.
    formats : dict, optional
        The formats of `weight`, which the bias shares, and of `input`, which is the state.
    random_state : int, optional
        Unused: nothing here is random.
    """

    default_bits = 16

    def __init__(
        self,
        neurons: int | None = None,
        *,
        max_sweeps: int = DEFAULT_SWEEPS,
        bits: int | None = default_bits,
        formats: FormatSpecs = None,
        random_state: int | None = 0,
    ) -> None:
        self.neurons = neurons
        self.max_sweeps = max_sweeps
        self.bits = bits
        self.formats = formats
        self.random_state = random_state

    @property
    def bias_(self) -> Array:
        """b, a value for each neuron."""
        return self.local_machine().weight_values[:, -1]

    def quantize(self, bits: int | None = None, formats: FormatSpecs = None) -> Self:
        """A fixed-point twin."""
        twin = self._untrained_twin(bits=self.default_bits if bits is None else bits, formats=formats)
        machine = twin._machine(self.local_machine().weight_values)
        machine.configure(**self.current().machine_.settings)
        return twin._adopt(self.current().encoding_, machine)

    def _storing(self, neurons: int, patterns: Array) -> tuple[float, MatrixMachine]:
        columns = _float_config(neurons).columns
        if len(patterns) > neurons:
            raise InputError(f"{neurons} neurons hold at most {neurons} patterns, not {len(patterns)}")
        weights = rules.li_michel_porod(patterns) if len(patterns) else np.zeros((neurons, columns))
        return 1.0, self._machine(weights)

    def _machine(self, weights: Array) -> MatrixMachine:
        config = _float_config(len(weights))
        if selects_float(self.bits, self.formats):
            return machine_for(config, weights)
        bits = check_integer("bits", self.bits, 2, MAX_BITS)
        # W stays below 1.2 and b is rarely above 2, so most pattern sets share a format, and so a core.
        largest = max(np.abs(weights).max(), 2)
        defaults = {
            "weight": lambda width: covering(largest, width or bits),
            "input": lambda width: Format(width or bits, (width or bits) - 2),
        }
        weight, state = resolve_formats(self.formats, defaults).values()
        config = dataclasses.replace(config, weight=weight, input=state, output=state, target=state)
        return machine_for(config, weights)

    def _encode(self, cues: Array) -> Array:
        if not np.abs(cues).max(initial=0) <= 1:
            row, column = np.argwhere(~(np.abs(cues) <= 1))[0]
            raise InputError(
                f"cues must be from -1 to +1, but row {row}, column {column} is {cues[row, column]}"
            )
        state = self.config_.input
        return nearest_codes(cues, state)[0] if state else cues.astype(np.float64)

    def _decode(self, states: Array) -> Array:
        state = self.config_.output
        return state.decode(states) if state else states


def _float_config(neurons: int) -> MatrixConfig:
    return MatrixConfig(neurons, neurons, "clip", "synchronous", bias=True)
