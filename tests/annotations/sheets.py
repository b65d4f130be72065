"""A small dataset with a moving square and a still one, and their true masks."""

from helpers import darken, save_frames
from trackers.scenes import scene

from olives.annotations.desk import Desk
from olives.annotations.project import open_footage


def squares(root="d", frames=10, name="a"):
    images, truth = zip(*(scene({1: (20 + 3 * at, 20, 36), 2: (100, 70, 30)}) for at in range(frames)), strict=True)
    save_frames(f"{root}/normal/{name}", images)
    save_frames(f"{root}/low/{name}", darken(images))
    return truth


def desk_at(root="d", **options):
    return Desk(open_footage(root), user="ann", **options)
