"""The exact error of each sample, although the weights that it read are several steps old."""

from typing import Any

from amaranth import Array, Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from mnemogate.model.casts import HALF_UP, TRUNCATE
from mnemogate.model.cmac.kernels import narrow

from ..datapath import added, delayed, total
from .geometry import Geometry


class Corrector(wiring.Component):
    """The rule is linear, so the steps still in flight can be added to the sum and not to the weights:

        sum[n] = sum of stale weights + sum over d of overlap(n, n - d) * step[n - d]

    That is a transposed FIR filter of the steps, whose coefficients come from comparing rows. Only its last
    tap is in a loop. It accumulates the complement of the error, so that every term is an addition.

    `operations` holds the stages from 0 on. `fetched` and `matches` are the banks' ports of those names,
    and `counts` says that the operation at the stage of `matches` will take a step. `steps` and `sums`,
    the first layer's, belong to the stage `Geometry.stepped`.
    """

    def __init__(self, geometry: Geometry) -> None:
        self._geometry, self._config = geometry, geometry.config
        self._arithmetic = arithmetic = geometry.config.arithmetic
        # With a plain shift for a gain, the half that rounding adds can go in with the target.
        is_shift = arithmetic.largest_gain == 1 and self._config.depth == 1 and not self._config.halvings
        folds_half = is_shift and arithmetic.weight.rounding_mode == HALF_UP and arithmetic.shift > 0
        self._half = 1 << (arithmetic.shift - 1) if folds_half else 0
        self._rounding = TRUNCATE if folds_half else arithmetic.weight.rounding_mode
        self._error_bits = (arithmetic.largest_error + self._half).bit_length() + 1
        back_bits = (arithmetic.largest_back_error << arithmetic.weight_align).bit_length() + 1
        self._surplus_shape = signed(max(self._error_bits, back_bits))
        sum_shape = signed(arithmetic.weight.width + geometry.bank_bits)
        super().__init__(
            {
                "operations": In(data.ArrayLayout(geometry.operation, geometry.stepped + 1)),
                "settings": In(geometry.settings),
                "fetched": In(geometry.each_bank(geometry.each_output("weight"))),
                "matches": In(geometry.each_bank(geometry.stepped - 1)),
                "counts": In(1),
                "steps": Out(data.ArrayLayout(geometry.step_shape, self._config.outputs)),
                "sums": Out(data.ArrayLayout(sum_shape, self._config.outputs)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        geometry, arithmetic = self._geometry, self._arithmetic
        overlaps = [added([bank[tap] for bank in self.matches]) for tap in range(geometry.stepped - 1)]
        digits = [self._recode(m, overlap) for overlap in overlaps]
        gain = self._gain(m, overlaps[0])
        is_dependent = delayed(m, overlaps[0] == self._config.tilings, 2)

        for output in range(self._config.outputs):
            step = Signal(geometry.step_shape)
            stale = total(m, [bank[output] for bank in self.fetched], geometry.sum_latency)
            surplus = delayed(m, ~self._goal(0, output))
            for stage in range(2, geometry.stepped + 1):
                terms = [surplus, *self._products(digits[geometry.stepped - stage], step)]
                surplus = Signal(self._surplus_shape, reset_less=True, name=f"surplus_{stage}")
                if stage == geometry.summed + 1:
                    terms.insert(0, stale.shift_left(arithmetic.weight_align))
                m.d.sync += surplus.eq(sum(terms[1:], terms[0]))
                if stage == geometry.stepped - 1 and self._config.depth > 1:
                    # A back step's error is only the last tap: minus the overlap times the step before it.
                    with m.If(self.operations[stage - 1].is_back):
                        m.d.sync += surplus.eq(-1)
            summed = surplus + delayed(m, self._goal(geometry.stepped - 1, output) + 1)
            m.d.comb += [
                step.eq(self._step(~surplus, gain, is_dependent)),
                self.steps[output].eq(step),
                self.sums[output].eq(summed.shift_right(arithmetic.weight_align)),
            ]
        return m

    def _goal(self, stage: int, output: int) -> Any:
        target = self.operations[stage].body.learn.target[output]
        return target.shift_left(self._arithmetic.target_align) + self._half

    def _recode(self, m: Module, overlap: Value) -> Value:
        """Base-4 digits from -1 to 2, each stored plus one. Then a product needs no times-three."""
        digits = (self._geometry.bank_bits + 2) // 2
        ones = (4**digits - 1) // 3
        recoded = Signal(2 * digits, init=ones, reset_less=True)
        m.d.sync += recoded.eq(Mux(self.counts, overlap + ones, ones))
        return recoded

    def _products(self, digits: Value, step: Any) -> list[Any]:
        """Terms that add up to `overlap * step`. A negation's +1 rides in the next term's empty low bits."""
        terms, low_bits = [], Cat()
        for place in range(0, len(digits), 2):
            low, high = digits[place], digits[place + 1]
            is_top = place + 2 == len(digits)
            term = Mux(high, Mux(low, step.shift_left(1), step), 0 if is_top else Mux(low, 0, ~step))
            terms.append(Cat(low_bits, term).as_signed().shift_left(self._arithmetic.weight_align))
            low_bits = Cat(Const(0, place), ~low & ~high, Const(0, 1))
        return terms

    def _gain(self, m: Module, overlap: Value) -> Any:
        """The factor on the error of the operation at `Geometry.stepped`."""
        gains: Any = self._arithmetic.gains
        gain = gains[0]
        if self._config.depth > 1:
            shared = Mux(self.operations[self._geometry.stepped - 1].is_paired, overlap, 0)
            gain = Array(gains)[shared].as_value()
        if self._config.tunable_rate:
            gain = (
                self.settings.rate_code
                if isinstance(gain, int) and gain == 1
                else self.settings.rate_code * gain
            )
        return gain if isinstance(gain, int) else delayed(m, gain)

    def _step(self, error: Any, gain: Any, is_dependent: Value) -> Any:
        arithmetic, operation = self._arithmetic, self.operations[self._geometry.stepped]
        draw = operation.draw if self._config.needs_noise else 0
        scaled, most_halvings = error[: self._error_bits].as_signed(), len(self._config.halvings)
        if arithmetic.largest_gain > 1 or not isinstance(gain, int):
            scaled = scaled * gain
        if most_halvings:
            scaled = scaled.shift_left(most_halvings) >> operation.halvings
        step = narrow(scaled, arithmetic.shift + most_halvings, self._rounding, draw)
        if self._config.depth == 1:
            return step
        back = narrow(error, arithmetic.back_shift + arithmetic.weight_align, self._rounding, draw)
        return Mux(operation.is_back, Mux(is_dependent, 0, back), step)
