"""`fit_memory` and `run_job`: honest scores, boards and error limits."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.interpolate import RegularGridInterpolator
from sklearn.datasets import load_iris
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from mnemogate.hw.boards import best_fit
from mnemogate.hw.boards.fit import DoesNotFitError
from mnemogate.model import BcpnnClassifier, Cmac, CmacClassifier, LinearAssociator, Rbf, load, read_table
from mnemogate.model.output import OutputDirectory
from mnemogate.studies import fit_memory, job, run_job
from mnemogate.studies.assessment import FIXED
from mnemogate.studies.datasets import digits, pressure
from mnemogate.studies.fitting import Fitter, Needs
from mnemogate.studies.fullness import fullness
from mnemogate.studies.rivals import Examples, _trees, rivals
from mnemogate.studies.split import hold_out
from tests.memories import surface
from tests.studies.browser import opened

CALIBRATION = Path(__file__).parents[1] / "cases" / "calibration.csv"


def small_cmac():
    return Cmac(4, 9, rate=0.5, passes=3, random_state=0)


def true_pressures():
    adc, temp = np.random.default_rng(0).integers(4096, size=(2, 3000))
    return pd.DataFrame({"adc": adc, "temp": temp, "kpa": pressure(adc, temp)})


def test_repeats_of_a_set_point_stay_on_one_side():
    training, held = hold_out(read_table(CALIBRATION), targets=["kpa"])
    set_points = [
        {*zip((part.adc / 204.75).round(), (part.temp / 512).round(), strict=True)}
        for part in (training, held)
    ]
    assert len(held) > 80 and not set_points[0] & set_points[1]


def test_the_reported_error_is_never_far_below_what_new_points_meet():
    # Cells this fine remember the set-points, and know little of what lies between them.
    fit = fit_memory(Cmac(8, 128, degree=0, random_state=0), CALIBRATION, targets=["kpa"])
    met = fit.memory.assess(true_pressures())[0].value
    assert fit.accuracy.scores[FIXED][0].value > 0.8 * met > 3 * fit.memory.assess(CALIBRATION)[0].value


def test_a_test_table_scores_the_saved_memory_itself():
    fit = fit_memory(LinearAssociator(), CALIBRATION, targets=["kpa"], test=(truth := true_pressures()))
    errors = fit.memory.predict_table(truth)["kpa"] - truth["kpa"]
    assert fit.figures()["scores"][FIXED]["RMS error"] == pytest.approx(np.sqrt(np.mean(errors**2)))
    assert f"{abs(errors).max():.4g}" == fit.facts()["largest error"]
    assert "3,000 test rows" in repr(fit)


def test_the_first_line_says_when_nothing_was_learned():
    table = surface(200)
    noise = table.assign(torque=np.random.default_rng(1).normal(size=200))
    assert "better than the mean" in repr(fit_memory(small_cmac(), noise, targets="torque")).splitlines()[0]
    assert not fit_memory(small_cmac(), table, targets="torque").accuracy.warning


def test_rows_without_a_target_are_left_out():
    table = surface()
    table.loc[:9, "torque"] = np.nan
    with pytest.warns(UserWarning, match="10 of 120 rows"):
        assert fit_memory(small_cmac(), table, targets="torque").rows == 110


def test_the_look_up_table_finds_the_grid_that_made_the_data():
    rng = np.random.default_rng(0)
    truth = RegularGridInterpolator([np.linspace(0, 1, 5)] * 2, rng.normal(size=(5, 5)))
    points = np.vstack([[0, 0], [1, 1], rng.random((1000, 2))])
    table = pd.DataFrame(points, columns=["a", "b"]).assign(
        y=truth(points) + rng.normal(0, 0.02, len(points))
    )
    found = rivals(LinearAssociator().fit_table(table, ["y"]), table[:800], table[800:])
    errors = {name: scores[0].value for name, (scores, _) in found.items()}
    assert found["look-up table"][1] == 25 * 16
    assert errors["look-up table"] < 0.03 < errors["gradient boosting"] < errors["linear regression"]


@pytest.mark.parametrize("kind", [DecisionTreeClassifier, DecisionTreeRegressor])
def test_each_smaller_tree_is_the_one_that_scikit_learn_would_grow(kind):
    X, asked = np.random.default_rng(0).random((2, 600, 3))
    y = np.sin(6 * X[:, :2]) * X[:, 2:]
    y = np.digitize(y[:, 0], [-0.2, 0.2]) + 5 if kind is DecisionTreeClassifier else y
    sizes = 2, 4, 16, 4096
    for leaves, rival in zip(sizes, _trees(Examples(X, y, None), asked, sizes), strict=True):
        assert np.array_equal(
            rival.answers, kind(max_leaf_nodes=leaves, random_state=0).fit(X, y).predict(asked)
        )


@pytest.mark.parametrize(
    ("memory", "frozen"),
    [(BcpnnClassifier(), False), pytest.param(CmacClassifier(), True, marks=pytest.mark.slow)],
)
def test_a_memory_too_large_for_the_board_is_shrunk_to_fit(memory, frozen):
    table, memory = digits(), memory.set_params(random_state=0)
    free = fit_memory(memory, table, targets="digit", frozen=frozen)
    fit = fit_memory(memory, table, targets="digit", frozen=frozen, board="icebreaker")
    assert not best_fit(free.memory, "icebreaker").fits
    assert best_fit(fit.memory, "icebreaker").fits and not fit.shortfall
    assert fit.memory.is_frozen == frozen
    assert fit.accuracy.scores[FIXED][0].value > free.accuracy.scores[FIXED][0].value - 0.03


def test_sizes_that_the_user_gave_are_held_and_the_nearest_says_why():
    fit = fit_memory(Cmac(8, 1500, hash_size=None, passes=1), surface(), targets="torque", board="icebreaker")
    assert "does not fit the board" in fit.shortfall and "RAM blocks" in fit.shortfall
    assert fit.memory.get_params()["tilings"] == 8


@pytest.mark.slow
def test_a_looser_error_limit_is_cheaper_and_each_holds_on_new_points():
    fits = {limit: fit_memory(Rbf(), CALIBRATION, targets="kpa", max_error=limit) for limit in (3, 40)}
    assert fits[40].design.ram_bits < fits[3].design.ram_bits
    for limit, fit in fits.items():
        assert not fit.shortfall
        assert np.sqrt(fit.memory.assess(true_pressures())[0].rows.max()) < 1.5 * limit


def test_an_error_limit_that_nothing_meets_gives_the_nearest():
    fit = fit_memory(small_cmac(), surface(), targets="torque", max_error=1e-6)
    assert "the nearest has a largest error of" in fit.shortfall and not fit.figures()["met"]


def test_a_classifier_s_report_and_frozen_model(tmp_path):
    iris = load_iris(as_frame=True)
    table = iris.data.assign(species=iris.target_names[iris.target])
    result = run_job(BcpnnClassifier(), table, tmp_path, targets=["species"], frozen=True, simulator="native")
    assert load(tmp_path / "model.npz").is_frozen
    assert "accuracy" in (tmp_path / "datasheet.md").read_text()
    confusion = pd.read_csv(tmp_path / "confusion.csv", index_col=0).to_numpy()
    assert confusion.trace() / confusion.sum() == pytest.approx(result.accuracy.scores[FIXED][0].value)
    with opened(tmp_path / "report.html") as page:
        text = page.locator("main").inner_text()
    assert all(words in text for words in ("gradient boosting", "iCEBreaker", "Response to the main inputs"))


def test_a_run_that_is_stopped_leaves_the_earlier_one_whole(tmp_path, monkeypatch):
    def stop(*_, **__):
        raise KeyboardInterrupt

    def contents():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    OutputDirectory(tmp_path).write({"report.html": "PASS", "rtl/mnemogate_core.v": "verified"})
    before = contents()
    monkeypatch.setattr(job, "verify_export", stop)
    with pytest.raises(KeyboardInterrupt):
        run_job(small_cmac(), surface(60), tmp_path, targets=["torque"])
    assert contents() == before


@pytest.mark.slow
def test_a_build_that_outgrows_its_estimate_is_tried_again_smaller(monkeypatch):
    asked = []

    def build_files(memory, board, **_):
        asked.append(best_fit(memory, board))
        if len(asked) == 1:
            raise DoesNotFitError.of(asked[0].board, "RAM blocks", 33, 30)
        return "build", {}

    monkeypatch.setattr(job, "build_files", build_files)
    memory = BcpnnClassifier(random_state=0)
    fitter = Fitter(memory, digits()[:300], ["digit"], None, Needs("icebreaker"), lambda message: None)
    fit, build, _ = job._built(fitter, fitter.fit(), "core", None)
    assert build == "build" and not fit.shortfall
    assert fullness(asked[1]) <= fullness(asked[0]) * 30 / 33


@pytest.mark.slow
def test_one_command_from_a_table_to_a_bitstream(tmp_path):
    result = run_job(Cmac(random_state=0), CALIBRATION, tmp_path, targets=["kpa"], board="icebreaker")
    assert result.verification.passed and Path(result.build.bitstream).stat().st_size > 100_000
    assert "As built for the icebreaker" in (tmp_path / "report.html").read_text()
