"""The URLs of what a page, a frame, a style sheet or a module needs."""

from itertools import chain

from selectolax.lexbor import LexborHTMLParser

from duracrawl.markup.base import Base
from duracrawl.markup.decoding import decode_html, encode_query
from duracrawl.markup.elements import base_of
from duracrawl.markup.nesting import is_nested_too_deep
from duracrawl.markup.resources import (
    STYLE_TYPE,
    decode_css,
    loaded_by_scripts,
    mentions_in,
    places_in_css,
    places_in_script,
)
from duracrawl.model.parsing import ParseJob
from duracrawl.model.responses import HTML_TYPES
from duracrawl.urls.normal_form import resolve_all


def resources_of_page(document: LexborHTMLParser, base: Base) -> list[str]:
    named = (place.address for mention in mentions_in(document) for place in mention.places)
    addresses = chain(named, loaded_by_scripts(document))
    return resolve_all((encode_query(each, base.encoding) for each in addresses), base.url)


def resources_of_file(job: ParseJob) -> list[str]:
    if job.media_type in HTML_TYPES:
        source, encoding = decode_html(job.body, job.content_type)
        if is_nested_too_deep(source):
            return []
        document = LexborHTMLParser(source)
        return resources_of_page(document, Base(base_of(document, job.url), encoding))
    find_places = places_in_css if job.media_type == STYLE_TYPE else places_in_script
    return resolve_all((place.address for place in find_places(decode_css(job.body, job.content_type))), job.url)
