"""The base of the linear associator and the RBF network, whose machines see scaled columns."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..errors import InputError
from ..machine import Array
from ..memory import Usage
from .arrays import Names, as_inputs, as_targets, names_of
from .scaling import Scaling
from .tabular import Examples, Regressor

_LARGEST_VALUE = 1e100  # squares and their sums must stay finite


@dataclass(frozen=True)
class ScaledEncoding:
    inputs: Scaling
    targets: Scaling
    single_output: bool  #: `y` came as a vector, so predictions are one too
    seen: dict[str, Usage]  #: each quantity's range in training


class ScaledRegressor(Regressor):
    @abstractmethod
    def _fit_checked(self, examples: Examples) -> Self:
        """Start afresh, on examples whose values are all finite and of a usable size."""

    @abstractmethod
    def _answer(self, inputs: Array) -> Array:
        """Scaled outputs for scaled inputs."""

    @property
    def n_features_in_(self) -> int:
        return len(self.encoding_.inputs.offsets)

    def fit(self, X: Any, y: Any = None) -> Self:
        """Start afresh and learn these examples."""
        return self._fit(self._examples(X, y))

    def predict(self, X: Any) -> Array:
        inputs, encoding = self._inputs(X), self.encoding_
        outputs = encoding.targets.undo(self._answer(encoding.inputs.apply(inputs)))
        return outputs[:, 0] if encoding.single_output else outputs

    def predict_one(self, x: Any) -> Any:
        return self.predict(np.asarray(x).reshape(1, -1))[0]

    def _fit(self, examples: Examples) -> Self:
        _bounded("X", examples.inputs)
        _bounded("y", examples.targets)
        return self._fit_checked(examples)

    def _column_names(self) -> tuple[Names, Names]:
        return self.encoding_.inputs.names, tuple(self.encoding_.targets.labels("y"))

    def _inputs(self, X: Any) -> Array:
        scaling = self.started().encoding_.inputs
        return _bounded("X", as_inputs(self, X, scaling.names, len(scaling.offsets)))

    def _examples(self, X: Any, y: Any) -> Examples:
        inputs = as_inputs(self, X)
        targets, single_output = as_targets(self, y, len(inputs))
        series_name = (y.name,) if isinstance(getattr(y, "name", None), str) else ()
        return Examples(inputs, targets, names_of(X), names_of(y) or series_name, single_output)

    def _more_examples(self, X: Any, y: Any) -> Examples:
        inputs, scaling = self._inputs(X), self.encoding_.targets
        targets, _ = as_targets(self, y, len(inputs), scaling.names, len(scaling.offsets))
        return Examples(inputs, _bounded("y", targets))

    def _check_sizes(self, config_type: Any) -> None:
        config, encoding = self.machine_.config, self.encoding_
        sizes = len(encoding.inputs.offsets), len(encoding.targets.offsets)
        if type(config) is not config_type or sizes != (config.inputs, config.outputs):
            raise InputError("damaged: its encoding does not fit its machine")

    def describe(self) -> dict[str, str]:
        encoding = self.started().encoding_
        return {
            "inputs": f"{len(encoding.inputs.offsets):,}",
            "outputs": f"{len(encoding.targets.offsets):,}",
            "input scaling": str(encoding.inputs),
            "output scaling": str(encoding.targets),
        }


def _bounded(name: str, values: Array) -> Array:
    if not -_LARGEST_VALUE <= values.min() <= values.max() <= _LARGEST_VALUE:
        row, column = np.argwhere(~(np.abs(values) <= _LARGEST_VALUE))[0]
        raise InputError(
            f"{name}, row {row}, column {column}: {values[row, column]} is NaN, infinite or too large"
        )
    return values
