"""An export into a folder that already has files."""

import pytest

from duracrawl import StorageError
from tests.support.copies import export, files_in
from tests.support.site import Reply, page


@pytest.mark.parametrize("hidden", [[], [".git"]])
async def test_a_folder_is_renewed_in_its_format_and_never_loses_a_file_of_the_user(
    crawl, site, harbour, tmp_path, hidden
):
    crawled, out = await crawl(resources=True), tmp_path / "out"
    await export(crawled, out, format="files")
    for name in hidden:
        (out / name).write_text("mine")
    await export(crawled, out, match="map.pdf$")
    assert sorted(before := files_in(out)) == [*hidden, f"127.0.0.1_{site.port}/map.pdf"]
    (mine := out / f"127.0.0.1_{site.port}/notes.pdf").write_text("mine")
    with pytest.raises(StorageError, match=r"notes\.pdf in it, which no export wrote"):
        await export(crawled, out, format="mirror")
    mine.unlink()

    crawled.home.segments.delete(list(crawled.home.segments.keys(crawled.status.id)))
    for output, kind in [(out, "mirror"), (out, "files"), (tmp_path / "c.wacz", None)]:
        with pytest.raises(StorageError, match="is missing; `crawl check"):
            await export(crawled, output, format=kind)
    assert files_in(out) == before
    assert not [*tmp_path.glob("*.part"), *tmp_path.glob("*.wacz")]
    await export(crawled, out, format="markdown")
    assert [path.name for path in out.rglob("*") if path.is_file() and path.suffix != ".md"] == hidden


async def test_a_good_copy_outlasts_an_outage_and_a_mistyped_filter(crawl, site, harbour, tmp_path):
    good, folder = await crawl(resources=True), tmp_path / "copy"
    await export(good, folder, format="mirror")
    before = files_in(folder)
    with pytest.raises(StorageError, match="Nothing matches"):
        await export(good, folder, format="files", match="pfd$")
    site.intercept = lambda path: None if path in ("/", "/robots.txt") else Reply(status=500)
    with pytest.raises(StorageError, match="may still be there"):
        await export(await crawl(resources=True, max_attempts=1), folder, format="mirror")
    assert files_in(folder) == before


@pytest.mark.parametrize("name", ["screenshot-2024010112304512.png", "notes-2024010112304512.md"])
async def test_a_file_that_is_only_named_like_an_exports_is_not_deleted(crawl, site, tmp_path, name):
    site.serve({"/": page()})
    (folder := tmp_path / "mine").mkdir()
    (folder / name).write_text("Mine.")
    with pytest.raises(StorageError, match="which no export wrote"):
        await export(await crawl(), folder, format="mirror")
