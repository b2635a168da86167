import pytest

from duracrawl import CrawlSettings, InvalidInput
from duracrawl.frontier.retry import retry_delay
from duracrawl.hosts.politeness import Pace, pace_for
from duracrawl.model.durations import format_duration
from duracrawl.store.batch_files import Failure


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
