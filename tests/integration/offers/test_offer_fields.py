"""Optional feed fields, from their detection by `init` to their values in the shop."""

import pytest

from support.feed_harness import write_feed_file
from support.harness import GROSS_PRICES_TOML

NET_PRICES_TOML = '[prices]\nbasis = "net"\n'
LIST_PRICE_TOML = GROSS_PRICES_TOML + '[[prices.rules]]\ncondition = "Neu"\nlist_price = true\n'
PRODUCT_FIELDS = "sku title quantity price"


def init_and_import(harness, content, *options):
    """Run `init` on a feed with `content`, import its products, and return the output of `init`."""
    write_feed_file(harness.home / "feed.csv", content)
    output = harness("init", "--feed", harness.home / "feed.csv", *(options or ("--basis", "gross"))).stdout
    harness.disable_settle_delay()
    harness.run_pipelines("products", exit_code=None)
    return output


def get_variants_by_sku(harness):
    return {variant.sku: variant for product in harness.shop.products for variant in product.variants}


def get_failure_messages(harness):
    return " ".join(failure["reason"] for failure in harness.get_status()["failures"])


@pytest.mark.parametrize(
    ("header", "cells"),
    [("Status", "active draft archived"), ("is_in_stock", "1 0 0"), ("Aktiv", "Ja nein NEIN")],
)
def test_inactive_row_is_not_for_sale(harness, header, cells):
    harness.seed_inventory(C=4)
    rows = "".join(f"{sku},Effi,5,10.00,{cell}\n" for sku, cell in zip("ABC", cells.split(), strict=True))
    init_and_import(harness, f"sku,title,qty,price,{header}\n{rows}")
    assert harness.shop.get_available_by_sku() == {"A": 5, "C": 0}


def test_create_out_of_stock_skips_inactive_rows(harness):
    harness.write_config(
        f"{PRODUCT_FIELDS} active", GROSS_PRICES_TOML + "[products]\ncreate_out_of_stock = true"
    )
    harness.write_feed("A;Effi;0;10;active", "B;Faust;1;10;draft")
    harness.run_pipelines("products")
    assert list(harness.get_prices()) == ["A"]


def test_unknown_status_is_off_sale_until_it_is_in_active_words(harness):
    harness.write_config("sku quantity active").seed_inventory(A=1, B=1)
    harness.write_feed("A;2;Auslauf", "B;2;")
    harness.run_pipelines("stock")
    assert harness.shop.get_available_by_sku() == {"A": 0, "B": 2}
    assert "add it to the feed's active_words" in get_failure_messages(harness)
    harness.write_config(
        "sku quantity active", feed_settings="active_words = { auslauf = true }"
    ).run_pipelines("stock")
    assert harness.shop.get_available_by_sku() == {"A": 2, "B": 2}


def test_inactive_catalogue_row_overrides_the_stock_feed(harness):
    harness.write_config(
        extra_toml=GROSS_PRICES_TOML, catalogue=("sku title price active", "")
    ).seed_inventory(A=1)
    harness.write_feed("A;1", "B;1")
    for status, expected_stock in (("draft", {"A": 0}), ("active", {"A": 1, "B": 1})):
        harness.write_feed(f"A;Effi;10;{status}", f"B;Faust;10;{status}", feed_name="catalogue")
        harness.run_pipelines("stock", "products")
        assert harness.shop.get_available_by_sku() == expected_stock


def test_sale_price_is_the_price_and_a_never_charged_one_is_not_struck_out(harness):
    rows = (
        "A\tEins\tin_stock\t20.00 EUR\t15.00 EUR\nB\tZwei\tin_stock\t20.00 EUR\t\nC\tDrei\tin_stock\t20\t0\n"
    )
    init_and_import(harness, f"id\ttitle\tavailability\tprice\tsale_price\n{rows}")
    prices = {
        sku: (variant.price, variant.compare_at_price)
        for sku, variant in get_variants_by_sku(harness).items()
    }
    assert prices == {"A": (15, None), "B": (20, None), "C": (20, None)}


def test_compare_at_price_includes_tax_and_markup_and_is_cleared_after_the_sale(harness):
    harness.write_config(
        f"{PRODUCT_FIELDS} sale_price", NET_PRICES_TOML + "default_tax_rate = 10\nmarkup_percent = 100"
    )
    for sale_price, expected_prices in (("", (44, None)), (15, (33, 44)), ("", (44, None))):
        harness.write_feed(f"A;Effi;1;20;{sale_price}")
        harness.run_pipelines("products", "prices")
        assert (
            get_variants_by_sku(harness)["A"].price,
            get_variants_by_sku(harness)["A"].compare_at_price,
        ) == expected_prices


def test_sale_price_with_dates_applies_only_between_them(harness):
    content = "sku;title;price;sale_price;sale_price_effective_date\nA;Effi;20;15;2020-01-01/2020-02-01\n"
    init_and_import(harness, content)
    assert harness.get_prices() == {"A": "20.00"}


def test_price_is_divided_by_the_price_unit(harness):
    init_and_import(
        harness,
        "Artikelnummer;Bezeichnung;Bestand;Preis;Preiseinheit\nA;Schraube;500;12,00;100\nB;Mutter;5;1;\n",
    )
    assert harness.get_prices() == {"A": "0.12", "B": "1.00"}


def test_tax_as_a_fraction_and_as_a_code(harness):
    harness.write_config(f"{PRODUCT_FIELDS} tax_rate", NET_PRICES_TOML)
    harness.write_feed("A;Buch;1;100;1", "B;Tasse;1;100;2", "C;Bohrer;1;100;0,19", "D;Brot;1;100;1 %")
    harness.run_pipelines("products")
    assert harness.get_prices() == {"C": "119.00", "D": "101.00"}
    assert "add it to the feed's tax_codes" in get_failure_messages(harness)
    harness.write_config(
        f"{PRODUCT_FIELDS} tax_rate", NET_PRICES_TOML, "tax_codes = { 1 = 7, 2 = 19 }"
    ).run_pipelines("products")
    assert (harness.get_prices()["A"], harness.get_prices()["B"]) == ("107.00", "119.00")


@pytest.mark.parametrize(
    ("cells", "expected_currency"),
    [("499 SEK;", "SEK"), ("499 kr;", "kr"), ("$499;", "$"), ("499;kzt", "kzt")],
)
def test_amount_in_another_currency_is_quarantined(harness, cells, expected_currency):
    harness.write_config(f"{PRODUCT_FIELDS} currency", GROSS_PRICES_TOML)
    harness.write_feed(f"A;Effi;1;{cells}", "B;Faust;1;5 €;EUR")
    harness.run_pipelines("products")
    assert harness.get_prices() == {"B": "5.00"}
    assert f"is in {expected_currency}, not EUR" in get_failure_messages(harness)


def test_feed_overrides_currency_and_basis(harness):
    feed_settings, prices = 'currency = "SEK"\nbasis = "net"\n', GROSS_PRICES_TOML + "default_tax_rate = 10"
    harness.write_config(PRODUCT_FIELDS, prices, feed_settings, other=(PRODUCT_FIELDS, ""))
    harness.write_feed("A;Effi;1;500 kr")
    harness.write_feed("B;Faust;1;50", feed_name="other")
    harness.run_pipelines("products")
    assert "set the feed's exchange_rate" in get_failure_messages(harness)
    harness.write_config(
        PRODUCT_FIELDS, prices, feed_settings + "exchange_rate = 0.1", other=(PRODUCT_FIELDS, "")
    ).run_pipelines("products")
    assert harness.get_prices() == {"A": "55.00", "B": "50.00"}


def get_weights_by_sku(harness):
    weights_by_sku = {
        sku: variant.inventory_item.weight for sku, variant in get_variants_by_sku(harness).items()
    }
    return {sku: weight and (weight.value, weight.unit) for sku, weight in weights_by_sku.items()}


def test_weights_with_their_unit(harness):
    init_and_import(
        harness, "sku;title;quantity;price;weight\nA;a;1;10;1.5 kg\nB;b;1;10;2 lb\nC;c;1;10;300g\n"
    )
    assert get_weights_by_sku(harness) == {"A": (1.5, "KILOGRAMS"), "B": (2, "POUNDS"), "C": (300, "GRAMS")}


@pytest.mark.parametrize(
    ("header", "options", "weight"),
    [
        ("Gewicht", (), None),
        ("Gewicht", ("--weight-unit", "kg"), (1.8, "KILOGRAMS")),
        ("Weight (lbs)", (), (1.8, "POUNDS")),
    ],
)
def test_weight_without_a_unit_is_not_imported(harness, header, options, weight):
    output = init_and_import(
        harness, f"sku;Titel;Bestand;Preis;{header}\nA;Atlas;1;10,50;1,8\n", "--basis", "gross", *options
    )
    assert get_weights_by_sku(harness) == {"A": weight}
    assert ("only you know its unit" in output) == (weight is None)


def test_tags_and_several_image_columns(harness):
    images = "https://a.example/1.jpg;;https://a.example/3.jpg"
    init_and_import(harness, f"sku;title;price;Tags;Bild 1;Bild 2;Bild 3\nA;Effi;10;rot, neu;{images}\n")
    (product,) = harness.shop.products
    assert ({"neu", "rot"} <= set(product.tags), len(product.media)) == (True, 2)


def test_new_or_unknown_condition_is_not_sold_below_the_list_price(harness):
    conditions = ["neu (OVP)", "Neubuch", "Gebraucht - Gut", "Used - Very Good", "gebraucht", "tadellos", ""]
    harness.write_config(f"{PRODUCT_FIELDS} compare_at condition", LIST_PRICE_TOML)
    harness.write_feed(
        *(f"{sku};Effi;1;8;12;{text}" for sku, text in zip("ABCDEFG", conditions, strict=True)),
        "H;x;1;13;12;",
    )
    harness.run_pipelines("products")
    assert harness.get_prices() == dict(zip("ABCDEH", ["12.00"] * 2 + ["8.00"] * 3 + ["13.00"], strict=True))
    assert "to products.conditions" in get_failure_messages(harness)


def test_rows_without_a_sku_are_counted(harness):
    rows = "Ring,A-S,1,10.00\nKette,,4,20.00\n,,4,20.00\n,,,\nBand,,4,20.00\n"
    content = f"Title,Variant SKU,Variant Inventory Qty,Variant Price\n{rows}"
    assert "3 of the first 4 rows have no SKU" in init_and_import(harness, content)
    write_feed_file(harness.home / "feed.csv", content.replace("A-S,1", "A-S,2"))
    harness.run_pipelines("stock")
    for command in ("doctor", "status"):
        assert "3 rows without a SKU" in harness(command, exit_code=None).stdout


@pytest.mark.parametrize(
    ("content", "expected_type_and_weight"),
    [
        (
            'ID,Type,SKU,"GTIN, UPC, EAN, or ISBN",Name,Published,In stock?,Stock,Weight (kg),Sale price,'
            "Regular price,Categories,Images\n"
            "1,simple,A,9783351024611,Atlas,1,1,2,0.5,,24.00,Books,https://img.example/a.jpg\n",
            ("Books", (0.5, "KILOGRAMS")),
        ),
        (
            "Titel\tZustand (1-4)\tISBN\tBestell-Nr\tGewicht in g\tIhr Preis in €\tCover-URL\r\n"
            "Atlas\t2\t3351024614\tA\t537\t24,00 €\thttps://img.example/a.jpg\r\n".encode("cp1252"),
            ("", (537, "GRAMS")),
        ),
    ],
    ids=["WooCommerce", "booklooker"],
)
def test_shop_system_export_is_detected_and_imported(harness, content, expected_type_and_weight):
    init_and_import(harness, content)
    (product,) = harness.shop.products
    assert (harness.get_prices(), get_variants_by_sku(harness)["A"].barcode, len(product.media)) == (
        {"A": "24.00"},
        "9783351024611",
        1,
    )
    assert (product.product_type, get_weights_by_sku(harness)["A"]) == expected_type_and_weight
