"""A core on a board, over a serial port."""

import itertools
import os
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from mnemogate.hw.buses.uart import wire
from mnemogate.hw.design import Design, design_for
from mnemogate.hw.messages import Beats
from mnemogate.model.errors import CoreError, InputError, ToolError, check_integer, check_number
from mnemogate.model.storage import PathLike

from .remote import SomeMemory, on_core

_FIRST_WAIT = 0.1  # seconds, beyond the bytes' time on the line; USB bridges hold bytes back for 16 ms
_OPENING_TIMEOUT = 3.0
_POLL = 0.02
_BITS_PER_BYTE = 10
_IDENTIFY = wire.record(b"", last=True)


def connect(
    memory: SomeMemory,
    port: PathLike,
    *,
    frozen: bool = False,
    load: bool = False,
    baud: int = wire.DEFAULT_BAUD,
    timeout: float = 20.0,
) -> AbstractContextManager[SomeMemory]:
    """A twin of `memory` whose calls go to the board at `port`. `memory` is left as it is.

    The board keeps what it holds, unless `load` writes `memory`'s state over it. The twin's `save` reads the
    board's state into a model file. A board built from another configuration is refused. Lost and damaged
    frames are sent again, each for up to `timeout` seconds.
    """
    design = design_for(memory, frozen=frozen)
    check_number("timeout", timeout, 0.001)
    return on_core(memory, design, SerialLink(open_line(port, baud), design, timeout), load=load)


def open_line(port: PathLike, baud: int = wire.DEFAULT_BAUD) -> Any:
    check_integer("baud", baud, *wire.BAUD_LIMITS)
    try:
        import serial
    except ImportError as error:
        raise ToolError("pyserial is not installed; get it with `pip install pyserial`") from error
    try:
        return serial.Serial(os.fspath(port), baud, timeout=_POLL, write_timeout=60, exclusive=True)
    except (OSError, ValueError) as error:
        raise InputError(
            f"cannot use {port} as a serial port: {getattr(error, 'strerror', None) or error}"
        ) from error


class SerialLink:
    """A transport over a pyserial `line`. Each frame holds as many requests as the bridge has room for.

    `resent` counts the frames that had to be sent again.
    """

    def __init__(self, line: Any, design: Design, timeout: float = 20.0) -> None:
        self._line, self._design, self._timeout = line, design, timeout
        self._sequences: Iterator[int] | None = None
        self._room = wire.buffer_bytes(design.protocol) - 1 - wire.CRC_BYTES
        responses = design.protocol.responses
        self._reply_bytes = {verb.value: wire.most_record_bytes(responses, verb) for verb in responses.fields}
        self.resent = 0

    def exchange(self, requests: Beats) -> Beats:
        try:
            if self._sequences is None:
                self._open()
            assert self._sequences is not None
            replies = [
                self._call(next(self._sequences), batch, self._timeout) for batch in self._batches(requests)
            ]
        except OSError as error:
            raise CoreError(f"the serial port {self._line.port} failed: {error}") from error
        responses = self._beats(b"".join(replies))
        if responses.messages != requests.messages:
            raise CoreError(f"the board answered {responses.messages} of {requests.messages} requests")
        return responses

    def close(self) -> None:
        self._line.close()

    def _open(self) -> None:
        """Start the numbering. The fingerprint is read here, as another core's beats may differ in width."""
        reply = self._call(wire.OPENING, _IDENTIFY, min(self._timeout, _OPENING_TIMEOUT))
        *whole, (final, _) = wire.beats_of(reply)
        identity = b"".join(beat.ljust(4, b"\0") for beat, _ in whole) + final
        if (fingerprint := int.from_bytes(identity[1:], "little")) != self._design.fingerprint:
            raise CoreError(
                f"the board holds another core (fingerprint {fingerprint:014x}, not "
                f"{self._design.fingerprint:014x}): it was built from another model, or `frozen` differs"
            )
        self._sequences = itertools.cycle(range(wire.OPENING + 1, 256))

    def _batches(self, requests: Beats) -> Iterator[bytes]:
        """Whole requests' records, as many at a time as leave room for their longest replies."""
        size, raw = requests.bits // 8, requests.data.astype("<u4").tobytes()
        records = [
            wire.record(raw[row * size : (row + 1) * size], last)
            for row, last in enumerate(requests.last.tolist())
        ]
        batch, reply_bytes = bytearray(), 0
        for start, end in itertools.pairwise(requests.boundaries().tolist()):
            message = b"".join(records[start:end])
            longest = self._reply_bytes.get(raw[start * size], 2)
            if len(batch) + len(message) > self._room or reply_bytes + longest > self._room:
                yield bytes(batch)
                batch, reply_bytes = bytearray(), 0
            batch += message
            reply_bytes += longest
        if batch:
            yield bytes(batch)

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

    def _beats(self, records: bytes) -> Beats:
        size, beats = self._design.protocol.responses.beat_bits // 8, list(wire.beats_of(records))
        data = np.frombuffer(bytearray().join(beat.ljust(size, b"\0") for beat, _ in beats), "<u4")
        return Beats(data.reshape(-1, size // 4), np.array([last for _, last in beats], dtype=bool))
