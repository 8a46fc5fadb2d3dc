"""Opens version 1 files, in which a classifier was a whole BCPNN with the class as its last hypercolumn.

Only the weights into the classes decided an answer. The upgrade finds counts that give exactly those.
"""

import dataclasses
import math
from typing import Any

import msgspec
import numpy as np

from ...inputs import LevelColumn, Stage
from ...machine import Array
from ...modelfile import ArrayReader, Header, plain
from ...numbers import Format
from ..learning.fixed import BcpnnMachine, FrozenBcpnnMachine
from ..learning.reference import FloatBcpnnMachine
from ..recall.machine import SweepMachine, TraceMachine
from ..sparsity.compressed import FloatPrunedMachine, PrunedMachine
from ..version1 import upgraded_column
from . import rule
from .config import MAX_COUNT_BITS, ClassifierConfig, with_formats
from .machines import ClassifierMachine, CountingMachine
from .twins import frozen_from

_NETWORKS = (BcpnnMachine, FloatBcpnnMachine, FrozenBcpnnMachine, PrunedMachine, FloatPrunedMachine)


def upgrade(header: Header, read: ArrayReader) -> ArrayReader:
    network_type: Any = {each.__name__: each for each in _NETWORKS}[header.machine]
    network = network_type(msgspec.convert(header.config, network_type.config_type))
    network.restore({name: read(name, like) for name, like in network.state().items()})
    machine, old = _with_the_same_weights(network), header.encoding
    *inputs, target = old["columns"]
    header.encoding = {
        "inputs": plain(Stage(tuple(map(_column, inputs)), old["is_named"])),
        "target": target["name"],
        "classes": old["classes"],
        "auto_bins": old["bins"] if isinstance(old["bins"], int) else 0,
    }
    header.machine, header.config, header.settings = type(machine).__name__, plain(machine.config), {}
    del header.parameters["slots"]
    formats = header.parameters["formats"] or {}
    header.parameters["formats"] = {"weight": formats["weight"]} if "weight" in formats else None
    return lambda name, like: machine.state()[name]


def _column(old: dict[str, object]) -> LevelColumn:
    column = upgraded_column(old)
    return msgspec.structs.replace(column, blank=column.value_levels)


def _with_the_same_weights(network: SweepMachine) -> ClassifierMachine:
    old, (*sizes, classes) = network.config, network.config.units
    sources, scale, derived = np.arange(sum(sizes)), old.nats_per_code, network.weights()
    parts = np.array_split(sources, 1 + len(sources) * old.size // 2**22)
    weights = np.concatenate([derived.rows(old, part)[:, -classes:] * scale for part in parts])
    biases = derived.biases[-classes:] * scale
    whole = np.logaddexp.reduce(biases)
    priors = biases - (whole if old.weight is None else math.ceil(whole / scale) * scale)
    if classes == 1:  # a machine has at least two
        weights, priors = weights.repeat(2, axis=1), np.append(priors, -np.inf)

    config = ClassifierConfig(
        levels=tuple(size + 1 for size in sizes),
        classes=len(priors),
        forgetting=getattr(old, "forgetting", 0.0),
        weight_floor=float(min(weights.min(), getattr(old, "weight_floor", None) or 0)),
    )
    if old.weight is not None:
        # Two more bits in the logarithms leave room for their errors when a weight is rounded.
        fraction, octaves = (
            old.weight.fraction,
            (weights.max() - config.weight_floor) / scale * old.weight.step,
        )
        weight = Format(int(max(octaves, 32)).bit_length() + fraction, fraction, signed=False)
        trace = f"UQ6.{max(fraction + 2, 6)}"
        config = with_formats(config, 8, {"weight": weight, "trace": trace})
    if not isinstance(network, TraceMachine):
        return frozen_from(config, weights, priors)
    stored, alpha = network.status()["patterns"], config.forgetting
    rows = max((1 - (1 - alpha) ** stored) / alpha if alpha else stored, 1)
    shares = np.exp(network.log_priors()[sources]).clip(0.5 / rows, 1)
    return _counting(config, weights, rows * np.append(1, np.exp(priors)), rows * shares)


def _counting(config: ClassifierConfig, weights: Array, totals: Array, units: Array) -> CountingMachine:
    """Solves weight = log pair - log total of the class - log unit + log total, for the pairs."""
    is_held = weights > config.weight_floor + config.nats_per_code * (1e-9 if config.weight is None else 0.5)
    pairs = np.exp(weights) * units[:, None] * totals[1:] / totals[0] * is_held
    counts = np.vstack([np.column_stack([units, pairs]), totals])
    if (count := config.count) is not None:
        assert config.trace is not None
        whole = max(count.width - count.fraction, int(4 * counts.max()).bit_length())
        fraction = config.trace.fraction + 1 - math.floor(math.log2(counts[counts > 0].min()))
        fraction = min(max(fraction, count.fraction), MAX_COUNT_BITS - whole)
        config = dataclasses.replace(
            config, count=(count := Format(whole + fraction, fraction, signed=False))
        )
        counts = _with_exact_logarithms(config, counts / count.step)
    machine = CountingMachine(config)
    machine.counts[:], machine.totals[:] = counts, counts[-1]
    return machine


def _with_exact_logarithms(config: ClassifierConfig, ideal: Array) -> Array:
    """Whole counts near these, each making up for the errors in the logarithms that it is compared with."""
    assert config.trace is not None
    step = config.trace.step

    def error(counts: Array, wanted: Array) -> Array:
        return np.exp2(rule.logarithm(counts, config.trace) * step) / np.where(wanted > 0, wanted, 1)

    # The logarithm drops a count's low bits, so aim half a step high.
    counts, high = np.rint(ideal), 2 ** (step / 2)
    overall = error(counts[:, :1], ideal[:, :1])
    counts[-1, 1:] = np.rint(ideal[-1, 1:] * overall[-1] * high)
    corrections = error(counts[-1, 1:], ideal[-1, 1:]) * overall[:-1] / overall[-1]
    counts[:-1, 1:] = np.rint(ideal[:-1, 1:] * corrections * high)
    return counts
