"""`olives methods`."""

from dataclasses import dataclass

from olives import enhancers, trackers
from olives.registration.matchers import FLOW, NETWORKS


@dataclass(frozen=True)
class BuiltIn:
    kind: str
    name: str
    default: bool
    summary: str
    weights: str | None = None
    licence: str | None = None
    """Of the weights."""


def methods() -> list[BuiltIn]:
    """The built-in methods, with the source and licence of their weights."""
    found = [
        BuiltIn("enhancer", name, name == enhancers.DEFAULT, info.summary, info.weights, info.licence)
        for name, info in enhancers.ENHANCERS.items()
    ]
    found += [
        BuiltIn("enhancer", name, False, info.summary, f"train it, or github.com/{info.weights}", info.licence)
        for name, info in enhancers.REFERENCES.items()
    ]
    found += [
        BuiltIn("segmenter", name, name == trackers.DEFAULT, info.summary, info.weights.repo, info.weights.licence)
        for name, info in trackers.TRACKERS.items()
    ]
    found.append(BuiltIn("matcher", FLOW, True, "Optical flow both ways, for register --method paper"))
    return found + [BuiltIn("matcher", name, False, *about) for name, about in NETWORKS.items()]
