"""The argmax: each lane looks at one unit a clock, adds its bias and bonuses, and keeps the best."""

from amaranth import Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import data
from amaranth.utils import ceil_log2

from mnemogate.model.bcpnn.recall.soft import to_soft_scale
from mnemogate.model.machine import Array

from ...datapath import index_bits, register, total, total_latency
from ...pipeline import Pipeline, Stages
from ...ram import Ram
from ..lanes import BiasPort, Lanes, Rows
from ..logic import RegisterFile, select
from .accumulators import SUM_STAGES
from .slot_sums import slot_sum_stages
from .soft import STEP_STAGES, Depths


def verdict_layout(lanes: Lanes) -> data.StructLayout:
    """A round's winners, which may be `unchanged` since the last sweep or `repeated` from the one before."""
    return data.StructLayout(
        {
            **dict.fromkeys(("valid", "unchanged", "repeated", "final"), 1),
            "context": index_bits(lanes.contexts),
            "round": index_bits(lanes.rounds),
            "winners": data.ArrayLayout(lanes.unit_bits, lanes.count),
        }
    )


def score_layout(lanes: Lanes) -> data.StructLayout:
    """A cue's familiarity, which its first sweep gives."""
    bits = lanes.config.familiarity.width
    return data.StructLayout({"valid": 1, "context": index_bits(lanes.contexts), "familiarity": signed(bits)})


def scan_stages(lanes: Lanes) -> Stages:
    """From a round's last token. The biases are read early, to be there when the sums come."""
    before_sums = {"count": 1, "read": 1, "bonus": 1}
    return Stages(
        **before_sums,
        sum=(slot_sum_stages(lanes) if lanes.slots else SUM_STAGES).latency - sum(before_sums.values()),
        support=1,
        best=1,
        judged=lanes.config.widest - 1 + STEP_STAGES.latency if lanes.is_soft else 0,
        verdict=int(lanes.is_large),
    )


def argmax_latency(lanes: Lanes) -> int:
    """Clocks from a round's last token to its verdict."""
    return scan_stages(lanes).latency + lanes.config.widest - 1


class Argmax:
    """Finds the winners of each round of `rows` among its `sums`, in the module `m`. It holds the biases.

    Its pipeline carries one unit of every lane at a time. `depths` is for soft recall.
    """

    def __init__(self, m: Module, lanes: Lanes, rows: Rows, sums: list[Value], depths: Depths | None) -> None:
        self._m, self._lanes, self._depths = m, lanes, depths
        self._pipeline, self._sums = Pipeline(m, scan_stages(lanes)), sums
        token, unit = Signal(lanes.token, reset_less=True), Signal(lanes.unit_bits, reset_less=True)
        scanning, is_last = Signal(), unit == lanes.config.widest - 1
        with m.If(rows.valid & rows.token.ends_round):
            m.d.sync += [token.eq(rows.token), unit.eq(0), scanning.eq(1)]
        with m.Elif(is_last):
            m.d.sync += scanning.eq(0)
        with m.Else():
            m.d.sync += unit.eq(unit + 1)
        # `is_cued`, `is_active` and `is_free` have a bit for each lane. A free unit exists, unclamped.
        is_held = Cat(token.clamp & ~cue[-1] for cue in token.cues)
        exists = Cat(lanes.has_unit(lane, unit, token.round) for lane in lanes)
        is_cued, is_active = (Cat(unit == each for each in units) for units in (token.cues, token.states))
        count = self._pipeline["count"]
        count.put(token=token, unit=unit, is_first=unit == 0, is_free=exists & ~is_held)
        count.put(is_cued=is_cued & exists, is_active=is_active)
        count.put(must_win=(is_held & is_cued) | Mux(unit == 0, ~is_held, 0))
        count.flag(valid=scanning, ends=scanning & is_last)

    def read_biases(self, biases: Array, port: BiasPort) -> list[Value]:
        """Each lane's bias, at the `bonus` stage."""
        m, lanes, found = self._m, self._lanes, []
        count, read, bonus, *_ = self._pipeline
        ported = lanes.unit_address(port.unit.source_round, port.unit.unit)
        address = Mux(count["valid"], lanes.unit_address(count["token"].round, count["unit"]), ported)
        for lane in lanes:
            ram = Ram(lanes.bias.width, lanes.unit_depth, lanes.unit_image(lane, biases))
            m.submodules[f"biases_{lane}"] = ram
            m.d.comb += [
                ram.read_address.eq(address),
                ram.write_enable.eq(port.write & (port.unit.source_lane == lane)),
                ram.write_address.eq(ported),
                ram.write_data.eq(port.value),
            ]
            found.append(read.carry(ram.read_data, bonus, f"bias_{lane}"))
        m.d.comb += port.found.eq(select(found, port.unit.source_lane))
        return found

    def verdict(self, biases: list[Value], settings: data.View) -> data.View:
        lanes, (*_, best, judged, last) = self._lanes, self._pipeline
        results = [self._compare(lane, self._support(lane, biases[lane], settings)) for lane in lanes]
        winners, unchanged, repeated = (Cat(each) for each in zip(*results, strict=True))
        is_idle = Cat(~lanes.has_unit(lane, 0, judged["token"].round) for lane in lanes)
        verdict, token = Signal(verdict_layout(lanes)), last["token"]
        self._m.d.comb += [
            verdict.valid.eq(last["ends"]),
            verdict.winners.eq(best.carry(winners, last, "winners")),
            verdict.unchanged.eq(judged.carry(unchanged | is_idle, last, "unchanged").all()),
            verdict.repeated.eq(judged.carry(repeated | is_idle, last, "repeated").all() & ~token.first),
            *(verdict[name].eq(token[name]) for name in ("final", "context", "round")),
        ]
        return verdict

    def _support(self, lane: int, bias: Value, settings: data.View) -> Value:
        """sum + bias + evidence + inertia. Soft recall's inertia is what a step leaves of the depth."""
        config, (count, read, bonus, sums, support, *_) = self._lanes.config, self._pipeline
        evidence = count.carry(Mux(count["is_cued"][lane], settings.evidence, 0), read, "evidence")
        if self._depths:
            evidence, bias = to_soft_scale(evidence, config), to_soft_scale(bias, config)
            bonuses = evidence - self._depths.remainder(lane, count, read)
        else:
            bonuses = evidence + count.carry(
                Mux(count["is_active"][lane], settings.inertia, 0), read, "inertia"
            )
        extra = bonus.carry(bias + read.carry(bonuses, bonus, "bonuses"), sums, "extra")
        return sums.carry(self._sums[lane] + extra, support, "support")

    def _compare(self, lane: int, support: Value) -> tuple[Value, Value, Value]:
        """The winner at the `best` stage; and when `judged`, whether the lane is unchanged and repeated."""
        m, stage = self._m, self._pipeline["support"]
        best = Signal(support.shape(), name=f"best_{lane}", reset_less=True)
        leads = stage["must_win"][lane] | (stage["is_free"][lane] & (support > best))
        was_earlier = Const(0) if self._depths else self._was_active_earlier(lane)
        with m.If(stage["valid"] & leads):
            m.d.sync += best.eq(support)
            winner = register(m, stage["unit"], f"winner_{lane}")
            is_active, is_repeated = register(
                m, Cat(stage["is_active"][lane], was_earlier), f"history_{lane}"
            )
        return (
            winner,
            self._depths.step(lane, stage, support, best) if self._depths else is_active,
            is_repeated,
        )

    def _was_active_earlier(self, lane: int) -> Value:
        """At the `support` stage: whether this unit was active when the sweep before this one began."""
        lanes, count = self._lanes, self._pipeline["count"]
        token, depth = count["token"], lanes.contexts * lanes.rounds
        earlier = RegisterFile(self._m, f"earlier_{lane}", lanes.cue_shape.width, depth)
        address = Cat(token.context[: ceil_log2(lanes.contexts)], token.round)
        earlier.write(count["ends"], address, token.states[lane])
        return count.carry(earlier.read(address) == count["unit"], self._pipeline["support"], "was_active")

    def score(self) -> data.View:
        """The familiarity: the first sweep's sums at the cued units, over all lanes and rounds."""
        m, lanes, sums, cued = self._m, self._lanes, self._pipeline["sum"], []
        for lane, each in enumerate(self._sums):
            with m.If(sums["is_cued"][lane] | sums["is_first"]):
                cued.append(register(m, Mux(sums["is_cued"][lane], each, 0), f"cued_sum_{lane}"))
        of_round, added = total(m, cued), sums + 1 + total_latency(lanes.count)
        score, token = Signal(score_layout(lanes)), (added + 1)["token"]
        familiarity = Signal.like(score.familiarity, name="familiarity", reset_less=True)
        with m.If(added["ends"]):
            earlier = Mux(added["token"].round == 0, 0, familiarity) if lanes.rounds > 1 else 0
            m.d.sync += familiarity.eq(earlier + of_round)
        m.d.comb += [
            score.valid.eq((added + 1)["ends"] & token.first & (token.round == lanes.rounds - 1)),
            score.context.eq(token.context),
            score.familiarity.eq(familiarity),
        ]
        return score
