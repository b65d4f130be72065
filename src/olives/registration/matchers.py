"""Dense matchers: where each pixel of one picture lies in another of the same size."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import cv2
import numpy as np

from olives.core.arrays import Image
from olives.core.devices import pick_device
from olives.core.errors import unknown
from olives.core.methods import Method
from olives.flow import grey, warp
from olives.registration.dense import two_way_flow
from olives.registration.resample import Floats

if TYPE_CHECKING:
    from olives.registration.networks.base import Network


@dataclass(frozen=True)
class Matches:
    flow: Floats
    """Height × width × (dx, dy): a(x, y) shows b(x + dx, y + dy)."""
    certainty: Floats
    """Height × width, from 0 to 1."""


class Matcher(Protocol):
    def match(self, a: Image, b: Image) -> Matches:
        """Match two 8-bit RGB pictures of one size and of like tone. It may be called from several threads at once."""
        ...


class FlowMatcher:
    """The matcher that needs no weights. It is certain where there is a corner, and the flow back agrees."""

    def match(self, a: Image, b: Image) -> Matches:
        flow, miss = two_way_flow(a, b)
        corners = warp(cv2.cornerMinEigenVal(grey(b), 9), flow).clip(0)
        return Matches(flow, np.exp(-2 * miss**2) * corners / (corners + np.median(corners) + 1e-6))


FLOW, SMALL, ROMA = "flow", "small", "roma"
SHIPPED = Path(__file__).with_name("networks") / "small.safetensors"
NETWORKS = {
    SMALL: (
        "RoMa's shape on DINOv2 small and ResNet-18, trained for the dark",
        "in the package, and facebook/dinov2-small",
        "Apache-2.0",
    ),
    ROMA: ("RoMa, from its authors' package", "github.com/Parskatt/RoMa", "MIT; DINOv2 Apache-2.0"),
}
"""For each: what it is, where its weights are, and their licence."""


def parse_matcher(text: str | os.PathLike[str]) -> Method:
    method = Method.parse(text, "matcher", [FLOW, *NETWORKS])
    if method.kind != "builtin":
        raise unknown("matcher", method.text, [FLOW, *NETWORKS, "or a folder from 'olives train matcher'"])
    return method


def create_matcher(method: Method, device: str | None = None) -> Matcher:
    return FlowMatcher() if method.text == FLOW else create_network(method, device)


def create_network(method: Method, device: str | None = None, *, afresh: bool = False) -> "Network":
    """`afresh`, the small matcher has only its backbones' weights, unless the method names others."""
    chosen, weights = pick_device(device), method.options.get("weights")
    if method.text == ROMA:
        from olives.registration.networks.roma import Roma

        network: Network = Roma(chosen)
    else:
        from olives.registration.networks.small import Small

        weights = weights or (None if afresh else str(SHIPPED))
        network = Small(from_imagenet=not weights)
    if weights:
        network.restore(Path(weights))
    return network.to(chosen).eval()
