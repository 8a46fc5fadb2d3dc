"""The input stage's vector kernels against its general one."""

import numpy as np
import pytest

from mnemogate.model.inputs import Binned, Cells, Stage


@pytest.mark.parametrize("odd", [5.0, np.nan, -1.0, 11.0], ids=["none", "blank", "missing", "far"])
def test_many_binned_columns_give_the_levels_of_one_row_at_a_time(odd):
    rng = np.random.default_rng(0)
    rest = {"low": -2.0, "high": 10.0, "missing": -1.0, "far_is_blank": True, "blank": -1}
    stage = Stage(tuple(Binned(name=f"x{d}", edges=tuple(np.arange(1.0, d % 9)), **rest) for d in range(20)))
    values = rng.integers(20, size=(50, 20)) / 2
    values[7, 3] = odd
    assert stage._encode_plain(values.ravel(), np.empty(values.size, np.int64)) == (odd == 5)
    singly = [stage.encode(Cells(row[None], stage.words))[0] for row in values]
    assert np.array_equal(stage.encode(Cells(values, stage.words)), singly)
