"""The same two measures for the memories whose structure the user chooses."""

import functools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse

from ..bcpnn.config import BcpnnConfig
from ..bcpnn.pruned import PrunedConfig
from ..cmac.config import CmacConfig
from ..cmac.tiling import Tiling
from ..errors import InputError
from ..memory import Memory
from .analysis import partition_bits

_MAX_HASHED_CELLS = 2048
_MAX_POINTS = 1 << 16


@dataclass(frozen=True)
class CmacRank:
    """For one output. The rank lies from `rank` to `rank_bound`; they differ only with hashing."""

    grid_points: int
    cells: int
    rank: int | None
    rank_bound: int

    def describe(self) -> dict[str, str]:
        rank = f"at most {self.rank_bound:,}"
        if self.rank is not None:
            rank = f"{self.rank:,}" + (f" to {self.rank_bound:,}" if self.rank < self.rank_bound else "")
        return {
            "grid points": f"{self.grid_points:,}",
            "cells": f"{self.cells:,}",
            "rank": f"{rank}: how many grid points can be given any values at once",
        }


@dataclass(frozen=True)
class WiringCost:
    """`wiring_bits` is log2 of the number of wirings, and so the least that any index could take."""

    synapses: int
    possible_synapses: int
    wiring_bits: float
    index_bits: int

    def describe(self) -> dict[str, str]:
        return {
            "synapses": f"{self.synapses:,} of {self.possible_synapses:,} possible",
            "wiring bits": f"{self.wiring_bits:,.0f}: the least that could say which synapses exist",
            "index bits": f"{self.index_bits:,}: what its indices take",
        }


def analyse_memory(memory: Memory) -> CmacRank | WiringCost:
    """A CMAC's rank against its cells, or a BCPNN's wiring bits against its index bits."""
    return _analyse(memory.started().machine_.config)


@functools.singledispatch
def _analyse(config: Any) -> Any:
    raise InputError("plasticity is worked out for CMAC and BCPNN models, and for networks in TOML files")


@_analyse.register
def _cmac(config: CmacConfig) -> CmacRank:
    """A tiling spans the steps that rise at its tiles' corners. Tilings share no corner but the origin."""
    tiling, points = config.tiling, math.prod(config.levels)
    reached = (np.array(config.levels)[:, None] - 1 + tiling.shifts) // config.tilings + 1
    rank = sum(map(math.prod, reached.T.tolist())) - (config.tilings - 1)
    if not tiling.hashed:
        return CmacRank(points, tiling.cells, rank, rank)
    bound = min(rank, tiling.cells - (config.tilings - 1))
    measured = _hashed_rank(tiling) if tiling.cells <= _MAX_HASHED_CELLS else None
    return CmacRank(points, tiling.cells, measured, measured if measured and points <= _MAX_POINTS else bound)


def _hashed_rank(tiling: Tiling) -> int:
    """Of the association matrix over the whole grid, or over a sample if that is too large."""
    if math.prod(tiling.levels) <= _MAX_POINTS:
        codes = np.indices(tiling.levels).reshape(len(tiling.levels), -1).T
    else:
        codes = np.random.default_rng(0).integers(tiling.levels, size=(_MAX_POINTS, len(tiling.levels)))
    words = functools.reduce(np.bitwise_xor, (tiling.shares[column] for column in (codes + tiling.starts).T))
    cells = (words.astype(np.int64) * tiling.rows >> tiling.hash_bits) * tiling.tilings + np.arange(
        tiling.tilings
    )
    starts = np.arange(0, cells.size + 1, tiling.tilings)
    active = scipy.sparse.csr_array((np.ones(cells.size), cells.ravel(), starts), (len(cells), tiling.cells))
    return int(np.linalg.matrix_rank((active.T @ active).toarray(), hermitian=True))


@_analyse.register
def _bcpnn(config: BcpnnConfig) -> WiringCost:
    """Each unit chooses its slots' destinations in each other hypercolumn."""
    groups = [(config.size - units, units, min(config.group_size, units)) for units in config.units]
    synapses = sum(count * kept for count, _, kept in groups)
    return WiringCost(
        synapses,
        sum(count * units for count, units, _ in groups),
        sum(count * partition_bits([kept, units - kept]) for count, units, kept in groups),
        config.sparse * sum(count for count, _, _ in groups) * config.group_size * config.target_bits,
    )


@_analyse.register
def _pruned(config: PrunedConfig) -> WiringCost:
    """Any synapses may be the kept ones. Compressed rows index each, and mark where each row ends."""
    possible = sum((config.size - units) * units for units in config.units)
    row_ends = config.size * sum(map(bool, config.counts))
    return WiringCost(
        config.synapses,
        possible,
        partition_bits([min(config.synapses, possible), max(possible - config.synapses, 0)]),
        config.synapses * config.target_bits + row_ends * config.end_bits,
    )
