"""The values that `undo` has rejected, so that a mark does not queue them again."""

from enum import StrEnum
from typing import Any, NamedTuple, Self

from shelfsync.core.hashing import compute_fingerprint
from shelfsync.model.changes import ChangeStatus, PendingChange, Reason

UNDONE_MESSAGE = "the feed's value was undone; `shelfsync retry SKU` allows it again"


class UndoneKey(StrEnum):
    """What an `UndoneValue` rejects, if not the value of a field."""

    # The whole row with this identity, for which a variant was created or a product left the archive.
    CREATION = "creation"
    # The whole row with this identity, which replaced another article.
    REPLACEMENT = "replacement"
    # Only this identity, which corrected the title or the barcode.
    IDENTITY = "identity"
    # The archiving of a discontinued product.
    ARCHIVING = "archiving"
    COLLECTIONS = "collections"


class UndoneValue(NamedTuple):
    # A field's key, or an `UndoneKey`.
    key: str
    fingerprint: str

    @classmethod
    def from_value(cls, key: str, value: object) -> Self:
        """Return the rejection of `value`. All blank values are equal."""
        return cls(key, compute_fingerprint(value or None))


def build_undone_change(sku: str) -> PendingChange[Any]:
    """Return the change that reports `sku` as set aside while the feed provides an undone value."""
    return PendingChange(sku, None, ChangeStatus.QUARANTINED, Reason.UNDONE, UNDONE_MESSAGE)
