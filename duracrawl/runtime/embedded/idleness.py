"""Whether the embedded stack has work. The supervisor finds out without ever loading the database's libraries."""

import asyncio
import contextlib
import sys

from duracrawl.model.environment import Config
from duracrawl.model.errors import DuracrawlError
from duracrawl.runtime.embedded import line

_ANSWER_SECONDS = 5
_NO_WORK = 3  # Any other end, such as a crash, keeps the stack running.


async def is_needed(config: Config) -> bool:
    with contextlib.suppress(line.NoAnswer):
        return bool(await line.ask(config, "has_work", _ANSWER_SECONDS))
    with contextlib.suppress(OSError):
        process = await asyncio.create_subprocess_exec(sys.executable, "-P", "-m", __name__, str(config.home))
        try:
            return await process.wait() != _NO_WORK
        except asyncio.CancelledError:
            with contextlib.suppress(ProcessLookupError):
                process.kill()
            raise
    return True


def main() -> None:
    from duracrawl.store.opening import open_database
    from duracrawl.store.unfinished_work import has_work

    config = Config.from_environment(home=sys.argv[1])
    with contextlib.suppress(DuracrawlError), contextlib.closing(open_database(config)) as database:
        sys.exit(0 if has_work(database) else _NO_WORK)


if __name__ == "__main__":
    main()
