"""Fixed-point learning: C_ij += g, C_i += g and T += g for the active units, and then g /= 1 - forgetting.

A count is kept as a *trace*, log2(count) + 1, and the code 0 means empty. The *clock* is the trace of the
increment g: it stands at 1 without forgetting, and otherwise rises with each pattern.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from ...casts import STOCHASTIC, limit, round_shift
from ...jit import inline, kernel
from ...machine import Array
from ...noise import next_noise
from ...numbers import Format
from ..config import CLOCK_FRACTION, BcpnnConfig
from .slots import held_trace, weakest_slot

#: The registers that follow the synapses in the state words, in order.
REGISTERS = ("total", "clock", "noise", "patterns")
TOTAL, CLOCK, NOISE, PATTERNS = range(len(REGISTERS))
REGISTER_BITS = 32
#: Counters that only the model keeps.
EVENTS = (
    "saturations",
    "rounded_to_zero",
    "unit_saturations",
    "unit_rounded_to_zero",
    "rescales",
    "evictions",
)
PAIR_EVENTS, UNIT_EVENTS, RESCALES, EVICTIONS = 0, 2, 4, 5

CLOCK_START = 1 << CLOCK_FRACTION
BUMP_FRACTION = 27
_BUMP_INDEX_FRACTION = 4
MANTISSA_FRACTION, MANTISSA_OCTAVE_BITS = 7, 3  # a small table and a shift, for a core to hold as logic
_BATCH = 1024
_REGISTER_MASK = (1 << REGISTER_BITS) - 1


def bump_index_shift(format: Format) -> int:
    return max(format.fraction - _BUMP_INDEX_FRACTION, 0)


@cache
def bump_mantissas(format: Format) -> Array:
    """A bump times 2**(its distance's octaves), for the first octaves. Beyond those, the last one repeats."""
    shift = bump_index_shift(format)
    indices = np.arange(1 << (MANTISSA_OCTAVE_BITS + format.fraction - shift))
    distances = ((indices << shift) + ((1 << shift) - 1) / 2) * format.step
    exact = np.log2(1 + 2.0**-distances)
    return np.rint(exact * 2 ** (MANTISSA_FRACTION + np.floor(distances))).astype(np.int64)


@cache
def bumps(format: Format) -> Array:
    """log2(1 + 2**-distance): what the larger of two logarithms gains when their counts are added."""
    by_octave = bump_mantissas(format).reshape(1 << MANTISSA_OCTAVE_BITS, -1)
    octaves = np.arange(1 << (format.width - format.fraction))
    mantissas = by_octave[np.minimum(octaves, len(by_octave) - 1)]
    return (mantissas << (BUMP_FRACTION - MANTISSA_FRACTION) >> octaves[:, None]).ravel()


def salts(config: BcpnnConfig) -> Array:
    """XORed into a row's draw for each target hypercolumn, so that their draws spread over the range."""
    assert config.trace is not None
    golden = np.arange(1, config.hypercolumns + 1) * 0x9E3779B9 & _REGISTER_MASK
    return golden >> (REGISTER_BITS - BUMP_FRACTION + config.trace.fraction)


class Adder(NamedTuple):
    """How traces of one format are added."""

    fraction: int
    index_shift: int
    high: int
    rounding: int
    overflow: int

    @classmethod
    def of(cls, format: Format) -> Adder:
        shift = bump_index_shift(format)
        return cls(format.fraction, shift, format.high, format.rounding_mode, format.overflow_mode)


@inline
def _exact_sum(trace: Any, other: int, table: Array, adder: Adder) -> tuple[Any, Any, Any]:
    """log(a + b) = max(log a, log b) + bump(|log a - log b|), with BUMP_FRACTION fraction bits.

    Also gives the larger trace, and a mask that is 0 if either is empty. Masks stand in for comparisons,
    which would compile to branches that the processor cannot predict.
    """
    lead = trace - other
    larger, both_count = trace - (lead & (lead >> 63)), (-trace & -other) >> 63
    bump = table[np.uint64(abs(lead) >> adder.index_shift)] & both_count
    return (larger << (BUMP_FRACTION - adder.fraction)) + bump, larger, both_count


@inline
def add_counts(trace: Any, other: int, draw: int, table: Array, adder: Adder) -> tuple[int, bool, int]:
    """The trace of two counts' sum; whether it overflowed; and whether the smaller count was rounded away."""
    exact, larger, both_count = _exact_sum(np.int64(trace), other, table, adder)
    total = round_shift(exact, BUMP_FRACTION - adder.fraction, adder.rounding, draw)
    stalled = (total == larger) & both_count
    if total <= adder.high:
        return total, False, stalled
    return limit(total, 0, adder.high, adder.overflow), True, stalled


def rescaled(traces: Array, format: Format, config: BcpnnConfig) -> Array:
    """The counts divided by 2**config.drop. Without forgetting, none falls below 1 or becomes empty."""
    drop, least = config.drop << format.fraction, 0 if config.forgetting else 1 << format.fraction
    return np.maximum(np.maximum(traces, drop) - drop, np.minimum(traces, least))


@cache
def gains_from_one(format: Format) -> Array:
    """For each trace, what the larger of it and the trace of 1 gains when their counts are added."""
    exact, larger, _ = _with_one(format)
    return exact - (larger << BUMP_FRACTION - format.fraction)


def _with_one(format: Format) -> tuple[Array, Array, Array]:
    return _exact_sum(np.arange(format.high + 1), 1 << format.fraction, bumps(format), Adder.of(format))


@cache
def _sums_with_one(format: Format) -> Array:
    """Each trace plus a count of 1, exactly. Empty if that can overflow, or is not rounded by chance."""
    sums = _with_one(format)[0]
    fits = sums.max() <= format.high << (BUMP_FRACTION - format.fraction)
    return sums if fits and format.rounding_mode == STOCHASTIC else sums[:0]


# These three count the pairs of one source hypercolumn k, and return overflows, stalls and evictions.


@inline
def _learn_dense_rows(traces: Array, k: int, batch: Any, rule: Any) -> tuple[int, int, int]:
    (active, increments, draws), (salt, table, adder) = batch, rule
    overflows = stalls = 0
    for n in range(len(increments)):
        row, increment, noise = active[n, k], increments[n], draws[k, n]
        for h in range(len(salt)):
            at = row, active[n, h]
            traces[at], overflowed, stalled = add_counts(traces[at], increment, noise ^ salt[h], table, adder)
            overflows += overflowed
            stalls += stalled
    return overflows, stalls, 0


@inline
def _add_one_to_dense_rows(traces: Array, k: int, batch: Any, rule: Any, sums: Array) -> tuple[int, int, int]:
    """As `_learn_dense_rows`, twice as fast, while the increment is 1 and no trace can overflow."""
    (active, increments, draws), (salt, _, adder) = batch, rule
    shift, stalls = (BUMP_FRACTION - adder.fraction) & 63, 0
    for n in range(len(increments)):
        row, noise = active[n, k], draws[k, n] & ((1 << shift) - 1)
        for h in range(len(salt)):
            trace = traces[row, active[n, h]]
            traces[row, active[n, h]] = total = (sums[trace] + (noise ^ salt[h])) >> shift
            stalls += total == trace
    return 0, stalls, 0


@inline
def _learn_sparse_rows(
    store: Any, patterns: Array, k: int, batch: Any, rule: Any, evict: bool
) -> tuple[int, int, int]:
    (traces, targets, lost), (active, increments, draws), (salt, table, adder) = store, batch, rule
    slots = traces.shape[1] // len(salt)
    overflows = stalls = evictions = 0
    for n in range(len(increments)):
        row, increment = active[n, k], increments[n]
        for h in range(len(salt)):
            first, end, unit, draw = h * slots, (h + 1) * slots, patterns[n, h], draws[k, n] ^ salt[h]
            held = held_trace(traces, targets, row, first, end, unit)
            if held != 0:
                total, overflowed, stalled = add_counts(held, increment, draw, table, adder)
                for slot in range(np.uint64(first), np.uint64(end)):
                    is_hit = (targets[row, slot] == unit) & (traces[row, slot] != 0)
                    traces[row, slot] = total if is_hit else traces[row, slot]
            else:
                weakest = np.uint64(weakest_slot(traces, row, first, end))
                loss: Any = np.int64(traces[row, weakest])
                if evict or loss == 0:
                    traces[row, weakest], targets[row, weakest] = increment, unit
                else:
                    loss = increment
                lost[row, h], overflowed, stalled = add_counts(lost[row, h], loss, draw, table, adder)
                evictions += loss != 0
            overflows += overflowed
            stalls += stalled
    return overflows, stalls, evictions


@inline
def _count_units(arrays: tuple, patterns: Array, batch: Any, rule: Any, pair_fraction: int) -> int:
    """Count the units and the total, and fill in the `batch`. Returns how many patterns fit the ceiling."""
    (units, registers, events), (active, increments, draws) = arrays, batch
    offsets, table, fields, clock_step, clock_mask, ceiling = rule
    adder = Adder(*fields)
    for n in range(len(increments)):
        increments[n] = registers[CLOCK] >> (CLOCK_FRACTION - pair_fraction)
        wide, noise = increments[n] << (adder.fraction - pair_fraction), next_noise(registers[NOISE])
        registers[TOTAL], overflowed, stalled = add_counts(registers[TOTAL], wide, noise, table, adder)
        overflows, stalls = int(overflowed), stalled
        for k in range(len(draws)):
            active[n, k] = unit = np.uint32(offsets[k] + patterns[n, k])
            draws[k, n] = noise = next_noise(noise)
            units[unit], overflowed, stalled = add_counts(units[unit], wide, noise, table, adder)
            overflows += overflowed
            stalls += stalled
        events[UNIT_EVENTS] += overflows
        events[UNIT_EVENTS + 1] += stalls
        registers[NOISE] = noise
        registers[CLOCK] = (registers[CLOCK] + clock_step) & clock_mask
        registers[PATTERNS] = min(registers[PATTERNS] + 1, _REGISTER_MASK)
        if registers[TOTAL] >= ceiling:
            return n + 1
    return len(increments)


def learning_rule(config: BcpnnConfig) -> tuple:
    """The constants of `learn_patterns`."""
    trace, unit = config.trace, config.unit
    assert trace is not None and unit is not None
    clock, ceiling = (config.clock_step, (1 << config.clock_bits) - 1), config.ceiling << unit.fraction
    sums = np.empty(0, np.int64) if config.forgetting else _sums_with_one(trace)
    pair_rule = salts(config), bumps(trace), tuple(Adder.of(trace)), sums, config.eviction
    return pair_rule, (config.offsets, bumps(unit), tuple(Adder.of(unit)), *clock, ceiling)


@kernel
def learn_patterns(
    traces: Array,
    targets: Array,
    lost: Array,
    units: Array,
    registers: Array,
    events: Array,
    rule: tuple,
    patterns: Array,
) -> tuple[int, bool]:
    """Learn a batch of the patterns. Returns its size, and whether the total has reached its ceiling.

    The pairs go one source hypercolumn at a time, so that its rows stay in the cache.
    """
    (salt, table, fields, sums, evict), unit_rule = rule
    adder, count = Adder(*fields), min(len(patterns), _BATCH)
    active, increments = np.empty((count, len(salt)), np.uint32), np.empty(count, np.int64)
    draws = np.empty((len(salt), count), np.int64)
    count = _count_units(
        (units, registers, events), patterns, (active, increments, draws), unit_rule, adder.fraction
    )
    batch, pair_rule = (active, increments[:count], draws), (salt, table, adder)
    for k in range(len(salt)):
        if targets.size:
            counts = _learn_sparse_rows((traces, targets, lost), patterns, k, batch, pair_rule, evict)
        elif sums.size and registers[CLOCK] == CLOCK_START:
            counts = _add_one_to_dense_rows(traces, k, batch, pair_rule, sums)
        else:
            counts = _learn_dense_rows(traces, k, batch, pair_rule)
        events[PAIR_EVENTS] += counts[0]
        events[PAIR_EVENTS + 1] += counts[1]
        events[EVICTIONS] += counts[2]
    return count, registers[TOTAL] >= unit_rule[-1]
