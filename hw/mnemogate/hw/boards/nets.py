"""An elaborated component as single bits: what is assigned to each, and when.

Amaranth's own netlist takes twice as long to make as all the rest of an estimate. So this reads its syntax
tree, whose classes are private in the versions that pyproject.toml allows.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from amaranth import Const, Fragment, Module, Shape, Signal, Value
from amaranth.hdl import MemoryInstance, ValueLike
from amaranth.hdl._ast import Assign, Concat, Operator, Part, Slice, Switch, SwitchValue
from amaranth.lib import wiring

from mnemogate.hw.netlist import flat_ports
from mnemogate.hw.ram import Ram

#: Its cell's number, shifted left by `INDEX_BITS`, plus its index in that cell. 0 and 1 are constants.
Net = int
#: A condition, and the net that it selects.
Choice = tuple[Net, Net]
INDEX_BITS = 24
INDEX_MASK = (1 << INDEX_BITS) - 1
ALWAYS = 1


@dataclass(frozen=True)
class Case:
    """A cell that is high when `within` is, and `test` matches one of `patterns` but none of `earlier`."""

    within: Net
    test: Sequence[Net]
    patterns: Sequence[str] | None  #: None matches everything
    earlier: Sequence[str] = ()


class Nets:
    """`cells` holds signals, operators and cases. Slices and concatenations only rearrange their nets."""

    def __init__(self, component: wiring.Component) -> None:
        self.cells: list[Any] = [None]
        self.outputs: list[Net] = []  #: what leaves by a port or goes into a RAM
        self.inputs: set[Net] = set()
        self.registers: set[Net] = set()
        self.register_files: list[
            tuple[int, int]
        ] = []  #: the depth and width behind each unclocked read port
        self._assigned: dict[Net, list[Choice]] = defaultdict(list)
        self._known: dict[int, tuple[Value, list[Net]]] = {}
        self._shapes: dict[int, tuple[Value, Shape]] = {}
        self._arms: dict[int, list[tuple[Net, list[Net]]]] = {}
        self._reset = self._cell(None, 1)[0]
        self._take_ports(component, outward=wiring.Out)
        self._take_fragment(Fragment.get(component, self))

    def get_mnemogate_ram(self, ram: Ram) -> Module:
        """As a platform, it leaves out each RAM's body and keeps only its ports."""
        self._take_ports(ram, outward=wiring.In)
        return Module()

    def of(self, value: ValueLike, width: int | None = None) -> list[Net]:
        """A value's nets, cut or extended to `width`."""
        if id(value) not in self._known:
            self._known[id(value)] = value, self._nets(value)
        nets = self._known[id(value)][1]
        if width is None or width <= len(nets):
            return nets[:width]
        return nets + [nets[-1] if nets and self.shape(value).signed else 0] * (width - len(nets))

    def shape(self, value: ValueLike) -> Shape:
        """`value.shape()`, which would walk the whole expression again at each of its nodes."""
        if not isinstance(value, Operator | SwitchValue):
            return value.shape()
        if id(value) not in self._shapes:
            if isinstance(value, Operator):
                shape = Operator(
                    value.operator, [Const(0, self.shape(each)) for each in value.operands]
                ).shape()
            else:
                shape = Shape._unify([self.shape(arm) for _, arm in value.cases])
            self._shapes[id(value)] = value, shape
        return self._shapes[id(value)][1]

    def driver(self, net: Net) -> Net:
        """The net at the far end of a plain wire."""
        while isinstance(self.cells[net >> INDEX_BITS], Signal) and net not in self.registers:
            choices = self._assigned.get(net)
            if net in self.inputs or (choices and choices[-1][0] != ALWAYS):
                break
            net = choices[-1][1] if choices else self.first_value(net)
        return net

    def first_value(self, net: Net) -> Net:
        return int(self.cells[net >> INDEX_BITS].init >> (net & INDEX_MASK) & 1)

    def choices(self, net: Net) -> list[Choice]:
        """What a multiplexer or a register takes, the default first. Empty for any other net."""
        cell = self.cells[net >> INDEX_BITS]
        if isinstance(cell, SwitchValue):
            choices = [(condition, nets[net & INDEX_MASK]) for condition, nets in self._arms_of(cell)]
        elif net in self.registers:
            reset = [] if cell.reset_less else [(self._reset, self.first_value(net))]
            choices = [(ALWAYS, net), *self._assigned[net], *reset]
        elif net in self._assigned:
            choices = [(ALWAYS, self.first_value(net)), *self._assigned[net]]
        else:
            return []
        while any(condition == ALWAYS for condition, _ in choices[1:]):
            del choices[0]
        return [(condition, self.driver(source)) for condition, source in choices]

    def _cell(self, cell: object, width: int) -> list[Net]:
        self.cells.append(cell)
        first = len(self.cells) - 1 << INDEX_BITS
        return list(range(first, first + width))

    def _nets(self, value: ValueLike) -> list[Net]:
        kind = type(value)
        if kind is Const:
            return [value.value >> bit & 1 for bit in range(len(value))]
        if kind is Slice:
            return self.of(value.value, value.stop)[value.start :]
        if kind is Concat:
            return [net for part in value.parts for net in self.of(part)]
        if kind is Operator and value.operator in ("u", "s"):
            return self.of(value.operands[0])
        return self._cell(value, self.shape(value).width)

    def _cases(self, within: Net, test: Value, cases: Sequence[Sequence[str] | None]) -> Iterator[Net]:
        """A condition for each case. Only patterns with gaps, as an If has, can overlap earlier ones."""
        earlier: list[str] = []
        for patterns in cases:
            may_overlap = patterns is None or "-" in "".join(patterns)
            yield self._cell(Case(within, self.of(test), patterns, tuple(earlier) if may_overlap else ()), 1)[
                0
            ]
            earlier += patterns or ()

    def _arms_of(self, switch: SwitchValue) -> list[tuple[Net, list[Net]]]:
        """The last arm serves as the default."""
        if id(switch) not in self._arms:
            width, (*patterns, _) = self.shape(switch).width, (patterns for patterns, _ in switch.cases)
            *arms, default = (self.of(value, width) for _, value in switch.cases)
            conditions = self._cases(ALWAYS, switch.test, patterns)
            self._arms[id(switch)] = [(ALWAYS, default), *zip(conditions, arms, strict=True)]
        return self._arms[id(switch)]

    def _take_ports(self, component: wiring.Component, outward: wiring.Flow) -> None:
        for _, member, value in flat_ports(component):
            (self.outputs.extend if member.flow == outward else self.inputs.update)(self.of(value))

    def _take_fragment(self, fragment: Any) -> None:
        if isinstance(fragment, MemoryInstance):
            for port in fragment._write_ports:
                self.outputs += [*self.of(port._addr), *self.of(port._data), *self.of(port._en)]
            for port in fragment._read_ports:
                self.outputs += [*self.of(port._addr), *self.of(port._en)]
                self.inputs.update(self.of(port._data))
                self.register_files += [(fragment._data.depth, len(port._data))] * (port._domain == "comb")
        for domain, statements in fragment.statements.items():
            self._take_statements(statements, ALWAYS, domain != "comb")
        for child, *_ in fragment.subfragments:
            self._take_fragment(child)

    def _take_statements(self, statements: Sequence[object], within: Net, is_clocked: bool) -> None:
        for statement in statements:
            if isinstance(statement, Switch):
                conditions = self._cases(within, statement.test, [case[0] for case in statement.cases])
                for condition, (_, body, _) in zip(conditions, statement.cases, strict=True):
                    self._take_statements(body, condition, is_clocked)
            elif isinstance(statement, Assign):
                for condition, targets in self._targets(statement.lhs, within):
                    for target, source in zip(targets, self.of(statement.rhs, len(targets)), strict=True):
                        self._assigned[target].append((condition, source))
                    self.registers.update(targets * is_clocked)

    def _targets(self, target: object, within: Net) -> list[tuple[Net, list[Net]]]:
        """The nets that an assignment may write, each list with its condition."""
        if isinstance(target, Slice):
            return [
                (when, nets[target.start : target.stop]) for when, nets in self._targets(target.value, within)
            ]
        if isinstance(target, Operator):
            return self._targets(target.operands[0], within)
        if isinstance(target, Part):
            nets, bits = self.of(target.value), len(target.offset)
            options = [nets[start : start + target.width] for start in range(0, len(nets), target.stride)]
            cases = self._cases(
                within, target.offset, [[f"{index:0{bits}b}"] for index in range(len(options))][: 1 << bits]
            )
            return list(zip(cases, options, strict=False))
        if isinstance(target, SwitchValue):
            cases = self._cases(within, target.test, [patterns for patterns, _ in target.cases])
            return [
                each
                for case, (_, arm) in zip(cases, target.cases, strict=True)
                for each in self._targets(arm, case)
            ]
        return [(within, self.of(target))]
