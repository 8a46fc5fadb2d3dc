"""What all the estimators share."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self, cast

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from . import modelfile
from .arguments import FormatSpecs
from .errors import InputError
from .machine import Array, Machine
from .storage import PathLike

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame

    from .inputs import Columns


IMAGE_SIDE = 1000


class NotTrainedError(InputError, NotFittedError):
    """The memory has no state yet, and its parameters do not say enough to make an empty one."""


@dataclass(frozen=True)
class Score:
    """A figure of merit, kept row by row so that it can be given a confidence interval."""

    name: str
    rows: Array
    higher_is_better: bool
    root: bool = False  #: the figure is the root of the rows' mean, as for an RMS error

    def summarise(self, mean: Any) -> Any:
        return np.sqrt(mean) if self.root else mean

    @property
    def value(self) -> float:
        return float(self.summarise(np.mean(self.rows)))


@dataclass(frozen=True)
class Usage:
    """How one quantity has used its format. `low` and `high` are values, not codes."""

    low: float
    high: float
    saturations: int = 0
    rounded_to_zero: int = 0


class Memory[EncodingT, ConfigT, MachineT: Machine[Any]](BaseEstimator):
    """An estimator: an encoding, which stays on the host, and a machine, which a core can stand in for.

    Subclasses take `bits`, `formats` and `random_state`, and reach stored state only through the machine's
    verbs or `local_machine`, so that the same calls work on a simulated core and on a board. A model file
    keeps `encoding_` and `machine_`, so other fitted attributes are properties of those two.
    """

    #: What it does with a table: "regress", "classify" or "restore". See `mnemogate.model.tasks`.
    task: ClassVar[str | None] = None
    #: The frozen dataclass of `encoding_`: the input stage, and anything else that `fit` chose.
    encoding_type: ClassVar[type]
    #: The machines that its model files may hold.
    machine_types: ClassVar[tuple[type[Machine[Any]], ...]]
    #: Parameters that keep `fit` to the cores with least logic, for a board that is short of it.
    least_logic: ClassVar[dict[str, object]] = {}

    encoding_: EncodingT
    machine_: Machine[ConfigT]
    #: Whether it only recalls. See `freeze`.
    is_frozen = False

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "machine_")

    def current(self) -> Self:
        """This memory or, if it has no state yet, an empty twin. Looking through it changes nothing."""
        return self if hasattr(self, "machine_") else self._untrained_twin().started()

    def started(self) -> Self:
        """This memory, made empty from its parameters if it has no state yet."""
        if not hasattr(self, "machine_"):
            self.encoding_, self.machine_ = self._empty()
        return self

    @property
    def config_(self) -> ConfigT:
        """The sizes, rule and formats in use, with every choice made."""
        return self.current().machine_.config

    def local_machine(self) -> MachineT:
        """The machine with its arrays at hand, read back first if it is on a chip."""
        return cast(MachineT, self.current().machine_.local())

    def with_machine(self, machine: Machine[ConfigT]) -> Self:
        """A twin with the same parameters and encoding, on another machine."""
        twin = self._untrained_twin()
        twin.encoding_, twin.machine_ = self.current().encoding_, machine
        twin.is_frozen = self.is_frozen
        return twin

    def freeze(self) -> Self:
        """A twin that only recalls, and whose core has no learner. Its model file keeps the mark."""
        twin = self.with_machine(self.local_machine().copy())
        twin.is_frozen = True
        return twin

    def configure(self, **settings: Any) -> Self:
        """Change some of the run-time settings."""
        current = self.current().machine_.settings
        if unknown := settings.keys() - current.keys():
            raise InputError(
                f"no run-time setting {min(unknown)!r}; this memory has: {', '.join(current) or 'none'}"
            )
        self.started().machine_.configure(**current | settings)
        return self

    def status(self) -> dict[str, Any]:
        """The run-time settings and the counters."""
        return dict(self.current().machine_.status())

    def clear(self) -> Self:
        """Forget all that was learned; keep sizes, scaling and settings."""
        self._learner().clear()
        return self

    def plot(self, axes: Axes | None = None) -> Axes:
        """Draw the weights, on new axes unless some are given."""
        from matplotlib import colors, pyplot

        caption, image = self.weight_image()
        axes = axes or pyplot.subplots()[1]
        picture = axes.imshow(image, cmap="RdBu_r", norm=colors.CenteredNorm(), aspect="auto")
        axes.figure.colorbar(picture, ax=axes)
        axes.set_title(caption, fontsize="small", wrap=True)
        return axes

    def save(self, path: PathLike) -> None:
        """Write a model file atomically. It replaces only another model file."""
        modelfile.save(self, path)

    def saved_parameters(self) -> dict[str, object]:
        """The parameters as a model file keeps them."""
        return self.get_params(deep=False)

    def check_consistent(self) -> None:
        """Refuse an encoding that does not fit the machine. Kernels trust both; a damaged file may lie."""

    @staticmethod
    def upgrade(header: modelfile.Header, read: modelfile.ArrayReader) -> modelfile.ArrayReader:
        """Rewrite the header of a version 1 model file as today's, and give a reader of today's arrays."""
        return read

    def _learner(self) -> Machine[ConfigT]:
        """The machine, for a call that changes what is stored."""
        if self.is_frozen:
            raise InputError("this memory is frozen, so it only recalls; fit starts a new one")
        return self.started().machine_

    def _untrained_twin(self, **changes: object) -> Self:
        return type(self)(**self.get_params(deep=False) | changes)

    def _empty(self) -> tuple[EncodingT, Machine[ConfigT]]:
        """The encoding and empty machine that the parameters alone define."""
        raise NotTrainedError(f"this {type(self).__name__} takes its sizes from data: call fit first")

    def _adopt(self, encoding: EncodingT, machine: Machine[ConfigT]) -> Self:
        """Take on a newly trained state. On a chip, that loads the state into the chip."""
        current = getattr(self, "machine_", None)
        self.machine_ = machine if current is None else current.replaced_by(machine)
        self.encoding_ = encoding
        self.__dict__.pop("is_frozen", None)
        return self

    # The commands and studies know a memory only through the methods below.

    @property
    def generalises(self) -> bool:
        """Whether rows that it never learned are a fair test. If not, score it on those it learned."""
        return True

    def signals(self) -> tuple[Columns, Columns] | None:
        """The columns of a request's first field, and those of its answer's, for drivers and datasheets."""
        return None

    def smaller(self) -> list[dict[str, object]]:
        """Changes of parameters that each make this trained memory's core a step cheaper."""
        return []

    def learn_table(self, table: DataFrame) -> Self:
        """Go on learning, from a table like the one that it was fitted to."""
        raise InputError(f"{type(self).__name__} is not trained from a table")

    def fit_table(self, table: DataFrame, targets: Sequence[str] = ()) -> Self:
        """Start afresh and learn a table, remembering its column names."""
        raise InputError(f"{type(self).__name__} is not trained from a table")

    def predict_table(self, table: DataFrame) -> DataFrame:
        """One row of answers for each row. Columns are matched by name."""
        raise InputError(f"{type(self).__name__} does not answer tables")

    def assess(self, table: DataFrame, seed: int = 0) -> list[Score]:
        """How well it does on these rows, the main figure first. `seed` decides any damage done to cues."""
        raise InputError(f"{type(self).__name__} is not scored on tables")

    def baseline(self, training: DataFrame, table: DataFrame, seed: int = 0) -> tuple[str, Score] | None:
        """A simple method's name, and its main figure on `table` after learning `training`."""
        return None

    def quantize(self, bits: int | None = None, formats: FormatSpecs = None) -> Self:
        """A fixed-point twin of this trained memory, at `bits` or the class's default."""
        raise InputError(f"{type(self).__name__} cannot be quantized")

    def float_parameters(self) -> dict[str, object]:
        """Parameters that train the same algorithm in float, with every automatic choice pinned."""
        return self.get_params(deep=False) | {"bits": None, "formats": None}

    def profile(self) -> dict[str, Usage]:
        """How each quantity of `machine_.formats` has used its format."""
        return {}

    def describe(self) -> dict[str, str]:
        """Sizes, choices and scaling in words, for `info`, the datasheet and reports."""
        return {}

    def plasticity(self) -> Any:
        """How much its structure lets it learn, as a record with `describe()`."""
        raise InputError("plasticity is worked out for CMAC and BCPNN models, and for networks in TOML files")

    def weight_image(self) -> tuple[str, Array]:
        """A caption and a two-dimensional view of the weights, at most `IMAGE_SIDE` a side, for reports."""
        raise InputError(f"{type(self).__name__} has no picture of its weights")


AnyMemory = Memory[Any, Any, Any]


def thumbnail(matrix: Array) -> Array:
    """Evenly spaced rows and columns, few enough for `Memory.weight_image`."""
    down, along = (-(-side // IMAGE_SIDE) for side in matrix.shape)
    return matrix[::down, ::along]
