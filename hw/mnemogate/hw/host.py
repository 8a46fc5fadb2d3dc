"""The host's way to an engine's stored state and settings."""

from collections.abc import Mapping

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import stream, wiring

from .protocol import Protocol, Verb
from .streams import fields_layout

HOST_VERBS = (Verb.READ, Verb.WRITE, Verb.CLEAR, Verb.CONFIGURE, Verb.STATUS)


class HostPort:
    """Serves `read`, `write`, `clear`, `configure` and `status` in the engine's module `m`.

    Other requests pass to the datapath on `work`, which answers on `results`. The host's requests wait
    until the datapath says that it is `idle`, and then have the RAMs to themselves:

    | Signal | |
    |---|---|
    | `active` | the RAMs' ports are the host's, from a clock before `access` until the response has left |
    | `access`, `done` | one word is wanted, until the engine raises `done`; by default that is at once |
    | `address`, `writing`, `word` | which word, and what to store. Store it when `access & done & writing` |
    | `found` | the word that was read: drive it from the clock after `done`, while `active` |
    | `also_clears` | raise it to make the waiting `configure` walk those addresses too |
    | `clearing` | a clear writes zeros to each of the first `cleared` addresses. For None, it is `work` |
    | `settings` | a register for each field of `configure` and `status`. The engine may change them too |
    | `configuring` | the clock in which `settings` takes a request's values |
    """

    def __init__(
        self,
        m: Module,
        engine: wiring.Component,
        protocol: Protocol,
        status: Mapping[str, float],
        cleared: int | None,
    ) -> None:
        self._commands = {
            verb: each
            for verb, each in protocol.commands.items()
            if verb != Verb.CLEAR or cleared is not None
        }
        self._cleared = cleared or 0
        self._request, self._response = request, response = engine.request, engine.response
        self.work = stream.Signature(request.payload.shape()).create(path=("work",))
        self.results = stream.Signature(response.payload.shape()).create(path=("results",))
        self.idle, self.active, self.access = Signal(), Signal(), Signal()
        self.done, self.writing, self.clearing = Signal(init=1), Signal(), Signal()
        self.configuring, self.also_clears = Signal(), Signal()
        self.address = Signal.like(request.payload.body.read.address)
        word = fields_layout(self._commands[Verb.READ].response)
        self.word, self.found = Signal(word), Signal(word)
        self._configured = protocol.requests.fields.get(Verb.CONFIGURE, ())
        self._reported = protocol.responses.fields.get(Verb.STATUS, ())
        layout = fields_layout((*self._configured, *self._reported))
        self.settings = Signal(layout, init={name: status[name] for name, _ in layout}, reset_less=True)

        verb = request.payload.verb
        is_host = Cat(verb == each for each in HOST_VERBS if each in self._commands).any()
        m.d.comb += [
            self.work.payload.eq(request.payload),
            self.work.valid.eq(request.valid & ~is_host),
            request.ready.eq(self.work.ready & ~is_host),
            response.payload.eq(self.results.payload),
            response.valid.eq(self.results.valid),
            self.results.ready.eq(response.ready),
        ]
        starts = Signal()  # a register, which keeps the datapath's state off this port's paths
        m.d.sync += starts.eq(request.valid & is_host & self.idle & ~self.results.valid & ~self.active)
        self._serve(m, starts)

    def _serve(self, m: Module, starts: Value) -> None:
        verb, body = self._request.payload.verb, self._request.payload.body
        walked = Signal(range(max(self._cleared, 2)))
        m.d.comb += [
            self.address.eq(Mux(self.clearing, walked, body.read.address)),
            self.word.eq(Mux(self.clearing, 0, Value.cast(body.write)[len(self.address) :])),
        ]
        with m.FSM(name="host"):
            with m.State("wait"), m.If(starts):
                m.d.sync += [self.active.eq(1), self.writing.eq(verb == Verb.WRITE)]
                if Verb.CLEAR in self._commands:
                    with m.If((verb == Verb.CLEAR) | self.also_clears):
                        m.d.sync += [self.clearing.eq(1), self.writing.eq(1), walked.eq(0)]
                m.next = "begin"
            with m.State("begin"):
                m.next = "respond"
                with m.If(self.writing | (verb == Verb.READ)):
                    m.d.sync += self.access.eq(1)
                    m.next = "access"
                with m.If(verb == Verb.CONFIGURE):
                    m.d.comb += self.configuring.eq(1)
                    m.d.sync += [self.settings[f.name].eq(body.configure[f.name]) for f in self._configured]
            with m.State("access"), m.If(self.done):
                m.d.sync += walked.eq(walked + 1)
                with m.If(~self.clearing | (walked == self._cleared - 1)):
                    m.d.sync += self.access.eq(0)
                    m.next = "respond"
            with m.State("respond"):
                self._respond(m)
                with m.If(self._response.ready):
                    m.d.sync += [self.active.eq(0), self.writing.eq(0), self.clearing.eq(0)]
                    m.next = "wait"

    def _respond(self, m: Module) -> None:
        verb, response = self._request.payload.verb, self._response.payload
        m.d.comb += [
            self._response.valid.eq(1),
            self._request.ready.eq(self._response.ready),
            response.verb.eq(verb),
            response.body.read.eq(self.found),
        ]
        with m.If(verb == Verb.STATUS):
            m.d.comb += [response.body.status[f.name].eq(self.settings[f.name]) for f in self._reported]
