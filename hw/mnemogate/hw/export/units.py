"""The C driver's calls in physical units: their members, enums and conversion rules."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from mnemogate.hw.design import AnyDesign
from mnemogate.hw.identifiers import identifiers
from mnemogate.hw.protocol import Command, Field, Verb
from mnemogate.hw.signals import Named
from mnemogate.model.inputs import Binned, Bipolar, Uniform


@dataclass(frozen=True)
class Member:
    """One member of the driver's struct of inputs or of outputs."""

    signal: Named
    labels: dict[str, str]  #: a category's constants, each with its text

    @property
    def name(self) -> str:
        return self.signal.name

    @property
    def rule(self) -> dict[str, Any]:
        return self.signal.numbers()

    @property
    def is_neuron(self) -> bool:
        return isinstance(self.signal.column, Bipolar)

    @property
    def is_index(self) -> bool:
        """Whether its values are simply its levels, as an agent's actions are."""
        values = self.values
        return bool(values) and values == list(range(len(values)))

    @property
    def values(self) -> list[float]:
        """What each level stands for, in a column of numbers."""
        column = self.signal.column
        if not isinstance(column, Uniform | Binned):
            return []
        return list(column.decode(np.arange(column.value_levels)).tolist())


@dataclass(frozen=True)
class Lesson:
    """A learning verb as a call in units."""

    verb: Verb
    command: Command
    targets: Field | None  #: the field that takes a struct of outputs, as targets or as errors
    others: list[Field]  #: each is a parameter of its own
    answers: bool  #: it is given no outputs but answers with them, as an agent's step does


class Units:
    """`members` holds each column once: a restorer's outputs are its inputs."""

    def __init__(self, design: AnyDesign) -> None:
        assert design.signals is not None
        inputs, outputs, commands = design.signals.inputs, design.signals.outputs, design.protocol.commands
        self.restores = inputs[0].name == outputs[0].name
        taken: set[str] = set()
        self.members = {
            each.name: Member(each, _constants(each, taken))
            for each in inputs + outputs * (not self.restores)
        }
        self._positions = {name: position for position, name in enumerate(self.members)}
        self.inputs = [self.members[each.name] for each in inputs]
        self.outputs = [self.members[each.name] for each in outputs]
        self.recall = commands[Verb.RECALL]
        self.lessons = [
            self._lesson(verb, commands[verb])
            for verb in (Verb.LEARN, Verb.ADJUST)
            if verb in commands and commands[verb].request[0].elements == len(inputs)
        ]

    def _lesson(self, verb: Verb, command: Command) -> Lesson:
        _, *others = command.request
        answer = self.recall.response[0]
        kinds = [(field.elements, field.fraction is None) for field in (answer, *others[:1])]
        targets = others.pop(0) if others and kinds[0] == kinds[1] and not self.restores else None
        answers = targets is None and not self.restores and command.response == self.recall.response
        return Lesson(verb, command, targets, others, answers)

    def position(self, member: Member) -> int:
        """In the table of rules."""
        return self._positions[member.name]


def c_double(value: float | None) -> str:
    """Python's shortest form reads back as the same double."""
    return "0.0" if value is None or math.isnan(value) else repr(float(value))


def is_real(field: Field) -> bool:
    """Whether a field that is no column is a `double` in the calls in units."""
    return field.count is None and field.fraction is not None


def element(field: Field, index: int) -> str:
    return "" if field.count is None else f"[{index}]"


def _constants(signal: Named, taken: set[str]) -> dict[str, str]:
    """`taken` holds the other columns' constants, which share one namespace with these."""
    labels, prefix = signal.column.words, f"{signal.name}_is_"
    names = identifiers(
        labels, taken={"blank", *(each.removeprefix(prefix) for each in taken if each.startswith(prefix))}
    )
    taken.update(prefix + name for name in ("blank", *names) if labels)
    return {(prefix + name).upper(): label for name, label in zip(names, labels, strict=True)}
