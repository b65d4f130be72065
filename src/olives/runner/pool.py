"""Running many tasks at once. A task that crashes or hangs takes down only its own worker."""

import queue
import shutil
import tempfile
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from olives.core import progress
from olives.core.devices import cores
from olives.core.errors import OlivesError, describe, log
from olives.core.outputs import Output, Recipe
from olives.runner.local import LocalWorker
from olives.runner.task import Outcome, Task

K = TypeVar("K")

DEFAULT_TIMEOUT = 600.0
_BYTES_A_WORKER = 3 << 30


@dataclass(frozen=True)
class Runner:
    workers: int | None = None
    """Tasks at a time. By default one for each core, as far as memory allows."""
    timeout: float = DEFAULT_TIMEOUT
    """Seconds without progress after which a task counts as hung."""
    ray: str | None = None
    """'local', or the address of a Ray cluster."""

    def __post_init__(self) -> None:
        if (self.workers is not None and self.workers < 1) or not self.timeout > 0:
            raise OlivesError(f"workers ({self.workers}) and timeout ({self.timeout}) must be above 0")

    def run(self, tasks: Mapping[K, Task], label: str, *, networks: bool = False) -> dict[K, Outcome]:
        """Run the tasks whose outputs are missing or stale. `networks` says that they would share a GPU."""
        outcomes = {key: outcome for key, task in tasks.items() if (outcome := _earlier(task))}
        if due := {key: task for key, task in tasks.items() if key not in outcomes}:
            workers, idle = self._hire(len(due), networks), queue.Queue[Any]()
            for worker in workers:
                worker.when_ready(idle.put)

            def hand_over(task: Task) -> Outcome:
                for _ in range(workers[0].tries):
                    worker = idle.get()
                    try:
                        outcome: Outcome = worker.run(task, _tell)
                    finally:
                        worker.when_ready(idle.put)
                    if not outcome.died:
                        break
                return outcome

            pool = ThreadPoolExecutor(len(workers))
            try:
                keys = {pool.submit(hand_over, task): key for key, task in due.items()}
                for future in progress.track(as_completed(keys), label, len(due)):
                    outcomes[keys[future]] = future.result()
            finally:
                pool.shutdown(wait=False, cancel_futures=True)
                for worker in workers:
                    worker.retire()
                pool.shutdown()
        return {key: outcomes[key] for key in tasks}

    def collect(self, functions: Mapping[K, Callable[[], dict[str, Any]]], label: str) -> dict[K, Outcome]:
        """Run functions that only return notes, and keep nothing."""
        with tempfile.TemporaryDirectory() as temporary:
            root = Path(temporary, "notes")
            tasks = {
                key: Task(Output(root / str(at), Recipe(label), root=root), partial(_only_notes, function))
                for at, (key, function) in enumerate(functions.items())
            }
            return self.run(tasks, label)

    def _hire(self, tasks: int, networks: bool) -> Sequence[Any]:
        if self.ray:
            from olives.runner.cluster import hire

            return hire(self.ray, min(tasks, self.workers or tasks), self.timeout, networks=networks)
        count = min(tasks, self.workers or _default_workers(networks))
        return [LocalWorker(max(1, cores() // count), self.timeout) for _ in range(count)]


def _tell(message: Any) -> None:
    if isinstance(message, progress.Update):
        progress.publish(message)
    else:
        log.log(message[0], "%s", message[1])


def _only_notes(function: Callable[[], dict[str, Any]], path: Path) -> dict[str, Any]:
    path.touch()
    return function()


def _earlier(task: Task) -> Outcome | None:
    try:
        notes = task.output.finished()
    except (OlivesError, OSError) as error:
        return Outcome(error=describe(error))
    return None if notes is None else Outcome(notes, resumed=True)


def _default_workers(networks: bool) -> int:
    import psutil

    if networks and shutil.which("nvidia-smi"):
        return 1
    return max(1, min(cores(), psutil.virtual_memory().available // _BYTES_A_WORKER))
