"""Whole commands, as a shell starts them, with the caches warm."""

import dataclasses
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from mnemogate.model.errors import ToolError

from .. import datasets
from .timing import Measurement

#: The job, its arguments, how often to run it, and the seconds that we allow it.
_JOBS = [
    ("--help", "--help", 5, 0.3),
    ("fit cmac, 500 rows", "fit cmac small.csv --target y -o cmac.npz", 2, None),
    ("predict, CMAC, 500 rows", "predict cmac.npz small.csv", 3, 2),
    ("predict --on rtl, CMAC, 500 rows", "predict cmac.npz small.csv --on rtl", 2, None),
    ("fit bcpnn, digits", "fit bcpnn digits.csv --target digit -o bcpnn.npz", 2, None),
    ("predict, BCPNN, digits", "predict bcpnn.npz digits.csv", 3, 2),
    ("demo", "demo -o demo", 2, 60),
    ("run cmac, a million rows", "run cmac large.csv --target y -o rows", 1, 120),
    ("predict, CMAC, a million rows", "predict rows/model.npz large.csv", 1, None),
    (
        "run cmac, a million weights",
        "run cmac small.csv --target y --tilings 8 --levels 1024 --hash-size 1048576 -o weights",
        1,
        120,
    ),
]


def measure() -> Iterator[Measurement]:
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        _surface(500).to_csv(directory / "small.csv", index=False)
        _surface(1_000_000).to_csv(directory / "large.csv", index=False, float_format="%.6f")
        datasets.digits().to_csv(directory / "digits.csv", index=False)
        for job, arguments, repeats, allowed in _JOBS:
            seconds, peak = min(_run(arguments.split(), directory) for _ in range(repeats))
            measurement = Measurement(job, "command line", seconds, "s", peak_bytes=peak)
            if allowed is not None:
                measurement = dataclasses.replace(
                    measurement, baseline="our limit", baseline_value=allowed, target=1
                )
            yield measurement


def _surface(rows: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    a, b, c = rng.random((3, rows))
    return pd.DataFrame({"a": a, "b": b, "c": c, "y": np.sin(6 * a) * b + c**2 + rng.normal(0, 0.05, rows)})


def _run(arguments: list[str], directory: Path) -> tuple[float, int]:
    """Seconds, and the peak resident bytes of the largest process."""
    # A child starts with its parent's peak, so a small interpreter starts the command and reports on it.
    launcher = (
        "import resource, subprocess, sys, time; start = time.perf_counter();"
        "subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True);"
        "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = [sys.executable, "-c", launcher, sys.executable, "-m", "mnemogate.cli", *arguments]
    result = subprocess.run(command, cwd=directory, capture_output=True, text=True)
    if result.returncode:
        raise ToolError(f"`mnemogate {' '.join(arguments)}` failed:\n{result.stderr}")
    seconds, peak = result.stdout.split()
    return float(seconds), int(peak) * (1 if sys.platform == "darwin" else 1024)
