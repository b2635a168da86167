import contextlib
import csv
import io

import ada_url
from hypothesis import given, settings
from hypothesis import strategies as st

from duracrawl import CrawlSettings, InvalidInput
from duracrawl.crawls.inputs.seed_lists import parse_seed_list
from duracrawl.model.parsing import ParseJob
from duracrawl.parse.page import parse_page
from duracrawl.urls.normal_form import join, parse_seed, resolve, split
from duracrawl.urls.scope import UrlRules, seed_folder, site_key
from duracrawl.urls.tracking_and_sessions import without_noise
from duracrawl.urls.traps import is_plain, repetitions

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=300)

PIECES = [*"/\\?#@:.%&=;[] \t'\"", "..", "%2e", "%2F", "//", "http://", "HTTPS:", "www.", "a.test", "Ü", ":80", "0x7f"]
PIECES += ["utm_source=x", ";jsessionid=1", "PHPSESSID=2"]
references = st.lists(st.sampled_from(PIECES) | st.text(max_size=2), max_size=10).map("".join)
words = st.text("abcxyz", min_size=1, max_size=6)
paths = st.lists(words, max_size=4).map(lambda segments: "/" + "/".join(segments))
urls = st.builds("https://{}.test{}{}".format, words, paths, st.sampled_from(["", "?q=1", "?ids=1,2", "?a=1;b=2"]))


@seeded
@given(references)
def test_normalising_twice_changes_nothing(reference):
    if url := resolve(reference, "http://site.test/a/b?c"):
        assert resolve(url) == parse_seed(url) == url
        assert url.isascii() and "#" not in url and split(url).origin + split(url).target == url
        clean, _ = without_noise(url, ())
        assert resolve(clean) == without_noise(clean, ())[0] == clean
        assert split(clean).origin == split(url).origin


@seeded
@given(st.lists(st.sampled_from([*PIECES, "/a", "/a", "/1", "%2525", f"/(S({'a' * 24}))"]), max_size=10).map("".join))
def test_a_url_that_passes_for_plain_has_nothing_for_a_guard_to_find(reference):
    if (url := resolve(reference, "http://site.test/a/")) and is_plain(url):
        assert (without_noise(url, ()), repetitions(url)) == ((url, ""), 1)


@seeded
@given(
    st.sampled_from(["http://site.test/", "https://site.test/a/b?c/d#e", "http://site.test/a//b/"]),
    st.lists(st.sampled_from(["./", "../", "/", ".", "a", "-", "#", "?"]), max_size=6).map("".join),
)
def test_the_short_way_for_plain_links_agrees_with_the_url_parser(base, reference):
    expected = reference
    with contextlib.suppress(ValueError):
        expected = ada_url.join_url(base, reference)
    assert join(reference, base) == expected


@seeded
@given(urls, urls | references)
def test_each_scope_holds_its_seed_and_lies_within_the_next_wider_one(seed, reference):
    def admits(scope, url):
        folders = {seed_folder(seed, scope)} if site_key(url, scope) == site_key(seed, scope) else set()
        return UrlRules(CrawlSettings(scope=scope)).judge(url, folders).refusal is None

    scopes = ("prefix", "host", "domain")
    assert all(admits(scope, seed.replace("https://", "http://www.")) for scope in scopes)
    if url := resolve(reference, seed):
        verdicts = [admits(scope, url) for scope in scopes]
        assert verdicts == sorted(verdicts)
        assert verdicts[1] == (split(url).host_key == split(seed).host_key)


@seeded
@given(
    st.lists(urls, min_size=1, max_size=6, unique=True),
    st.sampled_from(",;\t"),
    st.integers(0, 2),
    st.booleans(),
    st.data(),
)
def test_any_table_with_a_url_column_gives_that_column(seeds, delimiter, column, quote_all, data):
    rows = [["Name", "Note"], *([data.draw(st.text('ab ,;"é1', max_size=8)) for _ in range(2)] for _ in seeds)]
    for row, cell in zip(rows, ["URL", *seeds], strict=True):
        row.insert(column, cell)
    quoting = csv.QUOTE_ALL if quote_all else csv.QUOTE_MINIMAL
    csv.writer(text := io.StringIO(), delimiter=delimiter, quoting=quoting, lineterminator="\n").writerows(rows)
    listed = parse_seed_list(text.getvalue(), "list")
    assert (listed.seeds, listed.problems) == (seeds, [])


@seeded
@given(st.lists(urls, min_size=1, max_size=6, unique=True))
def test_a_plain_list_gives_its_lines(seeds):
    assert parse_seed_list("\n".join(seeds), "list").seeds == seeds


@seeded
@given(st.lists(references, max_size=5).map("\n".join))
def test_any_text_gives_valid_seeds_or_a_clear_error(text):
    try:
        seeds = parse_seed_list(text, "list").seeds
    except InvalidInput as error:
        assert "list" in str(error)
    else:
        assert seeds and all(resolve(seed) == seed for seed in seeds)


tags = st.sampled_from(["p", "div", "span", "a", "pre", "table", "td", "ol", "li", "h1", "svg", "o:p", "a{b", 'p"x'])
attributes = st.sampled_from(["", "{{a}}", "{a}b=1", "@click=x", "xmlns:a=b", '"', "a=&#1;", "colspan=x", "start=²"])
prose = st.just("Visiting boats moor along the north wall by the steps. " * 4)
markup = st.lists(st.builds("<{} {}>".format, tags, attributes) | st.builds("</{}>".format, tags) | prose, max_size=12)


@settings(seeded, max_examples=100)
@given(markup.map("".join))
def test_broken_markup_trips_no_extractor(html):
    assert parse_page(ParseJob(url="http://site.test/", body=html.encode())).problem == ""
