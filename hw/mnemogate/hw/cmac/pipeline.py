"""The first layer: banks, the corrector, and replay after an overflow."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import data, wiring

from mnemogate.model.cmac import CmacMachine

from ..casts import limited, overflows
from ..datapath import delayed
from ..packing import pack_words
from ..protocol import Verb
from .addresses import Addresser
from .answers import addressed, is_addressed, predictions
from .averager import Averager
from .bank import Bank
from .corrector import Corrector
from .geometry import Geometry
from .stages import cancelled, staged


class LearningPipeline(wiring.Component):
    """Takes an operation every clock and never stalls.

    A weight that overflows breaks the linearity that the corrector relies on. Every later operation in
    flight is then void: it runs on with no effect, and goes round to the head again in the same order.
    """

    def __init__(self, geometry: Geometry, machine: CmacMachine) -> None:
        self._geometry, self._config, self._machine = geometry, geometry.config, machine
        self._weight = geometry.config.arithmetic.weight
        super().__init__(geometry.pipeline_signature)

    @staticmethod
    def latency(geometry: Geometry) -> int:
        second_layer = Averager.latency(geometry) if geometry.config.averages else 0
        return geometry.retired - geometry.head + 1 + second_layer

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        geometry = self._geometry
        operations, is_void = self._ring(m)
        m.submodules.addresser = addresser = Addresser(geometry)
        m.submodules.corrector = corrector = Corrector(geometry)
        matched = geometry.stepped - 1
        m.d.comb += [
            addresser.operation.eq(operations[geometry.head]),
            corrector.operations.eq(Cat(operations[stage] for stage in range(geometry.stepped + 1))),
            corrector.settings.eq(self.settings),
            corrector.counts.eq(operations[matched].updates & ~is_void[matched]),
        ]

        stepping = operations[geometry.stepped]
        writing = cancelled(m, operations[geometry.written], is_void[geometry.written] | self.overflow)
        banks = [self._bank(m, k) for k in range(self._config.tilings)]
        updates = [self._update(m, k, bank, corrector.steps, writing) for k, bank in enumerate(banks)]
        for k, bank in enumerate(banks):
            m.d.comb += [
                bank.row.eq(addresser.rows[k]),
                bank.forwards.eq(stepping.updates & ~is_void[geometry.stepped]),
                corrector.fetched[k].eq(bank.fetched),
                corrector.matches[k].eq(bank.matches),
            ]
        self._detect_overflow(m, writing, Cat(overflowed for _, overflowed in updates).any(), operations)

        retired = cancelled(m, operations[geometry.retired], is_void[geometry.retired])
        word = delayed(m, addressed(geometry, stepping, [bank.word for bank in banks]))
        predicted = predictions(geometry, [delayed(m, summed) for summed in corrector.sums], self._weight)
        body = delayed(m, Mux(writing.verb == Verb.READ, word, predicted))
        if self._config.averages:
            retired, body = self._second_layer(m, retired, body, banks, [new for new, _ in updates], writing)
        m.d.comb += [self.has_answer.eq(retired.answers), self.answer.verb.eq(retired.verb)]
        m.d.comb += self.answer.body.eq(body)
        return m

    def _ring(self, m: Module) -> tuple[dict[int, Any], dict[int, Value]]:
        """Each stage's operation, and whether it is void."""
        geometry = self._geometry
        entering = Signal(geometry.operation)
        operations: dict[int, Any] = {geometry.head - 1: entering}
        is_void: dict[int, Value] = {geometry.head - 1: Const(0)}
        for stage in range(geometry.head, geometry.retired + 1):
            operations[stage] = staged(m, operations[stage - 1], f"stage{stage - geometry.head}")
            is_void[stage] = delayed(m, is_void[stage - 1] | self.overflow, reset=True)
        m.d.comb += [
            self.will_replay.eq(is_void[geometry.written] | self.overflow),
            self.is_replaying.eq(is_void[geometry.retired]),
            entering.eq(Mux(self.is_replaying, operations[geometry.retired], self.operation)),
        ]
        return operations, is_void

    def _bank(self, m: Module, k: int) -> Bank:
        config, geometry = self._config, self._geometry
        words = pack_words((self._machine.weights.T[k :: config.tilings], self._weight.width))
        m.submodules[f"bank{k}"] = bank = Bank(
            geometry.each_output("weight"), config.tiling.rows, geometry.written, words
        )
        return bank

    def _update(self, m: Module, k: int, bank: Bank, steps: Any, writing: Any) -> tuple[Value, Value]:
        """Add the steps to one bank's word. Returns the new word, and whether any weight overflowed."""
        width = self._weight.width
        sums = Signal(
            data.ArrayLayout(signed(max(width, self._geometry.step_shape.width) + 1), self._config.outputs),
            reset_less=True,
            name=f"bank{k}_sums",
        )
        m.d.sync += [
            wide.eq(weight + step) for wide, weight, step in zip(sums, bank.word, steps, strict=True)
        ]
        new = Cat(limited(wide, self._weight)[:width] for wide in sums)
        stored = Mux(writing.sweeps, 0, writing.body.write.weight)
        m.d.comb += [
            # Only a back step outlives an overflow, so without one the limiter stays out of this loop.
            bank.forwarded.eq(new if self._config.depth > 1 else Cat(wide[:width] for wide in sums)),
            bank.write.eq(writing.updates | writing.stores & is_addressed(self._geometry, writing, k)),
            bank.data.eq(Mux(writing.is_direct, stored, new)),
        ]
        return new, Cat(overflows(wide, self._weight) for wide in sums).any()

    def _detect_overflow(
        self, m: Module, writing: Any, overflowed: Value, operations: dict[int, Any]
    ) -> None:
        """`overflow` is high in the clock after the write. It waits for a back step, which is still right."""
        happened = Signal()
        waits = operations[self._geometry.written].is_back if self._config.depth > 1 else Const(0)
        m.d.sync += happened.eq(writing.updates & overflowed | happened & waits)
        m.d.comb += self.overflow.eq(happened & ~waits)

    def _second_layer(
        self, m: Module, retired: Any, body: Value, banks: list[Bank], new: list[Value], writing: Any
    ) -> tuple[Any, Value]:
        m.submodules.averager = averager = Averager(self._geometry, self._machine)
        m.d.comb += [
            averager.operation.eq(retired),
            averager.body.eq(body),
            averager.layer.eq(self.settings.layer),
        ]
        for k, bank in enumerate(banks):
            after = delayed(m, new[k])
            if self._config.depth > 1:
                # The back step, one clock behind, also changes the cells that the two samples share.
                after = Mux(writing.is_back & delayed(m, bank.matches[0], 3), new[k], after)
            m.d.comb += [
                averager.rows[k].eq(bank.late_row),
                averager.before[k].eq(delayed(m, bank.word, 2)),
                averager.after[k].eq(after),
            ]
        return averager.finished, averager.answer
