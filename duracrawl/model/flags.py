"""A dataclass field that is also a flag, a key of config files and a field of the HTTP API."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypedDict, TypeVar, Unpack

from duracrawl.model.values import parse_switch, parse_text

T = TypeVar("T")

# Takes a value as text, JSON or TOML, and the flag to name if it refuses it. What it returns, it has to take again.
Reader = Callable[[object, str], object]

# admission: URLs that wait or were skipped are judged again when it changes.
# parsing: stored pages depend on it, and only a reparse can change it.
# pages: stored pages depend on it, and nothing can change it.
Affects = Literal["admission", "parsing", "pages"]


@dataclass(frozen=True)
class Flag:
    name: str
    default: Any
    metavar: str
    help: str
    read: Reader = parse_text
    affects: Affects | None = None
    fixed: str = ""  # Why it cannot change once a crawl has started, if `affects` does not say.
    on_command_line: bool = True

    @property
    def key(self) -> str:
        """What users call it. A switch that is on by default is turned off by `no_NAME`, which its help describes."""
        return f"no_{self.name}" if self.default is True and self.on_command_line else self.name

    @property
    def is_switch(self) -> bool:
        return isinstance(self.default, bool)

    @property
    def is_repeatable(self) -> bool:
        return bool(self.default == ())

    @property
    def is_file(self) -> bool:
        return self.metavar == "FILE"

    def checked(self, value: object) -> object:
        return self.default if value is None else self.read(value, dashed(self.name))


class _Rules(TypedDict, total=False):
    affects: Affects
    fixed: str
    on_command_line: bool


def flag(default: T, metavar: str, help: str, read: Reader = parse_text, **rules: Unpack[_Rules]) -> T:
    """Declare a field. With `()` as its default, the flag is repeatable."""
    declared = Flag("", default, metavar, help, read, **rules)
    return dataclasses.field(default=default, metadata={"flag": declared})


def switch(default: bool, help: str, **rules: Unpack[_Rules]) -> bool:
    return flag(default, "", help, parse_switch, **rules)


def flags_of(kind: type) -> dict[str, Flag]:
    fields = (field for field in dataclasses.fields(kind) if "flag" in field.metadata)
    return {field.name: dataclasses.replace(field.metadata["flag"], name=field.name) for field in fields}


def dashed(name: str) -> str:
    return "--" + name.replace("_", "-")
