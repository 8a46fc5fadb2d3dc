"""What the table hooks of all memories have in common."""

import numpy as np
import pytest
from sklearn.base import clone

from mnemogate.model import read_table
from tests.memories import CASES

WITH_TARGETS = [name for name, (*_, targets) in CASES.items() if targets]


@pytest.mark.parametrize("name", WITH_TARGETS)
def test_the_target_of_a_table_without_a_header_may_stand_anywhere(name):
    a, b = np.random.default_rng(0).random((2, 80))
    target = 10.0 * (a > b)
    first, last = read_table(np.column_stack([target, a, b])), read_table(np.column_stack([a, b, target]))
    estimator = CASES[name][1]
    expected = clone(estimator).fit_table(last, ["x2"])
    actual = clone(estimator).fit_table(first, ["x0"])
    assert actual.assess(first)[0].value == pytest.approx(expected.assess(last)[0].value)
    assert actual.baseline(first, first)[1].value == pytest.approx(expected.baseline(last, last)[1].value)
