"""Double-encoded text is repaired in values that are compared or written without other cleaning."""

from support.harness import GROSS_PRICES_TOML


def double_encode(text):
    return text.encode().decode("cp1252")


def test_a_price_rule_matches_a_double_encoded_cell(harness):
    rule_toml = '[[prices.rules]]\ncolumns = { Gruppe = "Hörbücher" }\nmarkup_percent = 50\n'
    harness.write_config("sku price", GROSS_PRICES_TOML + rule_toml).seed_inventory(A=1, B=1)
    harness.write_feed(
        ("A", 8, double_encode("Hörbücher")), ("B", 8, "Roman"), headers=["sku", "price", "Gruppe"]
    )
    harness.run_pipelines("prices")
    assert harness.get_prices() == {"A": "12.00", "B": "8.00"}


def test_a_double_encoded_sku_is_repaired_when_matching_by_barcode(harness):
    harness.write_config(
        "sku barcode quantity price title", GROSS_PRICES_TOML, shop_settings='match_by = "barcode"'
    )
    harness.write_feed((double_encode("BÜ-1"), "9783161484100", 1, 8, "Effi"))
    harness.run_pipelines("products")
    assert harness.get_prices() == {"BÜ-1": "8.00"}
