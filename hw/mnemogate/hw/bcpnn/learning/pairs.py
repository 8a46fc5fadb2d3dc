"""Updating the pair traces: a lane reads a group, adds to one of its traces, and writes it back."""

from collections.abc import Sequence

from amaranth import Cat, Const, Module, Mux, Value
from amaranth.utils import ceil_log2

from mnemogate.model.bcpnn.config import BcpnnConfig
from mnemogate.model.bcpnn.learning.traces import salts

from ...datapath import local_register
from ...pipeline import Stages
from ..lanes import Lanes
from ..logic import merged, select, table
from ..stores.groups import Datapath
from ..stores.layout import Group
from .adder import ADDER_STAGES, TraceAdder, rescaled

_MANY_LANES = 8
_TABLE_BITS = range(7, 10)  # a narrower trace's adder is small, and a wider one's table outgrows a block


def pair_stages(config: BcpnnConfig) -> Stages:
    """From the store's `word` stage. Finding a sparse group's weakest slot takes a clock for each halving."""
    return Stages(
        chosen=max(ceil_log2(config.slots), 2) if config.slots else 1,
        operands=1,
        draw=ADDER_STAGES["bump"],
        sum=ADDER_STAGES.between("bump", "sum"),
    )


def rescales_at_once(config: BcpnnConfig) -> bool:
    """Whether a rescale changes a whole group at a time. Without forgetting it is too rare for that."""
    return config.sparse or config.forgetting > 0


def adds_one(config: BcpnnConfig) -> bool:
    """Whether a pair's count only ever rises by 1."""
    return not config.forgetting and not config.sparse


def looks_gains_up(config: BcpnnConfig, lanes: Lanes) -> bool:
    """Whether each lane spends a RAM block to save most of its adder. Small boards have none to spare."""
    assert config.trace is not None
    return adds_one(config) and lanes.count >= _MANY_LANES and config.trace.width in _TABLE_BITS


class PairUpdate:
    """Drives the write port of one lane's `ram`, in the module `m`.

    The store's pipeline has `increment` and `draw`, and from its `word` stage `writes_group`, for a host's
    write to the lane that the token names.
    """

    def __init__(self, m: Module, path: Datapath, lane: int) -> None:
        self._m, self._layout, self._lane, self._ram = m, path.layout, lane, path.rams[lane]
        self._config, self._format = config, format = (
            path.layout.machine.config,
            path.layout.machine.value_format,
        )
        stages, self._word = pair_stages(config), path.pipeline["word"]
        self._chosen, self._operands, draw, self._sum = (self._word + stages[name] for name in stages)
        m.submodules.adder = self._adder = TraceAdder(
            format, adds_one=adds_one(config), looks_up=looks_gains_up(config, path.layout.lanes)
        )
        salt = table(salts(config)[path.layout.lanes.hypercolumns(lane)], (draw - 1)["token"].round)
        noise = local_register(m, (draw - 1)["draw"][: len(self._adder.draw)] ^ salt, "draw")
        m.d.comb += [self._adder.draw.eq(noise), self._ram.write_address.eq(self._sum["token"].address)]

    def _is_written(self) -> Value:
        """Whether the token that reaches the `sum` stage next changes this lane's RAM."""
        stage, lanes = self._sum - 1, self._layout.lanes
        token = stage["token"]
        is_walked = token.change.as_value().any() & ~token.head & lanes.has_unit(self._lane, 0, token.round)
        return is_walked | (stage["writes_group"] & (token.source_lane == self._lane))

    def _rescaled(self, traces: Sequence[Value]) -> list[Value]:
        return [rescaled(trace, self._format, self._config) for trace in traces]

    def dense(self, group: Group, written: Value) -> Value:
        """Only one trace is written, so the group need not wait for the sum. Returns that trace, as `chosen`.

        From the stage before `word`, the pipeline's `slot` names the trace for a rescale or for the host.
        The host's `written` trace is read at the `chosen` stage.
        """
        m, word, chosen, operands, end = self._m, self._word, self._chosen, self._operands, self._sum
        coming, change = word - 1, chosen["token"].change
        slot = Mux(coming["token"].change.learn, coming["token"].cues[self._lane][:-1], coming["slot"])
        slot = coming.carry(slot, word, "slot")
        trace = word.carry(select(group.values, slot), chosen, "trace")
        at_once = rescales_at_once(self._config)
        kept = trace if at_once else Mux(change.rescale, *self._rescaled([trace]), trace)
        old = Mux(chosen["writes_group"], written, Mux(change.clear, 0, kept))
        m.d.comb += [
            self._adder.a.eq(chosen.carry(old, operands, "old")),
            self._adder.b.eq(operands["increment"]),
        ]

        change, count = (end - 1)["token"].change, len(group.values)
        takes_all = change.clear | (change.rescale & at_once)
        slot = word.carry(slot, end - 1, "slot")
        hits = Cat(takes_all | (slot == each) for each in range(count))
        new = self._adder.sum.replicate(count)
        if at_once:
            lowered = word.carry(Cat(self._rescaled(group.values)), end, "lowered")
            new = Mux(end["token"].change.rescale, lowered, new)
        enables = (end - 1).carry(hits & self._is_written().replicate(count), end, "enables")
        m.d.comb += [self._ram.write_enable.eq(enables), self._ram.write_data.eq(new)]
        return trace

    def sparse(self, group: Group, written: Value) -> None:
        """A hit adds the increment to its slot. A miss takes the weakest slot, whose count the group loses.

        The host's `written` group is read at the `word` stage.
        """
        m, word, chosen, operands, end = self._m, self._word, self._chosen, self._operands, self._sum
        lane, token = self._lane, word["token"]
        lowered = Group(self._rescaled(group.values), group.targets, self._rescaled(group.spare))
        kept = Mux(token.change.rescale, lowered.word, Mux(token.change.clear, 0, group.word))
        kept = word.carry(Mux(word["writes_group"], written[: len(kept)], kept), word + 1, "kept")
        early, old = (
            self._layout.unpack(each, lane) for each in (kept, (word + 1).carry(kept, chosen, "kept"))
        )

        slots = zip(group.values, group.targets, strict=True)
        hits = Cat(
            token.change.learn & trace.any() & (target == token.cues[lane][:-1]) for trace, target in slots
        )
        hits = word.carry(hits, word + 1, "hits")
        held = (word + 1).carry(merged(early.values, hits), chosen, "held")
        is_hit = (word + 1).carry(hits.any(), chosen, "is_hit")
        weakest, least = self._weakest(group.values)

        token, increment = chosen["token"], chosen["increment"]
        is_miss = token.change.learn & ~is_hit
        takes_slot = is_miss & (Const(1) if self._config.eviction else least == 0)
        m.d.comb += [
            self._adder.a.eq(chosen.carry(Mux(is_hit, held, *old.spare), operands, "old")),
            self._adder.b.eq(chosen.carry(Mux(takes_slot, least, increment), operands, "addend")),
        ]
        taken = [takes_slot & (weakest == slot) for slot in range(len(old.values))]
        placed = Group(
            [Mux(flag, increment, trace) for flag, trace in zip(taken, old.values, strict=True)],
            [
                Mux(flag, token.cues[lane][:-1], target)
                for flag, target in zip(taken, old.targets, strict=True)
            ],
            old.spare,
        )
        placed = self._layout.unpack(chosen.carry(placed.word, end, "placed"), lane)
        goes_to = Cat((word + 1).carry(hits, end, "hits"), chosen.carry(is_miss, end, "is_miss"))
        *traces, lost = (
            Mux(flag, self._adder.sum, trace)
            for flag, trace in zip(goes_to, [*placed.values, *placed.spare], strict=True)
        )
        m.d.comb += [
            self._ram.write_enable.eq((end - 1).carry(self._is_written(), end, "enable")),
            self._ram.write_data.eq(Group(traces, placed.targets, [lost]).word),
        ]

    def _weakest(self, traces: Sequence[Value]) -> tuple[Value, Value]:
        """The first slot with the lowest trace, and that trace, at the `chosen` stage."""
        bits, stage = max(ceil_log2(len(traces)), 1), self._word
        entrants = [Cat(Const(slot, bits), trace) for slot, trace in enumerate(traces)]
        while len(entrants) > 1:
            pairs = (entrants[first : first + 2] for first in range(0, len(entrants), 2))
            winners = (Mux(pair[-1][bits:] < pair[0][bits:], pair[-1], pair[0]) for pair in pairs)
            entrants = [stage.carry(winner, stage + 1, "weaker") for winner in winners]
            stage += 1
        winner = stage.carry(entrants[0], self._chosen, "weakest")
        return winner[:bits], winner[bits:]
