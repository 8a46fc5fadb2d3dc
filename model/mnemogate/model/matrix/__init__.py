"""The classical matrix memories. See docs/classical.md."""

from .associator import LinearAssociator
from .config import MatrixConfig
from .hopfield import Hopfield
from .machine import FloatMatrixMachine, MatrixMachine
from .saturated import SaturatedHopfield

__all__ = [
    "FloatMatrixMachine",
    "Hopfield",
    "LinearAssociator",
    "MatrixConfig",
    "MatrixMachine",
    "SaturatedHopfield",
]
