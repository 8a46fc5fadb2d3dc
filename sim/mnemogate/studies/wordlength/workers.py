"""Runs jobs on this machine's cores or on a Dask cluster, and keeps each result as it arrives."""

import hashlib
import json
import sys
import warnings
from collections.abc import Generator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, Protocol

import joblib
import msgspec

from mnemogate.model.errors import InputError, ToolError
from mnemogate.model.modelfile import plain
from mnemogate.model.progress import track
from mnemogate.model.storage import atomic_file

from .experiment import Experiment, as_key, study_sources

CONNECT_SECONDS = 10
WAIT_FOR_WORKERS_SECONDS = 120


class Job(Protocol):
    """A dataclass whose fields, with the experiment, decide its answer."""

    @property
    def answer(self) -> type: ...

    def run(self, experiment: Experiment) -> Any: ...


Finished = Generator[tuple[str, bytes]]


class Workers:
    """Every answer passes through its file, so fresh, resumed and remote results are the same."""

    def __init__(
        self, experiment: Experiment, folder: Path, jobs: int, scheduler: str | None, progress: bool
    ) -> None:
        self.experiment, self.folder = experiment, folder / experiment.digest
        self.jobs, self.scheduler, self.progress = jobs, scheduler, progress
        self.computed = 0
        self.resumed = 0  #: answers that an earlier run had left
        self._answers: dict[str, Any] = {}
        self._label = ""

    def run(self, jobs: Sequence[Job], label: str) -> list[Any]:
        """The jobs' answers, in their order."""
        keys = [hashlib.sha256(as_key([type(job).__name__, job]).encode()).hexdigest()[:24] for job in jobs]
        wanted = {key: job for key, job in zip(keys, jobs, strict=True) if key not in self._answers}
        waiting = {key: job for key, job in wanted.items() if not self._load(key, job)}
        self.resumed += len(wanted) - len(waiting)
        if waiting:
            self._compute(waiting, label)
        return [self._answers[key] for key in keys]

    def _load(self, key: str, job: Job) -> bool:
        path = self.folder / f"{key}.json"
        if path.exists():
            self._answers[key] = msgspec.convert(json.loads(path.read_bytes()), job.answer)
        return key in self._answers

    def _compute(self, waiting: dict[str, Job], label: str) -> None:
        if self.progress and label != self._label:  # a search is many short batches, which show no bar
            print(label, file=sys.stderr)
        self._label = label
        with closing(self._on_cluster(waiting) if self.scheduler else self._here(waiting)) as finished:
            for key, answer in track(finished, label, len(waiting)) if self.progress else finished:
                with atomic_file(self.folder / f"{key}.json") as file:
                    file.write(answer)
                self._load(key, waiting[key])
                self.computed += 1

    def _here(self, waiting: dict[str, Job]) -> Finished:
        jobs = self.jobs if len(waiting) > 1 else 1
        parallel = joblib.Parallel(jobs, return_as="generator_unordered", max_nbytes=None)
        yield from parallel(joblib.delayed(_run)(item, self.experiment) for item in waiting.items())

    def _on_cluster(self, waiting: dict[str, Job]) -> Finished:
        try:
            import distributed
        except ImportError as error:
            raise ToolError("a scheduler needs Dask: pip install 'dask[distributed]'") from error
        try:
            client = distributed.Client(self.scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"cannot reach a Dask scheduler at {self.scheduler}") from error
        with client, warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            try:
                client.wait_for_workers(1, WAIT_FOR_WORKERS_SECONDS)
                # As a task, the data is made again if its worker dies; scattered data would be lost.
                experiment = client.submit(_checked, self.experiment, pure=False)
                futures = [client.submit(_run, item, experiment, pure=False) for item in waiting.items()]
                for future in distributed.as_completed(futures, loop=client.loop):
                    yield future.result()
            except (TimeoutError, distributed.KilledWorker, distributed.CancelledError) as error:
                raise ToolError(
                    f"the cluster at {self.scheduler} failed; run again to resume ({error})"
                ) from error


def _checked(experiment: Experiment) -> Experiment:
    if experiment.sources != study_sources():
        raise ToolError("the cluster's workers run another version of mnemogate; install the same one on all")
    return experiment


def _run(item: tuple[str, Job], experiment: Experiment) -> tuple[str, bytes]:
    key, job = item
    with warnings.catch_warnings(action="ignore"):  # a study overflows on purpose
        return key, json.dumps(plain(job.run(experiment))).encode()
