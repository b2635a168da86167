"""Agreeing with the standards, servers and machines around us."""

import base64
import errno
import fcntl
import hashlib
import os

import pytest

from duracrawl.hosts.robots import RobotsRules, decode_robots
from duracrawl.model.errors import StorageError
from duracrawl.parse.cores import usable_cores
from duracrawl.parse.sitemaps import read_sitemap
from duracrawl.render import find_browser
from duracrawl.store.opening import open_database
from duracrawl.store.s3_segments import S3Segments
from duracrawl.store.segments import sync_path
from tests.support.home import Home
from tests.support.site import Reply


def allows(text, target):
    return RobotsRules(decode_robots(text), "bot").allows(f"http://site.test{target}")


@pytest.mark.parametrize(
    ("rule", "refused", "allowed"),
    [
        (b"/*?", "/a?b", "/what%3F"),
        (b"/*%3f", "/what%3F", "/a?b"),
        (b"/*%3F", "/what%3f", "/what%253F"),
        (b"/*&", "/?a&b", "/?q=R%26D"),
        (b"/*sort=", "/?sort=up", "/?next=sort%3Dup"),
        (b"/*;", "/a;b", "/a%3Bb"),
        (b"/caf%E9", "/caf%e9", "/caf%E8"),
        (b"/caf\xe9", "/caf%E9", "/caf%E8"),
        ("/café".encode(), "/caf%C3%A9", "/caf%E9"),
        (b"/%7Ea%2Ab", "/~a*b", "/~a-b"),
        (b"/*%C", "/caf%C3%A9", "/cafC"),
        (b"/*25", "/2025", "/caf%C3%A9"),
        (b"/*3F", "/3F", "/a?b"),
        (b"/*%", "/a%5B", "/a?b,c"),
        (b"/Special%3A", "/Special:A", "/Special%253A"),
        (b"/a b[", "/a%20b%5b", "/a+b["),
        (b"/a%2Fb", "/a%2fb", "/a/b"),
        (b"/a%24", "/a$b", "/a"),
        (b"/a$b", "/a$b", "/a"),
        (b"/*a*a$", "/abaa", "/a"),
        (b"/a$ # the page alone", "/a", "/ab"),
    ],
)
def test_an_escape_in_robots_txt_matches_only_what_it_stands_for(rule, refused, allowed):
    text = b"User-agent: *\nDisallow: " + rule
    assert (allows(text, refused), allows(text, allowed)) == (False, True)


@pytest.mark.parametrize(
    ("allow", "disallow", "target", "is_allowed"),
    [
        ("/é", "/*/secret", "/%C3%A9/secret", False),
        ("/é", "/*/secr", "/%C3%A9/secret", True),  # A tie.
        ("/a?b", "/*b=1", "/a?b=1", False),
        ("/%61", "/ab", "/abc", False),
        ("/$", "/", "/", True),
        ("/a/index.html", "/", "/a/", True),
        ("/a/index.html", "/", "/a/b", False),
        ("", "/", "/robots.txt", True),
        ("", "/", "/a", False),
    ],
)
def test_the_longest_rule_wins(allow, disallow, target, is_allowed):
    assert allows(f"User-agent: *\nAllow: {allow}\nDisallow: {disallow}".encode(), target) == is_allowed


def test_the_groups_for_our_name_are_joined_and_replace_those_for_all():
    for_all = "Disallow: /x\nUser-agent: *\nDisallow: /\nCrawl-delay: 9\nSitemap: /s\n"
    own = "User-agent: Bot\nDisallow: /a\nCrawl-delay: 2\nUser-agent: bot\nDisallow: /b\nCrawl-delay: nan\n"
    assert [allows((for_all + own).encode(), target) for target in ("/a", "/b", "/x")] == [False, False, True]
    assert allows(f"{for_all}User-agent: bot".encode(), "/a")
    rules = [RobotsRules(for_all + own, name) for name in ("bot", "other")]
    assert [(each.crawl_delay, each.sitemaps) for each in rules] == [(2, ["/s"]), (9, ["/s"])]


@pytest.mark.parametrize("line", [b"Content-Signal: search=yes", b"Noindex: /x", b"Sitemap: /s", b"Host: a", b"# a\n"])
def test_another_line_between_two_user_agents_leaves_them_one_group(line):
    assert not allows(b"User-agent: bot\n%s\nUser-agent: other\nDisallow: /a" % line, "/a")


@pytest.mark.parametrize("line", [b"Disallow:", b"Disallow", b"Allow: /b", b"Crawl-delay: 5"])
def test_a_rule_or_a_delay_ends_the_user_agents_of_a_group(line):
    assert allows(b"User-agent: bot\n%s\nUser-agent: other\nDisallow: /a" % line, "/a")


def test_a_misspelt_robots_txt_is_obeyed_by_whole_names():
    assert not allows(b"useragent bot/1.0\nDissallow /a", "/a")
    assert allows(b"User agent: bo\nDisallow: /a", "/a")


def rss(*items):
    return f"<rss><channel><link>/</link>{''.join(f'<item>{item}</item>' for item in items)}</channel></rss>"


@pytest.mark.parametrize(
    ("feed", "paths"),
    [
        (rss("<guid>http://site.test/a</guid>", "<link>/b</link>", "<guid>http://site.test/c</guid>"), "/a /b /c"),
        (rss('<guid isPermaLink="True">/a</guid>', '<guid isPermaLink="false">http://site.test/b</guid>'), "/a"),
        (rss("<guid>http://site.test/id/1</guid><link>/a</link>", "<guid>tag:site.test,1</guid>"), "/a"),
        (rss('<link xml:base="/x/">a</link>'), "/x/a"),
        ('<feed><entry><link href="a?b=1&amp;c=2"/></entry></feed>', "/blog/a?b=1&c=2"),
        (
            '<feed xmlns="http://www.w3.org/2005/Atom" xml:base="/x/"><entry xml:base="y/"><link href="a"/></entry>'
            '<entry><link href="b"/><link rel="edit" href="c"/></entry><entry><link xml:base="../" href="d"/></entry>'
            "</feed>",
            "/x/y/a /x/b /d",
        ),
    ],
)
def test_the_addresses_in_a_feed(feed, paths):
    found = read_sitemap(feed.encode(), "http://site.test/blog/feed")
    assert (found.pages, found.problem) == ([f"http://site.test{path}" for path in paths.split()], "")


@pytest.fixture
def bucket(site, monkeypatch):
    for name, value in {"ENDPOINT_URL": site.url(), "ACCESS_KEY_ID": "a", "SECRET_ACCESS_KEY": "b"}.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    handler = site._server.RequestHandlerClass
    handler.do_DELETE = handler.do_GET
    return S3Segments("s3://bucket")


def s3_error(status, code):
    return Reply(f"<Error><Code>{code}</Code></Error>", status)


def test_a_store_that_wants_an_md5_gets_it(site, bucket):
    def delete():
        md5 = base64.b64encode(hashlib.md5(site.current.body).digest()).decode()
        is_right = site.current.headers.get("Content-MD5") == md5
        return Reply("<DeleteResult/>") if is_right else s3_error(400, "MissingContentMD5")

    site.serve({"/bucket?delete": delete})
    bucket.delete(["a", "b"])
    assert site.paths == ["/bucket?delete"]


def test_a_store_that_cannot_delete_many_at_once_deletes_one_by_one(site, bucket):
    site.serve({"/bucket?delete": s3_error(501, "NotImplemented"), "/bucket/gone": s3_error(404, "NoSuchKey")})
    site.serve({"/bucket/a": Reply(status=204), "/bucket/held": s3_error(403, "AccessDenied")})
    bucket.delete(["gone", "a"])
    assert site.paths[-1] == "/bucket/a"
    with pytest.raises(StorageError, match="AccessDenied"):
        bucket.delete(["held"])


@pytest.mark.parametrize(
    ("groups", "files", "cores"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, 2),
        ("0::/", {"cpu.max": "max 100000"}, 64),
        ("0::/", {"cpu.max": "9900000 100000"}, 64),
        ("0::/a/b", {"a/b/cpu.max": "max 100000", "a/cpu.max": "10000 100000"}, 1),
        ("3:cpu,cpuacct:/docker/1", {"cpu/cpu.cfs_quota_us": "300000", "cpu/cpu.cfs_period_us": "100000"}, 3),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 64),
        (None, {}, 64),
    ],
)
def test_the_parsers_keep_to_a_cpu_quota(tmp_path, monkeypatch, groups, files, cores):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | ({"proc/self/cgroup": groups} if groups else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert usable_cores(tmp_path) == cores


@pytest.mark.parametrize(("is_supported", "expected"), [(True, [51]), (False, [51, "fsync"])])
def test_on_macos_a_sync_reaches_the_disk(tmp_path, monkeypatch, is_supported, expected):
    calls = []

    def control(_descriptor, command):
        calls.append(command)
        if not is_supported:
            raise OSError(errno.ENOTSUP, "Operation not supported")

    with monkeypatch.context() as macos:
        macos.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
        macos.setattr(fcntl, "fcntl", control)
        macos.setattr(os, "fsync", lambda _: calls.append("fsync"))
        sync_path(tmp_path)
    assert calls == expected


def test_sqlite_is_asked_for_the_same(tmp_path, monkeypatch):
    monkeypatch.setenv("DURACRAWL_TEST_DATABASE", "sqlite")
    with open_database(Home(tmp_path).config).read() as session:
        assert session.connection().exec_driver_sql("PRAGMA fullfsync").scalar() == 1


async def test_on_macos_chrome_is_found_among_the_applications(tmp_path, monkeypatch):
    chrome = tmp_path / "Google Chrome.app/Contents/MacOS/Google Chrome"
    chrome.parent.mkdir(parents=True)
    chrome.touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(find_browser, "APPLICATION_FOLDERS", [tmp_path])
    assert await find_browser.find_browser() == str(chrome)
