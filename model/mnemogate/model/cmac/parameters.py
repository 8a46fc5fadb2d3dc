"""An estimator's parameters, checked, and the configurations that they allow."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..errors import InputError, check_integer, check_number
from ..inputs import Names
from ..machine import Array
from ..parameters import draw_seed, is_auto, selects_float
from ..tilings import MAX_INPUTS, MAX_LEVELS, MAX_TILINGS, AnyTiling, Grids
from .config import COUNT_BITS, DEFAULT_BITS, MAX_STREAMED_TILINGS, MEAN_GUARD_BITS, QUEUE_DEPTH, CmacConfig

Bounds = tuple[tuple[float, float], ...]

MAX_CUTS = 8
#: The parameters that may be "auto", each with its range.
CHOOSABLE = {
    "tilings": (1, MAX_TILINGS),
    "levels": (1, MAX_LEVELS),
    "cuts": (0, MAX_CUTS),
    "degree": (0, 2),
    "intervals": (1, MAX_LEVELS),
    "interactions": (1, MAX_INPUTS),
    "smoothing": (0, np.inf),
    "rate": (-np.inf, np.inf),
    "passes": (0, 1_000_000),
}
_FOR_EACH_INPUT = "levels", "intervals"
_SEQUENCES = list, tuple, np.ndarray
_PASSED_ON = (
    *("rule", "tunable_rate", "decay_steps", "depth", "depth_until", "dependent", "average_from"),
    *("division", "leak", "adjustable", "delay"),
)
#: Any other value of one of these asks for grids.
_GRID_DEFAULTS = {"offsets": "asymmetric", "hash_size": "auto", "depth": 1, "average_from": None}
_MOST_GRID_INPUTS = 32

# Where hashing turns on by itself, in bits of RAM at the default formats. Levels that `fit` chooses stay
# within the block RAM of an ECP5 85F; levels that the user asks for get sixteen times as much.
_CHOSEN_RAM_BITS = 1 << 21
_GIVEN_RAM_BITS = 1 << 25


class Parameters:
    """For a table of known columns. `names` are the inputs', and `classes` is 0 for a regressor."""

    def __init__(self, values: Mapping[str, Any], names: Names, outputs: int, classes: int = 0) -> None:
        self._values = {**_GRID_DEFAULTS, "rule": "albus", "periodic": None, **values}
        self.inputs = check_integer("the number of inputs", len(names), 1, MAX_INPUTS)
        self.outputs, self.classes = outputs, classes
        self.seed = draw_seed(values["random_state"])
        self.periodic = _positions(self._values["periodic"], names)
        self.bounds = None if values["bounds"] is None else as_bounds("bounds", values["bounds"], self.inputs)
        limit = values["ram_bits"]
        self.ram_bits = None if limit is None else check_integer("ram_bits", limit, 1, 1 << 62)
        #: Those of `CHOOSABLE` that are not "auto".
        self.given: dict[str, Any] = {
            name: self._checked(name, values[name])
            for name in CHOOSABLE
            if not is_auto(values.get(name, "auto"))
        }
        #: The kinds of tiling that they leave open, of "grids", "splines" and "cuts".
        self.kinds = self._kinds()
        if self._values["rule"] == "rls":
            self.given = {"rate": 1.0, "passes": 1} | self.given
        #: A configuration of one cell for each tiling. Making it checks the rule and the formats.
        self.smallest = self.with_formats(
            self.config(self.grids(self.given.get("tilings", 1), (1,), ()), 1.0)
        )

    @property
    def adjusts(self) -> bool:
        return self.smallest.adjustable

    def config(self, tiling: AnyTiling, rate: float) -> CmacConfig:
        """A float configuration. `rate` serves if none is given."""
        options = {name: self._values[name] for name in _PASSED_ON if name in self._values}
        return CmacConfig(tiling, self.outputs, self.classes, rate=self.given.get("rate", rate), **options)

    def grids(self, tilings: int, levels: Sequence[int], periodic: Sequence[int] | None = None) -> Grids:
        """Hashed if they are too large. A periodic input gets whole tiles, so that it has no seam."""
        periodic = self.periodic if periodic is None else periodic
        counts = [count + -count % tilings * (d in periodic) for d, count in enumerate(levels)]
        size, offsets = self._values["hash_size"], self._values["offsets"]
        size = max(self._hash_limit(), tilings) if is_auto(size) else size
        grids = Grids(tuple(counts), tilings, offsets, size, tuple(periodic))
        return grids if grids.hashed else Grids(grids.levels, tilings, offsets, None, grids.periodic)

    def intervals(self, degree: int, spans: Sequence[int], levels: Sequence[int]) -> tuple[int, ...]:
        """Each input's spline intervals: those given, or those that fill `spans` knots of each colour."""
        colours, counts = degree + 1, []
        for d, count in enumerate(levels):
            wanted = spans[d] * colours - degree * (d not in self.periodic)
            if "tilings" in self.given:  # an interval is then as wide as a tile would be
                wanted = round(count / self.given["tilings"])
            wanted = max(
                min(self.given["intervals"][d] if "intervals" in self.given else wanted, count - 1), 1
            )
            counts.append(wanted + -wanted % colours * (d in self.periodic))
        return tuple(counts)

    @property
    def number_formats(self) -> tuple[int, Any] | None:
        """`bits` and `formats`, or None for float arithmetic."""
        bits, specs = self._values["bits"], self._values["formats"]
        return None if selects_float(bits, specs) else (bits, specs)

    def with_formats(self, config: CmacConfig) -> CmacConfig:
        if self.number_formats is None:
            return config
        return dataclasses.replace(config, formats=config.resolve_formats(*self.number_formats))

    def excess_bits(self, config: CmacConfig) -> int:
        """How far a float configuration would be over `ram_bits`, in the formats asked for."""
        return 0 if self.ram_bits is None else max(self.with_formats(config).ram_bits - self.ram_bits, 0)

    def too_large(self, config: CmacConfig) -> InputError:
        return InputError(
            f"ram_bits is {self.ram_bits:,}, but the smallest CMAC that the other parameters allow takes "
            f"{self.with_formats(config).ram_bits:,}"
        )

    def _checked(self, name: str, value: object) -> Any:
        low, high = CHOOSABLE[name]
        if name in ("smoothing", "rate"):
            return check_number(name, value, low, high)
        if name not in _FOR_EACH_INPUT:
            return check_integer(name, value, int(low), int(high))
        counts = tuple(value) if isinstance(value, _SEQUENCES) else (value,)
        if len(counts) not in (1, self.inputs):
            raise InputError(f"{name} has {len(counts)} counts for {self.inputs} inputs")
        return tuple(check_integer(name, each, int(low), int(high)) for each in counts) * (
            self.inputs // len(counts)
        )

    def _kinds(self) -> tuple[str, ...]:
        given, values = self.given, self._values
        for_grids = [name for name, default in _GRID_DEFAULTS.items() if values[name] != default]
        for_splines = [name for name in ("degree", "intervals", "interactions") if given.get(name)]
        if given.get("cuts"):
            if clash := for_splines + ["periodic"] * bool(self.periodic) + _only_grids(for_grids):
                raise InputError(f"{clash[0]} cannot go with cuts")
            return ("cuts",)
        if given.get("passes") == 0:
            raise InputError("passes must be at least 1, unless cuts is given")
        if for_splines:
            if given.get("degree") == 0:
                raise InputError(f"{for_splines[0]} needs a degree of 1 or 2")
            if clash := _only_grids(for_grids):
                raise InputError(f"{clash[0]} cannot go with interpolation")
            if "tilings" in given and ("levels" not in given or "intervals" in given):
                raise InputError(
                    "with interpolation, tilings follows from the degree; give intervals instead"
                )
            return ("splines",)
        if self.classes:
            return ("grids",) if "levels" in given or "cuts" in given else ("cuts",)
        suits_grids = self.inputs <= _MOST_GRID_INPUTS and given.get("tilings", 1) <= MAX_STREAMED_TILINGS
        sized = given.keys() & {"tilings", "passes"}
        if for_grids or values["rule"] != "albus" or "levels" in given or (sized and suits_grids):
            return ("grids",)
        ruled_out = {"splines": "degree" in given or sized, "cuts": "cuts" in given or self.periodic}
        return tuple(kind for kind in ("grids", "splines", "cuts") if not ruled_out.get(kind))

    def _hash_limit(self) -> int:
        """The most cells, as a power of two."""
        cell_bits = self.outputs * DEFAULT_BITS
        if self._values["average_from"] is not None:
            cell_bits += self.outputs * (DEFAULT_BITS + MEAN_GUARD_BITS) + COUNT_BITS
        bits = _GIVEN_RAM_BITS if "levels" in self.given else _CHOSEN_RAM_BITS
        if self.ram_bits is not None and not self.given.keys() >= {"tilings", "levels"}:
            bits = min(self.ram_bits - QUEUE_DEPTH * (cell_bits + 1), _GIVEN_RAM_BITS)
        return 1 << (max(bits // cell_bits, 1).bit_length() - 1)


def as_bounds(name: str, given: object, columns: int | None = None) -> Bounds:
    """One (low, high) pair for all the columns, or one each."""
    try:
        pairs: Array = np.array(given, np.float64, ndmin=2)
    except TypeError, ValueError:
        pairs = np.empty(0)
    if pairs.ndim != 2 or pairs.shape[1] != 2:
        raise InputError(f"{name} must be a (low, high) pair, or one for each column, not {given!r}")
    if columns is not None and len(pairs) not in (1, columns):
        raise InputError(f"{name} has {len(pairs)} pairs for {columns} columns")
    for low, high in pairs.tolist():
        if not (1e-290 < high - low < 1e290 or (low == high and name == "bounds")):
            raise InputError(f"{name} must be finite (low, high) pairs, rising, not {(low, high)}")
    return tuple((low, high) for low, high in pairs.tolist() * ((columns or len(pairs)) // len(pairs)))


def stated_inputs(values: Mapping[str, object]) -> int:
    """The number of inputs that `bounds` or, beside a lone pair, `levels` implies."""
    inputs, levels = len(as_bounds("bounds", values["bounds"])), values["levels"]
    return len(levels) if inputs == 1 and isinstance(levels, _SEQUENCES) else inputs


def _only_grids(names: list[str]) -> list[str]:
    return [name for name in names if name in ("offsets", "hash_size")]


def _positions(periodic: object, names: Names) -> tuple[int, ...]:
    given = () if periodic is None else periodic if isinstance(periodic, _SEQUENCES) else (periodic,)
    for each in given:
        if isinstance(each, str) and each not in names:
            raise InputError(
                f"periodic names {each!r}, which is not among the inputs: {', '.join(names[:8])}"
            )
    positions = (names.index(each) if isinstance(each, str) else each for each in given)
    return tuple(sorted({check_integer("an input in periodic", d, 0, len(names) - 1) for d in positions}))
