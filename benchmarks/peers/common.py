"""What the peers share. Each is run as: python PEER.py SEED[,SEED...] OUTPUT links|text"""

import sys

SEEDS, (OUTPUT, WORK) = tuple(sys.argv[1].split(",")), sys.argv[2:]
CONNECTIONS = 16

if WORK == "text":
    import trafilatura


def record(url: str, html: bytes) -> dict[str, str | None]:
    if WORK != "text":
        return {"url": url}
    return {"url": url, "text": trafilatura.extract(html, fast=True, include_comments=False, output_format="markdown")}
