"""The sync works with shops that lack bulk operations, channel handles or a single location."""

import pytest

from shelfsync.shopify import paginated_export
from support.harness import GROSS_PRICES_TOML

IMPORT_FIELDS = "sku quantity price title"
BULK_REMEDY = "switch on bulk queries and bulk mutations"


@pytest.mark.parametrize("channels_without_handle", [{"pos"}, {"pos", "online_store"}])
def test_the_online_store_is_found_where_a_publication_has_no_channels(harness, channels_without_handle):
    harness.sandbox.options.null_channels = channels_without_handle
    harness.write_config(IMPORT_FIELDS, GROSS_PRICES_TOML).write_feed("A;1;5;Emma")

    harness.run_pipelines("products")

    assert harness.shop.is_for_sale("A")


def test_a_fulfilment_services_location_can_be_named(harness):
    warehouse = harness.shop.add_location("Warehouse", is_fulfillment_service=True)
    harness.shop.add_product("A", 1, location=warehouse)
    harness.write_config(feed_settings='location = "Warehouse"').write_feed("A;3")

    harness.run_pipelines("stock")

    assert harness.shop.get_available("A", warehouse) == 3


def test_a_fulfilment_service_does_not_make_the_shops_own_location_ambiguous(harness):
    harness.shop.add_location("Print on demand", is_fulfillment_service=True)
    harness.write_config().seed_inventory(A=1)
    harness.write_feed("A;3")

    harness.run_pipelines("stock")

    assert harness.shop.get_available("A") == 3


@pytest.mark.parametrize("shop_settings", ["", "bulk_from = 1"], ids=["directly", "in bulk"])
def test_a_generic_error_is_retried(harness, shop_settings):
    harness.write_config(IMPORT_FIELDS, GROSS_PRICES_TOML, shop_settings=shop_settings).write_feed(
        "A;1;5;Emma"
    )
    harness.shop.inject_product_set_error(times=2)

    harness.run_pipelines("products")

    assert (harness.shop.is_for_sale("A"), len(harness.shop.products)) == (True, 1)


def test_without_bulk_operations_all_writes_are_direct_requests(harness_both_behaviours):
    harness = harness_both_behaviours
    harness.sandbox.options.denies_bulk_queries = True
    harness.sandbox.options.denies_bulk_mutations = True
    existing_skus = [f"S{number}" for number in range(260)]
    harness.seed_inventory(**dict.fromkeys(existing_skus, 1))
    harness.write_config(IMPORT_FIELDS, GROSS_PRICES_TOML, shop_settings="bulk_from = 2")
    harness.write_feed(*(f"{sku};2;10.10;Old" for sku in existing_skus), "A;1;5;Emma", "B;1;6;Effi")

    harness.run_pipelines("products", "prices")

    assert harness.shop.get_available_by_sku() == dict.fromkeys(existing_skus, 2) | {"A": 1, "B": 1}
    assert harness.get_prices() == dict.fromkeys(existing_skus, "10.10") | {"A": "5.00", "B": "6.00"}
    assert (
        harness.shop.is_for_sale("A"),
        harness.sandbox.bulk.operations,
    ) == (True, [])
    assert BULK_REMEDY in harness("log", "--level", "warning").stdout
    assert harness.is_noop_run("products", "prices", "nightly")


@pytest.mark.parametrize("operation_type", ["QUERY", "MUTATION"])
def test_a_denial_in_the_operations_final_status_falls_back_to_direct_requests(harness, operation_type):
    harness.write_config("sku price", GROSS_PRICES_TOML, shop_settings="bulk_from = 1").seed_inventory(A=1)
    harness.write_feed("A;11")
    for _ in range(9):
        harness.sandbox.bulk.fail_next_operation(kind=operation_type, error_code="ACCESS_DENIED")

    harness.run_pipelines("prices")

    assert harness.get_prices() == {"A": "11.00"}


def test_paginated_export_includes_nested_connections(harness):
    harness.sandbox.options.denies_bulk_queries = True
    harness.write_config(f"{IMPORT_FIELDS} image", GROSS_PRICES_TOML).write_feed(
        "A;1;5;Emma;https://example.com/dead.jpg"
    )

    harness.run_pipelines("products", "nightly")

    assert any("IMAGE_DOWNLOAD_FAILURE" in warning for warning in harness.list_warnings("A"))


def test_paginated_export_fails_beyond_the_pagination_limit(harness, monkeypatch):
    monkeypatch.setattr(paginated_export, "MAX_PAGINATED_OBJECTS", 2)
    harness.sandbox.options.denies_bulk_queries = True
    harness.write_config(IMPORT_FIELDS, GROSS_PRICES_TOML).seed_inventory(A=1, B=1, C=1)
    harness.write_feed("C;1;5;Emma")

    assert BULK_REMEDY in harness.run_pipelines("products", exit_code=1).stderr
    assert len(harness.shop.products) == 3


@pytest.mark.parametrize("operation_type", ["queries", "mutations"])
def test_doctor_names_the_remedy_for_denied_bulk_operations(harness_both_behaviours, operation_type):
    harness = harness_both_behaviours
    harness.write_config().write_feed("A;1")
    assert "ok      bulk operations" in harness("doctor").stdout

    setattr(harness.sandbox.options, f"denies_bulk_{operation_type}", True)

    (line,) = (line for line in harness("doctor").stdout.splitlines() if "bulk operations" in line)
    assert line.startswith(f"warning bulk operations: Shopify denies bulk {operation_type}, so")
    assert BULK_REMEDY in line
