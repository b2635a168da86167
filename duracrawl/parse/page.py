"""From one response to the fields of a page."""

import hashlib
import re
from dataclasses import replace

from htmldate import find_date
from lxml import etree, html
from selectolax.lexbor import LexborHTMLParser

from duracrawl.hosts.robots import page_directives
from duracrawl.model.parsing import NeedsBrowser, Parsed, ParsedPage, ParseJob, Refused
from duracrawl.model.states import Cause
from duracrawl.model.wording import as_markdown, printable
from duracrawl.parse.decoding import decode_html
from duracrawl.parse.documents import parse_document
from duracrawl.parse.empty_shells import has_stayed_empty, is_empty_shell
from duracrawl.parse.fields import no_fields, read_metadata, select_fields
from duracrawl.parse.hooks import run_hooks
from duracrawl.parse.language import declared_language, detect_language
from duracrawl.parse.links import TooManyLinks, find_canonical, find_links
from duracrawl.parse.main_text import extract_main_text
from duracrawl.parse.nesting import MAX_NESTING, is_nested_too_deep
from duracrawl.parse.sitemaps import read_sitemap
from duracrawl.urls.traps import calendar_template, undated_words

# lxml refuses these, and none of them is text.
_NOT_TEXT = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ufdd0\ufffe\uffff]")
_MAX_TITLE_LENGTH = 1000
# The extractors recurse. Such a page gets all its text instead, in one piece.
_IS_TOO_DEEP_TO_EXTRACT = etree.XPath(f"boolean({'/*' * 250})")
_PARSER = html.HTMLParser(remove_comments=True, remove_pis=True, huge_tree=True, collect_ids=False)
# The usual look-up runs Python for every element, to give forms classes of their own.
_PARSER.set_element_class_lookup(etree.ElementDefaultClassLookup(element=html.HtmlElement))


def parse(job: ParseJob) -> Parsed:
    if job.may_be_sitemap and (sitemap := read_sitemap(job.body, job.url)):
        return sitemap
    if not (job.is_html or job.is_document):
        return ParsedPage()
    page = parse_page(job) if job.is_html else replace(parse_document(job), fields=no_fields(job.fields))
    return run_hooks(job, page) if job.hooks and isinstance(page, ParsedPage) else page


def parse_page(job: ParseJob) -> ParsedPage | Refused | NeedsBrowser:
    source, encoding = decode_html(job.body, job.content_type)
    if is_nested_too_deep(source):
        return Refused(Cause.TOO_LARGE, f"its elements are nested more than {MAX_NESTING:,} deep")
    if (trouble := job.render_trouble) and has_stayed_empty(source, job.unrendered, trouble):
        return Refused(trouble.cause, trouble.reason, trouble.transient)
    document = LexborHTMLParser(source)
    lacks_content = job.render == "auto" and (
        (job.wait_for and not document.css_first(job.wait_for)) or is_empty_shell(source)
    )
    if lacks_content or job.render == "always":
        return NeedsBrowser()
    try:
        links = find_links(document, job.url, encoding, job.refresh)
    except TooManyLinks as error:
        return Refused(Cause.TOO_LARGE, str(error))
    page = ParsedPage(
        title=_title(document),
        language=declared_language(document, job.content_language),
        links=links,
        canonical=find_canonical(document, job.url),
        directives=_directives(document, job.robots_name),
        fields=select_fields(document, job.url, job.fields),
        problem="--wait-for never matched" if job.wait_for and not document.css_first(job.wait_for) else "",
        **read_metadata(document),
    )
    if job.text_format != "none":
        page = _with_text(page, document, job)
    if calendar_template(job.url):
        page = replace(page, calendar_shape=_calendar_shape(document, job.url))
    return page


def _with_text(page: ParsedPage, document: LexborHTMLParser, job: ParseJob) -> ParsedPage:
    try:
        # Lexbor builds the tree that a browser would. lxml, which trafilatura needs, gets it with the errors mended.
        root = html.document_fromstring(_NOT_TEXT.sub("", (document.html or "").replace("\f", " ")), parser=_PARSER)
        if not _IS_TOO_DEEP_TO_EXTRACT(root):
            page = replace(page, published=_published(root, job.url))
            page = replace(page, text=extract_main_text(root, job.text_format))
    except MemoryError:
        raise
    except Exception as error:  # Markup that trips a library must not cost the page and its links.
        problem = f"its main text could not be told from the rest ({type(error).__name__})"
        page = replace(page, problem=page.problem or problem)
    if page.text is None:
        text = _all_text(document)
        page = replace(page, text=as_markdown(text) if job.text_format == "markdown" else text)
    return replace(page, language=page.language or detect_language(page.text or ""))


def _published(root: html.HtmlElement, url: str) -> str | None:
    try:
        return find_date(root, extensive_search=False, original_date=True, url=url)
    except MemoryError:
        raise
    except Exception:  # A date that cannot be read is no date.
        return None


def _all_text(document: LexborHTMLParser) -> str:
    """Takes the scripts out of `document`."""
    document.strip_tags(["script", "style", "template"])
    return " ".join(_NOT_TEXT.sub(" ", document.body.text(separator=" ")).split()) if document.body else ""


def _calendar_shape(document: LexborHTMLParser, url: str) -> str:
    pictures = {picture.attributes.get("src") or "" for picture in document.css("img")}
    content = sorted(undated_words(_all_text(document), url) | pictures)
    return hashlib.blake2b(" ".join(content).encode(), digest_size=5).hexdigest()


def _directives(document: LexborHTMLParser, robots_name: str) -> list[str]:
    tags = [tag.attributes for tag in document.css("meta[name][content]")]
    ours = [tag["content"] or "" for tag in tags if (tag["name"] or "").strip().lower() in ("robots", robots_name)]
    return sorted(page_directives(ours, robots_name))


def _title(document: LexborHTMLParser) -> str | None:
    for selector in ("title:not(svg title)", "h1"):
        node = document.css_first(selector)
        if node and (title := " ".join(printable(node.text()).split())):
            return printable(title, _MAX_TITLE_LENGTH)
    return None
