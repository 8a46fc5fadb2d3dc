"""Accumulators for wide sparse hypercolumns: a small RAM for each slot, and no logic for each unit.

sum of unit j = the sum of the groups' defaults + the sum of (weight - default) over the slots that name j
"""

from amaranth import Cat, Module, Mux, Shape, Signal, Value

from ...datapath import local_register, register, total, total_latency
from ...pipeline import Pipeline, Stage, Stages
from ..lanes import LEAD, Lanes, Rows, SlotWeights
from ..logic import RegisterFile

_BANKS = (0, 1)


def slot_sum_stages(lanes: Lanes) -> Stages:
    """From a round's last token to its first unit's `sum`."""
    return Stages(token=0, weight=LEAD, term=1, scan=1, found=1, sum=total_latency(lanes.slots + 1))


class SlotSums:
    """Each lane's `sums`, a unit a clock, in the module `m`.

    Each slot has two banks. While one gathers a round, the other is read out and cleared. A reset may cut
    a round short, so both banks are then wiped, and no recall may start while it `is_wiping`.
    """

    def __init__(self, m: Module, lanes: Lanes, rows: Rows) -> None:
        self._lanes, self._pipeline = lanes, Pipeline(m, slot_sum_stages(lanes))
        token, coming = self._pipeline["token"], self._pipeline["weight"] - 1
        token.put(token=rows.token)
        token.flag(valid=rows.valid)
        self.is_wiping = self._wiping(m, rows.valid)
        bank, unit = Signal(reset_less=True), Signal(lanes.unit_bits, reset_less=True)
        closes = coming["valid"] & coming["token"].ends_round
        m.d.sync += [bank.eq(bank ^ closes), unit.eq(Mux(closes, 0, unit + 1))]
        coming.put(bank=bank, unit=unit, closes=closes)

        self.sums = []
        for lane, slots in enumerate(rows.slots):
            m.submodules[f"accumulators_{lane}"] = each = Module()
            self.sums.append(self._lane(each, lane, slots, coming))

    def _wiping(self, m: Module, is_valid: Value) -> Value:
        """High for a pass over the banks after each reset, unless they have never been used."""
        words = 1 << self._lanes.unit_bits
        is_used, left = Signal(reset_less=True), Signal(range(words + 1), init=words)
        m.d.sync += [is_used.eq(is_used | is_valid), left.eq(Mux(is_used, left - left.any(), 0))]
        return left.any()

    def _lane(self, m: Module, lane: int, slots: SlotWeights, coming: Stage) -> Value:
        lanes, token, (_, weight, term, _, found, _) = self._lanes, coming["token"], self._pipeline
        shape = Shape(len(slots.default) + (lanes.config.hypercolumns - 2).bit_length(), signed=True)
        counts = local_register(m, coming["valid"] & token.known & ~lanes.is_own(lane, token), "counts")
        unit = local_register(m, coming["unit"], "unit")
        clears = local_register(m, Cat((coming["bank"] != b) | self.is_wiping for b in _BANKS), "clears")
        cleared = weight.carry(clears, term, "cleared")

        parts = []
        for slot, (value, target) in enumerate(zip(slots.values, slots.targets, strict=True)):
            excess, held = weight.carry(value - slots.default, term, "excess"), []
            for b in _BANKS:
                bank = RegisterFile(m, f"sums_{slot}_{b}", shape.width, 1 << lanes.unit_bits)
                address = weight.carry(Mux(clears[b], unit, target), term, "address")
                writes = weight.carry(clears[b] | (counts & slots.counted[slot]), term, "writes")
                held.append(bank.read(address))
                bank.write(writes, address, Mux(cleared[b], 0, held[b] + excess))
            parts.append(register(m, Mux(cleared[0], *held), f"found_{slot}", shape))

        defaults, common = (Signal(shape, name=name, reset_less=True) for name in ("defaults", "common"))
        summed = defaults + weight.carry(Mux(counts, slots.default, 0), term, "default")
        opens = local_register(m, coming["valid"] & token.is_first_source, "opens")
        m.d.sync += defaults.eq(Mux(opens, 0, summed))
        with m.If(local_register(m, (term - 1)["closes"], "closes")):
            m.d.sync += common.eq(summed)
        # A part may wrap round, since the whole sum fits the shape.
        return total(m, [*parts, (term + 1).carry(common, found, "common")])[: shape.width].as_signed()
