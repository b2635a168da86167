"""What a page says in its own words, if that gives cause to doubt that it is a page.

These are only signs. The checkpoint judges, with what it knows of the site. A page with much to say gives none.
"""

import re

from selectolax.lexbor import LexborHTMLParser, LexborNode

from duracrawl.model.parsing import Gist, LoginSign
from duracrawl.model.wording import printable
from duracrawl.parse.empty_shells import is_only_a_shell
from duracrawl.parse.landmarks import Landmarks
from duracrawl.urls.roles import NOT_FOUND_PATH

_MUCH_TO_SAY = 1500  # Characters, here and below.
_OPENING = 400
_A_LINE = 200
_FRAME = ["script", "style", "template", "svg", "nav", "footer", "aside", "dialog", "select"]
_FRAME_ROLES = ("banner", "navigation", "contentinfo", "dialog")
_ON_EVERY_PAGE = ("div[class*=cookie i]", "div[id*=cookie i]", "#blazor-error-ui")
_MORE_FRAME = ", ".join(["header", ".modal", *_ON_EVERY_PAGE, *(f"[role={role}]" for role in _FRAME_ROLES)])
_NOT_ITS_OWN = frozenset({*_FRAME, "header", "a"})
_HIDDEN = "[hidden], .hidden, form[id*=hidden], [style*='display:none'], [style*='display: none']"

_A_PAGE = r"(?:page|url|address|link|content|document|file|resource|article|post|product|item|listing|what you)"
_PLAINLY_NOT_FOUND = re.compile(
    rf"{_A_PAGE}\b.{{0,80}}?(?:(?:not|n't|cannot)(?: be| been)? (?:found|located)|(?:not|n't|no longer) exist"
    r"|(?:is|are) (?:no longer available|missing|gone)|(?:isn't|is not) (?:here|available)|been (?:removed|deleted))"
    rf"|(?:not|n't|cannot|unable to)(?: seem to)? (?:find|locate) (?:\w+ ){{0,3}}?{_A_PAGE}|no such {_A_PAGE}"
    r"|not found|nothing (?:was )?found|(?:error|fehler|erreur|errore|erro|ошибка) 404|404 error"
    r"|nicht (?:gefunden|finden)|(?:existiert|gibt es)(?: \w+){0,2} nicht|introuvable|non trouvée?"
    r"|n'existe (?:pas|plus)|nie (?:została? )?znalezion"
    r"|no (?:se )?(?:ha |hemos |pudo )?(?:encontrad[ao]|encontr[óa]r?|encuentra|existe)|non (?:è stata )?trovat[ao]"
    r"|non esiste|não (?:foi )?encontrad[ao]|não existe|niet (?:gevonden|vinden)|bestaat niet"
    r"|nie istnieje|nenalezen|nebyla nalezena|hittades inte|inte hittas|ikke (?:fundet|funnet)|ei löy(?:dy|tynyt)"
    r"|nem található|nu a fost găsit|bulunamadı|tidak ditemukan|không tìm thấy|δεν βρέθηκε|не найден|не существует"
    r"|не знайден|見つかりません|存在しません|不存在|找不到|未找到|찾을 수 없|غير موجود|לא נמצא|ไม่พบ"
)
_MAY_BE_NOT_FOUND = re.compile(
    r"\b(?:404|wh?oops|oops|uh[- ]oh|hoppla|oups|nothing (?:to see )?here|dead end|wrong turn|broken link"
    r"|(?:you're|you are|you seem|you look|got) lost|unknown (?:page|address|url)|invalid (?:page|url)"
    r"|(?:page|address|url)\b.{0,20}(?:unavailable|missing|moved|never existed|not on this)|no page|\w+n't find"
    r"|no longer here|nothing at this|no results for this)\b"
)
_SENDS_ON = re.compile(
    r"""(?:content=["']?\d{1,2} ?; ?url=|location(?:\.href|\.replace\(|\.assign\()?(?: ?= ?)?(?=["']))"""
    r"""["']?([^"'?> ]{1,200})""",
    re.IGNORECASE,
)
_LOG_IN = re.compile(
    r"\b(?:(?:log|sign)(?:ged|ed)?[ -]?(?:in|on|out)|session (?:has )?(?:expired|timed out|ended)|authenticat\w+"
    r"|anmeld\w+|einloggen|connexion|connecte[rz]|inici\w+ (?:de )?sesión|accedi|entrar|inloggen|zaloguj|войти|вход)\b"
    r"|ログイン|登录|登入|로그인"
)
_MUST_LOG_IN = re.compile(
    r"session (?:has )?(?:expired|timed out|ended)|(?:please|must|need to) (?:be )?(?:log|sign)(?:ged|ed)? ?(?:in|on)"
)
_NAMED_LOG_IN = re.compile(rf"(?:(?:please|user|member|customer) )?(?:{_LOG_IN.pattern})(?: to .{{1,40}}| required)?")


def find_gist(document: LexborHTMLParser, landmarks: Landmarks, source: str) -> Gist | None:
    headings = [_words(node) for node in (landmarks.title, landmarks.h1) if node]
    heading = " | ".join(headings)[:500]
    if not (_LOG_IN.search(heading) or _sign_of_not_found(heading)) and says_more_than(_MUCH_TO_SAY, document):
        return None
    own = LexborHTMLParser(source)
    own.strip_tags(_FRAME)
    if own.body is None:
        return None
    # Some applications have all of their content for visitors without scripts.
    notices = [node for node in own.body.css("noscript") if len(_words(node)) < 300]
    for node in [*own.body.css(_MORE_FRAME), *notices]:
        if node.tag != "body" and not node.css_first("main, h1 ~ p"):
            node.remove(recursive=False)
    onward = _sent_on_to(source) if len(_words(own.body)) <= _A_LINE else ""
    links, login = len(own.css("a[href]")), _sign_of_a_login(own, headings, onward)
    own.strip_tags(["a", "button", "label"])
    text = _words(own.body)
    is_shell = is_only_a_shell(document, own, text, links)
    opening = _words(own.css_first("main, [role=main], #content") or own.body)[:_OPENING]
    phrase = _sign_of_not_found(heading) or (_sign_of_not_found(opening) if len(text) <= _MUCH_TO_SAY else "")
    if not phrase and (phrase := onward if NOT_FOUND_PATH.search(f"/{onward}") else ""):
        text, is_shell = f"{text} leads to {onward}".strip(), False
    if not (phrase or login or is_shell):
        return None
    return Gist(
        heading=heading,
        text=text[:_MUCH_TO_SAY],
        length=len(text),
        not_found=phrase,
        is_plainly_not_found=any(map(_PLAINLY_NOT_FOUND.search, (heading, opening))),
        login=login,
        is_shell=is_shell,
    )


def _sent_on_to(source: str) -> str:
    """By a refresh or a script, without its query."""
    return printable(found[1].lower()) if (found := _SENDS_ON.search(source)) else ""


def says_more_than(characters: int, document: LexborHTMLParser) -> bool:
    """At a glance, which spares most pages a second parse."""
    size, waiting = 0, [document.body]
    while waiting and size <= characters:
        node = waiting.pop()
        while node is not None and size <= characters:
            if (tag := node.tag) in ("-text", "p", "pre"):
                size += len((node.text_content or node.text()).strip())
            elif tag not in _NOT_ITS_OWN and not (tag == "div" and node.attributes.get("role") in _FRAME_ROLES):
                waiting.append(node.next)
                node = node.child
                continue
            node = node.next
    return size > characters


def _sign_of_not_found(text: str) -> str:
    found = _PLAINLY_NOT_FOUND.search(text) or _MAY_BE_NOT_FOUND.search(text)
    return found[0] if found else ""


def _sign_of_a_login(own: LexborHTMLParser, headings: list[str], onward: str) -> LoginSign:
    """A form that stands beside content, or that sets a password, is a part of a page."""
    main = own.css_first("main, [role=main]") or own.body
    assert main
    for node in main.css(_HIDDEN):
        if node.tag != "body" and node.css_first("input[type=password i]"):
            node.remove(recursive=False)
    text = _words(main)
    length = len(text) - sum(len(_words(node)) for node in main.css("a, button, label"))
    named = [part.strip(" .!:") for heading in headings for part in re.split(r"[|·•–—‹»:]| - ", heading)]
    is_so_named, says_so = any(map(_NAMED_LOG_IN.fullmatch, named)), _LOG_IN.search(" ".join([*headings, text]))
    if length > 700 and not is_so_named:
        return ""
    passwords = [form.css("input[type=password i]") for form in main.css("form") or [main]]
    if any(len(each) == 1 and each[0].attributes.get("autocomplete") != "new-password" for each in passwords):
        return "plain" if length <= (500 if is_so_named else 200 if says_so else 0) else "weak"
    leads_there = _LOG_IN.search(onward.replace("_", " ")) or main.css_first("input[name=SAMLRequest]")
    return "weak" if length <= _A_LINE and (is_so_named or leads_there or _MUST_LOG_IN.search(text)) else ""


def _words(node: LexborNode) -> str:
    words = " ".join(node.text(separator=" ").split())
    return (words if words.isprintable() else printable(words)).lower().replace("’", "'")
