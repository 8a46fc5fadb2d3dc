"""A memory's sequential algorithm, behind the verbs that its core has."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from .errors import InputError
from .numbers import Format
from .state import Array as Array
from .state import Located, Setting, Stored, WordField, last_writes, word_fields

Arrays = tuple[Array, ...]


class Machine[ConfigT](ABC):
    """Defines every answer and all stored state of a core, on codes.

    Each verb takes a batch of requests, as one array for each field of the word layout (a row a request),
    and answers likewise. The caller has checked the fields' ranges. How requests are batched never changes
    a result. A float machine has the same verbs on floats.

    A subclass declares its arrays and settings, and writes `learn` and `recall`. Whatever affects later
    answers is a setting or has an address, so `copy_state` moves a memory between a model and a chip.
    """

    #: The frozen dataclass that `__init__` takes. It refuses bad and oversized values, before any allocation.
    config_type: ClassVar[type]

    def __init__(self, config: ConfigT) -> None:
        """An empty memory, with its settings at their defaults."""
        self.config = config
        for stored in self.declared:
            # Zeros cost nothing until they are written, however large the array.
            array: Array = np.zeros(stored.shape, stored.dtype)
            setattr(self, stored.name, array + stored.dtype(stored.empty) if stored.empty else array)
        #: Where the declared settings are kept. A subclass may put the record that its kernels read here.
        self.setting_values: Any = {setting.name: setting.default for setting in self.declare_settings()}

    def declare_state(self) -> Sequence[Stored]:
        """The arrays. Each becomes an attribute, which is changed in place from then on."""
        return ()

    def declare_settings(self) -> Sequence[Setting]:
        return ()

    @property
    @abstractmethod
    def formats(self) -> Mapping[str, Format]:
        """Each quantity that `formats={...}` can set; empty in float arithmetic."""

    @abstractmethod
    def recall(self, *fields: Array) -> Arrays: ...

    def learn(self, *fields: Array) -> Arrays:
        raise InputError("this memory is trained on the host; its core only recalls")

    def adjust(self, *fields: Array) -> Arrays:
        raise InputError("this memory was not made to learn from errors")

    def frozen(self) -> Machine[Any]:
        """A machine that gives the same answers, without whatever only learning needs."""
        return self.copy()

    def changed(self) -> None:  # noqa: B027
        """Called after a write, clear or restore, for a machine that keeps something derived."""

    @cached_property
    def declared(self) -> Sequence[Stored]:
        return self.declare_state()

    @cached_property
    def word_fields(self) -> list[WordField]:
        return word_fields(self.declared)

    @property
    def state_words(self) -> int:
        """How many addresses `read` and `write` have."""
        return max(stored.addresses.stop for stored in self.declared if stored.field)

    def locate(self, stored: Stored, addresses: Array) -> Located:
        """Where these addresses lie in one array. A machine with `Scattered` arrays overrides it."""
        return stored.locate(addresses)

    def read(self, addresses: Array) -> Arrays:
        words = []
        for field in self.word_fields:
            kind = np.result_type(np.int64, *(stored.dtype for stored in field.arrays))
            values = np.zeros((len(addresses), field.elements or 1), kind)
            for stored in field.arrays:
                places, index = self.locate(stored, np.asarray(addresses, np.int64))
                values[places] += stored.to_words(getattr(self, stored.name)[index])
            words.append(values if field.elements else values[:, 0])
        return tuple(words)

    def write(self, addresses: Array, *words: Array) -> Arrays:
        """Takes what `read` answers, and answers nothing. An array narrower than its field keeps low bits."""
        kept = last_writes(addresses)
        addresses = np.asarray(addresses, np.int64)[kept]
        for field, word in zip(self.word_fields, words, strict=True):
            values = np.asarray(word)[kept].reshape(len(kept), field.elements or 1)
            for stored in field.arrays:
                places, index = self.locate(stored, addresses)
                new = (
                    stored.from_words(values[places], index)
                    if field.is_wider_than(stored)
                    else values[places]
                )
                getattr(self, stored.name)[index] = new
        self.changed()
        return ()

    def clear(self) -> None:
        """Forget everything and zero the counters. Settings stay."""
        for stored in self.declared:
            getattr(self, stored.name).fill(stored.empty)
        self.changed()

    def state(self) -> dict[str, Array]:
        """The arrays that a model file holds. The configuration alone decides their shapes and types."""
        return {stored.name: getattr(self, stored.name) for stored in self.declared}

    def restore(self, state: Mapping[str, Array]) -> None:
        """Take on saved arrays, whose names, shapes and types are checked. Refuses values out of range."""
        for stored in self.declared:
            stored.check(state[stored.name])
        for stored in self.declared:
            getattr(self, stored.name)[...] = state[stored.name]
        self.changed()

    @property
    def settings(self) -> dict[str, Any]:
        """The run-time settings, as `configure` takes them."""
        return {setting.name: int(self.setting_values[setting.name]) for setting in self.declare_settings()}

    def configure(self, **settings: Any) -> None:
        """Change run-time settings: all of those given or, if one is out of range, none."""
        declared = {setting.name: setting for setting in self.declare_settings()}
        if unknown := settings.keys() - declared.keys():
            raise InputError(f"this memory has no run-time setting {min(unknown)!r}")
        for name, value in {name: declared[name].checked(value) for name, value in settings.items()}.items():
            self.setting_values[name] = value

    def status(self) -> dict[str, Any]:
        """The settings and counters. A core reports those that its word layout names."""
        return self.settings

    @classmethod
    def holding(cls, config: ConfigT, state: Mapping[str, Array], settings: Mapping[str, Any]) -> Self:
        """A machine with a copy of this state, and these settings."""
        machine = cls(config)
        machine.restore(state)
        machine.configure(**settings)
        return machine

    def copy(self) -> Self:
        return self.holding(self.config, self.state(), self.settings)

    def local(self) -> Machine[ConfigT]:
        """A machine in this process with the same state: itself, unless the state is on a chip."""
        return self

    def replaced_by(self, trained: Machine[ConfigT]) -> Machine[ConfigT]:
        """What stands in this machine's place after a fresh fit: `trained`, unless this one is a chip."""
        return trained


def copy_state(source: Machine[Any], destination: Machine[Any], batch: int = 1 << 16) -> None:
    """Move settings and stored state by the verbs alone, in rising address order, in either direction."""
    destination.configure(**source.settings)
    for start in range(0, source.state_words, batch):
        addresses = np.arange(start, min(start + batch, source.state_words))
        destination.write(addresses, *source.read(addresses))
