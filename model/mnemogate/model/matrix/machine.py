"""One matrix-vector machine for the linear associator and both Hopfield networks."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from ..casts import SATURATE
from ..codes import narrowed
from ..errors import InputError
from ..jit import in_parallel
from ..machine import Array, Arrays, Machine
from ..numbers import Format
from ..state import Located, Scattered, Setting, Stored
from . import kernels
from .config import DEFAULT_SWEEPS, MAX_SWEEPS, MatrixConfig

_VECTOR_BYTES = 64  # columns are padded to this length, so that loops over them have no scalar tail
_EXACT_FLOAT_BITS = 53
_ROWS_FOR_BLAS = 8
_ROWS_FOR_SHORT_SUMS = 32  # finding out costs a few recalls


class MatrixMachine(Machine[MatrixConfig]):
    """`recall(keys)` answers outputs, and with feedback also the sweeps made and whether it settled.

    `learn(keys, targets)`, or `learn(patterns)` with feedback, answers whether a weight hit its limit.
    An address holds `config.chunk` neighbouring weights of one row.
    """

    config_type = MatrixConfig
    _code_type: type[np.number] = np.int64

    def __init__(self, config: MatrixConfig) -> None:
        super().__init__(config)
        if bool(config.formats) != (self._code_type is np.int64):
            raise InputError("this machine's arithmetic does not match its formats")
        weight_type, sum_type, amount_type = self._types()
        self._like_sums, self._like_amounts = np.empty(0, sum_type), np.empty(0, amount_type)
        vector = max(_VECTOR_BYTES // np.dtype(weight_type).itemsize, 16)
        padding = -config.outputs % vector if config.outputs > vector // 4 else 0
        self._columns = np.zeros((config.columns, config.outputs + padding), weight_type)
        self.weights = self._columns[:, : config.outputs].T  # the kernels keep it by columns

    def _types(self) -> tuple[type[np.number], ...]:
        """For weights, for whole sums, and for the difference of two inputs. Narrow ones are fastest."""
        weight, input = self.config.formats["weight"].width, self.config.formats["input"].width
        if weight <= 8 and input <= 4:
            return np.int8, np.int32, np.int16
        return np.int32, np.int64, np.int32 if input < 32 else np.int64

    def declare_state(self) -> list[Stored]:
        """A row for each output, with any bias as the last column."""
        shape = self.config.outputs, self.config.columns
        words: dict[str, Any] = (
            {"field": "weights", "count": self.config.chunk} if self.config.formats else {}
        )
        return [Scattered("weights", shape, *self._weight_range(), self._types()[0], **words)]

    def declare_settings(self) -> list[Setting]:
        limit = Setting("max_sweeps", 1, MAX_SWEEPS, DEFAULT_SWEEPS, "the most sweeps in a recall")
        return [limit] * self.config.feeds_back

    def __reduce__(self) -> tuple[object, ...]:
        """A plain copy would part `weights` from the columns that it is a view of."""
        return type(self).holding, (self.config, self.state(), self.settings)

    @cached_property
    def _dynamics(self) -> Array:
        config = self.config
        return np.array(
            [
                0,  # the sweep limit, which each recall fills in
                config.update == "asynchronous",
                config.activation == "sign",
                config.one("output") if config.feeds_back else 0,
                config.output_shift,
                config.output.rounding_mode if config.output else 0,
                not config.formats,
            ]
        )

    @property
    def weight_values(self) -> Array:
        return self.formats["weight"].decode(self.weights)

    @property
    def formats(self) -> Mapping[str, Format]:
        """Only the quantities that a user can set apart from the others."""
        config, formats = self.config, self.config.formats
        if config.feeds_back:
            names = ["weight"] + ["input"] * (config.activation == "clip")
        else:
            names = (
                ["weight", "input"]
                + ["output"] * (config.activation == "linear")
                + ["target"] * config.learns
            )
        return {name: formats[name] for name in names if name in formats}

    @property
    def state_words(self) -> int:
        return self.config.outputs * self.config.chunks_per_row

    def learn(self, keys: Array, targets: Array | None = None) -> Arrays:  # type: ignore[override]
        config = self.config
        if not config.learns:
            return super().learn()
        keys = np.ascontiguousarray(keys, self._code_type)
        is_short = self._like_amounts.dtype == np.int16 and config.formats["target"].width <= 4
        padded = np.zeros((len(keys), self._columns.shape[1]), np.int16 if is_short else self._code_type)
        padded[:, : config.outputs] = keys if targets is None else targets
        saturated = np.zeros(len(keys), np.int64)
        self._hebb(keys, padded, saturated)
        return (saturated,)

    def _hebb(self, keys: Array, targets: Array, saturated: Array) -> None:
        config, weight = self.config, self.config.formats["weight"]
        bounds = np.array(config.weight_range, targets.dtype)
        overflow = weight.overflow_mode if config.limit is None else SATURATE
        arithmetic = config.step_shift, weight.rounding_mode, overflow
        kernels.hebb(self._columns, keys, targets, saturated, bounds, *arithmetic, config.feeds_back)

    def recall(self, keys: Array) -> Arrays:  # type: ignore[override]
        keys = np.ascontiguousarray(keys, self._code_type)
        if self.config.update == "once":
            return (self._activate(self._sums(keys)),)
        rows, self._dynamics[0] = len(keys), self.setting_values["max_sweeps"]
        answers = np.empty(keys.shape, keys.dtype), np.empty(rows, np.int64), np.empty(rows, np.int64)
        if rows == 1:
            kernels.settle(self._columns, keys, *answers, self._like_sums, self._like_amounts, self._dynamics)
            return answers
        short = rows >= _ROWS_FOR_SHORT_SUMS and self._sums_are_short()
        shared = self._like_amounts if short else self._like_sums, self._like_amounts, self._dynamics

        def settle(part: slice) -> None:
            states, sweeps, settled = (answer[part] for answer in answers)
            kernels.settle(self._columns, keys[part], states, sweeps, settled, *shared)

        in_parallel(settle, rows, self._columns.size // kernels.PASS)
        return answers

    def _sums_are_short(self) -> bool:
        """Whether no input can take a row of the present weights past 16 bits. Such sums add faster."""
        if self._like_amounts.dtype != np.int16:
            return False
        return kernels.largest_row(self._columns) * -self.config.formats["input"].low < 1 << 15

    def _sums(self, keys: Array) -> Array:
        config = self.config
        one = config.one("input") if config.bias else 0
        if len(keys) >= _ROWS_FOR_BLAS and (not config.formats or config.sum_bits <= _EXACT_FLOAT_BITS):
            weights = self.weights.T.astype(np.float64, copy=False)
            sums = keys.astype(np.float64, copy=False) @ weights[: config.inputs]
            return (sums + one * weights[-1] if config.bias else sums).astype(self._code_type, copy=False)
        sums = np.empty((len(keys), self._columns.shape[1]), self._like_sums.dtype)
        in_parallel(
            lambda part: kernels.multiply(self._columns, keys[part], one, sums[part], self._like_amounts),
            len(keys),
            self._columns.size,
        )
        return sums[:, : config.outputs].astype(self._code_type, copy=False)

    def _activate(self, sums: Array) -> Array:
        if self.config.activation == "linear":
            return self._narrow(sums)
        return np.sign(sums) * self.config.one("output")

    def _narrow(self, sums: Array) -> Array:
        return narrowed(sums, self.config.output_shift, self.config.formats["output"])

    def locate(self, stored: Stored, addresses: Array) -> Located:
        rows, chunks = np.divmod(addresses, self.config.chunks_per_row)
        columns = chunks[:, None] * self.config.chunk + np.arange(self.config.chunk)
        words, elements = np.nonzero(columns < self.config.columns)
        return (words, elements), (rows[words], columns[words, elements])

    def _weight_range(self) -> tuple[float, float]:
        return self.config.weight_range


class FloatMatrixMachine(MatrixMachine):
    """The same loops on floats."""

    _code_type = np.float64

    def _types(self) -> tuple[type[np.number], ...]:
        return np.float64, np.float64, np.float64

    @property
    def weight_values(self) -> Array:
        return self.weights.copy()

    @property
    def state_words(self) -> int:
        return 0

    def _hebb(self, keys: Array, targets: Array, saturated: Array) -> None:
        if self.config.limit is not None:
            bounds = np.array(self._weight_range(), np.float64)
            kernels.hebb(
                self._columns, keys, targets, saturated, bounds, 0, 0, SATURATE, self.config.feeds_back
            )
            return
        steps = keys.T @ targets
        if self.config.feeds_back:
            np.fill_diagonal(steps, 0)
        self._columns[: self.config.inputs] += steps

    def _narrow(self, sums: Array) -> Array:
        return sums

    def _weight_range(self) -> tuple[float, float]:
        limit = self.config.limit or float(np.finfo(np.float64).max)
        return -limit, limit


def machine_for(config: MatrixConfig, weights: Array | None = None) -> MatrixMachine:
    """A machine that holds the codes nearest to these values, or is empty."""
    machine = (MatrixMachine if config.formats else FloatMatrixMachine)(config)
    if weights is not None:
        machine.restore({"weights": config.weight.encode(weights) if config.weight else weights})
    return machine
