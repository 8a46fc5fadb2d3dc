"""How much a network's structure lets it learn. See docs/plasticity.md."""

from .analysis import Plasticity, analyse, analyse_memory, examples_estimate
from .freedom import closed_form, jacobian_rank
from .network import Module, Network, read_network

__all__ = [
    "Module",
    "Network",
    "Plasticity",
    "analyse",
    "analyse_memory",
    "closed_form",
    "examples_estimate",
    "jacobian_rank",
    "read_network",
]
