import re
import shlex
from pathlib import Path

import pytest
import typer
from helpers import darken, ffmpeg, make_dataset, pan, save_frames, times
from trackers.scenes import scene

from olives.cli import app

ROOT = Path(__file__).resolve().parents[1]


def test_the_examples_of_the_conventions_page_hold():
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/conventions.md").read_text(encoding="utf-8"), re.DOTALL)
    assert blocks and all("assert" in block for block in blocks)
    exec("\n".join(blocks), {})


def test_every_link_between_pages_leads_somewhere():
    for page in (ROOT / "README.md", *(ROOT / "docs").glob("*.md")):
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
            target = page.parent / file if file else page
            assert target.exists(), f"{page.name}: {file}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]


def commands(page):
    blocks = re.findall(r"```sh\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)
    lines = (part for block in blocks for line in block.replace("\\\n", " ").splitlines() for part in line.split("&&"))
    return [words[1:] for line in lines if (words := shlex.split(line, comments=True))[:1] == ["olives"]]


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))], ids=lambda page: page.stem
)
def test_every_command_on_a_page_is_one_that_olives_takes(page):
    for words in commands(page):
        command = typer.main.get_command(app)
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        assert command.make_context("olives", words).params or command.name == "methods"


def follow(name, *results):
    """Run a page's commands, with its tables saved under the names that they use."""
    page = ROOT / "docs" / name
    tables = iter(re.findall(r"```csv\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL))
    for words in commands(page):
        for word in (word for word in words if word.endswith(".csv")):
            Path(word).write_text(next(tables))
        assert not app(words, standalone_mode=False), words
    assert all(Path(result).stat().st_size for result in results)


@pytest.mark.usefixtures("quick_tracker")
def test_the_film_makers_page():
    save_frames("frames", [scene({1: (20 + at, 20, 36)})[0] // 6 + 24 for at in range(8)])
    Path("card").mkdir()
    ffmpeg("-i frames/%05d.png -f lavfi -i sine=d=0.32 -c:v prores_ks -timecode 10:00:00:00 card/A001.mov")
    follow("film-makers.md", "look.mp4", "bright/contact-sheet.html", "clean/A001.mov", "matte.mov", "edit/A001.mov")
    assert len(times("edit/A001.mov")) == 4


def test_the_researchers_page():
    make_dataset("DATASET", {"a": {}, "b": {}, "c": {"split": "test"}}, frames=2)
    Path("mine.py").write_text(
        "import torch\nclass Net(torch.nn.Conv2d):\n    def __init__(self): super().__init__(3, 3, 1)"
    )
    follow("researchers.md", "table/report.html", "table/results.tex")
    assert Path("table/results.csv").read_text().count("zoom") == 4


@pytest.mark.usefixtures("quick_tracker")
def test_the_dataset_builders_page():
    for at, photo in ((1, "coffee"), (2, "chelsea")):
        bright = pan(6, 192, 128, photo, step=3)
        for name, images in ((f"dark/A00{at}", darken(bright)), (f"bright/B00{at}", bright)):
            ffmpeg("-i", save_frames(f"frames/{name}", images) / "%05d.png", "-c:v prores_ks made.mov")
            Path(name).parent.mkdir(exist_ok=True)
            Path("made.mov").rename(f"{name}.mov")
    follow("dataset-builders.md", "trial/report.html", "BUILT/masks/A001/00005.png", "masks.json", "camera.json")
    assert "People have verified 0.0%" in Path("about/card.md").read_text()
