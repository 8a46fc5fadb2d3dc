"""The configuration of an RBF network, and every width that follows from it."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..errors import InputError, check_integer
from ..machine import Array
from ..matrix.config import check_plain_format
from ..numbers import MAX_WIDTH, Format

MAX_INPUTS = 4096
MAX_OUTPUTS = 256
MAX_NEURONS = 2048
MAX_BITS = 30
QUANTITIES = ("input", "gain", "basis", "weight", "output")

#: The table of powers is this much finer than the basis.
GUARD_BITS = 2


class Shifts(NamedTuple):
    """How a squared distance becomes a basis value. All but the last drop bits without rounding."""

    distance: int  #: from the sum of squares
    exponent: int  #: from distance times gain
    fraction: int  #: the exponent's fraction bits
    step: int  #: those of them below the table's index
    vanish: int  #: from this whole exponent on, the basis is 0
    rounding: int  #: of the guard bits


@dataclass(frozen=True)
class RbfConfig:
    """`y = sum of weight * 2 ** -(gain * |x - centre|^2)`. The formats are None in float arithmetic.

    A gain is `1 / spread^2`. One more neuron, with gain 0 and so always 1, carries the bias.
    """

    inputs: int
    outputs: int
    neurons: int
    input: Format | None = None  #: of the centres too
    gain: Format | None = None
    basis: Format | None = None
    weight: Format | None = None
    output: Format | None = None

    def __post_init__(self) -> None:
        check_integer("the number of inputs", self.inputs, 1, MAX_INPUTS)
        check_integer("the number of outputs", self.outputs, 1, MAX_OUTPUTS)
        check_integer("the number of neurons", self.neurons, 0, MAX_NEURONS)
        if self.formats:
            self._check_formats()

    def _check_formats(self) -> None:
        if len(self.formats) < len(QUANTITIES):
            raise InputError("give all of a machine's formats, or none")
        for name, format in self.formats.items():
            check_plain_format(name, format, MAX_BITS if name == "basis" else 48)
        basis = self.formats["basis"]
        if not 0 <= basis.fraction <= basis.width - 2:
            raise InputError(f"the basis format must hold 0 and 1, not {basis}")
        widest = max(
            self.square_bits,
            self.distance_bits + self.formats["gain"].width + max(-self.shifts.exponent, 0),
            self.sum_bits + max(-self.output_shift, 0) + 1,
            self.output_shift,
        )
        if widest > MAX_WIDTH:
            raise InputError(
                f"these formats need sums or products of {widest} bits; the limit is {MAX_WIDTH}"
            )
        if self.distance_bits < 2:
            raise InputError(f"gains of {self.gain} are too small to tell any two inputs apart")

    @cached_property
    def formats(self) -> dict[str, Format]:
        return {name: getattr(self, name) for name in QUANTITIES if getattr(self, name) is not None}

    @property
    def rows(self) -> int:
        return self.neurons + 1

    @property
    def square_bits(self) -> int:
        """Of the sum of squared differences, with a sign bit that is never set."""
        return 2 * self.formats["input"].width + (self.inputs - 1).bit_length() + 1

    @property
    def distance_bits(self) -> int:
        return self.square_bits - self.shifts.distance

    @property
    def sum_bits(self) -> int:
        return self.formats["weight"].width + self.formats["basis"].fraction + (self.rows - 1).bit_length()

    @property
    def output_shift(self) -> int:
        return (
            self.formats["weight"].fraction + self.formats["basis"].fraction - self.formats["output"].fraction
        )

    @property
    def index_bits(self) -> int:
        """Enough that linear interpolation in the table errs by under a quarter of the basis's step."""
        return max((self.formats["basis"].fraction - 1) // 2, 1)

    @cached_property
    def shifts(self) -> Shifts:
        gain, basis = self.formats["gain"], self.formats["basis"]
        fraction = basis.fraction + GUARD_BITS
        squares = 2 * self.formats["input"].fraction
        # Even the largest gain leaves what the distance drops below the exponent's step.
        distance = min(fraction + gain.width - 1 - gain.fraction, squares)
        exponent = distance + gain.fraction - fraction
        return Shifts(
            squares - distance,
            exponent,
            fraction,
            fraction - self.index_bits,
            fraction + 1,
            basis.rounding_mode,
        )

    @cached_property
    def powers(self) -> tuple[Array, Array]:
        """`2 ** -f` at equal steps of f from 0 to 1, and the drop from each to the next."""
        steps = 1 << self.index_bits
        codes = np.round(2.0 ** (self.shifts.fraction - np.arange(steps + 1) / steps)).astype(np.int64)
        return codes[:-1], -np.diff(codes)
