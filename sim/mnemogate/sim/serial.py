"""A core on a board, over a serial port."""

from __future__ import annotations

import errno
import itertools
import os
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack
from typing import TYPE_CHECKING

import numpy as np

from mnemogate.hw.buses.uart import wire
from mnemogate.hw.design import AnyDesign, design_for
from mnemogate.hw.messages import Beats
from mnemogate.hw.protocol import Protocol
from mnemogate.model.errors import CoreError, InputError, ToolError, check_integer, check_number
from mnemogate.model.memory import AnyMemory
from mnemogate.model.storage import PathLike

from .remote import on_core

if TYPE_CHECKING:
    from serial import Serial

_FIRST_WAIT = 0.1  # seconds, beyond the bytes' time on the line; USB bridges hold bytes back for 16 ms
_OPENING_TIMEOUT = 3.0
_POLL = 0.02
_BITS_PER_BYTE = 10
_REFUSAL_BYTES = 2
_STANDARD_BAUD = 9_600
_IDENTIFY = wire.record(b"", last=True)


def connect[SomeMemory: AnyMemory](
    memory: SomeMemory,
    port: PathLike,
    *,
    frozen: bool = False,
    load: bool = False,
    baud: int = wire.DEFAULT_BAUD,
    timeout: float = 20.0,
) -> AbstractContextManager[SomeMemory]:
    """A twin of `memory` whose calls go to the board at `port`. `memory` is left as it is.

    The board must hold this model, or have learned on from it, unless `load` writes `memory`'s state over
    what it holds. The twin's `save` reads the board's state into a model file. Lost and damaged frames are
    sent again, each for up to `timeout` seconds.
    """
    design = design_for(memory, frozen=frozen)
    check_number("timeout", timeout, 0.001)
    return on_core(memory, design, SerialLink(open_line(port, baud), design, timeout), load=load)


def open_line(port: PathLike, baud: int = wire.DEFAULT_BAUD) -> Serial:
    check_integer("baud", baud, *wire.BAUD_LIMITS)
    try:
        from serial import Serial
    except ImportError as error:
        raise ToolError("pyserial is not installed; get it with `pip install pyserial`") from error
    try:
        with ExitStack() as on_failure:
            line = Serial(os.fspath(port), _STANDARD_BAUD, timeout=_POLL, write_timeout=60, exclusive=True)
            on_failure.callback(line.close)
            _set_rate(line, baud)
            on_failure.pop_all()
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"cannot use {port} as a serial port: {reason}") from error
    return line


def _set_rate(line: Serial, baud: int) -> None:
    """The emulator's pseudo-terminal has no rate to set, and macOS says so with ENOTTY."""
    try:
        line.baudrate = baud
    except OSError as error:
        if error.errno != errno.ENOTTY:
            raise


class SerialLink:
    """A transport over a pyserial `line`. Each frame holds as many requests as the bridge has room for.

    `resent` counts the frames that had to be sent again.
    """

    def __init__(self, line: Serial, design: AnyDesign, timeout: float = 20.0) -> None:
        self._line, self._design, self._timeout = line, design, timeout
        self._sequences: Iterator[int] | None = None
        self._room = frame_room(design.protocol)
        self.resent = 0

    def exchange(self, requests: Beats) -> Beats:
        protocol = self._design.protocol
        try:
            sequences = self._sequences = self._sequences or self._open()
            replies = [
                self._call(next(sequences), each, self._timeout) for each in batches(protocol, requests)
            ]
        except OSError as error:
            raise CoreError(f"the serial port {self._line.port} failed: {error}") from error
        responses = responses_in(protocol, b"".join(replies))
        if responses.messages != requests.messages:
            raise CoreError(f"the board answered {responses.messages} of {requests.messages} requests")
        return responses

    def close(self) -> None:
        self._line.close()

    def _open(self) -> Iterator[int]:
        """Start the numbering. The fingerprint is read here, as another core's beats may differ in width."""
        reply = self._call(wire.OPENING, _IDENTIFY, min(self._timeout, _OPENING_TIMEOUT))
        *whole, (final, _) = wire.beats_of(reply)
        identity = b"".join(beat.ljust(4, b"\0") for beat, _ in whole) + final
        fingerprint = int.from_bytes(identity[1:], "little")
        if not self._design.is_reachable_by_levels(fingerprint):
            raise CoreError(
                f"the board holds another core (fingerprint {fingerprint:014x}, not "
                f"{self._design.fingerprint:014x}): it was built from another model, or `frozen` differs"
            )
        return itertools.cycle(range(wire.OPENING + 1, 256))

    def _call(self, sequence: int, records: bytes, timeout: float) -> bytes:
        """The records of a frame's reply. The bridge executes a number once, however often it is sent."""
        frame = wire.frame(sequence, records)
        wait = _FIRST_WAIT + (len(frame) + self._room) * _BITS_PER_BYTE / self._line.baudrate
        give_up, unread = time.monotonic() + timeout + wait, bytearray()
        while (now := time.monotonic()) < give_up:
            self._line.write(frame)
            for reply in self._frames(unread, min(now + wait, give_up)):
                if reply[:1] == bytes([sequence]) and len(reply) > 1:
                    return reply[1:]
                if not reply and sequence != wire.OPENING:
                    raise CoreError("the board was reset, and may have lost what it learned; connect again")
            self.resent += 1
            wait *= 1.5
        if sequence == wire.OPENING:
            raise CoreError(
                f"no core answers on {self._line.port} at {self._line.baudrate:,} baud; is it programmed?"
            )
        raise CoreError(
            f"the board stopped answering for {timeout:g} s; the call's requests may be applied in part"
        )

    def _frames(self, unread: bytearray, deadline: float) -> Iterator[bytes]:
        """The undamaged frames that arrive before the deadline."""
        while time.monotonic() < deadline:
            unread += self._line.read(self._line.in_waiting or 1)
            *stuffed, unread[:] = unread.split(bytes([wire.FLAG]))
            yield from (body for each in stuffed if (body := wire.unframe(bytes(each))) is not None)


def frame_room(protocol: Protocol) -> int:
    """How many bytes of records the bridge takes in one frame."""
    return wire.buffer_bytes(protocol) - 1 - wire.CRC_BYTES


def batches(protocol: Protocol, requests: Beats) -> Iterator[bytes]:
    """The records of each frame: as many whole requests as leave room for their longest replies."""
    size, raw, room = requests.bits // 8, requests.data.astype("<u4").tobytes(), frame_room(protocol)
    longest = {
        verb.value: wire.most_record_bytes(protocol.responses, verb) for verb in protocol.responses.fields
    }
    records = [
        wire.record(raw[row * size : (row + 1) * size], last)
        for row, last in enumerate(requests.last.tolist())
    ]
    batch, reply_bytes = bytearray(), 0
    for start, end in itertools.pairwise(requests.boundaries().tolist()):
        message, reply = b"".join(records[start:end]), longest.get(raw[start * size] & 0xF, _REFUSAL_BYTES)
        if len(batch) + len(message) > room or reply_bytes + reply > room:
            yield bytes(batch)
            batch, reply_bytes = bytearray(), 0
        batch += message
        reply_bytes += reply
    if batch:
        yield bytes(batch)


def responses_in(protocol: Protocol, records: bytes) -> Beats:
    size, beats = protocol.responses.beat_bits // 8, list(wire.beats_of(records))
    data = np.frombuffer(bytearray().join(beat.ljust(size, b"\0")[:size] for beat, _ in beats), "<u4")
    return Beats(data.reshape(-1, size // 4), np.array([last for _, last in beats], dtype=bool))
