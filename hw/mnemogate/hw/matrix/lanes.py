"""The weights' RAMs, and the arithmetic beside each."""

from amaranth import Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from mnemogate.model.machine import Array

from ..casts import limited, overflows, rounded, shape_of
from ..datapath import chosen, delayed, product, product_latency, total
from ..ram import Ram
from .geometry import Geometry


class LaneGroup(wiring.Component):
    """Does one step a clock, and passes it on to the next group a clock later.

    `sum_out` is `sum_in` plus this group's weights times inputs. `saturated_out` likewise gathers whether
    learning hit a limit. Within one request no address comes twice, so nothing needs forwarding.
    """

    def __init__(self, geometry: Geometry, first_lane: int, contents: Array) -> None:
        self._geometry, self._first_lane, self._contents = geometry, first_lane, contents
        self._formats = geometry.config.formats
        words = data.ArrayLayout(shape_of(self._formats["input"]), geometry.words)
        super().__init__(
            {
                "step_in": In(geometry.step_layout),
                "step_out": Out(geometry.step_layout),
                "inputs": In(data.ArrayLayout(words, geometry.group_lanes)),
                "sum_in": In(signed(geometry.config.sum_bits)),
                "sum_out": Out(signed(geometry.config.sum_bits)),
                "saturated_in": In(1),
                "saturated_out": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        geometry = self._geometry
        step = delayed(m, self.step_in, reset=True)
        m.d.comb += self.step_out.eq(step)
        fetched = delayed(m, self._own_copy(m, step), geometry.travel, reset=True)
        word = delayed(m, step.word, geometry.travel)
        multiplying = delayed(m, fetched, reset=True)
        learning_clocks = product_latency(geometry.width("target"), geometry.width("input")) + 1
        limiting = delayed(m, multiplying, geometry.learns * learning_clocks, reset=True)
        write_address = delayed(m, limiting.address)

        products, saturations = [], []
        for lane, contents in enumerate(self._contents):
            m.submodules[f"weights_{lane}"] = ram = Ram(
                shape_of(self._formats["weight"]), geometry.depth, contents
            )
            weight = delayed(m, ram.read_data, 1 + geometry.travel)
            value = self._input(m, lane, word, fetched)
            products.append(product(m, weight, value))
            stored = limiting.operand
            if geometry.learns:
                learned, outside = self._learned(m, weight, value, multiplying.operand)
                stored = Mux(limiting.learn, learned, stored)
                saturations.append(delayed(m, outside & limiting.learn, reset=True))
            enable = limiting.learn | limiting.clear | (limiting.write & self._is_selected(limiting, lane))
            m.d.comb += [
                ram.read_address.eq(step.address),
                ram.write_address.eq(write_address),
                ram.write_enable.eq(delayed(m, enable, reset=True)),
                ram.write_data.eq(delayed(m, stored[: len(ram.write_data)])),
            ]
        m.d.comb += self.sum_out.eq(delayed(m, (self.sum_in + total(m, products))[: len(self.sum_out)]))
        m.d.sync += self.saturated_out.eq(Cat(self.saturated_in, *saturations).any())
        return m

    def _own_copy(self, m: Module, step: data.View) -> Value:
        """The step a clock later. Synthesis would merge a plain delay with the next group's, far away."""
        copy = Signal(step.shape())
        m.d.sync += copy.eq(step)
        with m.If(~(step.learn | step.write | step.clear)):
            m.d.sync += [copy.address.eq(0), copy.operand.eq(0)]
        return copy

    def _is_selected(self, step: data.View, lane: int) -> Value:
        return step.selected & (step.select == self._first_lane + lane)

    def _input(self, m: Module, lane: int, word: Value, fetched: data.View) -> Value:
        """What multiplies this lane's weight, two clocks after `word`."""
        value = delayed(m, self.inputs[lane][word])
        selected = self._is_selected(fetched, lane)
        factor = Signal.like(value, reset_less=True)
        usual = Mux(fetched.probe, 0, value)
        m.d.sync += factor.eq(chosen(selected, fetched.probe, usual, len(value)))
        return factor

    def _learned(self, m: Module, weight: Value, value: Value, operand: Value) -> tuple[Value, Value]:
        """The weight after Hebb's step, and whether it was limited."""
        config, format = self._geometry.config, self._formats["weight"]
        target = operand[: self._geometry.width("target")].as_signed()
        change = rounded(product(m, target, value), config.step_shift, format)
        wide = delayed(m, delayed(m, weight, product_latency(len(target), len(value))) + change)
        if config.limit is None:
            return limited(wide, format), overflows(wide, format)
        low, high = config.weight_range
        outside = (wide < low) | (wide > high)
        return Mux(outside, Mux(wide[-1], Const(low), Const(high)), wide), outside
