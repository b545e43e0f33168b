"""Compiles a feed's settings and its file's schema into the lookups that `FeedRow` reads cells with."""

from collections.abc import Mapping
from decimal import Decimal
from functools import lru_cache

from shelfsync.config.feeds import DATE_FIELDS, MONEY_FIELDS, Feed, convert_to_column_list
from shelfsync.core import clock
from shelfsync.core.parsing.cells import normalize_header
from shelfsync.core.parsing.numbers import (
    AMBIGUOUS_SEPARATOR_FLAG,
    can_denote_currency,
    infer_decimal_separator,
    split_header_currencies,
)
from shelfsync.core.parsing.text import repair_text
from shelfsync.feeds.columns import build_cell_keys, get_column_index
from shelfsync.feeds.formats.supply import BMECAT_SUPPLY_COLUMN
from shelfsync.feeds.price_columns import list_currency_variant_indexes, list_sale_date_indexes
from shelfsync.feeds.supply_selection import BmecatSelector, OnixSelector, SupplySelector
from shelfsync.feeds.transforms import CellTransformer
from shelfsync.model.candidate_prices import Market
from shelfsync.store.feed_states import FeedSchema

_WORDS_BY_IS_ACTIVE = {
    True: "1,true,wahr,yes,y,ja,j,x,active,aktiv,enabled,published,publish,online,live,"
    "in stock,instock,available,lieferbar",
    False: "0,-1,false,falsch,no,n,nein,inactive,inaktiv,disabled,deaktiviert,draft,entwurf,archived,"
    "archiviert,deleted,gelöscht,discontinued,private,pending,unpublished,offline,gesperrt,"
    "out of stock,outofstock,sold,verkauft,ausverkauft,vergriffen",
}
DEFAULT_ACTIVE_WORDS = {
    word: is_active for is_active, words in _WORDS_BY_IS_ACTIVE.items() for word in words.split(",")
}


@lru_cache(maxsize=5000)
def normalize_word(text: str) -> str:
    """Return the key for comparing a cell with a configured word, ignoring case, spacing and mojibake."""
    return normalize_header(repair_text(text))


class ColumnMapping:
    """Everything other than a row's own cells that determines the row's field values."""

    def __init__(
        self, feed: Feed, schema: FeedSchema, shop_currency: str | None = None, time_zone: str = "UTC"
    ) -> None:
        self.feed = feed
        self.time_zone = time_zone
        # Rows are read as of this time. They may give other values later only if the feed `has_dates`.
        self.calendar_time = clock.get_calendar_time()
        self.currency = feed.currency or shop_currency
        self.market = Market(self.currency, feed.country, self.calendar_time)
        headers = [*schema.headers, *schema.missing_columns]
        cell_keys = build_cell_keys(headers)
        self.cell_key_by_header = {normalize_header(cell_key): cell_key for cell_key in cell_keys}
        self.cell_keys_by_field = {
            field: [cell_keys[get_column_index(column, headers)] for column in feed.list_columns(field)]
            for field in feed.columns
        }
        # The currency that the header of each money field names.
        self.header_currencies: dict[str, str] = {}
        for field in self.cell_keys_by_field.keys() & MONEY_FIELDS:
            self._select_currency_column(field, cell_keys)
        # A sale price is never applied without the dates that its file evidently has.
        self.implied_date_keys = {
            field: [cell_keys[index] for index in indexes]
            for field, indexes in list_sale_date_indexes(feed, headers).items()
        }
        self.has_dates = bool(self.implied_date_keys) or any(map(feed.has_field, DATE_FIELDS))
        self.fields_with_missing_columns = {
            field
            for field, keys in self.cell_keys_by_field.items()
            if set(keys) & set(schema.missing_columns)
        }
        self.constants = {field: str(value) for field, value in feed.constants.items()}
        self.transformer = CellTransformer(feed, headers) if feed.transforms else None

        # `feed.locations` lists values of the `location` column if that is mapped, else quantity columns.
        locations = {
            name.casefold(): convert_to_column_list(values) for name, values in feed.locations.items()
        }
        self.location_by_value = {
            normalize_word(str(value)): name for name, values in locations.items() for value in values
        }
        self.quantity_keys_by_location: dict[str, list[str]] = {}
        if "location" not in feed.columns:
            self.quantity_keys_by_location = {
                name: [cell_keys[get_column_index(column, headers)] for column in columns]
                for name, columns in locations.items()
            }

        self.quantity_words = {
            normalize_word(word): Decimal(quantity) for word, quantity in feed.quantity_words.items()
        }
        self.active_words = DEFAULT_ACTIVE_WORDS | {
            normalize_word(word): is_active for word, is_active in feed.active_words.items()
        }
        self.tax_codes = {normalize_word(code): rate for code, rate in feed.tax_codes.items()}
        self.decimal_separators = self._infer_decimal_separators(schema.decimal_separator_evidence)
        # By cell key, field and cell. A feed has far fewer distinct prices and quantities than rows.
        self.number_cache: dict[tuple[str, str, str], Decimal | None] = {}

        self.has_pack_size = feed.has_field("pack_size")
        self.has_price_decimals = feed.has_field("price_decimals")
        is_foreign_currency = shop_currency not in (None, self.currency)
        self.is_exchange_rate_missing = is_foreign_currency and feed.exchange_rate is None
        # Set for the formats whose records have several prices.
        self.supply_selector: SupplySelector | None = None
        self._decimal_separator = feed.decimal
        if schema.is_onix:
            self.supply_selector = OnixSelector(self.market, time_zone)
        elif BMECAT_SUPPLY_COLUMN in headers:
            is_per_unit = not feed.has_field("price_unit")
            self.supply_selector = BmecatSelector(self.market, time_zone, cell_keys, is_per_unit=is_per_unit)
            self._decimal_separator = feed.decimal or "."
        self.has_dates |= self.supply_selector is not None

    def _select_currency_column(self, field: str, cell_keys: list[str]) -> None:
        """Of the columns that differ only in their currency, map `field` to the one in the feed's."""
        (mapped_key,) = self.cell_keys_by_field[field]
        variant_keys = [cell_keys[index] for index in list_currency_variant_indexes(mapped_key, cell_keys)]
        for cell_key in (mapped_key, *variant_keys):
            for symbol in split_header_currencies(cell_key)[1]:
                self.header_currencies.setdefault(field, symbol)
                if self.currency and can_denote_currency(symbol, self.currency):
                    self.cell_keys_by_field[field], self.header_currencies[field] = [cell_key], symbol
                    return

    def _infer_decimal_separators(self, evidence_by_column: Mapping[str, int]) -> dict[str, str | None]:
        """Return the decimal separator, or None if unknown, of each column that has an ambiguous number."""
        money_evidence = 0
        for field in MONEY_FIELDS:
            for cell_key in self.cell_keys_by_field.get(field, ()):
                money_evidence |= evidence_by_column.get(normalize_header(cell_key), 0)
        quantity_columns = set(map(normalize_header, self.cell_keys_by_field.get("quantity", ())))
        separators = {}
        for column, evidence in evidence_by_column.items():
            if evidence == AMBIGUOUS_SEPARATOR_FLAG and column in quantity_columns:
                # Quantities are integers and rarely show a decimal separator, so the prices decide.
                separators[column] = infer_decimal_separator(money_evidence)
            elif evidence & AMBIGUOUS_SEPARATOR_FLAG:
                separators[column] = infer_decimal_separator(evidence)
        return separators

    def get_decimal_separator(self, cell_key: str) -> str | None:
        """Return the configured or inferred decimal separator of a column, or None if it is unknown."""
        return self._decimal_separator or self.decimal_separators.get(normalize_header(cell_key))

    def get_fingerprint_input(self) -> object:
        """Return a value that is equal for two mappings that read every row alike.

        Its fingerprint is stored, so the structure and the order are persisted.
        """
        feed = self.feed
        columns = {
            field: list(map(normalize_header, keys)) for field, keys in self.cell_keys_by_field.items()
        }
        words = (self.quantity_words, feed.active_words, self.tax_codes, feed.weight_unit)
        separators = feed.decimal or self.decimal_separators
        money = (
            feed.basis,
            self.currency,
            feed.exchange_rate,
            self.is_exchange_rate_missing,
            feed.country if self.supply_selector else None,
            *([self.time_zone, self.implied_date_keys] if self.has_dates else []),
        )
        values = (columns, self.constants, words, separators, money, self.location_by_value)
        return (*values, feed.transforms) if feed.transforms else values
