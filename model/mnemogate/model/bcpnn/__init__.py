"""The sparse BCPNN of K. Sandh's thesis: float reference, bit-accurate model, estimators and experiments."""

from .capacity import capacity, recall_rates
from .classifier import BcpnnClassifier
from .estimator import Bcpnn
from .machine import BcpnnMachine, FrozenBcpnnMachine
from .patterns import correlated_patterns, noisy_cues, partial_cues, prototype_patterns, random_patterns
from .pruned import FloatPrunedMachine, PrunedMachine
from .pruning import RULES as PRUNING_RULES
from .reference import FloatBcpnnMachine

__all__ = [
    "PRUNING_RULES",
    "Bcpnn",
    "BcpnnClassifier",
    "BcpnnMachine",
    "FloatBcpnnMachine",
    "FloatPrunedMachine",
    "FrozenBcpnnMachine",
    "PrunedMachine",
    "capacity",
    "correlated_patterns",
    "noisy_cues",
    "partial_cues",
    "prototype_patterns",
    "random_patterns",
    "recall_rates",
]
