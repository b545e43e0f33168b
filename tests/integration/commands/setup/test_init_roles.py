"""`init` proposes `enriches` for a catalogue, and `same_by` for a further supplier of books."""

import tomllib

import pytest

from support.harness import GROSS_PRICES_TOML
from support.onix_messages import (
    EFFI_ISBN,
    build_message,
    build_price,
    build_product,
    build_supply,
    build_title,
)

OFFER_FIELDS = "sku barcode condition quantity price"
ONIX_CATALOG = build_message(
    build_product(build_title("Effi Briest"), build_supply(build_price("12.00"), on_hand=None))
)


def propose_settings(harness, content):
    """Return the TOML that `init` prints for a second file with `content`."""
    harness.write_config(OFFER_FIELDS, GROSS_PRICES_TOML).write_feed(f"A;{EFFI_ISBN};Gut;1;5")
    (harness.home / "second.dat").write_text(content)
    stdout = harness("init", "--feed", harness.home / "second.dat", "--basis", "gross").stdout
    return (
        stdout.partition("Add them to shelfsync.toml:")[2]
        .partition("The first rows")[0]
        .partition("Next:")[0]
    )


@pytest.mark.parametrize(
    "content", [f"ISBN;Titel;Preis\n{EFFI_ISBN};Effi Briest;12,00\n", ONIX_CATALOG], ids=["csv", "onix"]
)
def test_a_file_with_texts_and_no_stock_becomes_a_catalog(harness, content):
    toml = propose_settings(harness, content)
    feed = tomllib.loads(toml)["feeds"]["second"]
    assert (feed["enriches"], "list_price" in feed["columns"]) == ("barcode", True)
    harness.write_config(
        OFFER_FIELDS, GROSS_PRICES_TOML + toml.replace("\nsource", "\nsettle_seconds = 0\nsource")
    )
    harness.run_pipelines("products")
    assert [product.title for product in harness.shop.products] == ["Effi Briest"]
    assert harness.get_prices() == {"A": "5.00"}


@pytest.mark.parametrize(
    ("barcode", "expected_offers"),
    [(EFFI_ISBN, {"same_by": ["barcode", "condition"]}), ("4006381333931", None)],
)
def test_a_second_supplier_of_books_gets_same_by(harness, barcode, expected_offers):
    content = f"Artikelnummer;EAN;Titel;Zustand;Bestand;Preis\n7;{barcode};Effi Briest;Gut;1;4,00\n"
    settings = tomllib.loads(propose_settings(harness, content))
    assert settings.get("offers") == expected_offers
    assert "enriches" not in settings["feeds"]["second"]
