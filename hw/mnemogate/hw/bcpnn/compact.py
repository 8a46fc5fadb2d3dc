"""A smaller shell, for an engine that takes a request only as it answers it.

State words make the messages wide. The usual shell holds six copies of them, so as to take a beat every
clock; on a core of one lane, those copies are a seventh of the logic.
"""

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import wiring

from ..shell import Core, Deframer, Framer

#: Clocks that this shell adds between requests of one beat, and that it takes off their latency.
COMPACT_CLOCKS = 2


class _HoldingDeframer(Deframer):
    """Gathers one message, and takes no beat until that has gone."""

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        beat_bits, most_beats = self._requests.beat_bits, self._requests.most_beats
        checked = Signal(self.o.payload.shape(), reset_less=True)
        position = Signal(range(most_beats + 1))  # sticks at the end, for overlong requests
        gathering, complete = Signal(init=1), Signal()
        m.d.comb += [self.i.ready.eq(gathering), self.o.payload.eq(checked)]

        m.d.sync += complete.eq(0)
        with m.If(gathering & self.i.valid):
            for beat in range(most_beats):
                with m.If(position == beat):
                    m.d.sync += checked.message[beat * beat_bits :][:beat_bits].eq(self.i.payload.data)
            m.d.sync += [
                position.eq(Mux(self.i.payload.last, position, position + (position != most_beats))),
                gathering.eq(~self.i.payload.last),
                complete.eq(self.i.payload.last),
            ]
        with m.If(complete):
            m.d.sync += [self.o.valid.eq(1), position.eq(0), checked.for_engine.eq(0)]
            self._judge(m, checked.message, position, checked)
        with m.If(self.o.valid & self.o.ready):
            m.d.sync += [self.o.valid.eq(0), gathering.eq(1)]
        return m


class CompactCore(Core):
    """As `Core`, with one request at a time. The engine must hold its response until that is taken."""

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.deframer = deframer = _HoldingDeframer(self._protocol.requests)
        m.submodules.engine = self._engine
        m.submodules.framer = framer = Framer(self._protocol.responses, self._fingerprint)
        wiring.connect(m, wiring.flipped(self.request), deframer.i)
        self._dispatch(m, deframer.o, framer.i)
        wiring.connect(m, framer.o, wiring.flipped(self.response))
        return m
