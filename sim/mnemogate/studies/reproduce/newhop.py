"""The weights and trajectories of MATLAB's `newhop`."""

import numpy as np
import pandas as pd

from mnemogate.model.matrix import SaturatedHopfield

from ..report import BAD, COLORS, MUTED, Page

TARGETS = np.array([[-1, -1, 1], [1, -1, 1]])
CUE = np.array([-0.9, -0.8, 0.7])
#: The diagonal of W, and b, that newhop's constants give for these targets.
EXPECTED = np.array([1.16183, 0.22313, 0.22313, 0.0, -0.85456, 0.85456])


def reproduce(seed: int = 0) -> Page:
    page = Page("MATLAB's newhop", "The Hopfield network of Li, Michel and Porod")
    networks = {"float": SaturatedHopfield(bits=None), "16 bits": SaturatedHopfield()}
    table = pd.DataFrame({"value": ["W11", "W22", "W33", "b1", "b2", "b3"], "expected": EXPECTED})
    for name, network in networks.items():
        network.fit(TARGETS)
        table[name] = np.concatenate([np.diag(network.weights_), network.bias_])
    same = bool(np.allclose(table["float"], EXPECTED, rtol=0, atol=5e-6))
    page.verdict(f"The weights {'match' if same else 'do not match'} to five decimals.", good=same)
    page.table(table.round(5).astype(str), "Targets (-1, -1, 1) and (1, -1, 1); W is diagonal")
    page.attach("weights.csv", table)
    page.paragraph("The course text prints no weights. The expected ones follow from newhop's constants.")
    states = pd.DataFrame(networks["16 bits"].trajectory(CUE), columns=["a1", "a2", "a3"])
    page.table(
        states.reset_index(names="step"), "From (-0.9, -0.8, 0.7), in fixed point", csv="trajectory.csv"
    )
    _trajectories(page, np.random.default_rng(seed))
    return page


def _trajectories(page: Page, rng: np.random.Generator) -> None:
    page.section("Trajectories")
    targets = np.array([[1, -1], [-1, 1]])
    network = SaturatedHopfield().fit(targets)
    caption = (
        "Two neurons in fixed point. States fall onto the line between the targets, then run along it. "
        "A cue exactly between them ends at the centre, an unstable resting point that nobody stored."
    )
    with page.figure(caption, height=5) as axes:
        for cue in [*rng.uniform(-1, 1, (24, 2)), (1, 1), (-1, -1)]:
            path = network.trajectory(cue)
            color = COLORS[0] if path[-1, 0] == 1 else COLORS[2] if path[-1, 0] == -1 else BAD
            axes.plot(*path.T, ".-", color=color, linewidth=0.8)
            axes.plot(*path[0], "o", color=color)
        axes.plot(*targets.T, "*", color=MUTED, markersize=18)
        axes.set(xlabel="a1", ylabel="a2", aspect="equal")
