"""The order in which recall and learning visit the synapses."""

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ..datapath import index_bits
from .logic import select, table
from .ports import Lanes

WALKER_LATENCY = 3


class Walker(wiring.Component):
    """After `start`, gives a token a clock: each round's head, then its sources' rows.

    It visits the unit that `pattern` names in each hypercolumn, or all with `every_unit`. These inputs and
    `cues` must hold while it is `busy`. The first token comes `WALKER_LATENCY` clocks after `start`.
    """

    def __init__(self, lanes: Lanes, *, reset: bool) -> None:
        self._lanes, self._reset = lanes, reset
        columns = lanes.config.hypercolumns
        super().__init__(
            {
                "start": In(1),
                "every_unit": In(1),
                "pattern": In(lanes.cue_shape).array(columns),
                "cues": In(lanes.cue_shape).array(columns),
                "tokens": Out(stream.Signature(lanes.token)),
                "busy": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        config = self._lanes.config
        counted, named, placed = (
            Signal(self._lanes.token, name=name, reset_less=True) for name in ("counted", "named", "placed")
        )
        counting, naming, placing = (
            Signal(name=name, reset_less=not self._reset) for name in ("counting", "naming", "placing")
        )
        source = Signal(index_bits(config.hypercolumns), reset_less=True)
        active = select(self.pattern, source)
        last_unit = table((count - 1 for count in config.units), source)
        ends_source = ~counted.head & (~self.every_unit | (counted.unit == last_unit))
        ends_round = ends_source & (source == config.hypercolumns - 1)
        m.d.comb += [
            self.tokens.valid.eq(placing),
            self.tokens.payload.eq(placed),
            self.busy.eq(counting | naming | placing),
        ]

        with m.If(self.tokens.ready | ~placing):
            self._count(m, counted, source, ends_source, ends_round)
            with m.If(ends_round & (counted.round == self._lanes.rounds - 1)):
                m.d.sync += counting.eq(0)
            m.d.sync += [
                naming.eq(counting),
                named.eq(counted),
                named.row.eq(table(config.offsets[:-1], source)),
                named.unit.eq(Mux(self.every_unit, counted.unit, active)),
                named.known.eq(~active[-1]),
                named.cue.eq(select(self.cues, source)),
                named.ends_source.eq(ends_source),
                named.ends_round.eq(ends_round),
            ]
            row = named.row + Mux(named.known | self.every_unit, named.unit, 0)
            m.d.sync += [placing.eq(naming), placed.eq(named), placed.row.eq(row)]
        with m.If(~counting):
            m.d.sync += [counting.eq(self.start), counted.eq(0), counted.head.eq(1), source.eq(0)]
        return m

    def _count(self, m: Module, token: Any, source: Signal, ends_source: Any, ends_round: Any) -> None:
        m.d.sync += [
            token.head.eq(ends_round),
            token.unit.eq(Mux(token.head | ends_source, 0, token.unit + 1)),
        ]
        with m.If(ends_round):
            m.d.sync += [token.round.eq(token.round + 1), source.eq(0)]
            m.d.sync += [token.source_lane.eq(0), token.source_round.eq(0)]
        with m.Elif(ends_source):
            m.d.sync += [source.eq(source + 1), token.source_lane.eq(token.source_lane + 1)]
            with m.If(token.source_lane == self._lanes.count - 1):
                m.d.sync += [token.source_lane.eq(0), token.source_round.eq(token.source_round + 1)]
