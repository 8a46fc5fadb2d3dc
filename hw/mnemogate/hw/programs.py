"""Running another program for its output."""

import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path


def capture(
    command: Sequence[str | Path], cwd: Path | None = None, env: Mapping[str, str] | None = None
) -> subprocess.CompletedProcess[str]:
    """Both of its streams arrive in `stdout`, in order, whatever bytes they hold."""
    return subprocess.run(
        command,
        cwd=cwd,
        env=env,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )
