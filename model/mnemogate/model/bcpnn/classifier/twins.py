"""Machines made from a trained one: in other formats, or with fewer synapses."""

import numpy as np

from ...arguments import FormatSpecs
from ...errors import check_number
from ...machine import Array
from ..config import SweepConfig
from ..sparsity.pruning import Synapses, pruned
from .config import ClassifierConfig, with_formats
from .machines import ClassifierMachine, CountingMachine, FrozenClassifierMachine


def log_weights(machine: ClassifierMachine) -> Array:
    """log P(unit | class) / P(unit) in nats, with a row for each unit and a column for each class."""
    return (machine.weights()[:-1] - machine.config.neutral) * machine.config.nats_per_code


def log_priors(machine: ClassifierMachine) -> Array:
    """log P(class) in nats: minus infinity for a class never seen."""
    biases, config = machine.weights()[-1], machine.config
    return np.where(biases > 0, (biases - config.highest) * config.nats_per_code, -np.inf)


def frozen_from(config: ClassifierConfig, weights: Array, priors: Array) -> FrozenClassifierMachine:
    """The machine that is nearest to these `log_weights` and `log_priors`."""
    biases = np.maximum(priors / config.nats_per_code + config.highest, np.isfinite(priors))
    heights = np.vstack([weights / config.nats_per_code + config.neutral, biases]).clip(0, config.highest)
    return FrozenClassifierMachine.of(config, heights if config.weight is None else np.rint(heights))


def quantized(machine: ClassifierMachine, bits: object, formats: FormatSpecs) -> ClassifierMachine:
    """In the formats that an estimator's `bits` and `formats` ask for. Counts that don't fit are halved."""
    if not isinstance(machine, CountingMachine):
        config = with_formats(machine.config, bits, formats)
        return frozen_from(config, log_weights(machine), log_priors(machine))
    source = machine.config
    step = 1 if source.count is None else source.count.step
    twin = CountingMachine(config := with_formats(source, bits, formats, machine.counts[-1, 0] * step))
    assert config.count is not None
    counts, totals = (each * (step / config.count.step) for each in (machine.counts, machine.totals))
    # As in `halve`, each class of each hypercolumn is scaled alone, the biases together, and none to zero.
    scales = np.exp2(
        -np.ceil(np.log2(np.maximum(totals / (config.count.high - 2**config.count.fraction), 1)))
    )
    scales[-1] = scales[-1].min()
    narrowed = np.rint if config.forgetting else np.ceil
    twin.counts[:] = narrowed(counts * scales[config.owners]).clip(max=config.count.high)
    twin.totals[:] = narrowed(totals * scales)
    twin.clock[0] = int(machine.clock[0]) << config.clock_bits >> source.clock_bits
    return twin


def with_fewer_synapses(
    machine: ClassifierMachine, density: object, rule: object, rng: np.random.Generator
) -> FrozenClassifierMachine:
    """Keeps this share of the synapses, by one of the thesis's pruning rules. The others weigh 0."""
    config, weights = machine.config, log_weights(machine)
    count = round(check_number("density", density, 0, 1) * weights.size)
    if count < weights.size:
        network = SweepConfig(units=(*config.units[:-1], config.classes))
        units, classes = np.indices(weights.shape).reshape(2, -1)
        [kept] = pruned(Synapses(units, classes + len(weights), weights.ravel()), network, [count], rule, rng)
        weights = np.zeros_like(weights)
        weights[kept.sources, kept.targets - len(weights)] = kept.weights
    return frozen_from(config, weights, log_priors(machine))
