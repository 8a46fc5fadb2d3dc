"""Writes the fixtures of a new model file version: `python -m tests.write_fixtures`."""

from pathlib import Path

from sklearn.base import clone

from mnemogate.model import load, modelfile
from tests.memories import CASES

if __name__ == "__main__":
    folder = Path(__file__).parent / "fixtures" / f"v{modelfile.VERSION}"
    folder.mkdir(parents=True)  # a released version's files never change

    def write(name, suffix, memory):
        memory.save(folder / f"{name}{suffix}.npz")
        memory.predict_table(CASES[name][2].head(8)).to_csv(folder / f"{name}{suffix}.csv", index=False)

    for name, (_, untrained, table, targets) in CASES.items():
        for suffix, parameters in ("", {}), ("-float", {"bits": None}):
            write(name, suffix, clone(untrained).set_params(**parameters).fit_table(table, targets))
    learning = load(folder / "bcpnn.npz")
    write("bcpnn", "-frozen", learning.with_machine(learning.machine_.frozen()))  # as read from a frozen core
