"""From a trained network to a fixed-point one that is shown to be close to it, or to a refusal.

Wide Gaussians are nearly collinear, so their weights are huge and cancel. Rounding such weights, or the
centres under them, can ruin the sum. So the weights are also refitted to the rounded basis, under rising
penalties, and every candidate is tried on points that it was not fitted to.
"""

import dataclasses
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arguments import FormatSpecs
from ..errors import InputError, check_integer
from ..least_squares import condensed
from ..machine import Array
from ..numbers import Format, resolve_formats
from ..ranges import covering
from .config import MAX_BITS, RbfConfig
from .machine import FloatRbfMachine, RbfMachine, machine_for

AUTO_WIDTHS = range(16, MAX_BITS + 1, 2)
_DATA_BITS = 16  # only the basis and the weights need more when weights cancel
_LEAST_WEIGHT = 2**-6  # a format for smaller ones would resolve nothing that the output can show
_PROBES = 1024
#: "auto" takes the first width that is this close to float: as shares of the targets' size, for a rough
#: network and for an accurate one, and as a share of the network's own error.
_CLOSE, _CLOSEST, _CLOSE_TO_ERROR = 0.002, 0.0002, 0.1


@dataclass(frozen=True)
class Demands:
    """What the fixed-point network must reach. `scales` turn the machine's outputs into the data's units."""

    scales: Array
    error: float  #: the float network's mean squared error in training
    goal: float
    tolerance: float | None
    inputs: Array | None = None  #: some training rows, if they are at hand
    targets: Array | None = None


@dataclass(frozen=True)
class Candidate:
    machine: RbfMachine
    deviation: float  #: RMS, from the float network, as a share of the targets' size
    error: float  #: the mean squared error to expect in training


def default_formats(gains: Array, weights: Array, bits: int, specs: FormatSpecs) -> dict[str, Any]:
    narrow = min(bits, _DATA_BITS)

    def with_reach(width: int) -> Format:
        """Training values lie from -1 to +1. Narrow words give up the room around them."""
        return Format(width, width - (3 if width >= 12 else 2))

    return resolve_formats(
        specs,
        {
            "input": lambda width: with_reach(width or narrow),
            "gain": lambda width: covering(gains.max(), width or narrow),
            "basis": lambda width: Format(width or bits, (width or bits) - 2),
            "weight": lambda width: covering(max(np.abs(weights).max(), _LEAST_WEIGHT), width or bits),
            "output": lambda width: with_reach(width or narrow),
        },
    )


def quantized(trained: RbfMachine, bits: object, specs: FormatSpecs, demands: Demands) -> Candidate:
    """The network at `bits`, or for "auto" at the least width that is close to float."""
    trial = _Trial(trained, specs, demands)
    error = np.sqrt(demands.error / np.mean(demands.scales**2))
    close = max(_CLOSE_TO_ERROR * error, np.clip(error / 2, _CLOSEST, _CLOSE))
    if bits == "auto":
        best = _narrowest(trial, close, demands)
    else:
        best = trial.best(check_integer("bits", bits, 2, MAX_BITS), close)
    if reason := _shortfall(best, demands):
        where, cure = ("its widest", "fewer neurons") if bits == "auto" else (f"{bits} bits", "more bits")
        raise InputError(
            f"at {where}, the fixed-point network {reason}. Its weights reach "
            f"{np.abs(trial.weights).max():.2g} times the targets' size; use {cure} or a smaller spread"
        )
    return best


def _narrowest(trial: _Trial, close: float, demands: Demands) -> Candidate:
    """The first width that is close, or as good as the widest if `formats` holds that back too."""
    candidate = trial.best(AUTO_WIDTHS[0], close)
    if candidate.deviation <= close and not _shortfall(candidate, demands):
        return candidate
    wider = [width for width in AUTO_WIDTHS[1:] if trial.allows(width)]
    widest = trial.best(wider[-1], close) if wider else candidate
    enough = max(close, 1.1 * widest.deviation)
    for each in itertools.chain([candidate], (trial.best(width, close) for width in wider[:-1])):
        if each.deviation <= enough and (not _shortfall(each, demands) or _shortfall(widest, demands)):
            return each
    return widest


def _shortfall(candidate: Candidate, demands: Demands) -> str | None:
    if demands.tolerance is None:
        return None
    if demands.goal and demands.error <= demands.goal:
        missed = (
            f"would have a mean squared error of {candidate.error:.3g}, over the goal of {demands.goal:.3g}"
        )
        return missed if candidate.error > demands.goal else None
    missed = f"would be off by {candidate.deviation:.2%} of the targets' size, over the tolerance"
    return f"{missed} of {demands.tolerance:.2%}" if candidate.deviation > demands.tolerance else None


class _Trial:
    """The float network's answers at two sets of probes: one to fit to, and one to be judged on."""

    def __init__(self, trained: RbfMachine, specs: FormatSpecs, demands: Demands) -> None:
        self.centres, self.gains, self.weights = trained.values()
        self._config = RbfConfig(trained.config.inputs, trained.config.outputs, trained.config.neurons)
        self._float = machine_for(self._config, self.centres, self.gains, self.weights)
        self._specs, self._demands = specs, demands
        rng = np.random.default_rng(0)
        self._fitting, self._judging = self._probes(rng), self._probes(rng)
        self._wanted = self._float.recall(self._judging)[0]

    def _probes(self, rng: np.random.Generator) -> Array:
        """Points near the training rows, or without those, between the centres and all over the range."""
        count = max(_PROBES, 2 * len(self.centres))
        anchors = self._demands.inputs
        if anchors is None:
            a, b, c = self.centres[rng.integers(max(len(self.centres) - 1, 1), size=(3, count))]
            points = np.vstack([a + rng.random((count, 1)) * (b - c), rng.uniform(-1, 1, a.shape)])
        else:
            points = anchors[rng.permutation(max(count, len(anchors)))[:count] % len(anchors)]
        jitter = 0.01 * min(1, (self.gains.max() or 1) ** -0.5)
        points = np.clip(points + rng.normal(0, jitter, points.shape), -1, 1)
        if anchors is not None:
            return points
        # Where the network leaves the targets' range there was no data, and a core may saturate.
        sizes = np.abs(self._float.recall(points)[0]).max(axis=1)
        return points[sizes <= max(1.5, np.sort(sizes)[count // 8])]

    def allows(self, bits: int) -> bool:
        try:
            return bool(self._machine(self.weights, bits))
        except InputError:  # too wide for 64-bit arithmetic
            return False

    def best(self, bits: int, close: float) -> Candidate:
        """The first candidate that is this close, or else the closest."""
        tried: list[tuple[bool, float, int, Candidate]] = []
        for candidate in self._candidates(bits):
            tried.append(
                (bool(_shortfall(candidate, self._demands)), candidate.deviation, len(tried), candidate)
            )
            if tried[-1][:2] <= (False, close):
                break
        return min(tried)[-1]

    def _candidates(self, bits: int) -> Iterator[Candidate]:
        plain = self._machine(self.weights, bits)
        yield self._judged(plain)
        formats = plain.formats
        codes = formats["input"].encode(self._fitting)
        wanted = self._float.recall(formats["input"].decode(codes))[0]
        basis, wanted = condensed(formats["basis"].decode(plain.basis(codes)), wanted)
        unknowns = basis.shape[1]
        for penalty in formats["basis"].step * np.sqrt(len(codes)) * np.array([0.1, 1, 10]):
            rows = np.vstack([basis, penalty * np.eye(unknowns)])
            triangle, aim = condensed(rows, np.pad(wanted, ((0, unknowns), (0, 0))))
            machine = self._machine(np.linalg.solve(triangle, aim), bits)
            machine.weights[:] = _rounded_in_turn(triangle, aim, machine.formats["weight"])
            yield self._judged(machine)

    def _machine(self, weights: Array, bits: int) -> RbfMachine:
        formats = default_formats(self.gains, weights, bits, self._specs)
        return machine_for(dataclasses.replace(self._config, **formats), self.centres, self.gains, weights)

    def _judged(self, machine: RbfMachine) -> Candidate:
        demands = self._demands
        difference = _outputs(machine, self._judging) - self._wanted
        added = float(np.mean((difference * demands.scales) ** 2))
        if demands.inputs is None:
            added *= 2  # the probes only guess at where the data lies
        else:
            fixed, exact = (
                np.mean(((_outputs(each, demands.inputs) - demands.targets) * demands.scales) ** 2)
                for each in (machine, self._float)
            )
            added = max(added, float(fixed - exact))
        return Candidate(machine, float(np.sqrt(np.mean(difference**2, axis=0).max())), demands.error + added)


def _outputs(machine: RbfMachine, inputs: Array) -> Array:
    if isinstance(machine, FloatRbfMachine):
        return machine.recall(inputs)[0]
    return machine.formats["output"].decode(machine.recall(machine.formats["input"].encode(inputs))[0])


def _rounded_in_turn(triangle: Array, aim: Array, format: Format) -> Array:
    """Back substitution that rounds as it goes, so that each weight makes up for the rounding before it."""
    codes, aim = np.zeros(aim.shape), aim / format.step
    for row in reversed(range(len(aim))):
        nearest = np.rint((aim[row] - triangle[row] @ codes) / triangle[row, row])
        codes[row] = np.minimum(np.maximum(nearest, format.low), format.high)
    return codes.astype(np.int64)
