import pytest

from duracrawl.model.parsing import ParseJob
from duracrawl.parse.decoding import decode_html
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


def test_a_reference_page_keeps_its_headings_code_and_tables_and_loses_its_navigation():
    text = parse(
        f"""<div class=navheader><a href=p>Prev</a> <a href=n>Next</a></div><div class=sect1>
        <div class=titlepage><div><h2>Mooring <a href="#m">¶</a></h2></div></div><p>{PROSE * 3}</p>
        <pre>SELECT *\n  FROM berths;</pre><h3>Fees</h3><p>{PROSE * 2}Mind the\n   sill.</p>
        <table><tr><th>Length</th><th>Fee</th></tr><tr><td>8 m</td><td>12</td></tr></table></div>
        <footer>All rights reserved by the harbour authority of the port</footer>"""
    ).text
    assert text.startswith("## Mooring\n\nThe harbour")
    assert "```\nSELECT *\n  FROM berths;\n```\n\n### Fees" in text
    assert text.endswith("Mind the sill.\n\n| Length | Fee |\n| --- | --- |\n| 8 m | 12 |")


def test_an_article_loses_the_teasers_and_comments_around_it():
    teasers = "".join(
        f"<li><a href=/{n}>Another story that you will not believe, number {n}</a></li>" for n in range(9)
    )
    text = parse(
        f"""<header><h1>Storm closes harbour</h1></header><div class=sidebar>
        <article><p>{PROSE * 9}</p><p>{PROSE * 9}</p>
        </article><h2>More news</h2><ul>{teasers}</ul>
        <div id=comments><p>First! {"What a story this is. " * 5}</div></div>"""
    ).text
    assert text == f"# Storm closes harbour\n\n{(PROSE * 9).strip()}\n\n{(PROSE * 9).strip()}"


def test_a_product_page_keeps_its_price_and_its_table():
    text = parse(
        f"""<nav><a href=/>Shop</a></nav><main><h1>Kettle</h1><span>€49.90</span><div><p>{PROSE * 4}</p></div>
        <table><tr><td>Power</td><td>2200 W</td></tr></table></main><footer>Imprint</footer>"""
    ).text
    assert text.startswith("# Kettle\n\n€49.90\n\nThe harbour")
    assert "| Power | 2200 W |" in text


def test_an_index_page_keeps_its_table_of_contents():
    entries = "".join(f"<li><a href={n}.html>Chapter {n} of the harbour rules</a></li>" for n in range(12))
    text = parse(f"<nav><a href=/>Home</a></nav><div><h1>Rules</h1><p>{PROSE}</p><ul>{entries}</ul></div>").text
    assert "- Chapter 11 of the harbour rules" in text
    assert "Home" not in text


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("<nav><a href=x>Home</a></nav><div>hello</div><script>no()</script><p hidden>no</p>", "hello"),
        ("<nav>only this</nav>", "only this"),
        ("<table><tr><td><h1>Old</h1>layout</td><td>side</td></tr></table>", "# Old\n\nlayout\n\nside"),
        ('<?xml version="1.0" encoding="UTF-8"?><html><body>one\x00two\x1b[2J', "onetwo[2J"),
        ("<p>Use &lt;script&gt; or <code>&lt;b&gt;</code>", "Use \\<script> or `<b>`"),
        ("<p>10<sup>3</sup> ml on the 1<sup>st</sup>, *new*", "10^3 ml on the 1st, \\*new\\*"),
        ("<p {{attrs}}>one<p {% if x %}>two<ol {...props} start=3><li>three", "one\n\ntwo\n\n3. three"),
        ("", ""),
        ("<!-- x -->", ""),
        ("<frameset><frame src=a></frameset>", ""),
    ],
)
def test_a_short_page_gets_its_visible_text(html, text):
    assert parse(html).text == text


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


def test_paragraphs_that_are_written_as_divs_are_kept_beside_code():
    parts = [f"<div class=para>Step {n}. {PROSE}</div><pre>moor --at {n} {'--slowly ' * 20}</pre>" for n in range(30)]
    text = parse(f"<div class=section>{''.join(parts)}</div>").text
    assert [n for n in range(30) if f"Step {n}. The harbour" not in text] == []


def test_a_line_that_a_span_names_as_no_part_of_the_article_is_left_out():
    prose = "".join(f"<p>Part {n}. {PROSE * 2}</p>" for n in range(10))
    share = "<p><span class=share-buttons>Tell your friends about this story on every network that you use</span></p>"
    text = parse(f"<article>{prose}{share}{prose.replace('Part', 'Chapter')}</article>").text
    assert "Chapter 9." in text and "Tell your friends" not in text


def test_the_language_is_that_of_the_text_and_not_of_a_long_notice_above_it():
    assert parse(f"<article><p>{PROSE * 28}</p>{f'<p>{RUSSIAN}</p>' * 150}</article>").language == "ru"


def test_an_error_in_the_search_for_a_date_costs_only_the_date(monkeypatch):
    monkeypatch.setattr("duracrawl.parse.page.find_date", lambda *_, **__: 1 / 0)
    page = parse(f"<nav><a href=/x>Menu</a></nav><article><p>{PROSE * 5}</p></article>")
    assert (page.text, page.published, page.problem) == ((PROSE * 5).strip(), None, "")


def test_an_error_in_extraction_costs_neither_the_text_nor_the_links(monkeypatch):
    monkeypatch.setattr("duracrawl.parse.page.extract_main_text", lambda *_, **__: 1 / 0)
    page = parse("<p>Fees are low.<script>no()</script> <a href=/x>More</a>")
    assert (page.text, page.links) == ("Fees are low. More", ["http://site.test/x"])
    assert "ZeroDivisionError" in page.problem
