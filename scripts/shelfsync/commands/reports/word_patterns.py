"""Compiles search words to regular expressions that ignore case, accents and the spelling of umlauts."""

import re
import unicodedata
from collections import defaultdict
from functools import cache

_COMBINING_ACCENTS = "[\u0300-\u036f]*"
_COMBINING_DIAERESIS = "\u0308"
# The Latin, Greek and Cyrillic letters.
_LETTER_CODE_POINTS = (*range(0x41, 0x530), *range(0x1E00, 0x2000))
_DIGRAPHS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "æ": "ae", "œ": "oe", "ø": "oe"})
# Unicode has no decomposition for these letters.
_BASE_LETTERS = str.maketrans("øłđı", "oldi")


def compile_word_pattern(word: str) -> re.Pattern[str]:
    """Return a pattern that matches `word` in any spelling.

    "mueller", "muller" and "müller" all match "Müller", but "schön" does not match "schon".
    """
    tokens = re.findall("[aou]e|ss|.", _transliterate_text(word))
    return re.compile("".join(map(_build_token_pattern, tokens)))


def _build_token_pattern(token: str) -> str:
    """Return the pattern for `token`, which is one character or a digraph such as "ue"."""
    # The searched text may be JSON, which escapes these two characters.
    if token in '"\\':
        return rf"\\?{re.escape(token)}"
    equivalents_by_token = _get_equivalents_by_token()
    equivalents = re.escape(equivalents_by_token[token] or token + token.upper())
    if len(token) == 1:
        return f"[{equivalents}]{_COMBINING_ACCENTS}"
    # A digraph matches its two letters, or one character such as "ü". The pattern starts with a character
    # class and looks behind, because that is much faster to search for than a leading alternation.
    first_letter_equivalents = re.escape(equivalents_by_token[token[0]])
    second_letter_pattern = _build_token_pattern(token[1])
    return (
        f"[{first_letter_equivalents}{equivalents}]{_COMBINING_ACCENTS}"
        f"(?:{second_letter_pattern}|(?<=[{equivalents}{_COMBINING_DIAERESIS}]))"
    )


@cache
def _get_equivalents_by_token() -> defaultdict[str, str]:
    """Return, for each unaccented letter or digraph, all characters that it can stand for."""
    equivalents_by_token = defaultdict[str, str](str)
    for letter in map(chr, _LETTER_CODE_POINTS):
        for token in {_transliterate_text(letter), _strip_accents(letter)}:
            equivalents_by_token[token] += letter
    return equivalents_by_token


def _transliterate_text(text: str) -> str:
    """Return `text` case-folded and without accents, with umlauts and ligatures as digraphs."""
    return _strip_accents(unicodedata.normalize("NFC", text).lower().translate(_DIGRAPHS))


def _strip_accents(text: str) -> str:
    """Return `text` case-folded and without accents."""
    decomposed_text = unicodedata.normalize("NFD", text.casefold()).translate(_BASE_LETTERS)
    return unicodedata.normalize("NFC", re.sub(_COMBINING_ACCENTS, "", decomposed_text))
