"""The `[prices]` settings, from the feed to the shop. tests/unit/resources/prices has the tables of cases."""

from decimal import Decimal

import pytest

from support.harness import GROSS_PRICES_TOML

RULE = "[[prices.rules]]\n"


def test_net_prices_get_tax_and_an_ending(harness):
    prices_toml = '[prices]\nbasis = "net"\ndefault_tax_rate = 7\nending = ".99"'
    harness.write_config("sku price tax_rate", prices_toml).seed_inventory(A=1, B=1, C=1, D=1, E=1)
    harness.write_feed("A;10,00;", "B;9,34;7 %", "C;10,00;0", "D;10,00;19", "E;11,00;viel")
    harness.run_pipelines("prices")
    assert harness.get_prices() == {"A": "10.99", "B": "9.99", "C": "10.99", "D": "11.99", "E": "10.00"}
    assert harness.is_noop_run("prices")


def test_list_price_rule_sells_at_exactly_the_list_price(harness):
    prices_toml = f'markup_percent = 30\nending = ".99"\n{RULE}condition = "Neu"\nlist_price = true'
    harness.write_config("sku price compare_at condition", GROSS_PRICES_TOML + prices_toml)
    harness.seed_inventory(NEW=1, USED=1, UNLISTED=1)
    harness.write_feed("NEW;8;14,50;neu", "USED;8;14,50;gut", "UNLISTED;8;;NEW")
    harness.run_pipelines("prices")
    assert harness.get_prices() == {"NEW": "14.50", "USED": "10.99", "UNLISTED": "10.00"}
    assert harness.shop.get_compare_at_price("NEW") is None
    assert harness.shop.get_compare_at_price("USED") == Decimal("14.50")


def test_change_in_an_unmapped_column_that_a_rule_tests_changes_the_price(harness):
    rule_toml = f'{RULE}columns = {{ einband = "Leinen" }}\nadd = 2'
    harness.write_config("sku price", GROSS_PRICES_TOML + rule_toml).seed_inventory(A=1)
    for binding, expected_price in (("Pappe", "11.00"), ("Leinen", "13.00")):
        harness.write_feed(f"A;11;{binding}", headers=["sku", "price", "Einband"])
        harness.run_pipelines("prices")
        assert harness.get_prices() == {"A": expected_price}
    assert "= 13.00\n  → 13.00" in harness("explain", "A").stdout


def test_rule_that_tests_a_missing_column_quarantines_the_price(harness):
    rule_toml = f'{RULE}columns = {{ Einbant = "Leinen" }}\nadd = 2'
    harness.write_config("sku price", GROSS_PRICES_TOML + rule_toml).seed_inventory(A=1)
    harness.write_feed("A;11;Leinen", headers=["sku", "price", "Einband"])
    harness.run_pipelines("prices", exit_code=2)
    assert harness.get_prices() == {"A": "10.00"}
    assert "'Einbant'" in harness("list", "set-aside").stdout


def test_setting_without_its_column_is_a_configuration_error(harness):
    harness.write_config().write_config("sku price", f"{GROSS_PRICES_TOML}min_margin = 1")
    assert "cost column" in harness("mark-prices", exit_code=2).stderr


@pytest.mark.parametrize("is_in_snapshot", [True, False])
def test_new_settings_replace_a_manual_price_only_after_approval(harness, is_in_snapshot):
    harness.write_config("sku price", GROSS_PRICES_TOML).seed_inventory(A=1, B=1, C=1)
    harness.write_feed("A;10", "B;10", "C;10")
    harness.run_pipelines("prices")
    for sku in "AB":
        harness.shop.edit_sku(sku, price="14.00")
    if is_in_snapshot:
        harness("link-products")
    harness.write_config("sku price", f"{GROSS_PRICES_TOML}add = 0.5")
    harness.run_pipelines("prices", "prices")
    assert harness.get_prices() == {"A": "14.00", "B": "14.00", "C": "10.50"}
    assert "(2 price): new settings would replace a price that was set by hand" in harness("approve").stdout

    harness("approve", "A")
    harness("reject", "B")
    harness.run_pipelines("drain", "prices")
    assert harness.get_prices() == {"A": "10.50", "B": "14.00", "C": "10.50"}
    harness.write_feed("A;10", "B;11", "C;10")
    harness.run_pipelines("prices")
    assert harness.get_prices()["B"] == "11.50"


def test_rule_with_a_missing_column_fails_the_run_while_zeros_flow(harness):
    def sync_with_rule(header, exit_code):
        rule_toml = f'[[prices.rules]]\ncolumns = {{ {header} = "x" }}\nmarkup_percent = 10\n'
        harness.write_config("sku quantity price", f'[prices]\nbasis = "gross"\n{rule_toml}')
        return [harness.run_pipelines(name, exit_code=exit_code).stderr for name in ("stock", "prices")]

    for sku in "AB":
        harness.shop.add_product(sku, 1, price="10.00")
    harness.write_feed("A;1;10;y", "B;1;10;y", headers=["sku", "quantity", "price", "Gruppe"])
    sync_with_rule("Gruppe", 0)
    harness.write_feed("A;3;10;y", "B;0;10;y", headers=["sku", "quantity", "price", "Gruppe"])
    assert all("Price rule 1 tests the column 'Grupe'" in stderr for stderr in sync_with_rule("Grupe", 2))
    assert harness.shop.get_available_by_sku() == {"A": 1, "B": 0}
    sync_with_rule("Gruppe", 0)
    assert harness.shop.get_available("A") == 3
