"""The base of the linear associator and the RBF network, whose machines see scaled numbers."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from .errors import InputError
from .inputs import Cells, Scaling
from .jit import kernel
from .machine import Array, Machine
from .memory import Usage
from .modelfile import ArrayReader, Header
from .tasks import Examples, RegressionEncoding, Regressor

_LARGEST_VALUE = 1e100  # squares and their sums must stay finite


@dataclass(frozen=True, kw_only=True)
class ScaledEncoding(RegressionEncoding):
    inputs: Scaling
    seen: dict[str, Usage]  #: each quantity's range in training


class ScaledRegressor[EncodingT: ScaledEncoding, ConfigT, MachineT: Machine[Any]](
    Regressor[EncodingT, ConfigT, MachineT]
):
    @abstractmethod
    def _recall(self, inputs: Array) -> Array:
        """Scaled outputs for scaled inputs."""

    def _predict(self, inputs: Cells) -> Array:
        return self.encoding_.targets.undo(self._recall(self.encoding_.inputs.apply(bounded(inputs))))

    def describe(self) -> dict[str, str]:
        """The sizes and the scaling."""
        inputs, targets = self.signals()
        sizes = {"inputs": f"{len(inputs):,}", "outputs": f"{len(targets):,}"}
        return sizes | {"input scaling": str(inputs), "output scaling": str(targets)}

    def check_consistent(self) -> None:
        config: Any = self.config_
        if (len(self.encoding_.inputs), len(self.encoding_.targets)) != (config.inputs, config.outputs):
            raise InputError("damaged: its encoding does not fit its machine")

    @staticmethod
    def upgrade(header: Header, read: ArrayReader) -> ArrayReader:
        encoding = header.encoding
        for part, prefix in ("inputs", "x"), ("targets", "y"):
            old = encoding[part]
            names = old["names"] or numbered(prefix, len(old["offsets"]))
            columns = zip(names, old["offsets"], old["scales"], strict=True)
            encoding[part] = {
                "columns": [{"type": "Scaled", "name": n, "offset": o, "scale": s} for n, o, s in columns],
                "named": bool(old["names"]),
            }
        encoding["flat"] = encoding.pop("single_output")
        return read


def numbered(prefix: str, count: int) -> list[str]:
    return [f"{prefix}{index}" for index in range(count)]


def bounded(cells: Cells) -> Array:
    """The values, which must be numbers of a usable size."""
    values = cells.values
    if any(cells.labels) or _count_unusable(values.ravel()):
        cells.refuse(np.abs(cells.numbers()) > _LARGEST_VALUE, "{} is too large")
    return values


@kernel
def _count_unusable(values: Array) -> int:
    count = 0
    for i in range(len(values)):
        count += not abs(values[i]) <= _LARGEST_VALUE
    return count


def check_examples(examples: Examples, inputs: int | None, outputs: int | None) -> None:
    """Refuse unusable values, and sizes that the parameters give and the data contradicts."""
    for name, wanted, cells in ("inputs", inputs, examples.inputs), ("outputs", outputs, examples.targets):
        if wanted not in (None, bounded(cells).shape[1]):
            raise InputError(f"{name} is {wanted}, but the data has {cells.width}")
