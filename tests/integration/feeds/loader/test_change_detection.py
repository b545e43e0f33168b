"""What counts as a change from one file to the next."""

import json
import sqlite3

import pytest

from shelfsync.feeds.formats import decoding
from support.feed_harness import build_gzip, measure_peak_memory, write_feed_file
from support.feed_parsing import BOOK_COLUMNS
from support.harness import GROSS_PRICES_TOML

SERIALIZERS = {
    "CSV": lambda rows: "".join(";".join(row) + "\n" for row in [rows[0], *map(dict.values, rows)]),
    "JSON": json.dumps,
}


def get_change_markers(supplier):
    """Return the load that last changed each row, and the time at which the feed last changed."""
    load_ids = supplier.harness.execute_sql("SELECT sku, load FROM feed_rows ORDER BY sku")
    return load_ids, supplier.harness.execute_sql("SELECT changed_at FROM feeds")


@pytest.mark.parametrize("file_format", SERIALIZERS)
def test_unused_column_is_not_a_change_and_is_stored_by_the_nightly_run(supplier, file_format):
    supplier.load_content(SERIALIZERS[file_format]([{"sku": "A", "time": "9:00", "qty": "1"}]))
    previous_markers = get_change_markers(supplier)
    supplier.load_content(SERIALIZERS[file_format]([{"sku": "A", "time": "9:05", "qty": "1"}]))
    assert get_change_markers(supplier) == previous_markers
    supplier.harness.run_pipelines("nightly")
    assert (get_change_markers(supplier), supplier.get_stored_rows()["A"]["time"]) == (
        previous_markers,
        "9:05",
    )
    assert supplier.harness.execute_sql("SELECT load_id FROM feeds") == [(2,)]


def test_column_is_tracked_once_a_template_refers_to_it(harness):
    harness.write_config("sku title price", GROSS_PRICES_TOML)
    for shelf_number in "12":
        harness.write_feed(f"A;Effi;10;{shelf_number}", headers=["sku", "title", "price", "Regal"])
        harness("fetch-feeds")
        harness("load-feeds")
    harness.write_config(
        "sku title price", GROSS_PRICES_TOML + '[products]\ntitle = "{title} {Regal}"'
    ).run_pipelines("products")
    assert [product.title for product in harness.shop.products] == ["Effi 2"]
    harness.write_feed("A;Effi;10;3", headers=["sku", "title", "price", "Regal"])
    harness.run_pipelines("products")
    assert [product.title for product in harness.shop.products] == ["Effi 3"]


@pytest.mark.parametrize("file_format", SERIALIZERS)
def test_missing_image_column_neither_blocks_stock_nor_clears_images(supplier, file_format):
    harness = supplier.write_config(BOOK_COLUMNS | {"price": "price", "image": "cover"}).harness
    row = {"sku": "A", "title": "Effi", "qty": "2", "price": "10"}
    supplier.load_content(SERIALIZERS[file_format]([row | {"cover": "https://a.example/a.jpg"}]))
    harness.run_pipelines("products")
    write_feed_file(
        harness.home / "feed.csv",
        SERIALIZERS[file_format]([row | {"qty": "1", "Foto": "https://a.example/a.jpg"}]),
    )
    assert "no column 'cover'" in harness.run_pipelines("stock", "products", exit_code=3).stderr
    assert (harness.shop.get_available_by_sku(), len(harness.shop.products[0].media)) == ({"A": 1}, 1)
    assert "no column 'cover'" in harness("status", exit_code=3).stdout
    assert "no column 'cover'" in harness("doctor", exit_code=3).stdout
    for sku in "BA":
        write_feed_file(harness.home / "feed.csv", SERIALIZERS[file_format]([row | {"sku": sku}]))
        harness.run_pipelines("products", exit_code=3)
    assert len(harness.shop.products[0].media) == 1


@pytest.mark.parametrize("title", ["Bücher für Jäger", "Coração e ação", "„Spaß“"])
@pytest.mark.parametrize(
    "block_bytes", [16, decoding.BLOCK_BYTES], ids=["beyond the sample", "within the sample"]
)
def test_one_latin_1_byte_in_a_utf_8_file_changes_no_row(supplier, monkeypatch, title, block_bytes):
    monkeypatch.setattr(decoding, "BLOCK_BYTES", block_bytes)
    supplier.write_config({"sku": "sku", "title": "title", "quantity": "Stück"})
    content = f"sku;title;Stück;note\nKÄ-1;{title};1;\n" + "".join(f"{sku};{title};1;\n" for sku in range(20))
    values, previous_markers = supplier.parse_content(content), get_change_markers(supplier)
    assert supplier.parse_content(content.encode()[:-1] + b"gr\xfcn\n") == values
    assert get_change_markers(supplier) == previous_markers


def test_differently_detected_encoding_does_not_change_a_sku(supplier):
    supplier.write_config(BOOK_COLUMNS).load_content(
        "sku;title;qty\nKÈ-1;Crème brûlée à la française;1\n".encode("cp1252")
    )
    polish_row = "B;Książka żółta, część pierwsza;1\n".encode("cp1250")
    values = supplier.parse_content(b"sku;title;qty\nK\xc8-1;x;2\n" + polish_row)
    assert values == {"KÈ-1": ("x", 2), "B": ("Książka żółta, część pierwsza", 1)}


def test_long_unused_cells_are_not_held_in_memory_while_marking(supplier):
    skus = [f"A{number}" for number in range(100)]
    supplier.harness.seed_inventory(**dict.fromkeys(skus, 0))
    supplier.load_content(
        build_gzip("sku;qty;text\n" + "".join(f"{sku};1;{'x' * 300_000}\n" for sku in skus))
    )
    supplier.harness("link-products")
    _, peak_bytes = measure_peak_memory(lambda: supplier.harness("mark-stock"))
    supplier.harness("apply-stock")
    assert (supplier.harness.shop.get_available_by_sku(), peak_bytes < 15_000_000) == (
        dict.fromkeys(skus, 1),
        True,
    )


@pytest.mark.parametrize("settings", ["", "changes_only = true"])
def test_database_work_is_proportional_to_the_changed_rows(supplier, monkeypatch, settings):
    """Work is counted in SQLite VM instructions. A table scan takes several for each row."""
    rows = "".join(f"S{number};1\n" for number in range(5000))
    instructions = []
    connect = sqlite3.connect

    def connect_with_counter(*arguments, **options):
        db = connect(*arguments, **options)
        db.set_progress_handler(lambda: instructions.append(1), 1)
        return db

    supplier.write_config(settings=settings)
    write_feed_file(supplier.home / "feed.csv", f"sku;qty\nA;1\n{rows}")
    supplier.fetch_and_load_values()
    write_feed_file(supplier.home / "feed.csv", f"sku;qty\nA;2\nB;3\n{'' if settings else rows}")
    supplier.fetch_feeds()
    monkeypatch.setattr(sqlite3, "connect", connect_with_counter)
    supplier.load_feeds()
    assert 0 < len(instructions) < 5000
    assert supplier.harness.execute_sql("SELECT sku FROM feed_rows WHERE load = 2 ORDER BY sku") == [
        ("A",),
        ("B",),
    ]


def test_files_orphaned_by_a_killed_load_are_deleted(supplier):
    write_feed_file(supplier.home / "feed.csv", "sku;qty\nA;1\n")
    supplier.fetch_and_load_values()
    feed_directory = supplier.home / "state/feeds/main"
    (feed_directory / "orphan.index").touch()
    (feed_directory / "unpacked.orphan").mkdir()
    write_feed_file(supplier.home / "feed.csv", "sku;qty\nA;2\n")
    supplier.fetch_and_load_values()
    ((index_file,),) = supplier.harness.execute_sql("SELECT schema ->> 'index_file' FROM feeds")
    assert [path for path in feed_directory.iterdir() if path.suffix != ".zst"] == [
        supplier.home / "state" / index_file
    ]


def test_only_changed_multi_line_records_count_as_changed(supplier, monkeypatch):
    def build_content(changed_skus):
        rows = (
            f'{sku};"{"Zeile " * 20}\n\nEnde {sku}";{2 if sku in changed_skus else 1}\n' for sku in range(300)
        )
        return "sku;title;qty\n" + "".join(rows)

    monkeypatch.setattr(decoding, "BLOCK_BYTES", 4096)
    supplier.load_content(build_content([]))
    supplier.load_content(build_content([5, 150, 299]))
    query = "SELECT sku, json_extract(data, '$.qty') FROM feed_rows WHERE load = 2 ORDER BY sku"
    assert supplier.harness.execute_sql(query) == [("150", "2"), ("299", "2"), ("5", "2")]
