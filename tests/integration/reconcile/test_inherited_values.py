"""What the merchant had set before a variant was linked: its condition, its sale and its inventory policy."""

import pytest

from support.harness import GROSS_PRICES_TOML

FIELDS = "sku quantity price title condition"
GROUPING_TOML = '[products]\ngroup_by = "{title}"\noptions = { Zustand = "{condition}" }'


def add_copy(harness, label):
    harness.shop.add_product("A", 1, title="Effi", options={"Zustand": label})


@pytest.mark.parametrize(("command", "expected_label"), [("approve", "Akzeptabel"), ("reject", "Wie neu")])
def test_linked_copy_in_a_worse_condition_is_off_sale_until_reviewed(harness, command, expected_label):
    add_copy(harness, "Wie neu")
    harness.import_rows(FIELDS, "A;1;10;Effi;akzeptabel", extra_toml=GROUPING_TOML)
    assert not harness.shop.is_for_sale("A")
    harness(command, "A")
    harness.run_pipelines("products", "stock")
    assert harness.shop.get_option_values("A") == {"Zustand": expected_label}
    assert harness.shop.is_for_sale("A")
    assert harness.is_noop_run("nightly", "products")


@pytest.mark.parametrize(
    ("label", "expected"), [("Wie neu", ("Akzeptabel", True)), ("Sehr gut", ("Sehr gut", False))]
)
def test_downgraded_copy_is_off_sale_until_its_option_is_corrected(harness, label, expected):
    add_copy(harness, label)
    harness.import_rows(FIELDS, "A;1;10;Effi;wie neu", extra_toml=GROUPING_TOML)
    assert (harness.shop.is_for_sale("A"), harness.get_status()["holds"]) == (True, [])
    harness.write_feed("A;1;10;Effi;akzeptabel")
    harness.run_pipelines("stock")
    assert not harness.shop.is_for_sale("A")
    harness.run_pipelines("products")
    assert (harness.shop.get_option_values("A")["Zustand"], harness.shop.is_for_sale("A")) == expected


def test_condition_that_no_import_manages_must_be_corrected_in_the_admin(harness):
    add_copy(harness, "Wie neu")
    harness.write_config("sku quantity condition").write_feed("A;1;akzeptabel")
    harness.run_pipelines("stock")
    assert not harness.shop.is_for_sale("A")
    harness.shop.get_option("A", "Zustand").option_values[0].name = "Akzeptabel"
    harness.run_pipelines("nightly", "stock")
    assert harness.shop.is_for_sale("A")


@pytest.mark.parametrize("resolution", ["approve", "reject", "edit"])
@pytest.mark.parametrize(("policy", "is_tracked"), [("CONTINUE", True), ("DENY", False), ("CONTINUE", False)])
def test_selling_at_zero_from_before_the_link_is_held_once(harness, policy, is_tracked, resolution):
    def get_settings():
        variant = harness.shop.get_variant("A")
        return variant.inventory_policy, variant.inventory_item.tracked

    harness.shop.add_product("A", 0, inventory_policy=policy, tracked=is_tracked)
    harness.write_config().write_feed("A;0")
    assert "1 variant can be oversold" in harness.run_pipelines("stock").stderr
    assert get_settings() == (policy, is_tracked)
    assert "continue selling" in harness("approve").stdout
    if resolution == "edit":
        harness.shop.edit_sku("A", inventory_policy="DENY", tracked=True)
    else:
        harness(resolution, "A")
    harness.write_feed("A;2")
    harness.run_pipelines("nightly", "stock")
    assert get_settings() == ((policy, is_tracked) if resolution == "reject" else ("DENY", True))
    assert harness.shop.get_available("A") == 2
    assert harness.get_status()["holds"] == []
    assert harness.is_noop_run("nightly", "stock")


@pytest.mark.parametrize("fields", ["sku quantity price", "sku quantity price compare_at"])
def test_sale_from_before_the_link_is_a_manual_price(harness, fields):
    def sync_price(price):
        harness.write_config(fields, GROSS_PRICES_TOML)
        harness.write_feed(*([sku, 2, price, ""][: len(fields.split())] for sku in "SM"))
        harness.run_pipelines("stock")
        assert harness.shop.get_available_by_sku() == {"S": 2, "M": 2}
        harness.run_pipelines("prices", "nightly")

    variants = [{"sku": "S", "quantity": 0}, {"sku": "M", "quantity": 2}]
    harness.shop.add_product(variants=variants, price="19.90", compare_at="29.90")
    sync_price("29.90")
    assert harness.get_prices() == {"S": "19.90", "M": "19.90"}
    assert str(harness.shop.get_compare_at_price("S")) == "29.90"
    sync_price("31.90")
    assert harness.get_prices() == {"S": "31.90", "M": "31.90"}
