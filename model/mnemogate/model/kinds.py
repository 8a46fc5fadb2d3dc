"""The memories that exist, by name. Nothing is imported until it is asked for."""

from __future__ import annotations

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .machine import Machine
    from .memory import Memory

#: Each estimator's package under `mnemogate.model`. Model files hold these names.
ESTIMATORS = {
    "Cmac": "cmac",
    "Bcpnn": "bcpnn",
    "BcpnnClassifier": "bcpnn",
    "LinearAssociator": "matrix",
    "Hopfield": "matrix",
    "SaturatedHopfield": "matrix",
    "Rbf": "rbf",
}

#: Each machine's package. Model files hold these names too.
MACHINES = {
    "CmacMachine": "cmac",
    "FloatCmacMachine": "cmac",
    "BcpnnMachine": "bcpnn",
    "FloatBcpnnMachine": "bcpnn",
    "FrozenBcpnnMachine": "bcpnn",
    "PrunedMachine": "bcpnn",
    "FloatPrunedMachine": "bcpnn",
    "MatrixMachine": "matrix",
    "FloatMatrixMachine": "matrix",
    "RbfMachine": "rbf",
    "FloatRbfMachine": "rbf",
}


@dataclass(frozen=True)
class Kind:
    """A KIND of the command line."""

    summary: str
    estimator: str
    with_target: str | None = None  #: another estimator, for when the table has a target column

    def estimator_type(self, has_target: bool = False) -> type[Memory]:
        return estimator_type((has_target and self.with_target) or self.estimator)


KINDS = {
    "cmac": Kind("CMAC: learns a function of a few inputs, one step a clock.", "Cmac"),
    "bcpnn": Kind("Sparse BCPNN: restores patterns, fills blanks, classifies.", "Bcpnn", "BcpnnClassifier"),
    "associator": Kind("Linear associator.", "LinearAssociator"),
    "hopfield": Kind("Hopfield network.", "Hopfield"),
    "saturated-hopfield": Kind("Hopfield network of Li, Michel and Porod.", "SaturatedHopfield"),
    "rbf": Kind("Radial basis function network.", "Rbf"),
}


def estimator_type(name: str) -> type[Memory]:
    return resolve_name(f"{__package__}.{ESTIMATORS[name]}:{name}")


def machine_type(name: str) -> type[Machine]:
    return resolve_name(f"{__package__}.{MACHINES[name]}:{name}")
