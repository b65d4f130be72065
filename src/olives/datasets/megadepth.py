"""MegaDepth, as RoMa and LoFTR prepare it: `prep_scene_info/*.npy` to train on, and the `*.npz` of MegaDepth-1500."""

import io
import pickle
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from olives.core.arrays import Image
from olives.core.errors import OlivesError, describe

INFO = "prep_scene_info"
TEST_SCENES = ("0015", "0022")
_LEAST_OVERLAP = 0.01
_HARMLESS = {"_reconstruct", "ndarray", "dtype", "scalar", "_frombuffer"}


@dataclass(frozen=True)
class Photograph:
    path: Path
    depth: Path | None
    camera: Image
    """The intrinsic matrix."""
    pose: Image
    """From the world to the camera, 4×4."""

    def read_depth(self) -> Image:
        try:
            import h5py

            with h5py.File(self.depth) as file:
                return np.array(file["depth"], np.float32)
        except ImportError as error:
            raise OlivesError(f"{self.depth}: reading it needs h5py; install the extra olives[roma]") from error
        except (OSError, KeyError, TypeError) as error:
            raise OlivesError(f"{self.depth}: it is no MegaDepth depth map ({describe(error)})") from error


class Scene:
    def __init__(self, root: Path, path: Path) -> None:
        self.name, self._root = path.stem, root
        try:
            self._info = info = _read(path)
            if "pair_infos" in info:
                self.pairs = np.array([entry[0] for entry in info["pair_infos"]], int)
            else:
                self.pairs = np.array(info["pairs"], int)[np.asarray(info["overlaps"]) > _LEAST_OVERLAP]
        except (pickle.UnpicklingError, zipfile.BadZipFile, ValueError, LookupError, TypeError, EOFError) as error:
            raise OlivesError(f"{path}: it is no MegaDepth scene ({describe(error)})") from error

    def pair(self, at: int) -> Iterator[Photograph]:
        info = self._info
        for index in self.pairs[at]:
            depth = info["depth_paths"][index] if "depth_paths" in info else None
            camera, pose = np.reshape(info["intrinsics"][index], (3, 3)), np.asarray(info["poses"][index])
            yield Photograph(self._root / info["image_paths"][index], depth and self._root / depth, camera, pose)


def training_files(root: Path) -> list[Path]:
    return [path for path in sorted(root.glob(f"{INFO}/[0-9]*.npy")) if path.stem not in TEST_SCENES]


def test_files(root: Path) -> list[Path]:
    return sorted(path for scene in TEST_SCENES for path in root.glob(f"{scene}_*.npz"))


class _Arrays(pickle.Unpickler):
    """These files are pickles. Nothing but NumPy's arrays is let out of them."""

    def find_class(self, module: str, name: str) -> Any:
        if module.split(".")[0] != "numpy" or name not in _HARMLESS:
            raise pickle.UnpicklingError(f"it holds {module}.{name}, which is not safe to load")
        return super().find_class(module.replace("numpy.core", "numpy._core"), name)


def _read(path: Path) -> Any:
    with path.open("rb") as file:
        if file.read(2) != b"PK":
            return _unpacked(file)
        with zipfile.ZipFile(file) as archive:
            return {Path(name).stem: _unpacked(io.BytesIO(archive.read(name))) for name in archive.namelist()}


def _unpacked(file: IO[bytes]) -> Any:
    file.seek(0)
    if file.read(len(npy.MAGIC_PREFIX)) != npy.MAGIC_PREFIX:
        file.seek(0)
        return _Arrays(file).load()
    read_header = npy.read_array_header_1_0 if file.read(2)[0] == 1 else npy.read_array_header_2_0
    if not read_header(file)[2].hasobject:
        file.seek(0)
        return npy.read_array(file)
    return _Arrays(file).load()[()]
