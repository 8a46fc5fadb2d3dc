"""From input codes to a row in each bank, as `Tiling` defines it."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ..datapath import delayed, times_constant, total
from .geometry import Geometry


class Addresser(wiring.Component):
    """`rows` follow `operation` by `Geometry.address_latency` clocks. A direct one has one row for all."""

    def __init__(self, geometry: Geometry) -> None:
        self._geometry, self._tiling = geometry, geometry.config.tiling
        super().__init__(
            {"operation": In(geometry.operation), "rows": Out(geometry.each_bank(geometry.row_shape))}
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        geometry, body = self._geometry, self.operation.body
        rows = (
            self._hashed(m, body.recall.input) if self._tiling.hashed else self._dense(m, body.recall.input)
        )
        is_direct = delayed(m, self.operation.is_direct, geometry.address_latency - 1)
        row = Cat(body.read.address, Const(0, 1))[geometry.bank_bits :]
        direct_row = delayed(m, row, geometry.address_latency - 1)
        chosen = Signal.like(self.rows, reset_less=True)
        m.d.sync += [chosen[k].eq(Mux(is_direct, direct_row, row)) for k, row in enumerate(rows)]
        m.d.comb += self.rows.eq(chosen)
        return m

    def _carries(self, code: Value, d: int, k: int) -> Value:
        """Whether tiling k's offset takes this code into the next tile."""
        shift = int(self._tiling.shifts[d, k])
        return code[: self._geometry.bank_bits] >= self._tiling.tilings - shift if shift else Const(0)

    def _dense(self, m: Module, codes: Any) -> list[Value]:
        """The high bits give a row that all tilings share; each then adds a stride where it carries."""
        tiling, geometry = self._tiling, self._geometry
        latency, width = geometry.address_latency - 1, geometry.row_shape.width
        strides = [
            stride if span > 1 else 0 for stride, span in zip(tiling.strides, tiling.spans, strict=True)
        ]
        shares = [
            Value.cast(times_constant(code.shift_right(geometry.bank_bits) | Const(0, 1), stride))[:width]
            for code, stride in zip(codes, strides, strict=True)
        ]
        base = total(m, shares, latency)
        return [
            base
            + total(m, [Mux(self._carries(codes[d], d, k), s, 0) for d, s in enumerate(strides)], latency)
            for k in range(tiling.tilings)
        ]

    def _hashed(self, m: Module, codes: Any) -> list[Value]:
        """Each bit of the hash is the parity of some of the tile's coordinate bits."""
        tiling, rows = self._tiling, []
        if tiling.rows == 1:
            return [Const(0)] * tiling.tilings
        for k in range(tiling.tilings):
            coordinates = (
                (code + Const(int(shifts[k]), 16))[self._geometry.bank_bits :][: len(words)]
                for code, shifts, words in zip(codes, tiling.shifts, tiling.hash_words, strict=True)
            )
            key = delayed(m, Cat(coordinates))
            words = [int(word) for words in tiling.hash_words for word in words[:, k]]
            masks = (
                sum((word >> bit & 1) << i for i, word in enumerate(words)) for bit in range(tiling.hash_bits)
            )
            hashed = delayed(m, Cat((key & mask).xor() for mask in masks))
            rows.append(times_constant(hashed, tiling.rows).shift_right(tiling.hash_bits))
        return rows
