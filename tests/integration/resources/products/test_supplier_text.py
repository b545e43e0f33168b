"""Markup in supplier text, and groups that are too large."""

import re

import pytest

GROUPING_TOML = '[products]\ngroup_by = "{style}"\noptions = { Size = "{size}" }\n'
GROUP_FIELDS = "sku quantity price title style size"
MARKUP_CASES = {
    "<script defer>x</script x>": "‹script defer›x‹/script x›",
    "<img <1 src=x onerror=x>": "‹img <1 src=x onerror=x>",
    "&lt;script x&gt;": "‹script x›",
}


def mark_group(harness, row_count, description=""):
    harness.write_config(f"{GROUP_FIELDS} description", f'[prices]\nbasis = "gross"\n{GROUPING_TOML}')
    add_unmapped_headers(harness)
    # In descending order, so that feed order differs from SKU order.
    rows = [(f"S{number:04}", 1, 5, "Shirt", "M1", number, "") for number in reversed(range(row_count))]
    harness.write_feed((*rows[0][:-1], description), *rows[1:])
    for command in ("fetch-feeds", "load-feeds", "mark-products"):
        harness(command)


def add_unmapped_headers(harness):
    """Remove `style` and `size` from the column mapping, as they are no feed fields."""
    path = harness.home / "shelfsync.toml"
    path.write_text(path.read_text().replace('style = "style"\nsize = "size"\n', ""))


def test_markup_reaches_no_plain_field(harness):
    harness.write_config(f"{GROUP_FIELDS} vendor tags author", f'[prices]\nbasis = "gross"\n{GROUPING_TOML}')
    add_unmapped_headers(harness)
    rows = [(f"S{index}", 1, 5, text, index, *[text] * 4) for index, text in enumerate(MARKUP_CASES)]
    harness.write_feed(*rows, ("<img src=x>", 1, 5, "Faust", "M9", "S", "", "", ""))
    harness.run_pipelines("products")

    products = sorted(harness.shop.products, key=lambda product: product.variants[0].sku)
    for product, expected in zip(products, MARKUP_CASES.values(), strict=True):
        assert (product.title, product.vendor, product.variants[0].title) == (expected,) * 3
        assert expected in product.tags
    assert "the SKU contains HTML markup" in harness.list_warnings("<img src=x>")[0]


def test_group_state_is_linear_and_excess_rows_are_quarantined_first(harness):
    mark_group(harness, 2100)
    quarantined_rows = harness.execute_sql("SELECT sku, message FROM queue WHERE status = 'set_aside'")
    assert sorted(sku for sku, _ in quarantined_rows) == [f"S{number:04}" for number in range(52)]
    assert "2,048 variants" in quarantined_rows[0][1]
    ((content_count, max_length),) = harness.execute_sql(
        "SELECT count(*), max(length(content)) FROM contents"
    )
    assert content_count == 2048
    assert max_length < 1000


@pytest.mark.parametrize(("row_count", "expected_count"), [(3, 3), (150, 0)])
def test_text_that_a_group_shares_is_limited(harness, row_count, expected_count):
    mark_group(harness, row_count, "x" * 400_000)
    assert harness.execute_sql("SELECT count(*) FROM contents") == [(expected_count,)]


def test_image_file_names_do_not_show_the_article_number(harness):
    def list_filenames():
        return [image.filename for image in harness.shop.get_product("MX-4711").media]

    row = "MX-4711;1;5;Märchen;https://covers.example/MX-4711"
    harness.import_rows("sku quantity price title image", f"{row}.JPG?v=1")
    assert re.fullmatch(r"maerchen-\w{8}\.JPG", *list_filenames())
    harness.write_feed(f"{row}-2.png")
    harness.run_pipelines("products")
    assert re.fullmatch(r"maerchen-\w{8}\.png", *list_filenames())
