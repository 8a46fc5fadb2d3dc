"""The word layout, RAMs and timing of the BCPNN cores."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
from amaranth.lib import wiring

from mnemogate.model.bcpnn import BcpnnMachine, FrozenBcpnnMachine
from mnemogate.model.bcpnn.checks import UNKNOWN
from mnemogate.model.bcpnn.config import DAMAGE, BcpnnConfig
from mnemogate.model.bcpnn.learning.groups import GroupMachine
from mnemogate.model.bcpnn.learning.traces import REGISTER_BITS, REGISTERS
from mnemogate.model.bcpnn.recall.machine import SWEEP_BITS
from mnemogate.model.bcpnn.sparsity.compressed import PrunedConfig, PrunedMachine
from mnemogate.model.errors import InputError, check_integer
from mnemogate.model.machine import Array, Arrays

from ..design import Design, RamUse, Timing
from ..protocol import Command, Field, Verb
from ..shell import UNBUFFERED_CLOCKS
from .engine import Engine, sweep_clocks, sweep_latency
from .lanes import Lanes
from .learning.learner import LearningStore
from .recall.scheduler import SCHEDULING
from .recall.soft import depth_bits
from .stores.compressed import CompressedStore
from .stores.groups import GroupStore
from .stores.store import Store

MAX_CORE_UNITS = 256  #: in a hypercolumn
MAX_PARALLEL_UNITS = 2048
MAX_RAM_BITS = 1 << 28
_FEWEST_UNITS_BY_SLOT = 24
_ADMIT_AND_RESPOND = 2  # clocks
_USUAL_SWEEPS = {False: 2, True: 5}  # by whether recall is soft


class BcpnnDesign(Design[BcpnnConfig | PrunedConfig, GroupMachine | PrunedMachine]):
    """The core of a learning, a frozen or a pruned BCPNN. The machine's kind chooses the engine's store."""

    machine_types = BcpnnMachine, FrozenBcpnnMachine, PrunedMachine
    wide_luts = False

    def __init__(
        self, machine: GroupMachine | PrunedMachine, *, lanes: int | None = None, frozen: bool = False
    ) -> None:
        machine = machine.frozen() if frozen and isinstance(machine, BcpnnMachine) else machine
        super().__init__(machine, lanes=lanes, frozen=not isinstance(machine, BcpnnMachine))
        config = self.config
        self.lanes = check_integer("lanes", self.lanes, 1, config.hypercolumns)
        check_integer("in a core, a hypercolumn's units", config.widest, 1, MAX_CORE_UNITS)
        if self.lanes * config.widest > MAX_PARALLEL_UNITS:
            raise InputError(
                f"{self.lanes} lanes of {config.widest} units are over {MAX_PARALLEL_UNITS:,} units"
            )
        assert config.weight is not None
        self.plan = Lanes(config, self.lanes, config.weight, config.bias, self._summed_slots())
        self.store: Store
        if isinstance(machine, PrunedMachine):
            self.store = CompressedStore(machine, self.plan)
        else:
            self.store = (GroupStore if self.frozen else LearningStore)(machine, self.plan)
        if self.ram_bits > MAX_RAM_BITS:
            raise InputError(f"this core needs {self.ram_bits:,} bits of RAM; the limit is {MAX_RAM_BITS:,}")

    def _summed_slots(self) -> int:
        """The slots, if a RAM for each is smaller than an accumulator for each unit.

        Those RAMs are made of LUTs. The iCE40 has none such, and it never holds two lanes this wide.
        """
        config = self.config
        if not isinstance(config, BcpnnConfig) or not config.slots or config.step or self.lanes == 1:
            return 0
        return config.slots if config.widest >= max(_FEWEST_UNITS_BY_SLOT, 4 * config.slots) else 0

    def commands(self) -> Mapping[Verb, Command]:
        units, word = self.config.units, self.store.word
        pattern = Field.index("pattern", units, meaning="the active unit of each hypercolumn")
        cue = Field(
            "cue", pattern.bits + 1, True, len(units), UNKNOWN, pattern.maximum, "a unit, or -1 for unknown"
        )
        answer = (
            pattern,
            Field("sweeps", SWEEP_BITS, meaning="how many were made"),
            Field("settled", 1, meaning="the last sweep changed nothing"),
            Field.number("familiarity", self.config.familiarity, meaning="octaves of weight within the cue,"),
        )
        address = Field.index("address", self.machine.state_words, meaning="of a state word")
        commands = self.host_commands() | {
            Verb.RECALL: Command((cue, Field("clamp", 1, meaning="hold the known hypercolumns")), answer),
            Verb.READ: Command((address,), word),
            Verb.WRITE: Command((address, *word)),
        }
        if self.frozen:
            return commands
        patterns = Field("patterns", REGISTER_BITS, meaning="stored since the last clear; saturates")
        status = Command((), (*commands[Verb.STATUS].response, patterns))
        return commands | {Verb.LEARN: Command((pattern,)), Verb.STATUS: status}

    def engine(self) -> wiring.Component:
        return Engine(self.protocol, self.store, self.machine.status())

    @property
    def buffered(self) -> bool:
        return self.plan.contexts > 1

    def rams(self) -> list[RamUse]:
        plan = self.plan
        shapes = {"biases": (plan.unit_depth, plan.bias.width)}
        if plan.is_soft:
            shapes["own depths"] = plan.unit_depth, depth_bits(plan)
            shapes["source depths"] = 2 * plan.unit_depth, depth_bits(plan)
        small = [RamUse(name, *shape, plan.count, weights=False) for name, shape in shapes.items()]
        return self.store.rams() + small

    @property
    def ram_words(self) -> int:
        return self.machine.state_words - (0 if self.frozen else len(REGISTERS))

    def recall_timing(self, sweeps: int) -> Timing:
        """Of recalls that each take this many sweeps, two or more."""
        latency = _ADMIT_AND_RESPOND + sweeps * sweep_latency(self.store)
        if self.plan.contexts > 1:
            each = sweep_clocks(self.store)
            return Timing(sweeps * each, latency, f"for {sweeps} sweeps of {each:.4g} clocks, overlapped")
        note = f"for {sweeps} sweeps of {sweep_latency(self.store):.4g} clocks"
        return Timing(latency + SCHEDULING, latency - UNBUFFERED_CLOCKS, note)

    def timing(self) -> Mapping[Verb, Timing]:
        timing = {Verb.RECALL: self.recall_timing(_USUAL_SWEEPS[self.plan.is_soft])}
        if not isinstance(self.store, LearningStore):
            return timing
        tokens, is_alone = 1 + self.plan.rounds * self.config.hypercolumns, self.plan.contexts == 1
        interval = max(tokens + (_ADMIT_AND_RESPOND + SCHEDULING) * is_alone, self.store.learn_spacing)
        latency = _ADMIT_AND_RESPOND + SCHEDULING - UNBUFFERED_CLOCKS * is_alone
        learn = Timing(interval, latency, "answered as it begins; a rescale takes longer")
        return {Verb.LEARN: learn} | timing

    @property
    def patience(self) -> int:
        """A recall may take every sweep allowed, and writes can make a pruned group as long as any."""
        sweeps = int(self.plan.contexts * sweep_latency(self.store)) << SWEEP_BITS
        stretch = self.config.widest if isinstance(self.store, CompressedStore) else 1
        return (super().patience + sweeps) * stretch

    def lane_choices(self) -> list[int]:
        """The fewest lanes for each number of rounds."""
        columns, most = self.config.hypercolumns, max(MAX_PARALLEL_UNITS // self.config.widest, 1)
        return sorted({lanes for rounds in range(1, columns + 1) if (lanes := -(-columns // rounds)) <= most})

    def default_lanes(self) -> int:
        """About 100 units in parallel, or up to 200 to keep a sweep to five rounds. Soft units cost more."""
        config = self.config
        units = min(max(config.size / 5, 100), 200) / (1 if config.step is None else 5)
        wanted = max(units * config.hypercolumns / config.size, 1)
        return max(lanes for lanes in self.lane_choices() if lanes <= wanted)

    def traffic(self, verb: Verb, count: int, rng: np.random.Generator) -> Arrays:
        """Half of the patterns are from a small pool, and half of the cues are near those."""
        fields = super().traffic(verb, count, rng)
        if verb == Verb.CONFIGURE:
            return self._mostly_usual_settings(fields, rng)
        if verb not in (Verb.LEARN, Verb.RECALL):
            return fields
        patterns = self._pool[rng.integers(len(self._pool), size=count)]
        if verb == Verb.RECALL:
            patterns = np.where(rng.random(patterns.shape) < 0.1, UNKNOWN, self._damaged(patterns, rng))
        return (np.where(rng.random((count, 1)) < 0.5, patterns, fields[0]), *fields[1:])

    def _mostly_usual_settings(self, columns: Arrays, rng: np.random.Generator) -> Arrays:
        """Large evidence or inertia would hide the weights."""
        is_usual, fields = rng.random(len(columns[0])) < 0.75, self.protocol.commands[Verb.CONFIGURE].request
        return tuple(
            np.where(
                is_usual, np.maximum(column % (2 * self.machine.settings[field.name] + 2), field.low), column
            )
            for field, column in zip(fields, columns, strict=True)
        )

    def workload(self, verb: Verb, count: int, rng: np.random.Generator) -> Arrays:
        """Random patterns to learn; as cues, the memory's own attractors with a fifth of them changed."""
        patterns = rng.integers(self.config.units, size=(count, self.config.hypercolumns))
        if verb == Verb.LEARN:
            return (patterns,)
        return self._damaged(self._attractors(patterns), rng), np.zeros(count, np.int64)

    @cached_property
    def _pool(self) -> Array:
        return np.random.default_rng(0).integers(self.config.units, size=(12, self.config.hypercolumns))

    def _attractors(self, starts: Array) -> Array:
        """Where recall leads when each answer becomes the next cue."""
        for _ in range(4):
            starts = self.machine.recall(starts, np.zeros(len(starts), bool))[0]
        return starts

    def _damaged(self, patterns: Array, rng: np.random.Generator) -> Array:
        units = np.array(self.config.units)
        is_changed = rng.random(patterns.shape).argsort(axis=1) < round(DAMAGE * len(units))
        others = (patterns + rng.integers(1, np.maximum(units, 2), patterns.shape)) % units
        return np.where(is_changed, others, patterns)
