"""The search's logic, on an error model whose best formats are known."""

import numpy as np
import pytest
from scipy import stats

from mnemogate.model import Format, InputError
from mnemogate.model.memory import Score
from mnemogate.model.numbers import resolve_formats
from mnemogate.studies.report import Interval
from mnemogate.studies.wordlength.measures import Accuracy, Budget, Cost, Result
from mnemogate.studies.wordlength.points import Point
from mnemogate.studies.wordlength.search import Search

ONE = Interval(1.0, 1.0, 1.0)
DEFAULTS = dict.fromkeys(["small", "large"], lambda width: Format(width or 16, (width or 16) - 2))


def search_for(gap_of, budget=0.01, margin=0.0):
    def measure(point):
        formats = resolve_formats(point.formats, DEFAULTS)
        gap, ram = gap_of(**formats), 1000 * formats["large"].width + formats["small"].width
        if min(format.width for format in formats.values()) < 2:
            return Result(refused="too narrow")
        return Result(
            Accuracy(ONE, ONE, Interval(gap, gap - margin, gap + margin)), Cost(ram, 0, 1, 1), formats
        )

    return Search(lambda points: list(map(measure, points)), Point("learning"), Budget(budget))


def widths(tried):
    return {name: format.width for name, format in tried.result.formats.items()}


def steps(small, large):
    return 2.0**-small.width + 2.0**-large.width


def test_the_quantity_with_most_ram_gets_the_budget_first():
    assert widths(search_for(steps).best()) == {"large": 7, "small": 9}


def test_a_point_must_be_within_the_budget_at_the_top_of_its_interval():
    assert widths(search_for(steps, margin=0.005).best()) == {"large": 8, "small": 10}


def test_beating_float_earns_no_credit():
    assert not Budget(0.01).surely_holds(Accuracy(ONE, ONE, Interval(-0.05, -0.08, -0.02)))
    assert Budget(0.01, slack=0.025).surely_holds(Accuracy(ONE, ONE, Interval(-0.05, -0.08, -0.02)))


def test_it_widens_formats_that_start_too_narrow():
    assert widths(search_for(steps, budget=1e-6).best()) == {"large": 20, "small": 25}


def test_it_finds_the_rounding_and_the_point_that_save_bits():
    def gap(small, large):
        overflows = large.width - large.fraction < -1
        return overflows + large.step / (4 if large.rounding == "stochastic" else 1)

    formats = search_for(gap).best().result.formats
    assert formats["large"] == Format(4, 5, rounding="stochastic")
    assert formats["small"].width == 2


def test_an_impossible_budget_gives_the_nearest_miss():
    search = search_for(lambda small, large: 0.5 + steps(small, large))
    best = search.best()
    assert not search.passes(best)
    assert widths(best) == {"large": 32, "small": 32}


def test_the_steps_back_are_ever_dearer_and_more_accurate():
    search = search_for(steps)
    ladder = [best := search.best(), *search.safer_than(best)]
    assert 2 < len(ladder) <= 6 and ladder[-1] is search.start
    assert np.all(np.diff([tried.price[0] for tried in ladder]) > 0)
    assert np.all(np.diff([tried.result.accuracy.gap.value for tried in ladder]) < 0)


def test_the_gap_is_a_paired_interval():
    rng = np.random.default_rng(0)
    in_float = rng.uniform(size=300) < 0.9
    fixed = in_float ^ (rng.uniform(size=300) < 0.05)
    accuracy = Accuracy.compare([Score("", fixed, True)], [Score("", in_float, True)])
    expected = stats.ttest_rel(1.0 * in_float, 1.0 * fixed).confidence_interval()
    assert accuracy.gap == pytest.approx((in_float.mean() - fixed.mean(), *expected))
    assert accuracy.loss.value == pytest.approx(1 - fixed.mean() / in_float.mean())


def test_an_rms_loss_is_a_share_of_the_root():
    squares = np.random.default_rng(0).normal(size=300) ** 2
    fixed, in_float = (Score("", rows, False, root=True) for rows in (1.21 * squares, squares))
    loss = Accuracy.compare([fixed], [in_float]).loss
    assert loss.low < loss.value == pytest.approx(0.1)
    assert Accuracy.compare([fixed], [Score("", 0 * squares, False, root=True)]).loss.value == np.inf


@pytest.mark.parametrize("share", [-0.01, 1, float("nan"), "1%"])
def test_a_budget_is_a_share(share):
    with pytest.raises(InputError, match="budget"):
        Budget(share)
