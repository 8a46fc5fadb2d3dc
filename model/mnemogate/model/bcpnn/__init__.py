"""The sparse BCPNN of K. Sandh's thesis: float reference, bit-accurate model and estimator."""

from .estimator import Bcpnn
from .machine import BcpnnMachine, FrozenBcpnnMachine
from .reference import FloatBcpnnMachine

__all__ = ["Bcpnn", "BcpnnMachine", "FloatBcpnnMachine", "FrozenBcpnnMachine"]
