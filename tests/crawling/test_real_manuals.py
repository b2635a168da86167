"""Three of Debian's manuals, crawled beside wget."""

import mimetypes
import re
import shutil
import subprocess
from pathlib import Path
from urllib.parse import unquote

import pytest
from selectolax.lexbor import LexborHTMLParser

from tests.support.site import Reply, redirect

MANUALS = {
    "postgresql-doc-15": ("postgresql-doc-15/html", {"/tutorial-select.html": "```\nSELECT * FROM weather;\n```"}),
    "python3.11-doc": ("python3.11/html", {"/library/bisect.html": "# `bisect` — Array bisection algorithm"}),
    "apache2-doc": (
        "apache2-doc/manual",
        {
            "/ko/bind.html": "아파치를 시작하면",
            "/ja/bind.html": "バインド",
            "/de/bind.html": "## Überblick",
            "/tr/bind.html": "için",
        },
    ),
}


def serve_folder(site, folder):
    def from_disk(target):
        path = folder / unquote(target.partition("?")[0]).lstrip("/")
        if path.is_dir() and not target.endswith("/"):
            return redirect(target + "/", 301)
        path = path / "index.html" if path.is_dir() else path
        media_type = mimetypes.guess_type(path)[0] or "application/octet-stream"
        return Reply(path.read_bytes(), headers={"Content-Type": media_type}) if path.is_file() else None

    site.intercept = from_disk
    return lambda target: (
        (reply := from_disk(target)) and reply.headers.get("Content-Type") == "text/html" and reply.body
    )


@pytest.mark.thorough
@pytest.mark.parametrize("package", MANUALS)
async def test_a_manual_gives_the_pages_that_wget_finds_each_once_and_with_correct_text(home, site, tmp_path, package):
    folder, samples = Path("/usr/share/doc") / MANUALS[package][0], MANUALS[package][1]
    if not (folder.exists() and shutil.which("wget")):
        pytest.skip(f"needs wget and Debian's {package}")
    html_at = serve_folder(site, folder)
    subprocess.run(["wget", "--no-proxy", "-q", "-r", "-l", "inf", site.url()], cwd=tmp_path)
    # wget saves "/" as index.html, and so takes the two for one page.
    found_by_wget = {path.removesuffix("index.html") for path in site.paths if html_at(path)}
    site.requests.clear()

    status = await home.crawl(site.url())

    pages = {
        path: record for path, record in (await home.records(status.id)).items() if record.content_type == "text/html"
    }
    assert len(found_by_wget) > 500
    assert {path.removesuffix("index.html") for path in pages} == found_by_wget
    assert set(site.page_hits.values()) == {1}
    assert sum("no-such-page" in path for path in site.paths) <= 1
    assert "link that acts" not in status.skipped_by_cause
    assert status.failed_by_cause.keys() <= {"HTTP 404"}
    for path, sample in samples.items():
        assert sample in pages[path].text
    for path, record in pages.items():
        assert record.text, path
        reference = LexborHTMLParser(html_at(path), encoding=True)  # Its decoding is independent of ours.
        title = reference.css_first("title")
        assert words(record.title or "") == words(title.text() if title else ""), path
        assert "\ufffd" not in record.text or "\ufffd" in reference.text(), path


def words(text):
    return re.findall(r"\w+", text)
