"""olives as others install it."""

import os
import shutil
import site
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from helpers import make_dataset

import olives

ROOT = Path(__file__).resolve().parents[1]


def pip(*words):
    subprocess.run([sys.executable, "-m", "pip", *map(str, words), "--quiet", "--no-deps"], check=True)


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="it is no clone")
def test_a_wheel_from_the_git_url_has_every_file_and_runs_the_demo_outside_the_checkout():
    pip("wheel", f"git+{ROOT.as_uri()}", "--wheel-dir", "wheels")
    (wheel,) = Path("wheels").iterdir()
    tracked = subprocess.check_output(["git", "-C", ROOT / "src", "ls-tree", "-r", "--name-only", "HEAD"], text=True)
    assert set(tracked.split()) <= set(zipfile.ZipFile(wheel).namelist()) and wheel.stat().st_size < 10 << 20
    pip("install", wheel, "--target", "installed")

    # Without `site`, the checkout is not on the path, though its libraries are.
    paths = {"PYTHONPATH": os.pathsep.join([str(Path("installed").resolve()), *site.getsitepackages()])}
    script = "import olives.cli, olives.editor; print(olives.__file__); olives.cli.main()"
    run = subprocess.run(
        [sys.executable, "-S", "-c", script, "demo"], env=os.environ | paths, capture_output=True, text=True
    )
    assert run.returncode == 0 and run.stdout.startswith(str(Path("installed").resolve())), run.stderr
    assert "zoom" in Path("olives-demo/results.csv").read_text()


@pytest.mark.parametrize("platform", ["x86_64-pc-windows-msvc", "aarch64-apple-darwin"])
def test_every_dependency_has_a_wheel_for_other_systems(platform):
    shutil.copy(ROOT / "pyproject.toml", ".")
    project = Path("pyproject.toml").read_text().replace('dynamic = ["version"]', 'version = "0"')
    Path("pyproject.toml").write_text(project)
    words = f"uv pip compile pyproject.toml --only-binary :all: --python-version 3.12 --python-platform {platform}"
    options = {"env": os.environ | {"MACOSX_DEPLOYMENT_TARGET": "14.0"}, "capture_output": True, "text": True}
    run = subprocess.run([sys.executable, "-m", *words.split()], **options)
    assert run.returncode == 0 and "\ntorch==" in run.stdout and "\nopencv-python==" not in run.stdout, run.stderr


def test_workers_run_from_a_spawned_process_and_without_fork():
    make_dataset("d")
    script = """
import multiprocessing, os, olives
del os.fork
def work():
    assert len([clip for clip in olives.enhance("d/low", "out", method="none", workers=2).clips if not clip.error]) == 2
if __name__ == "__main__":
    (process := multiprocessing.get_context("spawn").Process(target=work)).start()
    process.join()
    raise SystemExit(process.exitcode)
"""
    Path("script.py").write_text(script)
    assert subprocess.run([sys.executable, "script.py"]).returncode == 0 and Path("out/b/00005.png").exists()


def test_the_changelog_and_the_citation_are_of_this_version():
    assert f"## {olives.__version__}\n" in (ROOT / "CHANGELOG.md").read_text()
    assert f"version: {olives.__version__}\n" in (ROOT / "CITATION.cff").read_text()
