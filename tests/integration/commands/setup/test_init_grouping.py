"""`init` detects the grouping, and the import then creates the products that the file describes."""

import json

import pytest

SHOPIFY_CSV = """\
Handle,Title,Body (HTML),Option1 Name,Option1 Value,Option2 Name,Option2 Value,Variant SKU,\
Variant Inventory Qty,Variant Price,Variant Compare At Price,Image Src,Variant Image,Status
shirt,Shirt,<p>Soft</p>,Size,S,,,S1,0,20.00,25.00,https://img.example/front.jpg,,active
mug,Mug,,Title,Default Title,,,MUG,4,8.00,,,,active
shirt,,,,M,,,S2,2,21.00,,https://img.example/back.jpg,,
shirt,,,,L,,,S3,3,22.00,,,https://img.example/back.jpg,
shirt,,,,,,,,,,,https://img.example/label.jpg,,
cap,Cap,,Size,S,,,C1,1,9.00,,,,draft
cap,,,,M,,,C2,1,9.00,,,,
"""
GOOGLE_TSV = """\
id\ttitle\tavailability\tprice\tcondition\titem_group_id\tcolor\tsize
S2\tShirt\tin stock\t21.00\tnew\tg1\t\tM
MUG\tMug\tin stock\t8.00\tnew\t\t\t
S3\tShirt\tin stock\t22.00\tnew\tg1\t\tL
"""


def build_json_variant(sku, option_value):
    return {"sku": sku, "option1": option_value, "price": "9.00", "inventory_quantity": 1}


SHOPIFY_JSON = json.dumps(
    [
        {"title": title, "handle": title, "options": [{"name": name}], "variants": variants}
        for title, name, variants in (
            ("Shirt", "Size", [build_json_variant("S2", "M"), build_json_variant("S3", "L")]),
            ("Mug", "Title", [build_json_variant("MUG", "Default Title")]),
        )
    ]
)
VARIANT_XML = (
    "<V><Sku>{}</Sku><Stock>1</Stock><Price>9</Price><Option><Name>Size</Name><Value>{}</Value></Option></V>"
)
NESTED_XML = (
    f"<All><P><Id>1</Id><Title>Shirt</Title>{VARIANT_XML.format('S2', 'M')}"
    f"{VARIANT_XML.format('S3', 'L')}</P>"
    f"<P><Id>2</Id><Title>Mug</Title>{VARIANT_XML.format('MUG', '')}</P></All>"
)


def run_init_and_import(harness, text):
    """Run `init` on a feed file with `text`, then the import. Return the output of `init`."""
    feed_path = harness.home / "feed"
    feed_path.write_text(text)
    output = harness("init", "--feed", feed_path, "--basis", "gross").stdout
    harness.disable_settle_delay()
    harness.run_pipelines("products")
    return output


@pytest.mark.parametrize(
    "text", [SHOPIFY_CSV, GOOGLE_TSV, SHOPIFY_JSON, NESTED_XML], ids=["Shopify", "Google", "JSON", "XML"]
)
def test_variants_are_grouped_as_in_the_file(harness, text):
    output = run_init_and_import(harness, text)
    assert "make one product" in output
    assert "have no SKU" not in output
    skus_by_title = {
        product.title: [variant.sku for variant in product.variants] for product in harness.shop.products
    }
    assert skus_by_title == {
        "Shirt": ["S2", "S3"],
        "Mug": ["MUG"],
    }
    assert harness.shop.get_option_values("S3") == {"Size": "L"}
    assert harness.shop.get_product("MUG").has_only_default_variant
    assert {name for sku in ("S2", "MUG") for name in harness.shop.get_product_metafields(sku)} == {
        "shelfsync.sku"
    }
    assert harness.is_noop_run("products")


def test_shopify_export_is_forward_filled_by_handle(harness):
    run_init_and_import(harness, SHOPIFY_CSV)
    product = harness.shop.get_product("S2")
    assert (product.description_html, harness.shop.get_compare_at_price("S2")) == ("<p>Soft</p>", None)
    assert [image.source[20:-4] for image in product.media] == ["front", "back", "label"]
    assert harness.shop.get_variant("S3").media[0].source.endswith("back.jpg")
    (harness.home / "feed").write_text(SHOPIFY_CSV.replace("front.jpg,,active", "front.jpg,,archived"))
    harness.run_pipelines("stock")
    assert harness.shop.get_available_by_sku() == {"S2": 0, "S3": 0, "MUG": 4}


def test_books_with_a_condition_are_grouped_by_isbn(harness):
    rows = "A;Effi;9783161484100;gut;1;4\nB;Effi;3-16-148410-X;neu;1;9\n"
    run_init_and_import(harness, f"Artikelnummer;Titel;ISBN;Zustand;Bestand;Preis\n{rows}")
    (product,) = harness.shop.products
    assert [(variant.sku, variant.title) for variant in product.variants] == [("B", "Neu"), ("A", "Gut")]
