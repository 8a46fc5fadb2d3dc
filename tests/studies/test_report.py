import base64
import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from mnemogate.model.memory import Score
from mnemogate.studies.report import Page, band, heatmap, mean_interval, proportion_interval, score_interval
from tests.studies.browser import opened

NAME = '=<b>cost</b> & "$\\frac{a$" 高さ'


def full_page():
    page = Page(NAME, NAME)
    page.headline({NAME: 123456})
    page.verdict(NAME, good=False)
    page.section(NAME)
    page.paragraph(NAME)
    page.bullets([NAME])
    page.code(NAME)
    page.facts({NAME: NAME})
    intervals = [proportion_interval(count, 100) for count in range(70)]
    page.table(pd.DataFrame({NAME: NAME, "recall": intervals}), NAME, csv="recall.csv", highlight=[1])
    with page.figure(NAME, columns=2) as (left, right):
        band(left, [1, 100, 10000], intervals[:3], NAME)
        left.set(xscale="log", xlabel=NAME)
        heatmap(right, [[-1, 0], [np.nan, 2]])
    return page


def figure_texts(html):
    svg = base64.b64decode(re.search(r'base64,([^"]+)', html)[1])
    return [text.text for text in ElementTree.fromstring(svg).findall(".//{*}text")]


def test_users_text_stays_text_in_a_browser(tmp_path):
    path = tmp_path / "report.html"
    path.write_bytes(full_page().files()["report.html"])
    with opened(path, width=420) as page:
        assert page.title() == NAME
        for selector in ("h1", "h2", ".verdict", "li", "pre", ".facts dd", "th", "td"):
            assert page.locator(selector).first.inner_text() == NAME
        assert page.locator("b").count() == 0
        assert page.locator(".headline dd").inner_text() == "123,456"
        assert page.locator("tbody tr").count() == 60
        assert "0.01 (" in page.locator("tr.chosen").inner_text()


def test_figures_have_no_mathtext_and_pages_repeat_exactly():
    files = full_page().files()
    assert {NAME, "10,000"} <= set(figure_texts(files["report.html"].decode()))
    assert files == full_page().files()


def test_side_files_hold_every_row_with_intervals_as_numbers():
    lines = full_page().files()["recall.csv"].decode().splitlines()
    assert len(lines) == 71
    assert lines[0].endswith("recall,recall low,recall high")
    assert lines[1].startswith("\"'=")


def test_a_crowded_plot_stays_small():
    page = Page("crowd")
    with page.figure("points") as axes:
        axes.scatter(*np.random.default_rng(0).normal(size=(2, 30_000)), s=2)
    assert len(page.html()) < 1_000_000


@pytest.mark.parametrize("successes", [0, 7, 20])
def test_proportions_match_scipy(successes):
    expected = stats.binomtest(successes, 20).proportion_ci(method="wilson")
    score = Score("accuracy", np.arange(20) < successes, True)
    assert score_interval(score) == pytest.approx((successes / 20, *expected))


def test_means_match_scipy_and_roots_follow():
    squares = np.random.default_rng(0).normal(size=50) ** 2
    expected = (squares.mean(), *stats.ttest_1samp(squares, 0).confidence_interval())
    assert mean_interval(squares) == pytest.approx(expected)
    assert score_interval(Score("RMS error", squares, False, root=True)) == pytest.approx(np.sqrt(expected))
