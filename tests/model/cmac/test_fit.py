"""What `fit` chooses, and what few bits cost."""

import numpy as np
import pandas as pd
import pytest
from matplotlib import cbook
from sklearn import datasets

from mnemogate.model import Cmac


def split(X, y):
    table = pd.DataFrame(X).add_prefix("x").assign(y=y).sample(frac=1, random_state=0)
    return table[: len(table) * 4 // 5], table[len(table) * 4 // 5 :]


def cancer():
    """A cell nucleus's area, from its radius and other measures of shape."""
    data = datasets.load_breast_cancer().data
    return data[:, [0, 1, 4, 5, 6, 7, 8, 9]], data[:, 3]


TABLES = {
    "Friedman 1": lambda: datasets.make_friedman1(400, noise=1, random_state=0),
    "Friedman 2": lambda: datasets.make_friedman2(300, noise=20, random_state=0),
    "Friedman 3": lambda: datasets.make_friedman3(300, noise=0.05, random_state=0),
    "breast cancer": cancer,
}


@pytest.mark.parametrize("name", TABLES)
def test_default_fit_beats_linear_regression_and_suits_a_core(name):
    training, held_out = split(*TABLES[name]())
    cmac = Cmac().fit_table(training, ["y"])
    assert cmac.assess(held_out)[0].value < 0.8 * cmac.baseline(training, held_out)[1].value
    config = cmac.config_
    assert config.tilings.bit_count() == 1
    assert config.tiling.cells <= 2**17
    assert not config.averages
    assert cmac.status()["saturations"] == 0


def test_fit_chooses_only_what_is_auto_and_says_so():
    cmac = Cmac(tilings=6, rate=0.3).fit(*TABLES["Friedman 2"]())
    assert (cmac.config_.tilings, cmac.config_.rate) == (6, 0.3)
    assert [name for name, text in cmac.describe().items() if "chosen" in text] == ["levels", "passes"]


def test_fit_is_seeded_and_starts_afresh():
    X, y = TABLES["Friedman 3"]()
    first = Cmac(8, 9).fit(X, y).predict(X)
    assert np.array_equal(Cmac(8, 9).fit(X, -y).fit(X, y).predict(X), first)
    assert not np.array_equal(Cmac(8, 9, random_state=1).fit(X, y).predict(X), first)


def test_a_region_without_data_predicts_the_mean():
    cmac = Cmac(4, 101, bounds=[(0, 100)]).fit(np.arange(10)[:, None], [0] * 9 + [10])
    assert cmac.predict_one(80) == pytest.approx(1, abs=0.01)


@pytest.fixture(scope="module")
def terrain():
    heights = cbook.get_sample_data("jacksboro_fault_dem.npz")["elevation"][:150, :150]
    training, held_out = split(np.indices(heights.shape).reshape(2, -1).T, heights.ravel())
    fixed = Cmac().fit_table(training, ["y"])
    return fixed, Cmac(**fixed.float_parameters()).fit_table(training, ["y"]), held_out


def test_sixteen_bits_are_as_good_as_float_on_terrain(terrain):
    fixed, reference, held_out = terrain
    assert all((count - 1) % 149 == 0 for count in fixed.config_.levels)  # on the data's own grid
    assert fixed.assess(held_out)[0].value == pytest.approx(reference.assess(held_out)[0].value, rel=0.002)


def test_quantize_places_the_point_for_few_bits(terrain):
    fixed, reference, held_out = terrain
    for source in fixed, reference:
        errors = [source.quantize(bits).assess(held_out)[0].value for bits in (2, 4, 6, 9)]
        assert errors == sorted(errors, reverse=True)
        assert errors[-1] < 1.01 * source.assess(held_out)[0].value
        assert source.quantize(9).profile()["target"].high == 1
    assert np.array_equal(fixed.quantize().weights_, fixed.weights_)
    assert reference.quantize(formats={"weight": "Q-4.12"}).profile()["weight"].saturations > 0


def test_quantize_keeps_settings_and_drops_what_only_float_has():
    X, y = TABLES["Friedman 3"]()
    source = Cmac.paper(tilings=4, levels=5, depth=3, average_from=9, tunable_rate=True).fit(X, y)
    twin = source.configure(rate=0.25, layer=1).quantize(20)
    assert [twin.status()[name] for name in ("rate", "layer", "depth")] == [0.25, 1, 2]
    assert twin.status()["steps"] == source.status()["steps"]
    assert twin.profile().keys() == twin.machine_.formats.keys()
    np.testing.assert_allclose(
        twin.configure(layer=2).predict(X), source.configure(layer=2).predict(X), atol=1e-4
    )
