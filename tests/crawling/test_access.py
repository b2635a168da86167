import base64
import gzip
import subprocess

from tests.support.site import Reply, page, tree


async def test_credentials_and_cookies_appear_in_no_history_log_status_archive_or_export(home, site):
    site.serve({"/": Reply("<a href=/a></a><a href=/gone>", headers={"Set-Cookie": "given=hunter4"}), "/a": page()})
    secrets = ["--header", "X-Key: hunter1", "--cookie", "id=hunter2", "--auth", "me:hunter3"]
    crawl_id = f"secret-{site.port}"
    shown = [home.run("start", site.url(), "--id", crawl_id, *secrets).stderr]
    assert [r.headers["Cookie"] for r in site.requests if r.path == "/a"] == ["id=hunter2; given=hunter4"]
    await home.assert_only_archives_are_left(crawl_id)

    for command in (["status", "--json"], ["export", "--all"], ["failed"]):
        shown.append(home.run(command[0], crawl_id, *command[1:]).stdout)
    archives = list((home.path / "segments" / crawl_id).glob("*/*"))
    stored = [gzip.decompress(file.read_bytes()) for file in archives]
    stored += [file.read_bytes() for file in (*home.path.glob("temporal.db*"), *home.path.glob("logs/*"))]
    everything = "".join(shown).encode() + b"".join(stored)
    assert archives and b'"sequence"' in everything
    assert b"hunter" not in everything and base64.b64encode(b"me:hunter3") not in everything
    assert (home.path / "crawls.db").stat().st_mode & 0o077 == 0


def test_seeds_come_from_stdin_and_settings_from_a_file_that_flags_override(home, site, other_site, tmp_path):
    for served in (site, other_site):
        served.serve(tree(9))
    (tmp_path / "crawl.toml").write_text(
        f"seeds = ['{site.url()}']\nmax-depth = 0\nuser-agent = 'A'\noutput = 'out.csv'"
    )
    start = home.spawn(
        "start", "--config", tmp_path / "crawl.toml", "--seeds-file", "-", "--user-agent", "B", stdin=subprocess.PIPE
    )
    _, messages = start.communicate(f"url\n127.0.0.1:{other_site.port}\nnot a url\n")

    assert (start.returncode, messages.splitlines()[0][:27]) == (0, "In standard input, line 3: ")
    assert [served.paths for served in (site, other_site)] == [["/robots.txt", "/"]] * 2
    assert (site.requests[0].headers["User-Agent"], (tmp_path / "out.csv").exists()) == ("B", True)
