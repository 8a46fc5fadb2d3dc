"""A memory's sequential algorithm, behind the verbs that its core has."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from .errors import InputError
from .numbers import Format

Array = NDArray[Any]
Arrays = tuple[Array, ...]


class Machine(ABC):
    """Defines every answer and all stored state of a core, on codes.

    `learn`, `recall`, `read` and `write` take a batch of requests, as one array for each field of the word
    layout (a row a request), and answer likewise. The caller has checked the fields' ranges. How requests
    are batched never changes a result.

    Whatever affects later answers is a setting or can be reached by `read` and `write`, so `copy_state`
    moves a memory between a model and a chip. A float machine has the same verbs on floats, and needs no
    `read` or `write`.
    """

    #: The frozen dataclass that `__init__` takes. It refuses bad and oversized values, before any allocation.
    config_type: ClassVar[type]

    def __init__(self, config: Any) -> None:
        """An empty memory, with its settings at their defaults."""
        self.config = config

    @property
    @abstractmethod
    def formats(self) -> Mapping[str, Format]:
        """Each quantity that `formats={...}` can set; empty in float arithmetic."""

    @property
    @abstractmethod
    def state_words(self) -> int:
        """How many addresses `read` and `write` have."""

    def learn(self, *fields: Any) -> Arrays:
        raise InputError("this memory is trained on the host; its core only recalls")

    @abstractmethod
    def recall(self, *fields: Any) -> Arrays: ...

    @abstractmethod
    def read(self, addresses: Array) -> Arrays: ...

    @abstractmethod
    def write(self, addresses: Array, *words: Any) -> Arrays:
        """Takes what `read` answers, and answers nothing."""

    @abstractmethod
    def clear(self) -> None:
        """Forget everything and zero the counters. Settings stay."""

    @property
    def settings(self) -> dict[str, Any]:
        """The run-time settings, as `configure` takes them."""
        return {}

    def configure(self, **settings: Any) -> None:
        """Set all the run-time settings. Refuses values out of range, which a damaged file may hold."""
        if settings:
            raise InputError("this memory has no run-time settings")

    def status(self) -> dict[str, Any]:
        """The settings and counters. A core reports those that its word layout names."""
        return self.settings

    @abstractmethod
    def state(self) -> dict[str, Array]:
        """The arrays that a model file holds. The configuration alone decides their shapes and types."""

    @abstractmethod
    def restore(self, state: Mapping[str, Array]) -> None:
        """Take on saved arrays, whose names, shapes and types are checked. Refuses values out of range."""

    def copy(self) -> Self:
        twin = type(self)(self.config)
        twin.restore({name: array.copy() for name, array in self.state().items()})
        twin.configure(**self.settings)
        return twin

    def local(self) -> "Machine":
        """A machine in this process with the same state: itself, unless the state is on a chip."""
        return self

    def replaced_by(self, trained: "Machine") -> "Machine":
        """What stands in this machine's place after a fresh fit: `trained`, unless this one is a chip."""
        return trained


def copy_state(source: Machine, destination: Machine, batch: int = 1 << 16) -> None:
    """Move settings and stored state by the verbs alone, in rising address order, in either direction."""
    destination.configure(**source.settings)
    for start in range(0, source.state_words, batch):
        addresses = np.arange(start, min(start + batch, source.state_words))
        destination.write(addresses, *source.read(addresses))
