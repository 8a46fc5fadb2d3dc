"""The address generator of `Cuts`."""

from functools import cache

from amaranth import Cat, Module, Value

from mnemogate.model.tilings import Cuts

from ..datapath import exceeds_constant
from ..pipeline import Pipeline, Stages
from .generator import AddressGenerator, Located, by_turn

_FIRST_TURN_BITS = 3


class CutsGenerator(AddressGenerator):
    """Every test is a comparison with a constant, which is a LUT or less. The turn only selects among them.

    The turn's low bits select in the first clock, and its other bits in a second.
    """

    def __init__(self, tiling: Cuts, lanes: int) -> None:
        super().__init__(tiling, lanes)
        self._tiling = tiling

    @property
    def stages(self) -> Stages:
        return Stages(test=0, select=1, row=int(self.turns > 1 << _FIRST_TURN_BITS))

    def _locate(self, m: Module, pipeline: Pipeline, levels: list[Value]) -> Located:
        test, select, row = pipeline
        tiling, size = self._tiling, 1 << _FIRST_TURN_BITS

        @cache
        def passes(d: int, threshold: int) -> Value:
            return (
                levels[d] == threshold if d in tiling.categorical else exceeds_constant(levels[d], threshold)
            )

        def row_of(lane: int) -> Value:
            rows = [
                Cat(map(passes, tiling.tested[k], tiling.thresholds[k], strict=True))
                for k in self.tilings_of(lane)
            ]
            parts = (
                by_turn(test["turn"], rows[first : first + size]) for first in range(0, self.turns, size)
            )
            held = [test.carry(part, select, "rows") for part in parts]
            return select.carry(by_turn(select["turn"][_FIRST_TURN_BITS:], held), row, "row")

        return Located([row_of(lane) for lane in range(self.lanes)], [])
