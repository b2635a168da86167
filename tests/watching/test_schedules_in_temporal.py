"""What people do on Temporal's Schedules page, mixed with commands."""

import contextlib
import dataclasses
from datetime import UTC, datetime, timedelta

import pytest
from temporalio import client as sdk
from temporalio.api.enums.v1 import EventType
from temporalio.service import RPCError

from duracrawl import Access, CrawlSettings
from tests.support.histories import replay_all
from tests.support.home import Home
from tests.support.site import Reply, tree
from tests.support.waiting import eventually

Status = sdk.WorkflowExecutionStatus


async def handle_of(home, name):
    return (await home.temporal()).get_schedule_handle(f"schedule/{name}")


async def edit(home, name, **spec):
    def update(found):
        return sdk.ScheduleUpdate(dataclasses.replace(found.description.schedule, spec=sdk.ScheduleSpec(**spec)))

    await (await handle_of(home, name)).update(update)


async def is_paused_there(home, name):
    return (await (await handle_of(home, name)).describe()).schedule.state.paused


async def trigger(home, name):
    """Returns the workflow of the run."""
    handle, temporal = await handle_of(home, name), await home.temporal()
    earlier = (await handle.describe()).info.recent_actions
    # A run's id has the time to the second.
    await eventually(lambda: not earlier or datetime.now(UTC) > earlier[-1].started_at + timedelta(seconds=1))
    await handle.trigger()

    async def new_actions():
        return [each for each in (await handle.describe()).info.recent_actions if each not in earlier]

    return temporal.get_workflow_handle((await eventually(new_actions))[0].action.workflow_id)


async def end_of(run):
    async def closed():
        return (status := (await run.describe()).status) != Status.RUNNING and status

    return await eventually(closed)


async def crawl_of(home, name):
    query = "SELECT id FROM crawls WHERE schedule = ? AND state IN ('running', 'pending')"
    return (await eventually(lambda: home.query(query, name)))[0][0]


def every(**length):
    return [sdk.ScheduleIntervalSpec(timedelta(**length))]


async def test_the_last_word_on_pause_and_timing_counts_whoever_said_it(home, site):
    site.serve(tree(1))
    name, schedules = f"mixed-{site.port}", home.client.schedules
    assert (await schedules.add(name, site.url(), cron="@yearly")).cron == "@yearly"
    handle = await handle_of(home, name)

    await handle.pause(note="Not this week")
    replaced = await schedules.add(name, site.url(), every="1d", replace=True)
    assert (replaced.state, replaced.note) == ("paused", "Paused in Temporal: Not this week.")
    assert (await schedules.update(name, every="2d")).state == "paused" and await is_paused_there(home, name)
    assert ((await schedules.resume(name)).note, await is_paused_there(home, name)) == ("", False)

    for cron in ("15 4 * * MON-FRI", "*/20 1-5/2 1,15 6 *"):
        await edit(home, name, cron_expressions=[cron], time_zone_name="Asia/Tokyo", jitter=timedelta(seconds=9))
        assert (await schedules.status(name)).when == f"{cron} in Asia/Tokyo"
    await schedules.update(name, cron=cron, max_pages=5)
    assert (await handle.describe()).schedule.spec.jitter == timedelta(seconds=9)
    await edit(home, name, cron_expressions=["0 2 1 1 *"], time_zone_name="Asia/Kolkata")
    assert (await schedules.update(name, time_zone="Europe/Paris")).when == "0 2 1 1 * in Europe/Paris"
    await edit(home, name, intervals=every(hours=7))
    assert "every 7h" in home.run("schedule", "list").stdout

    await schedules.pause(name)
    assert await is_paused_there(home, name)
    await edit(home, name, intervals=every(seconds=2))
    await handle.unpause()
    await eventually(lambda: site.page_hits)  # With no command in between.
    assert (await schedules.status(name)).state == "active"
    await schedules.remove(name)


@pytest.mark.thorough
async def test_changes_in_temporal_outlast_a_stop_and_the_loss_of_its_file(own_home, site):
    site.serve(tree(1))
    home, schedules = own_home, own_home.client.schedules
    home.run("up")
    for name in ("deleted", "edited", "odd", "paused", "paused-later"):
        await schedules.add(name, site.url(), every="300d")
    await (await handle_of(home, "deleted")).delete()
    await (await handle_of(home, "paused")).pause(note="Unpaid")
    await edit(home, "odd", cron_expressions=["0 3 29 2 *", "0 4 29 2 *"])
    await edit(home, "paused-later", intervals=every(seconds=1))
    await eventually(lambda: site.page_hits)
    await eventually(lambda: home.query("SELECT every FROM schedules WHERE name = 'odd'") == [(None,)])
    await eventually(lambda: home.query("SELECT every FROM schedules WHERE name = 'paused-later'") == [(1,)])
    await edit(home, "edited", intervals=every(days=400))  # Just after the worker's copy, so this is left to the stop.
    await is_paused_there(home, "edited")  # Temporal has worked it in.
    home.run("down")
    await schedules.pause("paused-later")
    crawls, stopped_at = home.query("SELECT id FROM crawls"), datetime.now(UTC)

    async def shown():
        return [(each.state, each.when, each.note) for each in await home.client.schedules.list()]

    def expected(running):
        return [
            ("paused", "every 300d", "Deleted in Temporal."),
            (running, "every 400d", ""),
            (running, "as set in Temporal", ""),
            ("paused", "every 300d", "Paused in Temporal: Unpaid."),
            ("paused", "every 1s", ""),
        ]

    async def are_active():
        return await shown() == expected("active")

    assert await shown() == expected("interrupted"), home.files.log.read_text()
    await eventually(lambda: datetime.now(UTC) > stopped_at + timedelta(seconds=2))  # So a run is missed.
    for loses_its_file in (False, True):
        if loses_its_file:
            home.run("down")
            home.files.temporal_database.unlink()
        home.run("up")
        await eventually(are_active)
        await eventually(lambda: len(home.query("SELECT DISTINCT kept_in FROM schedules WHERE name != 'deleted'")) == 1)
        assert await is_paused_there(home, "paused-later") and await is_paused_there(home, "paused")
        assert len((await (await handle_of(home, "odd")).describe()).schedule.spec.calendars) == 2
        with pytest.raises(RPCError):
            await is_paused_there(home, "deleted")
        assert home.query("SELECT id FROM crawls") == crawls

    assert "deleted: Deleted in Temporal." in home.run("schedule", "list").stderr
    assert (await home.client.schedules.resume("deleted")).next_run_at


async def test_a_backup_has_its_schedules_as_they_were_with_their_secrets(own_home, site, tmp_path):
    site.serve(tree(1))
    own_home.run("up")
    await own_home.client.schedules.add("s", site.url(), every="300d", access=Access(header=["X-Key: open"]))
    await edit(own_home, "s", intervals=every(days=400))
    due = (await own_home.client.schedules.status("s")).next_run_at
    own_home.run("backup", tmp_path / "backup")
    await own_home.client.schedules.remove("s")

    with contextlib.closing(Home(tmp_path / "backup")) as restored:
        restored.run("up")
        await eventually(lambda: restored.json("schedule", "list")[0]["state"] == "active")
        assert (await restored.client.schedules.status("s")).next_run_at == due
        assert await end_of(await trigger(restored, "s")) == Status.COMPLETED
    assert site.requests[-1].headers["X-Key"] == "open"


@pytest.mark.thorough
async def test_a_run_lasts_as_long_as_its_crawl_and_ends_as_that_does(own_home, site):
    home, schedules = own_home, own_home.client.schedules
    home.run("up")
    site.serve(tree(3))
    released = site.hold_after(0)
    await schedules.add("s", site.url(), CrawlSettings(max_attempts=1), every="300d")
    await schedules.pause("s")  # A trigger goes ahead all the same.
    temporal = await home.temporal()

    run = await trigger(home, "s")
    crawl_id = await crawl_of(home, "s")
    await eventually(lambda: site.requests)
    assert [each.workflow_id for each in (await run.describe()).raw_description.pending_children] == [
        f"crawl/{crawl_id}"
    ]
    await (await handle_of(home, "s")).trigger()
    assert [(await schedules.status("s")).skipped for _ in range(2)] == [1, 1]
    await run.signal("wake", args=[{"not": "expected"}, 2])
    await run.cancel()
    assert (await end_of(run), (await home.client.status(crawl_id)).state) == (Status.CANCELED, "cancelled")

    for stop in (home.client.cancel, home.client.delete):
        run = await trigger(home, "s")
        await stop(await crawl_of(home, "s"))
        assert await end_of(run) == Status.CANCELED

    # It waits also for a crawl that a command started, and one whose workflow is not the first.
    crawl_id = await schedules.run("s")
    run = await trigger(home, "s")
    await eventually(lambda: home.query("SELECT skipped FROM schedules") == [(2,)])
    await temporal.get_workflow_handle(f"crawl/{crawl_id}").terminate()
    released.set()
    await home.client.resume(crawl_id)
    assert await run.result() == f"crawl/{crawl_id} completed."

    async def events_of_a_run_left_to_itself():
        """The worker's periodic look at schedules may wake a run a moment before its child closes."""
        run = await trigger(home, "s")
        assert await end_of(run) == Status.COMPLETED
        events = [event.event_type for event in (await run.fetch_history()).events]
        return EventType.EVENT_TYPE_WORKFLOW_EXECUTION_SIGNALED not in events and events

    events = await eventually(events_of_a_run_left_to_itself)
    assert EventType.EVENT_TYPE_CHILD_WORKFLOW_EXECUTION_COMPLETED in events and len(events) < 40

    site.serve({"/": Reply(status=404)})
    with pytest.raises(sdk.WorkflowFailureError) as failure:
        await (await trigger(home, "s")).result()
    assert f"crawl/{(await schedules.status('s')).last_run} failed: " in str(failure.value.cause)
    await replay_all(temporal, {"ScheduledRunWorkflow"})


@pytest.mark.parametrize(
    ("arguments", "words"),
    [([], "name a schedule"), (["s", 2], "name a schedule"), ([{"name": "unknown"}], "no schedule 'unknown'")],
)
async def test_a_run_without_a_schedule_fails_with_the_reason(home, site, arguments, words):
    await home.client.up()
    with pytest.raises(sdk.WorkflowFailureError) as failure:
        await (await home.temporal()).execute_workflow(
            "ScheduledRunWorkflow", args=arguments, id=f"run/{site.port}", task_queue=home.config.task_queue
        )
    assert words in str(failure.value.cause)


@pytest.mark.thorough
async def test_schedules_that_the_first_release_left_with_two_truths_get_one(own_home, site):
    home = own_home
    home.run("up")
    for name in ("edited", "paused-here", "paused-there"):
        await home.client.schedules.add(name, site.url(), cron="0 3 29 2 MON-FRI")
    await edit(home, "edited", intervals=every(days=400))
    await (await handle_of(home, "paused-there")).pause()
    home.run("down")
    home.query("UPDATE schedules SET every = NULL, cron = '0 3 29 2 MON-FRI', is_paused = (name = 'paused-here')")
    for column in ("kept_in", "note", "is_deleted_there", "pause_is_due", "spec", "skipped_there", "paused_at"):
        home.query(f"ALTER TABLE schedules DROP COLUMN {column}")
    home.query("UPDATE alembic_version SET version_num = '0011'")

    home.run("up")

    assert [(each["state"], each["when"]) for each in home.json("schedule", "list")] == [
        ("active", "every 400d"),
        *[("paused", "0 3 29 2 MON-FRI in UTC")] * 2,
    ]
    assert await is_paused_there(home, "paused-here")
