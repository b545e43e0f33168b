"""`list` and `changes`, as tables and as exports."""

import csv
import io
import json
import re

from support.harness import GROSS_PRICES_TOML, generate_skus


def export_json(harness, *arguments):
    return json.loads(harness(*arguments, "--json").stdout)


def test_each_count_in_status_equals_the_length_of_its_list(harness):
    cellar = harness.shop.add_location("Keller")
    harness.shop.add_collection("Krimi")
    harness.shop.add_product("OWN", 3, title="Tasse")
    harness.shop.add_product("PHOTO", 1, title="Foto", images=["https://shop.example/own.jpg"])
    rule = '[collections]\nchoices = []\n[[collections.rules]]\ncategory = "Krimi"\ncollections = ["Krimi"]'
    harness.write_config(
        "sku quantity price title image category",
        GROSS_PRICES_TOML + rule,
        feed_settings='location = "Shop location"',
    )
    cover_url = "https://covers.example/a.jpg"
    rows_by_sku = {
        sku: [sku, 1, 10, f"Titel {sku}", cover_url, "Krimi"]
        for sku in ("JUMP", "SOLD", "HAND", "CELLAR", "BAD")
    }
    constant_rows = (
        "BARE;1;10;Titel BARE;;Lyrik",
        "PHOTO;1;10;Foto;;Krimi",
        "DEAD;1;10;Titel DEAD;https://covers.example/dead.jpg;Krimi",
    )
    harness.write_feed(*rows_by_sku.values(), *constant_rows)
    harness.run_pipelines("products", "drain")
    assert "known after a nightly run" in harness("status").stdout
    rows_by_sku["JUMP"][2] = 30
    rows_by_sku["BAD"][1] = "bald"
    harness.write_feed(*rows_by_sku.values(), *constant_rows)
    harness.sell_and_fulfil("SOLD")
    harness.shop.edit_sku("HAND", price="12.00")
    harness.shop.set_quantity("CELLAR", 4, cellar)
    harness.run_pipelines("stock", "prices", "nightly")

    status_text = harness("status").stdout
    for list_name, expected_skus, expected_text in (
        ("held", ["JUMP"], "10.00 → 30.00"),
        ("set-aside", ["BAD"], "quantity_words"),
        ("sold", ["SOLD"], "Titel SOLD"),
        ("no-image", ["BARE", "DEAD", "OWN"], "could not fetch https://covers.example/dead.jpg"),
        ("no-genre", ["BARE"], "no rule"),
        ("hand-edited", ["HAND"], "12.00 instead of 10.00"),
        ("not-in-feed", ["OWN"], "Tasse"),
        ("stock-elsewhere", ["CELLAR"], "Keller"),
    ):
        assert sorted(row["sku"] for row in export_json(harness, "list", list_name)) == expected_skus
        assert expected_text in harness("list", list_name).stdout
        assert re.search(
            rf"^  {len(expected_skus)} \D+ shelfsync list {list_name}$", status_text, re.MULTILINE
        )


def test_reports_show_the_current_title_in_the_shop(harness):
    def list_reported_titles():
        titles_by_sku = {row["sku"]: row["title"] for row in export_json(harness, "list", "no-image")}
        assert titles_by_sku == {row["sku"]: row["title"] for row in export_json(harness, "changes")}
        return [titles_by_sku["A"], titles_by_sku["B"]]

    harness.import_rows("sku quantity price title", "A;2;10;Effi Briest", "B;1;5;Stine und die Ärzte")
    harness.shop.edit_sku("A", title="Effi, signiert")
    harness.run_pipelines("nightly")
    assert list_reported_titles() == ["Effi, signiert", "Stine und die Ärzte"]
    harness.write_feed("A;2;10;Effi Briest: Roman", "B;1;5;Stine und die Ärztin")
    harness.run_pipelines("products")
    assert list_reported_titles() == ["Effi, signiert", "Stine und die Ärztin"]
    harness.shop.edit_sku("B", title="Stine und die Ärzte")
    harness.run_pipelines("nightly")
    assert list_reported_titles() == ["Effi, signiert", "Stine und die Ärzte"]


def test_product_leaves_the_no_image_list_when_an_image_is_sent(harness):
    harness.import_rows("sku price title image", "A;5;Effi;")
    harness.run_pipelines("nightly")
    assert harness.get_status()["lists"]["no-image"] == 1
    harness.write_feed("A;5;Effi;https://covers.example/a.jpg")
    harness.run_pipelines("products")
    assert harness("list", "no-image").stdout == "None.\n"


def test_long_list_is_truncated_as_a_table_and_complete_as_an_export(harness):
    harness.write_config().seed_inventory(**dict.fromkeys(generate_skus(51), 1))
    harness.write_feed("OTHER;1")
    harness.run_pipelines("stock")
    assert "50 of 51 rows" in harness("list", "not-in-feed").stdout
    assert len(export_json(harness, "list", "not-in-feed")) == 51


def test_changes_shows_each_field_and_the_differing_part_of_a_long_text(harness):
    template = (
        "Ein langer Anfang, der in beiden Fassungen ganz und gar gleich ist. {} Und ein ebenso langes Ende."
    )
    harness.import_rows("sku quantity price title description", f"A;1;5;Effi;{template.format('Alt.')}")
    harness.advance_clock(2)
    harness.write_feed(f"A;2;6;Effi;{template.format('Neu!')}", "B;1;7;Stine;")
    harness.run_pipelines("products", "prices")
    rows_by_key = {(row["sku"], row["title"], row["field"]): row for row in export_json(harness, "changes")}
    stock_row, description_row = rows_by_key["A", "Effi", "stock"], rows_by_key["A", "Effi", "description"]
    assert (stock_row["old"], stock_row["new"]) == ("1", "2")
    assert template.format("Neu!") in description_row["new"]
    assert rows_by_key["B", "Stine", "product"]["new"] == "Stine"

    table = harness("changes", "--since", "24h", "--sku", "a").stdout
    assert "…ar gleich ist. Alt. Und ein ebenso… → …ar gleich ist. Neu! Und ein ebenso…" in table
    assert "5.00 → 6.00" in table
    assert "Stine" not in table and "none → 5.00" not in table
    assert "none → 5.00" in harness("changes", "--sku", "A").stdout
    run_id = description_row["run"]
    assert {row["run"] for row in export_json(harness, "changes", "--run", run_id)} == {run_id}
    assert "--since 'yesterday'" in harness("changes", "--since", "yesterday", exit_code=2).stderr


def test_supplier_text_is_escaped_in_csv_and_verbatim_in_json_and_tables(harness):
    formula, markup = "x;=1+1", '[red]"Effi"[/red]'
    harness.import_rows("sku price title", ["A", 5, formula], ["B", 5, markup])
    for arguments in (["list", "no-image"], ["changes"]):
        csv_text = harness(*arguments, "--csv").stdout.removeprefix("\ufeff")
        assert {row["title"] for row in csv.DictReader(io.StringIO(csv_text))} == {"x;'=1+1", markup}
        assert {row["title"] for row in export_json(harness, *arguments)} == {formula, markup}
        assert markup in harness(*arguments).stdout


def test_sold_list_names_the_location(harness):
    for location_name in ("Berlin", "Hamburg"):
        harness.shop.add_location(location_name)
    locations = 'locations = { Berlin = "b", Hamburg = "h" }'
    harness.write_config("sku price title", GROSS_PRICES_TOML, feed_settings=locations)
    harness.write_feed("A;10;Effi;1;1", headers=["sku", "price", "title", "b", "h"])
    harness.run_pipelines("products")
    harness.shop.sell_units("A", location="Hamburg")
    harness.run_pipelines("nightly")
    assert [row["location"] for row in export_json(harness, "list", "sold")] == ["Hamburg"]
