import numpy as np
import pytest
from apytypes import APyFixedArray, OverflowMode, QuantizationMode

from mnemogate.model import Format, InputError, casts
from mnemogate.model.jit import kernel
from mnemogate.model.numbers import resolve_formats

ORACLE_ROUNDINGS = {
    "truncate": QuantizationMode.TRN,
    "half_up": QuantizationMode.RND,
    "half_even": QuantizationMode.RND_CONV,
}
ORACLE_OVERFLOWS = {"saturate": OverflowMode.SAT, "wrap": OverflowMode.WRAP}


def oracle(codes, source, target):
    """APyTypes is signed only, so this serves signed targets."""
    array = APyFixedArray(
        [int(code) % 2**source.width for code in codes], bits=source.width, frac_bits=source.fraction
    )
    # Two steps, so that the oracle too rounds first and then limits.
    array = array.cast(bits=128, frac_bits=target.fraction, quantization=ORACLE_ROUNDINGS[target.rounding])
    array = array.cast(
        bits=target.width, frac_bits=target.fraction, overflow=ORACLE_OVERFLOWS[target.overflow]
    )
    return [(bits ^ -target.low) + target.low for bits in array.to_bits()]


@kernel
def compiled_cast(codes, shift, rounding, low, high, overflow):
    return np.array(
        [casts.limit(casts.round_shift(code, shift, rounding, 0), low, high, overflow) for code in codes]
    )


@pytest.mark.parametrize("rounding", ORACLE_ROUNDINGS)
@pytest.mark.parametrize("overflow", ORACLE_OVERFLOWS)
@pytest.mark.parametrize(
    ("source", "width", "fraction"),
    [
        (Format(9, 4), 4, 1),
        (Format(9, 4), 5, 0),
        (Format(9, 4), 1, 0),
        (Format(9, 4), 8, 6),
        (Format(9, 4), 3, -2),
        (Format(60, 40), 33, 17),
    ],
)
def test_casts_agree_with_apytypes(source, width, fraction, rounding, overflow):
    target = Format(width, fraction, rounding=rounding, overflow=overflow)
    shift = source.fraction - fraction
    if source.width < 10:
        codes = np.arange(source.low, source.high + 1)
    else:
        codes = np.random.default_rng(0).integers(source.low, source.high, 600) >> np.arange(600) % 12
        codes[::2] = codes[::2] >> shift << shift | 1 << (shift - 1)  # ties
    expected = oracle(codes, source, target)
    assert target.cast(codes, source.fraction).tolist() == expected
    modes = (target.rounding_mode, target.low, target.high, target.overflow_mode)
    assert compiled_cast(codes, shift, *modes).tolist() == expected


@pytest.mark.parametrize(
    ("rounding", "expected"),
    [
        ("truncate", [-3, -2, -1, 0, 1, 2]),
        ("half_up", [-2, -1, 0, 1, 2, 3]),
        ("half_even", [-2, -2, 0, 0, 2, 2]),
    ],
)
def test_ties(rounding, expected):
    assert Format(8, rounding=rounding).cast([-5, -3, -1, 1, 3, 5], fraction=1).tolist() == expected


def test_unsigned_overflow():
    assert Format(3, signed=False).cast([-1, 7, 8], 0).tolist() == [0, 7, 7]
    assert Format(3, signed=False, overflow="wrap").cast([-1, 7, 8], 0).tolist() == [7, 7, 0]


def test_stochastic_rounding_is_unbiased_and_picks_a_neighbour():
    codes, draws = np.meshgrid(np.arange(-40, 40), np.arange(8))
    rounded = Format(8, rounding="stochastic").cast(codes, 3, draws)
    assert (rounded.sum(axis=0) == codes[0]).all()
    assert (abs(rounded * 8 - codes) < 8).all()


def test_casts_that_cannot_be_done_are_refused():
    with pytest.raises(InputError, match="draws"):
        Format(8, rounding="stochastic").cast([1], 3)
    with pytest.raises(InputError, match="64 bits"):
        Format(40, 30).cast([1 << 40], 0)
    with pytest.raises(InputError, match="NaN"):
        Format(8).encode([np.nan])


def test_encoding_saturates_even_where_casts_wrap():
    assert Format(8, 4, overflow="wrap").encode([-np.inf, -0.03, 0.04, 1e30]).tolist() == [-128, 0, 1, 127]
    assert Format(62).encode([1e30]).tolist() == [2**61 - 1]


def test_a_format_prints_width_range_and_step():
    assert str(Format(8, 6)) == "Q2.6 (8 bits, -2 to 1.98438, step 0.015625; half_up, saturate)"


DEFAULTS = {"weight": lambda width: Format(width or 16, (width or 16) - 2)}


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        (10, Format(10, 8)),
        ("wrap", Format(16, 14, overflow="wrap")),
        ("12 half_even", Format(12, 10, rounding="half_even")),
        ("uq-2.9, truncate", Format(7, 9, signed=False, rounding="truncate")),
        (Format(5, -3, rounding="stochastic").spec, Format(5, -3, rounding="stochastic")),
    ],
)
def test_specs_keep_the_defaults_that_they_leave_out(spec, expected):
    assert resolve_formats({"weight": spec}, DEFAULTS) == {"weight": expected}


@pytest.mark.parametrize(
    "specs", [{"weights": 8}, {"weight": "nearest"}, {"weight": 0}, {"weight": "Q60.9"}, 8]
)
def test_bad_specs_are_refused(specs):
    with pytest.raises(InputError):
        resolve_formats(specs, DEFAULTS)
