"""Each kind of estimator, from a table to its C driver and its raw requests, against its own `predict`."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier

from mnemogate.hw import design_for
from mnemogate.hw.buses.ports import bare_signature
from mnemogate.hw.export.package import export_files
from mnemogate.hw.inputs.traffic import plain_fields
from mnemogate.hw.protocol import Outcome, Verb
from mnemogate.model import (
    Bcpnn,
    BcpnnClassifier,
    Cmac,
    CmacClassifier,
    Hopfield,
    LinearAssociator,
    Rbf,
    Sarsa,
    SaturatedHopfield,
)
from tests.memories import animals

from .firmware import Firmware, ModelCore, by_position

pytestmark = pytest.mark.filterwarnings("ignore::mnemogate.model.errors.SaturationWarning")

ESTIMATORS = {
    "associator": LinearAssociator(),
    "hebb": LinearAssociator(rule="hebb"),
    "cmac": Cmac(4, 24, adjustable=True),
    "cmac-splines": Cmac(degree=2, intervals=4),
    "cmac-classifier": CmacClassifier(ram_bits=2000),
    "rbf": Rbf(max_neurons=6),
    "bcpnn-classifier": BcpnnClassifier(bins=20),
}


def readings(rows, seed, reach=1.0):
    rng = np.random.default_rng(seed)
    adc, celsius = (2048 + reach * rng.uniform(-1500, 1500, rows)).round(), rng.integers(-20, 60, rows)
    return pd.DataFrame({"ADC code": adc, "°C": celsius, "volts": reach * rng.random(rows)})


@pytest.fixture(scope="module", params=ESTIMATORS)
def trained(request):
    memory, X = clone(ESTIMATORS[request.param]), readings(200, 0)
    y = np.sin(X["ADC code"] / 900) + X["°C"] / 50 + X["volts"]
    y = np.where(y > 1.4, "high", "low") if is_classifier(memory) else y.to_numpy()
    return memory.fit(X, y), X, y


def as_output(memory, y):
    return np.searchsorted(memory.classes_, y) if is_classifier(memory) else y


def test_the_driver_in_units_predicts_and_learns_as_python_does(trained, tmp_path):
    memory, _, y = trained
    design, asked = design_for(memory), readings(100, 1, reach=1.3) + 0.25 * (np.arange(100) % 2)[:, None]
    core = ModelCore(design)
    firmware, rows = Firmware(design, core, tmp_path, by_position(design)), np.ascontiguousarray(asked)
    got = np.empty((len(rows), 1))
    assert {firmware.call("predict", row, answer) for row, answer in zip(rows, got, strict=True)} == {0}
    assert got[:, 0] == pytest.approx(as_output(memory, memory.predict(asked)), rel=1e-12)

    if "core_train(" in (tmp_path / "core.h").read_text():
        twin = memory.with_machine(memory.local_machine().copy())
        twin.partial_fit(asked[:20], y[:20])
        targets = as_output(memory, y[:20]).astype(float)[:, None]
        assert {firmware.call("train", row, each) for row, each in zip(rows, targets, strict=False)} == {0}
        if Verb.ADJUST in design.protocol.commands:
            twin.adjust(asked[:20], y[:20] / 10)
            assert {firmware.call("correct", *pair) for pair in zip(rows, targets / 10, strict=False)} == {0}
        for name, array in twin.local_machine().state().items():
            assert np.array_equal(core.machine.state()[name], array)


def test_every_raw_code_gets_pythons_answer(trained):
    memory, X, _ = trained
    design = design_for(memory)
    adc, celsius, volts = design.signals.inputs
    assert (adc.raw.field.span, celsius.raw.field.span, volts.raw.stairs) == ((0, 4095), (-128, 127), None)
    codes = np.arange(4096)
    asked = pd.DataFrame({"ADC code": codes, "°C": codes % 256 - 128, "volts": X["volts"].min()})

    seen = []
    machine = memory.local_machine().copy()
    machine.recall = lambda levels: seen.append(levels.copy()) or design.machine.recall(levels)
    memory.with_machine(machine).predict(asked)
    levels = np.concatenate(seen)
    [converted] = plain_fields(design.protocol.inputs, (codes, codes % 256 - 128, levels[:, 2]))
    assert np.array_equal(converted, levels)


def test_the_driver_restores_rows_as_python_does(tmp_path):
    memory, damaged = Bcpnn(bins=4, clamp=False).fit_table(animals()), animals(30)
    damaged = damaged.mask(np.random.default_rng(0).random(damaged.shape) < 0.25)
    damaged.loc[::5, "mass"] = 8.5
    design, [stage, _] = design_for(memory), memory.signals()
    firmware = Firmware(design, ModelCore(design), tmp_path, by_position(design))
    rows = stage.read(damaged).values
    rows = np.where(np.isnan(rows) & [bool(words) for words in stage.words], -1, rows)
    got = np.empty_like(rows)
    assert {firmware.call("predict", row, answer) for row, answer in zip(rows, got, strict=True)} == {0}
    assert np.array_equal(got, stage.read(memory.predict_table(damaged)).values)


def switches(rows, seed):
    bits = np.random.default_rng(seed).integers(2, size=(rows, 24))
    return pd.DataFrame(5.0 * bits, columns=[f"s{k}" for k in range(24)]).assign(
        door=np.array(["open", "shut"])[np.arange(rows) % 2]
    )


def as_doubles(table):
    return np.ascontiguousarray(table.assign(door=table.door.map({"open": 0, "shut": 1}).fillna(-1)), float)


@pytest.mark.parametrize("memory", [Hopfield(max_sweeps=1), SaturatedHopfield(max_sweeps=1)], ids=repr)
def test_the_driver_settles_rows_as_python_does(memory, tmp_path):
    """One sweep leaves the saturated network between its ends."""
    memory, cues, rng = clone(memory).fit_table(switches(2, 0)), switches(60, 1), np.random.default_rng(0)
    cues = cues.assign(s0=rng.uniform(-2, 7, 60), s1=2.5).mask(rng.random(cues.shape) < 0.3)
    cues.iloc[0] = np.nan
    design, rows = design_for(memory), as_doubles(cues)
    firmware, got = Firmware(design, ModelCore(design), tmp_path, by_position(design)), np.empty_like(rows)
    assert {firmware.call("predict", row, answer) for row, answer in zip(rows, got, strict=True)} == {0}
    np.testing.assert_allclose(got, as_doubles(memory.predict_table(cues)), rtol=1e-12)
    assert {"in_door", "out_s3"} <= bare_signature(design).members.keys()
    assert "open is -1, shut is +1" in export_files(memory, bus="ports")["datasheet.md"]


def test_the_driver_stores_a_row_as_python_does(tmp_path):
    memory, more = Hopfield(rule="hebb").fit_table(switches(2, 0)), switches(2, 1).assign(s0=[2.5, 2.6])
    design = design_for(memory)
    core = ModelCore(design)
    firmware, rows = Firmware(design, core, tmp_path, by_position(design)), as_doubles(more)
    assert {firmware.call("train", row, row) for row in rows} == {0}
    rows[0, 4] = np.nan
    assert firmware.call("train", rows[0], rows[0]) == Outcome.OUT_OF_RANGE
    assert np.array_equal(core.machine.weights, memory.learn_table(more).local_machine().weights)


AGENT = """
int step(core_device *device, const double *x, const double *reward, const int64_t *is_first, double *y) {
  const core_inputs inputs = {x[0], x[1]};
  core_outputs outputs = {0};
  const uint8_t event = *is_first ? CORE_EVENT_START : CORE_EVENT_STEP;
  const int answer = core_train(device, &inputs, *reward, event, &outputs);
  *y = outputs.action;
  return answer;
}
"""


def test_the_driver_runs_an_agent_as_python_does(tmp_path):
    agent, rng = Sarsa([(0, 1), (-3, 3)], 3, epsilon=0.2, random_state=0), np.random.default_rng(0)
    design, action = design_for(agent), np.empty(1)
    firmware = Firmware(design, ModelCore(design), tmp_path, AGENT)
    for step, (x, reward) in enumerate(zip(rng.random((200, 2)), rng.uniform(-1, 1, (200, 1)), strict=True)):
        assert firmware.call("step", x, reward, np.array([step == 0], np.int64), action) == 0
        assert action[0] == (agent.step(x, reward[0]) if step else agent.start(x))
