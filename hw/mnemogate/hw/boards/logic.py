"""How much logic a component holds, counted in place of synthesis."""

import gc
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import reduce

from amaranth.hdl._ast import Operator, Part
from amaranth.lib import wiring

from mnemogate.hw.datapath import LOCAL

from .graph import Bit, Graph, Kind
from .nets import INDEX_BITS, INDEX_MASK, Case, Choice, Net, Nets

_LUT_RAM_WORDS = 16
_DEEPEST_LOGIC = 20_000  # in Python's frames


def count_logic(component: wiring.Component, lut_inputs: int) -> Counter[str]:
    """`Graph.count` of the component, with its register files but without its `Ram`s."""
    with _room_for_a_large_graph():
        nets = Nets(component)
        lowering = _Lowering(nets)
        parts = lowering.graph.count(lowering.outputs(), lut_inputs)
    for depth, width in nets.register_files:
        parts.update(small_ram(depth, width))
    return parts


def small_ram(depth: int, width: int) -> dict[str, int]:
    """A RAM outside the blocks: its bits where it is made of flip-flops, and its slices where of LUTs."""
    return {"small RAM bit": depth * width, "small RAM slice": -(-depth // _LUT_RAM_WORDS) * width}


@contextmanager
def _room_for_a_large_graph() -> Iterator[None]:
    """Allow deep recursion, and pause the garbage collector, which would double the time."""
    limit, was_collecting = sys.getrecursionlimit(), gc.isenabled()
    sys.setrecursionlimit(max(limit, _DEEPEST_LOGIC))
    gc.disable()
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)
        if was_collecting:
            gc.enable()


class _Lowering:
    """Turns the nets that the outputs need into gates."""

    def __init__(self, nets: Nets) -> None:
        self.graph = Graph()
        self._nets = nets
        self._bits: dict[Net, Bit] = {0: 0, 1: 1}
        self._words: dict[int, list[Bit]] = {}
        self._copies: dict[tuple[object, ...], Bit] = {}
        self._unwired: list[tuple[Bit, Net, list[Choice]]] = []

    def outputs(self) -> list[Bit]:
        outputs = self._word(self._nets.outputs)
        while self._unwired:
            self._wire_register(*self._unwired.pop())
        return outputs

    def _word(self, nets: Sequence[Net]) -> list[Bit]:
        return [self._bit(net) for net in nets]

    def _bit(self, net: Net) -> Bit:
        if (bit := self._bits.get(net)) is None:
            driver = self._nets.driver(net)
            bit = self._bits[net] = self._lower(net) if driver == net else self._bit(driver)
        return bit

    def _lower(self, net: Net) -> Bit:
        graph, number, index = self.graph, net >> INDEX_BITS, net & INDEX_MASK
        cell = self._nets.cells[number]
        if net in self._nets.registers:
            return self._register(net)
        if choices := self._nets.choices(net):
            return self._chosen(self._conditions(choices))
        if isinstance(cell, Case):
            own = 1 if cell.patterns is None else self._matches(cell.test, cell.patterns)
            return graph.both(
                self._bit(cell.within), graph.both(own, self._matches(cell.test, cell.earlier) ^ 1)
            )
        if not isinstance(cell, Operator | Part):
            return graph.new(Kind.SOURCE)
        if number not in self._words:
            self._words[number] = self._part(cell) if isinstance(cell, Part) else self._operate(cell)
        return self._words[number][index]

    def _matches(self, test: Sequence[Net], patterns: Sequence[str]) -> Bit:
        def equals(pattern: str) -> Bit:
            wanted = zip(test, reversed(pattern), strict=True)
            return self.graph.all_of(
                [self._bit(net) ^ (digit == "0") for net, digit in wanted if digit != "-"]
            )

        return self.graph.any_of([equals(pattern) for pattern in patterns])

    def _conditions(self, choices: list[Choice]) -> dict[Net, Bit]:
        """When each net is selected, the default first. Taking the conditions as exclusive is near enough."""
        (_, default), *others = choices
        conditions = {default: 0}
        for condition, source in others:
            if source != default:
                conditions[source] = self.graph.either(conditions.get(source, 0), self._bit(condition))
        return conditions

    def _chosen(self, conditions: dict[Net, Bit]) -> Bit:
        (default, _), *others = conditions.items()
        bit = self._bit(default)
        for source, condition in others:
            bit = self.graph.mux(condition, self._bit(source), bit)
        return bit

    def _register(self, net: Net) -> Bit:
        """Like synthesis, it drops a register that holds a constant, or the same as another."""
        choices, first = self._nets.choices(net), self._nets.first_value(net)
        bit = self._bits[net] = self.graph.new(Kind.REGISTER, (0,))
        sources = [self._source(source, net) for _, source in choices]
        if set(sources) <= {None, first}:
            return first
        key = first, *sources, *[condition for condition, _ in choices]
        if LOCAL in self._nets.cells[net >> INDEX_BITS].attrs or self._copies.setdefault(key, bit) == bit:
            self._unwired.append((bit, net, choices))
            return bit
        return self._copies[key]

    def _source(self, net: Net, register: Net) -> int | None:
        """A key for a register's input that follows no logic. None stands for its own output."""
        if net == register:
            return None
        return self._bit(net) if net < 2 or net in self._nets.registers else -net

    def _wire_register(self, bit: Bit, net: Net, choices: list[Choice]) -> None:
        """A flip-flop has pins to hold its value and to take one constant, so those choices take no LUT."""
        pins: dict[Net, Bit] = {}
        while choices:
            left = self._conditions(choices)
            left[choices[0][1]] = self.graph.any_of(list(left.values())[1:]) ^ 1
            for source in net, 0, 1:
                if source in left and len(left) > 1 and (source == net or 1 - source not in pins):
                    pins[source] = self.graph.either(pins.get(source, 0), left.pop(source))
            data, *others = left
            choices = [] if others or data in self._nets.registers else self._nets.choices(data)
        self.graph.inputs[bit >> 1] = self._chosen(left), *pins.values()

    def _operate(self, cell: Operator) -> list[Bit]:
        graph, operator, nets = self.graph, cell.operator, self._nets
        shape = nets.shape(cell)
        if operator in ("<<", ">>"):
            value, amount = (
                self._word(nets.of(cell.operands[0], shape.width)),
                self._word(nets.of(cell.operands[1])),
            )
            if operator == "<<":
                return self._shifted(value[::-1], amount, 1, 0)[::-1]
            return self._shifted(value, amount, 1, value[-1] * shape.signed)
        width = max(shape.width, *[len(nets.of(operand)) for operand in cell.operands])
        # A single operand comes second, so that a negation is a subtraction from zero.
        *_, a, b = [0] * width, *[self._word(nets.of(operand, width)) for operand in cell.operands]
        inverted = [bit ^ 1 for bit in b]
        match operator:
            case "~":
                return inverted
            case "&" | "|" | "^":
                return list(
                    map({"&": graph.both, "|": graph.either, "^": graph.differ}[operator], a, b, strict=False)
                )
            case "b" | "r|" | "==" | "!=":
                return [
                    graph.any_of(dict.fromkeys(map(graph.differ, a, b, strict=False))) ^ (operator == "==")
                ]
            case "r&":
                return [graph.all_of(b)]
            case "r^":
                return [reduce(graph.differ, b)]
            case "+" | "-":
                return graph.add(a, inverted, 1) if operator == "-" else graph.add(a, b, 0)
            case "<" | "<=" | ">" | ">=":
                return [
                    graph.add(a, inverted, int(operator in ("<", ">=")), Kind.CARRY)[-1] ^ ("<" in operator)
                ]
        return self._product(a, b)

    def _part(self, cell: Part) -> list[Bit]:
        value = self._word(self._nets.of(cell.value, len(cell.value) + cell.width))
        return self._shifted(value, self._word(self._nets.of(cell.offset)), cell.stride, value[-1])

    def _shifted(self, value: list[Bit], amount: Sequence[Bit], stride: int, fill: Bit) -> list[Bit]:
        for power, select in enumerate(amount):
            moved = value[stride << power :]
            moved += [fill] * (len(value) - len(moved))
            value = [self.graph.mux(select, new, old) for new, old in zip(moved, value, strict=True)]
        return value

    def _product(self, a: list[Bit], b: list[Bit]) -> list[Bit]:
        """Each bit depends on the products of all the pairs of bits up to it. A repeated sign counts once."""
        factors = [{bit: place for place, bit in reversed(list(enumerate(each))) if bit} for each in (a, b)]
        columns: list[list[Bit]] = [[] for _ in a]
        for x, i in factors[0].items():
            for y, j in factors[1].items():
                if i + j < len(a):
                    columns[i + j].append(self.graph.shared(Kind.PRODUCT, x, y))
        product = [0]
        for column in columns:
            product.append(self.graph.new(Kind.SOURCE, (product[-1], *column)))
        return product[1:]
