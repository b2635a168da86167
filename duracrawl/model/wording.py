"""Small helpers for text that people read."""

import re

PAGES_MISSING = "Pages may be missing"  # How the notes begin that `crawl failed` repeats.

# Control characters, and the marks that reorder text, can take over a terminal.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str, limit: int | None = None) -> str:
    """One harmless line of text that may have come from a site."""
    text = _UNPRINTABLE.sub(" ", text)
    return text if limit is None or len(text) <= limit else text[: limit - 1] + "…"


def printable_lines(text: str, *, is_json: bool = False) -> str:
    """With its tabs and line breaks. What a JSON string may hold is escaped, so that its value stays the same."""

    def harmless(match: re.Match[str]) -> str:
        if match[0] in "\t\n":
            return match[0]
        return f"\\u{ord(match[0]):04x}" if is_json and match[0] > " " else " "

    return _UNPRINTABLE.sub(harmless, re.sub(r"\r\n?", "\n", text))


def as_markdown(text: str) -> str:
    """Plain text in which a Markdown viewer finds no tag, link or image."""
    return re.sub(r"\\(?=[^\w\s])|<|\](?=[(:])", r"\\\g<0>", text)


def size_of(size: int) -> str:
    """In the units of --max-size."""
    power = min(max(size.bit_length() - 1, 0) // 10, 3)
    return f"{size / 1024**power:,.1f}".removesuffix(".0") + " " + ("bytes", "KB", "MB", "GB")[power]


def lacks_extra(what: str, extra: str) -> str:
    remedy = f"install it again with that, as in `pip install '.[{extra}]'`, or in a clone run `scripts/setup all`"
    return f"{what} needs duracrawl's [{extra}] extra; {remedy}."


def count_of(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
