"""The code behind a method, so that a result is made again when that changes."""

import ast
import zlib
from collections.abc import Iterator
from functools import cache
from pathlib import Path

_OURS = {"enhancer": "enhancers", "segmenter": "trackers", "matcher": "registration"}
_MOST_FILES = 2000


@cache
def own_code(role: str) -> int:
    """A checksum of the built-in methods of one kind, with their shipped weights."""
    folder, total = Path(__file__).parents[1] / _OURS.get(role, "core"), 0
    for path in sorted([*folder.rglob("*.py"), *folder.rglob("*.safetensors")]):
        total = zlib.crc32(path.read_bytes(), total)
    return total


def with_imports(script: Path, *roots: Path) -> list[Path]:
    """A Python file, and all that it imports from its own folder and from `roots`. Nothing is run."""
    found, waiting = dict[Path, None](), [script.resolve()]
    while waiting and len(found) < _MOST_FILES:
        if (path := waiting.pop()) not in found and path.is_file():
            found[path] = None
            waiting += _imported(path, (script.resolve().parent, *roots))
    return sorted(found)


def _imported(path: Path, roots: tuple[Path, ...]) -> Iterator[Path]:
    try:
        nodes = list(ast.walk(ast.parse(path.read_bytes())))
    except (SyntaxError, ValueError):  # whoever runs it reports that
        return
    for node in (node for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)):
        module, level = getattr(node, "module", None) or "", getattr(node, "level", 0)
        for alias in node.names:
            for place in path.parents[level - 1 : level] if level else roots:
                for part in filter(None, f"{module}.{alias.name}".split(".")):
                    yield from (place / f"{part}.py", (place := place / part) / "__init__.py")
