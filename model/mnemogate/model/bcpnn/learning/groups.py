"""Fixed-point synapses in groups, and their state words.

Addresses run over one *plane* for each target hypercolumn. A plane has N words for the groups that lead
to it, by source unit, and then `config.widest` words for its own units. Registers follow the last plane.
"""

from collections.abc import Sequence

import numpy as np

from ...errors import InputError
from ...machine import Array
from ...numbers import Format
from ...state import Located, Scattered, Stored
from ..config import BcpnnConfig
from ..recall.machine import SweepMachine
from ..recall.weights import Weights, without_own
from .slots import list_excess


def plane_words(config: BcpnnConfig) -> int:
    return config.size + config.widest


def as_weights(
    config: BcpnnConfig, owners: Array, biases: Array, groups: tuple[Array, Array, Array]
) -> Weights:
    """Rows of weight codes, targets and defaults, as recall reads them. Changes the codes and defaults."""
    codes, targets, defaults = groups
    if not config.sparse:
        return Weights.dense(biases, without_own(codes, owners, config.offsets))
    units, excess = list_excess(codes, targets, defaults, owners, config.offsets)
    defaults[np.arange(len(owners)), owners] = 0
    starts = np.arange(len(owners) + 1) * config.columns
    return Weights.sparse(biases, defaults, starts, units.ravel(), excess.ravel())


class GroupMachine(SweepMachine[BcpnnConfig]):
    """What the learning and the frozen machine share: the shape of their state.

    A state word is a group's `values`, then if sparse its `targets` and its `spare` value, then a `scalar`
    for a unit or a register. Parts that an address does not have read as zero, and ignore writes.
    """

    config_type = BcpnnConfig
    values: Array
    targets: Array
    spares: Array
    units: Array
    registers: Array

    def __init__(
        self, config: BcpnnConfig, value: Format | None, unit: Format | None, register_bits: list[int]
    ) -> None:
        if value is None or unit is None:
            raise InputError("a fixed-point machine needs formats")
        self.value_format, self.unit_format, self.register_bits = value, unit, register_bits
        self._register_highs = (1 << np.array(register_bits, np.int64)) - 1
        super().__init__(config)

    def declare_state(self) -> Sequence[Stored]:
        config, value, highs = self.config, self.value_format, self._register_highs
        kind, count = np.int16 if value.signed else np.uint16, config.group_size
        # A dense network's targets and spares are empty, and no part of its words.
        rows, targets, spare = (config.size, "targets", "spare") if config.sparse else (0, None, None)
        last_target = (1 << config.target_bits) - 1
        return (
            Scattered.codes(
                "values", (config.size, config.columns), value, dtype=kind, field="values", count=count
            ),
            Scattered("targets", (rows, config.columns), 0, last_target, np.uint16, targets, count=count),
            Scattered.codes("spares", (rows, config.hypercolumns), value, dtype=kind, field=spare),
            Scattered.codes("units", (config.size,), self.unit_format, field="scalar"),
            Scattered("registers", highs.shape, 0, highs.max(initial=0), np.int64, "scalar", limits=highs),
        )

    @property
    def state_words(self) -> int:
        return self.config.hypercolumns * plane_words(self.config) + len(self.registers)

    def locate(self, stored: Stored, addresses: Array) -> Located:
        config = self.config
        planes, rows = np.divmod(addresses, plane_words(config))
        is_register = planes >= config.hypercolumns
        if stored.name == "registers":
            return (is_register, 0), (addresses[is_register] - config.hypercolumns * plane_words(config),)
        planes[is_register] = 0
        is_group = ~is_register & (rows < config.size)
        if stored.name == "units":
            units = config.offsets[planes] + rows - config.size
            is_unit = ~is_register & ~is_group & (units < config.offsets[planes + 1])
            return (is_unit, 0), (units[is_unit],)
        if stored.name == "spares":
            return (is_group, 0), (rows[is_group], planes[is_group])
        widths = np.diff(config.group_starts)[planes] * is_group
        words, slots = np.nonzero(np.arange(config.group_size) < widths[:, None])
        return (words, slots), (rows[words], config.group_starts[planes[words]] + slots)
