"""The release repaired mojibake while loading. Parsing the same file after an upgrade writes nothing."""

import pytest

from support.feed_harness import write_feed_file
from support.harness import GROSS_PRICES_TOML

FIELDS = ["sku", "quantity", "price", "title", "author", "description"]
ROW = ["KÄ-1", "2", "10", "Bücher für Jäger", "Jürgen Müller", "Größe und Maß"]
OTHER_ROW = ["B", "1", "12", "Schöne Märchen über Bären", "Günther Köhler", "Würde, Mühe, Güte, Ärger, Öl"]
PIPELINES = ("stock", "prices", "products", "nightly")


def build_csv(*rows):
    return "".join(";".join(row) + "\n" for row in rows)


def build_xml(declared_encoding):
    elements = "".join(f"<{field}>{value}</{field}>" for field, value in zip(FIELDS, ROW, strict=True))
    return f'<?xml version="1.0" encoding="{declared_encoding}"?><items><item>{elements}</item></items>'


CONTENT_BY_CASE = {
    "UTF-8 with a Latin-1 byte": build_csv(FIELDS, ROW).encode() + b"B;1;12;Gr\xfcn;;\n",
    "Windows-1252 with a UTF-8 row": build_csv(FIELDS, OTHER_ROW).encode("cp1252") + build_csv(ROW).encode(),
    "UTF-8 declared as Latin-1": build_xml("ISO-8859-1").encode(),
    "double-encoded XML": build_xml("UTF-8").encode().decode("cp1252").encode(),
    "double-encoded CSV": build_csv(FIELDS, ROW).encode().decode("cp1252").encode(),
}


@pytest.mark.parametrize("database_format", [2])
@pytest.mark.parametrize("case", CONTENT_BY_CASE)
def test_parsing_a_garbled_file_again_causes_no_writes(home, case):
    home.write_config(" ".join(FIELDS), GROSS_PRICES_TOML)
    write_feed_file(home.home / "main.csv", CONTENT_BY_CASE[case])
    home.run_pipelines("products", *PIPELINES)
    assert "Bücher für Jäger" in [product.title for product in home.shop.products]
    home.upgrade()
    # Without its index, the loader parses every record.
    for index_path in (home.home / "state/feeds/main").glob("*.index"):
        index_path.unlink()
    write_feed_file(home.home / "main.csv", CONTENT_BY_CASE[case] + b"\n")
    assert home.is_noop_run(*PIPELINES)
