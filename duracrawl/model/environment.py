"""Where this installation keeps its state and finds its services, from environment variables."""

import os
import socket
from dataclasses import dataclass, field
from pathlib import Path

import platformdirs

from duracrawl.model.durations import parse_duration
from duracrawl.model.errors import StorageError
from duracrawl.model.messages import HISTORY_EVENTS
from duracrawl.model.values import parse_whole_number


@dataclass(frozen=True, kw_only=True)
class Config:
    home: Path
    temporal_address: str | None = None  # None means the embedded stack.
    ui_url: str | None = None  # Of a Web UI other than the embedded one.
    task_queue: str = "duracrawl"
    # None means SQLite, the database's own queue, and a folder in the home. Each may hold a password.
    database_url: str | None = field(default=None, repr=False)
    frontier_url: str | None = field(default=None, repr=False)
    segments_url: str | None = field(default=None, repr=False)
    idle_seconds: float = 300
    parse_seconds: float = 30
    history_limit: int = HISTORY_EVENTS

    @classmethod
    def from_environment(cls, home: str | os.PathLike[str] | None = None) -> "Config":
        chosen = home or os.environ.get("DURACRAWL_HOME") or platformdirs.user_data_dir("duracrawl")
        return cls(
            home=Path(chosen).expanduser().resolve(),
            temporal_address=_text("TEMPORAL_ADDRESS"),
            ui_url=_text("DURACRAWL_UI_URL"),
            database_url=_text("DURACRAWL_DATABASE_URL"),
            frontier_url=_text("DURACRAWL_FRONTIER_URL"),
            segments_url=_text("DURACRAWL_SEGMENTS_URL"),
            task_queue=os.environ.get("DURACRAWL_TASK_QUEUE") or cls.task_queue,
            idle_seconds=_duration("DURACRAWL_IDLE_TIME", cls.idle_seconds),
            parse_seconds=_duration("DURACRAWL_PARSE_TIME", cls.parse_seconds),
            history_limit=parse_whole_number(
                os.environ.get("DURACRAWL_HISTORY_EVENTS") or cls.history_limit, "DURACRAWL_HISTORY_EVENTS", 50, 4000
            ),
        )

    @property
    def default_max_sites(self) -> int:
        return 200 if self.temporal_address else 50

    @property
    def runner(self) -> str:
        """Whose Temporal this is."""
        return "a fleet" if self.temporal_address else f"the embedded stack of {self.home} on {socket.gethostname()}"

    @property
    def has_outside_storage(self) -> bool:
        return bool(self.database_url or self.segments_url)

    @property
    def database_path(self) -> Path:
        return self.home / "crawls.db"

    @property
    def segments_path(self) -> Path:
        return self.home / "segments"

    def make_home(self) -> None:
        try:
            # Private, because the database and the manifests hold credentials.
            self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise self.unusable_home(error) from error
        if not os.access(self.home, os.W_OK | os.X_OK):
            raise self.unusable_home(PermissionError(0, "Permission denied"))

    def unusable_home(self, error: OSError) -> StorageError:
        cause = "It is a file" if isinstance(error, FileExistsError) else error.strerror
        return StorageError(f"Cannot write to {self.home} ({cause}); set DURACRAWL_HOME to a folder you can write to.")


def _text(variable: str) -> str | None:
    return os.environ.get(variable, "").strip() or None


def _duration(variable: str, default: float) -> float:
    return parse_duration(os.environ.get(variable) or default, variable)
