"""The quantity and the price that an ONIX record yields."""

import json
from decimal import Decimal

import pytest

from shelfsync.core.clock import PREVIEW_TIME_VARIABLE
from shelfsync.feeds.formats.onix_dates import read_date_range
from shelfsync.feeds.supply_selection import OnixSelector
from shelfsync.model.candidate_prices import Market
from support.feed_parsing import parse_values
from support.onix_messages import (
    EFFI_ISBN,
    build_elements,
    build_message,
    build_price,
    build_product,
    build_supply,
    build_territory,
    convert_to_short_tags,
)

AUSTRIAN_PRICE = build_price("12.40", extra_xml=build_territory("AT"))
SUPPLY = build_supply(build_price("12.00"))
WORLD = {"RegionsIncluded": "WORLD"}


@pytest.fixture(autouse=True)
def fix_calendar_time(monkeypatch):
    monkeypatch.setenv(PREVIEW_TIME_VARIABLE, "2027-06-15 12:00:00")


def read_field(field, *blocks, **settings):
    """Return the value of `field`, which must be the same in reference names and in short tags."""
    content = build_message(build_product(*blocks))
    value, short_tag_value = (
        parse_values(text, {"sku": "isbn", field: field}, **settings).get(EFFI_ISBN)
        for text in (content, convert_to_short_tags(content))
    )
    assert value == short_tag_value
    return value


def assert_value(value, expected):
    """`expected` is a number, or a part of the message of an unreadable value."""
    assert expected in str(value) if isinstance(expected, str) else value == expected


def build_date(name, role, date, date_format=None):
    attribute = f' dateformat="{date_format}"' if date_format else ""
    return f"<{name}><{name}Role>{role}</{name}Role><Date{attribute}>{date}</Date></{name}>"


def build_rights(rights_type, extra_xml="", **territory):
    children = build_elements(SalesRightsType=rights_type, Territory=build_elements(**territory))
    return build_elements(SalesRights=children + extra_xml)


def build_restriction(restriction_type, **dates):
    return build_elements(SalesRestriction=build_elements(SalesRestrictionType=restriction_type, **dates))


def build_tax(rate):
    return build_elements(Tax=build_elements(TaxRatePercent=rate))


@pytest.mark.parametrize(
    ("availability", "on_hand", "expected_quantity"),
    [
        *[("21", 5, 5), ("20", None, 1), ("20", 0, 0), ("20", "No Stock", 0), ("10", None, 0), ("46", 5, 0)],
        *[("23", 0, 1), ("10", 40, 0), ("09", 40, 0), ("22", 3, 3)],
    ],
)
def test_quantity_depends_on_availability_and_units_on_hand(availability, on_hand, expected_quantity):
    assert (
        read_field("quantity", build_supply(availability=availability, on_hand=on_hand)) == expected_quantity
    )


@pytest.mark.parametrize(
    ("extra_xml", "expected"), [("<Reserved>4</Reserved>", 5), ("<Proximity>01</Proximity>", 1)]
)
def test_reserved_units_and_upper_bounds_are_not_offered(extra_xml, expected):
    assert (
        read_field("quantity", build_supply(on_hand=9).replace("</Stock>", f"{extra_xml}</Stock>"))
        == expected
    )


@pytest.mark.parametrize(
    ("publishing_xml", "country", "expected"),
    [
        (build_date("PublishingDate", "02", "20270616"), None, 0),
        (build_date("PublishingDate", "02", "20270615"), None, 2),
        (build_date("PublishingDate", "02", "20270615T1500+0200", "13"), None, 0),
        (build_date("PublishingDate", "02", "Autumn", "12"), None, "is not understood"),
        (build_date("PublishingDate", "01", "20290301"), None, 2),
        (build_elements(PublishingStatus="15"), None, 0),
        (build_elements(PublishingStatus="07"), None, 2),
        (build_rights("03", CountriesIncluded="AT DE"), "DE", 0),
        (build_rights("03", CountriesIncluded="AT DE"), "FR", 2),
        (build_rights("03", CountriesIncluded="AT DE"), None, "set the feed's country"),
        (build_rights("03", CountriesIncluded="US CA"), None, 2),
        (build_rights("01", **WORLD, CountriesExcluded="DE"), "DE", 0),
        (build_rights("01", **WORLD) + build_rights("06", RegionsIncluded="ECZ"), None, 0),
        (build_rights("01", CountriesIncluded="DE AT"), None, 2),
        (build_rights("01", CountriesIncluded="US"), "DE", 0),
        (build_rights("01", CountriesIncluded="US") + build_elements(ROWSalesRightsType="02"), "DE", 2),
        (
            build_rights("01", build_restriction("04"), CountriesIncluded="US") + build_rights("01", **WORLD),
            "DE",
            2,
        ),
        (build_rights("07", build_restriction("04"), CountriesIncluded="DE"), "DE", 0),
        (build_restriction("08"), None, 0),
        (build_restriction("04", EndDate="20270614"), None, 2),
        (build_restriction("09"), None, 2),
        (build_restriction("00"), None, "SalesRestrictionType '00' is not understood"),
    ],
)
def test_publishing_details_restrict_the_sale(publishing_xml, country, expected):
    detail = build_elements(PublishingDetail=publishing_xml)
    assert_value(read_field("quantity", detail, SUPPLY, country=country), expected)


@pytest.mark.parametrize(
    ("market_xml", "detail_xml"),
    [
        ("", build_date("SupplyDate", "02", "20290301")),
        ("", build_elements(OnSaleDate="20290301")),
        ("", build_elements(SupplyToCountry="GB")),
        (build_elements(MarketPublishingDetail=build_date("MarketDate", "02", "20290301")), ""),
        (build_elements(MarketPublishingDetail=build_elements(MarketPublishingStatus="12")), ""),
        (
            build_elements(Market=build_elements(Territory=build_elements(**WORLD, CountriesExcluded="DE"))),
            "",
        ),
    ],
)
def test_market_and_supplier_restrict_the_sale(market_xml, detail_xml):
    supply = SUPPLY.replace("<SupplyDetail>", f"{market_xml}<SupplyDetail>{detail_xml}")
    assert read_field("quantity", supply, country="DE") == 0


@pytest.mark.parametrize(("date", "expected_quantity"), [("20270615", 40), ("20270616", 0)])
def test_announced_units_are_for_sale_from_the_publication_date(date, expected_quantity):
    detail = build_elements(PublishingDetail=build_date("PublishingDate", "01", date))
    assert read_field("quantity", detail, build_supply(availability="10", on_hand=40)) == expected_quantity


@pytest.mark.parametrize(
    ("form", "expected"), [("ED", None), ("EA", None), ("AJ", None), ("DG", None), ("AC", 2)]
)
def test_digital_products_are_left_out_unless_only_lists_them(form, expected):
    detail = build_elements(DescriptiveDetail=build_elements(ProductForm=form))
    assert read_field("quantity", detail, SUPPLY) == expected
    assert read_field("quantity", detail, SUPPLY, only={"form": "*"}) == 2


def test_supplier_with_units_precedes_a_sold_out_one():
    sold_out = build_supply(build_price("11.00", "02"), availability="31", on_hand=0)
    foreign = build_supply(build_price("15.00", "02", "CHF"), on_hand=50)
    in_stock = build_supply(build_price("12.00", "02"), on_hand=9)
    assert [read_field(field, sold_out, foreign, in_stock) for field in ("quantity", "price")] == [9, 12]


@pytest.mark.parametrize("price_type", ["04", "14", "24", "34", "13", "23", "33", "42"])
def test_binding_price_precedes_a_recommended_one(price_type):
    assert (
        read_field("price", build_supply(build_price("19.00", "02"), build_price("24.00", price_type))) == 24
    )


@pytest.mark.parametrize(
    ("price", "expected"),
    [
        (build_price("9.00", extra_xml=build_elements(PriceQualifier="06")), 12),
        (build_price("9.00", extra_xml=build_elements(MinimumOrderQuantity=10)), 12),
        (build_price("9.00", "24"), 12),
        (build_price("9.00", "24", extra_xml=build_date("PriceDate", "15", "20270615")), 9),
        (build_price("9.00", "24", extra_xml=build_date("PriceDate", "15", "20270614")), 12),
        (build_price("9.00", extra_xml=build_date("PriceDate", "14", "202712", "01")), 12),
        (build_price("9.00", extra_xml=build_date("PriceDate", "24", "202705202706", "07")), 9),
        (build_price("9.00", extra_xml=build_date("PriceDate", "14", "20273", "04")), "the price"),
        (build_price("12.00", extra_xml=build_tax(7) + build_tax(19)), "several tax rates"),
        (build_price("12.00", extra_xml=build_elements(PricePer="01")), "whole copy"),
        (build_price("9.00", "77"), "unknown PriceType '77'"),
        (build_price("on request"), "no readable PriceAmount"),
    ],
)
def test_qualified_price_beside_a_plain_one(price, expected):
    assert_value(read_field("price", build_supply(price, build_price("12.00"))), expected)


def test_price_for_the_configured_country_precedes_a_general_price():
    prices = [AUSTRIAN_PRICE, build_price("12.00", extra_xml=build_territory("LU DE")), build_price("13.00")]
    assert read_field("price", build_supply(*prices), country="DE") == 12


def test_prices_for_two_countries_need_the_country_setting():
    supply = build_supply(AUSTRIAN_PRICE, build_price("12.00", extra_xml=build_territory("DE")))
    assert "set the feed's country" in read_field("price", supply)


@pytest.mark.parametrize(
    "price",
    [build_price("15.00", currency="CHF"), build_price("6.00", "05")],
    ids=["other currency", "cost only"],
)
def test_record_without_an_applicable_retail_price_has_an_error(price):
    assert "no retail price for today in EUR" in read_field("price", build_supply(price))


@pytest.mark.parametrize(
    ("text", "date_format", "expected_range"),
    [
        ("202712", "01", ("20271201", "20280101")),
        ("202712", "", ("20271201", "20280101")),
        ("202702", "02", ("20270111", "20270118")),
        ("20274", "03", ("20271001", "20280101")),
        ("2027", "05", ("20270101", "20280101")),
        ("20272028", "11", ("20270101", "20290101")),
        ("2027-02-28", "", ("20270228", "20270301")),
    ],
)
def test_date_formats(text, date_format, expected_range):
    assert read_date_range({"Date": text, "DateFormat": date_format}) == expected_range


def test_supply_as_stored_by_release_0_2_is_read():
    prices = [
        {"type": "04", "amount": "12.00", "currency": "EUR", "countries": "DE", "ends": "20270701"},
        {"type": "04", "amount": "14.00", "currency": "EUR", "tax_rate": "7", "starts": "20270701"},
    ]
    cells = {"supply": json.dumps([{"availability": "21", "quantity": "3", "prices": prices}])}
    # It is past midnight in Berlin.
    derived = OnixSelector(Market("EUR", "DE", "2027-06-30 22:30:00"), "Europe/Berlin").derive_cells(cells)
    assert (derived.cells["price"], Decimal(derived.cells["quantity"])) == ("14.00 EUR", 3)
