import pytest

from duracrawl.markup.decoding import decode_html
from duracrawl.model.parsing import ParseJob
from duracrawl.parse.page import parse_page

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
    page = parse('<meta charset=windows-1251><a href="/я?q=я">x</a>'.encode("cp1251"))
    assert page.links == ["http://site.test/%D1%8F?q=%FF"]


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
