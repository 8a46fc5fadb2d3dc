"""The host's way to a pruned network's state words."""

from typing import Any

import numpy as np
from amaranth import Module, Mux, Signal, Value, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ..datapath import index_bits, register
from .logic import table
from .pruned_layout import PrunedLayout

READ_CLOCKS = 3  #: from a place to its word in a register


def place_layout(layout: PrunedLayout) -> data.StructLayout:
    """A position among a lane's entries or ends, and the word that a write leaves there."""
    return data.StructLayout(
        {
            "lane": index_bits(layout.lanes.count),
            "is_end": 1,
            "index": layout.index_bits,
            "word": layout.word_bits,
        }
    )


class PrunedHostPort(wiring.Component):
    """Finds the `place` of an address, and holds it for `READ_CLOCKS` more. `done` marks the last of them.

    For a write, `write` is high in the second. Rising addresses take 2 clocks to find; a jump takes 2 more
    for each plane that it passes.
    """

    def __init__(self, layout: PrunedLayout) -> None:
        self._layout = layout
        super().__init__(
            {
                "valid": In(1),
                "is_write": In(1),
                "address": In(index_bits(layout.machine.state_words)),
                "word": In(layout.word_bits),
                "place": Out(place_layout(layout)),
                "write": Out(1),
                "done": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        layout = self._layout
        plane = Signal(index_bits(len(layout.entry_words)))
        first = table(layout.first_addresses, plane)
        offset = register(m, self.address - first, "offset", signed(len(self.address) + 1))
        waited = Signal(range(READ_CLOCKS + 1))
        with m.FSM():
            with m.State("subtract"), m.If(self.valid):
                m.next = "compare"
            with m.State("compare"):
                m.next = "subtract"
                with m.If(offset[-1]):
                    m.d.sync += plane.eq(0)
                with m.Elif(offset >= table(layout.entry_words + layout.end_words, plane)):
                    m.d.sync += plane.eq(plane + 1)
                with m.Else():
                    m.next = "access"
                self._describe(m, offset[:-1], plane)
                m.d.sync += waited.eq(0)
            with m.State("access"):
                m.d.sync += waited.eq(waited + 1)
                m.d.comb += self.write.eq(self.is_write & (waited == 1))
                with m.If(waited == READ_CLOCKS):
                    m.d.comb += self.done.eq(1)
                    m.next = "subtract"
        return m

    def _describe(self, m: Module, offset: Value, plane: Value) -> None:
        layout, config = self._layout, self._layout.machine.config
        is_end, count = offset >= table(layout.entry_words, plane), table(config.counts, plane)
        to_end = table((layout.end_bases - layout.entry_words) % (1 << layout.index_bits), plane)
        entry = Mux(
            offset < table(config.units, plane),
            self.word[: config.bias.width],
            self.word[: config.weight.width + config.target_bits],
        )
        m.d.sync += [
            self.place.lane.eq(table(np.arange(config.hypercolumns) % layout.lanes.count, plane)),
            self.place.is_end.eq(is_end),
            self.place.index.eq(offset + Mux(is_end, to_end, table(layout.entry_bases, plane))),
            self.place.word.eq(Mux(is_end, Mux(self.word > count, count, self.word), entry)),
        ]
