"""The engine of every BCPNN core: the sweep logic and its settings, in front of a synapse store."""

from typing import Any

from amaranth import Cat, Module, Signal
from amaranth.lib import wiring

from ..protocol import Protocol, Verb
from ..streams import engine_signature
from .ports import Lanes
from .sweeper import Sweeper

#: Clocks that the engine adds to a recall's sweeps.
RECALL_OVERHEAD = 2


class Engine(wiring.Component):
    """Serves one request at a time, and takes it from `request` only as it is answered.

    `store` has `store_signature`; `settings` are the power-on values of the run-time settings.
    """

    def __init__(self, protocol: Protocol, lanes: Lanes, store: Any, settings: dict[str, int]) -> None:
        self._lanes, self._store, self._settings = lanes, store, settings
        super().__init__(engine_signature(protocol))

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.store = store = self._store
        m.submodules.sweeper = sweeper = Sweeper(self._lanes)
        request = self.request.payload
        settings = {
            name: Signal.like(getattr(sweeper, name), name=name, init=value, reset_less=True)
            for name, value in self._settings.items()
        }
        wiring.connect(m, sweeper.fetch, store.fetch)
        wiring.connect(m, store.rows, sweeper.rows)
        m.d.comb += [getattr(sweeper, name).eq(setting) for name, setting in settings.items()]
        m.d.comb += [port.eq(cue) for port, cue in zip(sweeper.cues, request.body.recall.cue, strict=True)]
        m.d.comb += [sweeper.clamp.eq(request.body.recall.clamp), store.command.payload.eq(request)]

        serving, configuring = Signal(), Signal()
        is_recall, is_configure = request.verb == Verb.RECALL, request.verb == Verb.CONFIGURE
        begins = self.request.valid & ~serving
        m.d.sync += [sweeper.start.eq(begins & is_recall), configuring.eq(begins & is_configure)]
        with m.If(begins):
            m.d.sync += [serving.eq(1), store.command.valid.eq(~is_recall & ~is_configure)]
        with m.If(configuring):
            m.d.sync += [setting.eq(request.body.configure[name]) for name, setting in settings.items()]
        with m.If(sweeper.done | configuring | (store.command.valid & store.command.ready)):
            m.d.sync += [self.response.valid.eq(1), store.command.valid.eq(0)]
        with m.If(self.response.valid & self.response.ready):
            m.d.sync += [self.response.valid.eq(0), serving.eq(0)]
            m.d.comb += self.request.ready.eq(1)
        self._answer(m, sweeper, settings)
        return m

    def _answer(self, m: Module, sweeper: Sweeper, settings: dict[str, Signal]) -> None:
        verb, response = self.request.payload.verb, self.response.payload
        m.d.comb += [response.verb.eq(verb), response.body.eq(self._store.answer)]
        with m.If(verb == Verb.RECALL):
            m.d.comb += response.body.recall.eq(Cat(*sweeper.pattern, sweeper.sweeps, sweeper.settled))
        with m.If(verb == Verb.STATUS):
            m.d.comb += [response.body.status[name].eq(setting) for name, setting in settings.items()]
