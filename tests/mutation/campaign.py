"""Plays the directed cases and the mixed traffic on each mutant of a core."""

from contextlib import closing
from dataclasses import dataclass, replace

from mnemogate.sim.driver import Ports
from mnemogate.sim.native import NativeCore
from tests.cores.cases import CASES, play
from tests.cores.catalogue import small_design, small_verilog
from tests.cores.rounding_edges import has_rounding_edges, rounding_edges

from .netlist import TOP, Mutation, mutate

MUTANTS = 200
_PATIENCE = 50_000  # clocks; enough for these cases, and many mutants fall silent


@dataclass(frozen=True)
class Campaign:
    """`killers` names, for each mutation, the first case that noticed it; None if it survived."""

    killers: dict[Mutation, str | None]

    @property
    def survivors(self):
        return [mutation for mutation, killer in self.killers.items() if killer is None]

    @property
    def kill_rate(self):
        return 1 - len(self.survivors) / len(self.killers)


def run_campaign(name, count=MUTANTS, seed=1, cases=CASES):
    design = small_design(name)
    mutants, ports = mutate(small_verilog(name), count, seed), replace(Ports.of(design), patience=_PATIENCE)
    cases = [*cases, *[rounding_edges] * has_rounding_edges(design)]
    scripts = {case.__name__: list(case(design)) for case in cases}

    def killer(number):
        for case, steps in scripts.items():
            with closing(NativeCore(mutants.verilog(number, ports), TOP, ports)) as core:
                if play(core, design.protocol, steps):
                    return case
        return None

    assert killer(0) is None, "the netlist fails with no mutation, so every mutant would seem to be killed"
    return Campaign({each: killer(number) for number, each in enumerate(mutants.mutations, 1)})
