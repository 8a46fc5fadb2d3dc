"""Changing traces: adding counts as logarithms, and rewriting a lane's word."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import ceil_log2

from mnemogate.model.bcpnn.config import BcpnnConfig
from mnemogate.model.bcpnn.traces import BUMP_FRACTION, bump_index_shift, bumps
from mnemogate.model.numbers import Format

from ..casts import limited, rounded
from .logic import delays, index_bits, merged, register, select, table, tournament
from .words import Words

ADDER_LATENCY = 4
#: What a token does to the word or the unit trace that it visits.
CHANGE = data.StructLayout({"learn": 1, "drop": 1, "clear": 1, "write": 1})


def updater_latency(config: BcpnnConfig) -> int:
    return _search_clocks(config) + 1 + ADDER_LATENCY


def _search_clocks(config: BcpnnConfig) -> int:
    return max(ceil_log2(config.slots), 2) if config.slots else 0


def dropped(trace: Value, format: Format, config: BcpnnConfig) -> Value:
    """A trace after a rescale. Only its octaves change, unless it becomes empty."""
    octaves = trace[format.fraction :]
    lower = table((max(octave - config.drop, 0) for octave in range(1 << len(octaves))), octaves)
    is_kept = table((octave >= config.drop for octave in range(1 << len(octaves))), octaves)
    return Cat((trace & is_kept.replicate(len(trace)))[: format.fraction], lower, Const(0, 1))[: len(trace)]


class TraceAdder(wiring.Component):
    """The trace of two counts' sum, `ADDER_LATENCY` clocks later. `draw` is read a clock before that."""

    def __init__(self, format: Format) -> None:
        self._format = format
        width, draw = format.width, BUMP_FRACTION - format.fraction
        super().__init__({"a": In(width), "b": In(width), "draw": In(draw), "sum": Out(width)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        format, a, b, shift = self._format, self.a, self.b, len(self.draw)
        lead = a - b
        larger = delays(m, Mux(lead[-1], b, a), 2, "larger")[-1]
        distance = register(m, Mux(lead[-1], b - a, lead), "distance", format.width)
        both_count = register(m, a.any() & b.any(), "both_count")
        bump = register(
            m, Mux(both_count, table(bumps(format), distance[bump_index_shift(format) :]), 0), "bump"
        )
        exact = register(m, Cat(bump[:shift], bump[shift:] + larger), "exact")
        total = register(m, rounded(exact, shift, format, self.draw), "total", format.width + 1)
        m.d.comb += self.sum.eq(limited(total, format))
        return m


class Updater(wiring.Component):
    """One lane's `word` after `change`, in `updated`, `updater_latency` clocks later.

    `unit` is the active one of the lane's hypercolumn, and `written` the host's word. `draw` is read a clock
    before the end.
    """

    def __init__(self, words: Words, lane: int) -> None:
        self._words, self._lane, self._config = words, lane, words.machine.config
        bits, format = words.bits(words.slots(lane)), self._config.trace
        super().__init__(
            {
                "word": In(bits),
                "change": In(CHANGE),
                "unit": In(index_bits(self._config.widest)),
                "increment": In(format.width),
                "written": In(bits),
                "draw": In(BUMP_FRACTION - format.fraction),
                "updated": Out(bits),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.adder = adder = TraceAdder(self._config.trace)
        word = register(m, self._rewritten(), "rewritten")
        word, sum_goes_to = (self._sparse if self._config.sparse else self._dense)(m, adder, word)
        traces, targets, lost = self._unpack(delays(m, word, ADDER_LATENCY, "word")[-1])
        sum_goes_to = delays(m, sum_goes_to, ADDER_LATENCY, "sum_goes_to")[-1]
        merge = [Mux(flag, adder.sum, trace) for flag, trace in zip(sum_goes_to, traces + lost, strict=True)]
        m.d.comb += [
            adder.draw.eq(self.draw),
            self.updated.eq(Cat(merge[: len(traces)], targets, merge[len(traces) :])),
        ]
        return m

    def _unpack(self, word: Value) -> tuple[list[Value], list[Value], list[Value]]:
        return self._words.unpack(word, self._lane)

    def _rewritten(self) -> Value:
        """The word after any change but learning. It is zero for a clear, and lies still during a recall."""
        config, change = self._config, self.change
        traces, targets, lost = self._unpack(self.word)
        traces, lost = ([dropped(trace, config.trace, config) for trace in part] for part in (traces, lost))
        choices = self.word, Cat(traces, targets, lost), self.written
        return merged(choices, (change.learn, change.drop, change.write))

    def _dense(self, m: Module, adder: TraceAdder, word: Value) -> tuple[Value, Value]:
        """Feed the adder. Returns the word, and which of its traces take the sum, in step with that."""
        traces = self._unpack(self.word)[0]
        m.d.comb += [
            adder.a.eq(register(m, select(traces, self.unit), "trace")),
            adder.b.eq(register(m, self.increment, "increment")),
        ]
        return word, register(
            m, Cat(self.change.learn & (self.unit == slot) for slot in range(len(traces))), "hits"
        )

    def _sparse(self, m: Module, adder: TraceAdder, word: Value) -> tuple[Value, Value]:
        """A hit adds the increment to its slot. A miss takes the weakest, whose count the group loses."""
        clocks, traces, targets = _search_clocks(self._config), *self._unpack(self.word)[:2]
        matches = Cat(
            (target == self.unit) & trace.any() for trace, target in zip(traces, targets, strict=True)
        )
        hits = delays(m, matches, clocks, "hits")
        held = delays(m, merged(self._unpack(word)[0], hits[1]), clocks - 1, "held")[-1]
        is_hit = delays(m, hits[1].any(), clocks - 1, "is_hit")[-1]
        weakest = tournament(m, traces, lambda level, first, later, earlier: later < earlier, "weakest")
        slot, least = (delays(m, part, clocks - ceil_log2(len(traces)), "weak")[-1] for part in weakest)
        learns, unit, increment = (
            delays(m, value, clocks, name)[-1]
            for name, value in (
                ("learns", self.change.learn),
                ("unit", self.unit),
                ("increment", self.increment),
            )
        )
        traces, targets, lost = self._unpack(delays(m, word, clocks - 1, "searched")[-1])

        is_miss, takes_slot = learns & ~is_hit, Signal()
        m.d.comb += [
            takes_slot.eq(1 if self._config.eviction else least == 0),
            adder.a.eq(register(m, Mux(is_hit, held, lost[0]), "trace")),
            adder.b.eq(register(m, Mux(~is_hit & takes_slot, least, increment), "addend")),
        ]
        taken = [is_miss & takes_slot & (slot == each) for each in range(len(traces))]
        traces = [Mux(flag, increment, trace) for flag, trace in zip(taken, traces, strict=True)]
        targets = [Mux(flag, unit, target) for flag, target in zip(taken, targets, strict=True)]
        sum_goes_to = Cat(Mux(learns, hits[-1], 0), is_miss)
        return register(m, Cat(traces, targets, lost), "placed"), register(m, sum_goes_to, "goes_to")
