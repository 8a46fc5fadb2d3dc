"""A study's report, from top to bottom."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ..report import Page
from . import figures, frames
from .experiment import FINAL, STREAMED_ROWS

if TYPE_CHECKING:
    from .findings import Findings

_MOST_PANELS = 8


def study_page(findings: Findings) -> Page:
    experiment, main = findings.experiment, findings.main
    source = Path(experiment.trials.table.attrs["source"]).name
    page = Page(
        f"Sizes and word lengths for {experiment.start.estimator.__name__} on {source}",
        f"The cheapest cores with {main.limit}" + f", on the {experiment.board}" * bool(experiment.board),
    )
    for write in (_summary, _front, _chosen, _limits, _profile, _sweep, _faults, _method):
        write(page, findings)
    return page


def _summary(page: Page, findings: Findings) -> None:
    first = next(iter(findings.choices.values()))
    page.headline(
        {f"{first.metric} in float": first.confirmed.accuracy.reference.value}
        | {"RAM bits at the start": first.start.built.ram_bits}
        | {
            f"RAM bits, {core} core": choice.cost.ram_bits if choice.met else "none"
            for core, choice in findings.choices.items()
        }
    )
    for core, choice in findings.choices.items():
        success = (
            f"A {core} core is good enough with {choice.cost.ram_bits:,} bits of RAM, {choice.ram_share:.0%} "
            f"of the start's. On data that the search did not see, "
            f"it loses {choice.confirmed.accuracy.loss_text}."
        )
        page.verdict(
            success if choice.met else f"No {core} core is good enough: {choice.shortfall}.", good=choice.met
        )


def _front(page: Page, findings: Findings) -> None:
    page.section("Accuracy against RAM")
    caption = (
        "Every point of the sweep and the search. A cheaper point within the budget is not chosen if its "
        "interval reaches outside, or if it cannot go on learning. Scores are on the search's folds."
    )
    with page.figure(caption, columns=2, height=4.3) as (whole, near):
        findings.plot(whole).set_title("All points")
        findings.plot(near).legend().remove()
        accuracy = findings.main.searched.accuracy
        reach = max(abs(accuracy.gap.value), 0.01 * abs(accuracy.reference.value), 1e-12)
        span = accuracy.reference.value + reach * np.array([-2, 5]) * (-1 if findings.higher_is_better else 1)
        near.set(title="Near the choice", ylabel="", yscale="linear", ylim=sorted(span))
    page.attach("search.csv", pd.concat([choice.tried for choice in findings.choices.values()]))


def _chosen(page: Page, findings: Findings) -> None:
    page.section("The chosen cores")
    table = pd.DataFrame({core: choice.facts() for core, choice in findings.choices.items()})
    page.table(
        table.rename_axis("").reset_index(),
        "Scores are on data that the search did not see. Costs are by formula, not synthesis.",
    )
    page.code(
        "\n".join(
            f"mnemogate verify {name}\nmnemogate export {name} -o {choice.core}_core"
            for name, choice in findings.models.items()
        )
    )


def _limits(page: Page, findings: Findings) -> None:
    page.section("What limits it")
    text = f"Float itself scores {findings.main.confirmed.accuracy.reference.value:.4g}"
    if findings.baseline:
        name, score = findings.baseline
        text += f", where {name} scores {score.value:.4g}"
    page.paragraph(f"{text}. More bits do not improve on float: that takes other sizes or more data.")
    for core, choice in findings.choices.items():
        page.paragraph(f"The {core} core:")
        refuted = (
            f"The set-aside rows rejected {choice.rejected} cheaper choice(s), so they flatter this one."
        )
        page.bullets(choice.limits() + [refuted] * bool(choice.rejected))


def _profile(page: Page, findings: Findings) -> None:
    profile = findings.profile
    if profile.empty:  # this memory does not record how it uses its formats
        return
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
            f"Each point was trained and scored on {trials.folds} fold(s) of the other "
            f"{len(final.training):,}, and the saved models learned all of those. Each learning core was "
            f"also emptied and given a stream of {STREAMED_ROWS:,} rows, to show that it goes on learning."
        )
    else:
        data = (
            f"All {len(trials.table):,} rows were stored. Each point was scored on {trials.folds} set(s) of "
            f"{len(final.scored):,} damaged cues, and the choice was confirmed on another."
        )
    page.paragraph(
        f"{data} Loss is how much worse the {findings.metric} is than float's, as a share of float's, on "
        f"the same rows and seeds (from seed {trials.seed}). Brackets are 95% intervals. A learning core is "
        "trained in its own arithmetic; a frozen core is trained in float and then rounded. "
        "The memory at the start:"
    )
    page.facts(findings.description)
