"""Normalizes language names and codes from feeds to ISO 639-1."""

import re
import unicodedata
from functools import lru_cache

# One line per language: ISO 639-1, then ISO 639-2 and the names in English, German and the language itself.
_LANGUAGE_ALIASES = """
    de deu ger german deutsch dt dtsch allemand tedesco duits
    en eng english englisch engl anglais inglese engels
    fr fra fre french französisch franzoesisch franz frz français francais
    es spa spanish spanisch span español espanol castellano
    it ita italian italienisch ital italiano
    nl nld dut dutch niederländisch niederlaendisch holländisch nederlands
    pt por portuguese portugiesisch português
    ru rus russian russisch russ русский
    uk ukr ukrainian ukrainisch українська
    pl pol polish polnisch polski
    cs ces cze czech tschechisch čeština
    sk slk slo slovak slowakisch slovenčina
    sl slv slovenian slowenisch slovenščina
    hr hrv croatian kroatisch hrvatski
    sr srp serbian serbisch srpski
    bg bul bulgarian bulgarisch български
    ro ron rum romanian rumänisch română
    hu hun hungarian ungarisch magyar
    el ell gre greek griechisch neugriechisch ελληνικά
    tr tur turkish türkisch tuerkisch türkçe
    sv swe swedish schwedisch svenska
    da dan danish dänisch daenisch dansk
    no nor nb nob nn nno norwegian norwegisch norsk
    fi fin finnish finnisch suomi
    ca cat catalan katalanisch català
    la lat latin latein lateinisch latina
    ar ara arabic arabisch العربية
    fa fas per persian persisch farsi
    he heb hebrew hebräisch עברית
    zh zho chi chinese chinesisch 中文
    ja jpn japanese japanisch 日本語
    ko kor korean koreanisch 한국어
"""
_CODES_BY_ALIAS = {
    alias: line.split()[0] for line in _LANGUAGE_ALIASES.casefold().splitlines() for alias in line.split()
}
_UNSPECIFIED_PATTERN = re.compile(
    r"[\W\d]*|und|mul|zxx|mis|unknown|unbekannt|none|null|keine angabe|n/?a|k\.? ?a\.?"
)
_SEPARATOR_PATTERN = re.compile(r"[,;/|+&]|\s(?:und|and)\s")
_PARENTHESES_PATTERN = re.compile(r"\([^()]*\)")
_REGION_SUFFIX_PATTERN = re.compile(r"(?<=^[a-z]{2})[-_].*")
_MAX_CODE_LENGTH = 3


@lru_cache(maxsize=1024)
def parse_language_codes(text: str) -> frozenset[str]:
    """Return the codes of the languages in `text`. An unknown language is returned as its casefolded name."""
    text = _PARENTHESES_PATTERN.sub("", unicodedata.normalize("NFC", text).casefold()).strip()
    if _UNSPECIFIED_PATTERN.fullmatch(text):
        return frozenset()
    return frozenset(code for name in _SEPARATOR_PATTERN.split(text) for code in _look_up_codes(name.strip()))


def _look_up_codes(name: str) -> list[str]:
    """Return the codes of the known aliases in `name`, or `name` itself if it contains none."""
    if _UNSPECIFIED_PATTERN.fullmatch(name):
        return []
    words = re.findall(r"\w+", _REGION_SUFFIX_PATTERN.sub("", name))
    # In a phrase, such as "in deutsch" or "no text", a short word is not a language code.
    aliases = words if len(words) == 1 else [word for word in words if len(word) > _MAX_CODE_LENGTH]
    codes = [_CODES_BY_ALIAS[alias] for alias in aliases if alias in _CODES_BY_ALIAS]
    return codes or [" ".join(words)]
