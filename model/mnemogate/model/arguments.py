"""The types of what users pass to the estimators."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from numpy.random import Generator, RandomState
    from numpy.typing import ArrayLike
    from pandas import DataFrame

    from .numbers import Format

#: Many examples, or their targets: a matrix, a table, or a dict for each row.
type Rows = ArrayLike | DataFrame | Sequence[Mapping[str, object]]
#: One example: its values in order, or by name.
type Row = ArrayLike | Mapping[str, object]
#: What decides every draw. None draws afresh each time.
type Seed = int | Generator | RandomState | None
#: A format for some of a memory's quantities, each as a `Format`, a width or a text such as "Q2.14".
type FormatSpecs = Mapping[str, Format | int | str] | None
