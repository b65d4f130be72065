"""The paper's counts and ten times them; and a card of many short clips."""

import os
import shutil
import subprocess
import time
from pathlib import Path

from generated import generated
from playwright.sync_api import sync_playwright
from timing import OLIVES, main, median_run, remove, table

CLIP_FRAMES, LONG_FRAMES = 10, 1000


class Still:
    """A tracker that costs nothing, so that what is timed is `bench` itself."""

    def step(self, image, prompts=None):
        self.mask = sum(prompt.mask * id_ for id_, prompt in prompts.items()) if prompts else self.mask
        return self.mask


def _opening(page):
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        began = time.perf_counter()
        tab.goto(page.as_uri())
        tab.screenshot()
        return f"{time.perf_counter() - began:.1f} s, {page.stat().st_size / 2**20:.1f} MB of HTML"


def _size(times):
    def part(data, rig, work):
        root, out, tracker = generated(work, times), work / "out", f"python:{Path(__file__).resolve()}:Still"
        methods = ("--enhancer", "none", "--segmenter", tracker, "--split", "all")

        def rows():
            for label, words in {
                "check": ("check", root),
                "stats": ("stats", root, "-o", out),
                "score enhance": ("score", "enhance", "--pred", root / "low", "--ref", root / "normal"),
                "score vos": ("score", "vos", "--pred", root / "masks", "--ref", root / "masks"),
                "bench": ("bench", root, "-o", out, *methods),
                "bench again": ("bench", root, "-o", out, *methods),
            }.items():
                found = median_run(*OLIVES, *words, repeats=1, output=None if "again" in label else out)
                yield label, f"{found.seconds:.1f} s, {found.megabytes:.0f} MB"
            yield "the report opens", _opening(out / "report.html")
            remove(out)

        table(f"{times} times the paper's counts", ["job", ""], rows())

    return part


def _card(clips):
    def part(data, rig, work):
        """The short clips are one long one, cut up. Its time is that of a tenth of the frames, without start-up."""
        long, out, each = work / "long.mp4", work / "out", LONG_FRAMES // CLIP_FRAMES
        dark = "scale=426:240,lutyuv=y=16+(val-16)/6,noise=alls=3:allf=t"
        if not long.exists():
            source = ["-stream_loop", "-1", "-i", data / "clean" / "cups.mp4", "-an", "-vf", dark]
            coding = ["-frames:v", LONG_FRAMES, "-g", CLIP_FRAMES, "-sc_threshold", 0, "-crf", 16, long]
            cuts = ",".join(str(at * CLIP_FRAMES) for at in range(1, each))
            cutting = ["-i", long, "-c", "copy", "-f", "segment", "-segment_frames", cuts, "-reset_timestamps", 1]
            for words in ([*source, *coding], [*cutting, work / "short-%d.mp4"]):
                subprocess.run(["ffmpeg", "-v", "error", "-y", *map(str, words)], check=True)

        def seconds(files):
            remove(card := work / "card")
            for at, file in enumerate(files):
                (path := card / f"{100 + at // 100}MEDIA" / f"{at % 100:04d}.MP4").parent.mkdir(
                    parents=True, exist_ok=True
                )
                os.link(file, path)
            return median_run(*OLIVES, "enhance", card, out, repeats=1, output=out).seconds

        start = seconds([work / "short-0.mp4"] * 2)
        few = max(2, clips // each // 10)
        alone = start + (seconds([long] * few) - start) * clips / each / few
        short = seconds(work / f"short-{at % each}.mp4" for at in range(clips))
        again = median_run(*OLIVES, "enhance", work / "card", out, repeats=1).seconds
        header = ["clips", "their frames alone, s", "the card, s", "more", "a second run, s"]
        table("A card", header, [(clips, alone, short, f"{short / alone - 1:.0%}", again)], digits=1)

    return part


if __name__ == "__main__":
    main(__doc__, {"paper": _size(1), "tenfold": _size(10), "card": _card(2000)})
