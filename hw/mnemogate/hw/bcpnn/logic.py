"""Look-ups, selections and comparisons, in the forms that synthesise smallest."""

from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from operator import or_
from typing import Any

from amaranth import Cat, Const, Module, Mux, Value
from amaranth.utils import ceil_log2

from ..datapath import exceeds_constant, register


def table(entries: Iterable[Any], index: Value) -> Value:
    """A constant for each index, none negative. One selection a bit keeps synthesis from using block RAM."""
    numbers = [int(entry) for entry in entries]
    if len(set(numbers)) == 1:
        return Const(numbers[0])
    columns = (
        sum((number >> bit & 1) << position for position, number in enumerate(numbers))
        for bit in range(max(numbers).bit_length())
    )
    return Cat(Const(column, 1 << len(index)).bit_select(index, 1) for column in columns)


def select(values: Sequence[Any], index: Value) -> Value:
    """`values[index]`; past the end, any of them."""
    level = [Value.cast(value) for value in values]
    for bit in range(ceil_log2(len(level))):
        pairs = (level[first : first + 2] for first in range(0, len(level), 2))
        level = [Mux(index[bit], pair[1], pair[0]) if len(pair) == 2 else pair[0] for pair in pairs]
    return level[0]


def exceeds(value: Value, bound: Value) -> Value:
    """`value > bound`, for a signed value."""
    if not isinstance(bound, Const):
        zero = Const(0, (value | bound).shape())
        return greater(value | zero, bound | zero)
    rank = bound.value + (1 << len(value) - 1)
    if not 0 <= rank < 1 << len(value):
        return Const(rank < 0)
    return exceeds_constant(Cat(value[:-1], ~value[-1]), rank)


def greater(value: Value, other: Value) -> Value:
    """`value > other`, for one shape. A carry chain needs no inverters for it if `other` is kept inverted."""
    if value.shape().signed:
        value, other = (Cat(each[:-1], ~each[-1]) for each in (value, other))
    return (value + ~other)[-1]


def merged(values: Sequence[Value], chosen: Iterable[Value]) -> Value:
    """The OR of the chosen values."""
    return reduce(or_, (Mux(flag, value, 0) for value, flag in zip(values, chosen, strict=True)))


def split(word: Value, count: int, width: int, signed: bool = False) -> list[Value]:
    parts = (word[part * width : (part + 1) * width] for part in range(count))
    return [part.as_signed() if signed else part for part in parts]


def tournament(
    m: Module, values: Sequence[Value], overtakes: Callable[[int, int, Value, Value], Value], name: str
) -> tuple[Value, Value]:
    """The position and value of the winner, `ceil_log2(len(values))` clocks later.

    `overtakes(level, first, later, earlier)` decides between two neighbouring ranges' winners, of which the
    later range begins at `first`.
    """
    entrants: list[tuple[Value, Value]] = [(Const(0, 0), value) for value in values]
    for level in range(ceil_log2(len(values))):
        winners: list[tuple[Value, Value]] = []
        for match in range(0, len(entrants), 2):
            (position, value), *rival = entrants[match : match + 2]
            position = Cat(position, 0)
            if rival:
                wins = overtakes(level, (match + 1) << level, rival[0][1], value)
                position, value = Mux(wins, Cat(rival[0][0], 1), position), Mux(wins, rival[0][1], value)
            label = f"{name}_{level}_{match // 2}"
            # The earlier of the next two rivals is kept inverted, as `greater` wants it.
            value = register(m, value, label) if len(winners) % 2 else ~register(m, ~value, label)
            winners.append((register(m, position, f"{label}_at"), value))
        entrants = winners
    return entrants[0] if len(values) > 1 else (Const(0), values[0])
