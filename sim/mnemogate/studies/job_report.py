"""The page that `run` writes."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import asdict
from typing import TYPE_CHECKING

import pandas as pd

from mnemogate.hw import boards
from mnemogate.hw.protocol import Verb
from mnemogate.model.errors import InputError

from .assessment import FIXED
from .report import Page, heatmap, score_interval
from .summary import core_facts
from .task_figures import add_task_figures

if TYPE_CHECKING:
    from .job import Job

_HOW_SCORED = {
    "held-out": "Each method learned the same {training:,} rows and was scored on {rows:,} others. "
    "Repeats of a set-point are never on both sides. "
    "The exported memory was trained in the same way on every row.",
    "test": "Each method learned all {training:,} rows and was scored on {rows:,} rows of the test table.",
    "learned": "These scores are on the rows that were learned: the table is too small to hold rows out, "
    "or this memory only recalls what it stored.",
}


def job_page(job: Job, title: str) -> Page:
    page = Page(title, f"{job.rows:,} rows, from a table to a {'bitstream' if job.build else 'Verilog core'}")
    add_headline(page, job)
    add_scores(page, job, "Accuracy and size")
    add_task_figures(page, job.memory, job.accuracy)
    _add_search(page, job)
    page.section("Boards")
    add_boards(page, job)
    _add_memory(page, job)
    page.section("Core")
    page.facts(core_facts(job.design))
    page.paragraph(
        "The clocks in this list are by formula. Those at the top of the page were counted in simulation, "
        "with typical requests back to back. datasheet.md has the ports and the word layout."
    )
    return page


def add_headline(page: Page, job: Job) -> None:
    if warning := job.accuracy.warning:
        page.verdict(warning, good=False)
    if job.shortfall:
        page.verdict(f"This is only the nearest core: {job.shortfall}.", good=False)
    main = job.accuracy.scores[FIXED][0]
    page.headline(
        {f"{main.name}, on {job.accuracy.where}": main.value, "bits of RAM": job.design.ram_bits}
        | {f"clocks a {verb.name.lower()}, simulated": count for verb, count in job.cycles.items()}
    )
    page.verdict(job.verdict, good=job.verification.passed)


def add_scores(page: Page, job: Job, title: str = "") -> None:
    accuracy = job.accuracy
    if title:
        page.section(title)
        page.paragraph(
            _HOW_SCORED[accuracy.kind].format(training=len(accuracy.training), rows=len(accuracy.rows))
        )
    bits = {FIXED: job.design.ram_bits} | accuracy.rival_bits
    rows = [
        {"method": who, **accuracy.figures(who), main.name: score_interval(main)}
        for who, (main, *_) in accuracy.scores.items()
    ]
    table = pd.DataFrame(rows).assign(bits=pd.array([bits.get(who) for who in accuracy.scores], "Int64"))
    caption = "Brackets are 95% intervals."
    caption += " The other methods' sizes count 16 bits for each stored number." * bool(accuracy.rival_bits)
    page.table(table, caption, highlight=[0])


def add_boards(page: Page, job: Job) -> None:
    """The estimated fit to each board, and the routed figures if there is a bitstream."""
    rows = []
    for name, board in boards.BOARDS.items():
        fit = boards.best_fit(job.memory, name)
        rows.append(
            {
                "board": board.title,
                "fits": "yes" if fit.fits else f"no: {fit.shortage}",
                "lanes": fit.design.lanes,
                "RAM blocks": f"{fit.ram_blocks:,} of {board.capacity.ram_blocks:,}",
                "LUTs": f"{fit.luts:,} of {board.capacity.luts:,}" if fit.ram_fits else "not counted",
                "clocks a recall": fit.design.timing()[Verb.RECALL].interval,
            }
        )
    page.table(
        pd.DataFrame(rows),
        "Estimated, with each board's bus, at the most lanes that fit. Where it does not fit, "
        "`mnemogate run --board` finds a smaller memory.",
    )
    if build := job.build:
        page.paragraph(f"As built for the {build.board}, with {build.lanes} lane(s):")
        for title, facts in build.sections().items():
            page.paragraph(title)
            page.facts(facts)
        if build.program:
            page.code(build.program)


def _add_search(page: Page, job: Job) -> None:
    if job.choice:
        page.section("Sizes and formats")
        with page.figure("Each point that the search tried, scored by cross-validation.") as axes:
            job.choice.plot(axes)
        page.facts(job.choice.facts())
        page.attach("search.csv", job.choice.tried)


def _add_memory(page: Page, job: Job) -> None:
    memory = job.memory
    page.section("The exported memory")
    page.facts(memory.describe())
    with suppress(InputError):  # not every memory has a picture of its weights
        caption, image = memory.weight_image()
        with page.figure(caption) as axes:
            heatmap(axes, image)
    usage = {name: asdict(each) for name, each in memory.profile().items()}
    rows = [
        {"quantity": name, "format": str(format), **usage.get(name, {})}
        for name, format in memory.machine_.formats.items()
    ]
    table = pd.DataFrame(rows).rename(columns=lambda name: name.replace("_", " "))
    page.table(table, "Each quantity's format, and how much of it was used.")
    page.paragraph("Its run-time settings and counters:")
    page.facts({name.replace("_", " "): value for name, value in memory.status().items()})
