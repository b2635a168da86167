"""Score the main text on Zyte's article-extraction benchmark, beside trafilatura alone.

Usage: python -m benchmarks.article_text CLONE_OF_scrapinghub/article-extraction-benchmark
"""

import gzip
import json
import re
import sys
import time
from collections import Counter
from pathlib import Path
from statistics import mean

import trafilatura

from duracrawl.model.parsing import ParseJob
from duracrawl.parse.page import parse_page


def shingles(text: str) -> Counter[tuple[str, ...]]:
    words = re.findall(r"\w+", text)
    return Counter(tuple(words[start : start + 4]) for start in range(max(1, len(words) - 3)))


def with_duracrawl(body: bytes, url: str) -> str:
    page = parse_page(ParseJob(url=url, body=body, content_type="charset=utf-8", text_format="text"))
    return getattr(page, "text", None) or ""


def with_trafilatura(body: bytes, url: str) -> str:
    return trafilatura.extract(body.decode(), url=url, fast=True, include_comments=False) or ""


def main(folder: Path) -> None:
    articles = json.loads((folder / "ground-truth.json").read_text())
    for extract in (with_trafilatura, with_duracrawl):
        precisions, recalls, seconds = [], [], 0.0
        for name, article in articles.items():
            body = gzip.decompress((folder / "html" / f"{name}.html.gz").read_bytes())
            started = time.perf_counter()
            text = extract(body, article["url"])
            seconds += time.perf_counter() - started
            found, expected = shingles(text), shingles(article["articleBody"])
            precisions.append((found & expected).total() / found.total())
            recalls.append((found & expected).total() / expected.total())
        precision, recall = mean(precisions), mean(recalls)
        print(
            f"{extract.__name__}: precision {precision:.3f}, recall {recall:.3f}, "
            f"F1 {2 * precision * recall / (precision + recall):.3f}, {1000 * seconds / len(articles):.0f} ms a page"
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
