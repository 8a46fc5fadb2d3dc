"""The CMAC engine: an issuer, a pipeline that never stalls, and a queue that absorbs back-pressure."""

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import data, wiring

from mnemogate.model.cmac import CmacMachine

from ..protocol import Verb
from ..ram import Ram
from ..streams import engine_signature
from .frozen import RecallPipeline
from .geometry import Geometry
from .issuer import QUEUE_DEPTH, Issuer
from .pipeline import LearningPipeline

_QUEUE_LATENCY = 2


class CmacEngine(wiring.Component):
    def __init__(self, geometry: Geometry, machine: CmacMachine) -> None:
        self._geometry, self._machine = geometry, machine
        super().__init__(engine_signature(geometry.protocol))

    @staticmethod
    def latency(geometry: Geometry) -> int:
        return _pipeline_type(geometry).latency(geometry) + _QUEUE_LATENCY

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        geometry, response = self._geometry, self.response
        m.submodules.issuer = issuer = Issuer(geometry, self._machine)
        m.submodules.pipeline = pipeline = _pipeline_type(geometry)(geometry, self._machine)
        wiring.connect(m, wiring.flipped(self.request), issuer.request)
        answer = self._queue(m, pipeline)
        m.d.comb += [
            pipeline.operation.eq(issuer.operation),
            pipeline.settings.eq(issuer.settings),
            issuer.will_replay.eq(pipeline.will_replay),
            issuer.is_replaying.eq(pipeline.is_replaying),
            issuer.overflow.eq(pipeline.overflow),
            issuer.answered.eq(response.valid & response.ready),
            response.payload.verb.eq(answer.verb),
            # Nothing follows a status request until it is answered, so the settings can bypass the queue.
            response.payload.body.eq(Mux(answer.verb == Verb.STATUS, issuer.settings, answer.body)),
        ]
        return m

    def _queue(self, m: Module, pipeline: Any) -> Any:
        """The oldest answer. The issuer's count of what is owed keeps the queue from filling."""
        m.submodules.queue = ram = Ram(self._geometry.answer.size, QUEUE_DEPTH)
        newest, oldest = Signal(range(QUEUE_DEPTH)), Signal(range(QUEUE_DEPTH))
        m.d.comb += [
            ram.write_address.eq(newest),
            ram.write_enable.eq(pipeline.has_answer),
            ram.write_data.eq(pipeline.answer),
            ram.read_address.eq(oldest),
            ram.read_enable.eq(self.response.ready | ~self.response.valid),
        ]
        m.d.sync += newest.eq(newest + pipeline.has_answer)
        with m.If(ram.read_enable):
            m.d.sync += self.response.valid.eq(oldest != newest)
            with m.If(oldest != newest):
                m.d.sync += oldest.eq(oldest + 1)
        return data.View(self._geometry.answer, ram.read_data)


def _pipeline_type(geometry: Geometry) -> Any:
    return LearningPipeline if Verb.LEARN in geometry.protocol.commands else RecallPipeline
