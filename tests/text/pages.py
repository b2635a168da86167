from duracrawl.model.parsing import ParseJob
from duracrawl.parse.page import parse_page

PROSE = "The harbour opens at nine and closes at dusk, and visiting boats moor along the north wall by the steps. "


def parse(html, url="http://site.test/a/b", **job):
    page = parse_page(ParseJob(url=url, body=html.encode(), content_type="text/html; charset=utf-8", **job))
    assert page.problem == ""
    return page


def text_of(html, **job):
    return parse(html, **job).text


def in_an_article(html):
    return f"<main><article><h1>Tides</h1><p>{PROSE * 6}</p>{html}<p>{PROSE * 6}</p></article></main>"


def article(html, **job):
    """What is written for `html`, where it stands between two paragraphs of an article."""
    _title, between, end = text_of(in_an_article(html), **job).split((PROSE * 6).strip())
    assert end == ""
    return between.strip("\n")
