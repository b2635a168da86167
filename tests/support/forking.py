"""Starts duracrawl's processes by forking one that has done the imports, which are most of a short process's work.

`subprocess.Popen` is the only way in. What it gives is a real child with its own id, environment, folder, streams and
exit code, so it can be signalled, frozen and killed. Any command that a fork could not do justice to is run afresh.
"""

import atexit
import contextlib
import ctypes
import gc
import inspect
import io
import os
import pickle
import pkgutil
import re
import runpy
import signal
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
_PROGRAMS = {
    ("-m", "duracrawl"),
    ("-m", "duracrawl.cli.launching"),
    ("-m", "duracrawl.runtime.embedded.idleness"),
    ("-m", "duracrawl.runtime.embedded.supervisor"),
    ("-m", "duracrawl.parse.parser_process"),
    ("-c", "import sys;exec(eval(sys.stdin.readline()))"),  # A test process of pytest-xdist.
    (str(ROOT / "worker.py"),),
    (str(ROOT / "tests/support/faulty_parser.py"),),
}
_FLAGS = {"-P", "-u", "-B", "-Wignore"}
_READ_AT_START = ("PYTHON", "LANG", "LC_", "LD_")  # Variables that have had their effect before any fork.
_FOR_THE_PATH = ("PYTHONPATH", "PYTHONSAFEPATH")
_ROOM = 50_000  # For a child's environment, which is written over the one that the system shows.
_SET_CHILD_SUBREAPER = 36

_real_start, _real_execve = subprocess.Popen._execute_child, os.execve
_start_signature = inspect.signature(_real_start)
_lock = threading.Lock()
_template = None  # A socket to the process that forks for this one.
_started_with = {}
_first_path = set(sys.path)


class _Launch(NamedTuple):
    command: list
    environment: dict
    folder: str
    is_new_session: bool


def install():
    """Once in a process. Those that are forked have it already."""
    global _template
    if _template or sys.platform != "linux" or os.environ.get("DURACRAWL_TEST_FORK") == "no":
        return
    _template, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    _started_with.update(_fixed_part(os.environ))
    code = f"from tests.support.forking import main; main({theirs.fileno()})"
    with theirs:
        install.process = subprocess.Popen(
            [sys.executable, "-Wignore:SOCKS support in urllib3", "-c", code, " " * 2000],
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1", "FORKING_ROOM": " " * _ROOM},
            cwd=ROOT,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            pass_fds=[theirs.fileno()],
        )
    subprocess.Popen._execute_child = _start


def _fixed_part(environment):
    names = [name for name in environment if name.startswith(_READ_AT_START) and name not in _FOR_THE_PATH]
    return {name: environment[name] for name in names}


def _path_in(environment):
    return [str(Path(folder).absolute()) for folder in environment.get("PYTHONPATH", "").split(os.pathsep) if folder]


def _hides_no_module(folders):
    names = [module.name for module in pkgutil.iter_modules(set(folders) - _first_path)]
    return not any(name in sys.modules or name == "sitecustomize" for name in names)


def _program_in(command):
    """Such as ("-m", "duracrawl"), and its arguments."""
    words = command[1:]
    while words and words[0] in _FLAGS:
        words = words[1:]
    length = 2 if words[:1] in (["-m"], ["-c"]) else 1
    return tuple(words[:length]), words[length:]


def _can_fork(command, environment):
    return (
        command[0] == sys.executable
        and _program_in(command)[0] in _PROGRAMS
        and _fixed_part(environment) == _started_with
        and _hides_no_module(_path_in(environment))
        and len(repr(environment)) < _ROOM
        and len(repr(command)) < 2000
    )


def _start(process, *arguments):
    given = _start_signature.bind(process, *arguments).arguments
    command = list(map(os.fsdecode, given["args"])) if isinstance(given["args"], list | tuple) else [""]
    environment = {name: os.fsdecode(value) for name, value in (given["env"] or os.environ).items()}
    is_plain = not any(given[name] for name in ("executable", "preexec_fn", "pass_fds", "shell", "uid", "gid"))
    if not (is_plain and given["umask"] == given["process_group"] == -1 and _can_fork(command, environment)):
        if command[1:3] == ["server", "start-dev"]:
            arguments = ([*_loader_of(command[0]), *command], *arguments[1:])
        return _real_start(process, *arguments)
    launch = _Launch(command, environment, str(Path(given["cwd"] or ".").absolute()), given["start_new_session"])
    streams = [
        own if given[name] == -1 else given[name] for own, name in enumerate(("p2cread", "c2pwrite", "errwrite"))
    ]
    with _lock, _adopting_orphans():
        socket.send_fds(_template, [pickle.dumps(launch)], streams)
        process.pid, process._child_created = int(_template.recv(20)), True
    process._close_pipe_fds(*(given[pipe + end] for pipe in ("p2c", "c2p", "err") for end in ("read", "write")))
    return None


def _loader_of(program):
    """Temporal's server takes a checksum of the 600 MB that it was started as, which is most of its start."""
    with contextlib.suppress(OSError), Path(program).open("rb") as file:
        if match := re.match(rb"(?s)\x7fELF.*?(/lib(64)?/ld-linux[\w.-]+)\0", file.read(4096)):
            return [match[1].decode()]
    return []


@contextlib.contextmanager
def _adopting_orphans():
    prctl = ctypes.CDLL(None).prctl
    prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    try:
        yield
    finally:
        prctl(_SET_CHILD_SUBREAPER, 0, 0, 0, 0)


def _execve(path, command, environment):
    if path == sys.executable and _can_fork(command, environment):
        _run(command, dict(environment))
    _real_execve(path, command, environment)


def main(descriptor):
    global _template
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    _started_with.update(_fixed_part(os.environ))
    from tests.support.preloading import preload

    preload()
    gc.collect()
    gc.freeze()
    subprocess.Popen._execute_child, os.execve = _start, _execve
    requests = socket.socket(fileno=descriptor)
    while True:
        launch, streams, ready = _fork_on_request(requests)
        if launch.is_new_session:
            os.setsid()
        # A process can adopt only its own descendants, so each gets a template of its own.
        _template, requests = socket.socketpair(type=socket.SOCK_SEQPACKET)
        if os.fork():
            break
        _template.close()
        _close(*streams, ready)
    requests.close()
    os.chdir(launch.folder)
    _take_streams(streams)
    _run(launch.command, launch.environment, ready)


def _fork_on_request(requests):
    """Returns only in a new process. Its parent has ended, so that it passes to whoever asked for it."""
    while True:
        message = b""
        with contextlib.suppress(ConnectionError):
            message, streams, _, _ = socket.recv_fds(requests, 2 * _ROOM, 3)
        if not message:
            os._exit(0)
        answer, ready = os.pipe()
        if not (parent := os.fork()):
            if os.fork():
                os._exit(0)
            requests.close()
            os.close(answer)
            return pickle.loads(message), streams, ready
        _close(*streams, ready)
        os.waitpid(parent, 0)
        try:
            requests.send(os.read(answer, 20) or b"The fork failed.")
        except OSError:
            os._exit(0)
        os.close(answer)


def _close(*descriptors):
    for descriptor in descriptors:
        os.close(descriptor)


def _take_streams(streams):
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        os.dup2(streams[number], number)
        stream = io.TextIOWrapper(
            open(number, "wb" if number else "rb", closefd=False),  # noqa: SIM115
            encoding=sys.__stdout__.encoding,
            errors=getattr(sys, name).errors,
            line_buffering=name == "stderr" or os.isatty(number),
        )
        setattr(sys, name, stream)
        setattr(sys, f"__{name}__", stream)
    _close(*streams)


def _show_as(command, environment):
    """A stack knows its processes by what /proc says of them, which is the memory that they were started with."""
    bounds = [int(field) for field in Path("/proc/self/stat").read_text().rpartition(")")[2].split()[45:49]]
    for words, start, end in ((command, *bounds[:2]), (map("=".join, environment.items()), *bounds[2:])):
        ctypes.memmove(start, os.fsencode("\0".join(words)).ljust(end - start, b"\0"), end - start)


def _run(command, environment, ready=None):
    """As the interpreter would, to the end of the process."""
    os.environ.clear()
    os.environ.update(environment)
    sys.path[:0] = _path_in(environment)
    time.tzset()
    _show_as(command, environment)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    program, arguments = _program_in(command)
    sys.argv, sys.orig_argv, code = [program[0], *arguments], command, 0
    try:
        if ready:
            os.write(ready, b"%d" % os.getpid())
            os.close(ready)
        if program[0] == "-m":
            sys.modules.pop(program[1] + ".__main__" * (program[1] == "duracrawl"), None)
            runpy.run_module(program[1], run_name="__main__", alter_sys=True)
        elif program[0] == "-c":
            exec(program[1], {"__name__": "__main__"})
        else:
            runpy.run_path(program[0], run_name="__main__")
    except SystemExit as leaving:
        if not isinstance(code := leaving.code or 0, int):
            print(code, file=sys.stderr)
            code = 1
    except BaseException as error:
        sys.excepthook(*sys.exc_info())
        code = 130 if isinstance(error, KeyboardInterrupt) else 1
    try:
        threading._shutdown()
        atexit._run_exitfuncs()
        for stream in (sys.stdout, sys.stderr):
            if not stream.closed:
                stream.flush()
    except BaseException:
        sys.excepthook(*sys.exc_info())
        code = 120
    os._exit(code)
