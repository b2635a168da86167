"""From one response to the fields of a page."""

import hashlib
from dataclasses import replace

from selectolax.lexbor import LexborHTMLParser

from duracrawl.hosts.robots import page_directives
from duracrawl.model.parsing import TEXT_VERSION, NeedsBrowser, Parsed, ParsedPage, ParseJob, Refused
from duracrawl.model.states import Cause
from duracrawl.model.wording import as_markdown, printable
from duracrawl.parse.decoding import decode_html
from duracrawl.parse.documents import parse_document
from duracrawl.parse.empty_shells import has_stayed_empty, is_empty_shell
from duracrawl.parse.fields import no_fields, read_metadata, select_fields
from duracrawl.parse.gist import find_gist
from duracrawl.parse.hooks import run_hooks
from duracrawl.parse.language import declared_language, detect_language
from duracrawl.parse.links import TooManyLinks, find_canonical, find_links
from duracrawl.parse.nesting import MAX_NESTING, is_nested_too_deep
from duracrawl.parse.published import find_published
from duracrawl.parse.sitemaps import read_sitemap
from duracrawl.parse.streamed import place_streamed_parts
from duracrawl.parse.text.extraction import extract_text
from duracrawl.parse.text.tree import NOT_TEXT
from duracrawl.urls.traps import calendar_template, undated_words

_MAX_TITLE_LENGTH = 1000


def parse(job: ParseJob) -> Parsed:
    job = job.with_whole_body()
    if job.may_be_sitemap and (sitemap := read_sitemap(job.body, job.url)):
        return sitemap
    if not (job.is_html or job.is_document):
        return ParsedPage(text_version=TEXT_VERSION)
    page = parse_page(job) if job.is_html else replace(parse_document(job), fields=no_fields(job.fields))
    if not isinstance(page, ParsedPage):
        return page
    page = replace(page, text_version=TEXT_VERSION)
    return run_hooks(job, page) if job.hooks else page


def parse_page(job: ParseJob) -> ParsedPage | Refused | NeedsBrowser:
    source, encoding = decode_html(job.body, job.content_type)
    if is_nested_too_deep(source):
        return Refused(Cause.TOO_LARGE, f"its elements are nested more than {MAX_NESTING:,} deep")
    if (trouble := job.render_trouble) and has_stayed_empty(source, job.unrendered, trouble):
        return Refused(trouble.cause, trouble.reason, trouble.transient)
    document = LexborHTMLParser(source)
    if place_streamed_parts(document):
        source = document.html or source
    lacks_content = job.render == "auto" and (
        (job.wait_for and not document.css_first(job.wait_for)) or is_empty_shell(source)
    )
    gist = None if lacks_content or job.render == "always" else find_gist(document, source)
    if lacks_content or job.render == "always" or (job.render == "auto" and gist and gist.is_shell):
        return NeedsBrowser()
    try:
        links = find_links(document, job.url, encoding, job.refresh)
    except TooManyLinks as error:
        return Refused(Cause.TOO_LARGE, str(error))
    page = ParsedPage(
        title=_title(document),
        language=declared_language(document, job.content_language),
        links=links,
        gist=gist,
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
        page = replace(page, published=find_published(document, page.json_ld, job.url))
        text = extract_text(document, job)
        page = replace(page, text=text.text, text_hash=text.hash, anchors=text.anchors, is_unmatched=text.is_unmatched)
    except MemoryError:
        raise
    except Exception as error:  # Markup that nobody foresaw must not cost the page and its links.
        problem = f"its main text could not be told from the rest ({type(error).__name__})"
        words = _all_text(document)
        words = as_markdown(words) if job.text_format == "markdown" else words
        page = replace(page, text=words, problem=page.problem or problem)
    return replace(page, language=page.language or detect_language(page.text or ""))


def _all_text(document: LexborHTMLParser) -> str:
    """Takes the scripts out of `document`."""
    document.strip_tags(["script", "style", "template"])
    return " ".join(NOT_TEXT.sub(" ", document.body.text(separator=" ")).split()) if document.body else ""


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
