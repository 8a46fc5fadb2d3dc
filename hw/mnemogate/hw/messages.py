"""Requests and responses as beats, whole arrays at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mnemogate.model.errors import InputError
from mnemogate.model.jit import kernel
from mnemogate.model.machine import Array, Arrays

from .protocol import Direction, Field, Outcome, Verb, placed

WORD_BITS = 32


@dataclass(frozen=True)
class Beats:
    """What crosses a stream: a row of 32-bit words a beat, lowest first, and each beat's `last`."""

    data: Array
    last: Array

    @classmethod
    def of_messages(cls, messages: Array, beat_bits: int) -> Beats:
        """From rows of words, each a whole message of the same number of beats."""
        words = beat_bits // WORD_BITS
        last = np.zeros((len(messages), messages.shape[1] // words), dtype=bool)
        last[:, -1] = True
        return cls(messages.reshape(-1, words), last.ravel())

    @classmethod
    def of_integers(cls, integers: Sequence[int], beat_bits: int) -> Beats:
        """The inverse of `integers`."""
        size = beat_bits // 8 + 4
        raw = b"".join(integer.to_bytes(size, "little") for integer in integers)
        words = np.frombuffer(raw, dtype="<u4").reshape(-1, size // 4)
        return cls(words[:, :-1].copy(), words[:, -1] != 0)

    @classmethod
    def join(cls, parts: Sequence[Beats]) -> Beats:
        return cls(
            np.concatenate([part.data for part in parts]), np.concatenate([part.last for part in parts])
        )

    def __len__(self) -> int:
        return len(self.last)

    def __getitem__(self, index: slice | Array) -> Beats:
        return Beats(self.data[index], self.last[index])

    @property
    def bits(self) -> int:
        return self.data.shape[1] * WORD_BITS

    @property
    def messages(self) -> int:
        return int(np.count_nonzero(self.last))

    def boundaries(self) -> Array:
        """Where each message starts, and where the final one ends."""
        return np.concatenate([[0], np.flatnonzero(self.last) + 1])

    def message(self, index: int) -> Beats:
        start, end = self.boundaries()[index : index + 2]
        return self[start:end]

    def integers(self) -> list[int]:
        """Each beat as one number, with `last` just above the data."""
        rows = np.column_stack([self.data, self.last]).astype("<u4")
        return [int.from_bytes(row.tobytes(), "little") for row in rows]


def pack(direction: Direction, verb: Verb, values: Sequence[Any] = (), count: int = 1) -> Array:
    """A row of words for each message. `count` matters only for a verb with no fields."""
    count = len(values[0]) if len(values) else count
    messages = np.zeros((count, direction.beats(verb) * direction.beat_bits // WORD_BITS), dtype=np.uint32)
    messages[:, 0] = verb
    for (field, offset), column in zip(placed(direction.fields[verb]), values, strict=True):
        elements = np.require(np.reshape(column, (count, field.elements)), np.int64, ["C", "W"])
        put_bits(messages, offset, field.bits, elements)
    return messages


def unpack(direction: Direction, verb: Verb, messages: Array) -> Arrays:
    """The fields of rows of words."""
    columns = []
    messages = np.require(messages, np.uint32, ["C", "W"])
    for field, offset in placed(direction.fields[verb]):
        elements = np.empty((len(messages), field.elements), dtype=np.int64)
        get_bits(messages, offset, field.bits, field.signed, elements)
        columns.append(elements[:, 0] if field.count is None else elements)
    return tuple(columns)


def check_range(field: Field, column: Any) -> None:
    """Packing would cut an oversized value short, and the core would never know."""
    elements = np.reshape(column, (-1, field.elements))
    if elements.size == 0 or (elements.min() >= field.low and elements.max() <= min(field.highs)):
        return
    for row, element in np.argwhere((elements < field.low) | (elements > field.highs))[:1]:
        raise InputError(
            f"{field.name} must be from {field.low} to {field.highs[element]}, not {elements[row, element]}"
        )


def describe(direction: Direction, message: Beats, *, is_response: bool) -> str:
    """One message in words, for error reports."""
    header = int(message.data[0, 0]) & 0xFF
    outcome = header >> 4 if is_response else 0
    if 0 < outcome < len(Outcome):
        return f"refusal ({Outcome(outcome).name.lower().replace('_', ' ')})"
    if header not in direction.fields or len(message) != direction.beats(Verb(header)):
        return f"header 0x{header:02x} in {len(message)} beat(s)"
    verb = Verb(header)
    columns = unpack(direction, verb, message.data.reshape(1, -1))
    fields = (
        f"{field.name}={column[0].tolist()}"
        for field, column in zip(direction.fields[verb], columns, strict=True)
    )
    return f"{verb.name.lower()}({', '.join(fields)})"


@kernel
def put_bits(messages: Array, offset: int, bits: int, elements: Array) -> None:
    mask = (1 << bits) - 1
    for row in range(elements.shape[0]):
        for element in range(elements.shape[1]):
            position = offset + element * bits
            value = elements[row, element] & mask
            word, shift = position >> 5, position & 31
            messages[row, word] |= (value << shift) & 0xFFFFFFFF
            value >>= 32 - shift
            while value:
                word += 1
                messages[row, word] |= value & 0xFFFFFFFF
                value >>= 32


@kernel
def get_bits(messages: Array, offset: int, bits: int, signed: bool, elements: Array) -> None:
    mask = (1 << bits) - 1
    sign = 1 << (bits - 1) if signed else 0
    for row in range(elements.shape[0]):
        for element in range(elements.shape[1]):
            position = offset + element * bits
            word, shift = position >> 5, position & 31
            value = np.int64(messages[row, word]) >> shift
            for have in range(32 - shift, bits, 32):
                word += 1
                value |= np.int64(messages[row, word]) << have
            elements[row, element] = ((value & mask) ^ sign) - sign
