import io
import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

from mnemogate.cli import COMMANDS, main
from mnemogate.model import load
from mnemogate.model.kinds import KINDS
from tests.memories import CASES, surface

FILES = Path(__file__).parents[1] / "cases"
SMALL_CMAC = "--target torque --tilings 4 --levels 9 --rate 0.5 --passes 3"


def invoke(line, *more):
    return CliRunner().invoke(main, [*line.split(), *more], catch_exceptions=False)


def succeed(line, *more):
    result = invoke(line, *more)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    surface().to_csv("data.csv", index=False)
    return tmp_path


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "mnemogate.cli", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert all(f"\n  {name} " in result.stdout for name in COMMANDS)
    assert [name for name in ("numpy", "amaranth", "numba") if f" {name}\n" in result.stderr] == []


@pytest.mark.parametrize("kind", KINDS)
def test_each_parameter_is_an_option(kind):
    text = succeed(f"fit {kind} --help")
    names = [name for estimator in KINDS[kind].estimators() for name in estimator().get_params()]
    assert all(f"--{name.replace('_', '-')}" in text for name in names)


ONE_FOR_EACH_TASK = "cmac", "bcpnn-classifier", "hopfield"


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=() if name in ONE_FOR_EACH_TASK else pytest.mark.slow) for name in CASES],
)
def test_run_gives_a_verified_core_that_predicts_as_the_model(name):
    kind, memory, table, targets = CASES[name]
    table.to_csv("data.csv", index=False)
    defaults = type(memory)().get_params()
    options = [
        f"--{key.replace('_', '-')}={value}"
        for key, value in memory.get_params().items()
        if value != defaults[key]
    ]
    options += [f"--target={target}" for target in targets]
    result = json.loads(succeed(f"run {kind} data.csv -o out --simulator native --json", *options))
    assert result["verification"]["passed"]
    assert "PASS" in Path("out/report.html").read_text()

    succeed(f"fit {kind} data.csv -o model.npz", *options)
    assert Path("model.npz").read_bytes() == Path("out/model.npz").read_bytes()
    assert json.loads(succeed("info model.npz --json"))["ram_bits"] == result["ram_bits"]
    answers = succeed("predict model.npz data.csv")
    assert len(pd.read_csv(io.StringIO(answers))) == len(table)
    assert succeed("predict model.npz data.csv --on rtl") == answers

    table[table.columns[::-1]].rename(columns=lambda column: f" {column.upper()}").to_csv(
        "other.csv", index=False, sep=";", decimal=","
    )
    assert succeed("predict model.npz other.csv") == answers


def test_predict_answers_every_piped_row():
    succeed(f"fit cmac data.csv {SMALL_CMAC} -o model.npz")
    piped = CliRunner().invoke(main, ["predict", "model.npz", "-"], input=surface(3000).to_csv(index=False))
    assert len(piped.stdout.splitlines()) == 3001


@pytest.mark.parametrize("kind", ["cmac", "bcpnn"])
def test_codes_keep_their_leading_zeros(kind):
    succeed(f"fit {kind} --target cls -o model.npz", str(FILES / "codes-train.csv"))
    assert succeed("predict model.npz", str(FILES / "codes-one-row.csv")) == "cls\nbond\n"
    succeed(f"fit {kind} --target cls -o model.npz", str(FILES / "classes-with-zeros.csv"))
    assert sorted(load("model.npz").classes_) == ["001", "007", "01", "1"]


@pytest.mark.parametrize(
    ("values", "task", "other"),
    [
        ([-1, 1], "classify", "regress"),
        ([1, 2, 3, None], "classify", "regress"),
        ([4, 6, 8], "regress", "classify"),
        ([0, 1] * 20 + [2], "regress", "classify"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*rows")
def test_whole_numbers_are_classes_if_they_look_numbered(values, task, other):
    table = surface()
    table.assign(torque=(values * len(table))[: len(table)]).to_csv("data.csv", index=False)
    guessed = invoke("fit cmac data.csv --target torque --tilings 4 -o guessed.npz")
    succeed(f"fit cmac data.csv --target torque --tilings 4 --task {other} -o told.npz")
    assert [load(name).task for name in ("guessed.npz", "told.npz")] == [task, other]
    assert f"--task {other}" in guessed.stderr


@pytest.mark.parametrize(("option", "inputs"), [("--drop time", ["a", "b"]), ("--input b", ["b"])])
def test_columns_can_be_left_out(option, inputs):
    succeed(f"fit associator --target y {option} -o model.npz", str(FILES / "timestamp.csv"))
    assert list(load("model.npz").feature_names_in_) == inputs


def test_fit_prints_a_short_summary_and_fails_when_a_limit_is_missed():
    summary = succeed(f"fit cmac data.csv {SMALL_CMAC} -o model.npz")
    assert len(summary.splitlines()) < 10 and "RMS error" in summary and "RAM" in summary
    missed = invoke(f"fit cmac data.csv {SMALL_CMAC} --max-error 1e-9 -o nearest.npz")
    assert missed.exit_code == 1 and "the nearest has" in missed.stderr and Path("nearest.npz").exists()


def test_an_agent_needs_no_table():
    succeed("new sarsa --bounds (0,1),(0,1) --actions 3 -o agent.npz")
    figures = json.loads(succeed("info agent.npz --json --board icebreaker"))
    assert figures["board"]["fits"] and figures["board"]["luts"] > 0
    assert len(figures["scaling"]["inputs"]) == 2
    assert "not trained from a table" in invoke("fit sarsa data.csv -o m.npz").stderr


def test_run_without_simulators_says_what_it_used(monkeypatch, folder):
    monkeypatch.setenv("PATH", str(folder))
    result = invoke(f"run cmac data.csv {SMALL_CMAC} -o out")
    assert result.exit_code == 0
    assert "No Icarus or Verilator found" in result.stderr
    assert "PASS" in result.stdout and "Amaranth's own simulator" in result.stdout


def test_column_names_stay_text_in_the_report_and_the_export():
    nasty = "<script>*/ $finish; `x` $a_b$ [exec]"
    surface().rename(columns={"torque": nasty, "speed": f"={nasty}"}).to_csv("data.csv", index=False)
    succeed("run cmac data.csv --tilings 4 --levels 9 -o out --simulator native --target", nasty)
    assert "&lt;script&gt;" in Path("out/report.html").read_text()
    assert [path for path in Path("out").rglob("*.*") if b"<script>" in path.read_bytes()] == []


def test_a_config_file_gives_options_and_the_command_line_overrides_it():
    Path("job.toml").write_text(
        'target = "torque"\ntilings = 4\nlevels = [9, 5]\nhash_size = "none"\npasses = 2\n'
        '[formats]\nweight = "12 wrap"\n'
    )
    succeed("fit cmac data.csv --config job.toml --tilings 2 -o model.npz")
    cmac = load("model.npz")
    assert (cmac.tilings, cmac.levels, cmac.hash_size) == (2, [9, 5], None)
    weight = cmac.machine_.formats["weight"]
    assert (weight.width, weight.overflow) == (12, "wrap")


def test_a_mismatch_exits_non_zero_and_can_leave_a_waveform():
    succeed(f"fit cmac data.csv {SMALL_CMAC} -o model.npz")
    succeed("export model.npz -o out --name arm")
    assert "PASS" in succeed("verify out --simulator native")
    for contents in Path("out/rtl").glob("*.mem"):
        *others, last = contents.read_text().splitlines()
        contents.write_text("\n".join([*others, f"{int(last, 16) ^ 1:x}\n"]))
    Path("waves.vcd").write_text("theirs")
    result = invoke("verify out --simulator icarus --requests 5 --waves")
    assert result.exit_code == 1
    assert "FAIL" in result.stderr and "but the core gave" in result.stderr
    assert Path("waves.vcd").read_text() == "theirs" and Path("waves-2.vcd").stat().st_size > 1000


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("fit cmack data.csv -o m.npz", "KIND must be one of"),
        ("fit cmac absent.csv --target torque -o m.npz", "does not exist"),
        ("fit cmac data.csv -o m.npz", "--target"),
        ("fit cmac data.csv --target torc -o m.npz", "torc"),
        ("fit cmac data.csv --target torque -o data.csv", "not a mnemogate model file"),
        ("fit cmac data.csv --target torque --tilings many -o m.npz", "tilings"),
        ("fit cmac data.csv --target torque --tilings 2.5 -o m.npz", "tilings"),
        ("fit cmac data.csv --target torque --formats 12 -o m.npz", "QUANTITY=FORMAT"),
        ("fit cmac data.csv --target torque --config data.csv -o m.npz", "not valid TOML"),
        (f"fit cmac data.csv {SMALL_CMAC} -o data.csv/m.npz", "data.csv"),
        (
            "fit bcpnn data.csv --target torque --hypercolumns 3 -o m.npz",
            "does not apply to a BcpnnClassifier",
        ),
        ("new cmac -o m.npz", "bounds"),
        ("new bcpnn --hypercolumns 100000 --units 100000 -o m.npz", "100000"),
        ("new cmac --bounds 0,1 --target-bounds 0,1 --hash-size 1000000000000 -o m.npz", "hash_size"),
        ("predict data.csv data.csv", "not a mnemogate model file"),
        ("verify .", "not an export"),
        (f"run cmac data.csv {SMALL_CMAC} --bits none -o out", "float model has no core"),
        (f"run cmac data.csv {SMALL_CMAC} --name 9lives -o out", "9lives"),
        (f"fit cmac data.csv {SMALL_CMAC} --board arty -o m.npz", "icebreaker"),
        (f"fit cmac data.csv {SMALL_CMAC} --max-error -1 -o m.npz", "max_error"),
        (f"fit cmac data.csv {SMALL_CMAC} --drop sped -o m.npz", "no column 'sped'"),
        (f"run cmac data.csv {SMALL_CMAC} --board icebreaker --bus axi -o out", "through its UART"),
        ("reproduce newrb --size 3 -o out", "no --size"),
    ],
)
def test_an_ordinary_mistake_gets_one_message_and_writes_nothing(line, cause, folder):
    result = invoke(line)
    assert result.exit_code != 0
    assert cause in result.stderr.splitlines()[-1]
    assert [path.name for path in folder.iterdir()] == ["data.csv"]
