import shutil

import pytest

from tests.support.manual import MANUAL, edit_manual, serving_folder


@pytest.mark.thorough
def test_a_recrawl_of_the_postgresql_manual_finds_exactly_what_was_edited(home, tmp_path):
    if not MANUAL.is_dir():
        pytest.skip("needs Debian's postgresql-doc-15")
    with serving_folder(shutil.copytree(MANUAL, tmp_path / "manual")) as server:
        first = home.json("start", server.url, "--no-sitemaps")
        expected = edit_manual(tmp_path / "manual")
        server.bodies.clear()
        second = home.json("start", server.url, "--no-sitemaps", "--since", first["id"])

    found = home.json_lines("diff", first["id"], second["id"], "--json")
    assert sorted(found, key=str) == sorted(
        ({"url": server.url + name, "change": expected[name]} for name in expected), key=str
    )
    assert sorted(server.bodies) == sorted(f"/{name}" for name in expected if expected[name] != "removed")
    assert "+A sentence that is new" in home.run("diff", second["id"], "--url", "/sql-select.html").stdout
    home.run("delete", first["id"], "--yes")
    pages = home.json_lines("export", second["id"])
    assert len(pages) == first["counts"]["completed"] + 1 and all(page["text"] for page in pages if page["title"])
