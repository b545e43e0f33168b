"""Writes a catalogue in each feed format."""

import csv
import json
import os
from collections.abc import Iterable
from pathlib import Path
from xml.sax.saxutils import escape

import openpyxl

from catalogue import FIELDS, Catalogue

Books = Iterable[dict[str, str]]

# The subjects pad a record to the 10 KB that publishers send, so 100,000 records are 1 GB.
_ONIX_SUBJECT = """<Subject><SubjectSchemeIdentifier>93</SubjectSchemeIdentifier>
<SubjectCode>FBA</SubjectCode></Subject>"""
_ONIX_PRODUCT = f"""<Product><NotificationType>03</NotificationType>
<ProductIdentifier><ProductIDType>15</ProductIDType><IDValue>{{barcode}}</IDValue></ProductIdentifier>
<DescriptiveDetail><TitleDetail><TitleType>01</TitleType><TitleElement>
<TitleElementLevel>01</TitleElementLevel><TitleText>{{title}}</TitleText></TitleElement></TitleDetail>
<Contributor><ContributorRole>A01</ContributorRole><PersonName>{{author}}</PersonName></Contributor>
{_ONIX_SUBJECT * 89}</DescriptiveDetail>
<CollateralDetail><TextContent><TextType>03</TextType><Text>{{description}}</Text></TextContent>
</CollateralDetail>
<ProductSupply><SupplyDetail><ProductAvailability>21</ProductAvailability>
<Stock><OnHand>{{quantity}}</OnHand></Stock><Price><PriceType>04</PriceType>
<PriceAmount>{{price}}</PriceAmount><CurrencyCode>EUR</CurrencyCode></Price></SupplyDetail></ProductSupply>
</Product>
"""


def _write_csv(books: Books, path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, FIELDS.split())
        writer.writeheader()
        writer.writerows(books)


def _write_xlsx(books: Books, path: Path) -> None:
    workbook = openpyxl.Workbook(write_only=True)
    sheet = workbook.create_sheet()
    for index, book in enumerate(books):
        if index == 0:
            sheet.append(list(book))
        sheet.append([float(cell) if name in ("quantity", "price") else cell for name, cell in book.items()])
    workbook.save(path)


def _write_json(books: Books, path: Path) -> None:
    path.write_text(json.dumps(list(books), indent=1), "utf-8")


def _write_xml(books: Books, path: Path) -> None:
    records = ("".join(f"<{name}>{escape(cell)}</{name}>" for name, cell in book.items()) for book in books)
    _write_xml_document(path, "books", (f"<book>{record}</book>\n" for record in records))


def _write_onix(books: Books, path: Path) -> None:
    escaped_books = ({name: escape(cell) for name, cell in book.items()} for book in books)
    _write_xml_document(path, "ONIXMessage", map(_ONIX_PRODUCT.format_map, escaped_books))


def _write_xml_document(path: Path, root_tag: str, records: Iterable[str]) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.write(f"<{root_tag}>\n")
        file.writelines(records)
        file.write(f"</{root_tag}>\n")


_WRITERS_BY_FORMAT = {
    "CSV": _write_csv,
    "xlsx": _write_xlsx,
    "JSON": _write_json,
    "XML": _write_xml,
    "ONIX": _write_onix,
}


def write_catalogue(format_name: str, catalogue: Catalogue, path: Path) -> None:
    """Write `catalogue` to `path` as CSV, xlsx, JSON, XML or ONIX."""
    csv_path = path.with_name("table.csv")
    catalogue.write_csv(csv_path)
    with csv_path.open(encoding="utf-8", newline="") as file:
        _WRITERS_BY_FORMAT[format_name](csv.DictReader(file), path)
    # Otherwise the first measured command would wait for this file to reach the disk.
    os.sync()
