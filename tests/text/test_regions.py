"""Which part of a page is taken."""

import pytest

from tests.text.pages import PROSE, article, parse, text_of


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
    assert "- [Chapter 11 of the harbour rules](http://site.test/a/11.html)" in text
    assert "Home" not in text


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("<nav><a href=x>Home</a></nav><div>hello</div><script>no()</script><p hidden>no</p>", "hello"),
        ("<nav>only this</nav>", "only this"),
        ("<nav>Menu</nav><main></main>", ""),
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


def test_paragraphs_that_are_written_as_divs_are_kept_beside_code():
    parts = [f"<div class=para>Step {n}. {PROSE}</div><pre>moor --at {n} {'--slowly ' * 20}</pre>" for n in range(30)]
    text = parse(f"<div class=section>{''.join(parts)}</div>").text
    assert [n for n in range(30) if f"Step {n}. The harbour" not in text] == []


def test_a_line_that_a_span_names_as_no_part_of_the_article_is_left_out():
    prose = "".join(f"<p>Part {n}. {PROSE * 2}</p>" for n in range(10))
    share = "<p><span class=share-buttons>Tell your friends about this story on every network that you use</span></p>"
    text = parse(f"<article>{prose}{share}{prose.replace('Part', 'Chapter')}</article>").text
    assert "Chapter 9." in text and "Tell your friends" not in text


def post(number, text):
    return f'<div class="post"><p class="author">by user{number}</p><div class="content">{text}</div></div>'


def test_a_thread_has_every_post_with_its_author():
    posts = post(1, PROSE * 9) + post(2, PROSE * 3) + post(3, "Solved: it was the fuel filter.")
    text = text_of(f'<div id="page-body"><h2>Engine stalls</h2>{posts}</div>')
    assert text.startswith("## Engine stalls\n\nby user1\n\nThe harbour")
    assert "by user2" in text and text.endswith("by user3\n\nSolved: it was the fuel filter.")


def test_a_post_keeps_its_author_and_loses_the_profile_and_signature():
    posts = "".join(
        f"""<article class=comment><aside class=author-pane><a class=username href=/u/{name}>{name}</a>
        <dl><dt>Joined<dd>2004</dl></aside><div class=body>{words}</div><div class=signature>Fair winds</div></article>"""
        for name, words in (("ann", PROSE * 2), ("bob", "Me too."))
    )
    text = text_of(f"<h1>Stalls</h1><div>{posts}</div>", url="http://site.test/forum/topic/1")
    assert text == f"# Stalls\n\n**ann**\n\n{(PROSE * 2).strip()}\n\n**bob**\n\nMe too."


@pytest.mark.parametrize("description", ["description", "prose", "entry-content"])
@pytest.mark.parametrize("length", [1, 40])
def test_a_product_keeps_its_prices_and_stock_beside_any_description(description, length):
    text = text_of(
        f"""<main><div class="summary"><h1>Anchor</h1><p class="price">
        <span style="text-decoration:line-through">$99</span> $49</p><p class="stock">In stock</p></div>
        <div class="{description}">{f"<p>{PROSE}</p>" * length}</div></main>"""
    )
    assert text.startswith("# Anchor\n\n~~$99~~ $49\n\nIn stock\n\nThe harbour")


def test_a_list_of_cards_is_whole_beside_a_long_introduction():
    cards = "".join(
        f"<li><a href=/p/{n}><h3>Rope {n}</h3><span>Blue</span><span>$1{n}</span></a></li>" for n in range(5)
    )
    text = text_of(f"<main><h1>Ropes</h1><div>{f'<p>{PROSE}</p>' * 30}</div><div><ul>{cards}</ul></div></main>")
    assert text.endswith("- ### [Rope 4](http://site.test/p/4)\n\n  Blue $14")


def test_an_article_keeps_its_abstract_and_all_parts_of_its_body():
    part = f"<div class=article-body>{f'<p>{PROSE}</p>' * 20}</div>"
    text = text_of(
        f"""<meta property=og:type content=article><main><h1>Tides</h1><div class=abstract><p>In short. {PROSE}</div>
        <div>{part}<div class=ad-slot>Buy rope</div><div class=article-body><p>The end. {PROSE * 2}</p></div></div>
        <div class=author-bio><p>Ann sails. {PROSE}</p></div></main>"""
    )
    assert "In short." in text and "The end." in text and "Buy rope" not in text and "Ann sails" not in text


@pytest.mark.parametrize("name", ["comments", "sharing", "pagination", "related-work", "navigation", "cookie-policy"])
def test_a_section_may_be_called_what_furniture_is(name):
    title = name.replace("-", " ").capitalize()
    assert f"## {title}\n\nOne line." in article(f"<section id={name}><h2>{title}</h2><p>One line.</p></section>")


@pytest.mark.parametrize(
    "furniture",
    [
        "<nav><a href=/>Gone</a></nav>",
        "<div class=share-buttons><a href=/f>Gone</a></div>",
        "<div class=related-posts><a href=/1>Gone one</a><a href=/2>Gone two</a></div>",
        "<div><h3>You may also like</h3><ul><li><a href=/1>Gone, another story about the harbour and its boats</a></div>",
        "<form><label>Gone</label><input name=mail><button>Go</button></form>",
        "<div role=dialog>Gone</div>",
        "<div class=cookie-banner>Gone</div>",
        "<ul role=menu id=m hidden><li>Gone</ul><button aria-controls=m aria-expanded=false>Menu</button>",
        "<p class=form-error style='display: none'>Gone</p>",
        "<p class='md:hidden'>Gone</p>",
    ],
)
def test_furniture_inside_the_content_is_removed(furniture):
    assert article(furniture) == ""


@pytest.mark.parametrize(
    "content",
    [
        "<section><h2>Berths</h2><p>There are six.</p><aside>Kept</aside></section>",
        "<div><aside class=warning><a href=/w>Kept</a></aside></div>",
        "<ul><li>One<aside>Kept</aside></ul>",
        "<div><aside class=buy-box>Kept for CHF 49.00<form><input name=n></form></aside></div>",
        "<button aria-expanded=false aria-controls=s>Kept</button><div id=s hidden><p>Two days.</p></div>",
        "<h3><button aria-expanded=false>Where?</button></h3><div hidden><p><a href=/m>Kept</a></p></div>",
        "<h3><button aria-controls=order-status>When?</button></h3><div id=order-status hidden>Kept</div>",
        "<section><h2>Related work</h2><p>Kept: both <a href=/a>Ann</a> and <a href=/b>Bob</a> timed the tides here.</p></section>",
        "<div><h2>Related modules</h2><ul><li><a href=/a>Kept, the module for tides</a><li><a href=/b>And that for berths</a></div>",
        "<figure class=wp-lightbox-container><figcaption>Kept</figcaption></figure>",
        "<p>Write <code><span class='token comment'># Kept</span></code></p>",
        "<div class=market-share>Kept</div>",
        "<footer class=footnotes>Kept</footer>",
    ],
)
def test_content_that_resembles_furniture_is_kept(content):
    assert "Kept" in article(content)


def test_what_follows_the_body_inside_its_article_is_kept():
    body = f"<div class=entry-content>{f'<p>{PROSE}</p>' * 30}</div>"
    text = text_of(
        f"<main><article><h1>Stew</h1>{body}<h2>Ingredients</h2><ul><li>Cod</ul><section>Serves two.</section></article></main>"
    )
    assert text.endswith("## Ingredients\n\n- Cod\n\nServes two.")


def test_a_generators_content_is_taken_whole_whatever_its_parts_are_called():
    text = text_of(
        """<meta name=generator content="AsciiDoc 10"><div id=header><h1>tide(1)</h1><h2>NAME</h2><p>tide - tell</p></div>
        <div id=content><div class=menu><a href=a>One</a> <a href=b>Two</a></div></div><div id=footer>Updated</div>""",
        with_links=False,
    )
    assert text == "# tide(1)\n\n## NAME\n\ntide - tell\n\nOne Two"


def test_a_page_that_marks_nothing_loses_what_stands_apart_from_its_text():
    text = text_of(f"<div>Harbour Times, since 1874</div><div><h2>Tides</h2>{f'<p>{PROSE}</p>' * 9}<p>Short.</p></div>")
    assert text.startswith("## Tides") and text.endswith("Short.")


def test_a_sites_logo_and_motto_are_left_out():
    assert (
        text_of("<div><a href=/><img class=logo src=l.png></a><div>Fair winds</div></div><h1>Tides</h1>Low")
        == "# Tides\n\nLow"
    )


def test_content_that_waits_for_a_script_is_taken():
    assert PROSE.strip() in text_of(f"<div id=app></div><noscript>{f'<p>{PROSE}</p>' * 5}</noscript>")
    streamed = (
        '<main><h1>Tides</h1><template id="B:0"></template><p>End</p></main><div hidden id="S:0"><p>Late</p></div>'
    )
    assert text_of(streamed) == "# Tides\n\nLate\n\nEnd"


PAGE = """<nav>Menu</nav><main><h1>Tides</h1><p class=a>One <span class=b>two</span></p><pre><code>x\n y</code></pre>
    <p class=b>Three</p><p id=shy hidden>Four</p></main><footer>Imprint</footer>"""


@pytest.mark.parametrize(
    ("content", "remove", "text"),
    [
        (["body"], ["pre"], "Menu\n\n# Tides\n\nOne two\n\nThree\n\nImprint"),
        (["html"], ["main"], "Menu\n\nImprint"),
        (["footer", ".b", ".a"], [], "One two\n\nThree\n\nImprint"),
        ([".b"], [], "two\n\nThree"),
        (["h1, #shy"], [], "# Tides\n\nFour"),
        (["code"], [], "```\nx\n y\n```"),
        ([], [".b", "pre"], "# Tides\n\nOne"),
        ([".b"], ["main"], ""),
    ],
)
def test_content_takes_exactly_those_parts_and_remove_drops_some(content, remove, text):
    page = parse(PAGE, content=content, remove=remove)
    assert (page.text, page.is_unmatched) == (text, False)


def test_content_that_matches_nothing_is_said():
    page = parse(PAGE + "<a href=/x>x</a>", content=[".none"])
    assert (page.text, page.is_unmatched, page.links) == ("", True, ["http://site.test/x"])


def test_a_page_nested_very_deep_keeps_its_words():
    assert text_of("<h1>Top</h1>" + "<div><b>" * 2000 + "deep<script>no()</script>") == "# Top\n\n**deep**"


def test_a_table_of_related_parts_is_content_and_a_list_of_related_pages_is_not():
    links = "<ul>" + "".join(f"<li><a href=/{name}>The {name} module</a>" for name in ("log", "cgi", "env")) + "</ul>"
    assert "The cgi module" in article(f"<table class=related><tr><th>Modules<th>Also<tr><td>{links}<td></table>")
    assert article(f"<div class=related>{links}</div>") == ""
