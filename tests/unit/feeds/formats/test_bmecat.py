"""The price that a BMEcat article yields."""

from decimal import Decimal

import pytest

from shelfsync.config.feeds import Feed
from shelfsync.feeds.column_mapping import ColumnMapping
from shelfsync.feeds.formats.supply import BMECAT_SUPPLY_COLUMN
from shelfsync.feeds.row import FeedRow
from shelfsync.store.feed_states import FeedSchema
from support.bmecat_catalogs import (
    build_article,
    build_catalog,
    build_details,
    build_first_price_columns,
    build_price,
)
from support.feed_parsing import parse_values

PRICE = build_price("10.00")
PER_HUNDRED = "<PRODUCT_ORDER_DETAILS><PRICE_QUANTITY>100</PRICE_QUANTITY></PRODUCT_ORDER_DETAILS>"
PAST_DATETIME = '<DATETIME type="valid_end_date"><DATE>2020-12-31</DATE></DATETIME>'
SETTINGS_BY_STYLE = {
    "derived columns": {"columns": {"sku": "SUPPLIER_PID", "price": "price"}},
    "paths": {
        "columns": {
            "sku": "SUPPLIER_PID",
            "price": build_first_price_columns("net_customer")["price"],
        },
        "records": "/BMECAT/T_NEW_CATALOG/PRODUCT",
    },
}
# The expected amount, or a part of the message of an unreadable one.
CASES = {
    "periods": (
        build_details(PAST_DATETIME, build_price("8"))
        + build_details(PRICE, VALID_START_DATE="2021-01-01", VALID_END_DATE="9999-12-31")
        + build_details(build_price("14"), VALID_START_DATE="2099-01-01"),
        10,
    ),
    "expired": (build_details(PAST_DATETIME, PRICE), "no price of one unit for today"),
    "invalid date": (build_details(PRICE, VALID_END_DATE="soon"), "date that is not understood"),
    "tiers": (build_details(build_price("8", LOWER_BOUND=100), build_price("10", LOWER_BOUND=1)), 10),
    "bulk only": (build_details(build_price("8", LOWER_BOUND=100)), "no price of one unit"),
    "factor": (build_details(build_price("100", PRICE_FACTOR="0.8")), 80),
    "price quantity": (PER_HUNDRED + build_details(build_price("50")), Decimal("0.5")),
    "three decimals": (build_details(build_price("4.125")), Decimal("4.125")),
    "currencies": (build_details(build_price("30", PRICE_CURRENCY="CHF"), PRICE), 10),
    "best type": (build_details(build_price("20", "nrp"), PRICE, build_price("7", "net_customer")), 7),
    "territories": (
        build_details(build_price("9", TERRITORY="AT"), build_price("10", TERRITORY="DE")),
        "set the feed's country",
    ),
    "formula": (build_details(build_price("", PRICE_FORMULA="x")), "PRICE_FORMULA, which is not understood"),
    "daily price": (build_details(PRICE, DAILY_PRICE="true"), "DAILY_PRICE"),
    "other unit": (build_details(build_price("10", PRICE_BASE="<PRICE_UNIT>KGM</PRICE_UNIT>")), "PRICE_BASE"),
    "surcharge": (
        build_details(PRICE)
        + "<USER_DEFINED_EXTENSIONS><UDX.SURCHARGE>2</UDX.SURCHARGE></USER_DEFINED_EXTENSIONS>",
        "surcharge",
    ),
}


@pytest.mark.parametrize("style", SETTINGS_BY_STYLE)
@pytest.mark.parametrize("case_name", CASES)
def test_price_is_that_of_one_unit_today(case_name, style):
    article_xml, expected = CASES[case_name]
    value = parse_values(build_catalog(build_article("A", article_xml)), **SETTINGS_BY_STYLE[style])["A"]
    assert expected in value if isinstance(expected, str) else value == expected


def test_currency_of_the_header_is_the_default():
    content = build_catalog(build_article("A", build_details(build_price("100"))), currency="PLN")
    settings = SETTINGS_BY_STYLE["paths"]
    assert "for today in EUR" in parse_values(content, **settings)["A"]
    assert parse_values(content, **settings, currency="PLN", exchange_rate=0.25) == {"A": 25}


def test_mapped_price_unit_divides_once():
    columns = {"sku": "SUPPLIER_PID", "price": "price", "price_unit": "PRODUCT_ORDER_DETAILS/PRICE_QUANTITY"}
    content = build_catalog(build_article("A", PER_HUNDRED, build_details(build_price("50"))))
    assert parse_values(content, columns) == {"A": (Decimal("0.5"), 100)}


def test_no_trade_price_stands_in_for_a_recommended_one():
    columns = {"sku": "SUPPLIER_PID", "price": build_first_price_columns("nrp")["price"]}
    articles = (
        build_article("A", build_details(PRICE, build_price("20", "nrp"))),
        build_article("B", build_details(PRICE)),
    )
    values = parse_values(build_catalog(*articles), columns)
    assert values["A"] == 20
    assert "no price" in values["B"]


def test_row_as_stored_by_release_0_2_keeps_its_price():
    path = build_first_price_columns("net_list")["price"]
    feed = Feed(source="catalog.xml", columns={"sku": "SUPPLIER_PID", "price": path})
    schema = FeedSchema(headers=["SUPPLIER_PID", path, BMECAT_SUPPLY_COLUMN], decimal_separator_evidence={})
    row = FeedRow({"SUPPLIER_PID": "A", path: "4.125"}, ColumnMapping(feed, schema, "EUR"))
    assert row.get_number("price") == Decimal("4.125")
