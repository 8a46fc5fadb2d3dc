"""The pieces of the model's arithmetic that both engines build."""

from collections.abc import Iterable

from amaranth import Cat, Mux, Value
from amaranth.lib.data import View

from mnemogate.model.cmac import CmacConfig
from mnemogate.model.noise import narrow

from ..casts import limited, rounded


def predictions(config: CmacConfig, scores: Iterable[Value], *, of_means: bool = False) -> Value:
    """Scores, cast to the target's format."""
    arithmetic, target = config.arithmetic, config.arithmetic.target
    shift = arithmetic.target_align + arithmetic.mean_align * of_means
    return Cat(limited(rounded(score, shift, target), target)[: target.width] for score in scores)


def mean_or_weight(config: CmacConfig, word: View, weights: View, output: int) -> Value:
    """What the second layer sums for one cell: its mean, or its weight if it has not been counted yet."""
    return Mux(word.count.any(), word.mean[output], weights[output].shift_left(config.arithmetic.mean_align))


def averaged(config: CmacConfig, word: View, weights: View, draw: Value) -> Value:
    """A second-layer word after `count += 1; mean += (weight - mean) / count`."""
    arithmetic, count, means = config.arithmetic, word.count, []
    most, shift = len(count) - 1, _floor_log2_of_next(count)
    for weight, mean in zip(weights, word.mean, strict=True):
        gap = weight.shift_left(arithmetic.mean_align) - mean
        move = narrow(gap.shift_left(most) >> shift, most, arithmetic.mean.rounding_mode, draw)
        means.append((mean + move)[: arithmetic.mean.width])
    return Cat(*means, (count + ~count.all())[: len(count)])


def _floor_log2_of_next(count: Value) -> Value:
    """That of `count + 1`, saturating, without waiting for the adder."""
    result = Value.cast(0)
    for bit in range(1, len(count)):
        result = Mux(count[bit:].any() | count[:bit].all(), bit, result)
    return result
