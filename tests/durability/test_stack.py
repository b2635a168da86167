import dataclasses
import logging
import os
import socket
import subprocess
import sys

import pytest

from duracrawl.model.errors import ServiceUnavailable
from duracrawl.runtime.embedded import supervisor
from duracrawl.runtime.embedded.temporal_binary import obtain_temporal
from duracrawl.runtime.embedded.temporal_server import choose_ports
from tests.support.home import ROOT, Home
from tests.support.ports import unused_port
from tests.support.site import Reply, tree
from tests.support.waiting import eventually


def test_two_commands_started_at_once_share_one_stack(own_home, site, other_site):
    site.serve(tree(3))
    other_site.serve(tree(3))
    commands = [own_home.spawn("start", served.url()) for served in (site, other_site)]
    assert [command.wait(120) for command in commands] == [0, 0]
    assert sum("start-dev" in process.cmdline() for process in own_home.processes()) == 1
    assert own_home.files.log.read_text().count("The worker is ready") == 1


def test_reading_needs_no_stack_and_down_leaves_no_process(own_home, site):
    site.serve(tree(3))
    own_home.run("start", site.url(), "--id", "c")
    own_home.run("down")
    assert own_home.json("status")["counts"]["completed"] == 3
    assert [crawl["id"] for crawl in own_home.json("list")] == ["c"]
    assert len(own_home.json_lines("export")) == 3
    assert own_home.json("resume")["state"] == "completed"
    assert own_home.processes() == []
    assert "was not running" in own_home.run("down").stderr


async def test_the_stack_stops_when_idle_but_not_while_a_crawl_waits(own_home, site):
    own_home.environment["DURACRAWL_IDLE_TIME"] = "5"
    site.serve(tree(2) | {"/1": Reply(status=503)})
    own_home.run("up")  # Or it could be idle for that long before the command has made its crawl.
    own_home.run("start", site.url(), "--retry-delays", "12", "--detach")
    own_home.files.stay.unlink()
    await eventually(lambda: not own_home.processes())
    assert (own_home.json("status")["state"], site.page_hits["/1"]) == ("completed", 2)


def test_a_second_home_takes_other_ports_and_a_server_of_its_own(home, own_home):
    ui_url = own_home.run("ui").stdout.strip()
    assert ui_url.startswith(own_home.stack.ui_url)
    assert own_home.stack.address != home.stack.address
    assert own_home.files.stay.exists()


def test_a_taken_port_is_passed_over():
    with socket.create_server(("127.0.0.1", 0)) as stranger:
        taken, free = stranger.getsockname()[1], unused_port()
        ports = choose_ports((taken, free))
    assert (ports[0] != taken, ports[1]) == (True, free)


def test_a_stack_of_another_version_is_replaced(own_home):
    own_home.run("up")
    old = own_home.stack
    own_home.files.write_state(dataclasses.replace(old, version="0.0.1"))
    assert "another version" in own_home.run("up").stderr
    assert {old.pid, old.temporal_pid, old.worker_pid}.isdisjoint(process.pid for process in own_home.processes())
    assert own_home.stack.ready


def test_a_failed_download_says_how_to_supply_the_binary(own_home, tmp_path):
    dead_proxy = f"http://127.0.0.1:{unused_port()}"
    environment = {"XDG_CACHE_HOME": str(tmp_path), "HOME": str(tmp_path), "DURACRAWL_TEMPORAL_BINARY": ""}
    environment |= {"HTTPS_PROXY": dead_proxy, "https_proxy": dead_proxy, "NO_PROXY": "", "no_proxy": ""}
    announcement, failure = own_home.run("up", env=environment, expect=1).stderr.splitlines()
    assert announcement.startswith("Downloading the Temporal CLI 1.7.0 from conda-forge")
    assert "set DURACRAWL_TEMPORAL_BINARY" in failure


def test_the_binary_can_be_supplied(own_home, tmp_path):
    own_home.run(
        "up", env={"XDG_CACHE_HOME": str(tmp_path / "cache"), "DURACRAWL_TEMPORAL_BINARY": str(obtain_temporal(print))}
    )
    assert not (tmp_path / "cache").exists()


@pytest.mark.parametrize(("binary", "words"), [("/no/temporal", "not a program"), ("false", "Temporal did not start")])
def test_a_binary_that_does_not_work_is_reported(own_home, binary, words):
    assert words in own_home.run("up", env={"DURACRAWL_TEMPORAL_BINARY": binary}, expect=1).stderr
    assert own_home.processes() == []


def test_an_outside_server_that_is_out_of_reach_is_reported(own_home):
    address = f"127.0.0.1:{unused_port()}"
    result = own_home.run("start", "127.0.0.1:1", env={"TEMPORAL_ADDRESS": address}, expect=1)
    assert f"Cannot reach Temporal at {address}" in result.stderr


_RATTLER_THAT_CRASHES_AT_EXIT = """
import atexit, os, unittest.mock
atexit.register(os.abort)
Gateway = VirtualPackage = unittest.mock.Mock()
async def solve(*_, **__):
    assert not os.environ["PROBLEM"], os.environ["PROBLEM"]
async def install(_, prefix, **__):
    (prefix / "bin").mkdir(parents=True)
    (prefix / "bin" / "temporal").touch()
"""


def test_a_crash_of_the_downloader_at_its_exit_hides_neither_its_error_nor_its_download(tmp_path, monkeypatch):
    (tmp_path / "rattler.py").write_text(_RATTLER_THAT_CRASHES_AT_EXIT)
    monkeypatch.setattr("platformdirs.user_cache_dir", lambda _: tmp_path / "cache")
    monkeypatch.delenv("DURACRAWL_TEMPORAL_BINARY", raising=False)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv("PROBLEM", "no route")
    with pytest.raises(ServiceUnavailable, match=r"\(no route\); try again"):
        obtain_temporal(print)
    monkeypatch.setenv("PROBLEM", "")
    binary = obtain_temporal(print)
    assert binary.is_relative_to(tmp_path) and binary.exists()


async def test_the_log_is_bounded_however_much_a_child_prints(tmp_path, monkeypatch):
    monkeypatch.setattr(supervisor, "LOG_BYTES", 10_000)
    monkeypatch.setattr(logging.root, "handlers", [])
    monkeypatch.setattr(logging.root, "level", logging.root.level)
    supervisor.log_to(tmp_path / "stack.log")
    code = "print('x' * 200_000); [print('y' * 99) for _ in range(2000)]; print('end')"
    child = await supervisor.Child.start("noisy", [sys.executable, "-c", code], {})
    await eventually(lambda: child.last_line == "end" and not child.is_alive)
    assert 10_000 < sum(file.stat().st_size for file in tmp_path.iterdir()) <= 30_000


@pytest.mark.parametrize("source", ["wheel", pytest.param("git", marks=pytest.mark.thorough)])
def test_the_installed_package_crawls_beside_a_users_own_modules(tmp_path, site, source):
    def run(*command, **options):
        subprocess.run(command, check=True, **options)

    pip = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
    if source == "wheel":
        run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path / "dist", cwd=ROOT)
        [package] = (tmp_path / "dist").iterdir()
    else:
        git = ["git", "--git-dir", tmp_path / "repo/.git", "-c", "user.name=test", "-c", "user.email=test@site.test"]
        run("git", "init", "--quiet", tmp_path / "repo")
        run(*git, "--work-tree", ROOT, "add", ".", cwd=ROOT)
        run(*git, "--work-tree", ROOT, "commit", "--quiet", "--no-gpg-sign", "-m", "The working tree")
        package = f"git+file://{tmp_path / 'repo'}"
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    [site_packages] = (tmp_path / "venv").glob("lib/*/site-packages")
    run(*pip, "install", "--no-deps", "--no-build-isolation", "--target", site_packages, package)
    assert {path.name for path in site_packages.iterdir() if not path.name.endswith("-info")} == {"bin", "duracrawl"}
    # The dependencies are borrowed from this environment. Its own .pth files, and so the checkout, stay out.
    (site_packages / "dependencies.pth").write_text(os.path.dirname(os.path.dirname(pytest.__file__)))  # noqa: PTH120

    (project := tmp_path / "project").mkdir()
    for name in ("workflows", "activities", "worker"):
        (project / f"{name}.py").write_text("raise SystemExit('The wrong module was imported.')")
    site.serve(tree(3))
    installed = Home(tmp_path / "home", PYTHONPATH=str(project))
    installed.command = [tmp_path / "venv/bin/python", "-m", "duracrawl"]
    try:
        assert installed.json("start", site.url(), cwd=project)["counts"]["completed"] == 3
        assert any(str(site_packages / "duracrawl/_worker/worker.py") in p.cmdline() for p in installed.processes())
    finally:
        installed.close()
