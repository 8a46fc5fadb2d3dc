"""The casts equal their definitions in docs/numbers.md, on every input.

The definitions here are inequalities between the input and a candidate result. They share no code with the
casts, which add and shift.
"""

import dataclasses
import itertools

import pytest
from amaranth import Module, Mux, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import Out

from mnemogate.hw.casts import Cast
from mnemogate.model import Format
from mnemogate.model.casts import OVERFLOWS, ROUNDINGS

from .bench import Bench, anything
from .prover import prove_with_z3

PAIRS = [
    (Format(7, 3), Format(4, 1)),
    (Format(6, 1), Format(1, 0)),
    (Format(7, 3), Format(3, 1, signed=False)),
    (Format(6, 2, signed=False), Format(4, 0)),
    (Format(6, 2, signed=False), Format(3, 0, signed=False)),
    (Format(5, 0), Format(6, 2)),
    (Format(4, 0), Format(9, 0, signed=False)),
    (Format(3, 5), Format(4, 0)),
    (Format(33, 16), Format(16, 8)),
    (Format(62, 30), Format(31, 3)),
]


class Casts(wiring.Component):
    """Side by side, so that one run proves them all."""

    def __init__(self, pairs):
        self.pairs = [
            (source, dataclasses.replace(target, rounding=rounding, overflow=overflow))
            for (source, target), rounding, overflow in itertools.product(pairs, ROUNDINGS, OVERFLOWS)
        ]
        self._casts = [Cast(*pair) for pair in self.pairs]
        super().__init__({f"cast{index}": Out(cast.signature) for index, cast in enumerate(self._casts)})

    def elaborate(self, platform):
        m = Module()
        m.submodules += self._casts
        for index, cast in enumerate(self._casts):
            wiring.connect(m, wiring.flipped(getattr(self, f"cast{index}")), cast)
        return m


def _times(number, power):
    return number << power if isinstance(number, int) else number.shift_left(power)


def is_rounded(result, value, shift, rounding, draw):
    """Whether `result` is `value / 2**shift`, rounded."""
    if shift <= 0:
        return result == _times(value, -shift)
    step, excess = 1 << shift, _times(result, shift) - value
    is_nearest = (-step // 2 <= excess) & (excess <= step // 2)
    is_floor, is_ceiling = (-step < excess) & (excess <= 0), (excess >= 0) & (excess < step)
    return {
        "truncate": is_floor,
        "half_up": is_nearest & (excess != -step // 2),
        "half_even": is_nearest & ((abs(excess) != step // 2) | (result & 1 == 0)),
        # Up for as many of the draws as the value is steps above its floor, so that there is no bias.
        "stochastic": (is_floor & (draw < step + excess)) | (is_ceiling & (draw >= excess)),
    }[rounding]


class Definitions(Bench):
    def __init__(self, pairs):
        super().__init__()
        self.casts = Casts(pairs)

    def build(self, m):
        self.place(self.casts)
        for index, (source, target) in enumerate(self.casts.pairs):
            cast, shift = getattr(self.casts, f"cast{index}"), source.fraction - target.fraction
            exact = anything(m, signed(max(source.width - shift, target.width) + 2))
            is_exact = is_rounded(exact, cast.i, shift, target.rounding, cast.draw)
            below, above = exact < target.low, exact > target.high
            if target.overflow == "saturate":
                is_right = cast.o == Mux(below, target.low, Mux(above, target.high, exact))
            else:
                is_right = (cast.o - exact)[: target.width] == 0
            self.claim(f"{target.rounding}_{target.overflow}", ~is_exact | is_right)
            self.claim("overflow_is_flagged", ~is_exact | (cast.overflow == (below | above)))


@pytest.mark.parametrize("pairs", [PAIRS[:2], pytest.param(PAIRS[2:], marks=pytest.mark.slow)])
def test_every_cast_equals_its_definition(pairs, tmp_path):
    prove_with_z3(Definitions(pairs), tmp_path).check()


@pytest.mark.parametrize("rounding", ROUNDINGS)
def test_a_definition_names_exactly_one_result(rounding):
    """One that nothing met would make the proof empty."""
    for shift, value, draw in itertools.product((-1, 0, 1, 3), range(-17, 17), range(8)):
        draw %= 1 << max(shift, 0)
        assert sum(is_rounded(result, value, shift, rounding, draw) for result in range(-40, 40)) == 1


def test_the_proof_fails_if_ties_go_the_wrong_way(tmp_path, monkeypatch):
    monkeypatch.setattr(
        Format, "rounding_mode", property(lambda self: ROUNDINGS.index(self.rounding.replace("even", "up")))
    )
    assert prove_with_z3(Definitions(PAIRS[:1]), tmp_path).broken & {
        "half_even_saturate",
        "half_even_wrap",
        "overflow_is_flagged",
    }
