import dataclasses
import os
import re
import subprocess
import sys

import typer

import duracrawl
from duracrawl.cli.main import app
from duracrawl.results.exports.choices import ALL_COLUMNS
from tests.support.home import ROOT
from tests.support.site import tree

TOPICS = ("workers", "watching", "http", "results", "fields", "rendering", "hooks", "login")


def doc(*names):
    return "".join((ROOT / "docs" / f"{name}.md").read_text() for name in names)


def undocumented(names, text):
    return [name for name in names if not re.search(rf"`[^`\n]*(?<![\w-]){re.escape(name)}(?![\w-])", text)]


def test_every_command_and_flag_is_documented():
    commands = typer.main.get_command(app).commands
    commands = commands | {f"schedule {name}": command for name, command in commands["schedule"].commands.items()}
    flags = {
        flag for command in commands.values() for option in command.params for flag in option.opts if flag[0] == "-"
    }
    assert (
        undocumented(
            [*(f"crawl {name}" for name in commands), *flags],
            doc("commands", "audit", "quick", "agents", *TOPICS),
        )
        == []
    )


def test_every_environment_variable_is_documented():
    source = "".join(path.read_text() for path in (ROOT / "duracrawl").rglob("*.py"))
    internal = {"DURACRAWL_STACK_OF", "DURACRAWL_COMMAND"}
    assert (
        undocumented(
            set(re.findall(r"DURACRAWL_[A-Z_]+", source)) - internal,
            doc("embedded-stack", "storage", *TOPICS),
        )
        == []
    )


def test_the_public_api_and_the_fields_of_results_are_documented():
    names = [name for name in duracrawl.__all__ if getattr(duracrawl, name) and name != "__version__"]
    methods = [name for name in dir(duracrawl.Client) if not name.startswith("_")]
    assert undocumented([*names, *methods], doc("python")) == []
    keys = [field.name for field in dataclasses.fields(duracrawl.CrawlStatus)]
    assert undocumented([*ALL_COLUMNS, *keys], doc("results")) == []


def test_links_between_the_docs_lead_somewhere():
    for path in (ROOT / "README.md", *(ROOT / "docs").glob("*.md")):
        for target in re.findall(r"\]\((?!http)([^)#]+)", path.read_text()):
            assert (path.parent / target).exists(), f"{path.name}: {target}"


def test_the_python_example_runs(home, site):
    site.serve(tree(2))
    code = re.search(r"```python\n(.*?)```", doc("python"), re.DOTALL)[1].replace("example.com", site.url())
    output = subprocess.check_output([sys.executable, "-c", code], env=os.environ | home.environment, text=True)
    assert output.splitlines() == ["completed 2", f"{site.url()} T", f"{site.url('/1')} T"]


def test_help_has_a_group_for_every_entry_and_begins_with_the_basics(own_home):
    for command, basics in {(): ("start", "export"), ("start",): ("SEED", "--output", "--max-pages")}.items():
        text = own_home.run(*command, "--help").stdout
        assert "\nOther:" not in text and "..\n" not in text.replace("]...\n", "").replace("//...", "")
        assert all(word in "".join(text.splitlines()[:24]) for word in basics)
