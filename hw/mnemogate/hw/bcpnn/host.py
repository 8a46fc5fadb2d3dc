"""The host's way to the stored state. The addresses are `GroupMachine`'s."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from mnemogate.model.bcpnn.groups import plane_words

from ..protocol import Verb
from .logic import index_bits, register, table
from .words import Words


class HostPort(wiring.Component):
    """Serves `read` and `write`: finds the address, waits for `quiet`, and raises `access` for a clock.

    `token` and `place` then hold. A register's number is in `number`. A write is `done` at once, and its data
    stays in `group` and `scalar`. A read is done when the store raises `found`, and leaves its data there.
    Rising addresses take 3 clocks to find; a jump takes 2 more for each plane that it passes.
    """

    def __init__(self, words: Words) -> None:
        self._words = words
        group_bits = words.bits(words.machine.config.group_size)
        super().__init__(
            {
                "valid": In(1),
                "is_write": In(1),
                "address": In(index_bits(words.machine.state_words)),
                "data": In(group_bits + words.scalar_bits),
                "quiet": In(1),
                "done": Out(1),
                "access": Out(1),
                "token": Out(words.lanes.token),
                "place": Out(data.StructLayout({"is_group": 1, "is_unit": 1, "is_register": 1, "number": 3})),
                "group": Out(group_bits),
                "scalar": Out(words.scalar_bits),
                "found": In(1),
                "found_group": In(group_bits),
                "found_scalar": In(words.scalar_bits),
            }
        )

    def serve(self, m: Module, command: Any) -> None:
        """Take the reads and writes of a store's `command` stream, in the store's module."""
        verb, body = command.payload.verb, command.payload.body
        m.d.comb += [
            self.valid.eq(command.valid & ((verb == Verb.READ) | (verb == Verb.WRITE))),
            self.is_write.eq(verb == Verb.WRITE),
            self.address.eq(body.read.address),
            self.data.eq(Value.cast(body.write)[len(self.address) :]),
        ]

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        config = self._words.machine.config
        plane, base = Signal(range(config.hypercolumns + 1)), Signal.like(self.address, name="base")
        lane, round = Signal.like(self.token.source_lane), Signal.like(self.token.round)
        offset = register(m, self.address - base, "offset", signed(len(base) + 1))
        is_last = plane == config.hypercolumns
        group, scalar = (
            Signal(len(port), name=port.name + "_held", reset_less=True) for port in (self.group, self.scalar)
        )
        m.d.comb += [self.group.eq(group), self.scalar.eq(scalar)]

        with m.FSM():
            with m.State("subtract"), m.If(self.valid):
                m.next = "compare"
            with m.State("compare"):
                m.next = "subtract"
                with m.If(offset[-1]):
                    m.d.sync += [plane.eq(0), base.eq(0), lane.eq(0), round.eq(0)]
                with m.Elif((offset >= plane_words(config)) & ~is_last):
                    m.d.sync += [plane.eq(plane + 1), base.eq(base + plane_words(config)), lane.eq(lane + 1)]
                    with m.If(lane == self._words.lanes.count - 1):
                        m.d.sync += [lane.eq(0), round.eq(round + 1)]
                with m.Else():
                    m.next = "wait"
            with m.State("wait"), m.If(self.quiet):
                self._describe(m, offset[: index_bits(max(plane_words(config), 8))], plane, lane, round)
                m.d.sync += Cat(group, scalar).eq(self.data & self._existing_bits(plane))
                m.next = "access"
            with m.State("access"):
                m.d.comb += [self.access.eq(1), self.done.eq(self.is_write)]
                m.next = "read"
                with m.If(self.is_write):
                    m.next = "subtract"
            with m.State("read"), m.If(self.found):
                m.d.sync += [
                    group.eq(Mux(self.place.is_group, self.found_group, 0)),
                    scalar.eq(self.found_scalar),
                ]
                m.d.comb += self.done.eq(1)
                m.next = "subtract"
        return m

    def _describe(self, m: Module, offset: Value, plane: Value, lane: Value, round: Value) -> None:
        config, token, place = self._words.machine.config, self.token, self.place
        is_register, is_group = plane == config.hypercolumns, offset < config.size
        is_unit = ~is_group & (offset < table((config.size + count for count in config.units), plane))
        to_row = table(
            (first - config.size & (1 << len(token.row)) - 1 for first in config.offsets[:-1]), plane
        )
        m.d.sync += [
            place.is_group.eq(is_group & ~is_register),
            place.is_unit.eq(is_unit & ~is_register),
            place.is_register.eq(is_register),
            place.number.eq(offset),
            token.round.eq(round),
            token.source_round.eq(round),
            token.source_lane.eq(lane),
            token.row.eq(Mux(is_group, offset, offset + to_row)),
            token.unit.eq(offset - config.size),
        ]

    def _existing_bits(self, plane: Value) -> Value:
        """A dense group has no values for the units that its hypercolumn lacks."""
        config, width = self._words.machine.config, self._words.machine.value_format.width
        if config.sparse:
            return Const(1).replicate(len(self.data))
        exists = (table((unit < count for count in config.units), plane) for unit in range(config.widest))
        return Cat(*(flag.replicate(width) for flag in exists), Const(1).replicate(self._words.scalar_bits))
