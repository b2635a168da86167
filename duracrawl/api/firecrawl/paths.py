"""Firecrawl holds a pattern against a URL's path, and we against the whole URL."""

import re

_PART = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]])*\]|[.^$]", re.DOTALL)
_FLAGS = re.compile(r"\(\?([ims]+)\)")
_IN_THE_PATH = {"^": "(?(passed)(?!))", "$": "(?=[?#]|$)", ".": "[^?#]"}


def pattern_for_path(pattern: str) -> str:
    flags = _FLAGS.match(pattern)
    inside = _PART.sub(lambda part: _IN_THE_PATH.get(part[0], part[0]), pattern[flags.end() if flags else 0 :])
    return f"^https?://[^/]*(?=/)(?P<passed>[^?#]+?)??(?{flags[1] if flags else ''}:{inside})"
