"""The matrix engine: one request at a time, row after row, `lanes` weights a clock.

An asynchronous sweep bets that no neuron changes. When one does, the rows behind it in the pipeline are
dropped and read again, so the result is that of updating one neuron at a time.
"""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import data, wiring
from amaranth.utils import ceil_log2

from mnemogate.model.matrix.machine import MatrixMachine

from ..casts import limited, rounded, shape_of
from ..datapath import chosen, delayed
from ..protocol import Protocol, Verb
from ..streams import engine_signature
from .control import Control
from .geometry import Geometry
from .lanes import LaneGroup
from .sequencer import Sequencer


class MatrixEngine(wiring.Component):
    def __init__(self, protocol: Protocol, geometry: Geometry, machine: MatrixMachine) -> None:
        super().__init__(engine_signature(protocol))
        self._geometry, self._config, self._machine = geometry, geometry.config, machine
        self._control, self._sequencer = Control(geometry.drain), Sequencer(geometry)
        self._body = self.request.payload.body
        config = geometry.config

        def registers(width: int, count: int, name: str) -> Value:
            return Signal(data.ArrayLayout(signed(width), count), reset_less=True, name=name)

        # Both shift by an element at a time: results enter at the end, and operands leave at the front.
        widest = max(geometry.width("output"), geometry.learns * geometry.width("target"))
        self._outputs = registers(widest, config.outputs, "outputs")
        self._chunk = registers(geometry.width("weight"), config.chunk, "chunk")
        self._inputs = self._body.recall.key
        if config.feeds_back:
            self._inputs = registers(geometry.width("input"), config.inputs, "state")
        self._next_row = Signal(range(config.outputs + 1))
        self._drop, self._resume = Signal(), Signal()  # the two clocks after an asynchronous change

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.control = control = self._control
        m.submodules.sequencer = sequencer = self._sequencer
        m.d.comb += [
            control.request_valid.eq(self.request.valid),
            self.request.ready.eq(control.request_ready),
            control.verb.eq(self.request.payload.verb),
            self.response.valid.eq(control.response_valid),
            control.response_ready.eq(self.response.ready),
            control.busy.eq(sequencer.running | self._drop),
        ]
        step = self._step(m)
        total, saturated = self._lanes(m, step)
        total, has_total = self._accumulate(m, total)
        value = self._activate(m, total)
        commit = self._unless_dropped(m, has_total & control.doing[Verb.RECALL], 2) & ~self._drop
        self._position(m, commit)

        target_used = delayed(m, sequencer.running & sequencer.ends_sum & control.doing[Verb.LEARN])
        self._shift(m, self._outputs, self._first_outputs(), value, commit | target_used)
        weight_moves = step.write | (has_total & control.doing[Verb.READ])
        self._shift(m, self._chunk, self._body.write.weights, total, weight_moves)
        if self._config.feeds_back:
            self._feed_back(m, value, commit)
        self._respond(m, saturated)
        return m

    def _position(self, m: Module, commit: Value) -> None:
        """A walk starts at the first row not yet done, or at the chunk that a read or write names."""
        control, sequencer, config = self._control, self._sequencer, self._config
        address, chunk_bits = self._body.read.address, ceil_log2(config.chunks_per_row)
        single = delayed(m, control.doing[Verb.READ] | control.doing[Verb.WRITE])
        first_column = address[:chunk_bits].shift_left(ceil_log2(config.chunk))
        m.d.comb += [
            sequencer.single.eq(single),
            sequencer.start.eq(delayed(m, control.begin_sweep, 2, reset=True) | self._resume),
            sequencer.start_row.eq(self._next_row),
            sequencer.start_column.eq(delayed(m, Mux(single, first_column, 0))),
        ]
        with m.If(control.begin_sweep):
            m.d.sync += self._next_row.eq(Mux(single, address[chunk_bits:], 0))
        with m.Elif(commit):
            m.d.sync += self._next_row.eq(self._next_row + 1)

    def _step(self, m: Module) -> Value:
        """The lanes' next step, a clock after the sequencer."""
        geometry, sequencer, doing = self._geometry, self._sequencer, self._control.doing
        word = sequencer.column[geometry.lane_bits :]
        on_diagonal = word == sequencer.row[geometry.lane_bits :] if self._config.feeds_back else 0
        exists = sequencer.column < self._config.columns
        issued, step = Signal(geometry.step_layout), Signal(geometry.step_layout)
        m.d.sync += [
            issued.address.eq(sequencer.address),
            issued.word.eq(word),
            issued.select.eq(Mux(sequencer.single, sequencer.column, sequencer.row)[: geometry.lane_bits]),
            issued.selected.eq(Mux(sequencer.single, exists, doing[Verb.LEARN] & on_diagonal)),
            issued.probe.eq(doing[Verb.READ]),
            issued.learn.eq(sequencer.running & doing[Verb.LEARN] if geometry.learns else 0),
            issued.write.eq(sequencer.running & doing[Verb.WRITE]),
            issued.clear.eq(sequencer.running & doing[Verb.CLEAR]),
        ]
        operand = Mux(issued.learn, self._outputs[0], Mux(issued.write, self._chunk[0], 0))
        m.d.comb += [step.eq(issued), step.operand.eq(operand)]
        return step

    def _lanes(self, m: Module, step: data.View) -> tuple[Value, Value]:
        """Each step's sum, and whether it hit a limit."""
        geometry, config = self._geometry, self._config
        contents = geometry.lane_contents(self._machine.weights)
        inputs = [*self._inputs, *[Const(config.one("input"))] * config.bias]
        total, saturated = Const(0), Const(0)
        for first in range(0, geometry.lanes, geometry.group_lanes):
            group = LaneGroup(geometry, first, contents[first : first + geometry.group_lanes])
            m.submodules[f"lanes_from_{first}"] = group
            m.d.comb += [group.step_in.eq(step), group.sum_in.eq(total), group.saturated_in.eq(saturated)]
            for lane, words in enumerate(group.inputs, first):
                m.d.comb += [
                    word.eq(value) for word, value in zip(words, inputs[lane :: geometry.lanes], strict=False)
                ]
            step, total, saturated = group.step_out, group.sum_out, group.saturated_out
        return total, saturated

    def _unless_dropped(self, m: Module, flag: Value, clocks: int) -> Value:
        line = Signal(clocks)
        m.d.sync += line.eq(Mux(self._drop, 0, Cat(flag, line)))
        return line[-1]

    def _accumulate(self, m: Module, partial: Value) -> tuple[Value, Value]:
        """The running sum, and whether it is a whole row's."""
        sequencer, clocks = self._sequencer, 1 + self._geometry.sum_latency
        valid = self._unless_dropped(m, sequencer.running & ~self._resume, clocks)
        ends = delayed(m, sequencer.ends_sum, clocks)
        total, starts = Signal.like(partial, reset_less=True), Signal(init=1)
        m.d.sync += [total.eq(Mux(starts, 0, total) + partial), starts.eq(~valid | ends)]
        return total, self._unless_dropped(m, valid & ends, 1)

    def _activate(self, m: Module, total: Value) -> Value:
        """The row's output, two clocks later."""
        config, format = self._config, self._config.formats["output"]
        one = config.one("output")
        if config.activation == "sign":
            tied, negative = delayed(m, total == 0, 2), delayed(m, total[-1], 2)
            value = Mux(tied, self._outputs[0] if config.feeds_back else 0, Mux(negative, -one, one))
        else:
            wide = delayed(m, rounded(total, config.output_shift, format))
            clipped = Mux(wide > one, one, Mux(wide < -one, -one, wide))
            value = delayed(m, clipped if config.activation == "clip" else limited(wide, format))
        narrow = Signal(shape_of(format))
        m.d.comb += narrow.eq(value)
        return narrow

    def _first_outputs(self) -> Any:
        if self._config.feeds_back:
            return self._body.recall.key
        return self._body.learn.target if self._geometry.learns else None

    def _shift(
        self, m: Module, elements: data.View, first: data.View, entering: Value, advance: Value
    ) -> None:
        with m.If(advance):
            m.d.sync += [elements.eq(elements.as_value()[len(elements[0]) :]), elements[-1].eq(entering)]
        if first is not None:
            with m.If(self._control.load):
                m.d.sync += [element.eq(value) for element, value in zip(elements, first, strict=True)]

    def _feed_back(self, m: Module, value: Value, commit: Value) -> None:
        control = self._control
        changes = commit & (value != self._outputs[0])
        m.d.sync += control.changed.eq(~control.begin_sweep & (control.changed | changes))
        max_sweeps = Signal.like(
            control.max_sweeps, reset_less=True, init=self._machine.settings["max_sweeps"]
        )
        m.d.comb += control.max_sweeps.eq(max_sweeps)
        with m.If(control.load & control.doing[Verb.CONFIGURE]):
            m.d.sync += max_sweeps.eq(self._body.configure.max_sweeps)
        begins = delayed(m, control.begin_sweep)
        if self._config.update == "asynchronous":
            m.d.sync += [self._drop.eq(changes), self._resume.eq(self._drop)]
            self._write_state(m, begins, delayed(m, self._next_row), delayed(m, value, 2))
        else:
            with m.If(begins):
                m.d.sync += self._inputs.eq(self._outputs)

    def _write_state(self, m: Module, begins: Value, neuron: Value, value: Value) -> None:
        """Copy all neurons, or change one. Its number is decoded in two halves, a clock ahead."""
        count = self._config.inputs
        half = ceil_log2(count) // 2
        lows = [delayed(m, neuron[:half] == low) for low in range(1 << half)]
        highs = [
            delayed(m, self._drop & (neuron[half:] == high)) for high in range(((count - 1) >> half) + 1)
        ]
        for index, (state, output) in enumerate(zip(self._inputs, self._outputs, strict=True)):
            changed = chosen(highs[index >> half] & lows[index % len(lows)], value, state, len(state))
            m.d.sync += state.eq(Mux(begins, output, changed))

    def _respond(self, m: Module, saturated: Value) -> None:
        control, response = self._control, self.response.payload
        m.d.comb += response.verb.eq(delayed(m, self.request.payload.verb))
        recall = response.body.recall
        m.d.comb += [field.eq(output) for field, output in zip(recall.output, self._outputs, strict=True)]
        if self._config.feeds_back:
            m.d.comb += [recall.sweeps.eq(control.sweeps), recall.settled.eq(~control.changed)]
            with m.If(control.doing[Verb.STATUS]):
                m.d.comb += response.body.status.max_sweeps.eq(control.max_sweeps)
        with m.If(control.doing[Verb.READ]):
            m.d.comb += response.body.read.weights.eq(self._chunk)
        if self._geometry.learns:
            ever = Signal()
            m.d.sync += ever.eq(~control.load & (ever | saturated))
            with m.If(control.doing[Verb.LEARN]):
                m.d.comb += response.body.learn.saturated.eq(ever)
