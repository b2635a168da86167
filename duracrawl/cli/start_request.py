"""What `crawl start` was asked for, from its flags and the files that they name."""

import dataclasses
from pathlib import Path
from typing import Any

from duracrawl.cli.common import say
from duracrawl.cli.following import Following
from duracrawl.cli.options import given
from duracrawl.inputs.access import Access
from duracrawl.inputs.config_files import read_config
from duracrawl.inputs.seed_lists import read_seeds
from duracrawl.settings import SETTING_NAMES, CrawlSettings

_PROBLEMS_SHOWN = 20


class StartRequest:
    def __init__(self, parameters: dict[str, Any]) -> None:
        values = given(parameters)
        if "config" in values:
            values = read_config(Path(values["config"]), (parameters.keys() | SETTING_NAMES) - {"config"}) | values
        is_detached = values.get("detach", False)
        defaults = CrawlSettings(fail_fast=not is_detached, sitemaps=not values.get("no_sitemaps"))
        self.settings = defaults.changed({name: values[name] for name in values.keys() & SETTING_NAMES})
        self.access = Access(**{f.name: values[f.name] for f in dataclasses.fields(Access) if f.name in values})
        self.id: str | None = values.get("id")
        self.following = Following(
            output=Path(values["output"]) if "output" in values else None,
            detach=is_detached,
            until_done=values.get("until_done", False),
            as_json=values.get("json", False),
        )
        self.seeds: list[str] = [*values.get("seeds", ())]
        if "seeds_file" in values:
            listed = read_seeds(values["seeds_file"])
            self.seeds += listed.seeds
            say(*(f"In {problem}" for problem in listed.problems[:_PROBLEMS_SHOWN]))
            if more := listed.problems[_PROBLEMS_SHOWN:]:
                say(f"And {len(more):,} more lines have problems.")
