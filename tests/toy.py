"""The smallest memory that has every verb: a table of sums. It tests all that is shared between memories."""

from dataclasses import dataclass

import numpy as np
from amaranth import Module, Mux, Signal
from amaranth.lib import wiring

from mnemogate.hw.design import Design, RamUse, Timing
from mnemogate.hw.protocol import Command, Field, Verb
from mnemogate.hw.ram import Ram
from mnemogate.hw.streams import engine_signature
from mnemogate.model.machine import Machine


@dataclass(frozen=True)
class ToyConfig:
    cells: int = 11
    terms: int = 2  # more make a learn take several beats


class ToyMachine(Machine):
    config_type = ToyConfig
    formats = property(lambda self: {})
    state_words = property(lambda self: self.config.cells)
    settings = property(lambda self: {"learning": self.learning})

    def __init__(self, config):
        super().__init__(config)
        self.sums = np.zeros(config.cells, dtype=np.int64)
        self.learning = 1

    def learn(self, cells, terms):
        before = np.empty(len(cells), dtype=np.int64)
        for row, cell in enumerate(cells):
            before[row] = self.sums[cell]
            self.sums[cell] = (before[row] + self.learning * terms[row].sum()) % 2**16
        return (before,)

    def recall(self, cells):
        return (self.sums[cells],)

    read = recall

    def write(self, addresses, words):
        self.sums[addresses] = words
        return ()

    def clear(self):
        self.sums[:] = 0

    def configure(self, learning):
        self.learning = learning

    def state(self):
        return {"sums": self.sums}

    def restore(self, state):
        self.sums = state["sums"]


class ToyEngine(wiring.Component):
    def __init__(self, design):
        self._design = design
        super().__init__(engine_signature(design.protocol))

    def elaborate(self, platform):
        m = Module()
        machine, request, response = self._design.machine, self.request.payload, self.response.payload
        m.submodules.ram = ram = Ram(16, machine.config.cells, machine.sums)
        learning = Signal(init=machine.learning, reset_less=True)
        sweep = Signal(range(machine.config.cells))
        cell = request.body.recall.cell
        m.d.comb += [ram.read_address.eq(cell), ram.write_address.eq(cell), response.verb.eq(request.verb)]
        m.d.comb += response.body.eq(Mux(request.verb == Verb.STATUS, learning, ram.read_data))
        with m.FSM():
            with m.State("read"), m.If(self.request.valid):
                with m.If((request.verb == Verb.CLEAR) & (not self._design.frozen)):
                    m.d.comb += [ram.write_address.eq(sweep), ram.write_enable.eq(1)]
                    m.d.sync += sweep.eq(sweep + 1)
                with m.If((request.verb != Verb.CLEAR) | (sweep == machine.config.cells - 1)):
                    m.d.sync += sweep.eq(0)
                    m.next = "answer"
            with m.State("answer"):
                m.d.comb += self.response.valid.eq(1)
                with m.If(self.response.ready):
                    m.d.comb += self.request.ready.eq(1)
                    self._apply(m, request, ram, learning)
                    m.next = "read"
        return m

    def _apply(self, m, request, ram, learning):
        if not self._design.frozen:
            with m.If((request.verb == Verb.LEARN) & learning):
                m.d.comb += [
                    ram.write_enable.eq(1),
                    ram.write_data.eq(ram.read_data + sum(request.body.learn.terms)),
                ]
        with m.If(request.verb == Verb.WRITE):
            m.d.comb += [ram.write_enable.eq(1), ram.write_data.eq(request.body.write.sum)]
        with m.If(request.verb == Verb.CONFIGURE):
            m.d.sync += learning.eq(request.body.configure.learning)


class ToyDesign(Design):
    widest_beat = 32

    def commands(self):
        cell, total, learning = Field.index("cell", self.config.cells), Field("sum", 16), Field("learning", 1)
        terms = Field("terms", 9, signed=True, count=self.config.terms, minimum=-200, maximum=220)
        commands = {
            Verb.RECALL: Command((cell,), (total,)),
            Verb.READ: Command((cell,), (total,)),
            Verb.WRITE: Command((cell, total)),
            Verb.CONFIGURE: Command((learning,)),
            Verb.STATUS: Command((), (learning,)),
        }
        return (
            commands
            if self.frozen
            else commands | {Verb.LEARN: Command((cell, terms), (total,)), Verb.CLEAR: Command()}
        )

    def engine(self):
        return ToyEngine(self)

    def rams(self):
        return [RamUse("sums", self.config.cells, 16)]

    def timing(self):
        return {verb: Timing(2, 1) for verb in (Verb.LEARN, Verb.RECALL) if verb in self.protocol.commands}


def toy_design(cells=11, terms=2, seed=0, **options):
    machine = ToyMachine(ToyConfig(cells, terms))
    machine.sums[:] = np.random.default_rng(seed).integers(2**16, size=cells)
    return ToyDesign(machine, **options)
