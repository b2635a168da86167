"""How what is taken is written."""

import html
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from selectolax.lexbor import LexborHTMLParser

from tests.text.pages import article, parse, text_of

SAIL = "if tide:\n    sail()"
TABS = "**Linux**\n\n```\napt install tide\n```\n\n**macOS**\n\n```\nbrew install tide\n```"
APT, BREW = "<pre>apt install tide</pre>", "<pre>brew install tide</pre>"


@pytest.mark.parametrize(
    ("markup", "language"),
    [
        (
            f"""<table class="highlighttable"><tr><td class="linenos"><pre>1\n2</pre></td>
            <td class="code"><pre><code class="language-python">{SAIL}</code></pre></td></tr></table>""",
            "python",
        ),
        ('<pre><span class="linenos">1</span>if tide:\n<span class="linenos">2</span>    sail()</pre>', ""),
        (
            f'<div class="highlight-python3 notranslate"><div class="highlight"><pre>{SAIL}\n</pre></div></div>',
            "python3",
        ),
        (
            """<table class=highlight><tr><td class=blob-num data-line-number=1><td class=blob-code>if tide:</td>
            <tr><td class=blob-num data-line-number=2><td class=blob-code>    sail()</td></table>""",
            "",
        ),
        (
            """<pre><code class=hljs data-lang=py><table class=hljs-ln><tr><td class=hljs-ln-numbers>1<td>if tide:</td>"""
            """<tr><td class=hljs-ln-numbers>2<td>    sail()</td></table></code></pre>""",
            "py",
        ),
        (
            '<pre class="brush: py;"><div><span style="user-select:none">1</span>if tide:</div>'
            '<div><span style="user-select:none">2</span>    sail()</div><button>Copy</button></pre>',
            "py",
        ),
        (f"<div><pre>{SAIL}</pre><div class=line-numbers-wrapper><span>1</span><br><span>2</span></div></div>", ""),
        (
            "<div class=fragment><div class=line><span class=lineno> 1</span>if tide:</div>\n"
            "<div class=line><span class=lineno> 2</span>    sail()</div></div>",
            "",
        ),
        (f"<div style='white-space: pre'>{SAIL}</div>", ""),
        ("<pre><span class=line>if tide:</span><span class=line>    sail()</span></pre>", ""),
        ("<div><code class=lang-py>if tide:<br>&nbsp;&nbsp;&nbsp;&nbsp;sail()</code></div>", "py"),
    ],
)
def test_code_is_one_fenced_block_without_line_numbers(markup, language):
    assert article(markup) == f"```{language}\n{SAIL}\n```"
    assert article(markup, text_format="text") == SAIL


@pytest.mark.parametrize(
    "markup",
    [
        f"""<div role="tablist"><button role="tab" id="t1">Linux</button><button role="tab" id="t2">macOS</button></div>
        <div role="tabpanel" aria-labelledby="t1">{APT}</div><div role="tabpanel" aria-labelledby="t2" hidden>{BREW}</div>""",
        f"""<ul class="nav nav-tabs"><li><a href="#l">Linux</a><li><a href="#m">macOS</a></ul><div class=tab-content>
        <div id=l class=tab-pane>{APT}</div><div id=m class=tab-pane style="display:none">{BREW}</div></div>""",
        f"""<div class=tabbed-set><input type=radio name=s><div class=tabbed-labels><label>Linux</label><label>macOS</label>
        </div><div class=tabbed-content><div class=tabbed-block>{APT}</div><div class=tabbed-block>{BREW}</div></div></div>""",
        f"""<div class=sd-tab-set><input type=radio name=s><label class=sd-tab-label>Linux</label>
        <div class=sd-tab-content>{APT}</div><input type=radio name=s><label class=sd-tab-label>macOS</label>
        <div class=sd-tab-content>{BREW}</div></div>""",
        f"<div id=tabs><ul><li><a href=#l>Linux</a><li><a href=#m>macOS</a></ul><div id=l>{APT}</div><div id=m hidden>{BREW}</div></div>",
        f"<div class=tab><button>Linux</button><button>macOS</button></div><div class=tabcontent>{APT}</div><div class=tabcontent hidden>{BREW}</div>",
        f"<details><summary>Linux</summary>{APT}</details><details><summary>macOS</summary>{BREW}</details>",
    ],
)
def test_each_tab_is_under_its_label(markup):
    assert article(markup) == TABS


KATEX = """<span class="katex"><span class="katex-mathml"><math><semantics><msup><mi>h</mi><mn>2</mn></msup>
    <annotation encoding="application/x-tex">h^2</annotation></semantics></math></span>
    <span class="katex-html" aria-hidden="true">h2</span></span>"""
NOTES = """<p>Built in 1874<sup><a href="#fn1">1</a></sup> for $10.<sup><a href="#fn2">2</a></sup></p>
    <aside class="footnote" id="fn1" role="doc-footnote"><p>Town archive, box 12.</p></aside>"""


@pytest.mark.parametrize(
    ("markup", "markdown", "plain"),
    [
        (
            """<h3><button aria-expanded="false" aria-controls="a1">Are dogs allowed?</button></h3>
            <div id="a1" style="display:none"><p>They travel free.</p></div>""",
            "### Are dogs allowed?\n\nThey travel free.",
            "Are dogs allowed?\n\nThey travel free.",
        ),
        (f"<p>So {KATEX} grows.</p>", "So $h^2$ grows.", "So h^2 grows."),
        (f"<p><span class=katex-display>{KATEX}</span></p>", "$$\nh^2\n$$", "h^2"),
        (
            '<p>And <span class=MathJax_Preview>a+b</span><script type="math/tex">a+b</script> too.</p>',
            "And $a+b$ too.",
            "And a+b too.",
        ),
        ("<p><math><mfrac><mi>a</mi><msqrt><mn>2</mn></msqrt></mfrac></math>", r"$\frac{a}{\sqrt{2}}$", None),
        (r'<p>Let <span class="math notranslate">\(x_1 * y_2\)</span> be.', "Let $x_1 * y_2$ be.", None),
        (r"<script src=/mathjax.js></script><p>Let \(x_1\) cost $5 or $6.", "Let $x_1$ cost $5 or $6.", None),
        (
            NOTES,
            "Built in 1874[^1] for $10.[^2]\n\n[^1]: Town archive, box 12.",
            "Built in 1874[1] for $10.[2]\n\n[1] Town archive, box 12.",
        ),
        (
            "<p>Old<a class=footnote-ref id=r1 href=#n1>[1]</a></p><ol><li id=n1>Very. <a href=#r1>↩</a></ol>",
            "Old[^1]\n\n[^1]: Very.",
            None,
        ),
        ("<p>2<sup>31</sup>, log<sub>2</sub>8, H<sub>2</sub>O, $10<sup>99</sup>", "2^31, log_2 8, H2O, $10.99", None),
        (
            """<aside class="note"><p>Never moor at four.</p></aside>
            <div class="sidebar"><p class="title">TIP Spring tides</p><p>They come late.</p></div>""",
            "> Never moor at four.\n\n> **TIP Spring tides**\n>\n> They come late.",
            "Never moor at four.\n\nTIP Spring tides\n\nThey come late.",
        ),
        ('<p>Closed until <time datetime="2031-05-02">2 May</time>.</p>', "Closed until 2 May.", None),
        (
            '<ul><li><input type="checkbox" checked disabled> Paint<li><label><input type=checkbox>Sand</label></ul>',
            "- [x] Paint\n- [ ] Sand",
            "☑ Paint\n☐ Sand",
        ),
        (
            """<table><tr><th>Berth<th>Power<tr><td>a|b<td><img src="y.png" alt="yes">
            <tr><td><p>c</p><p>d</p><td><svg aria-label=no></svg></table>""",
            "| Berth | Power |\n| --- | --- |\n| a\\|b | yes |\n| c d | no |",
            "Berth\tPower\na|b\tyes\nc d\tno",
        ),
        (
            "<table><tr><th colspan=2>Fees<tr><td rowspan=2>May<td>1<tr><td>2</table>",
            "| Fees |  |\n| --- | --- |\n| May | 1 |\n| May | 2 |",
            None,
        ),
        (
            "<dl><dt>Ebb<dd>Falling water.<dt><code>neap</code><dd><p>Small.</p><p>Twice a month.</p></dl>",
            "**Ebb**\n: Falling water.\n\n**`neap`**\n: Small.\n\nTwice a month.",
            "Ebb\n\nFalling water.\n\nneap\n\nSmall.\n\nTwice a month.",
        ),
        (
            "<ol start=9><li>One<ul><li>Inner</ul><li><p>Two</p><pre>go</pre></ol>",
            "9. One\n   - Inner\n\n10. Two\n\n    ```\n    go\n    ```",
            "9. One\nInner\n10. Two\ngo",
        ),
        (
            '<p><a href="c d(1).html#x">[a]</a> <a href="javascript:go()">b</a> <img data-src=i.png src="data:," alt="A map">',
            "[\\[a\\]](http://site.test/a/c%20d%281%29.html#x) b ![A map](http://site.test/a/i.png)",
            "[a] b",
        ),
        ("<p><b>Note:</b>low<i> water </i><b>a</b><b>b</b><br>next", "**Note**:low *water* **ab**  \nnext", None),
        (
            """<p><del aria-hidden=true>$99</del> <span class=screen-reader-text>Original price was: $99.</span>
            <ins aria-hidden=true>$49</ins><span class=screen-reader-text>Current price is: $49.</span>""",
            "~~$99~~ $49",
            None,
        ),
        (
            "<p><span class=a-offscreen>$4.99</span><span aria-hidden=true><b>$</b><b>4</b><b>99</b></span>",
            "$4.99",
            None,
        ),
        (
            "<table class=highlight><tr><td>1<td>Founded<tr><td>2<td>Moved</table>",
            "|  |  |\n| --- | --- |\n| 1 | Founded |\n| 2 | Moved |",
            None,
        ),
        (
            "<pre><span class=line>a</span><span class=line></span><span class=line>b</span></pre>",
            "```\na\n\nb\n```",
            None,
        ),
        ("<p>1874<sup><a href=#f1>1</a>,<a href=#f2>2</a></sup> $10<sup>12</sup>", "1874[^1],[^2] $10^12", None),
        ("<p>1874<sup><a href=/notes#n1>1</a></sup>", "1874[[1](http://site.test/notes#n1)]", "1874[1]"),
        (
            "<p>a<sup><a href=#n>1</a></sup><p id=n>See <a href=#s3>3</a>",
            "a[^1]\n\n[^1]: See [3](http://site.test/a/b#s3)",
            None,
        ),
        ("<p>a<sup><a href=#n>1</a></sup><p id=n>javascript:go()", "a[^1]\n\n[^1]: \u2060javascript:go()", None),
        (
            r"<script src=/mathjax.js></script><p>$a_{1} * b$ \begin{align}x_1\end{align}",
            "$a_{1} * b$\n\n$$\n\\begin{align}x_1\\end{align}\n$$",
            None,
        ),
        ("<h2><a class=anchor href=#y>Config</a> <span>beta</span></h2>", "## Config beta", None),
        (
            "<table><tr><th>A<th>B<tr><td><label>Weight</label><td><svg><title>Yes</title></svg></table>",
            "| A | B |\n| --- | --- |\n| Weight | Yes |",
            None,
        ),
        (
            "<p><img src='data:,' alt=Map><noscript><img src=/m.png alt=Map></noscript>",
            "![Map](http://site.test/m.png)",
            None,
        ),
        ("<dl><dt>1<dd><dl><dt>1.1<dt>1.2</dl><dt>2</dl>", "- 1\n  - 1.1\n  - 1.2\n- 2", None),
        ("<pre>a\n```\nb</pre><p><code>`x`</code>", "````\na\n```\nb\n````\n\n`` `x` ``", None),
    ],
)
def test_what_a_page_says_with_markup_is_said_in_the_text(markup, markdown, plain):
    assert article(markup) == markdown
    if plain:
        assert article(markup, text_format="text") == plain


def test_links_and_images_can_each_be_left_out():
    markup = "<p><a href=/x>Map</a> <img src=/i.png alt=Chart>"
    assert article(markup, with_links=False) == "Map ![Chart](http://site.test/i.png)"
    assert article(markup, with_images=False) == "[Map](http://site.test/x)"


def test_a_footnote_comes_along_from_outside_the_content():
    page = "<main><p>As old as the pier<sup><a href=#n>*</a></sup></p></main><footer><p id=n class=footnote>Very.</p>Imprint</footer>"
    assert text_of(page) == "As old as the pier[^*]\n\n[^*]: Very."


def test_headings_have_their_anchors_by_line():
    page = parse(
        """<h1 id=top>A</h1><pre>1\n2</pre><section id="b c"><h2>B<a class=headerlink href="#b c">¶</a></h2></section>
        <a name=old></a><h2>C</h2><h2>D</h2>"""
    )
    lines = page.text.split("\n")
    assert {lines[int(line)]: name for line, name in page.anchors.items()} == {
        "# A": "top",
        "## B": "b%20c",
        "## C": "old",
    }


def test_the_hash_is_the_same_at_another_address_and_in_another_session():
    def hash_of(url, session, target="/next"):
        return parse(f"<p><a href=#end>Down</a> <a href={target}?PHPSESSID={session}>on</a>", url=url).hash

    assert (
        hash_of("http://site.test/", 1)
        == hash_of("http://site.test/index.html", 2)
        != hash_of("http://site.test/", 1, "/x")
    )


SIGNS = [*"<>[]()!`*_~\\#-+=|:&$^ \n1.a", "<b>", "javascript:x", "&lt;", "```", "](", "http://a", "a@b"]
WORDS = st.lists(st.sampled_from(SIGNS), max_size=6).map("".join).map(html.escape)
WRAPPERS = [
    "b",
    "i",
    "del",
    "code",
    "span",
    "p",
    "h2",
    "li",
    "ul",
    "pre",
    "blockquote",
    "dt",
    "a href=/x",
    "a href=javascript:x",
]
MARKUP = st.recursive(
    WORDS | st.just("<br>") | WORDS.map('<img src=/i alt="{}">'.format) | st.just("<sup><a href=#n>1</a></sup>"),
    lambda inner: (
        st.lists(inner, min_size=2, max_size=4).map("".join)
        | st.builds(lambda tag, inside: f"<{tag}>{inside}</{tag.split()[0]}>", st.sampled_from(WRAPPERS), inner)
        | st.builds("<table><tr><th>{}<th>{}</table>".format, inner, inner)
        | WORDS.map('<math alttext="{}"></math>'.format)
    ),
    max_leaves=8,
)


@settings(max_examples=150, deadline=None, derandomize=True)
@given(MARKUP)
def test_no_text_turns_into_html_or_into_a_link(markup):
    viewer = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    viewer.validateLink = lambda url: True
    text = text_of(markup, content=["body"])
    blocks = viewer.parse(text, references := {})
    tokens = [token for block in blocks for token in (block, *(block.children or ()))]
    assert not [token for token in tokens if token.type.startswith("html")] and not references, text
    targets = {token.attrs.get("href") or token.attrs.get("src") for token in tokens}
    assert targets <= {None, "http://site.test/x", "http://site.test/i", "http://site.test/a/b#n"}, text


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.lists(WORDS, min_size=1, max_size=3))
def test_a_viewer_shows_the_very_signs_that_the_page_had(lines):
    text = text_of("<p>" + "<br>".join(lines), content=["body"])
    shown = LexborHTMLParser(MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(text)).text()
    assert re.sub(r"\s", "", shown) == re.sub(r"\s", "", html.unescape("".join(lines))), text
