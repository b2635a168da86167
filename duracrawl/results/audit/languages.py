"""The codes that search engines take in `hreflang`: ISO 639-1, and if need be a script and an ISO 3166 country."""

import re
from functools import cache
from importlib.resources import files

_LANGUAGES = (
    "aa ab ae af ak am an ar as av ay az ba be bg bi bm bn bo br bs ca ce ch co cr cs cu cv cy da de dv dz ee el en eo "
    "es et eu fa ff fi fj fo fr fy ga gd gl gn gu gv ha he hi ho hr ht hu hy hz ia id ie ig ii ik io is it iu ja jv ka "
    "kg ki kj kk kl km kn ko kr ks ku kv kw ky la lb lg li ln lo lt lu lv mg mh mi mk ml mn mr ms mt my na nb nd ne ng "
    "nl nn no nr nv ny oc oj om or os pa pi pl ps pt qu rm rn ro ru rw sa sc sd se sg si sk sl sm sn so sq sr ss st su "
    "sv sw ta te tg th ti tk tl tn to tr ts tt tw ty ug uk ur uz ve vi vo wa wo xh yi yo za zh zu"
)
_TAG = re.compile(r"([a-z]{2})(?:-[a-z]{4})?(?:-([a-z]{2}))?")


def is_language_tag(tag: str) -> bool:
    if parts := _TAG.fullmatch(tag := tag.strip().lower()):
        return parts[1] in _LANGUAGES and (parts[2] is None or parts[2].upper() in _countries())
    return tag == "x-default"


@cache
def _countries() -> set[str]:
    return set(re.findall(r"(?m)^([A-Z]{2})\t", files("tzdata").joinpath("zoneinfo/iso3166.tab").read_text("utf-8")))
