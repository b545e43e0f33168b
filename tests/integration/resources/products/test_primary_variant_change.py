"""A product's content and manual overrides survive the deletion of its primary variant."""

import json

import pytest

from integration.resources.products.helpers import EFFI_ISBN
from support.harness import GROSS_PRICES_TOML

FIELDS = "sku quantity price title barcode condition vendor description"
SETTINGS = GROSS_PRICES_TOML + '[products]\ngroup_by = "{barcode}"\noptions = { Zustand = "{condition}" }\n'


def build_row(sku, title="Effi", vendor="Reclam", description="Roman"):
    return [sku, 1, 10, title, EFFI_ISBN, {"A": "neu", "B": "gut"}[sku], vendor, description]


@pytest.fixture
def product(harness):
    """A product with the primary variant A and the variant B, whose row has another vendor."""
    harness.write_config(FIELDS, SETTINGS).write_feed(build_row("A"), build_row("B", vendor="Insel"))
    harness.run_pipelines("products")
    return harness.shop.get_product("A")


def delete_primary_variant(harness):
    harness.shop.remove_variant(harness.shop.get_variant("A"))
    harness.run_pipelines("nightly")


def test_fields_stay_until_the_remaining_row_changes(harness, product):
    delete_primary_variant(harness)
    harness.write_feed(build_row("B", vendor="Insel"))
    harness.run_pipelines("products")
    assert product.vendor == "Reclam"

    harness.write_feed(build_row("B", vendor="Suhrkamp"))
    harness.run_pipelines("products")
    assert product.vendor == "Suhrkamp"


def test_manual_override_moves_to_the_new_primary_variant(harness, product):
    harness.shop.edit_sku("A", title="Manual")
    harness.write_feed(build_row("A", title="Effi Briest"), build_row("B", title="Effi Briest"))
    harness.run_pipelines("products")

    delete_primary_variant(harness)
    overrides = json.loads(harness("list", "hand-edited", "--json").stdout)
    assert [(override["sku"], override["field"]) for override in overrides] == [("B", "title")]
    harness("resync", "B")
    harness.run_pipelines("drain")
    assert (product.title, harness.get_status()["shop"]["edited_by_hand"]) == ("Effi Briest", 0)


def test_changed_template_is_held_again_for_the_new_primary_variant(harness, product):
    harness.write_config(FIELDS, SETTINGS + 'title = "{title}, gebraucht"')
    harness.run_pipelines("products", exit_code=3)

    harness.shop.remove_variant(harness.shop.get_variant("A"))
    harness.run_pipelines("nightly")
    harness.run_pipelines("products", exit_code=3)
    assert (product.title, harness.query_item("B", "product_status")) == ("Effi", "held")
