"""What is to be tracked in one clip, and how."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from olives.core.arrays import Mask
from olives.core.errors import OlivesError, log, some
from olives.core.methods import Method
from olives.core.outputs import Recipe
from olives.core.sources import own_code
from olives.enhancers import Enhancer, enhancer_before_tracking
from olives.jobs.tree import Item, recipe_for
from olives.media import Clip, Reading, open_clip
from olives.media.masks import ArrayMasks, Masks, object_ids, place_masks
from olives.media.span import Time, select
from olives.trackers import Prompt
from olives.trackers.passes import MaskFrame, track_clip
from olives.trackers.prompts import check_in_clip, from_masks


@dataclass(frozen=True)
class Request:
    source: Any
    reading: Reading
    masks: tuple[Path | Mask, ...]
    corrections: Path | dict[int, Mask]
    clicks: dict[int, dict[int, Prompt]]
    both_ways: bool
    method: Method
    enhance: Method | None
    start: Time
    end: Time
    device: str | None

    def of(self, item: Item) -> "Request":
        """The part of the request that concerns one clip."""
        if item.root is None:
            return self
        folders = [folder for tree in self.masks if isinstance(tree, Path) and (folder := tree / item.name).is_dir()]
        if self.masks and not folders:
            raise OlivesError(f"{item.source}: {self.masks[0]} has no folder of masks called {item.name}")
        own = self.corrections / item.name if isinstance(self.corrections, Path) else None
        return replace(self, source=item.source, masks=tuple(folders), corrections=own if own and own.is_dir() else {})

    def recipe(self, job: str) -> Recipe:
        methods = [method and method.state() for method in (self.method, self.enhance)]
        settings = [
            repr(self.clicks),
            self.both_ways,
            methods,
            own_code("enhancer"),
            self.start,
            self.end,
            self.device,
            self.reading.state(),
        ]
        return recipe_for(job, [self.source, *self.masks, *filter(None, [self.corrections])], settings)

    def enhancer(self, clip: Clip, span: range, scratch: Path | None) -> Enhancer:
        return enhancer_before_tracking(self.enhance, clip, span, self.device, scratch)

    def prompts(self, clip: Clip, span: range) -> dict[int, dict[int, Prompt]]:
        prompts = {index: dict(objects) for index, objects in self.clicks.items()}

        def add(found: dict[int, dict[int, Prompt]]) -> None:
            for index, objects in found.items():
                if twice := objects.keys() & prompts.setdefault(index, {}).keys():
                    raise OlivesError(f"{clip.path}: object {min(twice)} is prompted twice on frame {index}")
                prompts[index] |= objects

        for given in self.masks:
            add(_mask_prompts(given, clip, span))
        add(_corrections(self.corrections, clip, span, set().union(*prompts.values())))
        if not prompts:
            raise OlivesError(f"{clip.path}: nothing is prompted on frames {span[0]} to {span[-1]}")
        check_in_clip(prompts, clip, span)
        return prompts

    def opened(self) -> tuple[Clip, range]:
        clip = open_clip(self.source, self.reading)
        return clip, select(clip, self.start, self.end)

    def objects(self) -> set[int]:
        return set().union(*self.prompts(*self.opened()).values())

    def track(
        self, label: str = "Tracking", scratch: Path | None = None, kept: Path | None = None
    ) -> Iterator[MaskFrame]:
        """Check every prompt now, and track as the masks are asked for."""
        clip, span = self.opened()
        prompts = self.prompts(clip, span)
        both_ways = {id_ for objects in (prompts if self.both_ways else self.clicks).values() for id_ in objects}
        enhancer = partial(self.enhancer, clip, span, scratch)
        return track_clip(
            clip,
            span,
            prompts,
            self.method,
            both_ways=both_ways,
            enhancer=enhancer,
            device=self.device,
            scratch=scratch,
            kept=kept,
            label=label,
        )


def _mask_prompts(given: Path | Mask, clip: Clip, span: range) -> dict[int, dict[int, Prompt]]:
    masks = Masks(given) if isinstance(given, Path) else ArrayMasks(given)
    if masks.path.is_dir() or len(masks.names) > 1:
        placed = {index: name for index, name in place_masks(masks, clip.names(), clip.path).items() if index in span}
    else:
        placed = {span.start: masks.names[0]}
    prompts = from_masks(masks, placed, clip)
    outside = set(masks.names) - set(placed.values())
    if lost := {id_ for name in outside for id_ in object_ids(masks.read(name))}.difference(*prompts.values()):
        cause = f"object {some(sorted(lost))} has no mask on frames {span[0]} to {span[-1]}"
        if not prompts:
            raise OlivesError(f"{masks.path}: {cause}")
        log.warning("%s: %s, so it is not tracked", masks.path, cause)
    if not prompts:
        raise OlivesError(f"{masks.path}: the mask is empty: it shows no object on frames {span[0]} to {span[-1]}")
    return prompts


def _corrections(
    given: Path | dict[int, Mask], clip: Clip, span: range, known: set[int]
) -> dict[int, dict[int, Prompt]]:
    masks = Masks(given) if isinstance(given, Path) else ArrayMasks(list(given.values())) if given else None
    if masks is None:
        return {}
    placed = (
        place_masks(masks, clip.names(), clip.path)
        if isinstance(given, Path)
        else dict(zip(given, masks.names, strict=True))
    )
    placed = {index: name for index, name in placed.items() if index in span or index not in range(len(clip))}
    prompts = from_masks(masks, placed, clip, every=True)
    if empty := [name for index, name in placed.items() if index not in prompts]:
        raise OlivesError(
            f"{masks.origin(empty[0])}: this correction is empty; to remove an object, exclude a point on it"
        )
    if known and masks.is_binary:  # black and white names no id
        if len(known) > 1:
            raise OlivesError(
                f"{masks.path}: a black and white mask does not say which of objects {some(sorted(known))} it "
                "corrects; save it as a palette PNG"
            )
        return {index: {min(known): objects[1]} for index, objects in prompts.items()}
    return prompts
