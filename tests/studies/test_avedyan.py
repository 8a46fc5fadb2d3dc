import runpy
from pathlib import Path

import numpy as np
import pytest

from mnemogate.sim import simulate
from mnemogate.studies.reproduce import avedyan
from mnemogate.studies.reproduce import avedyan_experiments as lab


def test_the_page_sets_our_figures_beside_the_published_ones():
    page = avedyan.reproduce(runs=4)
    noise = page.tables["noise.csv"].query("function == 'linear' and noise == '±2'")
    assert noise["published"].tolist() == [1.4428, 1.4746, 1.3085, 0.0274]
    for arithmetic in lab.ARITHMETICS:
        np.testing.assert_allclose(noise[arithmetic], noise["published"].astype(float), rtol=0.2)
    errors = page.tables["published_errors.csv"].query("function == 'step at 45°'")["16 bits"].to_numpy()
    np.testing.assert_allclose(errors / errors[0], np.array([0.0130, 0.0227, 0.0425]) / 0.0130, rtol=0.2)
    none, schedule, second_layer, optimum = page.tables["remedies.csv"]["float"]
    assert none > schedule > second_layer > optimum
    assert "What is lost, and what we chose" in page.html()


@pytest.mark.parametrize("arithmetic", lab.ARITHMETICS)
@pytest.mark.parametrize("function", lab.SCANNED, ids=lambda surface: surface.formula)
def test_depth_two_needs_at_most_half_the_passes(function, arithmetic):
    first, second = (
        lab.passes_to_reach(lab.scan(function, arithmetic, depth, False, 12)[:, 0], 0.1) for depth in (1, 2)
    )
    assert second <= first / 2


def test_the_simulated_core_filters_the_noisy_linear_case():
    variances = []
    with simulate(lab.new_memory("linear", "16 bits", 4, 2.0, average_from=lab.AVERAGE_FROM)) as chip:
        for seed in range(20):
            chip.clear().partial_fit(*lab.samples("linear", 32_000, seed, 2.0))
            variances.append(lab.layer_variances(chip, "linear"))
    first, second = np.mean(variances, axis=0)
    assert first == pytest.approx(4 / 3, rel=0.1)
    assert second <= 0.035


@pytest.mark.slow
def test_the_arm_learns_alike_on_the_model_and_the_core(tmp_path):
    arm = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "arm.py"))
    alone, model, core = arm["main"](["-o", str(tmp_path), "--laps", "5"]).values()
    assert np.array_equal(model, core)
    assert arm["lap_errors"](model)[-1] < arm["lap_errors"](alone)[-1] / 20
    assert (tmp_path / "tracking.png").read_bytes().startswith(b"\x89PNG")
