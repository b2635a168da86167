import pytest

from duracrawl.markup.decoding import codec_for, decode_html
from duracrawl.parse.sitemaps import read_sitemap

SENTENCES = {
    "windows-1252": "Le café où nous déjeunons est fermé pendant l’été, mais il rouvrira dès la rentrée.",
    "windows-1250": "Příliš mnoho lidí čeká na nádraží, protože vlak má zpoždění a ještě nepřijel.",
    "iso-8859-2": "Książka leży na stole, a śnieg pada już od świtu, więc zostaję dziś w domu.",
    "windows-1254": "Bugün hava çok güzel olduğu için çocuklar dışarıda oynamayı düşünüyor.",
    "windows-1257": "Šiandien mūsų mieste labai gražus oras, todėl vaikai žaidžia lauke už namų.",
    "koi8-r": "Сегодня в городе хорошая погода, и дети играют на улице.",
    "shift_jis": "今日は天気が良いので、子供たちは外で遊んでいます。",
    "euc-jp": "今日は天気が良いので、子供たちは外で遊んでいます。",
    "euc-kr": "오늘은 날씨가 좋아서 아이들이 밖에서 놀고 있습니다.",
    "gb18030": "今天天气很好，所以孩子们都在外面玩。",
    "big5": "今天天氣很好，所以孩子們都在外面玩。",
}


@pytest.mark.parametrize("name", SENTENCES)
def test_an_encoding_that_is_not_declared_is_detected(name):
    page = f"<p>{SENTENCES[name]}</p>" * 3
    assert decode_html(codec_for(name).encode(page)[0], None) == (page, name)


@pytest.mark.parametrize(
    ("declared", "actual"),
    [("windows-1251", "cp1251"), ("ISO-8859-5", "iso8859-5"), ("ISO-8859-99", "utf-8"), ("ISO-8859-1", "utf-8-sig")],
)
def test_a_sitemap_is_read_by_its_byte_order_mark_or_else_its_declaration(declared, actual):
    text = f'<?xml version="1.0" encoding="{declared}"?><urlset><url><loc>/ж</loc></url></urlset>'
    assert read_sitemap(text.encode(actual), "http://site.test/").pages == ["http://site.test/%D0%B6"]
