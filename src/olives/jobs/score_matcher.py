"""`olives score matcher`."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from olives.core.errors import OlivesError
from olives.core.progress import track
from olives.datasets import megadepth, open_dataset, select_split
from olives.datasets.layouts import is_dataset
from olives.degradation import Degradation
from olives.flow import pixel_grid
from olives.jobs.degrade import cameras_for
from olives.media import StrPath
from olives.media.files import existing
from olives.metrics.pose import THRESHOLDS, pose_auc, pose_error
from olives.registration.matchers import NETWORKS, SMALL, create_network, parse_matcher
from olives.registration.networks.base import Guess, as_batch, identity, resized
from olives.training.darkened import Darkened
from olives.training.holdout import loose_footage, shot_of
from olives.training.stereo import Stereo, degraded, draped, photographed, two_cameras

CASES = {"clean": (0, 0), "degraded": (1, 1), "coarse degraded": (1, 0), "fine degraded": (0, 1)}
"""Whether B's coarse features, and its fine ones, are those of its degraded copy."""
_SIDE, _WARPED_PAIRS, _MATCHES, _SCORED_SIDE = 320, 100, 5000, 1200


@dataclass(frozen=True)
class MatcherScores:
    source: str
    pairs: int
    cases: dict[str, dict[str, float]]
    """`auc5`, `auc10` and `auc20`; and where the warp is known, the share of matches `within_1px`. All are of 100."""


@torch.inference_mode()
def score_matcher(
    dataset: StrPath,
    *,
    method: StrPath = SMALL,
    pairs: int | None = None,
    profile: StrPath | Degradation | None = None,
    nd: float | str | None = None,
    seed: int = 0,
    device: str | None = None,
) -> MatcherScores:
    """Pose AUC on clean and degraded pairs, and with only the coarse or only the fine features degraded.

    Args:
        dataset: MegaDepth with the files of MegaDepth-1500; or bright footage, which is given a depth and two cameras.
        pairs: by default, all of MegaDepth-1500, or 100.
        profile, nd: the cameras that degrade. By default, the paper's three filters.
    """
    root, chosen = existing(dataset), parse_matcher(method)
    if chosen.text not in NETWORKS:
        raise OlivesError(f"{chosen.label} has no features to score; choose from {', '.join(NETWORKS)}")
    if (pairs is not None and pairs < 1) or seed < 0:
        raise OlivesError("the number of pairs must be 1 or more, and the seed 0 or more")
    cameras = [] if profile is None and nd is None else cameras_for(nd, profile)
    network, random = create_network(chosen, device), np.random.default_rng(seed)
    source, count, stereos = _pairs(root, pairs, seed)
    errors, near = ({case: list[float]() for case in CASES} for _ in range(2))
    for pair in track(stereos, "Matching", count):
        dark = degraded(pair.b, two_cameras(cameras, random)[0], random)
        a, *sides = (as_batch([picture], network.device) for picture in (pair.a, pair.b, dark))
        for case, (coarse, fine) in CASES.items():
            error, share = _scored(network.guess(a, sides[fine], sides[coarse]), pair)
            errors[case].append(error)
            near[case] += [] if share is None else [share]
    cases = {case: {f"auc{limit}": pose_auc(found, limit) for limit in THRESHOLDS} for case, found in errors.items()}
    for case, shares in near.items():
        cases[case] |= {"within_1px": 100 * float(np.mean(shares))} if shares else {}
    return MatcherScores(source, count, cases)


def _pairs(root: Any, count: int | None, seed: int) -> tuple[str, int, Iterator[Stereo]]:
    if scenes := [megadepth.Scene(root, path) for path in megadepth.test_files(root)]:
        every = [(scene, at) for scene in scenes for at in range(len(scene.pairs))]
        taken = every[:: max(1, len(every) // (count or len(every)))][:count]
        views = (scene.pair(at) for scene, at in taken)
        return "MegaDepth-1500", len(taken), (photographed(next(both), next(both), _scored_size) for both in views)
    if (root / megadepth.INFO).is_dir():
        raise OlivesError(f"{root}: the files of MegaDepth-1500, such as 0015_0.1_0.3.npz, are not there")
    sequences = (
        select_split(open_dataset(root)).sequences if is_dataset(root) else loose_footage(root).sequences.values()
    )
    draw, count = draped(Darkened([shot_of(sequence, paired=False) for sequence in sequences])), count or _WARPED_PAIRS
    return "known warps", count, (draw(_SIDE, np.random.default_rng([seed, at])) for at in range(count))


def _scored_size(size: Any) -> tuple[int, int]:
    width, height = (size * _SCORED_SIDE / size.max()).round().astype(int).tolist()
    return width, height


def _scored(guess: Guess, pair: Stereo) -> tuple[float, float | None]:
    """Matches are drawn by their certainty."""
    size = pair.a.shape[:2]
    motion, certainty = (resized(x, size) for x in (guess.warp - identity(guess.warp), guess.certainty))
    warp = (motion + identity(motion))[0].movedim(0, 2).cpu().numpy()
    places = ((warp + 1) * pair.b.shape[1::-1] - 1) / 2
    weights = (certainty.sigmoid()[0, 0].cpu().numpy() * (np.abs(warp) < 1).all(axis=2)).ravel().astype(float) + 1e-9
    chosen = np.random.default_rng(0).choice(len(weights), _MATCHES, replace=False, p=weights / weights.sum())
    error = pose_error(pixel_grid(*size).reshape(-1, 2)[chosen], places.reshape(-1, 2)[chosen], pair.cameras, pair.pose)
    if pair.warp is None or not (known := ~np.isnan(pair.warp[..., 0])).any():
        return error, None
    return error, float((np.linalg.norm(places - pair.warp, axis=2)[known] < 1).mean())
