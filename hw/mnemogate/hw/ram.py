"""The one kind of RAM that every vendor's tools map to block RAM."""

from collections.abc import Iterable

import numpy as np
from amaranth import Module, Shape
from amaranth.hdl import ShapeLike
from amaranth.lib import memory, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import ceil_log2


class Ram(wiring.Component):
    """One synchronous read port and one write port. `read_data` follows `read_address` by a clock, and holds
    while `read_enable` is low.

    What a read returns while the same address is being written is undefined on a device: the caller
    forwards that word itself, or does not use it. Promising so saves about 45 flip-flops a RAM, and
    write-through ports have been miscompiled by Vivado (amaranth#1589). Simulators return the old word.

    A word of several equal `parts` has a bit of `write_enable` for each.

    `EnableInserter` does not reach it in Verilog: stall it through its own enables.
    """

    def __init__(
        self, shape: ShapeLike, depth: int, init: Iterable[int] = (), *, writable: bool = True, parts: int = 1
    ) -> None:
        self.writable = writable
        self.shape = Shape.cast(shape)
        # Quartus rejects the zero-width address of a one-word RAM (amaranth#635).
        self.depth = max(depth, 2)
        self.init: list[int] = init.tolist() if isinstance(init, np.ndarray) else list(init)
        address = ceil_log2(self.depth)
        super().__init__(
            {
                "read_address": In(address),
                "read_enable": In(1, init=1),
                "read_data": Out(shape),
                "write_address": In(address),
                "write_enable": In(parts),
                "write_data": In(shape),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        if hasattr(platform, "get_mnemogate_ram"):
            m.submodules.block = platform.get_mnemogate_ram(self)
            return m
        m.submodules.words = words = memory.Memory(
            shape=self.shape, depth=self.depth, init=self.init, attrs={"no_rw_check": 1}
        )
        read = words.read_port()
        m.d.comb += [
            read.addr.eq(self.read_address),
            read.en.eq(self.read_enable),
            self.read_data.eq(read.data),
        ]
        if self.writable:
            parts = len(self.write_enable)
            write = words.write_port(granularity=self.shape.width // parts if parts > 1 else None)
            m.d.comb += [write.addr.eq(self.write_address), write.en.eq(self.write_enable)]
            m.d.comb += write.data.eq(self.write_data)
        return m
