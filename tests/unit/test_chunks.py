import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from duracrawl.results.chunking.chunks import chunks_of

URL = "https://harbour.test/guide"
CODE = [f"    berth({number})" if number % 7 else "" for number in range(1, 60)]
FENCED = "\n".join(["````python", "# no heading", "```", *CODE, "````"])
ROWS = [f"| berth {number} | {number} \\| m |" for number in range(40)]
TABLE = "\n".join(["| Name | Depth |", "| --- | --- |", *ROWS])


def chunks(text, size=200, anchors=None, is_plain=False):
    found = list(chunks_of(URL, "Guide", text, anchors or {}, size=size, is_plain=is_plain))
    assert all(chunk.text.strip() and len(chunk.text) <= size for chunk in found)
    assert len({chunk.id for chunk in found}) == len(found)
    return found


def tokens(text):
    return MarkdownIt("js-default").parse(text)


def quoted(text):
    return "\n".join(f"> {line}".rstrip() for line in text.split("\n"))


def item(text, mark="- ", indent=None):
    return mark + re.sub(r"\n(?!\n)", "\n" + " " * (indent or len(mark)), text)


def test_each_section_has_its_headings_and_its_anchor():
    text = "Intro\n\n# The `[tide]` *tables*[^1]\n\nA\n\n### [Deep](https://a.test/)\n\nB\n\n"
    text += "## a\\_b\n\n> # Quoted\n\n## Last"
    found = chunks(text, anchors={"2": "tides", "10": "a%20b"})
    assert [(chunk.url.removeprefix(URL), chunk.headings) for chunk in found] == [
        ("", ()),
        ("#tides", ("The [tide] tables",)),
        ("#tides", ("The [tide] tables", "Deep")),
        ("#a%20b", ("The [tide] tables", "a_b")),
        ("#tides", ("The [tide] tables", "Last")),
    ]
    assert "\n\n".join(chunk.text for chunk in found) == text


def test_editing_a_section_changes_no_other_even_where_headings_and_texts_repeat():
    sections = ["## Example\n\nThe same.", "## Example\n\nThe same.", "## Empty", "### Example\n\nThe same."]
    before = chunks("\n\n".join(sections))
    for index in range(len(sections)):
        edited = [section + "\n\nMore words." * 40 * (at == index) for at, section in enumerate(sections)]
        after = chunks("\n\n".join(edited))
        assert [chunk for chunk in before if chunk not in after] == [before[index]]


@pytest.mark.parametrize(
    "around",
    [
        str,
        quoted,
        item,
        lambda text: item(f"Run:\n\n{text}", "100. "),
        lambda text: quoted(f"**Note**\n\n{item(item(text), '1. ')}"),
        lambda text: quoted(quoted(item(quoted(item(item(item(item(quoted(text))))))))),
        lambda text: item(f"See:\n\n{text}", "[^1]: ", 4),
    ],
)
def test_split_code_and_tables_stay_code_and_tables(around):
    def parsed(text):  # The parser knows no footnotes.
        return [
            token
            for chunk in chunks(f"# T\n\n{around(text)}")
            for token in tokens(chunk.text.replace("[^1]: ", "-   "))
        ]

    fences = [token for token in parsed(FENCED) if token.type == "fence"]
    assert {(fence.info, fence.markup) for fence in fences} == {("python", "````")}
    assert "".join(fence.content for fence in fences).split("\n")[:-1] == FENCED.split("\n")[1:-1]

    table = parsed(TABLE)
    cells = [table[at + 1].content for at, token in enumerate(table) if token.type == "td_open"]
    heads = [table[at + 1].content for at, token in enumerate(table) if token.type == "th_open"]
    assert cells == [cell for number in range(40) for cell in (f"berth {number}", f"{number} | m")]
    assert heads == ["Name", "Depth"] * (len(heads) // 2)


def test_a_row_or_a_line_that_is_too_long_is_continued():
    found = chunks(f"| Name | Use |\n| --- | --- |\n| quay | {'moor here ' * 60}|")
    rows = [line for chunk in found for line in chunk.text.split("\n")[2:]]
    assert all(re.fullmatch(r"\| (quay)? \| [a-z ]* \|", row) for row in rows)
    assert " ".join(rows).count("moor") == 60
    found = chunks(f"```\n{'x = 1; ' * 90}\n```")
    assert "".join(tokens(chunk.text)[0].content[:-1] for chunk in found) == "x = 1; " * 90


def test_prose_is_cut_at_sentences_and_never_inside_a_link():
    found = chunks("# T\n\n" + "See [the tides. And more](https://a.test/x) for `a. b` today. " * 20)
    assert found[0].text.startswith("# T\n\nSee")
    assert all(chunk.text.endswith("today.") for chunk in found)
    assert all(tokens(chunk.text)[0].type == "paragraph_open" for chunk in chunks("one - two # 3. > four " * 90, 50))


def test_a_long_formula_keeps_its_marks():
    assert all(re.fullmatch(r"\$\$\n.+\n\$\$", chunk.text) for chunk in chunks(f"$$\n- {'x + ' * 200}y\n$$"))


def test_plain_text_is_cut_at_paragraphs_and_has_no_headings():
    paragraphs = [f"# {number} {'word ' * 25}end." for number in range(5)]
    found = chunks("\n\n".join(paragraphs), is_plain=True)
    assert [(chunk.text, chunk.headings) for chunk in found] == [(paragraph, ()) for paragraph in paragraphs]


@pytest.mark.parametrize("unit", [">", "- ", "[", "`", "**a ", "\\", "潮", "|a", "$$\n", "1. ", "[![", "\n "])
def test_absurd_text_still_gives_chunks(unit):
    assert chunks(f"x\n\n{unit * 5000}end", 2000)[-1].text.rstrip("\n$`").endswith("d")


_MARKS = ["\n", "\n\n", " ", "    ", "> ", "- ", "1. ", "# ", "```", "| ", "\n|-|-|\n", "[^1]: ", "$$", "\\", "\r", "*"]


@settings(max_examples=300, deadline=None)
@given(st.lists(st.sampled_from([*_MARKS, "word " * 9, None, None]), max_size=120), st.integers(50, 150), st.booleans())
def test_nothing_is_lost_and_no_chunk_is_too_long(parts, size, is_plain):
    text = "".join(part or chr(0x4E00 + at) for at, part in enumerate(parts))
    kept = "".join(chunk.text for chunk in chunks(text, size, is_plain=is_plain))
    assert list(dict.fromkeys(re.findall("[一-鿿]", kept))) == re.findall("[一-鿿]", text)


@pytest.mark.parametrize("text", ["`{}`", "[`{}`](https://harbour.test/a)", "**`{}`**"])
def test_html_in_a_long_code_span_stays_code(text):
    found = chunks(text.format("berth " * 80 + "<img src=x onerror=a()>" * 20))
    assert len(found) > 1 and not any("<img" in MarkdownIt("commonmark").render(chunk.text) for chunk in found)
