"""What flows down the pipeline, and the clock at which each thing happens to it."""

from dataclasses import dataclass
from typing import Any

from amaranth import Shape, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from mnemogate.model.cmac.config import CmacConfig
from mnemogate.model.cmac.kernels import DRAW_BITS

from ..casts import shape_of
from ..datapath import total_latency
from ..protocol import Protocol, Verb
from ..streams import VERB_BITS, message_layout

_ADDERS_PER_CLOCK = 2  # sums of four operands a clock keep the hazard window short

#: Clocks from a bank's read to the register that holds its word.
FETCHED = 2


@dataclass(frozen=True)
class Geometry:
    """Stages are numbered from the clock at which the banks are read; `head` is negative."""

    config: CmacConfig
    protocol: Protocol

    @property
    def address_latency(self) -> int:
        return (
            3
            if self.config.tiling.hashed
            else max(total_latency(self.config.inputs, _ADDERS_PER_CLOCK), 1) + 1
        )

    @property
    def head(self) -> int:
        """Rows are ready a clock before the read, so that comparing them is off the banks' paths."""
        return -1 - self.address_latency

    @property
    def sum_latency(self) -> int:
        return total_latency(self.config.tilings, _ADDERS_PER_CLOCK)

    @property
    def summed(self) -> int:
        return FETCHED + self.sum_latency

    @property
    def stepped(self) -> int:
        """Where the error is exact, and the step follows from it."""
        return self.summed + 2

    @property
    def written(self) -> int:
        return self.stepped + 1

    @property
    def retired(self) -> int:
        return self.written + 1

    @property
    def bank_bits(self) -> int:
        return self.config.tilings.bit_length() - 1

    @property
    def row_shape(self) -> Shape:
        return Shape(max(self.config.tiling.row_bits, 1))

    def each_bank(self, shape: Any) -> data.ArrayLayout:
        return data.ArrayLayout(shape, self.config.tilings)

    def each_output(self, quantity: str) -> data.ArrayLayout:
        return data.ArrayLayout(shape_of(self.config.arithmetic.formats[quantity]), self.config.outputs)

    @property
    def mean_word(self) -> data.StructLayout:
        count = shape_of(self.config.arithmetic.formats["count"])
        return data.StructLayout({"mean": self.each_output("mean"), "count": count})

    @property
    def step_shape(self) -> Shape:
        return signed(self.config.arithmetic.largest_step.bit_length() + 1)

    @property
    def operation(self) -> data.StructLayout:
        """One trip down the pipeline. Fields that an option needs exist only with that option."""
        config = self.config
        members = {
            "verb": VERB_BITS,
            "answers": 1,  # it owes a response
            "is_direct": 1,  # its row comes from `body.read.address`, not from inputs
            "stores": 1,  # it writes `body.write` to one bank, or zeros to all if it `sweeps`
            "sweeps": 1,
            "updates": 1,  # it adds a step to its cells
            "body": _bodies(self.protocol.requests, Verb.LEARN, Verb.RECALL, Verb.READ, Verb.WRITE),
        }
        optional = {
            "stores_means": config.averages,
            "averages": config.averages,
            "is_paired": config.depth > 1,  # the next operation is its back step
            "is_back": config.depth > 1,  # the previous sample's share of a depth-2 step
            "halvings": len(config.halvings).bit_length(),
            "draw": DRAW_BITS * config.needs_noise,
        }
        return data.StructLayout(members | {name: int(bits) for name, bits in optional.items() if bits})

    @property
    def answer(self) -> data.StructLayout:
        body = _bodies(self.protocol.responses, Verb.RECALL, Verb.READ)
        return data.StructLayout({"verb": VERB_BITS, "body": body})

    @property
    def settings(self) -> data.StructLayout:
        return message_layout(self.protocol.responses)["body"].shape["status"].shape

    @property
    def pipeline_signature(self) -> wiring.Signature:
        """An operation enters every clock, all flags low if there is nothing to do, unless `is_replaying`."""
        return wiring.Signature(
            {
                "operation": In(self.operation),
                "settings": In(self.settings),
                "will_replay": Out(1),
                "is_replaying": Out(1),
                "overflow": Out(1),
                "has_answer": Out(1),
                "answer": Out(self.answer),
            }
        )


def _bodies(direction: Any, *verbs: Verb) -> data.UnionLayout:
    bodies = dict(message_layout(direction)["body"].shape)
    names = [verb.name.lower() for verb in verbs]
    return data.UnionLayout({name: bodies[name].shape for name in names if name in bodies})
