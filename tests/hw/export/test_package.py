import os
import re
import shutil
import sys

import numpy as np
import pytest

from mnemogate.hw.buses.catalog import BUSES
from mnemogate.hw.export import check_name, export
from mnemogate.model import Cmac, Hopfield
from mnemogate.model.errors import InputError
from mnemogate.sim import tools
from mnemogate.sim.verification import verify_export


def small_cmac():
    X = np.random.default_rng(0).random((50, 2))
    return Cmac(tilings=2, levels=5, bounds=[(0, 1)] * 2, target_bounds=(0, 1)).partial_fit(X, X[:, 0])


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def run_bench(folder):
    sources = [*folder.glob("tb/*.v"), *folder.glob("rtl/*.v")]
    tools.run(["iverilog", "-o", folder / "bench.vvp", *sources])
    return tools.run(["vvp", folder / "bench.vvp"], folder / "tb")


@pytest.fixture(scope="module")
def exports(tmp_path_factory):
    return {
        bus: export(small_cmac(), tmp_path_factory.mktemp(bus), name=f"{bus}_core", bus=bus) for bus in BUSES
    }


@pytest.fixture
def copy(exports, tmp_path):
    return shutil.copytree(exports["stream"], tmp_path / "copy")


@pytest.mark.parametrize("bus", BUSES)
def test_it_lints_and_its_own_bench_passes(exports, bus, tmp_path):
    folder = shutil.copytree(exports[bus], tmp_path / "copy")
    assert tools.run(["verilator", "--lint-only", "--quiet", *folder.glob("rtl/*.v")]) == ""
    assert run_bench(folder).startswith("PASS")
    has_registers = "| SEND | 0x0c |" in (folder / "datasheet.md").read_text()
    assert has_registers == (bus in ("axi", "wishbone"))


def test_another_process_writes_the_same_bytes(exports, tmp_path):
    command = [sys.executable, "-m", "mnemogate.cli", "export", exports["axi"] / "model.npz", "-o", tmp_path]
    tools.run([*command, "--name", "axi_core", "--bus", "axi"], env=os.environ | {"PYTHONHASHSEED": "7"})
    assert contents(tmp_path) == contents(exports["axi"])


def test_different_cores_share_a_design_and_a_program(exports, tmp_path):
    hopfield = export(Hopfield().fit(np.array([[1, -1, 1, -1]])), tmp_path / "other", name="other", bus="axi")
    folders = [hopfield, *exports.values()]
    instances = "".join(f'`include "{folder}/instance.vh"\n' for folder in folders)
    (tmp_path / "top.v").write_text(
        f"`default_nettype none\nmodule top;\n{instances}endmodule\n`default_nettype wire\n"
    )
    sources = [path for folder in folders for path in folder.glob("rtl/*.v")]
    assert (
        tools.run(["verilator", "--lint-only", "--quiet", "--top-module", "top", "top.v", *sources], tmp_path)
        == ""
    )

    drivers = [path for folder in folders for path in folder.glob("driver/*.c")]
    includes = "".join(f'#include "{path.with_suffix(".h")}"\n' for path in drivers)
    (tmp_path / "main.c").write_text(
        includes + "int main(void) { return OTHER_FINGERPRINT == AXI_CORE_FINGERPRINT; }\n"
    )
    tools.run(["cc", "-Wall", "-Werror", "-o", "main", "main.c", *drivers], tmp_path)
    tools.run([tmp_path / "main"])


def test_fusesoc_simulates_and_lints_it(exports, tmp_path):
    home = {name: str(tmp_path) for name in ("XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME")}
    command = [sys.executable, "-m", "fusesoc.main", "--cores-root", exports["axi"], "run", "--target"]
    assert "PASS" in tools.run([*command, "sim", "axi_core"], tmp_path, os.environ | home)
    assert "%Warning" not in tools.run([*command, "lint", "axi_core"], tmp_path, os.environ | home)


def test_an_export_verifies_through_its_bus(exports):
    verify_export(exports["axi"], simulator="icarus", requests=50).check()


def test_a_flipped_weight_in_the_verilog_fails(copy):
    rtl = copy / "rtl/stream_core.v"
    rtl.write_text(
        re.sub(
            r"(\[4\] = 16'h\w{3})(\w)",
            lambda word: f"{word[1]}{int(word[2], 16) ^ 1:x}",
            rtl.read_text(),
            count=1,
        )
    )
    assert "read(address=" in verify_export(copy, simulator="icarus", requests=0).mismatch
    assert run_bench(copy).startswith("FAIL")


def test_a_flipped_expected_bit_fails(copy):
    lines = (copy / "tb/expected.mem").read_text().split()
    lines[5] = f"{int(lines[5], 16) ^ 1 << 9:09x}"
    (copy / "tb/expected.mem").write_text("\n".join(lines))
    assert "not tb/*.mem: request 4," in verify_export(copy, simulator="icarus", requests=0).mismatch
    assert run_bench(copy).startswith("FAIL: request 4:")


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("core.json", "{", "core.json is damaged"),
        ("core.json", '{"name": "../x", "lanes": 2, "frozen": false, "bus": "axi"}', "must be a letter"),
        ("tb/stimulus.mem", "100000000\nxyz\n", "stimulus.mem, line 2"),
        ("tb/expected.mem", "", "whole message"),
    ],
)
def test_a_damaged_export_is_refused(copy, file, text, message):
    (copy / file).write_text(text)
    with pytest.raises(InputError, match=message):
        verify_export(copy)


def test_a_new_name_replaces_our_files_and_keeps_the_users(copy):
    (copy / "rtl/mine.v").write_text("// mine")
    export(small_cmac(), copy, name="renamed")
    assert not list(copy.rglob("stream_core*"))
    assert sorted(path.name for path in copy.glob("rtl/*")) == ["mine.v", "renamed.v"]


@pytest.mark.parametrize(
    "name",
    ["", "9a", "a b", "a__b", "a_", "../a", "a;b", "[exec]", "é", "a\n", "module", "logic", "switch", "aclk"],
)
def test_unsafe_names_are_refused(name):
    with pytest.raises(InputError, match="the name"):
        check_name(name)
