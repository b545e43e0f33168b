"""Runs the recipes in docs/recipes.md, and compares the shop with the table that each prints."""

import re

import pytest

from support.harness import GROSS_PRICES_TOML, REPOSITORY_ROOT
from support.onix_messages import EFFI_ISBN

RECIPES = dict(
    section.split("\n", 1) for section in (REPOSITORY_ROOT / "docs/recipes.md").read_text().split("\n## ")[1:]
)


@pytest.mark.parametrize("name", ["A bookshop", "A clothes shop"])
def test_a_recipe_gives_the_documented_products(harness, name):
    text = RECIPES[name]
    harness.write_config(None, re.search(r"```toml\n(.*?)```", text, re.DOTALL)[1])
    harness.disable_settle_delay()
    for file_name, content in re.findall(r"`(\S+)`:\n\n```csv\n(.*?)```", text, re.DOTALL):
        (harness.home / file_name).write_text(content)
    assert "FAULT" not in harness("doctor").stdout
    harness.run_pipelines("products")

    expected_rows = [line.strip("| ").split(" | ") for line in re.findall(r"^\| .*", text, re.MULTILINE)[1:]]
    quantities = harness.shop.get_available_by_sku()
    assert sorted(expected_rows) == sorted(
        [product.title, variant.title, str(variant.price), str(quantities[variant.sku])]
        for product in harness.shop.products
        for variant in product.variants
    )
    assert len(harness.shop.products) == len({row[0] for row in expected_rows})
    assert all(product.media for product in harness.shop.products)
    assert harness.is_noop_run("stock", "prices", "products")
    if "`list no-title`" in text:
        assert " N-17 " in harness("list", "no-title").stdout
        assert re.search(r"catalog +2 records", harness("status").stdout)


def test_matching_transforms_overrides_and_a_catalog_work_together(harness):
    harness.seed_inventory(MAPPED=0)
    harness.write_config(
        None,
        f"""{GROSS_PRICES_TOML}
        [feeds.b.products]
        group_by = "{{Modell}}"
        [feeds.b.transforms]
        Farbe = [{{ map = {{ NVY = "Navy" }} }}]
        title = [{{ replace = [" - .*$", ""] }}]
        image = [{{ template = "https://cdn.example/{{value}}" }}]
        [offers]
        same_by = ["barcode", "condition"]""",
        a_stock=("sku barcode condition quantity", 'supplier = "a"'),
        a_prices=("sku price", 'supplier = "a"'),
        b=(
            "sku barcode condition quantity price title image",
            'match_by = ["sku_map", "barcode", "sku"]\nsku_map = "b_map.csv"\ncreate = false',
        ),
        catalog=("barcode title", 'enriches = "barcode"'),
    )
    (harness.home / "b_map.csv").write_text("supplier_sku,sku\n7,MAPPED\n")
    harness.write_feed(f"A1;{EFFI_ISBN};Gut;1", feed_name="a_stock")
    harness.write_feed("A1;6", feed_name="a_prices")
    harness.write_feed(
        "7;;;3;10;Shirt - M;7.jpg;100;NVY",
        "8;;;1;10;Cap - M;8.jpg;200;NVY",
        f"9;{EFFI_ISBN};good;2;5;;;;",
        feed_name="b",
        headers=[*harness.headers["b"], "Modell", "Farbe"],
    )
    harness.write_feed(f"{EFFI_ISBN};Effi Briest", feed_name="catalog")
    assert "FAULT" not in harness("doctor").stdout
    harness.run_pipelines("products")
    (book,) = (product for product in harness.shop.products if product.title == "Effi Briest")
    (sku,) = (variant.sku for variant in book.variants)
    assert harness.shop.get_available_by_sku() == {"MAPPED": 3, sku: 2}
    assert harness.get_prices()[sku] == "5.00"
    assert "b: Farbe, map: 'NVY' → 'Navy'" in harness("explain", "7").stdout
