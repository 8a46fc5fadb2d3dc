import json

import pandas as pd
import pytest
from click.testing import CliRunner

from mnemogate.cli import main
from tests.studies.browser import opened
from tests.studies.wordlength.surface import SIZES, surface

TARGET = "<i>height</i> $m_a$"


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("mnemogate.studies.wordlength.study.cache_directory", lambda name: tmp_path / name)
    surface().rename(columns={"height": TARGET}).to_csv("data.csv", index=False)
    sizes = [f"--{name}={value}" for name, value in SIZES.items()]
    common = ["study", "cmac", "data.csv", "--target", TARGET, "-o", "out", "--jobs=1", "--folds=1", *sizes]
    return lambda *options: CliRunner().invoke(main, [*common, *options], catch_exceptions=False)


@pytest.mark.slow
def test_a_study_from_a_csv_to_a_report_and_verified_cores(study, tmp_path):
    result = study("--budget", "3%", "--board", "ulx3s", "--json")
    assert result.exit_code == 0 and "Sweeping" in result.stderr
    figures = json.loads(result.stdout)
    assert figures["budget"] == 0.03
    assert (figures["learning"]["file"], figures["frozen"]["file"]) == ("model.npz", "frozen.npz")
    for arguments in (["out/model.npz"], ["out/frozen.npz"]):
        verified = CliRunner().invoke(main, ["verify", *arguments, "--simulator=icarus", "--requests=50"])
        assert verified.exit_code == 0, verified.output
    with opened(tmp_path / "out/report.html") as page:
        assert page.locator("img").count() == 4
        assert (
            f"{figures['frozen']['ram_bits']:,} bits of RAM"
            in page.locator(".verdict.good").last.inner_text()
        )
        page.get_by_role("link", name="What limits it").click()
        assert "weight stays at" in page.locator("section:target").inner_text()
        assert TARGET in page.locator(".facts").inner_text()
        for link in page.locator("footer a").all():
            assert len(pd.read_csv(tmp_path / "out" / link.get_attribute("href"))) > 1

    again = json.loads(study("--budget", "0.03", "--board", "ulx3s", "--json", "--frozen").stdout)
    assert again["points_computed"] == 0 and "learning" not in again
    assert again["frozen"] == figures["frozen"] | {"file": "model.npz"}
    assert not (tmp_path / "out/frozen.npz").exists()


def test_a_grid_from_options_and_a_core_that_cannot_fit(study, tmp_path):
    axes = ["weight.width=4..8:2", "weight.overflow=saturate,wrap", "hash-size=none,64", "levels=(8,16),12"]
    result = study(
        "--board=icebreaker",
        "--levels=900",
        "--hash-size=none",
        "--frozen",
        *(f"--sweep={axis}" for axis in axes),
    )
    assert result.exit_code == 1 and "out/report.html shows the front" in result.stderr
    table = pd.read_csv(tmp_path / "out/sweep.csv")
    assert len(table) == 24 and table["refused"].isna().all()
    assert set(table["weight.width"]) == {4, 6, 8} and set(table["levels"]) == {"(8, 16)", "12"}
    assert "No frozen core is good enough" in (tmp_path / "out/report.html").read_text()


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--sweep=weight", "NAME=VALUES"),
        ("--sweep=weight=9..4", "no values"),
        ("--budget=5", "such as 0.01 for 1%"),
        ("--budget=small", "--budget"),
        ("--board=arty", "ulx3s"),
        ("--jobs=0", "jobs must be"),
    ],
)
def test_mistakes_get_one_message_and_write_nothing(study, tmp_path, option, message):
    result = study(option)
    assert result.exit_code != 0 and message in result.stderr
    assert not (tmp_path / "out").exists()


def test_a_users_own_file_stops_the_study_before_it_starts(study, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/sweep.csv").write_text("mine")
    assert "was not written by mnemogate" in study().stderr
    assert not (tmp_path / "studies").exists()
