"""How a bench drives the two streams, clock by clock, whatever simulates the core."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

import numpy as np

from mnemogate.hw.messages import Beats
from mnemogate.model.errors import CoreError
from mnemogate.model.machine import Array

if TYPE_CHECKING:  # the cocotb bench imports this module, and should not wait for Amaranth
    from mnemogate.hw.design import AnyDesign
    from mnemogate.hw.protocol import Protocol as WordLayout
    from mnemogate.hw.vectors import Vectors

OFFER, ACCEPT = 1, 2
STALLED = "the core stopped answering"
UNSTEADY = "the core changed or withdrew a response before it was taken"


@dataclass(frozen=True)
class Pace:
    """When the bench may offer a beat and when it accepts one: a pattern of flags, a clock each, repeated."""

    pattern: Array = field(default_factory=lambda: np.array([OFFER | ACCEPT], dtype=np.uint8))
    linger: int = 0  #: clocks spent after the final response, to catch stray ones

    @classmethod
    def random(cls, seed: int) -> Pace:
        """Stretches at full rate, and of light and heavy idling and back-pressure."""
        rng = np.random.default_rng(seed)
        chances = rng.choice([1.0, 0.7, 0.15], p=[0.6, 0.3, 0.1], size=(1021, 2))
        flags = rng.random((len(chances) * 61, 2)) < np.repeat(chances, 61, axis=0)
        return cls((flags @ [OFFER, ACCEPT]).astype(np.uint8), linger=100)


FULL_RATE = Pace()


@dataclass(frozen=True)
class Exchange:
    """What a core sent, in how many clocks, and what was wrong with its handshake, if anything."""

    responses: Beats
    cycles: int
    fault: str | None = None

    def checked(self) -> Beats:
        if self.fault:
            raise CoreError(self.fault)
        return self.responses

    def mismatch(self, vectors: Vectors, protocol: WordLayout) -> str | None:
        """What went wrong first, in words; None if the core answered as the vectors expect."""
        difference = vectors.first_difference(protocol, self.responses)
        return "; ".join(filter(None, [self.fault, difference])) or None


class Transport(Protocol):
    """A way to reach a core. It knows no memory."""

    def exchange(self, requests: Beats) -> Beats:
        """Send whole requests, and return one response for each."""

    def close(self) -> None: ...


@dataclass(frozen=True)
class Ports:
    """What a bench must know of a core."""

    request_bits: int
    response_bits: int
    longest_response: int  #: in beats
    patience: int  #: clocks without a transfer, after which the core counts as stalled

    @classmethod
    def of(cls, design: AnyDesign) -> Ports:
        requests, responses = design.protocol.requests, design.protocol.responses
        return cls(requests.beat_bits, responses.beat_bits, responses.most_beats, design.patience)


class Driver:
    """One exchange. Between clock edges, give `step` the core's outputs and apply the inputs that it returns.

    A beat is one number here, with `last` just above the data. The core's outputs come from registers, so
    they are final before the inputs change.
    """

    def __init__(self, requests: Beats, ports: Ports, pace: Pace) -> None:
        self._requests = requests.integers()
        self._ports = ports
        self._pattern = pace.pattern.tolist()
        self._linger = pace.linger
        self._due = requests.messages
        self._room = requests.messages * ports.longest_response + 1
        self._responses: list[int] = []
        self._sent = self._idle = self._cycles = 0
        self._offered: int | None = None
        self._held: int | None = None
        self.fault: str | None = None

    @property
    def running(self) -> bool:
        return (
            not self.fault
            and len(self._responses) < self._room
            and not (self._finished and self._linger == 0)
        )

    def step(self, request_ready: bool, response: int | None) -> tuple[int | None, bool]:
        """From the beat that the core offers, if any: the beat to offer it, if any, and `response_ready`."""
        if self._finished:
            pace = ACCEPT
            self._linger -= 1
        else:
            pace = self._pattern[self._cycles % len(self._pattern)]
            self._cycles += 1
        if self._offered is None and self._sent < len(self._requests) and pace & OFFER:
            self._offered = self._requests[self._sent]
        offered = self._offered
        if offered is not None and request_ready:
            self._sent, self._offered, self._idle = self._sent + 1, None, 0
        self._receive(response, bool(pace & ACCEPT))
        self._idle += 1
        if self._idle > self._ports.patience:
            self.fault = STALLED
        return offered, bool(pace & ACCEPT)

    def result(self) -> Exchange:
        return Exchange(
            Beats.of_integers(self._responses, self._ports.response_bits), self._cycles, self.fault
        )

    @property
    def _finished(self) -> bool:
        return self._due <= 0 and self._sent == len(self._requests)

    def _receive(self, response: int | None, accepting: bool) -> None:
        if self._held is not None and response != self._held:
            self.fault = UNSTEADY
        self._held = None if accepting else response
        if response is not None and accepting:
            self._responses.append(response)
            self._due -= response >> self._ports.response_bits
            self._idle = 0
