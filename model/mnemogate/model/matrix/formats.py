"""Where the linear associator puts its binary points."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..arguments import FormatSpecs
from ..machine import Array
from ..numbers import MAX_WIDTH, Format, resolve_formats
from ..ranges import best_full_scale, covering
from .config import TERNARY, MatrixConfig, sum_bits

_HEADROOM = 2  # later inputs and targets may be this much larger than those seen
_MAX_OUTPUT_BITS = 48


def with_formats(
    config: MatrixConfig,
    weights: Array,
    largest: Mapping[str, float],
    bits: int,
    specs: FormatSpecs,
    ternary: bool,
    room_to_learn: bool,
) -> MatrixConfig:
    """`config` in fixed point. `largest` holds the magnitudes seen of input, target and output."""
    signs = config.activation == "sign"
    step = largest["input"] * largest["target"]  # the most that Hebb's rule adds at once

    def data_format(name: str, is_ternary: bool) -> Any:
        return lambda width: (
            TERNARY
            if is_ternary and width in (None, 2)
            else covering(_HEADROOM * largest[name] * 0.999, width or bits)
        )

    def weight_format(width: int | None) -> Format:
        width = width or bits
        if not room_to_learn:
            return covering(best_full_scale(weights, max((1 << (width - 1)) - 1, 1)), width)
        # A third of the bits count steps and the rest resolve one, unless the steps are whole numbers.
        steps = max(2.0 ** (width - 1 if ternary else width // 3) - 1, 1)
        return covering(max(_HEADROOM * np.abs(weights).max(), steps * step), width)

    defaults = {
        "weight": weight_format,
        "input": data_format("input", ternary),
        "target": data_format("target", signs),
        "output": lambda width: covering(_HEADROOM * largest["output"], width or bits),
    }
    formats = resolve_formats(specs, defaults)
    roomy = _roomy_output(config, formats["weight"], formats["input"], formats["output"])
    defaults["output"] = lambda width: formats["output"] if width else roomy
    output = TERNARY if signs else resolve_formats(specs, defaults)["output"]
    learns = config.learns and (step == 0 or step >= formats["weight"].step or room_to_learn)
    named: dict[str, Any] = formats | {"output": output}
    return dataclasses.replace(config, learns=learns, **named)


def _roomy_output(config: MatrixConfig, weight: Format, input: Format, snug: Format) -> Format:
    """As fine as `snug`, but with the range of any sum, so that it never saturates."""
    fraction = weight.fraction + input.fraction
    total = sum_bits(weight, input, config.inputs)
    dropped = max(min(fraction - snug.fraction, min(weight.width, input.width)), total - _MAX_OUTPUT_BITS, 0)
    return Format(min(total - dropped + (dropped > 0), MAX_WIDTH), fraction - dropped)
