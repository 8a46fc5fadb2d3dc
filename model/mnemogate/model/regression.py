"""What the linear associator and the RBF network share: checked arrays, scaling, formats and tables."""

from __future__ import annotations

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils import check_array

from .codes import nearest_codes
from .errors import InputError
from .machine import Array
from .memory import Memory, Score, Usage
from .numbers import Format

if TYPE_CHECKING:
    from pandas import DataFrame

_ROWS_AT_ONCE = 1 << 14
_LARGEST_VALUE = 1e100  # squares and their sums must stay finite


class SaturationWarning(RuntimeWarning):
    """Values did not fit their fixed-point format."""


def covering(largest: float, width: int) -> Format:
    """The finest signed format of this width that holds `-largest` to `largest`."""
    highest_code = max((1 << (width - 1)) - 1, 1)
    return Format(width, math.floor(math.log2(highest_code / (largest or 1))))


def best_full_scale(values: Array, highest_code: int) -> float:
    """What the highest code should stand for. With few codes, clipping outliers beats a coarse step."""
    largest = float(np.abs(values).max()) or 1.0
    sample = values.ravel()[:: values.size // 100_000 | 1]
    candidates = largest * 2 ** -np.arange(0, 4, 0.125)

    def error(full_scale: float) -> float:
        step = full_scale / highest_code
        return float(np.sum((np.round(np.clip(sample, -full_scale, full_scale) / step) * step - sample) ** 2))

    return largest if highest_code > 31 else float(min(candidates, key=error))


def weight_usage(values: Array, format: Format | None) -> Usage:
    """Weights at either end of their format count as saturated."""
    ends = (format.low * format.step, format.high * format.step) if format else ()
    return Usage(float(values.min()), float(values.max()), int(np.isin(values, ends).sum()))


def thumbnail(matrix: Array) -> Array:
    return matrix[:: -(-matrix.shape[0] // 1000), :: -(-matrix.shape[1] // 1000)]


def condensed(keys: Array, targets: Array) -> tuple[Array, Array]:
    """At most as many pairs as a key is long, with the same least-squares solutions as all of them."""
    inputs = keys.shape[1]
    if len(keys) <= inputs:
        return keys, targets
    pairs = np.zeros((0, inputs + targets.shape[1]))
    for part in in_parts(len(keys)):
        stacked = np.vstack([pairs, np.hstack([keys[part], targets[part]])])
        pairs = np.asarray(np.linalg.qr(stacked, mode="r"))[:inputs]
    return pairs[:, :inputs], pairs[:, inputs:]


def in_parts(rows: int) -> list[slice]:
    return [slice(start, start + _ROWS_AT_ONCE) for start in range(0, rows, _ROWS_AT_ONCE)]


def encode_checked(values: Array, format: Format | None, what: str) -> Array:
    """The nearest codes, with a warning for values beyond the format."""
    if format is None:
        return values
    codes, clamped = nearest_codes(values, format)
    if clamped:
        message = f"{clamped} {what} were far outside the training data, and clamped to {format.notation}"
        warnings.warn(message, SaturationWarning, stacklevel=4)
    return codes


@dataclass(frozen=True)
class Scaling:
    """The machine sees `(value - offset) / scale` in each column. `names` is empty for data without any."""

    offsets: tuple[float, ...]
    scales: tuple[float, ...]
    names: tuple[str, ...] = ()

    @classmethod
    def identity(cls, columns: int, names: Sequence[str] = ()) -> Scaling:
        return cls((0.0,) * columns, (1.0,) * columns, tuple(names))

    @classmethod
    def of(cls, offsets: Array, scales: Array, names: Sequence[str]) -> Scaling:
        return cls(tuple(offsets.tolist()), tuple(np.where(scales > 0, scales, 1).tolist()), tuple(names))

    @classmethod
    def centred(cls, values: Array, names: Sequence[str]) -> Scaling:
        """Each column gets mean 0 and a largest magnitude of 1."""
        means = values[0] + (values - values[0]).mean(axis=0)  # exact for a constant column
        return cls.of(means, np.abs(values - means).max(axis=0), names)

    def __post_init__(self) -> None:
        arrays = np.array(self.offsets, dtype=np.float64), np.array(self.scales, dtype=np.float64)
        if len(self.scales) != len(self.offsets) or len(self.names) not in (0, len(self.offsets)):
            raise InputError("damaged: its scaling has lists of different lengths")
        if not (np.isfinite(arrays).all() and (arrays[1] > 0).all()):
            raise InputError("damaged: its scaling is not finite and positive")
        object.__setattr__(
            self, "_arrays", None if not arrays[0].any() and (arrays[1] == 1).all() else arrays
        )

    def apply(self, values: Array) -> Array:
        arrays = self.__dict__["_arrays"]
        return values if arrays is None else (values - arrays[0]) / arrays[1]

    def undo(self, values: Array) -> Array:
        arrays = self.__dict__["_arrays"]
        return values if arrays is None else values * arrays[1] + arrays[0]

    def labels(self, prefix: str) -> list[str]:
        return list(self.names) or [f"{prefix}{index}" for index in range(len(self.offsets))]

    def __str__(self) -> str:
        if self.__dict__["_arrays"] is None:
            return "as they are"
        columns = zip(self.labels("column "), self.offsets, self.scales, strict=True)
        return "; ".join(f"({name} - {offset:.17g}) / {scale:.17g}" for name, offset, scale in columns)


@dataclass(frozen=True)
class Examples:
    """Checked training data."""

    inputs: Array
    targets: Array
    input_names: tuple[str, ...] = ()
    target_names: tuple[str, ...] = ()
    single_output: bool = False
    from_table: bool = False

    def check_sizes(self, inputs: int | None, outputs: int | None) -> None:
        """Refuse sizes that the parameters give and the data contradicts."""
        for name, wanted, data in ("inputs", inputs, self.inputs), ("outputs", outputs, self.targets):
            if wanted not in (None, data.shape[1]):
                raise InputError(f"{name} is {wanted}, but the data has {data.shape[1]}")


@dataclass(frozen=True)
class RegressorEncoding:
    inputs: Scaling
    targets: Scaling
    single_output: bool  #: `y` came as a vector, so predictions are one too
    seen: dict[str, Usage]  #: each quantity's range in training


class Regressor(RegressorMixin, Memory):
    """A memory from rows of numbers to rows of numbers. `_answer` works on scaled values."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _fit(self, examples: Examples) -> Self:
        raise NotImplementedError

    def _answer(self, inputs: Array) -> Array:
        raise NotImplementedError

    @property
    def n_features_in_(self) -> int:
        return len(self.encoding_.inputs.offsets)

    def fit(self, X: Any, y: Any = None) -> Self:
        """Start afresh and learn these examples."""
        return self._fit(self._examples(X, y))

    def predict(self, X: Any) -> Array:
        outputs = self._predict(self._inputs(X))
        return outputs[:, 0] if self.encoding_.single_output else outputs

    def predict_one(self, x: Any) -> Any:
        return self.predict(np.asarray(x).reshape(1, -1))[0]

    def _predict(self, inputs: Array) -> Array:
        return self.encoding_.targets.undo(self._answer(self.encoding_.inputs.apply(inputs)))

    def _inputs(self, X: Any) -> Array:
        scaling = self.started().encoding_.inputs
        inputs = _numbers(_in_order(X, scaling.names), "X")
        if inputs.shape[1] != len(scaling.offsets):
            raise InputError(
                f"X has {inputs.shape[1]} features, but {type(self).__name__} is expecting "
                f"{len(scaling.offsets)} features as input"
            )
        return inputs

    def _examples(self, X: Any, y: Any) -> Examples:
        if y is None:
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        inputs, targets = _numbers(X, "X"), _numbers(y, "y", ensure_2d=False)
        if len(inputs) != len(targets):
            raise InputError(f"X has {len(inputs)} rows, but y has {len(targets)}")
        return Examples(inputs, targets.reshape(len(inputs), -1), _names(X), _names(y), targets.ndim == 1)

    def _more_examples(self, X: Any, y: Any) -> Examples:
        examples = self._examples(self._inputs(X), _in_order(y, self.encoding_.targets.names))
        outputs = len(self.encoding_.targets.offsets)
        if examples.targets.shape[1] != outputs:
            raise InputError(
                f"y has {examples.targets.shape[1]} columns, but this memory has {outputs} outputs"
            )
        return examples

    def fit_table(self, table: DataFrame, targets: Sequence[str] = ()) -> Self:
        from .tables import read_table, split_targets, to_numbers

        table = read_table(table)
        inputs, wanted = split_targets(table, targets) if targets else self._without_targets(table)
        numbers = _numbers(to_numbers(inputs), "X"), _numbers(to_numbers(wanted), "y")
        return self._fit(Examples(*numbers, tuple(inputs), tuple(wanted), wanted.shape[1] == 1, True))

    def _without_targets(self, table: DataFrame) -> tuple[DataFrame, DataFrame]:
        raise InputError(f"{type(self).__name__} needs a target column; name it with --target")

    def predict_table(self, table: DataFrame) -> DataFrame:
        import pandas as pd

        from .tables import read_table

        table = read_table(table)
        outputs = self._predict(self._table_inputs(table))
        return pd.DataFrame(outputs, table.index, self.encoding_.targets.labels("y"))

    def assess(self, table: DataFrame, seed: int = 0) -> list[Score]:
        return [_rms_error(self._predict(self._table_inputs(table)), self._table_targets(table))]

    def baseline(self, training: DataFrame, table: DataFrame, seed: int = 0) -> tuple[str, Score]:
        from sklearn.linear_model import LinearRegression

        scaled = self.encoding_.inputs.apply
        line = LinearRegression().fit(scaled(self._table_inputs(training)), self._table_targets(training))
        predicted = line.predict(scaled(self._table_inputs(table)))
        return "linear regression", _rms_error(predicted, self._table_targets(table))

    def _table_inputs(self, table: DataFrame) -> Array:
        from .tables import find_columns, read_table, to_numbers

        table, names = read_table(table), self.started().encoding_.inputs.names
        return self._inputs(to_numbers(find_columns(table, names) if names else table))

    def _table_targets(self, table: DataFrame) -> Array:
        from .tables import find_columns, read_table, to_numbers

        return to_numbers(find_columns(read_table(table), self.encoding_.targets.labels("y")))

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


def range_of(values: Array) -> Usage:
    return Usage(float(values.min()), float(values.max()))


def magnitude(usage: Usage) -> float:
    return max(-usage.low, usage.high)


def _rms_error(predicted: Array, targets: Array) -> Score:
    return Score("RMS error", np.mean((predicted - targets) ** 2, axis=1), higher_is_better=False, root=True)


def _numbers(values: Any, name: str, ensure_2d: bool = True) -> Array:
    # scikit-learn's checks cost more than a whole prediction, so plain finite matrices go round them.
    if type(values) is np.ndarray and values.ndim == 2 and values.size and values.dtype.kind in "iuf":
        array = np.ascontiguousarray(values, np.float64)
        if -_LARGEST_VALUE <= array.min() <= array.max() <= _LARGEST_VALUE:
            return array
    try:
        array = check_array(values, dtype=np.float64, order="C", ensure_2d=ensure_2d, ensure_all_finite=False)
    except ValueError as error:
        raise InputError(f"{name}: {error}") from error
    for position in np.argwhere(~(np.abs(array) <= _LARGEST_VALUE))[:1]:
        where = ", column ".join(map(str, position))
        raise InputError(f"{name}, row {where}: {array[tuple(position)]} is NaN, infinite or too large")
    return array


def _names(values: Any) -> tuple[str, ...]:
    names = tuple(values.columns) if hasattr(values, "columns") else (getattr(values, "name", None),)
    return names if all(isinstance(name, str) for name in names) else ()  # type: ignore[return-value]


def _in_order(values: Any, names: tuple[str, ...]) -> Any:
    if not (names and hasattr(values, "columns") and _names(values)):
        return values
    from .tables import find_columns

    return find_columns(values, names)
