"""`Bcpnn`'s parameters: their defaults, their checks, and the configuration that they stand for."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from ..arguments import FormatSpecs
from ..errors import InputError, check_choice, check_integer, check_number
from ..machine import Array
from ..memory import NotTrainedError
from ..parameters import draw_seed, is_auto
from .config import EVIDENCE, MAX_HYPERCOLUMNS, MAX_UNITS, BcpnnConfig, choose_formats
from .sparsity import refining, rewiring
from .sparsity.pruning import BEST_RULE, rule_name

Bins = int | tuple[int | None, ...] | None

_AUTO_FLOOR = {False: -4.0, True: -6.0}  # by whether recall is soft


@dataclass(eq=False, repr=False)
class Parameters:
    """`Bcpnn` says what each one means. They are checked when a memory starts, and never rewritten."""

    hypercolumns: int | None = None
    units: int | list[int] | None = None
    _: KW_ONLY
    slots: int | None = None
    forgetting: float = 0.0
    bits: int | None = 8
    formats: FormatSpecs = None
    soft: bool = False
    step: float = 0.5
    evidence: float | str = "auto"
    inertia: float = 0.5
    weight_floor: float | str | None = "auto"
    default_weight: str = "lost"
    eviction: bool = True
    max_sweeps: int = 32
    bins: int | list[int] | str | None = "auto"
    clamp: bool | str = "auto"
    density: float | None = None
    pruning: str | int = BEST_RULE
    rewiring: str | None = None
    moved_share: float = 0.1
    rounds: int = 100
    refined: bool = False
    passes: int | str = "auto"
    random_state: int | None = 0

    def _unit_counts(self, columns: int | None = None, seen: Array | None = None) -> tuple[int, ...]:
        """Each hypercolumn's size, from the parameters or else from what some patterns show."""
        units: Any = seen if self.units is None else self.units
        if units is None:
            raise NotTrainedError("give units, or call fit to take the sizes from data")
        if not _is_list(units):
            count = columns if self.hypercolumns is None else self.hypercolumns
            if count is None:
                raise NotTrainedError("give hypercolumns, or store some patterns first")
            units = [units] * check_integer("hypercolumns", count, 2, MAX_HYPERCOLUMNS)
        if self.hypercolumns not in (None, len(units)):
            raise InputError(f"hypercolumns is {self.hypercolumns!r}, but there are {len(units)} unit counts")
        return tuple(check_integer("units", count, 1, MAX_UNITS) for count in units)

    def _config(self, units: tuple[int, ...]) -> BcpnnConfig:
        self._check_choices()
        # Rewiring never holds the full matrix, so one slot frees it from the limit on that.
        slots = 1 if self.rewiring else self.slots
        slots = None if slots is None else check_integer("slots", slots, 1, MAX_UNITS)
        floor = _AUTO_FLOOR[self.soft] if is_auto(self.weight_floor) else self.weight_floor
        return BcpnnConfig(
            units=units,
            slots=slots if slots and slots < max(units, default=0) else None,
            forgetting=check_number("forgetting", self.forgetting, 0, 0.5),
            step=float(self.step) if self.soft else None,
            weight_floor=None if floor is None else check_number("weight_floor", floor),
            default_weight=self.default_weight,
            eviction=self.eviction,
            seed=draw_seed(self.random_state),
            **choose_formats(self.bits, self.formats),
        )

    def _settings(self, evidence: float | str) -> dict[str, Any]:
        """The run-time settings, in nats."""
        evidence = EVIDENCE if is_auto(evidence) else evidence
        return {"evidence": evidence, "inertia": self.inertia, "max_sweeps": self.max_sweeps}

    def _generator(self) -> np.random.Generator:
        return np.random.default_rng(draw_seed(self.random_state))

    def _check_choices(self) -> None:
        """Those that a configuration does not check, whether or not this memory uses them."""
        check_choice("soft", self.soft, (False, True))
        check_number("step", self.step, 1 / 64, 1)
        check_choice("clamp", self.clamp, ("auto", True, False))
        if not is_auto(self.bins):
            checked_bins(self.bins)
        if self.density is not None:
            check_number("density", self.density, 0, 1)
        rule_name(self.pruning)
        check_number("moved_share", self.moved_share, 0.01, 1)
        check_integer("rounds", self.rounds, 1, rewiring.MAX_ROUNDS)
        refining.checked_passes(self.passes, 0)
        if self.rewiring is not None:
            check_choice("rewiring", self.rewiring, rewiring.METHODS)
            if self.density is None or self.slots is not None:
                raise InputError("rewiring needs a density, and takes no slots")
        if check_choice("refined", self.refined, (False, True)):
            for name in "slots", "forgetting", "soft", "rewiring":
                if getattr(self, name):
                    raise InputError(
                        f"refinement takes no {name}: it has its own rule, and prunes to a density"
                    )


def checked_bins(bins: Any) -> Any:
    """As `Bins`."""
    if _is_list(bins):
        return tuple(map(checked_bins, bins))
    return None if bins is None else check_integer("bins", bins, 2, MAX_UNITS)


def _is_list(value: object) -> bool:
    return np.ndim(np.asarray(value, object)) > 0
