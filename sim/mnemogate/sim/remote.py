"""The host driver: a machine whose verbs go to a core, over any transport."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Any

import numpy as np

from mnemogate.hw.design import AnyDesign
from mnemogate.hw.messages import Beats, check_range, describe, pack, unpack
from mnemogate.hw.protocol import LOADING, NO_STAMP, WORK_VERBS, Verb
from mnemogate.model.errors import CoreError, InputError
from mnemogate.model.machine import Array, Arrays, Machine, copy_state
from mnemogate.model.memory import AnyMemory
from mnemogate.model.numbers import Format

from .driver import Transport
from .native import NativeCore
from .single import SingleCall

_BATCH = 1 << 15  # bounds the memory that beats take, and lets Ctrl-C through
_COMPARED_AT_ONCE = 1 << 10
_QUERIES = (Verb.IDENTIFY, Verb.STAMP, Verb.STATUS, Verb.READ, Verb.RECALL)


class RefusalError(CoreError):
    """The core was reached, but did not answer a request with its fields."""


class RemoteMachine(Machine[Any]):
    """Stands in for `design`'s machine. It refuses a core whose fingerprint is not the design's.

    The core's stamp names the model that its state came from, however much it has learned since.
    """

    def __init__(self, design: AnyDesign, transport: Transport) -> None:
        self.design = design
        self.transport = transport
        self._template = design.reference()
        self._single_calls: dict[Verb, SingleCall] = {}
        self._is_stamp_due = False
        super().__init__(self._template.config)
        [[fingerprint]] = self._call(Verb.IDENTIFY)
        if not design.is_reachable_by_levels(fingerprint):
            raise CoreError(
                f"the core's fingerprint is {fingerprint:014x}, this model's {design.fingerprint:014x}: "
                "it was built from another model or with other core options"
            )

    @property
    def formats(self) -> Mapping[str, Format]:
        return self._template.formats

    @property
    def state_words(self) -> int:
        return self._template.state_words

    def learn(self, *fields: Array) -> Arrays:
        return self._call(Verb.LEARN, *fields)

    def adjust(self, *fields: Array) -> Arrays:
        return self._call(Verb.ADJUST, *fields)

    def recall(self, *fields: Any) -> Arrays:
        return self._call(Verb.RECALL, *fields)

    def read(self, addresses: Array) -> Arrays:
        return self._call(Verb.READ, addresses)

    def write(self, addresses: Array, *words: Array) -> Arrays:
        return self._call(Verb.WRITE, addresses, *words)

    def clear(self) -> None:
        self._call(Verb.CLEAR)

    @property
    def settings(self) -> dict[str, float]:
        status = self.status()
        return {name: status.get(name, built_in) for name, built_in in self._template.settings.items()}

    def configure(self, **settings: object) -> None:
        fields = self.design.protocol.requests.fields.get(Verb.CONFIGURE, ())
        current = self.settings
        for name in settings.keys() & current.keys() - {field.name for field in fields}:
            if settings[name] != current[name]:
                raise InputError(f"{name} is fixed when this core is built")
        settings = current | settings
        self._template.configure(**settings)  # the model's own checks
        if fields:
            self._call(Verb.CONFIGURE, *(np.array([settings[field.name]]) for field in fields))

    def status(self) -> dict[str, float]:
        fields = self.design.protocol.responses.fields.get(Verb.STATUS)
        if not fields:
            return {}
        columns = self._call(Verb.STATUS)
        return {field.name: column[0].tolist() for field, column in zip(fields, columns, strict=True)}

    def state(self) -> dict[str, Array]:
        return self.local().state()

    def restore(self, state: Mapping[str, Array]) -> None:
        machine = self.local()
        machine.restore(state)
        self.load(machine)

    def copy(self) -> Any:
        return self.local()

    def local(self) -> Machine[Any]:
        machine = self._template.copy()
        copy_state(self, machine)
        return machine

    def replaced_by(self, trained: Machine[Any]) -> Machine[Any]:
        design = self.design
        held = trained.frozen() if design.frozen else trained
        if type(held) is not type(design.machine) or held.config != design.config:
            raise InputError(
                "this fit chose other sizes than the core was built with; fit first, then build the core"
            )
        self.load(type(design)(held, lanes=design.lanes, frozen=design.frozen).reference())
        return self

    def load(self, machine: Machine[Any], stamp: int = LOADING) -> None:
        """Write a machine's settings and state over the core's. It gets `stamp` only once that is whole."""
        self._is_stamp_due = False
        self._stamp(LOADING)
        copy_state(machine, self)
        self._stamp(stamp)

    def check_holds_model(self) -> None:
        """Refuse a core that neither holds the design's model, nor has learned on from it."""
        stamp = self._stamp()
        if stamp == self.design.stamp:
            return
        if not self._equals(self.design.reference()):
            holding = (
                "lost its weights in synthesis" if stamp == NO_STAMP else "holds another model's weights"
            )
            raise CoreError(
                f"the core {holding}. Write this model over them with load=True (--load), "
                "or connect with the model that it was last given"
            )
        # Until it changes, the core still belongs to the earlier model too.
        self._is_stamp_due = True

    def _equals(self, machine: Machine[Any]) -> bool:
        for start in range(0, self.state_words, _COMPARED_AT_ONCE):
            addresses = np.arange(start, min(start + _COMPARED_AT_ONCE, self.state_words))
            if not all(map(np.array_equal, self.read(addresses), machine.read(addresses), strict=True)):
                return False
        return self.settings == machine.settings

    def _stamp(self, new: int = NO_STAMP) -> int:
        try:
            return int(self._call(Verb.STAMP, np.array([new]))[0][0])
        except RefusalError as error:
            raise CoreError(
                "the core was built by an earlier mnemogate, and has no stamp; build it again"
            ) from error

    def _call(self, verb: Verb, *columns: Any) -> Arrays:
        if self._is_stamp_due and verb not in _QUERIES:
            self._stamp(self.design.stamp)
            self._is_stamp_due = False
        count = len(columns[0]) if columns else 1
        single = self._single_calls.get(verb)
        if single and count == 1 and (answers := single.send(columns)) is not None:
            return answers
        protocol = self.design.protocol
        if verb not in protocol.commands:
            raise InputError(f"this core cannot {verb.name.lower()}" + ": it is frozen" * self.design.frozen)
        for field, column in zip(protocol.requests.fields[verb], columns, strict=True):
            check_range(field, column)
        if single is None and count == 1 and verb in WORK_VERBS and isinstance(self.transport, NativeCore):
            self._single_calls[verb] = SingleCall(protocol, verb, self.transport)
        batches = [
            self._exchange(verb, [column[start : start + _BATCH] for column in columns])
            for start in range(0, max(count, 1), _BATCH)
        ]
        return batches[0] if len(batches) == 1 else tuple(map(np.concatenate, zip(*batches, strict=True)))

    def _exchange(self, verb: Verb, columns: list[Array]) -> Arrays:
        requests, responses = self.design.protocol.requests, self.design.protocol.responses
        messages = pack(requests, verb, columns)
        beats = self.transport.exchange(Beats.of_messages(messages, requests.beat_bits))
        length = responses.beats(verb)
        if len(beats) != len(messages) * length or (beats.data[::length, 0] & 0xFF != verb).any():
            starts = beats.boundaries()[:-1]
            odd = beats.message(int(np.argmax(beats.data[starts, 0] & 0xFF != verb)))
            raise RefusalError(
                f"the core answered {verb.name.lower()} with {describe(responses, odd, is_response=True)}"
            )
        return unpack(responses, verb, beats.data.reshape(len(messages), length * beats.data.shape[1]))


@contextmanager
def on_core[SomeMemory: AnyMemory](
    memory: SomeMemory, design: AnyDesign, transport: Transport, *, load: bool
) -> Iterator[SomeMemory]:
    """A twin of `memory` whose calls go to the core. `load` first writes the memory's state into it."""
    with closing(transport):
        machine = RemoteMachine(design, transport)
        if load:
            machine.load(design.reference(), design.stamp)
        machine.check_holds_model()
        yield memory.with_machine(machine)
