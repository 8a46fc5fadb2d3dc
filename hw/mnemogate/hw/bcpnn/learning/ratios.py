"""From traces to weights, as rows are read: log w = pair - target + (total - source)."""

from collections.abc import Iterable

import numpy as np
from amaranth import Cat, Const, Module, Mux, Shape, Signal, Value

from mnemogate.model.bcpnn.config import CLOCK_FRACTION, BcpnnConfig
from mnemogate.model.bcpnn.learning.ratios import to_fine
from mnemogate.model.casts import round_shift

from ...casts import limited, rounded
from ...datapath import chosen, local_register, register
from ...packing import pack_words
from ...ram import Ram
from ..lanes import Lanes
from ..logic import exceeds, merged, split, table
from ..stores.groups import Datapath
from ..stores.layout import Group
from .adder import fine, fine_bits
from .units import UnitTraces


def weighing_stages(config: BcpnnConfig) -> dict[str, int]:
    """A sparse group takes a clock more, to look up its targets' traces."""
    return {"gathered": int(config.sparse), "share": 1, "weighed": 1}


def copy_shapes(config: BcpnnConfig, lanes: Lanes, lane: int) -> list[tuple[int, int]]:
    """The RAMs with a lane's copies of its units' traces: one for each slot, or one word for each round.

    A dense lane with one hypercolumn keeps them in registers.
    """
    if config.slots:
        return [(lanes.unit_depth, fine_bits(config))] * config.slots
    rounds = len(lanes.hypercolumns(lane))
    return [(rounds, lanes.width(lane) * fine_bits(config))] if rounds > 1 else []


def surprise(m: Module, path: Datapath, units: UnitTraces) -> Value:
    """total - source, at the `gathered` stage. All lanes share it, so it also has their constants.

    Adding an inverted trace leaves a sum 1 too low, and too high by the trace's range. Adding a half makes
    truncation round to nearest.
    """
    config, format = path.layout.machine.config, path.layout.lanes.weight
    half = (1 << config.fine - format.fraction) >> 1 if format.rounding == "half_up" else 0
    total = register(m, units.total + (half + 1 - (1 << fine_bits(config))), "offset_total")
    return total - path.pipeline["gathered"]["source"]


class Ratios:
    """One lane's weights, in the module `m`. There is a datapath for each value that a group stores.

    The lane keeps its units' traces inverted, so that subtracting one takes a plain adder.
    """

    def __init__(self, m: Module, path: Datapath, lane: int, units: UnitTraces) -> None:
        machine, lanes = path.layout.machine, path.layout.lanes
        self._m, self._lanes, self._lane, self._group = m, lanes, lane, path.groups[lane]
        self._config, self._trace, self._format = machine.config, machine.value_format, lanes.weight
        *_, self._read, self._word, self._gathered, self._share, self._weighed, _ = path.pipeline
        self._shift, self._update = machine.config.fine - lanes.weight.fraction, units.update_for(m, lane)
        codes = to_fine(machine.units, machine.unit_format, machine.config)
        self._image = lanes.unit_image(lane, (1 << fine_bits(machine.config)) - 1 - codes)

    def weighed(self, surprise: Value, clock: Value) -> Group:
        """The lane's group, as weights at the `weighed` stage."""
        config, format, group = self._config, self._format, self._group
        least: Value | int = round_shift(config.floor_code, self._shift, format.rounding_mode, 0)
        if config.sparse and config.default_weight == "lost":
            least = self._share.carry(
                rounded(self._default(clock), self._shift, format), self._weighed, "least"
            )
        lowest = limited(least, format)
        absent = Const(0, lowest.shape()) if config.sparse and config.default_weight == "zero" else lowest

        surprise, weights = local_register(self._m, surprise, "surprise"), []
        for trace, inverse in self._of_slots() if config.sparse else self._of_units():
            ratio = self._ratio(trace, inverse, surprise)
            is_held = self._gathered.carry(trace.any(), self._weighed, "is_held")
            # Above `least`, a weight can only overflow upward.
            is_over = exceeds(ratio, format.high) if format.overflow == "saturate" else Const(0)
            kept = chosen(is_over, format.high, ratio | Const(0, format.width), format.width)
            floor = lowest if absent is lowest else Mux(is_held, lowest, absent)
            # A ratio equal to `least` counts as above it, so that synthesis can ignore the low bits.
            is_above = exceeds(ratio, least - 1 if isinstance(least, int) else least)
            weights.append(chosen(is_held & is_above, kept, floor, format.width).as_signed())
        targets = [self._word.carry(target, self._weighed, "target") for target in group.targets]
        return Group(weights, targets, [absent] * config.sparse)

    def _ratio(self, trace: Value, inverse: Value, surprise: Value) -> Value:
        """The weight before its limits, rounded."""
        config, format, shift = self._config, self._format, self._shift
        exact = (
            self._gathered.carry(fine(trace, self._trace, config) + inverse, self._share, "share") + surprise
        )
        ratio = exact.shift_right(shift) if format.rounding == "half_up" else rounded(exact, shift, format)
        most = (1 << fine_bits(config)) - 1
        highest = round_shift(
            to_fine(self._trace.high, self._trace, config) + most, shift, format.rounding_mode, 0
        )
        bits = Shape.cast(range(-2 * most >> shift, highest + 1)).width
        return self._share.carry(ratio[:bits].as_signed(), self._weighed, "ratio")

    def _of_units(self) -> Iterable[tuple[Value, Value]]:
        """Each pair trace of a dense group, with its unit's inverted trace."""
        m, lanes, update, bits = self._m, self._lanes, self._update, fine_bits(self._config)
        width, rounds = lanes.width(self._lane), len(lanes.hypercolumns(self._lane))
        enables = [update.write & (update.unit == unit) for unit in range(width)]
        rows = np.reshape(self._image, (lanes.rounds, -1))[:rounds, :width]
        if rounds == 1:
            inverses = [Signal(bits, name="unit_trace", init=int(code), reset_less=True) for code in rows[0]]
            for each, enable in zip(inverses, enables, strict=True):
                with m.If(enable):
                    m.d.sync += each.eq(update.inverse)
            return zip(self._group.values, inverses, strict=True)
        m.submodules.units = ram = Ram(width * bits, rounds, pack_words((rows, bits)), parts=width)
        m.d.comb += [
            ram.read_address.eq(self._read["token"].round),
            ram.read_enable.eq(lanes.has_unit(self._lane, 0, self._read["token"].round)),
            ram.write_address.eq(update.round),
            ram.write_enable.eq(Cat(enables)),
            ram.write_data.eq(update.inverse.replicate(width)),
        ]
        return zip(self._group.values, split(ram.read_data, width, bits), strict=True)

    def _of_slots(self) -> Iterable[tuple[Value, Value]]:
        """Each slot's trace, ORed with any others for its target, with that target's inverted trace."""
        m, lanes, update, group = self._m, self._lanes, self._update, self._group
        for slot, target in enumerate(group.targets):
            m.submodules[f"units_{slot}"] = ram = Ram(fine_bits(self._config), lanes.unit_depth, self._image)
            m.d.comb += [
                ram.read_address.eq(lanes.unit_address(self._word["token"].round, target)),
                ram.write_address.eq(lanes.unit_address(update.round, update.unit)),
                ram.write_enable.eq(update.write),
                ram.write_data.eq(update.inverse),
            ]
            first = slot if lanes.slots else 0  # summed by slot, only the first of such twins is counted
            twins = (Const(1) if other is target else other == target for other in group.targets[first:])
            yield (
                self._word.carry(merged(group.values[first:], twins), self._gathered, "trace"),
                ram.read_data,
            )

    def _default(self, clock: Value) -> Value:
        """The weight of the group's absent synapses, at the `share` stage."""
        config, word, gathered, [lost] = self._config, self._word, self._gathered, self._group.spare
        loss, floor, columns = (
            fine(lost, self._trace, config),
            config.floor_code,
            self._lanes.hypercolumns(self._lane),
        )
        spread, churn = (
            table(each[columns], word["token"].round) for each in (config.spread_codes, config.churn_codes)
        )
        has_lost = word.carry(lost.any(), gathered, "has_lost")
        source = local_register(self._m, word["source"], "source")
        expected = word.carry(loss + spread, gathered, "spread_loss") - source
        expected = gathered.carry(Mux(has_lost, expected, floor), self._share, "expected")
        increment = local_register(self._m, clock[CLOCK_FRACTION - config.fine :], "increment")
        churned = word.carry(loss - (increment + churn), gathered, "churned")
        churned = Mux(has_lost & exceeds(churned, floor), Mux(churned < 0, churned, 0), floor)
        churned = gathered.carry(churned, self._share, "clipped")
        return Mux(expected > churned, expected, churned)
