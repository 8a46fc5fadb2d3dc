"""Codes as the words that a RAM powers up with."""

import numpy as np

from mnemogate.model.machine import Array

_FITS_INT64 = 62


def pack_words(*fields: tuple[Array, int]) -> list[int]:
    """One word for each row of these matrices, each given with its codes' width. The first code is lowest."""
    if sum(codes.shape[1] * width for codes, width in fields) > _FITS_INT64:
        octets = np.packbits(np.hstack([_bits(*field) for field in fields]), axis=1, bitorder="little")
        return [int.from_bytes(row.tobytes(), "little") for row in octets]
    words, offset = np.zeros(len(fields[0][0]), np.int64), 0
    for codes, width in fields:
        for column in codes.T.astype(np.int64):
            words |= (column & ((1 << width) - 1)) << offset
            offset += width
    return list(words.tolist())


def _bits(codes: Array, width: int) -> Array:
    bits = np.empty((*codes.shape, width), np.uint8)
    for bit in range(width):
        bits[:, :, bit] = codes >> bit & 1
    return bits.reshape(len(codes), codes.shape[1] * width)
