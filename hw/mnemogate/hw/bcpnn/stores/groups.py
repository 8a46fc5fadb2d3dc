"""The store of dense and set-associative synapses. Left to itself, it is a frozen core's."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from amaranth import Cat, Const, Module, Mux, Signal, Value

from mnemogate.model.bcpnn.learning.groups import GroupMachine, plane_words
from mnemogate.model.machine import Array

from ...datapath import register
from ...design import RamUse
from ...host import HostPort
from ...pipeline import Pipeline, Stages
from ...protocol import Field, Fields
from ...ram import Ram
from ..addresses import ADDRESS_STAGES
from ..lanes import LEAD, Lanes, Rows, SlotWeights
from ..logic import merged, select, table
from ..places import Place
from .banks import BankedRam, bank_depths
from .layout import Group, GroupLayout
from .store import Neighbours, Store, counted_rams


class GroupPlace(Place):
    """The host's word in a `GroupMachine`: a group, a unit, or one of the registers after the last plane."""

    def __init__(self, m: Module, host: HostPort, layout: GroupLayout, read_clocks: int) -> None:
        config, registers = layout.machine.config, len(layout.machine.registers)
        sizes = [plane_words(config)] * config.hypercolumns + [registers] * bool(registers)
        # A clock to describe the place, then its token's way to the word, and two to select the lane's.
        wait = 1 + ADDRESS_STAGES.between("count", "add") + read_clocks + 2
        super().__init__(m, host, layout.lanes, sizes, wait)
        plane, offset = self.plane, self.offset
        is_register, is_row = plane == config.hypercolumns, offset < config.size
        is_unit = ~is_row & (offset < table((config.size + units for units in config.units), plane))
        self.is_register = register(m, is_register, "is_register")
        self.is_group = register(m, is_row & ~is_register, "is_group")
        self.is_unit = register(m, is_unit & ~is_register, "is_unit")

        self.source = source = Signal(layout.lanes.source)
        unit = offset - config.size
        row = Mux(is_register, config.size, Mux(is_row, offset, table(config.offsets[:-1], plane) + unit))
        m.d.comb += [
            source.row.eq(register(m, row, "place_row", len(source.row))),
            source.unit.eq(register(m, unit, "place_unit", len(source.unit))),
            source.source_lane.eq(self.lane),
            source.source_round.eq(self.round),
            source.round.eq(self.round),
        ]

    def writes_register(self, m: Module, number: int) -> Value:
        return self.writes & register(m, self.is_register & (self.offset == number), f"is_register_{number}")


@dataclass(frozen=True)
class Datapath:
    """A group store up to its `word` stage, where each lane has read one of its `groups`."""

    pipeline: Pipeline
    layout: GroupLayout
    neighbours: Neighbours
    place: GroupPlace
    rams: Sequence[Ram]
    groups: Sequence[Group]


class GroupStore(Store):
    """A RAM of groups for each lane. It takes a token every clock.

    A subclass that learns turns the groups into weights on their way, and writes the RAMs itself.
    """

    #: What the values and the spare value of a group are called.
    names = "weights", "default"

    def __init__(self, machine: GroupMachine, lanes: Lanes) -> None:
        self.machine, self.config, self.lanes = machine, machine.config, lanes
        self.layout = GroupLayout(machine, lanes)
        weighing = self.weighing_stages()
        self.stages = Stages(
            token=0, address=int(lanes.is_large), read=1, word=1, **weighing, weight=int(self.config.sparse)
        )

    def weighing_stages(self) -> dict[str, int]:
        """From a word to its weights, which are there at the stage `weighed`."""
        return {"weighed": 0}

    def parts(self, lane: int) -> int:
        """How many parts of the lane's word can be written on their own."""
        return 1

    @property
    def word(self) -> Fields:
        config, format = self.config, self.machine.value_format
        values, spare = self.names
        group = [
            Field.number(values, format, config.group_size, "one unit's synapses toward one hypercolumn,")
        ]
        if config.sparse:
            group.append(Field("targets", config.target_bits, count=config.slots, meaning="each slot's unit"))
            group.append(Field.number(spare, format, meaning="stands for the synapses with no slot,"))
        bits = max([self.machine.unit_format.width, *self.machine.register_bits])
        return (*group, Field("scalar", bits, meaning="at the address of a unit or a register"))

    @property
    def biases(self) -> Array:
        return self.machine.units

    @property
    def latency(self) -> int:
        return self.stages["weight"] - LEAD

    def rams(self) -> list[RamUse]:
        layout = self.layout
        shapes = [
            (depth, layout.bits(lane), self.parts(lane))
            for lane in self.lanes
            for depth in bank_depths(layout.depth(lane))
        ]
        return counted_rams(self.names[0], shapes, weights=True)

    def build(self, m: Module, neighbours: Neighbours) -> Rows:
        tokens, pipeline, layout = neighbours.addresses.tokens, Pipeline(m, self.stages), self.layout
        pipeline["token"].put(token=tokens.payload)
        pipeline["token"].flag(valid=tokens.valid)
        place = GroupPlace(m, neighbours.host, layout, self.stages["word"])
        m.d.comb += [tokens.ready.eq(1), neighbours.addresses.place.eq(place.source)]

        token, rams, groups = pipeline["address"]["token"], [], []
        for lane in self.lanes:
            ram = BankedRam(layout.bits(lane), layout.depth(lane), layout.image(lane), parts=self.parts(lane))
            m.submodules[f"synapses_{lane}"] = ram
            m.d.comb += ram.read_address.eq(token.address)
            m.d.comb += ram.read_enable.eq(self.lanes.has_unit(lane, 0, token.round))
            word = pipeline["read"].carry(ram.read_data, pipeline["word"], f"word_{lane}")
            rams.append(ram)
            groups.append(layout.unpack(word, lane))
        weighed = self.maintain(m, Datapath(pipeline, layout, neighbours, place, rams, groups))
        ahead = pipeline["weight"] - LEAD
        if self.lanes.slots:
            return Rows(
                ahead["valid"], ahead["token"], slots=[self._by_slot(pipeline, each) for each in weighed]
            )
        weights = [self._scatter(pipeline, lane, group) for lane, group in enumerate(weighed)]
        return Rows(ahead["valid"], ahead["token"], weights)

    def maintain(self, m: Module, path: Datapath) -> Sequence[Group]:
        """Drive the RAMs' write ports, and answer the host. Returns the groups as weights."""
        host, biases, place = path.neighbours.host, path.neighbours.biases, path.place
        for lane, ram in enumerate(path.rams):
            m.d.comb += [
                ram.write_enable.eq(place.writes & place.is_group & (place.lane == lane)),
                ram.write_address.eq(path.pipeline["address"]["token"].address),
                ram.write_data.eq(host.word),
            ]
        m.d.comb += [
            biases.unit.eq(place.source),
            biases.write.eq(place.writes & place.is_unit),
            biases.value.eq(host.word.scalar),
            host.found.eq(self.found_group(m, path)),
            host.found.scalar.eq(register(m, Mux(place.is_unit, biases.found, 0), "found_bias")),
            host.done.eq(place.found),
        ]
        return path.groups

    def found_group(self, m: Module, path: Datapath) -> Value:
        """The group at the host's place. A dense one reads zero for the units that its hypercolumn lacks."""
        config, place, width = self.config, path.place, self.machine.value_format.width
        word = register(m, select([group.word for group in path.groups], place.lane), "found_word")
        if not config.sparse:
            word &= table(((1 << units * width) - 1 for units in config.units), place.plane)
        return Mux(place.is_group, word, 0)

    def slot_weight(self, group: Group, slot: int) -> Value:
        """The weight of this slot's target, if no earlier slot names it too."""
        twins = [Const(1), *(target == group.targets[slot] for target in group.targets[slot + 1 :])]
        return merged(group.values[slot:], twins)[: self.lanes.weight.width].as_signed()

    def _by_slot(self, pipeline: Pipeline, group: Group) -> SlotWeights:
        hold, targets = partial(pipeline["weighed"].carry, until=pipeline["weight"]), group.targets
        is_first = Cat(
            Cat(each != target for each in targets[:slot]).all() for slot, target in enumerate(targets)
        )
        return SlotWeights(
            [hold(self.slot_weight(group, slot), name="slot") for slot in range(len(targets))],
            [hold(target, name="target") for target in targets],
            hold(is_first, name="counted"),
            hold(group.spare[0], name="default"),
        )

    def _scatter(self, pipeline: Pipeline, lane: int, group: Group) -> Sequence[Value]:
        """Give each unit the weight of its slot, or else the default."""
        if not self.config.sparse:
            return group.values
        weighed, weight = pipeline["weighed"], pipeline["weight"]
        *values, default = (
            weighed.carry(value, weight, f"slot_{lane}_{slot}")
            for slot, value in enumerate([*group.values, *group.spare])
        )
        weights = []
        for unit in range(self.lanes.width(lane)):
            hits = Cat(target == unit for target in group.targets)
            hits = weighed.carry(Cat(hits, ~hits.any()), weight, f"hits_{lane}_{unit}")
            weights.append(merged([*values, default], hits)[: len(default)].as_signed())
        return weights
