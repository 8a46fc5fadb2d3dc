"""An RBF network's inference, on codes and on floats."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from ..casts import round_shift
from ..codes import narrowed
from ..errors import InputError
from ..jit import in_parallel, kernel
from ..machine import Array, Arrays, Machine
from ..numbers import Format
from ..state import Stored
from .config import GUARD_BITS, RbfConfig

_VALUES_IN_CACHE = 1 << 15


def gaussians(inputs: Array, centres: Array, gains: Any) -> Array:
    """`exp(-ln 2 (distance / spread)^2)` for each input and centre, which is a half at one spread."""
    exponents = cdist(inputs, centres, "sqeuclidean")
    exponents *= -gains
    return np.exp2(exponents, out=exponents)


@kernel
def _basis_codes(
    inputs: Array, centres: Array, gains: Array, powers: Array, drops: Array, shifts: Array
) -> Array:
    """A row for each neuron and a column for each input, so that the loops are long for any network.

    `inputs[d]` holds coordinate d of every input. `shifts` is `Shifts` as an array.
    """
    distance_shift, exponent_shift, fraction, step, vanish, rounding = shifts
    left, right = max(-exponent_shift, 0), max(exponent_shift, 0)
    basis = np.zeros((len(gains), inputs.shape[1]), np.int64)
    for k in range(len(gains)):
        row, gain = basis[k], gains[k]
        for d in range(len(inputs)):
            centre = centres[k, d]
            for n in range(len(row)):
                row[n] += (inputs[d, n] - centre) * (inputs[d, n] - centre)
        for n in range(len(row)):
            exponent = (row[n] >> distance_shift) * gain << left >> right
            index = np.uint64((exponent & ((1 << fraction) - 1)) >> step)
            power = powers[index] - (drops[index] * (exponent & ((1 << step) - 1)) >> step)
            row[n] = power >> min(exponent >> fraction, vanish)
        for n in range(len(row)):
            row[n] = round_shift(row[n], GUARD_BITS, rounding, 0)
    return basis


@kernel
def _weighted_sums(basis: Array, weights: Array) -> Array:
    """`weights.T @ basis`. NumPy has no fast product of integer matrices."""
    sums = np.zeros((weights.shape[1], basis.shape[1]), np.int64)
    for k in range(len(basis)):
        for output in range(len(sums)):
            weight = weights[k, output]
            for n in range(basis.shape[1]):
                sums[output, n] += weight * basis[k, n]
    return sums


class RbfMachine(Machine[RbfConfig]):
    """`recall(inputs)` answers outputs. An address holds one neuron: its centre, its gain and its weights."""

    config_type = RbfConfig
    centres: Array
    gains: Array
    weights: Array
    _code_type: type[np.number] = np.int64

    def __init__(self, config: RbfConfig) -> None:
        super().__init__(config)
        if bool(config.formats) != (self._code_type is np.int64):
            raise InputError("this machine's arithmetic does not match its formats")

    def declare_state(self) -> list[Stored]:
        config, rows = self.config, self.config.rows
        return [
            Stored.codes("centres", (rows, config.inputs), config.input, field="centre"),
            Stored.codes("gains", (rows,), config.gain, field="gain", low=0),
            Stored.codes("weights", (rows, config.outputs), config.weight, field="weights"),
        ]

    @property
    def formats(self) -> Mapping[str, Format]:
        return self.config.formats

    def values(self) -> tuple[Array, Array, Array]:
        """The centres, gains and weights as numbers. The last row is the bias."""
        input, gain, weight = (self.formats[name] for name in ("input", "gain", "weight"))
        return input.decode(self.centres), gain.decode(self.gains), weight.decode(self.weights)

    def basis(self, inputs: Array) -> Array:
        """A row for each input."""
        columns, config = np.ascontiguousarray(inputs.T), self.config
        return _basis_codes(columns, self.centres, self.gains, *config.powers, np.array(config.shifts)).T

    def _sums(self, inputs: Array) -> Array:
        return _weighted_sums(self.basis(inputs).T, self.weights).T

    def recall(self, inputs: Array) -> Arrays:  # type: ignore[override]
        config = self.config
        inputs = np.ascontiguousarray(inputs, self._code_type)
        sums = np.empty((len(inputs), config.outputs), self._code_type)
        block = max(_VALUES_IN_CACHE // config.rows // 64, 2) * 64

        def work(part: slice) -> None:
            for start in range(part.start, part.stop, block):
                rows = slice(start, min(start + block, part.stop))
                sums[rows] = self._sums(inputs[rows])

        in_parallel(work, len(inputs), config.rows * (config.inputs + config.outputs))
        return (narrowed(sums, config.output_shift, config.output) if config.output else sums,)


class FloatRbfMachine(RbfMachine):
    _code_type = np.float64

    def values(self) -> tuple[Array, Array, Array]:
        return self.centres.copy(), self.gains.copy(), self.weights.copy()

    def basis(self, inputs: Array) -> Array:
        return gaussians(inputs, self.centres, self.gains)

    def _sums(self, inputs: Array) -> Array:
        return self.basis(inputs) @ self.weights


def machine_for(config: RbfConfig, centres: Array, gains: Array, weights: Array) -> RbfMachine:
    """A machine that holds the codes nearest to these values."""
    machine = (RbfMachine if config.formats else FloatRbfMachine)(config)
    if config.input and config.gain and config.weight:
        centres, gains = config.input.encode(centres), config.gain.encode(gains)
        weights = config.weight.encode(weights)
    machine.restore({"centres": centres, "gains": gains, "weights": weights})
    return machine
