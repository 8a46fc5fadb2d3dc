"""Making recall-only machines from biases and synapses, and taking those from any machine."""

import numpy as np

from ...errors import InputError
from ...machine import Array
from ..config import BcpnnConfig, SweepConfig
from ..learning.fixed import FrozenBcpnnMachine
from ..recall.machine import AnySweepMachine, in_codes, in_nats
from .compressed import MAX_KEPT, CompressedRows, bias_codes, pruned_machine, to_codes
from .pruning import Synapses, budget, possible_synapses, pruned


def all_synapses(machine: AnySweepMachine) -> Synapses:
    """Those between hypercolumns, with weights in nats."""
    if isinstance(machine, CompressedRows):
        return machine.synapses()
    config = machine.config
    if config.size**2 > MAX_KEPT:
        raise InputError(
            f"pruning ranks the full matrix, of at most {MAX_KEPT:,} weights, and {config.size:,} units "
            "have more; use rewiring or slots"
        )
    sources, targets = np.nonzero(config.owners[:, None] != config.owners)
    codes = machine.weights().rows(config, np.arange(config.size))[sources, targets]
    return Synapses(sources, targets, codes * config.nats_per_code)


def recall_only(
    like: SweepConfig, biases: Array, synapses: Synapses, settings: dict[str, float]
) -> AnySweepMachine:
    """A machine with the sizes and arithmetic of `like`. The other arguments are in nats.

    It needs no indices, and so is a frozen dense one, if `like` is dense and every synapse is there.
    """
    machine: AnySweepMachine
    is_full = len(synapses.weights) == possible_synapses(like)
    if is_full and isinstance(like, BcpnnConfig) and like.weight is not None and not like.sparse:
        machine = FrozenBcpnnMachine(like)
        machine.values[synapses.sources, synapses.targets] = to_codes(synapses.weights, like)
        machine.units[:] = bias_codes(biases, like.bias, like)
    else:
        machine = pruned_machine(like, biases, synapses)
    machine.configure(**in_codes(settings, like))
    return machine


def converted(source: AnySweepMachine, like: SweepConfig, synapses: Synapses) -> AnySweepMachine:
    """These synapses, with the source's biases and settings."""
    return recall_only(like, source.weights().biases * source.config.nats_per_code, synapses, in_nats(source))


def pruned_twin(
    source: AnySweepMachine, density: float, rule: str | int, rng: np.random.Generator
) -> AnySweepMachine:
    """The source in compressed rows, with this share of all possible synapses."""
    config, synapses = source.config, all_synapses(source)
    if (count := budget(config, density)) > len(synapses.weights):
        left = len(synapses.weights) / possible_synapses(config)
        raise InputError(f"density {density:g} is above the {left:.4g} left")
    [kept] = pruned(synapses, config, [count], rule, rng)
    return converted(source, SweepConfig(units=config.units, step=config.step, weight=config.weight), kept)
