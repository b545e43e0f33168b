"""The settings that `init` detects from a file's headers and values."""

import io

import pytest

from shelfsync.commands.setup.config_templates import InitSettings, render_config_file
from shelfsync.commands.setup.feed_sample import FeedSample
from shelfsync.commands.setup.settings_detection import FeedSettingsDetector
from shelfsync.config.feeds import Feed
from shelfsync.feeds.formats.containers import open_table
from shelfsync.feeds.heuristic_locator import HeuristicColumnLocator, read_first_records
from support.feed_harness import build_workbook
from support.feed_parsing import to_bytes

UNKNOWN_HEADERS_CSV = """\
Tunnus;Nimike;Viivakoodi;Kuva;Arvo;Kpl
AB-101;Punainen muki;4006381333931;https://img.example/1.jpg;12,90;0
AB-102;Sininen muki;4006381333948;https://img.example/2.jpg;13,90;7
AB-103;Iso lautanen;4006381333955;https://img.example/3.jpg;8,50;2
"""
CENEO_OFFER = (
    '<o id="{0}" price="9.90" avail="1" stock="{0}"><name>Mysz</name><imgs><main url="https://i.example/a.png"/>'
    '<i url="https://i.example/b.png"/></imgs><attrs><a name="SKU">X{0}</a><a name="EAN">4006381333931</a>'
    "</attrs></o>"
)
SKROUTZ_PRODUCT = (
    "<product><UniqueID>{0}</UniqueID><price_with_vat>9.90</price_with_vat><ean>400638133393{0}</ean>"
    "<availability>1-3</availability><quantity>4</quantity><image>https://i.example/a</image>"
    "<additional_imageurl>https://i.example/b</additional_imageurl></product>"
)


def detect_settings(content, choose_column=None):
    """Return the settings and the messages for a file with `content`."""
    locator = HeuristicColumnLocator(Feed(source="feed", columns={"sku": 1}), [])
    with open_table(io.BufferedReader(io.BytesIO(to_bytes(content))), locator) as table:
        sample = FeedSample(table, read_first_records(table), locator)
    settings = InitSettings(basis="gross")
    messages = FeedSettingsDetector(settings, sample, choose_column).detect_settings({}, {})
    return settings, "\n".join(messages)


@pytest.mark.parametrize(
    "headers",
    [
        "Código;Nombre del producto;Precio con IVA;Existencias",
        "Réf. article;Désignation;Prix TTC;Qté disponible",
        "Kod;Nazwa;Cena brutto;Ilość",
        "StokKodu;UrunAdi;SatisFiyati;StokAdedi",
        "Артикул;Название;Цена;Остаток",
        "Item Code;Description;Sell Price;Free Stock",
    ],
)
def test_headers_are_matched_word_by_word(headers):
    settings, _ = detect_settings(f"{headers}\n" + "".join(f"A{n};Red mug {n};2,50;{n}\n" for n in range(3)))
    assert [settings.columns[field] for field in ("sku", "title", "price", "quantity")] == headers.split(";")


@pytest.mark.parametrize(
    ("content", "expected_columns"),
    [
        ("id;codigo\n1;A\n2;B\n", {"sku": "codigo"}),
        ("id;code\n1;A\n2;A\n3;A\n", {"sku": "id"}),
        ("sku;id\nA;1\n;2\n;3\n", {"sku": "id"}),
        ("sku;ean;gtin\nA;1;1\nB;;2\nC;;3\n", {"sku": "sku", "barcode": "gtin"}),
        ("sku;Menge;Stock\nA;500 g;3\n", {"sku": "sku", "quantity": "Stock"}),
        ("sku;Stan\nA;nowy\n", {"sku": "sku"}),
        ("sku;precio compra;min qty\nA;2,50;6\n", {"sku": "sku", "cost": "precio compra"}),
        ("sku;Prezzo;Listino\nA;2,50;6\n", {"sku": "sku", "price": "Prezzo", "list_price": "Listino"}),
        ("sku;precio envío\nA;2,50 €\n", {"sku": "sku"}),
        ("sku;stock_status\nA;instock\n", {"sku": "sku", "quantity": "stock_status"}),
        (
            "77;Mug;8,00 €;9,52 €\n5;Pot;10,00 €;11,90 €\n310;Jug;20,00 €;23,80 €\n",
            {"sku": 1, "title": 2, "price": 4},
        ),
        ("77;Mug;8,00 €;9,00 €\n5;Pot;10,00 €;19,90 €\n310;Jug;20,00 €;23,80 €\n", {"sku": 1, "title": 2}),
        ("77;Mug;1290;0.25\n5;Pot;990;1.50\n310;Jug;450;0.75\n", {"sku": 1, "title": 2}),
        ("77;Mug;4.50\n5;Pot;9.90\n310;Jug;7.00\n", {"sku": 1, "title": 2, "price": 3}),
        ("1;Mug;4\n2;Pot;0\n3;Jug;7\n", {"title": 2}),
        ("sku;precio;pvp\nA;2,50;4,95\n", {"sku": "sku"}),
        ("sku;prix HT;prix TTC\nA;2,50;3,00\n", {"sku": "sku", "price": "prix TTC"}),
        ("ean;qty\n4006381333931;1\n;2\n;3\n", {"barcode": "ean", "quantity": "qty"}),
        (
            "2101;Red mug;8,50 €\n2102;Big mug;9,50 €\n2105;Tea pot;19,00 €\n",
            {"sku": 1, "title": 2, "price": 3},
        ),
        ("SKU,HS Code,COO,Berlin\nA,,,3\n", {"sku": "SKU", "quantity": "Berlin"}),
        ("SKU,HS Code,COO,Berlin,Bonn\nA,,,3,4\n", {"sku": "SKU"}),
        (
            f"<offers>{CENEO_OFFER.format(1)}{CENEO_OFFER.format(2)}</offers>",
            {"sku": "@id", "price": "@price", "quantity": "@stock", "title": "name"}
            | {"image": ["imgs/main/@url", "imgs/i/@url"], "barcode": "attrs/a[@name='EAN']"},
        ),
        (
            f"<products>{SKROUTZ_PRODUCT.format(1)}{SKROUTZ_PRODUCT.format(2)}</products>",
            {"sku": "UniqueID", "price": "price_with_vat", "quantity": "quantity", "barcode": "ean"}
            | {"image": ["image", "additional_imageurl"]},
        ),
    ],
)
def test_values_decide_between_columns(content, expected_columns):
    assert detect_settings(content)[0].columns == expected_columns


def test_price_and_quantity_under_unknown_headers_are_commented_out():
    settings, _ = detect_settings(UNKNOWN_HEADERS_CSV)
    assert settings.columns == {"sku": "Tunnus", "title": "Nimike", "barcode": "Viivakoodi", "image": "Kuva"}
    assert '\n# price = "Arvo"' in render_config_file(settings)
    assert '\n# quantity = "Kpl"' in render_config_file(settings)


def test_user_chooses_among_the_candidates():
    content = "2101;8,50 €;11,00 €;4\n2102;9,50 €;12,00 €;0\n2105;1,00 €;2,00 €;4\n"
    settings, _ = detect_settings(content, lambda field, _: {"price": 1}.get(field))
    assert settings.columns == {"sku": 1, "price": 3}


@pytest.mark.parametrize(
    ("content", "expected_sku", "expected_group_by"),
    [
        ("sku;Name;Size;Qty\nA;Tee;8;1\nA;Tee;10;2\n", ["sku", "Size"], "{SKU}"),
        (
            "Style;Name;Colour;Size;Qty\nA;Tee;Red;S;1\nA;Tee;Red;M;2\n",
            ["Style", "Colour", "Size"],
            "{Style}",
        ),
        ("sku;Name;Taille;Famille\nA;Tee S;S;F100\nB;Tee M;M;F100\n", "sku", "{Famille}"),
        ("sku;Name;Size;Group ID\nA;Tee;S;100\nB;Cap;M;100\n", "sku", ""),
        ("sku;Name;Size;Style\nA;Tee;S;casual\nB;Cap;M;casual\n", "sku", ""),
        ("sku;Name;Size\nA;Tee;S\nB;Tee;M\n", "sku", "{Name}"),
    ],
)
def test_variant_rows_are_grouped(content, expected_sku, expected_group_by):
    settings, _ = detect_settings(content)
    assert (settings.columns["sku"], settings.group_by) == (expected_sku, expected_group_by)


def test_translated_woocommerce_export_is_detected():
    settings, _ = detect_settings(
        "ID; Typ ; Artikelnummer ;Name;Vorrätig?;Lager;Übergeordnetes Produkt;"
        "Attribut 1 Name;Attribut 1 Wert(e)\n"
        "1;Variable;H;Hemd;1;;;Größe;S\n2;Variation;H-S;Hemd - S;1;4;H;Größe;S\n"
    )
    assert (settings.columns["quantity"], settings.columns["active"]) == ("Lager", ["Vorrätig?"])
    assert settings.group_by == "{Übergeordnetes Produkt}"
    assert settings.options == {"{Attribut 1 Name}": "{Attribut 1 Wert(e)}"}


def test_sizes_are_not_taken_for_warehouses():
    settings, messages = detect_settings("SKU;SIZE;WAREHOUSE;QTY\nA;8;Main;4\nA;10;Main;2\n")
    assert settings.columns["sku"] == ["SKU", "SIZE"]
    assert "map location" not in messages


def test_sheets_that_repeat_their_skus_are_not_combined():
    content = build_workbook(Mai=[["sku", "qty"], ["A", 1]], Juni=[["sku", "qty"], ["A", 2]])
    assert detect_settings(content)[0].feed_settings["sheet"] == "Mai"


@pytest.mark.parametrize(
    ("amounts", "is_price"),
    [
        (["14.90", "32.50", "59.90"], True),
        # The cost with tax, the stock's value, and a shipping fee.
        (["11.90", "21.40", "35.70"], False),
        (["20.00", "60.00", "120.00"], False),
        (["4.90", "4.90", "6.90"], False),
    ],
)
def test_only_amount_is_the_price_if_it_is_a_markup_on_the_cost(amounts, is_price):
    rows = (f"A{index};{index + 2};{index + 1}0.00;{amount}\n" for index, amount in enumerate(amounts))
    settings, _ = detect_settings("sku;qty;cost;Myynti\n" + "".join(rows))
    assert settings.columns.get("price") == ("Myynti" if is_price else None)


def test_currency_column_is_detected_by_its_values():
    settings, _ = detect_settings("sku;price;Yksikkö;Valuutta\nA;1.50;KPL;USD\nB;2.50;SET;EUR\n")
    assert settings.columns["currency"] == "Valuutta"


def test_only_text_column_of_a_file_without_headers_is_the_sku():
    settings, _ = detect_settings("MUG,12\nRUBBERDUCK,14\nWATER_1_l,23\n150007,4\n")
    assert (settings.columns, settings.candidate_columns) == ({"sku": 1}, {"quantity": [2]})
