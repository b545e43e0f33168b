"""The row filters `only` and `skip`."""

import fnmatch
import re
from collections.abc import Iterator
from typing import NamedTuple

from shelfsync.config.feeds import Feed, parse_column_reference
from shelfsync.feeds.column_mapping import normalize_word
from shelfsync.feeds.columns import get_column_index
from shelfsync.feeds.formats.onix_codes import DIGITAL_FORMS

DIGITAL_FORM_RULE = "the rule for digital products"


class RowFilter(NamedTuple):
    """The values that `only` or `skip` lists for one column."""

    # "only", "skip" or `DIGITAL_FORM_RULE`.
    setting: str
    column: str
    column_index: int
    literal_values: set[str]
    # Matches the values that have a wildcard. None if there are none.
    wildcard_pattern: re.Pattern[str] | None

    def is_excluded(self, cells: list[str]) -> bool:
        """Return whether this filter excludes the row with `cells`."""
        word = normalize_word(cells[self.column_index])
        is_listed = word in self.literal_values or bool(
            self.wildcard_pattern and self.wildcard_pattern.match(word)
        )
        return is_listed != (self.setting == "only")


def iter_row_filters(feed: Feed, headers: list[str]) -> Iterator[RowFilter]:
    """Yield the feed's filters for a file with `headers`."""
    for setting, values_by_column in (("only", feed.only), ("skip", feed.skip)):
        for column, values in values_by_column.items():
            words = set(map(normalize_word, [values] if isinstance(values, str) else values))
            wildcard_words = {word for word in words if "*" in word or "?" in word}
            pattern = "|".join(map(_translate_wildcards, wildcard_words))
            column_index = get_column_index(parse_column_reference(column), headers)
            yield RowFilter(
                setting,
                column,
                column_index,
                words - wildcard_words,
                re.compile(pattern) if pattern else None,
            )


def build_digital_form_filter(feed: Feed, headers: list[str]) -> RowFilter | None:
    """Return the filter that leaves out an ONIX feed's digital products, unless `only` lists its forms."""
    if feed.enriches or "form" in map(normalize_word, feed.only):
        return None
    pattern = re.compile("|".join(_translate_wildcards(form.lower()) for form in DIGITAL_FORMS))
    return RowFilter(DIGITAL_FORM_RULE, "form", headers.index("form"), set(), pattern)


def _translate_wildcards(word: str) -> str:
    """Return the regular expression for `word`. Brackets are literal, as is a wildcard after a backslash."""
    return fnmatch.translate(re.sub(r"\\([*?])", r"[\1]", word.replace("[", "[[]")))
