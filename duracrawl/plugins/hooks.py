"""The user's own functions. A crawl names a hook; only the worker's operator says what code that name stands for."""

import ast
import contextlib
import difflib
import importlib
import importlib.machinery
import importlib.util
import os
import re
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from duracrawl.model.environment import Config
from duracrawl.model.errors import InvalidInput, RetryPage
from duracrawl.model.settings import is_hook_file
from duracrawl.model.states import Cause

HOOKS_VARIABLE = "DURACRAWL_HOOKS"
HOOK_ENTRY_POINTS = "duracrawl.hooks"
# The functions that a hook can have. Parser processes call the first three, and fetch or browser workers the others.
PARSER_SEAMS = ("read_fields", "read_items", "choose_links")
SEAMS = (*PARSER_SEAMS, "change_request", "judge_response", "log_in", "act_on_page")
# Paths are passed on as absolute ones, and so may have a folder with a comma in its name.
_ENTRY = re.compile(r"[^,=]+=/[^=]*?\.py(?::\w+)?\s*(?=,|$)|[^,]+")
_ALLOWED_FILES = "hooks.txt"  # In the home.
_FOLDERS: list[str] = []  # Of hook files, the latest first.
_IMPORTING = threading.RLock()


@dataclass(frozen=True)
class Hook:
    name: str
    seams: dict[str, Callable[..., Any]]
    is_one_function: bool = False  # It sees only HTML and documents.

    def blame(self, error: BaseException) -> tuple[Cause, str, bool]:
        """The cause and the reason to fail a URL with, and whether that may pass."""
        name = Path(self.name).name
        if isinstance(error, RetryPage):
            return Cause.REJECTED, f"the hook {name} rejected it: {str(error) or 'no reason given'}", True
        frames = [each for each in traceback.extract_tb(error.__traceback__) if not _is_ours(each.filename)]
        place = f" at {Path(frames[0].filename).name}:{frames[0].lineno}" if frames else ""
        return Cause.HOOK, f"the hook {name} failed{place}: {type(error).__name__}: {error}", False


def hooks_in_settings() -> dict[str, str]:
    """Each name with its module, or its file as an absolute path, and `:function` if it is only one."""
    named = {}
    for entry in filter(None, map(str.strip, _ENTRY.findall(os.environ.get(HOOKS_VARIABLE, "")))):
        name, _, target = map(str.strip, entry.rpartition("="))
        place, function = _parts(target)
        if not (place and (name or function or place.endswith(".py"))):
            raise InvalidInput(
                f"{HOOKS_VARIABLE} takes NAME=file.py or NAME=module, or one :function of it, with commas."
            )
        place = str(Path(place).expanduser().resolve()) if place.endswith(".py") else place
        named[name or function or Path(place).stem] = _target(place, function)
    return named


def allow_hook_file(name: str, home: Path) -> str:
    """Lets the embedded stack of this home run a file, from now on. Returns its name for a crawl's settings."""
    if not is_hook_file(name) or name in hooks_in_settings():
        return name
    place, function = _parts(name)
    path = Path(place).expanduser().resolve()
    try:
        module = ast.parse(path.read_bytes(), path)
        names = compile(module, path, "exec").co_names
    except OSError as error:
        raise InvalidInput(f"Cannot read the hook {path}: {error.strerror}.") from None
    except (SyntaxError, ValueError) as error:
        raise InvalidInput(f"The hook {path} is not valid Python: {error}.") from None
    if not {*names} & {*([function] if function else SEAMS)}:
        wanted = function or "named one of " + ", ".join(SEAMS)
        raise InvalidInput(f"The hook {path} has no function {wanted}.")
    for own in (node.name for node in module.body if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)):
        is_used = any(isinstance(node, ast.Name) and node.id == own for node in ast.walk(module))
        for meant in () if function or is_used else difflib.get_close_matches(own, {*SEAMS} - {*names}, 1, 0.85):
            raise InvalidInput(f"Nothing would call {own} in the hook {path}; did you mean {meant}?")
    if str(path) not in _allowed_files(home):
        with (home / _ALLOWED_FILES).open("a", errors="surrogateescape") as listed:
            listed.write(f"{path}\n")
    return _target(str(path), function)


def find_hook(name: str, home: Path | None = None) -> str:
    if target := hooks_in_settings().get(name) or _entry_points().get(name):
        return target
    if is_hook_file(name):
        home = home or Config.from_environment().home
        if _parts(name)[0] in _allowed_files(home):
            return name
        raise InvalidInput(f"The file {name} is not listed in {home / _ALLOWED_FILES}, so it may not be run.")
    _entry_points.cache_clear()  # It may be about to be installed.
    known = ", ".join(sorted({*hooks_in_settings(), *_entry_points()}))
    remedy = f"there are: {known}" if known else f"give its FILE.py, or set {HOOKS_VARIABLE} to {name}=FILE.py"
    raise InvalidInput(f"There is no hook {name} in {HOOKS_VARIABLE} or among the entry points; {remedy}.")


def is_one_function(name: str) -> bool:
    return bool(_parts(find_hook(name))[1])


def load_hook(name: str) -> Hook:
    place, function = _parts(find_hook(name))
    module = (
        _run_file(place, Path(place).stat().st_mtime_ns) if place.endswith(".py") else importlib.import_module(place)
    )
    if function:
        return Hook(name, {"read_fields": getattr(module, function)}, is_one_function=True)
    if not (seams := {seam: getattr(module, seam) for seam in SEAMS if hasattr(module, seam)}):
        raise InvalidInput(f"It has no function named one of {', '.join(SEAMS)}.")
    return Hook(name, seams)


def _parts(target: str) -> tuple[str, str]:
    place, _, function = map(str.strip, target.rpartition(":"))
    return (place, function) if ":" in target and function.isidentifier() else (target, "")


def _target(place: str, function: str | None) -> str:
    return f"{place}:{function}" if function else place


def _allowed_files(home: Path) -> list[str]:
    try:
        return (home / _ALLOWED_FILES).read_text(errors="surrogateescape").split("\n")
    except FileNotFoundError:
        return []


def _is_ours(file_name: str) -> bool:
    return Path(file_name).is_relative_to(Path(__file__).parents[1])


@cache
def _entry_points() -> dict[str, str]:
    from importlib.metadata import entry_points

    return {point.name: _target(point.module, point.attr) for point in entry_points(group=HOOK_ENTRY_POINTS)}


@cache
def _run_file(path: str, _changed_at: int) -> Any:
    """Again whenever it has changed, so that a hook can be worked on with `crawl reparse`."""
    module = importlib.util.module_from_spec(importlib.machinery.ModuleSpec(Path(path).name, None))
    module.__file__, sys.modules[module.__name__] = path, module
    with _importing_from(Path(path).parent):
        exec(compile(Path(path).read_bytes(), path, "exec"), vars(module))
    return module


@contextlib.contextmanager
def _importing_from(folder: Path) -> Iterator[None]:
    """Each hook gets the files beside it for itself, since two projects may each have a `utils.py`."""
    with _IMPORTING:
        if str(folder) in _FOLDERS or str(folder) not in sys.path:
            _FOLDERS[:] = dict.fromkeys([str(folder), *_FOLDERS])
            sys.path[:] = [*(each for each in sys.path if each not in _FOLDERS), *_FOLDERS]  # They hide no library.
        before = {*sys.modules}
        try:
            yield
        finally:
            for name in {*sys.modules} - before if str(folder) in _FOLDERS else ():
                file, top = Path(getattr(sys.modules[name], "__file__", None) or ""), name.partition(".")[0]
                if top != "duracrawl" and (file == folder / f"{top}.py" or file.is_relative_to(folder / top)):
                    del sys.modules[name]
