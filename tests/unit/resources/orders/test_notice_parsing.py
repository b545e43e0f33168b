"""The rows of a shipment file."""

import pytest

from shelfsync.config.orders import ShipmentsConfig
from shelfsync.core.errors import ParseError
from shelfsync.resources.orders.notice_parsing import NoticeParser

SETTINGS = ShipmentsConfig(source="x", columns={"reference": 1, "status": 2}, carriers={"Post AT": "Post"})


def parse_cells(**cells):
    return NoticeParser("a", SETTINGS).parse_row({"reference": "1001-A", **cells})


@pytest.mark.parametrize(
    ("cells", "expected_notices"),
    [
        ({"tracking_number": "00340"}, [(False, "00340", None)]),
        ({"status": "VERSANDT", "tracking_number": "-"}, [(False, "", None)]),
        ({"status": "in Bearbeitung", "tracking_number": "00340"}, []),
        ({"tracking_number": "n/a"}, []),
        ({"tracking_number": "00340", "quantity": "0"}, []),
        ({"tracking_number": "P100 | P101", "quantity": "2,00"}, [(False, "P100", 2), (False, "P101", 0)]),
        ({"tracking_number": "https://t.example/?a=1,2"}, [(False, "HTTPS", None)]),
        ({"status": "NOT_AVAILABLE", "quantity": "0"}, [(True, "", None)]),
        (
            {"supplier_sku": "A; B", "quantity": "1; 2", "status": "shipped; refused"},
            [(False, "", 1), (True, "", 2)],
        ),
        ({"status": "storniert", "quantity": "1"}, [(True, "", 1)]),
    ],
)
def test_a_row_gives_its_parcels_or_its_refusal(cells, expected_notices):
    notices = parse_cells(**cells)
    keys = [(notice.is_refusal, notice.tracking.key[:5].upper(), notice.quantity) for notice in notices]
    assert keys == expected_notices


@pytest.mark.parametrize(
    "cells",
    [
        {"status": "verladen"},
        {"tracking_number": "P100", "supplier_sku": "A; B; C", "quantity": "1; 2"},
        {"tracking_number": "3,40434E+17"},
        {"tracking_number": "<b>1234</b>"},
        {"tracking_number": "folgt"},
        {"tracking_url": "javascript:alert(1)"},
        {"tracking_number": "P100", "quantity": "-1"},
        {"tracking_number": "P100", "quantity": "1.5"},
    ],
)
def test_an_invalid_row_is_rejected(cells):
    with pytest.raises(ParseError):
        parse_cells(**cells)


@pytest.mark.parametrize(
    ("cell", "expected_carrier"), [("dhl", "DHL"), ("post at", "Post"), ("Kurier", "Kurier"), ("<b>", "")]
)
def test_a_carrier_gets_shopifys_spelling(cell, expected_carrier):
    assert parse_cells(tracking_number="P100", carrier=cell)[0].carrier == expected_carrier
