import pytest

from tests.text.pages import in_an_article, parse

MODIFIED = '<meta property="article:modified_time" content="2024-09-01T10:00:00Z">'


def json_ld(text):
    return f'<script type="application/ld+json">{text}</script>'


@pytest.mark.parametrize(
    ("markup", "day"),
    [
        (MODIFIED + json_ld('{"datePublished": "2021-03-04"}'), "2021-03-04"),
        (
            json_ld(
                '{"@graph": [{"@type": "Comment", "datePublished": "2022-01-01"}, {"datePublished": "2021-03-04T23:00-08:00"}]}'
            ),
            "2021-03-04",
        ),
        ('<meta name="citation_publication_date" content="2021/03/04">', "2021-03-04"),
        ('<p class="byline">By Ann, <time datetime="2021-03-04">Thursday</time></p>', "2021-03-04"),
        ("<p class=post-meta>Published March 4, 2021. Updated 1 September 2024.</p>", "2021-03-04"),
        ("<span class=date>4. März 2021</span>", "2021-03-04"),
        ("<span class=date>2021年3月4日</span>", "2021-03-04"),
        ("<span class=date>Thu, 03/04/2021</span>", "2021-03-04"),
        ("<span class=date>Sat, 03/04/2021</span>", "2021-04-03"),
        ("<span class=date>25/04/2021</span>", "2021-04-25"),
        ("<span class=date>03/04/2021</span>", None),
        ("<span class=date>2021-02-30</span>", None),
        (
            "<span class=posted-on><time class=updated datetime=2024-09-01>a</time><time class=published datetime=2021-03-04>b</time></span>",
            "2021-03-04",
        ),
        ("<p class=post-meta>Updated 1 September 2024 | Published 4 March 2021</p>", "2021-03-04"),
        ('<abbr class=published title="2021-03-04T10:00">Thursday</abbr>', "2021-03-04"),
        ("<div class=post-meta><time itemprop=dateModified>2024-09-01</time></div>", None),
        ("<div class=last-modified><time>2024-09-01</time></div>", None),
        ("<p>Last changed: <time>2024-09-01</time></p>", None),
        ("<p>Last updated by Jonathan Smithson-Jones on <time>2024-09-01</time></p>", None),
        ("<p>The public pier reopens on <strong><time>2031-05-02</time></strong>.</p>", None),
        ("<ul><li><time>2031-05-02</time> Regatta</ul>", None),
        ("<span class=due-date>2031-05-02</span><span class=candidate>2031-05-03</span>", None),
        (MODIFIED, None),
        (MODIFIED + '<meta name="date" content="2024-09-01">', None),
        (json_ld('{"dateModified": "2024-09-01"}'), None),
        ('<p>Last updated: <time datetime="2024-09-01">1 Sep 2024</time></p>', None),
        ('<time class=updated datetime="2024-09-01">1 Sep 2024</time>', None),
        ('<p>Closed until <time datetime="2031-05-02">2 May</time>.</p>', None),
        ('<p>The ferry sank on <time datetime="1931-05-02">2 May</time> by the pier.</p>', None),
        ('<pre>log.since("2019-06-07")</pre><pre><span class=date>2019-06-07</span></pre>', None),
        ("<table><tr><th>Release<tr><td class=date>2019-06-07<tr><td class=date>2018-06-07</table>", None),
        ('<div class=comment><time datetime="2022-01-01">then</time></div>', None),
    ],
)
def test_published_is_the_day_of_publication_or_nothing(markup, day):
    assert parse(in_an_article(markup)).published == day


def test_a_plain_line_under_the_title_counts_only_if_it_says_what_its_date_is():
    assert parse("<h1>Regatta</h1><p>Posted on 4 March 2021</p>").published == "2021-03-04"
    assert parse("<h1>Regatta</h1><p>4 March 2031</p>").published is None


def test_a_date_in_the_address_counts_last():
    url = "http://site.test/2021/03/04/tides/"
    assert parse("<p>Text", url=url).published == "2021-03-04"
    assert parse("<span class=date>5 March 2021</span>", url=url).published == "2021-03-05"
