"""How well matches give the pose of one camera from another, as MegaDepth-1500 is scored."""

from collections.abc import Sequence

import cv2
import numpy as np

from olives.core.arrays import Image

THRESHOLDS = (5, 10, 20)
"""Degrees."""
FAILED = 90.0


def pose_error(a: Image, b: Image, cameras: tuple[Image, Image], pose: Image, pixels: float = 0.5) -> float:
    """The larger of the angles by which the rotation and the direction of travel are wrong.

    `a` and `b` are rows of (x, y), and `pose` leads from A's camera to B's. A match within `pixels` is an inlier.
    """
    if len(a) < 5:
        return FAILED
    first, second = (
        (points - camera[:2, 2]) / camera.diagonal()[:2] for points, camera in zip((a, b), cameras, strict=True)
    )
    limit = pixels / np.mean([camera.diagonal()[:2] for camera in cameras])
    essentials, inliers = cv2.findEssentialMat(first, second, np.eye(3), cv2.RANSAC, 0.99999, limit)
    if essentials is None:
        return FAILED
    candidates = (
        cv2.recoverPose(each, first, second, np.eye(3), distanceThresh=1e9, mask=inliers.copy())
        for each in essentials.reshape(-1, 3, 3)
    )
    _, rotation, travel, *_ = max(candidates, key=lambda found: found[0])
    turn = (np.trace(rotation.T @ pose[:3, :3]) - 1) / 2
    heading = abs(travel.ravel() @ pose[:3, 3]) / np.linalg.norm(pose[:3, 3])  # its sign cannot be told
    return float(np.degrees(np.arccos(np.clip(min(turn, heading), -1, 1))))


def pose_auc(errors: Sequence[float], threshold: float) -> float:
    """The area under the share of pairs within each error, up to a threshold, from 0 to 100."""
    within = np.sort([error for error in errors if error < threshold])
    shares = np.arange(len(within) + 1) / len(errors)
    return float(100 * np.trapezoid([*shares, shares[-1]], [0, *within, threshold]) / threshold)
