"""Text that differs from one visit to the next without being news."""

import re
from collections.abc import Sequence
from typing import Any

from duracrawl.urls import patterns

_ENGLISH_UNIT = (
    r"(?:s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|wks?|weeks?|mos?|months?|y|yrs?|years?|moments?)"
)
_AMOUNT = r"(?:(?:about|almost|over|less than|more than|nearly) )?(?:\d+ ?|(?:an?|one|two|three|a few|several) )"
_OTHER_UNITS = (
    r"(?:sekunden?|minuten?|stunden?|tag(?:en)?|wochen?|monat(?:en)?|jahr(?:en)?|secondes?|minutes?|heures?|jours?"
    r"|semaines?|mois|ans?|segundos?|minut[oi]s?|horas?|d[ií]as?|semanas?|m[eê]s(?:es)?|a[ñn]os?|second[oi]|or[ae]"
    r"|giorn[oi]|settiman[ae]|mes[ei]|ann[oi]|seconden|minuut|uur|dag(?:en)?|we(?:ek|ken)|maand(?:en)?|jaar)"
)
_TIME_THAT_PASSES = re.compile(
    rf"\b(?:{_AMOUNT}{_ENGLISH_UNIT}(?:(?:,? and|,)? ?{_AMOUNT}{_ENGLISH_UNIT}){{0,2}} ago|just now|yesterday"
    r"|(?:(?<=posted )|(?<=updated )|(?<=published )|(?<=edited ))today"
    rf"|last (?:week|month|year)|(?:vor|il y a|hace|há) (?:\d+|\w{{2,5}}) {_OTHER_UNITS}"
    rf"|(?:\d+|\w{{2,3}})[ ']{_OTHER_UNITS} (?:fa|geleden|atrás)|gestern|ayer|ieri"
    r"|(?:\d+ )?(?:секунд|минут|час|дн|день|недел|месяц|год|лет)\w{0,2} назад|вчера)\b"
    r"|(?<!\d)\d+ ?(?:秒|分|分钟|分鐘|時間|小时|小時|日|天|週間|周|か月|ヶ月|个月|年)前"
    r"|(?<!\d)\d+(?:초|분|시간|일|주|개월|년) 전",
    re.IGNORECASE,
)
_MARKDOWN_MARKS = re.compile(r"\\(?=\W|_)|(?<!\\)[*`]")


class Noise:
    def __init__(self, ignored: Sequence[str]) -> None:
        self._ignored = ignored

    def quiet(self, value: Any) -> Any:
        """The value as it is compared. Text in a list or an object is treated like any other."""
        if isinstance(value, list):
            return [each for each in map(self.quiet, value) if each != ""]
        if isinstance(value, dict):
            return {name: self.quiet(each) for name, each in value.items()}
        return self._without_time(self._without_ignored(value)) if isinstance(value, str) else value

    def quiet_lines(self, text: str) -> list[str]:
        """A pattern is for the words that a reader sees, so emphasis in between does not stand in its way."""
        if self._ignored:
            text = self._without_ignored(_MARKDOWN_MARKS.sub("", self._without_ignored(text)))
        return [*filter(None, map(self._without_time, text.split("\n")))]

    def _without_ignored(self, text: str) -> str:
        for pattern in self._ignored:
            text = patterns.remove(f"(?m){pattern}", text)
        return text

    def _without_time(self, text: str) -> str:
        """Indentation stays, since it means something in code."""
        indent = text[: len(text) - len(text.lstrip())] if text.strip() else ""
        return indent + _TIME_THAT_PASSES.sub("…", " ".join(text.split()))
