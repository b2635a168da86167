"""A TOML file of the flags of `crawl start`."""

import difflib
import re
import tomllib
from collections.abc import Collection
from pathlib import Path
from typing import Any

from duracrawl.crawls.inputs.text_files import STDIN, read_text
from duracrawl.model.errors import InvalidInput
from duracrawl.model.settings import SETTING_NAMES, CrawlSettings
from duracrawl.model.values import as_list, parse_switch

_PATHS = ("seeds_file", "cookies_file", "ca_bundle", "output")
_LISTS = ("seeds", "header", "cookie", "label", "webhook_on")
_SWITCHES = ("detach", "until_done", "insecure", "json", "no_sitemaps", "no_keep_raw")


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
    if name == "wait_for":  # It is valid only beside `render`.
        return CrawlSettings(render="auto", wait_for=value).wait_for
    if name in SETTING_NAMES:
        return getattr(CrawlSettings().changed({name: value}), name)
    if name in _SWITCHES:
        return parse_switch(value, name.replace("_", "-"))
    if name == "header" and isinstance(value, dict):
        value = [f"{header}: {text}" for header, text in value.items()]
    if name == "label" and isinstance(value, dict):
        value = [f"{label}={text}" for label, text in value.items()]
    if name in ("keep", "every", "start_at"):  # TOML has numbers and times of its own.
        value = str(value)
    if not all(isinstance(item, str) for item in (as_list(value) if name in _LISTS else [value])):
        raise InvalidInput(f"{name.replace('_', '-')} takes text in quotes.")  # It may be a secret, so it is not shown.
    if name == "output" and value.endswith("/"):
        return f"{folder / Path(value).expanduser()}/"
    if name in _PATHS:
        return Path(value) if value == STDIN else folder / Path(value).expanduser()
    return as_list(value) if name in _LISTS else value
