"""The page that `run` writes."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mnemogate.model.errors import InputError
from mnemogate.model.tables import find_columns, to_numbers

from .accuracy import FIXED, FLOAT, Accuracy
from .report import COLORS, MUTED, Page, heatmap, score_interval
from .summary import core_facts

if TYPE_CHECKING:
    from .job import Job

_MOST_PLOTTED_ROWS = 2_500


def job_page(job: Job, title: str) -> Page:
    page = Page(title, f"{job.rows:,} rows, from a table to a Verilog core")
    add_headline(page, job)
    _add_accuracy(page, job)
    _add_memory(page, job)
    page.section("Core")
    page.facts(core_facts(job.design))
    page.paragraph(
        "The clocks in this list are by formula. Those at the top of the page were counted in simulation, "
        "with typical requests back to back. datasheet.md has the ports and the word layout."
    )
    if job.verification.simulator == "amaranth":
        page.paragraph(
            "The check was short, read a sample of the stored state, and did not run the Verilog. "
            "For a full one, install Icarus or Verilator and run `mnemogate verify` on this folder."
        )
    return page


def add_headline(page: Page, job: Job) -> None:
    scores = job.accuracy.scores
    page.headline(
        {f"{scores[who][0].name}, {who}": scores[who][0].value for who in (FIXED, FLOAT)}
        | {"bits of RAM": job.design.ram_bits}
        | {f"clocks a {verb.name.lower()}, simulated": count for verb, count in job.cycles.items()}
    )
    page.verdict(str(job.verification), good=job.verification.passed)


def _add_accuracy(page: Page, job: Job) -> None:
    accuracy = job.accuracy
    page.section("Fixed point against float")
    if accuracy.is_held_out:
        page.paragraph(
            f"Each learned the same {accuracy.training_rows:,} rows and was scored on {accuracy.where}. "
            "The exported memory has the same parameters and learned every row. Intervals are 95%, over rows."
        )
    else:
        page.paragraph(
            "These scores are on the rows that were learned: the table is too small to hold rows out, "
            "or this memory only recalls what it stored."
        )
    columns = {
        who: {score.name: score_interval(score) for score in scores}
        for who, scores in accuracy.scores.items()
    }
    if accuracy.is_held_out:
        columns["exported, on rows it learned"] = {
            score.name: score_interval(score) for score in job.learned_scores
        }
    page.table(
        pd.DataFrame(
            [
                {"figure": name} | {who: each.get(name) for who, each in columns.items()}
                for name in columns[FIXED]
            ]
        )
    )
    with page.figure(
        f"The main figure on {accuracy.where}.", height=0.9 + 0.4 * len(accuracy.scores)
    ) as axes:
        _plot_scores(axes, accuracy)
    _add_predictions(page, accuracy)


def _plot_scores(axes: Any, accuracy: Accuracy) -> None:
    values, low, high = np.array([score_interval(scores[0]) for scores in accuracy.scores.values()]).T
    margins = np.nan_to_num([values - low, high - values]).clip(min=0)
    axes.barh(list(accuracy.scores), values, 0.6, xerr=margins, color=[*COLORS[:2], MUTED])
    main = accuracy.scores[FIXED][0]
    axes.set_xlabel(f"{main.name} ({'higher' if main.higher_is_better else 'lower'} is better)")
    axes.invert_yaxis()


def _add_predictions(page: Page, accuracy: Accuracy) -> None:
    """For a memory that predicts numbers: its first output, point by point."""
    rows = accuracy.rows.iloc[:: 1 + len(accuracy.rows) // _MOST_PLOTTED_ROWS]
    if not accuracy.scores[FIXED][0].root:
        return
    fixed, floating = (
        memory.predict_table(rows).iloc[:, 0] for memory in (accuracy.fixed, accuracy.floating)
    )
    try:
        truth = to_numbers(find_columns(rows, [fixed.name]))[:, 0]
    except InputError:
        return  # the answer is not one of the table's columns
    with page.figure(f"{fixed.name}, on {len(rows):,} of those rows.", columns=2) as (against, difference):
        against.plot(
            truth, floating, "o", color=COLORS[1], alpha=0.4, markersize=4, markeredgewidth=0, label=FLOAT
        )
        against.plot(truth, fixed, ".", color=COLORS[0], markersize=2.5, label=FIXED)
        against.set(xlabel="in the table", ylabel="predicted")
        against.legend()
        difference.hist(fixed - floating, bins=41)
        difference.set(xlabel="fixed point minus float", ylabel="rows")


def _add_memory(page: Page, job: Job) -> None:
    memory = job.memory
    page.section("The exported memory")
    page.facts(memory.describe())
    caption, image = memory.weight_image()
    with page.figure(caption, height=5) as axes:
        heatmap(axes, image)
    usage = memory.profile()
    rows = [
        {"quantity": name, "format": str(format)}
        | {
            key.replace("_", " "): value
            for key, value in (vars(usage[name]) if name in usage else {}).items()
        }
        for name, format in memory.machine_.formats.items()
    ]
    page.table(pd.DataFrame(rows), "Each quantity's format, and how much of it was used.")
    page.paragraph("Its run-time settings and counters:")
    page.facts({name.replace("_", " "): value for name, value in memory.status().items()})
