import csv
import gzip
import subprocess
import sys
from urllib.parse import quote_plus

import pytest

from tests.support.home import ROOT
from tests.support.ports import unused_port
from tests.support.waiting import eventually

PASSWORD = "correct/horse+staple-7"


@pytest.fixture
async def admin(tmp_path):
    port = unused_port()
    command = [sys.executable, "-P", ROOT / "tests/support/django_admin.py", tmp_path, str(port), PASSWORD]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as server:
        try:
            await eventually((tmp_path / "up").exists)
            yield f"http://127.0.0.1:{port}/admin/auth/user/"
        finally:
            server.kill()


async def test_300_rows_through_two_expired_sessions_and_a_kill(own_home, admin, tmp_path):
    flags = ["--login=/admin/login/", "--login-field=username=ada", "--follow=.paginator", "--concurrency=1"]
    flags += ["--item=#result_list tbody tr", "--field=name=th a", "--field=mail=xpath:td[2]", "--timeout=10"]
    wrong = own_home.run("start", admin, *flags, "--login-field=password=hunter2", expect=1)
    assert "Please enter the correct username and password for a staff account" in wrong.stderr

    own_home.environment["WORD"] = PASSWORD
    command = own_home.spawn("start", admin, *flags, "--login-env=password=WORD", "--id=c", "-o", tmp_path / "rows.csv")
    await eventually((tmp_path / "held").exists)
    own_home.kill_stack()
    (tmp_path / "go").touch()
    said = command.communicate(timeout=200)[1]
    assert (command.returncode, "Wrote 300 items" in said) == (0, True), said
    rows = list(csv.DictReader((tmp_path / "rows.csv").read_text("utf-8-sig").splitlines()))
    expected = {"ada": "ada@harbour.test"} | {f"sailor{n:03}": f"{n}@harbour.test" for n in range(299)}
    assert (len(rows), {row["fields.name"]: row["fields.mail"] for row in rows}) == (300, expected)
    assert len((tmp_path / "logins").read_text()) == 1 + 3

    await own_home.assert_only_archives_are_left("c")
    temporal = await own_home.temporal()
    shown = [
        said,
        *(own_home.run(*each).stdout for each in (["status", "--json"], ["export", "--all"], ["watch", "--json"])),
    ]
    async for workflow in temporal.list_workflows():
        history = await temporal.get_workflow_handle(workflow.id, run_id=workflow.run_id).fetch_history()
        shown += [event.SerializeToString().decode("latin-1") for event in history.events]
    shown += [gzip.decompress(own_home.segments.read(key)).decode() for key in own_home.segments.keys("c")]
    shown += [path.read_text() for path in (own_home.path / "logs").iterdir()]
    assert "sailor298" in "".join(shown) and "checkpoint" in "".join(shown)
    assert not [text[:200] for text in shown if PASSWORD in text or quote_plus(PASSWORD) in text]
