"""Money, SKU normalization, fingerprints, batching and `Retry-After`."""

import pytest

from shelfsync.core.batching import iter_batches
from shelfsync.core.hashing import compute_fingerprint
from shelfsync.core.money import format_cents, parse_cents
from shelfsync.core.retries import parse_retry_after
from shelfsync.core.skus import normalize_sku


def test_cents_are_rounded_half_up_and_formatted_with_two_decimals():
    assert [parse_cents(amount) for amount in ("12.5", "0.005", "0.004")] == [1250, 1, 0]
    assert [format_cents(cents) for cents in (1250, 5, -100)] == ["12.50", "0.05", "-1.00"]


def test_normalized_sku_ignores_case_and_invisible_characters_but_not_leading_zeros():
    assert normalize_sku("Ｂ-17\u200b") == normalize_sku("b-17")
    assert normalize_sku("0017") != normalize_sku("17")


def test_fingerprint_does_not_depend_on_key_order():
    assert compute_fingerprint({"a": 1, "b": 2}) == compute_fingerprint({"b": 2, "a": 1})
    assert compute_fingerprint({"a": 1}) != compute_fingerprint({"a": 2})


def test_only_the_last_batch_is_short():
    assert list(iter_batches(range(5), 2)) == [[0, 1], [2, 3], [4]]
    assert list(iter_batches([], 2)) == []


@pytest.mark.parametrize(
    ("value", "expected_seconds"),
    [("2", 2), ("0.5", 0.5), ("", 0), ("-1", 0), ("soon", 0), ("Wed, 21 Oct 2015 07:28:00 GMT", 0)],
)
def test_retry_after_is_never_negative(value, expected_seconds):
    assert parse_retry_after({"Retry-After": value}) == expected_seconds
