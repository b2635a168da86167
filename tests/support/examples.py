"""The examples in the docs, so that tests run the very same."""

import json
import re

from tests.support.home import ROOT
from tests.support.site import Reply


def example(page, heading, language="python"):
    section = (ROOT / "docs" / f"{page}.md").read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return found[1] if (found := re.search(f"```{language}\n(.*?)```", section, re.DOTALL)) else ""


def as_json(value, status=200):
    return Reply(json.dumps(value), status, {"Content-Type": "application/json"})
