"""Stock at a location that no feed writes."""

import pytest

from support.harness import GROSS_PRICES_TOML

FIELDS = "sku quantity price title condition"
GROUPING_TOML = '[products]\ngroup_by = "{title}"\noptions = { Zustand = "{condition}" }'
MAIN_LOCATION_TOML = 'location = "Shop location"'


def test_variant_visibility_follows_own_stock_after_each_export(harness):
    harness.shop.add_location("Laden")
    rows = ["A;1;10;Effi;neu", "B;1;10;Effi;gut"]
    harness.import_rows(FIELDS, *rows, extra_toml=GROUPING_TOML, feed_settings=MAIN_LOCATION_TOML)
    harness.write_feed("A;0;10;Effi;neu", rows[1])
    harness.run_pipelines("stock")
    assert not harness.shop.is_published("A")
    for own_quantity in (3, 0):
        harness.shop.set_quantity("A", own_quantity, "Laden")
        harness.run_pipelines("nightly", "stock")
        assert harness.shop.is_published("A") is (own_quantity > 0)


@pytest.mark.parametrize("location_name", ["Ladn", "Shop location"], ids=["unknown", "written by a feed"])
def test_invalid_own_location_is_reported_and_stock_is_still_synced(harness, location_name):
    harness.write_config(extra_toml=GROSS_PRICES_TOML, shop_settings=f'own_locations = ["{location_name}"]')
    harness.seed_inventory(A=2)
    harness.write_feed("A;1")
    result = harness.run_pipelines("stock")
    assert "shop.own_locations" in result.stdout + result.stderr
    assert harness.shop.get_available("A") == 1
    assert "shop.own_locations" in harness("doctor", exit_code=2).stdout
