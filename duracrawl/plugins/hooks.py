"""The user's own functions. A crawl names one; only the worker's operator says what code that name stands for."""

import importlib
import importlib.machinery
import importlib.util
import os
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from duracrawl.model.errors import InvalidInput

if TYPE_CHECKING:
    from selectolax.lexbor import LexborHTMLParser

HOOKS_VARIABLE = "DURACRAWL_HOOKS"
HOOK_ENTRY_POINTS = "duracrawl.hooks"


@dataclass(frozen=True, kw_only=True)
class FetchedPage:
    """What a hook is given."""

    url: str
    headers: dict[str, str]  # By lower-case name.
    body: bytes  # For a rendered page, its document after the scripts have run.
    html: str  # Empty for a file that is not HTML.
    title: str | None
    text: str | None
    json_ld: list[Any]
    fields: dict[str, Any]  # From --field, and from the hooks before this one.

    @cached_property
    def tree(self) -> "LexborHTMLParser":
        from selectolax.lexbor import LexborHTMLParser

        return LexborHTMLParser(self.html)


Hook = Callable[[FetchedPage], Mapping[str, Any] | None]


def hooks_in_settings() -> dict[str, str]:
    """Each name with its `module:function`, or with its `file.py:function` as an absolute path."""
    named = {}
    for entry in filter(None, map(str.strip, os.environ.get(HOOKS_VARIABLE, "").split(","))):
        name, _, target = entry.rpartition("=")
        place, _, function = map(str.strip, target.rpartition(":"))
        if not (place and function.isidentifier()):
            raise InvalidInput(f"{HOOKS_VARIABLE} takes NAME=file.py:function or NAME=module:function, with commas.")
        place = str(Path(place).expanduser().resolve()) if place.endswith(".py") else place
        named[name.strip() or function] = f"{place}:{function}"
    return named


def find_hook(name: str) -> str:
    if target := hooks_in_settings().get(name) or _entry_points().get(name):
        return target
    _entry_points.cache_clear()  # It may be about to be installed.
    known = ", ".join(sorted({*hooks_in_settings(), *_entry_points()}))
    remedy = f"there are: {known}" if known else f"set {HOOKS_VARIABLE} to {name}=FILE.py:FUNCTION"
    raise InvalidInput(f"There is no hook {name} in {HOOKS_VARIABLE} or among the entry points; {remedy}.")


def load_hook(name: str) -> Hook:
    place, _, function = find_hook(name).rpartition(":")
    is_file = place.endswith(".py")
    hook: Hook = getattr(
        _run_file(place, Path(place).stat().st_mtime_ns) if is_file else importlib.import_module(place), function
    )
    return hook


@cache
def _entry_points() -> dict[str, str]:
    from importlib.metadata import entry_points

    return {point.name: f"{point.module}:{point.attr}" for point in entry_points(group=HOOK_ENTRY_POINTS)}


@cache
def _run_file(path: str, _changed_at: int) -> Any:
    """Again whenever it has changed, so that a hook can be worked on with `crawl reparse`."""
    module = importlib.util.module_from_spec(importlib.machinery.ModuleSpec(Path(path).name, None))
    module.__file__, sys.modules[module.__name__] = path, module
    exec(compile(Path(path).read_bytes(), path, "exec"), vars(module))
    return module
