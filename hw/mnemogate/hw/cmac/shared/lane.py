"""One lane: its RAMs, its terms of the sums, and its updates."""

from collections.abc import Sequence
from typing import Any

from amaranth import Cat, Const, Module, Mux, Value
from amaranth.hdl import ValueLike
from amaranth.lib import data

from mnemogate.model.cmac import CmacMachine
from mnemogate.model.noise import narrow

from ...casts import limited, overflows
from ...datapath import product
from ...pipeline import Pipeline, Stage
from ...ram import Ram
from ...tilings.splines import as_factor
from ..control import Control
from ..layout import Layout
from ..rules import averaged, mean_or_weight


class Lane:
    """Its `address` belongs to the stage `read`, and its `share`, if it has one, to the stage `operand`.

    With shares, each output has one multiplier. It weighs the weight in a pass that sums, and the pull in a
    pass that updates. A lane of a frozen core has no `pulls`.
    """

    def __init__(
        self, m: Module, pipeline: Pipeline, control: Control, layout: Layout, number: int, address: Value
    ) -> None:
        self._m, self._pipeline, self._control, self._layout = m, pipeline, control, layout
        self._config, self._arithmetic = layout.config, layout.config.arithmetic
        self._number, self._address = number, address
        self._own_pulls: list[Value] = []

    def read(self, machine: CmacMachine) -> Value:
        """Build the RAMs. Returns all that they hold at the address, at the stage `word`."""
        layout, number = self._layout, self._number
        self._weight_ram, self._weights = self._ram(
            "weights", layout.weight_word, layout.weight_words(machine, number)
        )
        if not self._config.averages:
            return Value.cast(self._weights)
        self._mean_ram, self._means = self._ram("means", layout.mean_word, layout.mean_words(machine, number))
        return Cat(self._weights, self._means)

    def terms(self, pulls: Sequence[Value], share: Value | None) -> list[Value]:
        """What each output adds to its sum, at the stage `weighed`."""
        word, operand, terms = self._pipeline["word"], self._pipeline["operand"], []
        for output, weight in enumerate(self._weights):
            term, own = weight, self._leaked(pulls[output], weight) if pulls else None
            if self._config.averages:
                term = Mux(
                    word["of_means"], mean_or_weight(self._config, self._means, self._weights, output), term
                )
            if share is None:
                term = word.carry(term, operand, "term")
                if own is not None and self._config.leak:
                    self._own_pulls.append(word.carry(own, operand, "own_pull"))
            else:
                factor = word.carry(term if own is None else Mux(word["sums"], term, own), operand, "factor")
                self._own_pulls.append(term := product(self._m, factor, as_factor(share)))
            terms.append(term)
        return terms

    def update(self, pulls: Sequence[Value], enabled: Sequence[Value]) -> Value:
        """Write back the weights with their steps, or the host's word. Returns whether a weight overflows."""
        word, stepped, write = (self._pipeline[name] for name in ("word", "stepped", "write"))
        control, stored, format = self._control, self._control.host.word, self._arithmetic.weight
        if not pulls:
            self._write(self._weight_ram, control.stores_weights, stored.weight)
            return Const(0)
        steps = (
            pulls
            if self._arithmetic.is_uniform
            else map(self._own_step, self._own_pulls, enabled, strict=True)
        )
        weights, updates = word.carry(self._weights, stepped, "weights"), self._is_present(write, "updates")
        sums = [
            stepped.carry(weight + step, write, "sum") for weight, step in zip(weights, steps, strict=True)
        ]
        new = Cat(limited(wide, format)[: format.width] for wide in sums)
        self._write(self._weight_ram, control.stores_weights, stored.weight, updates, new)
        if self._config.averages:
            moved = averaged(self._config, word.carry(self._means, stepped, "means"), weights, control.draw)
            averages, new = self._is_present(write, "averages"), stepped.carry(moved, write, "averaged")
            self._write(self._mean_ram, control.stores_means, Cat(stored.mean, stored.count), averages, new)
        return updates & Cat(overflows(wide, format) for wide in sums).any()

    def _leaked(self, pull: Value, weight: Value) -> Value:
        if not self._config.leak:
            return pull
        return (pull - weight.shift_left(self._arithmetic.leak_align))[: len(pull)].as_signed()

    def _own_step(self, pull: Value, enabled: Value) -> Value:
        arithmetic, weighed = self._arithmetic, self._pipeline["weighed"]
        shift, rounding = arithmetic.share_bits + arithmetic.fine_bits, arithmetic.weight.rounding_mode
        step = Mux(enabled, narrow(pull, shift, rounding, self._control.draw), 0)
        width = (arithmetic.largest_pull >> arithmetic.fine_bits).bit_length() + 2
        return weighed.carry(step[:width].as_signed(), self._pipeline["stepped"], "step")

    def _ram(self, name: str, shape: data.Layout, words: list[int]) -> tuple[Ram, Any]:
        """The RAM, and its word."""
        self._m.submodules[f"{name}{self._number}"] = ram = Ram(shape.size, self._layout.depth, words)
        self._m.d.comb += ram.read_address.eq(self._address)
        arrived = self._pipeline["read"] + 1
        return ram, arrived.carry(data.View(shape, ram.read_data), self._pipeline["word"], name)

    def _write(
        self, ram: Ram, stores: Value, stored: ValueLike, updates: ValueLike = 0, new: Value | None = None
    ) -> None:
        """The host writes at the address being read, which holds, or moves on with a clear."""
        is_host, address = self._control.host.active, self._address
        if new is not None:
            own = self._pipeline["read"].carry(address, self._pipeline["write"], "address")
            address, stored = Mux(is_host, address, own), Mux(is_host, stored, new)
        self._m.d.comb += [
            ram.write_enable.eq(stores[self._number] | updates),
            ram.write_address.eq(address),
            ram.write_data.eq(stored),
        ]

    def _is_present(self, stage: Stage, flag: str) -> Value:
        """A flag, unless this lane has no tiling in that turn."""
        is_padded = self._number >= self._layout.lanes - self._layout.padding
        return stage[flag] & ~stage["is_last_turn"] if is_padded else stage[flag]
