from activities.attempt import attempting, log
from duracrawl.model.messages import BatchOutput
from duracrawl.parse.pool import ParserPool
from duracrawl.parse.step import parse_batch
from duracrawl.runtime.fleet import metrics
from duracrawl.store.segments import SegmentStore
from duracrawl.temporal import stubs

# After this many dead workers the batch is handed back to be split. Until then, the site is spared a second fetch.
CRASHES_TO_HAND_BACK = 3


class ParseActivities:
    def __init__(self, segments: SegmentStore, pool: ParserPool) -> None:
        self._segments, self._pool = segments, pool

    @stubs.implements(stubs.parse)
    async def parse(self, fetched: BatchOutput) -> BatchOutput:
        async with attempting() as attempt:
            if attempt.crashes >= CRASHES_TO_HAND_BACK:
                return BatchOutput(batch_id=fetched.batch_id, crashed=True)
            return await self.run(fetched, self._segments)

    async def run(self, fetched: BatchOutput, segments: SegmentStore) -> BatchOutput:
        output = await parse_batch(fetched, segments, self._pool)
        metrics.PAGES_PARSED.inc(fetched.to_parse)
        log("Parsed a batch", batch=fetched.batch_id, pages=fetched.to_parse)
        return output
