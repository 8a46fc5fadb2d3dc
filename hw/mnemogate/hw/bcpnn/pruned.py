"""The store of a pruned network: each lane spreads a row's entries over its units, one a clock.

Four stages find a token's entries, and it stays in the fifth until every lane has read them.
"""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ..datapath import delays, index_bits, register
from ..protocol import Protocol, Verb
from ..ram import Ram
from .logic import select, table
from .ports import store_signature
from .pruned_host import PrunedHostPort, place_layout
from .pruned_layout import PrunedLayout

_FINDING, _SPREADING = 4, 3
#: Clocks from a token to its row, if no lane has more than one entry to read.
PRUNED_LATENCY = _FINDING + 1 + _SPREADING


def _stage(
    m: Module, advance: Value, value: Any, name: str, shape: Any = None, *, reset: bool = False
) -> Any:
    held = Signal(value.shape() if shape is None else shape, name=name, reset_less=not reset)
    with m.If(advance):
        m.d.sync += held.eq(value)
    return held


class PrunedStore(wiring.Component):
    """A `PrunedMachine`'s state. A token takes as many clocks as its longest group, and at least one."""

    def __init__(self, protocol: Protocol, layout: PrunedLayout) -> None:
        self._layout = layout
        super().__init__(store_signature(protocol, layout.lanes))

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.host = host = PrunedHostPort(self._layout)
        lanes = [_Lane(self._layout, lane) for lane in range(self._layout.lanes.count)]
        advance = self.fetch.ready
        m.d.comb += advance.eq(~Cat(lane.has_more for lane in lanes).any())
        tokens, valids = [self.fetch.payload], [self.fetch.valid]
        for stage in range(1, _FINDING + 2):
            tokens.append(_stage(m, advance, tokens[-1], f"token_{stage}"))
            valids.append(_stage(m, advance, valids[-1], f"valid_{stage}", reset=True))
        spread = delays(m, tokens[-1], _SPREADING, "spread_token")
        m.d.comb += [
            self.rows.token.eq(spread[-1]),
            self.rows.coming.eq(spread[-2]),
            self.rows.valid.eq(delays(m, valids[-1] & advance, _SPREADING, "spread_valid", reset=True)[-1]),
        ]
        begins = delays(m, advance, _SPREADING, "begins")[-1]
        for number, lane in enumerate(lanes):
            m.submodules[f"lane_{number}"] = lane
            m.d.comb += [
                lane.advance.eq(advance),
                lane.begins.eq(begins),
                lane.spreads_biases.eq(spread[-2].head),
            ]
            m.d.comb += [lane.place.eq(host.place), lane.write.eq(host.write & (host.place.lane == number))]
            m.d.comb += [Cat(lane.tokens).eq(Cat(tokens)), lane.valids.eq(Cat(valids))]
            for unit, value in enumerate(lane.values):
                m.d.comb += [
                    self.rows.weights[number][unit].eq(value),
                    self.rows.biases[number][unit].eq(value),
                ]
        self._serve(m, host, select([lane.found for lane in lanes], host.place.lane))
        return m

    def _serve(self, m: Module, host: PrunedHostPort, found: Value) -> None:
        verb, body = self.command.payload.verb, self.command.payload.body
        m.d.comb += [
            host.valid.eq(self.command.valid & (verb != Verb.STATUS)),
            host.is_write.eq(verb == Verb.WRITE),
            host.address.eq(body.read.address),
            host.word.eq(body.write.word),
            self.command.ready.eq(host.done | (verb == Verb.STATUS)),
            self.answer.read.eq(_stage(m, host.done & ~host.is_write, found, "answer_word")),
        ]


class _Lane(wiring.Component):
    """`tokens` and `valids` are the pipeline's, by stage. With no token, the RAMs follow the host's `place`.

    `begins` and `spreads_biases` describe the entry that reaches `values` at the next clock.
    """

    def __init__(self, layout: PrunedLayout, lane: int) -> None:
        self._layout, self._lane, self._config = layout, lane, layout.machine.config
        value_bits = max(self._config.weight.width, self._config.bias.width)
        super().__init__(
            {
                "tokens": In(layout.lanes.token).array(_FINDING + 2),
                "valids": In(_FINDING + 2),
                "advance": In(1),
                "begins": In(1),
                "spreads_biases": In(1),
                "has_more": Out(1),
                "values": Out(value_bits).array(layout.lanes.width(lane)),
                "place": In(place_layout(layout)),
                "write": In(1),
                "found": Out(layout.word_bits),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        start, end = self._bounds(m)
        address, is_reading = self._count(m, start, end)
        entries = self._layout.entries(self._lane)
        m.submodules.entries = ram = Ram(self._layout.entry_bits, len(entries), entries)
        m.d.comb += [
            ram.read_address.eq(address),
            ram.write_address.eq(address),
            ram.write_enable.eq(self.write & ~self.place.is_end),
            ram.write_data.eq(self.place.word),
        ]
        entry = register(m, ram.read_data, "entry")
        self._spread(m, entry, delays(m, is_reading, _SPREADING - 1, "reading")[-1])
        m.d.comb += self.found.eq(Mux(self.place.is_end, end, entry))
        return m

    def _of_plane(self, values: Any, stage: int) -> Value:
        return table(self._layout.by_round(values, self._lane), self.tokens[stage].round)

    def _bounds(self, m: Module) -> tuple[Value, Value]:
        """At stage 3: where the row's entries start and end, within its plane."""
        layout, advance, bits = self._layout, self.advance, self._config.end_bits
        ends = layout.ends(self._lane)
        if not len(ends):
            return Signal(name="no_start"), Signal(name="no_end")
        wanted = Mux(
            self.valids[0], self._of_plane(layout.end_bases, 0) + self.tokens[0].row, self.place.index
        )
        index = _stage(m, advance, wanted, "index", layout.index_bits + 1)
        words = []
        for parity, name in enumerate(("even_ends", "odd_ends")):
            m.submodules[name] = ram = Ram(bits, (len(ends) + 1) // 2, ends[parity::2])
            m.d.comb += [
                ram.read_address.eq((index - parity) >> 1),
                ram.read_enable.eq(advance),
                ram.write_address.eq(index >> 1),
                ram.write_enable.eq(self.write & self.place.is_end & (index[0] == parity)),
                ram.write_data.eq(self.place.word),
            ]
            words.append(ram.read_data)
        is_odd = _stage(m, advance, index[0], "is_odd")
        is_first = _stage(m, advance, self.tokens[1].row == 0, "is_first")
        start = _stage(m, advance, Mux(is_first, 0, Mux(is_odd, *words)), "start")
        return start, _stage(m, advance, Mux(is_odd, *words[::-1]), "end")

    def _count(self, m: Module, start: Value, end: Value) -> tuple[Value, Value]:
        """At stage 5: the address of each of the token's entries in turn, and whether there is one."""
        layout, advance, widest = self._layout, self.advance, self._config.widest
        is_head, units = self.tokens[3].head, self._of_plane(self._config.units, 3)
        wanted = Mux(is_head, units, Mux(self._of_plane(layout.end_words > 0, 3), end - start, 0))
        length = _stage(m, advance, wanted, "length", signed(max(len(end), widest.bit_length()) + 1))
        after_biases = self._of_plane(layout.entry_bases + self._config.units, 3) + start
        first = _stage(m, advance, Mux(is_head, self._of_plane(layout.entry_bases, 3), after_biases), "first")

        address = Signal(index_bits(layout.entry_depth(self._lane)), reset_less=True)
        left, is_reading = Signal(range(max(widest, 2) + 1), reset_less=True), Signal()
        with m.If(advance):
            m.d.sync += [
                address.eq(Mux(self.valids[4], first, self.place.index)),
                left.eq(Mux(length > widest, widest, length)),
                is_reading.eq(self.valids[4] & (length > 0)),
                self.has_more.eq(self.valids[4] & (length > 1) & (widest > 1)),
            ]
        with m.Else():
            m.d.sync += [address.eq(address + 1), left.eq(left - 1), is_reading.eq(self.has_more)]
            m.d.sync += self.has_more.eq(self.has_more & (left != 2))
        return address, is_reading

    def _spread(self, m: Module, entry: Value, is_present: Value) -> None:
        """An entry names its unit. Biases come in their units' order."""
        width, bits = self._config.weight.width, self._config.target_bits
        following = Signal(bits, reset_less=True)
        position = Mux(self.begins, 0, following)
        m.d.sync += following.eq(position + 1)
        target = Mux(self.spreads_biases, position, entry[width : width + bits])
        for unit, value in enumerate(self.values):
            with m.If(is_present & (target == unit)):
                m.d.sync += value.eq(entry)
            with m.Elif(self.begins):
                m.d.sync += value.eq(0)
