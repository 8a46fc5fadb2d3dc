"""The agent that users call."""

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..arguments import FormatSpecs, Row, Rows, Seed
from ..cmac.parameters import Bounds, as_bounds
from ..errors import InputError, check_integer, check_number
from ..inputs import Stage, Uniform
from ..machine import Array, Machine
from ..memory import Memory, NotTrainedError, Usage
from ..numbers import Format, resolve_formats
from ..parameters import draw_seed, is_auto, selects_float
from ..ranges import covering, weight_usage
from ..tilings import Grids
from .config import EPSILON_BITS, MAX_BITS, MAX_TRACE, START, STEP, TERMINAL, SarsaConfig
from .machine import FloatSarsaMachine, SarsaMachine
from .stepping import Stepper, stepper

DEFAULT_BITS = 16
_MOST_TILES, _MOST_ROWS = 8, 4096  # along an input and in a tiling, where the sizes are automatic
_LONGEST_HORIZON = 1000  # the steps whose rewards a value must hold, without a discount
_OPTIMISM = 0.5  # the automatic initial value, as a share of the largest that rewards can add up to
_UNEVENNESS = 4  # how far one tiling's weight may exceed its even share of a value


@dataclass(frozen=True)
class SarsaEncoding:
    inputs: Stage


class Sarsa(Memory[SarsaEncoding, SarsaConfig, SarsaMachine]):
    """An agent that learns which action pays, from rewards: Sarsa(λ), with a CMAC as its value store.

    Parameters
    ----------
    bounds : list of (low, high), or a Gymnasium Box
        The range of each part of an observation. Values beyond it count as the nearer end.
    actions : int, or a Gymnasium Discrete
        How many actions there are. They are numbered from 0.
    tilings : int
        The CMAC's offset grids. A core takes a power of two.
    levels : int, list of int or "auto"
        The steps that each input is quantised to. A tile is `tilings` levels wide.
    periodic : list of int
        The inputs that wrap round at their bounds, such as angles.
    rate : float
        The share of an error that the latest step's weights remove.
    discount : float
        What a reward is worth for each step that it lies ahead.
    trace_decay : float
        How much of an error passes to each earlier step: the λ of Sarsa(λ).
    trace : int
        How many of the latest steps learn from an error.
    epsilon : float
        The chance of a random action. `configure` changes it, on a core too.
    rule : {"sarsa", "q-learning"}
        Learn the value of the actions that are taken, or of the best ones.
    max_reward : float
        The largest size of a reward. It places the binary point, and larger rewards are refused.
    initial_value : float or "auto"
        What every action seems worth at first. "auto" is high, which makes the agent try everything.
    bits : int or None
        The width of a weight. None selects float arithmetic.
    formats : dict, optional
        The format of `weight`.
    random_state : int, optional
        Seeds the random actions and stochastic rounding.
    """

    encoding_type = SarsaEncoding
    machine_types = (SarsaMachine, FloatSarsaMachine)
    _stepping: tuple[Machine[SarsaConfig], Stepper] | None = None

    def __init__(
        self,
        bounds: Any = None,
        actions: Any = None,
        *,
        tilings: int = 8,
        levels: int | Sequence[int] | str = "auto",
        periodic: Sequence[int] = (),
        rate: float = 0.15,
        discount: float = 0.99,
        trace_decay: float = 0.875,
        trace: int = 16,
        epsilon: float = 0.0,
        rule: str = "sarsa",
        max_reward: float = 1.0,
        initial_value: float | str = "auto",
        bits: int | None = DEFAULT_BITS,
        formats: FormatSpecs = None,
        random_state: Seed = 0,
    ) -> None:
        self.bounds = bounds
        self.actions = actions
        self.tilings = tilings
        self.levels = levels
        self.periodic = periodic
        self.rate = rate
        self.discount = discount
        self.trace_decay = trace_decay
        self.trace = trace
        self.epsilon = epsilon
        self.rule = rule
        self.max_reward = max_reward
        self.initial_value = initial_value
        self.bits = bits
        self.formats = formats
        self.random_state = random_state

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in super().__getstate__().items() if name != "_stepping"}

    def start(self, observation: Row) -> int:
        """Begin an episode, and choose its first action."""
        return self._stepper()(observation, 0.0, START)

    def step(self, observation: Row, reward: float, terminal: bool = False) -> int:
        """Learn from what the last action led to, and choose the next.

        `terminal` says that the episode has truly ended. For one that is only cut short, leave it False.
        """
        stepping = self._stepping
        call = stepping[1] if stepping and stepping[0] is self.machine_ else self._stepper()
        return call(observation, reward, TERMINAL if terminal else STEP)

    def predict(self, X: Rows) -> Array:
        """The best action for each row of observations. Nothing is learned."""
        return self.current().machine_.recall(self.encode(X))[0]

    def predict_one(self, x: Row) -> int:
        """The best action for one observation. Nothing is learned."""
        return int(self.predict(self.current().encoding_.inputs.read_one(x).values)[0])

    def action_values(self, X: Rows) -> Array:
        """The discounted rewards to expect, with a row for each observation and a column for each action."""
        return self.local_machine().action_values(self.encode(X))

    def encode(self, X: Rows) -> Array:
        """The levels that the core takes for these observations."""
        inputs = self.current().encoding_.inputs
        return inputs.encode(inputs.read(X, "X", "Sarsa"))

    def configure(self, **settings: object) -> Self:
        """Change `epsilon`, or turn `learning` off and on."""
        if "epsilon" in settings:
            settings["epsilon"] = _epsilon_code(settings["epsilon"])
        return super().configure(**settings)

    def status(self) -> dict[str, float]:
        """The run-time settings and the counters."""
        status = super().status()
        return status | ({"epsilon": status["epsilon"] / 2**EPSILON_BITS} if "epsilon" in status else {})

    def quantize(self, bits: int | None = None, formats: FormatSpecs = None) -> Self:
        """A fixed-point twin, which can go on learning."""
        source = self.local_machine()
        twin = self._untrained_twin(bits=DEFAULT_BITS if bits is None else bits, formats=formats)
        weight = twin._weight_format(source.config)
        assert weight is not None
        state = source.state() | {"weights": weight.encode(self._weight_values())}
        machine = SarsaMachine.holding(
            dataclasses.replace(source.config, weight=weight), state, source.settings
        )
        return twin._adopt(self.current().encoding_, machine)

    def profile(self) -> dict[str, Usage]:
        """How the weights have used their format."""
        weight = self.config_.weight
        return {"weight": weight_usage(self._weight_values(), weight)} if weight else {}

    def describe(self) -> dict[str, str]:
        """The sizes, the rule and the scaling."""
        config, inputs = self.config_, self.current().encoding_.inputs
        return {
            "size": f"{config.actions} actions, {config.tiling.tilings} tilings, {config.weights:,} weights",
            "rule": f"{config.rule}, rate {config.rate:g}, discount {config.discount:g}, "
            f"trace of {config.trace} steps that decays by {config.trace_decay:g}",
        } | {f"input {column.name}": str(column) for column in inputs.columns}

    def weight_image(self) -> tuple[str, Array]:
        """The best value over the first two inputs, with any others in the middle of their range."""
        sizes = self.config_.tiling.levels
        shown = [np.linspace(0, size - 1, min(size, 128)).round() for size in sizes[:2]]
        grid = np.meshgrid(*shown, *([size // 2] for size in sizes[2:]))
        levels = np.column_stack([axis.ravel() for axis in grid]).astype(np.int64)
        values = self.local_machine().action_values(levels).max(axis=1).reshape(-1, len(shown[0]))
        return "The best action's value: first input across, second down", values

    def signals(self) -> tuple[Stage, Stage]:
        """The observation's columns, and the action."""
        actions = self.config_.actions
        return self.current().encoding_.inputs, Stage(
            (Uniform(name="action", low=0, high=actions - 1, count=actions),)
        )

    def saved_parameters(self) -> dict[str, object]:
        return super().saved_parameters() | {"bounds": self._bounds(), "actions": self._actions()}

    def check_consistent(self) -> None:
        if self.encoding_.inputs.levels != self.config_.tiling.levels:
            raise InputError("damaged: its inputs do not fit its tilings")

    def _empty(self) -> tuple[SarsaEncoding, SarsaMachine]:
        if self.bounds is None or self.actions is None:
            raise NotTrainedError("an agent needs the bounds of its observations and its number of actions")
        bounds = self._bounds()
        tiling = self._tiling(len(bounds))
        columns = (
            Uniform(name=f"x{d}", low=low, high=high, count=count, periodic=d in tiling.periodic)
            for d, ((low, high), count) in enumerate(zip(bounds, tiling.levels, strict=True))
        )
        trace = check_integer("trace", self.trace, 1, MAX_TRACE)
        rule = self.rate, self.discount, self.trace_decay, self.rule, self.max_reward
        config = SarsaConfig(tiling, self._actions(), trace, *rule)
        initial: Any = (
            _OPTIMISM * _largest_value(config) if is_auto(self.initial_value) else self.initial_value
        )
        config = dataclasses.replace(config, initial_value=initial, weight=self._weight_format(config))
        machine = (SarsaMachine if config.weight else FloatSarsaMachine)(config)
        machine.configure(epsilon=_epsilon_code(self.epsilon), noise=draw_seed(self.random_state))
        return SarsaEncoding(Stage(tuple(columns))), machine

    def _bounds(self) -> Bounds:
        is_box = hasattr(self.bounds, "low")
        given = np.column_stack([self.bounds.low, self.bounds.high]) if is_box else self.bounds
        try:
            sizes = np.abs(np.array(given, np.float64, ndmin=2)).max(axis=1)
        except TypeError, ValueError:
            sizes = np.zeros(0)  # `as_bounds` names the fault
        # Older spaces write "no limit" as the largest float32.
        if unbounded := np.flatnonzero(sizes > 1e30).tolist():
            raise InputError(
                f"inputs {', '.join(map(str, unbounded))} have infinite bounds, which tilings cannot cover; "
                "give bounds=[(low, high), ...] with the range that each input usually keeps to. "
                "Values beyond it count as the nearer end"
            )
        return as_bounds("bounds", given)

    def _actions(self) -> int:
        if getattr(self.actions, "start", 0):
            raise InputError("actions are numbered from 0; give their number, and add the space's start")
        return getattr(self.actions, "n", self.actions)

    def _tiling(self, inputs: int) -> Grids:
        tilings, periodic = check_integer("tilings", self.tilings, 1, 1024), tuple(self.periodic)
        if not is_auto(self.levels):
            levels: Any = self.levels if np.ndim(self.levels) else [self.levels] * inputs
            if len(levels) != inputs:
                raise InputError(f"levels has {len(levels)} counts for {inputs} inputs")
            return Grids(tuple(levels), tilings, periodic=periodic)
        tiles = int(np.clip(round(_MOST_ROWS ** (1 / inputs), 6) - 1, 2, _MOST_TILES))
        levels = tuple(tiles * tilings + (d not in periodic) for d in range(inputs))
        hash_size = _MOST_ROWS * tilings if (tiles + 1) ** inputs > _MOST_ROWS else None
        return Grids(levels, tilings, hash_size=hash_size, periodic=periodic)

    def _weight_format(self, config: SarsaConfig) -> Format | None:
        if selects_float(self.bits, self.formats):
            return None
        bits = check_integer("bits", self.bits, 4, MAX_BITS)
        largest = _largest_value(config) * min(_UNEVENNESS / config.tiling.tilings, 1.25)

        def weight(width: int | None) -> Format:
            # Rounding to nearest would drop the small steps at the far end of the trace.
            return dataclasses.replace(covering(largest, width or bits), rounding="stochastic")

        return resolve_formats(self.formats, {"weight": weight})["weight"]

    def _weight_values(self) -> Array:
        weights, format = self.local_machine().weights, self.config_.weight
        return format.decode(weights) if format else weights

    def _stepper(self) -> Stepper:
        machine = self._learner()
        if self._stepping is None or self._stepping[0] is not machine:
            self._stepping = machine, stepper(self.encoding_.inputs, machine)
        return self._stepping[1]


def _largest_value(config: SarsaConfig) -> float:
    return config.max_reward / max(1 - config.discount, 1 / _LONGEST_HORIZON)


def _epsilon_code(epsilon: object) -> int:
    return math.ceil(check_number("epsilon", epsilon, 0, 1) * 2**EPSILON_BITS - 1e-9)
