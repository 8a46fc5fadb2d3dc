"""The word layout: how requests and responses sit in bits. See docs/protocol.md.

A message is a bit string, least significant bit first: a header byte, then its fields with no gaps. It
travels as one or more beats, and `last` marks the final one.
"""

import copy
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property

from mnemogate.model.numbers import Format

from .inputs.staircase import Staircase

HEADER_BITS = 8  # a request's is its verb; a response's is the verb's low half, then the outcome
VERB_BITS = 4  # a request's next bit marks raw inputs
MIN_BEAT_BITS = 32
_WIDEST_RAW_BEAT = 128  # wider beats would cost more registers than the input stage itself


class Verb(IntEnum):
    IDENTIFY = 0
    LEARN = 1
    RECALL = 2
    READ = 3
    WRITE = 4
    CLEAR = 5
    CONFIGURE = 6
    STATUS = 7
    ADJUST = 8
    STAMP = 15
    # These take whole-number inputs as they are, and are answered as their plain verbs.
    LEARN_RAW = 17
    RECALL_RAW = 18
    ADJUST_RAW = 24

    @property
    def word(self) -> str:
        """Its name in fields, functions and reports."""
        return self.name.lower()

    @property
    def plain(self) -> Verb:
        return Verb(self % (1 << VERB_BITS))

    @property
    def raw(self) -> Verb:
        return Verb(self | 1 << VERB_BITS)


#: The verbs that do a memory's own work. The others manage it.
WORK_VERBS = (Verb.LEARN, Verb.ADJUST, Verb.RECALL)
#: The verbs that the shell answers, and that no engine sees.
SHELL_VERBS = (Verb.IDENTIFY, Verb.STAMP)


class Outcome(IntEnum):
    """Anything but OK comes in a one-beat response with no fields, and the request changed nothing."""

    OK = 0
    UNKNOWN_VERB = 1
    WRONG_LENGTH = 2
    OUT_OF_RANGE = 3


@dataclass(frozen=True)
class Field:
    """`count` integers of `bits` bits each (at most 63), or a single one for None.

    In a request, `minimum` and `maximum` (one for all elements, or one each) narrow what the core accepts.
    """

    name: str
    bits: int
    signed: bool = False
    count: int | None = None
    minimum: int | None = None
    maximum: int | tuple[int, ...] | None = None
    meaning: str = ""
    fraction: int | None = None  #: the bits after the point, if it holds fixed-point numbers
    choices: tuple[str, ...] = ()  #: a name for each value, from 0, which the C driver defines

    @classmethod
    def index(
        cls, name: str, size: int | tuple[int, ...], count: int | None = None, meaning: str = ""
    ) -> Field:
        """Integers from 0 to `size - 1`. A tuple gives each element its own size."""
        if isinstance(size, tuple):
            bits = max(1, (max(size) - 1).bit_length())
            return cls(name, bits, count=len(size), maximum=tuple(each - 1 for each in size), meaning=meaning)
        return cls(name, max(1, (size - 1).bit_length()), count=count, maximum=size - 1, meaning=meaning)

    @classmethod
    def choice(cls, name: str, choices: Sequence[str]) -> Field:
        meaning = ", ".join(f"{value} {choice}" for value, choice in enumerate(choices))
        return replace(cls.index(name, len(choices), meaning=meaning), choices=tuple(choices))

    @classmethod
    def number(cls, name: str, format: Format, count: int | None = None, meaning: str = "") -> Field:
        meaning = f"{meaning} {format.notation}".strip()
        return cls(name, format.width, format.signed, count, meaning=meaning, fraction=format.fraction)

    @classmethod
    def ranged(cls, name: str, low: int, high: int, count: int | None = None, meaning: str = "") -> Field:
        """Integers from `low` to `high`, in as few bits as they need."""
        bits = max(high.bit_length(), (~low).bit_length() * (low < 0)) + (low < 0)
        return cls(name, max(bits, 1), low < 0, count, low, high, meaning)

    @property
    def elements(self) -> int:
        return 1 if self.count is None else self.count

    @property
    def total_bits(self) -> int:
        return self.bits * self.elements

    @property
    def span(self) -> tuple[int, int]:
        """The smallest and largest integer that the bits can hold."""
        low = -(1 << (self.bits - 1)) if self.signed else 0
        return low, low + (1 << self.bits) - 1

    @property
    def low(self) -> int:
        return self.span[0] if self.minimum is None else self.minimum

    @property
    def highs(self) -> tuple[int, ...]:
        if isinstance(self.maximum, tuple):
            return self.maximum
        return (self.span[1] if self.maximum is None else self.maximum,) * self.elements


Fields = tuple[Field, ...]


@dataclass(frozen=True)
class Command:
    request: Fields = ()
    response: Fields = ()


@dataclass(frozen=True)
class RawInput:
    """One input of a raw request: a code that `stairs` turns into a level or, without them, the level itself.

    If the input may be `blank`, which is that level, a flag follows the code.
    """

    field: Field
    stairs: Staircase | None = None
    blank: int | None = None

    @property
    def fields(self) -> Fields:
        flag = Field(f"{self.field.name}_is_blank", 1, meaning="1 if there is no value")
        return (self.field,) if self.blank is None else (self.field, flag)

    @property
    def bits(self) -> int:
        return self.field.bits + (self.blank is not None)


IDENTIFY = Command(
    response=(Field("fingerprint", 56, meaning="digest of the configuration and this layout"),)
)

STAMP_BITS = 24
#: Stamps that no model has. As a request, `NO_STAMP` only reads. As an answer, it says that synthesis lost
#: the RAMs' contents. A host sets `LOADING` while it writes another model's state.
NO_STAMP, LOADING = 0, 1
STAMP = Command(
    (Field("stamp", STAMP_BITS, meaning="the new stamp, or 0 to leave it"),),
    (Field("stamp", STAMP_BITS, meaning="which model the state came from, before this request"),),
)


def placed(fields: Fields) -> Iterator[tuple[Field, int]]:
    """Each field with the position of its lowest bit in the message."""
    offset = HEADER_BITS
    for field in fields:
        yield field, offset
        offset += field.total_bits


def message_bits(fields: Fields) -> int:
    return HEADER_BITS + sum(field.total_bits for field in fields)


@dataclass(frozen=True)
class Direction:
    """The messages of one stream."""

    fields: Mapping[Verb, Fields]
    widest_beat: int
    narrowest_beat: int = MIN_BEAT_BITS

    @cached_property
    def beat_bits(self) -> int:
        """A power of two, as DMA engines want, that carries a learn or a recall in one beat if it may."""
        plain = max(message_bits(self.fields.get(verb, ())) for verb in WORK_VERBS)
        raw = max(message_bits(self.fields.get(verb.raw, ())) for verb in WORK_VERBS)
        longest = max(plain, min(raw, _WIDEST_RAW_BEAT), self.narrowest_beat)
        return min(self.widest_beat, 1 << (longest - 1).bit_length())

    def bits(self, verb: Verb) -> int:
        return message_bits(self.fields[verb])

    def beats(self, verb: Verb) -> int:
        return -(-self.bits(verb) // self.beat_bits)

    @property
    def most_bits(self) -> int:
        return max(map(self.bits, self.fields))

    @property
    def most_beats(self) -> int:
        return max(map(self.beats, self.fields))


class Protocol:
    """A core's commands, with `identify` added.

    `inputs` stand for the levels in a recall's first field. With them, every work verb that starts with
    those levels has a raw form among the `requests`.
    """

    def __init__(
        self, commands: Mapping[Verb, Command], widest_beat: int, inputs: Sequence[RawInput] = ()
    ) -> None:
        self.commands = dict(sorted({Verb.IDENTIFY: IDENTIFY, **commands}.items()))
        self.inputs = tuple(inputs)
        requests = {verb: each.request for verb, each in self.commands.items()}
        raw_fields = tuple(field for each in self.inputs for field in each.fields)
        for verb in WORK_VERBS if inputs else ():
            if verb in requests and _span_of(requests[verb][0]) == _span_of(requests[Verb.RECALL][0]):
                requests[verb.raw] = raw_fields + requests[verb][1:]
        self.requests = Direction(requests, widest_beat)
        self.responses = Direction({verb: each.response for verb, each in self.commands.items()}, widest_beat)

    @property
    def raw_verbs(self) -> list[Verb]:
        return [verb for verb in self.requests.fields if verb != verb.plain]

    def without_raw(self) -> Protocol:
        """Only the plain verbs, in beats of the same width, so that the same host reaches both cores."""
        twin = Protocol(self.commands, self.requests.widest_beat)
        twin.requests = replace(twin.requests, narrowest_beat=self.requests.beat_bits)
        return twin

    def unconverted(self) -> Protocol:
        """The same messages, for a shell that leaves the input stage to its engine."""
        twin = copy.copy(self)
        twin.inputs = ()
        return twin


def _span_of(field: Field) -> tuple[object, ...]:
    return field.bits, field.low, field.highs
