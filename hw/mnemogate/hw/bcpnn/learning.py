"""The store of a core that learns: traces in RAM, turned into weights as they are read."""

from typing import Any, NamedTuple

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring

from mnemogate.model.bcpnn.config import CLOCK_FRACTION, BcpnnConfig
from mnemogate.model.bcpnn.traces import salts
from mnemogate.model.bcpnn.weighing import to_fine

from ..protocol import Protocol, Verb
from .host import HostPort
from .logic import delays, register, select, table
from .ports import store_signature
from .registers import Registers
from .scheduler import Scheduler
from .units import DRAW_READ, TRACE_MADE, TRACE_READ, UnitTraces
from .updater import CHANGE, Updater, updater_latency
from .weigher import Weigher, fine_bits, rounding_offset, weigher_latency
from .words import Words

# Clocks after a token enters, when its address is at the RAMs, and when their words are in registers.
_ADDRESS, _WORD = 1, TRACE_READ


def fetch_latency(config: BcpnnConfig) -> int:
    return _WORD + weigher_latency(config)


def pipeline_depth(config: BcpnnConfig) -> int:
    """Clocks until all that a token changes has been written."""
    return max(_WORD + updater_latency(config), TRACE_MADE)


class _Stages(NamedTuple):
    """What travels with a token, by the clocks since it entered. `changes` apply to its groups."""

    tokens: list[Any]
    changes: list[Any]
    addresses: list[Value]
    increments: list[Value]


class LearningStore(wiring.Component):
    """A `BcpnnMachine`'s traces. One pipeline serves recall, learning, rescaling, clearing and the host."""

    def __init__(self, protocol: Protocol, words: Words) -> None:
        self._words, self._lanes, self._config = words, words.lanes, words.machine.config
        self._host, self._registers, self._units = (
            HostPort(words),
            Registers(words.machine),
            UnitTraces(words),
        )
        self._scheduler = Scheduler(words.lanes, pipeline_depth(self._config))
        super().__init__(store_signature(protocol, words.lanes))

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        config = self._config
        m.submodules.host = host = self._host
        m.submodules.registers = registers = self._registers
        m.submodules.units = units = self._units
        m.submodules.scheduler = self._scheduler
        self._take_commands(m)
        stages = self._stages(m)
        self._count_units(m, stages)

        source = to_fine(units.trace, config.unit, config)
        total = register(m, to_fine(registers.total, config.unit, config) + rounding_offset(config), "total")
        surprise = delays(m, total - source, weigher_latency(config) - 2, "surprise")[-1]
        draw = delays(m, registers.noise, _WORD + updater_latency(config) - 1 - DRAW_READ, "draw")[-1]
        groups = [self._update_lane(m, lane, stages, draw) for lane in range(self._lanes.count)]
        for lane, word in enumerate(groups):
            self._weigh_lane(m, lane, stages.tokens, word, source, surprise)

        fetched = self.fetch.valid & self.fetch.ready
        scalar = Mux(host.place.is_register, registers.read, Mux(host.place.is_unit, units.trace, 0))
        m.d.comb += [
            self.rows.valid.eq(delays(m, fetched, fetch_latency(config), "fetching", reset=True)[-1]),
            self.rows.token.eq(stages.tokens[fetch_latency(config)]),
            host.found.eq(delays(m, host.access & ~host.is_write, _WORD + 1, "reading", reset=True)[-1]),
            host.found_group.eq(register(m, select(groups, host.token.source_lane), "found_group")),
            host.found_scalar.eq(scalar),  # the token stays while the host waits
        ]
        return m

    def _take_commands(self, m: Module) -> None:
        host, registers, scheduler = self._host, self._registers, self._scheduler
        command, verb = self.command, self.command.payload.verb
        host.serve(m, command)
        m.d.comb += [
            scheduler.learn.eq(command.valid & (verb == Verb.LEARN)),
            scheduler.clear.eq(command.valid & (verb == Verb.CLEAR)),
            Cat(scheduler.offered).eq(command.payload.body.learn.pattern),
            scheduler.disturbed.eq(host.access & host.is_write),
            scheduler.due.eq(registers.rescale_is_due),
            host.quiet.eq(scheduler.quiet),
            self.fetch.ready.eq(scheduler.quiet),
            command.ready.eq(scheduler.accepted | host.done | (scheduler.quiet & (verb == Verb.STATUS))),
            registers.begun.eq(scheduler.begun),
            registers.write.eq(scheduler.disturbed & host.place.is_register),
            registers.number.eq(host.place.number),
            registers.written.eq(host.scalar),
            self.answer.read.eq(Cat(host.group, host.scalar)),
        ]
        with m.If(verb == Verb.STATUS):
            m.d.comb += self.answer.status.patterns.eq(registers.patterns)
            m.d.comb += self.answer.status.rescales.eq(registers.rescales)

    def _stages(self, m: Module) -> _Stages:
        host, scheduler, depth = self._host, self._scheduler, pipeline_depth(self._config)
        token, change = Signal(self._lanes.token), Signal(CHANGE)
        asked = Mux(self.fetch.valid, self.fetch.payload, host.token)
        m.d.comb += [
            token.eq(Mux(scheduler.quiet, asked, scheduler.token)),
            change.eq(Mux(scheduler.token.head, 0, scheduler.change)),
            change.write.eq(scheduler.disturbed & host.place.is_group),
        ]
        return _Stages(
            delays(m, token, depth, "token"),
            delays(m, change, depth, "change"),
            delays(m, self._words.address(token), depth, "address"),
            delays(m, self._registers.increment, _WORD, "increment"),
        )

    def _count_units(self, m: Module, stages: _Stages) -> None:
        """The first round of a walk changes the units, and its head the total."""
        host, registers, scheduler, units = self._host, self._registers, self._scheduler, self._units
        drawing = stages.tokens[DRAW_READ - 1]
        m.d.comb += [
            units.token.eq(stages.tokens[0]),
            units.change.eq(Mux(scheduler.token.round == 0, scheduler.change, 0)),
            units.change.write.eq(scheduler.disturbed & host.place.is_unit),
            units.total.eq(registers.total),
            units.increment.eq(stages.increments[TRACE_READ]),
            units.written.eq(host.scalar),
            units.draw.eq(registers.noise),
            registers.total_change.eq(Mux(units.made_token.head, units.made, 0)),
            registers.new_total.eq(units.new),
            registers.draws.eq(delays(m, scheduler.change.learn, DRAW_READ - 1, "draws")[-1]),
            registers.draws_head.eq(drawing.head),
            registers.draws_again.eq(drawing.round != 0),
        ]

    def _update_lane(self, m: Module, lane: int, stages: _Stages, draw: Value) -> Value:
        """The lane's RAM and what rewrites it. Returns the word that a token has read."""
        m.submodules[f"synapses_{lane}"] = ram = self._words.ram(lane)
        m.submodules[f"updater_{lane}"] = updater = Updater(self._words, lane)
        columns, end = self._lanes.hypercolumns(lane), _WORD + updater_latency(self._config)
        word = register(m, ram.read_data, f"word_{lane}")
        unit = select([self._scheduler.pattern[h] for h in columns], self._scheduler.token.round)
        token, change = stages.tokens[end - 1], stages.changes[end - 1]
        is_walked = (change.learn | change.drop | change.clear) & self._lanes.has_unit(lane, 0, token.round)
        is_changed = is_walked | (change.write & (token.source_lane == lane))
        m.d.comb += [
            ram.read_address.eq(stages.addresses[_ADDRESS]),
            ram.read_enable.eq(self._lanes.has_unit(lane, 0, stages.tokens[_ADDRESS].round)),
            ram.write_address.eq(stages.addresses[end]),
            ram.write_enable.eq(register(m, is_changed, f"is_changed_{lane}")),
            ram.write_data.eq(updater.updated),
            updater.word.eq(word),
            updater.change.eq(stages.changes[_WORD]),
            updater.unit.eq(delays(m, unit, _WORD, f"unit_{lane}")[-1]),
            updater.increment.eq(stages.increments[_WORD]),
            updater.written.eq(self._host.group),
            updater.draw.eq(draw ^ table(salts(self._config)[columns], token.round)),
        ]
        return word

    def _weigh_lane(
        self, m: Module, lane: int, tokens: list[Any], word: Value, source: Value, surprise: Value
    ) -> None:
        """The lane's part of `rows`, from its word and its own copy of its units' traces."""
        config, units = self._config, self._units
        codes = to_fine(self._words.machine.units, config.unit, config)
        m.submodules[f"units_{lane}"] = bank = self._words.unit_bank(lane, codes, fine_bits(config))
        m.submodules[f"weigher_{lane}"] = weigher = Weigher(self._words, lane)
        m.d.comb += [
            bank.write.eq(units.made.as_value().any() & ~units.made_token.head),
            bank.token.eq(units.made_token),
            bank.value.eq(to_fine(units.new, config.unit, config)),
            bank.round.eq(tokens[fetch_latency(config) - 4].round),
            weigher.word.eq(word),
            weigher.round.eq(tokens[_WORD].round),
            weigher.source.eq(source),
            weigher.increment.eq(self._registers.clock[CLOCK_FRACTION - config.fine :]),
            weigher.surprise.eq(surprise),
        ]
        for unit, trace in enumerate(bank.values):
            m.d.comb += [
                weigher.targets[unit].eq(trace),
                self.rows.weights[lane][unit].eq(weigher.weights[unit]),
                # A round has at least two rows after its head, so the bank still shows that round.
                self.rows.biases[lane][unit].eq(trace >> (config.fine - config.weight.fraction)),
            ]
