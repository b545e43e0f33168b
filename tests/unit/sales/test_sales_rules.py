"""The pure functions of erasure, the Stripe pull and the report."""

from datetime import date

import pytest

from shelfsync.sales.erasure import iter_email_addresses, remove_personal_fields
from shelfsync.sales.payments import collect_changed_ids
from shelfsync.sales.report.earnings import list_recent_months
from shelfsync.sales.report.render import format_bar_length, format_money, format_ratio


def test_email_addresses_are_found_in_nested_values_and_free_text():
    record = {"amount": 5, "lines": [{"note": "For a.b@example.com."}], "owner": {"email": "c@example.org"}}
    assert {"a.b@example.com", "c@example.org"} <= set(iter_email_addresses(record))


@pytest.mark.parametrize(
    ("record_type", "record", "expected"),
    [
        ("customer", {"id": "c", "email": "a@b.de"}, None),
        ("order", {"id": "o", "name": "#1", "email": "a@b.de", "customer": {}}, {"id": "o", "name": "#1"}),
        ("charge", {"id": "c", "amount": 5, "description": "Anna"}, {"id": "c", "amount": 5}),
        ("refund", {"id": "r", "charge": {"id": "c", "email": "a@b.de"}}, {"id": "r", "charge": "c"}),
    ],
)
def test_personal_fields_are_removed(record_type, record, expected):
    assert remove_personal_fields(record_type, record) == expected


def test_event_affects_its_subject_and_the_related_charge_or_invoice():
    subjects = [
        {"object": "refund", "id": "re_1", "charge": "ch_1"},
        {"object": "credit_note", "id": "cn_1", "invoice": "in_1"},
        {"object": "charge", "id": "ch_2", "invoice": None},
    ]
    assert collect_changed_ids({"data": {"object": subject}} for subject in subjects) == {
        "customer": set(),
        "invoice": {"in_1"},
        "charge": {"ch_1", "ch_2"},
        "refund": {"re_1"},
    }


def test_recent_months_cross_a_year_boundary():
    assert list_recent_months(date(2027, 1, 8), 3) == ["2026-11", "2026-12", "2027-01"]


@pytest.mark.parametrize(("cents", "expected"), [(123450, "1,234.50"), (-5, "-0.05"), (None, "unknown")])
def test_money_format(cents, expected):
    assert format_money(cents) == expected


@pytest.mark.parametrize(
    ("value", "total", "expected_ratio", "expected_length"),
    [
        (1, 4, "25.0%", "25.00%"),
        (5, 4, "125.0%", "100.00%"),
        (-1, 4, "-25.0%", "0"),
        (None, 4, "–", "0"),
        (1, 0, "–", "0"),
    ],
)
def test_ratio_and_bar_length(value, total, expected_ratio, expected_length):
    assert format_ratio(value, total) == expected_ratio
    assert format_bar_length(value, total) == expected_length
