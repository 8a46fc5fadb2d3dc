"""Small, trained designs of every core. Sizes are no powers of two, and lanes do not divide them."""

import functools

import numpy as np
import pytest

from mnemogate.hw.design import design_for
from mnemogate.hw.verilog import core_verilog
from mnemogate.model import Bcpnn, Cmac, Hopfield, LinearAssociator, Rbf


def _cmac(frozen=False, **options):
    inputs = np.random.default_rng(0).random((40, 2))
    options = {"bits": 8, "rate": 1.0, "hash_size": None} | options
    memory = Cmac(4, (11, 6), bounds=[(0, 1)] * 2, target_bounds=(-1, 1), **options)
    return design_for(memory.partial_fit(inputs, np.sin(6 * inputs.sum(axis=1))), frozen=frozen)


def _cmac_with_every_option():
    formats = {"weight": "stochastic", "count": 3, "mean": 10, "rate": 4}
    options = {"depth": 2, "depth_until": 90, "average_from": 20, "tunable_rate": True, "hash_size": 20}
    return _cmac(formats=formats, **options)


def _bcpnn(units=(3, 5, 4), frozen=False, density=None, **options):
    memory = Bcpnn(len(units), list(units), max_sweeps=6, **options)
    memory.store(np.random.default_rng(0).integers(units, size=(6, len(units))))
    return design_for(memory.prune(density) if density else memory, lanes=2, frozen=frozen)


def _hopfield():
    patterns = np.random.default_rng(0).choice([-1, 1], (2, 5))
    return design_for(Hopfield(bits=4, rule="clipped", limit=5, max_sweeps=6).fit(patterns), lanes=2)


def _associator(frozen=False):
    rng = np.random.default_rng(0)
    memory = LinearAssociator(bits=6, rule="hebb").fit(rng.normal(size=(3, 5)), rng.normal(size=(3, 3)))
    return design_for(memory, lanes=2, frozen=frozen)


def _rbf():
    inputs = np.random.default_rng(0).random((20, 3))
    return design_for(
        Rbf(0.0, 0.5, max_neurons=4, bits=8).fit(inputs, np.sin(3 * inputs.sum(axis=1))), lanes=2
    )


_BUILDERS = {
    "cmac": _cmac,
    "cmac-options": _cmac_with_every_option,
    "cmac-frozen": lambda: _cmac(frozen=True),
    "bcpnn": lambda: _bcpnn(slots=2, forgetting=0.2),
    "bcpnn-dense": _bcpnn,
    "bcpnn-soft": lambda: _bcpnn(soft=True),
    "bcpnn-frozen": lambda: _bcpnn(slots=2, frozen=True),
    # With fewer hypercolumns, a round is shorter than the store's pipeline and some stalls cannot happen.
    "pruned": lambda: _bcpnn((4, 3, 4, 2, 4), density=0.5),
    "hopfield": _hopfield,
    "associator": _associator,
    "associator-frozen": lambda: _associator(frozen=True),
    "rbf": _rbf,
}
NAMES = list(_BUILDERS)
#: One design of each core. The others are variants, and their tests are slow.
CORES = ["cmac", "bcpnn", "pruned", "hopfield", "rbf"]


@functools.cache
def small_design(name):
    return _BUILDERS[name]()


@functools.cache
def small_verilog(name):
    return core_verilog(small_design(name))


def each_design(quick=CORES):
    marked = [pytest.param(name, marks=() if name in quick else pytest.mark.slow) for name in NAMES]
    return pytest.mark.parametrize("name", marked)
