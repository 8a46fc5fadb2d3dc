"""The word layout, RAMs and timing of the classifier's core."""

from collections import Counter
from collections.abc import Mapping
from functools import cached_property

import numpy as np
from amaranth.lib import wiring

from mnemogate.model.bcpnn.classifier.config import ClassifierConfig
from mnemogate.model.bcpnn.classifier.machines import (
    ClassifierMachine,
    CountingMachine,
    FrozenClassifierMachine,
)
from mnemogate.model.errors import InputError, check_integer
from mnemogate.model.machine import Array, Arrays
from mnemogate.model.numbers import Format

from ...deframer import gathering_latency
from ...design import Design, RamUse, Timing
from ...protocol import Command, Field, Verb
from ...shell import UNBUFFERED_CLOCKS
from .engine import ClassifierEngine
from .plan import Plan

MAX_CORE_CLASSES = 256
MAX_RAM_BITS = 1 << 28
_USUAL_TURNS, _MOST_USUAL_LANES = 16, 16
_MANY_INPUTS, _NARROW_BEAT = 512, 64


class ClassifierDesign(Design[ClassifierConfig, ClassifierMachine]):
    """Each lane takes a share of the hypercolumns. Frozen, it holds weights in place of counts."""

    machine_types = (CountingMachine, FrozenClassifierMachine)
    wide_luts = False

    def __init__(self, machine: ClassifierMachine, *, lanes: int | None = None, frozen: bool = False) -> None:
        if machine.config.weight is None:
            raise InputError("a float model has no core; give it `bits`, or call `quantize` on it")
        frozen = frozen or isinstance(machine, FrozenClassifierMachine)
        super().__init__(machine.frozen() if frozen else machine, lanes=lanes, frozen=frozen)
        self.lanes = check_integer("lanes", self.lanes, 1, self.config.hypercolumns)
        check_integer("in a core, the number of classes", self.config.classes, 2, MAX_CORE_CLASSES)
        self.plan = Plan(self.config, self.lanes, self.frozen)
        if self.ram_bits > MAX_RAM_BITS:
            raise InputError(f"this core needs {self.ram_bits:,} bits of RAM; the limit is {MAX_RAM_BITS:,}")

    @property
    def widest_beat(self) -> int:
        """With an image's worth of inputs, wide beats crowd the wires until the router cannot finish."""
        return _NARROW_BEAT if len(self.config.levels) > _MANY_INPUTS else super().widest_beat

    def commands(self) -> Mapping[Verb, Command]:
        config = self.config
        levels = Field.index("levels", config.levels, meaning="of each input; its last level means blank")
        label = Field.index("label", config.classes, meaning="the class's number")
        fraction = self.plan.formats.weight.fraction + config.overlap_bits
        octaves = Format(config.sum_bits + 1, fraction, signed=False)
        margin = Field.number("margin", octaves, meaning="log2 of the odds against the next best class,")
        commands = {Verb.RECALL: Command((levels,), (label, margin))}
        if not self.frozen:
            commands[Verb.LEARN] = Command((levels, label))
        return commands | self.host_commands()

    def engine(self) -> wiring.Component:
        return ClassifierEngine(self.protocol, self.plan, self.machine)

    @property
    def buffered(self) -> bool:
        """The engine reads its request throughout, so buffers would only hold wide copies of it."""
        return False

    def rams(self) -> list[RamUse]:
        plan, formats = self.plan, self.plan.formats
        count, trace, weight = formats.count, formats.trace, formats.weight
        cells = Counter(plan.cells(lane).depth for lane in range(self.lanes)).items()
        if self.frozen:
            return [RamUse("weights", depth, weight.width, copies) for depth, copies in cells]
        totals = Counter(plan.totals(lane).depth for lane in range(self.lanes)).items()
        return [
            *(RamUse("counts", depth, count.width, copies) for depth, copies in cells),
            *(RamUse("totals", depth, count.width, copies, weights=False) for depth, copies in totals),
            RamUse("logarithms", 1 << trace.fraction, trace.fraction, 2 * self.lanes, False, writable=False),
        ]

    @property
    def ram_words(self) -> int:
        return self.machine.state_words - self.plan.has_clock

    def timing(self) -> Mapping[Verb, Timing]:
        plan = self.plan
        timing = {Verb.RECALL: self._timing(Verb.RECALL, plan.turns * plan.columns + plan.stages.latency)}
        if self.frozen:
            return timing
        halvings = self.config.clock_step / 2**self.config.clock_bits
        when = f"in one learn of {1 / halvings:,.4g}" if halvings else "when a count fills up"
        note = f"halving the counts takes {plan.halving_clocks:,} more, {when}"
        clocks = 2 * plan.turns + plan.stages["count"] + plan.crossing + 2 + halvings * plan.halving_clocks
        return {Verb.LEARN: self._timing(Verb.LEARN, clocks, note)} | timing

    def _timing(self, verb: Verb, clocks: float, note: str = "") -> Timing:
        """The shell gathers the next request only when this one has been answered."""
        beats = self.protocol.requests.beats(verb) + self.protocol.responses.beats(verb) - 1
        return Timing(
            clocks + UNBUFFERED_CLOCKS + gathering_latency(self.protocol) + beats,
            clocks - UNBUFFERED_CLOCKS,
            note,
        )

    @property
    def patience(self) -> int:
        plan = self.plan
        return super().patience + plan.halving_clocks + plan.cleared * (plan.access_clocks + 1)

    def lane_choices(self) -> list[int]:
        """The fewest lanes for each number of turns, leaving out those that gain little."""
        count, choices = self.config.hypercolumns, [1]
        for lanes in sorted({-(-count // turns) for turns in range(1, count + 1)}):
            if lanes >= 1.3 * choices[-1]:
                choices.append(lanes)
        return choices

    def default_lanes(self) -> int:
        wanted = min(-(-self.config.hypercolumns // _USUAL_TURNS), _MOST_USUAL_LANES)
        return max(lanes for lanes in self.lane_choices() if lanes <= wanted)

    def traffic(self, verb: Verb, count: int, rng: np.random.Generator) -> Arrays:
        """Half of the rows are near a few prototypes, so that recalls meet what learns have counted."""
        fields = super().traffic(verb, count, rng)
        if verb not in (Verb.LEARN, Verb.RECALL):
            return fields
        is_near = rng.random((count, 1)) < 0.5
        is_copied = is_near & (rng.random(fields[0].shape) > 1 / max(len(self.config.levels), 4))
        prototypes = self._prototypes[rng.integers(len(self._prototypes), size=count)]
        return (np.where(is_copied, prototypes, fields[0]), *fields[1:])

    @cached_property
    def _prototypes(self) -> Array:
        levels = np.array(self.config.levels)
        return np.random.default_rng(0).integers(levels - 1, size=(6, len(levels)))
