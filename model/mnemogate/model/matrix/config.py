"""The configuration of a matrix-vector machine, and every width that follows from it."""

from dataclasses import dataclass
from functools import cached_property

from ..errors import InputError, check_choice, check_integer
from ..numbers import MAX_WIDTH, Format

MAX_NEURONS = 1 << 14
MAX_WEIGHTS = 1 << 25
MAX_BITS = 32
MAX_SWEEPS = (1 << 16) - 1
DEFAULT_SWEEPS = 100

ACTIVATIONS = ("linear", "sign", "clip")
UPDATES = ("once", "synchronous", "asynchronous")

#: Holds -1, +1, and 0 for unknown.
TERNARY = Format(2)


@dataclass(frozen=True)
class MatrixConfig:
    """`y = activation(W x + b)`, once or fed back until it settles. The formats are None in float arithmetic.

    A network with feedback has one format for `input`, `output` and `target`, and learns each pattern as its
    own target, leaving the diagonal alone.
    """

    inputs: int
    outputs: int
    activation: str = "linear"
    update: str = "once"
    bias: bool = False  #: kept as the weights of one more input, which is always 1
    learns: bool = False  #: by Hebb's rule
    limit: int | None = (
        None  #: the largest magnitude that learning gives a weight, for a network that forgets
    )
    weight: Format | None = None
    input: Format | None = None
    output: Format | None = None
    target: Format | None = None

    def __post_init__(self) -> None:
        check_sizes(self.inputs, self.outputs)
        check_choice("activation", self.activation, ACTIVATIONS)
        check_choice("update", self.update, UPDATES)
        if self.feeds_back and (self.inputs != self.outputs or not self.input == self.output == self.target):
            raise InputError("a network with feedback needs inputs and outputs of one size and format")
        if self.activation == ("linear" if self.feeds_back else "clip"):
            raise InputError(f"update {self.update!r} does not go with activation {self.activation!r}")
        if self.bias and self.learns:
            raise InputError("Hebb's rule has no bias")
        if self.limit is not None:
            check_integer("limit", self.limit, 1, 1 << 30)
        if self.formats:
            self._check_formats()

    def _check_formats(self) -> None:
        if len(self.formats) < 4:
            raise InputError("give all of a machine's formats, or none")
        for name, format in self.formats.items():
            check_plain_format(name, format, MAX_WIDTH if name == "output" else MAX_BITS)
        needs_one = ["input"] * self.bias + ["output"] * (self.activation != "linear")
        for name in needs_one:
            if not 0 <= self.formats[name].fraction <= self.formats[name].width - 2:
                raise InputError(f"the {name} format must hold -1 and +1, not {self.formats[name]}")
        if self.limit is not None and self.limit * 2.0 ** self.formats["weight"].fraction % 1:
            raise InputError(f"limit {self.limit} is not a value of {self.weight}")
        if self.weight_range[1] > self.formats["weight"].high:
            raise InputError(f"limit {self.limit} does not fit weights of {self.weight}")
        widest = max(
            self.sum_bits + max(-self.output_shift, 0) + 1,
            abs(self.output_shift),
            self.learns
            * (self.formats["input"].width + self.formats["target"].width - min(self.step_shift, 0)),
            self.learns * self.step_shift,
        )
        if widest > MAX_WIDTH:
            raise InputError(f"these formats need sums of {widest} bits; the limit is {MAX_WIDTH}")

    @cached_property
    def formats(self) -> dict[str, Format]:
        named = {"weight": self.weight, "input": self.input, "output": self.output, "target": self.target}
        return {name: format for name, format in named.items() if format is not None}

    @property
    def feeds_back(self) -> bool:
        return self.update != "once"

    @property
    def columns(self) -> int:
        return self.inputs + self.bias

    @property
    def sum_bits(self) -> int:
        """Wide enough for a row's sum, whatever the weights and inputs."""
        return sum_bits(self.formats["weight"], self.formats["input"], self.columns)

    @property
    def output_shift(self) -> int:
        """The fraction bits that a row's sum loses on its way to the output."""
        return self._fraction("weight") + self._fraction("input") - self._fraction("output")

    @property
    def step_shift(self) -> int:
        """The fraction bits that target times input loses on its way to a weight."""
        return self._fraction("target") + self._fraction("input") - self._fraction("weight")

    @property
    def weight_range(self) -> tuple[int, int]:
        """The smallest and largest code of a stored weight."""
        weight = self.formats["weight"]
        if self.limit is None:
            return weight.low, weight.high
        return -int(self.limit / weight.step), int(self.limit / weight.step)

    def one(self, quantity: str) -> int:
        """The code of +1."""
        return 1 << max(self._fraction(quantity), 0)

    @property
    def chunk(self) -> int:
        """The weights at one address: a power of two, and about as many bits as a key."""
        fitting = max(self.inputs * self.formats["input"].width // self.formats["weight"].width, 1)
        return 1 << (min(fitting, self.columns, 32).bit_length() - 1)

    @property
    def chunks_per_row(self) -> int:
        """A power of two, so that a core needs no divider. Weights past a row's end read as 0."""
        return (1 << (self.columns - 1).bit_length()) // self.chunk

    def _fraction(self, quantity: str) -> int:
        return self.formats[quantity].fraction if self.formats else 0


def sum_bits(weight: Format, input: Format, terms: int) -> int:
    return weight.width + input.width + terms.bit_length() - 1


def check_sizes(inputs: int, outputs: int) -> None:
    check_integer("the number of inputs", inputs, 1, MAX_NEURONS)
    check_integer("the number of outputs", outputs, 1, MAX_NEURONS)
    if inputs * outputs > MAX_WEIGHTS:
        raise InputError(f"{inputs:,} x {outputs:,} weights are over the limit of {MAX_WEIGHTS:,}")


def check_plain_format(name: str, format: Format, widest: int) -> None:
    """Refuse what these machines' arithmetic does not have: unsigned numbers and random draws."""
    check_integer(f"the width of {name}", format.width, 2, widest)
    if not format.signed:
        raise InputError(f"{name} needs a signed format, not {format.notation}")
    if format.rounding == "stochastic":
        raise InputError(f"{name} cannot round stochastically: this memory makes no random draws")
