"""The one configuration behind a CMAC's float reference, its fixed-point model and its core."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from ..arguments import FormatSpecs
from ..errors import InputError, check_choice, check_integer, check_number
from ..numbers import Format, resolve_formats
from ..tilings import AnyTiling, Grids
from .arithmetic import FINE_BITS, Arithmetic, Rule

MAX_OUTPUTS = 256
MAX_DEPTH = 32
MAX_WEIGHTS = 1 << 25
MAX_REMEMBERED = 256  # levels: a core keeps them in registers
MAX_RLS_CELLS = 1 << 12
MAX_STEP = (1 << 32) - 1
MAX_HALVINGS = 16
MIN_RATE = 2.0**-16

DEFAULT_BITS = 16
# Targets are scaled to -1..1. One tiling may have to carry a whole jump, so weights get -2..2.
INTEGER_BITS = 2
MEAN_GUARD_BITS = 8
COUNT_BITS = 12
_RATE_BITS = 12
# Under this gain, rounding to nearest would ignore errors of more than 32 codes of a weight.
_SMALL_GAIN = 2.0**-6
#: The responses that a core may owe, and so the depth of its queue.
QUEUE_DEPTH = 32
MAX_STREAMED_TILINGS = 64
_VERB_BITS = 4

CANNOT_ADJUST = "adjust needs Albus's rule at depth 1, with one layer and no classes"


@dataclass(frozen=True)
class CmacConfig:
    """Sizes, learning rule and number formats, with nothing left automatic. `Cmac` explains each field."""

    tiling: AnyTiling
    outputs: int = 1
    classes: int = 0  #: if any, `learn` takes a label. Each class has an output, or two classes share one
    rule: str = "albus"
    rate: float = 1.0
    tunable_rate: bool = False
    decay_steps: int | None = None
    depth: int = 1
    depth_until: int | None = None
    dependent: str = "drop"
    average_from: int | None = None
    division: str = "shift"
    leak: float = 0.0  #: the share of an active weight that a step takes away, as a power of two
    adjustable: bool = False  #: whether the core has the verb `adjust`
    delay: int = 0  #: the error of an `adjust` belongs to the input of so many requests earlier
    formats: dict[str, Format] | None = None  #: None for float arithmetic

    def __post_init__(self) -> None:
        self._check_sizes()
        self._check_rule()
        self._check_loop()
        if self.formats is not None:
            self._check_formats(self.formats)
            self.arithmetic.check_fits_int64()

    @property
    def levels(self) -> tuple[int, ...]:
        return self.tiling.levels

    @property
    def inputs(self) -> int:
        return self.tiling.inputs

    @property
    def tilings(self) -> int:
        return self.tiling.tilings

    @cached_property
    def arithmetic(self) -> Arithmetic:
        assert self.formats is not None
        return Arithmetic(Rule(*(getattr(self, name) for name in Rule._fields)), self.formats)

    @property
    def averages(self) -> bool:
        return self.average_from is not None

    @property
    def memory(self) -> int:
        """How many earlier samples it remembers."""
        return max(self.depth - 1, self.delay)

    @property
    def is_plain(self) -> bool:
        """Whether it only learns targets, by a step that is the same for all active weights."""
        return not (self.classes or self.adjustable or self.leak or self.tiling.share_bits)

    @property
    def can_adjust(self) -> bool:
        return self.rule == "albus" and self.depth == 1 and not self.averages and not self.classes

    @property
    def ram_bits(self) -> int:
        """The most RAM that its core takes with the default lanes. Float counts as the default bits."""
        formats = self.formats or self.resolve_formats(DEFAULT_BITS)
        widths = {name: format.width for name, format in formats.items()}
        word = self.outputs * (widths["weight"] + widths.get("mean", 0)) + widths.get("count", 0)
        queue = QUEUE_DEPTH * (self.outputs * widths["target"] + _VERB_BITS) if self.streams_by_default else 0
        return max(self.tiling.rows, 2) * self.tilings * word + queue

    @property
    def streams_by_default(self) -> bool:
        """Whether its core takes a step every clock, unless it is given fewer lanes."""
        return self.is_plain and isinstance(self.tiling, Grids) and self.tilings <= MAX_STREAMED_TILINGS

    @property
    def highest_rate(self) -> float:
        return 2.0 if self.depth <= 2 else 1.0

    @property
    def counts_steps(self) -> bool:
        return self.averages or self.decay_steps is not None or self.depth_until is not None

    @property
    def needs_noise(self) -> bool:
        formats = self.formats or {}
        return any(formats[name].rounding == "stochastic" for name in formats.keys() & {"weight", "mean"})

    @property
    def halvings(self) -> tuple[int, ...]:
        """The steps n at which `1 + n / decay_steps` reaches each power of two."""
        if self.decay_steps is None:
            return ()
        steps = (self.decay_steps * ((2 << k) - 1) for k in range(MAX_HALVINGS))
        return tuple(step for step in steps if step <= MAX_STEP)

    @property
    def quantities(self) -> tuple[str, ...]:
        """The names that have a format in fixed point."""
        return ("weight", "target") + ("mean", "count") * self.averages + ("rate",) * self.tunable_rate

    def resolve_formats(
        self, bits: int, specs: FormatSpecs = None, point: Callable[[int], int] | None = None
    ) -> dict[str, Format]:
        """A user's `bits` and `formats`. `point(width)` gives a weight's fraction bits, if not the usual."""
        bits = check_integer("bits", bits, 2, 32)
        may_slow = self.tunable_rate or self.decay_steps is not None
        has_small_steps = may_slow or self.leak or self.rate / self.tiling.energy < _SMALL_GAIN
        rounding = "stochastic" if has_small_steps else "half_up"

        def weight(width: int | None) -> Format:
            width = width or bits
            return Format(width, point(width) if point else width - INTEGER_BITS, rounding=rounding)

        def target(width: int | None) -> Format:
            # A placed point makes weights finer than `bits` says; predictions then keep those bits.
            width = width or (max(bits, weights.fraction + INTEGER_BITS) if point else bits)
            return Format(width, width - INTEGER_BITS)

        def mean(width: int | None) -> Format:
            width = width or weights.width + MEAN_GUARD_BITS
            return Format(width, weights.fraction + width - weights.width)

        defaults = {
            "weight": weight,
            "target": target,
            "mean": mean,
            "count": lambda width: Format(width or COUNT_BITS, 0, signed=False),
            "rate": lambda width: Format(width or _RATE_BITS, (width or _RATE_BITS) - 1, signed=False),
        }
        weights = weight(None)
        defaults = {name: defaults[name] for name in self.quantities}
        weights = resolve_formats(specs, defaults)["weight"]  # the other defaults follow it
        return resolve_formats(specs, defaults)

    def _check_sizes(self) -> None:
        object.__setattr__(
            self, "outputs", check_integer("the number of outputs", self.outputs, 1, MAX_OUTPUTS)
        )
        if self.classes:
            self._integer("classes", 2, MAX_OUTPUTS)
            if self.outputs != self.classes and (self.outputs, self.classes) != (1, 2):
                raise InputError(f"{self.classes} classes need {self.classes} outputs, not {self.outputs}")
        if (weights := self.tiling.cells * self.outputs) > MAX_WEIGHTS:
            raise InputError(
                f"this CMAC has {weights:,} weights, over the limit of {MAX_WEIGHTS:,}; "
                "lower levels or hash_size"
            )

    def _check_rule(self) -> None:
        object.__setattr__(self, "rate", check_number("rate", self.rate))
        if not MIN_RATE <= self.rate < 2:
            raise InputError(f"rate must be at least 2**-16, and under 2 to converge, not {self.rate!r}")
        check_choice("rule", self.rule, ("albus", "rls"))
        check_choice("tunable_rate", self.tunable_rate, (False, True))
        check_choice("dependent", self.dependent, ("drop", "discard"))
        check_choice("division", self.division, ("shift", "exact"))
        self._integer("depth", 1, MAX_DEPTH)
        self._optional_integer("decay_steps", 1, MAX_STEP)
        self._optional_integer("depth_until", 0, MAX_STEP)
        self._optional_integer("average_from", 0, MAX_STEP)
        if self.rate > self.highest_rate:
            raise InputError(f"at a depth over 2 a rate over 1 can diverge, so rate cannot be {self.rate!r}")
        if self.depth_until is not None and self.depth == 1:
            raise InputError("depth_until switches to depth 1, so it needs a depth of 2 or more")
        if self.depth > 1 and (self.tiling.share_bits or self.leak or self.classes):
            raise InputError("a depth over 1 cannot go with interpolation, leak or classes")
        if self.classes and (self.averages or self.rule == "rls"):
            raise InputError("a classifier has no second layer, and no rule but 'albus'")
        if self.rule == "rls":
            self._check_least_squares()

    def _check_loop(self) -> None:
        """The options for learning in a control loop."""
        leak = check_number("leak", self.leak, 0, 0.5)
        if 0 < leak < 2.0**-FINE_BITS:
            raise InputError(f"leak must be 0, or at least 2**-{FINE_BITS}, not {leak!r}")
        object.__setattr__(self, "leak", leak and 2.0 ** round(math.log2(leak)))
        self._integer("delay", 0, MAX_REMEMBERED // self.inputs)
        check_choice("adjustable", self.adjustable, (False, True))
        object.__setattr__(self, "adjustable", self.adjustable or self.delay > 0)
        if self.adjustable and not self.can_adjust:
            raise InputError(CANNOT_ADJUST)

    def _check_least_squares(self) -> None:
        if self.depth > 1 or self.rate != 1 or self.tunable_rate or self.decay_steps is not None or self.leak:
            raise InputError("rule='rls' sets its own step, so it takes no rate, decay_steps, leak or depth")
        if self.tiling.cells > MAX_RLS_CELLS:
            raise InputError(
                f"rule='rls' takes at most {MAX_RLS_CELLS:,} cells, and this CMAC has {self.tiling.cells:,}"
            )

    def _check_formats(self, formats: dict[str, Format]) -> None:
        if self.rule == "rls" or self.division == "exact" or self.depth > 2:
            raise InputError("rule='rls', division='exact' and a depth over 2 are float only; pass bits=None")
        if set(formats) != set(self.quantities):
            raise InputError(f"this CMAC needs formats for exactly: {', '.join(self.quantities)}")
        for name, format in formats.items():
            signed = name not in ("count", "rate")
            if format.signed != signed or format.width < 1 + signed:
                raise InputError(f"{name} needs {'a signed format of 2 bits or more' if signed else 'UQm.n'}")
        if formats["target"].rounding == "stochastic":
            raise InputError("target cannot round stochastically: a recall must give the same answer twice")
        if self.classes and not 0 <= formats["target"].fraction < formats["target"].width:
            raise InputError("a classifier's scores aim at -1 and 1, so the target's format must reach them")
        if self.averages:
            _check_second_layer(formats["weight"], formats["mean"], formats["count"])
        if self.tunable_rate and not 1 <= round(self.rate / formats["rate"].step) <= formats["rate"].high:
            raise InputError(f"a rate of {self.rate:g} does not fit the format {formats['rate']}")

    def _integer(self, name: str, low: int, high: int) -> None:
        object.__setattr__(self, name, check_integer(name, getattr(self, name), low, high))

    def _optional_integer(self, name: str, low: int, high: int) -> None:
        if getattr(self, name) is not None:
            self._integer(name, low, high)


def _check_second_layer(weight: Format, mean: Format, count: Format) -> None:
    if mean.fraction < weight.fraction or mean.width - mean.fraction < weight.width - weight.fraction:
        raise InputError(f"mean ({mean.notation}) must hold every value of weight ({weight.notation})")
    if count.fraction or count.width > 32 or count.overflow != "saturate":
        raise InputError("count must be a saturating whole number of at most 32 bits")
