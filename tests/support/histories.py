"""DURACRAWL_TEST_RECORD=tests/histories records the histories that tests replay."""

import gzip
import os
import re
from pathlib import Path

from temporalio.worker import Replayer

from worker import WORKFLOWS


async def replay_all(temporal, workflow_types, first_of_each=False):
    runs = sorted([run async for run in temporal.list_workflows()], key=lambda run: run.start_time)
    runs = [run for run in runs if run.workflow_type in workflow_types]
    assert {run.workflow_type for run in runs} == workflow_types
    if first_of_each:
        runs = {run.workflow_type: run for run in reversed(runs)}.values()
    for number, run in enumerate(runs):
        history = await temporal.get_workflow_handle(run.id, run_id=run.run_id).fetch_history()
        await Replayer(workflows=WORKFLOWS).replay_workflow(history)
        if folder := os.environ.get("DURACRAWL_TEST_RECORD"):
            # Without whatever names the machine that it was recorded on.
            events = re.sub(r'"stackTrace": ".*"', '"stackTrace": ""', history.to_json())
            events = re.sub(r'\d+@[^"]+', "worker", events)
            recording = gzip.compress(f"{run.id}\n{events}".encode(), mtime=0)
            Path(folder, f"{run.workflow_type}-{number:02}.json.gz").write_bytes(recording)
