"""From one HTML response to the fields of a page."""

import re

from htmldate import find_date
from lxml import html
from selectolax.lexbor import LexborHTMLParser

from duracrawl.content.decoding import decode_html
from duracrawl.content.jobs import ParsedPage, ParseJob
from duracrawl.content.language import declared_language, detect_language
from duracrawl.content.links import find_links
from duracrawl.content.main_text import extract_main_text
from duracrawl.wording import printable

# lxml refuses these, and none of them is text.
_NOT_TEXT = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ufdd0\ufffe\uffff]")
_MAX_TITLE_LENGTH = 1000
_PARSER = html.HTMLParser(remove_comments=True, remove_pis=True, huge_tree=True, collect_ids=False)


def parse_page(job: ParseJob) -> ParsedPage:
    source, encoding = decode_html(job.body, job.content_type)
    document = LexborHTMLParser(source)
    language = declared_language(document, job.content_language)
    text = published = None
    if job.text_format != "none":
        # Lexbor builds the tree that a browser would. lxml, which trafilatura needs, gets it with the errors mended.
        root = html.document_fromstring(_NOT_TEXT.sub("", (document.html or "").replace("\f", " ")), parser=_PARSER)
        published = find_date(root, extensive_search=False, original_date=True, url=job.url)
        text = extract_main_text(root, job.text_format)
        language = language or detect_language(text)
    links = find_links(document, job.url, encoding)
    return ParsedPage(title=_title(document), text=text, language=language, published=published, links=links)


def _title(document: LexborHTMLParser) -> str | None:
    for selector in ("title:not(svg title)", "h1"):
        node = document.css_first(selector)
        if node and (title := " ".join(printable(node.text()).split())):
            return printable(title, _MAX_TITLE_LENGTH)
    return None
