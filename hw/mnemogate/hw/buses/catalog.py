"""Each bus by name, and a core's Verilog behind it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from amaranth import ClockDomain, ClockSignal, Instance, Module, ResetSignal, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In

from mnemogate.hw.design import Design
from mnemogate.hw.protocol import Protocol
from mnemogate.hw.streams import core_signature
from mnemogate.hw.verilog import CORE_NAME, StreamTop, core_verilog, to_verilog
from mnemogate.model.errors import check_choice

from .uart.bridge import UartBridge, UartHost


@dataclass(frozen=True)
class Bus:
    """An `adapter` has the ports `bus` and `core`. A `host` has `bus`, flipped, and a core's own streams."""

    adapter: Callable[[Protocol], Any]
    host: Callable[[Protocol], Any]
    clock: str = "clk"
    reset: str = "rst"
    reset_is_low: bool = False


ADAPTED = {
    "uart": Bus(UartBridge, UartHost),
}
BUSES = ("stream", *ADAPTED)


class BusTop(wiring.Component):
    """A core and its adapter, with the bus's own names for the ports, the clock and the reset."""

    def __init__(self, design: Design, bus: Bus) -> None:
        self._design, self._bus = design, bus
        self._adapter = bus.adapter(design.protocol)
        super().__init__({bus.clock: In(1), bus.reset: In(1), **self._adapter.bus.signature.members})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.domains.sync = domain = ClockDomain(local=True)
        m.d.comb += domain.clk.eq(getattr(self, self._bus.clock))
        m.d.comb += domain.rst.eq(getattr(self, self._bus.reset) ^ self._bus.reset_is_low)
        m.submodules.adapter = adapter = self._adapter
        m.submodules.core = core = self._design.core()
        wiring.connect(m, adapter.core, core)
        for name, member in adapter.bus.signature.members.items():
            outer, inner = getattr(self, name), getattr(adapter.bus, name)
            m.d.comb += inner.eq(outer) if member.flow == In else outer.eq(inner)
        return m


class _Hosted(wiring.Component):
    """A bus's host, driving the Verilog module `name`."""

    def __init__(self, protocol: Protocol, bus: Bus, name: str) -> None:
        self._protocol, self._bus, self._name = protocol, bus, name
        super().__init__(core_signature(protocol.requests.beat_bits, protocol.responses.beat_bits))

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.host = host = self._bus.host(self._protocol)
        wiring.connect(m, wiring.flipped(self.request), host.request)
        wiring.connect(m, host.response, wiring.flipped(self.response))
        reset = Signal()
        m.d.comb += reset.eq(ResetSignal() ^ self._bus.reset_is_low)
        ports = [
            ("o" if member.flow == In else "i", name, getattr(host.bus, name))
            for name, member in host.bus.signature.members.items()
        ]
        clocking = ("i", self._bus.clock, ClockSignal()), ("i", self._bus.reset, reset)
        m.submodules.device = Instance(self._name, *clocking, *ports)
        return m


def bus_verilog(design: Design, bus: str, name: str = CORE_NAME) -> str:
    """The module `name`: the design's core behind `bus`."""
    if check_choice("bus", bus, BUSES) == "stream":
        return core_verilog(design, name)
    return to_verilog(BusTop(design, ADAPTED[bus]), name)


def host_verilog(protocol: Protocol, bus: str, name: str = CORE_NAME) -> tuple[str, str]:
    """Verilog that gives the module `name` a core's stream ports again, and its top's name.

    Every bench drives stream ports, so this is how each of them reaches each bus.
    """
    if check_choice("bus", bus, BUSES) == "stream":
        return "", name
    top = f"{name}_host"
    return to_verilog(StreamTop(_Hosted(protocol, ADAPTED[bus], name)), top), top
