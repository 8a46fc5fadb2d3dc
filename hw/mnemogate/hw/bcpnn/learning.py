"""The store of a core that learns: traces in RAM, turned into weights as they are read."""

from typing import Any, NamedTuple

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring

from mnemogate.model.bcpnn.config import CLOCK_FRACTION, BcpnnConfig
from mnemogate.model.bcpnn.traces import salts, to_fine

from ..protocol import Protocol, Verb
from ..ram import Ram
from .host import HostPort
from .logic import delays, register, select, table
from .ports import store_signature
from .registers import Registers
from .scheduler import Scheduler
from .updater import ADDER_LATENCY, CHANGE, TraceAdder, Updater, dropped, updater_latency
from .weigher import Weigher, fine_bits, rounding_offset, weigher_latency
from .words import Words

# Clocks after a token enters: its address is at the RAMs; their words are in registers; its unit trace is new.
_ADDRESS, _WORD = 1, 3
_UNIT_SUM = _WORD + 1 + ADDER_LATENCY


def fetch_latency(config: BcpnnConfig) -> int:
    return _WORD + weigher_latency(config)


def pipeline_depth(config: BcpnnConfig) -> int:
    """Clocks until all that a token changes has been written."""
    return max(_WORD + updater_latency(config), _UNIT_SUM + 1)


class _Stages(NamedTuple):
    """What travels with a token, by the clocks since it entered."""

    tokens: list[Any]
    changes: list[Any]
    addresses: list[Value]
    increments: list[Value]


class LearningStore(wiring.Component):
    """A `BcpnnMachine`'s traces. One pipeline serves recall, learning, rescaling, clearing and the host."""

    def __init__(self, protocol: Protocol, words: Words) -> None:
        self._words, self._lanes, self._config = words, words.lanes, words.machine.config
        self._host, self._registers = HostPort(words), Registers(words.machine)  # type: ignore[arg-type]
        self._scheduler = Scheduler(words.lanes, pipeline_depth(self._config))
        super().__init__(store_signature(protocol, words.lanes))

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        config, host, registers = self._config, self._host, self._registers
        m.submodules.host, m.submodules.registers, m.submodules.scheduler = host, registers, self._scheduler
        self._take_commands(m)
        stages = self._stages(m)
        unit_trace, new_unit, unit_changed = self._count_units(m, stages)

        source = to_fine(unit_trace, config.unit, config)
        total = register(m, to_fine(registers.total, config.unit, config) + rounding_offset(config), "total")
        surprise = delays(m, total - source, weigher_latency(config) - 2, "surprise")[-1]
        draw = delays(m, registers.noise, updater_latency(config) - 1 - ADDER_LATENCY, "draw")[-1]
        groups = []
        for lane in range(self._lanes.count):
            groups.append(word := self._update_lane(m, lane, stages, draw))
            bank = self._weigh_lane(m, lane, stages, word, source, surprise)
            m.d.comb += [bank.write.eq(unit_changed), bank.token.eq(stages.tokens[_UNIT_SUM + 1])]
            m.d.comb += bank.value.eq(to_fine(new_unit, config.unit, config))

        fetched = self.fetch.valid & self.fetch.ready
        scalar = Mux(host.place.is_register, registers.read, Mux(host.place.is_unit, unit_trace, 0))
        m.d.comb += [
            self.rows.valid.eq(delays(m, fetched, fetch_latency(config), "fetching", reset=True)[-1]),
            self.rows.token.eq(stages.tokens[fetch_latency(config)]),
            host.found.eq(delays(m, host.access & ~host.is_write, _WORD, "reading", reset=True)[-1]),
            host.found_group.eq(select(groups, host.token.source_lane)),
            host.found_scalar.eq(scalar),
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
        """A token's `change` applies to its groups; `unit_change`, made here too, to its unit or the total."""
        host, scheduler, depth = self._host, self._scheduler, pipeline_depth(self._config)
        token, change = Signal(self._lanes.token), Signal(CHANGE)
        self._unit_change = unit_change = Signal(CHANGE)
        is_walking = scheduler.change.as_value().any()
        m.d.comb += [
            token.eq(
                Mux(scheduler.quiet, Mux(self.fetch.valid, self.fetch.payload, host.token), scheduler.token)
            ),
            change.eq(Mux(scheduler.token.head, 0, scheduler.change)),
            change.write.eq(scheduler.disturbed & host.place.is_group),
            unit_change.eq(Mux(scheduler.token.round == 0, scheduler.change, 0)),
            unit_change.write.eq(scheduler.disturbed & host.place.is_unit),
        ]
        draws = delays(m, scheduler.change.learn, _UNIT_SUM - 2, "draws")[-1]
        tokens = delays(m, token, depth, "token")
        m.d.comb += [
            self._registers.draws.eq(draws),
            self._registers.draws_head.eq(tokens[_UNIT_SUM - 2].head),
            self._registers.draws_again.eq(tokens[_UNIT_SUM - 2].round != 0),
        ]
        del is_walking
        return _Stages(
            tokens,
            delays(m, change, depth, "change"),
            delays(m, self._words.address(token), depth, "address"),
            delays(m, self._registers.increment, _WORD, "increment"),
        )

    def _count_units(self, m: Module, stages: _Stages) -> tuple[Value, Value, Value]:
        """The unit traces, and on a head the total. Returns a token's trace, its new one and its strobe."""
        config, registers, tokens = self._config, self._registers, stages.tokens
        m.submodules.units = ram = Ram(config.unit.width, config.size, self._words.machine.units)
        m.submodules.unit_adder = adder = TraceAdder(config.unit)
        changes = delays(m, self._unit_change, _UNIT_SUM + 1, "unit_change")
        trace = register(
            m,
            Mux(tokens[_WORD - 1].head & ~self._scheduler.quiet, registers.total, ram.read_data),
            "unit_trace",
        )

        # Adding an empty trace changes nothing, so the other changes pass through the adder too.
        change, widen = changes[_WORD], config.unit.fraction - config.trace.fraction
        kept = Mux(change.drop, dropped(trace, config.unit, config), trace)
        old = Mux(change.clear, 0, Mux(change.write, self._host.scalar, kept))
        new = register(m, adder.sum, "new_unit")
        token, change = tokens[_UNIT_SUM + 1], changes[-1]
        unit_changed = change.as_value().any() & ~token.head
        m.d.comb += [
            adder.a.eq(register(m, old, "old_unit", config.unit.width)),
            adder.b.eq(
                register(m, Mux(changes[_WORD].learn, stages.increments[_WORD] << widen, 0), "unit_increment")
            ),
            adder.draw.eq(registers.noise),
            ram.read_address.eq(tokens[_ADDRESS].row),
            ram.write_address.eq(token.row),
            ram.write_enable.eq(unit_changed),
            ram.write_data.eq(new),
            registers.total_changes.eq(change.as_value().any() & token.head),
            registers.new_total.eq(new),
            registers.reseed.eq(change.clear),
        ]
        due = Signal(reset_less=True)
        with m.If(change.learn & token.head & (new[config.unit.fraction :] >= config.ceiling)):
            m.d.sync += due.eq(1)
        with m.If(self._scheduler.begun.drop):
            m.d.sync += due.eq(0)
        m.d.comb += self._scheduler.due.eq(due)
        return trace, new, unit_changed

    def _update_lane(self, m: Module, lane: int, stages: _Stages, draw: Value) -> Value:
        """The lane's RAM and what rewrites it. Returns the word that a token has read."""
        config, columns, end = (
            self._config,
            self._lanes.hypercolumns(lane),
            _WORD + updater_latency(self._config),
        )
        m.submodules[f"synapses_{lane}"] = ram = self._words.ram(lane)
        m.submodules[f"updater_{lane}"] = updater = Updater(self._words, lane)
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
            updater.draw.eq(draw ^ table(salts(config)[columns], token.round)),
        ]
        return word

    def _weigh_lane(
        self, m: Module, lane: int, stages: _Stages, word: Value, source: Value, surprise: Value
    ) -> Any:
        """The lane's part of `rows`. Returns the bank that holds its copy of its units' traces."""
        config, units = self._config, self._words.machine.units
        bank = self._words.unit_bank(lane, to_fine(units, config.unit, config), fine_bits(config))
        m.submodules[f"units_{lane}"] = bank
        m.submodules[f"weigher_{lane}"] = weigher = Weigher(self._words, lane)
        m.d.comb += [
            bank.round.eq(stages.tokens[fetch_latency(config) - 4].round),
            weigher.word.eq(word),
            weigher.round.eq(stages.tokens[_WORD].round),
            weigher.source.eq(source),
            weigher.increment.eq(self._registers.clock[CLOCK_FRACTION - config.fine :]),
            weigher.surprise.eq(surprise),
        ]
        for unit, trace in enumerate(bank.values):
            m.d.comb += [
                weigher.targets[unit].eq(trace),
                self.rows.weights[lane][unit].eq(weigher.weights[unit]),
                self.rows.biases[lane][unit].eq(trace >> (config.fine - config.weight.fraction)),
            ]
        return bank
