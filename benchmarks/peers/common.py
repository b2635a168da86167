"""What the peers share. Each is run as: python PEER.py SEED OUTPUT links|text"""

import sys

SEED, OUTPUT, WORK = sys.argv[1:]
CONNECTIONS = 16

if WORK == "text":
    import trafilatura


def record(url: str, html: bytes) -> dict[str, str | None]:
    if WORK != "text":
        return {"url": url}
    return {"url": url, "text": trafilatura.extract(html, fast=True, include_comments=False, output_format="markdown")}
