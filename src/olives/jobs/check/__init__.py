"""`olives check`."""

from dataclasses import dataclass
from functools import partial

from olives.datasets import open_dataset
from olives.jobs.check import leaks
from olives.jobs.check.findings import Finding, error
from olives.jobs.check.sequence import check_sequence
from olives.media import StrPath
from olives.media.likeness import unpacked
from olives.runner import DEFAULT_TIMEOUT, Runner


@dataclass(frozen=True)
class CheckResult:
    sequences: int
    frames: int
    findings: tuple[Finding, ...]

    @property
    def errors(self) -> tuple[Finding, ...]:
        return tuple(finding for finding in self.findings if finding.level == "error")


def check(
    dataset: StrPath,
    *,
    low: StrPath | None = None,
    normal: StrPath | None = None,
    masks: StrPath | None = None,
    workers: int | None = None,
    timeout: float = DEFAULT_TIMEOUT,
) -> CheckResult:
    """Read every frame and mask of a dataset, and list what is wrong with it. It changes nothing."""
    found = open_dataset(dataset, low=low, normal=normal, masks=masks)
    sequences = found.sequences
    findings = [error("unpaired", path, "there is no dark clip of this name") for path in found.orphans]
    if any(sequence.normal for sequence in sequences.values()):
        bare = [s for s in sequences.values() if not s.normal and not s.excerpt]
        findings += [error("unpaired", sequence.low.path, "it has no bright clip") for sequence in bare]
    outcomes = Runner(workers, timeout).collect(
        {name: partial(check_sequence, s) for name, s in sequences.items()}, "Checking"
    )
    views = {name: unpacked(outcome.notes.pop("views", "")) for name, outcome in outcomes.items()}
    for name, outcome in outcomes.items():
        if outcome.error:
            findings.append(error("unreadable", sequences[name].low.path, outcome.error))
        findings += [Finding(**finding) for finding in outcome.notes.get("findings", ())]
    findings += [*leaks.shared_scenes(found), *leaks.near_duplicates(found, views)]
    frames = sum(outcome.notes.get("frames", 0) for outcome in outcomes.values())
    return CheckResult(len(sequences), frames, tuple(dict.fromkeys(findings)))
