"""Train the early layers that ship with the default tracker, from the published ones.

FOLDER holds photographs and clips whose licences allow commercial use. Run it again to resume.
"""

import argparse
from functools import partial
from pathlib import Path

from olives.core.process import tune_process


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("work", type=Path, help="for the checkpoint, and for dark.safetensors")
    parser.add_argument("--minutes", type=float, default=14, help="default: %(default)s")
    parser.add_argument("--device")
    args = parser.parse_args()
    tune_process()

    from olives.enhancers import BEFORE_TRACKING, create_enhancer
    from olives.trackers import DEFAULT
    from olives.training.darkened import Darkened
    from olives.training.holdout import hold_out, loose_footage
    from olives.training.loop import Length, accelerator_for, fit
    from olives.training.twins import TwinLesson

    accelerator, footage = accelerator_for(args.device), loose_footage(args.folder)
    split = hold_out(footage, list(footage.sequences.values()), paired=False, seed=0)
    enhancer = partial(create_enhancer, BEFORE_TRACKING)
    lesson = TwinLesson(DEFAULT, None, enhancer, Darkened(split.train), Darkened(split.val), args.device)
    history = fit(lesson, Length(minutes=args.minutes), args.work / "tracker.checkpoint", accelerator)
    if accelerator.is_main_process:
        print(*(f"{step}: {score:.2f}" for step, _, score in history.points), sep="\n")
        lesson.save(args.work / "dark.safetensors")


if __name__ == "__main__":
    main()
