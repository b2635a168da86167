"""Starting the embedded stack for `crawl start`, in a process that takes the database's libraries away when it ends."""

import gc
import subprocess
import sys

from duracrawl.cli.console import ExitCode, as_a_program, run_command, say
from duracrawl.model.settings import CrawlSettings


def launch_stack(crawl_id: str | None) -> int:
    """Gives an exit code. The process has said whatever there is to say, and a terminal's Ctrl-C reaches it too."""
    command = [sys.executable, "-P", "-m", __name__, *([] if crawl_id is None else [crawl_id])]
    return subprocess.run(command, stdin=subprocess.DEVNULL, check=False).returncode


async def _launch(crawl_id: str | None = None) -> ExitCode:
    from duracrawl.client import Client

    client = Client(on_message=say)
    await client._runs.check(crawl_id, CrawlSettings())
    await client._services.start_stack()
    return ExitCode.DONE


if __name__ == "__main__":
    gc.set_threshold(20_000)
    with as_a_program():
        sys.exit(run_command(_launch(*sys.argv[1:])))
