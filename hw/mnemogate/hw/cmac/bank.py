"""A RAM whose words stay current while they travel from its read port to its write port."""

from typing import Any

from amaranth import Module, Mux, Shape, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ..datapath import delayed, index_bits
from ..ram import Ram
from .geometry import FETCHED


class Bank(wiring.Component):
    """Read, modify and write one word a clock, in any order, as if memory had no latency.

    Every clock starts an access. With the read at stage 0 and the write at stage `latency` (3 or more):

    ============  =========  ==========================================================================
    port          stage      meaning
    ============  =========  ==========================================================================
    row           -1
    fetched       2          the word, with every write up to the clock before
    matches[d-1]  latency-2  the access d clocks later has the same row
    word          latency-1  the word, with every earlier access's write
    late_row      latency-1  `row` again
    forwards      latency-1  later accesses are to see `forwarded`
    forwarded     latency    the new word; it may be wrong if those accesses are then discarded
    write, data   latency    store the new word
    ============  =========  ==========================================================================
    """

    def __init__(self, shape: Any, depth: int, latency: int, init: Any = ()) -> None:
        self._latency = latency
        self._ram = Ram(Shape.cast(shape), depth, init)
        super().__init__(
            {
                "row": In(index_bits(depth)),
                "fetched": Out(shape),
                "matches": Out(latency - 2),
                "word": Out(shape),
                "late_row": Out(index_bits(depth)),
                "forwards": In(1),
                "forwarded": In(shape),
                "write": In(1),
                "data": In(shape),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.ram = ram = self._ram
        last = self._latency
        rows = {-1: self.row}
        for stage in range(last + 1):
            rows[stage] = delayed(m, rows[stage - 1])
        m.d.comb += [
            self.late_row.eq(rows[last - 1]),
            ram.read_address.eq(rows[0]),
            ram.write_address.eq(rows[last]),
            ram.write_enable.eq(self.write),
            ram.write_data.eq(self.data),
        ]

        # hits[stage]: the word being written now is the one that the access at that stage holds.
        hits = {stage: Signal(reset_less=True, name=f"hit_{stage}") for stage in range(last)}
        for distance in range(1, last + 1):
            same = rows[last - 1] == rows[last - 1 - distance]
            if distance <= len(self.matches):
                early = delayed(m, rows[last - 3] == rows[last - 3 - distance])
                m.d.comb += self.matches[distance - 1].eq(early)
                same = delayed(m, early)
            m.d.sync += hits[last - distance].eq(same & self.forwards)

        # A read in the clock of a write to its row returns nothing useful, so that word is kept for it.
        word = Mux(delayed(m, hits[0]), delayed(m, self.forwarded), ram.read_data)
        for stage in range(1, last - 1):
            word = delayed(m, Mux(hits[stage], self.forwarded, word))
            if stage + 1 == FETCHED:
                m.d.comb += self.fetched.eq(word)
        m.d.comb += self.word.eq(Mux(hits[last - 1], self.forwarded, word))
        return m
