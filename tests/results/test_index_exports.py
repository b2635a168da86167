import hashlib
import io
import json
import subprocess
import unicodedata

import pytest

from duracrawl import InvalidInput, StorageError
from duracrawl.results.exports.tree_names import tree_names
from tests.support.serving import serving
from tests.support.site import Reply, page

GUIDE = '<title>Guide</title><main><h1 id="top">Guide</h1><p>Read this.</p><h2 id="café">Fees</h2><p>{}</p></main>'


async def exported(crawled, **choices):
    count = await crawled.home.client.export(crawled.status.id, text := io.StringIO(), **choices)
    return count, text.getvalue()


async def rows(crawled, **choices):
    count, text = await exported(crawled, **choices)
    assert count == text.count("\n")
    return [json.loads(line) for line in text.splitlines()]


def files_in(folder):
    paths = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {str(path): (folder / path).read_bytes() for path in paths if not path.parts[0].startswith(".")}


def names_of(urls):
    with tree_names() as names:
        names.expect(urls)
        return {url: names.name(url) for url in urls}


async def test_chunks_link_to_their_headings(crawl, site):
    site.serve({"/": Reply(GUIDE.format("Ten a night. " * 200))})
    crawled = await crawl()
    first, second, third = await rows(crawled, format="chunks")
    assert list(first) == ["id", "url", "title", "headings", "text", "hash"]
    assert (first["url"], first["title"], first["text"]) == (site.url("/#top"), "Guide", "# Guide\n\nRead this.")
    assert first["hash"] == hashlib.sha256(first["text"].encode()).hexdigest()
    assert (third["url"], third["headings"]) == (site.url("/#caf%C3%A9"), ["Guide", "Fees"])
    assert 1950 < len(second["text"]) <= 2000
    assert len(await rows(crawled, format="chunks", chunk_size=5000)) == 2
    assert "anchors" not in (await rows(crawled))[0]

    plain = await rows(await crawl(extract="text"), format="chunks")
    assert [(row["url"], row["headings"]) for row in plain] == [(site.url(), [])] * 2


async def test_changed_gives_what_is_new_changed_or_unchecked(crawl, site, tmp_path):
    links = ("/same", "/edited", "/gone", "/new", "/missed")
    site.serve({"/": page(*links), "/missed": Reply(status=403)} | {path: page(text=path) for path in links[:3]})
    first = await crawl()
    site.serve({"/edited": page(text="Edited."), "/gone": Reply(status=404), "/new": page(), "/missed": page()})
    second = await crawl(since=first.status.id)
    expected = [site.url(path) for path in ("/edited", "/new", "/missed")]
    for choices in ({}, {"format": "chunks"}, {"site": site.url()}):
        assert [row["url"] for row in await rows(second, changed=True, **choices)] == expected
    assert len(await rows(second, changed=True, match="new")) == 1
    for name in ("out.csv", "out.parquet", "out.warc.gz", "out/"):
        assert await second.home.client.export(None, f"{tmp_path}/{name}", changed=True) == 3
    assert await rows(await crawl(since=second.status.id), changed=True) == []


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"changed": True}, "built on no other"),
        ({"changed": True, "all_urls": True}, "only stored pages"),
        ({"changed": True, "format": "llms-txt"}, "whole site"),
        ({"chunk_size": 500}, "goes with --format chunks"),
        ({"format": "chunks", "chunk_size": 0}, "at least 50"),
        ({"format": "chunks", "columns": "url"}, "no --columns"),
        ({"format": "llms-txt", "all_urls": True}, "only pages"),
        ({"format": "chunks"}, "--extract none"),
        ({"format": "csv", "layout": "tree"}, "folder of Markdown"),
        ({"layout": "deep"}, "flat or tree"),
    ],
)
async def test_choices_that_cannot_work_are_refused(crawl, site, choices, message):
    site.serve({"/": page()})
    crawled = await crawl(extract="none" if "none" in message else "markdown")
    with pytest.raises(InvalidInput, match=message):
        await exported(crawled, **choices)


def test_tree_names_are_readable():
    expected = {
        "/": "index.md",
        "/docs": "docs.md",
        "/docs/": "docs/index.md",
        "/docs/Intro.html": "docs/Intro.md",
        "/caf%C3%A9/a%20b.pdf": "café/a-b.pdf.md",
        "/list?page=2": "list@page=2.md",
        "/docs.md/x": "docs.md_/x.md",
        "/.git/config": "_git/config.md",
    }
    names = names_of([f"http://a.test:81{path}" for path in expected])
    assert list(names.values()) == [f"a.test_81/{name}" for name in expected.values()]


def test_tree_names_are_safe_and_distinct_on_any_disk_and_in_any_order(tmp_path):
    paths = ["/a", "/A", "/a.html", "/a.md", "/a.MD/b", "/a/", "/A/", "/a/index.html", "/a//", "/a?", "/a%2Fb", "/a-b"]
    paths += ["/%2e%2e%2f%2e%2e/x", "/%2e%2e/x", "/CON", "/nul.txt/x", "/a./x", "/%00", "/%ff", "/a%5C..%5Cb", "/-rf"]
    paths += ["/%C3%A9", "/e%CC%81", "/git~1/x", "/.g%E2%80%8Cit/x", "/" + "é" * 900, "/" + "é" * 901, "/long" * 300]
    paths += ["/a-" + hashlib.sha256(b"http://a.test/A").hexdigest()[:16]]
    urls = [f"http://a.test{path}" for path in paths] + ["https://a.test/a", "http://[::1]:80/"]
    names = names_of(urls)
    assert names == names_of(urls[::-1])
    assert names["http://a.test/a"] == "a.test/a.md"
    for name in names.values():
        assert len(name.encode()) < 700
        assert not any(part[0] in ".-" or part[-1] == "." or part.lower() == "con.md" for part in name.split("/"))
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        path.open("x").close()
    made = list(tmp_path.rglob("*"))
    assert len({unicodedata.normalize("NFD", str(path)).casefold() for path in made}) == len(made)


async def test_a_tree_lives_in_git(crawl, site, tmp_path):
    def git(*arguments):
        identity = ("-c", "user.name=T", "-c", "user.email=t@a.test", "-c", "commit.gpgsign=false")
        return subprocess.check_output(["git", "-C", folder, *identity, *arguments], text=True)

    folder, host, paths = tmp_path / "mirror", f"127.0.0.1_{site.port}", ["/docs/a.html", "/docs/A", "/old/b"]
    site.serve({"/": page(*paths)} | {path: page(text=path) for path in paths})
    client = (await crawl()).home.client
    assert await client.export(None, folder, layout="tree") == 4
    before = files_in(folder)
    assert before[f"{host}/old/b.md"].startswith(f'---\nurl: "{site.url("/old/b")}"\ntitle: "T"\n'.encode())
    git("init", "-q")
    (folder / ".gitignore").write_text("*.tmp\n")
    git("add", ".")
    git("commit", "-qm", "First")

    await crawl([site.url(path) for path in (*reversed(paths), "/")])
    await client.export(None, folder)  # It keeps its layout.
    assert (files_in(folder), git("status", "--porcelain")) == (before, "")

    site.serve({"/old/b": Reply(status=404)})
    await crawl()
    await client.export(None, folder, layout="tree")
    assert git("status", "--porcelain") == f" D {host}/old/b.md\n"
    assert not (folder / host / "old").exists()

    (folder / host / "docs" / "mine.md").write_text('---\nurl: "https://elsewhere.test/"\n---\nMy notes')
    with pytest.raises(StorageError, match=r"docs/mine\.md in it"):
        await client.export(None, folder)
    (folder / host / "docs" / "mine.md").unlink()
    await client.export(None, folder, layout="flat")
    assert (len(files_in(folder)), (folder / host).exists(), git("log", "--format=%s")) == (3, False, "First\n")


async def test_llms_txt_lists_each_page_once_under_its_folder(crawl, site):
    paths = ["/guide/b(1)", "/guide/a", "/index.html", "/Optional/x", "/private"]
    links = "".join(f'<a href="{path}"></a>' for path in paths)
    home = Reply(f'<title>Harbour</title><meta name="description" content="All about it."><p>Welcome.</p>{links}')
    site.serve(
        {
            "/": home,
            "/index.html": home,
            "/guide/a": page(title="[A](javascript:x) &lt;b>", text="Boats <b>moor</b> at the north quay."),
            "/guide/b(1)": Reply("Short", headers={"Content-Type": "text/plain"}),
            "/Optional/x": page(text='<a href="/">Chapter the first. Boats.</a><p>' * 200),
            "/private": Reply('<title>Staff</title><meta name="robots" content="noindex">Staff'),
        }
    )
    assert await exported(await crawl(), format="llms-txt") == (
        5,
        f"# Harbour\n\n> All about it.\n\n## Pages\n\n- [Harbour]({site.url()}): All about it.\n\n"
        f"## Optional/\n\n- [T]({site.url('/Optional/x')})\n\n"
        f"## guide\n\n- [(A)(javascript:x) \\<b>]({site.url('/guide/a')}): Boats moor at the north quay.\n"
        f"- [b(1)]({site.url('/guide/b%281%29')})\n\n"
        f"## Optional\n\n- [Staff]({site.url('/private')})\n",
    )


async def test_the_command_line_and_the_http_api_give_the_same(home, site, tmp_path):
    site.serve({"/": page("/guide"), "/guide": Reply(GUIDE.format("Ten a night."))})
    old, new, output = f"old-{site.port}", f"new-{site.port}", tmp_path / "site.chunks.jsonl"
    assert "Wrote 3 chunks" in home.run("start", site.url(), "--id", old, "-o", output).stderr
    site.serve({"/guide": Reply(GUIDE.format("Twelve a night. " * 9))})
    home.run("start", site.url(), "--id", new, "--since", old, "-o", tmp_path / "llms.txt")
    changed = home.run("export", new, "--changed", "--format=chunks", "--chunk-size=100").stdout
    assert [line in output.read_text() for line in changed.splitlines()] == [True, False, False]
    home.run("export", new, "--layout=tree", "-o", tmp_path / "tree")
    assert (tmp_path / "tree" / f"127.0.0.1_{site.port}" / "guide.md").exists()
    with serving(home) as api:
        assert api.get(f"/crawls/{new}/export?format=chunks&chunk_size=100&changed=true").text == changed
        assert api.get(f"/crawls/{new}/export?format=llms-txt").text == (tmp_path / "llms.txt").read_text()
        assert api.get(f"/crawls/{old}/export?format=csv&changed=true").status_code == 422
