"""The RBF network as a scikit-learn regressor."""

import dataclasses
import warnings
from dataclasses import dataclass
from typing import Any, NoReturn, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from ..arguments import FormatSpecs
from ..errors import InputError, SaturationWarning, check_choice, check_integer, check_number
from ..inputs import Cells, Scaling
from ..machine import Array
from ..memory import NotTrainedError, Usage, thumbnail
from ..parameters import selects_float
from ..ranges import encode_checked, range_of
from ..scaled import ScaledEncoding, ScaledRegressor, check_examples, numbered
from ..tasks import Examples
from . import training
from .config import MAX_BITS, MAX_NEURONS, RbfConfig
from .machine import FloatRbfMachine, RbfMachine, machine_for
from .quantizing import AUTO_WIDTHS, Demands, default_formats, quantized

METHODS = ("incremental", "exact", "gradient")
_SAMPLE_ROWS = 2048  # centres are chosen on at most this many rows; the weights are fitted to all
_AUTO_NEURONS = 128


@dataclass(frozen=True, kw_only=True)
class RbfEncoding(ScaledEncoding):
    spread: float = 1.0  #: as the parameter takes it
    standardized: bool = False
    steps: int = 0
    growth: tuple[float, ...] = ()  #: the mean squared error with no neurons, one, and so on
    error: float = 0.0  #: the mean squared error in training, in this machine's arithmetic


class Rbf(ScaledRegressor[RbfEncoding, RbfConfig, RbfMachine]):
    """A layer of Gaussians and a linear layer, trained on the host as MATLAB's `newrb` and `newrbe` do.

    Parameters
    ----------
    goal : float
        Stop adding neurons at this mean squared error.
    spread : float or "auto"
        The distance at which a Gaussian falls to a half. "auto" chooses it on held-out rows.
    max_neurons : int or "auto"
        "auto" allows as many as a goal needs; with no goal it chooses up to 128 on held-out rows.
    method : {"incremental", "exact", "gradient"}
        Add the most useful input as a centre, one at a time; make every input a centre; or start
        incrementally and then move centres and spreads down the error's gradient.
    steps : int or "auto"
        The most steps of gradient training. "auto" chooses up to 256 on held-out rows.
    standardize : bool or "auto"
        Give every input column the same range before measuring distances; `spread` is then in half ranges.
        "auto" does so if `spread` is "auto".
    inputs, outputs : int, optional
        Sizes for an empty core of `max_neurons` neurons, to be loaded later.
    bits : int, "auto" or None
        The width of basis values and weights. "auto" takes the least from 16 up that stays close to float.
        None is float arithmetic.
    formats : dict, optional
        The formats of `input`, `gain`, `basis`, `weight` and `output`.
    tolerance : float or None
        A fixed-point network is refused if it misses a goal that float met, or else if its RMS distance
        from float is over this share of the targets' size. None accepts any.
    random_state : int, optional
        Chooses the held-out rows, and the rows that may become centres when there are over 2,048.
    """

    encoding_type = RbfEncoding
    machine_types = (RbfMachine, FloatRbfMachine)

    def __init__(
        self,
        goal: float = 0.0,
        spread: float | str = "auto",
        max_neurons: int | str = "auto",
        *,
        method: str = "incremental",
        steps: int | str = "auto",
        standardize: bool | str = "auto",
        inputs: int | None = None,
        outputs: int | None = None,
        bits: int | str | None = "auto",
        formats: FormatSpecs = None,
        tolerance: float | None = 0.02,
        random_state: int | None = 0,
    ) -> None:
        self.goal = goal
        self.spread = spread
        self.max_neurons = max_neurons
        self.method = method
        self.steps = steps
        self.standardize = standardize
        self.inputs = inputs
        self.outputs = outputs
        self.bits = bits
        self.formats = formats
        self.tolerance = tolerance
        self.random_state = random_state

    @property
    def centres_(self) -> Array:
        """A row for each neuron, in the inputs' units."""
        return self.encoding_.inputs.undo(self.local_machine().values()[0][:-1])

    @property
    def spreads_(self) -> Array:
        """Each neuron's, in the units of `spread`."""
        unit = 1 if self.encoding_.standardized else self.encoding_.inputs.scales[0]
        return unit / np.sqrt(self.local_machine().values()[1][:-1])

    @property
    def weights_(self) -> Array:
        """A row for each output and a column for each neuron, in the targets' units."""
        return (self.local_machine().values()[2][:-1] * self.encoding_.targets.scales).T

    @property
    def bias_(self) -> Array:
        """Each output's constant term."""
        return self.encoding_.targets.undo(self.local_machine().values()[2][-1])

    @property
    def errors_(self) -> Array:
        """The float mean squared error with no neurons, one, and so on, as they were added."""
        return np.array(self.encoding_.growth)

    @property
    def partial_fit(self) -> NoReturn:  # type: ignore[override]
        """Absent, which is how scikit-learn learns that this memory needs all its examples at once."""
        raise AttributeError("an Rbf learns all its examples at once: call fit")

    def quantize(self, bits: int | None = None, formats: FormatSpecs = None) -> Self:
        """A fixed-point twin that is shown to stay close to this network."""
        twin = self._untrained_twin(bits="auto" if bits is None else bits, formats=formats)
        return twin._adopt(*twin._in_arithmetic(self.current().encoding_, self.local_machine()))

    def smaller(self) -> list[dict[str, object]]:
        """A third fewer neurons."""
        neurons = self.config_.neurons
        return (
            [{"max_neurons": neurons * 2 // 3, "goal": 0.0}] if neurons > 1 and self.method != "exact" else []
        )

    def float_parameters(self) -> dict[str, object]:
        """Parameters that train the same network in float, with no search."""
        encoding = self.current().encoding_
        return super().float_parameters() | {
            "spread": encoding.spread,
            "standardize": encoding.standardized,
            "steps": encoding.steps or self.steps,
            "max_neurons": max(self.config_.neurons, 1),
        }

    def _fit(self, examples: Examples) -> tuple[RbfEncoding, RbfMachine]:
        self._check_parameters(examples)
        standardized = self._standardizes
        input_scaling = _input_scaling(examples.inputs, standardized)
        target_scaling = Scaling.centred(examples.targets)
        inputs, targets = (
            input_scaling.apply(examples.inputs.values),
            target_scaling.apply(examples.targets.values),
        )
        shuffled = check_random_state(self.random_state).permutation(len(inputs))[:_SAMPLE_ROWS]
        sample = np.sort(shuffled)

        unit = 1 if standardized else input_scaling.scales[0]
        spread, most = self._sizes(inputs[shuffled], targets[shuffled], unit)
        gain = (spread / unit) ** -2
        centres, growth = self._grow(inputs[sample], targets[sample], target_scaling, gain, most)
        stage = self._descend(inputs[shuffled], targets[shuffled], centres, gain)
        network = _network(inputs, targets, stage)
        outputs = network.recall(inputs)[0]
        error = float(np.mean(((outputs - targets) * target_scaling.scales) ** 2))
        if self.goal and error > self.goal:
            message = (
                f"{network.config.neurons} neurons reach a mean squared error of {error:.3g}, not the goal"
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=4)
        seen = {"input": range_of(inputs), "output": range_of(outputs)}
        encoding = RbfEncoding(
            inputs=input_scaling,
            targets=target_scaling,
            flat=examples.flat,
            seen=seen,
            spread=spread,
            standardized=standardized,
            steps=stage.steps,
            growth=growth,
            error=error,
        )
        return self._in_arithmetic(encoding, network, inputs[sample], targets[sample])

    def _check_parameters(self, examples: Examples) -> None:
        check_number("goal", self.goal, 0)
        check_choice("method", self.method, METHODS)
        if self.steps != "auto":
            check_integer("steps", self.steps, 1, 100_000)
        check_choice("standardize", self.standardize, ("auto", True, False))
        if self.spread != "auto":
            check_number("spread", self.spread, 1e-100, 1e100)
        if self.max_neurons != "auto":
            check_integer("max_neurons", self.max_neurons, 1, MAX_NEURONS)
        if self.bits not in ("auto", None):
            check_integer("bits", self.bits, 2, MAX_BITS)
        if self.tolerance is not None:
            check_number("tolerance", self.tolerance, 0)
        if self.method == "exact" and len(examples.inputs) > MAX_NEURONS:
            raise InputError(f'method="exact" makes a neuron of every row, and takes at most {MAX_NEURONS:,}')
        check_examples(examples, self.inputs, self.outputs)
        RbfConfig(examples.inputs.width, examples.targets.width, 0)

    def _sizes(self, inputs: Array, targets: Array, unit: float) -> tuple[float, int]:
        """The spread, and the most neurons."""
        by_search = self.max_neurons == "auto" and not self.goal and self.method != "exact"
        most = min(MAX_NEURONS if self.max_neurons == "auto" else int(self.max_neurons), len(inputs))
        if self.spread != "auto" and not by_search:
            return float(self.spread), most
        spreads = None if self.spread == "auto" else [float(self.spread) / unit]
        found = training.search(inputs, targets, spreads, min(most, _AUTO_NEURONS))
        spread = found.spread * unit if spreads is None else float(self.spread)
        if not by_search:
            return spread, most
        # All the rows may lead to other centres than the search's, which need a few more to do as well.
        room, ones = min(2 * found.neurons, most, _AUTO_NEURONS), np.ones(targets.shape[1])
        needed, _ = training.grow(inputs, targets, None, ones, found.spread**-2, found.error, room)
        return spread, max(found.neurons, len(needed))

    def _grow(
        self, inputs: Array, targets: Array, scaling: Scaling, gain: float, most: int
    ) -> tuple[Array, tuple[float, ...]]:
        """The centres, and the error as each was added."""
        if self.method == "exact":
            return inputs, ()
        # MATLAB matches centres to the raw targets. An offset that dwarfs their variation would blind that.
        offsets = scaling.offsets / scaling.scales
        selecting = None if self._standardizes else targets + np.where(np.abs(offsets) <= 1, offsets, 0)
        chosen, growth = training.grow(inputs, targets, selecting, scaling.scales, gain, self.goal, most)
        return inputs[chosen], tuple(growth)

    def _descend(self, inputs: Array, targets: Array, centres: Array, gain: float) -> training.Stage:
        gains = np.full(len(centres), gain)
        if self.method != "gradient" or not len(centres):
            return training.Stage(0, centres, gains, 0.0)
        steps = (
            training.best_steps(inputs, targets, centres, gains) if self.steps == "auto" else int(self.steps)
        )
        *_, last = training.descend(inputs, targets, centres, gains, steps)
        return last

    @property
    def _standardizes(self) -> bool:
        return self.spread == "auto" if self.standardize == "auto" else bool(self.standardize)

    def _in_arithmetic(
        self,
        encoding: RbfEncoding,
        network: RbfMachine,
        inputs: Array | None = None,
        targets: Array | None = None,
    ) -> tuple[RbfEncoding, RbfMachine]:
        if selects_float(self.bits, self.formats):
            return encoding, network
        demands = Demands(encoding.targets.scales, encoding.error, self.goal, self.tolerance, inputs, targets)
        chosen = quantized(network, self.bits, self.formats, demands)
        return dataclasses.replace(encoding, error=chosen.error), chosen.machine

    def _empty(self) -> tuple[RbfEncoding, RbfMachine]:
        if self.inputs is None or self.max_neurons == "auto":
            raise NotTrainedError("an empty Rbf needs inputs and max_neurons; or call fit first")
        neurons: Any = self.max_neurons
        config = RbfConfig(self.inputs, 1 if self.outputs is None else self.outputs, neurons)
        if self.bits is not None:
            bits = AUTO_WIDTHS[0] if self.bits == "auto" else check_integer("bits", self.bits, 2, MAX_BITS)
            config = dataclasses.replace(
                config, **default_formats(np.array(63), np.array(15), bits, self.formats)
            )
        inputs, targets = Scaling.of(numbered("x", config.inputs)), Scaling.of(numbered("y", config.outputs))
        seen = dict.fromkeys(("input", "output"), Usage(0, 0))
        encoding = RbfEncoding(inputs=inputs, targets=targets, flat=config.outputs == 1, seen=seen)
        return encoding, (RbfMachine if config.formats else FloatRbfMachine)(config)

    def _recall(self, inputs: Array) -> Array:
        config = self.machine_.config
        (outputs,) = self.machine_.recall(encode_checked(inputs, config.input, "inputs"))
        if config.output is None:
            return outputs
        if outputs.min() == config.output.low or outputs.max() == config.output.high:
            warnings.warn(f"some outputs reached the end of {config.output}", SaturationWarning, stacklevel=3)
        return config.output.decode(outputs)

    def profile(self) -> dict[str, Usage]:
        """How each quantity has used its format."""
        _, gains, weights = self.local_machine().values()
        usage = self.current().encoding_.seen | {
            "gain": range_of(gains),
            "basis": Usage(0, 1),
            "weight": range_of(weights),
        }
        return {name: usage[name] for name in self.config_.formats}

    def describe(self) -> dict[str, str]:
        """The sizes, the scaling and the training."""
        described, encoding = super().describe(), self.current().encoding_
        return described | {
            "neurons": f"{self.config_.neurons:,}, by {self.method} training",
            "spread": f"{encoding.spread:.4g}" + " half ranges" * encoding.standardized,
            "mean squared error in training": f"{encoding.error:.4g}",
        }

    def weight_image(self) -> tuple[str, Array]:
        """The centres, for a picture."""
        return "Centres, scaled: a row for each input", thumbnail(self.local_machine().values()[0].T)


def _input_scaling(inputs: Cells, standardized: bool) -> Scaling:
    """Inputs fill -1 to +1: each column by itself, or all by one factor, which keeps their shape."""
    low, high = inputs.values.min(axis=0), inputs.values.max(axis=0)
    reach = (high - low) / 2
    return Scaling.of(inputs, low + reach, reach if standardized else reach.max())


def _network(inputs: Array, targets: Array, stage: training.Stage) -> RbfMachine:
    weights = training.solve(inputs, targets, stage.centres, stage.gains, stage.penalty)
    config = RbfConfig(inputs.shape[1], targets.shape[1], len(stage.centres))
    return machine_for(config, np.pad(stage.centres, ((0, 1), (0, 0))), np.append(stage.gains, 0), weights)
