"""The editor's answers in Chromium, and how much correcting it takes to reach J&F 95."""

import itertools
import shutil
import statistics
import subprocess
import time
from contextlib import contextmanager

import numpy as np
from generated import generated
from playwright.sync_api import sync_playwright
from timing import OLIVES, film, main, remove, table

import olives
from olives.annotations import edits
from olives.annotations.desk import Desk
from olives.annotations.project import open_footage
from olives.annotations.propagation import propagate
from olives.annotations.sheet import Action
from olives.annotations.timeline import next_doubtful
from olives.media.masks import Masks

SEQUENCES, GOAL, MOST = ("bmx-trees", "horsejump-high", "scooter-black", "motocross-jump", "dogs-jump"), 0.95, 8
"""The rule for the next frame was chosen with none of these in view."""

WATCH = """async () => {
  const { on } = await import("./state.js");
  window.waits = [];
  let began = null;
  for (const type of ["keydown", "pointerup"]) addEventListener(type, (event) => (began = event.timeStamp), true);
  on("page", () => {
    const since = began;
    began = null;
    if (since) requestAnimationFrame(() => waits.push(performance.now() - since));
  });
}"""
"""From each key or click to the first screen refresh with its answer."""
BRUSH = """async ([x, y]) => {
  const canvas = document.querySelector(".guide"), began = performance.now();
  for (let at = 0; at < 180; at++) {
    const place = { clientX: x + 250 * Math.sin(at / 10), clientY: y + 150 * Math.sin(at / 7) };
    canvas.dispatchEvent(new PointerEvent("pointermove", place));
    await new Promise(requestAnimationFrame);
  }
  return 180000 / (performance.now() - began);
}"""


@contextmanager
def _editor(dataset):
    """A tab that shows the first frame, and the seconds from starting the command until it did."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        tab, began = browser.new_page(viewport={"width": 1600, "height": 900}), time.perf_counter()
        words = [*OLIVES, "annotate", dataset, "--no-browser", "--port", "0"]
        with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as server:
            try:
                tab.goto(server.stdout.readline().strip())
                tab.wait_for_selector("#stage[data-frame]")
                yield tab, time.perf_counter() - began
            finally:
                server.kill()


def answers(data, rig, work):
    take = film(rig, data / "clean" / "mural-1080p.mp4", work / "take-annotating", "--nd", 1.8, "--frames", 60)
    remove(dataset := work / "annotated")
    for side in ("low", "normal"):
        shutil.copytree(take / side, dataset / side / "mural")

    def waits(label, tab, actions, pause):
        tab.evaluate("waits.length = 0")
        for action in actions:
            action()
            time.sleep(pause)
        found = tab.evaluate("waits")
        return label, statistics.median(found), float(max(found))

    def rows(tab):
        def keys(*names):
            return [lambda name=name: tab.keyboard.press(name) for name in names]

        tab.evaluate(WATCH)
        tab.wait_for_selector("#stage[data-ready='0']", timeout=120_000)
        tab.keyboard.press("c")
        time.sleep(1)
        places = itertools.product((500, 700, 900, 1100), (300, 420, 540))
        yield waits("a click, to its mask", tab, [lambda p=p: tab.mouse.click(*p) for p in places], 1.5)
        yield waits("the next frame, while the tracker encodes", tab, keys(*["ArrowRight"] * 20), 0.5)
        tab.keyboard.press("b")
        time.sleep(2)
        yield waits("the next frame, ten a second", tab, keys(*["ArrowRight"] * 30), 0.1)
        yield waits("a jump of ten frames", tab, keys(*["Shift+ArrowLeft"] * 5), 1)
        tab.mouse.down()
        print(f"\nThe brush keeps up with {tab.evaluate(BRUSH, [800, 420]):.0f} frames a second")

    with _editor(dataset) as (tab, _):
        table("Milliseconds at 1080p", ["", "median", "worst"], rows(tab), digits=0)


def opening(data, rig, work):
    dataset, seconds = generated(work, size=(1920, 1080)), []
    for _ in range(3):
        with _editor(dataset) as (_, taken):
            seconds.append(taken)
    print(f"\n330 clips open in {statistics.median(seconds):.2f} s, from the command's start to the first frame")


def _halvings(length):
    """Evenly spaced frames, ever closer: the middle, then the quarters, and so on."""
    return iter(dict.fromkeys(length * at // 2**n for n in range(1, 9) for at in range(1, 2**n, 2)))


def _correcting(root, truth, by_doubt):
    """J&F after each look. A person redraws a mask whose J&F is below the goal, and else keeps it."""
    remove(root / "masks"), remove(root / "annotations.sqlite")
    with Desk(open_footage(root)) as desk:
        sheet, action = desk.sheet("clip", 0), Action("correction", "simulated", "tab")
        ids, evenly, index = np.unique(truth[0])[1:].tolist(), _halvings(len(truth)), 0
        while True:
            for id_ in ids:
                seen, true = sheet.page(index).mask == id_, truth[index] == id_
                if seen.any() and true.any() and _jf([seen], [true], "all") >= GOAL:
                    edits.keep(sheet, index, id_, action)
                else:
                    edits.clear(sheet, [index], id_, action)
                    edits.draw(sheet, index, id_, true, action)
            list(propagate(sheet, desk.views(sheet.part), desk.assistant.tracker, None, Action("", "simulated")))
            yield _jf([sheet.page(at).mask for at in sheet.span], truth, "davis")
            index = next_doubtful(sheet, index)[0] if by_doubt else next(evenly)


def _jf(masks, truth, protocol):
    return olives.score("vos", pred=masks, ref=truth, protocol=protocol).overall["jf"]


def corrections(data, rig, work):
    def row(name):
        masks, frames = Masks(data / "vos" / "Annotations" / name), sorted((data / "vos/JPEGImages" / name).iterdir())
        remove(root := work / "corrected")
        (root / "low" / "clip").mkdir(parents=True)
        for path in frames[:32]:
            shutil.copy(path, root / "low" / "clip")
        truth, counts = [masks.read(path.stem) for path in frames[:32]], []
        for by_doubt in (True, False):
            scores = []
            for score in itertools.islice(_correcting(root, truth, by_doubt), MOST + 1):
                scores.append(score)
                if score >= GOAL:
                    break
            counts.append(f"{len(scores) - 1} ({100 * scores[-1]:.1f})")
        return name, 100 * scores[0], *counts

    header = ["sequence", "J&F at first", "following N", "at even intervals"]
    table("Frames corrected or kept, and the J&F then", header, map(row, SEQUENCES), digits=1)


if __name__ == "__main__":
    main(__doc__, {part.__name__: part for part in (answers, opening, corrections)})
