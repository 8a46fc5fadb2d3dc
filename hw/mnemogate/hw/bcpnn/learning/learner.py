"""The store of a core that learns: the frozen core's store, with traces in its RAMs and a learner."""

from collections.abc import Sequence

from amaranth import Module, Mux, Signal, Value

from mnemogate.model.bcpnn.learning.ratios import to_fine
from mnemogate.model.bcpnn.learning.traces import TOTAL
from mnemogate.model.machine import Array

from ...datapath import register
from ...design import RamUse
from ..addresses import ADDRESS_STAGES
from ..logic import select
from ..stores.groups import Datapath, GroupStore
from ..stores.layout import Group
from ..stores.store import Neighbours, counted_rams
from .adder import gain_table
from .pairs import PairUpdate, looks_gains_up, pair_stages, rescales_at_once
from .ratios import Ratios, copy_shapes, surprise, weighing_stages
from .registers import Registers
from .slots import Slots
from .units import COPY_CLOCKS, UNIT_STAGES, UnitTraces

_HOST_DELAY = 4  # clocks that the host's port takes, at least, before it reads


class LearningStore(GroupStore):
    """A `BcpnnMachine`'s traces. One pipeline serves recalls, learns, rescales, clears and the host.

    Nothing that changes a trace has a reset, so a reset never leaves half a pattern or half a word.
    """

    names = "traces", "lost"

    def weighing_stages(self) -> dict[str, int]:
        return weighing_stages(self.config)

    def parts(self, lane: int) -> int:
        return 1 if self.config.sparse else self.layout.slots(lane)

    def slot_weight(self, group: Group, slot: int) -> Value:
        """Slots with the same target were ORed already, as traces."""
        return group.values[slot]

    @property
    def biases(self) -> Array:
        fine = to_fine(self.machine.units, self.machine.unit_format, self.config)
        return fine >> self.config.fine - self.lanes.weight.fraction

    @property
    def write_clocks(self) -> int:
        """From a token to the first one that can read what it wrote."""
        return self.stages.between("address", "word") + pair_stages(self.config).latency + 1

    @property
    def learn_spacing(self) -> int:
        """The fewest clocks between two learns' heads. By then it is known whether a rescale must come first.

        The later learn need not wait for the earlier to end: both visit the rows in the same order.
        """
        to_total = ADDRESS_STAGES.between("count", "add") + self.stages["word"] + UNIT_STAGES["sum"]
        return max(self.write_clocks + 1, to_total + 1 + ADDRESS_STAGES["count"])

    @property
    def learn_drain(self) -> int:
        """The fewest clocks from a learn's last token to a recall's first, which needs the new unit traces.

        The last pair traces are written later, but still before a recall or the host comes to them.
        """
        copied = self.stages["word"] + UNIT_STAGES["sum"] + COPY_CLOCKS
        needed = self.stages["word" if self.lanes.rounds == 1 else "read"]
        return max(copied - needed, self.write_clocks - _HOST_DELAY)

    def rams(self) -> list[RamUse]:
        copies = [shape for lane in self.lanes for shape in copy_shapes(self.config, self.lanes, lane)]
        units = RamUse("unit traces", self.config.size + 1, self.machine.unit_format.width, weights=False)
        rams = [*super().rams(), units, *counted_rams("lanes' unit traces", copies)]
        if looks_gains_up(self.config, self.lanes):
            rams.append(gain_table(self.machine.value_format, self.lanes.count))
        return rams

    def maintain(self, m: Module, path: Datapath) -> Sequence[Group]:
        word, slots = path.pipeline["word"], None if self.config.sparse else Slots(m, path)
        first_pass = last_pass = word["token"].change.rescale
        if slots and not rescales_at_once(self.config):
            first_pass, last_pass = first_pass & slots.is_first, last_pass & slots.is_last
        registers = Registers(m, path, word + UNIT_STAGES["draw"], first_pass)
        units = UnitTraces(m, path, first_pass)
        due = Signal(reset_less=True)
        m.d.sync += due.eq(units.is_full | (due & ~(word["token"].head & last_pass)))
        self._pace(m, path.neighbours, due, path.place.writes | (slots.is_serving if slots else 0))

        modules, shared, weighed = [Module() for _ in self.lanes], surprise(m, path, units), []
        for lane, module in enumerate(modules):
            m.submodules[f"learner_{lane}"] = module
            weighed.append(Ratios(module, path, lane, units).weighed(shared, registers.clock))
        self._update_pairs(
            m, path, [PairUpdate(each, path, lane) for lane, each in enumerate(modules)], slots
        )

        place, scalars = path.place, {TOTAL: units.trace} | registers.by_number
        number = Mux(place.is_register, place.offset, TOTAL)  # the total lies in the units' RAM
        found = Mux(
            place.is_unit | place.is_register, select([scalars[n] for n in sorted(scalars)], number), 0
        )
        m.d.comb += path.neighbours.host.found.scalar.eq(register(m, found, "scalar"))
        return weighed

    def _update_pairs(
        self, m: Module, path: Datapath, updates: list[PairUpdate], slots: Slots | None
    ) -> None:
        """The host reaches a dense group a trace at a time, and a sparse one whole."""
        host, place, lanes = path.neighbours.host, path.place, zip(updates, path.groups, strict=True)
        if slots:
            traces = [update.dense(group, slots.written) for update, group in lanes]
            m.d.comb += [host.found.eq(slots.gathered(traces)), host.done.eq(slots.done)]
            return
        path.pipeline["word"].put(writes_group=place.writes & place.is_group)
        for update, group in lanes:
            update.sparse(group, Value.cast(host.word))
        m.d.comb += [host.found.eq(self.found_group(m, path)), host.done.eq(place.found)]

    def _pace(self, m: Module, neighbours: Neighbours, due: Value, is_disturbed: Value) -> None:
        """Tell the scheduler when the next change, or anything else, may start."""
        addresses, scheduler, lead = neighbours.addresses, neighbours.scheduler, ADDRESS_STAGES["count"]
        follows = addresses.at_head | (addresses.changing & ~addresses.current.change.learn) | is_disturbed
        is_spaced = _has_passed(m, self.learn_spacing - lead, follows, "spacing")
        is_drained = _has_passed(m, self.learn_drain - lead, addresses.changing | is_disturbed, "draining")
        m.d.comb += [
            scheduler.due.eq(due),
            scheduler.takes_changes.eq(is_spaced),
            scheduler.quiet.eq(is_drained & is_spaced & ~due),
        ]


def _has_passed(m: Module, clocks: int, event: Value, name: str) -> Value:
    """Whether the last event was at least this many clocks ago."""
    left = Signal(range(clocks), name=name, reset_less=True)
    m.d.sync += left.eq(Mux(event, clocks - 2, left - (left != 0)))
    return ~register(m, event | (left != 0), f"is_{name}")
