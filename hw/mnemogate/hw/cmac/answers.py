"""How sums and stored words become responses."""

from collections.abc import Sequence
from typing import Any

from amaranth import Array, Cat, Value

from mnemogate.model.numbers import Format

from ..casts import limited, rounded
from .geometry import Geometry


def predictions(geometry: Geometry, sums: Sequence[Any], source: Format) -> Value:
    """Sums of numbers in the format `source`, cast to the target's."""
    target = geometry.config.arithmetic.target
    shift = source.fraction - target.fraction
    return Cat(limited(rounded(summed, shift, target), target)[: target.width] for summed in sums)


def addressed(geometry: Geometry, operation: Any, words: Sequence[Any]) -> Value:
    """Of one word from each bank, the one that a read asks for."""
    bank = operation.body.read.address[: geometry.bank_bits]
    return Array(map(Value.cast, words))[bank].as_value() if len(bank) else Value.cast(words[0])


def is_addressed(geometry: Geometry, operation: Any, bank: int) -> Value:
    """Whether a store reaches this bank."""
    return operation.sweeps | (operation.body.write.address[: geometry.bank_bits] == bank)
