"""Finds, for `init`, the columns of a flat table that name a variant's product and its options."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from shelfsync.commands.setup.feed_sample import FeedSample
from shelfsync.commands.setup.value_detection import is_code
from shelfsync.config.feeds import LIST_SEPARATOR
from shelfsync.config.products import MAX_OPTIONS
from shelfsync.feeds.formats.named_parameters import get_path_label
from shelfsync.feeds.header_words import split_header_words
from shelfsync.resources.products.title_options import strip_option_values

_COLOR_WORDS = "color colour farbe couleur colore cor kleur kolor barva farg farve boja renk culoare цвет"
_SIZE_WORDS = (
    "size größe groesse taille talla taglia tamanho maat rozmiar velikost velicina storlek beden marime "
    "размер"
)
# Google Merchant's further variant attributes.
_OPTION_WORDS = frozenset(split_header_words(f"{_COLOR_WORDS} {_SIZE_WORDS} material pattern"))
_NEUTRAL_WORDS = frozenset(["name", "product", "variant", "item", "eu", "uk", "us"])
_LETTER_SIZE_PATTERN = re.compile(r"(X{0,4}|[2-6]X)[SL]|M", re.IGNORECASE)
# Google's, Heureka's and YML's. These mean the rows of one product, whatever their titles are.
_GROUP_ID_PATTERN = re.compile(r"item[ _]?group[ _]?id|@group_id", re.IGNORECASE)
# Matches a header without its spaces and punctuation.
_STYLE_HEADER_PATTERN = re.compile(
    r"(style|modell?[oe]?|parent|master|vaterartikel)(id|no|nr|number|nummer|code|sku|ref)?"
)
# The share of a sample's rows that must fit a grouping.
_MIN_RATIO = 0.9


class VariantColumnFinder:
    """Searches the columns of `sample`, except for `mapped_indexes`. A column is given by its index."""

    def __init__(self, sample: FeedSample, mapped_indexes: Collection[int]) -> None:
        self._sample = sample
        self._headers = sample.table.headers
        self._rows = [row for row in sample.list_rows() if any(row)]
        self._unmapped_indexes = [
            index
            for index, header in enumerate(self._headers)
            if header.strip() and index not in mapped_indexes and any(row[index] for row in self._rows)
        ]

    def list_option_columns(self) -> list[int]:
        """Return the columns whose header names a color or a size, or whose values are S, M and L."""
        return [index for index in self._unmapped_indexes if self._is_option_column(index)]

    def _is_option_column(self, index: int) -> bool:
        header = self._headers[index]
        words = set(split_header_words(get_path_label(header) or header)) - _NEUTRAL_WORDS
        values = self._sample.list_column_values(index)
        if "../" in header or any(LIST_SEPARATOR in value for value in values):
            return False
        sizes = {value.upper() for value in values if _LETTER_SIZE_PATTERN.fullmatch(value)}
        return (len(words) == 1 and words <= _OPTION_WORDS) or (
            len(sizes) > 2 and 2 * len(sizes) >= len(set(values))
        )

    def find_group_id_column(self) -> int | None:
        """Return the column that its header declares to be the group's identifier."""
        return next(
            (
                index
                for index in self._unmapped_indexes
                if _GROUP_ID_PATTERN.fullmatch(self._headers[index].strip())
            ),
            None,
        )

    def find_style_column(self, title_index: int | None) -> int | None:
        """Return the column whose rows differ in their options and make one product.

        It needs two of: a header such as "Style", codes as values, and one title apart from the option
        values. The last resort is `title_index`.
        """
        option_indexes = self.list_option_columns()
        indexes = [index for index in self._unmapped_indexes if index not in option_indexes]
        style_indexes = [index for index in indexes if _STYLE_HEADER_PATTERN.fullmatch(self._get_name(index))]
        for index in style_indexes if title_index is None else [*style_indexes, *indexes, title_index]:
            if not (
                self.list_varying_columns(index, option_indexes) and self.is_unique([index, *option_indexes])
            ):
                continue
            if title_index is None or index == title_index:
                return index
            groups = self._list_groups(index)
            match_count = 0
            for rows in groups:
                titles = {self._strip_title(row, title_index, option_indexes) for row in rows} - {""}
                # A style can also be "casual", and an equal price or date says nothing about tomorrow's rows.
                evidence = (index in style_indexes, is_code(rows[0][index]), len(titles) == 1)
                match_count += sum(evidence) >= 2
            if match_count >= _MIN_RATIO * len(groups):
                return index
        return None

    def list_varying_columns(self, group_index: int, indexes: Sequence[int]) -> list[int]:
        """Return those of `indexes` that have several values within a group of `group_index`."""
        groups = self._list_groups(group_index) if indexes else []
        return [index for index in indexes if _count_combinations(groups, [index]) > len(groups)]

    def select_options(self, group_index: int) -> list[int]:
        """Return the option columns, and the named parameters that tell further variants of a group apart."""
        groups = self._list_groups(group_index)
        indexes = self.list_option_columns()
        for index in self._unmapped_indexes:
            is_parameter = get_path_label(self._headers[index])
            if is_parameter and _count_combinations(groups, [*indexes, index]) > _count_combinations(
                groups, indexes
            ):
                indexes.append(index)
        varying_indexes = self.list_varying_columns(group_index, indexes)
        return sorted(sorted(indexes, key=lambda index: index not in varying_indexes)[:MAX_OPTIONS])

    def is_unique(self, indexes: Sequence[int]) -> bool:
        """Return whether hardly any rows that have the first of `indexes` are equal in all of them."""
        rows = [row for row in self._rows if row[indexes[0]]]
        return _count_combinations([rows], indexes) >= _MIN_RATIO * len(rows)

    def has_options_in_titles(
        self, title_index: int, group_index: int, option_indexes: Sequence[int]
    ) -> bool:
        """Return whether the titles within a group differ, and do so less without their option values."""
        return any(
            len({self._strip_title(row, title_index, option_indexes) for row in rows})
            < len({row[title_index] for row in rows})
            for rows in self._list_groups(group_index)
        )

    def _get_name(self, index: int) -> str:
        return "".join(split_header_words(self._headers[index]))

    def _list_groups(self, index: int) -> list[list[list[str]]]:
        """Return the rows of each non-blank value that several rows have."""
        rows_by_key = defaultdict(list)
        for row in self._rows:
            rows_by_key[row[index]].append(row)
        return [rows for key, rows in rows_by_key.items() if key and len(rows) > 1]

    @staticmethod
    def _strip_title(row: list[str], title_index: int, option_indexes: Sequence[int]) -> str:
        return strip_option_values(row[title_index], (row[index] for index in option_indexes))


def _count_combinations(groups: Iterable[list[list[str]]], indexes: Sequence[int]) -> int:
    return sum(len({tuple(row[index] for index in indexes) for row in rows}) for rows in groups)
