"""Maps a supplier's text for a book's condition to one of the shop's conditions."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from functools import lru_cache

_WORD = re.compile(r"[\w+]+")
_PART_SEPARATOR = re.compile(r"[()\[\],;:/]|\s[-–]\s")
_USED_TERMS = r"gebraucht(?:es)?|used|antiquarisch|second ?hand|pre ?owned|refurbished"
_USED_TERM = re.compile(rf"\b(?:{_USED_TERMS})\b")
# Words that surround the grade, as in `Used - Very Good`, `Zustand: gut`, `Neubuch` and `NewCondition`.
_FILLER_WORD = re.compile(rf"\b(?:{_USED_TERMS}|zustand)\b|(?:buch|exemplar|book|condition)\b")


class ConditionNormalizer:
    """Resolves condition texts with the synonyms in `[products.conditions]`."""

    def __init__(self, synonyms_by_condition: Mapping[str, Sequence[str]]) -> None:
        self._conditions_best_first = list(synonyms_by_condition)
        self._condition_by_key = {
            get_lookup_key(synonym): condition
            for condition, synonyms in synonyms_by_condition.items()
            for synonym in (condition, *synonyms)
        }

    def normalize_condition(self, text: str) -> str | None:
        """Return the shop's condition for `text`, or None if there is none.

        A text with several parts, such as `neu (OVP)`, resolves only if all parts give the same condition.
        """
        if condition := self._condition_by_key.get(get_lookup_key(text)):
            return condition
        conditions = set()
        for part in _PART_SEPARATOR.split(text):
            key = get_lookup_key(part)
            if key not in self._condition_by_key:
                key = get_lookup_key(_FILLER_WORD.sub("", key))
            if key:
                conditions.add(self._condition_by_key.get(key))
        return conditions.pop() if len(conditions) == 1 else None

    def is_recognized(self, text: str) -> bool:
        """Return whether `text` resolves to a condition, or at least starts with a term for "used"."""
        return bool(self.normalize_condition(text) or _USED_TERM.match(get_lookup_key(text)))

    def is_same_condition(self, first_text: str, second_text: str) -> bool:
        """Return whether both texts resolve to one condition, or differ only in case and punctuation."""
        first_condition = self.normalize_condition(first_text) or get_lookup_key(first_text)
        second_condition = self.normalize_condition(second_text) or get_lookup_key(second_text)
        return first_condition == second_condition

    def is_worse_condition(self, text: str, other_text: str) -> bool:
        """Return whether `text` is not blank and ranks below `other_text`. Unknown texts rank last."""
        return bool(text) and self._get_rank(text) > self._get_rank(other_text)

    def is_known_downgrade(self, text: str, other_text: str) -> bool:
        """Return whether `text` resolves to a condition, and that ranks below `other_text`."""
        return bool(self.normalize_condition(text)) and self.is_worse_condition(text, other_text)

    def _get_rank(self, text: str) -> int:
        condition = self.normalize_condition(text)
        return self._conditions_best_first.index(condition) if condition else len(self._conditions_best_first)


@lru_cache(maxsize=1000)
def get_lookup_key(text: str) -> str:
    """Return the case-folded words of `text`, separated by single spaces."""
    return " ".join(_WORD.findall(unicodedata.normalize("NFC", text).casefold().replace("_", " ")))
