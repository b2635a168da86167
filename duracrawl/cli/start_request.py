"""What `crawl start` or `crawl schedule add` was asked for, from its flags and the files that they name."""

import os
from typing import Any

from duracrawl.cli.console import say
from duracrawl.cli.following import Following
from duracrawl.cli.options import access_in, with_config
from duracrawl.crawls.inputs.seed_lists import read_seeds
from duracrawl.crawls.webhooks.notify import Notify
from duracrawl.crawls.webhooks.occasions import OCCASIONS
from duracrawl.crawls.webhooks.webhook import SECRET_VARIABLE, Webhook
from duracrawl.model.errors import InvalidInput
from duracrawl.model.settings import SETTINGS, CrawlSettings

_PROBLEMS_SHOWN = 20


class StartRequest:
    def __init__(self, parameters: dict[str, Any]) -> None:
        values, changes = with_config(parameters, (parameters.keys() | SETTINGS) - {"config"})
        self.values = values
        # Nobody waits at a terminal for a crawl that starts later, unless they ask for its end.
        is_later = "start_at" in values and not values.keys() & {"output", "until_done"}
        self._is_detached = values.get("detach", False) or is_later
        defaults = CrawlSettings(fail_fast=not (self._is_detached or "start_at" in values))
        self.settings = defaults.changed(changes)
        self.details, self.seeds = details_in(values), seeds_in(values)

    def following(self) -> Following:
        return Following(
            settings=self.settings,
            output=str(self.values["output"]) if "output" in self.values else None,
            detach=self._is_detached,
            until_done=self.values.get("until_done", False),
            as_json=self.values.get("json", False),
        )


def details_in(values: dict[str, Any]) -> dict[str, Any]:
    access = access_in(values)
    return {"access": access, "labels": values.get("label"), "webhook": _webhook(values), "notify": _notify(values)}


def seeds_in(values: dict[str, Any]) -> list[str]:
    seeds = [*values.get("seeds", ())]
    if "seeds_file" in values:
        listed = read_seeds(values["seeds_file"])
        seeds += listed.seeds
        say(*(f"In {problem}" for problem in listed.problems[:_PROBLEMS_SHOWN]))
        if more := listed.problems[_PROBLEMS_SHOWN:]:
            say(f"And {len(more):,} more lines have problems.")
    return seeds


def _webhook(values: dict[str, Any]) -> Webhook | None:
    if "webhook" in values:
        secret = values.get("webhook_secret") or os.environ.get(SECRET_VARIABLE, "")
        return Webhook(values["webhook"], secret, values.get("webhook_on", OCCASIONS))
    if values.keys() & {"webhook_secret", "webhook_on"}:
        raise InvalidInput("--webhook-secret and --webhook-on go with --webhook URL.")
    return None


def _notify(values: dict[str, Any]) -> Notify | None:
    if "notify" in values:
        return Notify(values["notify"], values.get("notify_on", Notify.on))
    if "notify_on" in values:
        raise InvalidInput("--notify-on goes with --notify URL.")
    return None
