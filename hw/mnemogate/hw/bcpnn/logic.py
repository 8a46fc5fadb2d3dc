"""Look-ups, selections and comparisons, in the forms that synthesise smallest."""

from collections.abc import Iterable, Sequence
from functools import reduce
from operator import or_

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.hdl import ValueLike
from amaranth.lib import memory
from amaranth.utils import ceil_log2

from ..datapath import exceeds_constant


def table(entries: Iterable[float], index: Value) -> Value:
    """A constant for each index, none negative. One selection a bit keeps synthesis from using block RAM."""
    numbers = [int(entry) for entry in entries]
    if len(set(numbers)) == 1:
        return Const(numbers[0])
    columns = (
        sum((number >> bit & 1) << position for position, number in enumerate(numbers))
        for bit in range(max(numbers).bit_length())
    )
    return Cat(Const(column, 1 << len(index)).bit_select(index, 1) for column in columns)


def select(values: Sequence[ValueLike], index: Value) -> Value:
    """`values[index]`; past the end, any of them."""
    level = [Value.cast(value) for value in values]
    for bit in range(ceil_log2(len(level))):
        pairs = (level[first : first + 2] for first in range(0, len(level), 2))
        level = [Mux(index[bit], pair[1], pair[0]) if len(pair) == 2 else pair[0] for pair in pairs]
    return level[0]


def exceeds(value: Value, bound: Value | int) -> Value:
    """`value > bound`, for a signed value."""
    if not isinstance(bound, int):
        return value > bound
    rank = bound + (1 << len(value) - 1)
    if not 0 <= rank < 1 << len(value):
        return Const(rank < 0)
    return exceeds_constant(Cat(value[:-1], ~value[-1]), rank)


def merged(values: Sequence[Value], chosen: Iterable[Value]) -> Value:
    """The OR of the chosen values."""
    return reduce(or_, (Mux(flag, value, 0) for value, flag in zip(values, chosen, strict=True)))


def split(word: Value, count: int, width: int, signed: bool = False) -> list[Value]:
    parts = (word[part * width : (part + 1) * width] for part in range(count))
    return [part.as_signed() if signed else part for part in parts]


class RegisterFile:
    """A few words, read with no delay. Devices with LUT RAM hold them there."""

    def __init__(self, m: Module, name: str, width: int, depth: int) -> None:
        self._m = m
        self._words: Signal | memory.Memory
        if depth == 1:
            self._words = Signal(width, name=name, reset_less=True)
        else:
            m.submodules[name] = self._words = memory.Memory(shape=width, depth=depth, init=[])

    def read(self, address: Value) -> Value:
        if isinstance(self._words, Signal):
            return self._words
        port = self._words.read_port(domain="comb")
        self._m.d.comb += port.addr.eq(address)
        return Value.cast(port.data)

    def write(self, enable: Value, address: Value, word: Value) -> None:
        if isinstance(self._words, Signal):
            with self._m.If(enable):
                self._m.d.sync += self._words.eq(word)
        else:
            port = self._words.write_port()
            self._m.d.comb += [port.en.eq(enable), port.addr.eq(address), port.data.eq(word)]
