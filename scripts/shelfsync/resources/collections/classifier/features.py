"""Extracts hashed TF-IDF features from books, in feature groups that are normalized separately.

Any change to the features invalidates the stored classifiers: increment `manager.FEATURE_VERSION`.
"""

import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from shelfsync.core.parsing.barcodes import is_isbn
from shelfsync.resources.collections.book import Book

FloatArray = NDArray[np.float32]
BoolArray = NDArray[np.bool_]

_FEATURE_INDEX_BITS = 19
FEATURE_COUNT = 1 << _FEATURE_INDEX_BITS
# The number of books per call of `count_features`, which uses about 100 bytes of memory per character.
BOOK_BATCH_SIZE = 250

_NGRAM_LENGTH = 5
# From the publisher's prefix down to a block of ten titles, which is often one series.
_ISBN_PREFIX_LENGTHS = range(6, 12)
# The L2 norm of each group's vector: words, character n-grams, title, author, ISBN, publisher, category.
_GROUP_NORMS = (1.0, 1.0, 0.4, 0.6, 0.65, 0.4, 0.7)
# The first groups are extracted from the title and the description together.
_TEXT_GROUP_COUNT = 2

# A token's hash is a polynomial in this multiplier, modulo 2^64, with the code points as coefficients.
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_MULTIPLIER_POWERS = np.cumprod(np.full(64, _HASH_MULTIPLIER))
_IS_ALPHANUMERIC_BY_CODE_POINT = np.array([chr(code_point).isalnum() for code_point in range(0x10000)])
_WORD_PATTERN = re.compile(r"[^\W_]+")


def count_features(books: Sequence[Book]) -> list[sparse.csr_array]:
    """Return a matrix of feature counts for each feature group, with one row per book.

    `books` must be normalized with `normalize_book`, and be no more than `BOOK_BATCH_SIZE`.
    """
    text_tokenizer = _Tokenizer([f"{book.title} {book.description}" for book in books])
    token_groups = [
        text_tokenizer.hash_words(),
        text_tokenizer.hash_ngrams(),
        _Tokenizer([book.title for book in books]).hash_words(),
        _Tokenizer([_build_author_tokens(book.author) for book in books]).hash_words(),
        _Tokenizer([_build_isbn_tokens(book.isbn) for book in books]).hash_words(),
        _Tokenizer([book.vendor for book in books]).hash_words(),
        _Tokenizer([book.category for book in books]).hash_words(),
    ]
    return [
        _build_count_matrix(tokens, group_index, len(books))
        for group_index, tokens in enumerate(token_groups)
    ]


def compute_idf(document_frequencies: NDArray[np.int32], book_count: int) -> FloatArray:
    """Return the smoothed inverse document frequency of each feature."""
    return (np.log((1 + book_count) / (1 + document_frequencies)) + 1).astype(np.float32)


def build_tfidf_matrix(count_matrices: list[sparse.csr_array], idf: FloatArray) -> sparse.csr_array:
    """Weight and normalize each group's counts, and combine the groups in `FEATURE_COUNT` columns.

    If the hashes of two groups collide, the row has two stored values for that column.
    """
    group_matrices = []
    for counts, norm in zip(count_matrices, _GROUP_NORMS, strict=True):
        values = (1 + np.log(counts.data)) * idf[counts.indices]
        row_scales = norm / np.sqrt(np.maximum(_sum_by_row(counts, values * values), 1))
        values *= np.repeat(row_scales, np.diff(counts.indptr))
        group_matrices.append(sparse.csr_array((values, counts.indices, counts.indptr), shape=counts.shape))
    stacked = sparse.hstack(group_matrices, format="csr")
    # The mask removes the column offset that `hstack` added to each group.
    column_indexes = stacked.indices & (FEATURE_COUNT - 1)
    return sparse.csr_array(
        (stacked.data, column_indexes, stacked.indptr), shape=(stacked.shape[0], FEATURE_COUNT)
    )


def compute_known_feature_ratio(
    count_matrices: list[sparse.csr_array], known_feature_mask: BoolArray
) -> FloatArray:
    """Return, for each book, the fraction of its distinct words and n-grams in `known_feature_mask`."""
    text_matrices = count_matrices[:_TEXT_GROUP_COUNT]
    known_counts = sum(
        _sum_by_row(matrix, known_feature_mask[matrix.indices].astype(np.float32)) for matrix in text_matrices
    )
    total_counts = sum(np.diff(matrix.indptr) for matrix in text_matrices)
    return np.asarray(known_counts / np.maximum(total_counts, 1), np.float32)


class _HashedTokens(NamedTuple):
    """Parallel arrays with one element per token occurrence."""

    text_indexes: NDArray[np.intp]
    hashes: NDArray[np.uint64]


class _Tokenizer:
    """Tokenizes and hashes many texts at once, as one array of code points.

    scikit-learn's vectorizers are too slow here, because they make a Python call for each n-gram.
    """

    def __init__(self, texts: Sequence[str]) -> None:
        # U+00AD is the soft hyphen.
        texts = [unicodedata.normalize("NFC", text).lower().replace("\xad", "") for text in texts]
        padded_text = f" {' '.join(texts)}{' ' * _NGRAM_LENGTH}"
        code_points = np.frombuffer(padded_text.encode("utf-32-le", "replace"), np.uint32)
        self._is_alphanumeric = _IS_ALPHANUMERIC_BY_CODE_POINT[np.minimum(code_points, 0xFFFF)]
        # Every separator becomes 0. Multiplying by the mask is the vectorized way to do that.
        self._code_points = (code_points * self._is_alphanumeric).astype(np.uint64)
        # The text that each character belongs to. The space before a text belongs to that text.
        self._text_indexes = np.repeat(np.arange(len(texts)), [len(text) + 1 for text in texts])

    def hash_words(self) -> _HashedTokens:
        """Hash each run of alphanumeric characters."""
        boundaries = np.flatnonzero(self._is_alphanumeric[1:] != self._is_alphanumeric[:-1]) + 1
        word_starts = boundaries[::2]
        word_lengths = boundaries[1::2] - word_starts
        # The words' characters without separators, and the index at which each word starts among them.
        characters = self._code_points[self._is_alphanumeric]
        word_offsets = np.cumsum(word_lengths) - word_lengths
        indexes_in_word = np.arange(len(characters)) - np.repeat(word_offsets, word_lengths)
        terms = characters * _MULTIPLIER_POWERS[indexes_in_word % len(_MULTIPLIER_POWERS)]
        return _HashedTokens(self._text_indexes[word_starts], np.add.reduceat(terms, word_offsets))

    def hash_ngrams(self) -> _HashedTokens:
        """Hash each character n-gram within a word. Its first and last character may be a separator."""
        character_count = len(self._text_indexes)
        inner_masks = [
            self._is_alphanumeric[offset : character_count + offset] for offset in range(1, _NGRAM_LENGTH - 1)
        ]
        ngram_starts = np.flatnonzero(np.logical_and.reduce(inner_masks))
        hashes = np.zeros(len(ngram_starts), np.uint64)
        for offset in range(_NGRAM_LENGTH):
            hashes += self._code_points[ngram_starts + offset] * _MULTIPLIER_POWERS[offset]
        return _HashedTokens(self._text_indexes[ngram_starts], hashes)


def _build_count_matrix(tokens: _HashedTokens, group_index: int, book_count: int) -> sparse.csr_array:
    """Map each token to a column, and count the occurrences per book and column."""
    # The group index salts the hash, so that one word is a different feature in each group.
    salted_hashes = (tokens.hashes ^ (tokens.hashes >> np.uint64(29))) + _MULTIPLIER_POWERS[group_index]
    mixed_hashes = salted_hashes * _HASH_MULTIPLIER
    column_indexes = (mixed_hashes >> np.uint64(64 - _FEATURE_INDEX_BITS)).astype(np.int32)
    # Row and column are packed into one integer, so that `unique` counts them and sorts them in CSR order.
    cell_keys, counts = np.unique(
        tokens.text_indexes.astype(np.int32) << _FEATURE_INDEX_BITS | column_indexes, return_counts=True
    )
    row_starts = np.searchsorted(cell_keys >> _FEATURE_INDEX_BITS, np.arange(book_count + 1)).astype(np.int32)
    return sparse.csr_array(
        (counts.astype(np.float32), cell_keys & (FEATURE_COUNT - 1), row_starts),
        shape=(book_count, FEATURE_COUNT),
    )


def _sum_by_row(matrix: sparse.csr_array, values: FloatArray) -> FloatArray:
    """Return the row sums that `matrix` would have with `values` as its stored values."""
    value_matrix = sparse.csr_array((values, matrix.indices, matrix.indptr), shape=matrix.shape)
    return np.asarray(value_matrix.sum(axis=1))


def _build_author_tokens(author: str) -> str:
    """Return one token for the whole of `author`, and one for each multi-word name that it lists.

    A token has its words sorted, so "Fontane, Theodor" and "Theodor Fontane" give the same one.
    """
    word_lists = [_WORD_PATTERN.findall(name.lower()) for name in (author, *re.split(r"[,;/&]", author))]
    tokens = {"".join(sorted(words)) for words in word_lists if len(words) > 1}
    return " ".join(tokens or word_lists[0])


def _build_isbn_tokens(isbn: str) -> str:
    """Return the prefixes of `isbn`, separated by spaces."""
    return " ".join(isbn[:length] for length in _ISBN_PREFIX_LENGTHS) if is_isbn(isbn) else ""
