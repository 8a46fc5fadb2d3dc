"""A network's parametric and topological plasticity."""

from __future__ import annotations

import bisect
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from .freedom import closed_form, jacobian_entries, jacobian_rank, rank_manifold
from .network import Network

if TYPE_CHECKING:
    from ..memory import Memory

_QUICK_JACOBIAN_ENTRIES = 1 << 20


@dataclass(frozen=True)
class Plasticity:
    """`closed_form` is None where none holds; `jacobian_rank` where a closed form spares a large Jacobian."""

    inputs: int
    outputs: int
    weights: int
    degrees_of_freedom: int
    closed_form: int | None
    jacobian_rank: int | None
    examples: int  #: the article's estimate of the independent examples that it can fit; not a bound
    wiring_bits: float  #: log2 of the number of wirings
    wiring_bits_stirling: float
    wiring_bits_bound: float  #: Stirling's figure for modules of equal size

    def describe(self) -> dict[str, str]:
        ways = {"closed form": self.closed_form, "the Jacobian's rank": self.jacobian_rank}
        found = "; ".join(f"{way}: {value:,}" for way, value in ways.items() if value is not None)
        return {
            "inputs and outputs": f"{self.inputs:,} and {self.outputs:,}",
            "weights": f"{self.weights:,}",
            "degrees of freedom": f"{self.degrees_of_freedom:,} ({found})",
            "examples it can fit": f"{self.examples:,} (an estimate, not a bound)",
            "wirings, exact": f"{self.wiring_bits:,.2f} bits",
            "wirings, by Stirling": f"{self.wiring_bits_stirling:,.2f} bits",
            "wirings, upper bound": f"{self.wiring_bits_bound:,.2f} bits",
        }


def analyse(network: Network) -> Plasticity:
    formula = closed_form(network)
    needs_rank = formula is None or jacobian_entries(network) <= _QUICK_JACOBIAN_ENTRIES
    rank = jacobian_rank(network) if needs_rank else None
    freedom = formula or rank or 0
    partitions = list(_partitions(network))
    return Plasticity(
        network.inputs,
        network.outputs,
        network.weights,
        freedom,
        formula,
        rank,
        examples_estimate(network.inputs, network.outputs, freedom),
        sum(partition_bits(parts) for parts, _ in partitions),
        sum(part * math.log2(sum(parts) / part) for parts, _ in partitions for part in parts),
        sum(sum(parts) * math.log2(places) for parts, places in partitions),
    )


def examples_estimate(inputs: int, outputs: int, degrees_of_freedom: int) -> int:
    """The largest k for which the operators of rank k have no more dimensions than the network."""
    ranks = range(1, min(inputs, outputs) + 1)
    return bisect.bisect_right(ranks, degrees_of_freedom, key=lambda k: rank_manifold(inputs, outputs, k))


def analyse_memory(memory: Memory) -> Any:
    """A CMAC's rank against its cells, or a BCPNN's wiring bits against its index bits."""
    return memory.plasticity()


def partition_bits(parts: Sequence[int]) -> float:
    """log2 of the ways to deal `sum(parts)` lines into groups of these sizes."""
    return (math.lgamma(sum(parts) + 1) - sum(math.lgamma(part + 1) for part in parts)) / math.log(2)


def _partitions(network: Network) -> Iterator[tuple[list[int], int]]:
    """Group sizes and the most groups possible, for the inputs, the outputs and each layer's lines."""
    for sizes in zip(*((module.inputs, module.outputs) for module in network.modules.values()), strict=True):
        parts = [size for size in sizes if size]
        yield parts, len(parts)
    depths: dict[str, int] = {}
    layers = defaultdict(list)
    for name in network.order:
        depths[name] = max((depths[source] + 1 for source in network.sources[name]), default=0)
        if links := network.modules[name].to:
            layers[depths[name]].append(links)
    for layer in layers.values():
        yield [lines for links in layer for lines in links.values()], len(layer) * len(set().union(*layer))
