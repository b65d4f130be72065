"""Enhancers turn a stream of dark frames into a stream of bright ones."""

import os
import pkgutil
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from olives.core.errors import OlivesError
from olives.core.methods import NONE, Method
from olives.enhancers.base import Enhancer, Settings
from olives.enhancers.exposure import is_dark
from olives.media import Clip

__all__ = [
    "DEFAULT",
    "ENHANCERS",
    "Enhancer",
    "EnhancerInfo",
    "Settings",
    "create_enhancer",
    "enhancer_before_tracking",
    "parse_enhancer",
]


@dataclass(frozen=True)
class EnhancerInfo:
    """A built-in enhancer: a function of frames and settings."""

    summary: str
    function: str
    weights: str | None = None
    licence: str | None = None


_OURS = ("in the package", "Apache-2.0")
ENHANCERS = {
    "fast": EnhancerInfo("Learned denoising along the motion, then exposure, tone and colour", "learned:fast", *_OURS),
    "best": EnhancerInfo("The same, with a second network that looks a few frames ahead", "learned:best", *_OURS),
    "gain": EnhancerInfo("The same exposure, tone and colour, with no denoising: a baseline", "learned:gain", *_OURS),
    "classic": EnhancerInfo("Exposure by rule, and a DCT filter along the motion", "classic:enhance"),
}
DEFAULT = "fast"


def parse_enhancer(text: str | os.PathLike[str] | None) -> Method:
    return Method.parse(text or DEFAULT, "enhancer", [*ENHANCERS, NONE])


def create_enhancer(
    method: Method | str = DEFAULT, settings: Settings | None = None, scratch: Path | None = None
) -> Enhancer:
    """An enhancer for one clip. A program's files go under `scratch`."""
    method, settings = parse_enhancer(method) if isinstance(method, str) else method, settings or Settings()
    if method.text in ENHANCERS:
        if weights := method.options.get("weights"):
            settings = replace(settings, weights=Path(weights))
        return partial(pkgutil.resolve_name(f"{__name__}.{ENHANCERS[method.text].function}"), settings=settings)
    if settings.stops is not None or settings.strength != 1:
        raise OlivesError(f"stops and strength can be set only for {', '.join(ENHANCERS)}, and not for {method.label}")
    if method.kind == "folder":
        raise OlivesError(
            f"{method.text}: a folder of results can be scored by bench, but cannot enhance other footage"
        )
    if method.text == NONE:
        return iter

    from olives.enhancers import external

    if method.kind == "cmd":
        return partial(external.run_program, method, scratch)
    return external.python_enhancer(method, settings.device)


def enhancer_before_tracking(
    method: Method | None, clip: Clip, span: range, device: str | None = None, scratch: Path | None = None
) -> Enhancer:
    """The named one; or else ours, if the clip is dark."""
    method = method or parse_enhancer(None if is_dark(clip, span) else NONE)
    return create_enhancer(method, Settings(device=device), scratch)
