"""The `[feeds.NAME]` sections."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from decimal import Decimal
from typing import Annotated, Any, Literal

from msgspec import Meta, field, structs

from shelfsync.config.orders import OrdersConfig, ShipmentsConfig
from shelfsync.config.section import (
    NonBlankString,
    NonNegativeInt,
    PositiveInt,
    PriceBasis,
    WeightUnit,
    validate_range,
)
from shelfsync.config.sources import (
    ColumnReference,
    ConnectionSettings,
    ImageSourceSettings,
    SourceSettings,
    validate_encoding,
)
from shelfsync.config.transforms import TransformStep
from shelfsync.core.parsing.cells import normalize_header

MONEY_FIELDS = ("price", "sale_price", "compare_at", "list_price", "minimum_price", "cost")
DATE_FIELDS = ("sale_from", "sale_until")
NUMBER_FIELDS = ("quantity", *MONEY_FIELDS, "price_unit", "price_decimals", "pack_size", "tax_rate", "weight")
_TEMPLATE_TEXT_FIELDS = (
    "title",
    "author",
    "vendor",
    "condition",
    "description",
    "image",
    "language",
    "category",
)
TEXT_FIELDS = (*_TEMPLATE_TEXT_FIELDS, "tags")
# In a template, these placeholders refer to fields. Any other placeholder refers to a column header.
TEMPLATE_FIELDS = (*_TEMPLATE_TEXT_FIELDS, "barcode", "weight")
FEED_FIELDS = ("sku", "barcode", "active", "currency", "location", *NUMBER_FIELDS, *DATE_FIELDS, *TEXT_FIELDS)
# The fields that a feed with `enriches` can map. They describe a product, and not one supplier's offer of it.
CATALOG_FIELDS = (
    *("barcode", "list_price", "price_decimals", "currency", "tax_rate", "weight"),
    *(name for name in TEXT_FIELDS if name != "condition"),
)
MAX_PACK_SIZE = 100_000
LIST_SEPARATOR = "; "
MULTI_VALUE_FIELDS = ("active", "image", "tags")
# The fields that can be mapped to several columns, with the separator that joins their cells.
SEPARATOR_BY_FIELD = {"sku": "-", "quantity": " + ", **dict.fromkeys(MULTI_VALUE_FIELDS, LIST_SEPARATOR)}
# Neither quantities nor prices depend on these fields, so a file without their columns is still loaded.
OPTIONAL_FIELDS = ("author", "vendor", "description", "image", "language", "tags", "weight")

ColumnReferences = ColumnReference | Annotated[list[ColumnReference], Meta(min_length=1)]
MatchByValue = Literal["sku_map", "barcode", "sku"]
ValuesByColumn = dict[str, str | list[str]]


class Feed(SourceSettings, kw_only=True, frozen=True):
    """The settings of one feed."""

    # Archiving
    keep_files: PositiveInt = 10
    keep_mb: PositiveInt = 1000

    # File format
    fill_by: NonBlankString | None = None
    fill_down: list[ColumnReference] = field(default_factory=list)
    # The columns by which `fill_by` refers to a parent row.
    fill_from: list[ColumnReference] = field(default_factory=list)

    # Mapping of columns to fields
    columns: dict[str, ColumnReferences]
    constants: dict[str, str | int | float] = field(default_factory=dict)
    quantity_words: dict[str, NonNegativeInt] = field(default_factory=dict)
    active_words: dict[str, bool] = field(default_factory=dict)
    tax_codes: dict[str, Decimal] = field(default_factory=dict)
    weight_unit: WeightUnit | None = None
    basis: PriceBasis | None = None
    currency: Annotated[str, Meta(pattern=r"\A[A-Z]{3}\Z")] | None = None
    exchange_rate: Decimal | None = None
    country: Annotated[str, Meta(pattern=r"\A[A-Z]{2}\Z")] | None = None
    only: ValuesByColumn = field(default_factory=dict)
    skip: ValuesByColumn = field(default_factory=dict)
    sku_prefix: str = ""
    # By mapped field, column header or column number.
    transforms: dict[NonBlankString, list[TransformStep]] = field(default_factory=dict)

    # Feeds of one supplier make one offer. None means the feed's name.
    supplier: NonBlankString | None = None
    # How the supplier's items find their variants. None means `shop.match_by`, after any `sku_map`.
    match_by: MatchByValue | Annotated[list[MatchByValue], Meta(min_length=1)] | None = None
    sku_map: NonBlankString | None = None

    # Products
    enriches: Literal["barcode"] | None = None
    create: bool = True
    images: ImageSourceSettings | None = None
    # Overrides of `[products]`. `Config` validates them.
    products: dict[str, Any] = field(default_factory=dict)

    # Stock
    changes_only: bool = False
    location: str | int | None = None
    # For each shop location: its quantity columns, or its values in the column mapped to `location`.
    locations: dict[NonBlankString, ColumnReferences] = field(default_factory=dict)
    stock: Literal["copies", "replenished"] = "copies"
    buffer: NonNegativeInt = 0
    max_quantity: PositiveInt | None = None
    whole_shop: bool = False
    duplicates: Literal["lowest", "sum"] = "lowest"
    stale_after_hours: Annotated[float, Meta(gt=0)] = 72
    off_sale_after_hours: Annotated[float, Meta(gt=0)] | None = None
    booking_delay_hours: Annotated[float, Meta(ge=0, le=720)] | None = None

    # Order routing, for the feed's supplier
    orders: OrdersConfig | None = None
    shipments: ShipmentsConfig | None = None

    def derive_feed(self, address: str, settings: ConnectionSettings, **overrides: Any) -> "Feed":
        """Return a feed for `address` with `settings`. On this feed's server, its login is the default."""
        values = structs.asdict(settings)
        values = {key: values[key] for key in SourceSettings.__struct_fields__ if key in values}
        if "://" in address and address.split("/")[:3] == self.source.split("/")[:3]:
            inherited = {key: getattr(self, key) for key in ConnectionSettings.__struct_fields__}
            # Its own kind of login replaces the feed's.
            if settings.oauth:
                headers = {
                    name: text for name, text in self.headers.items() if name.lower() != "authorization"
                }
                inherited |= {"username": None, "password": None, "headers": headers}
            elif settings.username or "authorization" in map(str.lower, settings.headers):
                inherited["oauth"] = None
            values |= {key: values[key] or value for key, value in inherited.items()}
        return Feed(**{**values, "source": address, "columns": {"sku": 1}, **overrides})

    def has_field(self, field: str) -> bool:
        """Return whether the feed provides `field`, from a column or as a constant."""
        # A sale sets the compare-at price, and clears it afterwards.
        is_implied = field == "compare_at" and "sale_price" in self.columns
        return field in self.columns or field in self.constants or is_implied

    def list_columns(self, field: str) -> list[str | int]:
        """Return the columns that are mapped to `field`."""
        return convert_to_column_list(self.columns.get(field, []))

    def list_location_names(self) -> list[str]:
        """Return the configured shop locations, case-folded. "" means the shop's only location."""
        if self.locations or "location" in self.columns:
            return [name.casefold() for name in self.locations]
        return ["" if self.location is None else str(self.location).casefold()]

    def list_required_columns(self, excluded_fields: Collection[str] = ()) -> list[str | int]:
        """Return the columns of `fill_by`, the filters, the transforms and all but `excluded_fields`."""
        columns: list[str | int] = []
        for field_name in self.columns:
            if field_name not in excluded_fields:
                columns += self.list_columns(field_name)
        if self.fill_by:
            columns += [self.fill_by, *self.fill_from]
        columns += map(parse_column_reference, [*self.only, *self.skip])
        if self.transforms:
            mapped_keys = {
                _get_column_key(column) for name in self.columns for column in self.list_columns(name)
            }
            targets = (parse_column_reference(key) for key in self.transforms if key not in self.columns)
            columns += (column for column in targets if _get_column_key(column) not in mapped_keys)
        return list(dict.fromkeys(columns))

    def get_transforms_of_fields(self, fields: Iterable[str]) -> dict[str, list[TransformStep]]:
        """Return the entries of `transforms` that can change the value of one of `fields`."""
        mapped_fields = self.columns.keys() & fields
        columns = [column for name in mapped_fields for column in self.list_columns(name)]
        transforms = {}
        for key, steps in self.transforms.items():
            target = parse_column_reference(key)
            # Only the file tells whether a header and a number are the same column.
            may_be_mapped_column = key not in self.columns and any(
                type(column) is not type(target) or _get_column_key(column) == _get_column_key(target)
                for column in columns
            )
            if key in mapped_fields or may_be_mapped_column:
                transforms[key] = steps
        return transforms

    def has_header(self) -> bool:
        """Return `header`, or if that is unset, whether any column is referenced by its header."""
        return self._has_named_columns() if self.header is None else self.header

    def _has_named_columns(self) -> bool:
        return any(isinstance(column, str) for column in self.list_required_columns())

    def __post_init__(self) -> None:
        _validate_field_names("columns", self.columns)
        _validate_field_names("constants", self.constants)
        self._validate_locations()
        self._map_location_columns_to_quantity()
        if self.enriches:
            self._validate_catalog()
        self._validate_mapping()
        self._validate_price_settings()
        self._validate_transforms()
        if bool(self.fill_by) != bool(self.fill_down):
            raise ValueError(
                "fill_by and fill_down go together: set fill_by to the column that identifies a product, "
                "and fill_down to the columns that its rows share"
            )
        self.validate_source()
        if self.fill_from and not self.fill_by:
            raise ValueError("fill_from needs fill_by, the column that refers to a row's parent")
        if self.whole_shop and self.changes_only:
            raise ValueError(
                "a feed of changes cannot cover the whole shop: remove whole_shop or changes_only"
            )
        validate_encoding(self.encoding)
        if self.images and not self.has_field("image"):
            raise ValueError("images needs the names of the files: map columns.image")
        if self.shipments and not self.orders:
            raise ValueError("shipments reports on the orders that shelfsync sends: add an orders section")

    def _list_location_values(self) -> list[str | int]:
        return [value for values in self.locations.values() for value in convert_to_column_list(values)]

    def _validate_locations(self) -> None:
        has_location_column = "location" in self.columns
        if self.location is not None and (self.locations or has_location_column):
            raise ValueError("location is for a feed with one location: remove it")
        for value, count in Counter(str(value).casefold() for value in self._list_location_values()).items():
            if count > 1:
                raise ValueError(
                    f"locations has {value!r} twice, which would put each copy on sale twice: remove one"
                )
        if len(set(self.list_location_names())) < len(self.locations):
            raise ValueError("locations names a location twice: give it a list of columns instead")
        if not has_location_column:
            return
        if self.changes_only:
            raise ValueError("changes_only needs a column for each location: remove columns.location")
        if self.whole_shop and not self.locations:
            raise ValueError(
                'whole_shop needs to know the locations: list them in locations, as in Berlin = "BER"'
            )
        if not self.has_field("quantity"):
            raise ValueError("columns.location needs a quantity: map columns.quantity as well")

    def _map_location_columns_to_quantity(self) -> None:
        """Set `columns.quantity` to the columns in `locations`, if each location has its own columns."""
        location_columns = self._list_location_values()
        if not location_columns or "location" in self.columns:
            return
        if self.columns.get("quantity", location_columns) != location_columns:
            raise ValueError("locations has the quantity columns: remove columns.quantity")
        self.columns["quantity"] = location_columns

    def _validate_catalog(self) -> None:
        if "barcode" not in self.columns:
            raise ValueError('enriches is "barcode", so map a barcode column')
        # A catalogue has no former price of an offer, so its `compare_at` must never be a struck price.
        if "compare_at" in self.columns and "list_price" not in self.columns:
            self.columns["list_price"] = self.columns.pop("compare_at")
        # A record's own number is allowed, and unused.
        for field_name in (*self.columns, *self.constants):
            if field_name not in (*CATALOG_FIELDS, "sku"):
                remedy = "map it as list_price" if field_name == "price" else "remove it"
                raise ValueError(f"a feed with enriches offers nothing, so it has no {field_name}: {remedy}")
        for key in ("products", "supplier", "sku_prefix", "whole_shop", "location"):
            if getattr(self, key):
                raise ValueError(f"a feed with enriches offers nothing, so {key} has no effect: remove it")

    def _validate_mapping(self) -> None:
        if not {"sku", "barcode"} & self.columns.keys():
            raise ValueError("columns.sku is missing: name the column that identifies an item")
        for field_name, columns in self.columns.items():
            if isinstance(columns, list) and field_name not in SEPARATOR_BY_FIELD:
                raise ValueError(
                    f"columns.{field_name} takes one column: "
                    f"only {', '.join(SEPARATOR_BY_FIELD)} take several"
                )
        for field_name, value in self.constants.items():
            if field_name in self.columns:
                raise ValueError(f"{field_name} is both a column and a constant: remove one")
            if field_name in ("sku", "barcode", "active", "sale_price", "location"):
                raise ValueError(f"constants.{field_name} cannot be the same for every row: map a column")
            if field_name in NUMBER_FIELDS and (isinstance(value, str) or not Decimal(value).is_finite()):
                raise ValueError(f"constants.{field_name} must be a number, without quotes, not {value!r}")
        pack_size = self.constants.get("pack_size", 1)
        if not (isinstance(pack_size, int) and 1 <= pack_size <= MAX_PACK_SIZE):
            raise ValueError(f"constants.pack_size must be a whole number from 1 to {MAX_PACK_SIZE:,}")
        if self.header is False and self._has_named_columns():
            raise ValueError("with header = false, columns go by number, as in sku = 1")

    def _validate_price_settings(self) -> None:
        if "sale_price" in self.columns and not self.has_field("price"):
            raise ValueError("columns.sale_price needs the regular price: map price as well")
        for field_name in ("sale_from", "sale_until"):
            if self.has_field(field_name) and "sale_price" not in self.columns:
                raise ValueError(f"{field_name} needs the price that it limits: map sale_price as well")
        for code, rate in self.tax_codes.items():
            validate_range(f"tax_codes.{code}", rate, 0, 100)
        validate_range("exchange_rate", self.exchange_rate, 0, 1_000_000)
        if self.exchange_rate is not None and not (self.exchange_rate and self.currency):
            raise ValueError('exchange_rate must be above 0, and needs a currency, as in currency = "USD"')

    def _validate_transforms(self) -> None:
        for key, steps in self.transforms.items():
            if key in self.constants:
                raise ValueError(f"transforms.{key} applies to a constant: change constants.{key} instead")
            for step_number, step in enumerate(steps, 1):
                try:
                    step.validate_settings()
                except ValueError as error:
                    raise ValueError(f"transforms.{key}, step {step_number}: {error}") from None


def convert_to_column_list(columns: ColumnReferences) -> list[str | int]:
    """Return `columns` as a list, wrapping a single column reference."""
    return columns if isinstance(columns, list) else [columns]


def parse_column_reference(key: str) -> str | int:
    """Return `key` as a column number if it is 1 to 999, else as a header. TOML keys are always strings."""
    return int(key) if re.fullmatch(r"[1-9][0-9]{0,2}", key) else key


def _get_column_key(column: str | int) -> str | int:
    return normalize_header(column) if isinstance(column, str) else column


def _validate_field_names(table_name: str, field_names: Iterable[str]) -> None:
    for field_name in field_names:
        if field_name not in FEED_FIELDS:
            from difflib import get_close_matches

            if similar_names := get_close_matches(field_name.lower(), FEED_FIELDS, 1):
                hint = f"did you mean {similar_names[0]}?"
            else:
                hint = f"the fields are {', '.join(FEED_FIELDS)}"
            raise ValueError(f"unknown key {table_name}.{field_name}: {hint}")
