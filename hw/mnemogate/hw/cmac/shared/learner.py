"""From the scores of a step to what its weights should gain."""

from collections.abc import Sequence
from functools import cached_property

from amaranth import Array, Const, Module, Mux, Value
from amaranth.hdl import ShapeLike
from amaranth.lib.data import View

from mnemogate.model.casts import TRUNCATE, round_shift
from mnemogate.model.noise import narrow

from ...constants import Scaler
from ...datapath import dsp_blocks, product, product_latency, register
from ...pipeline import Pipeline, Stages
from ...protocol import Verb
from ..control import Control
from ..layout import Layout, holding


class Learner:
    """Its inputs hold still for a whole step, so it runs freely. `stages` says when its outputs are right.

    A pull is the step itself if all weights take the same one. Otherwise it keeps `fine_bits` more.
    """

    def __init__(self, layout: Layout) -> None:
        self._layout, self._config, self._arithmetic = layout, layout.config, layout.config.arithmetic
        arithmetic = self._arithmetic
        self._error_shape = holding(arithmetic.largest_error)
        self._gain_shape = holding(arithmetic.largest_gain)
        self.pull_shape = layout.step_shape if arithmetic.is_uniform else holding(arithmetic.largest_pull)
        has_fixed_gain = self._config.depth == 1 and not self._config.tunable_rate
        self._scaler = Scaler(arithmetic.gains[0]) if has_fixed_gain else None
        self._overlap_shape = holding(self._config.tilings * arithmetic.back_gain)

    @cached_property
    def stages(self) -> Stages:
        multiplied = product_latency(self._error_shape.width, self._gain_shape.width)
        return Stages(
            score=0,
            error=1,
            scaled=self._scaler.latency if self._scaler else multiplied,
            halved=int(bool(self._config.halvings)),
            pull=1,
            back=product_latency(self.pull_shape.width, self._overlap_shape.width) + 1,
        )

    @property
    def multipliers(self) -> int:
        config = self._config
        forward = 0 if self._scaler else dsp_blocks(self._error_shape.width, self._gain_shape.width)
        back = dsp_blocks(self.pull_shape.width, self._overlap_shape.width) * (config.depth > 1)
        return config.outputs * (forward + back) + 4 * self._tunes_gains

    @property
    def _tunes_gains(self) -> bool:
        """Whether the gain is itself a product."""
        return self._config.tunable_rate and self._config.depth > 1

    def build(
        self, m: Module, control: Control, request: View, scores: Sequence[Value], overlap: Value
    ) -> tuple[list[Value], list[Value]]:
        """Each output's pull, and at depth 2 the step of the previous sample's cells."""
        arithmetic, most = self._arithmetic, len(self._config.halvings)
        score, error, scaled, halved, pull, _ = Pipeline(m, self.stages)
        gain, halvings = self._gain(m, control, overlap), register(m, control.halvings, "halvings")
        pulls = []
        for output, summed in enumerate(scores):
            value = score.carry(_as(self._error(request, output, summed), self._error_shape), error, "error")
            value = self._scaler.build(m, value) if self._scaler else product(m, value, gain)
            value = scaled.carry(value.shift_left(most) >> halvings if most else value, halved, "scaled")
            if arithmetic.is_uniform:
                value = narrow(value, arithmetic.shift + most, arithmetic.weight.rounding_mode, control.draw)
            else:
                value = round_shift(value, arithmetic.shift + most - arithmetic.fine_bits, TRUNCATE, 0)
            pulls.append(halved.carry(_as(value, self.pull_shape), pull, "pull"))
        return pulls, self._back_steps(m, control, pulls, overlap) if self._config.depth > 1 else []

    def _error(self, request: View, output: int, score: Value) -> Value:
        config, arithmetic = self._config, self._arithmetic
        if config.classes:
            is_label = request.body.learn.label == (output if config.outputs > 1 else 1)
            gap = Mux(is_label, arithmetic.goal, -arithmetic.goal) - score
            return Mux(gap[-1] == is_label, 0, gap)  # a score that is past its goal stays
        # The errors of an `adjust` lie where the targets of a `learn` do.
        given = request.body.learn.target[output].shift_left(arithmetic.target_align)
        return given - (Mux(request.verb == Verb.ADJUST, 0, score) if config.adjustable else score)

    def _gain(self, m: Module, control: Control, overlap: Value) -> Value:
        gains = self._arithmetic.gains
        gain = register(m, Array(gains)[overlap].as_value(), "gain") if len(gains) > 1 else Const(gains[0])
        if self._tunes_gains:
            gain = register(m, control.settings.rate_code * gain, "tuned_gain", reset=True)
        elif self._config.tunable_rate:
            rate = control.settings.rate_code
            gain = register(
                m, sum(rate << bit for bit in range(len(gain)) if gains[0] >> bit & 1), "tuned_gain"
            )
        return _as(gain, self._gain_shape)

    def _back_steps(self, m: Module, control: Control, steps: list[Value], overlap: Value) -> list[Value]:
        arithmetic, tilings = self._arithmetic, self._config.tilings
        factors = [-shared * arithmetic.back_gain for shared in range(tilings)]
        factor = register(m, Array([*factors, 0])[overlap].as_value(), "back_factor", self._overlap_shape)
        backs = (product(m, step, factor) for step in steps)
        rounded = (
            narrow(back, arithmetic.back_shift, arithmetic.weight.rounding_mode, control.draw)
            for back in backs
        )
        return [register(m, back, "back", self.pull_shape) for back in rounded]


def _as(value: Value, shape: ShapeLike) -> Value:
    """A value that is known to fit a signed shape, in that shape."""
    return (value | Const(0, shape))[: shape.width].as_signed()
