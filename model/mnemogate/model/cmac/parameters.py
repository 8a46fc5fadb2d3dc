"""From an estimator's parameters, some of them "auto", to configurations."""

import dataclasses
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from ..errors import InputError, check_integer
from .config import COUNT_BITS, DEFAULT_BITS, MEAN_GUARD_BITS, CmacConfig
from .kernels import NOISE_BITS

CHOOSABLE = ("tilings", "levels", "rate", "passes")
MAX_PASSES = 1_000_000

# Where hashing turns on by itself, in bits of RAM at the default formats. Levels that `fit` chooses stay
# within the block RAM of an ECP5 85F; levels that the user asks for get sixteen times as much.
_CHOSEN_RAM_BITS = 1 << 21
_GIVEN_RAM_BITS = 1 << 25
_PASSED_ON = (
    *("offsets", "rule", "tunable_rate", "decay_steps", "depth", "depth_until", "dependent"),
    *("average_from", "division"),
)


def is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"


class Parameters:
    """An estimator's parameters, for a known number of inputs and outputs. Making one checks them all."""

    def __init__(self, values: dict[str, Any], inputs: int, outputs: int) -> None:
        self._values, self._inputs, self._outputs = values, inputs, outputs
        #: Those of `CHOOSABLE` that are not "auto".
        self.given = {name: values[name] for name in CHOOSABLE if not is_auto(values[name])}
        if "levels" in self.given:
            self.given["levels"] = _one_each(self.given["levels"], inputs)
        if "passes" in self.given:
            self.given["passes"] = check_integer("passes", self.given["passes"], 1, MAX_PASSES)
        if values["rule"] == "rls":
            self.given = {"rate": 1.0, "passes": 1} | self.given
        tilings = self.given.get("tilings", 1)
        self.with_formats(self.build(tilings, (1,) * inputs, self.given.get("rate", 1.0)))

    def build(self, tilings: int, levels: tuple[int, ...], rate: float) -> CmacConfig:
        """A float configuration."""
        values = self._values
        hash_size = self._hash_limit() if is_auto(values["hash_size"]) else values["hash_size"]
        options = {name: values[name] for name in _PASSED_ON}
        config = CmacConfig(levels, self._outputs, tilings, hash_size=hash_size, rate=rate, **options)
        return config if config.tiling.hashed else dataclasses.replace(config, hash_size=None)

    def without_data(self) -> CmacConfig:
        """The float configuration where there is no table to choose by."""
        tilings = check_integer("tilings", self.given.get("tilings", 8), 1, 1 << 30)
        span = 4 if self._inputs <= 4 else 1
        levels = self.given.get("levels", (span * tilings + 1,) * self._inputs)
        return self.build(tilings, levels, self.given.get("rate", 1.0))

    def with_formats(self, config: CmacConfig) -> CmacConfig:
        bits, specs = self._values["bits"], self._values["formats"]
        if bits is None:
            if specs:
                raise InputError("bits=None selects float arithmetic, which has no formats")
            return config
        return dataclasses.replace(config, formats=config.resolve_formats(bits, specs))

    def _hash_limit(self) -> int:
        cell_bits = self._outputs * DEFAULT_BITS
        if self._values["average_from"] is not None:
            cell_bits += self._outputs * (DEFAULT_BITS + MEAN_GUARD_BITS) + COUNT_BITS
        cells = (_GIVEN_RAM_BITS if "levels" in self.given else _CHOSEN_RAM_BITS) // cell_bits
        return 1 << (cells.bit_length() - 1)


def draw_seed(random_state: Any) -> int:
    """A number that can also start the core's noise register."""
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(1, 1 << NOISE_BITS))
    try:
        return int(check_random_state(random_state).randint(1, 1 << NOISE_BITS, dtype=np.int64))
    except ValueError as error:
        raise InputError(f"random_state: {error}") from error


def _one_each(levels: Any, inputs: int) -> tuple[int, ...]:
    counts = tuple(levels) if isinstance(levels, list | tuple | np.ndarray) else (levels,)
    if len(counts) not in (1, inputs):
        raise InputError(f"levels has {len(counts)} counts for {inputs} inputs")
    return counts * (inputs // len(counts))
