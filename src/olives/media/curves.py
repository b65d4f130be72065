"""From log or linear footage to the pictures that the rest of olives works on: BT.709 primaries, and a gamma of 2.2."""

import re
import textwrap
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from olives.core.arrays import Image, to_float, to_uint16, white
from olives.core.errors import OlivesError
from olives.core.outputs import fingerprint
from olives.core.tables import read_text
from olives.media.reading import GAMUTS, LINEAR, TRANSFERS, Reading

GAMMA = 2.2
_KNEE = 0.9
"""Light up to here is kept as it is; all above it is pressed into what is left."""
_LOWEST, _RANGE = -0.125, 1.25
"""Of the code values that are tabulated. Video has room below black and above white."""

Develop = Callable[[Image], Image]


def developer(reading: Reading) -> Develop:
    """It gives 16 bits a sample."""
    if reading.lut:
        return _through(reading.lut, fingerprint(reading.lut))
    transfer, matrix = reading.transfer or LINEAR, _to_bt709(reading.gamut) if reading.gamut else None
    if transfer == LINEAR:
        return lambda light: shown(to_float(light), matrix)
    table = _light(transfer) if reading.gamut else shown(_light(transfer))

    def develop(codes: Image) -> Image:
        scale = 65535 / _RANGE
        found = cv2.LUT(
            cv2.addWeighted(codes, scale / white(codes), codes, 0, -_LOWEST * scale, dtype=cv2.CV_16U), table
        )
        return shown(found, matrix) if reading.gamut else found

    return develop


def shown(light: Image, matrix: Image | None = None) -> Image:
    """Linear light, in which 1 is a white card."""
    light = np.nan_to_num(light, posinf=1e4).clip(-1, 1e4)
    light = np.maximum(light if matrix is None else cv2.transform(light, matrix), 0)
    over = np.maximum(light - np.float32(_KNEE), 0)
    return to_uint16((np.minimum(light, _KNEE) + over / (1 + over / np.float32(1 - _KNEE))) ** np.float32(1 / GAMMA))


def black_of(transfer: str) -> float:
    """The code value of no light."""
    return _LOWEST + _RANGE * float(np.argmax(_light(transfer) > 0)) / 65535


def from_primaries(chromaticities: Any) -> Image:
    """The matrix to BT.709, from the (x, y) of red, green, blue and white."""
    with _colour() as colour:
        *primaries, whitepoint = np.reshape(chromaticities, (4, 2))
        return _to_bt709(colour.RGB_Colourspace("", np.array(primaries), whitepoint))


@cache
def _light(transfer: str) -> Image:
    with _colour() as colour:
        light = colour.log_decoding(_LOWEST + np.linspace(0, _RANGE, 65536), TRANSFERS[transfer])
    return np.nan_to_num(light).astype(np.float32)


def _to_bt709(gamut: Any) -> Image:
    with _colour() as colour:
        return colour.matrix_RGB_to_RGB(GAMUTS[gamut] if isinstance(gamut, str) else gamut, "ITU-R BT.709")


@contextmanager
def _colour() -> Iterator[Any]:
    """Importing the package changes how NumPy prints, and its curves warn of the branches that they do not take."""
    with np.printoptions(), np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        import colour

        yield colour


def _plain_cube(path: Path) -> str:
    """The library takes no title beside Resolve's keys, and would read a decimal comma as the end of its number."""
    text = re.sub(r"(?im)^\s*TITLE\b.*", "", read_text(path))
    if key := re.search(r"(?im)^\s*(LUT_\w+_VIDEO_RANGE)", text):
        raise OlivesError(f"{path}: olives does not follow {key[1]}; export the LUT for full range")
    return "\n".join(line.replace(",", " " if "." in line else ".") for line in text.splitlines()) + "\n"


@lru_cache(4)
def _through(path: Path, _state: str) -> Develop:
    import tempfile

    import PyOpenColorIO as ocio

    # The library reads $ and % in a path as variables, and takes no byte-order mark, so it is given a copy.
    with tempfile.TemporaryDirectory() as folder:
        (copy := Path(folder, "table.cube")).write_text(_plain_cube(path), encoding="utf-8")
        try:
            table = ocio.FileTransform(str(copy), interpolation=ocio.INTERP_BEST)
            processor = ocio.Config.CreateRaw().getProcessor(table).getDefaultCPUProcessor()
        except ocio.Exception as error:
            cause = textwrap.shorten(str(error).rpartition(f"{copy}).")[2], 200)
            raise OlivesError(f"{path}: it is not a valid .cube LUT ({cause})") from error

    def develop(codes: Image) -> Image:
        processor.applyRGB(picture := np.array(to_float(codes), order="C"))
        return to_uint16(picture)

    return develop
