"""The files through which commands and the supervisor know of each other."""

import dataclasses
import hashlib
import json
import os
import shutil
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from duracrawl.model.environment import Config
from duracrawl.model.version import __version__
from duracrawl.plugins.hooks import HOOKS_VARIABLE, hooks_in_settings
from duracrawl.render.find_browser import BROWSER_VARIABLE
from duracrawl.store.file_locks import file_lock

SUPERVISED_FLAG = "--supervised"
WORKER_READY = "The worker is ready."
MEMBER_VARIABLE = "DURACRAWL_STACK_OF"  # Marks every process of a stack with its home.

_PACKAGE = Path(__file__).parents[2]


@dataclass(frozen=True, kw_only=True)
class StackState:
    pid: int  # The supervisor's, and so the id of the stack's process group.
    version: str
    storage: str = ""
    key_id: str = ""  # Of its DURACRAWL_SECRET_KEY.
    settings: dict[str, str] = dataclasses.field(default_factory=dict)
    ready: bool = False
    address: str = ""
    ui_url: str = ""
    temporal_pid: int | None = None
    worker_pid: int | None = None
    error: str = ""


class StackFiles:
    def __init__(self, home: Path) -> None:
        self.state = home / "stack.json"  # Removed by a clean stop.
        self.alive_lock = home / "stack.lock"  # Held by the supervisor for as long as it lives.
        self.change_lock = home / "stack-change.lock"  # Held by whoever starts or stops the stack.
        self.use_lock = home / "stack-use.lock"  # Shared by the requests that a stop has to wait for.
        self.line = home / "stack.sock"  # Where the worker takes questions.
        self.fault = home / "stack.fault"
        self.stay = home / "stack.stay"  # Present if the stack is not to stop when idle.
        self.last_used = home / "stack.used"
        self.log = home / "logs" / "stack.log"
        self.crash_log = home / "logs" / "supervisor.err"
        self.temporal_database = home / "temporal.db"
        self.temporal_unsynced = home / "temporal.unsynced"  # Names the boot in which that was last written.

    def is_in_use(self) -> bool:
        with file_lock(self.use_lock, wait=False) as is_free:
            return not is_free

    def read_state(self) -> StackState | None:
        try:
            stored = json.loads(self.state.read_text())
            # Another version may have written fields that this one does not know.
            return StackState(**{f.name: stored[f.name] for f in dataclasses.fields(StackState) if f.name in stored})
        except (FileNotFoundError, NotADirectoryError, ValueError, TypeError):
            return None

    def write_state(self, state: StackState) -> None:
        draft = self.state.with_suffix(".draft")
        draft.write_text(json.dumps(dataclasses.asdict(state), indent=2))
        draft.replace(self.state)


def worker_script() -> Path:
    """In the wheel's private folder, or at the top of a checkout."""
    installed = _PACKAGE / "_worker" / "worker.py"
    return installed if installed.exists() else _PACKAGE.parent / "worker.py"


def storage_digest(config: Config) -> str:
    """Tells whether a stack and a command use the same database, queue and segments, without their passwords."""
    urls = (config.database_url, config.frontier_url, config.segments_url)
    return hashlib.sha256(repr(urls).encode()).hexdigest()[:6] if any(urls) else ""


def worker_settings() -> dict[str, str]:
    """Those that are set of the variables naming hooks and the browser, with paths that hold in any folder."""
    hooks = ",".join(f"{name}={target}" for name, target in hooks_in_settings().items())
    browser = shutil.which(Path(os.environ.get(BROWSER_VARIABLE) or "/").expanduser())
    settings = {HOOKS_VARIABLE: hooks, BROWSER_VARIABLE: browser and str(Path(browser).absolute())}
    return {name: value for name, value in settings.items() if value}


@cache
def code_version() -> str:
    """Includes a hash of the code, because `git pull` changes it without changing the version number."""
    top = worker_script().parent
    library = [
        f"{folder}/{name}"
        for folder, _, names in os.walk(_PACKAGE)
        if not folder.startswith(str(_PACKAGE / "_worker"))
        for name in names
        if name.endswith(".py")
    ]
    digest = hashlib.sha256()
    workers = [worker_script(), *sorted(top.glob("workflows/*.py")), *sorted(top.glob("activities/*.py"))]
    for path in [*sorted(library), *map(str, workers)]:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123 (every command does this, and pathlib is slow)
            digest.update(file.read())
    return f"{__version__}+{digest.hexdigest()[:12]}"
