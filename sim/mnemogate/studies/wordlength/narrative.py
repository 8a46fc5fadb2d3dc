"""A study's report, from top to bottom."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from ..report import Page, score_interval
from ..report.page import shown
from . import figures, frames
from .choice import Choice, loss_text
from .experiment import FINAL

if TYPE_CHECKING:
    from .findings import Findings

_MOST_PANELS = 8


def study_page(findings: Findings) -> Page:
    experiment = findings.experiment
    source = Path(experiment.trials.table.attrs["source"]).name
    board = f", on the {experiment.board}" if experiment.board else ""
    page = Page(
        f"Word lengths for {experiment.estimator.__name__} on {source}",
        f"The cheapest cores whose {findings.metric} is within {findings.main.budget} of float{board}",
    )
    for write in (_summary, _front, _chosen, _limits, _profile, _sweep, _faults, _method):
        write(page, findings)
    return page


def verdict(choice: Choice) -> str:
    if not choice.met:
        return f"No {choice.core} core is good enough: {choice.shortfall}."
    return (
        f"A {choice.core} core meets the budget with {choice.cost.ram_bits:,} bits of RAM, "
        f"{choice.ram_share:.0%} of what the starting formats take. "
        f"On data that the search did not see, it loses {loss_text(choice.confirmed.accuracy)}."
    )


def _summary(page: Page, findings: Findings) -> None:
    first = next(iter(findings.choices.values()))
    page.headline(
        {
            f"{findings.metric} in float": first.confirmed.accuracy.reference.value,
            "RAM bits at the start": first.start_cost.ram_bits,
        }
        | {
            f"RAM bits, {core} core": choice.cost.ram_bits if choice.met else "none"
            for core, choice in findings.choices.items()
        }
    )
    for choice in findings.choices.values():
        page.verdict(verdict(choice), good=choice.met)


def _front(page: Page, findings: Findings) -> None:
    page.section("Accuracy against RAM")
    tried = pd.concat([choice.tried for choice in findings.choices.values()], ignore_index=True)
    points = pd.concat([tried, findings.sweep], ignore_index=True)
    higher = findings.higher_is_better
    caption = (
        "All points of the sweep and the search; lines join the best for their RAM. A cheaper point in the "
        "budget loses if its interval reaches outside, it overflows as it learns, or its sizes differ."
    )
    if findings.experiment.trials.holds_rows_out:
        caption += " Scores are on the search's folds, which learn fewer rows than the saved models."
    with page.figure(caption, columns=2, height=4.3) as (whole, near):
        for axes in (whole, near):
            figures.draw_front(axes, points, findings.choices, higher)
        figures.log_if_wide(whole, points["score"], higher)
        figures.zoom_to_budget(near, findings.main, higher)
        whole.set(title="All points", ylabel=findings.metric)
        near.set(title="Near the budget")
        whole.figure.legend(*whole.get_legend_handles_labels(), loc="outside lower center", ncols=4)
    page.attach("search.csv", tried)


def _chosen(page: Page, findings: Findings) -> None:
    page.section("The chosen cores")
    columns = {core: _core_facts(choice, findings.metric) for core, choice in findings.choices.items()}
    table = pd.DataFrame(columns, dtype=object).dropna(how="all").rename_axis("").reset_index()
    page.table(table, "Scores are on data that the search did not see. Costs are by formula, not synthesis.")
    commands = [
        f"mnemogate {command.format(name, choice.core)}"
        for name, choice in findings.models.items()
        for command in ("verify {}", "export {} -o {}_core")
    ]
    page.code("\n".join(commands))


def _core_facts(choice: Choice, metric: str) -> dict[str, str | None]:
    cost, accuracy = choice.cost, choice.confirmed.accuracy
    counts = {
        "RAM bits": cost.ram_bits,
        "RAM bits with the starting formats": choice.start_cost.ram_bits,
        "RAM blocks on the board": cost.ram_blocks,
        "multipliers": cost.multipliers,
        "cycles a recall": cost.cycles_per_recall,
        "cycles a learn": cost.cycles_per_learn,
    }
    return {
        **{f"format of {name}": str(format) for name, format in choice.formats.items()},
        metric: str(accuracy.score),
        f"{metric} in float": str(accuracy.reference),
        "loss": loss_text(accuracy),
        "loss during the search": loss_text(choice.searched.accuracy),
        **{label: None if count is None else shown(count) for label, count in counts.items()},
    }


def _limits(page: Page, findings: Findings) -> None:
    page.section("What limits it")
    accuracy = findings.main.confirmed.accuracy
    text = f"Float itself scores {accuracy.reference.value:.4g}"
    if findings.baseline:
        name, score = findings.baseline
        text += f", where {name} scores {score_interval(score).value:.4g}"
    page.paragraph(f"{text}. More bits do not improve on float: that takes other sizes or more data.")
    for core, choice in findings.choices.items():
        page.paragraph(f"The {core} core:")
        notes = choice.limits()
        if choice.rejected:
            notes.append(
                f"The held-out data rejected {choice.rejected} of the cheaper choices first, "
                "so its figure for this one is a little optimistic."
            )
        page.bullets(notes)


def _profile(page: Page, findings: Findings) -> None:
    profile = findings.profile
    page.section("Profile")
    caption = (
        "Pale is what the format offers, and solid what the trained memory uses. A cross marks overflow."
    )
    with page.figure(caption, columns=2, height=1.1 + 0.3 * len(profile), sharey=True) as (ranges, bits):
        figures.draw_ranges(ranges, bits, profile)
    brief = profile.assign(format=profile["format"].str.split().str[0])
    page.table(brief.rename(columns=lambda name: name.replace("_", " ")))
    page.attach("profile.csv", profile)


def _sweep(page: Page, findings: Findings) -> None:
    sweep = findings.sweep
    page.section("Sweep")
    settings = list(sweep.columns[: sweep.columns.get_loc("score")])
    varied = [name for name in settings[1:] if _swept(sweep, name)[name].map(str).nunique() > 1][
        :_MOST_PANELS
    ]
    if varied:
        columns = min(len(varied), 2)
        caption = "Dashes are float. Where further settings vary, each line takes the best of them."
        with page.figure(caption, -(-len(varied) // columns), columns, squeeze=False) as panels:
            for axes, name in zip(panels.flat, varied, strict=False):
                rows = _swept(sweep, name)
                figures.draw_axis(
                    axes, rows, name, _line_settings(rows, name, varied), findings.higher_is_better
                )
                axes.set_ylabel(findings.metric)
            for axes in panels.flat[len(varied) :]:
                axes.remove()
    page.attach("sweep.csv", sweep)
    if sweep["ram_bits"].notna().any():
        best = pd.concat(
            frames.pareto_front(rows, findings.higher_is_better)
            for _, rows in sweep.groupby("core", sort=False)
        )
        listed = best[[*settings, "ram_bits", "score", "float_score"]].copy()
        listed["loss, %"] = (100 * best["loss"]).round(2) + 0.0  # no negative zero
        caption = f"The best points for their RAM, of {len(sweep):,} in sweep.csv."
        page.table(listed.dropna(axis=1, how="all"), caption)
    refused = sweep.loc[sweep["refused"] != "", "refused"].value_counts().head(5)
    page.bullets(f"Refused at {count:,} of the points: {reason}." for reason, count in refused.items())


def _swept(sweep: pd.DataFrame, name: str) -> pd.DataFrame:
    """The scored rows that set `name`. NaN marks the rows of other grids, and None is a value."""
    return sweep[sweep[name].map(lambda value: value == value) & sweep["score"].notna()]


def _line_settings(rows: pd.DataFrame, name: str, varied: list[str]) -> list[str]:
    """As many of the other settings as give few enough lines."""
    chosen = ["core"]
    for other in varied:
        labels = rows[[*chosen, other]].map(str)
        if (
            other != name
            and labels[other].nunique() > 1
            and len(labels.drop_duplicates()) <= figures.MOST_LINES
        ):
            chosen.append(other)
    return chosen


def _faults(page: Page, findings: Findings) -> None:
    page.section("Bit flips")
    caption = (
        "Each stored bit is flipped independently. Bands are 95% intervals over fresh draws of the flips."
    )
    with page.figure(caption, height=3.4) as axes:
        figures.draw_faults(axes, findings.faults, findings.higher_is_better)
        axes.set_ylabel(findings.metric)
    page.attach("faults.csv", findings.faults)


def _method(page: Page, findings: Findings) -> None:
    trials = findings.experiment.trials
    final = trials[FINAL]
    page.section("Method")
    if trials.holds_rows_out:
        data = (
            f"Of {len(trials.table):,} rows, {len(final.scored):,} were set aside to confirm the choice. "
            f"Each point was trained and scored on {_counted(trials.folds, 'fold')} of the other "
            f"{len(final.training):,}, and the saved models learned all of those."
        )
    else:
        data = (
            f"All {len(trials.table):,} rows were stored. Each point was scored on "
            f"{_counted(trials.folds, 'set')} of "
            f"{len(final.scored):,} damaged cues, and the choice confirmed on another."
        )
    page.paragraph(
        f"{data} Loss is how much worse the {findings.metric} is than float's, as a share of float's, on "
        f"the same rows and seeds (from seed {trials.seed}). Brackets are 95% intervals. The search takes a "
        "point only if its whole interval is within the budget. A learning core is trained in its own "
        "arithmetic; a frozen core is trained in float and then rounded. The memory at the start:"
    )
    page.facts(findings.description)


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count > 1)}"
