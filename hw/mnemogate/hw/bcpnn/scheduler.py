"""When the learning store does what."""

from typing import Any

from amaranth import Cat, Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ..datapath import index_bits, register
from .ports import Lanes
from .updater import CHANGE
from .walker import WALKER_LATENCY, Walker


def learn_interval(lanes: Lanes, depth: int) -> int:
    """Clocks between stores, for a pipeline that has written a token's results `depth` clocks after it."""
    tokens = lanes.rounds * (lanes.config.hypercolumns + 1)
    return WALKER_LATENCY + 1 + max(tokens, depth + 1)


class Scheduler(wiring.Component):
    """Starts the walks that change the traces: for `learn`, for `clear`, and when a rescale is `due`.

    Nothing here has a reset, so a walk that has `begun` always ends, and a reset never leaves half a pattern.
    A store may follow a store before the pipeline has drained, since it comes to each word as late in its
    walk. All else waits until it is `quiet`. `disturbed` says that the host has put a write in the pipeline.
    """

    def __init__(self, lanes: Lanes, depth: int) -> None:
        self._lanes, self._depth = lanes, depth
        unit, columns = index_bits(lanes.config.widest), lanes.config.hypercolumns
        super().__init__(
            {
                "learn": In(1),
                "clear": In(1),
                "offered": In(unit).array(columns),
                "due": In(1),
                "disturbed": In(1),
                "accepted": Out(1),
                "begun": Out(CHANGE),
                "change": Out(CHANGE),
                "token": Out(lanes.token),
                "pattern": Out(unit).array(columns),
                "quiet": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.walker = walker = Walker(self._lanes, reset=False)
        job, free = Signal(CHANGE, reset_less=True), Signal(reset_less=True)
        starts = free & (self.due | self.learn | self.clear)
        with m.If(free):
            m.d.sync += [
                job.drop.eq(self.due),
                job.learn.eq(~self.due & self.learn),
                job.clear.eq(~self.due & self.clear),
            ]
            pattern = [register(m, unit, f"pattern_{h}") for h, unit in enumerate(self.offered)]
        started = register(m, starts, "started")

        overlap_over = self._timer(
            m, starts | self.disturbed | (walker.busy & ~job.learn), "overlap", self._depth + WALKER_LATENCY
        )
        drained = self._timer(m, starts | self.disturbed | walker.busy, "draining", self._depth)
        quiet = register(m, drained & ~starts & ~self.disturbed & ~self.due, "is_quiet")
        m.d.sync += free.eq(overlap_over & ~starts & ~self.disturbed & ~walker.busy)
        m.d.comb += [
            walker.start.eq(starts),
            walker.every_unit.eq(~job.learn),
            walker.tokens.ready.eq(1),
            *(port.eq(unit) for port, unit in zip(walker.pattern, pattern, strict=True)),
            Cat(self.pattern).eq(Cat(pattern)),
            self.accepted.eq(free & ~self.due & (self.learn | self.clear)),
            self.begun.eq(job.as_value() & started.replicate(CHANGE.size)),
            self.change.eq(job.as_value() & walker.tokens.valid.replicate(CHANGE.size)),
            self.token.eq(walker.tokens.payload),
            self.quiet.eq(quiet),
        ]
        return m

    def _timer(self, m: Module, restart: Any, name: str, clocks: int) -> Any:
        """True once `restart` has been low for this many clocks."""
        left = Signal(range(clocks + 1), name=name, reset_less=True)
        with m.If(restart):
            m.d.sync += left.eq(clocks)
        with m.Elif(left != 0):
            m.d.sync += left.eq(left - 1)
        return left == 0
