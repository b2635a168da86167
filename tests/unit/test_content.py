import base64

import pytest

from duracrawl.markup.decoding import decode_html
from duracrawl.model.parsing import ParseJob
from duracrawl.model.responses import Response
from duracrawl.parse.page import parse_page
from duracrawl.plugins.pages import unparsed_page
from duracrawl.store.surveys import links_in

PROSE = "The harbour opens at nine and closes at dusk, and visiting boats moor along the north wall by the steps. "
RUSSIAN = "Гавань открывается в девять часов утра и закрывается на закате. Лодки гостей стоят у северной стены."
JAPANESE = "港は朝九時に開き、日が暮れると閉まります。訪れる船は北側の岸壁に係留してください。"


def parse(html, url="http://site.test/a/b", **job):
    return parse_page(ParseJob(url=url, body=html.encode() if isinstance(html, str) else html, **job))


@pytest.mark.parametrize(
    ("content_type", "body", "expected"),
    [
        ("text/html", b"<meta charset=windows-1251><p>\xcf\xf0\xe8\xe2\xe5\xf2", "Привет"),
        ("text/html", b'<meta content="text/html; charset=koi8-r" http-equiv="Content-Type"><p>\xc4\xc1', "да"),
        ("text/html", b"<!--" + b"-" * 2000 + b"--><meta charset=windows-1251><p>\xe4\xe0", "да"),
        ("text/html", b"<!-- <meta charset=koi8-r> --><p>caf\xc3\xa9", "café"),
        ("text/html", b"<script>'<meta charset=koi8-r>'</script><p>\xc4\xc1", "да"),
        ("text/html; charset=utf-8", b"<meta charset=windows-1252><p>caf\xe9", "caf\ufffd"),
        ("text/html", b"<meta charset=utf-16><p>caf\xc3\xa9", "café"),
        ("text/html", b'<?xml version="1.0" encoding="ISO-8859-2"?><p>\xb3', "ł"),
        ("text/html; charset=iso-8859-1", b"\xef\xbb\xbf<p>Gr\xc3\xbc\xc3\x9fe", "Grüße"),
        (None, "<p>Grüße".encode("utf-16"), "Grüße"),
        ("text/html; charset=iso-8859-9", b"<meta charset=utf-8><p>\xe7ay \xfd\xfe\xfdk", "çay ışık"),
        ('text/html; charset="Shift_JIS"', b"<p>\x87\x40\x93\x8c\x8b\x9e", "①東京"),
        ("text/html; charset=gb2312", b"<p>\xb1\xb1\xbe\xa9\xe9\x46", "北京镕"),
        ("text/html; charset=iso-8859-1", b"<p>\x93ok\x94 \x805", "“ok” €5"),
        ("text/html; charset=nonsense", b"<p>caf\xe9", "café"),
        ("text/html", b"<p>" + RUSSIAN.encode("cp1251"), RUSSIAN),
        ("text/html", b"<p>" + JAPANESE.encode("cp932"), JAPANESE),
    ],
)
def test_text_is_decoded_as_a_browser_would(content_type, body, expected):
    assert decode_html(body, content_type)[0].rpartition("<p>")[2] == expected


def test_links_come_from_everything_a_visitor_can_follow():
    html = """<base href="/docs/"><base href="/no/"><link rel=stylesheet href=style.css><link rel=next href=next>
    <meta http-equiv=refresh content="5; URL='later'"><a href=intro#one>1</a><a href=intro#two>2</a>
    <map><area href=area></map><iframe src=frame></iframe><img src=picture.png><a href="http://[bad/">3</a>"""
    assert parse(html).links == [
        f"http://site.test/docs/{name}" for name in ("next", "later", "intro", "area", "frame")
    ]


def test_a_query_is_encoded_in_the_encoding_of_its_page():
    html, url = '<p><a href="/я?q=я">x</a> <img src="/я?q=я" alt=y>', "http://site.test/%D1%8F?q=%FF"
    body = f"<meta charset=windows-1251>{html}<form method=post action='/я?q=я'></form>".encode("cp1251")
    page = parse(body, fields=["to=a@href", "picture=xpath://img/@src"], with_links=True, with_images=True)
    assert (page.links, page.fields) == ([url], {"to": url, "picture": url})
    assert page.text == f"[x]({url}) ![y]({url})"
    for_a_hook = unparsed_page(
        "http://site.test/", Response(status=200, headers=[(b"Content-Type", b"text/html")], body=body)
    )
    assert for_a_hook.get("a@href") == for_a_hook.form("form").url == url


def test_a_letters_second_byte_is_escaped_only_if_a_browser_would():
    page = parse('<meta charset=shift_jis><a href="/?q=急須">x</a>'.encode("shift_jis"))
    assert page.links == ["http://site.test/?q=%8B}%90{"]


def test_a_query_that_is_not_for_the_web_is_always_utf_8():
    page = parse('<p><a href="mailto:a@site.test?subject=R&eacute;servation">x</a>', with_links=True)
    assert page.text == "[x](mailto:a@site.test?subject=R%C3%A9servation)"


def test_a_refresh_and_a_canonical_name_the_url_that_the_same_link_would():
    head = '<meta charset=windows-1252><link rel=canonical href="/q?n=é"><meta http-equiv=refresh content="0;/r?n=é">'
    page = parse(f'{head}<a href="/q?n=é#é">x</a><a href="/f#é?é">x</a>'.encode("cp1252"))
    assert page.links == ["http://site.test/r?n=%E9", "http://site.test/q?n=%E9", "http://site.test/f"]
    assert [page.refreshes_to, page.canonical] == page.links[:2]
    assert [address for _, address, *_ in surveyed(page)][1:3] == ["/q?n=%E9#é", "/f#é?é"]
    page = parse("<base href=/other/>", refresh="0;url=next")
    assert [page.refreshes_to] == page.links == ["http://site.test/a/next"]


def surveyed(page):
    return links_in(base64.b64decode(page.survey))


def test_a_heading_and_a_link_read_as_they_show():
    icon = "<svg><style>.a{fill:red}</style></svg>"
    links = f"<a href=/1><h2>Title</h2>Teaser</a><a href=/2 aria-label=Home>{icon}</a><a href=/3><b>B</b>oats</a>"
    page = parse(f"<h1>{icon}Annual<br>report</h1>{links}<svg><a xlink:href=/4><text>Map</text></a></svg>")
    assert page.title == "Annual report"
    assert [text for _, _, text, _ in surveyed(page)] == ["Title Teaser", "Home", "Boats", "Map"]
    assert page.links[-1] == "http://site.test/4"


def test_images_that_load_late_are_checked_too():
    html = '<img src="data:," data-src=/1.png data-srcset="/2.png 2x"><video><source data-src=/film.mp4></video>'
    html += '<img src=/1.png data-src="/a_{width}x.jpg" data-srcset="/a_%7bwidth%7dx.jpg 2x">'
    assert parse(html, resources=True).resources[:2] == parse(html, check_links=True).resources
    assert "width" not in str(parse(html, resources=True).resources)
    assert parse(html, check_links=True).resources == ["http://site.test/1.png", "http://site.test/2.png"]


@pytest.mark.parametrize("target", ["/404.html", "/error404.html", "/404-page", "page_not_found", "/PageNotFound.aspx"])
def test_a_script_that_leaves_for_an_error_page_is_a_sign(target):
    assert parse(f'<script>location.replace("{target}")</script>').gist.not_found == target.lower()


def test_text_can_be_plain_or_left_out():
    html = "<h1>Fees</h1><p>They are <b>low</b>.</p><a href=/x>x</a>"
    assert parse(html, text_format="text").text.startswith("Fees\n\nThey are low.")
    bare = parse(html, text_format="none")
    assert (bare.text, bare.title, bare.links) == (None, "Fees", ["http://site.test/x"])


def test_title_date_and_language():
    page = parse(
        '<html lang="pt-BR"><title> Two\n lines </title>'
        '<meta property="article:published_time" content="2024-05-01T10:00Z">'
    )
    assert (page.title, page.published, page.language) == ("Two lines", "2024-05-01", "pt")
    assert parse("<p>x", content_language="fr").language == "fr"
    assert parse(f"<p>{RUSSIAN}").language == "ru"
    assert parse("<p>42").language is None


def test_the_language_is_that_of_the_text_and_not_of_a_long_notice_above_it():
    assert parse(f"<article><p>{PROSE * 28}</p>{f'<p>{RUSSIAN}</p>' * 150}</article>").language == "ru"


def test_an_error_in_extraction_costs_neither_the_text_nor_the_links(monkeypatch):
    monkeypatch.setattr("duracrawl.parse.text.extraction.extract_text", lambda *_, **__: 1 / 0)
    page = parse("<p>Fees are low.<script>no()</script> <a href=/x>More</a>")
    assert (page.text, page.links) == ("Fees are low. More", ["http://site.test/x"])
    assert "ZeroDivisionError" in page.problem
