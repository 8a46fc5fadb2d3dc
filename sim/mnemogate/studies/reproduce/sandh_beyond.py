"""Past the thesis: what our defaults hold, why, and at what cost in RAM."""

from functools import cache
from typing import Any

import pandas as pd

from mnemogate.hw.design import design_for
from mnemogate.model.bcpnn import Bcpnn, capacity, random_patterns
from mnemogate.model.progress import track

from ..report import Page
from .sandh_protocol import Protocol

_RECALLS = 3000
_INGREDIENTS: dict[str, dict[str, Any]] = {
    "no cue evidence": {"evidence": 0.0},
    "no inertia": {"inertia": 0.0},
    "no weight floor": {"weight_floor": None},
    "absent synapses weigh 0": {"default_weight": "zero"},
    "absent synapses weigh the floor": {"default_weight": "floor"},
    "no eviction": {"eviction": False},
    "float arithmetic": {"bits": None},
}
_REFINED = "dense, refined"
_SPARSE_ONLY = {"default_weight", "eviction"}


def _storages(protocol: Protocol) -> dict[str, int | None]:
    slots = (max(round(share * protocol.size), 1) for share in (0.5, 0.3))
    return {"dense": None} | {f"{count} slots of {protocol.size}": count for count in slots}


def _recalls(protocol: Protocol) -> int:
    return max(round(_RECALLS * protocol.effort), 1)


@cache
def _capacity(protocol: Protocol, *, thesis: bool = False, **options: object) -> int:
    memory = protocol.thesis(forgetting=0.0, **options) if thesis else protocol.ours(**options)
    return capacity(memory, recalls=_recalls(protocol), seed=protocol.seed).patterns


def capacities(protocol: Protocol) -> pd.DataFrame:
    rows: list[tuple] = []
    for storage, slots in track(_storages(protocol).items(), "Capacities"):
        density = slots and slots / protocol.size
        rule = "counting rule" + (", pruned off line by rule 10" if slots else "")
        before = _capacity(protocol, thesis=True, density=density)
        refined = _capacity(protocol, refined=True, density=density)
        rows.append((storage, refined, _capacity(protocol, slots=slots), before, rule))
    soft = _capacity(protocol, soft=True), _capacity(protocol, thesis=True, soft=True)
    rows.insert(1, ("dense, soft recall", None, *soft, "counting rule, Euler steps"))
    table = pd.DataFrame(
        rows, columns=["storage", "refined", "our defaults", "without our additions", "which is"]
    )
    return table.astype({"refined": "Int64"})


def add_sections(page: Page, protocol: Protocol, table: pd.DataFrame) -> None:
    page.section("Past the thesis: capacity")
    page.paragraph(
        "Capacity is the most patterns of which 90% are recalled. Our defaults learn in one pass, in 8-bit "
        "fixed point, as the core does. The comparison runs in float, with frequencies in place of moving "
        "averages and Lansner's floors on them. A refined network keeps as many synapses, in 8 bits, but is "
        "trained on the host by its errors, in hundreds of passes. Another --seed gives other patterns."
    )
    caption = f"Patterns held, from {_recalls(protocol):,} recalls or more at each load"
    page.table(table, caption, csv="capacity.csv")
    _ingredients(page, protocol)
    _ram(page, protocol)


def _ingredients(page: Page, protocol: Protocol) -> None:
    changes: dict[str, dict[str, Any]] = {"none (the defaults)": {}} | _INGREDIENTS
    table = pd.DataFrame({"change": list(changes)})
    for storage, slots in track(_storages(protocol).items(), "Ingredients"):
        column = [
            None
            if slots is None and options.keys() & _SPARSE_ONLY
            else _capacity(protocol, slots=slots, **options)
            for options in changes.values()
        ]
        table[storage] = pd.array(column, "Int64")
    page.table(table, "Capacity with one ingredient changed", csv="ingredients.csv", highlight=[0])


def _ram(page: Page, protocol: Protocol) -> None:
    page.section("Past the thesis: patterns for each bit of RAM")
    slots = sorted({max(round(share * protocol.size), 1) for share in (0.1, 0.2, 0.3, 0.5)})
    networks: list[tuple[str, str, dict[str, Any]]] = [
        *(("dense", f"{bits} bits", {"bits": bits}) for bits in (2, 3, 4, 6, 8)),
        *((_REFINED, f"{bits} bits", {"bits": bits, "refined": True}) for bits in (2, 3, 4, 8)),
        *(
            (f"slots, {bits} bits", f"{count} of {protocol.size}", {"slots": count, "bits": bits})
            for bits in (4, 8)
            for count in slots
        ),
        *(
            ("pruned by rule 10, 4 bits", f"{share:.0%}", {"density": share, "bits": 4})
            for share in (0.1, 0.2, 0.3)
        ),
    ]
    rows = [
        (storage, detail, _ram_bits(protocol, protocol.ours(**options)), _capacity(protocol, **options))
        for storage, detail, options in track(networks, "RAM")
    ]
    table = pd.DataFrame(rows, columns=["storage", "size", "RAM bits", "patterns"])
    table["patterns a kilobit"] = (1000 * table.patterns / table["RAM bits"]).round(2)
    dense = table[table.storage == "dense"]
    rivals = [dense.patterns[dense["RAM bits"] <= bits].max() for bits in table["RAM bits"]]
    table["dense in no more RAM"] = pd.array(rivals, "Int64")
    page.paragraph(_ram_finding(table[~table.storage.isin(["dense", _REFINED])]))
    with page.figure(
        "Capacity against the RAM of the recall-only core, index bits and row ends included."
    ) as axes:
        for storage, each in table.groupby("storage", sort=False):
            axes.plot(each["RAM bits"] / 1000, each.patterns, "o-", label=storage)
            for detail, bits, patterns in each[["size", "RAM bits", "patterns"]].itertuples(index=False):
                axes.annotate(
                    detail, (bits / 1000, patterns), (4, -10), textcoords="offset points", fontsize=7.5
                )
        axes.set(xlabel="RAM, thousands of bits", ylabel="patterns held", xlim=0, ylim=0)
        axes.legend()
    page.table(table, "Recall-only cores", csv="ram.csv")


def _ram_bits(protocol: Protocol, memory: Bcpnn) -> int:
    patterns = random_patterns(protocol.loads[1], protocol.size, protocol.size, random_state=protocol.seed)
    return design_for(memory.fit(patterns), frozen=True).ram_bits


def _ram_finding(sparse: pd.DataFrame) -> str:
    rivalled = sparse.dropna()
    beaten = int((rivalled["dense in no more RAM"] >= rivalled.patterns).sum())
    return (
        f"Of {len(sparse)} sparse networks, {len(rivalled)} are large enough for a dense one to fit their "
        f"RAM, and dense holds at least as many patterns in {beaten} of those cases. An index costs as many "
        "bits as a coarse weight. Sparse storage is for networks whose full matrix does not fit at any "
        "precision."
    )
