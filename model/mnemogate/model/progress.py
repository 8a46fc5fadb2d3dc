"""Progress bars for work that turns out to be long."""

import os
import sys
from collections.abc import Iterable, Iterator

_QUIET_SECONDS = 2


def track[Item](items: Iterable[Item], description: str, total: int | None = None) -> Iterator[Item]:
    """The items, with a bar on standard error once the loop has lasted. MNEMOGATE_QUIET turns it off."""
    from tqdm import tqdm

    # A log file cannot redraw a line, so it gets few of them.
    interval = 0.2 if sys.stderr.isatty() or "ipykernel" in sys.modules else 10
    quiet = bool(os.environ.get("MNEMOGATE_QUIET"))
    yield from tqdm(
        items, description, total, leave=False, delay=_QUIET_SECONDS, mininterval=interval, disable=quiet
    )
