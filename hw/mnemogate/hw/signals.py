"""A model's named inputs and outputs, as its core, its C driver and its datasheet see them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from typing import Self

import msgspec
import numpy as np

from mnemogate.model.errors import InputError
from mnemogate.model.inputs import (
    UNKNOWN,
    Binned,
    Bipolar,
    Categories,
    Cells,
    Column,
    Columns,
    Scaled,
    Scaling,
    Stage,
    Uniform,
)
from mnemogate.model.machine import Array
from mnemogate.model.numbers import Format

from .identifiers import identifiers
from .inputs.converter import is_affordable
from .inputs.staircase import Staircase
from .protocol import WORK_VERBS, Command, Field, RawInput, Verb

_FEWEST_CODE_BITS = 8
_CODE_BITS_STEP = 4  # converters have 8, 12, 16 bits and so on, whatever part of their range the data used
_MOST_LISTED = 1 << 16  # steps or codes, since each is listed
_PORT_WORDS = ("valid", "ready", "verb")


@dataclass(frozen=True)
class Named:
    """One column, with a name that is safe in Verilog and C, and the element of a field that carries it."""

    name: str
    column: Column
    field: Field

    @property
    def step(self) -> float:
        """Of a scaled column: what one code is worth after scaling."""
        return 2.0 ** -(self.field.fraction or 0)

    @cached_property
    def raw(self) -> RawInput:
        """A whole-number column goes in as it is, unless converting it would cost too much logic."""
        level = RawInput(replace(self.field, name=self.name, meaning=f"{self.column.name}, as a level"))
        if self.column.whole is None or self.column.words:
            return level
        seen = Field.ranged(self.name, *self.column.whole)
        bits = max(-(-seen.bits // _CODE_BITS_STEP) * _CODE_BITS_STEP, _FEWEST_CODE_BITS)
        code = Field(self.name, bits, seen.signed, meaning=f"{self.column.name}, as it is")
        nameless = msgspec.structs.replace(self.column, name="", whole=(0, 0))
        stairs = _staircase(nameless, replace(self.field, name="", meaning=""), code.span)
        # A signal always has a value, so there is a flag only where a blank asks the memory for one.
        is_asked_for = isinstance(self.column, Uniform | Binned) and self.column.blank == UNKNOWN
        return RawInput(code, stairs, UNKNOWN if is_asked_for else None) if stairs else level

    def numbers(self) -> dict[str, object]:
        """How a value becomes a code, as docs/integration.md describes it."""
        column, field = self.column, self.field
        facts = {"column": column.name, "name": self.name, "codes": [field.low, field.highs[0]]}
        if isinstance(column, Scaled):
            return {
                **facts,
                "kind": "scaled",
                "offset": column.offset,
                "scale": column.scale,
                "step": self.step,
            }
        if isinstance(column, Bipolar):
            ends = {"low": column.low, "high": column.high, "labels": list(column.labels)}
            return {**facts, "kind": "sign" if column.is_sign else "bipolar", **ends, "step": self.step}
        if isinstance(column, Categories):
            return {**facts, "kind": "categories", "labels": list(column.labels), "blank": column.blank}
        assert isinstance(column, Uniform | Binned)
        limits = {key: getattr(column, key) for key in ("low", "high", "blank", "missing", "far_is_blank")}
        limits["levels"] = column.value_levels
        if isinstance(column, Binned):
            return {**facts, "kind": "binned", "edges": list(column.edges), **limits}
        return {
            **facts,
            "kind": "periodic" if column.periodic else "uniform",
            "scale": column.scale,
            **limits,
        }


@dataclass(frozen=True)
class Signals:
    """The elements of a recall's first field, and those of its answer's."""

    inputs: tuple[Named, ...]
    outputs: tuple[Named, ...]

    @classmethod
    def of(cls, columns: tuple[Columns, Columns] | None, commands: Mapping[Verb, Command]) -> Self | None:
        """None for a memory whose fields hold its own values, and not its columns' levels or codes."""
        if columns is None:
            return None
        (inputs, outputs), recall = columns, commands[Verb.RECALL]
        if not (_carries(recall.request[0], inputs) and _carries(recall.response[0], outputs)):
            return None
        work = [commands[verb] for verb in WORK_VERBS if verb in commands]
        others = [field.name for each in work for field in each.request[1:] + each.response[1:]]
        # A restorer's outputs are its inputs, and keep their names.
        texts = inputs.names if outputs is inputs else inputs.names + outputs.names
        names = identifiers(texts, "x", {*_PORT_WORDS, *others})
        return cls(
            _named(names[: len(inputs)], inputs, recall.request[0]),
            _named(names[-len(outputs) :], outputs, recall.response[0]),
        )

    @cached_property
    def raw_inputs(self) -> tuple[RawInput, ...]:
        """Empty if the levels are the users' own codes already."""
        return tuple(each.raw for each in self.inputs) if any(map(_needs_converting, self.inputs)) else ()

    def numbers(self) -> dict[str, list[dict[str, object]]]:
        """Every column's scaling as plain numbers. `raw` is the range of its code in a raw request."""
        return {
            "inputs": [
                each.numbers()
                | {"raw": list(each.raw.field.span) if self.raw_inputs and each.raw.stairs else None}
                for each in self.inputs
            ],
            "outputs": [each.numbers() for each in self.outputs],
        }


def _carries(field: Field, columns: Columns) -> bool:
    return field.elements == len(columns) and (field.fraction is None) == isinstance(columns, Stage)


def _named(names: list[str], columns: Columns, field: Field) -> tuple[Named, ...]:
    elements = (replace(field, count=None, maximum=high) for high in field.highs)
    return tuple(map(Named, names, columns.columns, map(_narrowed, elements), strict=True))


def _narrowed(field: Field) -> Field:
    """An array's elements all have the bits of its widest. Alone, each needs only its own."""
    own_bits = Field.ranged("", field.low, field.highs[0]).bits
    return replace(field, bits=own_bits) if field.fraction is None else field


def _needs_converting(signal: Named) -> bool:
    """Not if every code that the field holds is its own level, as a restorer's unit numbers are."""
    raw, field = signal.raw, signal.field
    if raw.stairs is None:
        return False
    low, high = field.span if raw.blank is None else (0, field.highs[0])
    if not raw.stairs.low <= low <= high <= raw.stairs.high or high - low >= len(raw.stairs.levels):
        return True
    return bool((raw.stairs(codes := np.arange(low, high + 1)) != codes).any())


@lru_cache(maxsize=4096)
def _staircase(column: Column, field: Field, span: tuple[int, int]) -> Staircase | None:
    """What the model itself makes of every code in `span`, if a core can do the same."""
    has_many_codes = span[1] - span[0] >= _MOST_LISTED
    if has_many_codes and (field.highs[0] - field.low >= _MOST_LISTED or getattr(column, "periodic", False)):
        return None
    try:
        stairs = Staircase.of(partial(_encode, column, field), _probes(column, span))
    except InputError:  # the model refuses some codes
        return None
    return stairs if is_affordable(stairs) else None


def _encode(column: Column, field: Field, codes: Array) -> Array:
    values = codes[:, None].astype(np.float64)
    if isinstance(column, Scaled):
        return Format(field.bits, field.fraction or 0, field.signed).encode(Scaling((column,)).apply(values))[
            :, 0
        ]
    assert isinstance(column, Uniform | Binned | Categories)
    return Stage((column,)).encode(Cells(values, ((),)))[:, 0]


def _probes(column: Column, span: tuple[int, int]) -> Array:
    """Codes on both sides of every place where the level may turn back: at a blank, or at a wrap."""
    if not isinstance(column, Uniform | Binned):
        return np.array(span)
    if isinstance(column, Uniform) and column.periodic:
        return np.arange(span[0], span[1] + 1)
    turns = np.clip([column.low, column.high, column.missing or 0], *span).astype(np.int64)
    return np.clip([*span, *turns - 1, *turns, *turns + 1], *span)
