"""Radial basis function networks. See docs/classical.md."""

from .config import RbfConfig
from .estimator import Rbf
from .machine import FloatRbfMachine, RbfMachine

__all__ = ["FloatRbfMachine", "Rbf", "RbfConfig", "RbfMachine"]
