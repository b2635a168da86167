"""The examples in the docs, so that tests run the very same."""

import json
import os
import re
import shlex
import subprocess

from tests.support.home import ROOT
from tests.support.site import Reply


def example(page, heading, language="python"):
    section = (ROOT / "docs" / f"{page}.md").read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return found[1] if (found := re.search(f"```{language}\n(.*?)```", section, re.DOTALL)) else ""


def as_json(value, status=200):
    return Reply(json.dumps(value), status, {"Content-Type": "application/json"})


def run_commands(home, page, heading, folder, stand_ins, *, expect=0):
    """Those of a section, by a shell. `stand_ins` has our own address for each that the docs name."""
    script = example(page, heading, "sh")
    assert script, f"{page}.md has no commands under {heading}"
    for name, own in stand_ins.items():
        script = script.replace(name, own)
    assert "example.com" not in script
    crawl = f'crawl() {{ {shlex.join(home.command)} "$@"; }}\n'
    shell = {"cwd": folder, "env": os.environ | home.environment, "capture_output": True, "text": True}
    ran = subprocess.run(["sh", "-ec", crawl + script], stdin=subprocess.DEVNULL, **shell)
    assert ran.returncode == expect, ran.stderr
    return ran
