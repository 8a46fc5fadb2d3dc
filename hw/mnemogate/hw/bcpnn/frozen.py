"""The store of a recall-only core: finished weights, and no logic to learn."""

from typing import Any

from amaranth import Module, Mux, Signal, Value
from amaranth.lib import wiring

from ..datapath import delays, register
from ..protocol import Protocol, Verb
from .host import HostPort
from .logic import select
from .ports import store_signature
from .words import Words

_WORD = 3  # clocks from a token to its word in a register


def frozen_latency(words: Words) -> int:
    return _WORD + words.machine.config.sparse


class FrozenStore(wiring.Component):
    """A `FrozenBcpnnMachine`'s weights and biases. It takes a token every clock."""

    def __init__(self, protocol: Protocol, words: Words) -> None:
        self._words = words
        super().__init__(store_signature(protocol, words.lanes))

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        words, latency = self._words, frozen_latency(self._words)
        m.submodules.host = host = HostPort(words, latency)
        token = Signal(words.lanes.token)
        m.d.comb += token.eq(Mux(self.fetch.valid, self.fetch.payload, host.token))
        tokens = delays(m, token, latency, "token")
        address = register(m, words.address(token), "address")

        lanes = [self._lane(m, lane, host, tokens, address) for lane in range(words.lanes.count)]
        groups, biases = zip(*lanes, strict=True)
        host.serve(m, self, groups, Mux(host.place.is_unit, select(biases, host.token.source_lane), 0))
        m.d.comb += [
            self.fetch.ready.eq(1),
            self.rows.valid.eq(delays(m, self.fetch.valid, latency, "fetching", reset=True)[-1]),
            self.rows.token.eq(tokens[-1]),
            self.rows.coming.eq(tokens[-2]),
            self.command.ready.eq(host.done | (self.command.payload.verb == Verb.STATUS)),
            host.quiet.eq(1),
        ]
        return m

    def _lane(
        self, m: Module, lane: int, host: HostPort, tokens: list[Any], address: Value
    ) -> tuple[Value, Value]:
        """Wire up one lane, and return the group and the bias that the host's token names."""
        words, machine = self._words, self._words.machine
        [ram], bank = words.rams(lane), words.unit_bank(lane, machine.units, machine.unit_format.width)
        m.submodules[f"synapses_{lane}"], m.submodules[f"biases_{lane}"] = ram, bank
        m.d.comb += [
            ram.read_address.eq(address),
            ram.read_enable.eq(words.lanes.has_unit(lane, 0, tokens[1].round)),
            ram.write_address.eq(address),
            ram.write_enable.eq(host.write & host.place.is_group & (host.token.source_lane == lane)),
            ram.write_data.eq(host.group),
            bank.round.eq(tokens[-2].round),
            bank.write.eq(host.write & host.place.is_unit & (host.token.source_lane == lane)),
            bank.write_round.eq(host.token.source_round),
            bank.write_unit.eq(host.token.unit),
            bank.value.eq(host.scalar),
        ]
        word = register(m, ram.read_data, f"word_{lane}")
        weights, _, default = words.unpack(word, lane)
        if default:
            weights = [
                register(m, Mux(is_held, weight, *default), f"weight_{lane}_{unit}")
                for unit, (weight, is_held) in enumerate(words.scatter(word, lane))
            ]
        for unit, (weight, bias) in enumerate(zip(weights, bank.values, strict=True)):
            m.d.comb += [self.rows.weights[lane][unit].eq(weight), self.rows.biases[lane][unit].eq(bias)]
        return word, register(m, select(bank.values, host.token.unit), f"bias_{lane}")
