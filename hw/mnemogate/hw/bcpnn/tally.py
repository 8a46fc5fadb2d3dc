"""Summing the units' support, and finding each hypercolumn's winner."""

from collections.abc import Iterator
from typing import Any

from amaranth import Cat, Const, Module, Mux, Shape, Signal, Value, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import ceil_log2

from ..datapath import delays, index_bits, local_register, register
from .logic import greater, tournament
from .ports import Lanes


def tally_latency(lanes: Lanes) -> int:
    return 2 + ceil_log2(lanes.config.widest)


def _span(shape: Shape) -> tuple[int, int]:
    low = -(1 << shape.width - 1) if shape.signed else 0
    return low, low + (1 << shape.width) - 1


class Tally(wiring.Component):
    """Adds up each round of `rows`. A lane's own hypercolumn adds `bonuses` in place of its weights.

    `done` follows the round's last token by `tally_latency` clocks, with its `round`, and each lane's
    `winners` and their `best` support. `supports` hold until the next head.
    """

    def __init__(self, lanes: Lanes, weight: Shape, bias: Shape, bonus: Shape) -> None:
        self._lanes = lanes
        lows, highs = zip(*map(_span, (weight, bias, bonus)), strict=True)
        counts = (lanes.config.hypercolumns - 1, 1, 1)
        low, high = (sum(map(int.__mul__, counts, ends)) for ends in (lows, highs))
        self.support = Shape.cast(range(low, high + 1))
        super().__init__(
            {
                "rows": In(lanes.rows(weight, bias)),
                "bonuses": In(bonus).array(lanes.config.widest),
                "done": Out(1),
                "round": Out(index_bits(lanes.rounds)),
                "winners": Out(index_bits(lanes.config.widest)).array(lanes.count),
                "best": Out(self.support).array(lanes.count),
                "supports": Out(self.support).array(lanes.count, lanes.config.widest),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        rows, latency = self.rows, tally_latency(self._lanes)
        ended = delays(m, rows.valid & rows.token.ends_round, latency, "ended", reset=True)
        rounds = delays(m, rows.token.round, latency, "round")
        m.d.comb += [self.done.eq(ended[-1]), self.round.eq(rounds[-1])]
        counts = rows.valid & (rows.token.head | rows.token.known)
        for lane in range(self._lanes.count):
            is_head = local_register(m, rows.coming.head, f"is_head_{lane}")
            adding = local_register(m, counts, f"adding_{lane}")
            starting = register(m, is_head, f"starting_{lane}")
            terms = enumerate(self._terms(m, lane, is_head))
            supports = [self._sum(m, lane, unit, term, adding, starting) for unit, term in terms]
            self._find_winner(m, lane, supports, rounds[2:])
        return m

    def _sum(self, m: Module, lane: int, unit: int, term: Value, adding: Value, starting: Value) -> Signal:
        """Even units keep their term and support inverted, as `greater` wants it."""
        held = Signal(self.support, name=f"support_{lane}_{unit}", reset_less=True)
        is_inverted, name = unit % 2 == 0, f"term_{lane}_{unit}"
        term |= Const(0, signed(1))  # so that its inverse widens with ones
        term = register(m, ~term if is_inverted else term, name) | Const(0, self.support)
        # ~(support + term) is ~support + ~term + 1.
        total = (Cat(1, held) + Cat(1, term))[1:] if is_inverted else held + term
        with m.If(adding):
            m.d.sync += held.eq(Mux(starting, term, total))
        m.d.comb += self.supports[lane][unit].eq(~held if is_inverted else held)
        return self.supports[lane][unit]

    def _terms(self, m: Module, lane: int, is_head: Value) -> Iterator[Value]:
        """What each unit adds."""
        rows, token = self.rows, self.rows.coming
        is_own = (token.source_lane == lane) & (token.source_round == token.round)
        is_own = register(m, is_own, f"is_own_{lane}")
        for unit in range(self._lanes.width(lane)):
            from_row = Mux(is_own, self.bonuses[unit], rows.weights[lane][unit])
            yield Mux(is_head, rows.biases[lane][unit], from_row)

    def _find_winner(self, m: Module, lane: int, supports: list[Signal], rounds: list[Signal]) -> None:
        def overtakes(level: int, first: int, later: Any, earlier: Any) -> Any:
            return greater(later, earlier) & self._lanes.has_unit(lane, first, rounds[level])

        winner, best = tournament(m, supports, overtakes, f"best_{lane}")
        wait = ceil_log2(self._lanes.config.widest) - ceil_log2(len(supports))
        m.d.comb += [
            self.winners[lane].eq(delays(m, winner, wait, f"early_winner_{lane}")[-1]),
            self.best[lane].eq(delays(m, best, wait, f"early_best_{lane}")[-1]),
        ]
