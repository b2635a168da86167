import os
import subprocess
import sys

import pytest

from duracrawl import InvalidInput, read_seeds
from duracrawl.crawls.inputs.access import Access, capture
from duracrawl.crawls.inputs.config_files import read_config
from duracrawl.crawls.inputs.text_files import read_text

A, B = "https://a.test/", "https://b.test/x?ids=1,2"
NAMES = {"seeds", "seeds_file", "max_pages", "exclude", "header", "auth", "insecure", "retry_delays"}


def saved(tmp_path, content):
    (tmp_path / "file").write_bytes(content.encode() if isinstance(content, str) else content)
    return tmp_path / "file"


WESTERN = ["a", "café", "Größe", "São", "£5", "€9", "“x”", "l’eau", "©", "ÉÉ"]
SHORT_FILES = [
    "{}.de\n",
    "a.test/{}",
    "# {}\nhttps://a.test/\n",
    "{};a.test\n",
    "label = ['k={}']\n",
    "a.test/{}\n\x1a",
]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
def test_a_short_file_is_read_in_the_encoding_that_it_was_saved_in(tmp_path, encoding):
    words = WESTERN if encoding == "cp1252" else [*WESTERN, "日本語", "пример", "Łódź", "😀"]
    texts = [form.format(word) for form in SHORT_FILES for word in words]
    assert [read_text(saved(tmp_path, text.encode(encoding))) for text in texts] == [t.rstrip("\x1a") for t in texts]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_last_line_of_a_long_file_can_decide_its_encoding(tmp_path, encoding):
    assert read_text(saved(tmp_path, (f"{A}\n" * 50_000 + "café").encode(encoding))).endswith("\ncafé")


@pytest.mark.parametrize("encoding", ["shift_jis", "gbk", "cp1251"])
def test_names_in_another_legacy_encoding_do_not_hide_the_urls(tmp_path, encoding):
    assert read_seeds(saved(tmp_path, f"имя,url\r\n“пример”,{A}\r\n".encode(encoding))).seeds == [A]


@pytest.mark.parametrize(
    "content",
    [
        f"{A}\n{B}",
        f"\ufeff{A}\r\n\r\n# shops\r\n  {B} \r\n{A}",
        f"{A}\r\n{B}\r\n".encode("utf-16"),
        f"{A}\n{B}\n".encode("utf-16-le"),
        "A.TEST\rHTTPS://B.test/x?ids=1,2  # the second\r",
        f'URL\n"{A}"\n"{B}"\n',
        f'name,url,mail\nShop A,{A},info@a.test\n"B, Inc.","{B}",x@b.test\n,,\n',
        f"Kunden März 2026;;\n;;\nNr;Website;Umsatz\n1;a.test;1.234,50\n2;{B};7.5\n".encode("cp1252"),
        f"sep=;\n1.5;{A}\n2.5;{B}\n",
        f"{A}\tfirst\n{B}\tsecond\n",
        f'{A},"two\nlines"\n"{B}",second\n',
        f'referrer,url\nhttps://c.test/,{A}\nhttps://d.test/,"{B}"\n',
        f"My sites\n\n<{A}>\n\u200b{B}\xa0\n",
    ],
)
def test_a_seed_list_as_people_save_it_gives_what_a_clean_one_does(tmp_path, content):
    listed = read_seeds(saved(tmp_path, content))
    assert (listed.seeds, listed.problems) == ([A, B], [])


def test_commas_and_semicolons_inside_the_urls_of_a_plain_list_are_kept(tmp_path):
    urls = ["https://a.test/map/1,2", "https://a.test/p;v=1?q=a,b", "https://a.test/Washington,_D.C."]
    assert read_seeds(saved(tmp_path, "\n".join(urls))).seeds == urls


def test_a_bad_line_is_reported_by_number_and_the_others_are_used(tmp_path):
    listed = read_seeds(saved(tmp_path, f"{A}\nsite.test/b\nhttps://site.test10.1234/x\n{B}\n{A} {B}\n"))
    assert listed.seeds == [A, "https://site.test/b", B]
    assert [problem.split(": ")[0][-6:] for problem in listed.problems] == ["line 3", "line 5"]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "has no seeds"),
        ("# only this\nurl\n", "has no seeds"),
        ("\nnot a url\n", "line 2: 'not a url' is not a URL"),
        (b"PK\x03\x04...", "save it as plain text or CSV"),
        (f'url,note\n{A},"open\n{A}x,b\n{A}y,c\n', "line 2: a quote is never closed"),
    ],
)
def test_a_list_that_cannot_be_used_is_refused_with_the_cause(tmp_path, content, words):
    with pytest.raises(InvalidInput, match=words):
        read_seeds(saved(tmp_path, content))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_config_file_has_the_names_of_the_flags(tmp_path, encoding):
    text = "seeds = 'a.test'\r\nmax-pages = 5\r\nretry_delays = ['1s', 60]\r\n"
    text += "seeds-file = 'more.txt'\r\n[header]\r\nX-Key = 'k'"
    assert read_config(saved(tmp_path, text.encode(encoding)), NAMES) == {
        **{"seeds": ["a.test"], "max_pages": 5, "retry_delays": (1, 60)},
        **{"seeds_file": tmp_path / "more.txt", "header": ["X-Key: k"]},
    }


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("max-page = 5", "line 2: max-page is not a setting; did you mean max-pages"),
        ("max-pages = 'many'", "line 2: --max-pages takes a whole number"),
        ("insecure = 'no'", "line 2: insecure is true or false"),
        ("auth = 12345", "line 2: auth takes text"),
        ("[crawl]\nmax-pages = 1", r"line 2: crawl is not a setting; use no \[sections\]"),
        ('exclude = "\\.zip"', r"line 2.*single quotes"),
    ],
)
def test_a_bad_config_file_is_refused_with_its_line(tmp_path, line, words):
    with pytest.raises(InvalidInput, match=words):
        read_config(saved(tmp_path, f"# Ours\n{line}\n"), NAMES)


@pytest.mark.parametrize(
    ("content", "seeds", "reported"),
    [
        (f"{A}x,y\nhttps://b.test/tags/news,links\n", [A + "x,y", "https://b.test/tags/news,links"], []),
        (f"#1,{A}\n#2,https://b.test/\n", [A, "https://b.test/"], []),
        ("Logo URL,Website\nhttps://cdn.test/a.png,a.test\n", [A], []),
        (
            f'- {A}\n"https://b.test/",\nc.test\nd.test\n',
            [A, "https://b.test/", "https://c.test/", "https://d.test/"],
            [],
        ),
        ("my-site:8080/docs\na.test\n", ["https://my-site:8080/docs", A], []),
        ("a.test,b.test,c.test\n", [A], [1]),
        (f"b.test c.test\n{A}\n{A}x | Title\n{A}\n", [A], [1, 3]),
        (f'{A}\n"https://b.test/x\n', [A], [2]),
    ],
)
def test_no_seed_is_lost_or_changed_without_a_word(tmp_path, content, seeds, reported):
    listed = read_seeds(saved(tmp_path, content))
    assert listed.seeds == seeds
    assert [int(problem.split(", line ")[1].split(":")[0]) for problem in listed.problems] == reported


def test_a_cookies_file_gives_the_same_bytes_in_any_locale(tmp_path):
    code = "import sys; from duracrawl.crawls.inputs.access import Access, capture\n"
    code += "print(ascii(capture(Access(cookies_file=sys.argv[1])).cookies[0].value))"
    path = saved(tmp_path, "a.test\tFALSE\t/\tFALSE\t0\tname\tJosé\n")
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert subprocess.check_output([sys.executable, "-c", code, path], env=ascii_only) == b"'Jos\\xc3\\xa9'\n"


def test_a_bad_cookie_in_a_json_export_is_named_by_its_number(tmp_path):
    path = saved(tmp_path, '[{"name": "a", "value": "1", "domain": "a.test"}, {"name": "b", "value": "2"}]')
    with pytest.raises(InvalidInput, match="See cookie 2"):
        capture(Access(cookies_file=path))
