"""Turns requests into operations, and holds the settings."""

from enum import IntEnum
from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from mnemogate.model.cmac import CmacMachine
from mnemogate.model.cmac.plan import next_step
from mnemogate.model.noise import next_noise

from ..datapath import delayed
from ..protocol import Verb
from ..streams import message_layout
from .geometry import Geometry

#: The responses that may be owed. The pipeline cannot stall, so each has its place in the queue beforehand.
QUEUE_DEPTH = 32
_CREDIT_LAG = 4


class Traffic(IntEnum):
    """Requests of one kind follow each other every clock. Any other waits until the pipeline is empty."""

    COMPUTE = 0
    READ = 1
    WRITE = 2
    CONTROL = 3


class Issuer(wiring.Component):
    """`operation` is for the pipeline, whose ports of the same names drive `will_replay`, `is_replaying` and
    `overflow`. `answered` says that a response has left the engine.
    """

    def __init__(self, geometry: Geometry, machine: CmacMachine) -> None:
        self._geometry, self._config = geometry, geometry.config
        self._learns = Verb.LEARN in geometry.protocol.commands
        status = machine.status()
        self._settings = Signal(
            geometry.settings, init={name: status[name] for name, _ in geometry.settings}, reset_less=True
        )
        super().__init__(
            {
                "request": In(stream.Signature(message_layout(geometry.protocol.requests))),
                "operation": Out(geometry.operation),
                "settings": Out(geometry.settings),
                "will_replay": In(1),
                "is_replaying": In(1),
                "overflow": In(1),
                "answered": In(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        request, operation, verb = self.request, self.operation, self.request.payload.verb
        wanted, admitted = _traffic(m, verb), Signal(Traffic)
        is_open, owes_back, finishing = Signal(), Signal(), Signal()
        streams = is_open & ~owes_back & (wanted == admitted)
        m.d.comb += [
            request.ready.eq(streams | finishing),
            self.settings.eq(self._settings),
            operation.verb.eq(verb),
            operation.body.eq(request.payload.body),
            operation.answers.eq(request.valid & request.ready),
            operation.is_direct.eq(admitted != Traffic.COMPUTE),
            operation.stores.eq(request.valid & streams & (verb == Verb.WRITE)),
        ]
        if self._config.averages:
            m.d.comb += operation.stores_means.eq(request.valid & streams & (verb == Verb.WRITE))

        owed = Signal(range(QUEUE_DEPTH + 1))
        m.d.sync += owed.eq(
            owed + delayed(m, operation.answers, reset=True) - delayed(m, self.answered, reset=True)
        )
        # Once a request has waited a clock, `owed` counts all that went before it.
        has_waited = delayed(m, request.valid & ~request.ready, reset=True)
        may_switch = has_waited & (owed == 0) & ~self.is_replaying
        with m.If(may_switch):
            m.d.sync += admitted.eq(wanted)
        is_control = Mux(may_switch, wanted, admitted) == Traffic.CONTROL
        m.d.sync += is_open.eq((owed < QUEUE_DEPTH - _CREDIT_LAG) & ~self.will_replay & ~is_control)

        if self._learns:
            self._learn(
                m, request.valid & streams & (verb == Verb.LEARN) & self._settings.learning, owes_back
            )
            with m.If(self.overflow):
                m.d.sync += self._settings.overflowed.eq(1)
        self._control(m, may_switch & (wanted == Traffic.CONTROL), finishing)
        return m

    def _learn(self, m: Module, takes_step: Value, owes_back: Value) -> None:
        config, settings, operation = self._config, self._settings, self.operation
        m.d.comb += operation.updates.eq(takes_step)
        if config.averages:
            m.d.comb += operation.averages.eq(takes_step & (settings.steps >= config.average_from))
        if config.halvings:
            for count, threshold in enumerate(config.halvings, 1):
                with m.If(settings.steps >= threshold):
                    m.d.comb += operation.halvings.eq(count)
        if config.needs_noise:
            m.d.comb += operation.draw.eq(settings.noise)
        with m.If(takes_step):
            if config.counts_steps:
                m.d.sync += settings.steps.eq(next_step(settings.steps))
            if config.needs_noise:
                m.d.sync += settings.noise.eq(next_noise(settings.noise))
        if config.depth > 1:
            self._pair(m, takes_step, owes_back)

    def _pair(self, m: Module, takes_step: Value, owes_back: Value) -> None:
        """At depth 2, follow each step with one on the previous sample's cells."""
        config, settings, operation = self._config, self._settings, self.operation
        is_early = Const(1) if config.depth_until is None else settings.steps < config.depth_until
        m.d.comb += operation.is_paired.eq((settings.depth == 2) & settings.remembered & is_early)
        back = Signal.like(operation, reset_less=True)
        with m.If(takes_step):
            m.d.sync += [
                settings.previous.eq(self.request.payload.body.learn.input),
                settings.remembered.eq(1),
                owes_back.eq(operation.is_paired),
                back.body.learn.input.eq(settings.previous),
            ]
            if config.needs_noise:
                m.d.sync += back.draw.eq(settings.noise)
        with m.If(owes_back):
            m.d.sync += owes_back.eq(self.is_replaying)
            m.d.comb += [operation.updates.eq(1), operation.is_back.eq(1)]
            m.d.comb += operation.body.learn.input.eq(back.body.learn.input)
            if config.needs_noise:
                m.d.comb += operation.draw.eq(back.draw)

    def _control(self, m: Module, starts: Value, finishing: Value) -> None:
        """Status, configure and clear. Each has the engine to itself."""
        request, operation, config = self.request.payload, self.operation, self._config
        row = Signal(self._geometry.row_shape)
        with m.FSM(name="control"):
            with m.State("idle"), m.If(starts & ~finishing):
                m.next = "apply"
            with m.State("apply"):
                m.next = "finish"
                if self._learns:
                    with m.If(self._apply(m)):
                        m.next = "sweep"
            if self._learns:
                with m.State("sweep"):
                    m.d.comb += [operation.sweeps.eq(1), operation.stores.eq(request.verb == Verb.CLEAR)]
                    m.d.comb += operation.body.write.address.eq(row.shift_left(self._geometry.bank_bits))
                    if config.averages:
                        m.d.comb += operation.stores_means.eq(1)
                    m.d.sync += row.eq(row + 1)
                    with m.If(row == config.tiling.rows - 1):
                        m.d.sync += row.eq(0)
                        m.next = "finish"
            with m.State("finish"):
                m.next = "idle"
                m.d.sync += finishing.eq(1)
        with m.If(finishing):
            m.d.sync += finishing.eq(0)

    def _apply(self, m: Module) -> Value:
        """Change the settings as the request asks. Returns whether the banks must then be swept."""
        request, settings = self.request.payload, self._settings
        names = {name for name, _ in settings.shape()}
        with m.If(request.verb == Verb.CONFIGURE):
            m.d.sync += [
                settings[name].eq(request.body.configure[name]) for name in sorted(names - {"overflowed"})
            ]
        with m.If(request.verb == Verb.CLEAR):
            m.d.sync += [
                settings[name].eq(0) for name in sorted(names & {"steps", "remembered", "overflowed"})
            ]
        restart = request.body.configure.restart if self._config.averages else Const(0)
        return Cat(request.verb == Verb.CLEAR, (request.verb == Verb.CONFIGURE) & restart).any()


def _traffic(m: Module, verb: Value) -> Any:
    traffic = Signal(Traffic, init=Traffic.CONTROL)
    kinds = {
        Verb.LEARN: Traffic.COMPUTE,
        Verb.RECALL: Traffic.COMPUTE,
        Verb.READ: Traffic.READ,
        Verb.WRITE: Traffic.WRITE,
    }
    with m.Switch(verb):
        for case, kind in kinds.items():
            with m.Case(case):
                m.d.comb += traffic.eq(kind)
    return traffic
