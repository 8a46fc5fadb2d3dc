"""The address generator: the order in which recall and learning visit the synapses."""

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ..datapath import index_bits
from ..pipeline import Pipeline, Stages
from .lanes import CHANGE, Lanes
from .logic import select, table

#: From the clock in which a job is taken to its first token.
ADDRESS_STAGES = Stages(count=1, look_up=1, add=1)


def job_layout(lanes: Lanes) -> data.StructLayout:
    """A walk: a change, or else a sweep of the recall in `context`, which may be its `first`."""
    return data.StructLayout({"change": CHANGE, "context": index_bits(lanes.contexts), "first": 1})


def request_layout(lanes: Lanes) -> data.StructLayout:
    """What a context holds for a walk. A learn's pattern is its `cues`."""
    columns = lanes.config.hypercolumns
    return data.StructLayout(
        {
            "cues": data.ArrayLayout(lanes.cue_shape, columns),
            "states": data.ArrayLayout(lanes.unit_bits, columns),
            **dict.fromkeys(("clamp", "final", "odd"), 1),
        }
    )


class AddressGenerator(wiring.Component):
    """Turns each of `jobs` into `tokens`, one a clock, with no gap between two jobs.

    A round visits each source hypercolumn's active unit, or all its units for a soft sweep, a rescale or
    a clear. `request` is read for the `current` job. Between jobs, the token names the host's `place`.

    Only a recall's tokens are `valid`, and only they are dropped by a reset. A change goes on to its end,
    so that a reset never leaves half a pattern; it needs `tokens.ready` to stay high.
    """

    def __init__(self, lanes: Lanes) -> None:
        self._lanes = lanes
        super().__init__(
            {
                "jobs": In(stream.Signature(job_layout(lanes))),
                "current": Out(job_layout(lanes)),
                "changing": Out(1),
                "at_head": Out(1),
                "request": In(request_layout(lanes)),
                "place": In(lanes.source),
                "tokens": Out(stream.Signature(lanes.token)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        lanes, config = self._lanes, self._lanes.config
        count, look_up, add = Pipeline(m, ADDRESS_STAGES, enable=self.tokens.ready)
        # No field of `token` may be made from another: Verilator would take that for a loop.
        token = Signal(lanes.token)
        counted = Signal(lanes.token, reset_less=True)
        source = Signal(range(config.hypercolumns), reset_less=True)
        is_busy, steps = self._count(m, token, counted, source)
        self._describe(m, token, source, counted.round)
        seen = Signal(lanes.token)
        m.d.comb += seen.eq(token)
        with m.If(~is_busy):
            m.d.comb += [seen[name].eq(self.place[name]) for name in lanes.source.members]
        state = select(self.request.states, source)
        count.put(token=seen, state=state, is_busy=is_busy, takes_active=is_busy & ~self._visits_every_unit)
        count.flag(valid=steps & ~self.changing)

        token, placed = look_up["token"], Signal(lanes.token)
        known = ~token.first | ~token.cue[-1]
        active = Mux(token.first, Mux(known, token.cue, 0), look_up["state"])[: lanes.unit_bits]
        unit = Mux(look_up["takes_active"], active, token.unit)
        row = token.row + Mux(look_up["is_busy"], unit, 0)  # the host's row is whole already
        m.d.comb += [placed.eq(token), placed.known.eq(known), placed.unit.eq(unit)]
        m.d.comb += [
            placed.row.eq(Mux(token.head, config.size, row)),
            placed.address.eq(row + table(range(0, lanes.rounds * config.size, config.size), token.round)),
        ]
        look_up.put(placed=placed)
        m.d.comb += [self.tokens.payload.eq(add["placed"]), self.tokens.valid.eq(add["valid"])]
        return m

    def _count(self, m: Module, token: data.View, counted: data.View, source: Signal) -> tuple[Value, Value]:
        """Step through the job. Returns whether this clock has a job, and whether it has a token."""
        lanes, config, jobs = self._lanes, self._lanes.config, self.jobs
        job = Signal(job_layout(lanes), reset_less=True)
        recalling, changing = Signal(), Signal(reset_less=True)
        gap = lanes.round_clocks - lanes.round_tokens
        pause, is_busy = Signal(range(gap + 1)) if gap else Const(0), recalling | changing
        steps, ends_job = is_busy & (pause == 0), token.ends_round & (counted.round == lanes.rounds - 1)
        is_last_unit = counted.unit == table((units - 1 for units in config.units), source)
        ends_source = ~counted.head & (~self._visits_every_unit | is_last_unit)
        m.d.comb += [
            token.eq(counted),
            token.change.eq(Mux(changing, job.change, 0)),
            token.ends_source.eq(ends_source),
            token.ends_round.eq(ends_source & (source == config.hypercolumns - 1)),
            jobs.ready.eq(self.tokens.ready & (~is_busy | (steps & ends_job))),
            Cat(self.current, self.changing, self.at_head).eq(Cat(job, changing, counted.head)),
        ]
        with m.If(self.tokens.ready):
            if gap:
                m.d.sync += pause.eq(Mux(steps & recalling & token.ends_round, gap, pause - (pause != 0)))
            with m.If(steps):
                self._step(m, counted, source, token)
        with m.If(jobs.ready):
            is_change = jobs.valid & jobs.payload.change.as_value().any()
            m.d.sync += [job.eq(jobs.payload), changing.eq(is_change), recalling.eq(jobs.valid & ~is_change)]
            m.d.sync += [source.eq(0), counted.eq(0), counted.head.eq(is_change)]
        return is_busy, steps

    def _step(self, m: Module, counted: data.View, source: Signal, token: data.View) -> None:
        m.d.sync += [
            counted.head.eq(0),
            counted.unit.eq(Mux(counted.head | token.ends_source, 0, counted.unit + 1)),
        ]
        with m.If(token.ends_round):
            m.d.sync += [source.eq(0), counted.source_lane.eq(0), counted.source_round.eq(0)]
            if self._lanes.rounds > 1:
                m.d.sync += counted.round.eq(counted.round + 1)
        with m.Elif(token.ends_source):
            m.d.sync += [source.eq(source + 1), counted.source_lane.eq(counted.source_lane + 1)]
            if self._lanes.rounds > 1:
                with m.If(counted.source_lane == self._lanes.count - 1):
                    m.d.sync += [counted.source_lane.eq(0), counted.source_round.eq(counted.source_round + 1)]

    @property
    def _visits_every_unit(self) -> Value:
        change = self.current.change
        return change.rescale | change.clear | (~change.learn & self._lanes.is_soft)

    def _describe(self, m: Module, token: data.View, source: Signal, round: Value) -> None:
        """Fill in what the request says about the source, and about each lane's own hypercolumn."""
        lanes, request, job = self._lanes, self.request, self.current
        m.d.comb += [
            token.row.eq(table(lanes.config.offsets[:-1], source)),
            token.cue.eq(select(request.cues, source)),
            token.is_first_source.eq(source == 0),
            *(token[name].eq(job[name]) for name in ("context", "first")),
            *(token[name].eq(request[name]) for name in ("clamp", "final", "odd")),
        ]
        for lane in lanes:
            cue = select([request.cues[h] for h in lanes.hypercolumns(lane)], round)
            state = select([request.states[h] for h in lanes.hypercolumns(lane)], round)
            m.d.comb += [token.cues[lane].eq(cue), token.states[lane].eq(Mux(job.first, cue, state))]
