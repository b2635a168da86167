"""Obtaining the Temporal CLI, whose `server start-dev` is the embedded server."""

import asyncio
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import platformdirs

from duracrawl.model.errors import ServiceUnavailable
from duracrawl.model.wording import printable
from duracrawl.store.file_locks import file_lock

TEMPORAL_CLI_VERSION = "1.7.0"
BINARY_VARIABLE = "DURACRAWL_TEMPORAL_BINARY"
_DOWNLOAD_SECONDS = 1800


def obtain_temporal(say: Callable[[str], None]) -> Path:
    """From the setting, else from the cache, which is filled from conda-forge."""
    if setting := os.environ.get(BINARY_VARIABLE):
        if found := shutil.which(str(Path(setting).expanduser())):
            return Path(found).absolute()
        raise ServiceUnavailable(f"{BINARY_VARIABLE} is '{setting}', which is not a program that can be run.")
    cache = Path(platformdirs.user_cache_dir("duracrawl"))
    prefix = cache / f"temporal-{TEMPORAL_CLI_VERSION}"
    binary = prefix / "bin" / "temporal"
    if binary.exists():
        return binary
    try:
        cache.mkdir(parents=True, exist_ok=True)
        with file_lock(cache / "download.lock"):
            if not binary.exists():
                say(
                    f"Downloading the Temporal CLI {TEMPORAL_CLI_VERSION} from conda-forge into {prefix} "
                    "(about 50 MB, 600 MB unpacked). This happens once."
                )
                _download(prefix, cache / "download")
    except (OSError, subprocess.SubprocessError) as error:
        cause = str(getattr(error, "stderr", None) or error).strip().splitlines()[-1]
        raise ServiceUnavailable(
            f"Cannot download the Temporal CLI from conda-forge ({printable(cause, 200)}); try again, or install it "
            f"as https://docs.temporal.io/cli describes and set {BINARY_VARIABLE} to the path of `temporal`."
        ) from error
    return binary


def _download(prefix: Path, scratch: Path) -> None:
    """Only a whole download gets the final name. In a process of its own, so that it can be interrupted."""
    shutil.rmtree(scratch, ignore_errors=True)
    try:
        command = [sys.executable, "-P", "-m", __name__, str(scratch)]
        subprocess.run(command, check=True, capture_output=True, text=True, timeout=_DOWNLOAD_SECONDS)
        shutil.rmtree(prefix, ignore_errors=True)
        (scratch / "prefix").rename(prefix)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


async def _install(scratch: Path) -> None:
    import rattler

    records = await rattler.solve(
        ["conda-forge"],
        [f"temporalio-cli=={TEMPORAL_CLI_VERSION}"],
        gateway=rattler.Gateway(cache_dir=scratch / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, scratch / "prefix", cache_dir=scratch / "packages", show_progress=False)


if __name__ == "__main__":
    try:
        asyncio.run(_install(Path(sys.argv[1])))
    except Exception as problem:
        print(" ".join(str(problem).split()) or type(problem).__name__, file=sys.stderr, flush=True)
        os._exit(1)
    os._exit(0)  # rattler's threads can crash Python while it shuts down.
