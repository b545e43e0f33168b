"""Transforms and wildcard filters, through the pipelines."""

from support.harness import GROSS_PRICES_TOML


def test_a_changed_map_file_applies_without_a_new_download(harness):
    map_path = harness.home / "colours.csv"
    map_path.write_text("code,colour\nNVY,Navy\n")
    harness.write_config(
        "sku title price quantity",
        GROSS_PRICES_TOML + '[products]\ntitle = "{title}, {Farbe}"',
        """skip = { sku = "*-muster" }
        transforms.sku = [{ replace = ["^0+", ""] }]
        transforms.title = [{ replace = [" - .*$", ""] }]
        transforms.price = [{ replace = ['(..)$', '.\\1'] }]
        transforms.Farbe = [{ map = "colours.csv" }]""",
    )
    headers = ["sku", "title", "price", "quantity", "Farbe"]
    harness.write_feed("017;Shirt - M;1990;2;NVY", "18-MUSTER;Shirt - L;1990;2;NVY", headers=headers)
    harness.run_pipelines("products")
    assert harness.get_prices() == {"17": "19.90"}
    assert harness.shop.get_product("17").title == "Shirt, Navy"
    report = harness("explain", "17").stdout
    assert "main: Farbe, map: 'NVY' → 'Navy'" in report
    assert "main: title, replace: 'Shirt - M' → 'Shirt'" in report

    map_path.write_text("NVY,Marine\n")
    (harness.home / "main.csv").unlink()
    harness("mark-products", exit_code=3)
    harness.approve_all()
    harness("apply-products")
    assert harness.shop.get_product("17").title == "Shirt, Marine"

    map_path.unlink()
    assert "feeds.main.transforms.Farbe: the map file" in harness("mark-products", exit_code=2).stderr


def test_a_changed_quantity_transform_applies_in_the_next_stock_run(harness):
    harness.seed_inventory(A=1)
    harness.write_config(feed_settings="transforms.quantity = [{ map = { viele = 5 } }]")
    harness.write_feed("A;viele")
    harness.run_pipelines("stock")
    harness.write_config(feed_settings="transforms.quantity = [{ map = { viele = 3 } }]")
    harness.run_pipelines("stock")
    assert harness.shop.get_available_by_sku() == {"A": 3}


def test_a_transform_of_an_unknown_column_refuses_the_file(harness):
    harness.seed_inventory(A=1)
    harness.write_config(feed_settings='transforms.quantty = [{ replace = ["0$", ""] }]')
    harness.write_feed("A;50")
    result = harness.run_pipelines("stock", exit_code=3)
    assert "no column 'quantty' (did you mean 'quantity'?)" in result.stderr
    assert harness.shop.get_available_by_sku() == {"A": 1}
