"""Which weights an input activates: offset grids, and the hash that folds them into less memory."""

import math
import random
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

OFFSETS = ("asymmetric", "diagonal")

# Scaling a hash to a bank that is no power of two loads the rows evenly to 1 part in 2**4.
_SPARE_HASH_BITS = 4


@dataclass(frozen=True)
class Tiling:
    """The map from input codes to cells.

    Each tiling owns one bank of `rows` cells, so a sample's cells never collide with each other.
    Banks are interleaved: row r of tiling k is cell `r * tilings + k`.
    """

    levels: tuple[int, ...]
    tilings: int
    offsets: str = "asymmetric"
    hash_size: int | None = None

    @cached_property
    def shifts(self) -> NDArray[np.int64]:
        """The offset of each tiling along each input, shaped (inputs, tilings)."""
        inputs, tilings = len(self.levels), self.tilings
        if self.offsets == "diagonal":
            slopes = [1] * inputs
        else:
            coprime = [m for m in range(1, 2 * tilings, 2) if math.gcd(m, tilings) == 1]
            slopes = [coprime[d % len(coprime)] for d in range(inputs)]
        return np.outer(slopes, np.arange(tilings)) % tilings

    @cached_property
    def spans(self) -> tuple[int, ...]:
        """How many tiles a tiling has along each input."""
        return tuple(-(-(count - 1) // self.tilings) + 1 for count in self.levels)

    @cached_property
    def strides(self) -> tuple[int, ...]:
        """The rows between neighbouring tiles along each input, without hashing."""
        return tuple(math.prod(self.spans[:d]) for d in range(len(self.spans)))

    @cached_property
    def tiles(self) -> int:
        """The paper's M: the cells that the memory takes without hashing."""
        return self.tilings * math.prod(self.spans)

    @cached_property
    def rows(self) -> int:
        return min(self.tiles, self.hash_size or self.tiles) // self.tilings

    @property
    def cells(self) -> int:
        return self.rows * self.tilings

    @property
    def hashed(self) -> bool:
        return self.cells < self.tiles

    @property
    def row_bits(self) -> int:
        return (self.rows - 1).bit_length()

    @property
    def hash_bits(self) -> int:
        """The width of a hash word h, which selects row `h * rows >> hash_bits`."""
        return self.row_bits + (_SPARE_HASH_BITS if self.rows & (self.rows - 1) else 0)

    @cached_property
    def hash_words(self) -> list[NDArray[np.int64]]:
        """Per input, the word that each bit of a tile's coordinate XORs in: (bits, tilings).

        Every tiling has its own words, so two points that collide in one rarely do in another.
        """
        widths = [(span - 1).bit_length() for span in self.spans]
        low_bits_first = sorted((bit, d) for d, width in enumerate(widths) for bit in range(width))
        words = [np.zeros((width, self.tilings), np.int64) for width in widths]
        for tiling in range(self.tilings):
            drawn = _independent_words(tiling, len(low_bits_first), self.row_bits, self.hash_bits)
            for (bit, d), word in zip(low_bits_first, drawn, strict=True):
                words[d][bit, tiling] = word
        return words

    @cached_property
    def starts(self) -> NDArray[np.int64]:
        """Where each input's codes begin in `shares`."""
        return np.cumsum([0, *self.levels[:-1]])

    @cached_property
    def shares(self) -> NDArray[np.uint32]:
        """A row for each code of each input, and a column for each tiling.

        A sample's rows add up to its cells or, with hashing, XOR to its hash words.
        """
        parts = [self._share(d).astype(np.uint32) for d in range(len(self.levels))]
        if not self.hashed:
            parts[0] += np.arange(self.tilings, dtype=np.uint32)
        return np.concatenate(parts)

    def _share(self, d: int) -> NDArray[np.int64]:
        coordinates = (np.arange(self.levels[d])[:, None] + self.shifts[d]) // self.tilings
        if not self.hashed:
            return coordinates * (self.strides[d] * self.tilings)
        share = np.zeros_like(coordinates)
        for bit, words in enumerate(self.hash_words[d]):
            share ^= (coordinates >> bit & 1) * words
        return share

    def collision_rate(self, codes: NDArray[np.int64]) -> float:
        """The share of the tiles that `codes` activate which share their cell with another."""
        if not self.hashed:
            return 0.0
        columns, tiles, shared = np.ascontiguousarray(codes.T), 0, 0
        for tiling in range(self.tilings):
            load = np.bincount(self._rows_of_distinct_tiles(tiling, columns))
            tiles += int(load.sum())
            shared += int(load[load > 1].sum())
        return shared / max(tiles, 1)

    def _rows_of_distinct_tiles(self, tiling: int, columns: NDArray[np.int64]) -> NDArray[np.int64]:
        """A tile is told apart by 32 random bits above its hash word, since one number sorts quickly."""
        rng, words = np.random.default_rng(0), np.zeros(columns.shape[1], np.int64)
        for d, (codes, start, count) in enumerate(zip(columns, self.starts, self.levels, strict=True)):
            marks = rng.integers(1 << 32, size=self.spans[d]) << self.hash_bits
            coordinates = (np.arange(count) + self.shifts[d, tiling]) // self.tilings
            words ^= (marks[coordinates] | self.shares[start : start + count, tiling]).take(codes)
        words.sort()
        distinct = words[np.diff(words, prepend=-1) != 0]
        return (distinct & ((1 << self.hash_bits) - 1)) * self.rows >> self.hash_bits


#: Configurations that differ only in their learning rule then build the tables once.
shared_tiling = lru_cache(maxsize=2)(Tiling)


@lru_cache(maxsize=4096)
def _independent_words(seed: int, count: int, rank: int, width: int) -> list[int]:
    """Random words whose top `rank` bits are linearly independent over GF(2), `rank` at a time.

    Freely drawn words often span only half of a small bank, and let neighbouring tiles collide.
    """
    source = random.Random(seed)
    words: list[int] = []
    basis: list[int] = []
    while len(words) < count:
        word = source.getrandbits(width)
        rest = word >> (width - rank)
        for vector in basis:
            rest = min(rest, rest ^ vector)
        if rest or not rank:
            words.append(word)
            basis = [*basis, rest] if len(basis) + 1 < rank else []
    return words
