"""How a method is named, and how other people's code is found and run."""

import ast
import importlib
import importlib.util
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any, Literal

from olives.core.errors import OlivesError, describe, unknown
from olives.core.outputs import digest, fingerprint
from olives.core.progress import track
from olives.core.sources import own_code, with_imports
from olives.core.tables import read_json

NONE = "none"
TRAINING_FILE, TRAINING_FORMAT, WEIGHTS_FILE = "training.json", 1, "weights.safetensors"

_LABELLED = re.compile(r"([^=:/\\]+)=(.+)", re.DOTALL)
_PYTHON = re.compile(r"python:(?P<module>.+?):(?P<name>[A-Za-z_]\w*)(?P<call>\(.*\))?(?P<options>\s.*)?", re.DOTALL)
_WITH_WEIGHTS = re.compile(r"([\w.-]+)\s+weights=(.+)", re.DOTALL)
_PLACEHOLDER = re.compile(r"\{(input|output|masks)\}")
_POLL_SECONDS = 0.5


@dataclass(frozen=True)
class Method:
    """`NAME weights=FILE`, `python:module:Name(arguments) option=value`, `cmd:PROGRAM …`, or a folder."""

    kind: Literal["builtin", "python", "cmd", "folder"]
    text: str
    label: str
    """Its name in tables: the text, unless that starts with `LABEL=`."""
    words: tuple[str, ...] = ()
    """A command's words; or a Python method's module, name and call."""
    options: dict[str, str] = field(default_factory=dict)
    role: str = ""
    trained: Path | None = None
    """The folder from `olives train` that it was named by. The rest then tells of the model, with those weights."""

    @classmethod
    def parse(cls, given: str | os.PathLike[str], role: str, builtins: Iterable[str]) -> "Method":
        text = label = os.fspath(given).strip()
        is_plain = os.path.exists(text) or _WITH_WEIGHTS.fullmatch(text)  # noqa: PTH110 (never raises)
        if not is_plain and (labelled := _LABELLED.fullmatch(text)):
            label, text = labelled[1].strip(), labelled[2].strip()
        if text.lower() in builtins:
            return cls("builtin", text.lower(), label.lower() if label == text else label, role=role)
        if (named := _WITH_WEIGHTS.fullmatch(text)) and (name := named[1].lower()) in builtins:
            weights = named[2] if os.path.isfile(named[2]) else " ".join(_split(named[2]))  # noqa: PTH113
            if not os.path.isfile(weights):  # noqa: PTH113
                raise OlivesError(f"{weights}: there is no such weights file")
            return cls("builtin", name, name if label == text else label, options={"weights": weights}, role=role)
        if text.startswith("cmd:"):
            words = _split(text.removeprefix("cmd:"))
            if not words or "{output}" not in text:
                raise OlivesError(
                    f"{text!r}: a command needs a program and {{output}}, as in cmd:run {{input}} {{output}}"
                )
            if not shutil.which(words[0]):
                raise OlivesError(f"{words[0]}: there is no such program")
            return cls("cmd", text, label, tuple(words))
        if text.startswith("python:"):
            if not (match := _PYTHON.fullmatch(text)):
                raise OlivesError(f"{text!r}: expected python:module:Name, or python:file.py:Name(arguments)")
            options = dict(word.partition("=")[::2] for word in _split(match["options"] or ""))
            method = cls("python", text, label, (match["module"], match["name"], match["call"] or "()"), options)
            method.arguments()
            return method
        if os.path.isfile(Path(text, TRAINING_FILE)):  # noqa: PTH113
            name, options = _trained_model(Path(text), role)
            model = cls.parse(name, role, builtins)
            options |= model.options | {"weights": str(Path(text, WEIGHTS_FILE))}
            return replace(model, label=label, options=options, trained=Path(text))
        if os.path.isdir(text):  # noqa: PTH112
            return cls("folder", text, label)
        raise unknown(role, text, [*builtins, "python:module:Name", "cmd:PROGRAM {input} {output}"])

    def portable(self) -> str:
        """Text that names this model from any folder, without its weights."""
        if self.kind != "python":
            return self.text
        module, name, call = self.words
        if (
            module != "__main__"
            and (source := self._source().resolve()).is_relative_to(Path.cwd())
            and "." not in module
        ):
            module = str(source) if source.stem == module else module
        options = [shlex.quote(f"{key}={value}") for key, value in self.options.items() if key != "weights"]
        return " ".join(
            [f"python:{Path(module).resolve() if module.endswith('.py') else module}:{name}{call}", *options]
        )

    def arguments(self) -> tuple[list[Any], dict[str, Any]]:
        """The literal arguments of a Python method."""
        try:
            call: Any = ast.parse("_" + self.words[2], mode="eval").body
            return list(map(ast.literal_eval, call.args)), {k.arg: ast.literal_eval(k.value) for k in call.keywords}
        except (SyntaxError, ValueError, AttributeError) as error:
            raise OlivesError(
                f"{self.text!r}: arguments must be Python literals, as in (width=32, mode='a')"
            ) from error

    def load(self) -> Any:
        """The class or function that a Python method names. Its folder goes on the import path, as a script's does."""
        source, (module, name) = self._source(), self.words[:2]
        if (folder := str(source.resolve().parent if module.endswith(".py") else Path.cwd())) not in sys.path:
            sys.path.insert(0, folder)
        with blaming(f"{module}: cannot load {name}"):
            return getattr(_import_file(source) if module.endswith(".py") else importlib.import_module(module), name)

    @property
    def isolation(self) -> str:
        """Methods that differ in this never share a process, where their modules' names could collide."""
        return self.words[0] if self.kind == "python" else ""

    @property
    def needs_worker(self) -> bool:
        """Whether it is other people's code that can run in a process of its own."""
        return self.kind == "cmd" or self.isolation not in ("", "__main__")

    def state(self) -> list[object]:
        """Changes when the method does: its text, and its code, weights and other files that it names."""
        named = [*self.options.values(), *(word.rpartition("=")[2] for word in self.words)]
        files = [Path(word) for word in named if os.path.isfile(word)]  # noqa: PTH113
        if self.kind == "python":
            args, keywords = self.arguments()
            files += [Path(v) for v in (*args, *keywords.values()) if isinstance(v, str) and os.path.isfile(v)]  # noqa: PTH113
            files += with_imports(self._source(), Path.cwd())
            if "weights" in self.options and not Path(self.options["weights"]).is_file():
                raise OlivesError(f"{self.options['weights']}: there is no such weights file")
        elif self.kind == "cmd":
            folders = [Path(), *(Path(word) for word in self.words if os.path.isdir(word))]  # noqa: PTH112
            scripts = [folder / word for folder in folders for word in self.words if word.endswith(".py")]
            files += [
                Path(shutil.which(self.words[0]) or ""),
                *(file for path in scripts for file in with_imports(path)),
            ]
        return [self.text, [fingerprint(file) for file in files], self.kind == "builtin" and own_code(self.role)]

    def _source(self) -> Path:
        module = self.words[0]
        if module.endswith(".py"):
            if not Path(module).is_file():
                raise OlivesError(f"{module}: there is no such Python file")
            return Path(module)
        if module == "__main__":
            return Path(getattr(sys.modules[module], "__file__", module))
        places, spec = [str(Path.cwd()), *sys.path], None
        for depth in range(module.count(".") + 1):  # found without importing, which would run their code here
            name = ".".join(module.split(".")[: depth + 1])
            spec = PathFinder.find_spec(name, places) or (None if depth else importlib.util.find_spec(name))
            places = list(spec.submodule_search_locations or ()) if spec else []
        if spec is None or not spec.origin:
            raise OlivesError(f"{module}: there is no such Python module here or installed")
        return Path(spec.origin)

    def run(self, places: Mapping[str, Path], scratch: Path) -> None:
        """Run a command, without a shell. Anything that it prints or writes counts as progress."""
        words = [_PLACEHOLDER.sub(lambda match: str(places.get(match[1], match[0])), word) for word in self.words]
        printed = scratch / "printed.txt"
        with printed.open("wb") as sink:
            process = subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=sink, stderr=sink)
            try:
                for _ in track(_signs_of_life(process, [printed, places["output"]]), Path(words[0]).name):
                    pass
            finally:
                if process.poll() is None:
                    kill_tree(process.pid)
        if process.returncode:
            last = printed.read_text(errors="replace").strip().splitlines()[-1:]
            raise OlivesError(": ".join([f"{self.words[0]} ended with status {process.returncode}", *last]))

    def blame(self, error: OlivesError, scratch: Path) -> OlivesError:
        """A fault in what a command wrote, without the temporary folder in its message."""
        return OlivesError(f"{self.label}: {str(error).replace(f'{scratch}{os.sep}', 'its ')}")


@contextmanager
def blaming(what: str) -> Iterator[None]:
    """However other people's code fails, even by exiting, it gives one error that starts with `what`."""
    try:
        yield
    except (Exception, SystemExit) as error:
        raise OlivesError(f"{what}: {describe(error)}") from error


def _trained_model(folder: Path, role: str) -> tuple[str, dict[str, str]]:
    """Its name, and for a segmenter the enhancer that it was trained behind."""
    path = folder / TRAINING_FILE
    try:
        record = read_json(path, TRAINING_FORMAT)
        kind, model = record["kind"], str(record["method"])
        enhancer = record.get("settings", {}).get("enhance")
    except (KeyError, TypeError, AttributeError) as error:
        raise OlivesError(f"{path}: it is damaged") from error
    if kind != role or not (model.startswith("python:") or re.fullmatch(r"[\w.-]+", model)):
        raise OlivesError(f"{folder}: it holds a trained {kind}, {model!r}, which is no {role}")
    return model, {"enhance": str(enhancer)} if enhancer else {}


def _import_file(path: Path) -> Any:
    """Under a name of its own, since many repositories have a `model.py`."""
    name = f"{path.stem}_{digest([path.resolve(), fingerprint(path)])}"
    if name not in sys.modules:
        spec: Any = importlib.util.spec_from_file_location(name, path)
        sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(sys.modules[name])
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def _signs_of_life(process: subprocess.Popen[bytes], paths: list[Path]) -> Iterator[None]:
    seen = None
    while True:
        with suppress(subprocess.TimeoutExpired):
            process.wait(_POLL_SECONDS)
            return
        if seen != (seen := [fingerprint(path) for path in paths]):
            yield


def kill_tree(pid: int) -> None:
    """End a process and all that it started."""
    import psutil

    with suppress(psutil.Error):
        parent = psutil.Process(pid)
        for process in [*parent.children(recursive=True), parent]:
            with suppress(psutil.Error):
                process.kill()


def _split(text: str) -> list[str]:
    try:
        return shlex.split(text.replace("\\", "\\\\") if os.name == "nt" else text)
    except ValueError as error:
        raise OlivesError(f"{text!r}: {error}") from error
