"""What both engines do with their settings, and with the host's reads and writes."""

from collections.abc import Sequence

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring

from mnemogate.model.cmac import CmacMachine
from mnemogate.model.cmac.plan import next_step
from mnemogate.model.noise import DRAW_BITS, next_noise

from ..constants import Divider, Scaler
from ..datapath import register
from ..host import HostPort
from ..protocol import Protocol, Verb
from ..tilings.generator import by_turn
from .layout import Layout


class Control:
    """The host port of an engine, in its module `m`.

    While `host.active`, the engine reads and writes every lane's RAMs at `address`. It stores the host's word
    where `stores_weights` and `stores_means` have their lane's bit set, and gives what it reads to `show`.
    """

    def __init__(
        self, m: Module, engine: wiring.Component, protocol: Protocol, machine: CmacMachine, layout: Layout
    ) -> None:
        self._m, self._config, self._layout = m, machine.config, layout
        self._request = engine.request.payload
        self.host = host = HostPort(m, engine, protocol, machine.status(), cleared=layout.depth)
        self.settings = host.settings
        address, self._lane, self._latency = self._split(host.address)
        #: Register it: the stores come a clock after it.
        self.address = Mux(host.clearing, host.address, address)[: layout.address_bits]

        is_storing = host.access & host.done & host.writing
        chosen = Cat(is_storing & (host.clearing | (self._lane == lane)) for lane in range(layout.lanes))
        self.stores_weights = self.stores_means = register(m, chosen, "stores", reset=True)
        is_clear = host.clearing
        if self._config.averages:
            is_configure = self._request.verb == Verb.CONFIGURE
            m.d.comb += host.also_clears.eq(is_configure & self._request.body.configure.restart)
            self.stores_weights, is_clear = Mux(is_configure, 0, self.stores_means), is_clear & ~is_configure
        self._is_clear = is_clear

    def show(self, words: Sequence[Value], clocks: int) -> None:
        """Each lane's whole word, which is right so many `clocks` after `address` is."""
        m, host = self._m, self.host
        word = by_turn(self._lane, words)
        m.d.comb += host.found.eq(register(m, word, "found") if len(words) > 1 else word)
        waited, clocks = Signal(range(self._latency + clocks + 1)), self._latency + clocks
        m.d.sync += waited.eq(Mux(host.access & (waited != clocks), waited + 1, 0))
        m.d.comb += host.done.eq(host.clearing | (waited == clocks))

    @property
    def draw(self) -> Value:
        """The random bits of this step."""
        return self.settings.noise[:DRAW_BITS] if self._config.needs_noise else Const(0)

    @property
    def halvings(self) -> Value:
        """How often the schedule has halved the rate."""
        count: Value = Const(0)
        for number, threshold in enumerate(self._config.halvings, 1):
            count = Mux(self.settings.steps >= threshold, number, count)
        return count

    @property
    def is_averaging(self) -> Value:
        return self.settings.steps >= self._config.average_from if self._config.averages else Const(0)

    @property
    def is_paired(self) -> Value:
        """Whether this step also fits the previous sample."""
        config, settings = self._config, self.settings
        if config.depth == 1:
            return Const(0)
        is_early = Const(1) if config.depth_until is None else settings.steps < config.depth_until
        return (settings.depth == 2) & settings.remembered & is_early

    @property
    def oldest(self) -> list[Value]:
        """The levels of the oldest sample that is remembered."""
        return [*self.settings.previous][: self._config.inputs]

    def count(self, is_step: Value, remembers: Value, overflows: Value) -> None:
        """Move the settings on when a step is taken or a weight overflows, and back at a clear."""
        m, config, settings = self._m, self._config, self.settings
        with m.If(is_step):
            if config.counts_steps:
                m.d.sync += settings.steps.eq(next_step(settings.steps))
            if config.needs_noise:
                m.d.sync += settings.noise.eq(next_noise(settings.noise))
        if config.memory:
            kept = [*settings.previous][config.inputs :]
            with m.If(is_step & remembers):
                m.d.sync += [
                    settings.previous.eq(Cat(*kept, self._request.body.learn.input)),
                    settings.remembered.eq(settings.remembered + (settings.remembered != config.memory)),
                ]
        with m.If(overflows):
            m.d.sync += settings.overflowed.eq(1)
        with m.If(self._is_clear):
            counters = {"steps", "remembered", "overflowed"}
            m.d.sync += [settings[name].eq(0) for name, _ in settings.shape() if name in counters]

    def _split(self, cell: Value) -> tuple[Value, Value, int]:
        """A cell's place in its lane's RAM, its lane, and the clocks that finding them takes."""
        m, layout, tiling, latency = self._m, self._layout, self._config.tiling, 0
        if layout.padding:  # count the empty words of the rows before it
            by_tilings, padding = Divider(tiling.cells, tiling.tilings), Scaler(layout.padding)
            cell = register(m, cell + padding.build(m, by_tilings.build(m, cell)[0]), "padded")
            latency = by_tilings.latency + padding.latency + 1
        by_lanes = Divider(layout.depth * layout.lanes, layout.lanes)
        return *by_lanes.build(m, cell), latency + by_lanes.latency
