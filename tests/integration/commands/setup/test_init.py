"""`init --feed` detects the settings for a feed file."""

import json
import tomllib

import pytest

from support.feed_harness import build_workbook, build_zip, write_feed_file
from support.servers.file_servers import serve_http

GERMAN_CSV = "Art.-Nr.;Titel;Bestand;Preis;UVP;Zustand;Regal\nB-1;Effi Briest;2;10,00;12,00;Neu;7\n"


def run_init(harness, content, *options, exit_code=0):
    """Run `init` on a feed file with `content`, and return its output."""
    write_feed_file(harness.home / "feed.csv", content)
    result = harness("init", "--feed", harness.home / "feed.csv", *options, exit_code=exit_code)
    return result.stdout + result.stderr


def read_config(harness):
    return tomllib.loads((harness.home / "shelfsync.toml").read_text())


def read_feed_config(harness):
    return read_config(harness)["feeds"]["main"]


def test_generated_config_imports_the_previewed_product(harness):
    output = run_init(
        harness, GERMAN_CSV.encode("cp1252"), "--basis", "net", "--tax-rate", "7", "--markup", "0"
    )
    assert "B-1 · Effi Briest" in output
    assert "10.70 · 2 in stock" in output
    assert "Not mapped: 'Regal'" in output
    assert read_feed_config(harness)["source"] == "feed.csv"
    harness.run_pipelines("products")
    assert (harness.get_prices(), harness.shop.get_available_by_sku()) == ({"B-1": "10.70"}, {"B-1": 2})


@pytest.mark.parametrize(
    "headers",
    [
        "Best.-Nr.;Bezeichnung;Lagerbestand Lager [Nord];VK (EUR)",
        "Item Number;Product Name;Stock Level;Unit Price",
        "Variant SKU;Title;Variant Inventory Qty;Variant Price",
        "id;title;availability;price",
        "seller-sku;item-name;quantity;price",
    ],
    ids=["German", "English", "Shopify", "Google", "Amazon"],
)
def test_common_headers_are_mapped(harness, headers):
    run_init(harness, f"Unsere Liste\n{headers}\nA;Effi;1;2,50\n", "--basis", "gross")
    assert read_feed_config(harness)["columns"] == dict(
        zip(["sku", "title", "quantity", "price"], headers.split(";"), strict=True)
    )


def test_prompted_settings_stay_unset_without_a_terminal(harness):
    assert "only you know whether it is net or gross" in run_init(harness, GERMAN_CSV)
    assert "prices" not in read_config(harness)
    assert "price" not in read_feed_config(harness)["columns"]
    assert "whole_shop" not in read_feed_config(harness)


def test_net_prices_without_a_tax_rate_are_commented_out(harness):
    assert "net prices need a tax rate" in run_init(harness, GERMAN_CSV, "--basis", "net")
    assert "prices" not in read_config(harness)
    assert "price" not in read_feed_config(harness)["columns"]


def test_net_prices_with_a_tax_column_need_no_default_rate(harness):
    assert "A · 11.90" in run_init(harness, "sku;Preis;MwSt\nA;10;19\n", "--basis", "net")
    assert "default_tax_rate" not in read_config(harness)["prices"]


@pytest.mark.parametrize(
    ("options", "expected_mode"), [((), "copies"), (("--stock", "replenished"), "replenished")]
)
def test_stock_mode_is_written(harness, options, expected_mode):
    assert "replenished" not in run_init(harness, GERMAN_CSV, *options)
    assert read_feed_config(harness)["stock"] == expected_mode
    assert "\n# buffer = 1" in (harness.home / "shelfsync.toml").read_text()


@pytest.mark.parametrize(
    "content",
    [
        "sku;qty\nA;in stock\n",
        "sku;qty\n" + "".join(f"A{index};99\n" for index in range(10)),
        "sku;title\nA;Effi\n",
    ],
    ids=["words", "a constant", "no quantity"],
)
def test_replenished_mode_is_suggested_for_a_feed_without_counts(harness, content):
    assert 'stock = "replenished"' in run_init(harness, content)
    assert read_feed_config(harness)["stock"] == "copies"


@pytest.mark.parametrize(("basis", "column"), [("net", "vkNetto"), ("gross", "vkBrutto")])
def test_price_column_is_selected_by_basis(harness, basis, column):
    run_init(harness, "sku;vkNetto;vkBrutto\nA;10;10,70\n", "--basis", basis, "--tax-rate", "7")
    assert read_feed_config(harness)["columns"]["price"] == column


def test_header_that_contradicts_the_basis_gives_a_warning(harness):
    assert "suggests gross prices, but basis is net" in run_init(
        harness, "sku;Preis (inkl. MwSt)\nA;10,70\n", "--basis", "net"
    )


def test_a_column_in_another_unit_is_not_mapped(harness):
    output = run_init(harness, "sku;Menge (VPE);Preis [Cent]\nA;0,4;1070\n", "--basis", "gross")
    assert "Not mapped: 'Menge (VPE)', 'Preis [Cent]'" in output


def test_known_quantity_words_are_mapped_and_unknown_ones_reported(harness):
    output = run_init(harness, "id\tavailability\nA\tin_stock\nB\tout of stock\nC\tbald\n")
    assert "A · 1 in stock\nB · 0 in stock" in output
    assert "need an entry in quantity_words: 'bald'" in output


def test_a_file_without_a_header_has_its_columns_listed(harness):
    output = run_init(harness, "21001;Effi Briest;8,50 €\n21002;Irrungen;9,50 €\n")
    assert "column 1 ('21001'), column 2 ('Effi Briest')" in output
    assert "No sku column was recognised" in output


@pytest.mark.parametrize(
    ("setting", "content"),
    [
        ("sheet", build_workbook(Info=[["Name", "Stand"]], Liste=[["sku", "qty"], ["A", 3]])),
        ("zip_member", build_zip({"readme": "Unsere Liste\n", "Liste": "sku;qty\nA;3\n"})),
    ],
    ids=["sheets", "members"],
)
def test_table_with_a_sku_column_is_selected(harness, setting, content):
    assert "A · 3 in stock" in run_init(harness, content)
    assert read_feed_config(harness)[setting] == "Liste"


def test_column_and_encoding_options_override_detection(harness):
    content = "Liste\nКод;Остаток;x\nЖ-1;3;y\n".encode("cp1251")
    assert "Ж-1 · 3 in stock" in run_init(
        harness, content, "--encoding=cp1251", "--column=sku=Код", "--column=quantity=2"
    )
    assert (read_feed_config(harness)["encoding"], read_feed_config(harness)["columns"]) == (
        "cp1251",
        {"sku": "Код", "quantity": "Остаток"},
    )


@pytest.mark.parametrize(("option", "expected_text"), [("titel=x", "FIELD=HEADER"), ("title=Name", "'Name'")])
def test_invalid_column_option_is_a_configuration_error(harness, option, expected_text):
    assert expected_text in run_init(harness, GERMAN_CSV, "--column", option, exit_code=2)


def test_backslash_escaped_quotes_are_detected(harness):
    assert 'A · Felge 17", matt · 2 in stock' in run_init(harness, 'sku,title,qty\nA,"Felge 17\\", matt",2\n')


GOOGLE_ITEM_XML = (
    "<g:id>{}</g:id><title>Hut</title><g:title>Hut, rot</g:title><g:availability>in_stock</g:availability>"
    "<g:shipping><g:price>4.90 EUR</g:price></g:shipping><g:price>11.90 EUR</g:price>"
)
BMECAT = """<BMECAT><HEADER/><T_NEW_CATALOG><ARTICLE><SUPPLIER_AID>A</SUPPLIER_AID>
    <ARTICLE_DETAILS><DESCRIPTION_SHORT>Hut</DESCRIPTION_SHORT></ARTICLE_DETAILS>
    <ARTICLE_ORDER_DETAILS><PRICE_QUANTITY>10</PRICE_QUANTITY></ARTICLE_ORDER_DETAILS><ARTICLE_PRICE_DETAILS>
    <ARTICLE_PRICE price_type="nrp"><PRICE_AMOUNT>200</PRICE_AMOUNT></ARTICLE_PRICE>
    <ARTICLE_PRICE price_type="net_list"><PRICE_AMOUNT>100</PRICE_AMOUNT><TAX>0.19</TAX></ARTICLE_PRICE>
    <ARTICLE_PRICE price_type="net_list"><PRICE_AMOUNT>90</PRICE_AMOUNT><TAX>0.19</TAX></ARTICLE_PRICE>
    </ARTICLE_PRICE_DETAILS></ARTICLE></T_NEW_CATALOG></BMECAT>"""
PRODUCTS_WITH_VARIANTS = [
    {
        "id": number,
        "title": "Hut",
        "images": [{"id": 10 * number + index} for index in range(5)],
        "variants": [
            {"sku": sku, "title": "S", "price": 11.9, "stock": [{"id": 1, "qty": 1}, {"id": 2, "qty": 2}]}
        ],
    }
    for number, sku in enumerate("AB")
]
TREE_CASES = {
    "RSS": (
        '<rss xmlns:g="urn:g"><channel><title>Laden</title>'
        f"<item>{GOOGLE_ITEM_XML.format('A')}</item><item>{GOOGLE_ITEM_XML.format('B')}</item></channel></rss>",
        " · 1 in stock",
    ),
    "Atom": (
        f'<feed xmlns:g="urn:g"><id>x</id><entry>{GOOGLE_ITEM_XML.format("A")}</entry></feed>',
        " · 1 in stock",
    ),
    "BMEcat 1.2": (BMECAT, ""),
    "BMEcat 2005": (BMECAT.replace("ARTICLE", "PRODUCT").replace("_AID", "_PID"), ""),
    "variants": (json.dumps({"products": PRODUCTS_WITH_VARIANTS}), " · 3 in stock"),
}


@pytest.mark.parametrize("format_name", TREE_CASES)
def test_common_xml_and_json_formats_are_mapped(harness, format_name):
    content, expected_stock = TREE_CASES[format_name]
    options = [] if "BMEcat" in format_name else ["--basis=gross"]
    assert f"\nA · Hut · 11.90{expected_stock}\n" in run_init(harness, content, *options)


def test_a_second_feed_gets_its_own_name_and_basis(harness):
    run_init(harness, GERMAN_CSV, "--basis", "gross", "--markup", "0")
    second_file = harness.home / "Nordbuch_2026-01-04.csv"
    write_feed_file(second_file, "sku;title;qty;price\nN-1;Faust;1;10\n")
    output = harness("init", "--feed", second_file, "--basis", "net", "--tax-rate", "7").stdout
    with (harness.home / "shelfsync.toml").open("a") as config_file:
        config_file.write(output[output.index("[feeds.nordbuch]") : output.index("The first rows")])
    harness.run_pipelines("products")
    assert harness.get_prices() == {"B-1": "10.00", "N-1": "10.70"}


def test_url_with_a_secret_is_written_only_to_the_env_file(harness):
    (harness.home / ".env").unlink()
    with serve_http(lambda request: request.reply(200, GERMAN_CSV.encode())) as server:
        output = harness("init", "--feed", f"{server.url}?key=s3cr3t").stdout
        harness("fetch-feeds")
    assert "s3cr3t" not in output + (harness.home / "shelfsync.toml").read_text()
    assert len(server.requests) == 2


def test_existing_settings_are_not_overwritten(harness):
    original_config = read_config(harness.write_config())
    assert 'quantity = "Bestand"' in run_init(harness, GERMAN_CSV)
    assert read_config(harness) == original_config


def test_unsupported_file_creates_no_files(harness):
    output = run_init(harness, b"%PDF-1.7\n", exit_code=3)
    assert "feed.csv" in output
    assert "PDF" in output
    assert sorted(path.name for path in harness.home.iterdir()) == [".env", "feed.csv"]


def test_a_repeated_column_option_gives_several_columns(harness):
    content = "sku;Nord;Süd\nA;3;4\n"
    assert "price twice" in run_init(
        harness, content, "--column", "price=Nord", "--column", "price=Süd", exit_code=2
    )
    assert "A · 7 in stock" in run_init(
        harness, content, "--column", "quantity=Nord", "--column", "quantity=Süd"
    )


@pytest.mark.parametrize(
    ("content", "expected_hint"),
    [
        ("sku;price\nA;499 SEK\n", "in SEK. If the shop's are not, set currency and exchange_rate"),
        ("sku;Lager;Bestand\nA;Berlin;0\nA;Hamburg;4\n", 'map location = "Lager"'),
    ],
)
def test_currency_and_warehouse_settings_are_suggested(harness, content, expected_hint):
    assert expected_hint in run_init(harness, content, "--basis", "gross")
