"""A RAM whose words stay current while they travel from its read port to its write port."""

from collections.abc import Iterable

from amaranth import Module, Mux, Shape, Signal
from amaranth.hdl import ShapeLike
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...datapath import index_bits
from ...pipeline import Pipeline, Stages
from ...ram import Ram

#: Clocks from a bank's read to its word.
FETCHED = 2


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

    While `is_direct`, a write goes to `direct_row` instead. That is for the host, when no step is in flight.
    """

    def __init__(self, shape: ShapeLike, depth: int, latency: int, init: Iterable[int] = ()) -> None:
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
                "is_direct": In(1),
                "direct_row": In(index_bits(depth)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.ram = ram = self._ram
        start, read, write = Pipeline(m, Stages(start=0, read=1, write=self._latency))
        start.put(row=self.row)
        m.d.comb += [
            self.late_row.eq((write - 1)["row"]),
            ram.read_address.eq(read["row"]),
            ram.write_address.eq(Mux(self.is_direct, self.direct_row, write["row"])),
            ram.write_enable.eq(self.write),
            ram.write_data.eq(self.data),
        ]

        # hits[stage]: the word being written now is the one that the access at that stage holds.
        hits = [Signal(reset_less=True, name=f"hit_{stage}") for stage in range(self._latency)]
        for distance in range(1, self._latency + 1):
            is_reported = distance <= len(self.matches)
            compared = write - (3 if is_reported else 1)
            same = compared["row"] == (compared - distance)["row"]
            if is_reported:
                m.d.comb += self.matches[distance - 1].eq(same := compared.carry(same, write - 2, "same"))
                same = (write - 2).carry(same, write - 1, "same")
            m.d.sync += hits[-distance].eq(same & self.forwards)

        # A read in the clock of a write to its row returns nothing useful, so that word is kept for it.
        # The RAM is slow, so its output goes straight to a register, and newer words replace it after that.
        arrived, fetched = read + 1, read + FETCHED
        read.put(collides=hits[0], written=self.forwarded)
        newer = Mux(hits[1], self.forwarded, arrived["written"])
        arrived.put(stored=ram.read_data, newer=newer, is_stale=arrived["collides"] | hits[1])
        word = Mux(fetched["is_stale"], fetched["newer"], fetched["stored"])
        m.d.comb += self.fetched.eq(word)
        for stage in range(FETCHED, self._latency - 1):
            word = (read + stage).carry(Mux(hits[stage], self.forwarded, word), read + stage + 1, "word")
        m.d.comb += self.word.eq(Mux(hits[-1], self.forwarded, word))
        return m
