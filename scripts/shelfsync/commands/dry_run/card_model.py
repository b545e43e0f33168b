"""The records that the HTML preview renders."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from shelfsync.commands.dry_run.outcomes import UnsentStatus
from shelfsync.commands.reports.change_formatting import (
    FieldChange,
)
from shelfsync.store.resource_types import ResourceType


class PreviewChange(NamedTuple):
    """A write that the dry run simulated or, if it has a `status`, a change that it left in the queue."""

    sku: str
    resource_type: ResourceType[Any]
    location_id: str
    old_value: Any
    new_value: Any
    status: UnsentStatus | None = None
    message: str = ""


@dataclass
class FieldDiff:
    """The text of a field on a card."""

    current: str = ""
    # The text in the shop, if any change affects the field.
    old: str | None = None
    # Whether `current` comes from a change that the dry run did not send.
    is_unsent: bool = False

    def record_change(self, old_text: str, new_text: str, *, is_unsent: bool) -> None:
        """Apply a change. An unsent one does not replace an earlier one, which a customer would see."""
        if self.old is None:
            self.old = old_text
        elif is_unsent:
            return
        self.current = new_text
        self.is_unsent = is_unsent


@dataclass
class CardElement:
    """The attributes that a card and its rows have in common."""

    is_new: bool = False
    is_hidden: bool = False
    # The changes of fields that have no `FieldDiff` of their own.
    other_changes: list[FieldChange] = field(default_factory=list)


@dataclass
class VariantRow(CardElement):
    """A variant on a card."""

    sku: str = ""
    options: dict[str, str] = field(default_factory=dict)
    price: FieldDiff = field(default_factory=FieldDiff)
    compare_at: FieldDiff = field(default_factory=FieldDiff)
    # By the result of `format_location_suffix`.
    stock: dict[str, FieldDiff] = field(default_factory=dict)


@dataclass
class ProductCard(CardElement):
    """A product in the preview."""

    title: FieldDiff = field(default_factory=FieldDiff)
    author: str = ""
    description_excerpt: str = ""
    cover_url: str = ""
    # The condition and the language, where they are product fields and not options.
    details: list[str] = field(default_factory=list)
    genres: list[str] = field(default_factory=list)
    # None if no change affects the genres.
    old_genres: list[str] | None = None
    rows: list[VariantRow] = field(default_factory=list)
    # By resource type name, status and message.
    unsent_skus_by_reason: dict[tuple[str, UnsentStatus, str], set[str]] = field(default_factory=dict)
