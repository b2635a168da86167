"""From one response to the fields of a page.

What only text needs is imported at its first use, so that a parser for links alone starts sooner and stays smaller.
"""

import hashlib
from dataclasses import replace

from selectolax.lexbor import LexborHTMLParser

from duracrawl.hosts.robots import page_directives
from duracrawl.markup.base import Base
from duracrawl.markup.decoding import decode_html
from duracrawl.markup.elements import Element, text_of, whole_page
from duracrawl.markup.nesting import MAX_NESTING, is_nested_too_deep
from duracrawl.model.parsing import STUB_CHARACTERS, TEXT_VERSION, NeedsBrowser, Parsed, ParsedPage, ParseJob, Refused
from duracrawl.model.states import Cause
from duracrawl.model.wording import as_markdown, printable
from duracrawl.parse.empty_shells import has_stayed_empty, is_empty_shell
from duracrawl.parse.fields import no_fields, read_fields, read_metadata
from duracrawl.parse.gist import find_gist, says_more_than
from duracrawl.parse.landmarks import Landmarks, find_landmarks
from duracrawl.parse.language import declared_language, detect_language
from duracrawl.parse.links import TooManyLinks, find_canonical, find_links, find_refresh, links_inside
from duracrawl.parse.loading import load
from duracrawl.parse.resources import resources_of_file, resources_of_page
from duracrawl.parse.sitemaps import read_sitemap
from duracrawl.parse.streamed import place_streamed_parts
from duracrawl.parse.survey import survey
from duracrawl.parse.text.tree import NOT_TEXT
from duracrawl.urls.normal_form import base_url, resolve_all, route_of
from duracrawl.urls.traps import calendar_template, undated_words

_MAX_TITLE_LENGTH = 1000


def parse(job: ParseJob) -> Parsed:
    if not isinstance(loaded := load(job), ParseJob):
        return loaded
    job = loaded
    if job.may_be_sitemap and (sitemap := read_sitemap(job.body, job.url)):
        return sitemap
    page: Parsed = ParsedPage(text_version=TEXT_VERSION)
    if job.is_html:
        page = parse_page(job)
    elif job.is_document:
        fields = {} if job.item else no_fields(job.fields)
        page = replace(_parse_document(job), fields=fields, text_version=TEXT_VERSION)
    elif job.may_need_resources:
        page = ParsedPage(text_version=TEXT_VERSION, resources=resources_of_file(job))
    if not (job.hooks and isinstance(page, ParsedPage)):
        return page
    from duracrawl.parse.hooks import run_hooks

    hooked = run_hooks(job, page)
    # A hook that was written for the pages behind a login fails on its form, and that URL has to be asked for again.
    is_shut_out = page.is_logged_in is False or (job.has_login and page.gist and page.gist.login)
    if is_shut_out and isinstance(hooked, Refused) and not hooked.transient:
        return replace(page, hook_error=hooked.reason)
    return hooked


def parse_page(job: ParseJob) -> ParsedPage | Refused | NeedsBrowser:
    source, encoding = decode_html(job.body, job.content_type)
    if is_nested_too_deep(source):
        return Refused(Cause.TOO_LARGE, f"its elements are nested more than {MAX_NESTING:,} deep")
    if (trouble := job.render_trouble) and has_stayed_empty(source, job.unrendered, trouble):
        return Refused(trouble.cause, trouble.reason, trouble.transient)
    document = LexborHTMLParser(source)
    landmarks = find_landmarks(document)
    if landmarks.has_templates and place_streamed_parts(document):
        source, landmarks = document.html or source, find_landmarks(document)
    base = Base(base_url(landmarks.base, job.url), encoding)
    whole = whole_page(document, base)
    lacks_content = job.render == "auto" and (_has_work_for_a_browser(job, whole, landmarks) or is_empty_shell(source))
    gist = None if lacks_content or job.render == "always" else find_gist(document, landmarks, source)
    if lacks_content or job.render == "always" or (job.render == "auto" and gist and gist.is_shell):
        return NeedsBrowser()
    try:
        links = find_links(landmarks, job, base)
        chosen = find_links(links_inside(whole, job.follow, landmarks), job, base) if job.follow else None
    except TooManyLinks as error:
        return Refused(Cause.TOO_LARGE, str(error))
    refreshes_to = find_refresh(landmarks, job, base)
    packed, named = survey(document, landmarks, job.url, base, refreshes_to)
    resources = resources_of_page(document, base) if job.resources else []
    if job.check_links and not job.resources:
        images = (address for kind, address, *_ in named if kind == "image" and address.strip())
        resources = resolve_all(images, base.url)
    page = ParsedPage(
        title=_title(landmarks),
        text_version=TEXT_VERSION,
        language=declared_language(document, landmarks, job.content_language),
        links=links,
        resources=resources,
        survey=packed,
        refreshes_to=refreshes_to,
        is_more_than_a_stub=bool(refreshes_to) and says_more_than(STUB_CHARACTERS, document),
        gist=gist,
        canonical=find_canonical(landmarks, base),
        directives=_directives(landmarks, job.robots_name),
        follows=None if chosen is None else {link: {} for link in chosen},
        is_logged_in=bool(whole.nodes(job.logged_in)) if job.logged_in else None,
        problem="--wait-for never matched" if job.wait_for and not whole.nodes(job.wait_for) else "",
        **read_fields(whole, job),
        **read_metadata(landmarks),
    )
    if job.text_format != "none":
        page = _with_text(page, document, job, base)
    if calendar_template(job.url):
        page = replace(page, calendar_shape=_calendar_shape(document, job.url))
    return page


def _has_work_for_a_browser(job: ParseJob, page: Element, landmarks: Landmarks) -> bool:
    own_links = (attributes.get("href") or "" for _, attributes in landmarks.linking)
    return (
        job.scroll
        or job.wait > 0
        or job.screenshot
        or any(map(page.nodes, job.click))
        or not all(map(page.nodes, filter(None, (job.wait_for, job.logged_in))))
        or bool(route_of(job.url))
        or any(link.startswith("#") and route_of(link) for link in own_links)
    )


def _parse_document(job: ParseJob) -> ParsedPage:
    if job.text_format == "none":
        return ParsedPage()
    from duracrawl.parse.documents import parse_document

    return parse_document(job)


def _with_text(page: ParsedPage, document: LexborHTMLParser, job: ParseJob, base: Base) -> ParsedPage:
    from duracrawl.parse.published import find_published
    from duracrawl.parse.text.extraction import Text, extract_text

    published, problem = None, page.problem
    try:
        published = find_published(document, page.json_ld, job.url)
        text = extract_text(document, job, base)
    except MemoryError:
        raise
    except Exception as error:  # Markup that nobody foresaw must not cost the page and its links.
        problem = problem or f"its main text could not be told from the rest ({type(error).__name__})"
        words = _all_text(document)
        text = Text(as_markdown(words) if job.text_format == "markdown" else words)
    return replace(
        page,
        published=published,
        text=text.text,
        text_hash=text.hash,
        anchors=text.anchors,
        is_unmatched=text.is_unmatched,
        language=page.language or (detect_language(text.text) if job.with_language else None),
        problem=problem,
    )


def _all_text(document: LexborHTMLParser) -> str:
    """Takes the scripts out of `document`."""
    document.strip_tags(["script", "style", "template"])
    return " ".join(NOT_TEXT.sub(" ", document.body.text(separator=" ")).split()) if document.body else ""


def _calendar_shape(document: LexborHTMLParser, url: str) -> str:
    pictures = {picture.attributes.get("src") or "" for picture in document.css("img")}
    content = sorted(undated_words(_all_text(document), url) | pictures)
    return hashlib.blake2b(" ".join(content).encode(), digest_size=5).hexdigest()


def _directives(landmarks: Landmarks, robots_name: str) -> list[str]:
    tags = [tag for tag in landmarks.metas if "name" in tag and "content" in tag]
    ours = [tag["content"] or "" for tag in tags if (tag["name"] or "").strip().lower() in ("robots", robots_name)]
    return sorted(page_directives(ours, robots_name))


def _title(landmarks: Landmarks) -> str | None:
    for node in (landmarks.title, landmarks.h1):
        if node and (title := " ".join(printable(text_of(node) if node is landmarks.h1 else node.text()).split())):
            return printable(title, _MAX_TITLE_LENGTH)
    return None
