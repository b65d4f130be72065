"""A worker on this computer."""

import os
import pickle
import queue
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from olives.core import progress
from olives.core.devices import THREADS_VARIABLE
from olives.core.methods import kill_tree
from olives.runner.task import Outcome, Task
from olives.runner.worker import receive

_START_SECONDS = 20
"""Allowed on top of the timeout until a task first reports progress, for imports and compiling."""
_THREAD_VARIABLES = (THREADS_VARIABLE, "OMP_NUM_THREADS", "OPENCV_FOR_THREADS_NUM")


class LocalWorker:
    """One process, started when first needed and again after it dies. Models that it loads serve all its tasks."""

    tries = 1

    def __init__(self, threads: int, timeout: float) -> None:
        self._threads, self._timeout = threads, timeout
        self._process: Any = None
        self._retired, self._isolation = False, ""
        self._lock = threading.Lock()

    def when_ready(self, then: Callable[["LocalWorker"], None]) -> None:
        then(self)

    def run(self, task: Task, tell: Callable[[Any], None]) -> Outcome:
        """`tell` is given the task's progress, and its notices as their level and text."""
        if task.isolation:
            if self._isolation not in ("", task.isolation):
                self._stop()
            self._isolation = task.isolation
        with self._lock:
            if self._retired:
                return Outcome(error="stopped")
            if self._process is None:
                self._start()
            process = self._process
        self._send(process, task)
        try:
            if outcome := self._await(process, tell):
                return outcome
            error, died = f"its process died with status {process.wait()}: it crashed, or ran out of memory", True
        except queue.Empty:
            error, died = f"it made no progress for {self._timeout:g} s and was stopped; --timeout allows longer", False
        self._stop()
        task.output.discard_work()
        return Outcome(error=error, died=died)

    def retire(self) -> None:
        self._retired = True
        self._stop()

    def _await(self, process: Any, tell: Callable[[Any], None]) -> Outcome | None:
        loops: dict[str, progress.Update] = {}
        try:
            while (message := self._messages.get(timeout=self._timeout + (0 if loops else _START_SECONDS))) is not None:
                if isinstance(message, Outcome):
                    return message
                if isinstance(message, progress.Update):
                    message = replace(message, loop=f"{process.pid}:{message.loop}")
                    loops[message.loop] = message
                tell(message)
            return None
        finally:
            for update in loops.values():
                tell(replace(update, finished=True))

    def _start(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", "from olives.runner.worker import main; main()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | dict.fromkeys(_THREAD_VARIABLES, str(self._threads)),
            start_new_session=True,
        )
        self._messages: queue.Queue[Any] = queue.Queue()
        threading.Thread(target=receive, args=(self._process.stdout, self._messages), daemon=True).start()
        self._send(self._process, sys.path)

    def _stop(self) -> None:
        with self._lock:
            if process := self._process:
                self._process = None
                kill_tree(process.pid)
                process.wait()
                self._messages.put(None)
                with suppress(OSError):
                    process.stdin.close()

    @staticmethod
    def _send(process: Any, message: object) -> None:
        with suppress(OSError, ValueError):  # a worker that has died is noticed when its answer is awaited
            process.stdin.write(pickle.dumps(message))
            process.stdin.flush()
