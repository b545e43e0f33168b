"""Interprets one stored feed row: its identity, quantities, prices and tax rate."""

from decimal import Decimal

from msgspec import Struct

from shelfsync.config.feeds import DATE_FIELDS, MAX_PACK_SIZE, MONEY_FIELDS
from shelfsync.core.dates import Period, parse_period
from shelfsync.core.errors import ParseError
from shelfsync.core.parsing import numbers
from shelfsync.core.parsing.cells import clean_code_cell
from shelfsync.core.parsing.text import repair_text
from shelfsync.feeds.column_mapping import normalize_word
from shelfsync.feeds.row_cells import RowCells, format_cell_error
from shelfsync.model.candidate_prices import CandidatePrice, PriceType, select_price
from shelfsync.model.product_identity import ProductIdentity

# Accounting software numbers its tax codes from 1, and hardly any country has such a low rate.
LIKELY_TAX_CODES = (1, 2, 3)

_UNBOUNDED_PERIOD = Period()
_UNSTATED_PRICE_TYPE = PriceType()
_SALE_PRICE_TYPE = PriceType(rank=-1)
_MAX_PRICE_DECIMALS = 6


class PriceTerms(Struct, frozen=True, gc=False):
    """The attributes of a row's price other than its amount."""

    # "net" or "gross", if the row or the feed specifies it.
    basis: str | None
    is_fixed: bool
    # The undiscounted price and the sale's period, if a sale price applies.
    regular_price: Decimal | None
    sale_period: Period


class FeedRow(RowCells):
    """A row's cells, interpreted through a `ColumnMapping`. An unreadable value raises `ParseError`."""

    __slots__ = ()

    def get_identity(self) -> ProductIdentity:
        """Return the row's barcode and title."""
        if self._identity is None:
            self._identity = ProductIdentity(self.get_text("barcode"), self.get_text("title"))
        return self._identity

    def get_number(self, field: str) -> Decimal | None:
        """Return the field's value, or None if blank or not mapped. Money is per unit, in shop currency."""
        if field == "quantity":
            return self.get_quantity("")
        if field == "price":
            self._price = self._price or self._get_sale_price() or self._get_money("price")
            return self._price
        if field == "list_price":
            return self._get_gross_list_price()
        if field in MONEY_FIELDS:
            return self._get_money(field)
        if field == "tax_rate":
            return self._get_tax_rate()
        return self._get_unconverted_number(field)

    def get_quantity(self, location_name: str) -> Decimal | None:
        """Return the sum of the quantity columns of `location_name`, or of all if it has none of its own.

        Return 0 for an inactive row, and None if every quantity column is blank. With a `pack_size`, only
        complete packs count.
        """
        piece_count = self._get_piece_count(location_name)
        return (
            piece_count // self.get_pack_size()
            if piece_count and self._mapping.has_pack_size
            else piece_count
        )

    def get_pack_size(self) -> int:
        """Return the number of the supplier's pieces that the shop sells as one unit. A blank cell is 1."""
        if not self._mapping.has_pack_size:
            return 1
        if self.get_text("pack_size") is None:
            raise ParseError("the row's file has no pack_size column", code="invalid_pack_size")
        pack_size = self._get_unconverted_number("pack_size")
        if pack_size is not None and (pack_size % 1 or not 1 <= pack_size <= MAX_PACK_SIZE):
            raise ParseError(
                f"the pack_size {pack_size} is not a whole number from 1 to {MAX_PACK_SIZE:,}",
                code="invalid_pack_size",
            )
        return int(pack_size or 1)

    def _get_piece_count(self, location_name: str) -> Decimal | None:
        mapping = self._mapping
        if "active" in mapping.cell_keys_by_field and not self.is_active():
            return Decimal(0)
        all_keys = mapping.cell_keys_by_field.get("quantity", ())
        if len(all_keys) < 2:
            return self._get_unconverted_number("quantity")
        location_keys = mapping.quantity_keys_by_location.get(location_name, all_keys)
        quantities = [self._get_cell_number(cell_key, "quantity") for cell_key in location_keys]
        if not any(quantities) and not any(
            clean_code_cell(self._get_cell(key, "quantity")) for key in all_keys
        ):
            return None
        return sum(filter(None, quantities), Decimal(0))

    def get_location_name(self) -> str | None:
        """Return the shop location for the row's `location` cell, or None if it maps to no location."""
        text = self.get_text("location") or ""
        if not text and self.get_quantity("") != 0:
            raise ParseError("a row has no location")
        if self._mapping.location_by_value:
            return self._mapping.location_by_value.get(normalize_word(text))
        return repair_text(text).casefold() or None

    def is_active(self) -> bool:
        """Return False if any `active` column marks the row as not for sale. Blank cells are ignored."""
        active_words = self._mapping.active_words
        for cell_key in self._mapping.cell_keys_by_field.get("active", ()):
            word = normalize_word(self._get_cell(cell_key, "active"))
            if not word:
                continue
            if word not in active_words:
                raise ParseError(
                    format_cell_error(
                        word, cell_key, "is neither yes nor no: add it to the feed's active_words"
                    )
                )
            if not active_words[word]:
                return False
        return True

    def get_price_terms(self) -> PriceTerms:
        """Return the tax basis of the row's price, whether it is fixed, and the price before a sale."""
        feed = self._mapping.feed
        price_type = self._get_price_type("price")
        is_on_sale = self._get_sale_price()
        return PriceTerms(
            basis=price_type.basis or feed.basis,
            is_fixed=price_type.is_fixed and feed.exchange_rate is None,
            regular_price=self._get_money("price") if is_on_sale else None,
            sale_period=self._get_sale_period() if is_on_sale else _UNBOUNDED_PERIOD,
        )

    def get_currency(self) -> str:
        """Return the currency code or symbol that the row names for its price, or "" if it names none."""
        texts = (self.get_text("currency"), self.get_text("price"))
        return next(filter(None, map(numbers.find_currency, filter(None, texts))), "") or (
            self._mapping.header_currencies.get("price", "")
        )

    def is_in_feed_currency(self) -> bool:
        """Return whether the row's price is in the feed's currency, or names none."""
        return CandidatePrice(Decimal(0), self.get_currency()).is_applicable(self._mapping.market)

    def list_periods(self) -> list[Period]:
        """Return the periods at whose start and end the row gives other values."""
        try:
            return [self._get_sale_period(), *self._derived.periods]
        except ParseError:
            return self._derived.periods

    def _get_price_type(self, field: str) -> PriceType:
        """Return the type that the format states for the amount in the column of `field`."""
        if not self._derived.price_types:
            return _UNSTATED_PRICE_TYPE
        cell_key = self._mapping.cell_keys_by_field.get(field, [""])[0]
        return self._derived.price_types.get(cell_key, _UNSTATED_PRICE_TYPE)

    def _get_gross_list_price(self) -> Decimal | None:
        """Return the list price. It includes tax, unless its stated type or a catalogue's `basis` is net."""
        feed = self._mapping.feed
        basis = self._get_price_type("list_price").basis or (feed.basis if feed.enriches else None)
        amount = self._get_money("list_price")
        if not amount or basis != "net":
            return amount
        tax_rate = self._get_tax_rate()
        if tax_rate is None:
            raise ParseError(f"{amount} is net, and the row has no tax_rate", code="net_list_price")
        return amount * (100 + tax_rate) / 100

    def _get_sale_price(self) -> Decimal | None:
        """Return the sale price if it is a discount. Without a sale, exports write 0 or the regular price."""
        if "sale_price" not in self._mapping.cell_keys_by_field:
            return None
        sale_price = self._get_money("sale_price")
        regular_price = sale_price and self._get_money("price")
        if not (sale_price and regular_price and 0 < sale_price < regular_price):
            return None
        sale = CandidatePrice(sale_price, type=_SALE_PRICE_TYPE, period=self._get_sale_period())
        selected_price = select_price((CandidatePrice(regular_price), sale), self._mapping.market)
        return sale_price if selected_price is sale else None

    def _get_sale_period(self) -> Period:
        if not self._mapping.has_dates:
            return _UNBOUNDED_PERIOD
        first_text, last_text = map(self._get_date_text, DATE_FIELDS)
        return parse_period(first_text, last_text, self._mapping.time_zone)

    def _get_date_text(self, field: str) -> str:
        implied_cells = map(self._get_cell, self._mapping.implied_date_keys.get(field, ()))
        return self.get_text(field) or next(filter(None, map(clean_code_cell, implied_cells)), "")

    def _get_money(self, field: str) -> Decimal | None:
        """Return the field's amount for one unit, converted to the shop's currency."""
        amount = self._get_unconverted_number(field)
        if not amount:
            return amount
        mapping = self._mapping
        if mapping.is_exchange_rate_missing:
            raise ParseError(
                f"the feed is in {mapping.currency}, and the shop is not: set the feed's exchange_rate"
            )
        if mapping.currency:
            for text in (
                self.get_text(field),
                self.get_text("currency"),
                mapping.header_currencies.get(field),
            ):
                other_currency = text and numbers.find_currency_mismatch(text, mapping.currency)
                if other_currency:
                    raise ParseError(
                        f"the {field} {amount} is in {other_currency}, not {mapping.currency}: "
                        "set the feed's currency and exchange_rate",
                        code=f"wrong_currency:{field}",
                    )
        if mapping.has_price_decimals:
            amount = amount.scaleb(-self._get_price_decimals())
        if mapping.has_pack_size:
            amount *= self.get_pack_size()
        unit_count = self._get_unconverted_number("price_unit")
        if unit_count is not None:
            if unit_count <= 0:
                raise ParseError(
                    f"the price_unit {unit_count} is not a positive number of pieces",
                    code="invalid_price_unit",
                )
            amount /= unit_count
        return amount * mapping.feed.exchange_rate if mapping.feed.exchange_rate else amount

    def _get_price_decimals(self) -> int:
        decimal_count = self._get_unconverted_number("price_decimals")
        if decimal_count is None or decimal_count not in range(_MAX_PRICE_DECIMALS + 1):
            raise ParseError(
                f"the price_decimals must be 0 to {_MAX_PRICE_DECIMALS}", code="invalid_price_unit"
            )
        return int(decimal_count)

    def _get_tax_rate(self) -> Decimal | None:
        """Return the tax rate in percent, from a percentage, a fraction or one of the feed's `tax_codes`."""
        mapping = self._mapping
        text = self.get_text("tax_rate")
        if "tax_rate" not in mapping.cell_keys_by_field or not text or "%" in text:
            return self._get_unconverted_number("tax_rate")
        if normalize_word(text) in mapping.tax_codes:
            return mapping.tax_codes[normalize_word(text)]
        if not mapping.tax_codes and numbers.is_number(text):
            rate = self._get_unconverted_number("tax_rate")
            if rate not in LIKELY_TAX_CODES:
                return rate * 100 if rate and 0 < rate < 1 else rate
        problem = "is no rate in percent: if it is a code, add it to the feed's tax_codes"
        raise ParseError(format_cell_error(text, mapping.cell_keys_by_field["tax_rate"][0], problem))


def drop_other_currency_rows(rows: list[FeedRow]) -> list[FeedRow]:
    """Return one SKU's rows without those that repeat an offer in another currency than the feed's."""
    if len(rows) < 2:
        return rows
    foreign_rows = {row for row in rows if not row.is_in_feed_currency()}
    if not foreign_rows:
        return rows
    offer_keys = {row: (row.item, row.get_text("location")) for row in rows}
    priced_keys = {offer_keys[row] for row in rows if row not in foreign_rows}
    return [row for row in rows if row not in foreign_rows or offer_keys[row] not in priced_keys]
