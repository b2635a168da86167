"""The day on which a page says that it was published. Other dates on it, and a day that is in doubt, give None."""

import re
import unicodedata
from collections.abc import Iterator
from datetime import date
from itertools import chain, islice
from typing import Any

from selectolax.lexbor import LexborHTMLParser, LexborNode

_META_NAMES = re.compile(
    r"(?:\w+[:.])*(?:published[_-]?(?:time|date|at|on)?|date[._-]?(?:published|issued|created)|issued|created"
    r"|(?:article[_-]?|citation_|original[_-]?)?(?:pub|publish|publication|release)[_-]?(?:date|time)|citation_date)"
    r"|(?:dc|dcterms|sailthru)\.date|date"
)
_MARKED = (
    "[itemprop~=datePublished], [property$=datePublished], time, [class*=date i], [class*=publish i], [id*=date i], "
    "[class*=posted i], [class*=byline i], [class*=submitted], [class*=post-meta], [class*=entry-meta], "
    "[class*=timestamp i], [class~=author]"
)
_PUBLISHING = re.compile(
    r"publish|publicat(?:ion|o)|publicad|publié|pubblicat|posted|pubdate|entry-date|created|submitted|veröffentlicht",
    re.IGNORECASE,
)
_CHANGING = re.compile(
    r"updat|modifi|chang(?:ed|e\b)|edited|revis|review|lastmod|aktualis|geändert"
    r"|mis à jour|actualiz|aggiorn|更新|expir|until|joined",
    re.IGNORECASE,
)
# The names of an element whose date is the page's own, as opposed to `due-date` or `candidate`.
_DATING = re.compile(
    r"\s(?:(?:post|entry|article|blog|news|story|meta|page|pub|publish|content|\S*_)[-_]*)?(?:date|datetime|timestamp)"
    r"(?:[-_]\S*|time\S*|line)?\s|[-_](?:post|article)-date\s|byline|submitted|[-_]meta\s|\sauthor\s",
    re.IGNORECASE,
)
_BYLINE = re.compile(r"^(?:By|by|Von|Par|Por|Written|Date|Datum)\b|\bby [A-Z]")
_NOT_ITS_OWN = re.compile(
    r"(?:^|[\s_-])(?:comments?|related|teaser|card|widget|event|reviews?|recent|latest"
    r"|footer|today|current)(?:$|[\s_-])",
    re.IGNORECASE,
)
_TYPES_OF_OTHERS = re.compile(r"Comment|Answer|ImageObject|WebSite|Person|Organization|Book$|Movie")

_MONTHS = (  # English, German, French, Spanish, Italian, Portuguese, Dutch and Russian, without accents.
    "jan(?:uary?|vier|v|eiro|uari)?|enero|gennaio|января",
    "feb(?:ruary?|rero|braio|ruari)?|fev(?:rier|r|ereiro)?|февраля",
    "mar(?:ch|z|s|zo|co)?|maart|марта",
    "apr(?:il|ile)?|avr(?:il)?|abr(?:il)?|апреля",
    "may|mai|mayo|maggio|maio|mei|мая",
    "jun(?:e|i|io|ho)?|juin|giugno|июня",
    "jul(?:y|i|io|ho)?|juillet|luglio|июля",
    "aug(?:ust|ustus)?|aout|agosto|августа",
    "sept?(?:ember|embre|iembre)?|sett?embr[eo]|сентября",
    "o[ck]t(?:ober|obre|ubre)?|ottobre|outubro|октября",
    "nov(?:ember|embre|iembre|embro)?|ноября",
    "de[cz](?:ember|embre|embro)?|dici?embre|декабря",
)
_MONTH = f"(?P<name>{'|'.join(_MONTHS)})"
_YEAR = r"(?P<year>19\d\d|20\d\d)"
_FORMS = [
    re.compile(form)
    for form in (
        rf"(?<!\d){_YEAR}\s?[-/.年년]\s?(?P<month>\d\d?)\s?[-/.月월]\s?(?P<day>\d\d?)(?!\d)",
        rf"(?<![\d.]){_YEAR}(?P<month>\d\d)(?P<day>\d\d)(?:t|$)",
        rf"(?<!\d)(?P<day>\d\d?)(?:st|nd|rd|th|er|\.)?[ -](?:of |de )?{_MONTH}\.?,?[ -](?:de )?{_YEAR}",
        rf"\b{_MONTH}\.? (?P<day>\d\d?)(?:st|nd|rd|th)?,? ?{_YEAR}",
        rf"(?<![\d.])(?P<day>\d\d?)\. ?(?P<month>\d\d?)\. ?{_YEAR}",
        rf"(?<!\d)(?P<either>\d\d?)[/-](?P<other>\d\d?)[/-]{_YEAR}",
    )
]
_WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")


def find_published(document: LexborHTMLParser, json_ld: list[Any], url: str) -> str | None:
    days = (_day_in(text) for text in _claims(document, json_ld, url))
    return next((day.isoformat() for day in days if day), None)


def _claims(document: LexborHTMLParser, json_ld: list[Any], url: str) -> Iterator[str]:
    """The most trustworthy first."""
    yield from _in_json_ld(json_ld, ("datePublished", "datePosted", "dateCreated"))
    tags = [tag.attributes for tag in document.css("head meta[content], meta[property][content], meta[name][content]")]
    named = [((tag.get("property") or tag.get("name") or tag.get("itemprop") or "").lower(), tag) for tag in tags]
    claims = [(name, tag["content"] or "") for name, tag in named if len(name) < 60 and _META_NAMES.fullmatch(name)]
    yield from (claim for name, claim in claims if "pub" in name)
    # A date that says nothing of its meaning may be that of the last change.
    changes = [tag["content"] or "" for name, tag in named if _CHANGING.search(name)]
    changed = {_day_in(text) for text in (*changes, *_in_json_ld(json_ld, ("dateModified",)))} - {None}
    for claim, is_named in chain(
        _in_the_page(document), ((claim, name.endswith(("issued", "created"))) for name, claim in claims)
    ):
        if is_named or _day_in(claim) not in changed:
            yield claim
    yield from _under_the_title(document)
    yield from re.findall(r"/((?:19|20)\d\d[/-]\d\d[/-]\d\d)[/-][^/?]*[a-z]{3}", url.partition("?")[0])


def _in_json_ld(blocks: list[Any], keys: tuple[str, ...]) -> Iterator[str]:
    things = [block for block in blocks if isinstance(block, dict)]
    for key in ("@graph", "mainEntity"):
        inner = (thing.get(key) for thing in list(things))
        things += [
            each for part in inner for each in (part if isinstance(part, list) else [part]) if type(each) is dict
        ]
    own = [thing for thing in things if not _TYPES_OF_OTHERS.search(str(thing.get("@type")))]
    own.sort(key=lambda thing: "Page" in str(thing.get("@type")))
    yield from (str(thing[key]) for key in keys for thing in own if key in thing)


def _in_the_page(document: LexborHTMLParser) -> Iterator[tuple[str, bool]]:
    """Each text that is marked as a date, and whether it is called that of publication."""
    for node in islice(document.css(_MARKED), 30):
        is_named = "pubdate" in node.attributes or _PUBLISHING.search(_names(node)) is not None
        if not (is_named or node.tag == "time" or _DATING.search(_names(node))) or node.tag in ("body", "html"):
            continue
        if len(text := _words(node)) > 200 or _belongs_to_another(node):
            continue
        if not is_named and any(_CHANGING.search(_names(each)) for each in (node, *islice(_ancestors(node), 2))):
            continue
        if node.tag != "time" and any(inner.mem_id != node.mem_id for inner in node.css(_MARKED)):
            text = node.text(deep=False)  # What is marked inside it gets its own turn.
        line, before = _line_around(node, text)
        is_named = is_named or _PUBLISHING.search(_last_clause(before) + text) is not None
        if _CHANGING.search(_last_clause(before)) or (not is_named and _is_a_sentence(line, text)):
            continue
        if not _CHANGING.match(text):
            attributes = node.attributes
            yield next(filter(None, map(attributes.get, ("datetime", "content", "title"))), ""), is_named
        yield _without_changes(text), is_named


def _names(node: LexborNode) -> str:
    return f" {' '.join(node.attributes.get(name) or '' for name in ('class', 'id', 'itemprop'))} "


def _last_clause(words: str) -> str:
    """From the last word that says what a date is, or from the end of the last date."""
    marks = [match.start() for each in (_PUBLISHING, _CHANGING, re.compile(r"\d{4}")) for match in each.finditer(words)]
    return words[max(marks, default=0) :]


def _without_changes(line: str) -> str:
    """Of "Published then, updated now", in either order, the part about publishing."""
    named = _PUBLISHING.search(line)
    return _CHANGING.split(line[named.start() if named else 0 :])[0]


def _under_the_title(document: LexborHTMLParser) -> Iterator[str]:
    """A line such as "Posted on 4 March 2021", with no class to know it by."""
    for title in document.css("h1")[:2]:
        for holder in (title, *islice(_ancestors(title), 2)):
            node, looked_at = holder.next, 0
            while node and (looked_at := looked_at + 1) < 8:
                if node.tag not in ("pre", "script", "style", "-comment") and len(line := _words(node)) < 120:
                    is_a_byline = _PUBLISHING.match(line) or _CHANGING.match(line) or line.startswith("By ")
                    yield _without_changes(line) if is_a_byline else ""
                node = node.next


def _words(node: LexborNode) -> str:
    return " ".join(node.text(separator=" ")[:2000].split())


def _line_around(node: LexborNode, text: str) -> tuple[LexborNode | None, str]:
    """The nearest element around it that has other words too, and those of them that come before it."""
    for holder in islice(_ancestors(node), 3):
        if (line := _words(holder)) != _words(node):
            is_one_line = len(line) < 200 or holder.tag in ("p", "li")
            return (holder, line[: max(line.find(text.strip()), 0)][-80:]) if is_one_line else (None, "")
    return None, ""


def _is_a_sentence(line: LexborNode | None, date: str) -> bool:
    if line is None or line.tag not in ("p", "li", "td", "dd"):
        return False
    words = _words(line)
    is_a_byline = _BYLINE.search(words[:100]) or re.search("date|meta|author|byline", _names(line))
    return not is_a_byline and re.search(r"[^\W\d]{3}", words.replace(date, "").replace("min read", "")) is not None


def _ancestors(node: LexborNode) -> Iterator[LexborNode]:
    while (parent := node.parent) and parent.tag not in ("body", "html"):
        yield (node := parent)


def _belongs_to_another(node: LexborNode) -> bool:
    """To a comment, a teaser, an example or the site."""
    for holder in (node, *islice(_ancestors(node), 8)):
        if holder.tag in ("pre", "code", "aside", "nav", "blockquote"):
            return True
        if holder.tag == "table" and holder.css_first("th") and not holder.css_first("table table, h1"):
            return True
        if holder.tag in ("article", "li") and _is_a_teaser(holder):
            return True
        names = f"{holder.attributes.get('class')} {holder.attributes.get('id')}"
        if _NOT_ITS_OWN.search(names) and "elementor" not in names and not holder.css_first("h1"):
            return True
    return False


def _is_a_teaser(item: LexborNode) -> bool:
    return (
        not item.css_first("h1")
        and item.css_first(":is(h2, h3, h4) a[href]:not([href*='#']), a[href] > :is(h2, h3)") is not None
    )


def _day_in(text: str) -> date | None:
    text = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text[:300].lower()))
    text = " ".join(unicodedata.normalize("NFC", text).split())
    if not (matches := [match for form in _FORMS if (match := form.search(text))]):
        return None
    parts = min(matches, key=lambda match: match.start()).groupdict()
    if name := parts.get("name"):
        parts["month"] = str(next(number for number, month in enumerate(_MONTHS, 1) if re.fullmatch(month, name)))
    if "either" not in parts:
        return _date(parts["year"], parts["month"], parts["day"])
    year, one, other = parts["year"], parts["either"], parts["other"]
    readings = {day for day in (_date(year, one, other), _date(year, other, one)) if day}
    if len(readings) > 1:
        readings = {day for day in readings if re.search(rf"\b{_WEEKDAYS[day.weekday()]}", text)}
    return readings.pop() if len(readings) == 1 else None


def _date(year: str, month: str, day: str) -> date | None:
    try:
        found = date(int(year), int(month), int(day))
    except ValueError:
        return None
    return None if found == date(1970, 1, 1) else found  # What a missing time turns into.
