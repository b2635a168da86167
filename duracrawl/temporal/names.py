"""The names of workflows, task queues and search attributes. Running crawls depend on them."""

import hashlib
from datetime import timedelta

from duracrawl.model.messages import Role

CRAWL_WORKFLOW = "CrawlWorkflow"
SITE_WORKFLOW = "SiteWorkflow"
DEAD_LETTERS_WORKFLOW = "DeadLettersWorkflow"
SCHEDULED_RUN_WORKFLOW = "ScheduledRunWorkflow"
REPARSE_WORKFLOW = "ReparseWorkflow"
WEBHOOK_WORKFLOW = "WebhookWorkflow"
LONGEST_TEMPORAL_NAME = 255  # On PostgreSQL, Temporal never gets done with starting a workflow whose id is longer.
WORKFLOW_TASK_TIMEOUT = timedelta(seconds=5)
SEARCH_CRAWL_ID = "CrawlId"
SEARCH_CRAWL_STATE = "CrawlState"
SEARCH_CRAWL_SITE = "CrawlSite"
SEARCH_DEAD_LETTERS = "CrawlDeadLetters"


def crawl_workflow_id(crawl_id: str) -> str:
    return f"crawl/{crawl_id}"


def site_workflow_id(crawl_id: str, site: str) -> str:
    whole = f"crawl/{crawl_id}/{site}"
    if len(whole) <= LONGEST_TEMPORAL_NAME:
        return whole
    return f"{whole[:230]}-{hashlib.blake2b(whole.encode(), digest_size=8).hexdigest()}"


def dead_letters_workflow_id(crawl_id: str) -> str:
    return f"dead-letters/{crawl_id}"


def reparse_workflow_id(crawl_id: str) -> str:
    return f"reparse/{crawl_id}"


def role_queue(workflow_queue: str, role: Role) -> str:
    return workflow_queue if role == "workflow" else f"{workflow_queue}-{role}"
