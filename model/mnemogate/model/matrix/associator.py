"""The linear associator."""

from __future__ import annotations

import dataclasses
import warnings
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from ..arguments import FormatSpecs, Rows
from ..errors import InputError, SaturationWarning, check_choice, check_integer
from ..inputs import Cells, Scaling
from ..least_squares import condensed
from ..machine import Array, Machine
from ..memory import Score, Usage, thumbnail
from ..parameters import selects_float
from ..ranges import encode_checked, magnitude, range_of, weight_usage
from ..scaled import ScaledEncoding, ScaledRegressor, bounded, check_examples, numbered
from ..tasks import Examples
from . import rules
from .config import MAX_BITS, TERNARY, MatrixConfig, check_sizes
from .formats import with_formats
from .machine import FloatMatrixMachine, MatrixMachine, machine_for
from .patterns import check_ternary, recall_scores

if TYPE_CHECKING:
    from pandas import DataFrame

RULES = ("auto", "hebb", "pseudo_hebb", "pseudoinverse")
_MAX_KEPT_BYTES = 1 << 23  # they must fit a model file's header


@dataclass(frozen=True, kw_only=True)
class AssociatorEncoding(ScaledEncoding):
    rule: str
    ternary: bool  #: keys are -1, 0 or +1, so the core needs no multiplier
    #: What a host rule needs to go on, as little-endian doubles; None if that is too large to keep.
    pairs: bytes | None = b""


class LinearAssociator(ScaledRegressor[AssociatorEncoding, MatrixConfig, MatrixMachine]):
    """Maps keys to targets by one matrix: `y = W x`, or its sign. Without targets, each key is its own.

    Parameters
    ----------
    inputs, outputs : int, optional
        The lengths of a key and of a target, for a memory that starts empty. It expects values from
        -1 to +1.
    rule : {"auto", "hebb", "pseudo_hebb", "pseudoinverse"}
        Hebb's rule runs on the core, and is exact for orthonormal keys. Pseudo-Hebb takes one pair at a
        time, is exact for independent keys, and skips the others. The pseudoinverse gives least squares.
        "auto" is Hebb's rule for a memory that starts empty, and otherwise the pseudoinverse.
    activation : {"linear", "sign"}
        The sign of a zero sum is 0.
    standardize : bool or "auto"
        Centre and scale the columns on the host, which gives the map an intercept. "auto" does so only for
        tables, and only if they hold values other than -1, 0 and +1.
    bits : int or None
        The width of weights and inputs; None for float arithmetic.
    formats : dict, optional
        The formats of `weight`, `input`, `output` and, for Hebb's rule, `target`.
    random_state : int, optional
        Unused: nothing here is random.
    """

    encoding_type = AssociatorEncoding
    machine_types = (MatrixMachine, FloatMatrixMachine)
    default_bits = 16

    def __init__(
        self,
        inputs: int | None = None,
        outputs: int | None = None,
        *,
        rule: str = "auto",
        activation: str = "linear",
        standardize: bool | str = "auto",
        bits: int | None = default_bits,
        formats: FormatSpecs = None,
        random_state: int | None = 0,
    ) -> None:
        self.inputs = inputs
        self.outputs = outputs
        self.rule = rule
        self.activation = activation
        self.standardize = standardize
        self.bits = bits
        self.formats = formats
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = False
        return tags

    @property
    def generalises(self) -> bool:
        inputs, targets = self.signals()
        return not inputs.named or inputs.names != targets.names

    @property
    def weights_(self) -> Array:
        """W, a row for each output, in the data's units."""
        scales = self.encoding_.targets.scales[:, None] / self.encoding_.inputs.scales
        return self.local_machine().weight_values * scales

    def fit(self, X: Rows, y: Rows | None = None) -> Self:
        """Start afresh and store these pairs. Without `y`, each key is its own target."""
        return super().fit(X, X if y is None else y)

    def partial_fit(self, X: Rows, y: Rows | None = None) -> Self:
        """Add these pairs, in order, to what is stored. Without `y`, each key is its own target."""
        takes_sizes_from_data = not hasattr(self, "machine_") and self.inputs is None
        return self.fit(X, y) if takes_sizes_from_data else super().partial_fit(X, X if y is None else y)

    def store(self, keys: ArrayLike, targets: Any = None) -> Self:
        """`partial_fit`, for one pair or many."""
        if np.ndim(keys) == 1:
            return self.partial_fit([keys], None if targets is None else [targets])
        return self.partial_fit(keys, targets)

    def recall(self, keys: ArrayLike) -> Array:
        """`predict`, for one key or many."""
        return self.predict_one(keys) if np.ndim(keys) == 1 else self.predict(keys)

    def crosstalk(self, X: Rows, y: Rows | None = None) -> Array:
        """What the other pairs add to each pair's target: `W x / g - d`, before any sign.

        The gain g is `x . x` for Hebb's rule, else 1. A sign recalls a target of -1 or +1 while its
        crosstalk is under 1 in size.
        """
        encoding = self.current().encoding_
        keys = encoding.inputs.apply(bounded(encoding.inputs.read(X)))
        targets = bounded(encoding.targets.read(self._as_columns(X if y is None else y)[0], "y"))
        gains = np.sum(keys**2, axis=1, keepdims=True) if encoding.rule == "hebb" else np.ones(1)
        sums = keys @ self.local_machine().weight_values.T
        return encoding.targets.undo(sums / np.where(gains > 0, gains, 1)) - targets

    def clear(self) -> Self:
        """Forget every pair."""
        super().clear()
        self.encoding_ = dataclasses.replace(self.encoding_, pairs=b"")
        return self

    def quantize(self, bits: int | None = None, formats: FormatSpecs = None) -> Self:
        """The weights fill their format, with no room left to learn in."""
        twin = self._untrained_twin(bits=self.default_bits if bits is None else bits, formats=formats)
        encoding, weights = self.current().encoding_, self.local_machine().weight_values
        return twin._adopt(encoding, twin._machine(encoding, weights, room_to_learn=False))

    def float_parameters(self) -> dict[str, object]:
        """Parameters that train the same rule in float."""
        return super().float_parameters() | {"rule": self.current().encoding_.rule}

    def _without_targets(self, table: DataFrame) -> tuple[DataFrame, DataFrame]:
        return table, table

    def _fit(self, examples: Examples) -> tuple[AssociatorEncoding, MatrixMachine]:
        check_examples(examples, self.inputs, self.outputs)
        check_sizes(examples.inputs.width, examples.targets.width)
        self._check_targets(examples.targets.values)
        inputs, outputs = self._scalings(examples)
        keys, targets = inputs.apply(examples.inputs.values), outputs.apply(examples.targets.values)
        rule = "pseudoinverse" if check_choice("rule", self.rule, RULES) == "auto" else self.rule
        ternary = self.activation == "sign" and _is_ternary(keys)
        encoding = AssociatorEncoding(
            inputs=inputs, targets=outputs, flat=examples.flat, seen={}, rule=rule, ternary=ternary
        )
        return self._solved(encoding, keys, targets)

    def _start(self, first: Examples) -> tuple[AssociatorEncoding, Machine[MatrixConfig]]:
        if self.inputs is not None:
            return self._empty()
        twin = self._untrained_twin()._adopt(*self._fit(first)).clear()
        return twin.encoding_, twin.machine_

    def _learn(self, inputs: Cells, targets: Array) -> None:
        encoding = self.encoding_
        keys, targets = encoding.inputs.apply(bounded(inputs)), encoding.targets.apply(targets)
        self._check_targets(targets)
        if encoding.rule == "hebb":
            self._hebb(keys, targets)
        else:
            self._adopt(*self._solved(encoding, keys, targets))

    def _check_targets(self, targets: Array) -> None:
        if self.activation == "sign":
            check_ternary(targets, 'targets for activation="sign"', allow_zero=False)

    def _hebb(self, keys: Array, targets: Array) -> None:
        """Hebb's rule, on the machine."""
        config = self.machine_.config
        if not config.learns:
            raise InputError("quantize made these weights too coarse for Hebb's rule to add to them")
        if config.weight and 0 < np.abs(keys).max() * np.abs(targets).max() < config.weight.step / 2:
            message = f"these pairs are too small to change any weight of {config.weight}; use more bits"
            warnings.warn(message, SaturationWarning, stacklevel=3)
        (saturated,) = self.machine_.learn(
            self._encode(keys), encode_checked(targets, config.target, "targets")
        )
        if saturated.any():
            message = f"{np.count_nonzero(saturated)} pairs overflowed weights of {config.weight}"
            warnings.warn(f"{message}; use more bits", SaturationWarning, stacklevel=3)

    def _scalings(self, examples: Examples) -> tuple[Scaling, Scaling]:
        standardize = check_choice("standardize", self.standardize, ("auto", True, False))
        if standardize == "auto":
            standardize = examples.from_table and not (
                _is_ternary(examples.inputs.values) and _is_ternary(examples.targets.values)
            )

        inputs = Scaling.centred if standardize else Scaling.of
        targets = Scaling.centred if standardize and self.activation != "sign" else Scaling.of
        return inputs(examples.inputs), targets(examples.targets)

    def _solved(
        self, encoding: AssociatorEncoding, keys: Array, targets: Array
    ) -> tuple[AssociatorEncoding, MatrixMachine]:
        """The encoding and machine after learning these scaled pairs on the host."""
        if encoding.pairs is None:
            raise InputError(
                "this memory is too large to keep what its rule needs to go on; call fit with all pairs"
            )
        earlier = np.frombuffer(encoding.pairs, "<f8").reshape(-1, keys.shape[1] + targets.shape[1])
        old_keys, old_targets = np.hsplit(earlier, [keys.shape[1]])
        weights, pairs = _solve(encoding.rule, old_keys, old_targets, keys, targets)
        seen = {"input": range_of(keys), "target": range_of(targets), "output": range_of(keys @ weights.T)}
        for name, before in encoding.seen.items():
            seen[name] = Usage(min(before.low, seen[name].low), max(before.high, seen[name].high))
        kept = pairs.astype("<f8").tobytes() if pairs.nbytes <= _MAX_KEPT_BYTES else None
        ternary = encoding.ternary and _is_ternary(keys)
        encoding = dataclasses.replace(encoding, seen=seen, pairs=kept, ternary=ternary)
        return encoding, self._machine(encoding, weights, room_to_learn=encoding.rule == "hebb")

    def _machine(self, encoding: AssociatorEncoding, weights: Array, *, room_to_learn: bool) -> MatrixMachine:
        activation = check_choice("activation", self.activation, ("linear", "sign"))
        config = MatrixConfig(weights.shape[1], weights.shape[0], activation, learns=encoding.rule == "hebb")
        if selects_float(self.bits, self.formats):
            return machine_for(config, weights)
        bits = check_integer("bits", self.bits, 2, MAX_BITS)
        largest = {name: magnitude(usage) for name, usage in encoding.seen.items()}
        config = with_formats(config, weights, largest, bits, self.formats, encoding.ternary, room_to_learn)
        return machine_for(config, weights)

    def _empty(self) -> tuple[AssociatorEncoding, Machine[MatrixConfig]]:
        if self.inputs is None:
            return super()._empty()
        inputs, outputs = self.inputs, self.inputs if self.outputs is None else self.outputs
        check_sizes(inputs, outputs)
        rule = "hebb" if check_choice("rule", self.rule, RULES) == "auto" else self.rule
        seen = {"input": Usage(-1, 1), "target": Usage(-1, 1), "output": Usage(-inputs, inputs)}
        keys, targets = Scaling.of(numbered("x", inputs)), Scaling.of(numbered("y", outputs))
        encoding = AssociatorEncoding(
            inputs=keys, targets=targets, flat=False, seen=seen, rule=rule, ternary=self.activation == "sign"
        )
        return encoding, self._machine(encoding, np.zeros((outputs, inputs)), room_to_learn=True)

    def _encode(self, keys: Array) -> Array:
        format = self.machine_.config.input
        if format == TERNARY and self.encoding_.ternary:
            check_ternary(keys, 'keys (unless formats={"input": 16})', allow_zero=True)
            return keys.astype(np.int64)
        return encode_checked(keys, format, "inputs")

    def _recall(self, inputs: Array) -> Array:
        (outputs,) = self.machine_.recall(self._encode(inputs))
        format = self.machine_.config.output
        return format.decode(outputs) if format else outputs

    def check_consistent(self) -> None:
        super().check_consistent()
        config, encoding = self.machine_.config, self.encoding_
        check_choice("rule", encoding.rule, RULES[1:])
        if config.feeds_back or len(encoding.pairs or b"") % (8 * (config.inputs + config.outputs)):
            raise InputError("damaged: its encoding does not fit its machine")

    def scores(self, answers: Array, targets: Array) -> list[Score]:
        """Errors or, with a sign, the share of the bits that are right."""
        if self.activation != "sign":
            return super().scores(answers, targets)
        return recall_scores(np.sign(answers) == targets)

    def profile(self) -> dict[str, Usage]:
        """How each quantity has used its format."""
        machine = self.local_machine()
        weights = weight_usage(machine.weight_values, machine.config.weight)
        return {name: (self.current().encoding_.seen | {"weight": weights})[name] for name in machine.formats}

    def describe(self) -> dict[str, str]:
        """The sizes, the scaling and the rule."""
        rule = self.current().encoding_.rule
        return super().describe() | {"rule": rule, "activation": self.config_.activation}

    def weight_image(self) -> tuple[str, Array]:
        """The weights, for a picture."""
        return "Weights, a row for each output", thumbnail(self.local_machine().weight_values)


def _solve(
    rule: str, old_keys: Array, old_targets: Array, keys: Array, targets: Array
) -> tuple[Array, Array]:
    """The weights, and the pairs that stand in for all examples so far."""
    if rule == "hebb":
        return targets.T @ keys, np.zeros(0)
    if rule == "pseudo_hebb":
        pairs = rules.pseudo_hebb_pairs(old_keys, old_targets, keys, targets)
        return rules.pseudo_hebb(*pairs), np.hstack(pairs)
    keys, targets = condensed(keys, targets)
    pairs = condensed(np.vstack([old_keys, keys]), np.vstack([old_targets, targets]))
    return rules.pseudoinverse(*pairs), np.hstack(pairs)


def _is_ternary(values: Array) -> bool:
    return bool(np.all(values == np.sign(values)))
