"""The memories that exist. Registering one gives it model files, and every command and study."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from mnemogate import model

from .errors import InputError

if TYPE_CHECKING:
    from .memory import AnyMemory


@dataclass(frozen=True)
class Kind:
    """A KIND of the command line. `estimators` is a function, so that listing the kinds imports none."""

    summary: str
    estimators: Callable[[], Sequence[type[AnyMemory]]]

    def estimator_for(self, *tasks: str) -> type[AnyMemory]:
        """Its estimator for the first of these tasks that it can do, or else its main one."""
        estimators = self.estimators()
        return next((each for task in tasks for each in estimators if each.task == task), estimators[0])


KINDS = {
    "cmac": Kind("CMAC: learns numbers or classes from inputs.", lambda: [model.Cmac, model.CmacClassifier]),
    "bcpnn": Kind(
        "Sparse BCPNN: restores patterns, fills blanks, classifies.",
        lambda: [model.Bcpnn, model.BcpnnClassifier],
    ),
    "sarsa": Kind("Sarsa(λ) agent: learns actions from rewards. Make one with `new`.", lambda: [model.Sarsa]),
    "associator": Kind("Linear associator.", lambda: [model.LinearAssociator]),
    "hopfield": Kind("Hopfield network.", lambda: [model.Hopfield]),
    "saturated-hopfield": Kind(
        "Hopfield network of Li, Michel and Porod.", lambda: [model.SaturatedHopfield]
    ),
    "rbf": Kind("Radial basis function network.", lambda: [model.Rbf]),
}


def estimator_types() -> Iterator[type[AnyMemory]]:
    return (estimator for kind in KINDS.values() for estimator in kind.estimators())


def estimator_named(name: str) -> type[AnyMemory]:
    for estimator in estimator_types():
        if estimator.__name__ == name:
            return estimator
    raise InputError(f"it holds a {name!r}, unknown to this mnemogate; upgrade")
