"""Turning a trained machine into a fixed-point one of another word length."""

import dataclasses
import math
from functools import partial
from typing import Any

import numpy as np

from ..arguments import FormatSpecs
from ..machine import Array
from ..numbers import Format
from ..tilings import AnyTiling, Grids
from .config import DEFAULT_BITS, INTEGER_BITS
from .machine import BaseCmacMachine, CmacMachine

_FINEST_FRACTION = 30
_HEADROOM = 16


def quantized(source: BaseCmacMachine, bits: int, specs: FormatSpecs) -> CmacMachine:
    """Options that exist only in float fall back to the nearest that a core has."""
    weights, means = source.values("weight"), source.values("mean")
    config = dataclasses.replace(
        source.config, rule="albus", division="shift", depth=min(source.config.depth, 2), formats=None
    )
    point = partial(best_fraction, weights, config.tiling)
    formats = config.resolve_formats(bits, specs, point)
    if formats["weight"].width >= DEFAULT_BITS:  # then targets of `bits` are already fine enough
        formats["target"] = config.resolve_formats(bits, specs)["target"]
    machine = CmacMachine(dataclasses.replace(config, formats=formats))
    machine.weights[:] = formats["weight"].encode(weights)
    machine.plan["saturations"] = np.sum(np.abs(machine.values("weight") - weights) > formats["weight"].step)
    if config.averages:
        machine.means[:] = formats["mean"].encode(means)
        machine.counts[:] = np.minimum(source.counts, formats["count"].high)
    machine.plan["lowest_target"], machine.plan["highest_target"] = formats["target"].encode(_targets(source))
    _copy_settings(source, machine)
    return machine


def best_fraction(weights: Array, tiling: AnyTiling, width: int) -> int:
    """Where the point loses least. Wide formats keep headroom, so that they can go on learning."""
    largest = float(np.abs(weights).max())
    fitting = min(width - 1 - math.frexp(largest)[1], _FINEST_FRACTION)
    if width >= DEFAULT_BITS and isinstance(tiling, Grids):
        return min(fitting, width - INTEGER_BITS)
    if width >= DEFAULT_BITS:
        # Room for every answer to move across all that targets can be, and for one weight to do more of that.
        room = largest + min(_HEADROOM / tiling.total_share, 0.9)
        return min(width - 1 - math.frexp(room)[1], _FINEST_FRACTION)

    def loss(fraction: int) -> float:
        format = Format(width, fraction)
        return float(np.sum((format.decode(format.encode(weights)) - weights) ** 2))

    return min(range(fitting - 1, fitting + 4), key=loss) if weights.any() else width - INTEGER_BITS


def _targets(source: BaseCmacMachine) -> Any:
    """The extremes that it has learned. Float keeps no such record, so there the bounds stand in."""
    seen = source.plan["lowest_target"], source.plan["highest_target"]
    return source.formats["target"].decode(seen) if source.formats else (-1, 1)


def _copy_settings(source: BaseCmacMachine, machine: CmacMachine) -> None:
    before: dict[str, Any] = source.settings | {
        "depth": min(int(source.plan["depth"]), 2),
        "remembered": min(int(source.plan["remembered"]), machine.config.memory),
        "previous": source.previous[len(source.previous) - machine.config.memory :],
    }
    if source.config.tunable_rate:
        rate = source.formats["rate"].decode(before["rate_code"]) if source.formats else before["rate"]
        before["rate_code"] = int(machine.formats["rate"].encode(rate))
    machine.configure(**{name: before[name] for name in machine.settings.keys() & before.keys()})
