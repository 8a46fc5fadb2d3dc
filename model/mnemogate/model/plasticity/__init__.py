"""How much a network's structure lets it learn. See docs/plasticity.md."""

from .analysis import Plasticity, analyse, examples_estimate
from .freedom import closed_form, jacobian_rank
from .memories import CmacRank, WiringCost, analyse_memory
from .network import Module, Network, read_network

__all__ = [
    "CmacRank",
    "Module",
    "Network",
    "Plasticity",
    "WiringCost",
    "analyse",
    "analyse_memory",
    "closed_form",
    "examples_estimate",
    "jacobian_rank",
    "read_network",
]
