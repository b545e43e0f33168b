"""Presents a BMEcat 1.2 or 2005 catalog as a table with one record for each article.

Columns are paths from the article, except that `price` and `tax_rate` are derived from all of its prices.
"""

from collections.abc import Iterator, Sequence
from datetime import date, datetime, timedelta
from decimal import Decimal

from msgspec import json

from shelfsync.core.parsing.numbers import format_unambiguous_number
from shelfsync.feeds.formats.paths import (
    Node,
    find_first_text,
    find_nodes,
    get_leaf_texts_by_path,
    get_node_text,
    parse_record_path,
)
from shelfsync.feeds.formats.supply import (
    BMECAT_SUPPLY_COLUMN,
    PRICE_QUANTITY_COLUMN,
    Supply,
    SupplyPrice,
    normalize_amount,
    parse_bmecat_price_column,
)
from shelfsync.feeds.formats.table import FeedRecord, UpdateNotice
from shelfsync.feeds.formats.tree import PathSteps, TreeDocument, TreeTable, iter_sample_lineages

_RECORD_TAGS = ("ARTICLE", "PRODUCT")
_FULL_CATALOG, _PRICE_UPDATE = "T_NEW_CATALOG", "T_UPDATE_PRICES"
_TRANSACTION_TAGS = (_FULL_CATALOG, "T_UPDATE_PRODUCTS", _PRICE_UPDATE)
# The children of a price that are read, or that leave its amount and its validity as they are.
_KNOWN_PRICE_TAGS = {
    *("PRICE_AMOUNT", "PRICE_CURRENCY", "TAX", "TAX_DETAILS", "PRICE_FACTOR", "LOWER_BOUND", "TERRITORY"),
    *("PRICE_FLAG", "PRICE_BASE", "LEADTIME"),
}


def find_bmecat_record_path(sample: list[Node], records_setting: str | None) -> PathSteps | None:
    """Return the path of the articles, or None if the document is not BMEcat or `records` is another path.

    The transaction is the file's own, so that an update can follow a full catalog.
    """
    root = sample[0].get("BMECAT")
    steps = parse_record_path(records_setting or "")
    if type(root) is not dict or (steps and not (len(steps) == 3 and steps[2] in _RECORD_TAGS)):
        return None
    transaction_tag = next((tag for tag in _TRANSACTION_TAGS if tag in root), None)
    if transaction_tag is None:
        return None
    # A long list of groups may fill the sample.
    default_tag = "ARTICLE" if find_first_text(root, "@version").startswith("1") else "PRODUCT"
    sampled_tags = [tag for tag in _RECORD_TAGS if find_nodes(root, f"{transaction_tag}/{tag}")]
    return "BMECAT", transaction_tag, (*sampled_tags, *steps[2:], default_tag)[0]


def detect_bmecat_columns(sample: list[Node], record_path: PathSteps) -> dict[str, str]:
    """Return the usual column of each field, for `init`."""
    record_tag = record_path[-1]
    records = [lineage[-1] for lineage in iter_sample_lineages(sample, record_path)]
    details_path = f"{record_tag}_DETAILS"
    has_ean = any(find_first_text(record, f"{details_path}/EAN") for record in records)
    return {
        "sku": "SUPPLIER_AID" if record_tag == "ARTICLE" else "SUPPLIER_PID",
        "title": f"{details_path}/DESCRIPTION_SHORT[1]",
        "description": f"{details_path}/DESCRIPTION_LONG[1]",
        "vendor": f"{details_path}/MANUFACTURER_NAME",
        "barcode": f"{details_path}/EAN" if has_ean else f"{details_path}/INTERNATIONAL_PID[1]",
        "image": "MIME_INFO/MIME[MIME_PURPOSE='normal']/MIME_SOURCE",
        "price": "price",
        "tax_rate": "tax_rate",
    }


class BmecatTable(TreeTable):
    """The articles of a full catalog, or the changes of an update."""

    def __init__(self, document: TreeDocument, record_path: PathSteps, column_paths: Sequence[str]) -> None:
        super().__init__(document, record_path, column_paths)
        self.headers += [BMECAT_SUPPLY_COLUMN, PRICE_QUANTITY_COLUMN]
        self.selector_settings = {}
        _, self._transaction_tag, self._record_tag = record_path
        self.is_update = self._transaction_tag != _FULL_CATALOG
        # The defaults of all prices.
        self._catalog: Node = next(iter(find_nodes(document.sample[0], "BMECAT/HEADER/CATALOG")), {})
        self._non_price_columns = [
            header
            for header in self.headers
            if not (header == BMECAT_SUPPLY_COLUMN or "_PRICE_DETAILS" in header.upper())
        ]

    def list_found_headers(self) -> list[str]:
        """Return the paths that have occurred so far, and the derived columns."""
        derived_headers = filter(parse_bmecat_price_column, self.headers)
        return list(dict.fromkeys([*super().list_found_headers(), *derived_headers]))

    def _build_record(self, line_number: int, lineage: list[Node]) -> FeedRecord:
        article = lineage[-1]
        is_deletion = find_first_text(article, "@mode").lower() == "delete"
        if is_deletion and not self.is_update:
            # The loader ignores a blank record.
            return FeedRecord(line_number, [""] * len(self.headers))
        notice = None
        if self._transaction_tag == _PRICE_UPDATE:
            notice = UpdateNotice("amend", self._non_price_columns)
        elif self.is_update:
            notice = UpdateNotice("delete" if is_deletion else "update")
        prices = list(self._iter_prices(article))
        internal_cells = [
            json.encode([Supply("", "", prices)]).decode() if prices else "",
            find_first_text(article, f"{self._record_tag}_ORDER_DETAILS/PRICE_QUANTITY"),
        ]
        return FeedRecord(line_number, self._read_cells(lineage) + internal_cells, notice=notice)

    def _iter_prices(self, article: Node) -> Iterator[SupplyPrice]:
        order_unit = find_first_text(article, f"{self._record_tag}_ORDER_DETAILS/ORDER_UNIT")
        article_problem = _find_article_problem(article)
        for details in find_nodes(article, f"{self._record_tag}_PRICE_DETAILS"):
            start_date, end_date, details_problem = "", "", ""
            try:
                start_date, end_date = _read_date(details, "start"), _read_date(details, "end")
            except ValueError:
                details_problem = "has a date that is not understood"
            if find_first_text(details, "DAILY_PRICE").lower() in ("true", "1"):
                details_problem = "is a DAILY_PRICE, which the supplier must confirm"
            amounts_by_terms: dict[tuple[str, ...], Decimal] = {}
            for node in find_nodes(details, f"{self._record_tag}_PRICE"):
                price = self._read_price(node, order_unit)
                if price.amount and not price.min_quantity:
                    amount, terms = Decimal(price.amount), (price.type, price.currency, price.countries)
                    if amount < amounts_by_terms.setdefault(terms, amount):
                        # A further and lower price is a quantity discount, even without its LOWER_BOUND.
                        continue
                price.start_date, price.end_date = start_date, end_date
                price.problem = price.problem or details_problem or article_problem
                yield price

    def _read_price(self, node: Node, order_unit: str) -> SupplyPrice:
        catalog = self._catalog
        territories = find_nodes(node, "TERRITORY") or find_nodes(catalog, "TERRITORY")
        currency = find_first_text(node, "PRICE_CURRENCY") or find_first_text(catalog, "CURRENCY")
        texts_by_tag = {
            "PRICE_AMOUNT": find_first_text(node, "PRICE_AMOUNT") or "?",
            "PRICE_FACTOR": find_first_text(node, "PRICE_FACTOR") or find_first_text(catalog, "PRICE_FACTOR"),
            "TAX": find_first_text(node, "TAX", "TAX_DETAILS/TAX").removesuffix("%").strip(),
            "LOWER_BOUND": find_first_text(node, "LOWER_BOUND"),
        }
        numbers_by_tag = {tag: normalize_amount(text) for tag, text in texts_by_tag.items()}
        amount, factor, tax, min_quantity = numbers_by_tag.values()
        if amount and factor:
            amount = format_unambiguous_number(Decimal(amount) * Decimal(factor))
        # The format asks for a fraction, and some catalogs give a percentage.
        if tax and Decimal(tax) < 1:
            tax = format_unambiguous_number(Decimal(tax).scaleb(2))
        price = SupplyPrice(
            type=find_first_text(node, "@price_type").lower(),
            amount=amount,
            currency=currency.upper(),
            tax_rate=tax,
            countries=" ".join(get_node_text(territory).strip().upper() for territory in territories).strip(),
            min_quantity=min_quantity,
        )
        child_tags = [tag for tag in node if tag[0] not in "@#"] if type(node) is dict else []
        invalid_tags = [tag for tag, text in texts_by_tag.items() if text and not numbers_by_tag[tag]]
        if unknown_tags := [tag for tag in child_tags if tag not in _KNOWN_PRICE_TAGS]:
            price.problem = f"has {unknown_tags[0][:40]}, which is not understood"
        elif invalid_tags:
            price.problem = f"has no readable {invalid_tags[0]}"
        elif len(find_nodes(node, "TAX_DETAILS")) > 1:
            price.problem = "has several TAX_DETAILS, and a variant can have only one rate"
        elif any(_is_other_unit(base, order_unit) for base in find_nodes(node, "PRICE_BASE")):
            price.problem = "has a PRICE_BASE other than the ORDER_UNIT"
        return price


def _is_other_unit(price_base: Node, order_unit: str) -> bool:
    factor = normalize_amount(find_first_text(price_base, "PRICE_UNIT_FACTOR") or "1")
    return find_first_text(price_base, "PRICE_UNIT") != order_unit or Decimal(factor or 0) != 1


def _find_article_problem(article: Node) -> str:
    """Return what outside the prices changes their amounts, or ""."""
    if find_nodes(article, "PRODUCT_CONFIG_DETAILS"):
        return "depends on the PRODUCT_CONFIG_DETAILS"
    for extensions in find_nodes(article, "USER_DEFINED_EXTENSIONS"):
        if any("SURCHARGE" in path for path in get_leaf_texts_by_path(extensions)):
            return "is subject to a surcharge in the USER_DEFINED_EXTENSIONS"
    return ""


def _read_date(details: Node, bound: str) -> str:
    """Return the "start" or the exclusive "end" of a validity period. Raise `ValueError` if it is invalid."""
    text = find_first_text(details, f"VALID_{bound.upper()}_DATE")
    for node in find_nodes(details, f"DATETIME[@type='valid_{bound}_date']"):
        text = find_first_text(node, "DATE")
        if time_text := find_first_text(node, "TIME"):
            text += f"T{time_text}{find_first_text(node, 'TIMEZONE')}"
    if not text:
        return ""
    value = datetime.fromisoformat(text)
    # Exporters write the last day as its midnight, and 9999-12-31 for no end.
    if bound == "end" and value.time() == datetime.min.time() and value.date() < date.max:
        value += timedelta(days=1)
    return value.isoformat()
