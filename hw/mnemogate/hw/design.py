"""What the tools need to know about one core."""

import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from typing import Any, ClassVar, Self

import numpy as np
from amaranth.lib import wiring

from mnemogate.model.errors import InputError, check_choice
from mnemogate.model.machine import Array, Arrays, Machine
from mnemogate.model.memory import AnyMemory
from mnemogate.model.modelfile import plain

from .deframer import gathering_latency
from .protocol import IDENTIFY, LOADING, STAMP, STAMP_BITS, Command, Field, Protocol, Verb
from .shell import SHELL_LATENCY, Core
from .signals import Signals

_INPUT_STAGE_BITS = 16  # of a fingerprint
_DESIGN_OF: dict[type, type[Design[Any, Any]]] = {}


@dataclass(frozen=True)
class RamUse:
    """`copies` RAMs that the engine holds. `weights` marks those that must land in block RAM."""

    name: str
    depth: int
    width: int
    copies: int = 1
    weights: bool = True
    writable: bool = True
    parts: int = 1  #: of a word, each with its own write enable
    is_logic: bool = False  #: a ROM that only saves LUTs, which `Design.ram_bits` leaves out

    @property
    def bits(self) -> int:
        return self.depth * self.width * self.copies


@dataclass(frozen=True)
class Timing:
    """Clock cycles of one verb, by formula.

    `interval` is between back-to-back requests; `latency` from offering an idle engine one to its response.
    """

    interval: float
    latency: float
    note: str = ""


class Design[ConfigT, MachineT: Machine[Any]](ABC):
    """A memory's word layout and engine, for one fixed-point machine and one choice of core options.

    Making one is cheap: nothing is elaborated before `core`. A subclass refuses, with an `InputError`,
    what its core cannot do. `lanes` never changes the layout, an answer or the stored state.
    """

    #: The machines that this is the design of. Naming them is all that `design_for` needs.
    machine_types: ClassVar[tuple[type, ...]] = ()
    #: Whether synthesis may join LUTs into wider ones, which buys speed with area.
    wide_luts: ClassVar[bool] = True
    #: The estimator's encoding, which `design_for` sets. It is part of the stamp.
    encoding: object = None
    #: The estimator's named inputs and outputs, if it has any. `design_for` sets them too.
    signals: Signals | None = None
    #: False leaves out the input stage, so that whole-number columns too go in as levels.
    raw = True

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        _DESIGN_OF.update(dict.fromkeys(vars(cls).get("machine_types", ()), cls))

    def __init__(self, machine: MachineT, *, lanes: int | None = None, frozen: bool = False) -> None:
        self.machine = machine
        self.config: ConfigT = machine.config
        self.frozen = check_choice("frozen", frozen, (False, True))
        self.lanes = self.default_lanes() if lanes is None else lanes

    @abstractmethod
    def commands(self) -> Mapping[Verb, Command]:
        """The word layout. Fields are in the order of the machine's arguments and answers.

        `configure` and `status` fields carry the names of the machine's settings and counters. Every
        request within the fields' ranges is legal, and the machine defines its result. A frozen core has
        no `learn` or `clear`.
        """

    def host_commands(self) -> dict[Verb, Command]:
        """The commands that follow from the machine's declared state and settings. `HostPort` serves them."""
        address = Field.index("address", self.machine.state_words)
        word = tuple(
            Field.ranged(each.name, each.low, each.high, each.elements, each.arrays[0].meaning)
            for each in self.machine.word_fields
        )
        commands = {Verb.READ: Command((address,), word), Verb.WRITE: Command((address, *word))}
        if settings := tuple(
            Field.ranged(each.name, each.low, each.high, meaning=each.meaning)
            for each in self.machine.declare_settings()
        ):
            commands |= {Verb.CONFIGURE: Command(settings), Verb.STATUS: Command((), settings)}
        return commands if self.frozen else commands | {Verb.CLEAR: Command()}

    @abstractmethod
    def engine(self) -> wiring.Component:
        """A component with `engine_signature(self.protocol)` that powers up in the machine's state."""

    @abstractmethod
    def rams(self) -> list[RamUse]:
        """Every RAM and ROM of the engine, without elaborating it."""

    @abstractmethod
    def timing(self) -> Mapping[Verb, Timing]:
        """For `learn`, if the core has it, and `recall`."""

    @property
    def quantities(self) -> list[str]:
        """Those of the machine's formats that this core depends on."""
        return list(self.machine.formats)

    @property
    def ram_words(self) -> int:
        """State addresses below this are in RAM; any above are registers."""
        return self.machine.state_words

    @property
    def widest_beat(self) -> int:
        return 512

    @property
    def buffered(self) -> bool:
        """Whether the shell takes a beat every clock. If not, `timing` allows for `UNBUFFERED_CLOCKS`."""
        return True

    @property
    def shell_latency(self) -> int:
        """The clocks that the shell and the input stage add to each latency in `timing`."""
        return SHELL_LATENCY + gathering_latency(self.protocol)

    def default_lanes(self) -> int:
        return 1

    def lane_choices(self) -> list[int]:
        """The lane counts worth trying on a board, rising."""
        return [self.lanes]

    def multipliers(self) -> int:
        """How many DSP blocks synthesis may use. Zero forbids them."""
        return 0

    def traffic(self, verb: Verb, count: int, rng: np.random.Generator) -> Arrays:
        """The fields of `count` valid requests for verification: uniform, and often at the ends of the range.

        Override it to add what this core finds hard, such as neighbouring samples or stored patterns.
        """
        return tuple(_random_values(field, count, rng) for field in self.protocol.commands[verb].request)

    def workload(self, verb: Verb, count: int, rng: np.random.Generator) -> Arrays:
        """The fields of `count` typical learns or recalls, for counting cycles in simulation."""
        return self.traffic(verb, count, rng)

    def reference(self) -> MachineT:
        """A machine of its own that answers as this core does from power-on."""
        return self.machine.copy()

    @cached_property
    def protocol(self) -> Protocol:
        commands = {**self.commands(), Verb.STAMP: STAMP}
        protocol = Protocol(commands, self.widest_beat, self.signals.raw_inputs if self.signals else ())
        return protocol if self.raw else protocol.without_raw()

    @cached_property
    def fingerprint(self) -> int:
        """What `identify` answers. It covers the configuration and the layout, not the weights or lanes.

        The input stage changes only its lowest bits, which a host that sends levels may ignore.
        """
        protocol = self.protocol
        layout = [
            [
                verb,
                [
                    [field.name, field.bits, field.signed, field.count]
                    for field in each.request + each.response
                ],
            ]
            for verb, each in protocol.commands.items()
            if verb != Verb.STAMP
        ]
        described, bits = [self.config, layout], IDENTIFY.response[0].bits
        if protocol.requests.beat_bits != Protocol(protocol.commands, self.widest_beat).requests.beat_bits:
            described.append(protocol.requests.beat_bits)
        stage = [(each.field.bits, each.field.signed, each.stairs, each.blank) for each in protocol.inputs]
        return _digest(described, bits) ^ (_digest(stage, _INPUT_STAGE_BITS) if stage else 0)

    def is_reachable_by_levels(self, fingerprint: int) -> bool:
        """Whether a core with this fingerprint answers every plain verb as this design's does."""
        return (fingerprint ^ self.fingerprint) >> _INPUT_STAGE_BITS == 0

    @cached_property
    def stamp(self) -> int:
        """What `stamp` answers at power-up. It covers the model: encoding, settings and stored state."""
        state = self.machine.state().values()
        return max(_digest([self.encoding, self.machine.settings], STAMP_BITS, *state), LOADING + 1)

    @property
    def ram_bits(self) -> int:
        return sum(ram.bits for ram in self.rams() if not ram.is_logic)

    @property
    def patience(self) -> int:
        """Clocks without a transfer, after which a bench gives the core up."""
        # A clear may walk every RAM, a word a clock, and a recall may run well past its usual time.
        slowest = max(timing.latency for timing in self.timing().values())
        return 10_000 + 4 * sum(ram.depth * ram.copies for ram in self.rams()) + int(200 * slowest)

    def core(self) -> Core:
        """The Amaranth component, with one request stream and one response stream."""
        return Core(self.protocol, self.fingerprint, self.engine(), self.stamp, buffered=self.buffered)

    def with_options(
        self, *, lanes: int | None = None, frozen: bool | None = None, raw: bool | None = None
    ) -> AnyDesign:
        """The same model's design with other core options. None leaves an option as it is."""
        frozen = self.frozen if frozen is None else frozen
        machine = self.machine.frozen() if frozen and not self.frozen else self.machine
        kind: type[AnyDesign] = (
            type(self) if type(machine) is type(self.machine) else _DESIGN_OF[type(machine)]
        )
        design = kind(machine, lanes=self.lanes if lanes is None else lanes, frozen=frozen)
        return design.of_model(self.encoding, self.signals, raw=self.raw if raw is None else raw)

    def of_model(self, encoding: object, signals: Signals | None, *, raw: bool = True) -> Self:
        """Give a new design what its machine does not know of the model."""
        self.encoding, self.signals, self.raw = encoding, signals, check_choice("raw", raw, (False, True))
        vars(self).pop("protocol", None)  # a constructor may have looked at it
        return self

    def blank(self) -> Self:
        """The same core, powering up empty."""
        empty = type(self)(type(self.machine)(self.config), lanes=self.lanes, frozen=self.frozen)
        return empty.of_model(None, self.signals, raw=self.raw)


AnyDesign = Design[Any, Any]


def design_for(
    memory: AnyMemory, *, lanes: int | None = None, frozen: bool = False, raw: bool = True
) -> AnyDesign:
    """The design of an estimator's core, holding a copy of what it has learned so far."""
    machine, frozen = memory.local_machine(), frozen or memory.is_frozen
    # The cores of `mnemogate.model.NAME` are in `mnemogate.hw.NAME`, which is imported only when needed.
    if (home := type(machine).__module__.split("."))[:2] == ["mnemogate", "model"]:
        import_module(f"{__package__}.{home[2]}")
    if type(machine) not in _DESIGN_OF:
        raise InputError("a float model has no core; give it `bits`, or call `quantize` on it")
    machine = machine.frozen() if frozen else machine.copy()
    design = _DESIGN_OF[type(machine)](machine, lanes=lanes, frozen=frozen)
    return design.of_model(
        memory.current().encoding_, Signals.of(memory.signals(), design.commands()), raw=raw
    )


def _digest(described: object, bits: int, *arrays: Array) -> int:
    digest = hashlib.sha256(json.dumps(plain(described), sort_keys=True).encode())
    for array in arrays:
        digest.update(array.tobytes())
    return int.from_bytes(digest.digest()[: bits // 8])


def _random_values(field: Field, count: int, rng: np.random.Generator) -> Array:
    shape = (count, field.elements)
    values = rng.integers(field.low, field.highs, shape, endpoint=True)
    choice = rng.integers(16, size=shape)
    values = np.where(choice == 0, field.low, np.where(choice == 1, field.highs, values))
    return values[:, 0] if field.count is None else values
