"""`init --feed` maps what qualifies a price, and the shop then has the right one."""

import json
import tomllib

import pytest

from support.feed_harness import write_feed_file

SALE_HEADER = "SKU,Name,Date sale price starts,Date sale price ends,Stock,Sale price,Regular price\n"
TRADE_CSV = "SKU,Title,Stock,Price,RRP,MAP\nTV,Television,3,300.00,499.00,329.00\n"
NET_OPTIONS = ("--basis", "net", "--tax-rate", "19")
GOOGLE_ITEM = "<item><id>{}</id><title>Lamp</title><quantity>1</quantity><price>20.00 EUR</price>{}</item>"


def run_init(harness, content, *options):
    write_feed_file(harness.home / "feed.csv", content)
    return harness("init", "--feed", harness.home / "feed.csv", *(options or ("--basis", "gross"))).stdout


def read_columns(harness):
    return tomllib.loads((harness.home / "shelfsync.toml").read_text())["feeds"]["main"]["columns"]


def build_google_feed(sale_xml):
    return f"<rss><channel>{GOOGLE_ITEM.format('A', sale_xml)}{GOOGLE_ITEM.format('B', '')}</channel></rss>"


def build_parent(name, price, **prices_by_sku):
    variants = [{"sku": sku, "size": sku, "price": own, "stock": 1} for sku, own in prices_by_sku.items()]
    return {"id": name, "name": name, "price": price, "variants": variants}


PRICE_CASES = {
    "sale dates": (
        SALE_HEADER + "PAST,Cup,2020-03-01,2020-03-08,4,12,20\nSOON,Pot,2099-11-20,2099-11-27,4,12,20\n"
        "NOW,Plate,2020-12-01,2099-12-31,4,12,20\n",
        {"PAST": "20.00", "SOON": "20.00", "NOW": "12.00"},
    ),
    "sale interval": (
        build_google_feed(
            "<sale_price>12.00 EUR</sale_price><sale_price_effective_date>"
            "2020-12-01T00:00+0100/2099-12-31T23:59+0100</sale_price_effective_date>"
        ),
        {"A": "12.00", "B": "20.00"},
    ),
    "currency columns": ("sku,name,Price (USD),Price (EUR),quantity\nA,Soap,7.00,6.00,3\n", {"A": "6.00"}),
    "currency rows": (
        "sku,name,price,currency,quantity\nA,Soap,900,JPY,3\nA,Soap,6.00,EUR,3\nB,Oil,8.00,,2\nC,Salt,5,usd,2\n",
        {"A": "6.00", "B": "8.00"},
    ),
    "minor units": (
        json.dumps(
            [{"sku": "T", "name": "Tea", "stock": 1, "prices": {"price": "1250", "currency_minor_unit": 2}}]
        ),
        {"T": "12.50"},
    ),
    "parent price": (
        json.dumps({"products": [build_parent("Coat", 60, S=None, XL=66), build_parent("Hat", 40, M=None)]}),
        {"S": "60.00", "XL": "66.00", "M": "40.00"},
    ),
}


@pytest.mark.parametrize("case_name", PRICE_CASES)
def test_generated_config_imports_the_right_prices(harness, case_name):
    content, expected_prices = PRICE_CASES[case_name]
    run_init(harness, content)
    harness.run_pipelines("products")
    assert harness.get_prices() == expected_prices


def test_date_columns_are_mapped_while_they_are_blank(harness):
    run_init(harness, SALE_HEADER + "A,Cup,,,4,,20\n")
    assert {"sale_price", "sale_from", "sale_until"} <= read_columns(harness).keys()


def test_fields_of_the_last_record_are_mapped(harness):
    records = [{"sku": f"N{index}", "price": 5.5} for index in range(2100)]
    records.append({"sku": "LATE", "price": 20, "sale_price": 15, "ean": "9783161484100"})
    run_init(harness, "\n".join(map(json.dumps, records)))
    assert read_columns(harness).keys() == {"sku", "price", "sale_price", "barcode"}


def test_trade_price_without_a_markup_is_commented_out(harness):
    assert "looks like a trade price" in run_init(harness, TRADE_CSV, *NET_OPTIONS)
    columns = read_columns(harness)
    assert (columns["list_price"], columns["minimum_price"]) == ("RRP", "MAP")
    assert not {"price", "compare_at"} & columns.keys()


def test_markup_option_prices_a_trade_feed(harness):
    run_init(harness, TRADE_CSV, *NET_OPTIONS, "--markup", "30")
    harness.run_pipelines("products")
    assert harness.get_prices() == {"TV": "464.10"}


@pytest.mark.parametrize(
    ("content", "is_mapped"),
    [
        ("sku;Dealer price\nA;10\n", False),
        ("sku;Price;Cost\nA;10;10\n", False),
        ("sku;Price;Cost;RRP\nA;10;6;20\n", True),
        ("sku;Preis;Neupreis;Zustand\nA;4;20;Gut\n", True),
    ],
)
def test_only_a_trade_price_needs_a_markup(harness, content, is_mapped):
    run_init(harness, content, *NET_OPTIONS)
    assert ("price" in read_columns(harness)) == is_mapped


@pytest.mark.parametrize(
    "content", ["sku,title,qty,Price (GBP)\nA,Soap,1,7\n", "sku,title,qty,Price\nA,Soap,1,$7\n"]
)
def test_foreign_currency_is_reported_and_not_sold(harness, content):
    assert "set currency and exchange_rate" in run_init(harness, content)
    harness.run_pipelines("products")
    assert harness.get_prices() == {}


CENTS_CSV = "sku,title,qty,price,cost\nA,Atlas,1,2900,1500\nB,Bible,1,1650,800\nC,Comic,1,on request,\n"


def test_amounts_that_may_be_cents_are_commented_out(harness):
    assert "may be in cents" in run_init(harness, CENTS_CSV)
    assert read_columns(harness).keys() == {"sku", "title", "quantity"}


@pytest.mark.parametrize(("price_decimals", "expected_price"), [("2", "29.00"), ("0", "2900.00")])
def test_price_decimals_option_scales_the_prices(harness, price_decimals, expected_price):
    run_init(harness, CENTS_CSV, "--basis", "gross", "--price-decimals", price_decimals)
    harness.run_pipelines("products")
    assert harness.get_prices()["A"] == expected_price


def test_gross_price_below_the_list_price_needs_a_markup(harness):
    assert "looks like a trade price" in run_init(harness, "sku,title,qty,Price,RRP\nTV,TV,3,300.00,499.00\n")
    assert "price" not in read_columns(harness)


def test_catalog_in_cents_needs_price_decimals(harness):
    content = "ISBN,Title,RRP\n9783161484100,Atlas,2900\n"
    run_init(harness, content)
    assert "list_price" not in read_columns(harness)
    (harness.home / "shelfsync.toml").unlink()
    run_init(harness, content, "--price-decimals", "2")
    feed_table = tomllib.loads((harness.home / "shelfsync.toml").read_text())["feeds"]["main"]
    assert (feed_table["enriches"], feed_table["constants"]) == ("barcode", {"price_decimals": 2})
    assert feed_table["columns"]["list_price"] == "RRP"
