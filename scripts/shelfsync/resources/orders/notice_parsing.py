"""Converts a row of a shipment file to notices. The functions are pure."""

import re
from collections.abc import Mapping

from msgspec.structs import replace

from shelfsync.config.feeds import LIST_SEPARATOR
from shelfsync.config.orders import ShipmentsConfig
from shelfsync.core.errors import ParseError
from shelfsync.core.parsing.cells import normalize_header, quote_truncated
from shelfsync.core.parsing.numbers import parse_number
from shelfsync.model.routing import ShipmentNotice

MAX_QUANTITY = 1_000_000

_WORDS_BY_STATUS = {
    "shipped": "shipped,sent,dispatched,despatched,delivered,in transit,fulfilled,complete,completed,"
    "versandt,versendet,verschickt,geliefert,ausgeliefert,zugestellt",
    "refused": "refused,rejected,declined,cancelled,canceled,unavailable,not available,out of stock,sold out,"
    "abgelehnt,storniert,storno,nicht lieferbar,vergriffen,ausverkauft",
    "open": "open,new,received,accepted,confirmed,pending,processing,in progress,packed,"
    "backorder,backordered,offen,neu,eingegangen,angenommen,bestätigt,in bearbeitung,gepackt,"
    "vorgemerkt,nachlieferung",
}
_DEFAULT_STATUS_WORDS = {
    word: status for status, words in _WORDS_BY_STATUS.items() for word in words.split(",")
}
# Shopify links a tracking number only if its carrier has exactly this spelling.
_CARRIERS = (
    "DHL,DHL Express,DHL Parcel,Deutsche Post,DPD,GLS,Hermes,UPS,USPS,FedEx,TNT,Evri,Royal Mail,PostNL,"
    "Colissimo,Österreichische Post,Swiss Post"
)
_DEFAULT_CARRIERS = {name.casefold(): name for name in _CARRIERS.split(",")} | {"dhl paket": "DHL"}
_NUMBER_SEPARATOR = re.compile(r"\s*[|,;]\s*")
_TRACKING_NUMBER = re.compile(r"(?=.*\d)[A-Za-z0-9][A-Za-z0-9 ./_-]{3,63}")
_PLACEHOLDER = re.compile(r"[-0.]*|n/?a|none|null|keine?|ohne", re.IGNORECASE)
# What a spreadsheet makes of a long number, after dropping most of its digits.
_SCIENTIFIC_NOTATION = re.compile(r"\d[.,]\d+E\+?\d+", re.IGNORECASE)
_URL = re.compile(r"https?://[^\s<>\"']{4,2000}")
_CARRIER_NAME = re.compile(r"[\w .&+()/-]{1,60}")


class NoticeParser:
    """Parses the rows of one supplier."""

    def __init__(self, supplier: str, settings: ShipmentsConfig) -> None:
        self._supplier = supplier
        self._settings = settings
        self._statuses_by_word = _DEFAULT_STATUS_WORDS | {
            normalize_header(word): status for word, status in settings.status_words.items()
        }
        self._carriers = _DEFAULT_CARRIERS | {
            normalize_header(name): carrier for name, carrier in settings.carriers.items()
        }

    def parse_row(self, cells: Mapping[str, str]) -> list[ShipmentNotice]:
        """Return a notice for each parcel or refusal in `cells`, which are by field. Raise `ParseError`."""
        return [notice for line_cells in _split_lines(cells) for notice in self._parse_line(line_cells)]

    def _parse_line(self, cells: Mapping[str, str]) -> list[ShipmentNotice]:
        word = normalize_header(cells.get("status", ""))
        status = self._statuses_by_word.get(word)
        if word and status is None:
            raise ParseError(f"the status {quote_truncated(cells['status'])} is not in status_words")
        if status == "open" or not cells["reference"]:
            return []
        reference, supplier_sku = cells["reference"], cells.get("supplier_sku", "")
        quantity = self._parse_quantity(cells.get("quantity", ""))
        if status == "refused":
            # A quantity of 0 is what was shipped.
            return [ShipmentNotice(self._supplier, reference, supplier_sku, True, quantity=quantity or None)]
        trackings = _parse_trackings(cells.get("tracking_number", ""), cells.get("tracking_url", ""))
        if quantity == 0 or not (trackings or status):
            return []
        carrier = self._parse_carrier(cells.get("carrier", ""))
        notice = ShipmentNotice(self._supplier, reference, supplier_sku, carrier=carrier)
        # The quantity is that of the whole row, so it counts for the first parcel only.
        return [
            replace(notice, tracking_number=number, tracking_url=url, quantity=0 if index else quantity)
            for index, (number, url) in enumerate(trackings or [("", "")])
        ]

    def _parse_quantity(self, cell: str) -> int | None:
        if not cell:
            return None
        quantity = parse_number(cell, self._settings.decimal)
        if quantity != int(quantity) or not 0 <= quantity <= MAX_QUANTITY:
            raise ParseError(f"the quantity {quote_truncated(cell)} is not a number of units")
        return int(quantity)

    def _parse_carrier(self, cell: str) -> str:
        carrier = self._carriers.get(normalize_header(cell), cell if _CARRIER_NAME.fullmatch(cell) else "")
        return carrier or self._settings.default_carrier or ""


def _split_lines(cells: Mapping[str, str]) -> list[Mapping[str, str]]:
    """Return the cells of each article. An XML or JSON record with several lines has their values joined."""
    line_count = cells.get("supplier_sku", "").count(LIST_SEPARATOR) + 1
    if line_count == 1:
        return [cells]
    values_by_field = {field: cell.split(LIST_SEPARATOR) for field, cell in cells.items()}
    # Equal values are joined once, so a single one applies to each article.
    if len(values_by_field.get("quantity", [""])) not in (1, line_count):
        raise ParseError("the articles and quantities differ in number: set records to the path of a line")
    return [
        {
            field: values[index] if len(values) == line_count else cells[field]
            for field, values in values_by_field.items()
        }
        for index in range(line_count)
    ]


def _parse_trackings(number_cell: str, url_cell: str) -> list[tuple[str, str]]:
    """Return the number and the URL of each parcel. They reach the customer, so each must look like one."""
    if _URL.fullmatch(number_cell):
        return [("", number_cell)]
    urls = [url for url in re.split(r"\s*[|,;]\s*(?=https?://)", url_cell) if not _PLACEHOLDER.fullmatch(url)]
    if not all(map(_URL.fullmatch, urls)):
        raise ParseError("the tracking URL is not an http or https URL")
    if _SCIENTIFIC_NOTATION.search(number_cell):
        raise ParseError(f"a spreadsheet has rounded the tracking number to {quote_truncated(number_cell)}")
    numbers = [
        number for number in _NUMBER_SEPARATOR.split(number_cell) if not _PLACEHOLDER.fullmatch(number)
    ]
    if not all(map(_TRACKING_NUMBER.fullmatch, numbers)):
        raise ParseError("the tracking number is not 4 to 64 letters and digits")
    if not numbers:
        return [("", url) for url in urls]
    return list(zip(numbers, urls if len(urls) == len(numbers) else [""] * len(numbers), strict=True))
