"""Recall-only machines that hold any set of synapses, in compressed rows. An absent synapse weighs 0.

There is a *plane* for each target hypercolumn. Its *entries* are (unit, weight) pairs in order of source
unit, and `ends` says where each source's entries stop. A plane's state words are its biases, then its
entries (the weight in the low bits), then its ends unless it has no entries.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...errors import InputError, check_integer
from ...machine import Array, Arrays
from ...memory import Usage
from ...numbers import Format
from ...state import Located, Scattered, Stored
from ..config import OCTAVE, SweepConfig
from ..recall.machine import SweepMachine
from ..recall.weights import Weights
from .pruning import Synapses, possible_synapses

MAX_KEPT = 1 << 24
MAX_GROUPS = 1 << 26
BIASES, ENTRIES, ENDS = range(3)
_SECTION_OF = {"biases": BIASES, "values": ENTRIES, "targets": ENTRIES, "ends": ENDS}
_BIAS_OCTAVE_BITS = 5
_MOST_NATS = 700  # e to this power is still a float


@dataclass(frozen=True, kw_only=True)
class PrunedConfig(SweepConfig):
    """`counts` is how many synapses lead into each hypercolumn."""

    counts: tuple[int, ...]

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.counts) != self.hypercolumns:
            raise InputError("a pruned network needs a synapse count for each hypercolumn")
        for count in self.counts:
            check_integer("the synapses of a hypercolumn", count, 0, MAX_KEPT)
        check_integer("the synapses of a pruned network", self.synapses, 0, MAX_KEPT)
        check_integer("units times hypercolumns", self.size * self.hypercolumns, 0, MAX_GROUPS)

    @property
    def synapses(self) -> int:
        return sum(self.counts)

    @property
    def density(self) -> float:
        return self.synapses / possible_synapses(self)

    @cached_property
    def first_entries(self) -> Array:
        return np.cumsum([0, *self.counts])

    @cached_property
    def sections(self) -> Array:
        """The first address of each plane's biases, entries and ends in turn, then the number of words."""
        sizes = [
            (units, count, count and self.size) for units, count in zip(self.units, self.counts, strict=True)
        ]
        return np.cumsum([0, *np.ravel(sizes)])

    @property
    def end_bits(self) -> int:
        return max(1, max(self.counts).bit_length())

    @property
    def bias(self) -> Format:
        """log P plus a constant that recall cancels."""
        assert self.weight is not None
        return Format(_BIAS_OCTAVE_BITS + self.weight.fraction, self.weight.fraction, signed=False)


class CompressedRows(SweepMachine[PrunedConfig]):
    """What the two arithmetics share."""

    config_type = PrunedConfig
    biases: Array
    values: Array
    targets: Array
    ends: Array

    def __init__(self, config: PrunedConfig) -> None:
        if (config.weight is None) != isinstance(self, FloatPrunedMachine):
            raise InputError("a fixed-point machine needs a weight format, and a float machine takes none")
        super().__init__(config)

    def declare_state(self) -> Sequence[Stored]:
        config, units, entries = self.config, (self.config.size,), (self.config.synapses,)
        weight, last_target, counts = config.weight, (1 << config.target_bits) - 1, np.array(config.counts)
        biases = Stored("biases", units, -_MOST_NATS, _MOST_NATS)
        values = Stored("values", entries, -_MOST_NATS, _MOST_NATS)
        if weight is not None:
            biases = Scattered.codes("biases", units, config.bias, dtype=np.int32, field="word")
            values = Scattered.codes("values", entries, weight, dtype=np.int16, field="word", shift=0)
        field, shift, planes = "word" if weight else None, weight.width if weight else 0, len(counts)
        return (
            biases,
            values,
            Scattered("targets", entries, 0, last_target, np.uint16, field, shift=shift),
            Scattered(
                "ends",
                (planes, config.size),
                0,
                counts.max(),
                np.int32,
                field,
                limits=counts[:, None],
                saturates=True,
            ),
        )

    def clear(self) -> None:
        raise InputError("this memory only recalls; call fit to start afresh")

    def learn(self, *fields: Array) -> Arrays:
        raise InputError("this memory only recalls; call fit with all the patterns")

    def synapses(self) -> Synapses:
        """By source and then target, with weights in nats."""
        sources, targets, values = self._entries()
        return Synapses(sources, targets, values * self.config.nats_per_code)

    def profile(self) -> dict[str, Usage]:
        if (weight := self.config.weight) is None:
            return {}
        low, high = weight.decode([self.values.min(initial=0), self.values.max(initial=0)])
        return {"weight": Usage(float(low), float(high), rounded_to_zero=int(np.sum(self.values == 0)))}

    def _entries(self) -> Arrays:
        """The entries that count, whatever was written.

        As in the core, a source has at most `widest` entries in a plane, the last for one unit wins, and
        those inside a hypercolumn or beyond its units are ignored.
        """
        config = self.config
        lengths = np.diff(self.ends, axis=1, prepend=0)
        planes, sources = np.nonzero(
            (lengths > 0) & (config.owners != np.arange(config.hypercolumns)[:, None])
        )
        firsts = config.first_entries[planes] + self.ends[planes, sources] - lengths[planes, sources]
        lengths = np.minimum(lengths[planes, sources], config.widest)
        entries = np.repeat(firsts - (np.cumsum(lengths) - lengths), lengths) + np.arange(lengths.sum())
        planes, sources = np.repeat(planes, lengths), np.repeat(sources, lengths)
        targets = config.offsets[planes] + self.targets[entries]
        valid = np.flatnonzero(targets < config.offsets[planes + 1])[::-1]
        kept = valid[np.unique(sources[valid] * config.size + targets[valid], return_index=True)[1]]
        return sources[kept], targets[kept], self.values[entries[kept]]

    def _derive_weights(self) -> Weights:
        config, (sources, targets, values) = self.config, self._entries()
        starts = np.searchsorted(sources, np.arange(config.size + 1))
        return Weights.sparse(self.biases, np.zeros(self.ends.T.shape), starts, targets, values)


class FloatPrunedMachine(CompressedRows):
    """Its weights and biases are in nats."""


class PrunedMachine(CompressedRows):
    """A written word loses the bits that its place does not have, and an end stops at its plane's count."""

    @property
    def state_words(self) -> int:
        return int(self.config.sections[-1])

    def locate(self, stored: Stored, addresses: Array) -> Located:
        config, kind = self.config, _SECTION_OF[stored.name]
        sections = np.searchsorted(config.sections, addresses, side="right") - 1
        words = np.flatnonzero(sections % 3 == kind)
        planes, within = sections[words] // 3, (addresses - config.sections[sections])[words]
        if kind == ENDS:
            return (words, 0), (planes, within)
        return (words, 0), ((config.offsets if kind == BIASES else config.first_entries)[planes] + within,)


def pruned_machine(like: SweepConfig, biases: Array, synapses: Synapses) -> CompressedRows:
    """A machine with the sizes and arithmetic of `like` for these biases and synapses, in nats."""
    planes = like.owners[synapses.targets]
    counts = tuple(np.bincount(planes, minlength=like.hypercolumns).tolist())
    config = PrunedConfig(units=like.units, step=like.step, weight=like.weight, counts=counts)
    machine = (FloatPrunedMachine if like.weight is None else PrunedMachine)(config)
    groups = planes * like.size + synapses.sources
    order = np.argsort(groups * like.size + synapses.targets)
    machine.targets[:] = (synapses.targets - like.offsets[planes])[order]
    machine.values[:] = to_codes(synapses.weights[order], config)
    machine.ends[:] = (
        np.bincount(groups, minlength=machine.ends.size).reshape(machine.ends.shape).cumsum(axis=1)
    )
    machine.biases[:] = biases if config.weight is None else bias_codes(biases, config.bias, config)
    return machine


def bias_codes(nats: Array, format: Format, config: SweepConfig) -> Array:
    """Recall cancels a constant, so the highest bias takes the highest code."""
    return np.maximum(format.high - np.rint((nats.max() - nats) / config.nats_per_code), 0)


def to_codes(nats: Array, config: SweepConfig) -> Array:
    """Weights as a machine holds them."""
    return nats if config.weight is None else config.weight.encode(nats / OCTAVE)
