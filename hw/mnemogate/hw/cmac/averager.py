"""The second layer: a running mean of each weight."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from mnemogate.model.cmac import CmacMachine
from mnemogate.model.cmac.kernels import narrow

from ..datapath import delayed, total
from ..packing import pack_words
from ..protocol import Verb
from .answers import addressed, is_addressed, predictions
from .bank import Bank
from .geometry import Geometry
from .stages import staged

_BANK_LATENCY = 3


class Averager(wiring.Component):
    """Follows the first layer, and sees only operations that have retired, so it never replays.

    `rows` come two clocks before their `operation`. With it come the first layer's answer `body` and the
    weights `before` and `after` its step. `finished` and `answer` follow by `latency` clocks.
    """

    def __init__(self, geometry: Geometry, machine: CmacMachine) -> None:
        self._geometry, self._config, self._machine = geometry, geometry.config, machine
        self._mean, self._count = machine.formats["mean"], machine.formats["count"]
        weights, body = geometry.each_bank(geometry.each_output("weight")), geometry.answer["body"].width
        super().__init__(
            {
                "rows": In(geometry.each_bank(geometry.row_shape)),
                "operation": In(geometry.operation),
                "body": In(body),
                "before": In(weights),
                "after": In(weights),
                "layer": In(2),
                "finished": Out(geometry.operation),
                "answer": Out(body),
            }
        )

    @staticmethod
    def latency(geometry: Geometry) -> int:
        return geometry.sum_latency + 3

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        geometry, align = self._geometry, self._config.arithmetic.mean_align
        operations = [self.operation]
        for stage in range(self.latency(geometry)):
            operations.append(staged(m, operations[-1], f"stage{stage}"))
        before, after = delayed(m, self.before), delayed(m, self.after)
        words = [
            self._bank(m, k, after[k], operations[1], operations[2]) for k in range(self._config.tilings)
        ]

        sums = []
        for output in range(self._config.outputs):
            terms = [
                delayed(m, Mux(word.count.any(), word.mean[output], weights[output].shift_left(align)))
                for word, weights in zip(words, before, strict=True)
            ]
            sums.append(total(m, terms, geometry.sum_latency))

        first = delayed(m, self.body, geometry.sum_latency + 2)
        second = delayed(m, addressed(geometry, operations[1], words), geometry.sum_latency + 1)
        read = Cat(first[: geometry.each_output("weight").size], second)
        predicted = Mux(self.layer == 2, predictions(geometry, sums, self._mean), first)
        m.d.comb += [
            self.answer.eq(delayed(m, Mux(operations[-2].verb == Verb.READ, read, predicted))),
            self.finished.eq(operations[-1]),
        ]
        return m

    def _bank(self, m: Module, k: int, weights: Any, updating: Any, writing: Any) -> Any:
        """One bank with its update. Returns the word as it was before `updating`."""
        config, machine, layout = self._config, self._machine, self._geometry.mean_word
        cells = slice(k, None, config.tilings)
        init = pack_words(
            (machine.means.T[cells], self._mean.width), (machine.counts[cells, None], self._count.width)
        )
        m.submodules[f"bank{k}"] = bank = Bank(layout, config.tiling.rows, _BANK_LATENCY, init)

        new = Signal(layout, reset_less=True, name=f"bank{k}_new")
        count = bank.word.count
        m.d.sync += new.count.eq(count + ~count.all())
        shift = _floor_log2_of_next(count)
        for weight, mean, moved in zip(weights, bank.word.mean, new.mean, strict=True):
            gap = weight.shift_left(config.arithmetic.mean_align) - mean
            draw = updating.draw if config.needs_noise else 0
            most = self._count.width - 1
            m.d.sync += moved.eq(
                mean + narrow(gap.shift_left(most) >> shift, most, self._mean.rounding_mode, draw)
            )

        stored = Mux(writing.sweeps, 0, Cat(writing.body.write.mean, writing.body.write.count))
        m.d.comb += [
            bank.row.eq(self.rows[k]),
            bank.forwards.eq(updating.averages),
            bank.forwarded.eq(new),
            bank.write.eq(writing.averages | writing.stores_means & is_addressed(self._geometry, writing, k)),
            bank.data.eq(Mux(writing.is_direct, stored, new)),
        ]
        return bank.word


def _floor_log2_of_next(count: Value) -> Value:
    """That of `count + 1`, saturating, without waiting for the adder."""
    result = Value.cast(0)
    for bit in range(1, len(count)):
        result = Mux(count[bit:].any() | count[:bit].all(), bit, result)
    return result
