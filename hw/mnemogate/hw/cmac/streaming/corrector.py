"""The exact error of each sample, although the weights that it read are several steps old."""

from collections.abc import Sequence

from amaranth import Array, Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib.data import View
from amaranth.utils import ceil_log2

from mnemogate.model.casts import HALF_UP, TRUNCATE
from mnemogate.model.noise import narrow

from ...datapath import added, total
from ...pipeline import Pipeline, Stage
from ..layout import Layout
from .bank import Bank


class Corrector:
    """The rule is linear, so the steps still in flight can be added to the sum and not to the weights:

        sum[n] = sum of stale weights + sum over d of overlap(n, n - d) * step[n - d]

    That is a transposed FIR filter of the steps, whose coefficients come from comparing rows. Only its last
    tap is in a loop. It accumulates the complement of the error, so that every term is an addition.

    `counts` says that the operation a clock before the stage `step` will take a step. `steps` and the first
    layer's `scores` belong to that stage.
    """

    def __init__(
        self,
        m: Module,
        pipeline: Pipeline,
        layout: Layout,
        banks: Sequence[Bank],
        counts: Value,
        settings: View,
    ) -> None:
        self._m, self._pipeline, self._config = m, pipeline, layout.config
        self._arithmetic = arithmetic = layout.config.arithmetic
        # With a plain shift for a gain, the half that rounding adds can go in with the target.
        is_shift = arithmetic.largest_gain == 1 and self._config.depth == 1 and not self._config.halvings
        folds_half = is_shift and arithmetic.weight.rounding_mode == HALF_UP and arithmetic.shift > 0
        self._half = 1 << (arithmetic.shift - 1) if folds_half else 0
        self._rounding = TRUNCATE if folds_half else arithmetic.weight.rounding_mode
        self._error_bits = (arithmetic.largest_error + self._half).bit_length() + 1

        overlaps = [added([bank.matches[tap] for bank in banks]) for tap in range(len(banks[0].matches))]
        self._digits = [self._recode(overlap, counts) for overlap in overlaps]
        gain = self._gain(overlaps[0], settings)
        (pipeline["step"] - 1).put(covers_next=overlaps[0] == self._config.tilings)

        self.steps = [Signal(layout.step_shape, name="step") for _ in range(self._config.outputs)]
        self.scores: list[Value] = []
        score_bits = arithmetic.weight.width + ceil_log2(len(banks)) + arithmetic.weight_align
        for output, step in enumerate(self.steps):
            surplus, last = (
                self._surplus(output, [bank.fetched[output] for bank in banks], step),
                pipeline["step"],
            )
            above = (last - 1).carry(self._goal(last - 1, output) + 1, last, "above")
            self.scores.append((surplus + above)[:score_bits].as_signed())
            m.d.comb += step.eq(self._step(~surplus, gain))

    def _surplus(self, output: int, weights: list[Value], step: Value) -> Value:
        """The filter, with a tap at each stage from `fetch` to `step`."""
        m, arithmetic = self._m, self._arithmetic
        read, fetch, summed, last = (self._pipeline[name] for name in ("read", "fetch", "sum", "step"))
        back_bits = (arithmetic.largest_back_error << arithmetic.weight_align).bit_length() + 1
        stale = total(m, weights, summed.time - fetch.time).shift_left(arithmetic.weight_align)
        surplus = read.carry(~self._goal(read, output), read + 1, "start")
        for tap in reversed(range(len(self._digits))):
            terms = [stale] * (last - tap == summed + 1) + [surplus, *self._products(self._digits[tap], step)]
            surplus = Signal(signed(max(self._error_bits, back_bits)), reset_less=True, name=f"surplus_{tap}")
            m.d.sync += surplus.eq(sum(terms[1:], terms[0]))
            if tap == 1 and self._config.depth > 1:
                # A back step's error is only the last tap: minus the overlap times the step before it.
                with m.If((last - 2)["is_back"]):
                    m.d.sync += surplus.eq(-1)
        return surplus

    def _goal(self, stage: Stage, output: int) -> Value:
        return stage["target"][output].shift_left(self._arithmetic.target_align) + self._half

    def _recode(self, overlap: Value, counts: Value) -> Value:
        """Base-4 digits from -1 to 2, each stored plus one. Then a product needs no times-three."""
        digits = (ceil_log2(self._config.tilings) + 2) // 2
        ones = (4**digits - 1) // 3
        recoded = Signal(2 * digits, init=ones, reset_less=True)
        self._m.d.sync += recoded.eq(Mux(counts, overlap + ones, ones))
        return recoded

    def _products(self, digits: Value, step: Value) -> list[Value]:
        """Terms that add up to `overlap * step`. A negation's +1 rides in the next term's empty low bits."""
        terms, low_bits = [], Cat()
        for place in range(0, len(digits), 2):
            low, high = digits[place], digits[place + 1]
            is_top = place + 2 == len(digits)
            term = Mux(high, Mux(low, step.shift_left(1), step), 0 if is_top else Mux(low, 0, ~step))
            terms.append(Cat(low_bits, term).as_signed().shift_left(self._arithmetic.weight_align))
            low_bits = Cat(Const(0, place), ~low & ~high, Const(0, 1))
        return terms

    def _gain(self, overlap: Value, settings: View) -> Value | int:
        """The factor on the error at the stage `step`."""
        gains, stage = self._arithmetic.gains, self._pipeline["step"] - 1
        gain: Value | int = gains[0]
        if self._config.depth > 1:
            gain = Array(gains)[Mux(stage["is_paired"], overlap, 0)].as_value()
        if self._config.tunable_rate:
            gain = settings.rate_code if gains == (1,) else settings.rate_code * gain
        return gain if isinstance(gain, int) else stage.carry(gain, stage + 1, "gain")

    def _step(self, error: Value, gain: Value | int) -> Value:
        arithmetic, stage = self._arithmetic, self._pipeline["step"]
        scaled, most_halvings = error[: self._error_bits].as_signed(), len(self._config.halvings)
        if arithmetic.largest_gain > 1 or not isinstance(gain, int):
            scaled = scaled * gain
        if most_halvings:
            scaled = scaled.shift_left(most_halvings) >> stage["halvings"]
        step = narrow(scaled, arithmetic.shift + most_halvings, self._rounding, stage["draw"])
        if self._config.depth == 1:
            return step
        pull = error * arithmetic.back_gain if arithmetic.back_gain > 1 else error
        back = narrow(pull, arithmetic.back_shift + arithmetic.weight_align, self._rounding, stage["draw"])
        return Mux(stage["is_back"], Mux((stage + 1)["covers_next"], 0, back), step)
