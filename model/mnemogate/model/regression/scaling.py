"""An offset and a scale for each column, applied on the host."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..errors import InputError
from ..machine import Array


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
        if len(self.scales) != len(self.offsets) or len(self.names) not in (0, len(self.offsets)):
            raise InputError("damaged: its scaling has lists of different lengths")
        if not (np.isfinite([self.offsets, self.scales]).all() and all(scale > 0 for scale in self.scales)):
            raise InputError("damaged: its scaling is not finite and positive")

    @cached_property
    def _arrays(self) -> tuple[Array, Array] | None:
        """The offsets and scales, or None if they change nothing."""
        offsets, scales = np.array([self.offsets, self.scales], np.float64)
        return (offsets, scales) if offsets.any() or (scales != 1).any() else None

    def apply(self, values: Array) -> Array:
        arrays = self._arrays
        return values if arrays is None else (values - arrays[0]) / arrays[1]

    def undo(self, values: Array) -> Array:
        arrays = self._arrays
        return values if arrays is None else values * arrays[1] + arrays[0]

    def labels(self, prefix: str) -> list[str]:
        return list(self.names) or [f"{prefix}{index}" for index in range(len(self.offsets))]

    def __str__(self) -> str:
        if self._arrays is None:
            return "as they are"
        columns = zip(self.labels("column "), self.offsets, self.scales, strict=True)
        return "; ".join(f"({name} - {offset:.17g}) / {scale:.17g}" for name, offset, scale in columns)
