import copy
import io
import pickle
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils.estimator_checks import estimator_checks_generator

from mnemogate.model import Cmac, CmacClassifier, InputError, load
from mnemogate.model.errors import SaturationWarning
from mnemogate.model.modelfile import to_bytes

RNG = np.random.default_rng(0)
X = RNG.uniform(0, 1, (600, 2))
Y = np.sin(4 * X[:, 0]) * X[:, 1]
EVERYTHING = {"depth": 2, "depth_until": 500, "average_from": 50, "decay_steps": 90, "tunable_rate": True}


def memory(**options):
    return Cmac(
        **{"tilings": 8, "levels": 33, "bounds": [(0, 1), (0, 1)], "target_bounds": (-1, 1)} | options
    )


CHECKS = [
    (estimator, check)
    for each in (Cmac(16, 9, rate=0.5, passes=8), CmacClassifier(16, cuts=3, smoothing=1, passes=0))
    for estimator, check in estimator_checks_generator(each)
    if "array_api" not in check.func.__name__
]


@pytest.mark.filterwarnings("ignore::mnemogate.model.errors.SaturationWarning")
@pytest.mark.parametrize(("estimator", "check"), CHECKS, ids=[check.func.__name__ for _, check in CHECKS])
def test_scikit_learn_rules(estimator, check):
    starts_with_partial_fit = "n_features" in check.func.__name__
    bounds = {name: (-9, 9) for name in estimator.get_params() if name.endswith("bounds")}
    check(clone(estimator).set_params(**bounds) if starts_with_partial_fit else estimator)


@pytest.mark.parametrize("options", [{}, {"bits": None}, EVERYTHING], ids=str)
def test_single_calls_equal_batches(options):
    single, batch = memory(**options), memory(**options).partial_fit(X, Y)
    forms = list, tuple, np.array, lambda x: pd.Series(x)
    for row, (x, y) in enumerate(zip(X.tolist(), Y, strict=True)):
        x = forms[row % 4](x)
        assert single.predict_one(x) == single.learn_one(x, y)
    assert [single.predict_one(x) for x in X] == batch.predict(X).tolist()


def test_outputs_are_learned_independently():
    both = memory(target_bounds=[(-1, 1), (0, 100)]).partial_fit(X, np.column_stack([Y, 50 * Y + 50]))
    alone = memory().partial_fit(X, Y).predict(X)
    np.testing.assert_allclose(both.predict(X), np.column_stack([alone, 50 * alone + 50]))
    assert both.predict_one(X[0]).tolist() == both.learn_one(X[0], [0, 0]).tolist()


def test_threads_change_no_bit():
    cmac, many = memory().partial_fit(X, Y), np.tile(X, (400, 1))
    assert np.array_equal(cmac.predict(many), np.tile(cmac.predict(X), 400))
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(cmac.predict_one, many[:3000])) == cmac.predict(many[:3000]).tolist()


def test_integer_codes_can_pass_through_unscaled():
    cmac = Cmac(8, 4096, bounds=[(0, 4095)], target_bounds=(-(2**14), 2**14))
    codes, targets = np.arange(4096)[:, None], np.linspace(-32768, 32767, 4096).astype(int)
    assert all(map(np.array_equal, cmac.encode(codes, targets), (codes, targets), strict=True))
    assert np.array_equal(cmac.decode(targets), targets)


@pytest.mark.parametrize("kind", [np.int8, np.uint64, np.float32, object])
def test_equal_values_of_any_type_give_equal_results(kind):
    whole = np.rint(X * 20), np.rint(Y * 20 + 20)
    expected = Cmac(4, 9).fit(*whole).predict(whole[0])
    other = [np.asfortranarray(array.astype(kind)) for array in whole]
    assert np.array_equal(Cmac(4, 9).fit(*other).predict(other[0]), expected)


@pytest.mark.parametrize(("offset", "scale"), [(1e9, 1), (0, 1e-9), (-1e15, 1e6)])
def test_large_offsets_and_tiny_scales_keep_their_accuracy(offset, scale):
    plain = Cmac(degree=2, intervals=4).fit(X, Y).predict(X)
    moved = (
        Cmac(degree=2, intervals=4).fit(X * scale + offset, Y * scale + offset).predict(X * scale + offset)
    )
    assert np.std((moved - offset) / scale - Y) == pytest.approx(np.std(plain - Y), rel=0.05)


def test_constant_columns_and_a_single_row():
    assert Cmac().fit(np.column_stack([X, np.ones(600)])[:40], Y[:40]).config_.levels[2] == 1
    assert Cmac().fit(X[:20], np.full(20, 1e-9)).predict(X[:3]).tolist() == [1e-9] * 3
    assert Cmac().fit([[1, 2]], [5]).predict_one([0, 0]) == 5


@pytest.mark.parametrize(
    "options",
    [
        {},
        EVERYTHING | {"hash_size": 100, "formats": {"weight": "stochastic"}},
        EVERYTHING | {"bits": None, "depth": 4},
        {"bits": None, "rule": "rls"},
    ],
    ids=str,
)
def test_saved_loaded_and_continued_equals_straight_through(options, tmp_path):
    straight = memory(**options).partial_fit(X, Y)
    half = memory(**options).partial_fit(X[:300], Y[:300])
    half.predict_one(X[0])
    half.save(tmp_path / "half.npz")
    for resumed in load(tmp_path / "half.npz"), copy.deepcopy(half), pickle.loads(pickle.dumps(half)):
        resumed.learn_one(X[300], Y[300])
        resumed.partial_fit(X[301:], Y[301:])
        assert np.array_equal(resumed.weights_, straight.weights_)
        assert resumed.status() == straight.status()


@pytest.mark.parametrize("learn", [Cmac.partial_fit, lambda cmac, X, y: cmac.learn_one(X[0].tolist(), y[0])])
def test_a_target_that_the_format_cannot_hold_is_refused(learn):
    cmac = Cmac(4, 9, rate=0.5, passes=2).fit(X, Y)
    before = to_bytes(cmac)
    with pytest.raises(InputError, match=r"y is 5\.\d+ in row \d+, but .* target_bounds"):
        learn(cmac, X, Y + 5)
    assert to_bytes(cmac) == before
    with pytest.raises(InputError, match="holds only -2 to 2"):
        memory().fit(X, Y + 5)


def test_clamped_inputs_are_told_once_and_change_no_saved_byte():
    cmac = memory().partial_fit(X, Y)
    before = to_bytes(cmac)
    with pytest.warns(SaturationWarning, match="x1 is 7, outside its bounds of 0 to 1") as told:
        assert cmac.predict([[0, 7]]) == cmac.predict_one([0, 9]) == cmac.predict_one([0, 1])
    assert (len(told), cmac.status()["clamped_inputs"], to_bytes(cmac)) == (1, 2, before)


def test_looking_at_an_empty_memory_changes_nothing():
    cmac = Cmac(bounds=(0, 1), target_bounds=(0, 1))
    before = vars(cmac).copy()
    assert cmac.predict_one({"a": 0, "b": 1}) == cmac.predict(X)[0] == 0.5
    assert cmac.describe() and cmac.status()
    assert vars(cmac) == before


def test_a_frozen_memory_refuses_every_way_to_learn():
    frozen = memory().partial_fit(X, Y).freeze()
    frozen.predict_one([0, 0])
    for call in frozen.learn_one, frozen.adjust_one:
        with pytest.raises(InputError, match="frozen"):
            call([0, 0], 1)


@pytest.mark.parametrize(
    ("member", "change"),
    [
        ("weights.npy", lambda data: data[:-8] + (1 << 40).to_bytes(8, "little")),
        ("mnemogate.json", lambda data: data.replace(b'"previous": [\n   0', b'"previous": [\n   33')),
        ("mnemogate.json", lambda data: data.replace(b'"outputs": 1', b'"outputs": 1000000000')),
    ],
)
def test_a_file_with_values_out_of_range_is_refused(member, change, tmp_path):
    memory(depth=2).save(path := tmp_path / "model.npz")
    with zipfile.ZipFile(io.BytesIO(path.read_bytes())) as good, zipfile.ZipFile(path, "w") as bad:
        for name in good.namelist():
            bad.writestr(name, change(good.read(name)) if name == member else good.read(name))
    with pytest.raises(InputError, match=r"weights are out of range|previous must|outputs must"):
        load(path)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda cmac: cmac.partial_fit(X, np.where(np.arange(600) == 599, np.nan, Y)), "row 599.*NaN"),
        (lambda cmac: cmac.partial_fit([[0, 0], [5, np.inf]], [1, 1]), "row 1, column 1.*infinite"),
        (lambda cmac: cmac.partial_fit(X, Y[:5]), "600 rows"),
        (lambda cmac: cmac.partial_fit(X, X), "2 columns"),
        (lambda cmac: cmac.partial_fit([["a", "b"]], [1]), "is not a number"),
        (lambda cmac: cmac.fit(X[:0], Y[:0]), "0 sample"),
        (lambda cmac: cmac.predict([[9, 9], [np.nan, 0]]), "row 1.*NaN"),
        (lambda cmac: cmac.predict(np.ma.masked_less(X, 0.5)), "blank"),
        (lambda cmac: cmac.learn_one([0, 0], np.nan), "y.*NaN"),
        (lambda cmac: cmac.learn_one([0], 1), "1 values"),
        (lambda cmac: cmac.learn_one([0, 0, 1], []), "3 values"),
        (lambda cmac: cmac.learn_one([0, 0], None), "y.*blank"),
        (lambda cmac: cmac.predict_one(["0", "1"]), "is not a number"),
        (lambda cmac: cmac.configure(rate=0.5), "tunable_rate"),
        (lambda cmac: cmac.configure(layer=2), "no run-time setting"),
        (lambda cmac: cmac.configure(learning=2), "learning must be"),
    ],
)
def test_a_failed_call_names_its_cause_and_changes_nothing(call, message):
    cmac = memory().partial_fit(X, Y)
    before = cmac.weights_, cmac.status()
    with pytest.raises(InputError, match=message):
        call(cmac)
    assert np.array_equal(cmac.weights_, before[0])
    assert cmac.status() == before[1]


@pytest.mark.parametrize(
    "options",
    [
        *({"tilings": value} for value in (0, 1025, 2.5, "many")),
        *({"levels": value} for value in (0, (3, 3, 3), 10**9, None, [])),
        *({"bounds": value} for value in ((1, 0), [(0, 1)] * 3, (0, np.inf), "wide", [])),
        *({"rate": value} for value in (0, 2, np.nan)),
        {"target_bounds": (1, 1)},
        {"rate": 1.5, "depth": 3, "bits": None},
        {"passes": 0},
        {"hash_size": 4},
        {"bits": 1},
        {"offsets": "random"},
        {"depth_until": 5},
        {"random_state": "x"},
        {"degree": 3},
        {"cuts": 2, "degree": 1},
        {"periodic": ["angle"]},
        {"periodic": [2]},
        {"ram_bits": 100},
        {"smoothing": -1},
    ],
    ids=str,
)
def test_bad_parameters_are_named(options):
    with pytest.raises(InputError, match=next(iter(options))):
        memory(**options).fit(X, Y)


def test_incremental_learning_needs_bounds():
    for call in lambda cmac: cmac.partial_fit(X, Y), lambda cmac: cmac.learn_one([0, 0], 1):
        with pytest.raises(NotFittedError, match="bounds and target_bounds"):
            call(Cmac())
    assert Cmac(bounds=(0, 1), target_bounds=(0, 1)).partial_fit(X, X).predict(X).shape == X.shape


def test_a_failed_first_call_does_not_fix_the_sizes():
    cmac = Cmac(bounds=(0, 1), target_bounds=(0, 1))
    with pytest.raises(InputError):
        cmac.learn_one([0, 0, np.nan], 1)
    cmac.learn_one([0, 0], 1)
    assert cmac.predict_one([0, 0]) == 1


def test_run_time_settings():
    cmac = memory(tunable_rate=True, average_from=0)
    cmac.configure(learning=False).learn_one([0, 0], 1)
    assert cmac.predict_one([0, 0]) == 0
    cmac.configure(learning=True, rate=0.5).partial_fit([[0, 0]] * 2, [1, 1])
    assert (cmac.predict_one([0, 0]), cmac.configure(layer=1).predict_one([0, 0])) == (0.625, 0.75)
    assert cmac.status()["rate"] == 0.5


def test_columns_are_matched_by_name():
    table = pd.DataFrame({"a": X[:, 0], "height": Y, "b": X[:, 1]})
    cmac = memory().fit_table(table, ["Height"])
    expected = cmac.predict(X)
    assert np.array_equal(cmac.predict_table(table[["b", "a"]])["height"], expected)
    assert np.array_equal(cmac.predict(table[["b", "a"]]), expected)
    assert cmac.predict_one({"b": X[0, 1], "a": X[0, 0]}) == expected[0]
    assert cmac.assess(table)[0].value == pytest.approx(np.sqrt(np.mean((expected - Y) ** 2)))
    assert "input 1 (b)" in cmac.describe()
    assert cmac.weight_image()[1].shape == (10, 20)
    with pytest.raises(InputError, match="'b'"):
        cmac.predict(table[["a", "height"]])
