"""Makes .venv and installs duracrawl into it at the pinned versions. Run by scripts/setup, on the system's Python."""

import fcntl
import importlib.util
import subprocess
import sys
import urllib.request
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
PYTHON = VENV / "bin" / "python"
# Extras. Each includes those before it. No flag says that a crawl will meet documents, so every run can read them.
# An agent's client would not wait for `crawl mcp` to install anything.
PURPOSES = {"run": "pdf,office,mcp", "fleet": "pdf,office,mcp,fleet", "all": "all", "dev": "dev"}
STANDALONE_PIP = "https://bootstrap.pypa.io/pip/pip.pyz"


def succeeds(*command: str | Path) -> bool:
    return subprocess.run(command, capture_output=True).returncode == 0


def find_pip() -> list[str | Path]:
    """Debian and Ubuntu leave ensurepip, and often pip too, out of their Python."""
    if succeeds(PYTHON, "-m", "pip", "--version") or succeeds(PYTHON, "-m", "ensurepip"):
        return [PYTHON, "-m", "pip"]
    if importlib.util.find_spec("pip") and succeeds(sys.executable, "-m", "pip", "--python", PYTHON, "--version"):
        return [sys.executable, "-m", "pip", "--python", PYTHON]
    print(f"This Python has no pip, so it is downloaded from {STANDALONE_PIP} into .venv.")
    try:
        with urllib.request.urlopen(STANDALONE_PIP, timeout=60) as response:
            (VENV / "pip.pyz").write_bytes(response.read())
    except OSError as error:
        sys.exit(f"Cannot download pip ({error}); install your system's python3-venv package and try again.")
    return [PYTHON, VENV / "pip.pyz"]


def main(purpose: str, stamp: str) -> None:
    with (ROOT / ".venv.lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            print(f"Waiting for another command, which is setting up {VENV}.", flush=True)
            fcntl.flock(lock, fcntl.LOCK_EX)
        stamp_file = VENV / f"{purpose}.stamp"
        if PYTHON.exists() and stamp_file.exists() and stamp_file.read_text() == stamp:
            return
        which = "more of duracrawl's" if PYTHON.exists() else "duracrawl's"
        print(f"Installing {which} dependencies into {VENV}. This happens once, in a minute or two.", flush=True)
        if not PYTHON.exists():
            venv.create(VENV, clear=True, symlinks=True)
        project = f"{ROOT}[{PURPOSES[purpose]}]"
        install = [*find_pip(), "install", "--quiet", "--disable-pip-version-check", "-c", "constraints.txt"]
        if subprocess.run([*install, "--editable", project], cwd=ROOT).returncode != 0:
            sys.exit("The dependencies could not be installed; pip's message is above.")
        for done in list(PURPOSES)[: list(PURPOSES).index(purpose) + 1]:
            (VENV / f"{done}.stamp").write_text(stamp)


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except OSError as error:
        sys.exit(f"Cannot set up {VENV}: {error.strerror}.")
    except KeyboardInterrupt:
        sys.exit(130)
