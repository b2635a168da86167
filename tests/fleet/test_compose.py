"""docker-compose.yml, as far as it can be tried without a Docker engine."""

import contextlib
import json
import os
import re
import subprocess
import sys

import pytest
import yaml

from duracrawl.runtime.embedded import temporal_server
from duracrawl.runtime.embedded.temporal_binary import obtain_temporal
from tests.support import servers
from tests.support.fleet import Fleet
from tests.support.home import ROOT
from tests.support.ports import unused_port
from tests.support.site import tree

pytestmark = pytest.mark.thorough

PROFILES = {
    "COMPOSE_PROFILES": "api,redis,s3,command",
    "FRONTIER_URL": "redis://redis:6379",
    "SEGMENTS_URL": "s3://duracrawl",
}


def services(variables):
    command = [servers.program("docker-compose", "docker-compose"), "--env-file", os.devnull, "config", "--format=json"]
    result = subprocess.run(command, cwd=ROOT, env=os.environ | variables, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    return json.loads(result.stdout)["services"]


def test_images_are_pinned_ports_are_on_loopback_and_what_stays_up_has_a_health_check():
    for name, service in services(PROFILES).items():
        assert "build" in service or re.search(r":\d+\.\d+", service["image"]), name
        assert {port["host_ip"] for port in service.get("ports", ())} <= {"127.0.0.1"}, name
        assert ("healthcheck" in service) == ("restart" in service), name
        for volume in service.get("volumes", ()):
            assert volume["type"] == "volume" or (volume["read_only"] and (ROOT / volume["source"]).is_file()), name
    assert not {"ports", "container_name"} & services({})["worker"].keys()  # Either would stop --scale.
    assert re.search(r"^USER [1-9]", (ROOT / "Dockerfile").read_text(), re.MULTILINE)


def test_it_takes_neither_the_embedded_stacks_ports_nor_the_users_aws_settings():
    own = dict.fromkeys(("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_ENDPOINT_URL"), "hunter2")
    defined = services(PROFILES | own | {"DURACRAWL_SECRET_KEY": "key"})
    published = {int(port["published"]) for service in defined.values() for port in service.get("ports", ())}
    assert not published & set(temporal_server.USUAL_PORTS) and "hunter2" not in json.dumps(defined)
    assert {defined[name]["environment"]["DURACRAWL_SECRET_KEY"] for name in ("worker", "api", "crawl")} == {"key"}


def test_its_temporal_is_tuned_like_the_embedded_one():
    settings = yaml.safe_load((ROOT / "deploy/temporal.yaml").read_text())
    for name, value in temporal_server._DYNAMIC_CONFIG.items():
        assert settings[name] == [{"value": json.loads(value)}]


@pytest.mark.parametrize(
    "variables",
    [{"COMPOSE_PROFILES": "command"}, pytest.param(PROFILES, marks=pytest.mark.thorough)],
    ids=["plain", "redis and s3"],
)
async def test_its_commands_and_environment_crawl_a_site_on_local_servers(tmp_path, site, variables):
    site.serve(tree(20))
    defined, metrics_port = services(variables), unused_port()
    with contextlib.ExitStack() as stack:
        postgresql, temporal = servers.shared(servers.Postgresql), servers.shared(servers.Temporal)
        postgresql.execute("DROP DATABASE IF EXISTS duracrawl WITH (FORCE)")
        postgresql.execute("DROP ROLE IF EXISTS duracrawl")
        postgresql.execute("CREATE ROLE duracrawl LOGIN")
        postgresql.execute("CREATE DATABASE duracrawl OWNER duracrawl")
        places = {
            "postgresql:5432": f"127.0.0.1:{postgresql.port}",
            "temporal:7233": temporal.address,
            "/segments": str(tmp_path / "segments"),
            "0.0.0.0:": "127.0.0.1:",
            "9464": str(metrics_port),
            "$$": "$",
            "s3:8333": "127.0.0.1:1",
        }
        if "s3" in defined:
            s3 = stack.enter_context(servers.S3(*defined["s3"]["environment"].values(), bucket=None))
            places |= {
                "s3:8333": f"127.0.0.1:{s3.port}",
                "redis:6379": f"127.0.0.1:{servers.shared(servers.Redis).port}",
            }
        text = json.dumps(defined)
        for place, local in places.items():
            text = text.replace(place, local)
        local = json.loads(text)
        path = os.pathsep.join([os.path.dirname(sys.executable), str(obtain_temporal(print).parent), os.defpath])  # noqa: PTH120
        for job in [local[name] for name in ("temporal-namespace", "s3-bucket") if name in local] * 2:
            environment = os.environ | job["environment"] | {"PATH": path}
            subprocess.run([*job["entrypoint"], *job["command"]], env=environment, check=True)

        fleet = Fleet(tmp_path, temporal, "", "")
        stack.callback(fleet.close)
        fleet.environment |= local["crawl"]["environment"]
        assert local["worker"]["command"][0] == "worker"
        await fleet.worker(*local["worker"]["command"][1:], env=local["worker"]["environment"])
        subprocess.run(local["worker"]["healthcheck"]["test"][1:], env={"PATH": path}, check=True)
        status = fleet.json("start", site.url())
        assert status["counts"]["completed"] == 20
        await fleet.assert_only_archives_are_left(status["id"])
        fleet.run("delete", status["id"], "--yes")
        assert list(fleet.segments.keys(status["id"])) == []
