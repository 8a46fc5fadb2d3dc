"""The RBF engine: `lanes` coordinates of one centre a clock, with recalls back to back in the pipeline.

A read or write walks one centre's words and then waits for the pipeline to empty, which keeps the order.
"""

import numpy as np
from amaranth import Cat, EnableInserter, Module, Mux, Signal, Value, signed
from amaranth.lib import data, wiring

from mnemogate.model.machine import Array
from mnemogate.model.rbf.machine import RbfMachine

from ..casts import limited, rounded
from ..datapath import delayed, product, times_constant, total
from ..packing import pack_words
from ..protocol import Protocol, Verb
from ..ram import Ram
from ..streams import engine_signature
from .gaussian import Gaussian
from .geometry import Geometry


class RbfEngine(wiring.Component):
    def __init__(self, protocol: Protocol, geometry: Geometry, machine: RbfMachine) -> None:
        super().__init__(engine_signature(protocol))
        self._geometry, self._config = geometry, geometry.config
        formats, rows = geometry.config.formats, geometry.config.rows
        centres = np.pad(machine.centres, ((0, 0), (0, -geometry.config.inputs % geometry.lanes)))
        self._centres = _ram(centres.reshape(geometry.depth, -1), formats["input"].width)
        self._gains = _ram(machine.gains.reshape(rows, 1), formats["gain"].width)
        self._weights = _ram(machine.weights, formats["weight"].width)

        # The step that enters the pipeline.
        self._running, self._recalling, self._writing = Signal(), Signal(), Signal()
        self._row, self._word = Signal(range(max(rows, 2))), Signal(range(max(geometry.words, 2)))
        self._address = Signal(range(max(geometry.depth, 2)))
        self._ends_centre = self._running & (self._word == geometry.words - 1)
        self._ends_request = self._ends_centre & (~self._recalling | (self._row == rows - 1))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        geometry, response = self._geometry, self.response.payload
        m.submodules.gaussian = gaussian = Gaussian(self._config)
        m.d.comb += gaussian.advance.eq(self.response.ready)
        # A stall holds the RAMs' outputs. It repeats a write, which does no harm.
        for name, ram in {"centres": self._centres, "gains": self._gains, "weights": self._weights}.items():
            m.submodules[name] = ram
            m.d.comb += ram.read_enable.eq(self.response.ready)
        recalled = _flag(m, self._ends_request & self._recalling, geometry.latency)
        accessed = _flag(m, self._ends_request & ~self._recalling, geometry.latency)
        self._sequence(m, accessed)
        self._write(m, accessed)

        m.d.comb += self._centres.read_address.eq(self._address)
        centre = geometry.word_layout(delayed(m, self._centres.read_data))
        gain = self._fetched(m, self._gains, geometry.distance_latency)
        weights = self._fetched(m, self._weights, geometry.basis_latency)
        m.d.comb += [gaussian.squares.eq(self._squares(m, centre)), gaussian.gain.eq(gain)]
        outputs = self._outputs(m, geometry.weights_layout(weights), gaussian.basis)

        read = Cat(self._gathered(m, centre), gain, weights)
        m.d.comb += [
            self.response.valid.eq(recalled | accessed),
            response.verb.eq(Mux(recalled, Verb.RECALL, Mux(self._writing, Verb.WRITE, Verb.READ))),
            response.body.eq(Mux(recalled, Cat(outputs), read)),
        ]
        return EnableInserter(self.response.ready)(m)

    def _sequence(self, m: Module, accessed: Value) -> None:
        request, words = self.request.payload, self._geometry.words
        busy = Signal()
        finished = (self._ends_request & self._recalling) | accessed
        m.d.comb += self.request.ready.eq(finished & self.response.ready)
        with m.If(~busy & self.request.valid):
            row = Mux(request.verb == Verb.RECALL, 0, request.body.read.address)
            m.d.sync += [busy.eq(1), self._running.eq(1), self._row.eq(row), self._word.eq(0)]
            m.d.sync += [
                self._recalling.eq(request.verb == Verb.RECALL),
                self._writing.eq(request.verb == Verb.WRITE),
            ]
            m.d.sync += self._address.eq(times_constant(row, words))
        with m.Elif(self._ends_request):
            m.d.sync += self._running.eq(0)
        with m.Elif(self._running):
            m.d.sync += [self._address.eq(self._address + 1), self._row.eq(self._row + self._ends_centre)]
            m.d.sync += self._word.eq(Mux(self._ends_centre, 0, self._word + 1))
        with m.If(finished):
            m.d.sync += busy.eq(0)

    def _word_of(self, m: Module, coordinates: data.View) -> Value:
        """This step's coordinates, a clock later, with zeros after the last."""
        layout = self._geometry.word_layout
        words = Signal(data.ArrayLayout(layout.size, self._geometry.words))
        m.d.comb += words.eq(coordinates.as_value())
        return delayed(m, words[self._word])

    def _write(self, m: Module, accessed: Value) -> None:
        """Recalls still in the pipeline need the old gain and weights, so those are written last."""
        body = self.request.payload.body.write
        m.d.comb += [
            self._centres.write_enable.eq(_flag(m, self._running & self._writing, 1)),
            self._centres.write_address.eq(delayed(m, self._address)),
            self._centres.write_data.eq(self._word_of(m, body.centre)),
        ]
        for ram, word in (self._gains, body.gain), (self._weights, body.weights):
            m.d.comb += [ram.write_address.eq(self._row), ram.write_data.eq(word)]
            m.d.comb += ram.write_enable.eq(accessed & self._writing)

    def _fetched(self, m: Module, ram: Ram, clocks: int) -> Value:
        """The word of the step that entered `clocks` ago."""
        m.d.comb += ram.read_address.eq(delayed(m, self._row, clocks - 2, reset=True))
        return delayed(m, ram.read_data)

    def _squares(self, m: Module, centre: data.View) -> Value:
        geometry = self._geometry
        inputs = geometry.word_layout(delayed(m, self._word_of(m, self.request.payload.body.recall.input)))
        differences = [delayed(m, x - c) for x, c in zip(inputs, centre, strict=True)]
        partial = total(m, [product(m, difference, difference) for difference in differences])
        starts = delayed(m, self._word == 0, geometry.distance_latency - 1)
        squares = Signal(signed(self._config.square_bits), reset_less=True)
        m.d.sync += squares.eq(Mux(starts, 0, squares) + partial if geometry.words > 1 else partial)
        return squares

    def _outputs(self, m: Module, weights: data.View, basis: Value) -> list[Value]:
        config, format, clocks = self._config, self._config.formats["output"], self._geometry.product_latency
        adds, starts = delayed(m, self._ends_centre, clocks), delayed(m, self._row == 0, clocks)
        outputs = []
        for weight in weights:
            term, running = product(m, weight, basis), Signal(signed(config.sum_bits), reset_less=True)
            with m.If(adds):
                m.d.sync += running.eq(Mux(starts, 0, running) + term)
            wide = delayed(m, rounded(running, config.output_shift, format))
            outputs.append(delayed(m, limited(wide, format)[: format.width]))
        return outputs

    def _gathered(self, m: Module, centre: data.View) -> Value:
        """The centre that was walked last, whole."""
        word = centre.as_value()
        whole = Signal(len(word) * self._geometry.words, reset_less=True)
        with m.If(delayed(m, self._running, 2)):
            m.d.sync += whole.eq(Cat(whole[len(word) :], word))
        return whole[: self._config.inputs * self._config.formats["input"].width]


def _flag(m: Module, value: Value, clocks: int) -> Value:
    return delayed(m, value, clocks, reset=True)


def _ram(codes: Array, width: int) -> Ram:
    """A word for each row, with its first code lowest."""
    return Ram(width * codes.shape[1], len(codes), pack_words((codes, width)))
