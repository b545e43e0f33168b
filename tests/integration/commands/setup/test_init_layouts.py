"""`init` alone configures the feeds of shop systems and marketplaces, judged by the shop after an import."""

import pytest

from support.feed_harness import build_workbook, write_feed_file

WOOCOMMERCE_CSV = """\
ID,Type,SKU,Name,Published,Description,In stock?,Stock,Regular price,Parent,Attribute 1 name,\
Attribute 1 value(s)
11,variation,HEMD-S,Altes Hemd - S,1,,1,2,25,id:10,Größe,S
10,variable,HEMD,Hemd,1,Aus Leinen,1,,,,Größe,"S, M"
12,variation,HEMD-M,Hemd - M,1,,1,3,26,id:10,Größe,M
20,variable,TISCH,Tisch,1,,1,5,,,Bein,"Holz, Stahl"
21,variation,TISCH-H,Tisch - Holz,1,,1,parent,90,TISCH,Bein,Holz
30,variable,HUT,Hut,-1,,1,,,,Größe,S
31,variation,HUT-S,Hut - S,1,,1,4,9,HUT,Größe,S
40,simple,KARTE,Karte,1,,1,,3,,Farbe,Rot
41,simple,STIFT,Stift,1,,0,,2,,,
42,grouped,SET,Set,1,,1,,,,,
"""
STYLE_CSV = """\
SKU,Style,Name,Colour,Size,Qty,Price
T1,1001,Basic Tee Navy L,Navy,L,2,20.00
T2,1001,Basic Tee Red M,Red,M,3,20.00
C1,1002,Cap,,,1,9.00
"""
GOOGLE_TSV = """\
id\ttitle\tavailability\tprice\titem_group_id\tcolor\tsize
T1\tBasic Tee - Navy - L\tin stock\t20.00\tg1\tNavy\tL
T2\tBasic Tee - Red - M\tin stock\t20.00\tg1\tRed\tM
C1\tCap\tin stock\t9.00\t\t\t
"""
HEUREKA_ITEM = (
    "<SHOPITEM><ITEM_ID>B{0}</ITEM_ID><PRODUCTNAME>Bota {0}</PRODUCTNAME><PRICE_VAT>49,90</PRICE_VAT>"
    "<IMGURL>https://img.example/bota</IMGURL><STOCK>2</STOCK><ITEMGROUP_ID>LUNA</ITEMGROUP_ID>"
    "<PARAM><PARAM_NAME>Podešev</PARAM_NAME><VAL>guma</VAL></PARAM>"
    "<PARAM><PARAM_NAME>Délka</PARAM_NAME><VAL>{0}</VAL></PARAM>"
    "<DELIVERY><DELIVERY_PRICE>4</DELIVERY_PRICE></DELIVERY></SHOPITEM>"
)
YML_OFFER = (
    '<offer id="{}" available="{}"><name>Kruzhka</name><price>9.50</price>'
    "<stock_quantity>5</stock_quantity></offer>"
)


def run_init_and_import(harness, content):
    """Run `init` on a feed file with `content`, then the import. Return the output of `init`."""
    write_feed_file(harness.home / "feed", content)
    output = harness("init", "--feed", harness.home / "feed", "--basis", "gross").stdout
    harness.disable_settle_delay()
    harness.run_pipelines("products")
    return output


def get_skus_by_title(harness):
    return {
        product.title: sorted(variant.sku for variant in product.variants)
        for product in harness.shop.products
    }


def test_woocommerce_variations_inherit_from_their_parent(harness):
    output = run_init_and_import(harness, WOOCOMMERCE_CSV)
    assert get_skus_by_title(harness) == {"Hemd": ["HEMD-M", "HEMD-S"], "Karte": ["KARTE"]}
    assert harness.shop.get_available_by_sku() == {"HEMD-S": 2, "HEMD-M": 3, "KARTE": 1}
    assert harness.shop.get_option_values("HEMD-M") == {"Größe": "M"}
    assert "Aus Leinen" in harness.shop.get_product("HEMD-S").description_html
    assert harness.shop.get_product("KARTE").has_only_default_variant
    assert "stock that variations share" in output
    assert "quantity_words" not in output
    assert "stock that variations share" in harness("explain", "TISCH-H").stdout


@pytest.mark.parametrize("content", [STYLE_CSV, GOOGLE_TSV], ids=["style", "Google"])
def test_option_values_are_stripped_from_the_product_title(harness, content):
    run_init_and_import(harness, content)
    assert get_skus_by_title(harness) == {"Basic Tee": ["T1", "T2"], "Cap": ["C1"]}
    assert list(harness.shop.get_option_values("T2").values()) == ["Red", "M"]
    assert harness.is_noop_run("products")


def test_heureka_parameter_that_varies_is_the_option(harness):
    run_init_and_import(harness, f"<SHOP>{HEUREKA_ITEM.format(38)}{HEUREKA_ITEM.format(39)}</SHOP>")
    assert get_skus_by_title(harness) == {"Bota": ["B38", "B39"]}
    assert harness.shop.get_option_values("B39") == {"Délka": "39"}
    assert harness.get_prices() == {"B38": "49.90", "B39": "49.90"}
    assert len(harness.shop.get_product("B38").media) == 1


def test_unavailable_yml_offer_is_not_for_sale(harness):
    offers = YML_OFFER.format("YES", "true") + YML_OFFER.format("NO", "false")
    run_init_and_import(harness, f"<yml_catalog><shop><offers>{offers}</offers></shop></yml_catalog>")
    assert harness.shop.get_available_by_sku() == {"YES": 5}


def test_sheet_for_each_category_is_imported_whole(harness):
    headers = ["SKU", "Name", "Preis", "Bestand"]
    content = build_workbook(
        Info=[["Unsere Liste"]],
        Tee=[headers, ["T-1", "Assam", 6, 2]],
        Kaffee=[headers, ["K-1", "Mokka", 9, 3]],
    )
    assert "'Tee', 'Kaffee' are read as one table" in run_init_and_import(harness, content)
    assert harness.shop.get_available_by_sku() == {"T-1": 2, "K-1": 3}
