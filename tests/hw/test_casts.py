import dataclasses

import numpy as np
import pytest
from amaranth.sim import Simulator

from mnemogate.hw.casts import Cast
from mnemogate.model import Format
from mnemogate.model.casts import OVERFLOWS, ROUNDINGS

PAIRS = [
    (Format(7, 3), Format(4, 1)),
    (Format(7, 3), Format(1, 0)),
    (Format(7, 3), Format(3, 1, signed=False)),
    (Format(4, 1), Format(9, 1, signed=False)),
    (Format(6, 2, signed=False), Format(4, 0)),
    (Format(6, 2, signed=False), Format(3, 0, signed=False)),
    (Format(5, 0), Format(6, 2)),
    (Format(3, 5), Format(4, 0)),
]


@pytest.mark.parametrize("rounding", ROUNDINGS)
@pytest.mark.parametrize("overflow", OVERFLOWS)
def test_the_block_equals_the_model_on_every_input(rounding, overflow):
    for source, target in PAIRS:
        target = dataclasses.replace(target, rounding=rounding, overflow=overflow)
        codes = np.arange(source.low, source.high + 1)
        draws = np.random.default_rng(0).integers(
            1 << max(source.fraction - target.fraction, 1), size=len(codes)
        )
        expected = target.cast(codes, source.fraction, draws)
        unlimited = dataclasses.replace(target, width=30, signed=True).cast(codes, source.fraction, draws)
        assert simulated(Cast(source, target), codes, draws) == list(
            zip(expected, expected != unlimited, strict=True)
        )


def simulated(cast, codes, draws):
    results = []

    async def bench(ctx):
        for code, draw in zip(codes.tolist(), draws.tolist(), strict=True):
            ctx.set(cast.i, code)
            ctx.set(cast.draw, draw)
            results.append((ctx.get(cast.o), ctx.get(cast.overflow)))

    simulator = Simulator(cast)
    simulator.add_testbench(bench)
    simulator.run()
    return results
