import numpy as np
import pytest

from mnemogate.hw.packing import pack_words


@pytest.mark.parametrize("width", [4, 28, 32, 60])
def test_codes_are_packed_first_lowest_in_twos_complement(width):
    codes, flags = np.array([[1, -1], [-2, 3]]), np.array([[5], [0]], np.uint8)
    ones = "f" * (width // 4 - 1)
    zeros = "0" * len(ones)
    expected = [int(f"5{ones}f{zeros}1", 16), int(f"0{zeros}3{ones}e", 16)]
    assert pack_words((codes, width), (flags, 4)) == expected
