"""What the engine needs of whatever holds the synapses."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from amaranth import Module

from mnemogate.model.machine import Array

from ...design import RamUse
from ...host import HostPort
from ...protocol import Fields
from ..addresses import AddressGenerator
from ..lanes import BiasPort, Lanes, Rows
from ..recall.scheduler import Scheduler


@dataclass(frozen=True)
class Neighbours:
    """The parts of the engine that a store is wired to."""

    host: HostPort
    scheduler: Scheduler
    addresses: AddressGenerator
    biases: BiasPort


class Store(ABC):
    """Turns the address generator's tokens into rows of weights, and serves the host's reads and writes."""

    lanes: Lanes

    @property
    @abstractmethod
    def word(self) -> Fields:
        """The fields of a state word."""

    @property
    @abstractmethod
    def biases(self) -> Array:
        """Each unit's bias at power-up."""

    @property
    @abstractmethod
    def latency(self) -> int:
        """Clocks from a token to the same token in `Rows`, if nothing stalls."""

    @property
    def stalls(self) -> float:
        """The clocks that a sweep waits for the store, on average."""
        return 0

    @abstractmethod
    def rams(self) -> list[RamUse]: ...

    @abstractmethod
    def build(self, m: Module, neighbours: Neighbours) -> Rows: ...


def counted_rams(name: str, shapes: Iterable[tuple[int, ...]], *, weights: bool = False) -> list[RamUse]:
    """One entry for each different (depth, width), or (depth, width, parts), among the lanes."""
    return [
        RamUse(name, depth, width, copies, weights, parts=parts[0] if parts else 1)
        for (depth, width, *parts), copies in Counter(shapes).items()
    ]
