import datetime
import io
import struct
import sys
import zipfile

import docx
import openpyxl
import pptx
import pytest
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE

from duracrawl.crawls import reparsing
from duracrawl.frontier.ledger import Ledger
from duracrawl.model.document_types import EXCEL, POWERPOINT, WORD
from duracrawl.model.messages import ReparseStep
from duracrawl.model.parsing import ParseJob
from duracrawl.parse.office import reading
from duracrawl.parse.page import parse
from duracrawl.parse.step import parse_batch
from duracrawl.store.row_locks import lock_crawl
from tests.results.test_fields import pdf
from tests.support.frontier import InlineParser, open_migrated
from tests.support.site import Reply, page


def saved(document):
    document.save(file := io.BytesIO())
    return file.getvalue()


def word():
    document = docx.Document()
    document.add_heading("Harbour rules", 1)
    document.add_paragraph("No <script>alert(1)</script> [x](javascript:y)")
    document.add_paragraph("Go slowly", style="List Bullet")
    for cell, text in zip(document.add_table(2, 2)._cells, ("Berth", "Fee", "A", "10"), strict=True):
        cell.text = text
    return saved(document)


def powerpoint():
    deck = pptx.Presentation()
    slide = deck.slides.add_slide(deck.slide_layouts[1])
    slide.shapes.title.text, frame = "Tides", slide.placeholders[1].text_frame
    frame.text = "High\nAt six"
    frame.paragraphs[1].level = 1
    frame.paragraphs[0].runs[0].hyperlink.address = "https://a.test/high"
    frame.paragraphs[1].runs[0].hyperlink.address = "javascript:alert(1)"
    slide.notes_slide.notes_text_frame.text = "Speak up"
    shapes = deck.slides.add_slide(deck.slide_layouts[6]).shapes
    shapes.add_group_shape().shapes.add_textbox(0, 0, 9, 9).text_frame.text = "In a <group>"
    for cell, text in zip(shapes.add_table(2, 2, 0, 0, 9, 9).table.iter_cells(), "abcd", strict=True):
        cell.text = text
    (data := CategoryChartData()).categories = ["May", "June"]
    data.add_series("Boats", (3, 4.5))
    shapes.add_chart(XL_CHART_TYPE.LINE, 0, 0, 9, 9, data)
    return saved(deck)


def excel(more_rows=0):
    book = openpyxl.Workbook()
    book.active.title = "Fees"
    for row in (
        ["Price list"],
        [],
        ["Berth", "From", "Rise"],
        ["A|B", datetime.date(2026, 5, 1), 0.07],
        [0, None, True],
    ):
        book.active.append(row)
    book.active["C4"].number_format = "0%"
    for number in range(more_rows):
        book.active.append([number, "x"])
    return saved(book)


def read(body, content_type=WORD, **choices):
    job = ParseJob(
        url="http://a.test/f", body=body, content_type=content_type, is_html=False, is_document=True, **choices
    )
    return parse(job)


def zipped(parts, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(file := io.BytesIO(), "w", method) as archive:
        for name, data in parts.items():
            archive.writestr(name, data)
    return file.getvalue()


def word_of(xml, **options):
    return zipped({"[Content_Types].xml": "<Types/>", "word/document.xml": xml}, **options)


def test_word():
    parsed = read(word(), content=["article"], remove=["table"])
    assert (parsed.title, parsed.problem, parsed.is_unmatched) == ("Harbour rules", "", False)
    assert parsed.text == (
        "# Harbour rules\n\nNo \\<script>alert(1)\\</script> [x\\](javascript:y)\n\n- Go slowly\n\n"
        "| Berth | Fee |\n| --- | --- |\n| A | 10 |"
    )
    assert read(word(), text_format="text").text.endswith("Go slowly\n\nBerth\tFee\nA\t10")


def test_equations_are_said_to_be_missing():
    document = docx.Document()
    document.add_paragraph("The angle is")._p.append(docx.oxml.OxmlElement("m:oMath"))
    parsed = read(saved(document))
    assert (parsed.text, parsed.problem) == ("The angle is", "its equations cannot be read")


def test_powerpoint():
    parsed = read(powerpoint(), POWERPOINT)
    assert (parsed.title, parsed.problem) == ("Tides", "")
    assert parsed.text == (
        "## Tides\n\n- [High](https://a.test/high)\n  - At six\n\n> **Notes**\n>\n> Speak up\n\n"
        "## Slide 2\n\nIn a \\<group>\n\n| a | b |\n| --- | --- |\n| c | d |\n\n"
        "|  | May | June |\n| --- | --- | --- |\n| Boats | 3 | 4.5 |"
    )


def test_excel():
    assert read(excel(), EXCEL).text == (
        "## Fees\n\nPrice list\n\n| Berth | From | Rise |\n| --- | --- | --- |\n"
        "| A\\|B | 2026-05-01 | 7% |\n| 0 |  | TRUE |"
    )


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")  # Time may run out in a `__del__`.
def test_a_file_that_cannot_be_read_says_why(monkeypatch):
    bomb = word_of(b" " * (51 << 20))
    understated = bomb.replace(struct.pack("<I", 51 << 20), struct.pack("<I", 100))
    entities = "".join(f'<!ENTITY e{n} "{f"&e{n - 1};" * 10}">' for n in range(1, 12))
    problems = {
        word()[:2000]: "it is damaged",
        word_of("<broken"): "it is damaged",
        word_of("<a/>", method=zipfile.ZIP_BZIP2): "it is damaged",
        word_of(f'<!DOCTYPE a [<!ENTITY e0 "{"x" * 999}">{entities}]><a>&e11;</a>'): "it is damaged",
        bomb: "it unpacks to more than 50 MiB",
        understated: "it is damaged",
        b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1": "it needs a password, or has a format from before 2007",
    }
    assert [(parsed.text, parsed.problem) for parsed in map(read, problems)] == [
        (None, why) for why in problems.values()
    ]

    monkeypatch.setattr(reading, "_MOST_TAGS", 100)
    parsed = read(excel(100), EXCEL)
    assert ("| 20 | x |" in parsed.text, "only its first part" in parsed.problem) == (True, True)
    monkeypatch.setattr(reading, "_READING_SECONDS", 0.2)
    assert read(word_of(f"<a>{'<b/>' * 2_000_000}</a>")).problem == "it is too large to read"
    monkeypatch.setitem(sys.modules, "duracrawl.parse.office.word", None)
    assert "[office] extra" in read(word()).problem


async def test_a_document_by_another_name_is_found_and_read(crawl, site):
    files = {
        "/bucket": (pdf("High water"), "binary/octet-stream", "application/pdf"),
        "/embedded": (pdf("Low water"), "application/pdf", "application/pdf"),
        "/object": (word(), "application/x-octet-stream", WORD),
        "/a.docx": (word(), WORD, WORD),
        "/slides": (powerpoint(), "application/zip", POWERPOINT),
        "/sheet": (excel(), "application/vnd.ms-excel", EXCEL),
        "/archive": (zipped({"a.docx": word()}, zipfile.ZIP_STORED), "binary/octet-stream", "binary/octet-stream"),
    }
    held = (
        '<embed src="/embedded"><object data="/object"></object><embed src="/a.swf"><embed src="/v" type="video/mp4">'
    )
    site.serve({"/": page("/bucket", *list(files)[3:], text=held)})
    site.serve({path: Reply(body, headers={"Content-Type": kind}) for path, (body, kind, _) in files.items()})
    crawled = await crawl()
    assert (len(crawled.records), crawled.status.notes) == (len(files) + 1, [])
    assert [crawled.pages[path].content_type for path in files] == [kind for _, _, kind in files.values()]
    assert [path for path in files if not crawled.pages[path].text] == ["/archive"]


@pytest.mark.parametrize(
    ("body", "text"), [(pdf("High water"), "High water"), (b"Only bytes", None)], ids=["pdf", "other"]
)
async def test_reparse_finds_a_document_that_was_stored_as_bytes(crawl, site, body, text):
    site.serve({"/": Reply(body, headers={"Content-Type": "binary/octet-stream"})})
    crawled = await crawl()
    home, database = crawled.home, open_migrated(crawled.home)
    home.query("UPDATE urls SET content_type = 'binary/octet-stream'")
    home.query("UPDATE pages SET text = NULL")
    with database.write() as session:
        reparsing.begin(Ledger(session, lock_crawl(session, crawled.status.id)), {})
    step = reparsing.step(database, home.segments, ReparseStep(crawl_id=crawled.status.id))
    step.batches[:] = [await parse_batch(batch, home.segments, InlineParser()) for batch in step.batches]
    reparsing.step(database, home.segments, step)
    assert (await home.client.page(None, "/")).text == text


def test_a_number_keeps_the_zeros_that_a_workbook_shows_before_it():
    book = openpyxl.Workbook()
    book.active["A1"], book.active["A1"].number_format = 501, "00000"
    assert "00501" in read(saved(book), EXCEL).text
