"""A TOML file of the flags of `crawl start`."""

import difflib
import re
import tomllib
from collections.abc import Collection
from pathlib import Path
from typing import Any

from duracrawl.crawls.inputs.access import ACCESS_FLAGS
from duracrawl.crawls.inputs.text_files import STDIN, read_text
from duracrawl.model.errors import InvalidInput
from duracrawl.model.settings import SETTINGS, is_hook_file
from duracrawl.model.values import as_list, parse_switch, parse_text

_DECLARED = (*SETTINGS.values(), *ACCESS_FLAGS.values())
_PATHS = ("seeds_file", "output", *(each.key for each in _DECLARED if each.is_file))
_LISTS = (
    "seeds",
    "label",
    "webhook_on",
    "notify",
    "notify_on",
    *(each.key for each in _DECLARED if each.is_repeatable),
)
_SWITCHES = ("detach", "until_done", "json", *(each.key for each in _DECLARED if each.is_switch))


def read_config(path: Path, names: Collection[str]) -> dict[str, Any]:
    """Values by the flags' names, with underscores. Paths are taken from the file's own folder."""
    text = read_text(path)
    try:
        document = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        hint = "; write patterns and Windows paths in 'single quotes'" if "\\" in str(error) else ""
        raise InvalidInput(f"{path} is not valid TOML: {error}{hint}.") from None
    values = {}
    for key, value in document.items():
        name = key.lower().lstrip("-").replace("-", "_")
        try:
            if name not in names:
                guesses = difflib.get_close_matches(name, names, 1)
                advice = f"did you mean {guesses[0].replace('_', '-')}?" if guesses else "the names are the flags'."
                raise InvalidInput(
                    f"{key} is not a setting; {'use no [sections].' if isinstance(value, dict) else advice}"
                )
            if name in values:
                raise InvalidInput(f"{key} is set twice.")
            values[name] = _checked(name, value, path.parent)
        except InvalidInput as error:
            match = re.search(rf"""(?m)^[ \t]*[\["']*{re.escape(key)}[\]"' \t]*(?:=|$)""", text)
            line = f", line {text.count(chr(10), 0, match.start()) + 1}" if match else ""
            raise InvalidInput(f"{path}{line}: {error}") from None
    return values


def _checked(name: str, value: Any, folder: Path) -> Any:
    if name == "hook":
        names: Any = SETTINGS[name].checked(value)
        return [str(folder / Path(each).expanduser()) if is_hook_file(each) else each for each in names]
    if name in SETTINGS:
        return SETTINGS[name].checked(value)
    key = name.replace("_", "-")
    if name in _SWITCHES:
        return parse_switch(value, key)
    if name == "header" and isinstance(value, dict):
        value = [f"{header}: {text}" for header, text in value.items()]
    if name in ("label", "login_field", "login_env") and isinstance(value, dict):
        value = [f"{part}={text}" for part, text in value.items()]
    if name in ("keep", "every", "start_at"):  # TOML has numbers and times of its own.
        value = str(value)
    if name in _LISTS:
        return [parse_text(item, key) for item in as_list(value)]
    text = parse_text(value, key)
    if name == "output" and text.endswith("/"):
        return f"{folder / Path(text).expanduser()}/"
    if name in _PATHS:
        return Path(text) if text == STDIN else folder / Path(text).expanduser()
    return text
