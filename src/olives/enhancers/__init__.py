"""Enhancers turn a stream of dark frames into a stream of bright ones."""

import os
import pkgutil
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from olives.core.errors import OlivesError
from olives.core.methods import NONE, Method
from olives.core.weights import kept_by_user
from olives.enhancers.base import Enhancer, Settings
from olives.enhancers.black import on_true_black
from olives.enhancers.exposure import is_dark
from olives.media import Clip

if TYPE_CHECKING:
    from olives.enhancers.module import ModuleEnhancer

__all__ = [
    "DEFAULT",
    "ENHANCERS",
    "REFERENCES",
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
DEFAULT, BEFORE_TRACKING = "fast", "best"

_BRISTOL = "no licence stated"
REFERENCES = {
    "retinexformer": EnhancerInfo(
        "Supervised, one frame: Retinex with attention",
        "retinexformer:Retinexformer",
        "caiyuanhao1998/Retinexformer",
        "MIT",
    ),
    "stablellve": EnhancerInfo(
        "Supervised, one frame: a U-Net trained to be steady", "stablellve:StableLlve", "zkawfanx/StableLLVE", "MIT"
    ),
    "fastllve": EnhancerInfo(
        "Supervised, seven frames: a 4D look-up table", "fastllve:FastLlve", "Wenhao-Li-777/FastLLVE", "Apache-2.0"
    ),
    "sgzsl": EnhancerInfo(
        "Unsupervised, one frame: a curve for each pixel",
        "sgzsl:Sgzsl",
        "ShenZheng2000/Semantic-Guided-Low-Light-Image-Enhancement",
        "MIT",
    ),
    "zero-tig": EnhancerInfo("Unsupervised, recurrent Retinex", "zero_tig:ZeroTig", "liyinibristol/Zero-TIG", _BRISTOL),
    "tempretinex": EnhancerInfo(
        "Its successor, with a loss for steadiness", "tempretinex:TempRetinex", "liyinibristol/TempRetinex", _BRISTOL
    ),
}
"""The paper's baselines: each is a class, and its weights are in its authors' repository on GitHub."""


def parse_enhancer(text: str | os.PathLike[str] | None, *, untrained: bool = False) -> Method:
    """A baseline needs weights, unless it may be `untrained`."""
    method = Method.parse(text or DEFAULT, "enhancer", [*ENHANCERS, *REFERENCES, NONE])
    if (name := method.text) not in REFERENCES or method.options or untrained:
        return method
    if weights := checkpoint_of(name):
        return replace(method, options={"weights": str(weights)})
    raise OlivesError(
        f"{name} has no weights. Train it with 'olives train enhancer DATASET -o DIR --method {name}', and name DIR as "
        f'the method; or get a checkpoint from github.com/{REFERENCES[name].weights}, and name "{name} weights=FILE"'
    )


def checkpoint_of(name: str) -> Path | None:
    return kept_by_user(*(name + suffix for suffix in (".safetensors", ".pth", ".pt")))


def create_reference(method: Method, device: str | None) -> "ModuleEnhancer":
    from olives.enhancers.module import ModuleEnhancer

    network = pkgutil.resolve_name(f"{__name__}.reference.{REFERENCES[method.text].function}")()
    options = network.running | method.options
    return ModuleEnhancer(network, options, device, ours=True)


def create_enhancer(
    method: Method | str = DEFAULT, settings: Settings | None = None, scratch: Path | None = None, label: str = "frames"
) -> Enhancer:
    """An enhancer for the clip that messages call `label`. A program's files go under `scratch`."""
    method, settings = parse_enhancer(method) if isinstance(method, str) else method, settings or Settings()
    if method.text in ENHANCERS:
        if weights := method.options.get("weights"):
            settings = replace(settings, weights=Path(weights))
        enhancer = partial(pkgutil.resolve_name(f"{__name__}.{ENHANCERS[method.text].function}"), settings=settings)
        if not settings.finds_black:
            return enhancer
        return lambda frames: enhancer(on_true_black(frames, label, only_warn=settings.stops is not None))
    if settings.stops is not None or settings.strength != 1:
        raise OlivesError(f"stops and strength can be set only for {', '.join(ENHANCERS)}, and not for {method.label}")
    if method.kind == "folder":
        raise OlivesError(
            f"{method.text}: a folder of results can be scored by bench, but cannot enhance other footage"
        )
    if method.text == NONE:
        return iter
    if method.text in REFERENCES:
        return create_reference(method, settings.device)

    from olives.enhancers import external

    if method.kind == "cmd":
        return partial(external.run_program, method, scratch)
    return external.python_enhancer(method, settings.device)


def enhancer_before_tracking(
    method: Method | None, clip: Clip, span: range, device: str | None = None, scratch: Path | None = None
) -> Enhancer:
    """The named one; or else ours, if the clip is dark."""
    method = method or parse_enhancer(BEFORE_TRACKING if is_dark(clip, span) else NONE)
    return create_enhancer(
        method, Settings(device=device, finds_black=not clip.reading.develops), scratch, str(clip.path)
    )
