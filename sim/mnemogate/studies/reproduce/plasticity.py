"""The Hadamard experiment of "Plasticity of multilayer modular neural networks"."""

import numpy as np
import pandas as pd
import scipy.linalg
import scipy.optimize
from scipy.special import expit

from mnemogate.model.machine import Array
from mnemogate.model.plasticity import Module, Network, analyse

from ..report import Page

SIZE = 8
_FITTED = 1e-6  # the mean squared error that counts as learning perfectly
_STARTS = 3


def reproduce(seed: int = 0) -> Page:
    rng = np.random.default_rng(seed)
    page = Page(
        "Plasticity", "Rows of a Hadamard matrix of order 8 mapped to one-hot codes, through one hidden layer"
    )
    table = pd.DataFrame([_row(hidden, rng) for hidden in range(1, SIZE + 1)])
    extra = table["fitted, sigmoid"] - table["estimate"]
    page.verdict(
        f"The sigmoid network fits {extra.min()} to {extra.max()} more examples than the estimate. "
        "The article finds slightly more than predicted; its plotted values are lost.",
        good=bool(extra.between(0, 2).all()),
    )
    page.table(table, "Examples learned perfectly", csv="hadamard.csv")
    with page.figure("A linear network without biases meets the estimate. Biases add one example.") as axes:
        axes.plot(table["hidden neurons"], table["estimate"], label="estimate")
        axes.plot(table["hidden neurons"], table["fitted, linear"], "s", label="linear, no biases")
        axes.plot(table["hidden neurons"], table["fitted, sigmoid"], "o-", label="sigmoid, with biases")
        axes.set(xlabel="hidden neurons", ylabel="examples")
        axes.legend()
    page.section("The estimate is no bound")
    apart = analyse(Network(dict.fromkeys("ab", Module(inputs=4, outputs=4))))
    page.paragraph(
        f"Two separate 4 x 4 modules have {apart.degrees_of_freedom} degrees of freedom, for an estimate of "
        f"{apart.examples} examples. Yet each module can fit any 4 whose inputs to it are independent."
    )
    return page


def _row(hidden: int, rng: np.random.Generator) -> dict[str, int | None]:
    plasticity = analyse(Network.layered([SIZE, hidden, SIZE]))
    return {
        "hidden neurons": hidden,
        "degrees of freedom": plasticity.closed_form,
        "Jacobian's rank": plasticity.jacobian_rank,
        "estimate": plasticity.examples,
        "fitted, linear": examples_fitted(hidden, False, rng),
        "fitted, sigmoid": examples_fitted(hidden, True, rng),
    }


def examples_fitted(hidden: int, sigmoid: bool, rng: np.random.Generator) -> int:
    """How many of the rows, taken in order, training can learn."""
    for count in range(1, SIZE + 1):
        if not any(_trained_error(count, hidden, sigmoid, rng) < _FITTED for _ in range(_STARTS)):
            return count - 1
    return SIZE


def _trained_error(count: int, hidden: int, sigmoid: bool, rng: np.random.Generator) -> float:
    """Backpropagation with L-BFGS, from random weights."""
    ones = np.ones((count, int(sigmoid)))
    inputs, targets = np.hstack([scipy.linalg.hadamard(SIZE)[:count], ones]), np.eye(count, SIZE)
    split = inputs.shape[1] * hidden

    def error_and_gradient(weights: Array) -> tuple[float, Array]:
        first, second = weights[:split].reshape(-1, hidden), weights[split:].reshape(-1, SIZE)
        middle = expit(inputs @ first) if sigmoid else inputs @ first
        outputs = np.hstack([middle, ones])
        residual = outputs @ second - targets
        back = residual @ second[:hidden].T * (middle * (1 - middle) if sigmoid else 1)
        return np.sum(residual**2), 2 * np.concatenate(
            [(inputs.T @ back).ravel(), (outputs.T @ residual).ravel()]
        )

    start = rng.normal(0, 0.3, split + (hidden + sigmoid) * SIZE)
    return scipy.optimize.minimize(error_and_gradient, start, jac=True, method="L-BFGS-B").fun / targets.size
