"""Workers of one's own, each in a process and a home of its own, as on separate machines."""

import json
import uuid

import psutil

from tests.support.home import Home
from tests.support.waiting import eventually


class Fleet(Home):
    def __init__(self, path, temporal, database, segments, **environment):
        super().__init__(
            path / "client",
            TEMPORAL_ADDRESS=temporal.address,
            DURACRAWL_TASK_QUEUE=f"queue-{uuid.uuid4().hex[:8]}",
            DURACRAWL_DATABASE_URL=database,
            DURACRAWL_SEGMENTS_URL=str(segments),
            **environment,
        )
        self._folder, self.workers = path, []

    def launch(self, *arguments, roles=(), env=None):
        """Only a worker with the store role is told of the database."""
        number = len(self.workers)
        own = {"DURACRAWL_HOME": str(self._folder / f"worker-{number}"), **(env or {})}
        if roles and "store" not in roles:
            own |= {"DURACRAWL_DATABASE_URL": "", "DURACRAWL_FRONTIER_URL": ""}
        log = self._folder / f"worker-{number}.log"
        with log.open("w") as output:
            flags = [f"--role={role}" for role in roles]
            worker = self.spawn("worker", *flags, *arguments, env=own, stdout=output, stderr=output)
        worker.log = lambda: [json.loads(line) for line in log.read_text().split("\n")[:-1]]
        worker.said = lambda words: [line for line in worker.log() if words in line["message"]]
        self.workers.append(worker)
        return worker

    async def worker(self, *arguments, **options):
        worker = self.launch(*arguments, **options)
        await eventually(lambda: worker.poll() is not None or worker.said("is ready"))
        assert worker.poll() is None, worker.log()
        return worker

    def close(self):
        children = [child for w in self.workers if w.poll() is None for child in psutil.Process(w.pid).children()]
        super().close()
        psutil.wait_procs(children, 5)  # Parsers end when their worker has.
