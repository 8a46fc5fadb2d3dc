"""Test vectors: requests, with the responses that the model gives."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from mnemogate.model.machine import Array, Arrays, Machine

from .design import AnyDesign
from .inputs.traffic import any_traffic, plain_fields
from .messages import WORD_BITS, Beats, describe, pack
from .protocol import NO_STAMP, Outcome, Protocol, Verb
from .refusals import bad_request

_BAD = -1  # stands beside the verbs, for a request that the core must refuse
#: How often each kind starts a run of requests, and the run's mean length when it is a long one.
_MIX: dict[int, tuple[int, int]] = {
    Verb.LEARN: (30, 32),
    Verb.ADJUST: (20, 16),
    Verb.RECALL: (24, 16),
    **dict.fromkeys((Verb.LEARN_RAW, Verb.ADJUST_RAW, Verb.RECALL_RAW), (20, 16)),
    Verb.READ: (12, 4),
    Verb.WRITE: (8, 4),
    Verb.IDENTIFY: (1, 1),
    Verb.STAMP: (1, 1),
    Verb.CLEAR: (0, 1),
}
_ANY_OTHER_KIND = (4, 1)
_REQUESTS_PER_CLEAR = 50_000

Run = tuple[int, int]


@dataclass(frozen=True)
class Vectors:
    requests: Beats
    responses: Beats

    @classmethod
    def join(cls, parts: list[Vectors]) -> Vectors:
        return cls(
            Beats.join([part.requests for part in parts]), Beats.join([part.responses for part in parts])
        )

    def reordered(self, order: Array) -> Vectors:
        return Vectors(_reorder(self.requests, order), _reorder(self.responses, order))

    def first_difference(self, protocol: Protocol, actual: Beats) -> str | None:
        """The first request that was not answered as expected, in words; None if all were."""
        expected = self.responses
        shared = min(len(actual), len(expected))
        differs = (actual.data[:shared] != expected.data[:shared]).any(axis=1)
        differs |= actual.last[:shared] != expected.last[:shared]
        beat = int(differs.argmax()) if differs.any() else shared
        if beat == len(expected):
            return None if len(actual) == beat else "the core sent a response that no request asked for"
        index = expected[:beat].messages
        wanted = describe(protocol.responses, expected.message(index), is_response=True)
        got = "no whole response"
        if index < actual.messages:
            got = describe(protocol.responses, actual.message(index), is_response=True)
        if got == wanted:
            got, wanted = (" ".join(map(hex, side.message(index).integers())) for side in (actual, expected))
        request = describe(protocol.requests, self.requests.message(index), is_response=False)
        return f"request {index}, {request}: expected {wanted}, but the core gave {got}"


class Script:
    """Builds vectors step by step, while a copy of the model gives the expected responses."""

    def __init__(self, design: AnyDesign, seed: int = 0) -> None:
        self.design = design
        self.machine: Machine[Any] = design.reference()
        self._protocol = design.protocol
        self._rng = np.random.default_rng(seed)
        self._stamp = design.stamp
        self._parts: list[Vectors] = []

    def vectors(self) -> Vectors:
        return Vectors.join(self._parts)

    def take(self) -> Vectors:
        """The vectors so far. The next ones start afresh, from the state that these leave."""
        vectors, self._parts = self.vectors(), []
        return vectors

    def send(self, verb: Verb, *fields: Array) -> Script:
        """Valid requests of one verb: a row of each field for each, or one request if it has no fields."""
        count = len(fields[0]) if fields else 1
        columns = tuple(np.asarray(field, dtype=np.int64) for field in fields)
        self._parts.append(self._packed(verb, count, columns, self._answer(verb, count, columns)))
        return self

    def send_bad(self, request: Beats, outcome: Outcome) -> Script:
        """One request that the core must refuse."""
        self._parts.append(self._refused([(request, outcome)]))
        return self

    def read_state(self, most_words: int | None = None) -> Script:
        """Read the status and every address, or a random `most_words` of them."""
        words = self.machine.state_words
        is_sampled = most_words is not None and most_words < words
        addresses = (
            np.sort(self._rng.choice(words, most_words, replace=False)) if is_sampled else np.arange(words)
        )
        if Verb.STATUS in self._protocol.commands:
            self.send(Verb.STATUS)
        return self.send(Verb.READ, addresses)

    def mix(self, count: int, *, clears: bool = True) -> Script:
        """`count` requests of random kinds, bad ones included, in runs short and long."""
        return self._send_runs(list(self._runs(count, clears and Verb.CLEAR in self._protocol.commands)))

    def one_of_each(self) -> Script:
        """A request of every verb and a bad one, in a random order."""
        return self._send_runs([(int(kind), 1) for kind in self._rng.permutation(self._kinds())])

    def _kinds(self) -> list[int]:
        return [*self._protocol.requests.fields, _BAD]

    def _send_runs(self, runs: list[Run]) -> Script:
        kinds = np.repeat(*np.array(runs, dtype=np.int64).reshape(-1, 2).T)
        totals = {
            int(kind): int(total) for kind, total in zip(*np.unique(kinds, return_counts=True), strict=True)
        }
        if not totals:
            return self
        fields = {kind: self._traffic(Verb(kind), total) for kind, total in totals.items() if kind != _BAD}
        answers = self._answer_runs(runs, fields)
        by_kind = [
            self._refusals(total)
            if kind == _BAD
            else self._littered(Verb(kind), self._packed(Verb(kind), total, fields[kind], answers[kind]))
            for kind, total in totals.items()
        ]
        self._parts.append(Vectors.join(by_kind).reordered(np.argsort(np.argsort(kinds, kind="stable"))))
        return self

    def _runs(self, count: int, clears: bool) -> Iterator[Run]:
        kinds = self._kinds()
        weights, lengths = np.array([_MIX.get(kind, _ANY_OTHER_KIND) for kind in kinds]).T
        choices = self._rng.choice(len(kinds), count, p=weights / weights.sum())
        sizes = self._rng.geometric(1 / np.where(self._rng.random(count) < 0.5, 1, lengths[choices]))
        # The trained state gets the first third; after a clear the memory has the rest to fill again.
        next_clear = count // 3 if clears else count
        done = 0
        for choice, size in zip(choices.tolist(), sizes.tolist(), strict=True):
            kind = kinds[choice]
            if done >= next_clear:
                kind, size, next_clear = Verb.CLEAR, 1, done + _REQUESTS_PER_CLEAR
            yield kind, min(size, count - done)
            done += size
            if done >= count:
                return

    def _traffic(self, verb: Verb, count: int) -> Arrays:
        return tuple(
            np.ascontiguousarray(field, dtype=np.int64)
            for field in any_traffic(self.design, verb, count, self._rng)
        )

    def _answer_runs(self, runs: list[Run], fields: dict[int, Arrays]) -> dict[int, Arrays]:
        answers: dict[int, list[Arrays]] = {kind: [] for kind in fields}
        used = dict.fromkeys(fields, 0)
        for kind, size in runs:
            if kind != _BAD:
                rows = slice(used[kind], used[kind] + size)
                answers[kind].append(
                    self._answer(Verb(kind), size, tuple(field[rows] for field in fields[kind]))
                )
                used[kind] += size
        return {kind: tuple(map(np.concatenate, zip(*parts, strict=True))) for kind, parts in answers.items()}

    def _answer(self, verb: Verb, count: int, fields: Arrays) -> Arrays:
        if verb != verb.plain:
            return self._answer(verb.plain, count, plain_fields(self._protocol.inputs, fields))
        command = self._protocol.commands[verb]
        if verb == Verb.IDENTIFY:
            return (np.full(count, self.design.fingerprint),)
        if verb == Verb.STAMP:
            return (np.array([self._restamp(new) for new in fields[0].tolist()]),)
        if verb == Verb.STATUS:
            status = self.machine.status()
            return tuple(np.array([status[field.name]] * count) for field in command.response)
        if verb == Verb.CLEAR:
            self.machine.clear()
        elif verb == Verb.CONFIGURE:
            for row in zip(*(field.tolist() for field in fields), strict=True):
                settings = {field.name: value for field, value in zip(command.request, row, strict=True)}
                self.machine.configure(**self.machine.settings | settings)
        else:
            return tuple(getattr(self.machine, verb.name.lower())(*fields))
        return ()

    def _restamp(self, new: int) -> int:
        old, self._stamp = self._stamp, self._stamp if new == NO_STAMP else new
        return old

    def _packed(self, verb: Verb, count: int, fields: Arrays, answers: Arrays) -> Vectors:
        requests, responses = self._protocol.requests, self._protocol.responses
        for field, column in zip(responses.fields[verb.plain], answers, strict=True):
            # Packing would hide a model that leaves its field's range, by wrapping as the core does.
            assert field.span[0] <= np.min(column) and np.max(column) <= field.span[1], (
                f"{field.name} overflows"
            )
        return Vectors(
            Beats.of_messages(pack(requests, verb, fields, count), requests.beat_bits),
            Beats.of_messages(pack(responses, verb.plain, answers, count), responses.beat_bits),
        )

    def _littered(self, verb: Verb, vectors: Vectors) -> Vectors:
        """With noise in the padding of half the requests, which a core must ignore."""
        direction = self._protocol.requests
        messages = vectors.requests.data.reshape(vectors.requests.messages, -1)
        is_padding = np.arange(messages.shape[1] * WORD_BITS) >= direction.bits(verb)
        noise = self._rng.integers(1 << WORD_BITS, size=messages.shape, dtype=np.uint32)
        noise &= np.packbits(is_padding, bitorder="little").view("<u4")
        noise[self._rng.random(len(messages)) < 0.5] = 0
        return Vectors(Beats.of_messages(messages | noise, direction.beat_bits), vectors.responses)

    def _refusals(self, count: int) -> Vectors:
        """Drawn from a small pool, since making one is slow."""
        pool = self._refused([bad_request(self.design, self._rng) for _ in range(min(count, 256))])
        return pool.reordered(np.arange(count) % pool.requests.messages)

    def _refused(self, bad: list[tuple[Beats, Outcome]]) -> Vectors:
        responses = np.zeros((len(bad), self._protocol.responses.beat_bits // WORD_BITS), dtype=np.uint32)
        responses[:, 0] = [(request.data[0, 0] & 0xF) | outcome << 4 for request, outcome in bad]
        return Vectors(
            Beats.join([request for request, _ in bad]), Beats(responses, np.ones(len(bad), dtype=bool))
        )


def _reorder(beats: Beats, order: Array) -> Beats:
    """The messages that `order` numbers, in that order."""
    boundaries = beats.boundaries()
    starts, lengths = boundaries[:-1][order], np.diff(boundaries)[order]
    return beats[np.repeat(starts - (np.cumsum(lengths) - lengths), lengths) + np.arange(lengths.sum())]
