"""Real PostgreSQL, Redis, SeaweedFS and Temporal on loopback. The programs come from conda-forge, once."""

import contextlib
import os
import pwd
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from functools import cache, cached_property
from pathlib import Path

import boto3
import psycopg
import pytest
import redis

from duracrawl.model.environment import Config
from duracrawl.runtime.embedded import temporal_server
from duracrawl.runtime.embedded.temporal_binary import obtain_temporal
from duracrawl.store.file_locks import file_lock
from duracrawl.store.opening import open_database
from tests.support.leftovers import folder_prefix
from tests.support.ports import unused_port
from tests.support.scratch import scratch_root

# The versions in docker-compose.yml.
PACKAGES = {"postgresql": "18.4", "redis-server": "8.8.0", "seaweedfs": "4.18", "docker-compose": "5.5.1"}
REPLAY_TOOLS = ("pywb==2.10.0", "wacz==0.6.0")
# Not under the home folder: as root, PostgreSQL has to be run by a user who may not look there.
_CACHE = Path(tempfile.gettempdir(), f"duracrawl-test-servers-{os.getuid()}")
_INSTALL = """
import asyncio, os, sys, rattler
async def install(spec, prefix, cache):
    gateway, system = rattler.Gateway(cache_dir=cache + "/index"), rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], [spec], gateway=gateway, virtual_packages=system)
    await rattler.install(records, prefix, cache_dir=cache + "/packages", show_progress=False)
asyncio.run(install(*sys.argv[1:]))
os._exit(0)
"""


def program(package, name):
    if problem := _install(package):
        pytest.skip(f"{package} cannot be had from conda-forge: {problem}")
    return str(_CACHE / f"{package}-{PACKAGES[package]}" / "bin" / name)


def _install(package):
    prefix = _CACHE / f"{package}-{PACKAGES[package]}"
    return _once(prefix, (sys.executable, "-c", _INSTALL, f"{package}=={PACKAGES[package]}", prefix, _CACHE / "cache"))


@cache
def _once(prefix, *commands):
    """Fills the folder by these commands, and returns the problem if there is one."""
    _CACHE.mkdir(mode=0o755, exist_ok=True)
    assert _CACHE.lstat().st_uid == os.getuid(), f"{_CACHE} belongs to someone else."
    with file_lock(_CACHE / "lock"):
        if not (prefix / "installed").exists():
            shutil.rmtree(prefix, ignore_errors=True)
            for command in commands:
                result = subprocess.run(command, capture_output=True, text=True, umask=0o022)
                if result.returncode:
                    return result.stderr[-300:]
            (prefix / "installed").touch()
    return None


def replay_tool(name):
    """A program of pywb or wacz. They need old versions of many libraries, so they get an environment of their own."""
    prefix = _CACHE / "-".join(REPLAY_TOOLS).replace("==", "-")
    pip = [prefix / "bin" / "python", "-m", "pip", "install", "--quiet", *REPLAY_TOOLS, "setuptools<81"]
    if problem := _once(prefix, (sys.executable, "-m", "venv", prefix), tuple(pip)):
        pytest.skip(f"pywb and wacz cannot be had from PyPI: {problem}")
    return str(prefix / "bin" / name)


class Server:
    stop_signal = signal.SIGKILL

    def __init__(self):
        self.folder, self.options = Path(tempfile.mkdtemp(prefix=folder_prefix(), dir=scratch_root())), {}
        self.port = unused_port()
        self.process = None

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder, ignore_errors=True)

    def start(self):
        log = self.folder / "log"
        with log.open("ab") as output:
            self.process = subprocess.Popen(
                self.command(), stdout=output, stderr=output, cwd=self.folder, **self.options
            )
        deadline = time.monotonic() + 120
        while True:
            try:
                return self.check()
            except Exception as error:
                assert self.process.poll() is None and time.monotonic() < deadline, (
                    f"{error}\n{log.read_text()[-2000:]}"
                )
                time.sleep(0.05)

    def stop(self):
        if self.process:
            self.process.send_signal(self.stop_signal)
            self.process.wait()

    def restart(self):
        self.stop()
        self.start()


class Postgresql(Server):
    stop_signal = signal.SIGQUIT  # It drops everything, and has to recover as after a crash.

    def __init__(self):
        self._initdb = program("postgresql", "initdb")
        super().__init__()
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            self.options = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            os.chown(self.folder, nobody.pw_uid, nobody.pw_gid)

    def command(self):
        if not (self.folder / "data").exists():
            initdb = [self._initdb, "-D", "data", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "-N"]
            subprocess.run(initdb, cwd=self.folder, check=True, capture_output=True, **self.options)
        settings = {
            "port": self.port,
            "listen_addresses": "127.0.0.1",
            "unix_socket_directories": "",
            "max_connections": 300,
            "dynamic_shared_memory_type": "mmap",  # In its folder, so that none is left behind when it is killed.
            "shared_preload_libraries": "pg_stat_statements",
        }
        return [program("postgresql", "postgres"), "-D", "data", *(f"--{name}={settings[name]}" for name in settings)]

    def check(self):
        self.execute("SELECT 1")

    def url(self, name="postgres"):
        return f"postgresql://postgres@127.0.0.1:{self.port}/{name}"

    def execute(self, sql, url=None):
        with psycopg.connect(url or self.url(), autocommit=True) as connection:
            cursor = connection.execute(sql)
            return cursor.fetchall() if cursor.description else []

    def new_database(self, options=""):
        self.execute(f"CREATE DATABASE {(name := 'test_' + uuid.uuid4().hex)} {options}")
        return self.url(name)

    def migrated_database(self):
        """A copy, because the migrations take longer than most tests."""
        url = self.new_database(f"TEMPLATE {self._migrated} STRATEGY FILE_COPY")
        self.execute(f"UPDATE installation SET id = '{uuid.uuid4().hex}'", url)
        return url

    @cached_property
    def _migrated(self):
        url = self.new_database()
        with contextlib.closing(open_database(Config(home=self.folder, database_url=url))) as database, database.read():
            return url.rpartition("/")[2]

    def statements(self, url):
        """How many the server has run in that database, BEGIN and COMMIT included."""
        self.execute("CREATE EXTENSION IF NOT EXISTS pg_stat_statements")
        calls = "SELECT sum(calls) FROM pg_stat_statements JOIN pg_database ON oid = dbid WHERE datname = "
        return int(self.execute(f"{calls}'{url.rpartition('/')[2]}'")[0][0] or 0)


class Redis(Server):
    """It saves nothing, so it comes back empty."""

    def command(self):
        settings = ["--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        # A title would overwrite the environment, by which a process that is left behind is known.
        return [program("redis-server", "redis-server"), *settings, "--set-proc-title", "no"]

    @property
    def url(self):
        return f"redis://127.0.0.1:{self.port}/0"

    @property
    def client(self):
        return redis.Redis.from_url(self.url)

    def check(self):
        socket.create_connection(("127.0.0.1", self.port)).close()
        self.client.ping()


class S3(Server):
    def __init__(self, key="test", secret="test-secret", bucket="crawls"):
        super().__init__()
        self.bucket, self._others = bucket, [unused_port() for _ in range(7)]
        self.environment = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.port}",
            "AWS_ACCESS_KEY_ID": key,
            "AWS_SECRET_ACCESS_KEY": secret,
        }
        self.options = {"env": os.environ | self.environment}

    def command(self):
        names = [f"{part}.port{kind}" for part in ("master", "volume", "filer") for kind in ("", ".grpc")]
        settings = dict(zip([*names, "s3.port.grpc"], self._others, strict=True)) | {
            "ip": "127.0.0.1",
            "dir": self.folder,
            "s3.port": self.port,
            "s3.port.iceberg": 0,
            "s3.localSocket": self.folder / "s3.sock",
            "filer.localSocket": self.folder / "filer.sock",
            "master.volumeSizeLimitMB": 1000,
            "master.electionTimeout": "100ms",
            "master.heartbeatInterval": "20ms",
            "master.raftHashicorp": "true",
            "volume.max": 100,
            "volume.minFreeSpace": "10MiB",
        }
        return [program("seaweedfs", "weed"), "server", "-s3", *(f"-{name}={settings[name]}" for name in settings)]

    def check(self):
        socket.create_connection(("127.0.0.1", self.port)).close()
        client = boto3.Session().client("s3", **dict(zip(_S3_ARGUMENTS, self.environment.values(), strict=True)))
        if not client.list_buckets()["Buckets"] and self.bucket:
            client.create_bucket(Bucket=self.bucket)

    def new_url(self):
        return f"s3://{self.bucket}/{uuid.uuid4().hex}"


_S3_ARGUMENTS = ("endpoint_url", "aws_access_key_id", "aws_secret_access_key")


class Pywb(Server):
    """Replays a WACZ file by the index in it."""

    def __init__(self, wacz):
        self._manager, self._wacz = replay_tool("wb-manager"), wacz
        super().__init__()

    def command(self):
        # Or each page would be left half-loaded, for a frame around it.
        (self.folder / "config.yaml").write_text("framed_replay: false")
        for arguments in (["init", "site"], ["add", "--unpack-wacz", "site", self._wacz]):
            subprocess.run([self._manager, *arguments], cwd=self.folder, check=True, capture_output=True)
        return [replay_tool("wayback"), "--bind", "127.0.0.1", "--port", str(self.port)]

    def check(self):
        socket.create_connection(("127.0.0.1", self.port)).close()

    def url(self, original, modifier=""):
        return f"http://127.0.0.1:{self.port}/site/{modifier and modifier + '/'}{original}"


class Temporal(Server):
    def __init__(self, *arguments):
        super().__init__()
        self._ports, self._arguments = (self.port, unused_port()), arguments
        self.address = f"127.0.0.1:{self.port}"

    def command(self):
        database = self.folder / "temporal.db"
        return [*temporal_server.server_command(obtain_temporal(print), database, self._ports), *self._arguments]

    def check(self):
        assert temporal_server.is_listening(self.process.pid, self._ports)


@cache
def shared(kind):
    """One for each test process, started when first needed. conftest.py closes RUNNING."""
    return RUNNING.enter_context(kind())


RUNNING = contextlib.ExitStack()


def case(name):
    """The case of a test that needs this server. The plain run downloads and starts none."""
    return pytest.param(name, marks=pytest.mark.thorough)
