"""The sections `[feeds.NAME.orders]` and `[feeds.NAME.shipments]`."""

import re
from pathlib import PurePath
from typing import Annotated, Literal

from msgspec import Meta, field

from shelfsync.config.section import NonBlankString, PositiveInt
from shelfsync.config.sources import (
    ColumnReference,
    ConnectionSettings,
    Delimiter,
    SourceSettings,
    validate_encoding,
)

ADDRESS_FIELDS = (
    "name",
    "first_name",
    "last_name",
    "company",
    "address1",
    "address2",
    "zip",
    "city",
    "province",
    "province_code",
    "country",
    "country_code",
    "phone",
    "email",
)
ORDER_FIELDS = ("reference", "order_name", "date", "time")
LINE_FIELDS = ("line_number", "sku", "supplier_sku", "barcode", "title", "quantity", "cost")
PLACEHOLDERS = (*ORDER_FIELDS, *LINE_FIELDS, *(f"address.{name}" for name in ADDRESS_FIELDS))
PLACEHOLDER_PATTERN = re.compile(r"\{([^{}]*)\}")
# The extensions for which values can be escaped.
TEMPLATE_KINDS = ("xml", "html", "json", "csv", "tsv", "txt", "edifact", "x12")
SHIPMENT_FIELDS = (
    "reference",
    "supplier_sku",
    "quantity",
    "tracking_number",
    "tracking_url",
    "carrier",
    "status",
)

PaymentStatus = Literal["paid", "partially_refunded", "authorized", "partially_paid", "pending"]
ShipmentStatus = Literal["shipped", "refused", "open"]


class OrdersConfig(ConnectionSettings, kw_only=True, frozen=True):
    """Where, when and in which format a supplier receives its orders."""

    destination: NonBlankString | None = None
    command: Annotated[list[NonBlankString], Meta(min_length=1)] | None = None
    columns: dict[str, str] = field(default_factory=dict)
    template: NonBlankString | None = None
    file_name: Annotated[str, Meta(pattern=r"\A(\w[\w.-]*)?\{reference\}[\w.-]*\Z")] | None = None
    reference_prefix: Annotated[str, Meta(pattern=r"\A([A-Za-z0-9][A-Za-z0-9_-]{0,19})?\Z")] = ""
    encoding: str = "utf-8"
    delimiter: Delimiter = ","
    header: bool = True
    wait_minutes: Annotated[float, Meta(ge=0, le=10_080)] = 15
    payment_statuses: Annotated[list[PaymentStatus], Meta(min_length=1)] = field(
        default_factory=lambda: ["paid", "partially_refunded"]
    )
    ship_within_days: PositiveInt = 7

    def get_file_kind(self) -> str:
        """Return the extension that selects the escaping: "xml" for the template `order.xml.j2`."""
        if self.template is None:
            return "csv"
        return PurePath(self.template.lower().removesuffix(".j2")).suffix.removeprefix(".")

    def format_file_name(self, reference: str) -> str:
        return (self.file_name or f"{{reference}}.{self.get_file_kind()}").replace("{reference}", reference)

    def __post_init__(self) -> None:
        if (self.destination is None) == (self.command is None):
            raise ValueError("set either destination or command")
        if bool(self.columns) == (self.template is not None):
            raise ValueError("set either columns or template")
        self.validate_address("destination", self.destination or "")
        if (self.destination or "").lower().startswith("imaps://"):
            raise ValueError("destination cannot be an imaps URL: to send mail, use command")
        validate_encoding(self.encoding)
        if self.get_file_kind() not in TEMPLATE_KINDS:
            raise ValueError(
                f"the name of the template {self.template!r} must show how to escape values, as in "
                f'"order.xml.j2": the kinds are {", ".join(TEMPLATE_KINDS)}'
            )
        for header, text in self.columns.items():
            for placeholder in PLACEHOLDER_PATTERN.findall(text):
                if placeholder not in PLACEHOLDERS:
                    raise ValueError(
                        f"columns.{header} has the unknown placeholder {{{placeholder}}}: "
                        f"the placeholders are {', '.join(PLACEHOLDERS)}"
                    )


class ShipmentsConfig(SourceSettings, kw_only=True, frozen=True):
    """Where a supplier reports its parcels and refusals, and how to read them."""

    # The orders pipeline waits for the download, so its default is shorter than a feed's.
    fetch_minutes: Annotated[float, Meta(gt=0, le=1440)] = 2
    columns: dict[str, ColumnReference]
    status_words: dict[str, ShipmentStatus] = field(default_factory=dict)
    # Shopify's name for each of the supplier's carrier names.
    carriers: dict[str, NonBlankString] = field(default_factory=dict)
    default_carrier: NonBlankString | None = None
    notify_customer: bool = True

    def __post_init__(self) -> None:
        self.validate_source()
        validate_encoding(self.encoding)
        for field_name in self.columns:
            if field_name not in SHIPMENT_FIELDS:
                raise ValueError(
                    f"unknown key columns.{field_name}: the fields are {', '.join(SHIPMENT_FIELDS)}"
                )
        if "reference" not in self.columns:
            raise ValueError("columns.reference is missing: name the column with the order's reference")
        if not {"tracking_number", "tracking_url", "status"} & self.columns.keys():
            raise ValueError("map columns.tracking_number, columns.tracking_url or columns.status")
        if self.header is False and any(isinstance(column, str) for column in self.columns.values()):
            raise ValueError("with header = false, columns go by number, as in reference = 1")
