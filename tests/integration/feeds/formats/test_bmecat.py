"""BMEcat catalogs and their updates, from the file to the shop."""

from datetime import UTC, datetime, timedelta

from support.bmecat_catalogs import (
    build_article,
    build_catalog,
    build_details,
    build_first_price_columns,
    build_price,
)
from support.feed_harness import write_feed_file

DETAILS = build_details(build_price("10.00"))
TITLE_COLUMNS = {"sku": "SUPPLIER_PID", "title": "PRODUCT_DETAILS/DESCRIPTION_SHORT[1]"}
RECORDS_SETTING = 'records = "/BMECAT/T_NEW_CATALOG/PRODUCT"\n'


def test_each_article_has_its_own_price_type_and_dates(supplier):
    start_date = f"{datetime.now(UTC) + timedelta(days=2):%Y-%m-%d}"
    settings = RECORDS_SETTING + 'basis = "net"\nconstants = { quantity = 1 }\noff_sale_after_hours = 999'
    harness = supplier.write_config(
        TITLE_COLUMNS | build_first_price_columns("net_customer"), settings
    ).harness
    supplier.load_content(
        build_catalog(
            build_article("A", build_details(build_price("8.00", "net_customer"))),
            build_article("B", DETAILS, build_details(build_price("12.00"), VALID_START_DATE=start_date)),
            build_article("C", build_details(build_price("20.00", "gros_list"))),
        )
    )
    harness.run_pipelines("products", "stock")
    assert harness.get_prices() == {"A": "9.52", "B": "11.90", "C": "20.00"}
    harness.advance_clock(2.1)
    harness.run_pipelines("stock")
    assert harness.get_prices()["B"] == "14.28"


def test_updates_follow_a_full_catalog(supplier):
    supplier.write_config(TITLE_COLUMNS | {"price": "price"}, RECORDS_SETTING)
    per_ten = "<PRODUCT_ORDER_DETAILS><PRICE_QUANTITY>10</PRICE_QUANTITY></PRODUCT_ORDER_DETAILS>"
    full_catalog = build_catalog(build_article("A", per_ten, DETAILS), build_article("B", DETAILS))
    original_values = supplier.parse_content(full_catalog)

    articles = build_article("B", DETAILS, mode="delete"), build_article("C", DETAILS)
    values = supplier.parse_content(build_catalog(*articles, transaction="T_UPDATE_PRODUCTS"))
    assert values == {"A": ("Part A", 1), "C": ("Part C", 10)}

    new_details = build_details(build_price("20.00"))
    articles = [f"<PRODUCT><SUPPLIER_PID>{sku}</SUPPLIER_PID>{new_details}</PRODUCT>" for sku in "AX"]
    values = supplier.parse_content(build_catalog(*articles, transaction="T_UPDATE_PRICES"))
    assert values == {"A": ("Part A", 2), "C": ("Part C", 10)}

    assert supplier.parse_content(full_catalog + "\n") == original_values


def test_init_on_an_update_previews_no_deleted_article(harness):
    articles = build_article("KEPT", DETAILS), build_article("GONE", DETAILS, mode="delete")
    write_feed_file(harness.home / "feed.xml", build_catalog(*articles, transaction="T_UPDATE_PRODUCTS"))
    output = harness("init", "--feed", harness.home / "feed.xml").stdout
    assert "KEPT · Part KEPT · 11.90" in output
    assert "GONE" not in output
