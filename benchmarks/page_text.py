"""Score the text and the date on the `dev` split of WCXB, Murrough Foley's benchmark of seven types of page.

Usage: python -m benchmarks.page_text CLONE_OF_Murrough-Foley/web-content-extraction-benchmark
"""

import gzip
import json
import re
import sys
import time
from collections import Counter, defaultdict
from pathlib import Path
from statistics import mean

from duracrawl.model.parsing import ParsedPage, ParseJob
from duracrawl.parse.page import parse


def scores(text: str, reference: str) -> tuple[float, float, float]:
    """Precision, recall and F1 over bags of words."""
    found, expected = (Counter(re.findall(r"\w+", each.lower())) for each in (text, reference))
    if not (shared := (found & expected).total()):
        return (float(found == expected),) * 3
    return shared / found.total(), shared / expected.total(), 2 * shared / (found.total() + expected.total())


def main(folder: Path) -> None:
    files = json.loads((folder / "metadata.json").read_text())["files"]
    by_type, seconds = defaultdict(list), 0.0
    dates: Counter[str] = Counter()
    # The dev folder also has copies of some pages of the test split, which stay unread.
    for name in sorted(name for name, facts in files.items() if facts["split"] == "dev"):
        label = json.loads((folder / "dev/ground-truth" / f"{name}.json").read_text())
        body = gzip.decompress((folder / "dev/html" / f"{name}.html.gz").read_bytes())
        url = label["url"] if str(label.get("url")).startswith("http") else "http://site.test/"
        started = time.process_time()
        page = parse(ParseJob(url=url, body=body, content_type="text/html; charset=utf-8", text_format="text"))
        seconds += time.process_time() - started
        page = page if isinstance(page, ParsedPage) else ParsedPage()
        if page.problem:
            print(f"{name}: {page.problem}")
        page_type = label["_internal"]["page_type"]
        page_type = page_type if isinstance(page_type, str) else page_type["primary"]
        for group in ("all", page_type.replace("category", "collection")):
            by_type[group].append(scores(page.text or "", label["ground_truth"].get("main_content") or ""))
        day = str(label["ground_truth"].get("publish_date") or "")[:10]
        if re.fullmatch(r"\d{4}-\d\d-\d\d", day):
            dates["right" if page.published == day else "another" if page.published else "none"] += 1
    for group, rows in sorted(by_type.items()):
        precision, recall, f1 = map(mean, zip(*rows, strict=True))
        print(f"{group}: {len(rows):,} pages, precision {precision:.3f}, recall {recall:.3f}, F1 {f1:.3f}")
    print(f"Pages with a labelled date: {dict(dates)}. {1000 * seconds / len(by_type['all']):.0f} ms a page.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
