"""Which files are media, which folders are clips, and the order of both."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from natsort import natsort_keygen, ns

from olives.core.errors import OlivesError, some
from olives.core.outputs import results_mark

RAW_VIDEO_SUFFIXES = frozenset({".braw", ".r3d", ".crm", ".nev", ".cine", ".mlv", ".zraw"})
RAW_PICTURE_SUFFIXES = frozenset(
    {".dng", ".cr2", ".cr3", ".crw", ".arw", ".sr2", ".srf", ".nef", ".nrw", ".raf", ".orf", ".rw2", ".rwl", ".pef"}
    | {".srw", ".x3f", ".3fr", ".iiq", ".gpr", ".ari", ".arx", ".raw"}
)
IMAGE_SUFFIXES = frozenset({".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp", ".ppm", ".pgm", ".dpx", ".exr"})
FRAME_SUFFIXES = IMAGE_SUFFIXES | {".npy"}
VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".gif", ".mts", ".m2ts", ".ts", ".mxf", ".mpg", ".mpeg"}
    | {".wmv", ".asf", ".flv", ".ogv", ".3gp", ".y4m", ".dv", ".vob", ".h264", ".h265", ".hevc", ".nut"}
    | {".mod", ".tod", ".m2t", ".m2v", ".insv"}
    | RAW_VIDEO_SUFFIXES
)
OTHER_PICTURE_SUFFIXES = RAW_PICTURE_SUFFIXES | {".heic", ".heif", ".avif", ".jxl", ".jp2", ".tga", ".psd"}
"""Pictures that olives neither reads nor writes. They are refused by name, never passed over or taken for folders."""
UNWRITABLE_PICTURES = OTHER_PICTURE_SUFFIXES | {".pgm", ".npy"}

_PICTURES = FRAME_SUFFIXES | OTHER_PICTURE_SUFFIXES
_LITTER = {"__MACOSX", "THMBNL", "System Volume Information", "$RECYCLE.BIN"}
"""Folders that archives, cameras and Windows leave on a card."""

natural = natsort_keygen(alg=ns.IGNORECASE)
"""The sort key that puts 2 before 10."""


def suffix(path: Path) -> str:
    return path.suffix.lower()


def raw_error(path: Path) -> OlivesError:
    return OlivesError(
        f"{path}: it is camera RAW; export it from its maker's program or your editor, as ProRes or 16-bit TIFF, "
        "and if that is in log, name its --transfer"
    )


def is_video(path: Path) -> bool:
    return suffix(path) in VIDEO_SUFFIXES and not path.is_dir()


def existing(path: str | os.PathLike[str]) -> Path:
    """The path, which must exist."""
    if not Path(path).exists():
        raise OlivesError(f"{path}: no such file or folder")
    return Path(path)


def listing(folder: Path) -> tuple[list[Path], list[Path], list[Path]]:
    """A folder's pictures, videos and subfolders, each in natural order, without hidden files and sidecars."""
    pictures, videos, folders = (_in_order(folder, names) for names in _scan(folder))
    return pictures, videos, folders


def _scan(folder: Path) -> tuple[list[str], list[str], list[str]]:
    """Only the names. Paths and their order would take most of the time of opening a dataset."""
    pictures, videos, folders = [], [], []
    with os.scandir(folder) as entries:
        for entry in entries:
            name = entry.name
            if name.startswith(".") or name in _LITTER:
                continue
            if entry.is_dir():
                folders.append(name)
            elif (kind := name[name.rfind(".") :].lower()) in _PICTURES:
                pictures.append(name)
            elif kind in VIDEO_SUFFIXES:
                videos.append(name)
    return pictures, videos, folders


def _in_order(folder: Path, names: list[str]) -> list[Path]:
    stems = [name.rpartition(".")[0] or name for name in names]
    keys = map(int if all(stem.isdecimal() for stem in stems) else natural, stems)
    return [folder / name for _, name in sorted(zip(keys, names, strict=True))]


def frame_files(folder: Path) -> list[Path]:
    """The frames or masks of one clip."""
    files = listing(folder)[0]
    if not files:
        raise OlivesError(f"{folder}: the folder holds no pictures")
    if twice := repeated(file.stem for file in files):
        raise OlivesError(f"{folder}: more than one file is named {some(twice)}; keep one of each")
    return files


def has_pictures(folder: Path) -> bool:
    return folder.is_dir() and bool(_scan(folder)[0])


def repeated(names: Iterable[str]) -> list[str]:
    return [name for name, count in Counter(names).items() if count > 1]


def find_clips(root: Path) -> list[Path]:
    """Every clip under `root`, or `[root]` if it is a clip itself.

    Pictures alone in a folder are the frames of one clip. Beside videos or folders of clips, each is a still.
    """
    if not existing(root).is_dir():
        return [root]
    clips = list(_walk(root, frozenset()))
    if not clips:
        raise OlivesError(f"{root}: the folder holds no videos or pictures")
    return clips


def _walk(folder: Path, closed: frozenset[Path]) -> Iterator[Path]:
    pictures, videos, names = _scan(folder)
    folders = _in_order(folder, names)
    closed |= {folder.resolve()}  # a link to a parent would lead round in circles
    inner = [child for child in folders if child.resolve() not in closed and not results_mark(child).exists()]
    nested = [clip for child in inner for clip in _walk(child, closed)]
    if pictures and not videos and not nested:
        yield folder
    else:
        yield from _in_order(folder, pictures) + _in_order(folder, videos) + nested


def clip_name(clip: Path, root: Path) -> str:
    """A clip's name in its tree: its relative path, without a file's suffix."""
    relative = Path(clip.resolve().name) if clip == root else clip.relative_to(root)
    return (relative if clip.is_dir() else relative.with_suffix("")).as_posix()


def named_clips(root: Path) -> dict[str, Path]:
    """`find_clips`, by name."""
    named = [(clip_name(clip, root), clip) for clip in find_clips(root)]
    if twice := repeated(name for name, _ in named):
        raise OlivesError(f"{root}: more than one clip is named {some(twice)}; rename one of each")
    return dict(named)
