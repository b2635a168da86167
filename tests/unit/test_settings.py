import json
import shutil
import subprocess
import sys

import pytest

from duracrawl import CrawlSettings, InvalidInput
from duracrawl.api.bodies import NewCrawl
from duracrawl.cli.options import added_to
from duracrawl.cli.start_request import StartRequest
from duracrawl.frontier.retry import retry_delay
from duracrawl.hosts.pace import Pace, pace_for
from duracrawl.model.durations import format_duration
from duracrawl.plugins.hooks import hooks_in_settings
from duracrawl.runtime.embedded.state import worker_settings
from duracrawl.store.batch_files import Failure
from tests.support.home import ROOT


def test_settings_take_values_as_the_command_line_writes_them():
    settings = CrawlSettings().changed(
        {"max-time": "1h30m", "retry_delays": "250ms, 5s,1m", "retry_status": ["403,404"]}
    )
    assert (settings.max_time, settings.retry_delays, settings.retry_status) == (5400, (0.25, 5, 60), (403, 404))
    assert settings.attempts_allowed == 4


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("max_pages", value) for value in (0, -1, 1.5, "ten", True)],
        *[("delay", value) for value in (-1, "nan", "inf", "5 parsecs", "")],
        *[("exclude", value) for value in ("(", [3])],
        *[("priority", value) for value in ("docs", "docs=high", "(=1")],
        ("timeout", 0),
        ("scope", "world"),
        ("concurrency", 10_000),
        ("retry_delays", ""),
        ("retry_status", "999"),
    ],
)
def test_a_bad_value_is_refused_under_the_name_of_its_flag(name, value):
    with pytest.raises(InvalidInput, match="--" + name.replace("_", "-")):
        CrawlSettings(**{name: value})


def test_an_unknown_setting_is_refused():
    with pytest.raises(InvalidInput, match="no setting 'max_page'"):
        CrawlSettings().changed({"max_page": 1})


NEW_SETTING = """
    max_links: int = flag(7, "N", "Links to take from a page.", _whole_number(1, 9), affects="admission")

    def __post_init__"""

USE_OF_NEW_SETTING = """
import dataclasses, json
from typer.testing import CliRunner
from duracrawl.api.bodies import NewCrawl
from duracrawl.cli import crawling
from duracrawl.cli.main import app
from duracrawl.model.settings import ADMISSION_SETTINGS

class Client:
    def start(self, seeds, settings, **details):
        raise ValueError(dataclasses.asdict(settings)["max_links"])

crawling.open_quick_client = Client
run = lambda line: CliRunner().invoke(app, line)
print(json.dumps({
    "flag": str(run("start a.test --max-links 3").exception),
    "config": str(run("start a.test --config crawl.toml").exception),
    "bounds": str(run("start a.test --max-links 10").exception),
    "help": ["Links to take" in run(f"{it} --help").output for it in ("start", "schedule add", "update", "reparse")],
    "field": NewCrawl(seeds=["a.test"], max_links=5).settings().max_links,
    "description": NewCrawl.model_json_schema()["properties"]["max_links"]["description"],
    "readmits": "max_links" in ADMISSION_SETTINGS,
}))
"""


def test_one_declaration_makes_a_flag_a_config_key_and_an_api_field(tmp_path):
    source = shutil.copytree(ROOT / "duracrawl", tmp_path / "duracrawl") / "model" / "settings.py"
    source.write_text(source.read_text().replace("\n    def __post_init__", NEW_SETTING))
    (tmp_path / "crawl.toml").write_text("max-links = 4")
    assert json.loads(subprocess.check_output([sys.executable, "-c", USE_OF_NEW_SETTING], cwd=tmp_path)) == {
        "flag": "3",
        "config": "4",
        "bounds": "--max-links takes a whole number from 1 to 9, not '10'.",
        "help": [True, True, True, False],
        "field": 5,
        "description": "Links to take from a page.",
        "readmits": True,
    }


def test_the_flags_are_known_without_a_heavy_import():
    code = "import sys, duracrawl.cli.main; print(*sys.modules)"
    heavy = {"ada_url", "chardet", "httpx", "lxml", "pydantic", "selectolax", "sqlalchemy", "temporalio"}
    assert heavy & set(subprocess.check_output([sys.executable, "-c", code], text=True).split()) == set()


@pytest.mark.parametrize("name", ["sitemaps", "keep_raw"])
def test_a_switch_that_is_on_by_default_is_turned_off_under_either_name(tmp_path, name):
    for key, value in ((name, False), (f"no_{name}", True)):
        (tmp_path / "crawl.toml").write_text(f"{key} = {json.dumps(value)}")
        from_file = StartRequest({"config": tmp_path / "crawl.toml", f"no_{name}": None}).settings
        assert getattr(from_file, name) is getattr(NewCrawl(seeds=[], **{key: value}).settings(), name) is False

    (tmp_path / "crawl.toml").write_text(f"{name} = true")
    assert not getattr(StartRequest({"config": tmp_path / "crawl.toml", f"no_{name}": True}).settings, name)


@pytest.mark.parametrize(
    ("seconds", "text"), [(0.25, "0.25s"), (59.7, "1m"), (61, "1m 1s"), (3605, "1h"), (90000, "1d 1h")]
)
def test_durations_are_shown_in_two_units_at_most(seconds, text):
    assert format_duration(seconds) == text


def test_the_default_pace_is_gentle_except_on_loopback():
    assert pace_for("site.test", CrawlSettings()) == Pace(1, 2)
    assert pace_for("127.0.0.1:8000", CrawlSettings()) == Pace(0, 8)
    assert pace_for("site.test", CrawlSettings(delay=0), least_delay=3) == Pace(3, 2)


def test_retry_delays_have_jitter_and_the_last_one_repeats():
    busy, settings = (
        Failure(cause="HTTP 503", reason="", transient=True),
        CrawlSettings(retry_delays=(1, 10), max_attempts=5),
    )
    delays = [retry_delay(busy, 503, 4, settings) for _ in range(50)]
    assert all(10 <= delay <= 12 for delay in delays)
    assert len(set(delays)) > 1
    assert retry_delay(busy, 503, 5, settings) is None


def test_an_update_adds_each_value_once_and_new_priorities_first():
    old = CrawlSettings(exclude=["a", "b"], retry_status=[403], priority=["/x=1"], field=["n=h1", "p=b"])
    given = {"exclude": ["b", "c"], "retry_status": ["403,404"], "priority": ["/y=2", "/x=1"], "field": ["n=h2"]}
    new = old.changed(added_to(old, given, given))
    assert (new.exclude, new.retry_status) == (("a", "b", "c"), (403, 404))
    assert (new.priority, new.field) == (("/y=2", "/x=1"), ("n=h2", "p=b"))


def test_hooks_reach_the_stack_from_a_folder_with_a_comma(tmp_path, monkeypatch):
    (folder := tmp_path.resolve() / "a,b").mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setenv("DURACRAWL_HOOKS", "shop=shop.py, other.py:log_in,m=my.module")
    wanted = {"shop": f"{folder}/shop.py", "log_in": f"{folder}/other.py:log_in", "m": "my.module"}
    assert hooks_in_settings() == wanted
    monkeypatch.setenv("DURACRAWL_HOOKS", worker_settings()["DURACRAWL_HOOKS"])
    assert hooks_in_settings() == wanted
