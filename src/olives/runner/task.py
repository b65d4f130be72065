"""One unit of work, and what became of it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from olives.core.errors import describe
from olives.core.outputs import Output


@dataclass(frozen=True)
class Outcome:
    notes: dict[str, Any] = field(default_factory=dict)
    """What the task's function returned, now or in an earlier run."""
    error: str | None = None
    resumed: bool = False
    died: bool = False
    """Its process was lost, which may have been no fault of the task's."""


@dataclass(frozen=True)
class Task:
    """Makes one output. `function` is given the path to write, and returns notes that JSON can hold.

    It must be picklable: a module's function, or a `functools.partial` of one.
    """

    output: Output
    function: Callable[..., dict[str, Any]]
    isolation: str = ""
    """A worker that has run a task with one such name is not given a task with another."""

    def execute(self) -> dict[str, Any]:
        with self.output.writing() as (path, notes):
            notes.update(self.function(path))
        return notes

    def attempt(self) -> Outcome:
        try:
            return Outcome(self.execute())
        except (Exception, SystemExit) as error:  # a method may fail in any way, and the other sequences go on
            return Outcome(error=describe(error))
