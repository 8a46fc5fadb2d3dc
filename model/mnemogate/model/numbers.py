"""Fixed-point formats.

`Qm.n` is a two's complement number of `m + n` bits, `n` of them after the point; the sign is one of the
`m`. `UQm.n` is unsigned. A *code* is the stored integer, and its *value* is `code * 2**-n`.
"""

import dataclasses
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import casts
from .arguments import FormatSpecs
from .errors import InputError, check_choice, check_integer

MAX_WIDTH = 62  # kernels compute in int64, and rounding needs a bit of headroom
_Q_NOTATION = re.compile(r"(U?)Q(-?\d{1,3})\.(-?\d{1,3})", re.IGNORECASE)


@dataclass(frozen=True)
class Format:
    """A fixed-point format, with the rounding and overflow that casts into it use."""

    width: int
    fraction: int = 0
    signed: bool = True
    rounding: str = "half_up"
    overflow: str = "saturate"

    def __post_init__(self) -> None:
        object.__setattr__(self, "width", check_integer("a format's width", self.width, 1, MAX_WIDTH))
        object.__setattr__(self, "fraction", check_integer("a format's fraction", self.fraction, -256, 256))
        check_choice("signed", self.signed, (True, False))
        check_choice("rounding", self.rounding, casts.ROUNDINGS)
        check_choice("overflow", self.overflow, casts.OVERFLOWS)

    @property
    def low(self) -> int:
        """The smallest code."""
        return -(1 << (self.width - 1)) if self.signed else 0

    @property
    def high(self) -> int:
        """The largest code."""
        return self.low + (1 << self.width) - 1

    @property
    def step(self) -> float:
        return 2.0**-self.fraction

    @property
    def rounding_mode(self) -> int:
        return casts.ROUNDINGS.index(self.rounding)

    @property
    def overflow_mode(self) -> int:
        return casts.OVERFLOWS.index(self.overflow)

    @property
    def notation(self) -> str:
        return f"{'Q' if self.signed else 'UQ'}{self.width - self.fraction}.{self.fraction}"

    @property
    def spec(self) -> str:
        """The text that `formats={...}` reads back as this format."""
        return f"{self.notation} {self.rounding} {self.overflow}"

    def __str__(self) -> str:
        return (
            f"{self.notation} ({self.width} bits, {self.low * self.step:.6g} to {self.high * self.step:.6g}, "
            f"step {self.step:.6g}; {self.rounding}, {self.overflow})"
        )

    def cast(self, codes: ArrayLike, fraction: int, draws: ArrayLike | None = None) -> NDArray[np.int64]:
        """Codes with `fraction` bits after the point, narrowed to this format."""
        wide = np.asarray(codes, dtype=np.int64)
        shift = fraction - self.fraction
        if self.rounding == "stochastic" and shift > 0 and draws is None:
            raise InputError("stochastic rounding needs random draws")
        magnitude = max(int(wide.max(initial=0)), -int(wide.min(initial=0)))
        if shift > MAX_WIDTH or magnitude << max(-shift, 0) > 1 << MAX_WIDTH:
            raise InputError(f"this cast to {self.notation} needs more than 64 bits")
        rounded = casts.round_shift(
            wide, shift, self.rounding_mode, np.asarray(0 if draws is None else draws)
        )
        if self.overflow == "wrap":
            return casts.wrap(rounded, self.low, self.high)
        return np.clip(rounded, self.low, self.high)

    def encode(self, values: ArrayLike) -> NDArray[np.int64]:
        """The nearest codes. This is the host's conversion, so it always saturates."""
        scaled = np.asarray(values, dtype=np.float64) / self.step
        if np.isnan(scaled).any():
            raise InputError("NaN has no fixed-point code")
        nearest = np.floor(np.clip(scaled, self.low, self.high) + 0.5).astype(np.int64)
        return np.clip(nearest, self.low, self.high)  # above 53 bits, the float bounds were rounded

    def decode(self, codes: ArrayLike) -> NDArray[np.float64]:
        return np.asarray(codes, dtype=np.float64) * self.step


FormatSpec = Format | int | str
DefaultFormat = Callable[[int | None], Format]


def resolve_formats(specs: FormatSpecs, defaults: Mapping[str, DefaultFormat]) -> dict[str, Format]:
    """Apply a user's `formats={...}` to a memory's quantities.

    `defaults[name](width)` gives the quantity's format at that width, with the point where the memory
    wants it, or at its usual width for None. A spec is a `Format`, a width, or words such as
    "Q2.14", "12 half_even" or "wrap"; what it leaves out keeps its default.
    """
    specs = {} if specs is None else specs
    if not isinstance(specs, Mapping):
        raise InputError(f"formats must map quantities ({', '.join(defaults)}) to formats, not {specs!r}")
    for name in specs:
        check_choice("a quantity in formats", name, defaults)
    return {name: _resolve(name, specs.get(name, ""), default) for name, default in defaults.items()}


def _resolve(name: str, spec: FormatSpec, default: DefaultFormat) -> Format:
    if isinstance(spec, Format):
        return spec
    width = None
    changes: dict[str, Any] = {}
    for word in str(spec).replace(",", " ").split():
        if match := _Q_NOTATION.fullmatch(word):
            changes |= {
                "width": int(match[2]) + int(match[3]),
                "fraction": int(match[3]),
                "signed": not match[1],
            }
        elif re.fullmatch("[0-9]{1,9}", word):
            width = check_integer(f"the width of {name}", int(word), 1, MAX_WIDTH)
        elif word in casts.ROUNDINGS + casts.OVERFLOWS:
            changes["rounding" if word in casts.ROUNDINGS else "overflow"] = word
        else:
            raise InputError(
                f"format of {name}: {word!r} is not a width, Qm.n, UQm.n or one of "
                + ", ".join(casts.ROUNDINGS + casts.OVERFLOWS)
            )
    return dataclasses.replace(default(width), **changes)
