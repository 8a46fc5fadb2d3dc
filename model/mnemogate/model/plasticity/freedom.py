"""Degrees of freedom: the dimension of the set of operators that a linearised network can be."""

import numpy as np
import scipy.linalg

from ..errors import InputError
from ..machine import Array
from .network import Network

MAX_JACOBIAN_ENTRIES = 1 << 23
_SPARE_PROBES = 16
_NOISE = 1e-11  # singular values below this share of the largest are rounding


def rank_manifold(inputs: int, outputs: int, rank: int) -> int:
    """The dimension of the `outputs` x `inputs` matrices of at most this rank."""
    rank = min(inputs, outputs, rank)
    return rank * (inputs + outputs - rank)


def closed_form(network: Network) -> int | None:
    """For chains, and for two layers of modules, side by side in any number. None for other networks.

    There each path from inputs to outputs has weights of its own, and is as free as its narrowest link.
    """
    total = 0
    for name, module in network.modules.items():
        if module.inputs and network.sources[name]:
            return None
        if module.inputs and module.outputs:
            total += module.inputs * module.outputs
        for end, rank in module.to.items() if module.inputs else ():
            while (link := network.modules[end]).to:
                if link.outputs or len(link.to) > 1 or len(network.sources[end]) > 1:
                    return None
                ((end, lines),) = link.to.items()
                rank = min(rank, lines)
            if len(network.sources[end]) > 1 and not all(
                network.modules[each].inputs for each in network.sources[end]
            ):
                return None
            total += rank_manifold(module.inputs, network.modules[end].outputs, rank)
    return total


def jacobian_entries(network: Network) -> int:
    return _probes(network) * network.weights


def jacobian_rank(network: Network, seed: int = 0) -> int:
    """For any network: the rank of the operator's derivative by the weights, at random weights.

    Each row is the gradient of `u . A x` for a random pair u and x, which takes one pass each way.
    """
    if jacobian_entries(network) > MAX_JACOBIAN_ENTRIES:
        raise InputError(
            f"this network's Jacobian has {jacobian_entries(network):,} entries; "
            f"the limit is {MAX_JACOBIAN_ENTRIES:,}"
        )
    rng, probes = np.random.default_rng(seed), _probes(network)
    # Orthogonal weights keep the true singular values far from rounding noise, however deep the network.
    weights = {name: _orthogonal(network.shape(name), rng) for name in network.order}
    forward, backward = (
        _pass(network, weights, probes, rng, False),
        _pass(network, weights, probes, rng, True),
    )
    blocks = [
        (backward[name][:, :, None] * forward[name][:, None, :]).reshape(probes, -1) for name in weights
    ]
    jacobian = np.hstack(blocks)
    values = scipy.linalg.svdvals(jacobian / np.linalg.norm(jacobian, axis=0))
    return int(np.count_nonzero(values > _NOISE * values[0]))


def _probes(network: Network) -> int:
    return min(network.inputs * network.outputs, network.weights) + _SPARE_PROBES


def _orthogonal(shape: tuple[int, int], rng: np.random.Generator) -> Array:
    left, _, right = np.linalg.svd(rng.normal(size=shape), full_matrices=False)
    return left @ right


def _pass(
    network: Network, weights: dict[str, Array], probes: int, rng: np.random.Generator, backward: bool
) -> dict[str, Array]:
    """What enters each module when random signals enter the network, at its inputs or else its outputs."""
    entering: dict[str, Array] = {}
    lines: dict[tuple[str, str], Array] = {}
    for name in reversed(network.order) if backward else network.order:
        module = network.modules[name]
        sides = (module.inputs, network.sources[name]), (module.outputs, module.to)
        (own, before), (own_leaving, after) = reversed(sides) if backward else sides
        entering[name] = np.hstack(
            [rng.normal(size=(probes, own)), *(lines[other, name] for other in before)]
        )
        leaving = entering[name] @ (weights[name] if backward else weights[name].T)
        parts = np.hsplit(leaving, np.cumsum([own_leaving, *after.values()]))[1:-1]
        lines |= {(name, other): part for other, part in zip(after, parts, strict=True)}
    return entering
