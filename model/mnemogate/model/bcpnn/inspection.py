"""Looking into a BCPNN: its weights, its counters, and whether what was stored comes back."""

from functools import partial

import numpy as np

from ..errors import InputError
from ..inputs import LevelColumn
from ..machine import Array
from ..memory import IMAGE_SIDE, NotTrainedError, Usage
from .config import MAX_SYNAPSES, BcpnnConfig, SweepConfig
from .encoding import holds_unit_numbers
from .memory import PatternMemory
from .recall.machine import IN_NATS, AnySweepMachine
from .sparsity.compressed import PrunedConfig
from .sparsity.plasticity import WiringCost, wiring_cost

_ENOUGH = 0.9  # a memory that recalls a smaller share is overloaded


class Inspected(PatternMemory):
    """None of these calls changes the memory."""

    @property
    def weights_(self) -> Array:
        """Log weights in nats, from the row's unit to the column's; zero inside a hypercolumn."""
        machine = self._trained_machine()
        config = machine.config
        if config.size**2 > MAX_SYNAPSES:
            raise InputError(f"the full matrix of {config.size:,} units is over {MAX_SYNAPSES:,} weights")
        return machine.weights().rows(config, np.arange(config.size)) * config.nats_per_code

    @property
    def biases_(self) -> Array:
        """Each unit's log probability, in nats."""
        return self._trained_machine().log_priors()

    def status(self) -> dict[str, float]:
        """Settings and counters, and whether what was stored comes back.

        `recalled` is the share of a sample of the stored patterns that recall completes, and `overloaded`
        says that this is under 90%. `load` is the stores over a rough capacity for random patterns.
        """
        memory = self.current()
        status, config = memory.machine_.status(), memory.machine_.config
        status = status | {name: status[name] * config.nats_per_code for name in IN_NATS}
        if "patterns" in status and isinstance(config, BcpnnConfig):
            alpha, stored = config.forgetting, status["patterns"]
            load = ((1 - (1 - alpha) ** stored) / alpha if alpha else stored) / config.estimated_capacity
            # This estimate stands only where there is no sample, as in a file of version 1.
            status |= {"load": load, "overloaded": load > 1 and not memory.generalises}
        if len(memory._sample().patterns):
            recalled = memory._sample().recalled(partial(memory.recall, clamp=False))
            status |= {"recalled": recalled, "overloaded": recalled < _ENOUGH}
        return status

    def profile(self) -> dict[str, Usage]:
        """How each quantity has used its format."""
        return self.local_machine().profile()

    def describe(self) -> dict[str, str]:
        """Sizes, load, recall and columns, in words."""
        memory = self.current()
        config, status, encoding = memory.config_, memory.status(), memory._encoding
        fewest, most = min(config.units), config.widest
        each = f"{most}" if fewest == most else f"{fewest} to {most}"
        kind = (
            f"soft, step {config.step}"
            if config.step
            else f"winner-take-all, inertia {status['inertia']:.2g} nats"
        )
        limits = f"evidence {status['evidence']:.3g} nats, at most {status['max_sweeps']} sweeps"
        facts = {
            "size": f"{config.hypercolumns} hypercolumns of {each} units, {config.size:,} in all",
            "synapses": _storage(config) + ("" if "patterns" in status else ", for recall only"),
            "learned": _learned(config, status, encoding.generalises),
            "recall": f"{kind}, {limits}",
        }
        if not encoding.has_unit_numbers:
            facts |= {f"hypercolumn {h}": _column(each) for h, each in enumerate(encoding.stage.columns)}
        elif encoding.stage.named:
            facts["columns"] = "unit numbers as they are: " + ", ".join(encoding.stage.names)
        return {name: words for name, words in facts.items() if words}

    def plasticity(self) -> WiringCost:
        """The bits in its wiring, beside those that its indices take."""
        return wiring_cost(self.local_machine().config)

    def weight_image(self) -> tuple[str, Array]:
        """A caption, and the weights among the first units."""
        machine = self.local_machine()
        config = machine.config
        shown = np.arange(min(config.size, IMAGE_SIDE))
        rows = [machine.weights().rows(config, part)[:, shown] for part in np.array_split(shown, 16)]
        which = f", for the first {len(shown):,} of {config.size:,} units" * (len(shown) < config.size)
        caption = f"Log weights in nats, from the row's unit to the column's{which}"
        return caption, np.concatenate(rows) * config.nats_per_code

    def _trained_machine(self) -> AnySweepMachine:
        """As in scikit-learn, a fitted attribute does not exist before the first fit."""
        if not hasattr(self, "machine_"):
            raise NotTrainedError(f"this {type(self).__name__} has learned nothing yet: call fit first")
        return self.local_machine()


def _column(column: LevelColumn) -> str:
    words = f"unit numbers 0 to {column.levels - 1}" if holds_unit_numbers(column) else column
    return f"{column.name}: {words}"


def _storage(config: SweepConfig) -> str:
    if isinstance(config, PrunedConfig):
        return f"{config.synapses:,} ({config.density:.1%} of all), in compressed rows"
    assert isinstance(config, BcpnnConfig)
    kind = f"{config.slots} slots toward each hypercolumn" if config.sparse else "dense"
    return f"{config.synapses:,}, {kind}"


def _learned(config: SweepConfig, status: dict[str, float], generalises: bool) -> str:
    parts = [f"{status['patterns']:,} patterns"] if "patterns" in status else []
    if isinstance(config, BcpnnConfig) and parts:
        if config.forgetting:
            parts.append(f"each new one takes {config.forgetting:.4g} from every trace")
        if not generalises:
            parts.append(f"it holds about {config.estimated_capacity:,.0f} random ones")
    if "recalled" in status:
        parts.append(f"{status['recalled']:.0%} of a sample come back from partial cues")
    return "; ".join(parts) + ": OVERLOADED" * bool(status.get("overloaded"))
