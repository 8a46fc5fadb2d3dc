"""The learning store's scalar state."""

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from mnemogate.model.bcpnn.config import CLOCK_FRACTION
from mnemogate.model.bcpnn.machine import BcpnnMachine
from mnemogate.model.bcpnn.traces import CLOCK_START, REGISTER_BITS, REGISTERS, next_noise

from .logic import register, select
from .updater import CHANGE


class Registers(wiring.Component):
    """The machine's registers, as outputs. None has a reset.

    `begun` marks the start of a walk, and from the next clock `increment` is that walk's. `draws` moves the
    noise on for a token of a store; every round repeats the first one's draws, so that lanes do not matter.
    """

    def __init__(self, machine: BcpnnMachine) -> None:
        self._machine = machine
        config = machine.config
        super().__init__(
            {
                "begun": In(CHANGE),
                "draws": In(1),
                "draws_head": In(1),
                "draws_again": In(1),
                "reseed": In(1),
                "total_changes": In(1),
                "new_total": In(config.unit.width),
                "write": In(1),
                "number": In(3),
                "written": In(REGISTER_BITS),
                "read": Out(REGISTER_BITS),
                "increment": Out(config.trace.width),
                **{name: Out(bits) for name, bits in zip(REGISTERS, machine.register_bits, strict=True)},
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        config, begun = self._machine.config, self.begun
        held = [
            Signal.like(getattr(self, name), name=f"{name}_held", init=value, reset_less=True)
            for name, value in zip(REGISTERS, self._machine.registers.tolist(), strict=True)
        ]
        total, clock, noise, patterns, rescales = held
        with m.If(self.total_changes):
            m.d.sync += total.eq(self.new_total)
        self._draw(m, noise)

        with m.If(begun.learn):
            increment = register(m, clock[CLOCK_FRACTION - config.trace.fraction :], "increment_held")
            m.d.sync += clock.eq(clock + config.clock_step)
        with m.If(begun.drop):
            octaves = clock[CLOCK_FRACTION:]
            m.d.sync += clock.eq(
                Mux(octaves > config.drop, clock - (config.drop << CLOCK_FRACTION), CLOCK_START)
            )
        for counter, counts in ((patterns, begun.learn), (rescales, begun.drop)):
            # The last change lies several clocks back, so a late flag is up to date.
            is_full = register(m, counter.all(), f"{counter.name}_is_full")
            with m.If(counts & ~is_full):
                m.d.sync += counter.eq(counter + 1)
        with m.If(begun.clear):
            m.d.sync += [clock.eq(CLOCK_START), patterns.eq(0), rescales.eq(0)]
        for number, each in enumerate(held):
            with m.If(self.write & (self.number == number)):
                m.d.sync += each.eq(self.written)
        m.d.comb += [getattr(self, name).eq(each) for name, each in zip(REGISTERS, held, strict=True)]
        m.d.comb += [self.increment.eq(increment), self.read.eq(select(held, self.number))]
        return m

    def _draw(self, m: Module, noise: Signal) -> None:
        round_start = Signal.like(noise, name="round_start", reset_less=True)
        following = Signal.like(noise, name="following")
        m.d.comb += following.eq(next_noise(noise))
        with m.If(self.draws):
            m.d.sync += noise.eq(Mux(self.draws_head & self.draws_again, round_start, following))
            with m.If(self.draws_head & ~self.draws_again):
                m.d.sync += round_start.eq(following)
        with m.If(self.reseed):
            m.d.sync += noise.eq(self._machine.config.seed)
