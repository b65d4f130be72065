"""Workers on a Ray cluster. Each is an actor that keeps one of our own workers, so a task runs just as it does here."""

import logging
import os
import queue
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from olives.core import progress
from olives.core.errors import OlivesError, log
from olives.core.weights import FOLDER_VARIABLE
from olives.runner.local import LocalWorker
from olives.runner.task import Outcome, Task

_POLL_SECONDS, _SHARING_SECONDS = 0.5, 60
_address: str | None = None


def connect(address: str) -> Any:
    """Ray, joined to the cluster. One that the caller has joined already is used as it is."""
    global _address
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    if address == "local":  # anyone who can reach Ray's ports can run code, so they stay on this computer
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    try:
        import ray
    except ImportError as error:
        raise OlivesError("a cluster needs Ray; install the extra olives[ray]") from error
    if _address not in (None, address):
        ray.shutdown()
    if not ray.is_initialized():
        options = {"include_dashboard": False, "_node_ip_address": "127.0.0.1"} if address == "local" else {}
        try:
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **options)
        except Exception as error:  # its own errors, gRPC's and ValueError
            raise OlivesError(f"{address}: no Ray cluster answers there ({str(error).splitlines()[0]})") from error
        _address = address
    return ray


def hire(address: str, most: int, timeout: float, *, networks: bool) -> list["RayWorker"]:
    """One for each GPU if the tasks run networks and there are any; else one for each core."""
    ray = connect(address)
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]
    with_gpus = [node for node in nodes if node.get("GPU") and networks]
    if not nodes:
        raise OlivesError(f"{address}: the cluster has no cores")
    places = sum(int(node["GPU" if with_gpus else "CPU"]) for node in with_gpus or nodes)
    threads = max(1, min((int(node["CPU"] // node["GPU"]) for node in with_gpus), default=1))
    kind = ray.remote(num_cpus=threads, num_gpus=int(bool(with_gpus)), max_concurrency=2)(_Host)
    return [RayWorker(ray, kind, threads, timeout) for _ in range(min(most, places))]


class _Host:
    """The actor."""

    def __init__(self, threads: int, timeout: float, folder: str, paths: list[str], weights: str | None) -> None:
        self._worker, self._folder = LocalWorker(threads, timeout), folder
        self._news: queue.SimpleQueue[Any] = queue.SimpleQueue()
        sys.path[:] = paths
        os.environ.update({FOLDER_VARIABLE: weights} if weights else {})

    def run(self, task: Task) -> Outcome:
        if not os.path.isdir(self._folder):  # noqa: PTH112
            return Outcome(error=f"{self._folder}: a node of the cluster cannot see it; all need one file system")
        os.chdir(self._folder)
        return self._worker.run(task, self._news.put)

    def news(self) -> list[Any]:
        return [self._news.get() for _ in range(self._news.qsize())]


class RayWorker:
    tries = 3
    """On a cluster, processes and whole nodes are lost through no fault of their tasks."""

    def __init__(self, ray: Any, kind: Any, threads: int, timeout: float) -> None:
        settings = threads, timeout, os.getcwd(), list(sys.path), os.environ.get(FOLDER_VARIABLE)  # noqa: PTH109
        self._ray, self._start = ray, lambda: kind.remote(*settings)
        self._actor, self._retired = self._start(), threading.Event()

    def when_ready(self, then: Callable[["RayWorker"], None]) -> None:
        """A busy cluster may never have room for it, and no task should wait for that."""
        self._actor.news.remote().future().add_done_callback(lambda _: then(self))

    def run(self, task: Task, tell: Callable[[Any], None]) -> Outcome:
        loops: dict[str, progress.Update] = {}
        try:
            answer, done = self._actor.run.remote(task), False
            while not done:
                done = bool(self._ray.wait([answer], timeout=_POLL_SECONDS)[0])
                for message in self._ray.get(self._actor.news.remote()):
                    if isinstance(message, progress.Update):
                        message = replace(message, loop=f"{id(self)}:{message.loop}")
                        loops[message.loop] = message
                    tell(message)
            outcome: Outcome = self._ray.get(answer)
        except self._ray.exceptions.RayActorError:
            if self._retired.is_set():
                return Outcome(error="stopped")
            log.warning("%s: its worker was lost", task.output.path)
            self._actor = self._start()
            return Outcome(error="its worker on the cluster died", died=True)
        finally:
            for update in loops.values():
                tell(replace(update, finished=True))
        began = time.monotonic()
        while not outcome.error and not task.output.path.exists():  # a network file system shows new files late
            if time.monotonic() - began > _SHARING_SECONDS or self._retired.wait(_POLL_SECONDS):
                return Outcome(error=f"{task.output.path}: a node wrote it where this one cannot see it")
        return outcome

    def retire(self) -> None:
        self._retired.set()
        self._ray.kill(self._actor)
