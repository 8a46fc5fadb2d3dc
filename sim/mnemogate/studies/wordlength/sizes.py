"""The search's steps towards smaller sizes."""

import dataclasses
import inspect
from typing import Any

from sklearn.base import clone

from mnemogate.hw.boards.catalog import find_board
from mnemogate.hw.design import design_for
from mnemogate.model.errors import InputError
from mnemogate.model.memory import AnyMemory

from .experiment import FINAL, Experiment, as_key
from .points import Point

_USABLE_RAM = 0.9  # of a board's blocks; the rest goes to rounding and to the bus


class Sizes:
    """Asks the memory itself how it could be smaller. Sizes that the user gave are never changed."""

    def __init__(self, untrained: AnyMemory, experiment: Experiment) -> None:
        self._untrained, self._experiment = untrained, experiment
        defaults = inspect.signature(type(untrained)).parameters
        self._given = {
            name
            for name, value in untrained.get_params(deep=False).items()
            if as_key(value) != as_key(defaults[name].default)
        }
        self._refits: dict[str, list[dict[str, Any]]] = {}

    def smaller(self, point: Point, share: float) -> list[Point]:
        """Points with the same formats and smaller sizes. `share` of the RAM is the aim, not a promise."""
        start = self._experiment.start.parameters
        steps = self._experiment.reference(point, FINAL).memory.smaller()
        sizes = [point.parameters | step for step in steps if not step.keys() & self._given]
        if "ram_bits" in start:
            wide = self._experiment.trained(Point("learning", point.parameters), FINAL)
            sizes += self._refit(ram_bits=int(share * design_for(wide).ram_bits))
            lean, board = self._untrained.least_logic, self._experiment.board
            if board and lean and not (point.parameters or point.formats or lean.keys() & self._given):
                # Another layout may need more RAM and yet fit, because it needs less logic.
                blocks, block = find_board(board).capacity.ram_blocks, find_board(board).family.ram
                sizes += self._refit(ram_bits=int(_USABLE_RAM * blocks * block.bits), **lean)
        changes = [
            {name: value for name, value in each.items() if as_key(value) != as_key(start[name])}
            for each in sizes
        ]
        return [dataclasses.replace(point, parameters=each) for each in changes]

    def _refit(self, ram_bits: int, **others: object) -> list[dict[str, object]]:
        """What the memory's own `fit` chooses when it may take no more RAM than this, if anything."""
        others["ram_bits"] = min(ram_bits, self._untrained.get_params()["ram_bits"] or ram_bits)
        if (key := as_key(others)) not in self._refits:
            trials, memory = self._experiment.trials, clone(self._untrained).set_params(**others)
            try:
                self._refits[key] = [
                    memory.fit_table(trials[FINAL].training, trials.targets).float_parameters()
                ]
            except InputError:
                self._refits[key] = []
        return self._refits[key]
