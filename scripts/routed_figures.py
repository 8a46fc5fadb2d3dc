"""Rebuilds the table in docs/boards.md. Name some rows to rebuild only those."""

import click
import numpy as np

from mnemogate.hw import design_for
from mnemogate.hw.boards import choose_lanes, estimate, route
from mnemogate.hw.protocol import Verb
from mnemogate.model import Bcpnn, Cmac
from mnemogate.model.bcpnn import random_patterns
from mnemogate.model.memory import Memory
from mnemogate.sim import count_cycles

HEADER = (
    "Core | Board | Lanes | LUTs | Flip-flops | RAM blocks (estimate) | DSP | Fmax, MHz (each seed) | "
    "Clocks a learn | Clocks a recall | Learns/s | Recalls/s"
)


def cmac(levels: int) -> Memory:
    """Trained, because a fresh memory's RAM holds only zeros."""
    X = np.random.default_rng(0).random((20_000, 2))
    memory = Cmac(tilings=8, levels=levels, bounds=[(0, 1)] * 2, target_bounds=(-1, 1), bits=16)
    return memory.partial_fit(X, np.sin(6 * X[:, 0]) * X[:, 1])


def bcpnn(size: int, slots: int | None, patterns: int) -> Memory:
    memory = Bcpnn(hypercolumns=size, units=size, slots=slots)
    return memory.store(random_patterns(patterns, size, size, random_state=0))


#: Each row's title, memory, board and lanes; None takes the lanes that `build` would.
ROWS = {
    "cmac-256": ("CMAC, 2 x 256 levels, 8 tilings, 16 bits", lambda: cmac(256), "ulx3s", None),
    "cmac-64": ("CMAC, 2 x 64 levels, 8 tilings, 16 bits", lambda: cmac(64), "icebreaker", None),
    "bcpnn-10": ("BCPNN 10 x 10, dense", lambda: bcpnn(10, None, 40), "ulx3s", 10),
    "bcpnn-10-small": ("BCPNN 10 x 10, dense", lambda: bcpnn(10, None, 40), "icebreaker", 1),
    "bcpnn-30": ("BCPNN 30 x 30, 6 slots", lambda: bcpnn(30, 6, 150), "ulx3s", 6),
}


def measure(title: str, memory: Memory, board: str, lanes: int | None, seeds: int) -> list[object]:
    design = design_for(memory, lanes=lanes) if lanes else choose_lanes(design_for(memory), board)
    routed = route(design, board, seeds=range(1, seeds + 1))
    click.echo(routed, err=True)
    used, counted = routed.resources, count_cycles(design)
    cycles = [counted[Verb.LEARN], counted[Verb.RECALL]]
    return [
        *(title, board, design.lanes, f"{used.luts:,}", f"{used.flip_flops:,}"),
        *(f"{used.ram_blocks} ({estimate(design, board).ram_blocks})", used.dsps),
        f"{routed.fmax_mhz:.1f} ({', '.join(f'{run.fmax_mhz:.1f}' for run in routed.runs)})",
        *(f"{count:.4g}" for count in cycles),
        *(f"{routed.fmax_mhz / count:.3g} M" for count in cycles),
    ]


@click.command(help=__doc__)
@click.argument("rows", nargs=-1, type=click.Choice(list(ROWS)))
@click.option("--seeds", type=click.IntRange(1), default=3, show_default=True)
def main(rows: tuple[str, ...], seeds: int) -> None:
    click.echo(f"| {HEADER} |\n|{'---|' * (HEADER.count('|') + 1)}")
    for name in rows or ROWS:
        title, make, board, lanes = ROWS[name]
        click.echo(f"| {' | '.join(map(str, measure(title, make(), board, lanes, seeds)))} |")


if __name__ == "__main__":
    main()
